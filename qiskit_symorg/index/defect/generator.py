"""H_θ = Σ_j a_j F_j† h_j F_j, over the rotations exp(−i a_j h_j), with F_j the fixed gates before each."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from qiskit_symorg.circuits.blocks import Block, gate_blocks, group, multiply
from qiskit_symorg.circuits.lowering import Lowered, Rotation
from qiskit_symorg.index.defect.commutation import TOLERANCE
from qiskit_symorg.simulation.pauli_propagation import MAX_TERMS, PauliSums
from qiskit_symorg.symmetries.base import Symmetry
from qiskit_symorg.symmetries.generators import Generator, QubitMap, hermitian_parts

_ROWS_AT_ONCE = 32  # Rows share the work on the strings, and at `MAX_TERMS` this many take 18 MB.


class GateCluster(NamedTuple):
    """Neighbouring gates on a few qubits.

    Attributes:
        fixed: The product of their fixed parts.
        angles: The positions of their rotations' angles.
        terms: (rotations, 2ᵏ, 2ᵏ): their h, conjugated by the fixed parts before them in the cluster.
    """

    fixed: Block
    angles: list[int]
    terms: np.ndarray


def fixed_gates(lowered: Lowered) -> list[Block]:
    """The gates without parameters, and the constant offsets in the angles of the others."""
    offsets = lowered.angles.offsets
    return [
        block
        for gate, block in zip(lowered.gates, gate_blocks(lowered, offsets[None]), strict=True)
        if not isinstance(gate, Rotation) or offsets[gate.angle]
    ]


def clusters(lowered: Lowered) -> list[GateCluster]:
    """The circuit in clusters of two qubits, inside which a compiled gate's fixed parts cancel."""
    found = []
    for qubits, gates in group(lowered.gates, 2):
        fixed = np.eye(2 ** len(qubits), dtype=complex)[None]
        angles, terms = [], []
        for gate in gates:
            if not isinstance(gate, Rotation):
                fixed = multiply(Block(gate.matrix[None], gate.qubits), qubits, fixed)
                continue
            term = (gate.eigenvectors * gate.eigenvalues) @ gate.eigenvectors.conj().T
            angles.append(gate.angle)
            terms.append(fixed[0].conj().T @ multiply(Block(term[None], gate.qubits), qubits, fixed)[0])
            if offset := lowered.angles.offsets[gate.angle]:
                fixed = multiply(Block(gate.matrices(np.array([offset])), gate.qubits), qubits, fixed)
        found.append(GateCluster(Block(fixed, qubits), angles, np.reshape(terms, (-1, *fixed.shape[1:]))))
    return found


def without_symmetric_gates(
    parts: Sequence[GateCluster], symmetry: Symmetry, width: int
) -> list[GateCluster]:
    """Take as the identity each fixed product that commutes with the group, which keeps H_θ short."""
    if any(isinstance(generator, QubitMap) for generator in symmetry.generators):
        return list(parts)
    charges = [PauliSums.of(part, width) for each in symmetry.generators for part in hermitian_parts(each)]
    return [
        part._replace(fixed=Block(np.eye(2 ** len(part.fixed.qubits))[None], part.fixed.qubits))
        if all(each.conjugated(part.fixed, MAX_TERMS).distances(each)[0] < TOLERANCE for each in charges)
        else part
        for part in parts
    ]


def hamiltonian_ratios(
    parts: Sequence[GateCluster], free_angles: np.ndarray, symmetry: Symmetry, width: int
) -> np.ndarray:
    """(rows, generators): ‖[H_θ, T]‖_F / ‖H_θ‖_F at angles less their offsets; NaN where H_θ = 0."""
    # The ratio does not depend on the scale of H_θ, and at this one rounding is easy to recognise.
    scales = abs(free_angles).max(axis=1, keepdims=True, initial=0)
    scaled = free_angles / np.where(scales > 0, scales, 1)
    ratios = []
    for start in range(0, len(scaled), _ROWS_AT_ONCE):
        angles = scaled[start : start + _ROWS_AT_ONCE]
        total = PauliSums.zero(width, len(angles))
        for part in reversed(parts):
            total = total.conjugated(
                part.fixed, MAX_TERMS, np.tensordot(angles[:, part.angles], part.terms, 1)
            )
        ratios.append(commutator_ratios(total, symmetry.generators))
    return np.concatenate(ratios)


def commutator_ratios(total: PauliSums, generators: Sequence[Generator]) -> np.ndarray:
    """(rows, generators): ‖[H, T]‖_F / ‖H‖_F for an H with coefficients of order 1; NaN where H = 0."""
    width = total.letters.shape[1]
    commutators = [
        total.distances(total.moved(generator.targets))
        if isinstance(generator, QubitMap)
        else np.hypot.reduce(
            [total.commutator_norms(PauliSums.of(p, width)) for p in hermitian_parts(generator)]
        )
        for generator in generators
    ]
    norms = total.norms()
    ratios = np.transpose(commutators) / np.where(norms > TOLERANCE, norms, np.nan)[:, None]
    return np.where(ratios < TOLERANCE, 0.0, ratios)
