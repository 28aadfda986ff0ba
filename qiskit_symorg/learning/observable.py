"""A user's observable as a real sum of Pauli strings."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from qiskit.exceptions import QiskitError
from qiskit.quantum_info import Operator, SparseObservable, SparsePauliOp

from qiskit_symorg.core.errors import InputError, finite_array


def pauli_sum(observable: Any, num_qubits: int) -> SparsePauliOp:
    """Accept a Qiskit operator, a matrix, a Pauli label or {label: coefficient}, if it is Hermitian."""
    try:
        terms = _converted(observable)
    except (QiskitError, TypeError, ValueError) as error:
        raise InputError(
            f"observable cannot be read as an operator on qubits ({error}). Give a SparsePauliOp, "
            "a Pauli label such as 'IIIZ', {label: coefficient}, or a matrix."
        ) from None
    if terms.num_qubits != num_qubits:
        raise InputError(
            f"observable acts on {terms.num_qubits} qubits and the ansatz has {num_qubits}. Give it on all "
            "the logical qubits, with I where it does not act and with no layout applied."
        )
    coefficients = finite_array("observable's coefficients", terms.coeffs, complex)
    rounding = 1e-12 * np.abs(coefficients).max(initial=0.0)
    terms = SparsePauliOp(terms.paulis, coefficients).simplify(atol=rounding, rtol=0)
    worst = int(np.abs(terms.coeffs.imag).argmax())
    if abs(terms.coeffs[worst].imag) > 1e3 * rounding:
        raise InputError(
            f"observable is not Hermitian: {terms.paulis[worst]} has the coefficient "
            f"{terms.coeffs[worst]:.4g}. Give real coefficients, for example those of (O + O†)/2."
        )
    if not (terms.paulis.x | terms.paulis.z).any():
        raise InputError("observable is a multiple of the identity, so no weight changes it. Give another.")
    return SparsePauliOp(terms.paulis, terms.coeffs.real)


def _converted(observable: Any) -> SparsePauliOp:
    if isinstance(observable, SparseObservable):
        return SparsePauliOp.from_sparse_observable(observable)
    if isinstance(observable, Mapping):
        return SparsePauliOp.from_list([(str(label).upper(), value) for label, value in observable.items()])
    if isinstance(observable, Operator | np.ndarray):
        return SparsePauliOp.from_operator(Operator(observable), atol=0, rtol=0)
    return SparsePauliOp(observable.upper() if isinstance(observable, str) else observable)
