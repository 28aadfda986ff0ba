"""Outcomes of a noisy circuit in one basis: p(b) = ⊗ E_q[b_q] · R_m ⋯ R_1 · r(|0…0⟩), as a tensor network.

Each gate is a tensor, and each wire between two gates a leg of four Pauli components. A qubit's last leg has
only its two outcomes. Contracting across a shallow circuit, and not along time, never builds the 4ⁿ
components of its state (Markov and Shi, SIAM J. Comput. 38, 963).
"""

from __future__ import annotations

import heapq
import math
import random
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from qiskit_symorg.backends import transfer
from qiskit_symorg.backends.chip import Qubits
from qiskit_symorg.circuits.blocks import Block
from qiskit_symorg.core.tensors import Leg, Tensor
from qiskit_symorg.simulation.shots.sampling import CACHE_ENTRIES, Bits, Settings, bits_of, draw

_ZERO = np.array([[1.0], [0], [0], [1]])
# Roughly nanoseconds: to move an entry, to multiply and add, and to start a product of small matrices.
_MOVE_WORK, _MULTIPLY_WORK, _PRODUCT_WORK = 1, 0.05, 200
# That of a trial order, for each gate. The search may add a tenth to the work, and gains little past 64.
_TRIAL_WORK, _SEARCH_SHARE, _MOST_TRIALS = 2e4, 0.1, 64

# A leg is a qubit and the gate that it last left, or one of these before the first and after the last.
_START, _END = -1, -2


class Network(NamedTuple):
    """An order of contraction.

    Attributes:
        legs: Of each gate: those that leave it and then those that enter, the highest qubit first.
        pairs: The tensors to contract. Gates are numbered first, and then each result in turn.
        entries: Of the largest tensor.
        work: Roughly the nanoseconds for one state.
    """

    legs: list[list[Leg]]
    pairs: list[tuple[int, int]]
    entries: int
    work: float


def plan_network(supports: Sequence[Qubits], in_time: Sequence[int], states: int) -> Network:
    """The cheapest of taking the gates as they are listed `in_time`, and of some random greedy orders.

    Source: Gray and Kourtis, Quantum 5, 410. The same arguments always give the same order.
    """
    last = {qubit: gate for gate, qubits in enumerate(supports) for qubit in qubits}
    wires = {qubit: (qubit, _START) for qubit in last}
    legs = []
    for gate, qubits in enumerate(supports):
        entering = [wires[qubit] for qubit in qubits[::-1]]
        wires.update({qubit: (qubit, _END if last[qubit] == gate else gate) for qubit in qubits})
        legs.append([wires[qubit] for qubit in qubits[::-1]] + entering)
    # A tensor as a mask with one bit for each factor of two in its size. Contracting is then XOR.
    masks: dict[Leg, int] = {}
    bits = {_START: 0, _END: 1}
    tensors = [
        sum(masks.setdefault(leg, bits.get(leg[1], 3) << 2 * len(masks)) for leg in own) for own in legs
    ]
    results = [in_time[0], *range(len(legs), 2 * len(legs) - 2)]
    pairs, rng = list(zip(results, in_time[1:], strict=False)), random.Random(0)
    best = Network(legs, pairs, *_cost(tensors, pairs))
    for trial in range(1, _MOST_TRIALS + 1):
        if trial * _TRIAL_WORK * len(legs) > _SEARCH_SHARE * states * best.work:
            break
        pairs = _greedy_pairs(tensors, legs, rng)
        best = min(best, Network(legs, pairs, *_cost(tensors, pairs)), key=lambda own: own.work)
    return best


def _size(tensor: int) -> int:
    return 1 << tensor.bit_count()


def _cost(gates: list[int], pairs: list[tuple[int, int]]) -> tuple[int, float]:
    tensors, work = list(gates), 0.0
    for i, j in pairs:
        tensors.append(tensors[i] ^ tensors[j])
        moved, multiplied = _size(tensors[i]) + _size(tensors[j]), _size(tensors[i] | tensors[j])
        work += _PRODUCT_WORK + _MOVE_WORK * moved + _MULTIPLY_WORK * multiplied
    return max(map(_size, tensors)), work


