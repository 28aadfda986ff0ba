"""Tr(T† U† T U) for a shallow circuit U of any width, as a tensor network that is swept along the qubits.

The sweep is exact. Its cost is linear in the width, and grows 16-fold with each two-qubit gate between two
neighbours on the line. It serves where Pauli algebra gives out: a string on all qubits, or a permutation.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import pairwise

import numpy as np
from qiskit.quantum_info import Pauli, SparsePauliOp

from qiskit_symorg.circuits.blocks import Block, count_rows, fuse
from qiskit_symorg.core.line_order import line_order
from qiskit_symorg.core.tensors import Leg, Tensor
from qiskit_symorg.symmetries.generators import Generator, QubitMap

MOST_WORK = 2**30
"""The `Overlap.work` that is worth waiting for, about ten seconds a row: four layers on a line of 100."""

OVERLAP_ROUNDING = 1e-12
"""An overlap comes from some thousand products, each rounded at 10⁻¹⁶."""

_LONGEST_TERM = 4  # Each term of a sum is a dense matrix on its qubits.
_ENTRIES_AT_ONCE = 2**16  # Of the sweep's front, over several rows: 1 MB, which stays in the cache.


class Overlap:
    """Re Tr(T† U† T U) / Tr(T† T) at each row, for a map T or the traceless part of a Hermitian one.

    Attributes:
        work: The entries that the sweep handles for one row; each takes about 10 ns.
    """

    def __init__(self, blocks: Sequence[Block], generator: Generator, width: int) -> None:
        self._rows, self.work = count_rows(blocks), np.inf
        back = [block.inverse() for block in reversed(blocks)]
        ends: dict[int, int] = {}
        if isinstance(generator, QubitMap):
            size = len(generator.targets)
            targets = [*generator.targets, *range(size, width)]
            sequence = [*blocks, *(Block(m, tuple(targets[q] for q in qubits)) for m, qubits in back)]
            place = _places(sequence, width)
        else:
            size, terms = generator.num_qubits, _terms(generator)
            if len(terms) == 1:
                paulis, qubits, _ = terms[0]
                string = [
                    Block(Pauli(p).to_matrix()[None], (q,)) for p, q in zip(paulis, qubits, strict=True)
                ]
                sequence, place = [*string, *blocks, *string, *back], _places(blocks, width)
            elif max(len(qubits) for _, qubits, _ in terms) <= _LONGEST_TERM:
                place = _places([*blocks, *_sum_blocks(terms, width)], width)
                terms.sort(key=lambda term: place[term[1]].min())
                sequence = [*_sum_blocks(terms, width), *blocks, *_sum_blocks(terms, width + 1), *back]
                ends = {width: 1, width + 1: 1}
            else:
                return
        # Ancillas start and end in |0⟩.
        tensors = _tensors(sequence := fuse(sequence), ends | dict.fromkeys(range(size, width), 0))
        first = [min(place[qubit] for qubit in block.qubits if qubit < width) for block in sequence]
        self._tensors = [tensors[number] for number in np.argsort(first, kind="stable")]
        front: set[Leg] = set()
        sizes = [
            2.0 ** min(len(front := front.symmetric_difference(legs)), 1000) for _, legs in self._tensors
        ]
        self.work, self._largest = sum(sizes), max(sizes, default=1)

    def values(self) -> np.ndarray:
        step = int(max(1, _ENTRIES_AT_ONCE // self._largest))
        parts = [self._contracted(slice(start, start + step)) for start in range(0, self._rows, step)]
        return np.concatenate(parts).real

    def _contracted(self, rows: slice) -> np.ndarray:
        front = Tensor(np.ones(len(range(self._rows)[rows])), [])
        for tensor in self._tensors:
            front = tensor.contract(front, rows if len(tensor.array) > 1 else slice(None))
        return front.array


def _terms(generator: SparsePauliOp) -> list[tuple[str, list[int], float]]:
    """Those of the traceless part, scaled to Σ c² = 1."""
    terms = [term for term in generator.to_sparse_list() if term[0]]
    norm = np.linalg.norm([value for _, _, value in terms])
    return [(paulis, qubits, value.real / norm) for paulis, qubits, value in terms]


def _sum_blocks(terms: Sequence[tuple[str, list[int], float]], wire: int) -> list[Block]:
    """Σ t as the matrix-product operator ⟨1| Π (1 + t ⊗ |1⟩⟨0|) |0⟩, whose bond is one more `wire`."""
    matrices = [np.kron([[0, 0], [value, 0]], Pauli(paulis[::-1]).to_matrix()) for paulis, _, value in terms]
    return [
        Block((np.eye(len(matrix)) + matrix)[None], (*qubits, wire))
        for matrix, (_, qubits, _) in zip(matrices, terms, strict=True)
    ]


def _places(blocks: Sequence[Block], width: int) -> np.ndarray:
    """The place of each wire along the line of the sweep."""
    pairs = [pair for block in blocks for pair in pairwise(q for q in block.qubits if q < width)]
    return np.argsort(line_order(width, np.reshape(pairs, (-1, 2)).astype(int)))


def _tensors(blocks: Sequence[Block], ends: Mapping[int, int]) -> list[Tensor]:
    """A leg is a wire and the number of blocks that have acted on it.

    A wire in `ends` runs from |0⟩ to that bit. Any other is closed into a loop, which counts as Tr/2.
    """
    total, seen = Counter(qubit for block in blocks for qubit in block.qubits), Counter[int]()
    tensors = []
    for matrices, qubits in blocks:
        legs = [(qubit, seen[qubit] + later) for later in (1, 0) for qubit in reversed(qubits)]
        entries = matrices.reshape(-1, *[2] * len(legs)) / 2 ** sum(
            not seen[q] and q not in ends for q in qubits
        )
        seen.update(qubits)
        fixed = [(ends[q] if k else 0) if q in ends and k in (0, total[q]) else slice(None) for q, k in legs]
        legs = [(q, k % total[q]) for (q, k), index in zip(legs, fixed, strict=True) if index == slice(None)]
        once = [leg for leg in legs if legs.count(leg) == 1]
        axes = [[..., *map(legs.index, each)] for each in (legs, once)]
        tensors.append(Tensor(np.einsum(entries[:, *fixed], *axes), once))  # type: ignore[arg-type]
    return tensors
