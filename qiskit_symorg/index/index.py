"""The index as users get it: its numbers with their names, notes and tables."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

from qiskit_symorg.core.estimate import Estimate
from qiskit_symorg.core.result import Block, Result, Row, rows_of
from qiskit_symorg.core.text import Numbers, counted
from qiskit_symorg.index.statistics import SectorStatistics
from qiskit_symorg.index.values import TERMS, IndexValues
from qiskit_symorg.symmetries.breaking_probes import ChargeProbe, breaking_probes

FIELD_TITLES = {
    "psi_device": "Ψ_device",
    "psi": "Ψ_G",
    "psi_size_free": "Ψ_G, size-free",
    "breaking": "Breaking",
    "mean_fidelity": "Fidelity",
    "mean_purity": "Purity",
    "sector_entropy": "Sector entropy H",
    "inter_sector": "Inter-sector coherence D_inter",
    "multiplicity": "Multiplicity term D_mult",
    "metastability": "Metastability M",
    "defect": "Defect Δ",
    "relative_defect": "Relative defect",
    "compliance": "Compliance C",
    "capacity": "Capacity",
    "device_defect": "Device defect",
    "leakage": "Leakage",
    "raw_leakage": "Leakage before mitigation",
    "charge_drift": "Charge drift",
}

STEP_TITLES = {"purity": "Purity", "entanglement_asymmetry": "Entanglement asymmetry"}
"""The fields with one value a step that the block norms give."""

_MOST_LEADING = 4
"""Numbers that a reader takes in at a glance, and that fit in one row of the page."""
_WIDEST_SQUARE = 1001
"""The most sectors that a named group has. A square of many more would be gigabytes of nulls."""


@dataclass(frozen=True, eq=False, repr=False)
class Index(IndexValues, Result):
    """Ψ_G and its components. Each is an `Estimate`, or `None` where it was not determined.

    It prints its leading numbers; `to_frame` and `to_dict` have all. `IndexValues` defines them.
    """

    ideal: Index | None = None

    @property
    def subject(self) -> str:
        """The group, and the qubits if they are not all."""
        where = f" on qubits {qubit_text(self.subsystem)}" if self.subsystem else ""
        return f"{self.statistics.symmetry!r}{where}"

    @property
    def notes(self) -> tuple[str, ...]:
        """What a reader of the numbers must know."""
        notes = [*self.remarks, *(self.ansatz.breaking.notes if self.ansatz else ())]
        if self.subsystem and self.ansatz:
            notes.append(
                f"Δ and C judge the whole circuit under {self.ansatz.symmetry!r}. A part of it can change "
                "its sector even where the whole cannot, and that is no breaking."
            )
        if self.scoring.compliance == "size-free":
            notes.append("The scoring is size-free: C is exp(−γ × the ansatz's breaking), not the paper's.")
        if self.ansatz_breaks and self.ansatz_breaking and not self._breaking_is_size_free:
            notes.append(
                "For this group, breaking grows with the qubits, so the size-free score grows stricter."
            )
        return tuple(notes)

    @cached_property
    def _breaking_is_size_free(self) -> bool:
        probes = breaking_probes(self.statistics.symmetry)
        return probes is not None and all(
            isinstance(probe, ChargeProbe) and probe.weights is not None for probe in probes
        )

    @property
    def leading_fields(self) -> list[str]:
        """The few fields that summaries open with. Not all of them need have been measured."""
        scores = ["psi", "psi_size_free"] if self._shows_size_free else ["psi"]
        if self.subsystem:
            return [*scores, "mean_purity"]
        if self.psi is None:
            return ["breaking", *scores, "mean_fidelity"]
        return ["psi_device", *scores, "breaking", "mean_fidelity"][:_MOST_LEADING]

    @property
    def _shows_size_free(self) -> bool:
        return self.scoring.compliance == "paper" and self.ansatz_breaks and bool(self.ansatz_breaking)

    @property
    def field_order(self) -> list[str]:
        """The fields that summaries show, without those that would only repeat another. `to_dict` has all."""
        ansatz = ["defect", "compliance"] if self.ansatz_breaks else []
        ansatz += ["relative_defect"] * (self.ansatz_breaks and not self.ansatz_breaking)
        # The probes of a breaking ansatz leave their sectors on any device.
        leakage = [] if self.ansatz_breaks else ["leakage"]
        drift = ["charge_drift"] if self.charge_drift and not self.charge_drift.covers(0) else []
        fidelity = ["mean_fidelity"] * ("mean_fidelity" not in self.leading_fields and not self.subsystem)
        # One step cannot vary, so its M is 0.
        terms = [
            name for name in TERMS if name != "metastability" or len(self.statistics.populations.value) > 1
        ]
        return [*self.leading_fields, *terms, *fidelity, *ansatz, "device_defect", *leakage, *drift]

    def shown(self, name: str) -> Estimate | str | None:
        """A field; or, for a Ψ_G that was not determined, the range that is left for it."""
        if (estimate := getattr(self, name)) is not None or name not in ("psi", "psi_size_free"):
            return estimate
        low, high = (self if name == "psi" else self.size_free).psi_bounds
        return f"{math.floor(100 * low) / 100:.2f} to {math.ceil(100 * high) / 100:.2f}"

    def to_dict(self) -> dict[str, Any]:
        """Every field, ready for JSON. Above 1,001 sectors, only the probed rows of `transitions`."""
        arrays = ["populations", "step_breaking", "fidelity", "sector_purities", *STEP_TITLES]
        estimates = {name: getattr(self, name) for name in [*FIELD_TITLES, *arrays]}
        estimates["transitions"] = self.transitions if len(self.labels) <= _WIDEST_SQUARE else None
        estimates["probed_transitions"] = self.probed_transitions
        return {
            **{name: estimate and estimate.to_dict() for name, estimate in estimates.items()},
            "probed_sectors": self.probed_sectors,
            "psi_bounds": list(self.psi_bounds),
            "coherence_p_value": self.coherence_p_value,
            "checks": dict(self.statistics.checks),
            "symmetry": repr(self.statistics.symmetry),
            "subsystem": self.subsystem and list(self.subsystem),
            "labels": list(self.labels),
            "scoring": asdict(self.scoring),
            "partial": self.partial,
            "notes": list(self.notes),
        }

    def _frame_rows(self) -> Iterator[Row]:
        labels = {"symmetry": repr(self.statistics.symmetry)}
        labels |= {"qubits": qubit_text(self.subsystem)} if self.subsystem else {}
        return rows_of({name: getattr(self, name) for name in FIELD_TITLES}, **labels)

    def _blocks(self) -> Iterator[Block]:
        yield f"Index for {self.subject} over {counted(len(self.statistics.populations.value), 'step')}"
        rows = [(FIELD_TITLES[name], cell) for name in self.field_order if (cell := self.shown(name))]
        yield Numbers(("", ""), rows)
        if self.subsystem and self.purity:
            yield step_table(self)
        yield list(self.notes)


def qubit_text(qubits: Sequence[int]) -> str:
    """Such as `23–26`, or `0, 2, 5`."""
    in_a_row = len(qubits) > 1 and list(qubits) == list(range(qubits[0], qubits[-1] + 1))
    return f"{qubits[0]}–{qubits[-1]}" if in_a_row else ", ".join(map(str, qubits))


def step_table(index: Index, ideal: Index | None = None) -> Numbers:
    """The purity and the entanglement asymmetry at each step, each followed by its `ideal`."""
    columns = [
        (heading, values)
        for name, title in STEP_TITLES.items()
        for heading, side in ((title, index), ("Ideal", ideal))
        if side and (values := getattr(side, name))
    ]
    steps = range(len(index.statistics.populations.value))
    rows = [(step, *(values[step] for _, values in columns)) for step in steps]
    return Numbers(("Step", *(heading for heading, _ in columns)), rows)


def score(
    statistics: SectorStatistics,
    defect: float | None = 0.0,
    relative_defect: float | None = 0.0,
    notes: Iterable[str] = (),
) -> Index:
    """The index of exact or estimated statistics, under the default scoring."""
    absolute, relative = (None if x is None else Estimate.exact(x) for x in (defect, relative_defect))
    return Index(statistics, absolute, relative, (*statistics.notes, *notes))
