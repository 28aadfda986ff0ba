"""Numbers for qubits and couplers, drawn on the chip."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np
import rustworkx as rx

from qiskit_symorg.backends.chip import qubit_graph
from qiskit_symorg.experiments.locate.layers import Place
from qiskit_symorg.reporting.style import ABSENT, COLOURS, PAGE_WIDTH, SEQUENTIAL, new_figure

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MARKED, _OFFERED = COLOURS[1], COLOURS[5]


def chip_map(
    maps: Mapping[str, Mapping[Place, float]],
    wiring: Sequence[Sequence[int]] | None,
    marked: Sequence[Place],
    offered: Sequence[int],
) -> Figure:
    """A panel for each of `maps`, on one scale. With no `wiring`, only their own places are drawn."""
    from matplotlib.cm import ScalarMappable
    from matplotlib.collections import LineCollection
    from matplotlib.colors import Normalize
    from matplotlib.lines import Line2D

    places = list(next(iter(maps.values())))
    pairs = [tuple(pair) for pair in wiring or places if len(pair) == 2]
    qubits = sorted({qubit for place in (*pairs, *places, offered) for qubit in place})
    points = _positions(len(qubits), [tuple(map(qubits.index, pair)) for pair in pairs])
    at, (width, height) = dict(zip(qubits, points, strict=True)), np.ptp(points, axis=0) + 1
    # Large or flat chips go one above the other. `unit` is a coupler's length in points.
    columns = 1 if width > min(2.5 * height, 15) else len(maps)
    unit = min(72 * (PAGE_WIDTH - 0.4) / columns / width, 72 * 5 / height, 45)
    rows = len(maps) // columns
    figure, panels = new_figure(rows * (height * unit / 72 + 0.35) + 1.1, columns, rows)
    top = np.nanmax([1e-4, *(value for own in maps.values() for value in own.values())])
    scale = ScalarMappable(Normalize(0, top), SEQUENTIAL)
    for ax, (title, values) in zip(panels, maps.items(), strict=True):
        colour = {place: scale.cmap(value / top) for place, value in values.items() if np.isfinite(value)}
        for drawn, colours, thickness in (
            ([place for place in marked if len(place) == 2], _MARKED, 0.62),
            (pairs, [colour.get(pair, ABSENT) for pair in pairs], 0.3),
        ):
            lines = [[at[a], at[b]] for a, b in drawn]
            ax.add_collection(LineCollection(lines, colors=colours, linewidths=thickness * unit, zorder=1))
        for ringed, colours, size in (
            (offered, _OFFERED, 0.8),
            ([place[0] for place in marked if len(place) == 1], _MARKED, 0.95),
            (qubits, [colour.get((qubit,), ABSENT) for qubit in qubits], 0.6),
        ):
            x, y = np.reshape([at[qubit] for qubit in ringed], (-1, 2)).T
            ax.scatter(x, y, (size * unit) ** 2, color=colours, linewidths=0, zorder=2)
        for qubit, (x, y) in at.items():
            shade = "white" if values.get((qubit,), top) < top / 2 else "black"
            ax.text(x, y, str(qubit), size=0.3 * unit, color=shade, ha="center", va="center_baseline")
        (left, bottom), (right, upper) = points.min(axis=0) - 0.5, points.max(axis=0) + 0.5
        ax.set(title=title, aspect="equal", xlim=(left, right), ylim=(bottom, upper))
        ax.set_axis_off()
    figure.colorbar(scale, ax=panels, location="bottom", shrink=0.5, aspect=40, label="Adds to breaking")
    keys = [Line2D([], [], color=_MARKED, linewidth=6, label="Marked")] * bool(marked)
    keys += [
        Line2D([], [], color=_OFFERED, marker="o", mfc="none", mew=2, ls="", label="Offered layout")
    ] * bool(offered)
    if keys:
        figure.legend(handles=keys, loc="lower right", frameon=False)
    return figure


def _positions(size: int, pairs: Sequence[Place]) -> np.ndarray:
    """(qubits, 2), with couplers about 1 long: a backend gives its wiring, but no coordinates.

    Classical scaling of the distances along couplers, refined by stress majorisation (Gansner, Koren and
    North, Graph Drawing 2004). Separate parts are first joined in the order of their qubits.
    """
    graph = qubit_graph(size, pairs)
    for qubit in range(1, size):
        if not rx.has_path(graph, qubit - 1, qubit):
            graph.add_edge(qubit - 1, qubit, None)
    distances, centring = rx.distance_matrix(graph), np.eye(size) - 1 / size
    values, vectors = np.linalg.eigh(-centring @ distances**2 @ centring / 2)
    points = np.pad(vectors * np.sqrt(values.clip(0)), ((0, 0), (1, 0)))[:, :-3:-1]
    weights = np.divide(1, distances**2, out=np.zeros_like(distances), where=distances > 0)
    inverse = np.linalg.pinv(np.diag(weights.sum(axis=1)) - weights)
    for _ in range(50):
        apart = np.linalg.norm(points[:, None] - points, axis=-1)
        pull = weights * distances / np.maximum(apart, 1e-9)
        points = inverse @ (np.diag(pull.sum(axis=1)) - pull) @ points
    return points
