"""The forms in which an operator on qubits can be given."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from qiskit.quantum_info import Operator, Pauli, SparseObservable, SparsePauliOp
from scipy.sparse import issparse

from qiskit_symorg.core.errors import finite_array

Symbolic = SparsePauliOp | SparseObservable | Pauli | str | Mapping
"""The forms that name their Pauli strings, and so need no matrix."""


def operator_matrix(operator: Any, name: str) -> np.ndarray:
    """The entries of an `Operator`, or of a dense or sparse matrix."""
    return finite_array(name, operator.toarray() if issparse(operator) else operator, complex)


def to_pauli_sum(operator: Any, name: str, rounding: float = 0.0) -> SparsePauliOp:
    """Convert with Qiskit, which raises its own errors. A matrix loses terms below `rounding` of its size."""
    if isinstance(operator, SparseObservable):
        return SparsePauliOp.from_sparse_observable(operator)
    if isinstance(operator, Mapping):
        return SparsePauliOp(list(operator), finite_array(name, list(operator.values()), complex))
    if isinstance(operator, Symbolic):
        return SparsePauliOp(operator)
    matrix = operator_matrix(operator, name)
    return SparsePauliOp.from_operator(
        Operator(matrix), atol=rounding * np.abs(matrix).max(initial=0), rtol=0
    )
