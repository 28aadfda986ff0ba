"""The edge of the light cone: when the butterfly reaches each qubit, and how fast it travels."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
import rustworkx as rx

from qiskit_symorg.backends.chip import placed_operations, qubit_graph
from qiskit_symorg.circuits.normalise import IDLE
from qiskit_symorg.circuits.segment import Segment
from qiskit_symorg.core.errors import InputError, finite_array
from qiskit_symorg.core.estimate import Z_95, Estimate

THRESHOLD = 0.25
"""Of 1 − F. The front of an XY chain is a pulse that stays above this for about ten couplings, and at the
default shots it is several standard errors from 0."""
FEWEST_DISTANCES = 3
"""Two would fix a line, and leave nothing to check it."""


def arrival_times(times: np.ndarray, otoc: Estimate, threshold: float = THRESHOLD) -> Estimate:
    """(qubits,): when 1 − F (steps, qubits) first reaches `threshold`, interpolated between two steps.

    The interval runs from when the interval of F first touches that level to when all of it has passed. A
    qubit is NaN if that has not happened, or if F was already past at the first step.
    """
    level = finite_array("threshold", threshold)
    if level.ndim or not 0 < level < 2:
        raise InputError(f"threshold is {threshold!r}. Give the value of 1 − F that counts, between 0 and 2.")
    early, value, late = (_crossing(times, 1 - own - level) for own in (otoc.low, otoc.value, otoc.high))
    known = np.isfinite(late) & (value > times[0])
    early, value, late = (np.where(known, own, np.nan) for own in (early, value, late))
    return Estimate(value, (late - early) / (2 * Z_95), early, late)


def _crossing(times: np.ndarray, excess: np.ndarray) -> np.ndarray:
    """The first zero of each column, or NaN if it has none before its first NaN."""
    after, columns = (~(excess < 0)).argmax(axis=0), np.arange(excess.shape[1])
    before = np.maximum(after - 1, 0)
    below, above = excess[before, columns], excess[after, columns]
    share = np.divide(below, below - above, out=np.zeros(len(columns)), where=after > 0)
    return np.where(above >= 0, times[before] + share * (times[after] - times[before]), np.nan)


def distances(segments: Sequence[Segment], butterfly: str) -> np.ndarray:
    """(qubits,): the fewest couplings of the ansatz between each and the butterfly, or inf."""
    pairs = {
        pair
        for segment in segments
        for name, qubits in placed_operations(segment.ansatz)
        if name not in IDLE
        for pair in combinations(qubits, 2)
    }
    graph = qubit_graph(max(segment.ansatz.num_qubits for segment in segments), pairs)
    sources = [qubit for qubit, letter in enumerate(reversed(butterfly)) if letter != "I"]
    found = np.full(graph.num_nodes(), np.inf)
    for distance, layer in enumerate(rx.bfs_layers(graph, sources)):
        found[layer] = distance
    return found[: len(butterfly)]


def butterfly_velocity(distance: np.ndarray, arrivals: Estimate) -> Estimate | None:
    """v of the least-squares line t = t₀ + distance / v, through the arrivals away from the butterfly.

    The slope's interval takes the larger of the arrivals' own errors and their scatter about the line. To
    that it adds a shift of all arrivals to one end of their intervals, as decoherence moves them together.
    `None` if too few distances were reached, or if the slope cannot be told from 0.
    """
    used = np.isfinite(arrivals.value) & (distance > 0) & np.isfinite(distance)
    if len(set(distance[used])) < FEWEST_DISTANCES:
        return None
    offsets, times = distance[used] - distance[used].mean(), arrivals.value[used]
    weights, errors = offsets / (offsets @ offsets), Z_95 * arrivals.stderr[used]
    slope, freedom = weights @ times, len(times) - 2
    scatter = np.linalg.norm(times - times.mean() - slope * offsets) / np.sqrt(freedom)
    apart = max(np.linalg.norm(weights * errors), Z_95 * scatter * np.linalg.norm(weights))
    reach = np.hypot(apart, weights @ errors)
    if slope <= reach:
        return None
    return Estimate(1 / slope, reach / Z_95 / slope**2, 1 / (slope + reach), 1 / (slope - reach))
