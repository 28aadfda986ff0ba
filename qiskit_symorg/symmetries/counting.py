"""A whole number k(x) read off a bit string x, and sums over the strings with each k in polynomial time.

k(x) = Σ_S w_S (⊕_{q ∈ S} x_q) − Σ_S min(w_S, 0), for sets S of qubits with whole weights w_S.

The sums are transfer-matrix products along the qubits. A finite automaton reads one bit at a time, and its
memory holds the parities of the sets that are half read. The number of its states is the bond dimension of
z^k as a matrix-product operator: 1 for a weighted count of ones, and 2 for domain walls on a line.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from qiskit_symorg.core.line_order import line_order

MAX_MEMORY = 2**10
"""Each state costs a turn of a Python loop at each qubit. This many serve a grid that is ten qubits wide."""

ZSum = dict[frozenset[int], float]
"""A sum of strings of one Pauli: the coefficient of each set of qubits."""

Branch = Callable[[int, np.ndarray], Sequence[np.ndarray]]
"""Takes a qubit and (memory, outcomes, …) values to what they become if its bit is 0, and if it is 1."""


def _unchanged(_: int, values: np.ndarray) -> Sequence[np.ndarray]:
    return values, values


class _Move(NamedTuple):
    """Reading one qubit. For each (memory, bit): the next memory, and what the outcome gains."""

    qubit: int
    following: np.ndarray
    gains: np.ndarray

    def read(self, layer: np.ndarray, branch: Branch = _unchanged) -> np.ndarray:
        """The (memory, outcomes, …) values after this qubit, from those before it."""
        parts, reach = branch(self.qubit, layer), layer.shape[1]
        after = np.zeros(
            (self.following.max() + 1, reach + self.gains.max(), *parts[0].shape[2:]), layer.dtype
        )
        for (memory, bit), gain in np.ndenumerate(self.gains):
            after[self.following[memory, bit], gain : gain + reach] += parts[bit][memory]
        return after


@dataclass(frozen=True, eq=False)
class Tally:
    """k(x), called the outcome of x, for the `weights` w_S."""

    num_qubits: int
    weights: Mapping[frozenset[int], int]

    @classmethod
    def of_ones(cls, num_qubits: int, qubits: Iterable[int]) -> Tally:
        return cls(num_qubits, {frozenset([qubit]): 1 for qubit in qubits})

    @cached_property
    def size(self) -> int:
        """Outcomes run from 0 to below this, though some may not occur."""
        return 1 + sum(map(abs, self.weights.values()))

    @cached_property
    def lower_bound(self) -> int:
        return sum(weight for weight in self.weights.values() if weight < 0)

    @cached_property
    def qubits(self) -> list[int]:
        """The qubits on which k depends."""
        return sorted(frozenset().union(*self.weights))

    def as_sum(self) -> ZSum:
        """The operator Σ_x k(x) |x⟩⟨x|, as a sum of Z strings."""
        terms = {qubits: -weight / 2 for qubits, weight in self.weights.items()}
        return {frozenset(): (self.size - 1) / 2, **terms}

    def outcomes(self, packed: np.ndarray) -> np.ndarray:
        """(shots,): k(x) for (shots, bytes) packed bit strings."""
        planes, total = np.ascontiguousarray(packed.T), np.full(len(packed), -self.lower_bound)
        for qubits, weight in self.weights.items():
            odd = np.bitwise_xor.reduce([planes[qubit // 8] >> qubit % 8 for qubit in qubits]) & 1
            total += odd if weight == 1 else odd * np.int64(weight)
        return total

    @cached_property
    def _moves(self) -> list[_Move]:
        """In the qubits' own order unless another needs less memory. Empty past the limit."""
        own = self._moves_in(range(self.num_qubits))
        if _memory(own) == 1:
            return own
        pairs = np.array([pair for qubits in self.weights for pair in pairwise(sorted(qubits))])
        return min(own, self._moves_in(line_order(self.num_qubits, pairs)), key=_memory)

    def _moves_in(self, order: Sequence[int]) -> list[_Move]:
        # A memory is a mask with one bit for each set, which is 1 while the set is half read and odd.
        place = {qubit: number for number, qubit in enumerate(order)}
        touched: dict[int, int] = defaultdict(int)
        closed = defaultdict(list)
        for number, (qubits, weight) in enumerate(self.weights.items()):
            closed[max(qubits, key=place.__getitem__)].append((1 << number, weight))
            for qubit in qubits:
                touched[qubit] |= 1 << number
        moves, memories = [], {0: 0}
        for qubit in order:
            masks = [mask ^ flip for mask in memories for flip in (0, touched[qubit])]
            kept, memories = ~sum(bit for bit, _ in closed[qubit]), {}
            following = [memories.setdefault(mask & kept, len(memories)) for mask in masks]
            if len(memories) > MAX_MEMORY:
                return []
            gains = [sum(abs(w) for bit, w in closed[qubit] if bool(mask & bit) == (w > 0)) for mask in masks]
            moves.append(_Move(qubit, np.reshape(following, (-1, 2)), np.reshape(gains, (-1, 2))))
        return moves

    @cached_property
    def memory(self) -> int:
        """The automaton's most states; above `MAX_MEMORY` if the tally cannot be walked."""
        return _memory(self._moves)

    @property
    def entries(self) -> int:
        """The most values that `walk` holds at once for each entry of its start."""
        return self.size * self.memory

    @property
    def order(self) -> list[int]:
        """The order in which `walk` reads the qubits."""
        return [move.qubit for move in self._moves]

    def walk(self, start: np.ndarray, branch: Branch = _unchanged, negligible: float = 0) -> np.ndarray:
        """(size, …): Σ_{x: k(x) = k} A_n(x_n) ⋯ A_1(x_1) `start` for each k; `branch` applies the linear A_q.

        By default A = 1, which counts bit strings. With A_q(x) = P(x_q = x) it gives the distribution of k.
        At each qubit, the lowest and highest k are dropped as long as all their values are `negligible`.
        """
        layer, lowest = start[None, None], 0
        for move in self._moves:
            layer = move.read(layer, branch)
            if negligible:
                kept = np.flatnonzero(
                    (abs(layer) > negligible).reshape(*layer.shape[:2], -1).any(axis=(0, 2))
                )
                first, last = kept[[0, -1]].tolist() if len(kept) else (0, 0)
                layer, lowest = layer[:, first : last + 1], lowest + first
        values = np.zeros((self.size, *layer.shape[2:]), layer.dtype)
        values[lowest : lowest + layer.shape[1]] = layer[0]
        return values

    def draw(self, choices: Sequence[np.ndarray], rng: np.random.Generator) -> np.ndarray:
        """(choices, qubits): for each set of outcomes, a uniformly random x with k(x) in it.

        Strings are counted forwards, and the bits are drawn backwards in proportion to those counts.
        """
        *layers, (last,) = accumulate(
            self._moves, lambda ways, move: move.read(ways), initial=np.ones((1, 1))
        )

        def pick(ways: np.ndarray, levels: np.ndarray) -> np.ndarray:
            totals = ways.cumsum(axis=-1)
            return np.count_nonzero(totals <= levels[..., None] * totals[..., -1:], axis=-1)

        first, *levels = rng.random((len(choices), 1 + len(self._moves))).T
        outcome = np.array(
            [own[pick(last[own], level)] for own, level in zip(choices, first, strict=True)], int
        )
        memory, bits = np.zeros_like(outcome), np.empty((len(choices), self.num_qubits), int)
        for (qubit, following, gains), ways, level in zip(
            self._moves[::-1], layers[::-1], levels, strict=True
        ):
            # Each column is a memory before this qubit, with the bit that was read.
            before, memories = outcome[:, None] - gains.ravel(), np.arange(gains.size) // 2
            possible = (following.ravel() == memory[:, None]) & (before >= 0) & (before < ways.shape[1])
            taken = pick(ways[memories, before * possible] * possible, level)
            (memory, bits[:, qubit]), outcome = np.divmod(taken, 2), outcome - gains.ravel()[taken]
        return bits


def _memory(moves: Sequence[_Move]) -> int:
    return max((len(move.following) for move in moves), default=MAX_MEMORY + 1)
