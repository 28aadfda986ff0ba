"""Sector statistics and `breaking` at no noise, from their values at one and at three times the noise.

Twirled noise draws a statistic towards its value for the fully mixed state. If its distance from there is
u_k = u₀ xᵏ at k times the noise, then

    u₀ = u₁ + a (u₁ − u₃),  with the gain a = 1 / x(1 + x)  and  1 − x² = ‖u₁ − u₃‖ / ‖u₁‖.

This is exponential extrapolation (Endo, Benjamin and Li, Phys. Rev. X 8, 031027 (2018)), with one x for all
sectors of a step. For weak noise a = 1/2, which is the straight line. Nothing is assumed to be conserved.
benchmarks/extrapolation.py measures the errors and the coverage that the constants here give.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, cast

import numpy as np

from qiskit_symorg.core.estimate import Z_95, Estimate
from qiskit_symorg.estimation.deconvolution import Blur
from qiskit_symorg.estimation.erasure import erasure
from qiskit_symorg.estimation.purification import TRIAL_GAIN
from qiskit_symorg.index.distributions import nearest_distribution
from qiskit_symorg.index.probes import MeasuredBreaking
from qiskit_symorg.index.statistics import Sampled, SectorStatistics

_LEAST_KEPT = 0.6
"""The least x of a statistic that is linear in the state. Below it, fast decays hide behind slow ones."""
_DOUBT_OF_SCALING, _DOUBT_OF_RATE = 0.05, 0.8
"""The true gain is taken to lie within the first, plus the second times a − 1/2, of a."""
_SIGNIFICANCE = 6.0
"""‖u₁‖² counts as seen above this many of the standard errors that it has at u₁ = 0."""
_FAINT = 0.1
"""Of the fully mixed populations' ‖p‖². Below it, ‖u₁‖² is ruled by noise that tends to another state."""
_SPREAD = 0.3
"""An entry's u₁ − u₃ is expected to depart from the common decay by at least this share of it."""
_TINY = 1e-24


@dataclass(frozen=True, eq=False)
class _Decay:
    """One statistic at both noise levels.

    Attributes:
        once: (steps, entries): u₁.
        thrice: u₃.
        power: 1 for a statistic that is linear in the state, and 2 for a quadratic one.
        expected: (steps,): the x to assume as far as u₁ is hidden by shot noise, or its square below `faint`.
    """

    once: Sampled
    thrice: Sampled
    power: int = 1
    expected: np.ndarray | float = 1.0
    faint: np.ndarray | float = 0.0

    @cached_property
    def _gap(self) -> Sampled:
        return _plus(self.once, self.thrice, -1)

    @cached_property
    def _threshold(self) -> np.ndarray:
        return _SIGNIFICANCE * np.sqrt(2 * np.sum(self.once.variance**2, axis=-1)) + _TINY

    @property
    def seen(self) -> np.ndarray:
        """(steps,): whether u₁ stands out from shot noise."""
        return _norm_squared(self.once).value > self._threshold

    @cached_property
    def kept(self) -> Sampled:
        """(steps,): x."""
        gap, signal, weight = _norm_squared(self._gap), _norm_squared(self.once), self._threshold + self.faint
        assumed = weight * (1 - self.expected**2) ** 2

        def kept(gap: np.ndarray, signal: np.ndarray) -> np.ndarray:
            return np.sqrt(1 - np.sqrt((gap + assumed) / (signal + weight)).clip(0, 1))

        return Sampled(kept(gap.value, signal.value), kept(gap.resamples, signal.resamples))

    @property
    def too_strong(self) -> bool:
        """On average, or clearly at one step. Among many steps, shot noise alone would take one that far."""
        least, kept = _LEAST_KEPT**self.power, self.kept
        return bool(kept.value.mean() < least or (kept.value + Z_95 * kept.stderr < least).any())

    @property
    def pooled(self) -> np.ndarray:
        """(steps,): x, with less of each step's own shot noise."""
        return _pooled_over_steps(self.kept[:, None], 0.0, keep_mean=True).value[:, 0]

    def at_zero(self, side: int) -> Sampled:
        """u₀; for a `side` of ±1, with the largest or the least gain.

        The best value leans on the common decay (1 − x²) u₁, and on the other steps, as far as those are
        surer than an entry's own u₁ − u₃.
        """
        kept, gap = self.kept.map(lambda x: np.maximum(x, _LEAST_KEPT**self.power)[..., None]), self._gap
        if not side:
            kept = _pooled_over_steps(kept, 0.0, keep_mean=True)
            common = Sampled(
                (1 - kept.value**2) * self.once.value, (1 - kept.resamples**2) * self.once.resamples
            )
            least = _SPREAD**2 * np.mean(common.value**2)
            gap = _plus(common, _pooled_over_steps(_plus(gap, common, -1), least, keep_mean=False))
        value = self.once.value + _gain(kept.value, side) * gap.value
        resamples = self.once.resamples + _gain(kept.resamples, side) * gap.resamples
        return Sampled(value, resamples - resamples.mean(axis=0) + value)


