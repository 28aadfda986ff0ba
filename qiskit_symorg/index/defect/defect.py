"""The equivariance defect Δ = mean_i ‖[H_θ, T_i]‖_F / (‖H_θ‖_F ‖T_i‖_F) over a group's generators T_i.

It is that of Ugail and Howard, Symmetry 18(6) 912 (2026). docs/circuits.md says how it is read off a circuit.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from qiskit import QuantumCircuit

from qiskit_symorg.circuits.blocks import gate_blocks
from qiskit_symorg.circuits.lowering import Lowered, lower
from qiskit_symorg.circuits.normalise import IDLE, unrouted
from qiskit_symorg.circuits.segment import Segment, by_ansatz, state_encoder
from qiskit_symorg.circuits.trajectory import Trajectory, checked_trajectory
from qiskit_symorg.core.errors import InputError
from qiskit_symorg.index.defect.commutation import MATRIX_WIDTH, VECTOR_WIDTH, Commutation
from qiskit_symorg.index.defect.generator import (
    fixed_gates,
    hamiltonian_ratios,
    stretches,
    without_symmetric_gates,
)
from qiskit_symorg.simulation.pauli_propagation import MAX_TERMS, TooManyTermsError
from qiskit_symorg.symmetries.base import Symmetry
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
    """

    value: float | None
    relative: float | None
    method: str
    notes: tuple[str, ...]
    trajectory: Trajectory
    symmetry: Symmetry

    @cached_property
    def equivariant(self) -> bool:
        """Whether the ansatz was shown to commute with the group at every step."""
        if self.trajectory.reference_weights is None:
            return self.method == "symmetric"
        return all(is_equivariant(sharing, self.symmetry) for sharing in by_ansatz(self.trajectory.segments))


class _Steps(NamedTuple):
    """What the steps of one ansatz add to the mean: `relative` is (steps, generators), NaN if unknown."""

    relative: np.ndarray
    methods: frozenset[str]
    notes: tuple[str, ...]


def check_pair(trajectory: Any, symmetry: Any) -> None:
    """Refuse a trajectory and a symmetry that do not belong together."""
    checked_trajectory(trajectory)
    if not isinstance(symmetry, Symmetry):
        raise InputError(f"symmetry is {symmetry!r}. Give a group, such as U1({trajectory.num_qubits}).")
    if symmetry.num_qubits != trajectory.num_qubits:
        lost_layout = " If it was transpiled and saved as OpenQASM, which loses the layout, save it as QPY."
        raise InputError(
            f"symmetry {symmetry!r} is on {symmetry.num_qubits} qubits, but the trajectory has "
            f"{trajectory.num_qubits} logical qubits. Give a group on {trajectory.num_qubits}."
            + lost_layout
            * (trajectory.num_qubits > symmetry.num_qubits)
        )


def defect(trajectory: Trajectory, symmetry: Symmetry) -> Defect:
    """Δ, averaged over the steps or taken at the trajectory's reference weights."""
    check_pair(trajectory, symmetry)
    segments: list[Segment] = []
    parts = []
    for sharing in by_ansatz(trajectory.segments):
        part = _steps(sharing, trajectory.reference_weights, symmetry)
        if part.relative.any() and (opening := _opening_flips(sharing[0])):
            moved = _with_flips_in_encoder(sharing, opening)
            other = _steps(moved, trajectory.reference_weights, symmetry)
            before, after = (np.nan_to_num(each.relative.mean(), nan=np.inf) for each in (part, other))
            if after < before * (1 - 1e-9):
                note = "X gates that open the ansatz prepare a basis state, and count as part of the encoder."
                sharing, part = moved, other._replace(notes=(*other.notes, note))
        segments += sharing
        parts.append(part)

    relative = np.concatenate([part.relative for part in parts]).mean(axis=0)
    methods = sorted({method for part in parts for method in part.methods}) or ["symmetric"]
    method = "unavailable" if np.isnan(relative).any() else "mixed" if len(methods) > 1 else methods[0]
    notes = (_METHODS[method], *dict.fromkeys(note for part in parts for note in part.notes))
    trajectory = Trajectory.from_segments(segments, trajectory.reference_weights)
    if method == "unavailable":
        return Defect(None, None, method, notes, trajectory, symmetry)
    return Defect(*defect_means(relative, symmetry), method, notes, trajectory, symmetry)


