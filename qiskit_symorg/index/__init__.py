"""The formulas of the index, for exact states and for estimates alike."""
