"""A proof, at any width, that a circuit commutes with a permutation of its qubits."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from qiskit_symorg.circuits.blocks import Block, merge


class _Placed(NamedTuple):
    """A gate, as the number of its matrix on its qubits in rising order."""

    kind: int
    qubits: tuple[int, ...]


def survives_relabelling(gates: Sequence[Block], maps: Sequence[tuple[int, ...]]) -> bool:
    """Say whether each map of the qubits only reorders gates that commute.

    `False` proves nothing: different gates can multiply to the same unitary.
    """
    kinds: dict[bytes, int] = {}
    matrices: dict[int, np.ndarray] = {}

    def kind_of(stack: np.ndarray) -> int:
        kind = kinds.setdefault((stack.round(10) + 0j).tobytes() + bytes(stack.shape[1]), len(kinds))
        matrices.setdefault(kind, stack)
        return kind

    @cache
    def sorted_kind(kind: int, ranks: tuple[int, ...]) -> int:
        return kind_of(merge([Block(matrices[kind], ranks)], tuple(sorted(ranks))).matrices)

    def placed(kind: int, qubits: Sequence[int]) -> _Placed:
        rising = tuple(sorted(qubits))
        return _Placed(sorted_kind(kind, tuple(map(rising.index, qubits))), rising)

    @cache
    def commute(*pair: _Placed) -> bool:
        blocks = [Block(matrices[kind], qubits) for kind, qubits in pair]
        qubits = tuple({*pair[0].qubits, *pair[1].qubits})
        return abs(merge(blocks, qubits).matrices - merge(blocks[::-1], qubits).matrices).max() < 1e-10

    def passes(*pair: _Placed) -> bool:
        qubits = sorted({*pair[0].qubits, *pair[1].qubits})
        return commute(*(_Placed(kind, tuple(map(qubits.index, own))) for kind, own in pair))

    original = [placed(kind_of(gate.matrices), gate.qubits) for gate in gates]
    for targets in maps:
        remaining: dict[int, list[_Placed]] = defaultdict(list)
        for gate in original:
            qubits = tuple(targets[qubit] if qubit < len(targets) else qubit for qubit in gate.qubits)
            moved = gate if qubits == gate.qubits else placed(gate.kind, qubits)
            for qubit in qubits:
                remaining[qubit].append(moved)
        for gate in original:
            for queue in (remaining[qubit] for qubit in gate.qubits):
                if gate not in queue or not all(passes(gate, ahead) for ahead in queue[: queue.index(gate)]):
                    return False
                queue.remove(gate)
    return True
