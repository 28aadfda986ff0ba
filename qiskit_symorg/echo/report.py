"""An echo's results as text, plots and a page."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from qiskit_symorg.core.estimate import Estimate
from qiskit_symorg.core.result import Block, Result, Row
from qiskit_symorg.core.text import Numbers
from qiskit_symorg.echo.design import EchoDesign, EchoEstimates
from qiskit_symorg.echo.front import FEWEST_DISTANCES, THRESHOLD, arrival_times, butterfly_velocity
from qiskit_symorg.echo.growth import Growth
from qiskit_symorg.reporting import style
from qiskit_symorg.reporting.page import Headline, Section, write_page

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.collections import QuadMesh

_MOST_QUBITS_SHOWN = len(style.COLOURS)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class EchoSummary(Result):
    """Everything that is said about one echo run."""

    title: str
    design: EchoDesign
    times: np.ndarray
    estimates: EchoEstimates
    exact: Estimate | None
    growth: Growth
    distances: np.ndarray
    partial: bool
    mitigated: bool
    simulation_notes: tuple[str, ...] = ()

    @property
    def description(self) -> str:
        design = self.design
        letters = (f"{letter}{qubit}" for qubit, letter in enumerate(design.butterfly[::-1]) if letter != "I")
        drawn = "all" if design.sampled_share == 1 else "over"
        start = f"from |{design.initial}⟩" if design.initial else f"{drawn} {design.states} basis states"
        return f"Butterfly {' '.join(letters)}, {start}, {design.shots:,} shots a step"

    @property
    def verdict(self) -> str:
        otoc = self.estimates.otoc
        if np.isnan(otoc.value).all():
            return "F is not determined at any step."
        exact = np.nan if self.exact is None else self.exact.value
        gaps = abs(otoc.value - exact)
        if not (compared := np.isfinite(gaps).sum()):
            return "F was measured, with no exact value to set beside it."
        return (
            f"The 95% intervals hold the exact F at {otoc.covers(exact).sum()} of {compared} points, and "
            f"the largest gap is {np.nanmax(gaps):.3f}."
        )

    @cached_property
    def arrivals(self) -> Estimate:
        return arrival_times(self.times, self.estimates.otoc)

    @cached_property
    def velocity(self) -> Estimate | None:
        return butterfly_velocity(self.distances, self.arrivals)

    @cached_property
    def exact_arrivals(self) -> Estimate | None:
        return self.exact and arrival_times(self.times, self.exact)

    @cached_property
    def exact_velocity(self) -> float | None:
        """From the qubits that the measured velocity rests on, since a front is not quite a straight line."""
        if self.exact_arrivals is None or self.velocity is None:
            return None
        reached = np.isfinite(self.arrivals.value)
        found = butterfly_velocity(self.distances[reached], self.exact_arrivals[reached])
        return None if found is None else found.value

    @property
    def on_velocity(self) -> str:
        if self.velocity is None:
            return (
                f"No butterfly velocity: it needs 1 − F to pass {THRESHOLD} clearly at "
                f"{FEWEST_DISTANCES} or more distances from the butterfly, and later at the further ones."
            )
        exact = "" if self.exact_velocity is None else f" The exact F gives {self.exact_velocity:.4f}."
        return f"The butterfly velocity is {self.velocity!r} couplings per unit of time.{exact}"

    def arrival_table(self) -> Numbers:
        """The qubits that the butterfly was seen to reach, nearest first."""
        exact = (
            np.full(len(self.distances), np.nan) if self.exact_arrivals is None else self.exact_arrivals.value
        )
        reached = np.flatnonzero(np.isfinite(self.arrivals.value + self.distances))
        rows = [
            (
                qubit,
                int(self.distances[qubit]),
                self.arrivals[qubit],
                None if np.isnan(exact[qubit]) else exact[qubit],
            )
            for qubit in sorted(reached.tolist(), key=self.distances.__getitem__)
        ]
        return Numbers(("qubit", "distance", "arrival", "exact"), rows)

    @property
    def notes(self) -> list[str]:
        otoc, reference, _ = self.estimates
        decayed = np.count_nonzero(np.isnan(otoc.value) & np.isfinite(reference.value))
        unreached = self.exact is None or np.isnan(self.exact.value).any()
        folded, sampled = self.design.extrapolate, self.exact and (self.exact.stderr > 0).any()
        remarks = {
            "F is extrapolated towards no noise with echoes of three times the length.": folded,
            "The run is incomplete: these figures rest on the shots that have come back.": self.partial,
            "Readout errors are not mitigated: the calibration's shots are missing.": not self.mitigated,
            f"F is left out at {decayed} points where the reference echo is too weak to divide by.": decayed,
            "The exact F is in part from random vectors, with standard errors below 0.004.": sampled,
            "The exact F is left out where the butterfly has spread too far to compute it.": unreached,
        }
        return [remark for remark, applies in remarks.items() if applies] + list(self.simulation_notes)

    @property
    def shown_qubits(self) -> list[int]:
        """Those that the butterfly disturbs most."""
        disturbance = np.nansum(1 - self.estimates.otoc.value, axis=0)
        return sorted(np.argsort(-disturbance, kind="stable")[:_MOST_QUBITS_SHOWN].tolist())

    def to_dict(self) -> dict[str, Any]:
        return {
            "title": self.title,
            **asdict(self.design),
            "times": self.times.tolist(),
            **{name: estimate.to_dict() for name, estimate in self.estimates._asdict().items()},
            "exact": self.exact and self.exact.to_dict(),
            "growth": self.growth.to_dict(),
            "distances": np.ma.masked_invalid(self.distances).tolist(),
            "arrival_times": self.arrivals.to_dict(),
            "butterfly_velocity": self.velocity and self.velocity.to_dict(),
            "exact_butterfly_velocity": self.exact_velocity,
            "verdict": self.verdict,
            "partial": self.partial,
            "notes": self.notes,
        }

    def _frame_rows(self) -> Iterator[Row]:
        otoc, reference, _ = self.estimates
        for step, qubit in np.ndindex(otoc.value.shape):
            at = {"step": step, "time": self.times[step], "qubit": qubit}
            ideal = self.exact and self.exact.value[step, qubit]
            yield at | {"quantity": "otoc", "value": otoc[step, qubit], "ideal": ideal}
            yield at | {"quantity": "reference", "value": reference[step, qubit], "ideal": 1.0}
        for qubit, _, arrival, exact in self.arrival_table().rows:
            yield {"qubit": qubit, "quantity": "arrival_time", "value": arrival, "ideal": exact}
        if self.velocity:
            yield {"quantity": "butterfly_velocity", "value": self.velocity, "ideal": self.exact_velocity}
        yield from self.growth._frame_rows() if self.growth.rate else ()

    def _blocks(self) -> Iterator[Block]:
        otoc, reference, _ = self.estimates
        qubits = self.shown_qubits
        reach = np.fmax.reduce(np.fmax(otoc.high - otoc.value, otoc.value - otoc.low), axis=1)
        columns = np.column_stack([otoc.value[:, qubits], reach, reference.value.min(axis=1)])
        rows = [
            [f"{time:.4g}", *(None if np.isnan(cell) else f"{cell: .3f}" for cell in cells)]
            for time, cells in zip(self.times, columns, strict=True)
        ]
        yield f"{self.title}. {self.description}."
        yield Numbers(["t", *(f"F q{qubit}" for qubit in qubits), "widest ±", "lowest reference"], rows)
        if (arrivals := self.arrival_table()).rows:
            yield from (f"When 1 − F reaches {THRESHOLD}:", arrivals)
        yield [self.verdict, self.on_velocity, repr(self.growth), *self.notes]


def light_cone(times: np.ndarray, otoc: np.ndarray, ax: Axes | None = None) -> Axes:
    """F (steps, qubits) as a heat map. Grey cells were not determined."""
    ax = style.axes_or_new(ax)
    ax.figure.colorbar(_heat_map(ax, times, otoc), ax=ax, label="F")
    return ax


def write_echo_report(path: str | Path, summary: EchoSummary, provenance: dict[str, Any]) -> Path:
    growth, reference = summary.growth, summary.estimates.reference.value
    lowest = float(np.fmin.reduce(reference, axis=None))
    headlines = [
        Headline("Butterfly velocity", summary.velocity, "couplings per unit of time"),
        Headline("Growth rate", growth.rate, "of 1 − F, away from the butterfly"),
        Headline("Scrambling time", growth.scrambling_time, "where that growth would reach 1"),
        Headline("Lowest reference echo", None if np.isnan(lowest) else lowest, "1 on a perfect device"),
    ]
    return write_page(
        path,
        summary.title,
        summary.verdict,
        [_cones(summary), *_front(summary), _curves(summary)],
        subject=summary.description,
        headlines=headlines,
        notes=summary.notes,
        provenance=provenance,
        explanation=growth.reason,
    )


def _heat_map(
    ax: Axes, times: np.ndarray, values: np.ndarray, colours: str = "RdBu", low: float = -1
) -> QuadMesh:
    middles = (times[1:] + times[:-1]) / 2
    ends = 2 * times[[0, -1]] - middles[[0, -1]] if len(middles) else times + np.array([-0.5, 0.5])
    edges = np.concatenate([ends[:1], middles, ends[1:]])
    ax.set_facecolor(style.ABSENT)
    ax.locator_params(axis="x", integer=True)
    ax.set(xlabel="Qubit", ylabel="Time")
    # As vectors, the cells would show seams.
    qubits = np.arange(values.shape[1] + 1) - 0.5
    return ax.pcolormesh(qubits, edges, values, cmap=colours, vmin=low, vmax=1, rasterized=True)


def _cones(summary: EchoSummary) -> Section:
    times, (otoc, reference, _), exact = summary.times, summary.estimates, summary.exact
    sides = {"Device": otoc} | ({"Exact": exact} if exact else {})
    figure, axes = style.new_figure(3.8, columns=len(sides) + 1, sharey=True)
    cones = [_heat_map(ax, times, own.value) for ax, own in zip(axes, sides.values(), strict=False)]
    kept = _heat_map(axes[-1], times, reference.value, style.SEQUENTIAL, 0)
    for ax, title in zip(axes, [*sides, "Reference"], strict=True):
        ax.set_title(title)
        ax.label_outer()
    figure.colorbar(cones[0], ax=axes[:-1], location="bottom", label="F", aspect=25 * len(sides))
    figure.colorbar(kept, ax=axes[-1], location="bottom", label="Echo without the butterfly", aspect=25)
    rows = [
        (
            step,
            times[step],
            qubit,
            otoc[step, qubit],
            exact and exact.value[step, qubit],
            reference[step, qubit],
        )
        for step, qubit in np.ndindex(otoc.value.shape)
    ]
    caption = (
        "F is 1 until the butterfly's influence reaches a qubit. It is the echo divided by the reference, "
        "which shows how much of the signal the device kept. Grey cells were not determined."
    )
    numbers = Numbers(("step", "time", "qubit", "otoc", "exact", "reference"), rows)
    return Section("light_cone", "Light cone", figure, caption, numbers)


def _front(summary: EchoSummary) -> list[Section]:
    numbers, distances, arrivals = summary.arrival_table(), summary.distances, summary.arrivals
    if not numbers.rows:
        return []
    figure, (ax,) = style.new_figure(3.2)
    style.draw_intervals(ax, distances, arrivals, label="Device")
    if summary.exact_arrivals is not None:
        ax.plot(distances, summary.exact_arrivals.value, "D", color=style.IDEAL, mfc="none", label="Exact")
    if summary.velocity is not None:
        used = np.isfinite(arrivals.value + distances) & (distances > 0)
        fitted = (
            arrivals.value[used].mean() + (distances[used] - distances[used].mean()) / summary.velocity.value
        )
        ax.plot(distances[used], fitted, color=style.COLOURS[0], linewidth=1, label="Fit")
    ax.set(xlabel="Couplings from the butterfly", ylabel="Arrival time")
    ax.locator_params(axis="x", integer=True)
    ax.legend(frameon=False)
    caption = f"When 1 − F first reaches {THRESHOLD} on each qubit, with 95% intervals. {summary.on_velocity}"
    return [Section("arrivals", "Arrival times", figure, caption, numbers)]


def _curves(summary: EchoSummary) -> Section:
    times, (otoc, _, spread), growth = summary.times, summary.estimates, summary.growth
    figure, (left, right) = style.new_figure(3.8, columns=2)
    for qubit, colour, marker in zip(summary.shown_qubits, style.COLOURS, style.MARKERS, strict=False):
        style.draw_intervals(left, times, otoc[:, qubit], color=colour, marker=marker, label=str(qubit))
        if summary.exact is not None:
            left.plot(times, summary.exact.value[:, qubit], color=colour, linewidth=1)
    left.set(xlabel="Time", ylabel="F")
    figure.legend(title="Qubit", loc="outside left upper", frameon=False)
    style.draw_intervals(right, times, spread)
    if growth.rate and growth.scrambling_time and growth.window:
        window = np.linspace(*growth.window)
        right.plot(
            window, np.exp(growth.rate.value * (window - growth.scrambling_time.value)), color=style.IDEAL
        )
        right.set_yscale("log")
    right.set(xlabel="Time", ylabel="1 − F, mean away from the butterfly")
    caption = (
        "Points are measured, with 95% intervals. Lines are exact on the left, and any fit on the right."
    )
    numbers = Numbers.of_columns({"time": times, "spread": spread})
    return Section("growth", "Growth", figure, caption, numbers)
