"""Draw the shots of many bases from one state: p(b) = |⟨b| ⊗ U_q |ψ⟩|², or Tr(ρ ⊗ E_q[b_q]) with noise."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cache, partial, reduce
from itertools import product

import numpy as np

from qiskit_symorg.simulation.evolve import Cluster
from qiskit_symorg.simulation.shots.detectors import Detector

# Array entries handled at a time, so that they stay in the processor's cache.
CACHE_ENTRIES = 2**16
# A shot's level, index and bits take about four entries.
_SHOTS_AT_A_TIME = 2**15
# Comparing a shot with all 15 bounds of four qubits is quicker than looking up four of them.
_COMPARED_QUBITS = 4

Bits = dict[int, np.ndarray]
"""For each qubit, its (settings, shots) outcomes as booleans."""

_Batch = tuple[np.ndarray | slice, np.ndarray, np.ndarray]
"""The positions of some settings, an array of nodes, and the node of each of those settings."""

Turn = Callable[[int], np.ndarray | None]
"""Gives a qubit's (2, 2, shots) change of basis, or `None` for the Z basis."""


@dataclass(frozen=True, eq=False)
class Settings:
    """Measurements to make on a batch of states.

    Attributes:
        states: (settings,): the state of each.
        axes: For each measured qubit, (settings,) positions among its detector's axes.
    """

    states: np.ndarray
    axes: dict[int, np.ndarray]
    detectors: dict[int, Detector]
    shots: int

    def of_states(self, start: int, stop: int) -> tuple[np.ndarray, Settings]:
        """The positions of the settings on states `start` to `stop`, and those settings alone."""
        chosen = np.flatnonzero((self.states >= start) & (self.states < stop))
        axes = {qubit: axes[chosen] for qubit, axes in self.axes.items()}
        return chosen, Settings(self.states[chosen] - start, axes, self.detectors, self.shots)

    def restricted(self, qubits: tuple[int, ...]) -> Settings:
        axes = {qubit: self.axes[qubit] for qubit in qubits if qubit in self.axes}
        return Settings(self.states, axes, self.detectors, self.shots)

    @property
    def along_z(self) -> bool:
        return all(self.detectors[qubit].along_z for qubit in self.axes)


def sample(cluster: Cluster, settings: Settings, rng: np.random.Generator) -> Bits:
    """Each qubit's outcomes: as read from a density matrix, or before `misread` from a vector."""
    states = settings.states if len(cluster.states) > 1 else np.zeros_like(settings.states)
    outcomes = np.empty((len(states), settings.shots), np.min_scalar_type(2 ** len(cluster.qubits) - 1))
    for positions, cumulative, owners in _distributions(cluster, states, settings):
        outcomes[positions] = draw(cumulative, owners, settings.shots, rng)
    return bits_of(outcomes, cluster.qubits)


def sample_untouched(settings: Settings, rng: np.random.Generator) -> Bits:
    """Outcomes as read, of qubits that are still in |0⟩."""
    return {
        qubit: rng.random((len(axes), settings.shots))
        >= (settings.detectors[qubit].effects @ [1, 0, 0, 1])[axes, None]
        for qubit, axes in settings.axes.items()
    }


def bits_of(outcomes: np.ndarray, qubits: list[int]) -> Bits:
    """`qubits[0]` has the highest bit."""
    return {qubit: outcomes & (1 << digit) != 0 for digit, qubit in enumerate(reversed(qubits))}


def _distributions(cluster: Cluster, states: np.ndarray, settings: Settings) -> Iterator[_Batch]:
    """Cumulative distributions, (outcomes, nodes)."""
    if cluster.mixed and all(settings.detectors[qubit].along_paulis for qubit in cluster.qubits):
        yield from _by_hadamard(cluster, states, settings)
        return
    if not cluster.mixed and settings.along_z:
        batches: Iterable[_Batch] = [(np.arange(len(states)), cluster.states, states)]
    else:
        tables = [_table(settings.detectors.get(qubit), cluster.mixed) for qubit in cluster.qubits]
        axes = np.array([settings.axes.get(qubit, 0 * states) for qubit in cluster.qubits])
        order = np.lexsort([*axes[::-1], states])
        # Single precision takes half the time, and no number of shots shows its error of 10⁻⁷.
        single = np.float32 if cluster.mixed else np.complex64
        tables = [table.astype(single) for table in tables]
        batches = _turn(
            cluster.states.astype(single, copy=False), states[order], axes[:, order], order, tables
        )
    for positions, values, owners in batches:
        weights = np.maximum(values, 0) if cluster.mixed else values.real**2 + values.imag**2
        yield positions, np.cumsum(weights, axis=1, dtype=float).T, owners


