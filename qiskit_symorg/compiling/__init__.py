"""From a plan's circuits to a backend's gates and qubits."""
