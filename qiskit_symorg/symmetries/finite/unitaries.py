"""A finite group of unitary matrices on a few qubits."""

from collections.abc import Iterable
from fractions import Fraction
from functools import reduce
from typing import Any

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import Gate
from qiskit.exceptions import QiskitError
from qiskit.quantum_info import Clifford, Operator, SparsePauliOp
from scipy import sparse

from qiskit_symorg.core.errors import InputError, whole_number
from qiskit_symorg.core.operators import pauli_sum
from qiskit_symorg.symmetries.basis import Stage, without_rounding
from qiskit_symorg.symmetries.characters import GroupTable
from qiskit_symorg.symmetries.finite.sectors import FiniteSectors
from qiskit_symorg.symmetries.generators import checked_operators, stored_terms

MAX_QUBITS_UNITARY = 8
MAX_UNITARIES = 512
"""Every element is held as a dense matrix: 512 MB at both limits."""

_UNITARY = 1e-8  # Entries that were typed with nine digits pass, and products of hundreds stay recognisable.
_SAME = 1e-5  # Distinct elements of a group within the limit move a random vector by far more than this.


class UnitarySectors(FiniteSectors):
    def __init__(self, unitaries: Any) -> None:
        if isinstance(unitaries, QuantumCircuit | Gate | Clifford):
            unitaries = [unitaries]
        given = checked_operators(unitaries, "unitaries", _checked)
        self.generators: list[SparsePauliOp] = [
            each for each in given if (each.paulis.x | each.paulis.z).any()
        ]
        if not self.generators:
            raise InputError(
                "unitaries are multiples of the identity, which tell no states apart. Give others."
            )
        matrices, products = _closure(self.generators)
        table = GroupTable(products)
        traces = np.array([np.trace(matrices[position]) for position in table.representatives])
        multiplicities = table.characters.conj() @ (table.class_sizes * traces) / len(matrices)
        super().__init__(
            given[0].num_qubits, table, traces, np.rint(multiplicities.real).astype(int).tolist()
        )

    def elements(self) -> list[np.ndarray]:
        return _closure(self.generators)[0]

    def element(self, position: int) -> SparsePauliOp:
        return pauli_sum(self.elements()[position], "element")

    def to_dict(self) -> dict[str, Any]:
        terms = [[stored_terms(each), stored_terms(-1j * each)] for each in self.generators]
        return {"num_qubits": self.num_qubits, "unitaries": terms}

    def _build_stages(self) -> list[Stage]:
        matrices = self.elements()
        bras, _ = self._split(lambda weights: reduce(np.add, map(np.multiply, weights, matrices)))
        return [without_rounding(sparse.csr_array(bras))]


def _checked(unitary: Any, name: str) -> SparsePauliOp:
    if isinstance(unitary, QuantumCircuit | Gate | Clifford):
        whole_number(f"The number of qubits of {name}", unitary.num_qubits, maximum=MAX_QUBITS_UNITARY)
        if isinstance(unitary, QuantumCircuit) and unitary.parameters:
            raise InputError(
                f"{name} has free parameters, such as {unitary.parameters[0].name}. Assign them."
            )
        try:
            unitary = Operator(unitary)
        except (QiskitError, TypeError) as error:
            raise InputError(f"{name} has no matrix ({error}). Give gates with no free parameters.") from None
    terms = pauli_sum(unitary, name).simplify(atol=0, rtol=0).sort()
    whole_number(f"The number of qubits of {name}", terms.num_qubits, maximum=MAX_QUBITS_UNITARY)
    matrix = terms.to_matrix()
    if (excess := abs(matrix.conj().T @ matrix - np.eye(len(matrix))).max()) > _UNITARY:
        raise InputError(
            f"{name} is not unitary: U†U is off by {excess:.1g}. Give entries to at least nine digits. For "
            "the Hermitian T of exp(−iθT), use Symmetry.from_generators."
        )
    return terms


def _are_roots_of_unity(values: Iterable[complex]) -> bool:
    turns = np.angle(list(values)) / (2 * np.pi)
    return all(abs(turn - Fraction(turn).limit_denominator(MAX_UNITARIES)) < _UNITARY for turn in turns)


def _of_finite_order(matrix: np.ndarray) -> np.ndarray:
    """`matrix`, without its global phase if only that keeps its powers from returning to the identity."""
    values = np.linalg.eigvals(matrix)
    return matrix if _are_roots_of_unity(values) else matrix / values[np.angle(values).argmin()]


def _closure(generators: list[SparsePauliOp]) -> tuple[list[np.ndarray], np.ndarray]:
    """All products, the identity first, and the (generators, order) positions of a generator times each.

    An element is known by what it makes of one random vector, which also puts the elements in order.
    """
    factors = [_of_finite_order(generator.to_matrix()) for generator in generators]
    vector = np.random.default_rng(0).normal(size=(len(factors[0]), 2)) @ [1, 1j]
    matrices, images, products = [np.eye(len(vector))], np.array([vector]), []
    for position, matrix in enumerate(matrices):  # The list grows until it is closed.
        for factor in factors:
            image = factor @ images[position]
            known = np.flatnonzero(abs(images - image).max(axis=1) < _SAME)
            products.append(known[0] if len(known) else len(matrices))
            if not len(known):
                matrices.append(factor @ matrix)
                images = np.vstack([images, image])
        if len(matrices) > MAX_UNITARIES:
            raise InputError(
                f"unitaries generate more than {MAX_UNITARIES} elements, the limit; the group may be "
                "infinite. For a continuous one use Symmetry.from_generators, and for permutations of the "
                "qubits Symmetry.from_permutations."
            )
    order = np.array([0, *(1 + np.argsort((images[1:] @ vector).real))])
    return [matrices[i] for i in order], np.argsort(order)[np.reshape(products, (len(order), -1))[order].T]
