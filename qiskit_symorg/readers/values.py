"""Weights, inputs and targets, from tables with named columns or from .npy files."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from qiskit import QuantumCircuit, qasm3

from qiskit_symorg.circuits.values import chosen_parameters, exported_name, vector_element
from qiskit_symorg.core.errors import InputError
from qiskit_symorg.core.text import listed
from qiskit_symorg.readers.arrays import read_array
from qiskit_symorg.readers.circuits import DECLARED_ORDER
from qiskit_symorg.readers.tables import TextTable, read_rows

_OTHER_SUFFIXES = (".xlsx", ".xls", ".ods", ".npz", ".json", ".pkl", ".pt", ".mat")
_GATE_NAMES = {gate.name for gate in qasm3.STDGATES_INC_GATES}


def is_array_file(path: str | Path) -> bool:
    return Path(path).suffix.lower() == ".npy"


def input_names(circuit: QuantumCircuit, input_params: Sequence[str] | None) -> list[str]:
    """The columns of a table of inputs, where `input_params` may name whole vectors."""
    return [own.name for own in chosen_parameters(circuit, input_params, "input_params")]


def read_values(path: str | Path, circuit: QuantumCircuit, names: Sequence[str] | None = None) -> np.ndarray:
    """Values for the parameters of `circuit` in its order, or for `names`: a row for each step."""
    names = [parameter.name for parameter in circuit.parameters] if names is None else names
    if not names:
        raise InputError(f"{path} gives values for a circuit that has no parameters. Leave it out.")
    if not is_array_file(path):
        return read_columns(path, names, [parameter.name for parameter in circuit.parameters])
    declared = [name for name in circuit.metadata.get(DECLARED_ORDER, ()) if name in names]
    if declared != [name for name in names if name in declared]:
        raise InputError(
            f"{path} has no column names, and the order is in doubt: the circuit's file declares "
            f"{listed(declared)}, but Qiskit sorts them as {listed(names)}. "
            "Give a table with a column for each name, or declare them in Qiskit's order."
        )
    return read_array(path)


def read_columns(path: str | Path, names: Sequence[str], others: Sequence[str] = ()) -> np.ndarray:
    """The named columns of a table, as (rows, names). Other columns are ignored.

    A further element of the same vector suggests the wrong table, unless it is among the circuit's `others`.
    """
    if Path(path).suffix.lower() in _OTHER_SUFFIXES:
        raise InputError(f"{path} is not a table in plain text. Save it as CSV, or one array as .npy.")
    # A line that names only some columns is a title, unless no line names them all.
    table = read_rows(
        path,
        lambda cells: len(cells) >= len(names) and all(_columns(cells, names)),
        lambda cells: any(_columns(cells, names)),
        advice=f" Name the columns {listed(names)}, or give a .npy file.",
    )
    columns = _columns(table.header, names)
    _check_header(table, names, columns, others)
    if not table.rows:
        raise InputError(f"{path} has a header but no rows. Add a row for each step.")
    places = [(found[0], table.header[found[0]]) for found in columns]
    values = np.empty((len(table.rows), len(names)))
    for row, (line, cells) in zip(values, table.rows, strict=True):
        row[:] = [table.number(cells[index], line, title) for index, title in places]
    return values


def _columns(header: Sequence[str], names: Sequence[str]) -> list[list[int]]:
    """For each name, the columns that spell it most closely."""
    exact, loose = defaultdict(list), defaultdict(list)
    claimed = set(map(exported_name, names))
    for index, title in enumerate(map(exported_name, header)):
        exact[title].append(index)
        if title not in claimed:
            loose[title.casefold()].append(index)
    columns = []
    for name in map(exported_name, names):
        # The export also numbers a name that a gate has: t becomes t_0.
        stem = re.sub(r"_\d+$", "", name)
        columns.append(exact[name] or loose[name.casefold()] or (loose[stem] if stem in _GATE_NAMES else []))
    return columns


def _check_header(
    table: TextTable, names: Sequence[str], columns: list[list[int]], others: Sequence[str]
) -> None:
    if missing := [name for name, found in zip(names, columns, strict=True) if not found]:
        raise InputError(
            f"{table.path} has no column for {listed(missing)}. Its columns are {listed(table.header)}."
        )
    owners: dict[int, str] = {}
    for name, (index, *repeats) in zip(names, columns, strict=True):
        if repeats:
            raise InputError(f"{table.path} has {len(repeats) + 1} columns for {name}. Keep one.")
        if owners.setdefault(index, name) != name:
            raise InputError(
                f"{table.path}: column {table.header[index]!r} could be {owners[index]} or {name}. "
                "Give each a column of exactly that name."
            )
    vectors = {_vector(name) for name in names} - {None}
    known = set(owners).union(*_columns(table.header, others))
    if spare := [
        title for i, title in enumerate(table.header) if i not in known and _vector(title) in vectors
    ]:
        raise InputError(
            f"{table.path} has columns for {listed(spare)}, which the circuit does not have. "
            "Check that the table belongs to this circuit, or remove those columns."
        )


def _vector(name: str) -> str | None:
    element = vector_element(name)
    return element[0].casefold() if element else None
