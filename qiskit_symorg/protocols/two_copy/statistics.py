"""Block norms and purities from the shots of two copies.

With a phase φ on one copy, the signed frequency of w ones in all is Σ_{a+b=w} cos((a − b)φ) ‖P_aρP_b‖_F².
This is the swap test (Ekert et al., Phys. Rev. Lett. 88, 217901 (2002)), resolved by charge. Copies from two
different steps give the same for the time-averaged state.
"""

from dataclasses import replace
from functools import partial

import numpy as np
from scipy.special import stdtr

from qiskit_symorg.core.plan import unpack_bits
from qiskit_symorg.core.readings import Readings
from qiskit_symorg.core.workers import fixed_rounding
from qiskit_symorg.estimation.batched_shots import BatchedShots
from qiskit_symorg.estimation.bootstrap import FEWEST_BATCHES, Resampler, batch_count, capacity
from qiskit_symorg.estimation.correlations import PairCorrection
from qiskit_symorg.estimation.estimate import COUNTING_BATCHES
from qiskit_symorg.estimation.readout import Readout
from qiskit_symorg.index.statistics import Sampled, SectorStatistics
from qiskit_symorg.protocols.base import Outcome
from qiskit_symorg.protocols.two_copy import pairing


def _paired_rows(outcome: Outcome, role: str) -> list[Readings]:
    """The pair outcomes of each row, in the order in which the rows were drawn."""
    found = {}
    for number, rows in enumerate(outcome.design.rows.get(role, ())):
        shots = outcome.results[f"{role}-{number}"]
        for row, (position, *_) in enumerate(rows):
            packed = pairing.pack_pairs(pairing.pair_outcomes(shots.row(row), outcome.num_qubits))
            found[position] = Readings(np.zeros((1, 0, 3)), shots.counts[row], packed)
    return [found[position] for position in sorted(found)]


def _rates_between_pairs(readout: Readout | None, batches: int) -> np.ndarray | None:
    """`Readout.batch_pair_rates` in the order of `pack_pairs`, without those that the pairing calibrates."""
    if readout is None or not readout.twirled or len(readout.calibration[0]) < 4 * batches:
        return None
    by_tile = [np.stack(np.split(tile.calibration[0], 2), axis=-1) for tile in readout.by_tile]
    side_by_side = np.concatenate(by_tile)
    pair = np.repeat(np.arange(side_by_side.shape[1]), 2)
    rates = Readout.of((side_by_side.reshape(len(side_by_side), -1),), len(by_tile)).batch_pair_rates(batches)
    return rates * (pair[:, None] != pair)


def _signed_frequencies(rows: list[Readings], inverse: np.ndarray, rates: np.ndarray | None) -> np.ndarray:
    """(batches, rows, total ones), from each pair's `inverse` confusion and the `rates` between pairs."""
    batches, qubits = inverse.shape[:2]
    size = 2 * qubits + 1
    ideal = pairing.SIGNS[:, None] * np.exp(-2j * np.pi * np.outer(pairing.ONES, np.fft.rfftfreq(size)))
    shots, factors, correction = BatchedShots.of(rows, batches), inverse.swapaxes(-1, -2) @ ideal, None
    if rates is not None:
        # A bit's kind is its copy and its pair's outcome.
        bits, usual, outcomes = unpack_bits(shots.packed, 2 * qubits), factors.mean(axis=(0, 1)), np.arange(4)
        kinds = np.repeat(bits[:, ::2] + 2 * bits[:, 1::2], 2, axis=1) + np.tile(
            np.array([0, 4], np.uint8), qubits
        )
        changes = np.concatenate([usual[outcomes ^ flip] / usual - 1 for flip in (1, 2)])
        correction = partial(PairCorrection.of(shots, kinds, len(changes), rates).factors, changes)
    return np.fft.irfft(shots.mean_products(factors, correction), size)


