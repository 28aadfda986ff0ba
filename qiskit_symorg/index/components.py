"""The four terms of the index, from sector statistics that are exact or noisy."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.special import entr, ndtri

from qiskit_symorg.core.estimate import Z_95
from qiskit_symorg.index.intervals import RULE_OF_THREE, Bracket, sum_of_roots
from qiskit_symorg.index.statistics import Sampled, SectorStatistics

_ROUNDING = 1e-12
_EMPTY_BELOW = 1.65
"""Standard errors below which a population is taken as 0: a one-sided test at 5%."""
_OCCUPIED_ABOVE = 3.5
"""Standard errors above which D_mult is evaluated. It jumps at 0, so a false alarm is costly."""


def term(function: Callable[[SectorStatistics], Bracket], statistics: SectorStatistics) -> Bracket:
    """The term that `function` gives, ready to be added to the others."""
    bracket = function(statistics)
    if statistics.blind:
        return replace(bracket, lower=np.zeros(1), upper=np.ones(1))
    # Where the term may be 0, it counts as 0 in every resample of the lower bound of Ψ_G.
    return bracket if bracket.estimate().low > 0 else replace(bracket, lower=np.zeros(1))


def sector_entropy(statistics: SectorStatistics) -> Bracket:
    """H = −Σ p̄ ln p̄ / ln K, with the Miller–Madow correction Σ Var p̄ / 2p̄ for the bias due to noise."""
    steps, sectors = statistics.populations.value.shape
    if sectors == 1:
        return Bracket.fixed(0.0)
    mean = statistics.populations.mean()

    def entropy(populations: np.ndarray, occupied: np.ndarray, unbias: bool = True) -> np.ndarray:
        largest = populations == populations.max(axis=-1, keepdims=True)
        kept = np.where(largest | occupied, np.maximum(populations, 0), 0)
        kept /= kept.sum(axis=-1, keepdims=True)
        shortfall = np.divide(mean.variance, 2 * kept, out=np.zeros_like(kept), where=kept > 0)
        # A lone sector has population 1 whatever the noise.
        mixed = np.count_nonzero(kept, axis=-1) > 1
        return entr(kept).sum(axis=-1) + unbias * mixed * shortfall.sum(axis=-1)

    empty = 0 if statistics.frequencies else _EMPTY_BELOW * mean.stderr
    value, draws = (entropy(part, part > empty) for part in (mean.value, mean.resamples))
    unseen = statistics.resolution / steps
    if erasure := statistics.erasure:
        bracket = Bracket(float(value), draws, erasure.least_entropy, erasure.most_entropy)
        return bracket.scaled(1 / np.log(sectors)).clip(0, 1)
    if statistics.frequencies:
        # The plain entropy of plain shares errs low already.
        lower = entropy(mean.resamples, mean.value > 0, unbias=False)
    else:
        # The lower bound keeps only sectors that noise is unlikely to have filled, given how many there are.
        # Mitigation leaves traces far below one shot in distant sectors, whose scatter is then underrated.
        lower = entropy(mean.resamples, mean.value > -ndtri(0.025 / (sectors - 1)) * mean.stderr + unseen / 2)
    upper = draws
    if statistics.resolution:
        # Gibbs' inequality: H ≤ −Σ p̄ ln q for any distribution q, and that is linear in the data.
        q = np.maximum(mean.value, mean.stderr) + unseen
        upper = -mean.resamples @ np.log(q / q.sum()) + entr(RULE_OF_THREE * unseen)
    return Bracket(float(value), draws, lower, upper).scaled(1 / np.log(sectors)).clip(0, 1)


def metastability(statistics: SectorStatistics) -> Bracket:
    """M = 2 × the standard deviation over steps of Σ p², without the part that is shot noise."""
    concentration = _concentration(statistics.populations, statistics)
    noise = concentration.noise.var(axis=-1).mean()
    excess = noise / statistics.widening**2
    value = concentration.value.var() - excess
    draws = concentration.resamples.var(axis=-1) - excess - noise
    # Steps that never left one sector show no noise at all, yet could hide a rare departure.
    unseen = statistics.resolution**2 if len(concentration.value) > 1 else 0.0
    variance = Bracket(value, draws, draws, draws + unseen)
    if statistics.erasure:
        variance = _with_erased_detail(variance, statistics)
    return variance.rising(lambda values: 2 * np.sqrt(np.clip(values, 0, 0.25)))


def _concentration(populations: Sampled, statistics: SectorStatistics) -> Sampled:
    """(steps,): Σ p², without the variance that squaring adds."""
    return populations.squared(statistics.widening).map(lambda squares: squares.sum(axis=-1))


def _with_erased_detail(variance: Bracket, statistics: SectorStatistics) -> Bracket:
    """The variance over steps of Σ p², between the least and the most that the populations' limits allow."""
    assert statistics.erasure is not None
    low, high = statistics.population_limits()
    unbiased = statistics.unbiased
    own, blurred = (
        _concentration(part, statistics) for part in (unbiased, unbiased.map(statistics.erasure.blur))
    )
    # Σ p² is largest if the highest ceilings are filled first, and a blur can only lower it.
    filled = np.diff(np.sort(high)[:, ::-1].cumsum(axis=-1).clip(0, 1), prepend=0)
    least = np.max([np.sum(low**2, axis=-1), *(c.value - Z_95 * c.stderr for c in (own, blurred))], axis=0)
    most = np.minimum(np.sum(filled**2, axis=-1), own.value.clip(0) + Z_95 * own.stderr)
    least = np.minimum(least, most)
    centres = np.linspace(least.min(), most.max(), 101)[:, None]
    nearest, farthest = np.clip(centres, least, most) - centres, np.maximum(most - centres, centres - least)
    lower, upper = (np.mean(gaps**2, axis=1).min(keepdims=True) for gaps in (nearest, farthest))
    return replace(variance, lower=lower, upper=upper * (len(least) > 1))


