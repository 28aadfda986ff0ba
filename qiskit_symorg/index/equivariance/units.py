"""A circuit cut into units: small sets of gates that commute with a group, and single gates that fit in none.

RY(w) on every qubit commutes with a permutation, and CX RZ CX with U(1), though their gates do not.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from functools import cache
from heapq import merge
from itertools import islice
from typing import NamedTuple

import numpy as np
import rustworkx as rx
from qiskit.quantum_info import Pauli, SparsePauliOp
from scipy.sparse import csr_array

from qiskit_symorg.circuits.blocks import Block, multiply
from qiskit_symorg.index.defect.commutation import MATRIX_WIDTH, TOLERANCE, Commutation, random_phases
from qiskit_symorg.symmetries.base import Symmetry
from qiskit_symorg.symmetries.characters import orbit_numbers
from qiskit_symorg.symmetries.generators import Generator, QubitMap, cut_to, generator_matrix

_LONGEST = 128  # Gates in a unit that is tested on vectors: a dozen for each edge of a ring of ten qubits.
_WIDE_TRIES = 3  # A layer that is symmetric only together with the next two: XX, YY and ZZ on every edge.


class JudgedGate(NamedTuple):
    """One gate of the circuit.

    Attributes:
        block: At random weights and inputs, or `None` for a barrier or a delay.
        judged: At those weights with the inputs at 0, or `None` if the gate is not judged.
        weights: Those that it holds. Gates with the same weights are tried together.
    """

    block: Block | None
    judged: Block | None
    weights: frozenset[Hashable]


class Unit(NamedTuple):
    """The numbers of some gates, rising, and whether they break the symmetry, as only one alone does."""

    members: list[int]
    breaks: bool


def units(gates: Sequence[JudgedGate], symmetry: Symmetry, width: int) -> list[Unit]:
    """Units which, in this order, act as the circuit does. Each is the first found for its first gate."""
    graph, search = _dependencies(gates), _Search(gates, symmetry, width)
    for seed in range(len(gates)):
        if seed not in search.free:
            continue
        for members in search.symmetric_sets(seed):
            try:
                # The graph refuses a set that another gate must interrupt.
                if len(members) > 1:
                    graph.contract_nodes(members, Unit(members, False), check_cycle=True)
            except rx.DAGWouldCycle:
                continue
            search.free.difference_update(members)
            break
        else:
            graph[seed] = Unit([seed], True)
            search.free.remove(seed)
    return rx.lexicographical_topological_sort(graph, key=lambda unit: f"{unit.members[0]:012}")


def _dependencies(gates: Sequence[JudgedGate]) -> rx.PyDiGraph:
    """Node k is gate k. Neighbours on a wire need no edge if both commute with the same Pauli there."""
    graph = rx.PyDiGraph(multigraph=False)
    graph.add_nodes_from([Unit([number], False) for number in range(len(gates))])
    paulis = {letter: Pauli(letter).to_matrix()[None] for letter in "XYZ"}
    runs: dict[int, tuple[list[int], list[int], set[str]]] = defaultdict(lambda: ([], [], set()))
    for number, (block, _, _) in enumerate(gates):
        if block is None:
            continue
        for qubit in block.qubits:
            kept = {letter for letter, p in paulis.items() if _keeps(block, Block(p, (qubit,)))}
            earlier, run, shared = runs[qubit]
            runs[qubit] = (earlier, [*run, number], shared & kept) if shared & kept else (run, [number], kept)
            graph.add_edges_from_no_data([(before, number) for before in runs[qubit][0]])
    return graph


def _keeps(block: Block, pauli: Block) -> bool:
    after, before = (multiply(pauli, block.qubits, each.matrices) for each in (block, block.inverse()))
    return bool(abs(after - before.conj().swapaxes(1, 2)).max() < TOLERANCE)


class _Search:
    """Finds sets of free gates whose product commutes with the group."""

    def __init__(self, gates: Sequence[JudgedGate], symmetry: Symmetry, width: int) -> None:
        self._blocks = {number: gate.judged for number, gate in enumerate(gates) if gate.judged is not None}
        self.free = set(self._blocks)
        self._check, self._generators = Commutation(symmetry, width), symmetry.generators
        self._local_matrix = cache(self._mixed_generator)
        maps = [
            [*g.targets, *range(len(g.targets), width)] for g in self._generators if isinstance(g, QubitMap)
        ]
        self._maps = np.array(maps or [list(range(width))])
        self._orbit_of = orbit_numbers(self._maps)
        self._on_wire: dict[int, list[int]] = defaultdict(list)
        alike: dict[Hashable, list[int]] = defaultdict(list)
        self._alike = {}
        # The marks of a set of gates add up to 0 if every map takes the set to itself, and else hardly ever.
        rng = np.random.default_rng(0)
        marks, mixture = rng.integers(2**20, size=width), rng.integers(2**10, size=len(self._maps))
        shifts, self._marks = mixture @ (marks[self._maps] - marks), np.zeros(len(gates), int)
        kinds: dict[bytes, int] = defaultdict(lambda: int(rng.integers(1, 2**10)))
        for number, block in self._blocks.items():
            matrix = (block.matrices.round(10) + 0).tobytes()
            self._marks[number] = kinds[matrix] * shifts[list(block.qubits)].sum()
            self._alike[number] = alike[gates[number].weights or matrix]
            self._alike[number].append(number)
            for qubit in block.qubits:
                self._on_wire[qubit].append(number)

    def symmetric_sets(self, seed: int) -> Iterator[list[int]]:
        """`seed` alone; with the next gates on its two qubits; with gates like it; with all that follow."""
        matrix = self._blocks[seed].matrices[0]
        if abs(matrix - matrix[0, 0] * np.eye(len(matrix))).max() < TOLERANCE:
            yield [seed]
        for numbers in ([seed], self._nearby(seed), self._alike[seed], self._blocks):
            free = [number for number in numbers if number in self.free]
            yield from (free[:length] for length in self._symmetric_lengths(free))

    def _nearby(self, seed: int) -> Iterator[int]:
        """The gates within the qubits of the next coupling on the seed's wire."""
        later = (
            self._blocks[n].qubits for n in self._on_wire[self._blocks[seed].qubits[0]] if n in self.free
        )
        qubits = set(next((qubits for qubits in later if len(qubits) > 1), self._blocks[seed].qubits))
        numbers = dict.fromkeys(merge(*(self._on_wire[qubit] for qubit in qubits)))
        yield from (number for number in numbers if qubits.issuperset(self._blocks[number].qubits))

    def _symmetric_lengths(self, numbers: Sequence[int]) -> Iterator[int]:
        """The k, rising, for which the first k gates commute with the group."""
        narrow: list[Block] = []
        support = np.zeros(len(self._orbit_of), bool)
        for block in (self._blocks[number] for number in numbers[:_LONGEST]):
            wider = support | np.equal.outer(self._orbit_of, self._orbit_of[list(block.qubits)]).any(axis=1)
            if wider.sum() > MATRIX_WIDTH:
                break
            narrow, support = [*narrow, block], wider
        if narrow:
            yield from self._on_vectors(narrow, tuple(np.flatnonzero(support).tolist()))
        if self._marks.any():
            balanced = 1 + np.flatnonzero(np.cumsum(self._marks[numbers]) == 0)
            for length in islice(balanced[balanced > len(narrow)].tolist(), _WIDE_TRIES):
                if self._check.holds([self._blocks[number] for number in numbers[:length]])[0]:
                    yield length

    def _on_vectors(self, blocks: Iterable[Block], support: tuple[int, ...]) -> Iterator[int]:
        """Compare T U v with U T v after each gate, for a random v on `support`."""
        matrix = self._local_matrix(support)
        vector = random_phases(matrix.shape[0])
        pair = np.stack([vector, matrix @ vector], axis=1)[None]
        for length, block in enumerate(blocks, 1):
            pair = multiply(block, support, pair)
            if abs(matrix @ pair[0, :, 0] - pair[0, :, 1]).max() < TOLERANCE:
                yield length

    def _mixed_generator(self, support: tuple[int, ...]) -> csr_array:
        """A random mixture of the generators. To commute with it on `support` is to commute with each."""
        rng = np.random.default_rng(0)
        return sum(
            rng.uniform(0.5, 1) * generator_matrix(_restricted(g, support, rng)) for g in self._generators
        )


def _restricted(generator: Generator, support: Sequence[int], rng: np.random.Generator) -> Generator:
    """A map on a union of its orbits. In a sum, each string on the other qubits becomes a random phase."""
    if isinstance(generator, QubitMap):
        place = {qubit: number for number, qubit in enumerate(support)}
        return QubitMap(tuple(place[generator.targets[q] if q in generator.moved else q] for q in support))
    inside = [qubit for qubit in support if qubit < generator.num_qubits]
    letters = generator.paulis.x + 2 * generator.paulis.z
    outside = np.delete(letters, inside, axis=1) @ rng.random(generator.num_qubits - len(inside))
    coefficients = generator.coeffs / abs(generator.coeffs).max() * np.exp(2j * np.pi * outside)
    return cut_to(SparsePauliOp(generator.paulis, coefficients), support)
