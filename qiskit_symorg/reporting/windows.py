"""The figures of a chain's windows: each quantity over position and step, device beside ideal."""

from collections import Counter
from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from qiskit_symorg.core.estimate import Estimate
from qiskit_symorg.core.text import Numbers
from qiskit_symorg.index.comparison import Comparison
from qiskit_symorg.index.index import FIELD_TITLES, STEP_TITLES, TERMS, Index, qubit_text
from qiskit_symorg.reporting import plots, style
from qiskit_symorg.reporting.page import Section
from qiskit_symorg.reporting.report import PURITY_CAPTIONS

_MOST_SECTORS = 7
"""Each is a row of maps, and more would not fit on a screen. They are all those of U(1) on six qubits."""
_PURE = 1 - 1e-9
"""A purity of 1, but for rounding."""
_AXIS = "First qubit of the window"
_COLOURS = "On the right, red marks where the device is too high and blue where it is too low."

_Sides = tuple[Estimate, np.ndarray]
"""(windows, steps): the device's estimates and the ideal values, with NaN where they are not known."""


def window_sections(windows: Sequence[Comparison]) -> Iterator[Section]:
    for name, title in reversed(STEP_TITLES.items()):
        yield from _maps(windows, name, title, {"": _stacked(windows, name)}, PURITY_CAPTIONS[name])
    yield _along_chain(windows)

    weights: Counter[Hashable] = Counter()
    for own in windows:
        weights.update(dict(zip(own.device.labels, own.device.populations.value.sum(axis=0), strict=True)))
    most = {label for label, _ in weights.most_common(_MOST_SECTORS)}
    rest = f" These are the {len(most)} most occupied of {len(weights):,} sectors." * (
        len(most) < len(weights)
    )
    sections = {
        "populations": ("Sector populations", "The probability of each sector."),
        "sector_purities": ("Sector purities", PURITY_CAPTIONS["sector_purities"]),
    }
    for name, (title, caption) in sections.items():
        rows = {str(label): _stacked(windows, name, label) for label in weights if label in most}
        if name == "sector_purities":  # A sector of one state is always pure.
            rows = {
                label: own for label, own in rows.items() if (np.fmin(own[0].value, own[1]) < _PURE).any()
            }
        if rows:
            yield from _maps(windows, name, title, rows, caption + rest)


def _stacked(windows: Sequence[Comparison], name: str, sector: Hashable | None = None) -> _Sides:
    unknown = Estimate.exact(np.full(len(windows[0].device.populations.value), np.nan))

    def parts(index: Index | None) -> list[np.ndarray]:
        own = index and getattr(index, name)
        if index and own and sector is not None:
            own = own[:, list(index.labels).index(sector)] if sector in index.labels else None
        return list(vars(own or unknown).values())

    device = Estimate(*np.stack([parts(own.device) for own in windows], axis=1))
    return device, np.array([parts(own.ideal)[0] for own in windows])


def _maps(
    windows: Sequence[Comparison], name: str, title: str, rows: Mapping[str, _Sides], caption: str
) -> Iterator[Section]:
    """One row of heat maps for each sector, or a single one; all on one scale."""
    measured, stderr, exact = (
        np.array(part) for part in zip(*((d.value, d.stderr, i) for d, i in rows.values()), strict=True)
    )
    if np.isnan(measured).all():
        return
    panels = {"Device": measured}
    if not np.isnan(exact).all():
        panels = {"Ideal": exact, "Device": measured, "Device − ideal": measured - exact}
    figure, flat = style.new_figure(1.5 + 1.3 * len(rows), len(panels), len(rows), sharex=True, sharey=True)
    axes = np.reshape(np.array(flat), (len(rows), -1))
    top = plots.largest(np.array([measured, exact]))
    # A scale of at least six typical standard errors leaves mere shot noise pale.
    reach = max(plots.largest(abs(measured - exact)), min(6 * np.nanmedian(stderr), top))
    for column, (heading, values) in enumerate(panels.items()):
        scale = (style.DIVERGING, -reach, reach) if column == 2 else (style.SEQUENTIAL, 0, top)
        for ax, own in zip(axes[:, column], values, strict=True):
            plots.draw_image(ax, own.T, *scale)
            ax.locator_params(axis="y", integer=True, min_n_ticks=1, nbins=5)
        axes[0, column].set_title(heading)
        axes[-1, column].set(xlabel=_AXIS, **_positions(windows))
    for ax, sector in zip(axes[:, 0], rows, strict=True):
        ax.set_ylabel(f"Sector {style.literal(sector)}\nStep" if sector else "Step")
    figure.colorbar(axes[0, 0].images[0], ax=axes[:, :2], location="bottom", label=title, aspect=50)
    if len(panels) > 1:
        bar = figure.colorbar(
            axes[0, 2].images[0], ax=axes[:, 2], location="bottom", label="Difference", aspect=25
        )
        bar.ax.locator_params(nbins=4)
        caption = f"{caption} {_COLOURS}"
    lines = [
        (
            qubit_text(own.device.subsystem or ()),
            step,
            *[sector] * bool(sector),
            device[at, step],
            ideal[at, step],
        )
        for sector, (device, ideal) in rows.items()
        for at, own in enumerate(windows)
        for step in range(measured.shape[-1])
    ]
    header = ("qubits", "step", *["sector"] * any(rows), "device", "ideal")
    yield Section(name, title, figure, caption, Numbers(header, lines))


def _positions(windows: Sequence[Comparison]) -> dict[str, list]:
    """Some ticks. The chain need not run in the order of the qubits' numbers."""
    stride = -(-len(windows) // 7)
    places = range(0, len(windows), stride if stride < 5 else 5 * -(-stride // 5))
    return {"xticks": list(places), "xticklabels": [(windows[at].device.subsystem or ())[0] for at in places]}


def _along_chain(windows: Sequence[Comparison]) -> Section:
    """The fields that are taken over all steps."""
    names = [name for name in ("psi", *TERMS) if any(getattr(own.device, name) for own in windows)]
    figure, axes = style.new_figure(0.6 + 1.3 * len(names), rows=len(names), sharex=True)
    columns: dict[str, list[Any]] = {"qubits": [qubit_text(own.device.subsystem or ()) for own in windows]}
    for name, ax in zip(names, axes, strict=True):
        columns[name] = [getattr(own.device, name) for own in windows]
        exact = columns[f"ideal_{name}"] = [own.reference(name) for own in windows]
        style.beside_ideal(
            ax, Estimate.stack(columns[name]), Estimate.stack(exact).value if any(exact) else None
        )
        ax.set_ylabel(FIELD_TITLES[name].split()[-1])
    style.legend_above(axes[0])
    axes[-1].set(xlabel=_AXIS, **_positions(windows))
    caption = "Each is taken over all steps, with its 95% interval. Noise can raise Ψ_G."
    return Section("components", "The index and its components", figure, caption, Numbers.of_columns(columns))
