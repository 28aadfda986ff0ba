"""The index with no noise."""
