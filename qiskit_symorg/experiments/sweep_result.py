"""What a sweep found."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from textwrap import fill
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from qiskit_symorg.core.errors import InputError, suggest
from qiskit_symorg.core.estimate import Estimate
from qiskit_symorg.core.progress import progress
from qiskit_symorg.core.result import Block, Row, labelled
from qiskit_symorg.core.text import Numbers
from qiskit_symorg.experiments.run import Run, RunSummary
from qiskit_symorg.index.comparison import Comparison
from qiskit_symorg.index.index import FIELD_TITLES, TERMS, Index
from qiskit_symorg.jobs.acquisition import Acquisition
from qiskit_symorg.jobs.stored_run import StoredRun
from qiskit_symorg.reporting import style
from qiskit_symorg.reporting.extrapolation import BesideExtrapolation
from qiskit_symorg.reporting.page import Section, write_page
from qiskit_symorg.reporting.side_by_side import SideBySide

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_AXES = {
    "noise": "Noise factor",
    "depth": "Ansatz repetitions",
    "shots": "Shots a step",
    "seed": "Seed",
    "setting": "Setting",
}
_CHANGES = {"noise": "the noise factor rises", "depth": "the repetitions rise", "shots": "the shots rise"}
_INDICES = ("psi_device", "psi")
_BREAKING = ("breaking", "device_defect", "leakage")


class Point(NamedTuple):
    comparison: Comparison
    provenance: dict[str, Any]
    extrapolated: Index | None = None


def analysed(run: Run) -> Point:
    comparison = run.compare()
    comparison.differences  # noqa: B018 - cached, so that a worker does the resampling
    return Point(comparison, run.provenance(), run.extrapolated() if run._has_folds else None)


class Sweep(StoredRun):
    """One comparison for each value of `axis`, which is "noise", "depth", "shots", "seed" or "setting".

    The values of "setting" are labels for the backends and `Execution`s.

    A sweep that is opened from its folder shows every point there whose shots are all stored.
    """

    KINDS = ("sweep",)
    _PART = Run

    def __init__(self, acquisition: Acquisition, points: dict[Any, Point] | None = None) -> None:
        super().__init__(acquisition)
        self.axis: str = acquisition.request.settings["axis"]
        self._lacking: list[str] = []
        if points is not None:
            self._points = points

    @cached_property
    def _points(self) -> dict[Any, Point]:
        runs = {name: run for name, run in self.parts.items() if run.has_all_shots}
        self._lacking = [name for name in self.parts if name not in runs]
        self._partial = bool(self._lacking)
        if not runs:
            raise InputError(
                f"No point of the sweep in {self.directory} has its shots. Collect or resume it."
            )
        points: dict[Any, Point] = {}
        for name, run in progress(runs.items(), "Points", len(runs)):
            value = self._value(name)
            # A later call can give the label of an earlier setting to a new one.
            points[f"{value} ({name})" if value in points else value] = analysed(run)
        return points

    def _value(self, name: str) -> Any:
        if self.axis == "setting":
            return self._acquisition.annotations["labels"][name]
        return (float if self.axis == "noise" else int)(name.partition("-")[2])

    @property
    def values(self) -> tuple[Any, ...]:
        return tuple(self._points)

    @property
    def comparisons(self) -> tuple[Comparison, ...]:
        return tuple(point.comparison for point in self._points.values())

    @property
    def provenances(self) -> tuple[dict[str, Any], ...]:
        return tuple(point.provenance for point in self._points.values())

    @property
    def extrapolated(self) -> tuple[Index | None, ...]:
        """Each point's `Run.extrapolated`, if the experiment asks for that."""
        return tuple(point.extrapolated for point in self._points.values())

    @property
    def title(self) -> str | None:
        return self._acquisition.annotations.get("title") or next(
            (run.title for run in self.parts.values()), None
        )

    def provenance(self) -> dict[str, Any]:
        """What the points have in common."""
        points = vars(self).get("_points")
        first, *others = (
            self.provenances if points else [run.provenance() for run in self.parts.values()] or [{}]
        )
        return {key: value for key, value in first.items() if all(own.get(key) == value for own in others)}

    def _send(self) -> None:
        """A sweep has no jobs but those of its points."""

    def device(self, field: str) -> Estimate:
        """(points,): one field of the measured `Index`, with NaN where it was not determined."""
        return Estimate.stack([getattr(own.device, _checked(field)) for own in self.comparisons])

    def ideal(self, field: str) -> Estimate:
        """(points,): what a perfect device would give."""
        return Estimate.stack([own.reference(_checked(field)) for own in self.comparisons])

    def _measured(self, fields: Sequence[str], points: int = 1) -> list[str]:
        return [field for field in fields if np.isfinite(self.device(field).value).sum() >= points]

    @property
    def _leading(self) -> list[str]:
        return self._measured(_INDICES) or ["sector_entropy"]

    def table(self, fields: Sequence[str] | None = None) -> Numbers:
        """A `header` and one of its `rows` for each point; by default with the index and its ideal."""
        shown = [*self._leading, *self._measured(_BREAKING)[:2]] if fields is None else _listed(fields)
        reference = self._leading[-1]
        header = [
            _AXES[self.axis],
            *(FIELD_TITLES[field] for field in shown),
            f"Ideal {FIELD_TITLES[reference]}",
        ]
        rows = [
            [value, *(getattr(own.device, field) for field in shown), own.reference(reference)]
            for value, own in zip(self.values, self.comparisons, strict=True)
        ]
        if any(self.extrapolated):
            header.append(f"Extrapolated {FIELD_TITLES[reference]}")
            rows = [[*row, getattr(own, reference)] for row, own in zip(rows, self.extrapolated, strict=True)]
        for fact in ("protocol", "layout", "two-qubit gates") if self.axis == "setting" else ("protocol",):
            if len(set(column := [own.get(fact) for own in self.provenances])) > 1:
                header.append(fact.capitalize())
                rows = [[*row, own] for row, own in zip(rows, column, strict=True)]
        return Numbers(header, rows)

    def _points_table(self) -> Numbers:
        """With the noise factors as they were given, such as 0.5."""
        table = self.table()
        rows = [[f"{value:g}" if self.axis == "noise" else value, *rest] for value, *rest in table.rows]
        return Numbers(table.header, rows)

    @property
    def notes(self) -> list[str]:
        notes = list(dict.fromkeys(note for own in self.comparisons for note in own.device.notes))
        lacking = f"Left out for lack of shots: {', '.join(self._lacking)}. Collect the sweep, or resume it."
        return [lacking, *notes] if self._lacking else notes

    @property
    def verdict(self) -> str:
        """How the leading quantity changes over the sweep, or which setting does best."""
        if len(self.values) == 1:
            return self.comparisons[0].verdict
        if self.axis == "setting":
            comparisons = dict(zip(self.values, self.comparisons, strict=True))
            return SideBySide(comparisons, dict(zip(self.values, self.provenances, strict=True))).verdict
        # H is known at every point, so it is the last resort.
        field = self._measured([*_INDICES, "breaking", "leakage", "sector_entropy"], points=2)[0]
        title, measured = FIELD_TITLES[field], self.device(field)
        known = [index for index in np.argsort(self.values) if np.isfinite(measured.value[index])]
        first, last = known[0], known[-1]
        if self.axis == "seed":
            values, reported = measured.value[known], measured.stderr[known].mean()
            return (
                f"Over {len(known)} seeds {title} averages {values.mean():.4f} and scatters by "
                f"{values.std(ddof=1):.4f}, beside a reported standard error of {reported:.4f}."
            )
        change = (
            f"{title} goes from {measured[first]!r} to {measured[last]!r} as {_CHANGES[self.axis]} "
            f"from {self.values[first]:,g} to {self.values[last]:,g}."
        )
        breaking = self.device("breaking")
        if field != "breaking" and np.isfinite(breaking.value[[first, last]]).all():
            change += f" Breaking goes from {breaking[first]!r} to {breaking[last]!r}."
        if any(own.device.ansatz_breaks for own in self.comparisons):
            change += " The ansatz itself breaks the symmetry."
        gaps = [own.differences["psi"] for own in self.comparisons if "psi" in own.differences]
        inflated = sum(gap.significant and gap.estimate.value > 0 for gap in gaps)
        return change + f" Ψ_G is inflated by noise at {inflated} of {len(self.values)} points." * bool(
            inflated
        )

    def plot(self, ax: Axes | None = None, fields: Sequence[str] | None = None) -> Axes:
        """Fields against the swept value, with 95% intervals; by default Ψ_device, Ψ_G and their ideal."""
        ax = style.axes_or_new(ax)
        shown = self._leading if fields is None else _listed(fields)
        if self.axis == "setting":
            return self._plot_settings(ax, shown)
        order = np.argsort(self.values)
        x, line = np.array(self.values, dtype=float)[order], "none" if self.axis == "seed" else "-"
        for number, field in enumerate(shown):
            look = style.series_look(number) | {"linestyle": line, "label": FIELD_TITLES[field]}
            style.draw_intervals(ax, x, self.device(field)[order], False, **look)
            if fields is not None and field in (*TERMS, "breaking"):
                ax.plot(x, self.ideal(field).value[order], "--", color=look["color"], lw=1)
        if fields is None and np.isfinite(ideal := self.ideal(shown[-1]).value[order]).any():
            ax.plot(x, ideal, "--", marker="_", color=style.IDEAL, lw=1.2, label="Ideal")
        if x[0] > 0 and x[-1] >= 30 * x[0] and self.axis != "seed":
            ax.set_xscale("log")
        elif self.axis != "noise":
            ax.locator_params(axis="x", integer=True)
        ax.set_xlabel(_AXES[self.axis])
        ax.set_ylim(bottom=min(0, ax.get_ylim()[0]))
        return style.legend_above(ax, columns=4)

    def _plot_settings(self, ax: Axes, fields: Sequence[str]) -> Axes:
        """One row for each setting, since labels are long. Dashed lines are the ideal values."""
        for number, field in enumerate(fields):
            if np.isfinite(ideal := self.ideal(field).value).any():
                ax.axvline(np.nanmean(ideal), linestyle="--", color=style.series_look(number)["color"], lw=1)
        series = {
            FIELD_TITLES[field]: [getattr(own.device, field) for own in self.comparisons] for field in fields
        }
        return style.dot_chart(ax, [fill(label, 36) for label in self.values], series)

    def to_dict(self) -> dict[str, Any]:
        """Every point's comparison, ready for JSON."""
        return {
            "axis": self.axis,
            "values": list(self.values),
            "verdict": self.verdict,
            "points": [
                {"value": value, **own.comparison.to_dict(), "provenance": own.provenance}
                | ({"extrapolated": own.extrapolated.to_dict()} if own.extrapolated else {})
                for value, own in self._points.items()
            ],
        }

    def report(self, path: str | Path) -> Path:
        """Write a self-contained HTML page, with its figures as PDF and its numbers as CSV beside it."""
        numbers, breaking = self.table(self._measured(list(FIELD_TITLES))), self._measured(_BREAKING)
        by_rows = self.axis == "setting"
        height = min(1.4 + 0.6 * len(self.values), 30) if by_rows else 3.6
        panels = 1 + bool(breaking)
        index, axes = (
            style.new_figure(panels * height, rows=panels) if by_rows else style.new_figure(height, panels)
        )
        self.plot(axes[0])
        if breaking:
            self.plot(axes[1], breaking)
        components, (ax,) = style.new_figure(height)
        style.legend_above(self.plot(ax, self._measured(TERMS)), columns=2)
        sections: list[Section] = [
            Section("index", "The index over the sweep", index, "Bars are 95% intervals.", numbers),
            Section("points", "The points", self._points_table(), numbers=numbers),
            Section(
                "components",
                "Components",
                components,
                "Dashed lines are the ideal values.",
                numbers,
            ),
        ]
        explanation = Comparison.explanation if "psi_device" in self._leading else ""
        title = self.title or ("Settings compared" if by_rows else f"Sweep of {self.axis}")
        return write_page(
            path,
            title,
            self.verdict,
            sections,
            explanation=explanation,
            notes=self.notes,
            provenance=self.provenance(),
        )

    def _frame_rows(self) -> Iterator[Row]:
        for value, (comparison, provenance, extrapolated) in self._points.items():
            beside = BesideExtrapolation(comparison, extrapolated) if extrapolated else None
            point = RunSummary(comparison, provenance, self.title, extrapolated=beside)
            yield from labelled(point, **{self.axis: value})

    def _blocks(self) -> Iterator[Block]:
        yield from (self._points_table(), [self.verdict, *self.notes])


def _listed(fields: Sequence[str]) -> list[str]:
    return list(map(_checked, [fields] if isinstance(fields, str) else fields))


def _checked(field: str) -> str:
    if field not in FIELD_TITLES:
        raise InputError(f"{field!r} is no field of the index. {suggest(str(field), FIELD_TITLES)}")
    return field
