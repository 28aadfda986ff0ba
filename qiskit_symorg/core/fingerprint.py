"""Hashes of a request that are the same in every process.

QPY bytes would not do: they hold the random identity of each Parameter and generated circuit names.
"""

import hashlib
import json
from typing import Any

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import AnnotatedOperation, Operation, Parameter, ParameterExpression
from qiskit.circuit.library import Initialize, StatePreparation, UnitaryGate
from qiskit.quantum_info import Clifford

from qiskit_symorg.core.record import Record


def plain(value: Any) -> Any:
    """`value` as it comes back from a JSON file: tuples and arrays turn into lists."""
    return json.loads(json.dumps(value, default=lambda array: array.tolist()))


def digest(value: Any) -> str:
    """The SHA-256 of a JSON value, whatever the order of its keys."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def request_parts(request: Record) -> dict[str, str]:
    """A short hash for each named part of a request, so that a mismatch can be named."""
    parts = {
        "kind": request.kind,
        **{f"settings.{name}": value for name, value in plain(request.settings).items()},
        **{f"circuits.{name}": _describe_circuit(circuit) for name, circuit in request.circuits.items()},
        **{f"arrays.{name}": _describe_array(array) for name, array in request.arrays.items()},
    }
    return {name: digest(value)[:16] for name, value in parts.items()}


def gate_labels(circuit: QuantumCircuit) -> list[Any]:
    """The label of each instruction, and of those within it. A noise model may go by them."""
    labels: list[Any] = []
    for item in circuit.data:
        labels.append(item.label)
        if not item.is_standard_gate() and _is_composite(item.operation):
            labels.append(gate_labels(item.operation.definition))
    return labels


def _is_composite(operation: Operation) -> bool:
    """Whether it is best known by its definition, and not by its numbers."""
    numeric = isinstance(operation, UnitaryGate | StatePreparation | Initialize)
    return not numeric and getattr(operation, "definition", None) is not None


def _describe_array(values: Any) -> list[Any]:
    array = np.asarray(values)
    return [array.shape, array.dtype.str, hashlib.sha256(array.tobytes()).hexdigest()]


def _describe_circuit(circuit: QuantumCircuit) -> list[Any]:
    wire = {qubit: index for index, qubit in enumerate(circuit.qubits)}
    gates = []
    for instruction in circuit.data:
        if (instruction.name, instruction.label) == ("id", "reset"):
            continue  # The mark of an opening reset, which format version 1 dropped. Its label is hashed.
        if instruction.is_standard_gate():
            gate = [instruction.name, *map(_describe_value, instruction.params)]
        else:
            gate = _describe_operation(instruction.operation)
        gates.append([gate, [wire[qubit] for qubit in instruction.qubits]])
    return [circuit.num_qubits, [parameter.name for parameter in circuit.parameters], gates]


def _describe_operation(operation: Operation) -> list[Any]:
    if isinstance(operation, Clifford):
        return _describe_array(operation.tableau)
    if isinstance(operation, AnnotatedOperation):
        return [_describe_operation(operation.base_op), repr(operation.modifiers)]
    if not _is_composite(operation):
        return [operation.name, getattr(operation, "unit", None), *map(_describe_value, operation.params)]
    return _describe_circuit(operation.definition)


def _describe_value(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return _describe_array(value)
    if isinstance(value, Parameter | str):
        return str(value)
    if isinstance(value, ParameterExpression):
        return _describe_expression(value)
    return repr(complex(value))


def _describe_expression(expression: ParameterExpression) -> list[str]:
    """Its values at points set by the names. Its text would not do: the order of the terms is random."""
    point = {parameter: int(digest(parameter.name)[:8], 16) / 2**32 for parameter in expression.parameters}
    values = (expression.bind_all({key: scale * x for key, x in point.items()}) for scale in (1, -7))
    return [f"{value.real:z.9f} {value.imag:z.9f}" for value in values]
