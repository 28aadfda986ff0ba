"""Aer's errors as transfer matrices and digests, without its slow conversion of each term."""

import hashlib
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import CircuitInstruction
from qiskit.quantum_info import PTM
from qiskit_aer.noise import PauliError, QuantumError

from qiskit_symorg.backends import transfer
from qiskit_symorg.backends.chip import STANDARD_GATES, placed_operations

# Instructions that their name and parameters define in full.
_PLAIN = {*STANDARD_GATES, "kraus", "unitary", "pauli", "reset"}


@dataclass(frozen=True)
class _Keyed:
    """A value that a cache knows by its key alone. Aer compares errors by building their matrices."""

    key: Any
    value: Any = field(compare=False)


def error_matrix(error: Any) -> np.ndarray:
    return _error_matrix(_Keyed(error.id, error))


def error_digest(error: Any) -> str:
    """The same for errors that were built in the same way."""
    return _error_digest(_Keyed(error.id, error))


@lru_cache(maxsize=4096)
def _error_matrix(keyed: _Keyed) -> np.ndarray:
    error = keyed.value
    if isinstance(error, PauliError):
        return transfer.of_pauli_mixture(error.paulis, error.probabilities)
    if not isinstance(error, QuantumError):
        return PTM(error.to_quantumchannel()).data.real
    total = np.zeros((4**error.num_qubits,) * 2)
    for circuit, probability in zip(error.circuits, error.probabilities, strict=True):
        term = probability * np.eye(len(total))
        for instruction in _instructions(circuit):
            term = _instruction_matrix(instruction, error.num_qubits) @ term
        total += term
    return total


@lru_cache(maxsize=8192)
def _error_digest(keyed: _Keyed) -> str:
    error = keyed.value
    if isinstance(error, QuantumError):
        content = [
            list(map(float, error.probabilities)),
            [[own.key for own in _instructions(term)] for term in error.circuits],
        ]
    else:
        content = error_matrix(error).round(14).tolist()
    return hashlib.sha256(repr(content).encode()).hexdigest()


def _instructions(circuit: QuantumCircuit) -> list[_Keyed]:
    return [
        _Keyed((name, qubits, _content(item)), (item, qubits))
        for item, (name, qubits) in zip(circuit.data, placed_operations(circuit), strict=True)
    ]


def _content(item: CircuitInstruction) -> bytes:
    # The instruction itself lists no parameters for a unitary.
    values = item.operation.params if item.name in _PLAIN else PTM(item.operation).data.round(14)
    return np.asarray(values).tobytes() if len(values) else b""


@lru_cache(maxsize=1024)
def _instruction_matrix(keyed: _Keyed, num_qubits: int) -> np.ndarray:
    item, qubits = keyed.value
    circuit = QuantumCircuit(num_qubits)
    circuit.append(item.operation, qubits)
    return PTM(circuit).data.real
