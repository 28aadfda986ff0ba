"""The twirl h̄ = mean_g g h g† of a Hermitian operator: its orthogonal projection onto the commutant."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np
from qiskit.quantum_info import SparsePauliOp
from scipy import sparse
from scipy.sparse.linalg import lsqr

from qiskit_symorg.core.errors import InputError
from qiskit_symorg.symmetries.base import Symmetry
from qiskit_symorg.symmetries.generators import ROUNDING, QubitMap

MAX_STRINGS = 20_000
"""In one twirl. Each becomes a gate, and this many take in a coupling of all pairs of 200 qubits."""

PauliString = tuple[tuple[int, str], ...]
"""The qubits, rising, on which a Pauli string acts, each with its letter."""

PauliTerms = dict[PauliString, float]
"""A traceless Hermitian operator. Unlike a `SparsePauliOp`, it does not grow with the idle qubits."""

_PRODUCTS = {"XY": "Z", "YZ": "X", "ZX": "Y"}


class TooWideError(InputError):
    """A twirled gate is too large to be written as a circuit."""


class Twirl:
    """h → h̄ for one group. The factors of a product commute, so they twirl in turn."""

    def __init__(self, symmetry: Symmetry) -> None:
        self._steps = [_twirl_of(factor) for factor in symmetry.factors]

    def __call__(self, terms: PauliTerms) -> PauliTerms:
        """h̄, with its strings sorted. It is empty if h̄ = 0."""
        rounding = ROUNDING * max(map(abs, terms.values()), default=0)
        for step in self._steps:
            terms = {s: value for s, value in (step(terms) if terms else {}).items() if abs(value) > rounding}
        return dict(sorted(terms.items()))


def _twirl_of(group: Symmetry) -> Callable[[PauliTerms], PauliTerms]:
    if maps := [generator for generator in group.generators if isinstance(generator, QubitMap)]:
        return _OverOrbits(maps)
    if group.counting_rule:
        return _OntoKernel(map(pauli_terms, group.generators))
    return lambda terms: _in_sector_basis(terms, group)


class _OverOrbits:
    """Permutations take a string to the mean of its orbit."""

    def __init__(self, maps: Iterable[QubitMap]) -> None:
        self._moving: dict[int, list[QubitMap]] = defaultdict(list)
        self._orbits: dict[PauliString, list[PauliString]] = {}
        for each in maps:
            for qubit in each.moved:
                self._moving[qubit].append(each)

    def _images(self, string: PauliString) -> Iterator[PauliString]:
        for each in (each for qubit, _ in string for each in self._moving[qubit]):
            yield tuple(sorted((each.targets[qubit], letter) for qubit, letter in string))

    def __call__(self, terms: PauliTerms) -> PauliTerms:
        twirled: PauliTerms = defaultdict(float)
        for string, value in terms.items():
            if string not in self._orbits:
                orbit = sorted(_reached([string], self._images))
                self._orbits.update(dict.fromkeys(orbit, orbit))
            for image in self._orbits[string]:
                twirled[image] += value / len(self._orbits[string])
        return twirled


class _OntoKernel:
    """Generators T take h to its part in the kernel of C = [·, T], among the strings that h reaches."""

    def __init__(self, generators: Iterable[PauliTerms]) -> None:
        self._touching: dict[int, list[tuple[int, PauliString, float]]] = defaultdict(list)
        for number, terms in enumerate(generators):
            scale = max(map(abs, terms.values()))
            for string, value in terms.items():
                for qubit, _ in string:
                    self._touching[qubit].append((number, string, value / scale))

    def _commutators(self, string: PauliString) -> Iterator[tuple[int, PauliString, float]]:
        """The terms of [string, T]/2i, each with the number of its T."""
        for number, term, value in dict.fromkeys(each for q, _ in string for each in self._touching[q]):
            letters, phase = dict(string), 1 + 0j
            for qubit, letter in term:
                if (pair := letters.pop(qubit, "") + letter) == letter:
                    letters[qubit] = letter
                elif pair != 2 * letter:
                    letters[qubit] = _PRODUCTS.get(pair) or _PRODUCTS[pair[::-1]]
                    phase *= 1j if pair in _PRODUCTS else -1j
            if phase.imag:
                yield number, tuple(sorted(letters.items())), value * phase.imag

    def __call__(self, terms: PauliTerms) -> PauliTerms:
        strings = _reached(terms, lambda string: (image for _, image, _ in self._commutators(string)))
        entries = [
            (value, number * len(strings) + strings[image], column)
            for string, column in strings.items()
            for number, image, value in self._commutators(string)
        ]
        if not entries:
            return terms
        values, rows, columns = zip(*entries, strict=True)
        matrix = sparse.csr_array((values, (rows, columns)), shape=(max(rows) + 1, len(strings)))
        given = np.array([terms.get(string, 0.0) for string in strings])
        # The shortest solution of C x = C h is the part of h outside the kernel.
        outside = lsqr(matrix, matrix @ given, atol=0, btol=0, conlim=0, iter_lim=10 * len(strings))[0]
        return dict(zip(strings, given - outside, strict=True))


def _in_sector_basis(terms: PauliTerms, group: Symmetry) -> PauliTerms:
    """h̄ = ⊕ Tr_R(h_λλ) ⊗ I / r_λ, for the narrow groups whose sectors were found with dense matrices."""
    bras = group.basis.matrix().toarray()
    matrix = terms_operator(terms, range(group.num_qubits)).to_matrix(sparse=True)
    traces = zip(
        group.multiplicity_blocks(bras @ (matrix @ bras.conj().T)), group.irrep_dimensions, strict=True
    )
    inside = sparse.block_diag([np.kron(trace, np.eye(r) / r) for trace, r in traces]).toarray()
    return pauli_terms(
        SparsePauliOp.from_operator(bras.conj().T @ inside @ bras, atol=ROUNDING / 100, rtol=0)
    )


def _reached(
    starts: Iterable[PauliString], images: Callable[[PauliString], Iterable[PauliString]]
) -> dict[PauliString, int]:
    """The strings that repeated `images` reach, numbered."""
    queue = list(starts)
    numbers = {string: number for number, string in enumerate(queue)}
    for string in queue:
        for image in images(string):
            if image not in numbers:
                numbers[image] = len(queue)
                queue.append(image)
        if len(queue) > MAX_STRINGS:
            raise TooWideError(f"its twirl involves more than {MAX_STRINGS:,} Pauli strings")
    return numbers


def pauli_terms(operator: SparsePauliOp, qubits: Sequence[int] | None = None) -> PauliTerms:
    """The traceless part of an operator in which no string stands twice, placed on `qubits`."""
    place = qubits or range(operator.num_qubits)
    return {
        tuple(sorted((place[qubit], letter) for qubit, letter in zip(on, letters, strict=True))): value.real
        for letters, on, value in operator.to_sparse_list()
        if on
    }


def terms_operator(terms: PauliTerms, qubits: Sequence[int]) -> SparsePauliOp:
    """Undo `pauli_terms`."""
    listed = [
        ("".join(dict(s).values()), list(map(qubits.index, dict(s))), value) for s, value in terms.items()
    ]
    return SparsePauliOp.from_sparse_list(listed, len(qubits))
