"""Purities and the entanglement asymmetry at each step, from the block norms b_λμ = ‖P_λρP_μ‖_F².

The asymmetry is the Rényi-2 form of Ares, Murciano and Calabrese, Nat. Commun. 14, 2036 (2023).
"""

import numpy as np

from qiskit_symorg.core.estimate import Z_95, Estimate
from qiskit_symorg.index.statistics import Sampled, SectorStatistics

_EMPTY = 1e-18
"""An exact p² below this leaves only rounding errors in its sector."""


def purity(statistics: SectorStatistics, mean: bool = False) -> Estimate | None:
    """(steps,): Tr ρ² = Σ_λμ b_λμ; or its `mean` over the steps."""
    if (parts := _within_and_between(statistics)) is None:
        return None
    within, between = parts
    total = Sampled(_summed(within).value + between.value, _summed(within).resamples + between.resamples)
    total, steps = (total.mean(), len(total.value)) if mean else (total, 1)
    one = Sampled.exact(np.ones_like(total.value))
    return _ratio(total, one, 0.5**statistics.symmetry.num_qubits, 1, statistics.resolution / steps)


def sector_purities(statistics: SectorStatistics) -> Estimate | None:
    """(steps, sectors): b_λλ / p_λ², with NaN as the value where the sector may be empty."""
    if (parts := _within_and_between(statistics)) is None:
        return None
    symmetry = statistics.symmetry
    least = np.array([1 / (d * r) for _, d, r in symmetry.sector_rows()])
    populations = statistics.erasure.unbiased if statistics.erasure else statistics.populations
    return _ratio(parts[0], populations.squared(statistics.widening), least, 1, statistics.resolution)


def entanglement_asymmetry(statistics: SectorStatistics) -> Estimate | None:
    """(steps,): ln Σ_λμ b_λμ − ln Σ_λ b_λλ, from 0 to the logarithm of the number of sectors.

    Only under an abelian group is Σ P_λρP_λ the mean of ρ over the group, so other groups get `None`.
    """
    symmetry = statistics.symmetry
    if max(symmetry.irrep_dimensions) > 1 or (parts := _within_and_between(statistics)) is None:
        return None
    ratio = _ratio(parts[1], _summed(parts[0]), 0, len(symmetry.labels) - 1, statistics.resolution)
    return Estimate(
        np.log1p(ratio.value), ratio.stderr / (1 + ratio.value), np.log1p(ratio.low), np.log1p(ratio.high)
    )


def _within_and_between(statistics: SectorStatistics) -> tuple[Sampled, Sampled] | None:
    """(steps, sectors) b_λλ, and (steps,) Σ_{λ≠μ} b_λμ."""
    if statistics.pure:
        squares = statistics.populations.value**2
        return Sampled.exact(squares), Sampled.exact(1 - squares.sum(axis=-1))
    if statistics.blocks is None:
        return None
    apart = 1 - np.eye(len(statistics.symmetry.labels))
    return (
        statistics.blocks.map(lambda blocks: np.einsum("...aa->...a", blocks)),
        statistics.blocks.map(lambda blocks: np.tensordot(blocks, apart)),
    )


def _summed(sampled: Sampled) -> Sampled:
    return sampled.map(lambda values: values.sum(axis=-1))


def _ratio(top: Sampled, bottom: Sampled, least: float | np.ndarray, most: float, unseen: float) -> Estimate:
    """r = top / bottom, with Fieller's interval: all r with (top − r bottom)² ≤ z² Var(top − r bottom).

    See Fieller, J. R. Stat. Soc. B 16, 175 (1954). Where noise takes r out of its range, the interval moves
    back with it, and does not shrink to a point. Where `bottom` may be 0, the value is NaN and the interval
    is the whole range. `unseen` is the least standard error of `top`, for shots that all agree.
    """
    square = bottom.value**2 - Z_95**2 * bottom.variance
    known = (bottom.value > _EMPTY) & (square > 0)
    divisor, square = np.where(known, bottom.value, np.nan), np.where(known, square, np.nan)
    ratio = top.value / divisor
    # With e = top − ratio × bottom, the ends lie at ratio + s, where s² bottom² = z² Var(e − s bottom).
    residual = top.noise - ratio * bottom.noise
    variance = np.maximum(np.mean(residual**2, axis=0), unseen**2)
    centre = -(Z_95**2) * np.mean(residual * bottom.noise, axis=0) / square
    reach = np.sqrt(centre**2 + Z_95**2 * variance / square)
    value = np.clip(ratio, least, most)
    low, high = (np.clip(value + centre + sign * reach, least, most) for sign in (-1, 1))
    if unseen:
        low, high = np.where(known, low, least), np.where(known, high, most)
    return Estimate(value, np.sqrt(variance) / divisor, low, high)