def _by_hadamard(cluster: Cluster, states: np.ndarray, settings: Settings) -> Iterator[_Batch]:
    """p(b) = Σ_s (−1)^(b·s) c_s r_s, over the 2ⁿ Pauli strings s that have I or its axis on each qubit.

    r_s is the string's component, and c_s the product of its qubits' effects.
    """
    qubits, high = cluster.qubits, len(cluster.qubits) // 2
    scales = [settings.detectors[qubit].effects.sum(axis=0) / [3, 1, 1, 1] for qubit in qubits]
    scale = reduce(lambda rest, own: np.outer(own, rest), np.array(scales[::-1], np.float32))
    components = (cluster.states * scale.ravel()).ravel()
    strides = [(settings.axes[qubit] + np.intp(1)) << 2 * digit for digit, qubit in enumerate(qubits[::-1])]
    running = _hadamard(len(qubits) - high).cumsum(axis=0)
    batch = max(16, CACHE_ENTRIES >> len(qubits))
    for start in range(0, len(states), batch):
        own = slice(start, start + batch)
        index = np.empty((2 ** len(qubits), count := len(states[own])), np.intp)
        index[0] = states[own] << 2 * len(qubits)
        for digit, stride in enumerate(strides):
            np.add(index[: 1 << digit], stride[own], out=index[1 << digit : 2 << digit])
        # Two small transforms, of which that on the low bits also sums them.
        sums = _hadamard(high) @ components.take(index).reshape(2**high, -1)
        sums = running @ sums.reshape(2**high, -1, count)
        sums[1:] += sums[:-1, -1:].cumsum(axis=0)
        yield own, sums.reshape(-1, count), np.arange(count)


@cache
def _hadamard(bits: int) -> np.ndarray:
    numbers = np.arange(2**bits)
    return np.where(np.bitwise_count(numbers[:, None] & numbers) % 2, -1, 1).astype(np.float32)


def _table(detector: Detector | None, mixed: bool) -> np.ndarray:
    """(axes, entries of one qubit, outcomes)."""
    if detector is None:
        return np.eye(2, dtype=complex)[None]
    return (detector.outcomes() if mixed else detector.unitaries).swapaxes(1, 2)


