"""Unbiased populations, which can be negative, as probability distributions."""

import numpy as np

from qiskit_symorg.core.estimate import Estimate
from qiskit_symorg.index.statistics import SectorStatistics


def nearest_distribution(rows: np.ndarray) -> np.ndarray:
    """max(p − τ, 0), with τ such that each row adds up to 1: the Euclidean projection onto the simplex."""
    descending = -np.sort(-rows, axis=-1)
    shifts = (descending.cumsum(axis=-1) - 1) / np.arange(1, descending.shape[-1] + 1)
    return np.maximum(rows - shifts.max(axis=-1, keepdims=True), 0)


def distributions(statistics: SectorStatistics) -> Estimate:
    """The `nearest_distribution` of each step, with the intervals of the populations before that."""
    rows, resolution = statistics.populations, statistics.resolution
    if not resolution:
        return Estimate.exact(rows.value).clip(0, 1)
    value = nearest_distribution(rows.value)
    low, high = statistics.population_limits()
    return Estimate(value, rows.stderr, np.minimum(low, value), np.maximum(high, value)).clip(0, 1)
