"""Backends by name or file, their chips and their noise."""
