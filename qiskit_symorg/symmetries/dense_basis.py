"""V ρ V† for density matrices, with the sector basis V as a few block-diagonal factors.

SciPy takes as long for three entries a row as BLAS does for dense blocks of twenty. So the sparse stages are
multiplied out until their blocks are of that size. The Schur transform of 10 qubits then has two factors.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

_MEAN_BLOCK = 32  # One more factor, with its sorting of rows, costs about this many products an entry.
_SMALLEST_BLOCK = 8  # BLAS takes longer over smaller blocks than over one that holds several of them.


class _Factor(NamedTuple):
    """For each precision, (count, size, size) stacks of diagonal blocks; and the rows to take afterwards."""

    stacks: dict[np.dtype, list[np.ndarray]]
    rows: np.ndarray


class DenseBasis:
    """The unitary V that takes the basis states in `order`, and then applies the sparse unitary `stages`.

    Attributes:
        order: The basis states as `rotate` wants them, in rows and columns alike.
    """

    def __init__(self, order: np.ndarray, stages: Sequence[sparse.csr_array]) -> None:
        self._is_real = not any(map(np.iscomplexobj, stages))
        types = [np.dtype(code) for code in ("fd" if self._is_real else "FD")]
        self._factors: list[_Factor] = []
        wanted = np.arange(len(order))
        for product in reversed(_multiplied_out(stages)):
            rows, columns, stacks = _block_diagonal(product)
            by_type = {own: [stack.astype(own) for stack in stacks] for own in types}
            self._factors.insert(0, _Factor(by_type, np.argsort(rows)[wanted]))
            wanted = columns
        self.order = order[wanted]

    @staticmethod
    def scratch(matrices: np.ndarray) -> np.ndarray:
        """Two stretches of memory for `rotate` to use again and again, as fresh pages are slow to get."""
        return np.empty((2, _padded(matrices.size)), np.result_type(matrices, np.complex64))

    def rotate(
        self, matrices: np.ndarray, spans: Sequence[slice], out: Sequence[np.ndarray], scratch: np.ndarray
    ) -> None:
        """Write each span of the columns of Re ± Im of V ρ V† to `out`, from (batches, 2ⁿ, 2ⁿ) Re ρ + Im ρ.

        The sign depends on V alone, and norms and traces cannot tell it. `matrices` may lie in `scratch[0]`.
        """
        if not self._factors:
            for span, own in zip(spans, out, strict=True):
                own[:] = matrices[..., span]
            return
        if not self._is_real:
            matrices = matrices - 1j * matrices.mT  # (1 − i) ρ, whose real part is Re ρ + Im ρ in any basis.
        longer = np.ndarray((*matrices.shape[:2], _padded(len(self.order))), matrices.dtype, scratch[0])
        adjoint = self._times(matrices, longer, scratch[1]).conj().mT
        for span, own in zip(spans, out, strict=True):
            if self._is_real:
                self._times(adjoint[..., span], own, scratch[1])
            else:
                own[:] = self._times(adjoint[..., span], np.empty_like(own, longer.dtype), scratch[1]).real

    def _times(self, columns: np.ndarray, out: np.ndarray, memory: np.ndarray) -> np.ndarray:
        """V times (batches, 2ⁿ, width) `columns`, in the first columns of `out`."""
        (batches, _, width), product = columns.shape, np.ndarray(out.shape, out.dtype, memory)
        for stacks, rows in self._factors:
            start = 0
            for stack in stacks[out.dtype]:
                count, size, _ = stack.shape
                span, shape = slice(start, start + count * size), (batches, count, size, width)
                np.matmul(stack, columns[:, span].reshape(shape), out=product[:, span, :width].reshape(shape))
                start = span.stop
            product.take(rows, axis=1, out=out, mode="wrap")  # The default mode would copy `out`.
            columns = out[..., :width]
        return columns


def _padded(length: int) -> int:
    """Long rows whose length is a power of two would evict each other from the cache."""
    return length + length // 64


def _multiplied_out(stages: Sequence[sparse.csr_array]) -> list[sparse.csr_array]:
    products = list(stages[:1])
    for stage in stages[1:]:
        labels, _ = _components(product := stage @ products[-1])
        if np.bincount(labels)[labels].mean() <= _MEAN_BLOCK:
            products[-1] = product
        else:
            products.append(stage)
    return products


def _components(unitary: sparse.csr_array) -> np.ndarray:
    """(2, size): the block that each row belongs to, and each column."""
    size = unitary.shape[0]
    links = np.ones(unitary.nnz), unitary.indices + size, np.pad(unitary.indptr, (0, size), "edge")
    return connected_components(sparse.csr_array(links, (2 * size, 2 * size)))[1].reshape(2, size)


def _block_diagonal(unitary: sparse.csr_array) -> tuple[np.ndarray, np.ndarray, list[np.ndarray]]:
    """Orders of the rows and of the columns that make it block-diagonal, and a stack for each size."""
    labels = _components(unitary)
    sizes = np.bincount(labels[0])
    rising = np.argsort(sizes, kind="stable")
    starts = (np.cumsum(sizes[rising]) - sizes[rising])[np.argsort(rising)]
    # Small blocks are joined, and a small matrix is one block.
    labels = starts[labels] // (_SMALLEST_BLOCK if unitary.shape[0] > _MEAN_BLOCK else _MEAN_BLOCK)
    sizes = np.bincount(labels[0])[labels]
    rows, columns = np.lexsort((labels, sizes))
    stacks, unitary = [], unitary.sorted_indices()  # Entries are then found by bisection.
    for size in np.unique(sizes):
        own = sizes[0, rows] == size
        places = np.broadcast_arrays(rows[own].reshape(-1, size, 1), columns[own].reshape(-1, 1, size))
        stacks.append(unitary[places[0].ravel(), places[1].ravel()].reshape(-1, size, size))
    return rows, columns, stacks
