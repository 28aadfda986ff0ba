"""The shots of a compiled plan under noise."""
