"""Trajectories that keep U(1), made of small blocks so that any width can be simulated."""

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter
from qiskit.circuit.library import XXPlusYYGate

import qiskit_symorg as so


def quench(n, tilts, block=2):
    """A Néel state, tilted by (steps, qubits) angles, after hopping within each `block` of neighbours."""
    ansatz, angle = QuantumCircuit(n), Parameter("angle")
    for qubit in [*range(0, n - 1, 2), *range(1, n - 1, 2)]:
        if (qubit + 1) % block:
            ansatz.append(XXPlusYYGate(angle), [qubit, qubit + 1])
            ansatz.rzz(0.7, qubit, qubit + 1)
    inputs = np.pi * (np.arange(n) % 2) + np.asarray(tilts)
    weights = np.linspace(0.6, 2.0, len(inputs))[:, None]
    return so.Trajectory(ansatz, weights, encoder=so.ansatzes.ry_encoder(n), inputs=inputs)


def neel(n, steps=4, block=2):
    return quench(n, np.zeros((steps, n)), block)


def tilted(n, steps=4, block=2):
    """Four qubits are tilted more at each step, so that H, D and M are all well above 0."""
    return quench(n, np.outer(np.linspace(0.3, 1.2, steps), np.arange(n) < 4), block)


def bell_pairs(n, steps=4):
    """(|00⟩ + |11⟩)/√2 on each two qubits, so that all charges are even."""
    encoder, ansatz = QuantumCircuit(n), QuantumCircuit(n)
    encoder.h(range(0, n, 2))
    encoder.cx(range(0, n, 2), range(1, n, 2))
    ansatz.rz(Parameter("phase"), range(n))
    return so.Trajectory(ansatz, np.linspace(0, 1, steps)[:, None], encoder=encoder)
