"""One look for every figure. The colours are Okabe and Ito's, which colour-blind readers can tell apart."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from qiskit_symorg.core.errors import InputError

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
MARKERS = ("o", "s", "^", "v", "P", "X", "*")
DEVICE = COLOURS[0]
IDEAL = "#222222"
ABSENT = "#d9d9d9"
SEQUENTIAL = "viridis"
DIVERGING = "RdBu_r"
PAGE_WIDTH = 9.6
"""Inches: the width of a figure that fills the page."""


def new_figure(height: float, columns: int = 1, rows: int = 1, **options: Any) -> tuple[Figure, list[Axes]]:
    """A page-wide figure and its axes, in reading order. It needs no display and no closing."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(PAGE_WIDTH, height), layout="constrained")
    return figure, list(figure.subplots(rows, columns, squeeze=False, **options).flat)


def axes_or_new(ax: Axes | None) -> Axes:
    """The caller's axes, or new ones that a notebook or `pyplot.show` displays."""
    from matplotlib.axes import Axes

    if ax is None:
        from matplotlib import pyplot

        return pyplot.subplots(layout="constrained")[1]
    if not isinstance(ax, Axes):
        raise InputError(f"ax is of type {type(ax).__name__}. Give one Matplotlib Axes, or leave it out.")
    return ax


def literal(text: object) -> str:
    """Users' text for a label: Matplotlib would read what lies between dollar signs as a formula."""
    return str(text).replace("$", r"\$")
