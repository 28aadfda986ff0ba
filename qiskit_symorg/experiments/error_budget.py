"""Where the gap to the ideal comes from, found by switching off each source of error in a twin."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from textwrap import fill
from typing import TYPE_CHECKING, Any

import numpy as np
from qiskit.providers import BackendV2

from qiskit_symorg.backends.load import adjustable
from qiskit_symorg.backends.noise import Noise
from qiskit_symorg.backends.noisy import Twin
from qiskit_symorg.compiling.execution import Execution, checked_execution
from qiskit_symorg.compiling.routing import interactions
from qiskit_symorg.core.errors import InputError
from qiskit_symorg.core.estimate import Z_95, Estimate
from qiskit_symorg.core.result import Block, Result, Row, rows_of
from qiskit_symorg.core.seeds import draw_seed
from qiskit_symorg.core.text import Numbers
from qiskit_symorg.core.workers import spread
from qiskit_symorg.experiments.experiment import Experiment
from qiskit_symorg.experiments.sweep import (
    check_experiment,
    chooses_layout,
    first_circuit,
    with_fixed_protocol,
)
from qiskit_symorg.index.comparison import Comparison
from qiskit_symorg.jobs.device import device_of
from qiskit_symorg.jobs.stored_run import run_labels
from qiskit_symorg.reporting.page import Section, write_page
from qiskit_symorg.reporting.style import (
    COLOURS,
    IDEAL,
    axes_or_new,
    draw_intervals,
    legend_above,
    new_figure,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes

SOURCES = {
    "readout": "Readout",
    "one_qubit_gates": "One-qubit gates",
    "two_qubit_gates": "Two-qubit gates",
    "relaxation": "Relaxation",
    "routing": "Routing",
    "preparation": "Preparation",
    "detuning": "Detuning",
}
_GAPS = {
    "psi_device": "the gap between Ψ_device and the ideal Ψ_G",
    "breaking": "the breaking",
    "device_defect": "the device defect",
    "mean_fidelity": "the infidelity",
}
"""What a budget can divide, in order of preference."""
_TOTAL_SHOTS = 1_000_000
"""Over all steps of one variant. Simulated shots are cheap, and small sources need many."""
_WIDEST_FOR_MORE_SHOTS = 12
_OVERLAP = (
    "The sources overlap, so their shares need not add up to 100%: routing acts through the extra "
    "gates and time that it takes."
)


@dataclass(frozen=True, eq=False, repr=False)
class ErrorBudget(Result):
    """How much of the gap to the ideal closes when each source alone is switched off.

    Attributes:
        field: "psi_device". Where the experiment does not give Ψ_device and its ideal, it is "breaking" for a
            symmetric ansatz, and otherwise "device_defect". An ansatz that scrambles the sectors has none of
            these, and gets "mean_fidelity".
        gap: With all the noise and the bits as read.
        contributions: By source.
        mitigated_gap: The gap after readout mitigation, which is what a run reports by default.
        mitigated_contributions: By source, after readout mitigation.
        breaking: The same for the device's `breaking`, if the ansatz is symmetric and `field` is another.
    """

    field: str
    gap: Estimate
    contributions: dict[str, Estimate]
    mitigated_gap: Estimate
    mitigated_contributions: dict[str, Estimate]
    notes: tuple[str, ...]
    provenance: dict[str, Any]
    title: str | None = None
    breaking: ErrorBudget | None = None

    @property
    def shares(self) -> dict[str, float | None]:
        """Each contribution over `gap`; None if the gap is lost in shot noise."""
        clear = self.gap.low > 0
        return {
            name: own.value / self.gap.value if clear else None for name, own in self.contributions.items()
        }

    def table(self) -> Numbers:
        """A `header`, and one of its `rows` for each source that has any effect and for the whole gap."""
        shares = {name: None if own is None else f"{own:z.0%}" for name, own in self.shares.items()}
        columns: dict[str, list[Any]] = {
            "Source": self._column(SOURCES, "Whole gap"),
            "As read": self._column(self.contributions, self.gap),
            "Share": self._column(shares, None),
            "After readout mitigation": self._column(self.mitigated_contributions, self.mitigated_gap),
        }
        if own := self.breaking:
            columns["Breaking, mitigated"] = self._column(own.mitigated_contributions, own.mitigated_gap)
        return Numbers.of_columns(columns)

    def _column(self, by_source: Mapping[str, Any], whole: Any) -> list[Any]:
        """Without the sources that the noise lacks: switching those off leaves every shot as it was."""
        budgets = [own for own in (self, self.breaking) if own]
        names = [name for name in self.contributions if any(own.contributions[name].value for own in budgets)]
        return [*(by_source[name] for name in names), whole]

    @property
    def verdict(self) -> str:
        """The size of the breaking and of the gap, each with its largest source if one stands out."""
        name = _GAPS[self.field]
        opening = f"{self.breaking.verdict} As for the index," if self.breaking else "Under this noise"
        if self.gap.low <= 0:
            return f"{opening} {name} cannot be told from 0."
        size = f"{self.gap.value:.3f} ({self.mitigated_gap.value:.3f} after readout mitigation)"
        largest, left = (
            _largest(self.contributions, self.gap),
            _largest(self.mitigated_contributions, self.mitigated_gap),
        )
        if not largest:
            cause = "Removing any one source does not measurably close it."
        elif largest[1:]:
            cause = f"These shots cannot tell which source is largest: {_either(largest)}."
        else:
            cause = f"The largest source is {_either(largest)}, with {self.shares[largest[0]]:.0%} of it."
        # Runs report mitigated numbers, so what is left in those is what to work on.
        if "readout" in largest and left and "readout" not in left:
            cause += f" After mitigation it is {_either(left)}."
        return f"{opening} {name} is {size}. {cause}"

    def plot(self, ax: Axes | None = None) -> Axes:
        """One pair of bars for each source, with 95% intervals."""
        ax = axes_or_new(ax)
        names = self._column(SOURCES, "Whole gap")
        series = {
            "As read": self._column(self.contributions, self.gap),
            "After readout mitigation": self._column(self.mitigated_contributions, self.mitigated_gap),
        }
        for number, (label, estimates) in enumerate(series.items()):
            places, parts = np.arange(len(names)) + 0.38 * (number - 0.5), Estimate.stack(estimates)
            ax.barh(places, parts.value, 0.36, color=COLOURS[number], label=label)
            draw_intervals(ax, places, parts, horizontal=True, color=IDEAL, marker="")
        ax.set_yticks(range(len(names)), names)
        ax.yaxis.set_inverted(True)
        ax.set_xlabel(fill(f"Part of {_GAPS[self.field]}", 36))
        ax.locator_params(axis="x", nbins=5)
        return legend_above(ax)

    def to_dict(self) -> dict[str, Any]:
        """Every number, ready for JSON."""
        sources = {
            name: {
                "contribution": own.to_dict(),
                "share": self.shares[name],
                "mitigated_contribution": self.mitigated_contributions[name].to_dict(),
            }
            for name, own in self.contributions.items()
        }
        return {
            "field": self.field,
            "gap": self.gap.to_dict(),
            "mitigated_gap": self.mitigated_gap.to_dict(),
            "sources": sources,
            "breaking": self.breaking and self.breaking.to_dict(),
            "verdict": self.verdict,
            "notes": list(self.notes),
            "provenance": self.provenance,
        }

    def report(self, path: str | Path) -> Path:
        """Write a self-contained HTML page, with its figure as PDF and its numbers as CSV beside it."""
        budgets = [own for own in (self.breaking, self) if own]
        figure, axes = new_figure(3.8, columns=len(budgets))
        for own, ax in zip(budgets, axes, strict=True):
            own.plot(ax)
        caption = "How much of the gap closes when one source is switched off. Bars are 95% intervals."
        sections: list[Section] = [
            Section("budget", "Sources of error", figure, caption, self.table()),
            Section("sources", "The numbers", self.table()),
        ]
        title = self.title or "Error budget"
        return write_page(path, title, self.verdict, sections, notes=self.notes, provenance=self.provenance)

    def _frame_rows(self) -> Iterator[Row]:
        """The source "all" is the whole gap."""
        labels = run_labels(self.provenance, self.title) | {"field": self.field}
        mitigated = self.mitigated_contributions | {"all": self.mitigated_gap}
        for source, own in (self.contributions | {"all": self.gap}).items():
            values = {"contribution": own, "mitigated_contribution": mitigated[source]}
            yield from rows_of(values | {"share": self.shares.get(source)}, **labels, source=source)
        if self.breaking:
            yield from self.breaking._frame_rows()

    def _blocks(self) -> Iterator[Block]:
        yield from (self.table(), [self.verdict, *self.notes])


def _largest(contributions: Mapping[str, Estimate], gap: Estimate) -> list[str]:
    """The source that adds most, and any that cannot be told from it; none if it is lost in shot noise."""
    largest, *others = sorted(contributions, key=lambda source: -contributions[source].value)
    own = contributions[largest]

    def is_close(other: Estimate) -> bool:
        # Both are measured from the run with all the noise, whose error cancels between them.
        variance = own.stderr**2 + other.stderr**2 - 2 * gap.stderr**2
        return own.value - other.value <= Z_95 * np.sqrt(max(variance, 0))

    return [largest, *(name for name in others if is_close(contributions[name]))] if own.low > 0 else []


def _either(sources: Sequence[str]) -> str:
    return " or ".join(SOURCES[name].lower() for name in sources)


_Variant = tuple[Experiment, BackendV2, Execution]
_Result = tuple[list[dict[str, Estimate]], dict[str, Any], Sequence[str]]
"""The gaps as read and after mitigation, the provenance, and the notes on the simulation."""


def error_budget(
    experiment: Experiment,
    backend: BackendV2 | Noise,
    *,
    shots: int | None = None,
    execution: Execution | None = None,
) -> ErrorBudget:
    """Simulate `experiment` under the backend's noise, and again without each source. Nothing is sent.

    Args:
        backend: A device, a snapshot, a twin or a noise profile.
        shots: For one step. By default at least a million over all steps, up to 12 qubits.
        execution: Its `pool` spreads the variants.
    """
    check_experiment(experiment)
    if experiment.subsystem:
        raise InputError(
            "An error budget rests on probes, which judge the whole circuit. Leave subsystem out for it, or "
            "sweep the subsystem's noise."
        )
    execution = checked_execution(execution)
    if execution.tiles not in (None, 1):
        raise InputError(
            "An error budget is for one place on the chip, and costs no device time. Leave tiles out for it."
        )
    pool, execution = execution.pool, replace(execution, pool=None)
    simulator = adjustable(backend, "An error budget")
    if shots is None:
        more = _TOTAL_SHOTS // experiment.trajectory.num_steps
        shots = max(experiment.shots, more * (experiment.symmetry.num_qubits <= _WIDEST_FOR_MORE_SHOTS))
    # With one seed the variants share much of their shot noise, which cancels in the differences.
    experiment, seed = with_fixed_protocol(experiment, simulator), draw_seed(experiment.seed)
    experiment = replace(experiment, shots=shots, seed=seed, probes=True, calibration=True)

    variants: dict[str, _Variant] = {"all": (experiment, simulator, execution)}
    variants |= {name: (experiment, simulator.without(name), execution) for name in simulator.sources}
    notes = [_OVERLAP]
    if not isinstance(simulator, Twin):
        notes = ["A noise profile couples all qubits, so nothing is routed."]
    elif chooses_layout(experiment, execution):
        variants["routing"] = _unrouted(experiment, simulator, execution)
    else:
        notes = ["The swaps of a transpiled circuit or of your own pass manager count as two-qubit gates."]

    results = dict(zip(variants, spread(_compare, list(variants.values()), pool, "Budgeting"), strict=True))
    fields = [field for field in _GAPS if all(field in gaps for own, *_ in results.values() for gaps in own)]
    if not fields:
        raise InputError(
            "There is no gap to divide. The probes give no device defect, as when the ansatz scrambles the "
            'sectors, and this protocol gives no fidelity. Use protocol="pauli", more shots, or fewer qubits.'
        )

    def budget(field: str) -> ErrorBudget:
        raw, mitigated = ({name: own[side][field] for name, (own, *_) in results.items()} for side in (0, 1))
        return ErrorBudget(
            field=field,
            gap=raw["all"],
            contributions=_closed(raw),
            mitigated_gap=mitigated["all"],
            mitigated_contributions=_closed(mitigated),
            notes=tuple(dict.fromkeys([*notes, *getattr(simulator, "notes", ()), *results["all"][2]])),
            provenance=results["all"][1],
            title=experiment.title,
        )

    return replace(budget(fields[0]), breaking=budget("breaking") if "breaking" in fields[1:] else None)


def _closed(gaps: dict[str, Estimate]) -> dict[str, Estimate]:
    """The errors are added as if independent, which makes the intervals cautious."""
    whole = gaps["all"]
    return {
        name: Estimate.normal(whole.value - gap.value, np.hypot(whole.stderr, gap.stderr))
        for name, gap in gaps.items()
        if name != "all"
    }


def _unrouted(experiment: Experiment, twin: Twin, execution: Execution) -> _Variant:
    """The same qubits, with a coupler between any two."""
    compiled = first_circuit(experiment, device_of(twin), execution)
    used = sorted(set(interactions(compiled.body)))
    if not used:
        return experiment, twin, execution
    coupled = Twin(twin.calibration.fully_coupled(compiled.start, used), twin.strengths)
    return experiment, coupled, replace(execution, initial_layout=compiled.start)


def _compare(variant: _Variant) -> _Result:
    experiment, backend, execution = variant
    run = experiment.run(backend, execution=execution)
    return (
        [_gaps(run.compare(mitigate)) for mitigate in (False, True)],
        run.provenance(),
        run.simulation_notes,
    )


def _gaps(comparison: Comparison) -> dict[str, Estimate]:
    gaps = {name: own.estimate for name, own in comparison.differences.items() if name in _GAPS}
    for name in ("psi_device", "mean_fidelity"):
        if lost := gaps.get(name):
            gaps[name] = Estimate(-lost.value, lost.stderr, -lost.high, -lost.low)
    if comparison.device.ansatz_breaks:
        gaps.pop("breaking", None)  # Noise pulls it towards 1 from either side.
    return gaps
