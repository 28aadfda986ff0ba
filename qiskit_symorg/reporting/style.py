"""One look for every figure. The colours are Okabe and Ito's, which colour-blind readers can tell apart."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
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
_IDEAL_POINTS: dict[str, Any] = {"color": IDEAL, "marker": "D", "markerfacecolor": "white"}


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


def series_look(number: int) -> dict[str, Any]:
    """The colour and marker of one among several series."""
    return {"color": COLOURS[number % len(COLOURS)], "marker": MARKERS[number % len(MARKERS)]}


def dot_chart(ax: Axes, names: Sequence[str], series: Mapping[str, Sequence[Estimate | None]]) -> Axes:
    """A row for each name, with a point and an interval for each series that has any. "Ideal" is black."""
    shown = {label: estimates for label, estimates in series.items() if any(estimates)}
    for number, (label, estimates) in enumerate(shown.items()):
        rows = np.arange(len(names)) + 0.6 * ((number + 0.5) / len(shown) - 0.5)
        look = _IDEAL_POINTS if label == "Ideal" else series_look(number)
        draw_intervals(ax, rows, Estimate.stack(estimates), horizontal=True, label=label, **look)
    ax.set_yticks(range(len(names)), map(literal, names))
    right = max(ax.get_xlim()[1], 0.1)
    ax.set(xlim=(min(ax.dataLim.x0, 0) - 0.02 * right, right), ylim=(max(len(names), 1) - 0.5, -0.5))
    ax.grid(color="#e8e8e8")
    ax.set_axisbelow(True)
    return legend_above(ax) if shown else ax


def beside_ideal(ax: Axes, values: Estimate, ideal: np.ndarray | None, **look: Any) -> Axes:
    """The device's values at 0, 1, 2 and so on, with any ideal ones as a dashed line."""
    draw_intervals(ax, np.arange(len(values)), values, label="Device", **look)
    if ideal is not None:
        ax.plot(ideal, "--", color=IDEAL, linewidth=1.2, label="Ideal")
    return ax


def legend_above(ax: Axes, columns: int = 3) -> Axes:
    ax.legend(frameon=False, ncols=columns, loc="lower right", bbox_to_anchor=(1, 1), borderaxespad=0)
    return ax


def literal(text: object) -> str:
    """Users' text for a label: Matplotlib would read what lies between dollar signs as a formula."""
    return str(text).replace("$", r"\$")
