"""Distances from the ideal, where several quantities share one 5% chance of a false alarm."""

from dataclasses import replace

import numpy as np
from scipy.special import stdtrit

from qiskit_symorg.core.estimate import Z_95, Estimate
from qiskit_symorg.index.intervals import Bracket
from qiskit_symorg.index.probes import size_without_noise

_DEGREES_OF_FREEDOM = 15
"""Of an interval from 16 batches, which is about the fewest that a run is cut into."""


def simultaneous(estimate: Estimate, tests: int) -> Estimate:
    """With its interval stretched to the level 5% / `tests`, which is Bonferroni's correction."""
    strict, usual = stdtrit(_DEGREES_OF_FREEDOM, [1 - 0.025 / tests, 0.975])
    # A value can lie at the very end of its interval, whose reach then says nothing of the noise.
    down, up = np.maximum(
        [estimate.value - estimate.low, estimate.high - estimate.value], Z_95 * estimate.stderr
    )
    growth = strict / usual - 1
    return replace(estimate, low=estimate.low - growth * down, high=estimate.high + growth * up)


def distance(term: Bracket, ideal: float, tests: int) -> Bracket:
    """|term − ideal|, less what shot noise adds to it, and at least what the term's interval demands."""
    measured = simultaneous(term.estimate(), tests)
    gap, least = measured.value - ideal, max(measured.low - ideal, ideal - measured.high)
    value = float(size_without_noise(gap, measured.stderr))
    # A value below 0 is kept, since it makes up for the noise in the other terms.
    value = max(value, least) if least > 0 else value
    draws = value + np.copysign(1, gap) * (term.draws - term.draws.mean())
    return Bracket(
        value, draws, np.array([max(least, 0)]), np.maximum(term.upper - ideal, ideal - term.lower)
    )
