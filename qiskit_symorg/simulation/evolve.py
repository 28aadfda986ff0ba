"""Apply blocks to states: ψ → U ψ on 2ⁿ amplitudes, or r → R r on the 4ⁿ components r_P = Tr(P ρ).

From |0…0⟩, qubits stay in separate clusters until a gate joins them, so early gates and copies are cheap.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from qiskit_symorg.backends.chip import Qubits
from qiskit_symorg.circuits.blocks import Block, count_rows, fuse

# Moving amplitudes costs more than multiplying them, so blocks of four qubits pay on long vectors. They
# pay sooner where one fusing serves all rows.
_FUSED_FROM_QUBITS = 12
_FUSED_FROM_AMPLITUDES = 2**10
# The state vectors that are evolved together stay within the processor's cache.
_CHUNK_AMPLITUDES = 2**15


@dataclass(eq=False)
class Cluster:
    """The joint state of some qubits, (rows or 1, entries), and blocks yet to apply.

    `qubits[0]` is the highest digit of an entry's index. Any columns come after the lowest.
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

    def settle(self) -> Cluster:
        """Apply the pending blocks."""
        wide = not self.mixed and len(self.qubits) >= _FUSED_FROM_QUBITS
        for block in fuse(self.pending, 4) if wide else self.pending:
            self.apply(block)
        self.pending, self.spare = [], None
        return self

    def apply(self, block: Block) -> None:
        wanted = list(block.qubits[::-1])
        first = min(map(self.qubits.index, wanted))
        if set(self.qubits[first : first + len(wanted)]) != set(wanted):
            home = sorted(self.qubits, key=self.line.index)
            first, others = min(map(home.index, wanted)), [qubit for qubit in home if qubit not in wanted]
            self.reorder([*others[:first], *wanted, *others[first:]])
        matrices = _reindexed(block.matrices, wanted, self.qubits[first : first + len(wanted)], self.base)
        size = matrices.shape[-1]
        inner = self.states.shape[1] // size // self.base**first
        if first and 1 < inner <= 16 // size:  # one wider product beats a great many tiny ones
            matrices = (matrices[:, :, None, :, None] * np.eye(inner, dtype=matrices.dtype)[:, None]).reshape(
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

    def reorder(self, order: list[int]) -> None:
        states, moved = (
            array.reshape(len(array), *[self.base] * len(order), -1) for array in self._next(len(self.states))
        )
        moved[...] = states.transpose(0, *(self.qubits.index(qubit) + 1 for qubit in order), -1)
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


def evolve(blocks: Sequence[Block], states: np.ndarray, width: int) -> np.ndarray:
    """Apply blocks on `width` wires to (rows or 1, 2ⁿ, columns) state vectors of the first n wires.

    The other wires are ancillas, which start and end in |0⟩.
    """
    _, dimension, columns = states.shape
    if columns << width >= _FUSED_FROM_AMPLITUDES:
        blocks = fuse(blocks, 4)
    states = np.broadcast_to(states, (max(len(states), count_rows(blocks)), dimension, columns))
    evolved, line = np.empty(states.shape, complex), tuple(reversed(range(width)))
    chunk = max(1, _CHUNK_AMPLITUDES // (columns << width))
    for start in range(0, len(states), chunk):
        part = slice(start, start + chunk)
        padded = np.zeros((len(states[part]), 2**width, columns), complex)
        padded[:, :dimension] = states[part]
        cluster = Cluster(padded.reshape(len(padded), -1), list(line), False, line)
        for block in blocks:
            cluster.apply(block.rows(part))
        cluster.reorder(list(line))
        evolved[part] = cluster.states.reshape(padded.shape)[:, :dimension]
    return evolved


def evolve_from_zero(blocks: Sequence[Block], qubits: Qubits, mixed: bool) -> list[Cluster]:
    """The state of `qubits` after the blocks, as one cluster for each set that they join.

    A density matrix has the precision of its blocks. It is quickest if they act on neighbours in `qubits`.
    """
    zero = np.array([[1, 0, 0, 1]], np.float32) if mixed else np.array([[1.0, 0j]])
    zero = zero.astype(np.result_type(zero, *{block.matrices.dtype for block in blocks}))
    clusters = {qubit: Cluster(zero.copy(), [qubit], mixed, qubits) for qubit in qubits}
    for block in blocks:
        left, right = clusters[block.qubits[0]], clusters[block.qubits[-1]]
        if left is not right:
            left, right = sorted(
                [left.settle(), right.settle()], key=lambda cluster: qubits.index(cluster.qubits[0])
            )
            states = left.states[:, :, None] @ right.states[:, None, :]
            left = Cluster(states.reshape(len(states), -1), left.qubits + right.qubits, mixed, qubits)
            clusters.update(dict.fromkeys(left.qubits, left))
        left.pending.append(block)
    return [cluster.settle() for cluster in dict.fromkeys(clusters.values())]


def joining_late(supports: list[Qubits]) -> list[int]:
    """An order for gates on these qubits that always takes the ready one with the smallest cluster."""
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
