"""Circuits whose every bit is known beforehand, and what it means if other bits come back."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector

from qiskit_symorg.core.plan import PAULI_AXES, Shots, Task, unpack_bits
from qiskit_symorg.core.text import listed

_SHOTS, _TWIRLED_SHOTS = 96, 256
"""With twirling that makes 16 randomizations, so that flips which are not undone cannot all be absent."""
_LEAST_AGREEMENT = 0.75
"""Halfway between a perfect bit and a random one, and over four standard errors below a poor qubit's 0.9."""


class KnownStates(NamedTuple):
    """A task, and the (rows, qubits) bits that it gives on a perfect device."""

    task: Task
    bits: np.ndarray

    def ones(self, shots: Shots) -> np.ndarray:
        """(rows, qubits): the share of shots that read 1."""
        rows = range(self.task.rows)
        return np.array([unpack_bits(shots.row(row), shots.num_bits).mean(axis=0) for row in rows])

    def wrong(self, ones: np.ndarray) -> np.ndarray:
        """(rows, qubits): the bits that are not what they should be."""
        return 1 - abs(ones - self.bits) < _LEAST_AGREEMENT


def basis_states(name: str, num_qubits: int, twirl: bool = False) -> KnownStates:
    """Each qubit alone in |1⟩, which shows any permutation of the bits; or, to be twirled, three patterns."""
    qubits = np.arange(num_qubits)
    bits = np.array([qubits == 0, qubits % 2, qubits % 3 > 0] if twirl else np.eye(num_qubits), dtype=int)
    circuit = QuantumCircuit(num_qubits)
    for qubit, angle in enumerate(ParameterVector("theta", num_qubits)):
        circuit.ry(angle, qubit)
    return KnownStates(Task(name, circuit, np.pi * bits, _TWIRLED_SHOTS if twirl else _SHOTS), bits)


def entangling_gates(name: str, num_qubits: int) -> KnownStates:
    """A ladder of twirled CX gates, which leaves on each qubit the parity of those up to it."""
    task, bits = basis_states(name, num_qubits, twirl=True)
    for qubit in range(num_qubits - 1):
        task.circuit.cx(qubit, qubit + 1)
    return KnownStates(replace(task, twirl=True), bits.cumsum(axis=1) % 2)


def pauli_eigenstates(name: str, num_qubits: int) -> KnownStates:
    """|±x⟩, |±y⟩ and |±z⟩, staggered over the qubits, each read along its own axis."""
    axis, bits = np.divmod((np.arange(6)[:, None] + np.arange(num_qubits)) % 6, 2)
    # Written out, and not taken from PAULI_AXES, which is among the things to be checked.
    polar = np.where(axis == 2, 0, np.pi / 2) + np.pi * bits
    azimuth = np.where(axis == 1, np.pi / 2, 0)
    circuit, angles = QuantumCircuit(num_qubits), ParameterVector("angle", 2 * num_qubits)
    for qubit in range(num_qubits):
        circuit.ry(angles[qubit], qubit)
        circuit.rz(angles[num_qubits + qubit], qubit)
    bases = axis[:, None].astype(np.uint8)
    task = Task(name, circuit, np.hstack([polar, azimuth]), _SHOTS, axes=PAULI_AXES, bases=bases)
    return KnownStates(task, bits)


def cause(states: KnownStates, ones: np.ndarray, layout: list[int]) -> str:
    """The simplest explanation of wrong bits."""
    task, wrong = states.task, states.wrong(ones)
    where = f"device qubits {listed([layout[qubit] for qubit in np.flatnonzero(wrong.any(axis=0))], 9)}"
    if not states.wrong(ones[:, ::-1]).any():
        return "The bits come back in reverse order."
    if not states.wrong(1 - ones).any():
        return "Every bit comes back inverted."
    if task.shots == _TWIRLED_SHOTS and abs(ones - 0.5).mean() < 1 - _LEAST_AGREEMENT:
        return "The bits look random: the twirl's flips are not undone."
    if task.bases is not None:
        axes = ", ".join("XYZ"[axis] for axis in np.unique(task.bases[:, 0][wrong]))
        return f"Eigenstates of {axes} read wrongly on {where}: the change of basis is at fault."
    if (
        sorted(map(tuple, ones.T.round())) == sorted(map(tuple, states.bits.T))
        and (ones.round() != states.bits).any()
    ):
        return f"The bits of {where} come back in each other's places."
    return f"Over {1 - _LEAST_AGREEMENT:.0%} of the bits of {where} are wrong. Try other qubits."
