"""ρ_b = the mean over batch b of ⊗_q (I + v_q·σ)/2, where v_q is the Bloch vector that a shot gives qubit q.

This is the classical shadow of Huang, Kueng and Preskill, Nat. Phys. 16, 1050 (2020). A cell is the shots of
one setting within one batch. They give just 2ⁿ correlators, one for each mask of the qubits, so the work that
grows as 4ⁿ is done once for a batch, however many shots it has.
"""

from collections.abc import Callable

import numpy as np
from scipy.sparse import csr_array

from qiskit_symorg.core.readings import Readings
from qiskit_symorg.estimation.bootstrap import assign, batch_groups
from qiskit_symorg.estimation.paulis import halves, positions, shift, supports, tensor_products

_LARGEST_DOUBLE_WIDTH = 5
"""Above this many qubits, shot noise dwarfs the rounding of single precision."""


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
        (batches, 4ⁿ) means, in the order of `paulis`; and a mask of the strings that no basis measured, or
        `None` if there are none.
    """
    batches, qubits, _ = z_values.shape
    precision = np.float64 if qubits <= _LARGEST_DOUBLE_WIDTH else np.float32
    complete = not readings.random and _is_complete(readings)
    uniform = readings.random or complete
    batch, setting, chances = _cells(readings, batches, np.ones(len(readings.counts)) if complete else None)
    axes = np.ascontiguousarray(readings.axes.transpose(1, 2, 0), precision)
    along, values = axes.take(setting, axis=2), z_values.transpose(1, 2, 0).take(batch, axis=2)

    centres = np.zeros((qubits, 3, batches), precision)
    if complete or (readings.random and fit_duals):
        centres[:] = _means_of_others(along, values, chances * (len(readings.packed) / batches), batch)
    expected = np.einsum("qac,qac->qc", centres.take(batch, axis=2), along)
    gaps = ((3 if uniform else 1) * (values - expected[:, None])).astype(precision)
    chances = chances.astype(precision)
    means = _sums(lambda cells: chances[cells].toarray("F").T, gaps, axes, setting, batch, centres)
    if uniform:
        return means, None

    # Each string is divided by the share of the shots that measured it: its sum if every bit read +1.
    shares, every = (readings.counts / readings.counts.sum()).astype(precision), np.arange(axes.shape[2])
    (met,) = _sums(
        lambda cells: np.eye(2**qubits, 1, dtype=precision) * shares[cells],
        np.ones_like(axes[:, :2]),
        np.abs(axes),
        every,
        0 * every,
        centres[..., :1],
    )
    missing = met == 0
    means /= np.where(missing, 1, met)
    return means, missing if missing.any() else None


def _is_complete(readings: Readings) -> bool:
    """Whether fixed settings are every Pauli basis, each once."""
    settings, qubits, _ = readings.axes.shape
    if settings != 3**qubits or not readings.axes.any(axis=-1).all():
        return False
    return len(np.unique(np.abs(readings.axes).argmax(axis=-1) @ 3 ** np.arange(qubits))) == settings


def _cells(
    readings: Readings, batches: int, shares: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray, csr_array]:
    """Each cell's batch, in rising order, and its setting; and the (cells, 2ⁿ) weights of the outcomes."""
    settings, qubits, _ = readings.axes.shape
    batch, weight = assign(readings, batches, shares)
    order = np.argsort(batch.astype(np.uint16), kind="stable")
    cell = (batch * settings + np.repeat(np.arange(settings), readings.counts))[order]
    starts = np.flatnonzero(np.diff(cell, prepend=-1, append=-1))
    outcome = readings.packed @ 256 ** np.arange(readings.packed.shape[1])
    chances = csr_array((weight[order], outcome[order], starts), (len(starts) - 1, 2**qubits))
    return *np.divmod(cell[starts[:-1]], settings), chances


