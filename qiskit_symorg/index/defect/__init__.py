"""How far a circuit fails to commute with a group."""
