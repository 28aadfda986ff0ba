"""Parameter values and input states, however they are given, as rows of an array."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter, ParameterVector

from qiskit_symorg.core.errors import InputError, finite_array, suggest

_EXPORTED = re.compile(r"_(.+)_(\d+)_")
_ELEMENT = re.compile(r"(.+)\[(\d+)\]")


def parameter_rows(circuit: QuantumCircuit, values: Any, name: str) -> np.ndarray:
    """Return `values` as an array (rows, parameters) in `circuit.parameters` order.

    They may be such an array; one row (for a one-parameter circuit, one column); a mapping from names,
    `Parameter`s or `ParameterVector`s to one value or a value for each row; or a list of mappings.
    `None` is one empty row, for a circuit without parameters.
    """
    names = [parameter.name for parameter in circuit.parameters]
    if values is None:
        if names:
            raise InputError(f"{name} is missing. Give values for {_listed(names)}.")
        return np.zeros((1, 0))
    if hasattr(values, "keys"):
        rows = _rows_by_name(names, values, name)
    elif isinstance(values, list | tuple) and values and all(isinstance(row, Mapping) for row in values):
        rows = np.concatenate([_rows_by_name(names, row, f"{name}[{i}]") for i, row in enumerate(values)])
    else:
        given = finite_array(name, values)
        rows = given if given.ndim > 1 else given.reshape((-1, 1) if len(names) == 1 else (1, -1))
        if rows.ndim != 2 or rows.shape[1] != len(names):
            raise InputError(
                f"{name} has shape {given.shape}, but the circuit has {_listed(names)}. "
                f"Give an array of shape (steps, {len(names)}), or a mapping by name."
            )
    if len(rows) == 0:
        raise InputError(f"{name} has no rows. Give at least one step.")
    return rows


def state_rows(states: Any, num_qubits: int, name: str) -> np.ndarray:
    """Return one state vector or several as an array (rows, 2ⁿ) of unit vectors."""
    rows = np.atleast_2d(finite_array(name, states, complex))
    if rows.ndim != 2 or rows.shape[1] != 2**num_qubits or len(rows) == 0:
        raise InputError(
            f"{name} has shape {rows.shape}. With no encoder it must hold state vectors of {num_qubits} "
            f"qubits, shape (steps, {2**num_qubits}); for features, give an encoder circuit too."
        )
    norms = np.linalg.norm(rows, axis=1)
    if abs(norms - 1).max() > 1e-5:
        row = int(abs(norms - 1).argmax())
        raise InputError(f"{name}[{row}] has norm {norms[row]:.6g}. Divide each state vector by its norm.")
    return rows / norms[:, None]


def _listed(names: list[str]) -> str:
    if not names:
        return "no parameters"
    shown = ", ".join(names[:6]) + (", …" if len(names) > 6 else "")
    return f"{len(names)} parameter{'s' * (len(names) > 1)} ({shown})"


def _unexported(name: str) -> str:
    """Undo the OpenQASM 3 exporter's spelling, `_w_10_` for `w[10]`."""
    match = _EXPORTED.fullmatch(name)
    return f"{match[1]}[{match[2]}]" if match else name


def _rows_by_name(names: list[str], values: Any, name: str) -> np.ndarray:
    spellings = {_unexported(known): known for known in names} | {known: known for known in names}
    columns: dict[str, np.ndarray] = {}
    for key, column in _named_columns(spellings, values, name):
        if key in columns:
            raise InputError(f"{name} gives {key!r} twice. Keep one.")
        if column.ndim > 1:
            raise InputError(f"{name}[{key!r}] has shape {column.shape}. Give one value, or one a step.")
        columns[key] = column.reshape(-1)
    if missing := [known for known in names if known not in columns]:
        raise InputError(f"{name} lacks {_listed(missing)}. Give a value for every parameter.")
    steps = max((len(column) for column in columns.values()), default=1)
    rows = np.empty((steps, len(names)))
    for position, known in enumerate(names):
        if len(columns[known]) not in (1, steps):
            raise InputError(
                f"{name} has {len(columns[known])} values for {known!r}, but {steps} for another "
                "parameter. Give each one value, or one a step."
            )
        rows[:, position] = columns[known]
    return rows


def _named_columns(spellings: dict[str, str], values: Any, name: str) -> Iterator[tuple[str, np.ndarray]]:
    """The circuit's name and the values of each parameter that the mapping covers."""
    vectors: dict[str, dict[int, str]] = {}
    for spelling, known in spellings.items():
        if match := _ELEMENT.fullmatch(spelling):
            vectors.setdefault(match[1], {})[int(match[2])] = known
    for key, value in values.items():
        label = key.name if isinstance(key, Parameter | ParameterVector) else str(key)
        array = finite_array(f"{name}[{label!r}]", value)
        found = spellings.get(label) or spellings.get(_unexported(label))
        if found and not isinstance(key, ParameterVector):
            yield found, array
        elif label in vectors:
            length = len(key) if isinstance(key, ParameterVector) else max(vectors[label]) + 1
            if length == 1 and array.ndim < 2:
                array = array.reshape(-1, 1)
            if array.ndim not in (1, 2) or array.shape[-1] != length:
                raise InputError(
                    f"{name}[{label!r}] has shape {array.shape}. Give ({length},) or (steps, {length})."
                )
            yield from ((known, array[..., i]) for i, known in vectors[label].items() if i < length)
        else:
            advice = suggest(label, spellings.values()) if spellings else "It has none."
            raise InputError(f"{name} names {label!r}, which is not a parameter of the circuit. {advice}")
