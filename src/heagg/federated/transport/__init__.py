"""Carrying the parties' bytes over Flower, under TLS."""
