"""ρ_b = the mean over batch b of ⊗_q (I + v_q·σ)/2, where v_q is the Bloch vector that a shot gives qubit q.

This is the classical shadow of Huang, Kueng and Preskill, Nat. Phys. 16, 1050 (2020). A cell is the shots of
one setting within one batch. They give just 2ⁿ correlators, one for each mask of the qubits, so the work that
grows as 4ⁿ is done once for a batch, however many shots it has.
"""

from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from qiskit_symorg.core.readings import Readings
from qiskit_symorg.estimation.bootstrap import assign, batch_groups
from qiskit_symorg.estimation.paulis import halves, positions, shift, supports, tensor_products

_LARGEST_DOUBLE_WIDTH = 5
"""Above this many qubits, shot noise dwarfs the rounding of single precision."""
_LONGEST_SINGLE_SUM = 1000
"""Of cells in a batch. The rounding of their equal weights adds up, to about 10⁻⁵ at this length."""
_SMALLEST_UNIT = 1 / 16
"""Of a centre's component. Dividing by less on each of 12 qubits could overflow single precision."""
_BUFFER = 256
"""NumPy copies rows that are shorter than its buffer. With its own 8,192, that takes a third of the time."""


class _Cells(NamedTuple):
    """Each cell's batch, in rising order, its setting, and the weight of one of its shots.

    Its bit strings are the integers `outcomes[edges[cell] : edges[cell + 1]]`.
    """

    batch: np.ndarray
    setting: np.ndarray
    weight: np.ndarray
    edges: np.ndarray
    outcomes: np.ndarray


def pauli_means(
    readings: Readings, z_values: np.ndarray, fit_duals: bool, out: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray | None]:
    """⟨P⟩ ≈ the mean over a batch of Π_q (1, v_q)[P_q], for every Pauli string P.

    Where the bases cover all directions alike, a qubit read as s along n gives v = r + 3n(s − n·r). That
    dual frame is unbiased for any r. The plain shadow has r = 0; the qubit's own mean gives the least
    variance, by a factor that compounds over the qubits.

    Args:
        readings: One step.
        z_values: (batches, qubits, 2): the value of each bit read.
        fit_duals: Whether r is fitted for random bases too.
        out: The means of an earlier step, to write over. Fresh memory takes longer.

    Returns:
        (batches, 4ⁿ) means, in the order of `paulis`; and a mask of the strings that no basis measured, or
        `None` if there are none.
    """
    batches, qubits, _ = z_values.shape
    precision = np.float64 if qubits <= _LARGEST_DOUBLE_WIDTH else np.float32
    complete = not readings.random and _is_complete(readings)
    uniform = readings.random or complete
    cells = _cells(readings, batches, np.ones(len(readings.counts)) if complete else None)
    axes: np.ndarray = np.ascontiguousarray(readings.axes.transpose(1, 2, 0), precision)
    along, values = axes.take(cells.setting, axis=2), z_values.transpose(1, 2, 0).take(cells.batch, axis=2)

    centres = np.zeros((qubits, 3, batches), precision)
    if complete or (readings.random and fit_duals):
        centres[:] = _means_of_others(cells, along, values)
    expected = np.einsum("qac,qac->qc", centres.take(cells.batch, axis=2), along)
    gaps = ((3 if uniform else 1) * (values - expected[:, None])).astype(precision)
    means = np.empty((batches, 4**qubits), precision) if out is None else out
    with np.errstate():
        np.setbufsize(_BUFFER)
        _sum_products(cells, gaps, axes, centres, means)
    if uniform:
        return means, None

    # Each string is divided by the share of the shots that measured it: its sum if every bit read +1.
    every, shares = np.arange(len(readings.counts) + 1), readings.counts / readings.counts.sum()
    one_each = _Cells(0 * every[:-1], every[:-1], shares, every, 0 * every[:-1])
    met = np.empty_like(means[0])
    _sum_products(one_each, np.ones_like(axes[:, :2]), np.abs(axes), centres[..., :1], met)
    missing = met == 0
    means /= np.where(missing, 1, met)
    return means, missing if missing.any() else None


