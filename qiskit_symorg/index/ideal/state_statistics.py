"""Sector statistics of state vectors and density matrices."""

from dataclasses import replace

import numpy as np
from scipy.linalg.blas import zherk

from qiskit_symorg.index.statistics import SectorStatistics
from qiskit_symorg.symmetries.base import Symmetry


def pure_statistics(
    symmetry: Symmetry, populations: np.ndarray, purities: np.ndarray | None
) -> SectorStatistics:
    return replace(SectorStatistics.exact(symmetry, populations, None, purities), pure=True)


def vector_statistics(states: np.ndarray, symmetry: Symmetry, with_purities: bool = True) -> SectorStatistics:
    """From (steps, 2ⁿ) state vectors."""
    steps = len(states)
    columns = symmetry.to_sector_basis(states.T)
    populations, purities = [], []
    for rows, multiplicity, _ in symmetry.sector_rows():
        parts = np.ascontiguousarray(columns[rows], complex)
        populations.append(np.einsum("it,it->t", *[parts.view(float)] * 2).reshape(steps, 2).sum(axis=1))
        if with_purities:
            purities.append(_gram_norm(parts.reshape(multiplicity, -1)) / steps**2)
    return pure_statistics(symmetry, np.transpose(populations), np.array(purities) if with_purities else None)


def matrix_statistics(states: np.ndarray, symmetry: Symmetry) -> SectorStatistics:
    """From (steps, 2ⁿ, 2ⁿ) density matrices."""
    starts = [rows.start for rows, _, _ in symmetry.sector_rows()]
    mean = np.zeros(states.shape[1:], complex)
    populations, blocks = [], []
    for state in states:
        turned = symmetry.to_sector_basis(symmetry.to_sector_basis(state).conj().T)
        populations.append(np.add.reduceat(turned.diagonal().real, starts))
        blocks.append(np.add.reduceat(np.add.reduceat(abs(turned) ** 2, starts, axis=0), starts, axis=1))
        mean += turned / len(states)
    purities = [np.linalg.norm(block) ** 2 for block in symmetry.multiplicity_blocks(mean)]
    return SectorStatistics.exact(symmetry, np.array(populations), np.array(blocks), np.array(purities))


def _gram_norm(matrix: np.ndarray) -> float:
    """‖A A†‖_F², which equals ‖A† A‖_F², from one triangle of the smaller of the two."""
    triangle = zherk(1.0, matrix.T, trans=0 if matrix.shape[1] < matrix.shape[0] else 2)
    return float(2 * np.linalg.norm(triangle) ** 2 - np.linalg.norm(triangle.diagonal()) ** 2)
