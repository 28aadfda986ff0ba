"""An XY quench from a tilted ferromagnet, in which the more tilted state becomes symmetric sooner."""

import numpy as np
from qiskit import QuantumCircuit

QUBITS = 50
DEPTHS = range(5)
TILTS = {"less_tilted": 0.2, "more_tilted": 0.5}
"""From the Z axis, in units of π."""
SHOTS = 40_000
"""For one step. The two tilts' intervals are then well apart after they cross."""


def brickwork(qubits: int, depth: int) -> QuantumCircuit:
    circuit = QuantumCircuit(qubits)
    for qubit in [*range(0, qubits - 1, 2), *range(1, qubits - 1, 2)] * depth:
        circuit.rxx(0.8, qubit, qubit + 1)
        circuit.ryy(0.8, qubit, qubit + 1)
    return circuit


def tilted(qubits: int, tilt: float) -> QuantumCircuit:
    circuit = QuantumCircuit(qubits)
    circuit.ry(tilt * np.pi, range(qubits))
    return circuit


def middle(qubits: int) -> list[int]:
    """The subsystem: four qubits, as in the experiment of Joshi et al."""
    return list(range(qubits // 2 - 1, qubits // 2 + 3))
