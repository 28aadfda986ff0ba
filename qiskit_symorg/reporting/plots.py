"""Plots of an index, of a comparison and of a training. Each takes and returns Matplotlib axes."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from qiskit_symorg.core.errors import InputError, whole_number
from qiskit_symorg.core.estimate import Estimate
from qiskit_symorg.index.comparison import Comparison, as_comparison
from qiskit_symorg.index.index import FIELD_TITLES, STEP_TITLES, TERMS, Index
from qiskit_symorg.reporting import style
from qiskit_symorg.reporting.bands import Bands
from qiskit_symorg.reporting.training_plots import (
    accuracy,
    complexity,
    entropy,
    implied_otoc,
    index_history,
    largest_exponent,
    losses,
    weights,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.axis import Axis
    from matplotlib.image import AxesImage

__all__ = [
    "accuracy",
    "complexity",
    "components",
    "entanglement_asymmetry",
    "entropy",
    "fidelity",
    "implied_otoc",
    "index_history",
    "largest_exponent",
    "losses",
    "population_difference",
    "population_distance",
    "populations",
    "purity",
    "runs",
    "sector_purities",
    "step_breaking",
    "step_populations",
    "transitions",
    "weights",
]

_COMPONENTS = ("psi_device", "psi", "psi_size_free", "breaking", *TERMS, "compliance")
_MOST_LABELS = 12
"""More sector labels than this overlap on an axis."""


def populations(
    index: Index | Comparison, ax: Axes | None = None, *, top: float | None = None, colorbar: bool = True
) -> Axes:
    """The population of each sector at each step, coloured from 0 to `top`. Grey was not measured.

    Here and in the other heat maps, more than 128 sectors are pooled into bands.
    """
    index = as_comparison("index", index).device
    bands = Bands.of(index.labels)
    values = bands.pooled(_measured(index.populations, "index.populations").value)
    ax = style.axes_or_new(ax)
    image = _heat_map(ax, values.T, bands, style.SEQUENTIAL, 0, top or largest(values))
    if colorbar:
        ax.figure.colorbar(image, ax=ax, label="Population")
    return ax


def population_difference(comparison: Comparison, ax: Axes | None = None, *, colorbar: bool = True) -> Axes:
    """The device's populations minus the ideal ones."""
    comparison = as_comparison("comparison", comparison)
    ideal = _measured(comparison.ideal and comparison.ideal.populations, "The ideal")
    bands, device = Bands.of(comparison.device.labels), comparison.device.populations
    gap, stderr = bands.pooled(device.value - ideal.value), np.sqrt(bands.pooled(device.stderr**2))
    # A scale of at least six standard errors leaves mere shot noise pale.
    reach = largest(np.fmax(abs(gap), np.minimum(6 * stderr, 0.25)))
    ax = style.axes_or_new(ax)
    image = _heat_map(ax, gap.T, bands, style.DIVERGING, -reach, reach)
    if colorbar:
        ax.figure.colorbar(image, ax=ax, label="Device − ideal")
    return ax


def step_populations(comparison: Comparison | Index, ax: Axes | None = None, *, step: int = 0) -> Axes:
    """The populations at one step beside the ideal ones, with 95% intervals unless sectors are pooled."""
    comparison = as_comparison("comparison", comparison)
    device = _measured(comparison.device.populations, "populations")
    bands = Bands.of(comparison.device.labels)
    step = whole_number("step", step, 0, len(device.value) - 1)
    (values,) = bands.pooled(device.value[[step]])
    places = np.arange(len(values))
    ax = style.axes_or_new(ax)
    if comparison.ideal is not None:
        (heights,) = bands.pooled(comparison.ideal.populations.value[[step]])
        ax.bar(places, heights, color=style.ABSENT, edgecolor="#777777", linewidth=0.6, label="Ideal")
    shown = Estimate.exact(values) if bands.explanation else device[step]
    style.draw_intervals(ax, places, shown, label="Device", clip_on=False)
    _label(ax.xaxis, bands.labels)
    ax.set(xlabel="Sector", ylabel="Population")
    ax.legend(frameon=False)
    return ax


def population_distance(comparison: Comparison, ax: Axes | None = None) -> Axes:
    """The total variation distance between the device's populations and the ideal ones, at each step."""
    distance = _measured(as_comparison("comparison", comparison).population_distance, "population_distance")
    ax = _over_steps(ax, distance, "Distance")
    ax.set_ylim(0, None)
    return ax


def step_breaking(result: Comparison | Index, ax: Axes | None = None) -> Axes:
    """`breaking` at each step with 95% intervals, beside that of the ansatz as written."""
    index = as_comparison("result", result).device
    exact = index.ansatz.breaking.steps if index.ansatz and index.measured_breaking else None
    return _over_steps(ax, _measured(index.step_breaking, "step_breaking"), "Breaking", exact)


def fidelity(result: Comparison | Index, ax: Axes | None = None) -> Axes:
    """The fidelity with the ideal state at each step, with 95% intervals."""
    values = _measured(as_comparison("result", result).device.fidelity, "fidelity")
    return _over_steps(ax, values, "Fidelity", np.ones(len(values.value)))


def purity(result: Comparison | Index, ax: Axes | None = None) -> Axes:
    """Tr ρ² at each step with 95% intervals; for a comparison, beside the ideal."""
    return _step_field(result, "purity", ax)


def entanglement_asymmetry(result: Comparison | Index, ax: Axes | None = None) -> Axes:
    """The entanglement asymmetry at each step with 95% intervals; for a comparison, beside the ideal."""
    return _step_field(result, "entanglement_asymmetry", ax)


