"""Operators on qubits, however they are given, as sums of Pauli strings."""

from collections.abc import Mapping
from typing import Any

from qiskit.exceptions import QiskitError
from qiskit.quantum_info import SparsePauliOp

from qiskit_symorg.core.errors import InputError, finite_array
from qiskit_symorg.core.operators import Symbolic, to_pauli_sum


def pauli_terms(operator: Any, name: str) -> SparsePauliOp:
    """Read a Qiskit operator, a matrix, a Pauli label or {label: coefficient}, with finite coefficients."""
    try:
        terms = _converted(operator, name)
    except (QiskitError, TypeError, ValueError) as error:
        raise InputError(
            f"{name} cannot be read as one operator on qubits ({error}). Give a SparsePauliOp, "
            "a Pauli label such as 'IIIZ', {label: coefficient}, or a matrix."
        ) from None
    return SparsePauliOp(terms.paulis, finite_array(f"{name}'s coefficients", terms.coeffs, complex))


def _converted(operator: Any, name: str) -> SparsePauliOp:
    """Labels may be in lower case, and an operator may come in a list of one."""
    if isinstance(operator, Mapping):
        return SparsePauliOp.from_list([(str(label).upper(), value) for label, value in operator.items()])
    # Qiskit's estimators read a list as one output for each entry, where SparsePauliOp would add them up.
    if isinstance(operator, list | tuple) and any(isinstance(entry, Symbolic) for entry in operator):
        if len(operator) > 1:
            raise TypeError("it is a list of operators; add them up, or choose one")
        return _converted(operator[0], name)
    return to_pauli_sum(operator.upper() if isinstance(operator, str) else operator, name)
