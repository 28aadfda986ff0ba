"""The index with no noise, from circuits or from states."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from qiskit_symorg.circuits.segment import Segment
from qiskit_symorg.circuits.trajectory import Trajectory
from qiskit_symorg.core.errors import fits_in_memory
from qiskit_symorg.core.result import Block, Result, Row, labelled
from qiskit_symorg.core.text import Numbers
from qiskit_symorg.core.workers import fixed_rounding
from qiskit_symorg.index.defect.defect import Defect, defect, defect_means
from qiskit_symorg.index.ideal.given_states import checked_states, generator_ratios
from qiskit_symorg.index.ideal.state_statistics import matrix_statistics, vector_statistics
from qiskit_symorg.index.ideal.wide import wide_statistics
from qiskit_symorg.index.index import TERMS, Index, qubit_text, score
from qiskit_symorg.index.intervals import Bracket
from qiskit_symorg.index.scoring import Scoring
from qiskit_symorg.index.statistics import SectorStatistics
from qiskit_symorg.simulation.reduced import reduced_states
from qiskit_symorg.simulation.states import state_bytes, state_vectors
from qiskit_symorg.symmetries.base import Symmetry, checked_symmetry
from qiskit_symorg.symmetries.restriction import checked_subsystem, restricted, windows_along

# Amplitudes over all steps: state vectors come first below one limit, and are not tried above the other.
_QUICK_AMPLITUDES = 2**23
_MOST_AMPLITUDES = 2**27
# One state is then 64 MB.
_WIDEST_VECTORS = 22
# As for tomography. One density matrix is then 268 MB.
_WIDEST_PART = 12

_UNAVAILABLE = (
    "The ideal is not available: the states are too large for vectors, have no closed form, and are out "
    "of reach of matrix-product states."
)
_NO_PART = (
    f"The ideal is not available. A subsystem's needs at most {_WIDEST_PART} qubits, and a light cone that "
    "state vectors or matrix-product states can hold."
)


class _DefectOnly(Index):
    """An ideal whose states are out of reach. Only the defect is known."""

    populations = sector_entropy = metastability = psi = None  # type: ignore[assignment]

    @cached_property
    def _terms(self) -> dict[str, Bracket]:
        return dict.fromkeys(TERMS, Bracket.fixed(0.0, high=1.0))


def ideal(
    trajectory: Trajectory,
    symmetry: Symmetry,
    scoring: Scoring | None = None,
    *,
    subsystem: Sequence[int] | None = None,
) -> Index:
    """The exact index of the circuits that a device would run.

    Size is never an error. Past about 22 qubits, fields that are out of reach are `None`, with a note.
    With `subsystem`, it is the index of those qubits' reduced state, and only their light cone counts. The
    symmetry is still that of the whole circuit.

    Example:
        >>> from qiskit import QuantumCircuit
        >>> from qiskit_symorg import U1
        >>> circuit = QuantumCircuit(2)
        >>> _ = circuit.h([0, 1])
        >>> np.round(ideal(Trajectory.from_circuits([circuit]), U1(2)).populations.value, 2)
        array([[0.25, 0.5 , 0.25]])
    """
    found = defect(trajectory, symmetry)
    if subsystem is None:
        return ideal_with(found, scoring)
    return ideal_parts(found, [checked_subsystem(subsystem, symmetry)], scoring)[0]


class IdealWindows(Result, dict[tuple[int, ...], Index]):
    """The exact `Index` of each window, by its qubits."""

    def _frame_rows(self) -> Iterator[Row]:
        for index in self.values():
            yield from labelled(index)

    def _blocks(self) -> Iterator[Block]:
        columns = {
            "Qubits": map(qubit_text, self),
            "Ideal Ψ_G": [index.shown("psi") for index in self.values()],
            "Ideal purity": [index.mean_purity for index in self.values()],
        }
        yield Numbers.of_columns(columns)
        yield list(dict.fromkeys(note for index in self.values() for note in index.notes))


def ideal_windows(
    trajectory: Trajectory, symmetry: Symmetry, windows: int, scoring: Scoring | None = None
) -> IdealWindows:
    """The exact index of every `windows` neighbours of the chain, by their qubits.

    >>> import qiskit_symorg as so
    >>> pair = so.Trajectory(so.ansatzes.xy(3, 1), [np.pi / 2, 0, 0, 0, 0], inputs=[np.eye(8)[1]])
    >>> {qubits: own.mean_purity for qubits, own in so.ideal_windows(pair, so.U1(3), 2).items()}
    {(0, 1): 1.0000, (1, 2): 0.5000}
    """
    found = defect(trajectory, symmetry)
    sets = windows_along(range(symmetry.num_qubits), windows)
    return IdealWindows(zip(sets, ideal_parts(found, sets, scoring), strict=True))


@fixed_rounding()
def ideal_parts(
    found: Defect, sets: Sequence[tuple[int, ...]], scoring: Scoring | None = None
) -> list[Index]:
    """The exact index of each of some equally large sets of qubits."""
    groups = [restricted(found.symmetry, qubits) for qubits in sets]
    states = reduced_states(found.trajectory.segments, sets) if len(sets[0]) <= _WIDEST_PART else None
    notes: tuple[str, ...] = ()
    if states is not None and states.truncation is not None:
        notes = (
            "The ideal uses Aer's matrix-product states. Their truncation error, the change in a reduced "
            f"state on halving the bonds, is at most {max(states.truncation, 1e-8):.1e}.",
        )
    indices = []
    for number, (qubits, group) in enumerate(zip(sets, groups, strict=True)):
        statistics = states and replace(matrix_statistics(states.matrices[number], group), notes=notes)
        indices.append(replace(_scored(statistics, group, found, _NO_PART, scoring), subsystem=qubits))
    return indices


def ideal_with(found: Defect, scoring: Scoring | None = None) -> Index:
    """`ideal`, for a trajectory whose defect is known."""
    trajectory, symmetry = found.trajectory, found.symmetry
    statistics = _statistics(trajectory.segments, symmetry, with_purities=True, equivariant=found.equivariant)
    return _scored(statistics, symmetry, found, _UNAVAILABLE, scoring)


def _scored(
    statistics: SectorStatistics | None,
    symmetry: Symmetry,
    found: Defect,
    why_none: str,
    scoring: Scoring | None,
) -> Index:
    shape = found.trajectory.num_steps, len(symmetry.labels)
    unknown = SectorStatistics.exact(symmetry, np.full(shape, np.nan))
    index = score(statistics or unknown, found.value, found.relative, found.notes)
    if statistics is None:
        index = _DefectOnly(unknown, index.defect, index.relative_defect, (why_none, *index.remarks))
    index = replace(index, ansatz=found)
    return index if scoring is None else index.rescore(scoring)


def index_of_states(
    states: Any, symmetry: Symmetry, generator: Any = None, scoring: Scoring | None = None
) -> Index:
    """The exact index of a sequence of states, in Qiskit's qubit order.

    Args:
        states: Vectors (steps, 2ⁿ), density matrices (steps, 2ⁿ, 2ⁿ), or Qiskit's state objects.
        symmetry: The group whose sectors are used.
        generator: H_θ, as a matrix or a `SparsePauliOp`. With none, Δ = 0 and C = 1.
        scoring: The weights of the index; the paper's by default.
    """
    array = checked_states(states, checked_symmetry(symmetry))
    if generator is None:
        absolute, relative, notes = 0.0, 0.0, ["No generator was given, so Δ is taken as 0 and C as 1."]
    else:
        (absolute, relative), notes = defect_means(generator_ratios(generator, symmetry), symmetry), []
    statistics = vector_statistics(array, symmetry) if array.ndim == 2 else matrix_statistics(array, symmetry)
    index = score(statistics, absolute, relative, notes)
    return index if scoring is None else index.rescore(scoring)


def ideal_populations(segments: Sequence[Segment], symmetry: Symmetry) -> np.ndarray | None:
    """(steps, sectors) in rising order of `steps`, or `None` where they are out of reach."""
    statistics = _statistics(segments, symmetry, with_purities=False)
    return None if statistics is None else statistics.populations.value


@fixed_rounding()
def _statistics(
    segments: Sequence[Segment], symmetry: Symmetry, with_purities: bool, equivariant: bool = False
) -> SectorStatistics | None:
    width = max(segment.ansatz.num_qubits for segment in segments)
    amplitudes = sum(len(segment.steps) for segment in segments) << width
    fits = (
        width <= _WIDEST_VECTORS
        and amplitudes <= _MOST_AMPLITUDES
        and fits_in_memory(2 * state_bytes(segments))
    )
    if not fits or amplitudes > _QUICK_AMPLITUDES:
        wide = wide_statistics(
            segments, symmetry, simulate=not fits, with_purities=with_purities, equivariant=equivariant
        )
        if not fits or (wide is not None and (wide.purities is not None or not with_purities)):
            return wide
    return vector_statistics(state_vectors(segments), symmetry, with_purities)