def _turn(
    nodes: np.ndarray, owners: np.ndarray, axes: np.ndarray, positions: np.ndarray, tables: list[np.ndarray]
) -> Iterator[_Batch]:
    """Turn qubits into outcomes a few at a time. Sorted settings share the work while their axes agree.

    A node's leading digits are the qubits still to do, and its trailing ones the outcomes so far.
    """
    if not tables:
        yield positions, nodes, owners
        return
    count = min(len(tables), 2 if tables[0].shape[1] == 4 else 3)
    opens = np.ones(len(owners), dtype=bool)
    opens[1:] = (owners[1:] != owners[:-1]) | (axes[:count, 1:] != axes[:count, :-1]).any(axis=0)
    firsts, children = np.flatnonzero(opens), np.cumsum(opens) - 1
    matrices = tables[0][axes[0, firsts]]
    for table, chosen in zip(tables[1:count], axes[1:count, firsts], strict=True):
        both = matrices[:, :, None, :, None] * table[chosen][:, None, :, None, :]
        matrices = both.reshape(len(firsts), -1, 2 * matrices.shape[2])
    _, entries, outcomes = matrices.shape
    nodes, parents = nodes.reshape(len(nodes), entries, -1), owners[firsts]
    batch = max(1, 4 * CACHE_ENTRIES // (nodes.shape[2] * outcomes))
    for start in range(0, len(firsts), batch):
        turned = _products(nodes, parents[start : start + batch], matrices[start : start + batch])
        own = slice(*np.searchsorted(children, [start, start + batch]))
        yield from _turn(turned, children[own] - start, axes[count:, own], positions[own], tables[count:])


def _products(nodes: np.ndarray, parents: np.ndarray, matrices: np.ndarray) -> np.ndarray:
    """nodes[parents]ᵀ @ matrices, without a copy of a large parent for each of its children."""
    turned = np.empty((len(parents), nodes.shape[2], matrices.shape[2]), dtype=nodes.dtype)
    if nodes[0].size >= 2**12:
        starts = np.flatnonzero(np.diff(parents, prepend=-1)).tolist()
        for start, stop in zip(starts, [*starts[1:], None], strict=True):
            np.matmul(nodes[parents[start]].T, matrices[start:stop], out=turned[start:stop])
    else:
        step = CACHE_ENTRIES // nodes[0].size
        for start in range(0, len(parents), step):
            own = slice(start, start + step)
            np.matmul(nodes[parents[own]].swapaxes(1, 2), matrices[own], out=turned[own])
    return turned.reshape(len(parents), -1)


def draw(cumulative: np.ndarray, owners: np.ndarray, shots: int, rng: np.random.Generator) -> np.ndarray:
    """(owners, shots) outcomes by bisection. `cumulative` is (2ⁿ outcomes, nodes), in C or Fortran order."""
    size, flat = len(cumulative), cumulative.ravel("K")
    outcome_step, node_step = np.array(cumulative.strides) // cumulative.itemsize
    gap = max(1, size >> _COMPARED_QUBITS)
    outcomes = np.empty((len(owners), shots), np.min_scalar_type(size - 1))
    batch = max(1, _SHOTS_AT_A_TIME // shots)
    for start, first in product(range(0, len(owners), batch), range(0, shots, _SHOTS_AT_A_TIME)):
        own, drawn = owners[start : start + batch, None], outcomes[start : start + batch]
        drawn = drawn[:, first : first + _SHOTS_AT_A_TIME]
        if len(own) > shots:  # NumPy is quickest with the longer axis last
            own, drawn = own.T, drawn.T
        bounds = cumulative[gap - 1 :: gap].take(own, axis=1)
        levels = rng.random(drawn.shape, cumulative.dtype) * bounds[-1]
        found = np.add.reduce((bounds[:-1] <= levels).view(np.uint8), dtype=np.uint8).astype(outcomes.dtype)
        for half in gap >> np.arange(1, gap.bit_length()):
            index = found * np.int32(2 * half * outcome_step)
            index += (own * node_step + (half - 1) * outcome_step).astype(np.int32)
            found += found
            found += (flat.take(index) <= levels).view(np.uint8)
        drawn[...] = found
    return outcomes


def sample_in_turn(
    measure: Callable[[np.ndarray, Turn], Iterable[tuple[int, np.ndarray]]], entries: int, settings: Settings
) -> Bits:
    """The outcomes of states whose qubits are measured one after another, a batch of shots at a time.

    `measure` takes the state and the turn of each shot, and yields each qubit with its outcomes. A shot holds
    `entries` amplitudes meanwhile.
    """
    turns = {
        qubit: settings.detectors[qubit].unitaries.astype(np.complex64).transpose(1, 2, 0)
        for qubit in settings.axes
        if not settings.detectors[qubit].along_z
    }

    def turn(own: np.ndarray, qubit: int) -> np.ndarray | None:
        return turns[qubit][:, :, settings.axes[qubit][own]] if qubit in turns else None

    owners = np.repeat(np.arange(len(settings.states)), settings.shots)
    bits = {qubit: np.empty(len(owners), dtype=bool) for qubit in settings.axes}
    batch = max(16, 2 * CACHE_ENTRIES // entries)
    for start in range(0, len(owners), batch):
        own = owners[start : start + batch]
        for qubit, outcomes in measure(settings.states[own], partial(turn, own)):
            if qubit in bits:
                bits[qubit][start : start + batch] = outcomes
    return {qubit: outcomes.reshape(-1, settings.shots) for qubit, outcomes in bits.items()}


def collapse(
    branches: np.ndarray, turn: np.ndarray | None, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Measure one bit of (2, rest, shots) amplitudes after a (2, 2, shots) `turn`.

    Returns each shot's outcome, and the normalised (rest, shots) amplitudes that it leaves.
    """
    if turn is not None:
        branches = turn[:, 0, None] * branches[0] + turn[:, 1, None] * branches[1]
    zero, one = squared_norms(branches)
    chosen = rng.random(len(zero), zero.dtype) * (zero + one) < one
    # Arithmetic, since a branch on random outcomes is several times as slow.
    scale = 1 / np.sqrt(one * chosen + zero * ~chosen)
    left = branches[0] * (scale * ~chosen).astype(branches.dtype)
    left += branches[1] * (scale * chosen).astype(branches.dtype)
    return chosen, left


def squared_norms(states: np.ndarray) -> np.ndarray:
    """(branches, shots), of (branches, amplitudes, shots) states."""
    parts = np.ascontiguousarray(states).view(states.real.dtype)
    squares = np.einsum("bas,bas->bs", parts, parts)
    return squares[:, ::2] + squares[:, 1::2]


def misread(bits: Bits, settings: Settings, rng: np.random.Generator) -> Bits:
    """Apply the measured qubits' readout errors to perfect outcomes."""
    read = {}
    for qubit, axes in settings.axes.items():
        flips, own = settings.detectors[qubit].flips, bits[qubit]
        if flips.any():
            chance = rng.random(own.shape)
            own = (own & (chance >= flips[axes, 1:])) | (~own & (chance < flips[axes, :1]))
        read[qubit] = own
    return read
