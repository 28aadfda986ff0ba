"""The ideal's `breaking` B, which is 0 for a symmetric unitary U and 1 for a random one.

- For generators T with traceless parts T₀, B = mean_T ‖[U, T]‖²_F / (2 ‖T₀‖²_F). That is Var(t_out − t_in) /
  (2 Var t) for a random eigenstate of T, which is how a device's is measured.
- For a finite group, B = (1 − ‖Ū‖²_F/2ⁿ) / (1 − Σ d_λ²/4ⁿ), where Ū is the mean of g U g† over the group.
- For a product of groups it is the mean over the factors.

This is the project's own extension of the commutator in Δ.
"""

import random
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from qiskit_symorg.circuits.blocks import Block, count_rows, each_row, fuse, gate_blocks
from qiskit_symorg.circuits.segment import by_ansatz, distinct_weights
from qiskit_symorg.circuits.trajectory import Trajectory
from qiskit_symorg.core.workers import fixed_rounding
from qiskit_symorg.index.defect.commutation import MATRIX_WIDTH, VECTOR_WIDTH, Commutation, random_phases
from qiskit_symorg.index.defect.overlap import MOST_WORK, OVERLAP_ROUNDING, Overlap
from qiskit_symorg.simulation.evolve import evolve
from qiskit_symorg.symmetries.base import FiniteGroup, Symmetry
from qiskit_symorg.symmetries.generators import Generator, QubitMap, generator_matrix, traceless_norm

_ROWS_AT_ONCE = 16  # Pauli algebra caps its terms over all rows, and this many leave each the full cap.
_QUICK_WORK = 2**24  # An overlap that takes less than a fifth of a second a row goes before other methods.
_ELEMENTS = 32  # Of a larger group, a sample of this size gives 496 pairs, and B to about 1%.
_AMPLITUDES = 2**14  # In the random vectors for each element, which add less than that to the error.

_SAMPLED = "The ideal's breaking is estimated from random vectors, to within about 1%."
_UNAVAILABLE = (
    f"The ideal's breaking is not available: on more than {VECTOR_WIDTH} qubits it needs a shallow ansatz, "
    "such as four layers on a line, and a group of permutations must be small."
)


class IdealBreaking(NamedTuple):
    """What a perfect device would show.

    Attributes:
        steps: (steps,): B, or `None` where it is out of reach.
        charge_drift: (steps,) zeros, since a unitary keeps the mean of any charge over all states; `None` if
            no generator is a sum of one-qubit terms.
        notes: What a reader should know, as sentences.
    """

    steps: np.ndarray | None
    charge_drift: np.ndarray | None
    notes: tuple[str, ...]


@fixed_rounding()
def ideal_breaking(trajectory: Trajectory, symmetry: Symmetry, symmetric: bool) -> IdealBreaking:
    """B of the ansatz at each step. `symmetric` says that it is already known to commute with the group."""
    steps, sampled = np.zeros(trajectory.num_steps), False
    drift = np.zeros(len(steps)) if any(map(_has_one_qubit_charge, symmetry.factors)) else None
    for sharing in [] if symmetric else by_ansatz(trajectory.segments):
        lowered, (distinct, row_of) = sharing[0].lowered_ansatz(), distinct_weights(sharing)
        values = np.zeros(len(distinct))
        for rows in (slice(start, start + _ROWS_AT_ONCE) for start in range(0, len(values), _ROWS_AT_ONCE)):
            found = _of_gates(
                gate_blocks(lowered, lowered.angles(distinct[rows])), symmetry, lowered.num_qubits
            )
            if found is None:
                return IdealBreaking(None, drift, (_UNAVAILABLE,))
            values[rows], sampled = found.values, sampled or found.sampled
        steps[np.concatenate([segment.steps for segment in sharing])] = values[row_of]
    return IdealBreaking(steps, drift, (_SAMPLED,) if sampled else ())


class _Found(NamedTuple):
    values: np.ndarray
    sampled: bool = False


def _of_gates(gates: Sequence[Block], symmetry: Symmetry, width: int) -> _Found | None:
    """B at each row of the gates, or `None` where it is out of reach."""
    blocks, total, sampled = fuse(gates), np.zeros(count_rows(gates)), False
    for factor in symmetry.factors:
        if (found := _of_factor(blocks, factor, width)) is None:
            return None
        total, sampled = total + found.values, sampled or found.sampled
    return _Found(np.where(total < OVERLAP_ROUNDING, 0.0, total / len(symmetry.factors)), sampled)


