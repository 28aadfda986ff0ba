"""One unbiased density matrix for each batch of shots, in memory that does not grow with the shots."""

from functools import cache, reduce

import numpy as np

from qiskit_symorg.core.readings import Readings
from qiskit_symorg.protocols.batches import assign

_CHUNK_ENTRIES = 2**20
_LARGEST_DOUBLE_WIDTH = 5
"""Above this many qubits, shot noise dwarfs the rounding of single precision."""
_HALF_PAULIS = np.array([[[1, 0], [0, 1]], [[0, 1], [1, 0]], [[0, -1j], [1j, 0]], [[1, 0], [0, -1]]]) / 2


def pauli_means(readings: Readings, z_values: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
    """Estimate every Pauli expectation from each batch.

    Args:
        readings: One step.
        z_values: (batches, qubits, 2): the value of each bit read.

    Returns:
        (batches, 4ⁿ) means, with qubit 0 as the lowest digit and I, X, Y, Z as 0 to 3; and a mask of
        the Paulis that no basis measured, or `None` if there are none.
    """
    batches, qubits, _ = z_values.shape
    precision = np.float64 if qubits <= _LARGEST_DOUBLE_WIDTH else np.float32
    batch, weight = assign(readings, batches)
    setting = np.repeat(np.arange(len(readings.counts)), readings.counts)
    # A random basis meets a given axis one time in three.
    axes = np.ascontiguousarray(readings.axes.transpose(1, 2, 0) * (3 if readings.random else 1), precision)
    order = np.argsort(batch.astype(np.uint16), kind="stable")
    bits, sizes = readings.bits, np.bincount(batch, minlength=batches)

    means = np.zeros((batches, 4**qubits), precision)
    for number, members in enumerate(np.split(order, np.cumsum(sizes)[:-1])):
        for chunk in _chunks(members, qubits):
            values = np.take_along_axis(z_values[number], bits[chunk].T, axis=1).astype(precision)
            means[number] += _sum_of_products(axes[..., setting[chunk]] * values[:, None], weight[chunk])
    if readings.random:
        return means, None
    shares = readings.counts / readings.counts.sum()
    chunks = _chunks(np.arange(len(shares)), qubits)
    met = sum(_sum_of_products(np.abs(axes[..., chunk]), shares[chunk]) for chunk in chunks)
    missing = np.asarray(met == 0)
    means /= np.where(missing, 1, met)
    return means, missing if missing.any() else None


def _chunks(members: np.ndarray, qubits: int) -> list[np.ndarray]:
    return np.array_split(members, 1 + len(members) * 4 ** ((qubits + 1) // 2) // _CHUNK_ENTRIES)


def _sum_of_products(vectors: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Σ_shots weight × ⊗_q (1, vectors[q]), as one matrix product between two halves of the qubits."""

    def tensor_product(qubits: np.ndarray, start: np.ndarray) -> np.ndarray:
        product = np.empty((4 ** len(qubits), len(start)), vectors.dtype)
        product[0] = start
        for position, vector in enumerate(qubits):
            size = 4**position
            np.multiply(vector[:, None], product[:size], out=product[size : 4 * size].reshape(3, size, -1))
        return product

    half = len(vectors) // 2
    low, high = tensor_product(vectors[:half], weights), tensor_product(vectors[half:], np.ones_like(weights))
    return (high @ low.T).ravel()


def density_matrices(means: np.ndarray) -> np.ndarray:
    """(batches, 2ⁿ, 2ⁿ): Σ ⟨P⟩ P / 2ⁿ."""
    qubits = means.shape[1].bit_length() // 2
    widths = [2] * (qubits // 2) + [1] * (qubits % 2)
    entries = means.astype(np.result_type(means, np.complex64))
    for width in widths:
        # Each pass turns the leading digits into matrix entries, and moves them to the end.
        leading = entries.reshape(len(means), 4**width, -1).swapaxes(1, 2)
        entries = leading @ _pauli_entries(width).astype(entries.dtype)
    entries = entries.reshape(len(means), *np.repeat([2**width for width in widths], 2))
    rows, columns = range(1, entries.ndim, 2), range(2, entries.ndim, 2)
    return entries.transpose(0, *rows, *columns).reshape(len(means), 2**qubits, 2**qubits)


@cache
def _pauli_entries(width: int) -> np.ndarray:
    return reduce(np.kron, [_HALF_PAULIS] * width).reshape(4**width, 4**width)


def basis_probabilities(readings: Readings, z_values: np.ndarray) -> np.ndarray:
    """(batches, 2ⁿ): the diagonal of the density matrix, from shots in the Z basis."""
    batches, qubits, _ = z_values.shape
    batch, weight = assign(readings, batches)
    cell = batch * 2**qubits + readings.bits @ 2 ** np.arange(qubits)
    probabilities = np.bincount(cell, weight, batches * 2**qubits)
    inverses = np.stack([1 + z_values, 1 - z_values], axis=2) / 2
    for qubit in range(qubits):
        probabilities = inverses[:, None, qubit] @ probabilities.reshape(batches, -1, 2, 2**qubit)
    return probabilities.reshape(batches, -1)
