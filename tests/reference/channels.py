"""A channel after a circuit: for Aer to apply, and as dense Kraus operators to judge its breaking by."""

from functools import reduce
from itertools import product

import numpy as np
from qiskit.quantum_info import Kraus, Operator
from qiskit_aer import AerSimulator
from qiskit_aer.noise import NoiseModel


def with_idle_gates(circuit):
    """The circuit, and then the `id` on each qubit that `noisy_idling` acts on."""
    waiting = circuit.copy()
    waiting.barrier()
    waiting.id(waiting.qubits)
    return waiting


def noisy_idling(error):
    model = NoiseModel(["rz", "sx", "x", "cz", "id"])
    model.add_all_qubit_quantum_error(error, "id")
    return AerSimulator(noise_model=model)


def kraus_operators(circuit, error):
    """(operators, 2ⁿ, 2ⁿ): the circuit, and then a one-qubit `error` on each qubit."""
    choices = product(Kraus(error.to_quantumchannel()).data, repeat=circuit.num_qubits)
    return np.array([reduce(np.kron, choice) for choice in choices]) @ Operator(circuit).data


def generator_breaking(operators, generator):
    """(Σ ‖[K, T]‖² / 2ⁿ − the squared mean change of T) / (2 Var T), and that mean change."""
    size = len(generator)
    generator = generator - np.trace(generator) / size * np.eye(size)
    change = np.einsum("kij,kij", operators.conj(), generator @ operators).real / size
    commutators = np.linalg.norm(operators @ generator - generator @ operators) ** 2 / size
    return (commutators - change**2) / (2 * np.linalg.norm(generator) ** 2 / size), change


def finite_breaking(operators, elements):
    """(1 − Σ ‖K̄‖² / 2ⁿ) / (1 − Σ d² / 4ⁿ), where K̄ is the mean of g K g† over a group's `elements`."""
    size = len(elements[0])
    twirled = np.mean([g @ operators @ g.conj().T for g in elements], axis=0)
    commutant = np.mean([abs(np.trace(g)) ** 2 for g in elements])
    return (1 - np.linalg.norm(twirled) ** 2 / size) / (1 - commutant / size**2)
