"""Gates multiplied together into blocks: small matrices, one for each row of parameter values."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, Protocol, TypeVar

import numpy as np

from qiskit_symorg.circuits.lowering import Fixed, Lowered


class Block(NamedTuple):
    """A matrix for each row of values, or one for all, (rows or 1, 2ᵏ, 2ᵏ); `qubits[0]` is the lowest bit."""

    matrices: np.ndarray
    qubits: tuple[int, ...]

    def rows(self, which: slice | np.ndarray) -> "Block":
        return self if len(self.matrices) == 1 else Block(self.matrices[which], self.qubits)

    def inverse(self) -> "Block":
        return Block(self.matrices.conj().swapaxes(1, 2), self.qubits)


class _OnQubits(Protocol):
    @property
    def qubits(self) -> tuple[int, ...]: ...


_Gate = TypeVar("_Gate", bound=_OnQubits)


def gate_blocks(lowered: Lowered, angles: np.ndarray) -> list[Block]:
    """One block for each gate, at (rows, angles)."""
    varies = (angles != angles[:1]).any(axis=0)
    return [
        Block(gate.matrix[None], gate.qubits)
        if isinstance(gate, Fixed)
        else Block(gate.matrices(angles[: None if varies[gate.angle] else 1, gate.angle]), gate.qubits)
        for gate in lowered.gates
    ]


def count_rows(blocks: Iterable[Block]) -> int:
    return max((len(block.matrices) for block in blocks), default=1)


def each_row(blocks: Sequence[Block]) -> list[list[Block]]:
    """The circuit at each row of values alone."""
    return [[block.rows(slice(row, row + 1)) for block in blocks] for row in range(count_rows(blocks))]


def group(gates: Iterable[_Gate], size: int) -> list[tuple[tuple[int, ...], list[_Gate]]]:
    """Sort gates into groups on at most `size` qubits, which act in order as the gates did."""
    groups: list[tuple[set[int], list[_Gate]]] = []
    last: dict[int, int] = {}
    waiting: dict[int, list[_Gate]] = {}
    for gate in gates:
        qubits = gate.qubits
        position = max(last.get(qubit, -1) for qubit in qubits)
        if position < 0 and len(qubits) == 1:
            waiting.setdefault(qubits[0], []).append(gate)
            continue
        if position < 0 or len(groups[position][0].union(qubits)) > max(size, len(groups[position][0])):
            position = len(groups)
            groups.append((set(), []))
        support, members = groups[position]
        support.update(qubits)
        for qubit in qubits:
            members.extend(waiting.pop(qubit, ()))
            last[qubit] = position
        members.append(gate)
    groups.extend(({qubit}, members) for qubit, members in waiting.items())
    return [(tuple(sorted(support)), members) for support, members in groups]


def multiply(block: Block, qubits: Sequence[int], matrices: np.ndarray) -> np.ndarray:
    """Apply `block` from the left to (rows or 1, 2ᵏ, columns) matrices on `qubits`."""
    places = [qubits.index(qubit) for qubit in block.qubits]
    size, (rows, height, columns) = len(places), matrices.shape
    if places == list(range(places[0], places[0] + size)):
        stacked = matrices.reshape(rows, -1, 2**size, columns << places[0])
        return (block.matrices[:, None] @ stacked).reshape(-1, height, columns)
    axes = [len(qubits) - place for place in reversed(places)]
    front = np.moveaxis(matrices.reshape(rows, *[2] * len(qubits), columns), axes, range(1, size + 1))
    product = (block.matrices @ front.reshape(rows, 2**size, -1)).reshape(-1, *front.shape[1:])
    return np.moveaxis(product, range(1, size + 1), axes).reshape(-1, height, columns)


def merge(blocks: Iterable[Block], qubits: tuple[int, ...]) -> Block:
    """The product of `blocks`, the first acting first, on `qubits`."""
    matrices = np.eye(2 ** len(qubits), dtype=complex)[None]
    for block in blocks:
        matrices = multiply(block, qubits, matrices)
    return Block(matrices, qubits)


def fuse(blocks: Iterable[Block], size: int = 2) -> list[Block]:
    """The same circuit in fewer blocks, on at most `size` qubits unless a gate is wider."""
    return [merge(members, qubits) for qubits, members in group(blocks, size)]
