"""Parameter values and input states, however they are given, as rows of an array.

Values that carry names are read by name, never by position: sorted as text, w[10] comes before w[2].
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter, ParameterVector

from qiskit_symorg.core.errors import InputError, finite_array, suggest
from qiskit_symorg.core.text import counted, listed

SLACK = 1e-5
"""How far a norm or a trace may be from 1: enough for states that were kept in single precision."""
_Named = list[tuple[Any, Any]]
_NAMELESS = {float, int, str, list, tuple}
"""A long list of these is converted at once, with no look at each entry."""


def exported_name(name: str) -> str:
    """A name as Qiskit's OpenQASM 3 export spells it: `w[10]` is `_w_10_`. Identifiers stay as they are."""
    return name if re.fullmatch(r"(?!\d)\w+", name) else "_" + re.sub(r"\W", "_", name)


def vector_element(name: str) -> tuple[str, int] | None:
    """("w", 10) for `w[10]` and for its exported spelling `_w_10_`; None for any other name."""
    # Six digits at most, since a reader builds a ParameterVector of that length.
    match = re.fullmatch(r"(.+)\[(\d+)\]", name) or re.fullmatch(r"_(\w+)_(0|[1-9]\d{0,5})_", name)
    return (match[1], int(match[2])) if match else None


def chosen_parameters(circuit: QuantumCircuit, chosen: Any, name: str) -> list[Parameter]:
    """The circuit's parameters that `chosen` names, in that order: by object, name, or whole vector."""
    if chosen is None:
        return []
    keys = [chosen] if isinstance(chosen, str) or not isinstance(chosen, Iterable) else list(chosen)
    if isinstance(chosen, set | frozenset) and len(chosen) > 1:
        raise InputError(f"{name} is a set, which has no order. Give a list, in the order of the columns.")
    by_name = {parameter.name: parameter for parameter in circuit.parameters}
    spellings, vectors = _spellings(list(by_name))
    found: list[str] = []
    for key in keys:
        for label in map(_label, key if isinstance(key, ParameterVector) else [key]):
            if known := spellings.get(label) or spellings.get(vector_element(label)):
                found.append(known)
            elif label in vectors:
                found += [known for _, known in sorted(vectors[label].items())]
            else:
                advice = suggest(label, by_name) if by_name else "It has none."
                raise InputError(f"{name} holds {label!r}, which is no parameter of the circuit. {advice}")
    if twice := [known for known, count in Counter(found).items() if count > 1]:
        raise InputError(f"{name} holds {twice[0]!r} twice. Name each input once, however often it is used.")
    return [by_name[known] for known in found]


def named_rows(names: Sequence[str], values: Any, name: str) -> np.ndarray:
    """Return `values` as an array (rows, names).

    They may be such an array; one row (for one name, one column); or anything that `in_order` reads by
    name. `None` is one empty row, where there are no names.
    """
    if values is None:
        if names:
            raise InputError(f"{name} is missing. Give values for {_described(names)}.")
        return np.zeros((1, 0))
    given = in_order(names, values, name)
    rows = given if given.ndim > 1 else given.reshape((-1, 1) if len(names) == 1 else (1, -1))
    if rows.ndim != 2 or rows.shape[1] != len(names):
        raise InputError(
            f"{name} has shape {given.shape}, but the circuit has {_described(names)}. "
            f"Give an array of shape (steps, {len(names)}), or a mapping by name."
        )
    if len(rows) == 0:
        raise InputError(f"{name} has no rows. Give at least one step.")
    return rows


def in_order(names: Sequence[str], values: Any, name: str) -> np.ndarray:
    """Values that carry names as an array (rows, names); any others as the array that they are.

    A mapping, a named tuple, a record array, a series and a data frame carry names, and so does a list
    of them. A key is a name, a `Parameter` or a `ParameterVector`, with one value or one for each row.
    """
    if type(values) is np.ndarray and values.dtype.names is None:
        return finite_array(name, values)
    if (named := _named(names, values)) is not None:
        return _rows_by_name(names, named, name)
    if isinstance(values, Sequence) and not set(map(type, values)) <= _NAMELESS:
        if all(_is_column(names, entry) for entry in values):
            return _rows_by_name(names, [(column.name, column) for column in values], name)
        if any(_named(names, row) is not None for row in values):
            parts = [np.atleast_2d(in_order(names, row, f"{name}[{i}]")) for i, row in enumerate(values)]
            return finite_array(name, [row for part in parts for row in part])
    return finite_array(name, values)


def require_same_order(tables: Iterable[Any], name: str) -> None:
    """Refuse frames or series whose rows have the same labels in different orders."""
    labels = [table.index for table in tables if hasattr(table, "iloc")]
    if any(not own.equals(labels[0]) and set(own) == set(labels[0]) for own in labels):
        raise InputError(
            f"The rows of {name} have the same labels in different orders. Pair them by label with "
            ".loc[…], or by position with .to_numpy()."
        )


