"""A prediction beside the ideal, and beside the device if the experiment was run."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from qiskit_symorg.core.errors import InputError
from qiskit_symorg.core.estimate import Estimate
from qiskit_symorg.core.result import Block, Row
from qiskit_symorg.core.text import Numbers
from qiskit_symorg.experiments.prediction.index import PredictedIndex
from qiskit_symorg.index.comparison import Comparison
from qiskit_symorg.index.index import FIELD_TITLES, Index
from qiskit_symorg.index.probes import step_distances
from qiskit_symorg.jobs.stored_run import run_labels
from qiskit_symorg.reporting import plots, style
from qiskit_symorg.reporting.bands import Bands
from qiskit_symorg.reporting.page import Headline, Section, write_page
from qiskit_symorg.reporting.report import population_maps

_LARGE_ERROR = 0.05
"""In total variation: about what 1,000 shots leave on 100 qubits, so a prediction this rough is no better."""
_COLOURS = {"Ideal": style.IDEAL, "Prediction": style.COLOURS[1], "Device": style.DEVICE}


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Prediction(Comparison):
    """A comparison whose `device` is what endless shots with perfect readout would give under the noise.

    Attributes:
        measured: The index of the run, for a prediction that was made from one.
        provenance: Whose noise it is, and on which qubits.
    """

    provenance: dict[str, Any]
    title: str | None = None
    measured: Index | None = None

    @property
    def truncation_error(self) -> np.ndarray | None:
        """(steps,): the estimated total variation distance from the true noisy populations."""
        assert isinstance(self.device, PredictedIndex)
        return self.device.truncation_error

    def beside(self, measured: Index) -> Prediction:
        """With the index that a device gave for the same steps."""
        if measured.populations.value.shape != self.device.statistics.populations.value.shape:
            raise InputError(
                "The measured index lacks some of the predicted steps or sectors. Collect the run first."
            )
        return replace(self, measured=measured)

    def reference(self, name: str) -> Estimate | None:
        return self.device.ansatz_breaking if name == "breaking" else super().reference(name)

    @cached_property
    def population_distance(self) -> Estimate | None:
        """(steps,): the total variation distance between predicted and ideal populations."""
        if self.ideal is None or self.truncation_error is None:
            return None
        distance = abs(self.device.populations.value - self.ideal.populations.value).sum(axis=1) / 2
        return Estimate(
            distance, 0.0, distance - self.truncation_error, distance + self.truncation_error
        ).clip(0, 1)

    @cached_property
    def unexplained_distance(self) -> Estimate | None:
        """(steps,): the same between measured and predicted populations, with the interval of the shots."""
        if self.measured is None or self.truncation_error is None:
            return None
        return step_distances(self.measured.statistics, self.device.populations.value)

    @property
    def explained_share(self) -> Estimate | None:
        """The predicted rise in `breaking` over the measured one, if that is clear of 0."""
        measured, predicted, own = (
            self.measured and self.measured.breaking,
            self.device.breaking,
            self.reference("breaking"),
        )
        if not (measured and predicted and own) or measured.low <= own.value:
            return None
        rise, share = measured.value - own.value, (predicted.value - own.value) / (measured.value - own.value)
        ends = [
            (top - own.value) / (end - own.value)
            for top in (predicted.low, predicted.high)
            for end in (measured.low, measured.high)
        ]
        return Estimate(share, abs(share) * measured.stderr / rise, min(ends), max(ends))

    @cached_property
    def verdict(self) -> str:
        return " ".join(self._sentences())

    def _sentences(self) -> Iterator[str]:
        if breaking := self.device.breaking:
            yield f"The predicted breaking is {breaking.value:.3g}, where 0 is symmetric and 1 is pure noise."
        if distance := self.population_distance:
            yield f"The noise moves up to {distance.value.max():.1%} of the population to other sectors."
        if (errors := self.truncation_error) is not None and errors.any():
            rough = " That is large, so take them as a rough guide." * bool(errors.max() > _LARGE_ERROR)
            yield f"The populations have an estimated error of {errors.max():.2g} in total variation.{rough}"
        if share := self.explained_share:
            yield (
                f"The calibration explains {share.value:.0%} ({share.low:.0%} to {share.high:.0%}) of the "
                "breaking that the device added."
            )
        if gap := self.unexplained_distance:
            yield f"At the last step, the measured populations lie {gap[-1]!r} from the predicted ones."

    def _table(self) -> Numbers:
        """The fields that were predicted: device, prediction and ideal."""
        names = [name for name in self.device.field_order if getattr(self.device, name)]
        columns: dict[str, list[Any]] = {
            "Quantity": [FIELD_TITLES[name] for name in names],
            "Device": [self.measured and getattr(self.measured, name) for name in names],
            "Prediction": [getattr(self.device, name) for name in names],
            "Ideal": list(map(self.reference, names)),
        }
        return Numbers.of_columns(columns)

    @property
    def _description(self) -> str:
        return "{symmetry} under the noise of {noise_of}, with perfect readout".format_map(self.provenance)

    def to_dict(self) -> dict[str, Any]:
        errors = self.truncation_error
        return super().to_dict() | {
            "truncation_error": None if errors is None else errors.tolist(),
            "measured": self.measured and self.measured.to_dict(),
            "unexplained_distance": self.unexplained_distance and self.unexplained_distance.to_dict(),
            "explained_share": self.explained_share and self.explained_share.to_dict(),
            "title": self.title,
            "provenance": self.provenance,
        }

    def _frame_rows(self) -> Iterator[Row]:
        labels = run_labels({"backend": self.provenance["noise_of"]}, self.title)
        for side, index in {"prediction": self.device, "device": self.measured}.items():
            for row in index._frame_rows() if index else ():
                ideal = self.reference(row["quantity"])
                yield labels | {"side": side} | row | {"ideal": ideal and ideal.value}

    def _blocks(self) -> Iterator[Block]:
        yield "\n".join(filter(None, [self.title, f"Prediction for {self._description}"]))
        yield from (self._table(), [self.verdict], self.notes)

    def report(self, path: str | Path) -> Path:
        """Write an HTML page of the ideal, the prediction and any device together."""
        sides = {"Ideal": self.ideal, "Prediction": self.device, "Device": self.measured}
        known = {name: side for name, side in sides.items() if side}
        breaking = {name: side.step_breaking for name, side in known.items()}
        headlines = [
            Headline("Predicted breaking", self.device.breaking, "0 is symmetric, 1 is pure noise"),
            Headline("Measured breaking", self.measured.breaking if self.measured else None),
            Headline("Explained", self.explained_share, "the share of what the device added"),
            Headline("Predicted leakage", self.device.leakage, "the chance of leaving a sector"),
        ]
        sections = [
            *(_populations(known) if self.truncation_error is not None else ()),
            *_breaking({name: own for name, own in breaking.items() if own}),
            Section("numbers", "Numbers", self._table()),
        ]
        return write_page(
            path,
            self.title or ("Device, prediction and ideal" if self.measured else "Prediction against ideal"),
            self.verdict,
            sections,
            subject=self._description,
            headlines=headlines,
            notes=list(dict.fromkeys([*self.notes, *(self.measured.notes if self.measured else ())])),
            provenance=self.provenance,
        )


def _populations(sides: dict[str, Index]) -> Iterator[Section]:
    labels, rows = sides["Prediction"].labels, {name: side.populations for name, side in sides.items()}
    bands, steps = Bands.of(labels), len(rows["Prediction"].value)
    cells = [
        (step, label, *(own[step, sector] for own in rows.values()))
        for step in range(steps)
        for sector, label in enumerate(labels)
    ]
    numbers = Numbers(("step", "sector", *map(str.lower, rows)), cells)
    if steps > 1:
        figure, axes = style.new_figure(3.6, columns=len(sides), sharey=True)
        population_maps(sides, axes)
        caption = f"The probability of each symmetry sector at each step. {bands.explanation}".strip()
        yield Section("populations", "Sector populations", figure, caption, numbers)
    figure, (ax,) = style.new_figure(3.0)
    shown = sides.get("Device", sides["Prediction"])
    plots.step_populations(Comparison(sides.get("Ideal"), shown), ax, step=steps - 1)
    if "Device" in sides:
        ax.plot(bands.pooled(rows["Prediction"].value)[-1], color=_COLOURS["Prediction"], label="Prediction")
    else:
        ax.containers[-1].set_label("Prediction")
    ax.legend(frameon=False)
    caption = f"The probability of each symmetry sector. {bands.explanation}".strip()
    yield Section(
        "last_step", "Populations at the last step", figure, caption, numbers if steps == 1 else None
    )


def _breaking(sides: dict[str, Estimate]) -> Iterator[Section]:
    if "Prediction" not in sides or len(steps := np.arange(len(sides["Prediction"].value))) == 1:
        return
    figure, (ax,) = style.new_figure(2.8)
    for name, own in sides.items():
        look: dict[str, Any] = {} if name == "Device" else {"linestyle": "-", "marker": "none"}
        style.draw_intervals(ax, steps, own, color=_COLOURS[name], label=name, **look)
    style.legend_above(ax).set(xlabel="Step", ylabel="Breaking")
    ax.locator_params(axis="x", integer=True)
    numbers = Numbers.of_columns(
        {"step": steps.tolist()} | {name.lower(): own for name, own in sides.items()}
    )
    caption = "0 is symmetric, and 1 is fully depolarised."
    yield Section("breaking", "Breaking at each step", figure, caption, numbers)
