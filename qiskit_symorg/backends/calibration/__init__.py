"""A device's calibration, and its files."""