def _is_complete(readings: Readings) -> bool:
    """Whether fixed settings are every Pauli basis, each once."""
    settings, qubits, _ = readings.axes.shape
    if settings != 3**qubits or not readings.axes.any(axis=-1).all():
        return False
    return len(np.unique(np.abs(readings.axes).argmax(axis=-1) @ 3 ** np.arange(qubits))) == settings


def _cells(readings: Readings, batches: int, shares: np.ndarray | None) -> _Cells:
    settings = len(readings.counts)
    batch, weight = assign(readings, batches, shares)
    order = np.argsort(batch.astype(np.uint16), kind="stable")
    cell = (batch * settings + np.repeat(np.arange(settings), readings.counts))[order]
    edges = np.flatnonzero(np.concatenate([[True], cell[1:] != cell[:-1], [True]]))
    outcomes = np.zeros(len(order), np.intp)
    for place, byte in enumerate(readings.packed.T):
        outcomes |= byte.take(order).astype(np.intp) << 8 * place
    first = order[edges[:-1]]
    return _Cells(batch[first], cell[edges[:-1]] % settings, weight[first], edges, outcomes)


def _means_of_others(cells: _Cells, along: np.ndarray, values: np.ndarray) -> np.ndarray:
    """(qubits, 3, batches): each qubit's Bloch vector by the other batches. A batch's own would bias it."""
    bits = cells.outcomes.astype(np.uint16) >> np.arange(len(along), dtype=np.uint16)[:, None] & 1
    ones, shots = np.add.reduceat(bits, cells.edges[:-1], axis=1, dtype=np.int32), np.diff(cells.edges)
    read = values[:, 0] * (shots - ones) + values[:, 1] * ones
    starts = np.searchsorted(cells.batch, np.arange(cells.batch[-1] + 1))
    weight = cells.weight * (len(cells.outcomes) / len(starts))
    terms = along * (read * weight)[:, None], along**2 * (shots * weight)
    sums = np.array([np.add.reduceat(own, starts, axis=-1) for own in terms])
    all_totals, all_counts = whole = sums.sum(axis=-1, keepdims=True)
    totals, counts = whole - sums
    # Components within two standard errors of 0 are left at 0, so that exact frequencies give exact results.
    means = (np.abs(all_totals) > 2 * np.sqrt(all_counts)) * totals / np.maximum(counts, 1)
    return means / np.maximum(np.linalg.norm(means, axis=1, keepdims=True), 1)


