"""One look for every figure. The colours are Okabe and Ito's, which colour-blind readers can tell apart."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from qiskit_symorg.core.errors import InputError
from qiskit_symorg.core.estimate import Estimate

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
MOST_MARKERS = 40
"""More points than this run into each other across a page-wide figure."""
_POINTS: dict[str, Any] = {"color": DEVICE, "marker": "o", "markersize": 4.5, "linestyle": "none"}


def new_figure(height: float, columns: int = 1, rows: int = 1, **options: Any) -> tuple[Figure, list[Axes]]:
    """A page-wide figure and its axes, in reading order. It needs no display and no closing."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(PAGE_WIDTH, height), layout="constrained")
    return figure, list(map(_opened, figure.subplots(rows, columns, squeeze=False, **options).flat))


def axes_or_new(ax: Axes | None) -> Axes:
    """The caller's axes, or new ones that a notebook or `pyplot.show` displays."""
    from matplotlib.axes import Axes

    if ax is None:
        from matplotlib import pyplot

        return _opened(pyplot.subplots(layout="constrained")[1])
    if not isinstance(ax, Axes):
        raise InputError(f"ax is of type {type(ax).__name__}. Give one Matplotlib Axes, or leave it out.")
    return _opened(ax)


def _opened(ax: Axes) -> Axes:
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def draw_intervals(ax: Axes, places: Any, estimate: Estimate, horizontal: bool = False, **look: Any) -> None:
    """A point at each place, with a bar over its 95% interval. A side that has no bound gets no bar.

    `look` goes to Matplotlib's `errorbar`; a `linestyle` joins the points.
    """
    reach = np.nan_to_num([estimate.value - estimate.low, estimate.high - estimate.value], posinf=0).clip(0)
    look = _POINTS | look
    if len(places) > MOST_MARKERS:
        look |= {"markersize": 2, "ecolor": (look["color"], 0.3)}
    if horizontal:
        ax.errorbar(estimate.value, places, xerr=reach, elinewidth=1.2, **look)
    else:
        ax.errorbar(places, estimate.value, yerr=reach, elinewidth=1.2, **look)


def literal(text: object) -> str:
    """Users' text for a label: Matplotlib would read what lies between dollar signs as a formula."""
    return str(text).replace("$", r"\$")
