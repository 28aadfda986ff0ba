"""Plots of a `Training`. Each takes and returns Matplotlib axes, and passes `look` on to its curve."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from qiskit_symorg.core.errors import InputError
from qiskit_symorg.core.estimate import Estimate
from qiskit_symorg.reporting import style

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_CURVE: dict[str, Any] = {"color": style.DEVICE, "linestyle": "-"}
_LOG_RATIO = 30
"""Over a wider range, the end of a curve would lie flat on a linear axis."""


def losses(training: Any, ax: Axes | None = None, **look: Any) -> Axes:
    """The mean loss over each epoch's batches and, dotted, on any validation set."""
    epochs, values = _checked(training).epoch_losses
    ax = style.axes_or_new(ax)
    _curve(ax, epochs, Estimate.exact(values), {"label": "training"} | look)
    if scores := training.validation:
        label = f"{look['label']}, validation" if "label" in look else "validation"
        _curve(ax, scores.epochs, scores.losses, look | {"label": label, "linestyle": ":"})
    shown = np.concatenate([line.get_ydata() for line in ax.lines])
    shown = shown[np.isfinite(shown)]
    if len(shown) and shown.max() > _LOG_RATIO * shown.min() > 0:
        # An exact run can reach rounding error, which would flatten everything else.
        ax.set(yscale="log", ylim=(max(shown.min() / 2, shown.max() * 1e-8), 2 * shown.max()))
    return _labelled(ax, "Loss")


def accuracy(training: Any, ax: Axes | None = None, **look: Any) -> Axes:
    """The accuracy on the validation set after each epoch."""
    scores = _checked(training).validation
    if not scores or not scores.accuracies:
        raise InputError("training has no accuracy to plot. Train with validation=(inputs, classes).")
    ax = style.axes_or_new(ax)
    _curve(ax, scores.epochs, scores.accuracies, look)
    ax.set(ylim=(0, 1.02))
    return _labelled(ax, "Validation accuracy")


def weights(training: Any, ax: Axes | None = None) -> Axes:
    """One line for each weight."""
    names = _checked(training).model.parameter_names
    ax = style.axes_or_new(ax)
    ax.set_prop_cycle(color=style.COLOURS)
    lines = ax.plot(training.epochs, training.weights, linewidth=1)
    if len(names) <= len(style.COLOURS):
        ax.legend(lines, map(style.literal, names), loc="center left", bbox_to_anchor=(1, 0.5), frameon=False)
    ax.set(xlabel="Epoch", ylabel="Weight")
    return ax


def largest_exponent(training: Any, ax: Axes | None = None, *, spectrum: Any = None, **look: Any) -> Axes:
    """Its average since the burn-in. `spectrum` is by default `training.lyapunov()`."""
    spectrum = _checked(training).lyapunov() if spectrum is None else spectrum
    ax = style.axes_or_new(ax)
    ax.axhline(0, color="0.6", linewidth=0.8, zorder=0)
    _curve(ax, training.epochs[spectrum.burn_in + 1 :], Estimate.exact(spectrum.running.max(axis=1)), look)
    return _labelled(ax, "Largest exponent per update")


def index_history(checkpoints: Any, ax: Axes | None = None, *, symmetry: Any = None) -> Axes:
    """Ψ_G at checkpoints; or for a training, its exact values for `symmetry`, or else those last measured."""
    if not isinstance(checkpoints, Sequence):
        training = _checked(checkpoints)
        checkpoints = training.measured_index() if symmetry is None else training.index_history(symmetry)
    if not checkpoints:
        raise InputError("There is no measured index to plot. Give symmetry=… for the exact one.")
    curves = [
        ("Ψ_G, ideal", "ideal", "psi", {"color": style.IDEAL, "linestyle": "--"}),
        ("Ψ_G, device", "device", "psi", _CURVE),
        ("Ψ_device", "device", "psi_device", _CURVE | {"color": style.COLOURS[1]}),
    ]
    ax = style.axes_or_new(ax)
    for label, side, field, look in curves:
        values = [getattr(getattr(point, side), field, None) for point in checkpoints]
        if any(values):
            style.draw_intervals(
                ax, [point.epoch for point in checkpoints], Estimate.stack(values), label=label, **look
            )
    ax.set(ylim=(0, 1.15 * max(ax.get_ylim()[1], 0.1)))
    return _labelled(ax, "Index")


def complexity(training: Any, ax: Axes | None = None, **look: Any) -> Axes:
    """ln C, (4.23) of Choudhury, Dutta and Ray."""
    return _chaos_curve(training, "log_complexity", "ln C", ax, look)


def implied_otoc(training: Any, ax: Axes | None = None, **look: Any) -> Axes:
    """exp(−C), their (4.24)."""
    return _chaos_curve(training, "implied_otoc", "Implied OTOC", ax, look)


def entropy(training: Any, ax: Axes | None = None, **look: Any) -> Axes:
    """ln |S|, from their (4.26). S itself can overflow."""
    return _chaos_curve(training, "log_entropy", "ln |entropy|", ax, look)


def _chaos_curve(training: Any, name: str, title: str, ax: Axes | None, look: dict[str, Any]) -> Axes:
    values = _checked(training).chaos().estimate(name)
    if values is None:
        raise InputError(f"The weights reached no steady state, so there is no {title} to plot.")
    ax = style.axes_or_new(ax)
    _curve(ax, training.epochs, values, look)
    return _labelled(ax, title)


def _checked(training: Any) -> Any:
    if getattr(training, "kind", None) != "training":
        raise InputError(f"training is of type {type(training).__name__}. Give what train returns.")
    return training


def _curve(ax: Axes, epochs: np.ndarray, values: Estimate, look: dict[str, Any]) -> None:
    """A line, within a band if it has 95% intervals."""
    look = _CURVE | {"marker": "." if len(epochs) < style.MOST_MARKERS else None} | look
    ax.plot(epochs, values.value, **look)
    if (values.high > values.low).any():
        ax.fill_between(epochs, values.low, values.high, color=look["color"], alpha=0.2, linewidth=0)


def _labelled(ax: Axes, title: str) -> Axes:
    ax.set(xlabel="Epoch", ylabel=title)
    if ax.get_legend_handles_labels()[0]:
        ax.legend(frameon=False)
    return ax
