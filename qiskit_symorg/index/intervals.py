"""Estimates of quantities that no unbiased estimator reaches."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from qiskit_symorg.core.estimate import Estimate


@dataclass(frozen=True, eq=False)
class Bracket:
    """A best value between two bounds, each with its resamples.

    Roots and entropies of noisy numbers are biased by an amount that depends on the unknown truth. So
    the interval runs from a bound that errs low to one that errs high, each widened by its own scatter.

    Attributes:
        value: The best estimate.
        draws: Its resamples, which give the standard error.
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
        return (
            replace(self, upper=upper) if np.quantile(upper, 0.975) < np.quantile(self.upper, 0.975) else self
        )

    def grounded(self) -> Bracket:
        """With a lower bound of 0 throughout if its interval reaches 0, so that a sum of such terms can."""
        return self if self.estimate().low > 0 else replace(self, lower=np.zeros(1))

    def estimate(self) -> Estimate:
        low = min(self.value, float(np.quantile(self.lower, 0.025)))
        high = max(self.value, float(np.quantile(self.upper, 0.975)))
        return Estimate(self.value, np.std(self.draws), low, high)
