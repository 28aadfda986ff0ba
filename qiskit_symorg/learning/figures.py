"""The figures of a training report. Each takes its curves by side, "device" or "ideal"."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from qiskit_symorg.core.estimate import Estimate
from qiskit_symorg.core.text import Numbers
from qiskit_symorg.index.index import Index
from qiskit_symorg.reporting.page import Section
from qiskit_symorg.reporting.style import (
    COLOURS,
    DEVICE,
    IDEAL,
    MOST_MARKERS,
    draw_intervals,
    literal,
    new_figure,
)

if TYPE_CHECKING:
    pass

_STYLES: dict[str, dict[str, Any]] = {
    "device": {"color": DEVICE, "linestyle": "-"},
    "ideal": {"color": IDEAL, "linestyle": "--"},
}


def loss_section(curves: Mapping[str, tuple[np.ndarray, np.ndarray]]) -> Section:
    """From epochs and losses."""
    figure, (ax,) = new_figure(3.0)
    for side, (epochs, losses) in curves.items():
        ax.plot(
            epochs, losses, marker="." if len(epochs) < MOST_MARKERS else None, label=side, **_STYLES[side]
        )
    values = np.concatenate([losses[np.isfinite(losses)] for _, losses in curves.values()])
    if len(values) and values.max() > 30 * values.min() > 0:
        # An exact run can reach rounding error, which would flatten everything else.
        ax.set(yscale="log", ylim=(max(values.min() / 2, values.max() * 1e-8), 2 * values.max()))
    ax.set(xlabel="Epoch", ylabel="Loss")
    ax.legend()
    rows = [(side, *point) for side, curve in curves.items() for point in np.transpose(curve).tolist()]
    caption = "The mean loss over each epoch's batches. The last point is the loss on all inputs."
    return Section("loss", "Loss", figure, caption, Numbers(("run", "epoch", "loss"), rows))


def index_section(points: Sequence[tuple[float, Index | None, Index | None]], symmetry: str) -> Section:
    """From the epoch, the ideal index and the measured one at each checkpoint."""
    rows = [
        (epoch, ideal and ideal.psi, device and device.psi, device and device.psi_device)
        for epoch, ideal, device in points
    ]
    curves = [
        ("Ψ_G, ideal", _STYLES["ideal"]),
        ("Ψ_G, device", _STYLES["device"]),
        ("Ψ_device", {"color": COLOURS[1], "linestyle": "-"}),
    ]
    figure, (ax,) = new_figure(3.0)
    for column, (label, style) in enumerate(curves, start=1):
        if known := [(row[0], row[column]) for row in rows if row[column]]:
            epochs, estimates = zip(*known, strict=True)
            draw_intervals(ax, epochs, Estimate.stack(estimates), label=label, **style)
            ax.legend()
    ax.set(xlabel="Epoch", ylabel="Index", ylim=(0, 1.15 * max(ax.get_ylim()[1], 0.1)))
    caption = (
        f"The index for {symmetry} over a fixed set of inputs, at the weights that this run had reached."
    )
    numbers = Numbers(("epoch", "psi_ideal", "psi", "psi_device"), rows)
    return Section("index", "Ψ_G along the training", figure, caption, numbers)


def exponent_section(series: Mapping[str, tuple[np.ndarray, np.ndarray, Estimate]]) -> Section:
    """From epochs, the running exponents at each, and the final spectrum."""
    figure, (left, right) = new_figure(3.2, columns=2)
    rows = []
    for position, (side, (epochs, running, final)) in enumerate(series.items()):
        left.plot(
            epochs,
            running.max(axis=1),
            marker="." if len(epochs) < MOST_MARKERS else None,
            label=side,
            **_STYLES[side],
        )
        ranks = np.arange(len(final.value))
        offset = 0.2 * (position - (len(series) - 1) / 2)
        draw_intervals(right, ranks + 1 + offset, final, color=_STYLES[side]["color"])
        rows += [(side, int(rank) + 1, final[rank]) for rank in ranks]
    for ax in (left, right):
        ax.axhline(0, color="0.6", linewidth=0.8, zorder=0)
    left.set(xlabel="Epoch", ylabel="Largest exponent per update")
    left.legend()
    right.set(xlabel="Rank", ylabel="Exponent per update", xlim=(0.5, len(ranks) + 0.5))
    right.xaxis.get_major_locator().set_params(integer=True, min_n_ticks=1)  # type: ignore[call-arg]
    caption = (
        "Left: the average since the burn-in. Right: the whole spectrum, with 95% intervals for the long "
        "run. A bar is left out on a side that has no bound. Above 0, nearby runs part."
    )
    return Section(
        "exponents", "Lyapunov exponents", figure, caption, Numbers(("run", "rank", "exponent"), rows)
    )


def weight_section(epochs: np.ndarray, weights: np.ndarray, names: Sequence[str]) -> Section:
    """From the run's own weights, (updates + 1, weights)."""
    figure, (ax,) = new_figure(3.0)
    ax.set_prop_cycle(color=COLOURS)
    lines = ax.plot(epochs, weights, linewidth=1)
    if len(names) <= len(COLOURS):
        ax.legend(lines, map(literal, names), loc="center left", bbox_to_anchor=(1, 0.5))
    ax.set(xlabel="Epoch", ylabel="Weight")
    numbers = Numbers(("epoch", *names), np.column_stack([epochs, weights]).tolist())
    return Section("weights", "Weights", figure, "One line for each weight.", numbers)
