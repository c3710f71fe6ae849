"""Encrypted sums of vectors, for federated learning."""
