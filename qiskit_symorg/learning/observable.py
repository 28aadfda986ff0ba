"""A user's observable as a real sum of Pauli strings."""

from typing import Any

import numpy as np
from qiskit.quantum_info import SparsePauliOp

from qiskit_symorg.circuits.operators import pauli_terms
from qiskit_symorg.core.errors import InputError


def pauli_sum(observable: Any, num_qubits: int) -> SparsePauliOp:
    """Accept a Qiskit operator, a matrix, a Pauli label or {label: coefficient}, if it is Hermitian."""
    terms = pauli_terms(observable, "observable")
    if terms.num_qubits != num_qubits:
        raise InputError(
            f"observable acts on {terms.num_qubits} qubits and the ansatz has {num_qubits}. Give it on all "
            "the logical qubits, with I where it does not act and with no layout applied."
        )
    rounding = 1e-12 * np.abs(terms.coeffs).max(initial=0.0)
    terms = terms.simplify(atol=rounding, rtol=0)
    worst = int(np.abs(terms.coeffs.imag).argmax())
    if abs(terms.coeffs[worst].imag) > 1e3 * rounding:
        raise InputError(
            f"observable is not Hermitian: {terms.paulis[worst]} has the coefficient "
            f"{terms.coeffs[worst]:.4g}. Give real coefficients, for example those of (O + O†)/2."
        )
    if not (terms.paulis.x | terms.paulis.z).any():
        raise InputError("observable is a multiple of the identity, so no weight changes it. Give another.")
    return SparsePauliOp(terms.paulis, terms.coeffs.real)
