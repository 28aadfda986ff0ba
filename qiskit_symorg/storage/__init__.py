"""The run folder, and readers for outside files."""
