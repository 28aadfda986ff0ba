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
"""With the Sampler's twirl that makes 16 randomizations, so that flips which are not undone must show."""
_LEAST_AGREEMENT = 0.75
"""Halfway between a perfect bit and a random one, and over four standard errors below a poor qubit's 0.9."""


class KnownStates(NamedTuple):
    """A task, and the (rows, qubits) bits that it gives on a perfect device.

    Attributes:
        rests_on: The task that must pass before this one can be judged.
        flipped: Whether the readout is twirled, by this toolkit or by IBM's Sampler.
    """

    task: Task
    bits: np.ndarray
    rests_on: str | None = None
    flipped: bool = False

    def ones(self, shots: Shots) -> np.ndarray:
        """(rows, qubits): the share of shots that read 1."""
        rows = range(self.task.rows)
        return np.array([unpack_bits(shots.row(row), shots.num_bits).mean(axis=0) for row in rows])

    def wrong(self, ones: np.ndarray) -> np.ndarray:
        """(rows, qubits): the bits that are not what they should be."""
        return 1 - abs(ones - self.bits) < _LEAST_AGREEMENT


def plain_states(num_qubits: int) -> list[KnownStates]:
    """Each qubit alone in |1⟩, which shows any permutation of the bits; then the bases, bare and twirled."""
    single = np.eye(num_qubits, dtype=int)
    bases, bits = _pauli_eigenstates("bases", num_qubits)
    twirled = replace(bases, name="readout twirl", shots=_TWIRLED_SHOTS // 2, twirl_readout=True)
    return [
        KnownStates(_basis_states("bit order", single, _SHOTS), single),
        KnownStates(bases, bits, "bit order"),
        KnownStates(twirled, bits, "bases", flipped=True),
    ]


def states_for_the_sampler(num_qubits: int) -> list[KnownStates]:
    """Three patterns, and those after a ladder of CX, which leaves on each qubit the parity up to it."""
    qubits = np.arange(num_qubits)
    bits = np.array([qubits == 0, qubits % 2, qubits % 3 > 0], dtype=int)
    readout, gates = (
        _basis_states(f"Sampler's {what} twirl", bits, _TWIRLED_SHOTS) for what in ("readout", "gate")
    )
    for qubit in range(num_qubits - 1):
        gates.circuit.cx(qubit, qubit + 1)
    return [
        KnownStates(readout, bits, "bit order", flipped=True),
        KnownStates(replace(gates, twirl=True), bits.cumsum(axis=1) % 2, readout.name),
    ]


def _basis_states(name: str, bits: np.ndarray, shots: int) -> Task:
    circuit = QuantumCircuit(bits.shape[1])
    for qubit, angle in enumerate(ParameterVector("theta", circuit.num_qubits)):
        circuit.ry(angle, qubit)
    return Task(name, circuit, np.pi * bits, shots)


def _pauli_eigenstates(name: str, num_qubits: int) -> tuple[Task, np.ndarray]:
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
    return task, bits


def cause(states: KnownStates, ones: np.ndarray, layout: list[int]) -> str:
    """The simplest explanation of wrong bits."""
    task, wrong = states.task, states.wrong(ones)
    where = f"device qubits {listed([layout[qubit] for qubit in np.flatnonzero(wrong.any(axis=0))], 9)}"
    if not states.wrong(ones[:, ::-1]).any():
        return "The bits come back in reverse order."
    if not states.wrong(1 - ones).any():
        return "Every bit comes back inverted."
    if states.flipped and abs(ones - 0.5).mean() < 1 - _LEAST_AGREEMENT:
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