def inter_sector(statistics: SectorStatistics) -> Bracket:
    """D_inter = 2 × the mean of ‖P_λρP_μ‖_F. With no blocks, the range that the populations leave."""
    populations = statistics.ceilings
    steps, sectors = populations.value.shape
    if sectors == 1:
        return Bracket.fixed(0.0)
    scale = 2 / math.comb(sectors, 2)
    if statistics.pure:
        return Bracket.fixed(scale * float(_most_coherence(populations.value).mean())).clip(0, 1)
    # One shot a step, and two standard errors of its mean over the steps, may have gone unseen.
    raised = _raised(populations, statistics.resolution * (1 + 2 / np.sqrt(steps))).resamples
    if statistics.blocks is None:
        total = Bracket(0.0, np.zeros(1), np.zeros(1), _most_coherence(raised).mean(axis=-1))
    else:
        likely, (first, second) = _raised(statistics.populations, 0), np.triu_indices(sectors, k=1)
        caps = Sampled(*(part[..., first] * part[..., second] for part in (likely.value, likely.resamples)))
        ceilings = raised[..., first] * raised[..., second]
        total = sum_of_roots(statistics.blocks[:, first, second], caps, ceilings, statistics.resolution)
    # By Cauchy–Schwarz the mean populations bound it too, and they know far better which sectors are empty.
    most = _most_coherence(
        _raised(populations.mean(), RULE_OF_THREE * statistics.resolution / steps).resamples
    )
    return total.below(most).scaled(scale).clip(0, 1)


def _most_coherence(populations: np.ndarray) -> np.ndarray:
    """Σ √(p_λ p_μ) over pairs of sectors, which a pure state reaches."""
    return (np.sqrt(populations).sum(axis=-1) ** 2 - populations.sum(axis=-1)) / 2


def multiplicity(statistics: SectorStatistics) -> Bracket:
    """D_mult = 1 − Σ √θ_λ / S, with θ_λ = (p̄² Tr σ² − p̄²/d) / (1 − 1/d) and S = Σ p̄ for d ≥ 2.

    Where it is not determined, it is 0 by convention, with the whole range as its interval.
    """
    inverse = np.array([1 / d for d in statistics.symmetry.multiplicities])
    wide = inverse < 1
    if not wide.any():
        return Bracket.fixed(0.0)
    mean = statistics.unbiased.mean()[None, wide]
    share = Sampled(mean.value.sum(), mean.resamples.sum(axis=(1, 2)))
    if share.value <= _OCCUPIED_ABOVE * share.stderr + _ROUNDING:
        return Bracket.fixed(0.0, high=1.0 if statistics.resolution else 0.0)
    if statistics.purities is None:
        return Bracket.fixed(0.0, high=1.0)

    purities, inverse = statistics.purities[None, wide], inverse[wide]
    mean_squared = mean.squared(statistics.widening)
    squares = Sampled(
        (purities.value - mean_squared.value * inverse) / (1 - inverse),
        (purities.resamples - mean_squared.resamples * inverse) / (1 - inverse),
    )
    caps = Sampled(np.maximum(mean.value, 0) ** 2, np.maximum(mean.resamples, 0) ** 2)
    one_shot = statistics.resolution / len(statistics.populations.value)
    total = sum_of_roots(squares, caps, _raised(mean, RULE_OF_THREE * one_shot).resamples ** 2, one_shot)
    shares = np.maximum(share.resamples, _ROUNDING)
    order = Bracket(
        total.value / share.value, total.draws / shares, total.lower / shares, total.upper / shares
    )
    return order.falling(lambda values: 1 - values).clip(0, 1)


def _raised(populations: Sampled, resolution: float) -> Sampled:
    """p + σ² / (σ + 2p), for σ ≥ `resolution`. Noise lowers the mean of √p, and this makes up for it."""
    stderr = np.maximum(populations.stderr, resolution)
    value = np.maximum(populations.value, 0)
    margin = stderr**2 / (stderr + 2 * value + _ROUNDING)
    return Sampled(value + margin, np.maximum(populations.resamples, 0) + margin)
