"""The terminal: a visitor's face becomes an encrypted query, and its reply a decision."""