def defect_means(relative: np.ndarray, symmetry: Symmetry) -> tuple[float, float]:
    """Δ and the relative defect, from ‖[H, T]‖_F / ‖H‖_F for each generator T."""
    sizes = [
        1.0 if isinstance(generator, QubitMap) else np.linalg.norm(generator.simplify(atol=0).coeffs)
        for generator in symmetry.generators
    ]
    return float(np.mean(relative / sizes) * 2 ** (-symmetry.num_qubits / 2)), float(relative.mean())


def is_equivariant(sharing: Sequence[Segment], symmetry: Symmetry) -> bool:
    """Say whether the ansatz that these segments share was shown to commute with the group at every step."""
    lowered = lower(unrouted(sharing[0].ansatz, sharing[0].measured))
    angles = lowered.angles(np.unique(np.concatenate([segment.weights for segment in sharing]), axis=0))
    return bool(_commuting_rows(lowered, angles, Commutation(symmetry, lowered.num_qubits)).all())


def _commuting_rows(lowered: Lowered, angles: np.ndarray, check: Commutation) -> np.ndarray:
    if lowered.num_qubits > MATRIX_WIDTH and len(angles) > 1:
        # Each row is costly here. Where the largest angles break the symmetry, H_θ judges the others too.
        largest = abs(angles - lowered.angles.offsets).sum(axis=1).argmax()
        if not check.holds(gate_blocks(lowered, angles[[largest]]))[0]:
            return np.zeros(len(angles), bool)
    return np.broadcast_to(check.holds(gate_blocks(lowered, angles)), len(angles))


def _steps(sharing: Sequence[Segment], reference: np.ndarray | None, symmetry: Symmetry) -> _Steps:
    lowered = lower(unrouted(sharing[0].ansatz, sharing[0].measured))
    weights = (
        np.concatenate([segment.weights for segment in sharing]) if reference is None else reference[None]
    )
    distinct, row_of = np.unique(weights, axis=0, return_inverse=True)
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
    parts, free, width = stretches(lowered), angles - lowered.angles.offsets, lowered.num_qubits
    try:
        return hamiltonian_ratios(parts, free, symmetry, width), []
    except TooManyTermsError:
        try:
            shorter = without_symmetric_gates(parts, symmetry, width)
            return hamiltonian_ratios(shorter, free, symmetry, width), [_SKIPPED]
        except TooManyTermsError:
            return None, []


def _opening_flips(segment: Segment) -> dict[int, int]:
    """The logical qubits whose first gate is X, and that gate's position."""
    ansatz = segment.ansatz
    untouched = dict(zip(ansatz.qubits, range(segment.num_qubits), strict=False))
    flips = {}
    for position, gate in enumerate(ansatz.data):
        if gate.name not in IDLE:
            opened = [untouched.pop(qubit) for qubit in gate.qubits if qubit in untouched]
            if opened and gate.name == "x":
                flips[opened[0]] = position
    return flips


def _with_flips_in_encoder(sharing: Sequence[Segment], flips: dict[int, int]) -> list[Segment]:
    ansatz = sharing[0].ansatz.copy()
    for position in sorted(flips.values(), reverse=True):
        del ansatz.data[position]
    moved = []
    for segment in sharing:
        if (state := segment.state) is not None:
            flipped = state[np.arange(len(state)) ^ sum(1 << qubit for qubit in flips)]
            encoder = state_encoder(flipped, ansatz.num_qubits)
        else:
            empty = QuantumCircuit(ansatz.num_qubits, name="encoder")
            encoder = empty if segment.encoder is None else segment.encoder.copy()
            encoder.x(sorted(flips))
        inputs = np.zeros((len(segment.steps), 0)) if segment.inputs is None else segment.inputs
        moved.append(replace(segment, ansatz=ansatz, encoder=encoder, inputs=inputs))
    return moved
