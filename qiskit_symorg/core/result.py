"""What every result can do: print itself, show in a notebook, and become a pandas table."""

from collections.abc import Iterable, Iterator
from html import escape
from typing import TYPE_CHECKING, Any

from qiskit_symorg.core.errors import InputError, RunError
from qiskit_symorg.core.text import Numbers, notebook_html, printable, wrapped

if TYPE_CHECKING:
    from pandas import DataFrame

Block = str | Numbers | list[str]
"""Lines that are printed as they stand, a table, or paragraphs to wrap. Empty ones are left out."""
Row = dict[str, Any]
"""A "quantity", its "value" (a number, a scalar `Estimate` or `None`), and any labels."""

_PARTS = ("value", "stderr", "low", "high")
_LAST_COLUMNS = {"quantity": str, **dict.fromkeys([*_PARTS, "ideal"], float), "significant": "boolean"}


class Result:
    """A kind of result gives `_blocks` for people to read, and `_frame_rows` for `to_frame`."""

    def _blocks(self) -> Iterable[Block]:
        raise NotImplementedError

    def _frame_rows(self) -> Iterable[Row]:
        raise NotImplementedError

    def to_frame(self, **labels: Any) -> "DataFrame":
        """A tidy pandas table: a row for each `quantity`, with its `value`, `stderr`, `low` and `high`.

        Those four are floats, with NaN for what is not known. Where there is an `ideal`, it follows. The
        columns in front say which run, step or window a row is of, so that the frames of many runs
        concatenate. Each of `labels` adds one more.

        >>> import qiskit_symorg as so
        >>> bell = so.index_of_states([[0.5**0.5, 0, 0, 0.5**0.5]], so.U1(2))
        >>> frame = bell.to_frame(state="Bell")
        >>> list(frame)
        ['state', 'symmetry', 'quantity', 'value', 'stderr', 'low', 'high']
        >>> print(frame.set_index("quantity").value["sector_entropy"].round(3))
        0.631
        """
        if taken := labels.keys() & _LAST_COLUMNS.keys():
            raise InputError(f"The frame has its own column {min(taken)!r}. Give the label another name.")
        rows = [row | _parts(row["value"]) for row in labelled(self, **labels)]
        names = dict.fromkeys([*labels, *(name for row in rows for name in row), "quantity", *_PARTS])
        header = [name for name in names if name not in _LAST_COLUMNS]
        header += [name for name in _LAST_COLUMNS if name in names]
        frame = Numbers(header, [[row.get(name) for name in header] for row in rows]).to_frame()
        return frame.astype({name: kind for name, kind in _LAST_COLUMNS.items() if name in names})

    def _shown(self) -> list[Block]:
        """A run that lacks its shots, or its folder, says so: showing it must not raise."""
        try:
            return list(filter(None, self._blocks()))
        except (InputError, RunError, OSError) as error:
            return [f"There are no results to show. {error}"]

    def __repr__(self) -> str:
        texts = (wrapped(*block) if isinstance(block, list) else str(block) for block in self._shown())
        return printable("\n\n".join(filter(None, texts)))

    def _repr_html_(self) -> str:
        return notebook_html("".join(part for block in self._shown() for part in _html(block)))


def rows_of(values: dict[str, Any], **labels: Any) -> Iterator[Row]:
    """One row for each of the named values that is not `None`."""
    return (labels | {"quantity": name, "value": own} for name, own in values.items() if own is not None)


def labelled(result: Result, **labels: Any) -> Iterator[Row]:
    """The rows of a result that is part of another. The labels come first, and win over its own."""
    return (labels | row | labels for row in result._frame_rows())


def _parts(value: Any) -> dict[str, Any]:
    return {name: getattr(value, name) for name in _PARTS} if hasattr(value, "stderr") else {}


def _html(block: Block) -> Iterator[str]:
    if isinstance(block, Numbers):
        yield block.to_html()
    elif isinstance(block, str):
        yield f'<p style="white-space: pre-wrap">{escape(block)}</p>'
    else:
        yield from (f"<p>{escape(paragraph)}</p>" for paragraph in block if paragraph)
