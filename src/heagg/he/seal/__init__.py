"""SEAL's contexts, and moving coefficients into and out of its objects."""