def _sum_products(
    cells: _Cells, gaps: np.ndarray, axes: np.ndarray, centres: np.ndarray, out: np.ndarray
) -> None:
    """Fill (batches, 4ⁿ) `out` with Σ weight × ⊗_q (1, centre_q + axis_q gap_q), over each batch's shots.

    `gaps` is (qubits, 2, cells), for each bit read; `axes` (qubits, 3, settings); `centres` (qubits, 3,
    batches). A Pauli basis adds its correlators to 2ⁿ strings, and the centres are put in afterwards. That
    takes additions alone where X, Y and Z are counted in `units` of the centre's components.
    """
    qubits, _, batches = centres.shape
    low, high = halves(qubits)
    sums = out.reshape(batches, 4**high, 4**low)
    units = np.where(np.abs(centres) >= _SMALLEST_UNIT, centres, 1)
    centres, along = centres / units, axes.take(cells.setting, axis=2) / units.take(cells.batch, axis=2)
    if is_shifted := centres.any():
        lower_units, upper_units = (tensor_products(own).T.copy() for own in (units[:low], units[low:]))
    precision = axes.dtype if len(cells.batch) <= _LONGEST_SINGLE_SUM * batches else np.float64
    if is_pauli := np.count_nonzero(axes, axis=1).max() <= 1:
        gaps = gaps * along.sum(axis=1)[:, None]
        lower, upper = positions(axes[:low]), positions(axes[low:])
    # Correlators are worked out for a chunk of many cells, whatever their batches, so that rows are long.
    step = batch_groups(len(cells.batch), 2**qubits)[0].stop
    correlators = lru_cache(1)(lambda chunk: _correlators(cells, gaps, chunk * step, (chunk + 1) * step))
    for group in batch_groups(batches, 4**qubits):
        first, last = np.searchsorted(cells.batch, [group.start, group.stop])
        own, number = cells.setting[first:last], cells.batch[first:last] - group.start
        rows = sums[group].reshape(-1, 4**low)
        # The lower half is worked on in transposed form, and only in the rows that some cell reaches.
        reached = np.full(len(rows), not is_pauli)
        if is_pauli:
            row = upper.take(own, axis=1) + number * 4**high
            reached[row] = True
        columns, column = np.flatnonzero(reached), np.cumsum(reached) - 1
        # An odd multiple of 16 columns: with a power of two, the transposition would thrash the cache.
        turned = np.zeros((4**low, (len(columns) + 15) | 16), precision)
        for start, stop in pairwise(sorted({first, *range(first - first % step + step, last, step), last})):
            part = slice(start - first, stop - first)
            found = correlators(start // step)[:, start % step :][:, : stop - start]
            found = found.reshape(2**high, 2**low, -1)
            if is_pauli:
                places = column[row[:, None, part]] + lower.take(own[part], axis=1) * np.intp(turned.shape[1])
                np.add.at(turned.ravel(), places.ravel(), found.ravel().astype(precision, copy=False))
            else:
                _add_along_any_axes(turned, found, along[..., start:stop], number[part])
        of_column = group.start + (columns // 4**high).take(np.arange(turned.shape[1]), mode="clip")
        shift(turned, centres[:low].take(of_column, axis=2))
        rows[~reached] = 0
        rows[columns] = turned[:, : len(columns)].T
        shift(sums[group], centres[low:, :, group, None])
        if is_shifted:
            sums[group] *= lower_units[group, None]
            sums[group] *= upper_units[group, :, None]


def _correlators(cells: _Cells, gaps: np.ndarray, first: int, last: int) -> np.ndarray:
    """(2ⁿ, last − first): Σ_shots weight × Π_{q∈S} gap_q for each mask S, as by a fast Walsh transform."""
    last = min(last, len(cells.batch))
    edges, sums = cells.edges[first : last + 1], np.zeros((2 ** len(gaps), last - first), gaps.dtype)
    cell = np.repeat(np.arange(last - first), np.diff(edges))
    places = cells.outcomes[edges[0] : edges[-1]] * (last - first) + cell
    np.add.at(sums.ravel(), places, sums.dtype.type(1))  # Whole numbers add up with no rounding.
    sums *= cells.weight[first:last].astype(sums.dtype)
    for qubit, (if_zero, if_one) in enumerate(gaps[..., first:last]):
        zero, one = sums.reshape(-1, 2, 2**qubit, last - first).swapaxes(0, 1)
        zero += one
        one *= if_one - if_zero
        one += zero * if_zero
    return sums


def _add_along_any_axes(
    turned: np.ndarray, correlators: np.ndarray, axes: np.ndarray, batch: np.ndarray
) -> None:
    """A correlator adds to every string on its own qubits, times the product of the axes' components."""
    low, high = halves(len(axes))
    by_mask = [np.flatnonzero(supports(high) == mask) for mask in range(2**high)]
    for number in np.unique(batch):
        own = slice(*np.searchsorted(batch, [number, number + 1]))
        lower, upper = map(tensor_products, np.split(axes[..., own], [low]))
        sums = np.empty((4**high, 4**low), axes.dtype)
        for strings, found in zip(by_mask, correlators[..., own], strict=True):
            terms = found.take(supports(low), axis=0)
            terms *= lower
            sums[strings] = upper[strings] @ terms.T
        turned[:, number * 4**high : (number + 1) * 4**high] += sums.T
