"""The elements, conjugacy classes and characters of a finite group, held as permutations.

Row p of an array of permutations takes q to p[q], so the product of a and b, with b first, is a[b].
"""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from qiskit_symorg.core.errors import InputError

MAX_ORDER = 50_000
"""Every element is listed. This takes in all 8! permutations of eight qubits, in under a second."""

MAX_CLASSES = 1024
"""The characters are the eigenvectors of a dense matrix of this size, which takes seconds."""


def permutation_multiplicities(characters: np.ndarray, sizes: np.ndarray, cycles: np.ndarray) -> list[int]:
    """d_λ = mean_g conj(χ_λ(g)) 2^c(g) exactly, where g permutes the qubits in c(g) cycles.

    The sum of χ_λ over all g with one value of c is a whole number, so it can be rounded.

    Args:
        characters: (irreps, classes): χ_λ.
        sizes: (classes,): the number of elements in each.
        cycles: (classes,): c.
    """
    counts = np.unique(cycles)
    sums = np.rint(characters.real * sizes @ np.equal.outer(cycles, counts)).astype(int).astype(object)
    return (sums @ np.array([2 ** int(count) for count in counts], object) // int(sizes.sum())).tolist()


def orbit_numbers(maps: Sequence[np.ndarray] | np.ndarray) -> np.ndarray:
    """(points,): each point's orbit under (maps, points) permutations, numbered by lowest points."""
    targets = np.asarray(maps)
    size = targets.shape[1]
    graph = coo_array(
        (np.ones(targets.size), (np.arange(targets.size) % size, targets.ravel())), (size, size)
    )
    return connected_components(graph, directed=False)[1]


def count_cycles(permutation: Sequence[int] | np.ndarray) -> int:
    return int(orbit_numbers([np.asarray(permutation)]).max()) + 1


class GroupTable:
    """The group that (generators, points) permutations generate. Nothing here depends on which were given.

    Attributes:
        elements: (order, points), in lexicographic order, so the identity is first.
        generators: Those of the given ones that the earlier ones do not generate.
        class_of: (order,): the conjugacy class of each element, in order of their first elements.
        representatives: (classes,): the position of each class's first element.
    """

    def __init__(self, permutations: np.ndarray) -> None:
        self.elements, self.generators = _closure(permutations)
        # The points at which neighbours in the list first differ tell all elements apart.
        self._base = np.unique((self.elements[1:] != self.elements[:-1]).argmax(axis=1))
        self._keys = _row_keys(self.elements[:, self._base])
        conjugates = [self._find(g[self.elements[:, np.argsort(g)[self._base]]]) for g in self.generators]
        self.class_of = orbit_numbers(conjugates)
        self.representatives = np.unique(self.class_of, return_index=True)[1]
        if len(self.representatives) > MAX_CLASSES:
            raise InputError(
                f"The group has {len(self.representatives):,} conjugacy classes, above the limit of "
                f"{MAX_CLASSES:,}. Give the generators of a subgroup."
            )

    def _find(self, images: np.ndarray) -> np.ndarray:
        """The positions of the elements that take the base points to (elements, points) `images`."""
        return np.searchsorted(self._keys, _row_keys(images))

    @cached_property
    def class_sizes(self) -> np.ndarray:
        return np.bincount(self.class_of)

    @cached_property
    def characters(self) -> np.ndarray:
        """(irreps, classes), in no particular order, by Burnside's method.

        The characters are the eigenvectors of f(z) → Σ_g c(g) f(gz) on class functions f, for any class
        function c. A random c has no eigenvalue twice.
        """
        count, roots = len(self.representatives), np.sqrt(self.class_sizes)
        weights = (np.random.default_rng(0).normal(size=(count, 2)) @ [1, 1j])[self.class_of]
        matrix = np.zeros((count, count), complex)
        for row, element in zip(matrix, self.elements[self.representatives], strict=True):
            np.add.at(row, self.class_of[self._find(self.elements[:, element[self._base]])], weights)
        matrix *= roots[:, None] / roots
        vectors = np.linalg.eigh(matrix + matrix.conj().T)[1].T
        characters = vectors / np.sign(vectors[:, :1]) * np.sqrt(len(self.elements)) / roots
        return np.where(
            np.isclose(characters, characters.round(), rtol=0), characters.round() + 0, characters
        )


def _row_keys(rows: np.ndarray) -> np.ndarray:
    """Each row as one string of bytes, which sort as the rows do."""
    return np.ascontiguousarray(rows, ">u2").view(f"S{2 * rows.shape[1]}").ravel()


def _closure(permutations: np.ndarray) -> tuple[np.ndarray, list[np.ndarray]]:
    """All products of `permutations`, sorted, and those of them that were needed."""
    identity = np.arange(permutations.shape[1], dtype=">u2")
    known, needed = {identity.tobytes()}, []

    def as_array(elements: Sequence[bytes] | set[bytes]) -> np.ndarray:
        return np.frombuffer(b"".join(elements), identity.dtype).reshape(-1, len(identity))

    for permutation in permutations.astype(identity.dtype):
        if permutation.tobytes() in known:
            continue
        needed.append(permutation)
        fresh = known
        while fresh:
            fresh = {row.tobytes() for each in needed for row in each[as_array(fresh)]} - known
            known |= fresh
            if len(known) > MAX_ORDER:
                raise InputError(
                    f"The group has more than {MAX_ORDER:,} elements, which is the limit. For every exchange "
                    "among some qubits use Permutation(n, qubits=[…]), and products of such groups; or give "
                    "the generators of a subgroup."
                )
    return as_array(sorted(known)).astype(np.int16), needed
