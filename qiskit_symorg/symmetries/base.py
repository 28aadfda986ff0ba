"""What every group provides."""

from __future__ import annotations

import json
from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np
from qiskit import QuantumCircuit
from scipy.sparse import csr_array

from qiskit_symorg.core.errors import InputError, require_memory
from qiskit_symorg.symmetries.basis import SectorBasis
from qiskit_symorg.symmetries.counting import Tally
from qiskit_symorg.symmetries.generators import Generator

MAX_QUBITS = 1000
"""Dimensions of 2ⁿ must fit in a float."""

_BASIS_BYTES_PER_STATE = 200  # A few sparse stages of two entries a row, and the arrays that build them.


class Sector(NamedTuple):
    """M_λ ⊗ R_λ, with d_λ = dim M_λ and r_λ = dim R_λ."""

    label: Hashable
    multiplicity: int
    irrep_dimension: int = 1


@dataclass(frozen=True, eq=False)
class CountingRule:
    """p_λ = Σ_k matrix[λ, k] q(k): populations from the distribution q of one whole number for each shot.

    Attributes:
        axis: Where all qubits are measured: "z", "x", or "sphere" for one common axis, averaged
            over all directions.
        tally: Gives a shot's outcome, such as its number of ones.
        matrix: (sectors, outcomes).
    """

    axis: Literal["z", "x", "sphere"]
    tally: Tally
    matrix: csr_array


@dataclass(frozen=True, eq=False)
class Probes:
    """Sector-pure states that one circuit prepares from |0…0⟩.

    Attributes:
        circuit: On the symmetry's qubits.
        values: (states, parameters), in `circuit.parameters` order.
        positions: (states,): the place of each state among the sectors that were asked for.
    """

    circuit: QuantumCircuit
    values: np.ndarray
    positions: np.ndarray


