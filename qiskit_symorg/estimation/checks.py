"""The p-values with which a run checks itself: for correlated readout, for drift and for unequal copies."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np
from scipy.special import gammainc, ndtr

from qiskit_symorg.core.plan import PASSES
from qiskit_symorg.core.seeds import stream
from qiskit_symorg.estimation.bootstrap import FEWEST_BATCHES, PERMUTATIONS, batch_means, stretches
from qiskit_symorg.estimation.readout import Readout, centred


def pair_p_values(readout: Readout, batches: int) -> tuple[float, np.ndarray]:
    """The chance of so many joint misreads if qubits erred independently: overall, and for each pair.

    The overall test is Bonferroni's over three: all pairs together, all neighbours in the order of the
    qubits together, and the worst pair. Counts are taken as Poisson, which overstates their scatter.
    """
    qubits = len(readout.blind)
    expected, excess = np.zeros((2, qubits, qubits))
    for bits in readout.misreads:
        rates = batch_means(bits, batches)
        expected += len(bits) * rates.T @ rates / batches
        # One product gives the mean over the batches of the covariances within each.
        batch = stretches(len(bits), batches)
        scaled = centred(bits, rates) / np.sqrt(np.bincount(batch) - 1, dtype=np.float32)[batch, None]
        excess += len(bits) / batches * (scaled.T @ scaled)
    np.fill_diagonal(excess, 0)
    apart = np.triu(np.ones((qubits, qubits), bool), 1)

    def tail(expected: np.ndarray, excess: np.ndarray) -> np.ndarray:
        chances, above = np.ones_like(excess), excess > 0
        chances[above] = gammainc(np.maximum(expected + excess, 1e-9)[above], expected[above])
        return chances

    each = np.minimum(tail(expected, excess) * max(apart.sum(), 1), 1)
    pooled = (tail(expected[part].sum(), excess[part].sum()) for part in (apart, np.eye(qubits, k=1) > 0))
    return min(3 * float(min(each.min(), *pooled)), 1.0), each


def triple_p_value(readout: Readout, batches: int) -> float:
    """The chance of so large a sum of third cumulants over all three qubits, if only pairs erred together."""
    x = centred(readout.misreads[0], batch_means(readout.misreads[0], batches)).astype(float)
    first, second, third = x.sum(axis=1), np.vecdot(x, x), np.vecdot(x**2, x)
    triples = first**3 - 3 * first * second + 2 * third  # Newton's identity for 6 Σ_{i<j<k} x_i x_j x_k.
    return float(ndtr(-triples.mean() * np.sqrt(len(triples)) / (triples.std() + 1e-12)))


def readout_checks(readout: Readout, batches: int, copies: int, timed: bool) -> dict[str, float]:
    checks = {"correlated readout": pair_p_values(readout, batches)[0]} if len(readout.blind) > 1 else {}
    # Tiles run at the same time, as copies do.
    together = copies * (tiles := len(readout.by_tile))
    batches = batches if tiles == 1 else together * min(PASSES, readout.most_batches // together)
    if timed and batches // together >= FEWEST_BATCHES:
        totals = sum(batch_means(bits.sum(axis=1, keepdims=True), batches) for bits in readout.misreads)
        checks["readout drift"] = _drift_p_value(np.asarray(totals), together)
    return checks


def state_checks(populations: np.ndarray, copies: int, timed: bool) -> dict[str, float]:
    """From (batches, steps, sectors) mitigated populations, whose batches go by copy and then by time."""
    values, checks = populations.mean(axis=1), {}
    if timed and len(values) // copies >= FEWEST_BATCHES:
        checks["drift"] = _drift_p_value(values, copies)
    if copies == 2:
        checks["unequal copies"] = _permutation_p_value(values, _halves)
    return checks


def _drift_p_value(values: np.ndarray, copies: int) -> float:
    """The CUSUM test: early against late batches at every cut, which a step, a slope and a burst all fail."""
    by_time = values.reshape(copies, -1, values.shape[1]).mean(axis=0)
    # Batches within one pass tell no more about time.
    return _permutation_p_value(batch_means(by_time, len(by_time) // -(-len(by_time) // PASSES)), np.tri)


def _halves(batches: int) -> np.ndarray:
    return np.repeat([[1.0, -1.0]], batches // 2, axis=1)


def _permutation_p_value(values: np.ndarray, contrasts: Callable[[int], np.ndarray]) -> float:
    """The share of orders of the (batches, sectors) values in which ‖contrasts @ values‖² is as large."""
    moves = (values - values.mean(axis=0)).round(12)
    variance = moves.var(axis=0)
    # The mean variance keeps sectors with a stray shot or two from counting as much as the full ones.
    gram = moves / (variance + variance.mean() + 1e-30) @ moves.T
    sizes = _shuffled(contrasts, len(values)) @ gram[np.tri(len(gram), dtype=bool)]
    return float(np.mean(sizes >= sizes[0] - 1e-9 * abs(sizes[0])))


@lru_cache(maxsize=3)
def _shuffled(contrasts: Callable[[int], np.ndarray], batches: int) -> np.ndarray:
    """(orders, pairs a ≥ b): the contrasts' quadratic form, in the batches' own order and random ones."""
    orders = np.tile(np.arange(batches), (1 + PERMUTATIONS, 1))
    orders[1:] = stream(0, "orders").permuted(orders[1:], axis=1)
    form = contrasts(batches).T @ contrasts(batches)
    a, b = np.tril_indices(batches)
    return (form * (2 - np.eye(batches)))[orders[:, a], orders[:, b]]
