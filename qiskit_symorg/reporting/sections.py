"""The parts of a page. A section's `name` is also the name of its PDF or CSV file."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from qiskit_symorg.core.estimate import Estimate
from qiskit_symorg.core.text import Numbers

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class FigureSection:
    """A figure, with the numbers behind it as CSV."""

    name: str
    heading: str
    figure: Figure
    caption: str = ""
    numbers: Numbers | None = None


@dataclass(frozen=True)
class TableSection:
    """A table shown in full. `numbers` replaces it in the CSV file, where that should say more."""

    name: str
    heading: str
    table: Numbers
    caption: str = ""
    numbers: Numbers | None = None


@dataclass(frozen=True)
class TextSection:
    """A list of remarks, left out if there are none."""

    name: str
    heading: str
    lines: Sequence[str]


Section = FigureSection | TableSection | TextSection


@dataclass(frozen=True)
class Headline:
    """A number shown large, under the verdict."""

    label: str
    value: Estimate | float | str | None
    remark: str = ""


def provenance_section(provenance: Mapping[str, Any]) -> TableSection:
    """What was run where, from a run's flat provenance."""
    rows = [
        (key.replace("_", " ").capitalize(), str(value) if type(value) is int else value)
        for key, value in provenance.items()
        if value not in (None, "", [], ())
    ]
    return TableSection("provenance", "What was run where", Numbers(("Item", "Value"), rows))
