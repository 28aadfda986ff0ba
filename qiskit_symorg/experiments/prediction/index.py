"""An index whose intervals hold a truncation error in the place of shot noise."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.ndimage import maximum_filter1d

from qiskit_symorg.core.estimate import Z_95, Estimate
from qiskit_symorg.index import components
from qiskit_symorg.index.index import TERMS, Index
from qiskit_symorg.index.intervals import Bracket
from qiskit_symorg.index.probes import MeasuredBreaking
from qiskit_symorg.index.statistics import Sampled

_DIRECTIONS = 12
"""A linear function then reaches 97% of its largest change."""


def displaced(error: np.ndarray, count: int) -> np.ndarray:
    """(count, …): Re(z × error) for z around the unit circle: the ways that a `Truncated` can be off."""
    return np.multiply.outer(np.exp(2j * np.pi * np.arange(count) / count), error).real


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class PredictedIndex(Index):
    """The fields of the states are `None` if their populations were out of reach.

    Attributes:
        error: (steps, sectors): the complex error of the populations, as in `Truncated`; NaN if out of reach.
    """

    error: np.ndarray

    @cached_property
    def truncation_error(self) -> np.ndarray | None:
        """(steps,): the estimated total variation distance from the true noisy populations."""
        return None if np.isnan(self.error).any() else abs(self.error).sum(axis=1) / 2

    @cached_property
    def populations(self) -> Estimate | None:  # type: ignore[override]
        if self.truncation_error is None:
            return None
        # The error of one sector can vanish by chance, so each takes the largest among its neighbours.
        reach = maximum_filter1d(abs(self.error), 3, axis=1)
        return Estimate.normal(self.statistics.populations.value, reach / Z_95).clip(0, 1)

    @cached_property
    def _terms(self) -> dict[str, Bracket]:
        if self.truncation_error is None:
            return dict.fromkeys(TERMS, Bracket.fixed(0.0, high=1.0))
        moved = (
            self.statistics.populations.value + displaced(self.error, _DIRECTIONS * bool(self.error.any()))
        ).clip(0)
        cases = [
            self.statistics,
            *(replace(self.statistics, populations=Sampled.exact(own)) for own in moved),
        ]

        def term(name: str) -> Bracket:
            found = [getattr(components, name)(case).estimate() for case in cases]
            return Bracket.fixed(
                found[0].value, min(own.low for own in found), max(own.high for own in found)
            )

        return {name: term(name) for name in TERMS}

    @property
    def sector_entropy(self) -> Estimate | None:  # type: ignore[override]
        return self.populations and super().sector_entropy

    @property
    def metastability(self) -> Estimate | None:  # type: ignore[override]
        return self.populations and super().metastability

    @property
    def _breaking(self) -> MeasuredBreaking | None:
        return self.measured_breaking

    @cached_property
    def probed_transitions(self) -> Estimate | None:
        if self.probes is None:
            return None
        rows = self.probes.measured.populations
        return Estimate.normal(rows.value, rows.stderr).clip(0, 1)
