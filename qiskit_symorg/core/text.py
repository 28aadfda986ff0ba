"""Numbers and tables as text, for a terminal, a page or a spreadsheet. Users' text stays text in each."""

import csv
import io
import math
import numbers
import re
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

_ABSENT = "–"
_WIDTH = 100
"""Characters in a line of prose: about the width of the widest table of results."""
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


@dataclass(frozen=True, repr=False)
class Numbers:
    """A table whose cells are text, numbers, scalar `Estimate`s or `None`."""

    header: Sequence[str]
    rows: Sequence[Sequence[Any]]

    def to_csv(self) -> str:
        """At full precision. A column of estimates becomes four: the value, `_stderr`, `_low` and `_high`."""
        columns: list[Sequence[Any]] = []
        for name, *cells in zip(self.header, *self.rows, strict=True):
            if any(map(_is_estimate, cells)):
                parts = [vars(c).values() if _is_estimate(c) else (c, None, None, None) for c in cells]
                columns += zip([name, f"{name}_stderr", f"{name}_low", f"{name}_high"], *parts, strict=True)
            else:
                columns.append([name, *cells])
        output = io.StringIO()
        csv.writer(output).writerows(zip(*(map(_csv_cell, column) for column in columns), strict=True))
        return output.getvalue()

    def __repr__(self) -> str:
        return aligned([self.header, *self.rows])


def aligned(rows: Iterable[Sequence[Any]]) -> str:
    """One line for each row, with the `cell_text` of its cells in columns."""
    texts = [[re.sub(r"\s+", " ", printable(cell_text(cell))) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*texts, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in texts)


def wrapped(*paragraphs: str) -> str:
    """Each paragraph on lines of its own, which fit a terminal."""
    return "\n".join(textwrap.fill(paragraph, _WIDTH) for paragraph in paragraphs)


def printable(text: str) -> str:
    """`text` with control characters spelled out, so that it cannot steer a terminal."""
    return _CONTROL.sub(lambda match: repr(match[0])[1:-1], text)


def counted(count: int, noun: str) -> str:
    """Such as `1 step` or `1,200 steps`."""
    return f"{count:,} {noun}{'s' * (count != 1)}"


def listed(items: Sequence[Any], most: int = 8) -> str:
    """The first items, and how many more there are, short enough for a message."""
    rest = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(str(item)[:40] for item in items[:most]) + rest


def cell_text(cell: Any) -> str:
    """A number or any other cell for people to read, such as `0.3769 [0.3701, 0.3822]`."""
    return " ".join(filter(None, value_and_interval(cell)))


def value_and_interval(cell: Any) -> tuple[str, str]:
    """The two parts of `cell_text`. The second is empty where there is no interval."""
    if not _is_estimate(cell):
        return _text(cell), ""
    if cell.low == cell.high or (math.isnan(cell.low) and math.isnan(cell.high)):
        return _text(cell.value), ""
    return _text(cell.value), f"[{_text(cell.low)}, {_text(cell.high)}]"


def _is_estimate(cell: Any) -> bool:
    """By its fields, since `Estimate` prints itself through this module."""
    return hasattr(cell, "stderr")


def _text(value: Any) -> str:
    if value is None:
        return _ABSENT
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, numbers.Integral):
        return f"{int(value):,}"
    if isinstance(value, numbers.Real):
        if math.isnan(value):
            return _ABSENT
        return f"{float(value):z.4f}" if abs(float(value)) < 1e4 else f"{float(value):.4g}"
    if isinstance(value, Mapping):
        return ", ".join(f"{key} {item}" for key, item in value.items())
    if isinstance(value, list | tuple):
        return ", ".join(map(str, value))
    return str(value)


def _csv_cell(value: Any) -> Any:
    if isinstance(value, float):
        return "" if math.isnan(value) else value
    if value is None or isinstance(value, numbers.Real):
        return value
    text = _text(value)
    # A spreadsheet would run text that opens like a formula.
    return "'" + text if text.lstrip().startswith(("=", "+", "-", "@")) else text
