"""Shallow circuits for sector-pure states."""

from collections.abc import Sequence

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector

from qiskit_symorg.symmetries.base import Probes


def random_bits(num_states: int, num_qubits: int, rng: np.random.Generator) -> np.ndarray:
    return rng.integers(2, size=(num_states, num_qubits))


def scattered_ones(counts: Sequence[int] | np.ndarray, places: int, rng: np.random.Generator) -> np.ndarray:
    """(len(counts), places) bits, with each row's ones at random places."""
    return rng.permuted(np.arange(places) < np.reshape(counts, (-1, 1)), axis=1)


def product_probes(
    bits: np.ndarray,
    axis: str = "z",
    pairs: Sequence[tuple[int, int]] = (),
    singlets: np.ndarray | None = None,
) -> list[Probes]:
    """Eigenstates of Z or X on each qubit, with singlets in place of some pairs.

    Args:
        bits: (states, qubits): what each qubit reads along `axis`.
        axis: "z" or "x".
        pairs: Disjoint pairs of qubits, which cost one CX each.
        singlets: (states, pairs): where a pair is a singlet. Elsewhere both copy the first one's bit.
    """
    num_states, num_qubits = bits.shape
    values = np.pi * bits + (np.pi / 2 if axis == "x" else 0.0)
    angles = ParameterVector("probe", num_qubits)
    circuit = QuantumCircuit(num_qubits, name="probe")
    if singlets is not None:
        for (first, second), singlet in zip(pairs, singlets.T, strict=True):
            circuit.ry(angles[first], first)
            circuit.cx(first, second)
            values[singlet, first] = np.pi / 2
            values[:, second] = np.pi * singlet
    for qubit in sorted(set(range(num_qubits)) - {first for first, _ in pairs}):
        circuit.ry(angles[qubit], qubit)
    return [Probes(circuit, values, np.arange(num_states))]
