"""The sections of a training report. Each takes the runs by side, "device" or "ideal"."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from qiskit_symorg.core.text import Numbers, cell_text
from qiskit_symorg.learning.checkpoints import Checkpoint
from qiskit_symorg.learning.lyapunov import Spectrum
from qiskit_symorg.learning.path import TrainingPath
from qiskit_symorg.reporting import training_plots as plots
from qiskit_symorg.reporting.page import Section
from qiskit_symorg.reporting.style import DEVICE, IDEAL, draw_intervals, new_figure

Sides = Mapping[str, TrainingPath]
_LOOKS: dict[str, dict[str, Any]] = {
    "device": {"label": "device", "color": DEVICE, "linestyle": "-"},
    "ideal": {"label": "ideal", "color": IDEAL, "linestyle": "--"},
}


def loss_section(sides: Sides) -> Section:
    figure, (ax,) = new_figure(3.0)
    for side, run in sides.items():
        plots.losses(run, ax, **_LOOKS[side])
    rows = [
        (side, *point) for side, run in sides.items() for point in np.transpose(run.epoch_losses).tolist()
    ]
    caption = "The mean loss over each epoch's batches. The last point is the loss on all inputs."
    return Section("loss", "Loss", figure, caption, Numbers(("run", "epoch", "loss"), rows))


def validation_section(sides: Sides) -> Section:
    """The accuracy as a figure or, where the targets are not classes, the last loss."""
    scored = {side: run.validation for side, run in sides.items() if run.validation}
    rows = [(side, *row) for side, scores in scored.items() for row in scores.table().rows]
    numbers = Numbers(("run", "epoch", "loss", "accuracy"), rows)
    if not any(scores.accuracies for scores in scored.values()):
        last = [
            f"{side.capitalize()}: {cell_text(scores.losses[-1])} at the end."
            for side, scores in scored.items()
        ]
        return Section("validation", "Validation loss", last, numbers=numbers)
    figure, (ax,) = new_figure(3.0)
    for side in scored:
        plots.accuracy(sides[side], ax, **_LOOKS[side])
    caption = "On the validation set, which was not trained on. A band is the 95% interval of shot noise."
    return Section("validation", "Validation accuracy", figure, caption, numbers)


def index_section(points: Sequence[Checkpoint], caption: str) -> Section:
    rows = [
        (
            point.epoch,
            point.ideal and point.ideal.psi,
            *(getattr(point.device, name, None) for name in ("psi", "psi_device")),
        )
        for point in points
    ]
    figure, (ax,) = new_figure(3.0)
    plots.index_history(points, ax)
    numbers = Numbers(("epoch", "psi_ideal", "psi", "psi_device"), rows)
    return Section("index", "Ψ_G along the training", figure, caption, numbers)


def exponent_section(sides: Sides, spectra: Mapping[str, Spectrum]) -> Section:
    figure, (left, right) = new_figure(3.2, columns=2)
    rows = []
    for position, (side, spectrum) in enumerate(spectra.items()):
        plots.largest_exponent(sides[side], left, spectrum=spectrum, **_LOOKS[side])
        ranks, offset = np.arange(len(spectrum)), 0.2 * (position - (len(spectra) - 1) / 2)
        draw_intervals(right, ranks + 1 + offset, spectrum.long_run, color=_LOOKS[side]["color"])
        rows += [(side, int(rank) + 1, spectrum.long_run[rank]) for rank in ranks]
    right.axhline(0, color="0.6", linewidth=0.8, zorder=0)
    right.set(xlabel="Rank", ylabel="Exponent per update", xlim=(0.5, max(map(len, spectra.values())) + 0.5))
    right.locator_params(axis="x", integer=True, min_n_ticks=1)
    caption = (
        "Left: the average since the burn-in. Right: each exponent, with its 95% interval for the long "
        "run. A bar is left out on a side that has no bound. Above 0, nearby runs part."
    )
    return Section(
        "exponents", "Lyapunov exponents", figure, caption, Numbers(("run", "rank", "exponent"), rows)
    )


def weight_section(run: TrainingPath) -> Section:
    figure, (ax,) = new_figure(3.0)
    plots.weights(run, ax)
    numbers = Numbers(
        ("epoch", *run.model.parameter_names), np.column_stack([run.epochs, run.weights]).tolist()
    )
    return Section("weights", "Weights", figure, "One line for each weight.", numbers)


def complexity_section(run: TrainingPath) -> Section:
    """For a run that reached a steady state."""
    figure, axes = new_figure(2.8, columns=3)
    for plot, ax in zip((plots.complexity, plots.implied_otoc, plots.entropy), axes, strict=True):
        plot(run, ax, color=DEVICE if run.measured else IDEAL)
    names, chaos = ("log_complexity", "implied_otoc", "log_entropy", "entropy_sign"), run.chaos()
    columns = [chaos.intervals.get(name) or getattr(chaos, name) for name in names]
    rows = [(epoch, *(column[at] for column in columns)) for at, epoch in enumerate(run.epochs.tolist())]
    caption = (
        "ln C (4.23), the OTOC exp(−C) that it implies (4.24), and the entropy β dC/dt (4.26). The level of "
        "ln C depends on where the angles' zero is. This OTOC is not a measured one."
    )
    return Section(
        "complexity", "Complexity along the path", figure, caption, Numbers(("epoch", *names), rows)
    )
