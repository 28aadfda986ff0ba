"""Whether a whole circuit commutes with a group, and by how much it fails to."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from qiskit.quantum_info import SparsePauliOp
from scipy.sparse import csr_array

from qiskit_symorg.circuits.blocks import Block, count_rows, each_row, fuse
from qiskit_symorg.index.defect.relabelling import survives_relabelling
from qiskit_symorg.simulation.evolve import evolve
from qiskit_symorg.simulation.pauli_propagation import MAX_TERMS, PauliSums, TooManyTermsError
from qiskit_symorg.symmetries.base import Symmetry
from qiskit_symorg.symmetries.generators import Generator, QubitMap, generator_matrix, hermitian_parts

TOLERANCE = 1e-7
"""A commutator's norm below this is rounding, such as that of angles printed to a file."""

MATRIX_WIDTH = 10
"""Up to this many wires, the whole unitary is built where Pauli algebra gives out."""

VECTOR_WIDTH = 18
"""Up to this many, it is applied to random vectors."""

_ALWAYS_MATRIX_WIDTH = 6  # A unitary of 64 × 64 is quicker than any Pauli algebra.
_FEW_TERMS = 4096  # Where a dense method can take over, Pauli algebra is only worth trying while it is short.
_AMPLITUDES = 2**18  # Evolved at once, in 4 MB. A norm over this many is sampled to well within 1%.
_COEFFICIENTS = 2**22  # Of a Pauli sum, over all rows: 32 MB.


def random_phases(*shape: int) -> np.ndarray:
    """Columns v of seeded entries exp(iφ). Since E[v v†] = I, the mean of ‖A v‖² is ‖A‖_F²."""
    return np.exp(2j * np.pi * np.random.default_rng(0).random(shape))


