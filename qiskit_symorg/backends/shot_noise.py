"""Noise that Aer's models cannot hold: readout errors that join qubits, and a field fixed for each shot."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import CircuitInstruction, Instruction, Parameter
from qiskit.circuit.library import RZGate
from qiskit.result import Result

from qiskit_symorg.backends.chip import placed_operations, with_instructions

DETUNING = "detuning"
"""The name of the instruction RZ(σ g): σ is its parameter, and g its qubit's normal draw for the shot."""


@dataclass(frozen=True, eq=False)
class JointReadout:
    """Qubit q in state s is misread with chance errors[q, s] + crosstalk × (its neighbours q ± 1 in state 1).

    Then each two neighbours are flipped together with chance `pairs`. Only qubits that are read count.
    """

    errors: np.ndarray
    pairs: float
    crosstalk: float

    def read(self, states: np.ndarray, qubits: Sequence[int], rng: np.random.Generator) -> np.ndarray:
        """The (qubits, shots) booleans that are reported for those of `states`."""
        row = {qubit: index for index, qubit in enumerate(qubits)}
        read = states.copy()
        for qubit, own in row.items():
            excited = sum(states[row[other]].astype(int) for other in (qubit - 1, qubit + 1) if other in row)
            chances = np.where(states[own], *self.errors[qubit, ::-1]) + self.crosstalk * excited
            read[own] ^= rng.random(len(chances)) < chances
            if self.pairs and qubit + 1 in row:
                read[[own, row[qubit + 1]]] ^= rng.random(len(chances)) < self.pairs
        return read


def detuning(radians: float) -> Instruction:
    return Instruction(DETUNING, 1, 0, [radians])


def with_drawn_fields(
    circuit: QuantumCircuit, shots: int, rng: np.random.Generator
) -> tuple[QuantumCircuit, dict[Parameter, list[float]]]:
    """The circuit with RZ gates for its detuning, and each shot's values of their parameters."""
    fields = {qubit: Parameter(f"field {index}") for index, qubit in enumerate(circuit.qubits)}
    # This leaves |0⟩ alone, but has Aer run even a circuit with no detuning once for each shot.
    first = next(item.qubits for item in circuit.data if item.name == "measure")
    items = [CircuitInstruction(RZGate(fields[first[0]]), first)]
    for item in circuit.data:
        if item.name == DETUNING:
            item = item.replace(operation=RZGate(item.params[0] * fields[item.qubits[0]]))
        items.append(item)
    turned = with_instructions(circuit, items)
    return turned, {field: rng.normal(size=shots).tolist() for field in turned.parameters}


def finish_result(
    result: Result, circuits: list[QuantumCircuit], readout: JointReadout | None, rng: np.random.Generator
) -> None:
    """Join the equally many runs of each circuit in Aer's `result`, and apply `readout` to their shots."""
    runs = len(result.results) // len(circuits)
    merged = result.results[::runs]
    for index, (circuit, first) in enumerate(zip(circuits, merged, strict=True)):
        own = result.results[index * runs : (index + 1) * runs]
        words = np.array([int(word, 16) for run in own for word in run.data.memory], dtype=object)
        if readout:
            place = {
                qubits[0]: circuit.find_bit(item.clbits[0]).index
                for item, (name, qubits) in zip(circuit.data, placed_operations(circuit), strict=True)
                if name == "measure"
            }
            masks = np.array([1 << bit for bit in place.values()], dtype=object)[:, None]
            states = (words & masks).astype(bool)
            words ^= ((readout.read(states, list(place), rng) ^ states) * masks).sum(axis=0)
        first.shots, first.data.memory = len(words), list(map(hex, words))
        first.data.counts = dict(Counter(first.data.memory))
    result.results = merged