def _pooled_over_steps(values: Sampled, least: float, keep_mean: bool) -> Sampled:
    """(steps, entries): each step shrunk towards their mean, and that towards 0 unless it is kept."""
    mean = values.map(lambda own: own.mean(axis=-2, keepdims=True))
    return _plus(mean if keep_mean else _shrunk(mean, least), _shrunk(_plus(values, mean, -1), 0.0))


def _shrunk(values: Sampled, least: float) -> Sampled:
    """Times τ² / (τ² + σ²), as in empirical Bayes. τ² is the variance beyond shot noise, or `least`."""
    scatter = max(np.mean(values.value**2 - values.variance), least) + _TINY
    return values.map(lambda own: own * scatter / (scatter + values.variance))


def _gain(kept: np.ndarray, side: int = 0) -> np.ndarray:
    gain = 1 / (kept * (1 + kept))
    return gain + side * (_DOUBT_OF_SCALING + _DOUBT_OF_RATE * (gain - 0.5))


def _norm_squared(vectors: Sampled) -> Sampled:
    return vectors.squared(1).map(lambda squares: squares.sum(axis=-1).clip(0))


def _plus(first: Sampled, second: Sampled, sign: int = 1) -> Sampled:
    return Sampled(first.value + sign * second.value, first.resamples + sign * second.resamples)


class ExtrapolatedBreaking(NamedTuple):
    """`found` is `None` if the noise is too strong. `kept` is each step's x, or NaN where B may be 1."""

    found: MeasuredBreaking | None
    kept: np.ndarray


def extrapolated_breaking(once: MeasuredBreaking, thrice: MeasuredBreaking) -> ExtrapolatedBreaking:
    """With u = 1 − B.

    The two levels count as independent, which errs on the safe side: they share their probes and calibration.
    """
    # Four resamples with the right variances, and no covariance.
    signs = np.array([[1, 1, -1, -1], [1, -1, 1, -1]])[..., None, None]
    near, far = (
        Sampled(1 - own.value[:, None], 1 - own.value[:, None] + sign * own.stderr[:, None])
        for sign, own in zip(signs, (once.steps, thrice.steps), strict=True)
    )
    decay = _Decay(near, far)
    kept = np.where(decay.seen, decay.kept.value, np.nan)
    if decay.too_strong or not decay.seen.all():
        return ExtrapolatedBreaking(None, kept)
    others, ends = (1 - decay.at_zero(side).value[:, 0] for side in (-1, 1))
    values = (others + ends) / 2  # Unpooled, so that each step's interval lies around its own value.

    def estimate(
        value: np.ndarray, end: np.ndarray, x: np.ndarray, near: Estimate, far: Estimate
    ) -> Estimate:
        slope, back = 1.5 / x, 0.5 / x**3  # Those of u₀ = u₁ √(u₁ / u₃).
        down = np.hypot(slope * (near.value - near.low), back * (far.high - far.value)) + abs(end - value)
        up = np.hypot(slope * (near.high - near.value), back * (far.value - far.low)) + abs(end - value)
        return Estimate(value, np.hypot(slope * near.stderr, back * far.stderr), value - down, value + up)

    mean = estimate(values.mean(), ends.mean(), kept.mean(), once.mean, thrice.mean)
    steps = estimate(values, ends, kept.clip(_LEAST_KEPT), once.steps, thrice.steps)
    return ExtrapolatedBreaking(MeasuredBreaking(mean, steps, None), kept)


