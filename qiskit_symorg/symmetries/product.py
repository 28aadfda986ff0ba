"""Products of groups that commute."""

from __future__ import annotations

from itertools import combinations, product
from typing import Any

import numpy as np
from qiskit.quantum_info import SparsePauliOp

from qiskit_symorg.core.errors import InputError
from qiskit_symorg.symmetries.base import QubitMap, Symmetry
from qiskit_symorg.symmetries.generated.charges import ChargeSectors
from qiskit_symorg.symmetries.generated.derived import DerivedGroup
from qiskit_symorg.symmetries.generated.refinement import joint_sectors


class Product(DerivedGroup):
    """What `a * b` gives. A label holds one label of each factor; combinations with no state are left out."""

    def __init__(self, *groups: Symmetry) -> None:
        self.factors: list[Symmetry] = [
            factor
            for group in groups
            for factor in (group.factors if isinstance(group, Product) else [group])
        ]
        for first, second in combinations(self.factors, 2):
            _check_compatible(first, second)
        rules = [rule for factor in self.factors if (rule := factor.counting_rule)]
        axis = rules[0].axis if rules else "sphere"
        if axis != "sphere" and [rule.axis for rule in rules] == [axis] * len(self.factors):
            super().__init__(ChargeSectors.of_factors(axis, self.factors, rules))
        else:
            super().__init__(joint_sectors(self.factors))

    @property
    def generators(self) -> list[SparsePauliOp | QubitMap]:
        return [generator for factor in self.factors for generator in factor.generators]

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
    if not all(_commute(a, b) for a, b in product(first.generators, second.generators)):
        raise InputError(
            f"{first!r} and {second!r} do not commute, so their product has no joint sectors. Score each "
            "alone, or give the Hermitian generators of both to Symmetry.from_generators."
        )


def _commute(a: SparsePauliOp | QubitMap, b: SparsePauliOp | QubitMap) -> bool:
    if isinstance(a, QubitMap) and isinstance(b, QubitMap):
        return all(a.targets[b.targets[q]] == b.targets[a.targets[q]] for q in a.moved | b.moved)
    if isinstance(a, QubitMap):
        return _commute(b, a)
    if isinstance(b, QubitMap):
        difference, scale = a.apply_layout(list(b.targets)) - a, np.abs(a.coeffs).max()
    else:
        # Multiply only the pairs of strings that anticommute: for local terms, they are few.
        clashes = a.paulis.x.astype(float) @ b.paulis.z.T + a.paulis.z.astype(float) @ b.paulis.x.T
        left, right = np.nonzero(clashes % 2)
        if not len(left):
            return True
        difference = SparsePauliOp(a.paulis[left].dot(b.paulis[right]), a.coeffs[left] * b.coeffs[right])
        scale = np.abs(difference.coeffs).max()
    return not (difference / scale).simplify(atol=1e-10).coeffs.any()
