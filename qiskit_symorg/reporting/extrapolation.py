"""The device, its extrapolation to no noise and the ideal, side by side."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from qiskit_symorg.core.result import Block, Result, Row
from qiskit_symorg.core.text import Numbers
from qiskit_symorg.index.comparison import Comparison
from qiskit_symorg.index.index import FIELD_TITLES, TERMS, Index
from qiskit_symorg.reporting import style
from qiskit_symorg.reporting.page import Section

_FIELDS = ("psi", "breaking", *TERMS, "mean_fidelity", "mean_purity")


@dataclass(frozen=True, eq=False, repr=False)
class BesideExtrapolation(Result):
    """The part of a run's summary that shows its `extrapolated` index."""

    comparison: Comparison
    extrapolated: Index

    def _table(self) -> Numbers:
        rows = [
            (FIELD_TITLES[name], own, getattr(self.extrapolated, name), self.comparison.reference(name))
            for name in _FIELDS
            if (own := getattr(self.comparison.device, name))
        ]
        return Numbers(("Quantity", "Device", "Extrapolated", "Ideal"), rows)

    @property
    def _notes(self) -> list[str]:
        return [note for note in self.extrapolated.notes if note not in self.comparison.notes]

    def to_dict(self) -> dict[str, Any]:
        return self.extrapolated.to_dict()

    def sections(self) -> list[Section]:
        table = self._table()
        titles, *columns = zip(*table.rows, strict=True)
        figure, (ax,) = style.new_figure(0.9 + 0.42 * len(titles))
        style.dot_chart(ax, titles, dict(zip(table.header[1:], columns, strict=True)))
        return [
            Section("extrapolation", "Device, extrapolated and ideal", figure, " ".join(self._notes), table),
            Section("extrapolated", "Extrapolated numbers", table),
        ]

    def _frame_rows(self) -> Iterator[Row]:
        for row in self.extrapolated._frame_rows():
            if (name := row["quantity"]) in _FIELDS:
                ideal = self.comparison.reference(name)
                yield row | {"quantity": f"extrapolated_{name}", "ideal": ideal and ideal.value}

    def _blocks(self) -> Iterator[Block]:
        yield from (self._table(), self._notes)
