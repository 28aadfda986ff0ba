"""Values as text, for a page, a terminal or a spreadsheet. Users' text stays text in each."""

import csv
import io
import math
import numbers
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from qiskit_symorg.core.estimate import Estimate
from qiskit_symorg.core.text import aligned

ABSENT = "–"
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


@dataclass(frozen=True, repr=False)
class Numbers:
    """A table whose cells are text, numbers, scalar `Estimate`s or `None`.

    In CSV a column of estimates becomes four: the value, then `_stderr`, `_low` and `_high`.
    """

    header: Sequence[str]
    rows: Sequence[Sequence[Any]]

    def __repr__(self) -> str:
        rows = (self.header, *self.rows)
        return aligned([[re.sub(r"\s+", " ", printable(cell_text(cell))) for cell in row] for row in rows])


def printable(text: str) -> str:
    """`text` with control characters spelled out, so that it cannot steer a terminal."""
    return _CONTROL.sub(lambda match: repr(match[0])[1:-1], text)


def value_and_interval(cell: Any) -> tuple[str, str]:
    """A cell for people to read, and its 95% interval if it has one."""
    if not isinstance(cell, Estimate):
        return _text(cell), ""
    if cell.low == cell.high or (math.isnan(cell.low) and math.isnan(cell.high)):
        return _text(cell.value), ""
    return _text(cell.value), f"[{_text(cell.low)}, {_text(cell.high)}]"


def cell_text(cell: Any) -> str:
    """A cell for people to read, such as `0.3769 [0.3701, 0.3822]`."""
    return " ".join(filter(None, value_and_interval(cell)))


def _text(value: Any) -> str:
    if value is None:
        return ABSENT
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, numbers.Integral):
        return f"{int(value):,}"
    if isinstance(value, numbers.Real):
        if math.isnan(value):
            return ABSENT
        return f"{float(value):z.4f}" if abs(float(value)) < 1e5 else f"{float(value):.4g}"
    if isinstance(value, Mapping):
        return ", ".join(f"{key} {item}" for key, item in value.items())
    if isinstance(value, list | tuple):
        return ", ".join(map(str, value))
    return str(value)


def csv_text(table: Numbers) -> str:
    """The table as CSV, at full precision."""
    columns: list[Sequence[Any]] = []
    for name, *cells in zip(table.header, *table.rows, strict=True):
        if Estimate in set(map(type, cells)):
            parts = [
                vars(cell).values() if type(cell) is Estimate else (cell, None, None, None) for cell in cells
            ]
            columns += zip([name, f"{name}_stderr", f"{name}_low", f"{name}_high"], *parts, strict=True)
        else:
            columns.append([name, *cells])
    output = io.StringIO()
    csv.writer(output).writerows(zip(*(map(_csv_cell, column) for column in columns), strict=True))
    return output.getvalue()


def _csv_cell(value: Any) -> Any:
    if isinstance(value, float):
        return "" if math.isnan(value) else value
    if value is None or isinstance(value, numbers.Real):
        return value
    text = _text(value)
    # A spreadsheet would run text that opens like a formula.
    return "'" + text if text.lstrip().startswith(("=", "+", "-", "@")) else text
