"""The results of every window of a chain."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from qiskit_symorg.core.result import Block, Result, Row, labelled
from qiskit_symorg.core.text import Numbers, counted, listed
from qiskit_symorg.index.comparison import Comparison
from qiskit_symorg.index.index import qubit_text
from qiskit_symorg.index.verdict import windows_verdict
from qiskit_symorg.jobs.stored_run import run_labels
from qiskit_symorg.reporting.page import Section, with_backend, write_page
from qiskit_symorg.reporting.report import describe
from qiskit_symorg.reporting.windows import window_sections


@dataclass(frozen=True, eq=False, repr=False)
class Windows(Result, Mapping[tuple[int, ...], Comparison]):
    """A mapping from the qubits of each window to its `Comparison`, in order along the chain.

    Each interval holds for its own window. Windows share their shots, so neighbours err together.

    >>> import qiskit_symorg as so
    >>> ansatz, encoder = so.ansatzes.xy(4, 1), so.ansatzes.ry_encoder(4)
    >>> trajectory = so.Trajectory(ansatz, [0.5] * 7, encoder=encoder, inputs=[1.0] * 4)
    >>> experiment = so.Experiment(trajectory, so.U1(4), windows=2, seed=1)
    >>> windows = experiment.run(so.load_backend("aer")).windows()
    >>> list(windows)
    [(0, 1), (1, 2), (2, 3)]
    >>> both = windows[1, 2]
    >>> both.device.entanglement_asymmetry.covers(both.ideal.entanglement_asymmetry.value).tolist()
    [True]
    """

    comparisons: Mapping[tuple[int, ...], Comparison]
    provenance: Mapping[str, Any]
    title: str | None = None

    def __getitem__(self, qubits: Iterable[int]) -> Comparison:
        return self.comparisons[tuple(qubits)]

    def __iter__(self) -> Iterator[tuple[int, ...]]:
        return iter(self.comparisons)

    def __len__(self) -> int:
        return len(self.comparisons)

    @cached_property
    def verdict(self) -> str:
        """How many windows differ from their ideal, and where the device does worst."""
        return windows_verdict(
            [own.device for own in self.values()],
            [own.differences for own in self.values()],
            [own.findings for own in self.values()],
        )

    @property
    def notes(self) -> list[str]:
        """Those of all windows, each once. One that holds for only some names them."""
        places: dict[str, list[str]] = {}
        for qubits, own in self.items():
            for note in own.notes:
                places.setdefault(note, []).append(f"[{qubit_text(qubits)}]")
        return [
            note if len(own) == len(self) else f"In {listed(own)}: {note}" for note, own in places.items()
        ]

    def table(self) -> Numbers:
        """One row for each window, over all steps."""
        both = self.values()
        columns: dict[str, list[Any]] = {
            "Qubits": list(map(qubit_text, self)),
            "Ψ_G": [own.device.shown("psi") for own in both],
            "Ideal Ψ_G": [own.shown_ideal("psi") for own in both],
            "Purity": [own.device.mean_purity for own in both],
            "Ideal purity": [own.reference("mean_purity") for own in both],
            "Differs": [own.finds_difference if own.ideal else None for own in both],
        }
        return Numbers.of_columns(columns)

    def to_dict(self) -> dict[str, Any]:
        """Every window's comparison, ready for JSON."""
        return {
            "windows": [{"qubits": list(qubits)} | own.to_dict() for qubits, own in self.items()],
            "verdict": self.verdict,
            "title": self.title,
            "provenance": dict(self.provenance),
        }

    def report(self, path: str | Path) -> Path:
        """Write a self-contained HTML page, with each quantity over position and step."""
        sections = [
            *window_sections(list(self.values())),
            Section("numbers", "Numbers", self.table(), "Over all steps."),
        ]
        title = self.title or "Windows of a chain"
        return write_page(
            path,
            title,
            self.verdict,
            sections,
            subject=self._subject,
            notes=self.notes,
            provenance=self.provenance,
        )

    @property
    def _subject(self) -> str:
        qubits, first = next(iter(self.items()))
        what = f"{counted(len(self), 'window')} of {counted(len(qubits), 'qubit')}"
        return describe(first.device, f"{what} under {self.provenance['symmetry']}")

    def _frame_rows(self) -> Iterator[Row]:
        for own in self.values():
            yield from labelled(own, **run_labels(self.provenance, self.title))

    def _blocks(self) -> Iterator[Block]:
        yield "\n".join(filter(None, [self.title, with_backend(self._subject, self.provenance)]))
        yield from (self.table(), [self.verdict], self.notes)
