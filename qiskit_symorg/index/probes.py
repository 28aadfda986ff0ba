"""What probes say about the device, and distances between measured and ideal populations."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from qiskit_symorg.core.estimate import Estimate
from qiskit_symorg.index.intervals import RULE_OF_THREE, Bracket
from qiskit_symorg.index.statistics import Sampled, SectorStatistics

_MEAN_ABSOLUTE_NOISE = np.sqrt(2 / np.pi)
"""E|x| for a standard normal x."""


class MeasuredBreaking(NamedTuple):
    """A device's `Index.breaking`, `step_breaking` and `charge_drift`."""

    mean: Estimate
    steps: Estimate
    charge_drift: Estimate | None


@dataclass(frozen=True, eq=False)
class ProbeStatistics:
    """Where probes ended up after the ansatz, pooled over steps, with one row for each starting sector.

    Attributes:
        sectors: (rows,): the position of each row's starting sector.
        measured: The populations on the device, with the rows in the place of steps.
        raw: The same before readout mitigation.
        ideal: (rows, sectors): those of the same probes without noise, or `None` if that is out of reach.
            Its resamples draw the probes as those of `measured` do.
        notes: What a reader of the numbers must know.
    """

    sectors: np.ndarray
    measured: SectorStatistics
    raw: SectorStatistics
    ideal: Sampled | None
    notes: tuple[str, ...] = ()

    def leakage(self, rows: SectorStatistics) -> Bracket:
        """1 − the mean over rows of p(starting sector). It is linear in the populations, so adds no bias."""
        best, least, most = (
            part[np.arange(len(self.sectors)), self.sectors].mean().map(lambda stay: 1 - stay)
            for part in (rows.populations, rows.ceilings, rows.floors)
        )
        unseen = RULE_OF_THREE * rows.resolution / len(self.sectors)
        # A fit flattens peaks and the ceilings raise them, so the value is the middle between the two.
        value = (best.value + np.clip(least.value, np.minimum(best.value, 0), best.value)) / 2
        value = min(value, max(most.value, least.value))  # The floors can show that even this is too much.
        return Bracket(float(value), best.resamples, least.resamples, most.resamples + unseen).clip(0, 1)

    @cached_property
    def device_defect(self) -> Bracket | None:
        """The distance from the ideal rows, as a share of a fully depolarised device's distance."""
        if self.ideal is None:
            return None
        symmetry = self.measured.symmetry
        sizes = zip(symmetry.multiplicities, symmetry.irrep_dimensions, strict=True)
        depolarised = np.array([d * r / 2**symmetry.num_qubits for d, r in sizes])
        divisor, divisors = (
            _mean_distance(np.abs(part - depolarised)) for part in (self.ideal.value, self.ideal.resamples)
        )
        if np.allclose(self.ideal.value[np.arange(len(self.sectors)), self.sectors], 1):
            distance, noise = self.leakage(self.measured), 0.0
        else:
            distance = total_variation(self.measured, self.ideal)
            noise = _MEAN_ABSOLUTE_NOISE * _mean_distance(_gap(self.measured, self.ideal).stderr)
        if divisor <= 2 * noise + 1e-9:
            return None
        scales = 1 / (divisors - divisors.mean() + divisor).clip(divisor / 2)
        return distance.combine(Bracket(1 / divisor, scales, scales, scales), np.multiply)


def size_without_noise(gap: np.ndarray, stderr: np.ndarray) -> np.ndarray:
    """|x| − (2/√π) σ exp(−x²/2σ²), which estimates |E x| for a normal x of standard error σ.

    Its bias is 0 at E x = 0, where that of |x| is 0.8 σ, and at most 0.5 σ anywhere.
    """
    stderr = stderr + 1e-30
    return np.abs(gap) - np.sqrt(2) * _MEAN_ABSOLUTE_NOISE * stderr * np.exp(-((gap / stderr) ** 2) / 2)


def total_variation(statistics: SectorStatistics, ideal: Sampled) -> Bracket:
    """The mean over rows of ½ Σ_λ |p_λ − q_λ|, for (rows, sectors) populations q without noise."""
    return _distances(statistics, ideal, [slice(None)])[0]


def step_distances(statistics: SectorStatistics, ideal: np.ndarray) -> Estimate:
    """(steps,): ½ Σ_λ |p_λ − q_λ| between the estimated populations and exact (steps, sectors) ones."""
    steps = [slice(step, step + 1) for step in range(len(ideal))]
    return Estimate.stack(own.estimate() for own in _distances(statistics, Sampled.exact(ideal), steps))


def _distances(statistics: SectorStatistics, ideal: Sampled, parts: list[slice]) -> list[Bracket]:
    """The mean distance over each of some ranges of rows."""
    if erasure := statistics.erasure:

        def through(blur: Callable[[np.ndarray], np.ndarray]) -> list[Bracket]:
            measured = replace(statistics, populations=erasure.unbiased.map(blur), erasure=None)
            return _distances(measured, ideal.map(blur), parts)

        # Blurring both sides can only shorten their distance, and Σ max(q − floor, 0) can only overstate it.
        # The value undoes the blur to first order, which keeps it at 0 for a perfect device.
        sharper = through(lambda rows: erasure.blur(2 * rows - erasure.blur(rows)))
        missing = np.maximum(ideal.value - erasure.floors.resamples, 0)
        return [
            replace(best, lower=blurred.lower, upper=2 * _mean_distance(missing[:, rows])).clip(0, 1)
            for rows, best, blurred in zip(parts, sharper, through(erasure.blur), strict=True)
        ]
    gap = _gap(statistics, ideal)
    # A sector with no shots shows no scatter, but has some if it should have had any.
    stderr = np.maximum(gap.stderr, np.minimum(statistics.resolution, 2 * ideal.value))
    size, scatter = np.abs(gap.value), np.sign(gap.value) * gap.noise
    # Noise lengthens |gap| by at most this much on average, and does so in full where the gap is 0.
    best, least = size_without_noise(gap.value, stderr), size - _MEAN_ABSOLUTE_NOISE * stderr
    return [
        Bracket(
            float(_mean_distance(best[rows])),
            *(_mean_distance(terms[rows] + scatter[:, rows]) for terms in (best, least, size)),
        ).clip(0, 1)
        for rows in parts
    ]


def _gap(statistics: SectorStatistics, ideal: Sampled) -> Sampled:
    rows = statistics.populations
    return Sampled(rows.value - ideal.value, rows.resamples - ideal.resamples)


def _mean_distance(terms: np.ndarray) -> np.ndarray:
    return terms.sum(axis=-1).mean(axis=-1) / 2
