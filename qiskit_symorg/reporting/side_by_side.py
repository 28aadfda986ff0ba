"""Several runs in one table and on one page."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from qiskit_symorg.core.estimate import Estimate
from qiskit_symorg.core.fingerprint import digest, request_parts
from qiskit_symorg.core.result import Block, Result, Row, labelled
from qiskit_symorg.core.text import Numbers, cell_text
from qiskit_symorg.index.comparison import Comparison
from qiskit_symorg.index.index import FIELD_TITLES, TERMS, Index
from qiskit_symorg.jobs.stored_run import run_labels
from qiskit_symorg.reporting import plots
from qiskit_symorg.reporting.page import Section, with_backend, write_page
from qiskit_symorg.reporting.report import describe
from qiskit_symorg.reporting.style import new_figure


@dataclass(frozen=True, repr=False)
class SideBySide(Result):
    """The comparison and the provenance of each of several named runs."""

    comparisons: Mapping[str, Comparison]
    provenances: Mapping[str, Mapping[str, Any]]

    @cached_property
    def verdict(self) -> str:
        """Which device does best on each circuit, and which circuit scores highest, where that is known."""
        devices = {name: comparison.device for name, comparison in self.comparisons.items()}
        rules = [(index.statistics.symmetry, index.subsystem, index.scoring) for index in devices.values()]
        if any(rule != rules[0] for rule in rules):
            return "These runs differ in their symmetry or scoring, so they are not ranked."
        by_circuit: dict[str | None, dict[str, Index]] = defaultdict(dict)
        for name, index in devices.items():
            circuit = digest(request_parts(index.ansatz.trajectory.to_request())) if index.ansatz else None
            by_circuit[circuit][name] = index
        if len(by_circuit) == 1:
            return _best_device(devices)
        sentences = ["These runs are of different circuits, which Ψ_device cannot rank."]
        sentences += [
            f"Of {', '.join(runs)}, which share a circuit: {_best_device(runs)}"
            for circuit, runs in by_circuit.items()
            if circuit and len(runs) > 1
        ]
        ideals = {next(iter(runs)): self.comparisons[next(iter(runs))].ideal for runs in by_circuit.values()}
        return " ".join([*sentences, _best_circuit(ideals)])

    def _summary(self) -> Numbers:
        """The columns that say something for at least one run."""
        runs = self.comparisons.values()
        breaks = any(run.device.ansatz_breaks for run in runs)
        columns: dict[str, Any] = {
            FIELD_TITLES["psi_device"]: [run.device.psi_device for run in runs],
            FIELD_TITLES["psi"]: [run.device.shown("psi") for run in runs],
            "Ideal": [run.ideal and run.ideal.shown("psi") for run in runs],
            "Ideal, size-free": [run.ideal and run.ideal.shown("psi_size_free") for run in runs if breaks],
            FIELD_TITLES["breaking"]: [run.device.breaking for run in runs],
            "Of the ansatz": [run.device.ansatz_breaking for run in runs if breaks],
        }
        if not all(columns[FIELD_TITLES["breaking"]]):
            columns[FIELD_TITLES["device_defect"]] = [run.device.device_defect for run in runs]
        return Numbers.of_columns({"Run": self.comparisons} | columns)

    def _origins(self) -> Numbers:
        keys = ("layout", "depth", "two-qubit gates")
        rows = [
            (
                name,
                with_backend(describe(self.comparisons[name].device), facts),
                *map(facts.get, keys),
                facts.get("started", "")[:16].replace("T", " "),
            )
            for name, facts in self.provenances.items()
        ]
        return Numbers(("Run", "What and where", "Layout", "Depth", "Two-qubit gates", "Started (UTC)"), rows)

    def to_dict(self) -> dict[str, Any]:
        runs = [
            {"name": name, **comparison.to_dict(), "provenance": dict(self.provenances[name])}
            for name, comparison in self.comparisons.items()
        ]
        return {"runs": runs, "verdict": self.verdict}

    def report(self, path: str | Path) -> Path:
        """Write the page."""
        figure, (ax,) = new_figure(1 + 0.5 * len(self.comparisons))
        plots.runs(self.comparisons, ax)
        devices = {name: comparison.device for name, comparison in self.comparisons.items()}

        def fields(names: tuple[str, ...], header: list[str]) -> Numbers:
            rows = [(run, *(getattr(index, name) for name in names)) for run, index in devices.items()]
            return Numbers(header, rows)

        everything = fields(tuple(FIELD_TITLES), ["run", *FIELD_TITLES])
        sections: list[Section] = [
            Section("runs", "The index in each run", figure),
            Section("numbers", "Numbers", self._summary(), numbers=everything),
            Section(
                "components", "Components", fields(TERMS, ["Run", *map(FIELD_TITLES.__getitem__, TERMS)])
            ),
            Section(
                "verdicts", "Each run", [f"{name}: {run.verdict}" for name, run in self.comparisons.items()]
            ),
            Section("provenance", "What was run where", self._origins()),
        ]
        return write_page(
            path, "Runs side by side", self.verdict, sections, explanation=Comparison.explanation
        )

    def _frame_rows(self) -> Iterator[Row]:
        for name, comparison in self.comparisons.items():
            yield from labelled(comparison, run=name, **run_labels(self.provenances.get(name, {})))

    def _blocks(self) -> Iterator[Block]:
        yield from (self._summary(), self._origins(), [self.verdict], [Comparison.explanation])


def _best_device(runs: Mapping[str, Index]) -> str:
    """Among runs of one circuit: by Ψ_device, or else by `breaking` if the ansatz is symmetric."""
    kept = {name: index.psi_device for name, index in runs.items() if index.psi_device}
    if len(kept) > 1:
        return _ranking(runs, kept, "Ψ_device", highest=True)
    broken = {
        name: index.breaking for name, index in runs.items() if index.breaking and not index.ansatz_breaks
    }
    if len(broken) > 1:
        return _ranking(runs, broken, "breaking", highest=False)
    return "Fewer than two of these runs have Ψ_device, so they are not ranked: noise can raise Ψ_G."


def _ranking(runs: Mapping[str, Index], values: Mapping[str, Estimate], title: str, highest: bool) -> str:
    best = (max if highest else min)(values, key=lambda name: values[name].value)
    own = values[best]
    rivals = [
        name
        for name, other in values.items()
        if name != best and other.low <= own.high and own.low <= other.high
    ]
    extreme, side = ("highest", "above") if highest else ("lowest", "below")
    standing = (
        f"overlaps {'those' if rivals[1:] else 'that'} of {' and '.join(rivals)}"
        if rivals
        else f"lies {side} all the others"
    )
    unranked = ", ".join(name for name in runs if name not in values)
    return (
        f"{best} has the {extreme} {title}, {cell_text(own)}. Its 95% interval {standing}."
        + f" Without {title}, and so not ranked: {unranked}." * bool(unranked)
    )


def _best_circuit(ideals: Mapping[str, Index | None]) -> str:
    """By the size-free score, since the paper's C tends to 1 for any ansatz as qubits are added."""
    scores = {name: own.value for name, ideal in ideals.items() if (own := ideal and ideal.psi_size_free)}
    if len(scores) < len(ideals):
        return "Not all of the circuits have an ideal size-free Ψ_G, so they are not ranked."
    top = max(scores.values())
    best = " and ".join(name for name, score in scores.items() if math.isclose(score, top, abs_tol=5e-5))
    return f"Without noise, the size-free Ψ_G is highest for the circuit of {best}: {cell_text(top)}."
