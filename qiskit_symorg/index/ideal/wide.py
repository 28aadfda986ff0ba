"""Ideal sector statistics without state vectors: closed forms, else matrix-product states."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from qiskit import QuantumCircuit

from qiskit_symorg.circuits.segment import Segment, by_ansatz
from qiskit_symorg.index.defect.defect import is_equivariant
from qiskit_symorg.index.ideal.contraction import entangled_populations, operations, sector_overlaps
from qiskit_symorg.index.ideal.coupling import spin_blocks
from qiskit_symorg.index.ideal.state_statistics import pure_statistics
from qiskit_symorg.index.statistics import SectorStatistics
from qiskit_symorg.simulation.mps import MAX_BOND, product_states, simulated_states
from qiskit_symorg.symmetries.base import CountingRule, Symmetry
from qiskit_symorg.symmetries.groups.permutation import Permutation

# Limits on multiplications, of a few minutes for populations and a few seconds for purities.
_POPULATION_WORK = 10**11
_PURITY_WORK = 10**9
# That of two layers of two-qubit gates on a ring, for a guess at the cost before the states are known.
_TYPICAL_BOND = 16

_EQUIVARIANT = "The ideal populations are those of the inputs, which an equivariant ansatz keeps."
_NO_PURITIES = "The ideal D_mult is not available at this size, so the ideal Ψ_G is given as a range."


def wide_statistics(
    segments: Sequence[Segment],
    symmetry: Symmetry,
    *,
    simulate: bool,
    with_purities: bool,
    equivariant: bool = False,
) -> SectorStatistics | None:
    """The statistics, or `None` where they are out of reach. Without `simulate`, from closed forms alone.

    `equivariant` says that the ansatz is known to be so, which spares the test.
    """
    rule = symmetry.counting_rule
    if rule is None:
        return None
    bare, notes, order = [], [], rule.tally.order
    for sharing in by_ansatz(segments):
        if equivariant or is_equivariant(sharing, symmetry):
            sharing, notes = _without_ansatz(sharing), [_EQUIVARIANT]
        bare += sharing
    states = product_states(bare, order) or (simulated_states(bare, order) if simulate else None)
    if states is None:
        return None
    steps = np.arange(len(states.sites[0]))
    populations: np.ndarray | None
    if states.infidelity is None:
        populations = sector_overlaps(states.sites, steps, steps, rule).real
    elif (populations := entangled_populations(states.sites, rule, _POPULATION_WORK)) is None:
        return None

    purities = None
    if with_purities:
        # Overlaps between steps survive the loss of the ansatz only if it was the same at every step.
        if notes and not _same_unitary(segments):
            cost = len(steps) ** 2 / 2 * rule.tally.entries * symmetry.num_qubits * _TYPICAL_BOND**3
            affordable = simulate and rule.axis != "sphere" and cost <= _PURITY_WORK
            whole = simulated_states(segments, order) if affordable else None
        else:
            whole = states
        if whole is not None:
            states, purities = whole, _purities(whole.sites, symmetry, rule)
        if purities is None:
            notes.append(_NO_PURITIES)
    if states.infidelity is not None:
        notes.append(
            f"The ideal uses Aer's matrix-product states with bonds of up to {MAX_BOND}. Their truncation "
            f"error, the infidelity on halving that cap, is at most {max(states.infidelity, 1e-12):.1e}."
        )
    return replace(pure_statistics(symmetry, populations.clip(0, 1), purities), notes=tuple(notes))


def _without_ansatz(sharing: Sequence[Segment]) -> list[Segment]:
    empty = QuantumCircuit(sharing[0].ansatz.num_qubits)
    in_place = tuple(range(sharing[0].num_qubits))
    return [replace(part, ansatz=empty, weights=part.weights[:, :0], measured=in_place) for part in sharing]


def _same_unitary(segments: Sequence[Segment]) -> bool:
    first = segments[0]
    return all(
        (part.ansatz is first.ansatz or (part.ansatz == first.ansatz and part.measured == first.measured))
        and (part.weights == first.weights[0]).all()
        for part in segments
    )


def _purities(sites: list[np.ndarray], symmetry: Symmetry, rule: CountingRule) -> np.ndarray | None:
    """p̄² Tr σ², as the mean over pairs of steps of the overlap of their multiplicity states."""
    steps = len(sites[0])
    if steps**2 / 2 * operations(sites, rule) > _PURITY_WORK:
        return None
    bras, kets = np.triu_indices(steps)
    shares = np.where(bras == kets, 1, 2) / steps**2
    if rule.axis != "sphere":
        return shares @ abs(sector_overlaps(sites, bras, kets, rule)) ** 2
    if any(site.shape[2:] != (1, 1) for site in sites) or len(rule.tally.qubits) < symmetry.num_qubits:
        return None
    spinors = np.stack(sites[: symmetry.num_qubits], axis=1)[..., 0, 0]
    if isinstance(symmetry, Permutation):
        # Here the multiplicity space is the spin itself.
        return np.array([np.linalg.norm(block.mean(axis=0)) ** 2 for block in spin_blocks(spinors, spinors)])
    blocks = spin_blocks(spinors[bras], spinors[kets])
    return np.array([shares @ np.linalg.norm(block, axis=(1, 2)) ** 2 for block in blocks])
