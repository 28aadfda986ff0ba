"""Read the calibration tables that the IBM platform has offered for download since 2021."""

import re
from pathlib import Path
from unicodedata import normalize

from qiskit_symorg.backends.calibration.gaps import MAX_QUBITS, SECONDS, Reported, completed
from qiskit_symorg.backends.calibration.record import Calibration
from qiskit_symorg.core.errors import InputError
from qiskit_symorg.readers.tables import TextTable, read_rows

# Each column by a pattern for its heading, in lower case with only letters and digits kept.
_COLUMNS = {
    "qubit": r"qubit",
    "t1": r"t1[mun]?s?",
    "t2": r"t2[mun]?s?",
    "readout_error": r"readout(assignment)?error",
    "prob_meas0_prep1": r"probmeas0prep1",
    "prob_meas1_prep0": r"probmeas1prep0",
    "readout_length": r"readoutlength[mun]?s?",
    "pulse_length": r"singlequbitgatelength[mun]?s?",
    "pair_length": r"gate(time|length)[mun]?s?",
    "sx": r"(sqrt)?x?sxerror|singlequbitu2error(rate)?",
    "x": r"(singlequbit)?paulixerror",
    "cx": r"(cnot|cx)error(rate)?",
    "cz": r"czerror",
    "ecr": r"ecrerror",
    "operational": r"operational",
}
_USUAL_UNITS = {"t1": 1e-6, "t2": 1e-6, "readout_length": 1e-9, "pulse_length": 1e-9, "pair_length": 1e-9}
_OPERATIONAL = {"true": 1.0, "yes": 1.0, "1": 1.0, "false": 0.0, "no": 0.0, "0": 0.0}
_THOUSANDS = re.compile(r"[1-9][.,\s]\d{3}")
_BLANKS = {"", "-", "n/a", "na", "nan", "none", "null", "undefined"}
# "cx1_2: 6e-3", "1_2:0.003" or, naming only the neighbour, "2:0.003"
_PAIR = re.compile(
    r"[\s,;]*[a-z]*(?:(\d{1,9})_)?(\d{1,9})\s*:\s*([^\s;:]*?)[\s,;]*?(?=[\s,;][a-z]*[\d_]+\s*:|$)", re.I
)


def _folded(heading: str) -> str:
    return re.sub(r"[^a-z0-9]", "", heading.casefold().replace("μ", "u"))


def _column_of(heading: str) -> str | None:
    return next((name for name, pattern in _COLUMNS.items() if re.fullmatch(pattern, _folded(heading))), None)


def read_calibration_csv(path: str | Path) -> Calibration:
    table = read_rows(
        path, lambda cells: len({*map(_column_of, cells)} & {"qubit", "t1", "readout_error"}) > 1
    )
    columns: dict[str, int] = {}
    for position, heading in enumerate(table.header):
        if (name := _column_of(heading)) is not None and columns.setdefault(name, position) != position:
            raise InputError(f"{path} has two columns like {heading!r}. Keep one.")
    for name, heading in {"qubit": "Qubit", "sx": "√x (sx) error"}.items():
        if name not in columns:
            raise InputError(f"{path} has no column {heading!r}. Download it again with all its columns.")
    rows = [_Row(table, columns, line, cells) for line, cells in table.rows]
    rows = [row for row in rows if any(map(row.text, columns))]
    if not rows:
        raise InputError(f"{path} has no rows below its header. Download it again.")

    reported = Reported()
    qubits = [row.qubit(first=row is rows[0]) for row in rows]
    for row, qubit in zip(rows, qubits, strict=True):
        if qubit in reported.qubits:
            raise row.error("qubit", f"qubit {qubit} is listed twice. Keep one row for each qubit")
        _read_row(row, qubit, reported)
    for row, qubit in zip(rows, qubits, strict=True):
        _read_pairs(row, qubit, reported)
    name = re.split(r"_calibrations?", Path(path).stem, maxsplit=1)[0]
    return completed(reported, name, path)


