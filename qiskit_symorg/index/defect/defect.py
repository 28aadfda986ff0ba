"""The equivariance defect Δ = mean_i ‖[H_θ, T_i]‖_F / (‖H_θ‖_F ‖T_i‖_F) over a group's generators T_i.

It is that of Ugail and Howard, Symmetry 18(6) 912 (2026). docs/method.md says how it is read off a circuit.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from qiskit_symorg.circuits.blocks import gate_blocks
from qiskit_symorg.circuits.lowering import Lowered
from qiskit_symorg.circuits.segment import Segment, by_ansatz, distinct_weights
from qiskit_symorg.circuits.trajectory import Trajectory, checked_trajectory
from qiskit_symorg.index.defect.bare_ansatz import bare_ansatzes
from qiskit_symorg.index.defect.breaking import IdealBreaking, ideal_breaking
from qiskit_symorg.index.defect.commutation import MATRIX_WIDTH, VECTOR_WIDTH, Commutation
from qiskit_symorg.index.defect.generator import (
    clusters,
    fixed_gates,
    hamiltonian_ratios,
    without_symmetric_gates,
)
from qiskit_symorg.simulation.pauli_propagation import MAX_TERMS, TooManyTermsError
from qiskit_symorg.symmetries.base import Symmetry, checked_symmetry
from qiskit_symorg.symmetries.generators import QubitMap

_METHODS = {
    "symmetric": "Δ = 0: the ansatz as a whole commutes with the group.",
    "generator": "Δ is read from the generator H_θ of the ansatz and from its fixed gates.",
    "unitary": "Δ is read from the whole unitary, since no generator H_θ shows how it breaks the symmetry.",
    "mixed": "Δ is read from H_θ at some steps, and from the whole unitary where H_θ shows no breaking.",
    "unavailable": (
        f"Δ is not available: in Pauli algebra the ansatz needs more than {MAX_TERMS:,} terms, or a unitary "
        f"on more than {VECTOR_WIDTH} qubits would have to be compared with a permutation of them."
    ),
}
_SKIPPED = f"H_θ leaves out fixed gates that commute with the group, to stay under {MAX_TERMS:,} terms."
_SAMPLED = "The unitary's share of Δ is estimated from random vectors, to within about 1%."


@dataclass(frozen=True)
class Defect:
    """Δ of a trajectory's ansatz.

    Attributes:
        value: Exactly 0.0 for a symmetric ansatz; `None` where it is out of reach.
        relative: The same without the division by ‖T‖_F, so that it does not shrink with size.
        method: "symmetric", "generator", "unitary", "mixed" or "unavailable".
        notes: The method and what else a reader should know, as sentences.
        trajectory: The same states, with opening X gates in the encoder where that lowers Δ.
        symmetry: The group.
        judged: The steps from whose ansatz Δ is read, for `breaking` and the probes. It is `trajectory`,
            unless the ansatz holds inputs: then they are gone from it, and its states mean nothing.
    """

    value: float | None
    relative: float | None
    method: str
    notes: tuple[str, ...]
    trajectory: Trajectory
    symmetry: Symmetry
    judged: Trajectory

    @cached_property
    def equivariant(self) -> bool:
        """Whether the ansatz of `trajectory`, with any inputs in it, was shown to commute with the group."""
        return self.symmetric if self.judged is self.trajectory else self._commutes(self.trajectory)

    @cached_property
    def symmetric(self) -> bool:
        """Whether the ansatz of `judged` was shown to commute with the group at every step."""
        return (
            self.method == "symmetric"
            if self.judged.reference_weights is None
            else self._commutes(self.judged)
        )

    @cached_property
    def breaking(self) -> IdealBreaking:
        return ideal_breaking(self.judged, self.symmetry, self.symmetric)

    def _commutes(self, trajectory: Trajectory) -> bool:
        return all(is_equivariant(sharing, self.symmetry) for sharing in by_ansatz(trajectory.segments))


class _Steps(NamedTuple):
    """What the steps of one ansatz add to the mean: `relative` is (steps, generators), NaN if unknown."""

    relative: np.ndarray
    methods: frozenset[str]
    notes: tuple[str, ...]


def check_pair(trajectory: Any, symmetry: Any) -> None:
    """Refuse a trajectory and a symmetry that do not belong together."""
    width = checked_trajectory(trajectory).num_qubits
    advice = ", with subsystem=[…] to score some of the qubits alone"
    if width > getattr(symmetry, "num_qubits", width):
        advice += ". If it was transpiled and saved as OpenQASM, which loses the layout, save it as QPY"
    checked_symmetry(symmetry, width, "the trajectory", advice)


def defect(trajectory: Trajectory, symmetry: Symmetry) -> Defect:
    """Δ, averaged over the steps or taken at the trajectory's reference weights."""
    check_pair(trajectory, symmetry)
    reference = trajectory.reference_weights
    if reference is not None:
        reference = np.delete(reference, list(trajectory.segments[0].input_columns))
    segments: list[Segment] = []
    parts = []
    for sharing in by_ansatz(trajectory.segments):
        reading, part = _lowest_defect(sharing, reference, symmetry)
        segments += reading
        parts.append(part)

    relative = np.concatenate([part.relative for part in parts]).mean(axis=0)
    methods = sorted({method for part in parts for method in part.methods}) or ["symmetric"]
    method = "unavailable" if np.isnan(relative).any() else "mixed" if len(methods) > 1 else methods[0]
    notes = (_METHODS[method], *dict.fromkeys(note for part in parts for note in part.notes))
    judged = Trajectory.from_segments(segments, reference)
    if not any(segment.input_columns for segment in trajectory.segments):
        trajectory = judged
    value, relative_value = (None, None) if method == "unavailable" else defect_means(relative, symmetry)
    return Defect(value, relative_value, method, notes, trajectory, symmetry, judged)


