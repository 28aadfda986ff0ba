"""The built-in groups."""
