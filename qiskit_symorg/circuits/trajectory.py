"""The sequence of states whose organisation the index scores."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from qiskit import QuantumCircuit

from qiskit_symorg.circuits.normalise import normalise, unrouted
from qiskit_symorg.circuits.segment import Segment, by_ansatz, state_encoder
from qiskit_symorg.circuits.template import Template, bound_encoder, holds_features, require_bound
from qiskit_symorg.circuits.values import named_rows
from qiskit_symorg.core.errors import InputError, whole_number
from qiskit_symorg.core.record import Record


class Trajectory:
    """Step t is the encoder at `inputs[t]`, then the ansatz at `weights[t]`, from |0…0⟩.

    Values are arrays (steps, parameters) in `circuit.parameters` order, or mappings by name, `Parameter`
    or `ParameterVector`. A single row serves all steps; for a one-parameter circuit, a 1-D array is a
    column of steps. The circuits are copied, without their final measurements.

    Args:
        ansatz: The circuit whose symmetry is judged. It may be transpiled already.
        weights: Its values, or `None` if it has no parameters.
        encoder: The circuit that prepares each input. It takes no part in the defect.
        inputs: The values of the encoder or of `input_params`. With neither, state vectors (steps, 2ⁿ) or
            circuits without free parameters.
        input_params: Those parameters of the ansatz that are inputs, in the order of their columns. The
            others are its weights. Gates that only encode take no part in the defect.
        reference_weights: The one row of weights at which to take the defect, in place of the mean
            over steps.

    Example:
        >>> from qiskit.circuit import Parameter
        >>> ansatz = QuantumCircuit(2)
        >>> _ = ansatz.rxx(Parameter("a"), 0, 1), ansatz.rz(Parameter("b"), 0)
        >>> trajectory = Trajectory(ansatz, {"a": [0.1, 0.2, 0.3], "b": 0.5})
        >>> trajectory
        Trajectory(2 qubits, 3 steps, 2 weights)
        >>> trajectory.weights[2].tolist()
        [0.3, 0.5]
    """

    segments: tuple[Segment, ...]
    reference_weights: np.ndarray | None

    def __init__(
        self,
        ansatz: QuantumCircuit,
        weights: Any = None,
        *,
        encoder: QuantumCircuit | None = None,
        inputs: Any = None,
        input_params: Any = None,
        reference_weights: Any = None,
    ) -> None:
        template = Template.of(ansatz, encoder, input_params)
        rows, given = named_rows(template.weight_names, weights, "weights"), template.input_rows(inputs)
        steps = max(len(rows), len(given))
        if {len(rows), len(given)} - {1, steps}:
            raise InputError(
                f"weights has {len(rows)} rows and inputs has {len(given)}. Give both one row a step, or "
                "one of them a single row; Trajectory.grid runs every input at every row of weights."
            )
        rows, samples = (np.repeat(part, steps // len(part), axis=0) for part in (rows, _first_equal(given)))
        self.segments = tuple(template.segments(rows, given, samples))
        self.reference_weights = _reference(template, reference_weights)

    @classmethod
    def grid(
        cls,
        ansatz: QuantumCircuit,
        checkpoints: Any,
        *,
        encoder: QuantumCircuit | None = None,
        inputs: Any = None,
        input_params: Any = None,
        reference_weights: Any = None,
    ) -> Trajectory:
        """Every input at the first row of `checkpoints`, then every input at the next, and so on."""
        template = Template.of(ansatz, encoder, input_params)
        rows, given = (
            named_rows(template.weight_names, checkpoints, "checkpoints"),
            template.input_rows(inputs),
        )
        segments = template.segments(
            rows.repeat(len(given), axis=0), given, np.tile(_first_equal(given), len(rows))
        )
        return cls.from_segments(segments, _reference(template, reference_weights))

    @classmethod
    def from_circuits(
        cls,
        bound_circuits: Iterable[QuantumCircuit],
        encoders: Iterable[QuantumCircuit] | QuantumCircuit | None = None,
    ) -> Trajectory:
        """One step for each circuit without free parameters, after its encoder or one for all."""
        circuits = _circuit_list(bound_circuits, "bound_circuits")
        preparations = [None] if encoders is None else _circuit_list(encoders, "encoders")
        if len(preparations) not in (1, len(circuits)):
            raise InputError(
                f"encoders has {len(preparations)} circuits and bound_circuits has {len(circuits)}. "
                "Give one encoder for each, or one for all."
            )
        preparations *= len(circuits) // len(preparations)
        segments: list[Segment] = []
        for step, (circuit, encoder) in enumerate(zip(circuits, preparations, strict=True)):
            plain = normalise(circuit, f"bound_circuits[{step}]", from_zero=encoder is None)
            if segments and plain.num_qubits != segments[0].num_qubits:
                raise InputError(
                    f"bound_circuits[{step}] has {plain.num_qubits} qubits and the first has "
                    f"{segments[0].num_qubits}. Give circuits of one width."
                )
            require_bound(plain.circuit, f"bound_circuits[{step}]")
            empty = np.zeros((1, 0))
            segment = Segment(
                np.array([step]), plain.circuit, empty, None, None, plain.measured, plain.physical
            )
            if encoder is not None:
                segment = replace(
                    segment, encoder=bound_encoder(segment, encoder, f"encoders[{step}]"), inputs=empty
                )
            segments.append(segment)
        return cls.from_segments(segments)

    @classmethod
    def from_segments(
        cls, segments: Iterable[Segment], reference_weights: np.ndarray | None = None
    ) -> Trajectory:
        """A trajectory of segments that are already normalised and cover steps 0, 1, …"""
        trajectory = cls.__new__(cls)
        trajectory.segments, trajectory.reference_weights = tuple(segments), reference_weights
        return trajectory

    @property
    def num_qubits(self) -> int:
        """The logical qubits."""
        return self.segments[0].num_qubits

    @property
    def num_steps(self) -> int:
        return sum(len(segment.steps) for segment in self.segments)

    @property
    def ansatz(self) -> QuantumCircuit | None:
        """The normalised ansatz, or `None` where the steps have circuits of their own."""
        return self.segments[0].ansatz if len(by_ansatz(self.segments)) == 1 else None

    @property
    def weights(self) -> np.ndarray | None:
        """(steps, weights), if there is one ansatz."""
        if self.ansatz is None:
            return None
        values = self._in_order([part.weights for part in self.segments])
        return np.delete(values, self.segments[0].input_columns, axis=1)

    @property
    def encoder(self) -> QuantumCircuit | None:
        """The normalised encoder, if one circuit serves all steps."""
        first = self.segments[0]
        return first.encoder if len(self.segments) == 1 and first.state is None else None

    @property
    def inputs(self) -> np.ndarray | None:
        """(steps, parameters) for the encoder or `input_params`, or (steps, 2ⁿ) state vectors."""
        if columns := self.segments[0].input_columns:
            return self._in_order([part.weights[:, columns] for part in self.segments])
        if self.encoder is not None:
            return self.segments[0].inputs
        states = [(part.state, len(part.steps)) for part in self.segments]
        tiled = [np.tile(state, (rows, 1)) for state, rows in states if state is not None]
        return self._in_order(tiled) if tiled else None

    def _in_order(self, parts: Sequence[np.ndarray]) -> np.ndarray:
        return np.concatenate(parts)[np.argsort(np.concatenate([part.steps for part in self.segments]))]

    def repeated(self, times: int) -> Trajectory:
        """The same steps with the ansatz applied `times` times, with barriers between the copies."""
        times = whole_number("times", times)
        segments = []
        for sharing in by_ansatz(self.segments):
            first = sharing[0]
            returning = unrouted(first.ansatz, first.measured)
            ansatz = first.ansatz.copy_empty_like()
            for _ in range(times - 1):
                ansatz.compose(returning, inplace=True)
                ansatz.barrier()
            ansatz.compose(first.ansatz, inplace=True)
            # Swaps that undo the routing need not lie on the device's couplings, so it is routed afresh.
            physical = first.physical if times == 1 or len(returning) == len(first.ansatz) else None
            segments += [replace(segment, ansatz=ansatz, physical=physical) for segment in sharing]
        return self.from_segments(segments, self.reference_weights)

    def to_request(self) -> Record:
        """The stored form. Its settings are under "segments"; circuits and arrays carry segment numbers."""
        request = Record("experiment", {"segments": []})
        names: dict[int, str] = {}
        for number, segment in enumerate(self.segments):
            name = names.setdefault(id(segment.ansatz), f"ansatz_{number}")
            request.circuits[name] = segment.ansatz
            request.arrays[f"steps_{number}"] = segment.steps
            request.arrays[f"weights_{number}"] = segment.weights
            if (state := segment.state) is not None:
                request.arrays[f"state_{number}"] = state
            elif segment.encoder is not None and segment.inputs is not None:
                request.circuits[f"encoder_{number}"] = segment.encoder
                request.arrays[f"inputs_{number}"] = segment.inputs
            layout = {"measured": list(segment.measured or ()), "physical": list(segment.physical or ())}
            if segment.input_columns:
                layout["input_columns"] = list(segment.input_columns)
            request.settings["segments"].append({"ansatz": name} | layout)
        if self.reference_weights is not None:
            request.arrays["reference_weights"] = self.reference_weights
        return request

    @classmethod
    def from_request(cls, request: Record) -> Trajectory:
        """Undo `to_request`."""
        segments = []
        for number, stored in enumerate(request.settings["segments"]):
            ansatz, steps = request.circuits[stored["ansatz"]], request.arrays[f"steps_{number}"]
            encoder, inputs = (
                request.circuits.get(f"encoder_{number}"),
                request.arrays.get(f"inputs_{number}"),
            )
            if (state := request.arrays.get(f"state_{number}")) is not None:
                encoder, inputs = state_encoder(state, ansatz.num_qubits), np.zeros((len(steps), 0))
            measured, physical = (tuple(stored[key]) or None for key in ("measured", "physical"))
            weights, columns = request.arrays[f"weights_{number}"], tuple(stored.get("input_columns", ()))
            segments.append(Segment(steps, ansatz, weights, encoder, inputs, measured, physical, columns))
        return cls.from_segments(segments, request.arrays.get("reference_weights"))

    def __repr__(self) -> str:
        parameters = self.segments[0].weights.shape[1] - len(self.segments[0].input_columns)
        return f"Trajectory({self.num_qubits} qubits, {self.num_steps} steps, {parameters} weights)"


def checked_trajectory(trajectory: Any) -> Trajectory:
    """Return `trajectory` if it is one."""
    if not isinstance(trajectory, Trajectory):
        raise InputError(
            f"trajectory is of type {type(trajectory).__name__}. Give Trajectory(ansatz, weights)."
        )
    return trajectory


def _circuit_list(circuits: Any, name: str) -> list[Any]:
    listed = list(circuits) if isinstance(circuits, Iterable) else [circuits]
    if not listed:
        raise InputError(f"{name} is empty. Give at least one circuit.")
    return listed


def _first_equal(inputs: np.ndarray) -> np.ndarray:
    """The position of each input, or of the first equal state vector, whose circuit it can share."""
    if holds_features(inputs) or inputs.ndim == 1:
        return np.arange(len(inputs))
    first: dict[bytes, int] = {}
    return np.array([first.setdefault(state.tobytes(), at) for at, state in enumerate(inputs)])


def _reference(template: Template, weights: Any) -> np.ndarray | None:
    if weights is None:
        return None
    rows = named_rows(template.weight_names, weights, "reference_weights")
    if len(rows) != 1:
        raise InputError(f"reference_weights has {len(rows)} rows. Give one.")
    return template.parameter_values(rows)[0]
