"""Hermitian generators: their checks, and the quickest way to their sectors."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from qiskit.quantum_info import SparsePauliOp

from qiskit_symorg.core.errors import InputError, whole_number
from qiskit_symorg.core.operators import hermitian_sum
from qiskit_symorg.symmetries.base import MAX_QUBITS, Symmetry
from qiskit_symorg.symmetries.generated.algebra import dense_sectors
from qiskit_symorg.symmetries.generated.charges import ChargeSectors
from qiskit_symorg.symmetries.generated.numeric import NumericSectors
from qiskit_symorg.symmetries.generators import ROUNDING, generator_matrix
from qiskit_symorg.symmetries.groups.su2 import SU2

MAX_QUBITS_NUMERIC = 10
"""Dense eigenproblems cost 8ⁿ: they take seconds at this width."""

Decomposition = Symmetry | ChargeSectors | NumericSectors


def checked_generator(operator: Any, name: str) -> SparsePauliOp:
    """`operator` as a sorted sum of distinct Pauli strings with real coefficients."""
    terms = hermitian_sum(operator, name)
    whole_number(f"The number of qubits of {name}", terms.num_qubits, maximum=MAX_QUBITS)
    return terms.sort()


def decomposed(generators: Sequence[SparsePauliOp]) -> Decomposition:
    num_qubits = generators[0].num_qubits
    if not any(generator.paulis.x.any() for generator in generators):
        return ChargeSectors.of_generators("z", generators)
    if not any(generator.paulis.z.any() for generator in generators):
        return ChargeSectors.of_generators("x", generators)
    if rotations := _as_su2(generators):
        return rotations
    if num_qubits > MAX_QUBITS_NUMERIC:
        raise InputError(
            f"generators act on {num_qubits} qubits, and their sectors must be computed numerically, which "
            f"is limited to {MAX_QUBITS_NUMERIC}. Charges made of Z alone or of X alone, and the named "
            f"groups, go up to {MAX_QUBITS:,}."
        )
    return dense_sectors(num_qubits, [generator_matrix(generator) for generator in generators])


def _as_su2(generators: Sequence[SparsePauliOp]) -> SU2 | None:
    """The SU2 whose total spin has `generators` as components along more than one direction, if any."""
    terms = [[term for term in generator.to_sparse_list() if term[0]] for generator in generators]
    if any(len(paulis) > 1 for generator in terms for paulis, _, _ in generator):
        return None
    fields = np.zeros((generators[0].num_qubits, len(generators), 3))
    for i, generator in enumerate(terms):
        for pauli, (qubit,), value in generator:
            fields[qubit, i, "XYZ".index(pauli)] = value.real
    fields /= np.abs(fields).max(axis=(0, 2), keepdims=True)
    qubits = np.flatnonzero(fields.any(axis=(1, 2)))
    if (
        np.ptp(fields[qubits], axis=0).max() < ROUNDING
        and np.linalg.matrix_rank(fields[qubits[0]], ROUNDING) > 1
    ):
        return SU2(len(fields), qubits)
    return None