def state_rows(states: Any, num_qubits: int, name: str) -> np.ndarray:
    """Return one state vector or several as an array (rows, 2ⁿ) of unit vectors."""
    rows = np.atleast_2d(finite_array(name, states, complex))
    if rows.ndim != 2 or rows.shape[1] != 2**num_qubits or len(rows) == 0:
        raise InputError(
            f"{name} has shape {rows.shape}. With no encoder it must hold state vectors of {num_qubits} "
            f"qubits, shape (steps, {2**num_qubits}); for features, give an encoder circuit too."
        )
    norms = np.linalg.norm(rows, axis=1)
    if abs(norms - 1).max() > SLACK:
        row = int(abs(norms - 1).argmax())
        raise InputError(f"{name}[{row}] has norm {norms[row]:.6g}. Divide each state vector by its norm.")
    return rows / norms[:, None]


def _described(names: Sequence[str]) -> str:
    return f"{counted(len(names), 'parameter')} ({listed(names)})" if names else "no parameters"


def _label(key: Any) -> str:
    return key.name if isinstance(key, Parameter | ParameterVector) else str(key)


def _names_any(names: Sequence[str], keys: Iterable[Any]) -> bool:
    return not set(map(exported_name, names)).isdisjoint(exported_name(_label(key)) for key in keys)


def _is_column(names: Sequence[str], values: Any) -> bool:
    """Whether `values` is a series that is itself named after a parameter."""
    return isinstance(getattr(values, "name", None), str | Parameter) and _names_any(names, [values.name])


def _named(names: Sequence[str], values: Any) -> _Named | None:
    """The (key, values) pairs of whatever carries names. No library of data frames is imported for it."""
    if isinstance(values, Mapping):
        return list(values.items())
    if hasattr(values, "coords"):  # xarray, which depends on pandas
        values = values.to_pandas() if len(values.dims) in (1, 2) else values.to_numpy()
    if _is_column(names, values):
        return [(values.name, values)]
    if hasattr(values, "iloc"):  # pandas
        if _names_any(names, values.index) and not _names_any(names, values.keys()):
            values = values.T
        # pandas numbers the columns that were given no names.
        return None if list(values.keys()) == list(range(values.shape[-1])) else list(values.items())
    if hasattr(values, "_fields"):
        pairs = list(zip(values._fields, values, strict=True))
    elif fields := getattr(getattr(values, "dtype", None), "names", None):
        pairs = [(field, values[field]) for field in fields]
    elif hasattr(values, "columns"):  # Arrow, Polars
        pairs = [(column, values[column]) for column in getattr(values, "column_names", values.columns)]
    else:
        return list(values.items()) if hasattr(values, "items") else None
    # A frame's itertuples() and to_records() add the labels of its rows.
    return [(key, value) for key, value in pairs if key in names or key not in ("Index", "index")]


def _rows_by_name(names: Sequence[str], named: _Named, name: str) -> np.ndarray:
    require_same_order((values for _, values in named), name)
    columns: dict[str, np.ndarray] = {}
    for key, column in _named_columns(names, named, name):
        if key in columns:
            raise InputError(f"{name} gives {key!r} twice. Keep one.")
        if column.ndim > 1:
            raise InputError(f"{name}[{key!r}] has shape {column.shape}. Give one value, or one a step.")
        columns[key] = column.reshape(-1)
    if missing := [known for known in names if known not in columns]:
        raise InputError(f"{name} lacks {_described(missing)}. Give a value for every parameter.")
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


def _spellings(names: Sequence[str]) -> tuple[dict[Any, str], dict[str, dict[int, str]]]:
    """Each name by itself and as a `vector_element`; and the names of each vector, by position."""
    vectors: dict[str, dict[int, str]] = {}
    for known in names:
        if element := vector_element(known):
            vectors.setdefault(element[0], {})[element[1]] = known
    return {key: known for known in names for key in (vector_element(known) or known, known)}, vectors


def _named_columns(names: Sequence[str], named: _Named, name: str) -> Iterator[tuple[str, np.ndarray]]:
    """The circuit's name and the values of each parameter that the keys cover."""
    spellings, vectors = _spellings(names)
    for key, value in named:
        label = _label(key)
        found = spellings.get(label) or spellings.get(vector_element(label))
        if found and not isinstance(key, ParameterVector):
            yield found, finite_array(f"{name}[{label!r}]", value)
        elif label in vectors:
            length = len(key) if isinstance(key, ParameterVector) else max(vectors[label]) + 1
            elements = [f"{label}[{i}]" for i in range(length)]
            array = in_order(elements, value, f"{name}[{label!r}]")
            if length == 1 and array.ndim < 2:
                array = array.reshape(-1, 1)
            if array.ndim not in (1, 2) or array.shape[-1] != length:
                raise InputError(
                    f"{name}[{label!r}] has shape {array.shape}. Give ({length},) or (steps, {length})."
                )
            yield from ((known, array[..., i]) for i, known in vectors[label].items() if i < length)
        else:
            advice = suggest(label, names) if names else "It has none."
            if re.fullmatch(r"_\d+", label):
                advice = "A named tuple loses names such as w[0], so give the data frame itself."
            raise InputError(f"{name} names {label!r}, which is not a parameter of the circuit. {advice}")
