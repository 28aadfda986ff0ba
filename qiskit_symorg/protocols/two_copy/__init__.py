"""The U(1) index from two copies of the state."""