def _greedy_pairs(gates: list[int], legs: list[list[Leg]], rng: random.Random) -> list[tuple[int, int]]:
    """Always contract the neighbours whose result is smallest beside them, give or take a factor of 2."""
    tensors, pairs = list(gates), []
    neighbours: dict[int, set[int]] = {}
    waiting: list[tuple[float, int, int]] = []

    def add(new: int, others: set[int]) -> None:
        neighbours[new] = others
        for other in others:
            neighbours[other].add(new)
            a, b = tensors[new], tensors[other]
            growth = math.log2(_size(a ^ b)) - math.log2(_size(a) + _size(b)) / 2
            heapq.heappush(waiting, (growth + rng.random(), other, new))

    for gate, own in enumerate(legs):
        add(gate, {source for _, source in own if 0 <= source < gate})
    while waiting:
        _, i, j = heapq.heappop(waiting)
        if i in neighbours and j in neighbours:
            pairs.append((i, j))
            tensors.append(tensors[i] ^ tensors[j])
            around = neighbours.pop(i) | neighbours.pop(j)
            add(len(tensors) - 1, around & neighbours.keys())
    return pairs


class _Variants(NamedTuple):
    """The distinct tensors at one place of the network, and the position of each state's own."""

    tensor: Tensor
    variant_of: np.ndarray

    def of_states(self, states: np.ndarray) -> _Variants:
        used, variant_of = _distinct(self.variant_of[states])
        return _Variants(Tensor(self.tensor.array[used], self.tensor.legs), variant_of)

    def contract(self, other: _Variants) -> _Variants:
        """Once for each pair of variants that occurs."""
        small, large = sorted([self, other], key=lambda own: own.tensor.array.size)
        count = len(small.tensor.array)
        pairs, variant_of = _distinct(large.variant_of * count + small.variant_of)
        of_large = slice(None) if len(pairs) == len(large.tensor.array) else pairs // count
        return _Variants(small.tensor.contract(large.tensor, pairs % count, of_large), variant_of)


def _distinct(numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`np.unique` with its inverse, which takes five times as long for small numbers."""
    distinct = np.bincount(numbers).astype(bool).nonzero()[0]
    return distinct, distinct.searchsorted(numbers)


def sample_network(
    variants: list[tuple[Block, np.ndarray]], network: Network, settings: Settings, rng: np.random.Generator
) -> Bits:
    """Outcomes as read, of the states that `Part.variants` describes, whose settings all share one basis."""
    gates = [
        _Variants(_closed(block.matrices, legs, settings), variant_of)
        for (block, variant_of), legs in zip(variants, network.legs, strict=True)
    ]
    # At most 256 states, so that the pairs of their variants stay small numbers.
    batch, outcomes = max(1, 4 * CACHE_ENTRIES // max(network.entries, 1024)), []
    for start in range(0, len(settings.states), batch):
        tensors = dict(enumerate(gate.of_states(settings.states[start : start + batch]) for gate in gates))
        for number, (i, j) in enumerate(network.pairs, len(gates)):
            tensors[number] = tensors.pop(i).contract(tensors.pop(j))
        (whole,) = tensors.values()
        chances = whole.tensor.matrices([], [(qubit, _END) for qubit in settings.axes])[:, 0]
        outcomes.append(draw(chances.cumsum(axis=1).T, whole.variant_of, settings.shots, rng))
    return bits_of(np.concatenate(outcomes), list(settings.axes))


def _closed(matrices: np.ndarray, legs: list[Leg], settings: Settings) -> Tensor:
    """A gate's variants, with |0⟩ on a qubit's first leg, and its effects or the trace on its last."""

    def effects(qubit: int) -> np.ndarray:
        measured = qubit in settings.axes
        return settings.detectors[qubit].outcomes()[settings.axes[qubit][0]] if measured else np.eye(1, 4)

    half = len(legs) // 2
    ends = [effects(qubit) if gate == _END else np.eye(4) for qubit, gate in legs[:half]]
    starts = [_ZERO if gate == _START else np.eye(4) for _, gate in legs[half:]]
    closed = transfer.on_each(ends[::-1]) @ matrices @ transfer.on_each(starts[::-1])
    kept = [
        (leg, size)
        for leg, size in zip(legs, [*map(len, ends), *(own.shape[1] for own in starts)], strict=True)
        if size > 1
    ]
    shaped = closed.astype(np.float32).reshape(-1, *(size for _, size in kept))
    return Tensor(shaped, [leg for leg, _ in kept])
