"""The gates of a circuit that prepare its input: those that hold data, and X gates that open a wire."""

import math
from collections.abc import Collection, Sequence
from itertools import groupby
from typing import Any, NamedTuple

from qiskit import QuantumCircuit
from qiskit.circuit import CircuitInstruction, Parameter, ParameterExpression

from qiskit_symorg.circuits.normalise import IDLE, keep_parameters


class Encoding(NamedTuple):
    """The positions of the gates that count as encoding: runs that hold inputs, and opening X gates."""

    runs: frozenset[int] = frozenset()
    flips: frozenset[int] = frozenset()

    @property
    def positions(self) -> frozenset[int]:
        return self.runs | self.flips


def possible_encodings(
    circuit: QuantumCircuit, inputs: Collection[Parameter], num_qubits: int
) -> list[Encoding]:
    """The ways to tell the ansatz from the encoding. The first takes out the least."""
    found: list[Encoding] = []
    for runs in dict.fromkeys([frozenset(), _encoding_runs(circuit.data, inputs)]):
        found += dict.fromkeys([Encoding(runs), Encoding(runs, opening_flips(circuit, num_qubits, runs))])
    return found


def gate_parameters(gate: CircuitInstruction) -> frozenset[Parameter]:
    free = (value.parameters for value in gate.params if isinstance(value, ParameterExpression))
    return frozenset().union(*free)


def _encoding_runs(gates: Sequence[CircuitInstruction], inputs: Collection[Parameter]) -> frozenset[int]:
    """The positions in each run of gates without weights that holds an input. A barrier ends a run."""
    if not inputs:
        return frozenset()
    held = [gate_parameters(gate) for gate in gates]
    runs = groupby(range(len(gates)), lambda at: gates[at].name != "barrier" and held[at].issubset(inputs))
    weightless = (list(run) for is_weightless, run in runs if is_weightless)
    return frozenset(position for run in weightless if any(held[at] for at in run) for position in run)


def opening_flips(circuit: QuantumCircuit, num_qubits: int, without: Collection[int] = ()) -> frozenset[int]:
    """The positions of the X gates that open a logical qubit, passing over `without`."""
    untouched, flips = set(circuit.qubits[:num_qubits]), set()
    for position, gate in enumerate(circuit.data):
        if gate.name not in IDLE and position not in without:
            if gate.name == "x" and gate.qubits[0] in untouched:
                flips.add(position)
            untouched.difference_update(gate.qubits)
    return frozenset(flips)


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