def extrapolated_statistics(
    once: SectorStatistics,
    thrice: SectorStatistics,
    kept_by_probes: np.ndarray | float,
    pure: tuple[SectorStatistics, SectorStatistics] | None,
) -> list[SectorStatistics]:
    """At the best gain, the least and the largest. There are none if the noise is too strong.

    Where it is too strong only for the blocks or purities, those are left out. A dead device gives the fully
    mixed state at both levels, so at every step the state or the probes must differ from that.
    `pure` is what `purified` gives. It takes the place of the populations, blocks and purities.
    """
    symmetry, both = once.symmetry, (once, thrice)
    mixed = np.array([size / 2**symmetry.num_qubits for size in _sector_sizes(once)])
    # Each statistic tells the next what x to expect. Σ p² holds products of two qubits' charges.
    known = np.isfinite(kept_by_probes)
    expected, decays = np.nan_to_num(kept_by_probes, nan=1.0) ** 2, {}
    if once.blocks and thrice.blocks and once.purities and thrice.purities:
        near, far = (_plus(_flat(own.blocks), _mixed_blocks(own), -1) for own in both if own.blocks)
        decays["blocks"] = blocks = _Decay(near, far, 2, expected**2)
        known, expected = known | blocks.seen, np.sqrt(blocks.pooled)
        near, far = (_plus(own.purities, _mixed_purities(own), -1)[None, :] for own in both if own.purities)
        # The few purities decay as the many blocks do, which fix that rate far better.
        decays["purities"] = _Decay(near, far, 2, expected.mean() ** 2, faint=1.0)
    near, far = (own.populations.map(lambda values: values - mixed) for own in both)
    populations = _Decay(near, far, 1, expected, known * _FAINT * (mixed @ mixed))
    if once.blind or thrice.blind or populations.too_strong or not np.all(known | populations.seen):
        return []
    if any(decay.too_strong for decay in decays.values()):
        decays = {}

    def at_zero(side: int) -> SectorStatistics:
        if pure and decays:
            found = _purified_at_zero(*pure, _gain(np.clip(expected, _LEAST_KEPT, 1), side), side)
            return replace(found, checks=once.checks, fidelity=_fidelity(once, thrice, expected, side))
        best = populations.at_zero(side).map(lambda values: values + mixed)
        if not side:
            best = _with_physical_mean(best)
        gain = _gain(populations.kept.value.clip(_LEAST_KEPT), side)[:, None]
        resolution = float(np.max((1 + gain) * once.resolution + gain * thrice.resolution))
        found = SectorStatistics(
            symmetry, best, resolution=resolution, widening=once.widening, checks=once.checks
        )
        if erased := once.erasure or thrice.erasure:
            step = _plus(once.unbiased, thrice.unbiased, -1).map(lambda gap: gain * gap)
            found = replace(
                found,
                erasure=erasure(_plus(once.unbiased, step), best.value, cast(Blur, erased.blur), resolution),
            )
        if not decays:
            return found
        blocks = _plus(decays["blocks"].at_zero(side), _mixed_blocks(found))
        return replace(
            found,
            blocks=blocks.map(lambda values: values.reshape(*values.shape[:-1], -1, len(mixed))),
            purities=_plus(decays["purities"].at_zero(side)[0, :], _mixed_purities(found)),
            fidelity=_fidelity(once, thrice, expected, side),
        )

    return [at_zero(side) for side in (0, -1, 1)]


def _purified_at_zero(
    plain: SectorStatistics, trial: SectorStatistics, gain: np.ndarray, side: int
) -> SectorStatistics:
    """From the pure states at the gains 0 and `TRIAL_GAIN`, those at a (steps,) `gain`.

    Their difference is mostly shot noise, so the best value takes only the part that stands out from it.
    """

    def moved(start: Sampled, end: Sampled, gain: np.ndarray) -> Sampled:
        gap = _plus(end, start, -1)
        gap = gap if side else _pooled_over_steps(gap, 0.0, keep_mean=False)
        return _plus(start, gap.map(lambda values: gain / TRIAL_GAIN * values))

    def outer(values: np.ndarray) -> np.ndarray:
        shares = values / values.sum(axis=-1, keepdims=True)
        return shares[..., None] * shares[..., None, :]

    best = moved(plain.populations, trial.populations, gain[:, None])
    best = best if side else _with_physical_mean(best)
    found = replace(plain, populations=best, blocks=Sampled(outer(best.value), outer(best.resamples)))
    near, far = (_plus(own.purities, _mixed_purities(own), -1) for own in (plain, trial) if own.purities)
    traceless = moved(near[None, :], far[None, :], gain.mean())[0, :]
    return replace(found, purities=_plus(traceless, _mixed_purities(found)))


def _with_physical_mean(populations: Sampled) -> Sampled:
    """All steps moved alike, so that their mean is the nearest distribution. That is nearer to the truth."""
    mean = populations.value.mean(axis=0)
    shift = nearest_distribution(mean) - mean
    return populations.map(lambda values: values + shift)


def _sector_sizes(statistics: SectorStatistics) -> list[int]:
    symmetry = statistics.symmetry
    return [int(d) * int(r) for d, r in zip(symmetry.multiplicities, symmetry.irrep_dimensions, strict=True)]


def _flat(blocks: Sampled) -> Sampled:
    return blocks.map(lambda values: values.reshape(*values.shape[:-2], -1))


def _mixed_blocks(statistics: SectorStatistics) -> Sampled:
    """(steps, sectors²): the block norms of fully mixed sectors, with p² / size on the diagonal."""
    diagonal = np.diag(1 / np.array(_sector_sizes(statistics)))
    return _flat(statistics.unbiased.squared(statistics.widening).map(lambda own: own[..., None] * diagonal))


def _mixed_purities(statistics: SectorStatistics) -> Sampled:
    """(sectors,): p̄² / d."""
    squares = statistics.unbiased.mean().squared(statistics.widening)
    return squares.map(lambda values: values / np.array(statistics.symmetry.multiplicities))


def _fidelity(
    once: SectorStatistics, thrice: SectorStatistics, kept: np.ndarray, side: int
) -> Sampled | None:
    if once.fidelity is None or thrice.fidelity is None:
        return None
    least = 0.5**once.symmetry.num_qubits
    near, far = (
        own.map(lambda values: values[..., None] - least) for own in (once.fidelity, thrice.fidelity)
    )
    return _Decay(near, far, 1, kept).at_zero(side).map(lambda values: values[..., 0] + least)
