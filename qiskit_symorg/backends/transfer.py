"""Pauli transfer matrices: R_PQ = Tr(P Λ(Q)) / 2ᵏ, real and (4ᵏ, 4ᵏ), for a channel Λ on k qubits.

R acts on the expectation values of the Pauli strings (Greenbaum, arXiv:1509.02921, section 2).
The first qubit of a channel is the lowest base-4 digit of its index, as in Qiskit's `PTM`.
"""

from functools import cache

import numpy as np
from qiskit.quantum_info import PauliList, pauli_basis
from qiskit_aer.noise import PauliError, QuantumError, kraus_error


@cache
def _paulis(dimension: int) -> np.ndarray:
    return pauli_basis(dimension.bit_length() - 1).to_matrix(array=True)


def of_unitaries(unitaries: np.ndarray) -> np.ndarray:
    """(…, d, d) unitaries as (…, d², d²) transfer matrices."""
    dimension = unitaries.shape[-1]
    paulis, stacked = _paulis(dimension), unitaries[..., None, :, :]
    images = (stacked @ paulis @ stacked.conj().swapaxes(-1, -2)).reshape(
        *unitaries.shape[:-2], -1, dimension**2
    )
    return (paulis.conj().reshape(len(paulis), -1) @ images.swapaxes(-1, -2)).real / dimension


def depolarizing(probability: float, num_qubits: int) -> np.ndarray:
    """Replace the state by the fully mixed one with this probability."""
    return np.diag([1.0] + [1 - probability] * (4**num_qubits - 1))


def decay(population: float, coherence: float) -> np.ndarray:
    """Keep these shares of the population of |1⟩, whose rest falls to |0⟩, and of the coherence."""
    matrix = np.diag([1.0, coherence, coherence, population])
    matrix[3, 0] = 1 - population
    return matrix


def relaxation(seconds: float, t1: float | None, t2: float | None) -> np.ndarray:
    """Relaxation at zero temperature. None is an endless time, and T2 is at most 2 T1, as in Aer."""
    energy = 1 / t1 if t1 else 0.0
    phase = max(1 / t2 if t2 else 0.0, energy / 2)
    return decay(np.exp(-seconds * energy), np.exp(-seconds * phase))


def on_each(channels: list[np.ndarray]) -> np.ndarray:
    """One channel on the first qubit and, if given, another on the second."""
    if len(channels) == 1:
        return channels[0]
    first, second = channels
    return (second[:, None, :, None] * first[:, None, :]).reshape(len(first) * len(second), -1)


def is_diagonal(matrix: np.ndarray) -> bool:
    """Say whether the channel is a mixture of Pauli errors."""
    return np.count_nonzero(matrix) == np.count_nonzero(matrix.diagonal())


def is_identity(matrix: np.ndarray) -> bool:
    return bool(np.abs(matrix - np.eye(len(matrix))).max() < 1e-13)


def kraus_operators(matrices: np.ndarray) -> np.ndarray:
    """(…, operators, d, d): K_i = √w_i v_i from the Choi matrix's eigenpairs, the likeliest first.

    Aer tries them in that order. In a stack of channels, those with fewer operators end in zeros.
    """
    stack, dimension = matrices.shape[:-2], round(matrices.shape[-1] ** 0.5)
    paulis = _paulis(dimension).reshape(dimension**2, -1)
    choi = (
        (paulis.T @ matrices @ paulis.conj() / dimension).reshape(*stack, *[dimension] * 4).swapaxes(-2, -3)
    )
    weights, vectors = np.linalg.eigh(choi.reshape(matrices.shape))
    scaled = (vectors * np.sqrt(np.where(weights > 1e-13, weights, 0))[..., None, :]).swapaxes(-1, -2)
    count = (weights > 1e-13).sum(axis=-1).max()
    return scaled[..., ::-1, :][..., :count, :].reshape(*stack, count, dimension, dimension)


def aer_error(matrix: np.ndarray) -> QuantumError | PauliError:
    """The channel as an error for Aer's noise models."""
    if not is_diagonal(matrix):
        return kraus_error(list(kraus_operators(matrix)))
    basis = pauli_basis(len(matrix).bit_length() // 2)
    return PauliError(basis, np.clip(_signs(basis) @ matrix.diagonal() / len(matrix), 0, 1))


def of_pauli_mixture(paulis: PauliList, probabilities: np.ndarray) -> np.ndarray:
    return np.diag(probabilities @ _signs(paulis))


def _signs(paulis: PauliList) -> np.ndarray:
    """(paulis, 4ᵏ): 1 where each commutes with a Pauli of the basis, else −1."""
    basis = pauli_basis(paulis.num_qubits)
    return (-1.0) ** (paulis.x.astype(int) @ basis.z.T + paulis.z.astype(int) @ basis.x.T)
