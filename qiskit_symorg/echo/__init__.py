"""Out-of-time-order correlators, measured by echoes."""
