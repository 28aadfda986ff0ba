"""The finite groups that permutations of the qubits, or unitaries, generate."""
