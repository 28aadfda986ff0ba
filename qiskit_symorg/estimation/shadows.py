"""ρ_b = the mean over batch b of ⊗_q (I + v_q·σ)/2, where v_q is the Bloch vector that a shot gives qubit q.

This is the classical shadow of Huang, Kueng and Preskill, Nat. Phys. 16, 1050 (2020).
"""

from collections.abc import Iterable, Iterator
from functools import cache, reduce

import numpy as np
from scipy.sparse import csr_array

from qiskit_symorg.core.readings import Readings
from qiskit_symorg.estimation.bootstrap import assign

_CHUNK_ENTRIES = 2**20
"""Keeps the memory from growing with the shots."""
_WORTH_GROUPING = 2**23
"""The multiplications that a sparse sum must save to pay for itself."""
_LARGEST_DOUBLE_WIDTH = 5
"""Above this many qubits, shot noise dwarfs the rounding of single precision."""
_HALF_PAULIS = np.array([[[1, 0], [0, 1]], [[0, 1], [1, 0]], [[0, -1j], [1j, 0]], [[1, 0], [0, -1]]]) / 2


def pauli_means(
    readings: Readings, z_values: np.ndarray, fit_duals: bool
) -> tuple[np.ndarray, np.ndarray | None]:
    """⟨P⟩ ≈ the mean over a batch of Π_q (1, v_q)[P_q], for every Pauli string P.

    Where the bases cover all directions alike, a qubit read as s along n gives v = r + 3n(s − n·r). That
    dual frame is unbiased for any r. The plain shadow has r = 0; the qubit's own mean gives the least
    variance, by a factor that compounds over the qubits.

    Args:
        readings: One step.
        z_values: (batches, qubits, 2): the value of each bit read.
        fit_duals: Whether r is fitted for random bases too.

    Returns:
        (batches, 4ⁿ) means, with qubit 0 as the lowest digit and I, X, Y, Z as 0 to 3; and a mask of
        the Paulis that no basis measured, or `None` if there are none.
    """
    batches, qubits, _ = z_values.shape
    precision = np.float64 if qubits <= _LARGEST_DOUBLE_WIDTH else np.float32
    complete = not readings.random and _is_complete(readings)
    uniform = readings.random or complete
    keys, weights = _distinct_outcomes(readings, batches, np.ones(len(readings.counts)) if complete else None)
    batch, setting = np.divmod(keys >> qubits, len(readings.counts))
    axes = np.ascontiguousarray(readings.axes.transpose(1, 2, 0), precision)
    members = np.split(np.arange(len(keys)), np.cumsum(np.bincount(batch))[:-1])

    def pieces(number: int) -> Iterator[tuple[np.ndarray, ...]]:
        """A batch's axes (qubits, 3, rows), values (qubits, rows) and row numbers, a chunk at a time."""
        if_zero, if_one = z_values[number].T[:, :, None].astype(precision)
        for chunk in _chunks(members[number], qubits):
            bits = keys[chunk] >> np.arange(qubits)[:, None] & 1
            yield axes.take(setting[chunk], axis=2), np.where(bits, if_one, if_zero), chunk

    centres = np.zeros((batches, qubits, 3), precision)
    if complete or (readings.random and fit_duals):
        in_shots = (weights * len(readings.packed) / batches).astype(precision)
        centres[:] = _means_of_others(map(pieces, range(batches)), in_shots)
    means = np.zeros((batches, 4**qubits), precision)
    for number, centre in enumerate(centres):
        for along, values, chunk in pieces(number):
            gaps = (3 if uniform else 1) * (values[:, None] - centre[:, None] @ along)
            vectors = centre[..., None] + along * gaps
            means[number] += _sum_of_products(vectors, weights[chunk], keys[chunk] >> qubits // 2)
    if uniform:
        return means, None
    shares = readings.counts / readings.counts.sum()
    chunks = _chunks(np.arange(len(shares)), qubits)
    met = sum(_sum_of_products(np.abs(axes[..., chunk]), shares[chunk], chunk) for chunk in chunks)
    missing = np.asarray(met == 0)
    return means / np.where(missing, 1, met), missing if missing.any() else None


@cache
def supports(num_qubits: int) -> np.ndarray:
    """(4ⁿ,): for each Pauli string of `pauli_means`, the number whose bit q says that it acts on qubit q."""
    masks = np.zeros(1, np.uint16)
    for qubit in range(num_qubits):
        masks = np.concatenate([masks, *[masks | 1 << qubit] * 3])
    return masks


def _is_complete(readings: Readings) -> bool:
    """Whether fixed settings are every Pauli basis, each once."""
    settings, qubits, _ = readings.axes.shape
    if settings != 3**qubits or not readings.axes.any(axis=-1).all():
        return False
    return len(np.unique(np.abs(readings.axes).argmax(axis=-1) @ 3 ** np.arange(qubits))) == settings


def _distinct_outcomes(
    readings: Readings, batches: int, shares: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    """The distinct (batch, setting, outcome) as sorted integers, and the weight of each in its batch."""
    settings, qubits, _ = readings.axes.shape
    batch, weight = assign(readings, batches, shares)
    setting = np.repeat(np.arange(settings), readings.counts)
    outcome = readings.packed @ 256 ** np.arange(readings.packed.shape[1])
    keys, row = np.unique((batch * settings + setting << qubits) + outcome, return_inverse=True)
    return keys, np.bincount(row, weight)


def _means_of_others(batches: Iterable[Iterator[tuple[np.ndarray, ...]]], shots: np.ndarray) -> np.ndarray:
    """(batches, qubits, 3): each qubit's Bloch vector by the other batches. A batch's own would bias it."""
    sums = np.array(
        [
            sum(np.stack([along * values[:, None], along**2]) @ shots[rows] for along, values, rows in pieces)
            for pieces in batches
        ]
    )
    totals, counts = np.moveaxis(sums.sum(axis=0) - sums, 1, 0)
    # Components within two standard errors of 0 are left at 0, so that exact frequencies give exact results.
    all_totals, all_counts = sums.sum(axis=0)
    means = (np.abs(all_totals) > 2 * np.sqrt(all_counts)) * totals / np.maximum(counts, 1)
    return means / np.maximum(np.linalg.norm(means, axis=-1, keepdims=True), 1)


def _chunks(members: np.ndarray, qubits: int) -> list[np.ndarray]:
    return np.array_split(members, 1 + len(members) * 4 ** ((qubits + 1) // 2) // _CHUNK_ENTRIES)


def _sum_of_products(vectors: np.ndarray, weights: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Σ_rows weight × ⊗_q (1, vectors[q]), as one matrix product between two halves of the qubits.

    Neighbouring rows with the same number in `groups` agree on the upper half, and share its product.
    """

    def tensor_product(qubits: np.ndarray, start: np.ndarray) -> np.ndarray:
        product = np.empty((4 ** len(qubits), len(start)), vectors.dtype)
        product[0] = start
        for position, vector in enumerate(qubits):
            size = 4**position
            np.multiply(vector[:, None], product[:size], out=product[size : 4 * size].reshape(3, size, -1))
        return product

    half = len(vectors) // 2
    low, upper = tensor_product(vectors[:half], weights).T, vectors[half:]
    starts = np.flatnonzero(np.diff(groups, prepend=-1))
    rows = len(groups)
    if (rows - 1.5 * len(starts)) * 4 ** len(vectors) > _WORTH_GROUPING:
        low = csr_array((np.ones(rows, low.dtype), np.arange(rows), np.r_[starts, rows])) @ low
        upper = upper[..., starts]
    return (tensor_product(upper, np.ones(len(low))) @ low).ravel()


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