def _lowest_defect(
    sharing: Sequence[Segment], reference: np.ndarray | None, symmetry: Symmetry
) -> tuple[Sequence[Segment], _Steps]:
    """The first of the ways to tell the ansatz from the encoding that has the lowest Δ."""
    best, lowest = None, np.inf
    for bare, notes in bare_ansatzes(sharing):
        part = _steps(bare, reference, symmetry)
        mean = np.nan_to_num(part.relative.mean(), nan=np.inf)
        if best is None or mean < lowest * (1 - 1e-9):
            best, lowest = (bare, part._replace(notes=(*part.notes, *notes))), mean
        if not lowest:
            break
    assert best is not None
    return best


def defect_means(relative: np.ndarray, symmetry: Symmetry) -> tuple[float, float]:
    """Δ and the relative defect, from ‖[H, T]‖_F / ‖H‖_F for each generator T."""
    sizes = [
        1.0 if isinstance(generator, QubitMap) else np.linalg.norm(generator.simplify(atol=0).coeffs)
        for generator in symmetry.generators
    ]
    return float(np.mean(relative / sizes) * 2 ** (-symmetry.num_qubits / 2)), float(relative.mean())


def is_equivariant(sharing: Sequence[Segment], symmetry: Symmetry) -> bool:
    """Say whether the ansatz that these segments share was shown to commute with the group at every step."""
    lowered = sharing[0].lowered_ansatz()
    angles = lowered.angles(distinct_weights(sharing)[0])
    return bool(_commuting_rows(lowered, angles, Commutation(symmetry, lowered.num_qubits)).all())


def _commuting_rows(lowered: Lowered, angles: np.ndarray, check: Commutation) -> np.ndarray:
    if lowered.num_qubits > MATRIX_WIDTH and len(angles) > 1:
        # Each row is costly here. Where the largest angles break the symmetry, H_θ judges the others too.
        largest = abs(angles - lowered.angles.offsets).sum(axis=1).argmax()
        if not check.holds(gate_blocks(lowered, angles[[largest]]))[0]:
            return np.zeros(len(angles), bool)
    return np.broadcast_to(check.holds(gate_blocks(lowered, angles)), len(angles))


def _steps(sharing: Sequence[Segment], reference: np.ndarray | None, symmetry: Symmetry) -> _Steps:
    lowered = sharing[0].lowered_ansatz()
    distinct, row_of = distinct_weights(sharing) if reference is None else (reference[None], np.zeros(1, int))
    angles = lowered.angles(distinct)
    check = Commutation(symmetry, lowered.num_qubits)
    commuting = _commuting_rows(lowered, angles, check)
    relative = np.zeros((len(angles), len(symmetry.generators)))
    if commuting.all():
        return _Steps(relative[row_of], frozenset(), ())

    methods = set()
    notes: list[str] = []
    counted = np.ones(len(angles), bool)
    if len(lowered.angles):
        fixed = check.norms(fixed_gates(lowered))
        ratios, notes = (None, []) if fixed is None else _generator_ratios(lowered, angles, symmetry)
        if fixed is None or ratios is None:
            return _Steps(relative[row_of] * np.nan, frozenset(), ())
        relative = np.where(commuting[:, None], 0, np.nan_to_num(ratios) + fixed)
        counted = ~np.isnan(ratios[:, 0])
        # Steps with H_θ = 0 stay out of the mean, unless it would then hide that they break the symmetry.
        if commuting[counted].all():
            counted[:] = True
        if relative[counted].any():
            methods.add("generator")
    hidden = counted & ~commuting & ~relative.any(axis=1)
    if hidden.any():
        whole = check.norms(gate_blocks(lowered, angles[hidden]))
        relative[hidden] = np.nan if whole is None else whole
        if relative[hidden].any():
            methods.add("unitary")
    if check.sampled:
        notes.append(_SAMPLED)
    return _Steps(relative[row_of[counted[row_of]]], frozenset(methods), tuple(notes))


def _generator_ratios(
    lowered: Lowered, angles: np.ndarray, symmetry: Symmetry
) -> tuple[np.ndarray | None, list[str]]:
    parts, free, width = clusters(lowered), angles - lowered.angles.offsets, lowered.num_qubits
    try:
        return hamiltonian_ratios(parts, free, symmetry, width), []
    except TooManyTermsError:
        try:
            shorter = without_symmetric_gates(parts, symmetry, width)
            return hamiltonian_ratios(shorter, free, symmetry, width), [_SKIPPED]
        except TooManyTermsError:
            return None, []
