"""Attacks on the one-bit ending, by its server and by its terminal."""
