"""The report of one run: verdict, heat maps, components, steps, transitions and provenance."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from qiskit_symorg.core.estimate import Estimate
from qiskit_symorg.core.text import Numbers, cell_text, counted
from qiskit_symorg.index.comparison import Comparison, as_comparison
from qiskit_symorg.index.index import FIELD_TITLES, STEP_TITLES, Index, step_table
from qiskit_symorg.reporting import plots
from qiskit_symorg.reporting.bands import Bands
from qiskit_symorg.reporting.page import Headline, Section, write_page
from qiskit_symorg.reporting.style import new_figure

if TYPE_CHECKING:
    from matplotlib.axes import Axes

PURITY_CAPTIONS = {
    "purity": "The purity Tr ρ² falls through noise, and through entanglement with any other qubits.",
    "entanglement_asymmetry": "The asymmetry is 0 for a state with no coherence between sectors.",
    "sector_purities": (
        "The purity of the state within each sector. Grey sectors may be empty, and those with little "
        "population have wide intervals, which the CSV file holds."
    ),
}
_STEP_CAPTIONS = {
    "breaking": (
        "Breaking",
        "How far the symmetry is broken, from 0 (not at all) to 1 (a random unitary, or pure noise).",
    ),
    "fidelity": ("Fidelity", "The overlap with the ideal state, which sees what Ψ_G cannot."),
    "distance": (
        "Distance from the ideal",
        "The share of the population that lies in other sectors than it should (total variation).",
    ),
}


def write_report(
    path: str | Path,
    comparison: Comparison,
    provenance: Mapping[str, Any],
    title: str | None = None,
    more: Sequence[Section] = (),
) -> Path:
    """Write the page, with its figures as PDF and its numbers as CSV in a folder beside it."""
    comparison = as_comparison("comparison", comparison)
    device = comparison.device
    sections = [
        _populations(comparison),
        *_components(comparison),
        *more,
        *_steps(comparison),
        *_purities(comparison),
        *_transitions(device),
    ]
    return write_page(
        path,
        title or ("Device against ideal" if comparison.ideal else "Measured symmetry organisation"),
        comparison.verdict,
        sections,
        subject=describe(device),
        headlines=list(_headlines(comparison)),
        explanation=comparison.explanation if device.psi_device else "",
        notes=comparison.notes,
        provenance=provenance,
    )


def describe(index: Index, subject: str | None = None) -> str:
    """One line on what was measured."""
    steps = counted(len(index.populations.value), "step")
    return " · ".join([subject or index.subject, steps, *["partial data"] * index.partial])


def _headlines(comparison: Comparison) -> Iterator[Headline]:
    """The leading fields, each with its ideal beneath."""
    device = comparison.device
    remarks = {
        "psi_device": "what the device keeps" if comparison.reference("psi") else "an upper bound",
        "psi": "noise can raise it" if device.psi else "the range that remains",
        "psi_size_free": "sees a breaking ansatz at any size",
        "breaking": "0 is symmetric, 1 is random",
        "mean_fidelity": "with the ideal states",
        "mean_purity": "the mean over the steps",
    }
    for name in device.leading_fields:
        exact = name not in ("psi_device", "mean_fidelity") and comparison.shown_ideal(name)
        beside = f"ideal {cell_text(exact)}\n" if exact else ""
        yield Headline(FIELD_TITLES[name], device.shown(name), beside + remarks[name])


def _populations(comparison: Comparison) -> Section:
    device, ideal = comparison.device, comparison.ideal
    steps, sectors = device.populations.value.shape
    height, bands = 2.9 if sectors <= 12 else 3.8, Bands.of(device.labels)
    if steps == 1:
        figure, (ax,) = new_figure(2.9)
        plots.step_populations(comparison, ax)
        caption = "The probability of each symmetry sector in the one step."
    elif ideal is None:
        figure, (ax,) = new_figure(height)
        plots.populations(device, ax)
        caption = "The measured probability of each symmetry sector at each step."
    else:
        figure, axes = new_figure(height + 0.5, columns=3, sharey=True)
        population_maps({"Ideal": ideal, "Device": device}, axes[:2])
        plots.population_difference(comparison, axes[2], colorbar=False).set(
            title="Device − ideal", ylabel=""
        )
        figure.colorbar(axes[2].images[0], ax=axes[2], location="bottom", label="Difference", aspect=25)
        caption = (
            "The probability of each symmetry sector at each step. "
            "On the right, red marks where the device has too much and blue where it has too little."
        )
    exact = ideal.populations.value if ideal else np.full((steps, sectors), np.nan)
    numbers = _grid(("step", "sector"), range(steps), device, device.populations, ideal=exact)
    return Section(
        "populations", "Sector populations", figure, f"{caption} {bands.explanation}".strip(), numbers
    )


def population_maps(sides: Mapping[str, Index], axes: Sequence[Axes]) -> None:
    """A heat map for each of the titled `sides`, on one scale, with its colour bar beneath."""
    bands = Bands.of(next(iter(sides.values())).labels)
    top = plots.largest(bands.pooled(np.vstack([side.populations.value for side in sides.values()])))
    for ax, (title, side) in zip(axes, sides.items(), strict=True):
        plots.populations(side, ax, top=top, colorbar=False).set_title(title)
        ax.label_outer()
    ax.figure.colorbar(ax.images[0], ax=axes, location="bottom", label="Population", aspect=25 * len(axes))


def _grid(names: tuple[str, str], rows: Any, index: Index, measured: Estimate, **more: np.ndarray) -> Numbers:
    """A matrix of estimates over the sectors, with one line for each entry that is known."""
    fields = ("device", "device_stderr", "device_low", "device_high")
    columns = dict(zip(fields, vars(measured).values(), strict=True)) | more
    labels = index.labels
    lines = [
        (row, label, *cells)
        for row, block in zip(rows, np.stack(list(columns.values()), axis=-1).tolist(), strict=True)
        for label, cells in zip(labels, block, strict=True)
        if not math.isnan(cells[0])
    ]
    return Numbers((*names, *columns), lines)


def _components(comparison: Comparison) -> Iterator[Section]:
    figure, (ax,) = new_figure(3.1)
    plots.components(comparison, ax)
    weights = comparison.device.scoring
    penalised = "Δ" if weights.compliance == "paper" else "× the breaking of the ansatz"
    formula = (
        f"Ψ_G = C × ({weights.w_h:g} H + {weights.w_d:g} D + {weights.w_m:g} M), where "
        f"D = {1 - weights.multiplicity_share:g} D_inter + {weights.multiplicity_share:g} D_mult "
        f"and C = exp(−{weights.gamma:g} {penalised})."
    )
    yield Section("components", "The index and its components", figure, formula)
    yield _component_table(comparison)


def _purities(comparison: Comparison) -> Iterator[Section]:
    device, ideal = comparison.device, comparison.ideal
    if device.sector_purities is None:
        return
    steps, shown = len(device.populations.value), [name for name in STEP_TITLES if getattr(device, name)]
    caption = PURITY_CAPTIONS["purity"] + " " + PURITY_CAPTIONS["entanglement_asymmetry"] * (len(shown) > 1)
    heading, table = " and ".join(STEP_TITLES[name] for name in shown).capitalize(), step_table(device, ideal)
    if steps == 1:
        yield Section("purity", heading, table, caption)
    else:
        figure, axes = new_figure(2.6, columns=len(shown))
        for name, ax in zip(shown, axes, strict=True):
            getattr(plots, name)(comparison, ax)
        yield Section("purity", heading, figure, caption, table)

    if not device.subsystem:
        return  # The ideal state is then pure in every sector, and the fidelity says more.
    exact = ideal and ideal.sector_purities
    sides = {"Ideal": ideal, "Device": device} if ideal and exact else {"Device": device}
    figure, axes = new_figure(2.6, columns=len(sides), sharey=True)
    for (title, side), ax in zip(sides.items(), axes, strict=True):
        plots.sector_purities(side, ax, colorbar=False).set(title=title)
    figure.colorbar(axes[0].images[0], ax=axes, label="Sector purity")
    more = {"ideal": exact.value} if exact else {}
    numbers = _grid(("step", "sector"), range(steps), device, device.sector_purities, **more)
    yield Section("sector_purities", "Sector purities", figure, PURITY_CAPTIONS["sector_purities"], numbers)


def _steps(comparison: Comparison) -> Iterator[Section]:
    device = comparison.device
    steps = range(len(device.populations.value))
    panels = {
        "breaking": (device.step_breaking, plots.step_breaking),
        "fidelity": (device.fidelity, plots.fidelity),
        "distance": (comparison.population_distance, plots.population_distance),
    }
    for name, (values, plot) in panels.items():
        if values is not None and len(steps) > 1:
            figure, (ax,) = new_figure(2.2)
            plot(comparison, ax)
            heading, caption = _STEP_CAPTIONS[name]
            numbers = Numbers.of_columns({"step": steps, name: values})
            yield Section(name, f"{heading} at each step", figure, caption, numbers)


def _component_table(comparison: Comparison) -> Section:
    """The page shows the rows of a summary. The CSV file has every field."""
    device, rows = comparison.device, {}
    for name in FIELD_TITLES:
        gap = comparison.differences.get(name)
        rows[name] = (
            getattr(device, name),
            comparison.reference(name),
            gap and gap.estimate,
            gap and gap.significant,
        )
    width = 5 if any(map(comparison.shown_ideal, comparison.headline)) else 2
    header = ("Quantity", "Device", "Ideal", "Difference", "Significant")
    titled = [
        (FIELD_TITLES[name], device.shown(name), comparison.shown_ideal(name), *rows[name][2:])[:width]
        for name in comparison.headline
    ]
    shown = Numbers(header[:width], titled)
    known = [(name, *row) for name, row in rows.items() if any(row)]
    caption = "Significance allows for testing all the rows at once. " * bool(comparison.differences)
    if (p_value := device.coherence_p_value) is not None:
        chance = f"= {p_value:.2g}" if p_value >= 0.001 else "< 0.001"
        caption += f"The test against no coherence between sectors gives p {chance}."
    return Section("numbers", "Numbers", shown, caption, Numbers([*map(str.lower, header)], known))


def _transitions(device: Index) -> Iterator[Section]:
    if device.probed_transitions is None:
        return
    probed = [device.labels[row] for row in device.probed_sectors]
    figure, (ax,) = new_figure(1.5 + 0.3 * min(len(probed), 10))
    plots.transitions(device, ax)
    caption = (
        "Probe states that lie in one sector, sent through the ansatz. With a symmetric ansatz, "
        "a perfect device keeps each in its own sector."
    )
    if len(probed) < len(device.labels):
        caption += f" {len(probed)} of the {len(device.labels):,} sectors were probed."
    caption = f"{caption} {Bands.of(device.labels).explanation}".strip()
    numbers = _grid(("prepared", "measured"), probed, device, device.probed_transitions)
    yield Section("transitions", "Transitions between sectors", figure, caption, numbers)
