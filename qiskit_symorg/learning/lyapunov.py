"""The Lyapunov spectrum of an optimiser, from the Jacobians of the updates that it took."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import betaincinv, stdtrit

from qiskit_symorg.core.estimate import Z_95, Estimate
from qiskit_symorg.core.result import Block, Result, Row, rows_of
from qiskit_symorg.core.text import Numbers
from qiskit_symorg.core.workers import fixed_rounding
from qiskit_symorg.learning.scores import from_resamples
from qiskit_symorg.learning.tangents import MEASURED_STEP

MIN_UPDATES = 16
"""Fewer updates after the burn-in leave under eight blocks of two, too few for a verdict."""
MARGINAL = 0.02
"""A λ within this of 0 needs over 50 updates for one e-fold. It is marginal unless its sign is clear."""
_NEGLIGIBLE = 0.01
"""E-folds over the whole run. A distance that changes by under 1% counts as constant, whatever the sign."""
_UNLUCKY = 0.1
"""The chance that random tangents miss more than is allowed for, if the spectrum has the worst gap."""
_MEANINGS = {
    "stable": "The optimiser is stable: runs that start close together converge.",
    "marginal": "The optimiser is marginal: in some direction, nearby runs neither converge nor part.",
    "chaotic": "The optimiser is chaotic: runs that start close together part exponentially.",
    "too short to tell": "The run is too short to tell whether the optimiser is stable.",
}
_BLOCKS = 10
"""Batch means need 10 to 30 (Schmeiser, Oper. Res. 30, 556, 1982); the fewest are the least correlated."""
_UNRESOLVED_SHARE = 0.25
"""If shot noise hides |R_ii| in more updates than this, it dominates λ_i, which gets no lower bound."""
_SHOWN = 8
"""Exponents that are printed. The largest decide the verdict."""


@dataclass(frozen=True, eq=False, repr=False)
class Spectrum(Estimate):
    """Lyapunov exponents per update, largest first, as an `Estimate`.

    With measured Hessians the interval is shot noise: it is for the exponent along the weights that were
    visited, and `low` is −∞ where only an upper bound exists. With exact Hessians that exponent has no
    error, and the interval is that of `long_run`. From `tangents`, it also allows for their finite step and
    for vectors that are not yet aligned. A model's idle weights have no exponents.

    Attributes:
        long_run: The same values, with intervals that also allow for the run being finite.
        verdict: "stable", "marginal", "chaotic" or "too short to tell", from `long_run`.
        burn_in: The updates left out of the average.
        running: (updates − burn_in, exponents): the average so far after each update.
    """

    long_run: Estimate
    verdict: str
    burn_in: int
    running: np.ndarray

    def __post_init__(self) -> None:
        """The four arrays come from an `Estimate`, which has checked them."""

    def __len__(self) -> int:
        return len(self.value)

    def __getitem__(self, key: Any) -> Estimate:
        return Estimate(self.value, self.stderr, self.low, self.high)[key]

    @property
    def meaning(self) -> str:
        """The verdict as a sentence, which agrees with the interval of the largest exponent."""
        if self.verdict == "too short to tell" and self.long_run.low.max() * len(self.running) > _NEGLIGIBLE:
            return (
                "Nearby runs part along this path, but it is too short to tell "
                "chaos from a passing instability."
            )
        return _MEANINGS[self.verdict]

    def to_dict(self) -> dict[str, Any]:
        more = {"long_run": self.long_run.to_dict(), "verdict": self.verdict, "burn_in": self.burn_in}
        return self[:].to_dict() | more

    __repr__ = Result.__repr__

    def _frame_rows(self) -> Iterator[Row]:
        for at in range(len(self)):
            yield from rows_of({"exponent": self[at], "long_run_exponent": self.long_run[at]}, rank=at + 1)

    def _blocks(self) -> Iterator[Block]:
        columns = {"per update": self[:]}
        if not np.array_equal(self.high, self.long_run.high):
            columns["in the long run"] = self.long_run
        rows = [[f"λ{at + 1}", *(column[at] for column in columns.values())] for at in range(len(self))]
        yield (
            f"Lyapunov spectrum over {len(self.running)} updates after a burn-in of {self.burn_in}: "
            f"{self.verdict}"
        )
        yield from (Numbers(["exponent", *columns], rows, _SHOWN), [self.meaning])


def lyapunov_spectrum(jacobians: Iterable[np.ndarray], weights: np.ndarray, burn_in: int) -> Spectrum:
    """λ_i = mean over updates t of ln|R_ii(t)|, where Q(t) R(t) = J(t) Q(t − 1) and J = ∂θ(t + 1)/∂θ(t).

    This is the QR method of Benettin, Galgani, Giorgilli and Strelcyn, Meccanica 15, 9 and 21 (1980).

    Args:
        jacobians: For each update, (1 + resamples, size, size): the Jacobian, then copies of it with
            fresh shot noise added. Exact Jacobians have no copies.
        weights: (updates + 1, weights): the path.
        burn_in: The first updates, which only align the frame.
    """
    terms, unresolved = [], []
    frame, totals = None, np.zeros(())
    for update, stack in enumerate(jacobians):
        with fixed_rounding():
            frame, triangle = np.linalg.qr(stack if frame is None else stack @ frame)
        if update < burn_in:
            continue
        stretches = _stretches(triangle)
        totals = totals + np.log(stretches)
        terms.append(np.log(stretches[0]))
        unresolved.append(stretches[0] < (3 * stretches.std(axis=0) if len(stack) > 1 else 0))
    order = np.argsort(-totals[0], kind="stable")
    series = np.array(terms)[:, order]
    exponents = -np.sort(-totals / len(series), axis=1)
    measured = _from_resamples(exponents, np.mean(unresolved, axis=0)[order])
    return _spectrum(measured, series, weights, burn_in, len(exponents) > 1)


def largest_exponents(
    images: Iterable[tuple[np.ndarray, np.ndarray]], weights: np.ndarray, burn_in: int
) -> Spectrum:
    """The k largest exponents, by the same method on k tangent vectors that started at random.

    Beyond the scatter of shot noise, the interval allows for three biases:

    - Noise of relative variance q lengthens a vector by up to −½ ln(1 − q).
    - The finite step is off by up to step²/2 of the term that it measures.
    - Vectors that are not yet aligned miss some of the fastest growth; see `_missed_growth`.

    Args:
        images: For each update, J V as (1 + resamples, size, k), with fresh shot noise in the resamples; and
            the part of it that came from a finite step, (size, k).
        weights: (updates + 1, weights): the path.
        burn_in: The first updates, which only align the frame.
    """
    terms, noise, bias = [], [], []
    for update, (stack, stepped) in enumerate(images):
        if update >= burn_in:
            stretches = _stretches(np.linalg.qr(stack[0]).R)
            terms.append(np.log(stretches))
            # Noise across a vector turns it, which changes its later growth, so all of it counts.
            noise.append(((stack - stack[0]) ** 2).sum(axis=(0, 1)) / max(len(stack) - 1, 1) / stretches**2)
            bias.append(np.log1p(MEASURED_STEP**2 / 2 * np.linalg.norm(stepped, axis=0) / stretches))
    order = np.argsort(-np.sum(terms, axis=0), kind="stable")
    series, shares = np.array(terms)[:, order], np.array(noise)[:, order]
    step_bias, (size, count), updates = np.mean(bias, axis=0)[order], stack.shape[1:], len(terms)
    value, stderr = series.mean(axis=0), np.sqrt(shares.clip(max=1).sum(axis=0)) / updates
    # Where noise swamps a stretch, its logarithm is allowed to be lower by 1, as in `_from_resamples`.
    lengthening = -np.log((1 - shares).clip(np.exp(-2))).mean(axis=0) / 2
    unresolved = (shares > 1 / 2).mean(axis=0) > _UNRESOLVED_SHARE
    low = np.where(unresolved, -np.inf, value - lengthening - step_bias)
    missed = _missed_growth(size, count, burn_in, updates)
    # While they turn, vectors can also outgrow the exponent for a time, which shows as scatter along the run.
    turning = np.minimum(missed, value - _for_long_run(Estimate.exact(value), series).low)
    low = np.minimum(low - Z_95 * stderr, value - turning)
    found = Estimate(value, stderr, low, value + step_bias + missed + Z_95 * stderr)
    return _spectrum(found, series, weights, burn_in, len(stack) > 1)


def _missed_growth(size: int, count: int, burn_in: int, updates: int) -> np.ndarray:
    """(count,): how far below its exponent each of `count` random vectors in `size` dimensions may read.

    Let a vector start with the share c² in a direction that grows faster than the rest by g. At update t
    it is longer than that part by ½ ln(1 + (1/c² − 1) e^(−2gt)) e-folds, and the average misses the fall of
    this after the burn-in. c² has a beta distribution; its `_UNLUCKY` quantile is taken, and the worst g.
    """
    if count == size:
        return np.zeros(count)
    odds = 1 / betaincinv((count - np.arange(count)) / 2, (size - count) / 2, _UNLUCKY) - 1
    gaps = np.geomspace(0.1, 100, 100)[:, None] / (burn_in + updates)
    before, after = (np.log1p(odds * np.exp(-2 * gaps * t)) / 2 for t in (burn_in, burn_in + updates))
    return (before - after).max(axis=0) / updates


def _stretches(triangle: np.ndarray) -> np.ndarray:
    """|R_ii|. Below the machine's precision that is rounding error, and ln 0 is not finite."""
    return np.maximum(np.abs(triangle.diagonal(axis1=-2, axis2=-1)), np.finfo(float).eps)


