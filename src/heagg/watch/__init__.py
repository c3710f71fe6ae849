"""Continuous authentication of the person in front of a device."""
