"""Moved to core/operators.py."""

from qiskit_symorg.core.operators import pauli_sum as pauli_terms

__all__ = ["pauli_terms"]
