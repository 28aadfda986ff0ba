"""The change of basis, its noise and the readout error, as one measurement on each qubit."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from qiskit import QuantumCircuit

from qiskit_symorg.backends import transfer
from qiskit_symorg.backends.channels import Channels
from qiskit_symorg.backends.chip import Qubits
from qiskit_symorg.compiling.compiled import basis_angles
from qiskit_symorg.core.plan import Task
from qiskit_symorg.simulation.shots.program import ideal_transfers


@dataclass(frozen=True, eq=False)
class Detector:
    """P(0) = effects · (1, ⟨X⟩, ⟨Y⟩, ⟨Z⟩): a two-outcome POVM on one qubit, `effects` being (axes, 4).

    Attributes:
        variants: For twirled readout, (axes, variants, 4): the effects, flips undone, whose mean that is.
    """

    effects: np.ndarray
    variants: np.ndarray | None = None

    def outcomes(self) -> np.ndarray:
        """(axes, 2, 4): the effects of reading 0 and 1."""
        return np.stack([self.effects, [1, 0, 0, 0] - self.effects], axis=1)

    @cached_property
    def unitaries(self) -> np.ndarray:
        """(axes, 2, 2). Any two-outcome measurement is a rotation, a perfect readout and `flips`."""
        _, x, y, z = self.effects.T
        half, phase = np.arctan2(np.hypot(x, y), z) / 2, np.exp(-1j * np.arctan2(y, x))
        cos, sin = np.cos(half), np.sin(half)
        return np.array([[cos, sin * phase], [-sin, cos * phase]]).transpose(2, 0, 1)

    @cached_property
    def flips(self) -> np.ndarray:
        """(axes, 2): P(1|0) and P(0|1) after `unitaries`."""
        mean, contrast = self.effects[:, 0], np.linalg.norm(self.effects[:, 1:], axis=1)
        return np.stack([1 - mean - contrast, mean - contrast], axis=1).round(12)

    @cached_property
    def along_paulis(self) -> bool:
        """Whether the axes are exactly X, Y and Z, and favour neither outcome, as after twirling."""
        unbiased = self.effects.shape == (3, 4) and bool((self.effects[:, 0] == 0.5).all())
        return unbiased and transfer.is_diagonal(self.effects[:, 1:])

    @cached_property
    def along_z(self) -> bool:
        return not self.effects[:, 1:3].any() and bool((self.effects[:, 3] >= 0).all())


def build_detectors(
    qubits: Qubits, rotation: QuantumCircuit | None, task: Task, channels: Channels, sampler_flips: bool
) -> dict[int, Detector]:
    """One for each of `qubits`. Twirled readout gives the mean effect of the four variants, flips undone.

    With `sampler_flips`, half of the shots are flipped just before and after reading, as by IBM's Sampler.
    """
    turns = basis_angles(task.used_axes)[:, : None if task.twirl_readout else 1]
    detectors = {}
    pulses = (
        list(zip(rotation.data, ideal_transfers(rotation, turns.reshape(-1, 2)), strict=True))
        if rotation
        else []
    )
    for qubit in qubits:
        zero, one = channels.readout(qubit)
        effects = np.array([[1 - zero + one, 0, 0, 1 - zero - one]]) / 2
        if (noise := channels.after("measure", (qubit,))) is not None:
            effects = effects @ noise
        if sampler_flips:
            effects = np.array([[0.5, 0, 0, effects[0, 3]]])
        if rotation is None:
            detectors[qubit] = Detector(effects)
            continue
        for item, matrices in reversed(pulses):
            noise = channels.after(channels.key(item), (qubit,))
            effects = (effects if noise is None else effects @ noise) @ matrices
        variants = effects.reshape(*turns.shape[:2], 4)
        variants[:, 1::2] = [1, 0, 0, 0] - variants[:, 1::2]
        # Rounding lets `along_z` see that the tilts have cancelled.
        detectors[qubit] = Detector(variants.mean(axis=1).round(14), variants if task.twirl_readout else None)
    return detectors
