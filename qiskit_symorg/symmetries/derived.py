"""Groups that the user puts together, whose sectors are worked out when they are made."""

from collections.abc import Sequence
from functools import cached_property
from itertools import combinations, product
from typing import Any, Self

import numpy as np
from qiskit.quantum_info import SparsePauliOp

from qiskit_symorg.core.errors import InputError
from qiskit_symorg.symmetries.base import FiniteGroup, Probes, Symmetry
from qiskit_symorg.symmetries.basis import SectorBasis
from qiskit_symorg.symmetries.finite.permutations import PermutationSectors
from qiskit_symorg.symmetries.finite.sectors import FiniteSectors
from qiskit_symorg.symmetries.finite.unitaries import UnitarySectors
from qiskit_symorg.symmetries.generated.charges import ChargeSectors
from qiskit_symorg.symmetries.generated.hermitian import Decomposition, checked_generator, decomposed
from qiskit_symorg.symmetries.generated.refinement import joint_sectors
from qiskit_symorg.symmetries.generators import Generator, checked_operators, commute, stored_terms

_SPARSE_ORDER = 64  # No orbit is longer than the order, so a basis of 16 qubits then has 4 million entries.


class DerivedGroup(Symmetry):
    """A group that takes everything but its generators and its name from a `decomposition`."""

    def __init__(self, generators: Sequence[Generator], decomposition: Decomposition | FiniteSectors) -> None:
        self.generators, self._decomposition = generators, decomposition
        self.num_qubits = decomposition.num_qubits
        self.labels = decomposition.labels
        self.irrep_dimensions = decomposition.irrep_dimensions
        self.counting_rule = decomposition.counting_rule

    @cached_property
    def multiplicities(self) -> Sequence[int]:  # type: ignore[override]
        """Counted on first use, which takes seconds for the widest charges."""
        return self._decomposition.multiplicities

    def build_basis(self) -> SectorBasis:
        return self._decomposition.build_basis()

    def probes(self, sectors: Sequence[int], rng: np.random.Generator) -> list[Probes]:
        return self._decomposition.probes(sectors, rng)


class GeneratedGroup(DerivedGroup):
    """What `Symmetry.from_generators` gives."""

    def __init__(self, generators: Any) -> None:
        self.generators: list[SparsePauliOp] = checked_operators(generators, "generators", checked_generator)
        super().__init__(self.generators, decomposed(self.generators))
        self.has_sparse_basis = self.counting_rule is not None and self.counting_rule.axis == "z"

    def to_dict(self) -> dict[str, Any]:
        return {"num_qubits": self.num_qubits, "generators": list(map(stored_terms, self.generators))}

    def __repr__(self) -> str:
        return f"Symmetry.from_generators(<{len(self.generators)} on {self.num_qubits} qubits>)"


class ListedGroup(DerivedGroup, FiniteGroup):
    """What `Symmetry.from_permutations` and `Symmetry.from_unitaries` give.

    Attributes:
        characters: (sectors, classes): the trace in R_λ of the elements of each conjugacy class.
    """

    def __init__(self, sectors: FiniteSectors) -> None:
        super().__init__(sectors.generators, sectors)
        self._finite, self.characters = sectors, sectors.characters
        self.has_sparse_basis = isinstance(sectors, PermutationSectors) and self.order <= _SPARSE_ORDER

    @classmethod
    def of_permutations(cls, permutations: Any) -> Self:
        return cls(PermutationSectors(permutations))

    @classmethod
    def of_unitaries(cls, unitaries: Any) -> Self:
        return cls(UnitarySectors(unitaries))

    @property
    def order(self) -> int:
        return len(self._finite.table.elements)

    def element(self, number: int) -> Generator:
        return self._finite.element(number)

    @property
    def classes(self) -> list[np.ndarray]:
        """Each conjugacy class, as (elements, n) permutations, or (elements, 2ⁿ, 2ⁿ) matrices."""
        elements = self._finite.elements()
        return [np.array([elements[position] for position in members]) for members in self._finite.classes]

    def to_dict(self) -> dict[str, Any]:
        return self._finite.to_dict()

    def __repr__(self) -> str:
        kind = "permutations" if isinstance(self._finite, PermutationSectors) else "unitaries"
        return f"Symmetry.from_{kind}(<{self.order:,} elements on {self.num_qubits} qubits>)"


class Product(DerivedGroup):
    """What `a * b` gives. A label holds one label of each factor; combinations with no state are left out."""

    def __init__(self, *groups: Symmetry) -> None:
        self._factors = [factor for group in groups for factor in group.factors]
        for first, second in combinations(self.factors, 2):
            _check_compatible(first, second)
        generators = [generator for factor in self.factors for generator in factor.generators]
        rules = [rule for factor in self.factors if (rule := factor.counting_rule)]
        axis = rules[0].axis if rules else "sphere"
        if axis != "sphere" and [rule.axis for rule in rules] == [axis] * len(self.factors):
            super().__init__(generators, ChargeSectors.of_factors(axis, self.factors, rules))
        else:
            super().__init__(generators, joint_sectors(self.factors))

    @property
    def factors(self) -> Sequence[Symmetry]:
        return self._factors

    def to_dict(self) -> dict[str, Any]:
        return {"factors": [factor.to_dict() for factor in self.factors]}

    def __repr__(self) -> str:
        return " * ".join(map(repr, self.factors))


def _check_compatible(first: Symmetry, second: Symmetry) -> None:
    if first.num_qubits != second.num_qubits:
        raise InputError(
            f"{first!r} and {second!r} have different numbers of qubits. Give both the width of the whole "
            "circuit, and use qubits=[…] for a group that acts on a part of it."
        )
    if not all(commute(a, b) for a, b in product(first.generators, second.generators)):
        raise InputError(
            f"{first!r} and {second!r} do not commute, so their product has no joint sectors. Score each "
            "alone, or give the Hermitian generators of both to Symmetry.from_generators."
        )
