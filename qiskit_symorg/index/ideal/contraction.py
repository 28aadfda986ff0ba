"""Sector overlaps of matrix-product states, at a cost that is polynomial in the qubits."""

from collections.abc import Sequence

import numpy as np

from qiskit_symorg.core.plan import PAULI_AXES
from qiskit_symorg.core.progress import progress
from qiskit_symorg.core.readings import sphere_grid
from qiskit_symorg.symmetries.base import CountingRule
from qiskit_symorg.symmetries.counting import Tally

_ENTRIES_AT_ONCE = 2**15  # Stays within the processor's cache.
# The sites still to come have norm 1, so a million such values add up to no more than rounding. A basis state
# reaches few outcomes through a shallow circuit, and the others then cost nothing.
_NEGLIGIBLE = 1e-20
_FIRST_DEGREE = 8  # Of the rule on the sphere. Below it, two rules have too few axes to tell that they agree.
_SETTLED = 1e-5  # A change in the populations that no feasible number of shots would resolve.


def operations(sites: Sequence[np.ndarray], rule: CountingRule, degree: int | None = None) -> float:
    """Roughly the multiplications for one overlap."""
    bonds = sum(left * right * max(left, right) for *_, left, right in (site.shape for site in sites))
    return len(_axes(rule, degree)[1]) * rule.tally.entries * float(bonds)


def entangled_populations(
    sites: Sequence[np.ndarray], rule: CountingRule, most_work: float
) -> np.ndarray | None:
    """(steps, sectors): ⟨ψ|P_λ|ψ⟩, or `None` if one pass over the steps takes more than `most_work`."""
    steps = np.arange(len(sites[0]))
    if rule.axis != "sphere":
        affordable = len(steps) * operations(sites, rule) <= most_work
        return sector_overlaps(sites, steps, steps, rule).real if affordable else None
    rows = []
    for step in steps[:, None]:
        if (row := _spin_populations(sites, step, rule, most_work / len(steps))) is None:
            return None
        rows.append(row)
    return np.concatenate(rows)


def _spin_populations(
    sites: Sequence[np.ndarray], step: np.ndarray, rule: CountingRule, most_work: float
) -> np.ndarray | None:
    """Total spins need a mean over all axes, for which a quadrature of degree n is exact.

    But the counts of a state with short-range correlations change smoothly with the axis, so a far lower
    degree mostly does. It is raised by half until the populations settle.
    """
    exact, degree, last = len(rule.tally.qubits), _FIRST_DEGREE, None
    while True:
        degree = exact if 3 * degree > 2 * exact else degree  # where the next one would be exact anyway
        if operations(sites, rule, degree) > most_work:
            return None
        populations = sector_overlaps(sites, step, step, rule, degree).real
        if degree == exact or (last is not None and abs(populations - last).max() < _SETTLED):
            return populations
        degree, last = degree * 3 // 2, populations


def sector_overlaps(
    sites: Sequence[np.ndarray],
    bras: np.ndarray,
    kets: np.ndarray,
    rule: CountingRule,
    degree: int | None = None,
) -> np.ndarray:
    """(pairs, sectors): ⟨ψ_s|P_λ|ψ_t⟩ for the paired steps s in `bras` and t in `kets`.

    The sites are in the order of the rule's tally, and then come any ancillas. A mean over the sphere is
    exact, unless a lower `degree` is given for its quadrature.
    """
    axes, weights = _axes(rule, degree)
    turns = _turns_to_z(axes)
    outcomes = np.zeros((len(bras), rule.matrix.shape[1]), complex)
    entries = rule.tally.entries * max(site.shape[-1] for site in sites) ** 2
    chunk = max(1, _ENTRIES_AT_ONCE // entries)
    total = len(bras) * len(weights)
    for start in progress(range(0, total, chunk), "Ideal populations"):
        pair, axis = np.divmod(np.arange(start, min(start + chunk, total)), len(weights))
        counted = _by_outcome(sites, bras[pair], kets[pair], turns[axis], rule.tally)
        np.add.at(outcomes, pair, weights[axis, None] * counted)
    return (rule.matrix @ outcomes.T).T


def _axes(rule: CountingRule, degree: int | None) -> tuple[np.ndarray, np.ndarray]:
    """The polar and azimuthal angles (axes, 2) of the rule's average, and their weights."""
    if rule.axis == "sphere":
        # Opposite axes give mirrored counts, which the rule treats alike, so one hemisphere will do.
        axes, weights = sphere_grid(degree or len(rule.tally.qubits))
        weights = weights * (1 + np.sign(np.cos(axes[:, 0]).round(12)))
        return axes[weights > 0], weights[weights > 0]
    return PAULI_AXES[["xyz".index(rule.axis)]], np.ones(1)


def _turns_to_z(axes: np.ndarray) -> np.ndarray:
    cos, sin, phase = np.cos(axes[:, 0] / 2), np.sin(axes[:, 0] / 2), np.exp(-1j * axes[:, 1])
    return np.moveaxis(np.array([[cos, sin * phase], [-sin, cos * phase]]), 2, 0)


def _by_outcome(
    sites: Sequence[np.ndarray], bras: np.ndarray, kets: np.ndarray, turns: np.ndarray, tally: Tally
) -> np.ndarray:
    """(batch, outcomes): each overlap, split by the tally's outcome along its axis."""
    site_of = dict(zip(tally.order, sites, strict=False))

    def branch(site: np.ndarray, left: np.ndarray) -> list[np.ndarray]:
        # The last axes are the batch, and the open bonds of the bra and the ket.
        bra, ket = (np.einsum("bos,bslr->oblr", turns, site[steps]) for steps in (bras, kets))
        if site.shape[2:] == (1, 1):
            return [left * factor for factor in bra.conj() * ket]
        return [_sandwich(bra[bit], left, ket[bit]) for bit in (0, 1)]

    start = np.ones((len(bras), 1, 1), complex)
    left = tally.walk(start, lambda qubit, left: branch(site_of[qubit], left), _NEGLIGIBLE)
    for ancilla in sites[tally.num_qubits :]:
        left = np.add(*branch(ancilla, left))
    return left[..., 0, 0].T


def _sandwich(bra: np.ndarray, left: np.ndarray, ket: np.ndarray) -> np.ndarray:
    """bra† left ket for (…, batch, bond, bond) `left`, in two long products rather than many tiny ones."""
    batch, bond, onward = ket.shape
    half = np.moveaxis(left, -3, 0).reshape(batch, -1, bond) @ ket
    whole = half.reshape(batch, -1, bond, onward).swapaxes(2, 3).reshape(batch, -1, bond) @ bra.conj()
    return np.moveaxis(whole.reshape(batch, *left.shape[:-3], onward, onward).swapaxes(-1, -2), 0, -3)
