"""The two kinds of generator: a sum of Pauli strings, and a permutation of the qubits."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from qiskit.quantum_info import Operator, PauliList, SparsePauliOp
from scipy.sparse import csr_array, sparray, spmatrix

from qiskit_symorg.core.errors import InputError
from qiskit_symorg.core.operators import Symbolic
from qiskit_symorg.symmetries.basis import basis_states, moved_bits
from qiskit_symorg.symmetries.characters import count_cycles

ROUNDING = 1e-10
"""Relative to the largest coefficient, less than this is taken as an error of double-precision arithmetic."""

_ONE_OPERATOR = Symbolic | Operator | sparray | spmatrix


@dataclass(frozen=True)
class QubitMap:
    """A generator that moves the state of qubit q to qubit `targets[q]`."""

    targets: tuple[int, ...]

    @cached_property
    def moved(self) -> frozenset[int]:
        """The qubits that do not stay in place."""
        return frozenset(qubit for qubit, target in enumerate(self.targets) if qubit != target)


Generator: TypeAlias = SparsePauliOp | QubitMap


def generator_matrix(generator: Generator) -> csr_array:
    if isinstance(generator, QubitMap):
        states = basis_states(len(generator.targets))
        return csr_array((np.ones(len(states)), (moved_bits(states, generator.targets), states)))
    return csr_array(generator.to_matrix(sparse=True, force_serial=True))


def traceless_norm(generator: Generator) -> float:
    """‖T − Tr T/2ⁿ‖_F / 2^(n/2). A permutation of the qubits with c cycles has the trace 2^c."""
    if isinstance(generator, QubitMap):
        return float(np.sqrt(1 - 4.0 ** (count_cycles(generator.targets) - len(generator.targets))))
    return float(np.linalg.norm(generator.coeffs[(generator.paulis.x | generator.paulis.z).any(axis=1)]))


def checked_operators(
    operators: Any, name: str, check: Callable[[Any, str], SparsePauliOp]
) -> list[SparsePauliOp]:
    """A user's one operator or list of equally wide ones, each put through `check` with its own name."""
    if isinstance(operators, _ONE_OPERATOR) or (isinstance(operators, np.ndarray) and operators.ndim == 2):
        operators = [operators]
    if not isinstance(operators, Iterable) or not (given := list(operators)):
        raise InputError(f"{name} must be a list of operators, but is {operators!r}.")
    checked = [check(operator, f"{name}[{i}]") for i, operator in enumerate(given)]
    if len(widths := sorted({operator.num_qubits for operator in checked})) > 1:
        raise InputError(f"{name} have {widths} qubits. Give all the width of the whole circuit.")
    return checked


def stored_terms(operator: SparsePauliOp) -> list[list[Any]]:
    """The Hermitian part, in a JSON form that `SparsePauliOp.from_sparse_list` reads."""
    terms = operator.to_sparse_list()
    return [[paulis, qubits, float(value.real)] for paulis, qubits, value in terms if value.real]


def cut_to(operator: SparsePauliOp, qubits: Sequence[int]) -> SparsePauliOp:
    """Each string's letters on `qubits`, with I on those past the operator's width."""
    z, x = (
        np.pad(bits, ((0, 0), (0, max(qubits) + 1)))[:, qubits]
        for bits in (operator.paulis.z, operator.paulis.x)
    )
    return SparsePauliOp(PauliList.from_symplectic(z, x), operator.coeffs)


def hermitian_parts(operator: SparsePauliOp) -> list[SparsePauliOp]:
    """A and B of A + iB, unless they are 0. ‖L(A + iB)‖² = ‖L(A)‖² + ‖L(B)‖² for L = i[H, ·] or U†·U − 1."""
    parts = (operator.coeffs.real, operator.coeffs.imag)
    return [SparsePauliOp(operator.paulis[part != 0], part[part != 0]) for part in parts if part.any()]


def commute(a: Generator, b: Generator) -> bool:
    if isinstance(a, QubitMap) and isinstance(b, QubitMap):
        return all(a.targets[b.targets[q]] == b.targets[a.targets[q]] for q in a.moved | b.moved)
    if isinstance(a, QubitMap):
        return commute(b, a)
    scale = abs(a.coeffs).max() * (1 if isinstance(b, QubitMap) else abs(b.coeffs).max())
    return bool(commutator_norm(a, b) <= ROUNDING * scale)


def commutator_norm(a: SparsePauliOp, b: Generator) -> float:
    """‖[a, b]‖_F / 2^(n/2)."""
    if isinstance(b, QubitMap):
        difference = a.apply_layout(list(b.targets)) - a
    else:
        # Multiply only the pairs of strings that anticommute: for local terms, they are few.
        clashes = a.paulis.x.astype(float) @ b.paulis.z.T + a.paulis.z.astype(float) @ b.paulis.x.T
        left, right = np.nonzero(clashes % 2)
        if not len(left):
            return 0.0
        difference = SparsePauliOp(a.paulis[left].dot(b.paulis[right]), 2 * a.coeffs[left] * b.coeffs[right])
    return float(np.linalg.norm(difference.simplify(atol=0, rtol=0).coeffs))
