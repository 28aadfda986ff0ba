"""The gates of a circuit that prepare its input: those that hold data, and X gates that open a wire."""

import math
from collections.abc import Collection, Sequence
from itertools import groupby
from typing import Any

from qiskit import QuantumCircuit
from qiskit.circuit import CircuitInstruction, Parameter, ParameterExpression

from qiskit_symorg.circuits.normalise import IDLE, keep_parameters


def gate_parameters(gate: CircuitInstruction) -> frozenset[Parameter]:
    free = (value.parameters for value in gate.params if isinstance(value, ParameterExpression))
    return frozenset().union(*free)


def encoding_runs(gates: Sequence[CircuitInstruction], inputs: Collection[Parameter]) -> set[int]:
    """The positions in each run of gates without weights that holds an input. A barrier ends a run."""
    held = [gate_parameters(gate) for gate in gates]
    runs = groupby(range(len(gates)), lambda at: gates[at].name != "barrier" and held[at].issubset(inputs))
    weightless = (list(run) for is_weightless, run in runs if is_weightless)
    return {position for run in weightless if any(held[at] for at in run) for position in run}


def opening_flips(circuit: QuantumCircuit, num_qubits: int, without: Collection[int] = ()) -> dict[int, int]:
    """The logical qubits whose first gate is X, and that gate's position, passing over `without`."""
    untouched = dict(zip(circuit.qubits, range(num_qubits), strict=False))
    flips = {}
    for position, gate in enumerate(circuit.data):
        if gate.name not in IDLE and position not in without:
            opened = [untouched.pop(qubit) for qubit in gate.qubits if qubit in untouched]
            if opened and gate.name == "x":
                flips[opened[0]] = position
    return flips


def with_zero_inputs(gate: CircuitInstruction, inputs: Collection[Parameter]) -> CircuitInstruction:
    """An angle that is not defined there, such as log x, becomes 0."""
    if gate_parameters(gate).isdisjoint(inputs):
        return gate
    return gate.replace(params=[_at_zero(value, inputs) for value in gate.params])


def _at_zero(value: Any, inputs: Collection[Parameter]) -> Any:
    if not isinstance(value, ParameterExpression):
        return value
    try:
        bound = value.bind(dict.fromkeys(value.parameters.intersection(inputs), 0.0))
        number = float(bound.bind(dict.fromkeys(bound.parameters, 0.5)))
    except (ZeroDivisionError, RuntimeError, TypeError):
        return 0.0
    return 0.0 if not math.isfinite(number) else bound if bound.parameters else number


def without_inputs(
    circuit: QuantumCircuit, inputs: Collection[Parameter], removed: Collection[int]
) -> QuantumCircuit:
    """A normalised circuit with its inputs at 0 and no gates at `removed`. It keeps all its weights."""
    rest = circuit.copy_empty_like()
    for position, gate in enumerate(circuit.data):
        if position not in removed:
            rest._append(with_zero_inputs(gate, inputs))
    keep_parameters(rest, circuit)
    return rest.assign_parameters(dict.fromkeys(inputs, 0.0))
