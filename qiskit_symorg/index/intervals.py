"""Bootstrap intervals for quantities that have no unbiased estimator."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from qiskit_symorg.core.estimate import Estimate
from qiskit_symorg.index.statistics import Sampled

RULE_OF_THREE = 3
"""What N shots never showed has a probability below 3/N, with 95% confidence."""
_CHORD_BELOW = 3.0
"""In standard errors of θ. A signed root falls short of √θ only for a θ that is closer than this to 0."""
_TINY = 1e-30


@dataclass(frozen=True, eq=False)
class Bracket:
    """A value, with the interval from the 2.5% quantile of `lower` to the 97.5% quantile of `upper`.

    Roots and entropies of noisy numbers are biased by an amount that depends on the unknown truth. So
    the interval runs from a bound that errs low to one that errs high, each widened by its own scatter.

    Attributes:
        value: The best estimate.
        draws: (resamples,): its bootstrap resamples, which give the standard error.
        lower: Resamples of a statistic whose mean is at most the truth.
        upper: Resamples of a statistic whose mean is at least the truth.
    """

    value: float
    draws: np.ndarray
    lower: np.ndarray
    upper: np.ndarray

    @classmethod
    def fixed(cls, value: float, low: float | None = None, high: float | None = None) -> Bracket:
        """A value with no scatter: exact, or only known to lie between two limits."""
        low, high = (value if limit is None else limit for limit in (low, high))
        return cls(value, np.array([value]), np.array([low]), np.array([high]))

    def rising(self, function: Callable[[np.ndarray], np.ndarray]) -> Bracket:
        """Apply a function that never falls."""
        value = float(function(np.asarray(self.value)))
        return Bracket(value, function(self.draws), function(self.lower), function(self.upper))

    def falling(self, function: Callable[[np.ndarray], np.ndarray]) -> Bracket:
        """Apply a function that never rises."""
        return Bracket(self.value, self.draws, self.upper, self.lower).rising(function)

    def clip(self, low: float, high: float) -> Bracket:
        return self.rising(lambda values: np.clip(values, low, high))

    def scaled(self, factor: float) -> Bracket:
        return self.rising(lambda values: factor * values)

    def combine(self, other: Bracket, function: np.ufunc) -> Bracket:
        """Join two brackets, resample by resample, with a function that rises in both."""
        return Bracket(*map(function, vars(self).values(), vars(other).values()))

    def below(self, upper: np.ndarray) -> Bracket:
        """With another upper bound in place of its own, if that one is tighter."""
        return replace(self, upper=upper) if quantile(upper, 0.975) < quantile(self.upper, 0.975) else self

    def estimate(self) -> Estimate:
        low = min(self.value, quantile(self.lower, 0.025))
        high = max(self.value, quantile(self.upper, 0.975))
        return Estimate(self.value, np.std(self.draws), low, high)


def quantile(draws: np.ndarray, share: float) -> float:
    """As `np.quantile`, whose overhead would be a tenth of a small analysis."""
    return float(np.interp(share * (draws.size - 1), np.arange(draws.size), np.sort(draws, axis=None)))


def sum_of_roots(squares: Sampled, caps: Sampled, ceilings: np.ndarray, resolution: float) -> Bracket:
    """Σ √θ, averaged over the steps, for noisy θ with 0 ≤ θ ≤ cap. D_inter and D_mult have this form.

    Roots taken one by one turn noise into a bias that no averaging removes, so the value pools the terms
    first. The bounds use that the root is concave: θ / √cap ≤ √θ ≤ (θ + a) / 2√a, for any a > 0.

    Args:
        squares: (steps, terms): unbiased estimates of θ.
        caps: (steps, terms): the most that each θ can be, as best estimated.
        ceilings: (resamples, steps, terms): caps that err high.
        resolution: The least standard error of a θ. One that no shot has shown has no scatter of its own.
    """
    if not squares.variance.any():
        return Bracket.fixed(float(_total(np.sqrt(np.maximum(squares.value, 0)))))
    # One variance for all steps of a term: weights that follow each step's own noise would be biased.
    variance = np.broadcast_to(np.maximum(squares.variance.mean(axis=0), resolution**2), squares.value.shape)
    pooled = _pooled(squares.value, caps.value, variance)
    # A resample carries the noise of the data and its own.
    draws = _pooled(squares.resamples, caps.resamples, 2 * variance)

    ceiling, variance_of_mean = ceilings.mean(axis=0), variance / len(variance)
    anchor = np.maximum(pooled, np.sqrt(variance_of_mean))
    tangents = (squares.resamples + anchor) / (2 * np.sqrt(anchor))
    chords = squares.resamples / np.sqrt(ceilings + _TINY)
    # Under symmetric noise, the mean of sign(θ) √|θ| is at most the true root too.
    signed_roots = np.sign(squares.resamples) * np.sqrt(np.abs(squares.resamples))
    below = np.where(ceiling < _CHORD_BELOW * np.sqrt(variance), chords, signed_roots)
    # Terms whose noise dwarfs their cap add only scatter, so they fall back on the bounds 0 and √cap.
    trust = ceiling**2 / (ceiling**2 + variance_of_mean)
    lower, upper = _total(trust * below), _total(trust * tangents + (1 - trust) * np.sqrt(ceilings))
    return Bracket(float(_total(np.sqrt(pooled))), _total(np.sqrt(draws)), lower, upper)


def _total(terms: np.ndarray) -> np.ndarray:
    return terms.sum(axis=-1).mean(axis=-1)


def _pooled(squares: np.ndarray, caps: np.ndarray, variance: np.ndarray) -> np.ndarray:
    """(…, steps, terms): each θ under the random-effects model θ/cap ~ N(μ, τ²), kept between 0 and its cap.

    τ² is from Cochran's Q, as in DerSimonian and Laird, Control. Clin. Trials 7, 177 (1986).
    """

    def overall(terms: np.ndarray) -> np.ndarray:
        return terms.sum(axis=(-2, -1), keepdims=True)

    def mean_ratio(variance: np.ndarray) -> np.ndarray:
        return overall(caps * squares / variance) / (overall(caps**2 / variance) + _TINY)

    precision = caps**2 / variance
    cochran = overall((squares - mean_ratio(variance) * caps) ** 2 / variance)
    freedom = overall(caps > 0) - 1
    scale = overall(precision * (1 - precision / (overall(precision) + _TINY)))
    spread = np.clip((cochran - freedom) / (scale + _TINY), 0, 1) * caps**2
    expected = mean_ratio(variance + spread) * caps
    return np.clip(expected + (squares - expected) * spread / (variance + spread), 0, caps)