def _spectrum(
    along_path: Estimate, series: np.ndarray, weights: np.ndarray, burn_in: int, measured: bool
) -> Spectrum:
    long_run = _for_long_run(along_path, series)
    running = series.cumsum(axis=0) / np.arange(1, len(series) + 1)[:, None]
    shown = along_path if measured else long_run
    verdict = _verdict(long_run.low.max(), long_run.high.max(), weights[burn_in:])
    return Spectrum(shown.value, shown.stderr, shown.low, shown.high, long_run, verdict, burn_in, running)


def _from_resamples(exponents: np.ndarray, unresolved: np.ndarray) -> Estimate:
    """The shot-noise interval, from `exponents` (1 + resamples, size).

    `unresolved` is, for each exponent, the share of updates with |R_ii| within three standard errors of 0.
    """
    found = from_resamples(exponents)
    # The true |R_ii| of such an update may lie well below the noise, so its logarithm may be lower by 1.
    low = np.where(unresolved > _UNRESOLVED_SHARE, -np.inf, found.low - unresolved)
    return Estimate(found.value, found.stderr, low, found.high)


def _for_long_run(along_path: Estimate, series: np.ndarray) -> Estimate:
    """Widen the interval to Student's t interval of the means of ln|R_ii| over blocks of updates."""
    blocks = min(_BLOCKS, len(series) // 2)
    if blocks < 2:
        return Estimate(along_path.value, np.nan, -np.inf, np.inf)
    means = [block.mean(axis=0) for block in np.array_split(series, blocks)]
    stderr = np.std(means, axis=0, ddof=1) / np.sqrt(blocks)
    scatter = Estimate.normal(along_path.value, stderr, stdtrit(blocks - 1, 0.975))
    return Estimate(
        along_path.value,
        np.maximum(stderr, along_path.stderr),
        np.minimum(scatter.low, along_path.low),
        np.maximum(scatter.high, along_path.high),
    )


def _verdict(low: float, high: float, path: np.ndarray) -> str:
    """From the interval of the largest exponent, and the path (updates + 1, weights) after the burn-in."""
    updates = len(path) - 1
    if updates >= MIN_UPDATES:
        if high < -_NEGLIGIBLE / updates:
            return "stable"
        if low > 1 / updates:  # At least one e-fold over the run.
            # Leaving a saddle gives λ > 0 too, but along a nearly straight path; a chaotic one turns back.
            length = np.linalg.norm(np.diff(path, axis=0), axis=1).sum()
            return "chaotic" if np.linalg.norm(path[-1] - path[0]) < length / 2 else "too short to tell"
        if -MARGINAL <= low <= _NEGLIGIBLE / updates and high <= MARGINAL:
            return "marginal"
    return "too short to tell"
