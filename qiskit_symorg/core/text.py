"""Numbers and tables as text, for a terminal, a page or a spreadsheet. Users' text stays text in each."""

import csv
import io
import math
import numbers
import re
import sys
import textwrap
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from html import escape
from typing import TYPE_CHECKING, Any, Self

if TYPE_CHECKING:
    from pandas import DataFrame

_ABSENT = "–"
_WIDTH = 100
"""Characters in a line of prose: about the width of the widest table of results."""
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_SIGNS = dict(zip("–−·×⟨⟩‖†′", "---x<>|+'", strict=True)) | {
    "±": "+-", "≤": "<=", "≥": ">=", "≈": "~", "→": "->", "∞": "inf", "√": "sqrt ", "λ": "lambda",
}  # fmt: skip


@dataclass(frozen=True, repr=False)
class Numbers:
    """A table whose cells are text, numbers, scalar `Estimate`s or `None`.

    A blank `header` is not shown, and nor are the rows after the first `most_shown`, which are counted.
    """

    header: Sequence[str]
    rows: Sequence[Sequence[Any]]
    most_shown: int | None = None

    @classmethod
    def of_columns(cls, columns: Mapping[str, Any]) -> Self:
        """From iterables or one-dimensional `Estimate`s, less the columns that hold nothing but `None`."""
        lists = {name: list(cells) for name, cells in columns.items()}
        kept = {name: cells for name, cells in lists.items() if any(cell is not None for cell in cells)}
        return cls(list(kept), list(zip(*kept.values(), strict=True)))

    def _plain(self) -> tuple[Sequence[str], list[Sequence[Any]]]:
        """The header and rows, with each column of estimates as four of numbers."""
        columns: list[Sequence[Any]] = []
        for name, *cells in zip(self.header, *self.rows, strict=True):
            if any(map(_is_estimate, cells)):
                parts = [vars(c).values() if _is_estimate(c) else (c, None, None, None) for c in cells]
                columns += zip([name, f"{name}_stderr", f"{name}_low", f"{name}_high"], *parts, strict=True)
            else:
                columns.append([name, *cells])
        header, *rows = zip(*columns, strict=True)
        return header, list(rows)

    def to_csv(self) -> str:
        """At full precision. A column of estimates becomes four: the value, `_stderr`, `_low` and `_high`."""
        header, rows = self._plain()
        output = io.StringIO()
        csv.writer(output).writerows(map(_csv_cell, row) for row in [header, *rows])
        return output.getvalue()

    def to_frame(self) -> "DataFrame":
        """A pandas table with the columns of `to_csv`."""
        try:
            import pandas
        except ModuleNotFoundError as error:
            raise ModuleNotFoundError("to_frame needs pandas: pip install pandas", name="pandas") from error
        header, rows = self._plain()
        return pandas.DataFrame(rows, columns=header)

    @property
    def _hidden(self) -> str:
        count = len(self.rows) - len(self.rows[: self.most_shown])
        return f"… and {count:,} more" if count else ""

    def to_html(self) -> str:
        """A `<table>` in which no text is read as markup."""
        head = "".join(f'<th style="text-align: left">{escape(name)}</th>' for name in self.header)
        body = "".join(f"<tr>{''.join(map(_html_cell, row))}</tr>\n" for row in self.rows[: self.most_shown])
        head = f"<thead><tr>{head}</tr></thead>" if any(self.header) else ""
        return f"<table>{head}<tbody>\n{body}</tbody></table>" + (self._hidden and f"<p>{self._hidden}</p>")

    def _repr_html_(self) -> str:
        return notebook_html(self.to_html())

    def __repr__(self) -> str:
        table = aligned([*[self.header] * any(self.header), *self.rows[: self.most_shown]])
        return f"{table}\n{printable(self._hidden)}".rstrip()


def notebook_html(markup: str) -> str:
    """The classes keep MathJax from reading what lies between dollar signs as a formula."""
    return f'<div class="tex2jax_ignore mathjax_ignore">{markup}</div>'


def aligned(rows: Iterable[Sequence[Any]]) -> str:
    """One line for each row, with the `cell_text` of its cells in columns."""
    texts = [[re.sub(r"\s+", " ", printable(cell_text(cell))) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*texts, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in texts)


def wrapped(*paragraphs: str) -> str:
    """Each paragraph on lines of its own, which fit a terminal."""
    return "\n".join(textwrap.fill(printable(paragraph), _WIDTH) for paragraph in paragraphs if paragraph)


def printable(text: str) -> str:
    """`text` with those characters spelled out that would steer a terminal, or that it cannot encode.

    Output that is redirected on Windows has a code page without Greek letters, so Ψ becomes Psi there.
    """
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    text = _CONTROL.sub(lambda match: repr(match[0])[1:-1], text)
    return re.sub(
        r"[^\x00-\x7f]", lambda m: m[0] if m[0].encode(encoding, "ignore") else _in_ascii(m[0]), text
    )


def _in_ascii(character: str) -> str:
    if character in _SIGNS:
        return _SIGNS[character]
    if greek := re.fullmatch(r"GREEK (SMALL|CAPITAL) LETTER (\w+)", unicodedata.name(character, "")):
        return greek[2].lower() if greek[1] == "SMALL" else greek[2].capitalize()
    return unicodedata.normalize("NFKC", character).encode("ascii", "backslashreplace").decode()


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
    """The two parts of `cell_text`. The second is empty where the interval has no width to show."""
    if not _is_estimate(cell):
        return _text(cell), ""
    value, low, high = map(_text, (cell.value, cell.low, cell.high))
    return value, "" if low == high else f"[{low}, {high}]"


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


def _html_cell(cell: Any) -> str:
    value, interval = map(escape, value_and_interval(cell))
    interval = interval and f' <small style="white-space: nowrap; opacity: 0.75">{interval}</small>'
    return f'<td style="text-align: left">{value}{interval}</td>'


def _csv_cell(value: Any) -> Any:
    if isinstance(value, float):
        return "" if math.isnan(value) else value
    if value is None or isinstance(value, numbers.Real):
        return value
    text = _text(value)
    # A spreadsheet would run text that opens like a formula.
    return "'" + text if text.lstrip().startswith(("=", "+", "-", "@")) else text
