"""A sector basis as a product of sparse unitaries."""

from collections.abc import Sequence
from functools import cached_property
from typing import TypeAlias

import numpy as np
from scipy import sparse

from qiskit_symorg.symmetries.dense_basis import DenseBasis

Stage: TypeAlias = sparse.csr_array | np.ndarray
"""A sparse unitary, or the rows to take, in order. It acts on as many of the lowest qubits as it spans."""

BYTES_PER_ENTRY = 64
"""While a sparse stage is built, a complex number and its index are held about three times."""

_SMALLEST_BLOCK = 1024  # Below this many rows, Python's loop over blocks costs more than their arithmetic.
_CACHE_BYTES = 2**20  # A block and its image stay in the cache, and SciPy's loops over a row are long.
_CHEAP_ROW = 4  # A pass over memory takes about as long as this many products for each row.


class SectorBasis:
    """The unitary that applies `stages` in turn."""

    def __init__(self, num_qubits: int, stages: Sequence[Stage]) -> None:
        self.size = 2**num_qubits
        self.stages: list[Stage] = []
        for stage in stages:
            self._append(_widened(stage, min(self.size, _SMALLEST_BLOCK)))
        self.is_real = not any(np.iscomplexobj(stage) for stage in self.stages)

    def _append(self, stage: Stage) -> None:
        """Merge `stage` into the last one where that saves a pass over memory for little arithmetic."""
        if self.stages and self.stages[-1].shape[0] <= stage.shape[0] <= 2 * self.stages[-1].shape[0]:
            last = _widened(self.stages[-1], stage.shape[0])
            if isinstance(last, np.ndarray) and isinstance(stage, np.ndarray):
                self.stages[-1] = last[stage]
                return
            if _row_length(last) * _row_length(stage) <= max(
                _CHEAP_ROW, _row_length(last), _row_length(stage)
            ):
                self.stages[-1] = _as_matrix(stage) @ _as_matrix(last)
                return
        self.stages.append(stage)

    @cached_property
    def dense(self) -> DenseBasis:
        """The same unitary in the form that suits density matrices."""
        order, stages = np.arange(self.size), [_widened(stage, self.size) for stage in self.stages]
        if stages and isinstance(stages[0], np.ndarray):
            order, stages = stages[0], stages[1:]
        return DenseBasis(order, list(map(_as_matrix, stages)))

    @cached_property
    def _single_precision(self) -> list[Stage]:
        return [
            f if isinstance(f, np.ndarray) else f.astype(np.complex64 if np.iscomplexobj(f) else np.float32)
            for f in self.stages
        ]

    def apply(self, columns: np.ndarray) -> np.ndarray:
        """Transform an array whose first axis holds the amplitudes."""
        dtype = np.result_type(columns, np.float32 if self.is_real else np.complex64)
        flat = np.ascontiguousarray(columns, dtype).reshape(self.size, -1)
        if self.is_real:
            flat = flat.view(flat.real.dtype)
        stages = self._single_precision if flat.real.dtype == np.float32 else self.stages
        width = max(_CACHE_BYTES // (min(self.size, _SMALLEST_BLOCK) * flat.itemsize), 1)
        if len(stages) == 1 or flat.shape[1] <= 4 * width:
            result = _transformed(stages, flat)
        else:
            result = np.empty_like(flat)
            for start in range(0, flat.shape[1], width):
                result[:, start : start + width] = _transformed(stages, flat[:, start : start + width])
        return result.view(dtype).reshape(columns.shape)

    def matrix(self) -> sparse.csr_array:
        """The stages multiplied out."""
        product = sparse.eye_array(self.size, format="csr")
        for stage in self.stages:
            product = _as_matrix(_widened(stage, self.size)) @ product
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


def _transformed(stages: Sequence[Stage], columns: np.ndarray) -> np.ndarray:
    """Narrow stages finish one block of rows before they start the next, while it is in the cache."""
    start = 0
    while start < len(stages):
        stage, stop = stages[start], start + 1
        if stage.shape[0] == len(columns):
            columns = columns.take(stage, axis=0) if isinstance(stage, np.ndarray) else stage @ columns
        else:
            while stop < len(stages) and stages[stop].shape[0] < len(columns):
                stop += 1
            narrow = stages[start:stop]
            height = max(stage.shape[0] for stage in narrow)
            result = np.empty_like(columns)
            for row in range(0, len(columns), height):
                result[row : row + height] = _transformed(narrow, columns[row : row + height])
            columns = result
        start = stop
    return columns


def _widened(stage: Stage, size: int) -> Stage:
    """`stage` with the identity on higher qubits, if it has fewer than `size` rows."""
    copies = size // stage.shape[0]
    if copies <= 1:
        return stage
    if isinstance(stage, np.ndarray):
        return (np.arange(0, size, len(stage))[:, None] + stage).ravel()
    return sparse.kron(sparse.eye_array(copies), stage, format="csr")


def _as_matrix(stage: Stage) -> sparse.csr_array:
    if isinstance(stage, np.ndarray):
        return sparse.csr_array((np.ones(len(stage)), stage, np.arange(len(stage) + 1)))
    return stage


def _row_length(stage: Stage) -> float:
    return 1.0 if isinstance(stage, np.ndarray) else stage.nnz / stage.shape[0]
