"""Text, TOML, JSON and tables, read as people save them."""

import csv
import io
import json
import math
import re
import tomllib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

from qiskit_symorg.core.errors import InputError, checked_path

MAX_TEXT_BYTES = 200 * 10**6
"""Parsed into Python objects, text takes about ten times its size."""
MAX_TOML_BYTES = 10**6
"""Settings take a few kB, so a larger file is the wrong one."""
MAX_LINES_ABOVE_HEADER = 100
"""Room for titles and comments, while a long file with no header is refused at once."""

_HeaderTest = Callable[[list[str]], bool]
_SEPARATORS = ",;\t|"
_NUMBER = re.compile(r"[-+−]?\d*[.,]?\d+(?:[eE][+-]?\d+)?")
_COMMA_NUMBER = re.compile(r"[+-]?\d*,\d+(?:[eE][+-]?\d+)?")
_MAYBE_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")


def checked_file(path: str | Path, limit: int) -> Path:
    """Return `path` if it is a file of 1 to `limit` bytes."""
    path = checked_path("path", path)
    try:
        if path.is_dir():
            raise InputError(f"{path} is a folder. Give the path of a file.")
        size = path.stat().st_size
    except FileNotFoundError:
        raise InputError(f"{path} does not exist. Check the path.") from None
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from None
    if size == 0:
        raise InputError(f"{path} is empty. Save or export it again.")
    if size > limit:
        raise InputError(
            f"{path} holds {size / 10**6:,.1f} MB, above the limit of {limit / 10**6:,g} MB "
            "for this kind of file. Check that it is the right file, or split it."
        )
    return path


def read_text(path: str | Path, limit: int = MAX_TEXT_BYTES) -> str:
    """The text of a UTF-8 file."""
    try:
        return checked_file(path, limit).read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text (byte {error.start}). Save it as UTF-8.") from None
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from None


def line_error(path: str | Path, text: str, line: int, problem: str, column: int = 1) -> InputError:
    """An error that names and quotes a line, so that invisible characters show."""
    lines = text.split("\n", line)
    content = lines[min(line, len(lines)) - 1][max(column - 60, 0) : column + 60].strip(" \t")
    return InputError(f"{path}, line {line}: {problem.rstrip('.')}. The line reads {content!r}.")


def read_toml(path: str | Path) -> dict[str, Any]:
    """The tables of a TOML file."""
    text = read_text(path, MAX_TOML_BYTES)
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        place = re.search(r" \(at line (\d+), column (\d+)\)", str(error))
        if place is None:
            raise InputError(f"{path} is not valid TOML: {error}.") from None
        problem = f"not valid TOML ({str(error)[: place.start()]})"
        if "'\\'" in problem or "hex value" in problem:
            problem += ". Write paths with / or in 'single quotes'"
        raise line_error(path, text, int(place[1]), problem, int(place[2])) from None


def read_json(path: str | Path) -> Any:
    """The value of a JSON file. A repeated key is refused, since one of its values would be lost."""

    def unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        mapping: dict[str, Any] = {}
        for key, value in pairs:
            if key in mapping:
                raise ValueError(f"the key {key!r} appears twice in one object")
            mapping[key] = value
        return mapping

    text = read_text(path)
    try:
        return json.loads(text, object_pairs_hook=unique)
    except json.JSONDecodeError as error:
        problem = f"not valid JSON ({error.msg}); JSON has double quotes, no comments and no trailing commas"
        raise line_error(path, text, error.lineno, problem, error.colno) from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not usable JSON: {error}.") from None


@dataclass(frozen=True)
class TextTable:
    """A header, and the rows below it with their line numbers. Each row is as long as the header."""

    path: Path
    header: list[str]
    rows: list[tuple[int, list[str]]]

    @cached_property
    def _has_decimal_commas(self) -> bool:
        return any(
            "," in cell and _COMMA_NUMBER.fullmatch(cell) and not _MAYBE_THOUSANDS.fullmatch(cell)
            for _, cells in self.rows
            for cell in cells
        )

    def number(self, cell: str, line: int, column: str) -> float:
        """The finite number in `cell`, written with a decimal point or a decimal comma."""
        text = cell.strip().replace("−", "-")
        thousands_mark = "." if self._has_decimal_commas else ","
        if thousands_mark in text and _MAYBE_THOUSANDS.fullmatch(text):
            problem = f"{cell!r} may hold a decimal mark or a thousands separator"
        else:
            try:
                value = float(text.replace(",", "."))
            except ValueError:
                value = math.nan
            if math.isfinite(value):
                return value
            problem = f"{cell[:60]!r} is not a finite number" if text else "the cell is empty"
        advice = "Write plain numbers such as 1234.5, with no units or thousands separators"
        raise self.error(line, column, f"{problem}. {advice}")

    def error(self, line: int, column: str, problem: str) -> InputError:
        return InputError(f"{self.path}, row {line}, column {column!r}: {problem}.")


def read_rows(path: str | Path, *tests: _HeaderTest, advice: str = "") -> TextTable:
    """Read a table whose header is the first line that passes the first test, or else the next test.

    Cells are stripped, and separated by commas, semicolons, tabs, bars or spaces. Lines above the
    header, empty rows and `#` comments are skipped.
    """
    text = read_text(path)
    headers = (_find_header(text, separators, test) for test in tests for separators in (_SEPARATORS, " "))
    if (found := next(filter(None, headers), None)) is None:
        start = text.lstrip().partition("\n")[0][:80]
        raise InputError(f"{path} has no header row with the expected names. It starts {start!r}.{advice}")
    header_line, separator, header = found
    rows = []
    for line, cells in _records(path, text, separator, header_line):
        if any(cells[len(header) :]):
            raise InputError(
                f"{path}, row {line}: {len(cells)} cells under a header of {len(header)}. "
                "Name every column, and write numbers with a decimal point."
            )
        rows.append((line, cells[: len(header)] + [""] * (len(header) - len(cells))))
    return TextTable(Path(path), header, rows)


def _find_header(text: str, separators: str, is_header: _HeaderTest) -> tuple[int, str, list[str]] | None:
    for line, content in enumerate(islice(io.StringIO(text), MAX_LINES_ABOVE_HEADER + 1), start=1):
        content = content.removeprefix("#").strip(" \n")  # numpy.savetxt writes its header as a comment
        splits = []
        for separator in separators:
            try:
                cells = next(csv.reader([content], delimiter=separator, skipinitialspace=True))
            except csv.Error:
                continue
            cells = [cell.strip() for cell in cells]
            if any(cells) and is_header(cells):
                splits.append((line, separator, cells))
        if splits:
            return max(splits, key=lambda split: len(split[2]))
    return None


def _records(path: str | Path, text: str, separator: str, skip: int) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(islice(io.StringIO(text), skip, None), delimiter=separator, skipinitialspace=True)
    line = skip + 1
    try:
        for record in reader:
            cells = [cell.strip() for cell in record]
            # A note may span lines, but one that holds cells of numbers has swallowed rows.
            pieces = (
                piece for cell in record if "\n" in cell for piece in re.split(f"[\n{separator}]", cell)
            )
            if any(_NUMBER.fullmatch(piece.strip(' "')) for piece in pieces):
                raise csv.Error("a quote opens here and takes in the rows below")
            # A spreadsheet's #N/A is no comment.
            if any(cells) and not f"{cells[0]} ".startswith("# "):
                yield line, cells
            line = skip + reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{path}, row {line}: {error}. Close or remove the quote.") from None
