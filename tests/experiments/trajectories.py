"""Small trajectories for tests of whole runs."""

import numpy as np
from qiskit import QuantumCircuit

import qiskit_symorg as so


def random_trajectory(ansatz, steps, seed=0):
    rng, width = np.random.default_rng(seed), ansatz.num_qubits
    weights = rng.uniform(-1, 1, (steps, ansatz.num_parameters))
    inputs = rng.uniform(0.3, 1.8, (steps, width))
    return so.Trajectory(ansatz, weights, encoder=so.ansatzes.ry_encoder(width), inputs=inputs)


def excited(width, *qubits):
    circuit = QuantumCircuit(width)
    for qubit in qubits:
        circuit.x(qubit)
    return circuit


def near(estimate, truth):
    """Within the 95% interval stretched by half, which a sound estimate leaves about 3 times in 1,000."""
    slack = (estimate.high - estimate.low) / 4 + 1e-9
    return np.all((estimate.low - slack <= truth) & (truth <= estimate.high + slack))
