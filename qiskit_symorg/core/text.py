"""The layout of printed results."""

import textwrap
from collections.abc import Sequence

_WIDTH = 100


def aligned(rows: Sequence[Sequence[str]]) -> str:
    """One line for each row, with the cells in columns."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def wrapped(*paragraphs: str) -> str:
    """Each paragraph on lines of its own, which fit a terminal."""
    return "\n".join(textwrap.fill(paragraph, _WIDTH) for paragraph in paragraphs)
