"""The two kinds of generator: a sum of Pauli strings, and a permutation of the qubits."""

from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import numpy as np
from qiskit.quantum_info import SparsePauliOp
from scipy.sparse import csr_array

from qiskit_symorg.symmetries.basis import basis_states, moved_bits

ROUNDING = 1e-10
"""Relative to the largest coefficient, less than this is taken as an error of double-precision arithmetic."""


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


def commute(a: Generator, b: Generator) -> bool:
    if isinstance(a, QubitMap) and isinstance(b, QubitMap):
        return all(a.targets[b.targets[q]] == b.targets[a.targets[q]] for q in a.moved | b.moved)
    if isinstance(a, QubitMap):
        return commute(b, a)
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
    return not (difference / scale).simplify(atol=ROUNDING).coeffs.any()
