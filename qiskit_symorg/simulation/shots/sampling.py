"""Draw the shots of many bases from one state: p(b) = |⟨b| ⊗ U_q |ψ⟩|², or Tr(ρ ⊗ E_q[b_q]) with noise."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from qiskit_symorg.simulation.evolve import Cluster
from qiskit_symorg.simulation.shots.detectors import Detector

# Array entries handled at a time, so that they stay in the processor's cache.
CACHE_ENTRIES = 2**16
# A shot's level, index and bits take about four entries.
_SHOTS_AT_A_TIME = 2**14

Bits = dict[int, np.ndarray]
"""For each qubit, its (settings, shots) outcomes as booleans."""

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
    bits = np.empty((len(cluster.qubits), len(states), settings.shots), dtype=bool)
    if not cluster.mixed and settings.along_z:
        batches = iter([(np.arange(len(states)), cluster.states, states)])
    else:
        tables = [_table(settings.detectors.get(qubit), cluster.mixed) for qubit in cluster.qubits]
        axes = np.array([settings.axes.get(qubit, 0 * states) for qubit in cluster.qubits])
        order = np.lexsort([*axes[::-1], states])
        # Single precision takes half the time, and no number of shots shows its error of 10⁻⁷.
        single = np.float32 if cluster.mixed else np.complex64
        tables = [table.astype(single) for table in tables]
        batches = _turn(cluster.states.astype(single), states[order], axes[:, order], order, tables)
    for positions, values, owners in batches:
        weights = np.maximum(values, 0) if cluster.mixed else values.real**2 + values.imag**2
        draw(np.cumsum(weights, axis=1, dtype=float), owners, positions, bits, rng)
    return dict(zip(cluster.qubits, bits, strict=True))


def _table(detector: Detector | None, mixed: bool) -> np.ndarray:
    """(axes, entries of one qubit, outcomes)."""
    if detector is None:
        return np.eye(2, dtype=complex)[None]
    return (detector.outcomes() if mixed else detector.unitaries).swapaxes(1, 2)


def _turn(
    nodes: np.ndarray, owners: np.ndarray, axes: np.ndarray, positions: np.ndarray, tables: list[np.ndarray]
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Turn qubits into outcomes a few at a time. Sorted settings share the work while their axes agree.

    A node's leading digits are the qubits still to do, and its trailing ones the outcomes so far.
    Yields settings' positions, finished nodes, and the node of each of those settings.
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
        product = matrices[:, :, None, :, None] * table[chosen][:, None, :, None, :]
        matrices = product.reshape(len(firsts), -1, 2 * matrices.shape[2])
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


def draw(
    cumulative: np.ndarray,
    owners: np.ndarray,
    positions: np.ndarray,
    bits: np.ndarray,
    rng: np.random.Generator,
) -> None:
    """Bisect each setting's distribution for all of its shots at once. Each halving gives one qubit's bit."""
    num_qubits, _, shots = bits.shape
    flat, batch = cumulative.ravel(), max(1, _SHOTS_AT_A_TIME // shots)
    for start in range(0, len(owners), batch):
        own, where = owners[start : start + batch, None], positions[start : start + batch]
        for first in range(0, shots, _SHOTS_AT_A_TIME):
            levels = rng.random((len(own), min(_SHOTS_AT_A_TIME, shots - first))) * cumulative[own, -1]
            above = np.empty((num_qubits, *levels.shape), dtype=bool)
            index = own << num_qubits  # the same for a setting's shots until the first halving
            for qubit in range(num_qubits):
                half = 1 << (num_qubits - 1 - qubit)
                # "wrap" never applies, but spares NumPy a buffer and its bounds check.
                np.less_equal(flat[half - 1 :].take(index, mode="wrap"), levels, out=above[qubit])
                if half > 1:
                    step = above[qubit].view(np.uint8) * np.min_scalar_type(half).type(half)
                    index = np.add(index, step, out=index if qubit else None)
            bits[:, where, first : first + _SHOTS_AT_A_TIME] = above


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
    zero, one = branches
    if turn is not None:
        (a, b), (c, d) = turn
        zero, one = a * zero + b * one, c * zero + d * one
    weights = [(part.real**2 + part.imag**2).sum(axis=0) for part in (zero, one)]
    chosen = rng.random(zero.shape[1]) * (weights[0] + weights[1]) < weights[1]
    return chosen, np.where(chosen, one, zero) * np.where(chosen, weights[1], weights[0]) ** -0.5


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
