"""What sector-pure probes say about the device."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from qiskit_symorg.core.estimate import Estimate
from qiskit_symorg.index.intervals import RULE_OF_THREE, Bracket
from qiskit_symorg.index.statistics import Sampled, SectorStatistics

_MEAN_ABSOLUTE_NOISE = np.sqrt(2 / np.pi)
"""E|x| for a standard normal x."""


@dataclass(frozen=True, eq=False)
class ProbeStatistics:
    """Where probes ended up after the ansatz, pooled over steps, with one row for each starting sector.

    Attributes:
        sectors: (rows,): the position of each row's starting sector.
        measured: The populations on the device, with the rows in the place of steps.
        raw: The same before readout mitigation.
        ideal: (rows, sectors): the same without noise, or `None` if that is out of reach.
    """

    sectors: np.ndarray
    measured: SectorStatistics
    raw: SectorStatistics
    ideal: np.ndarray | None

    def leakage(self, rows: SectorStatistics) -> Bracket:
        """1 − the mean over rows of p(starting sector). It is linear in the populations, so adds no bias."""
        stay = rows.populations[np.arange(len(self.sectors)), self.sectors].mean()
        draws = 1 - stay.resamples
        unseen = RULE_OF_THREE * rows.resolution / len(self.sectors)
        leakage = Bracket(1 - float(stay.value), draws, draws, draws + unseen)
        return _unflattened(leakage, rows.upper_bounds, self.sectors, 1.0).clip(0, 1)

    @cached_property
    def device_defect(self) -> Bracket | None:
        """The distance from the ideal rows, as a share of a fully depolarised device's distance."""
        if self.ideal is None:
            return None
        symmetry = self.measured.symmetry
        sizes = zip(symmetry.multiplicities, symmetry.irrep_dimensions, strict=True)
        depolarised = np.array([d * r / 2**symmetry.num_qubits for d, r in sizes])
        divisor = np.abs(self.ideal - depolarised).sum(axis=1).mean() / 2
        if np.allclose(self.ideal[np.arange(len(self.sectors)), self.sectors], 1):
            distance, noise = self.leakage(self.measured), 0.0
        else:
            distance = total_variation(self.measured, self.ideal)
            noise = _MEAN_ABSOLUTE_NOISE * self.measured.populations.stderr.sum(axis=1).mean() / 2
        if divisor <= 2 * noise + 1e-9:
            return None
        return distance.scaled(1 / divisor)


def _unflattened(
    distance: Bracket, upper_bounds: Sampled | None, peaks: np.ndarray, height: float
) -> Bracket:
    """Lower a distance from sharp ideal rows, since a fit flattens peaks and that would pass for a fault.

    The distance is at least the ideal peaks' mean `height` less the upper bounds of the measured ones.
    The value becomes the middle between that and the fit's.
    """
    if upper_bounds is None or height < 0.5:
        return distance
    least = height - upper_bounds[np.arange(len(peaks)), peaks].mean().resamples
    value = (distance.value + np.clip(least.mean(), 0, max(distance.value, 0))) / 2
    return replace(distance, value=value, lower=np.minimum(least, distance.lower))


def total_variation(statistics: SectorStatistics, ideal: np.ndarray, steps: slice = slice(None)) -> Bracket:
    """The mean over `steps` of ½ Σ_λ |p_λ − q_λ|, for exact (steps, sectors) populations q."""
    rows, ideal, bounds = statistics.populations[steps,], ideal[steps], statistics.upper_bounds
    gap = rows.value - ideal
    # Outside a fit, a sector with no shots shows no scatter, but has some if it should have had any.
    unseen = 0 if statistics.biased else np.minimum(statistics.resolution, 2 * ideal)
    stderr, own = (np.maximum(part.stderr, unseen) + 1e-30 for part in (rows, statistics.noise_only[steps,]))
    # Noise lengthens |gap| by at most this much on average, and does so in full where the gap is 0.
    most_bias = _MEAN_ABSOLUTE_NOISE * stderr
    likely_bias = np.sqrt(2) * _MEAN_ABSOLUTE_NOISE * own * np.exp(-((gap / own) ** 2) / 2)

    def distance(terms: np.ndarray) -> np.ndarray:
        return terms.sum(axis=-1).mean(axis=-1) / 2

    value, scatter = distance(np.abs(gap) - likely_bias), distance(np.sign(gap) * rows.noise)
    lower, upper = distance(np.abs(gap) - most_bias), distance(np.abs(gap))
    found = Bracket(float(value), value + scatter, lower + scatter, upper + scatter)
    return _unflattened(
        found, bounds and bounds[steps,], ideal.argmax(axis=1), ideal.max(axis=1).mean()
    ).clip(0, 1)


def step_distances(statistics: SectorStatistics, ideal: np.ndarray) -> Estimate:
    """(steps,): ½ Σ_λ |p_λ − q_λ| between the estimated populations and exact (steps, sectors) ones."""
    return Estimate.stack(
        total_variation(statistics, ideal, slice(t, t + 1)).estimate() for t in range(len(ideal))
    )
