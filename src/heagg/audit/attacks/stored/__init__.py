"""Attacks on the templates and databases that are stored."""