def _has_one_qubit_charge(factor: Symmetry) -> bool:
    return not isinstance(factor, FiniteGroup) and any(
        (each.paulis.x | each.paulis.z).sum(axis=1).max() == 1
        for each in factor.generators
        if not isinstance(each, QubitMap)
    )


def _of_factor(blocks: Sequence[Block], factor: Symmetry, width: int) -> _Found | None:
    # A dense unitary takes about as long as this much work.
    quick = min(_QUICK_WORK, 4**width * len(blocks) // 8)
    if found := _by_overlaps(blocks, factor, width, quick):
        return found
    if isinstance(factor, FiniteGroup):
        found = _of_finite_group(blocks, factor, width)
    else:
        found = _of_generators(blocks, factor, width)
    return found or _by_overlaps(blocks, factor, width, MOST_WORK)


def _by_overlaps(blocks: Sequence[Block], factor: Symmetry, width: int, most_work: int) -> _Found | None:
    """The mean of 1 − overlap; for a finite group, over its elements and relative to a random unitary."""
    operators: Iterable[Generator] = factor.generators
    count, scale = len(factor.generators), 1.0
    if isinstance(factor, FiniteGroup):
        if not isinstance(factor.generators[0], QubitMap):
            return None
        count, scale = factor.order, factor.outside_commutant
        operators = map(factor.element, range(1, count))
    overlaps = []
    for operator in operators:
        overlaps.append(Overlap(blocks, operator, width))
        if overlaps[-1].work > most_work // count:
            return None
    return _Found(np.sum([1 - overlap.values() for overlap in overlaps], axis=0) / (count * scale))


def _of_generators(blocks: Sequence[Block], factor: Symmetry, width: int) -> _Found | None:
    check = Commutation(factor, width)
    if (norms := check.norms(blocks)) is None:
        return None
    return _Found(
        ((norms / list(map(traceless_norm, factor.generators))) ** 2).mean(axis=1) / 2, check.sampled
    )


def _of_finite_group(blocks: Sequence[Block], group: FiniteGroup, width: int) -> _Found | None:
    if width > VECTOR_WIDTH:
        return None
    exact = width + group.num_qubits <= 2 * MATRIX_WIDTH
    outside = _outside_exactly if exact else _outside_sampled
    return _Found(np.array(outside(each_row(blocks), group, width)) / group.outside_commutant, not exact)


def _outside_exactly(rows: Sequence[Sequence[Block]], group: FiniteGroup, width: int) -> list[float]:
    """1 − ‖Ū‖²/2ⁿ. In the sector basis, Ū = ⊕ Tr_R(U_λλ) ⊗ I / r_λ."""
    kets, results = group.basis.matrix().conj().T.toarray()[None], []
    for blocks in rows:
        unitary = group.to_sector_basis(evolve(blocks, kets, width)[0])
        traces = zip(group.multiplicity_blocks(unitary), group.irrep_dimensions, strict=True)
        inside = sum(np.linalg.norm(trace) ** 2 / r for trace, r in traces)
        results.append(1 - inside / len(unitary))
    return results


def _outside_sampled(rows: Sequence[Sequence[Block]], group: FiniteGroup, width: int) -> list[float]:
    """1 − ‖Ū‖²/2ⁿ is the variance over g of g† U g v, for random unit vectors v."""
    whole, draw, size = group.order <= _ELEMENTS, random.Random(0), 2**group.num_qubits
    numbers = range(group.order) if whole else [draw.randrange(group.order) for _ in range(_ELEMENTS)]
    matrices = [generator_matrix(group.element(number)) for number in numbers]
    vectors = random_phases(size, max(1, _AMPLITUDES // size))
    starts, results = np.array([matrix @ vectors for matrix in matrices]), []
    for blocks in rows:
        ends = [
            matrix.conj().T @ end for matrix, end in zip(matrices, evolve(blocks, starts, width), strict=True)
        ]
        results.append(np.var(ends, axis=0, ddof=0 if whole else 1).mean())
    return results
