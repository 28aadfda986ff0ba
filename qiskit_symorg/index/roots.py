"""Sums of square roots of noisy numbers, each known to lie between 0 and a cap.

Both coherence terms of the index have this form. Taking roots one by one turns zero-mean noise into a
positive bias that no averaging removes, so the terms are pooled first.
"""

import numpy as np

from qiskit_symorg.index.intervals import Bracket
from qiskit_symorg.index.statistics import Sampled

_TINY = 1e-30
_CHORD_BELOW = 3.0
"""Standard errors of a term, within which its cap must lie for the chord to be the better bound."""


def sum_of_roots(squares: Sampled, caps: Sampled, ceilings: np.ndarray, least_spread: float = 0.0) -> Bracket:
    """Estimate Σ √θ, averaged over steps.

    Args:
        squares: (steps, terms): unbiased estimates of θ.
        caps: The most that each θ can be, as best estimated.
        ceilings: Resamples of the caps that err high.
        least_spread: How much the ratios θ/cap are taken to differ even if the data cannot show it.
    """
    if not squares.variance.any():
        return Bracket.fixed(float(_total(np.sqrt(np.maximum(squares.value, 0)))))
    # One variance for all steps of a term: weights that follow each step's own noise would be biased.
    variance = np.broadcast_to(squares.variance.mean(axis=0) + _TINY, squares.value.shape)
    pooled, spread, own_weight = _pool(squares.value, caps.value, variance, least_spread)
    value = _roots(pooled, caps.value)
    # A resample carries the noise of the data and its own.
    draws = _roots(_pool(squares.resamples, caps.resamples, 2 * variance, least_spread)[0], caps.resamples)

    # Terms whose noise dwarfs their cap add only scatter, so they fall back on the bounds 0 and √cap.
    ceiling = ceilings.mean(axis=0)
    trust = ceiling**2 / (ceiling**2 + variance / len(variance))
    signed_roots = _signed_root(squares.resamples)
    signed_roots += _signed_root(squares.value) - signed_roots.mean(axis=0)
    # Chords are tight for nearly pure states, and signed roots for terms that stand out from their noise.
    by_chord = ceiling < _CHORD_BELOW * np.sqrt(variance)
    lower = _total(trust * np.where(by_chord, squares.resamples / np.sqrt(ceilings + _TINY), signed_roots))
    tangents = _tangents(squares, pooled * caps.value, spread * caps.value, own_weight, variance)
    upper = _total(trust * tangents + (1 - trust) * np.sqrt(ceilings))
    # Pooling takes the terms to be alike. Where the bounds show that they are not, the bounds win.
    bounded = min(max(value, np.quantile(lower, 0.16)), np.quantile(upper, 0.84), _total(np.sqrt(caps.value)))
    return Bracket(float(max(bounded, 0)), draws, lower, upper).below(_total(np.sqrt(ceilings)))


def _total(terms: np.ndarray) -> np.ndarray:
    return terms.sum(axis=-1).mean(axis=-1)


def _pool(
    squares: np.ndarray, caps: np.ndarray, variance: np.ndarray, least_spread: float
) -> tuple[np.ndarray, ...]:
    """Shrink each ratio θ/cap towards the mean of all, as far as their scatter is explained by noise.

    This is a random-effects model with the DerSimonian–Laird estimate of the true scatter. Returns the
    ratios, their remaining uncertainty, and the weight that each gives to its own datum.
    """

    def overall(terms: np.ndarray) -> np.ndarray:
        return terms.sum(axis=(-2, -1), keepdims=True)

    precision = caps**2 / variance
    total = overall(precision) + _TINY
    mean = overall(caps * squares / variance) / total
    # Terms count by their precision, so that those with no information do not dilute the test.
    weight = precision / (1 + precision)
    residual = (squares - mean * caps) ** 2 / variance
    excess = overall(weight * (residual - 1 + precision / total))
    chance = 2 * np.sqrt(2 * overall(weight**2))
    leverage = overall(weight * precision * (1 - precision / total)) + _TINY
    scatter = np.clip(np.where(excess > chance, excess, 0) / leverage, least_spread**2, 1)

    marginal = variance + scatter * caps**2
    mean = overall(caps * squares / marginal) / (overall(caps**2 / marginal) + _TINY)
    gain = scatter * caps / marginal
    own_weight = gain * caps
    return mean + gain * (squares - mean * caps), np.sqrt(scatter * variance / marginal), own_weight


def _roots(ratios: np.ndarray, caps: np.ndarray) -> np.ndarray:
    # Capping each term would bias a pure state's sum low, so the cap falls on the sum.
    return np.minimum(_total(np.sqrt(np.clip(ratios, 0, 2) * caps)), _total(np.sqrt(caps)))


def _signed_root(values: np.ndarray) -> np.ndarray:
    """Under symmetric noise its mean is 0 where the truth is 0, and below the true root elsewhere."""
    return np.sign(values) * np.sqrt(np.abs(values))


def _tangents(
    squares: Sampled, pooled: np.ndarray, spread: np.ndarray, own_weight: np.ndarray, variance: np.ndarray
) -> np.ndarray:
    """Upper bounds: √θ lies below every tangent, and closest to the one at the pooled estimate."""
    steps = len(variance)
    floor = np.sqrt(spread**2 + variance / steps)
    anchor = np.maximum(pooled, floor)
    # An anchor that follows the datum pulls the bound down; Stein's lemma gives the amount.
    following = np.where(pooled > floor, np.maximum(own_weight, 1 / variance.size), 0)
    pull = following * squares.variance / (4 * anchor**1.5)
    return (squares.resamples + anchor) / (2 * np.sqrt(anchor)) + pull