def _step_field(result: Comparison | Index, name: str, ax: Axes | None) -> Axes:
    comparison = as_comparison("result", result)
    values, exact = _measured(getattr(comparison.device, name), name), comparison.reference(name)
    return _over_steps(ax, values, STEP_TITLES[name], exact.value if exact else None)


def sector_purities(index: Index | Comparison, ax: Axes | None = None, *, colorbar: bool = True) -> Axes:
    """The purity within each sector at each step. Grey sectors may be empty."""
    index = as_comparison("index", index).device
    values, ax = _measured(index.sector_purities, "sector_purities").value, style.axes_or_new(ax)
    unpooled = Bands([list(index.labels)], np.arange(len(index.labels))[None])
    image = _heat_map(ax, values.T, unpooled, style.SEQUENTIAL, 0, 1)
    if colorbar:
        ax.figure.colorbar(image, ax=ax, label="Sector purity")
    return ax


def _over_steps(ax: Axes | None, values: Estimate, label: str, ideal: np.ndarray | None = None) -> Axes:
    ax = style.beside_ideal(style.axes_or_new(ax), values, ideal, linestyle="-")
    if ideal is not None:
        style.legend_above(ax)
    ax.set(xlabel="Step", ylabel=label)
    ax.locator_params(axis="x", integer=True, min_n_ticks=1)
    return ax


def components(result: Comparison | Index, ax: Axes | None = None) -> Axes:
    """The index and its components with 95% intervals; for a comparison, beside the ideal."""
    comparison = as_comparison("result", result)
    shown = [field for field in comparison.headline if field in _COMPONENTS]
    fields = [field for field in shown if getattr(comparison.device, field) or comparison.reference(field)]
    series = {
        "Device" if result is comparison else "Value": [getattr(comparison.device, name) for name in fields],
        "Ideal": list(map(comparison.reference, fields)),
    }
    return style.dot_chart(style.axes_or_new(ax), [FIELD_TITLES[field] for field in fields], series)


def runs(comparisons: Mapping[str, Comparison], ax: Axes | None = None) -> Axes:
    """psi_device, Ψ_G and the ideal Ψ_G of several named runs."""
    if not isinstance(comparisons, Mapping):
        raise InputError(
            f"comparisons is of type {type(comparisons).__name__}. Give {{name: run.compare()}}."
        )
    named = {str(name): as_comparison(f"comparisons[{name!r}]", own) for name, own in comparisons.items()}
    series = {
        FIELD_TITLES[field]: [getattr(own.device, field) for own in named.values()]
        for field in ("psi_device", "psi")
    }
    series["Ideal"] = [own.reference("psi") for own in named.values()]
    names = [name if len(name) <= 40 else f"…{name[-39:]}" for name in named]
    return style.dot_chart(style.axes_or_new(ax), names, series)


def transitions(index: Index | Comparison, ax: Axes | None = None) -> Axes:
    """Where probes of each sector (rows) ended (columns). Sectors that were not probed are left out."""
    index = as_comparison("index", index).device
    bands = Bands.of(index.labels)
    matrix = bands.pooled(_measured(index.probed_transitions, "index.transitions").value)
    ax = style.axes_or_new(ax)
    image = draw_image(ax, matrix, style.SEQUENTIAL, 0, 1)
    _label(ax.xaxis, bands.labels)
    _label(ax.yaxis, [[index.labels[row] for row in index.probed_sectors]])
    ax.set(xlabel="Sector measured", ylabel="Sector prepared")
    ax.invert_yaxis()
    if len(index.labels) <= _MOST_LABELS:
        for (row, column), value in np.ndenumerate(matrix):
            colour = "black" if value > 0.55 else "white"
            ax.text(column, row, f"{value:z.3f}", ha="center", va="center", color=colour, fontsize=9)
    ax.figure.colorbar(image, ax=ax, label="Probability")
    return ax


def largest(values: np.ndarray) -> float:
    """The top of a colour scale. Its floor keeps rounding errors from filling the scale."""
    return float(np.fmax.reduce(values, axis=None, initial=0.02))


def _measured(estimate: Any, name: str) -> Estimate:
    if estimate is None:
        raise InputError(f"{name} is not available for this run, so it cannot be plotted.")
    return estimate


def _label(axis: Axis, blocks: Sequence[Sequence[Any]]) -> None:
    """Ticks for some labels of each block, and a line between blocks."""
    stride = int(np.ceil(sum(map(len, blocks)) / _MOST_LABELS))
    stride = stride if stride < 5 else 5 * int(np.ceil(stride / 5))
    ticks: dict[int, str] = {}
    start = 0
    for labels in blocks:
        if start:
            divide = axis.axes.axvline if axis is axis.axes.xaxis else axis.axes.axhline
            divide(start - 0.5, color="#999999", linewidth=1.5)
            ticks = {place: text for place, text in ticks.items() if start - place > stride / 2}
        ticks |= {start + place: style.literal(labels[place]) for place in range(0, len(labels), stride)}
        start += len(labels)
    axis.set_ticks(list(ticks), list(ticks.values()))


def draw_image(ax: Axes, values: np.ndarray, colours: str, low: float, high: float) -> AxesImage:
    ax.set_facecolor(style.ABSENT)
    return ax.imshow(
        values, colours, aspect="auto", origin="lower", interpolation="nearest", vmin=low, vmax=high
    )


def _heat_map(ax: Axes, values: np.ndarray, bands: Bands, colours: str, low: float, high: float) -> AxesImage:
    image = draw_image(ax, values, colours, low, high)
    _label(ax.yaxis, bands.labels)
    ax.set(xlabel="Step", ylabel="Sector")
    ax.locator_params(axis="x", integer=True, min_n_ticks=1, nbins=6)
    return image
