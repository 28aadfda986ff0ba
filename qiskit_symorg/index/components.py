"""The four terms of the index, from sector statistics that are exact or noisy."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.special import entr, ndtri

from qiskit_symorg.index.intervals import Bracket
from qiskit_symorg.index.roots import sum_of_roots
from qiskit_symorg.index.statistics import Fitted, Sampled, SectorStatistics

_ROUNDING = 1e-12
_PURITY_SPREAD = 0.1
"""Small sectors tend to be purer than large ones, and there are too few sectors for the data to show it."""
_EMPTY_BELOW = 1.65
"""Standard errors below which a population is taken as 0."""
_OCCUPIED_ABOVE = 3.5
"""Standard errors above which D_mult is evaluated. It jumps at 0, so a false alarm is costly."""


def term(function: Callable[[SectorStatistics], Bracket], statistics: SectorStatistics) -> Bracket:
    """The term that `function` gives, with a best value that allows for noise alone."""
    bracket = function(statistics)
    if isinstance(statistics.populations, Fitted):
        best = function(replace(statistics, populations=statistics.populations.noise_alone))
        bracket = Bracket(
            best.value,
            bracket.draws,
            np.minimum(bracket.lower, best.lower),
            np.maximum(bracket.upper, best.upper),
        )
    return bracket.grounded()


def sector_entropy(statistics: SectorStatistics) -> Bracket:
    """H = −Σ p̄ ln p̄ / ln K."""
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
    if statistics.frequencies:
        # The plain entropy of plain shares errs low already.
        lower = entropy(mean.resamples, mean.value > 0, unbias=False)
    else:
        # The lower bound keeps only sectors that noise is unlikely to have filled, given how many there are.
        # Mitigation leaves traces far below one shot in distant sectors, whose scatter is then underrated.
        lower = entropy(mean.resamples, mean.value > -ndtri(0.025 / (sectors - 1)) * mean.stderr + unseen / 2)
    upper = draws
    if statistics.resolution:
        # The cross-entropy against any distribution is an upper bound, and is linear in the data.
        anchor = np.maximum(mean.value, mean.stderr) + unseen
        pull = np.sum(np.where(mean.value > mean.stderr, mean.variance / anchor, 0))
        upper = -mean.resamples @ np.log(anchor / anchor.sum()) + pull + entr(3 * unseen)
    return Bracket(float(value), draws, lower, upper).scaled(1 / np.log(sectors)).clip(0, 1)


def metastability(statistics: SectorStatistics) -> Bracket:
    """M = 2 × the standard deviation over steps of Σ p², without the part that is shot noise."""
    concentration = statistics.concentration
    noise = concentration.noise.var(axis=-1).mean()
    excess = noise / statistics.widening**2
    value = concentration.value.var() - excess
    draws = concentration.resamples.var(axis=-1) - excess - noise
    # Steps that never left one sector show no noise at all, yet could hide a rare departure.
    unseen = statistics.resolution**2 if len(concentration.value) > 1 else 0.0
    variance = Bracket(value, draws, draws, draws + unseen)
    return variance.rising(lambda values: 2 * np.sqrt(np.clip(values, 0, 0.25)))


def inter_sector(statistics: SectorStatistics) -> Bracket:
    """D_inter = 2 × the mean of ‖P_λρP_μ‖_F. With no blocks, the range that the populations leave."""
    populations = statistics.populations
    steps, sectors = populations.value.shape
    if sectors == 1:
        return Bracket.fixed(0.0)
    scale = 2 / math.comb(sectors, 2)
    if statistics.pure:
        return Bracket.fixed(scale * float(_most_coherence(populations.value).mean())).clip(0, 1)
    generous = _generous(populations, statistics.resolution * (1 + 2 / np.sqrt(steps))).resamples
    if statistics.blocks is None:
        total = Bracket(0.0, np.zeros(1), np.zeros(1), _most_coherence(generous).mean(axis=-1))
    else:
        likely, (first, second) = _generous(populations, 0), np.triu_indices(sectors, k=1)
        caps = Sampled(*(part[..., first] * part[..., second] for part in (likely.value, likely.resamples)))
        ceilings = generous[..., first] * generous[..., second]
        total = sum_of_roots(statistics.blocks[:, first, second], caps, ceilings)
    # By Cauchy–Schwarz the mean populations bound it too, and they know far better which sectors are empty.
    most = _most_coherence(_generous(populations.mean(), 3 * statistics.resolution / steps).resamples)
    return total.below(most).scaled(scale).clip(0, 1)


def _most_coherence(populations: np.ndarray) -> np.ndarray:
    """Σ √(p_λ p_μ) over pairs of sectors, which a pure state reaches."""
    return (np.sqrt(populations).sum(axis=-1) ** 2 - populations.sum(axis=-1)) / 2


def multiplicity(statistics: SectorStatistics) -> Bracket:
    """D_mult. Where it is not determined, the convention 0 with the whole range as its interval."""
    inverse = np.array([1 / d for d in statistics.symmetry.multiplicities])
    wide = inverse < 1
    if not wide.any():
        return Bracket.fixed(0.0)
    mean = statistics.populations.mean()[None, wide]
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
    unseen = 3 * statistics.resolution / len(statistics.populations.value)
    total = sum_of_roots(squares, caps, _generous(mean, unseen).resamples ** 2, _PURITY_SPREAD)
    shares = np.maximum(share.resamples, _ROUNDING)
    order = Bracket(
        total.value / share.value, total.draws / shares, total.lower / shares, total.upper / shares
    )
    return order.falling(lambda values: 1 - values).clip(0, 1)


def _generous(populations: Sampled, resolution: float) -> Sampled:
    """Populations raised by enough that their roots do not fall short on average, even near 0."""
    stderr = np.maximum(populations.stderr, resolution)
    value = np.maximum(populations.value, 0)
    margin = stderr**2 / (stderr + 2 * value + _ROUNDING)
    return Sampled(value + margin, np.maximum(populations.resamples, 0) + margin)
