"""Every use of Aer's private attributes, and its errors as transfer matrices.

A `NoiseModel` has no public way to look up one gate's error or to list its passes.
"""

import copy
import hashlib
import inspect
import re
from dataclasses import dataclass, field
from functools import lru_cache, partial
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import CircuitInstruction, Delay, Instruction
from qiskit.quantum_info import PTM
from qiskit.transpiler import PropertySet
from qiskit_aer import AerSimulator
from qiskit_aer.noise import (
    NoiseModel,
    PauliError,
    PauliLindbladError,
    QuantumError,
    ReadoutError,
    RelaxationNoisePass,
)
from qiskit_aer.noise.errors.base_quantum_error import BaseQuantumError

from qiskit_symorg.backends import transfer
from qiskit_symorg.backends.chip import STANDARD_GATES, Qubits, placed_operations

# Instructions that their name and parameters define in full.
_PLAIN = {*STANDARD_GATES, "kraus", "unitary", "pauli", "reset"}


def gate_errors(model: NoiseModel) -> dict[tuple[str, Qubits], Any]:
    """The errors by name or label, and by qubits. An error for all qubits is listed under ()."""
    local = {
        (key, at): error for key, own in model._local_quantum_errors.items() for at, error in own.items()
    }
    return local | {(key, ()): error for key, error in model._default_quantum_errors.items()}


def readout_errors(model: NoiseModel) -> dict[Qubits, ReadoutError]:
    """The errors by qubits. An error for all qubits is listed under ()."""
    errors = {**model._local_readout_errors, (): model._default_readout_error}
    return {at: error for at, error in errors.items() if error is not None}


def noise_passes(model: NoiseModel) -> list[Any]:
    """The transpiler passes that insert further noise. Aer runs them only on circuits that hold a delay."""
    return model._custom_noise_passes


def without_passes(model: NoiseModel) -> NoiseModel:
    """The model for circuits on which its passes have run already."""
    bare = copy.copy(model)
    bare._custom_noise_passes = []
    return bare


def relaxes_in_delays(noise_pass: Any) -> bool:
    """Say whether this is the pass of `NoiseModel.from_backend`."""
    return type(noise_pass) is RelaxationNoisePass and noise_pass._ops == (Delay,)


def describe_pass(noise_pass: Any) -> Any:
    """Plain values that are the same in any process, and differ if the pass's settings or code do."""
    if relaxes_in_delays(noise_pass):
        return [noise_pass._t1s, noise_pass._t2s]
    return _contents(noise_pass, ())


def _contents(value: Any, within: tuple[int, ...]) -> Any:
    """A function counts with its code and all that it refers to. `within` stops at circular references."""
    if id(value) in within or isinstance(value, PropertySet):  # what a pass noted in its last run
        return None
    if isinstance(value, BaseQuantumError):
        return error_digest(value)
    if isinstance(value, type | ModuleType) or inspect.isbuiltin(value):
        return value.__name__
    if isinstance(value, np.ndarray | list | tuple):
        parts = value.ravel().tolist() if isinstance(value, np.ndarray) else value
    elif isinstance(value, dict):
        parts = list(value.items())
    elif isinstance(value, set | frozenset):
        return sorted(repr(_contents(part, within)) for part in value)
    elif isinstance(value, CodeType):
        parts = [value.co_code, value.co_consts, value.co_names]
    elif isinstance(value, MethodType):
        parts = [value.__func__, value.__self__]
    elif isinstance(value, partial):
        parts = [value.func, value.args, value.keywords]
    elif isinstance(value, FunctionType):
        if value.__module__.partition(".")[0] in ("qiskit", "qiskit_aer", "numpy", "scipy"):
            return value.__qualname__
        known = inspect.getclosurevars(value)
        parts = [value.__code__, value.__defaults__, value.__kwdefaults__, known.nonlocals, known.globals]
    elif hasattr(value, "__dict__"):
        # Qiskit hashes a pass by the addresses of its arguments.
        settings = {name: own for name, own in vars(value).items() if name != "_hash"}
        parts = [type(value), settings, getattr(type(value), "run", None)]
    else:
        return re.sub(" at 0x[0-9a-f]+", "", repr(value))
    return [_contents(part, (*within, id(value))) for part in parts]


def inserted_error(instruction: Instruction) -> Any:
    """Undo an error's `to_instruction`."""
    return instruction._quantum_error


def snapshot_model(snapshot: Any) -> NoiseModel:
    """The model that a snapshot's own `run` builds."""
    return snapshot._get_noise_model_from_backend_v2()


def has_own_target(simulator: AerSimulator) -> bool:
    """Without one, Aer makes up a target on request, with a width that means nothing."""
    return simulator._from_backend


def native_gates(method: str | None) -> set[str]:
    """The gates that one of Aer's methods runs as they are."""
    return set(AerSimulator._BASIS_GATES[method or "automatic"])


def runs_as_written(backend: Any, method: str | None) -> set[str]:
    """The gates that a backend on Aer accepts. With a target, it turns away those outside its basis."""
    gates = native_gates(method)
    limited = isinstance(backend, AerSimulator) and has_own_target(backend)
    return gates & set(backend.configuration().basis_gates) if limited else gates


def changed_options(simulator: AerSimulator) -> dict[str, Any]:
    """The options that differ from Aer's defaults."""
    defaults = AerSimulator._default_options()
    return {name: value for name, value in simulator.options.items() if value != defaults.get(name)}


@dataclass(frozen=True)
class _Keyed:
    """A value that a cache knows by its key alone. Aer compares errors by building their matrices."""

    key: Any
    value: Any = field(compare=False)


def error_matrix(error: Any) -> np.ndarray:
    """(4ᵏ, 4ᵏ): Σ_i p_i R_i over the error's terms. Each distinct instruction is converted once."""
    return _error_matrix(_Keyed(error.id, error))


def error_digest(error: Any) -> str:
    """The same for errors that were built in the same way."""
    return _error_digest(_Keyed(error.id, error))


def is_plain(error: Any) -> bool:
    """Say whether this is one of Aer's own kinds of error, made of instructions that Aer runs."""
    return _is_plain(_Keyed(error.id, error))


@lru_cache(maxsize=4096)
def _is_plain(keyed: _Keyed) -> bool:
    error = keyed.value
    if type(error) is not QuantumError:
        return type(error) in (PauliError, PauliLindbladError)
    return all(term.count_ops().keys() <= _PLAIN for term in error.circuits)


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
