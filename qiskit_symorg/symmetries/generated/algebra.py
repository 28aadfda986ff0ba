"""The sectors of any Hermitian generators, from their dense matrices.

The space is cut into eigenspaces of random elements of the generators' algebra until each piece is one
copy of a multiplicity space. The pieces that the generators connect form a sector. The outcome is
accepted only when every generator has taken the form ⊕ I ⊗ t_λ.
"""

from collections.abc import Hashable, Sequence

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import breadth_first_order, connected_components

from qiskit_symorg.core.errors import InputError
from qiskit_symorg.symmetries.base import Sector
from qiskit_symorg.symmetries.basis import without_rounding
from qiskit_symorg.symmetries.generated.numeric import NumericSectors

SAME_EIGENVALUE = 1e-9
"""Relative to a generator's size. It is above the 10⁻¹⁶ / `_CLEAR_GAP` to which eigenvectors are known."""

_ROUNDS = 8  # Each doubles the phases of the random element, to widen gaps that the last left too narrow.
_CLEAR_GAP = 1e-4  # Cuts at narrower gaps would give inexact vectors, so they wait for a later round.


def eigenvalue_label(value: float, scale: float) -> float:
    """An eigenvalue without its rounding error, as an int where it is one."""
    rounded = round(float(value), 10 - int(np.ceil(np.log10(scale))))
    return int(rounded) if rounded.is_integer() else rounded


def dense_sectors(num_qubits: int, generators: Sequence[sparse.csr_array]) -> NumericSectors:
    scales = [abs(generator).sum(axis=1).max() for generator in generators]
    scaled = [generator / scale for generator, scale in zip(generators, scales, strict=True)]
    rng = np.random.default_rng(0)  # The same generators must always give the same basis.
    element = np.eye(2**num_qubits)
    pieces = _cut([element], scaled[0])
    for turn in range(_ROUNDS):
        if copies := _aligned(pieces, scaled):
            return _sectors(num_qubits, copies, scaled, scales)
        for _ in range(2):
            values, vectors = np.linalg.eigh(sum(rng.normal() * generator.toarray() for generator in scaled))
            element = (vectors * np.exp(4j * 2**turn * values)) @ (vectors.conj().T @ element)
        rotated = element * np.exp(2j * np.pi * rng.random())
        pieces = _cut(pieces, rotated + rotated.conj().T)
    raise InputError(
        "generators have eigenvalues that are too close to tell equal from different. Give exact "
        "coefficients, or leave out terms that are meant to be 0."
    )


def _cut(pieces: Sequence[np.ndarray], hermitian: np.ndarray | sparse.csr_array) -> list[np.ndarray]:
    """Split each set of orthonormal columns by the eigenvalues of `hermitian` within it."""
    result = []
    for piece in pieces:
        values, vectors = np.linalg.eigh(piece.conj().T @ (hermitian @ piece))
        cuts = np.flatnonzero(np.diff(values) > _CLEAR_GAP) + 1
        result += np.split(piece @ vectors, cuts, axis=1) if len(cuts) else [piece]
    return result


def _aligned(pieces: Sequence[np.ndarray], generators: Sequence[sparse.csr_array]) -> list[np.ndarray] | None:
    """The kets (2ⁿ, d, r) of each sector, or `None` if `pieces` are still too coarse."""
    columns = np.concatenate(pieces, axis=1)
    starts = np.cumsum([0, *(piece.shape[1] for piece in pieces[:-1])])
    strengths = np.array([np.abs(columns.conj().T @ (generator @ columns)) for generator in generators])
    strengths = np.maximum.reduceat(np.maximum.reduceat(strengths, starts, axis=1), starts, axis=2)
    links = sparse.csr_array(strengths.max(axis=0) > SAME_EIGENVALUE)
    _, sector_of = connected_components(links, directed=False)
    sectors = []
    for root in np.unique(sector_of, return_index=True)[1]:
        order, parents = breadth_first_order(links, root, directed=False)
        copies = {root: pieces[root]}
        for child in order[1:]:
            if pieces[child].shape != pieces[root].shape:
                return None
            generator = generators[int(strengths[:, child, parents[child]].argmax())]
            left, _, right = np.linalg.svd(pieces[child].conj().T @ (generator @ copies[parents[child]]))
            copies[child] = pieces[child] @ (left @ right)
        kets = np.stack(list(copies.values()), axis=2)
        flat = kets.reshape(len(kets), -1)
        for generator in generators:
            expected = kets.reshape(-1, len(copies)) @ _irrep(kets, generator)
            if np.abs(generator @ flat - expected.reshape(flat.shape)).max() > SAME_EIGENVALUE:
                return None
        sectors.append(kets)
    return sectors


def _irrep(kets: np.ndarray, generator: sparse.csr_array) -> np.ndarray:
    return kets[:, 0].conj().T @ (generator @ kets[:, 0])


def _sectors(
    num_qubits: int, copies: list[np.ndarray], generators: Sequence[sparse.csr_array], scales: Sequence[float]
) -> NumericSectors:
    def signature(kets: np.ndarray) -> tuple[float, ...]:
        """The irrep's dimension, each generator's mean eigenvalue in it, then their norms."""
        irreps = [_irrep(kets, generator) for generator in generators]
        means = [
            eigenvalue_label(scale * np.diag(irrep).real.mean(), scale)
            for irrep, scale in zip(irreps, scales, strict=True)
        ]
        return (kets.shape[2], *means, *(round(float(np.linalg.norm(irrep)), 8) for irrep in irreps))

    copies.sort(key=signature)
    labels: Sequence[Hashable] = range(len(copies))
    if copies[-1].shape[2] == 1:
        eigenvalues = [signature(kets)[1 : 1 + len(generators)] for kets in copies]
        labels = eigenvalues if len(generators) > 1 else [value for (value,) in eigenvalues]
    bras = np.concatenate([kets.reshape(len(kets), -1) for kets in copies], axis=1).conj().T
    sectors = [Sector(label, *kets.shape[1:]) for label, kets in zip(labels, copies, strict=True)]
    return NumericSectors(num_qubits, sectors, [without_rounding(sparse.csr_array(np.real_if_close(bras)))])
