"""Sector overlaps of matrix-product states, at a cost that is polynomial in the qubits."""

import math
from collections.abc import Sequence

import numpy as np

from qiskit_symorg.core.plan import PAULI_AXES
from qiskit_symorg.core.progress import progress
from qiskit_symorg.core.readings import sphere_grid
from qiskit_symorg.symmetries.base import CountingRule

_ENTRIES_AT_ONCE = 2**15


def operations(sites: Sequence[np.ndarray], rule: CountingRule) -> float:
    """Roughly the multiplications for one overlap."""
    bonds = sum(left * right * max(left, right) for *_, left, right in (site.shape for site in sites))
    return len(_axes(rule)[1]) * rule.matrix.shape[1] * float(bonds)


def sector_overlaps(
    sites: Sequence[np.ndarray], bras: np.ndarray, kets: np.ndarray, rule: CountingRule
) -> np.ndarray:
    """(pairs, sectors): ⟨ψ_s|P_λ|ψ_t⟩ for the paired steps s in `bras` and t in `kets`."""
    axes, weights = _axes(rule)
    turns = _turns_to_z(axes)
    outcomes = np.zeros((len(bras), rule.matrix.shape[1]), complex)
    chunk = max(1, _ENTRIES_AT_ONCE // (outcomes.shape[1] * max(site.shape[-1] for site in sites) ** 2))
    total = len(bras) * len(weights)
    for start in progress(range(0, total, chunk), "Ideal populations"):
        pair, axis = np.divmod(np.arange(start, min(start + chunk, total)), len(weights))
        counted = _count_ones(sites, bras[pair], kets[pair], turns[axis], rule.groups)
        np.add.at(outcomes, pair, weights[axis, None] * counted)
    return (rule.matrix @ outcomes.T).T


def _axes(rule: CountingRule) -> tuple[np.ndarray, np.ndarray]:
    """The polar and azimuthal angles (axes, 2) that give the rule's average exactly, and their weights."""
    if rule.axis == "sphere":
        return sphere_grid(sum(map(len, rule.groups)))
    return PAULI_AXES[["xyz".index(rule.axis)]], np.ones(1)


def _turns_to_z(axes: np.ndarray) -> np.ndarray:
    cos, sin, phase = np.cos(axes[:, 0] / 2), np.sin(axes[:, 0] / 2), np.exp(-1j * axes[:, 1])
    return np.moveaxis(np.array([[cos, sin * phase], [-sin, cos * phase]]), 2, 0)


def _count_ones(
    sites: Sequence[np.ndarray],
    bras: np.ndarray,
    kets: np.ndarray,
    turns: np.ndarray,
    groups: Sequence[Sequence[int]],
) -> np.ndarray:
    """(batch, outcomes): each overlap, split by the number of ones in each group along its axis."""
    group_of = {qubit: number for number, group in enumerate(groups) for qubit in group}
    # Axes: the ones so far in each group, the batch, and the open bonds of the bra and the ket.
    left = np.ones((*[1] * len(groups), len(bras), 1, 1), complex)
    for qubit, site in enumerate(sites):
        bra, ket = (np.einsum("bos,bslr->oblr", turns, site[steps]) for steps in (bras, kets))
        if site.shape[2:] == (1, 1):
            zero, one = (left * factor for factor in bra.conj() * ket)
        else:
            zero, one = (bra[bit].conj().swapaxes(1, 2) @ left @ ket[bit] for bit in (0, 1))
        if qubit in group_of:
            zero, one = (part.swapaxes(0, group_of[qubit]) for part in (zero, one))
            zero[1:] += one[:-1]
            left = np.concatenate([zero, one[-1:]]).swapaxes(0, group_of[qubit])
        else:
            left = zero + one
    return left.reshape(math.prod(left.shape[:-3]), -1).T