@fixed_rounding()
def paired_statistics(outcome: Outcome, base: SectorStatistics, mitigate: bool) -> SectorStatistics | str:
    """`base` with blocks and purities, or the reason why there are none."""
    qubits, phases = outcome.num_qubits, pairing.phases(outcome.num_qubits)
    within, across = (_paired_rows(outcome, role) for role in ("within", "across"))
    steps = len(within) // len(phases)
    calibration = outcome.results.get(pairing.CALIBRATION) if mitigate else None
    most = min([*map(capacity, across), *([calibration.counts.min()] if calibration else [])], default=None)
    if (
        min(map(capacity, within)) < FEWEST_BATCHES * outcome.tiles
        or most in range(FEWEST_BATCHES * outcome.tiles)
        or steps > outcome.data.num_steps
    ):
        return "Shots of the two copies are missing"
    batches = batch_count(within, COUNTING_BATCHES, most, outcome.tiles)
    resampler = Resampler(batches, "pairs", tiles=outcome.tiles)
    inverse = np.broadcast_to(np.eye(4), (batches, qubits, 4, 4))
    if calibration is not None:
        found = (pairing.inverse_confusion(tile, batches // outcome.tiles) for tile in calibration.by_tile())
        if len(measured := [own for own in found if own is not None]) < outcome.tiles:
            return "The pairing gates are too noisy to calibrate"
        inverse = np.concatenate(measured)

    rates = _rates_between_pairs(outcome.readout if mitigate else None, batches)
    first, second = np.indices((qubits + 1, qubits + 1))
    frequencies = _signed_frequencies(within, inverse, rates).reshape(batches, steps, len(phases), -1)
    cosines = np.cos(np.multiply.outer(phases, first - second)) / len(phases)
    blocks = np.zeros((batches, steps, *first.shape))
    for number, weights in enumerate(cosines):
        blocks += frequencies[:, :, number, first + second] * weights
    purities = resampler.mean(np.einsum("btaa->ba", blocks) / steps**2)
    if across:
        overlaps = _mean_overlap(
            _signed_frequencies(across, inverse, rates)[..., ::2],
            steps * (steps - 1) * len(phases),
            resampler,
        )
        share = 1 - 1 / steps
        purities = Sampled(
            purities.value + share * overlaps.value, purities.resamples + share * overlaps.resamples
        )

    p_value = _coherence_p_value(blocks, base)
    return replace(base, blocks=resampler.mean(blocks), purities=purities, coherence_p_value=p_value)


def _coherence_p_value(blocks: np.ndarray, base: SectorStatistics) -> float:
    """A t-test over batches, in which each pair of sectors counts by what it could hold, over its noise."""
    occupied = np.maximum(base.populations.value, 0)
    noise = blocks.var(axis=0).mean(axis=0) + base.resolution**2
    evidence = np.tensordot(blocks, np.triu(occupied[:, :, None] * occupied[:, None, :], 1) / noise, axes=3)
    stderr = evidence.std(ddof=1) / np.sqrt(len(evidence))
    return float(stdtr(len(evidence) - 1, -evidence.mean() / stderr)) if stderr > 1e-12 else 1.0


def _mean_overlap(values: np.ndarray, possible: int, resampler: Resampler) -> Sampled:
    """The mean of (batches, rows, sectors) values, where the rows are a sample of `possible` ones."""
    shots = resampler.mean(values.mean(axis=1))
    rows = values.mean(axis=0)
    # The scatter between rows holds their shot noise, which the batches have counted already.
    between = np.maximum(rows.var(axis=0) - values.var(axis=0, ddof=1).mean(axis=0) / len(values), 0)
    shrink = np.sqrt(between / (rows.var(axis=0) + 1e-30) * (1 - len(rows) / possible))
    drawn = Resampler(min(len(rows), COUNTING_BATCHES), "rows")
    parts = np.array([part.mean(axis=0) for part in np.array_split(rows, drawn.batches)])
    return Sampled(shots.value, shots.resamples + shrink * drawn.mean(parts).noise)
