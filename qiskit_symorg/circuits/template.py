"""An ansatz and the way that inputs enter it, before either has values."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector

from qiskit_symorg.circuits.normalise import normalise, unrouted
from qiskit_symorg.circuits.segment import Segment, state_encoder
from qiskit_symorg.circuits.values import chosen_parameters, named_rows, state_rows
from qiskit_symorg.core.errors import InputError, finite_array


@dataclass(frozen=True, eq=False)
class Template:
    """Checked inputs are an array along the samples: real rows, complex state vectors, or bound circuits.

    Attributes:
        blank: The circuits, with one row of zeros for their values.
        input_names: The features, in order. They are the user's names, which the encoder in `blank` gives up
            where the ansatz has them too.
    """

    blank: Segment
    input_names: list[str]

    @classmethod
    def of(cls, ansatz: Any, encoder: Any = None, input_params: Any = None) -> Template:
        plain = normalise(ansatz, "ansatz", from_zero=encoder is None)
        parameters = list(plain.circuit.parameters)
        columns = tuple(map(parameters.index, chosen_parameters(plain.circuit, input_params, "input_params")))
        zeros = np.zeros((1, len(parameters)))
        blank = Segment(
            np.arange(1), plain.circuit, zeros, None, None, plain.measured, plain.physical, columns
        )
        names = [parameters[column].name for column in columns]
        if encoder is None:
            return cls(blank, names)
        wide = encoder_for(blank, encoder, "encoder")
        if columns and wide.parameters:
            raise InputError(
                "Both the encoder's parameters and input_params are inputs. Compose the encoder with the "
                "ansatz, and name all inputs in input_params."
            )
        blank = replace(blank, encoder=wide, inputs=np.zeros((1, wide.num_parameters)))
        return cls(blank, names or [parameter.name for parameter in encoder.parameters])

    @cached_property
    def weight_columns(self) -> np.ndarray:
        """Where the weights stand among the ansatz's parameters."""
        return np.delete(np.arange(self.blank.ansatz.num_parameters), self.blank.input_columns)

    @cached_property
    def weight_names(self) -> list[str]:
        parameters = self.blank.ansatz.parameters
        return [parameters[column].name for column in self.weight_columns.tolist()]

    def input_rows(self, inputs: Any, name: str = "inputs") -> np.ndarray:
        """Check inputs. `None` is one sample, where the circuits need no values."""
        if self.blank.encoder is not None or self.blank.input_columns:
            return named_rows(self.input_names, inputs, name)
        if isinstance(inputs, QuantumCircuit):
            inputs = [inputs]
        if isinstance(inputs, list | tuple) or getattr(inputs, "dtype", None) == np.dtype(object):
            if any(isinstance(entry, QuantumCircuit) for entry in inputs):
                self._require_no_reset()
                circuits = (bound_encoder(self.blank, own, f"{name}[{i}]") for i, own in enumerate(inputs))
                return np.fromiter(circuits, object)
            inputs = finite_array(name, inputs, complex)
        if inputs is None or (isinstance(inputs, np.ndarray) and inputs.shape[1:] == (0,) and len(inputs)):
            return np.zeros((1 if inputs is None else len(inputs), 0))
        self._require_no_reset()
        return state_rows(inputs, self.blank.num_qubits, name)

    def _require_no_reset(self) -> None:
        if self._reset_qubits:
            raise InputError(
                f"ansatz resets or initialises qubit {self._reset_qubits[0]} after its state was prepared, "
                "which is not unitary. Remove the reset, or give no input states."
            )

    @cached_property
    def _reset_qubits(self) -> list[int]:
        ansatz = self.blank.ansatz
        resets = (gate for gate in ansatz.data if (gate.name, gate.label) == ("id", "reset"))
        return [ansatz.find_bit(gate.qubits[0]).index for gate in resets]

    def parameter_values(self, weights: np.ndarray, inputs: np.ndarray | None = None) -> np.ndarray:
        """(rows, the ansatz's parameters), from (rows or 1, weights) and a row of inputs each, or zeros."""
        if inputs is None:
            inputs = np.zeros((len(weights), len(self.blank.input_columns)))
        values = np.empty((len(inputs), len(self.weight_columns) + len(self.blank.input_columns)))
        values[:, self.weight_columns] = weights
        if self.blank.input_columns:
            values[:, self.blank.input_columns] = inputs
        return values

    def segments(self, weights: np.ndarray, inputs: np.ndarray, samples: np.ndarray) -> list[Segment]:
        """Step t has `weights[t]` and `inputs[samples[t]]`. Each state or circuit gets a segment."""
        blank = self.blank
        if holds_features(inputs):
            rows = inputs[samples]
            encoded = None if blank.encoder is None else rows[:, : blank.encoder.num_parameters]
            values = self.parameter_values(weights, rows)
            return [replace(blank, steps=np.arange(len(samples)), weights=values, inputs=encoded)]
        steps_of: dict[int, list[int]] = {}
        for step, sample in enumerate(samples.tolist()):
            steps_of.setdefault(sample, []).append(step)
        width = blank.ansatz.num_qubits
        return [
            replace(
                blank,
                steps=np.array(steps),
                weights=weights[steps],
                encoder=inputs[sample] if inputs.ndim == 1 else state_encoder(inputs[sample], width),
                inputs=np.zeros((len(steps), 0)),
            )
            for sample, steps in steps_of.items()
        ]


def holds_features(inputs: np.ndarray) -> bool:
    """Whether checked inputs are values of parameters, so that one circuit serves them all."""
    return inputs.dtype.kind == "f"


def encoder_for(ansatz: Segment, encoder: Any, name: str) -> QuantumCircuit:
    """The encoder, normalised, on the ansatz's wires and with parameter names of its own."""
    plain = normalise(encoder, name)
    if plain.num_qubits != ansatz.num_qubits:
        raise InputError(
            f"{name} has {plain.num_qubits} qubits and the ansatz has {ansatz.num_qubits}. "
            "Give circuits of one width."
        )
    if plain.circuit.num_qubits > ansatz.ansatz.num_qubits:
        raise InputError(f"{name} was routed through spare qubits. Give it as it was before transpiling.")
    wide = QuantumCircuit(ansatz.ansatz.num_qubits, name=name)
    wide.compose(unrouted(plain.circuit, plain.measured), range(plain.circuit.num_qubits), inplace=True)
    taken = {parameter.name for parameter in ansatz.ansatz.parameters}
    own = {parameter.name for parameter in wide.parameters}
    if taken & own:
        prefix = "input"
        while any(known.startswith(prefix) for known in taken | own):
            prefix += "_"
        wide.assign_parameters(list(ParameterVector(prefix, len(own))), inplace=True)
    return wide


def bound_encoder(ansatz: Segment, encoder: Any, name: str) -> QuantumCircuit:
    """`encoder_for`, of a circuit that must have no free parameters."""
    wide = encoder_for(ansatz, encoder, name)
    require_bound(encoder, name)
    return wide


def require_bound(circuit: QuantumCircuit, name: str) -> None:
    if circuit.parameters:
        raise InputError(
            f"{name} has free parameters, such as {circuit.parameters[0].name}. Assign them, or give one "
            "circuit with a table of values, as in Trajectory(ansatz, weights, encoder=…, inputs=…)."
        )
