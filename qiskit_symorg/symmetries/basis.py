"""A sector basis as a product of sparse factors."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import TypeAlias

import numpy as np
from scipy import sparse

Factor: TypeAlias = sparse.csr_array | np.ndarray
"""A sparse unitary, or the rows to take, in order. It acts on as many of the lowest qubits as it spans."""

_SMALLEST_BLOCK = 1024  # Below this many rows, Python's loop over blocks costs more than their arithmetic.
_CACHE_BYTES = 2**19


class SectorBasis:
    """The unitary that applies `factors` in turn."""

    def __init__(self, num_qubits: int, factors: Sequence[Factor]) -> None:
        self.size = 2**num_qubits
        self.factors: list[Factor] = []
        for factor in factors:
            self._append(_widened(factor, min(self.size, _SMALLEST_BLOCK)))
        self.is_real = not any(np.iscomplexobj(factor) for factor in self.factors)

    def _append(self, factor: Factor) -> None:
        """Merge `factor` into the last one where that saves a pass over memory for little arithmetic."""
        if self.factors and self.factors[-1].shape[0] <= factor.shape[0] <= 2 * self.factors[-1].shape[0]:
            last = _widened(self.factors[-1], factor.shape[0])
            if isinstance(last, np.ndarray) and isinstance(factor, np.ndarray):
                self.factors[-1] = last[factor]
                return
            if _row_length(last) * _row_length(factor) <= max(4, _row_length(last), _row_length(factor)):
                self.factors[-1] = _as_matrix(factor) @ _as_matrix(last)
                return
        self.factors.append(factor)

    @cached_property
    def _single_precision(self) -> list[Factor]:
        return [
            f if isinstance(f, np.ndarray) else f.astype(np.complex64 if np.iscomplexobj(f) else np.float32)
            for f in self.factors
        ]

    def apply(self, columns: np.ndarray) -> np.ndarray:
        """Transform an array whose first axis holds the amplitudes."""
        dtype = np.result_type(columns, np.float32 if self.is_real else np.complex64)
        flat = np.ascontiguousarray(columns, dtype).reshape(self.size, -1)
        if self.is_real:
            flat = flat.view(flat.real.dtype)
        factors = self._single_precision if flat.real.dtype == np.float32 else self.factors
        width = max(_CACHE_BYTES // (min(self.size, _SMALLEST_BLOCK) * flat.itemsize), 1)
        if len(factors) == 1 or flat.shape[1] <= 4 * width:
            result = _transformed(factors, flat)
        else:
            result = np.empty_like(flat)
            for start in range(0, flat.shape[1], width):
                result[:, start : start + width] = _transformed(factors, flat[:, start : start + width])
        return result.view(dtype).reshape(columns.shape)

    def matrix(self) -> sparse.csr_array:
        """The factors multiplied out."""
        product = sparse.eye_array(self.size, format="csr")
        for factor in self.factors:
            product = _as_matrix(_widened(factor, self.size)) @ product
        return without_rounding(product)


def without_rounding(matrix: sparse.csr_array) -> sparse.csr_array:
    """Drop, in place, the entries that are zero but for rounding."""
    matrix.data[np.abs(matrix.data) < 1e-13] = 0
    matrix.eliminate_zeros()
    return matrix


def basis_states(num_qubits: int) -> np.ndarray:
    """Every basis state, as the integer whose bit q is qubit q."""
    return np.arange(2**num_qubits)


def moved_bits(states: np.ndarray, targets: Sequence[int]) -> np.ndarray:
    """The basis states that result when bit q goes to place `targets[q]`."""
    moved = np.zeros_like(states)
    for source, target in enumerate(targets):
        moved |= (states >> source & 1) << target
    return moved


def _transformed(factors: Sequence[Factor], columns: np.ndarray) -> np.ndarray:
    """Narrow factors finish one block of rows before they start the next, while it is in the cache."""
    start = 0
    while start < len(factors):
        factor, stop = factors[start], start + 1
        if factor.shape[0] == len(columns):
            columns = columns.take(factor, axis=0) if isinstance(factor, np.ndarray) else factor @ columns
        else:
            while stop < len(factors) and factors[stop].shape[0] < len(columns):
                stop += 1
            narrow = factors[start:stop]
            height = max(factor.shape[0] for factor in narrow)
            result = np.empty_like(columns)
            for row in range(0, len(columns), height):
                result[row : row + height] = _transformed(narrow, columns[row : row + height])
            columns = result
        start = stop
    return columns


def _widened(factor: Factor, size: int) -> Factor:
    """`factor` with the identity on higher qubits, if it has fewer than `size` rows."""
    copies = size // factor.shape[0]
    if copies <= 1:
        return factor
    if isinstance(factor, np.ndarray):
        return (np.arange(0, size, len(factor))[:, None] + factor).ravel()
    return sparse.kron(sparse.eye_array(copies), factor, format="csr")


def _as_matrix(factor: Factor) -> sparse.csr_array:
    if isinstance(factor, np.ndarray):
        return sparse.csr_array((np.ones(len(factor)), factor, np.arange(len(factor) + 1)))
    return factor


def _row_length(factor: Factor) -> float:
    return 1.0 if isinstance(factor, np.ndarray) else factor.nnz / factor.shape[0]
