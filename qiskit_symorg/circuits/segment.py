"""The steps of a trajectory that share their circuits."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit.library import StatePreparation

from qiskit_symorg.circuits.lowering import Lowered, lower
from qiskit_symorg.circuits.normalise import unrouted
from qiskit_symorg.core.plan import Task


@dataclass(frozen=True, eq=False)
class Segment:
    """Step `steps[r]` is the encoder at `inputs[r]`, then the ansatz at `weights[r]`.

    Both circuits are normalised and equally wide; `measured` and `physical` are the ansatz's. The encoder
    of a state-vector input is a single `StatePreparation`.
    """

    steps: np.ndarray
    ansatz: QuantumCircuit
    weights: np.ndarray
    encoder: QuantumCircuit | None = None
    inputs: np.ndarray | None = None
    measured: tuple[int, ...] | None = None
    physical: tuple[int, ...] | None = None
    input_columns: tuple[int, ...] = ()
    """The columns of `weights` that hold inputs, where those stand in the ansatz itself."""

    @property
    def num_qubits(self) -> int:
        """The logical qubits."""
        return len(self.measured) if self.measured else self.ansatz.num_qubits

    @cached_property
    def state(self) -> np.ndarray | None:
        """The input, if it was given as a state vector."""
        if self.encoder is not None and self.encoder.data and self.encoder[0].name == "state_preparation":
            return np.array(self.encoder[0].params, complex)
        return None

    def lowered_ansatz(self) -> Lowered:
        """With any routing undone, so that logical qubit q starts and ends on wire q."""
        return lower(unrouted(self.ansatz, self.measured))

    def task(self, name: str, shots: int, **fields: Any) -> Task:
        """The task that runs these steps. `fields` are further fields of `Task`, or replacements."""
        own: dict[str, Any] = {
            "circuit": self.ansatz,
            "values": self.weights,
            "preparation": self.encoder,
            "preparation_values": self.inputs,
            "measured": self.measured,
            "physical": self.physical,
        }
        return Task(name=name, shots=shots, **(own | fields))


def state_encoder(state: np.ndarray, width: int) -> QuantumCircuit:
    """The encoder that prepares a unit vector on the first of `width` wires."""
    encoder = QuantumCircuit(width, name="encoder")
    preparation = StatePreparation(state)
    encoder.append(preparation, range(preparation.num_qubits), copy=False)
    return encoder


def by_ansatz(segments: Sequence[Segment]) -> list[list[Segment]]:
    """The segments, gathered by the ansatz object that they share."""
    sharing: dict[int, list[Segment]] = {}
    for segment in segments:
        sharing.setdefault(id(segment.ansatz), []).append(segment)
    return list(sharing.values())


def distinct_weights(sharing: Sequence[Segment]) -> tuple[np.ndarray, np.ndarray]:
    """The distinct rows of weights of segments that share an ansatz, and the place of each row among them."""
    return np.unique(np.concatenate([segment.weights for segment in sharing]), axis=0, return_inverse=True)


def step_positions(segments: Sequence[Segment]) -> dict[int, int]:
    """The place of each step number in rising order."""
    steps = sorted(int(step) for segment in segments for step in segment.steps)
    return {step: position for position, step in enumerate(steps)}


def step_rows(segments: Sequence[Segment]) -> dict[int, tuple[Segment, int]]:
    """The segment of each step, and its row there."""
    return {int(step): (segment, row) for segment in segments for row, step in enumerate(segment.steps)}
