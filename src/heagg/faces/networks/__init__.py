"""Fetching, loading and running the ONNX networks that look at faces."""
