"""Several runs in one table and on one page."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from qiskit_symorg.core.text import Numbers, cell_text, wrapped
from qiskit_symorg.index.comparison import Comparison
from qiskit_symorg.index.index import FIELD_TITLES, TERMS
from qiskit_symorg.reporting import plots
from qiskit_symorg.reporting.page import Section, write_page
from qiskit_symorg.reporting.report import describe, psi_or_bounds
from qiskit_symorg.reporting.style import new_figure


@dataclass(frozen=True, repr=False)
class SideBySide:
    """The comparison and the provenance of each of several named runs."""

    comparisons: Mapping[str, Comparison]
    provenances: Mapping[str, Mapping[str, Any]]

    @property
    def verdict(self) -> str:
        """Which run keeps the most, where the data can tell."""
        devices = {name: comparison.device for name, comparison in self.comparisons.items()}
        rules = [(index.statistics.symmetry, index.scoring) for index in devices.values()]
        if any(rule != rules[0] for rule in rules):
            return "These runs differ in their symmetry or scoring, so they are not ranked."
        kept = {name: index.psi_device for name, index in devices.items() if index.psi_device}
        if len(kept) < 2:
            return "Fewer than two of these runs have Ψ_device, so they are not ranked: noise can raise Ψ_G."
        best = max(kept, key=lambda name: kept[name].value)
        rivals = [name for name in kept if name != best and kept[name].high >= kept[best].low]
        standing = f"overlaps that of {', '.join(rivals)}" if rivals else "lies above all the others"
        unranked = ", ".join(name for name in devices if name not in kept)
        return (
            f"{best} has the highest Ψ_device, {cell_text(kept[best])}. Its 95% interval {standing}."
            + f" Without Ψ_device, and so not ranked: {unranked}." * bool(unranked)
        )

    def _summary(self) -> Numbers:
        psi_device, psi, defect = (FIELD_TITLES[name] for name in ("psi_device", "psi", "device_defect"))
        rows = [
            (
                name,
                run.device.psi_device,
                psi_or_bounds(run.device),
                run.ideal and psi_or_bounds(run.ideal),
                run.device.device_defect,
            )
            for name, run in self.comparisons.items()
        ]
        return Numbers(("Run", psi_device, psi, "Ideal", defect), rows)

    def _origins(self) -> Numbers:
        keys = ("layout", "depth", "two-qubit gates")
        rows = [
            (
                name,
                describe(self.comparisons[name].device, facts),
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

    def __repr__(self) -> str:
        paragraphs = map(wrapped, (self.verdict, Comparison.explanation))
        return "\n\n".join([repr(self._summary()), repr(self._origins()), *paragraphs])
