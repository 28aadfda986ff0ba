"""Operators on qubits, however they are given, as sums of Pauli strings."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
from qiskit.exceptions import QiskitError
from qiskit.quantum_info import Operator, Pauli, SparseObservable, SparsePauliOp
from scipy.sparse import issparse

from qiskit_symorg.core.errors import InputError, finite_array

Symbolic = SparsePauliOp | SparseObservable | Pauli | str | Mapping
"""The forms that name their Pauli strings, and so need no matrix."""

_ROUNDING = 1e-12
"""Relative to the largest term. Decomposing a matrix in double precision leaves smaller terms than this."""
_PLACED_LETTERS = re.compile(r"(?:[IXYZ]_?\d+[\s,]*)+")


def pauli_sum(operator: Any, name: str, num_qubits: int | None = None) -> SparsePauliOp:
    """Σ c_P P from a Qiskit operator, a matrix, a Pauli label or {label: c_P}.

    Labels may be in any letter case. Where `num_qubits` is given, the operator must have that width,
    and a label may name its qubits, as "X0 Z3" and {0: "X", 3: "Z"} do.
    """
    try:
        terms = _converted(operator, name, num_qubits)
    except (QiskitError, TypeError, ValueError) as error:
        label = f"of {num_qubits} letters" if num_qubits else "such as 'IIIZ'"
        raise InputError(
            f"{name} is not an operator on qubits ({error}). Give a Pauli label {label}, "
            "{label: coefficient}, a SparsePauliOp or a matrix."
        ) from None
    if num_qubits not in (None, terms.num_qubits):
        raise InputError(
            f"{name} acts on {terms.num_qubits} qubits and the ansatz has {num_qubits}. Give it on all "
            f"the logical qubits, with no layout applied: {num_qubits} letters, with I where it does not act."
        )
    return SparsePauliOp(terms.paulis, finite_array(f"{name}'s coefficients", terms.coeffs, complex))


def hermitian_sum(operator: Any, name: str, num_qubits: int | None = None) -> SparsePauliOp:
    """The `pauli_sum` of an observable or a generator: distinct strings, not all I, with real c_P."""
    terms = pauli_sum(operator, name, num_qubits)
    rounding = _ROUNDING * np.abs(terms.coeffs).max(initial=0.0)
    terms = terms.simplify(atol=rounding, rtol=0)
    worst = int(np.abs(terms.coeffs.imag).argmax())
    # Merging equal strings adds up their rounding errors.
    if abs(terms.coeffs[worst].imag) > 100 * rounding:
        raise InputError(
            f"{name} is not Hermitian: {terms.paulis[worst]} has the coefficient "
            f"{terms.coeffs[worst]:.4g}. For a unitary exp(−iθT) give T; the Hermitian parts of any other "
            "operator A are (A + A†)/2 and (A − A†)/2i."
        )
    if not (terms.paulis.x | terms.paulis.z).any():
        raise InputError(f"{name} is a multiple of the identity, which tells no states apart. Give another.")
    return SparsePauliOp(terms.paulis, terms.coeffs.real)


def pauli_label(operator: Any, name: str, num_qubits: int) -> str:
    """The label of one Pauli string other than the identity, without its phase."""
    terms = pauli_sum(operator, name, num_qubits)
    advice = f'Give a Pauli label of {num_qubits} letters, or a letter and its qubit, such as "X0".'
    if len(terms) != 1 or not np.isclose(abs(terms.coeffs[0]), 1):
        raise InputError(f"{name} is {operator!r}, which is not one Pauli string. {advice}")
    if set(label := terms.paulis[0].to_label()) == {"I"}:
        raise InputError(f"{name} is the identity, which disturbs nothing. {advice}")
    return label


def operator_matrix(operator: Any, name: str) -> np.ndarray:
    """The entries of an `Operator`, or of a dense or sparse matrix."""
    return finite_array(name, operator.toarray() if issparse(operator) else operator, complex)


def _converted(operator: Any, name: str, num_qubits: int | None) -> SparsePauliOp:
    # Qiskit's estimators read a list as one output for each entry, where SparsePauliOp would add them up.
    if isinstance(operator, list | tuple) and any(isinstance(entry, Symbolic) for entry in operator):
        if len(operator) > 1:
            raise TypeError("it is a list of operators; add them up, or choose one")
        (operator,) = operator
    if isinstance(operator, Mapping) and all(isinstance(letter, str) for letter in operator.values()):
        operator = " ".join(f"{letter}{qubit}" for qubit, letter in operator.items())
    if isinstance(operator, str):
        operator = {operator: 1}
    if isinstance(operator, Mapping):
        strings = [_pauli_string(label, num_qubits) for label in operator]
        return SparsePauliOp(strings, finite_array(name, list(operator.values()), complex))
    if isinstance(operator, SparseObservable):
        return SparsePauliOp.from_sparse_observable(operator)
    if isinstance(operator, Symbolic):
        return SparsePauliOp(operator)
    matrix = operator_matrix(operator, name)
    rounding = _ROUNDING * np.abs(matrix).max(initial=0)
    return SparsePauliOp.from_operator(Operator(matrix), atol=rounding, rtol=0)


def _pauli_string(label: Any, num_qubits: int | None) -> Pauli:
    if not isinstance(label, str):
        return Pauli(label)
    text = label.strip()
    # Qiskit writes the phase of iY as a small i, which only a label in capitals tells from the identity.
    if not re.fullmatch(r"[+-]?i[IXYZ]+", text) or len(text.lstrip("+-")) == num_qubits:
        text = text.upper()
    sign, letters = text[: text.startswith(("+", "-"))], text.lstrip("+-")
    if num_qubits and _PLACED_LETTERS.fullmatch(letters):
        placed = [(int(qubit), letter) for letter, qubit in re.findall(r"([IXYZ])_?(\d+)", letters)]
        by_qubit = dict(placed)
        if len(by_qubit) < len(placed) or max(by_qubit) >= num_qubits:
            raise ValueError(f"{label!r} must name qubits from 0 to {num_qubits - 1}, each once")
        text = sign + "".join(by_qubit.get(qubit, "I") for qubit in reversed(range(num_qubits)))
    if not text:
        raise ValueError("the label is empty")
    return Pauli(text)