class _Row:
    def __init__(self, table: TextTable, columns: dict[str, int], line: int, cells: list[str]) -> None:
        self.table, self.columns, self.line, self.cells = table, columns, line, cells

    def text(self, column: str) -> str:
        cell = self.cells[self.columns[column]] if column in self.columns else ""
        return "" if cell.casefold() in _BLANKS else cell

    def error(self, column: str, problem: str) -> InputError:
        return self.table.error(self.line, self.table.header[self.columns[column]], problem)

    def qubit(self, first: bool) -> int:
        """The tables of 2021 leave the cell of qubit 0 empty."""
        cell = self.text("qubit") or ("0" if first else "")
        match = re.fullmatch(r"[qQ]?(\d{1,9})([.,]0*)?", cell)
        if match is None or int(match[1]) >= MAX_QUBITS:
            raise self.error(
                "qubit", f"{cell[:40]!r} is no qubit number. Give one from 0 to {MAX_QUBITS - 1}"
            )
        return int(match[1])

    def value(self, column: str, cell: str | None = None) -> float | None:
        """A probability, or a time in seconds; None for an empty cell."""
        cell = self.text(column) if cell is None else cell
        if cell.casefold() in _BLANKS:
            return None
        heading = self.table.header[self.columns[column]]
        if column not in _USUAL_UNITS:
            percent = cell.endswith("%")
            value = self.table.number(cell.removesuffix("%"), self.line, heading) / (100 if percent else 1)
            if not 0 <= value <= 1:
                raise self.error(column, f"{cell!r} is no probability. Give a number from 0 to 1")
            return value
        unit = re.split("[12]|length|time", normalize("NFKC", heading).casefold())[-1].strip(" ()[]_/,")
        if unit not in ("", *SECONDS):
            raise self.error(column, f"the unit {unit!r} is not known. Write s, ms, us or ns in the heading")
        if unit == "ns" and _THOUSANDS.fullmatch(cell):
            cell = re.sub(r"\D", "", cell)  # no gate or readout takes only 1.560 ns
        value = self.table.number(cell, self.line, heading)
        if value < 0:
            raise self.error(column, f"{cell!r} is a negative time. Correct it, or leave the cell empty")
        return value * (SECONDS[unit] if unit else _USUAL_UNITS[column])

    def pairs(self, column: str, qubit: int) -> dict[tuple[int, int], float | None]:
        cell, position, found = self.text(column), 0, {}
        while cell[position:].strip(" ,;"):
            match = _PAIR.match(cell, position)
            if match is None:
                raise self.error(
                    column, f"{cell[:60]!r} is no list of pairs. Write it as 0_1:0.003;0_2:0.004"
                )
            found[int(match[1] or qubit), int(match[2])] = self.value(column, match[3])
            position = match.end()
        return found


def _read_row(row: _Row, qubit: int, reported: Reported) -> None:
    names = ("t1", "t2", "readout_error", "prob_meas0_prep1", "prob_meas1_prep0", "readout_length")
    values = {name: value for name in names if (value := row.value(name)) is not None}
    if state := row.text("operational"):
        if state.casefold() not in _OPERATIONAL:
            raise row.error("operational", f"{state[:40]!r} is neither true nor false. Write one of these")
        values["operational"] = _OPERATIONAL[state.casefold()]
    reported.qubits[qubit] = values
    sx, x, seconds = row.value("sx"), row.value("x"), row.value("pulse_length")
    reported.gates["rz", (qubit,)] = 0.0, 0.0
    reported.gates["sx", (qubit,)] = sx, seconds
    reported.gates["x", (qubit,)] = sx if x is None else x, seconds


def _read_pairs(row: _Row, qubit: int, reported: Reported) -> None:
    durations = row.pairs("pair_length", qubit)
    for gate in ("cx", "cz", "ecr"):
        for pair, error in row.pairs(gate, qubit).items():
            if len(reported.qubits.keys() & pair) != 2:
                raise row.error(gate, f"{pair} is no pair of the listed qubits. Check that no row is missing")
            reported.gates[gate, pair] = error, durations.get(pair)
