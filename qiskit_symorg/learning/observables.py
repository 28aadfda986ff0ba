"""A model's observables: one operator, or a list with one for each output."""

from typing import Any

import numpy as np
from qiskit.quantum_info import Operator, PauliList, SparsePauliOp
from scipy.sparse import issparse

from qiskit_symorg.core.errors import InputError
from qiskit_symorg.core.operators import Symbolic, hermitian_sum, pauli_sum


def are_several(observables: Any) -> bool:
    """Whether this is a list of operators, and not one matrix as a list of rows."""
    if not isinstance(observables, list | tuple | np.ndarray):
        return isinstance(observables, PauliList)
    return len(observables) == 0 or _is_operator(observables[0])


def checked_observables(observables: Any, num_qubits: int) -> list[SparsePauliOp]:
    """Some of several may be constant, such as the probability of a class that no outcome stands for."""
    if not are_several(observables):
        return [hermitian_sum(observables, "observable", num_qubits)]
    checked = []
    for number, observable in enumerate(observables):
        terms = pauli_sum(observable, name := f"observable[{number}]", num_qubits)
        checked.append(terms.simplify() if _is_constant(terms) else hermitian_sum(terms, name, num_qubits))
    if all(map(_is_constant, checked)):
        raise InputError(
            "observable lists no operator but multiples of the identity. Give at least one other."
        )
    return checked


def output_range(observable: SparsePauliOp) -> tuple[float, float]:
    """The middle and the half-width of a range that holds its eigenvalues."""
    constant = ~(observable.paulis.x | observable.paulis.z).any(axis=1)
    return observable.coeffs[constant].real.sum(), np.abs(observable.coeffs[~constant]).sum()


def _is_operator(entry: Any) -> bool:
    if isinstance(entry, Symbolic | Operator) or issparse(entry):
        return True
    return isinstance(entry, list | tuple | np.ndarray) and len(entry) > 0 and np.ndim(entry[0]) == 1


def _is_constant(terms: SparsePauliOp) -> bool:
    return not output_range(terms)[1] and not terms.coeffs.imag.any()
