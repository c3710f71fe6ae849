"""What the administrator and the terminal share: home, keys, connection and transport."""