class Commutation:
    """Tests of circuits on `width` wires, of which the first carry the group and the rest are ancillas.

    Circuits are lists of gates, with a matrix for each row of values. Random choices have a fixed seed.
    """

    def __init__(self, symmetry: Symmetry, width: int) -> None:
        self.generators, self.num_qubits, self.width = symmetry.generators, symmetry.num_qubits, width
        self.sampled = False
        """Whether a norm has been estimated from random vectors."""

    def holds(self, gates: Sequence[Block]) -> np.ndarray:
        """For each row, whether the circuit was shown to commute with every generator."""
        blocks = fuse(gates)
        if self.width > MATRIX_WIDTH:
            # To commute with a random mixture of generators is to commute with each.
            mixed = [
                weight * generator
                for weight, generator in zip(self._mixture, self.generators, strict=True)
                if isinstance(generator, SparsePauliOp)
            ]
            mixture = [SparsePauliOp.sum(mixed)] if mixed else []
            norms = self._by_algebra(gates, blocks, [*mixture, *self._maps], _FEW_TERMS + 32 * self.width)
            if norms is not None and (self.width > VECTOR_WIDTH or norms.max() < TOLERANCE):
                return norms.max(axis=1) < TOLERANCE
            if self.width > VECTOR_WIDTH:
                return np.zeros(count_rows(gates), bool)
        mixed_matrix = sum(w * matrix for w, matrix in zip(self._mixture, self._matrices, strict=True))
        return self._by_vectors(blocks, [mixed_matrix], 1)[:, 0] < TOLERANCE

    def norms(self, gates: Sequence[Block]) -> np.ndarray | None:
        """(rows, generators): ‖U†T U − T‖_F / 2^(n/2), or `None` where it is out of reach."""
        blocks = fuse(gates)
        norms = None
        if self.width > _ALWAYS_MATRIX_WIDTH:
            cap = _FEW_TERMS if self.width <= MATRIX_WIDTH else MAX_TERMS
            norms = self._by_algebra(gates, blocks, self.generators, cap)
        if norms is None and self.width <= MATRIX_WIDTH:
            norms = self._by_matrix(blocks)
        elif norms is None and self.width <= VECTOR_WIDTH:
            norms = self._by_vectors(blocks, self._matrices, max(1, _AMPLITUDES >> self.width + 2))
            self.sampled |= norms.max() >= TOLERANCE
        return None if norms is None else np.where(norms < TOLERANCE, 0.0, norms)

    @cached_property
    def _mixture(self) -> np.ndarray:
        return np.random.default_rng(0).uniform(0.5, 1, len(self.generators))

    @cached_property
    def _maps(self) -> list[QubitMap]:
        return [generator for generator in self.generators if isinstance(generator, QubitMap)]

    @cached_property
    def _matrices(self) -> list[csr_array]:
        return [generator_matrix(generator) for generator in self.generators]

    def _by_algebra(
        self,
        gates: Sequence[Block],
        blocks: Sequence[Block],
        generators: Sequence[Generator],
        max_terms: int,
    ) -> np.ndarray | None:
        """Exact norms, if no Pauli sum outgrows the cap and the circuit survives every map of its qubits."""
        if self._maps and not survives_relabelling(gates, [each.targets for each in self._maps]):
            return None
        # For U = BA the norm is that of B†TB − ATA†, whose terms have spread only half as far.
        early, late = _halves(blocks)
        norms = np.zeros((count_rows(gates), len(generators)))
        for column, generator in enumerate(generators):
            for part in hermitian_parts(generator) if isinstance(generator, SparsePauliOp) else ():
                before = after = PauliSums.of(part, self.width, len(norms))
                cap = max(min(max_terms, _COEFFICIENTS // len(norms)), 4 * len(part))
                try:
                    for block in early:
                        before = before.conjugated(block.inverse(), cap)
                    for block in reversed(late):
                        after = after.conjugated(block, cap)
                except TooManyTermsError:
                    return None
                norms[:, column] = np.hypot(norms[:, column], after.distances(before))
        return norms

    def _by_matrix(self, blocks: Sequence[Block]) -> np.ndarray:
        norms = np.empty((count_rows(blocks), len(self.generators)))
        identity = np.eye(2**self.num_qubits)[None]
        for row, own in enumerate(each_row(blocks)):
            unitary = evolve(own, identity, self.width)[0]
            norms[row] = [np.linalg.norm(matrix @ unitary - unitary @ matrix) for matrix in self._matrices]
        return norms / 2 ** (self.num_qubits / 2)

    def _by_vectors(self, blocks: Sequence[Block], matrices: Sequence[csr_array], count: int) -> np.ndarray:
        """The root mean square of ‖(T U − U T) v‖ over random unit vectors v."""
        dimension = 2**self.num_qubits
        vectors = random_phases(dimension, count)
        starts = np.hstack([vectors, *(matrix @ vectors for matrix in matrices)])[None]
        norms = np.empty((count_rows(blocks), len(matrices)))
        chunk = max(1, _AMPLITUDES // starts.size)
        for start in range(0, len(norms), chunk):
            part = slice(start, start + chunk)
            ends = evolve([block.rows(part) for block in blocks], starts, self.width).transpose(1, 0, 2)
            plain, *turned = np.split(ends, len(matrices) + 1, axis=2)
            for column, (matrix, after) in enumerate(zip(matrices, turned, strict=True)):
                difference = (matrix @ plain.reshape(dimension, -1)).reshape(after.shape) - after
                norms[part, column] = np.linalg.norm(difference, axis=(0, 2))
        return norms / np.sqrt(dimension * count)


def _halves(blocks: Sequence[Block]) -> tuple[list[Block], list[Block]]:
    """The circuit, cut at half its depth."""
    reached: dict[int, int] = {}
    depths = []
    for block in blocks:
        depths.append(1 + max(reached.get(qubit, 0) for qubit in block.qubits))
        reached.update(dict.fromkeys(block.qubits, depths[-1]))
    middle, paired = max(depths, default=0) // 2, list(zip(blocks, depths, strict=True))
    early = [block for block, depth in paired if depth <= middle]
    return early, [block for block, depth in paired if depth > middle]
