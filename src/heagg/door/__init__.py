"""A door: its camera, its visitors' attempts and its lock. It has no page."""