def _means_of_others(
    along: np.ndarray, values: np.ndarray, shots: csr_array, batch: np.ndarray
) -> np.ndarray:
    """(qubits, 3, batches): each qubit's Bloch vector by the other batches. A batch's own would bias it."""
    qubits = len(along)
    bits = (np.arange(2**qubits)[:, None] + 2**qubits) >> np.arange(qubits + 1) & 1
    ones, (number,) = np.split((shots @ bits.astype(float)).T, [qubits])
    read = values[:, 0] * (number - ones) + values[:, 1] * ones
    starts = np.flatnonzero(np.diff(batch, prepend=-1))
    sums = np.array([np.add.reduceat(x, starts, axis=-1) for x in (along * read[:, None], along**2 * number)])
    all_totals, all_counts = whole = sums.sum(axis=-1, keepdims=True)
    totals, counts = whole - sums
    # Components within two standard errors of 0 are left at 0, so that exact frequencies give exact results.
    means = (np.abs(all_totals) > 2 * np.sqrt(all_counts)) * totals / np.maximum(counts, 1)
    return means / np.maximum(np.linalg.norm(means, axis=1, keepdims=True), 1)


def _sums(
    weights: Callable[[slice], np.ndarray],
    gaps: np.ndarray,
    axes: np.ndarray,
    setting: np.ndarray,
    batch: np.ndarray,
    centres: np.ndarray,
) -> np.ndarray:
    """(batches, 4ⁿ): Σ weight × ⊗_q (1, centre_q + axis_q gap_q), over the outcomes of each batch's cells.

    Args:
        weights: Gives a new (2ⁿ, cells) array for a stretch of the cells.
        gaps: (qubits, 2, cells): for each bit read.
        axes: (qubits, 3, settings).
        setting: (cells,).
        batch: (cells,), rising.
        centres: (qubits, 3, batches).
    """
    qubits, _, batches = centres.shape
    low, high = halves(qubits)
    sums = np.zeros((batches, 4**high, 4**low), axes.dtype)
    if is_pauli := np.count_nonzero(axes, axis=1).max() <= 1:
        gaps = gaps * axes.sum(axis=1).take(setting, axis=1)[:, None]
        lower, upper = map(positions, np.split(np.abs(axes).argmax(axis=1), [low]))
    for group in batch_groups(batches, 4**qubits):
        cells = slice(*np.searchsorted(batch, [group.start, group.stop]))
        own, number = setting[cells], batch[cells] - group.start
        rows = sums[group].reshape(-1, 4**low)
        # The lower half is worked on in transposed form, and only in the rows that some cell reaches.
        reached = np.full(len(rows), not is_pauli)
        if is_pauli:
            row = upper.take(own, axis=1) + number * 4**high
            reached[row] = True
        columns, column = np.flatnonzero(reached), np.cumsum(reached) - 1
        # A row length that is a power of two would make the transposition thrash the cache.
        turned = np.zeros((4**low, len(columns) + 15 | 16), axes.dtype)
        for part in batch_groups(len(own), 2**qubits):
            chunk = slice(cells.start + part.start, cells.start + part.stop)
            found = _correlators(weights(chunk), gaps[..., chunk]).reshape(2**high, 2**low, -1)
            if is_pauli:
                places = column[row[:, None, part]] + lower.take(own[part], axis=1) * turned.shape[1]
                np.add.at(turned.ravel(), places.ravel(), found.ravel())
            else:
                _add_along_any_axes(turned, found, axes[..., own[part]], number[part])
        of_column = np.resize(group.start + columns // 4**high, turned.shape[1])
        shift(turned, centres[:low].take(of_column, axis=2))
        rows[columns] = turned[:, : len(columns)].T
        shift(sums[group], centres[low:, :, group, None])
    return sums.reshape(batches, -1)


def _correlators(weights: np.ndarray, gaps: np.ndarray) -> np.ndarray:
    """(2ⁿ, cells): Σ_x weights[x] Π_{q∈S} gaps[q, x_q] for each mask S, in place as in a Walsh transform."""
    for qubit, (if_zero, if_one) in enumerate(gaps):
        zero, one = weights.reshape(-1, 2, 2**qubit, weights.shape[1]).swapaxes(0, 1)
        zero += one
        one *= if_one - if_zero
        one += zero * if_zero
    return weights


def _add_along_any_axes(
    turned: np.ndarray, correlators: np.ndarray, axes: np.ndarray, batch: np.ndarray
) -> None:
    """A correlator adds to every string on its own qubits, times the product of the axes' components."""
    low, high = halves(len(axes))
    for number in np.unique(batch):
        own = batch == number
        lower, upper = map(tensor_products, np.split(axes[..., own], [low]))
        for mask, found in enumerate(correlators[..., own]):
            strings = np.flatnonzero(supports(high) == mask)
            turned[:, number * 4**high + strings] += (lower * found[supports(low)]) @ upper[strings].T
