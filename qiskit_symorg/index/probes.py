"""What sector-pure probes say about the device."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from qiskit_symorg.core.estimate import Estimate
from qiskit_symorg.index.intervals import Bracket
from qiskit_symorg.index.statistics import Fitted, Sampled, SectorStatistics
from qiskit_symorg.symmetries.base import Symmetry

_MEAN_ABSOLUTE_NOISE = np.sqrt(2 / np.pi)


@dataclass(frozen=True, eq=False)
class ProbeStatistics:
    """Where probes ended up after the ansatz, pooled over steps, with one row for each starting sector.

    Attributes:
        symmetry: The group whose sectors these are.
        sectors: (rows,): the position of each row's starting sector.
        measured: (rows, sectors): populations on the device.
        raw: The same before readout mitigation.
        ideal: The same without noise, or `None` if that is out of reach.
        resolution: The population that one shot of one row stands for.
    """

    symmetry: Symmetry
    sectors: np.ndarray
    measured: Sampled
    raw: Sampled
    ideal: np.ndarray | None
    resolution: float

    def leakage(self, rows: Sampled) -> Bracket:
        """The mean probability of leaving the starting sector. Noise keeps its sign, so it is unbiased."""
        stay = rows[np.arange(len(self.sectors)), self.sectors].mean()
        draws = 1 - stay.resamples
        unseen = 3 * self.resolution / len(self.sectors)
        leakage = Bracket(1 - float(stay.value), draws, draws, draws + unseen)
        return _unflattened(leakage, rows, self.sectors, np.ones(len(self.sectors))).clip(0, 1)

    @cached_property
    def device_defect(self) -> Bracket | None:
        """The distance from the ideal rows, as a share of a fully depolarised device's distance."""
        if self.ideal is None:
            return None
        dimension = 2**self.symmetry.num_qubits
        sizes = zip(self.symmetry.multiplicities, self.symmetry.irrep_dimensions, strict=True)
        depolarised = np.array([d * r / dimension for d, r in sizes])
        divisor = np.abs(self.ideal - depolarised).sum(axis=1).mean() / 2
        if np.allclose(self.ideal[np.arange(len(self.sectors)), self.sectors], 1):
            distance, noise = self.leakage(self.measured), 0.0
        else:
            distance = total_variation(self.measured, self.ideal, self.resolution)
            noise = _MEAN_ABSOLUTE_NOISE * self.measured.stderr.sum(axis=1).mean() / 2
        if divisor <= 2 * noise + 1e-9:
            return None
        return distance.scaled(1 / divisor)


def _unflattened(distance: Bracket, rows: Sampled, peaks: np.ndarray, heights: np.ndarray) -> Bracket:
    """A fit flattens sharp peaks, which would pass for a fault of the device. Its ceilings do not.

    So the distance from ideal rows with these peaks lies between what the two say.
    """
    if not isinstance(rows, Fitted) or heights.mean() < 0.5:
        return distance
    ceiling = rows.ceilings[np.arange(len(peaks)), peaks].mean()
    least = heights.mean() - ceiling.resamples
    value = (distance.value + np.clip(least.mean(), 0, max(distance.value, 0))) / 2
    return replace(distance, value=value, lower=np.minimum(least, distance.lower))


def total_variation(rows: Sampled, ideal: np.ndarray, resolution: float) -> Bracket:
    """The mean total variation distance between noisy and exact (rows, sectors) distributions."""
    gap = rows.value - ideal
    # Outside a fit, a sector with no shots shows no scatter, but has some if it should have had any.
    unseen = 0 if isinstance(rows, Fitted) else np.minimum(resolution, 2 * ideal)
    stderr, own = (np.maximum(part.stderr, unseen) + 1e-30 for part in (rows, rows.noise_alone))
    # Noise lengthens |gap| by at most this much on average, and does so in full where the gap is 0.
    most_bias = _MEAN_ABSOLUTE_NOISE * stderr
    likely_bias = np.sqrt(2) * _MEAN_ABSOLUTE_NOISE * own * np.exp(-((gap / own) ** 2) / 2)

    def distance(terms: np.ndarray) -> np.ndarray:
        return terms.sum(axis=-1).mean(axis=-1) / 2

    value, scatter = distance(np.abs(gap) - likely_bias), distance(np.sign(gap) * rows.noise)
    lower, upper = distance(np.abs(gap) - most_bias), distance(np.abs(gap))
    found = Bracket(float(value), value + scatter, lower + scatter, upper + scatter)
    return _unflattened(found, rows, ideal.argmax(axis=1), ideal.max(axis=1)).clip(0, 1)


def step_distances(statistics: SectorStatistics, ideal: np.ndarray) -> Estimate:
    """(steps,): ½ Σ_λ |p_λ − q_λ| between the estimated populations and exact (steps, sectors) ones."""
    return Estimate.stack(
        total_variation(statistics.populations[step, None], exact[None], statistics.resolution).estimate()
        for step, exact in enumerate(ideal)
    )
