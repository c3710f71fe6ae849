"""Attacks by a dishonest server or terminal on the query protocol."""
