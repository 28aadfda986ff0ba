"""The joint sectors of commuting groups, from their sector bases.

A group that commutes with another acts only on the other's multiplicity spaces, so it splits each
of them further. All of this is sparse, and only small blocks are ever diagonalised.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from qiskit_symorg.core.errors import InputError
from qiskit_symorg.symmetries.base import Sector, Symmetry
from qiskit_symorg.symmetries.basis import without_rounding
from qiskit_symorg.symmetries.generated.numeric import NumericSectors

# The bases are multiplied out: up to n 2ⁿ entries if all are sparse, and about 4ⁿ/√n for total spins.
MAX_QUBITS_SPARSE = 16
MAX_QUBITS_DENSE = 12


class _Part(NamedTuple):
    """A joint sector: its position in each factor so far, and its rows in the first factor's basis."""

    positions: dict[int, int]
    irrep_dimension: int
    bras: sparse.csr_array


def joint_sectors(groups: Sequence[Symmetry]) -> NumericSectors:
    num_qubits = groups[0].num_qubits
    limit = MAX_QUBITS_SPARSE if all(group.has_sparse_basis for group in groups) else MAX_QUBITS_DENSE
    if num_qubits > limit:
        raise InputError(
            f"The sectors of {' * '.join(map(repr, groups))} are computed numerically, which is limited to "
            f"{limit} qubits. Score each factor alone, or use fewer qubits."
        )
    matrices = [group.basis.matrix() for group in groups]
    # Starting from the densest basis leaves the least to diagonalise.
    first, *later = sorted(range(len(groups)), key=lambda i: -matrices[i].nnz)
    identity = sparse.eye_array(2**num_qubits, format="csr")
    parts = [
        _Part({first: i}, size, identity[rows])
        for i, (rows, _, size) in enumerate(groups[first].sector_rows())
    ]
    for factor in later:
        parts = [
            piece
            for part in parts
            for piece in _split(part, matrices[first], factor, groups[factor], matrices[factor])
        ]
    parts.sort(key=lambda part: sorted(part.positions.items()))
    sectors = [
        Sector(
            tuple(group.labels[part.positions[i]] for i, group in enumerate(groups)),
            part.bras.shape[0] // part.irrep_dimension,
            part.irrep_dimension,
        )
        for part in parts
    ]
    last_stage = sparse.vstack([part.bras for part in parts], format="csr")
    result = NumericSectors(num_qubits, sectors, [*groups[first].basis.stages, last_stage])
    for i, group in enumerate(groups):
        if group.counting_rule and [part.positions[i] for part in parts] == list(range(len(group.labels))):
            result.counting_rule = group.counting_rule
    return result


def _split(
    part: _Part, first_basis: sparse.csr_array, factor: int, group: Symmetry, basis: sparse.csr_array
) -> Iterator[_Part]:
    old_size = part.irrep_dimension
    # (rows of `basis`, multiplicity of `part`), on one copy of that multiplicity space.
    overlaps = without_rounding(basis @ (part.bras[::old_size] @ first_basis).conj().T.tocsr())
    for position, (rows, _, size) in enumerate(group.sector_rows()):
        overlap = overlaps[rows]
        if not overlap.nnz:
            continue
        leading = overlap[::size]
        shared = _range_of(without_rounding(leading.conj().T.tocsr() @ leading))
        if shared.shape[0]:
            # Carry the shared space from the irrep's first vector to each of its others.
            bras = _times_identity(shared @ leading.conj().T, size) @ overlap
            bras = without_rounding(_times_identity(bras, old_size) @ part.bras)
            yield _Part({**part.positions, factor: position}, size * old_size, bras)


def _times_identity(matrix: sparse.csr_array, size: int) -> sparse.csr_array:
    if size == 1:
        return matrix.sorted_indices()
    return sparse.kron(matrix, sparse.eye_array(size), format="csr")


def _range_of(projector: sparse.csr_array) -> sparse.csr_array:
    """Orthonormal bras that span a projector's range. Its diagonal blocks are solved by size, together."""
    _, block_of = connected_components(abs(projector), directed=False)
    order = np.argsort(block_of, kind="stable")
    sizes = np.bincount(block_of)[block_of[order]]
    parts = []
    for size in np.unique(sizes):
        members = order[sizes == size].reshape(-1, size)
        rows, columns = np.broadcast_arrays(members[:, :, None], members[:, None, :])
        values, vectors = np.linalg.eigh(projector[rows.ravel(), columns.ravel()].reshape(rows.shape))
        block, which = np.nonzero(values > 0.5)
        entries = (
            vectors[block, :, which].conj().ravel(),
            members[block].ravel(),
            size * np.arange(len(block) + 1),
        )
        parts.append(sparse.csr_array(entries, shape=(len(block), projector.shape[0])))
    return sparse.vstack(parts, format="csr")
