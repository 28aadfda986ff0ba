"""Whether a circuit is equivariant, where it is not, and how to make it so."""