class Symmetry(ABC):
    """A group that splits the Hilbert space into sectors M_λ ⊗ R_λ, and acts on R_λ alone.

    Attributes:
        labels: One for each sector, in order.
        multiplicities: d_λ = dim M_λ, as Python integers, which do not overflow.
        irrep_dimensions: r_λ = dim R_λ.
        generators: The T_i of the defect.
        counting_rule: How to measure populations directly, or `None` where only tomography gives them.
        has_sparse_basis: Whether a vector of the sector basis holds only a few bit strings, such as n.
    """

    num_qubits: int
    labels: Sequence[Hashable]
    multiplicities: Sequence[int]
    irrep_dimensions: Sequence[int]
    generators: Sequence[Generator]
    counting_rule: CountingRule | None = None
    has_sparse_basis = False

    @property
    def factors(self) -> Sequence[Symmetry]:
        """The groups of which this is the product, or else itself."""
        return [self]

    def sector_rows(self) -> list[tuple[slice, int, int]]:
        """Each sector's rows after `to_sector_basis`, with its d_λ and r_λ."""
        rows, start = [], 0
        for d, r in zip(self.multiplicities, self.irrep_dimensions, strict=True):
            rows.append((slice(start, start + d * r), d, r))
            start += d * r
        return rows

    def multiplicity_blocks(self, matrix: np.ndarray) -> list[np.ndarray]:
        """Tr_R A_λλ, (d_λ, d_λ) for each sector, of a matrix A in the sector basis."""
        rows = self.sector_rows()
        return [matrix[span, span].reshape(d, r, d, r).trace(axis1=1, axis2=3) for span, d, r in rows]

    @property
    def commutant_dimension(self) -> int:
        """Σ d_λ²."""
        return sum(d * d for d in self.multiplicities)

    @abstractmethod
    def build_basis(self) -> SectorBasis:
        """Compute `basis`."""

    @cached_property
    def basis(self) -> SectorBasis:
        """The unitary of `to_sector_basis`, built on first use."""
        require_memory(
            _BASIS_BYTES_PER_STATE * 2.0**self.num_qubits,
            f"The sector basis of {self!r}",
            "Use fewer qubits, or measure populations alone.",
        )
        return self.build_basis()

    def to_sector_basis(self, columns: np.ndarray) -> np.ndarray:
        """Apply the unitary that sorts (2ⁿ, batch) columns by sector, keeping their precision.

        Sector λ takes the next d_λ r_λ rows, as an array (d_λ, r_λ) in C order.
        """
        if len(columns) != 2**self.num_qubits:
            raise InputError(
                f"columns has {len(columns)} rows, but {self!r} acts on states of 2^{self.num_qubits} "
                "amplitudes. Give one state in each column."
            )
        return self.basis.apply(columns)

    @abstractmethod
    def probes(self, sectors: Sequence[int], rng: np.random.Generator) -> list[Probes]:
        """One state in each of `sectors`, given by position, from as few circuits as will do."""

    @abstractmethod
    def to_dict(self) -> dict[str, Any]:
        """A JSON form that `symmetry_from_dict` reads."""

    # These return subclasses, whose module imports this one, so they import it when they are called.

    @staticmethod
    def from_generators(generators: Any) -> Symmetry:
        """The group of the unitaries exp(−iθT) for Hermitian `generators` T, which need not commute.

        Each is a `SparsePauliOp`, a Pauli label, a mapping from labels to coefficients, or a matrix.
        Where all commute, a sector's label is its eigenvalue (a tuple for several generators). Otherwise
        the sectors are numbered by the rising dimension of their irreps.

        Charges made of Z alone or of X alone work on up to 1,000 qubits, if 2²⁰ outcomes tell their sectors
        apart. So does the total spin. Other generators work on up to 10 qubits.

        >>> staggered = Symmetry.from_generators([{"IIZ": 1, "IZI": -1, "ZII": 1}])
        >>> staggered.labels, staggered.multiplicities
        ([-3, -1, 1, 3], [1, 3, 3, 1])
        """
        from qiskit_symorg.symmetries.derived import GeneratedGroup

        return GeneratedGroup(generators)

    @staticmethod
    def from_permutations(permutations: Any) -> Symmetry:
        """The finite group that permutations of the qubits generate. Entry q of each is where qubit q goes.

        Sectors are numbered from 0, the invariant states, by the rising dimension of their irreps, whichever
        generators were given. `characters` is the (sectors, classes) table that tells them apart, and
        `classes` lists the elements of each conjugacy class. The group may have 50,000 elements.

        >>> turn, mirror = [2, 5, 8, 1, 4, 7, 0, 3, 6], [2, 1, 0, 5, 4, 3, 8, 7, 6]
        >>> board = Symmetry.from_permutations([turn, mirror])
        >>> board.order, board.multiplicities, board.irrep_dimensions
        (8, [102, 38, 66, 66, 120], [1, 1, 1, 1, 2])
        """
        from qiskit_symorg.symmetries.derived import ListedGroup

        return ListedGroup.of_permutations(permutations)

    @staticmethod
    def from_unitaries(unitaries: Any) -> Symmetry:
        """The finite group, of up to 512 elements on 8 qubits, that `unitaries` generate.

        Each is a circuit, a matrix, a Pauli label or a Qiskit operator. See also `from_permutations`.

        >>> swap = {"II": 0.5, "XX": 0.5, "YY": 0.5, "ZZ": 0.5}
        >>> Symmetry.from_unitaries([swap, "XX"]).multiplicities
        [2, 1, 1]
        """
        from qiskit_symorg.symmetries.derived import ListedGroup

        return ListedGroup.of_unitaries(unitaries)

    def __mul__(self, other: Symmetry) -> Symmetry:
        """The product with a group whose generators commute with these."""
        from qiskit_symorg.symmetries.derived import Product

        return Product(self, other) if isinstance(other, Symmetry) else NotImplemented

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Symmetry) and self.to_dict() == other.to_dict()

    def __hash__(self) -> int:
        return hash(json.dumps(self.to_dict()))

    def __getstate__(self) -> dict[str, Any]:
        # A worker rebuilds the basis faster than it could receive it.
        return {name: value for name, value in vars(self).items() if name != "basis"}


class FiniteGroup(Symmetry):
    """A group of `order` elements, over which `breaking` is averaged in place of the generators.

    `Parity` and `SpinFlip` need not be of this kind, since for two elements both ways agree.
    """

    @property
    @abstractmethod
    def order(self) -> int:
        """The number of elements."""

    @abstractmethod
    def element(self, number: int) -> Generator:
        """One of them, for a number below `order`. The identity is 0."""

    @property
    def outside_commutant(self) -> float:
        """1 − Σ d_λ²/4ⁿ: the share of a random unitary that does not commute with the group."""
        return 1 - self.commutant_dimension / 4**self.num_qubits


def checked_symmetry(
    symmetry: Any, num_qubits: int | None = None, subject: str = "", advice: str = ""
) -> Symmetry:
    """Return `symmetry` if it is a group and, where they are given, on the `num_qubits` of `subject`."""
    if not isinstance(symmetry, Symmetry):
        raise InputError(f"symmetry is {symmetry!r}. Give a group, such as U1({num_qubits or 4}).")
    if num_qubits not in (None, symmetry.num_qubits):
        raise InputError(
            f"symmetry {symmetry!r} is on {symmetry.num_qubits} qubits, but {subject} has {num_qubits} "
            f"logical qubits. Give a group on {num_qubits}{advice}."
        )
    return symmetry
