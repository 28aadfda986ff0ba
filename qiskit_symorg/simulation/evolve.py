"""Evolve |0…0⟩ as state vectors, or as density matrices in their real Pauli components.

Qubits stay in separate factors until a gate joins them, so early gates and separate copies are cheap.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from qiskit_symorg.backends.chip import Qubits
from qiskit_symorg.circuits.blocks import Block, fuse

_FUSED_FROM_QUBITS = 12


@dataclass(eq=False)
class Factor:
    """(rows or 1, entries) states, with `qubits[0]` as the highest digit, and blocks yet to apply.

    The qubits keep to the order of `line` where they can, since gates on adjacent digits need no copy.
    """

    states: np.ndarray
    qubits: list[int]
    mixed: bool
    line: Qubits
    pending: list[Block] = field(default_factory=list)
    spare: np.ndarray | None = None

    @property
    def base(self) -> int:
        return 4 if self.mixed else 2

    def settle(self) -> Factor:
        """Apply the pending blocks."""
        wide = not self.mixed and len(self.qubits) >= _FUSED_FROM_QUBITS
        for block in fuse(self.pending, 4) if wide else self.pending:
            self._apply(block)
        self.pending, self.spare = [], None
        return self

    def _apply(self, block: Block) -> None:
        wanted = list(block.qubits[::-1])
        first = min(map(self.qubits.index, wanted))
        if set(self.qubits[first : first + len(wanted)]) != set(wanted):
            home = sorted(self.qubits, key=self.line.index)
            first, others = min(map(home.index, wanted)), [qubit for qubit in home if qubit not in wanted]
            self._reorder([*others[:first], *wanted, *others[first:]])
        matrices = _reindexed(block.matrices, wanted, self.qubits[first : first + len(wanted)], self.base)
        size = matrices.shape[-1]
        inner = self.states.shape[1] // size // self.base**first
        if first and 1 < inner <= 16 // size:  # one wider product beats a great many tiny ones
            matrices = (matrices[:, :, None, :, None] * np.eye(inner)[:, None]).reshape(
                -1, size * inner, size * inner
            )
            size, inner = size * inner, 1
        states, product = self._next(max(len(self.states), len(matrices)))
        if inner == 1:
            shape = (-1, states.shape[1] // size, size)
            np.matmul(states.reshape(shape), matrices.swapaxes(1, 2), out=product.reshape(shape))
        else:
            stacked = (-1, self.base**first, size, inner)
            np.matmul(matrices[:, None], states.reshape(stacked), out=product.reshape(stacked))

    def _reorder(self, order: list[int]) -> None:
        states, moved = (
            array.reshape(-1, *[self.base] * len(order)) for array in self._next(len(self.states))
        )
        moved[...] = states.transpose(0, *(self.qubits.index(qubit) + 1 for qubit in order))
        self.qubits = order

    def _next(self, rows: int) -> tuple[np.ndarray, np.ndarray]:
        """The states, and the array to fill with the next ones. Two take turns, as fresh memory is slow."""
        states = self.states
        if self.spare is None or len(self.spare) != rows:
            self.spare = np.empty((rows, states.shape[1]), states.dtype)
        self.states, self.spare = self.spare, states
        return states, self.states

    def keep(self, qubits: Iterable[int]) -> None:
        """Trace a density matrix down to `qubits`: the components with I on all others."""
        kept = set(qubits)
        index = [slice(None) if qubit in kept else 0 for qubit in self.qubits]
        tensor = self.states.reshape(-1, *[4] * len(self.qubits))
        self.states = tensor[:, *index].reshape(len(tensor), -1)
        self.qubits = [qubit for qubit in self.qubits if qubit in kept]


def _reindexed(matrices: np.ndarray, qubits: list[int], order: list[int], base: int) -> np.ndarray:
    if qubits == order:
        return matrices
    axes = [qubits.index(qubit) + 1 for qubit in order]
    tensor = matrices.reshape(-1, *[base] * (2 * len(qubits)))
    return tensor.transpose(0, *axes, *(axis + len(qubits) for axis in axes)).reshape(matrices.shape)


def evolve(blocks: Iterable[Block], qubits: Qubits, mixed: bool) -> list[Factor]:
    """The state of `qubits` after the blocks, as one factor for each set that they join.

    It is quickest if the blocks act on qubits that are adjacent in `qubits`.
    """
    zero = np.array([[1.0, 0, 0, 1]] if mixed else [[1.0, 0j]])
    factors = {qubit: Factor(zero.copy(), [qubit], mixed, qubits) for qubit in qubits}
    for block in blocks:
        left, right = factors[block.qubits[0]], factors[block.qubits[-1]]
        if left is not right:
            left, right = sorted(
                [left.settle(), right.settle()], key=lambda factor: qubits.index(factor.qubits[0])
            )
            states = left.states[:, :, None] @ right.states[:, None, :]
            left = Factor(states.reshape(len(states), -1), left.qubits + right.qubits, mixed, qubits)
            factors.update(dict.fromkeys(left.qubits, left))
        left.pending.append(block)
    return [factor.settle() for factor in dict.fromkeys(factors.values())]


def joining_late(supports: list[Qubits]) -> list[int]:
    """An order for gates on these qubits that always takes the ready one with the smallest factor."""
    queues: dict[int, deque[int]] = {}
    for index, qubits in enumerate(supports):
        for qubit in qubits:
            queues.setdefault(qubit, deque()).append(index)
    joined = {qubit: frozenset([qubit]) for qubit in queues}
    order: list[int] = []
    while len(order) < len(supports):
        heads = {queue[0] for queue in queues.values() if queue}
        ready = sorted(index for index in heads if all(queues[q][0] == index for q in supports[index]))
        unions = {index: joined[supports[index][0]] | joined[supports[index][-1]] for index in ready}
        chosen = min(ready, key=lambda index: len(unions[index]))
        if len(unions[chosen]) == len(queues):
            return order + sorted(set(range(len(supports))) - set(order))
        joined.update(dict.fromkeys(unions[chosen], unions[chosen]))
        for qubit in supports[chosen]:
            queues[qubit].popleft()
        order.append(chosen)
    return order
