"""A device's index beside the ideal one."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from qiskit_symorg.core.errors import InputError
from qiskit_symorg.core.estimate import Estimate
from qiskit_symorg.core.result import Block, Result, Row
from qiskit_symorg.core.text import Numbers, cell_text
from qiskit_symorg.index import components
from qiskit_symorg.index.index import FIELD_TITLES, TERMS, Index, step_table
from qiskit_symorg.index.probes import step_distances
from qiskit_symorg.index.significance import simultaneous
from qiskit_symorg.index.verdict import Difference, verdict

_TESTED = ("psi", "breaking", "mean_fidelity", "mean_purity", *TERMS, "device_defect", "charge_drift")
"""The fields that share one 5% chance of a false alarm. The other differences follow from these."""
_FOLLOWS_FROM = {"psi_device": (*TERMS, "device_defect"), "psi_size_free": ("psi",), "capacity": ("psi",)}
_FALSE_FINDINGS = 0.01
"""The chance that any self-check fires with no cause."""


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Result):
    """The measured index and the exact index of the same circuits, if there is one."""

    ideal: Index | None
    device: Index

    explanation = (
        "Ψ_G is the paper's index, which noise can raise. Ψ_device is the ideal Ψ_G less all that the device "
        "changed; it ranks devices for one circuit."
    )

    @property
    def headline(self) -> list[str]:
        """The fields that a summary shows, in order: those of `Index.field_order` that either side has."""
        return [name for name in self.device.field_order if self.device.shown(name) or self.reference(name)]

    @property
    def notes(self) -> list[str]:
        """Those of both sides, each once."""
        return list(dict.fromkeys([*self.device.notes, *(self.ideal.notes if self.ideal else ())]))

    def reference(self, name: str) -> Estimate | None:
        """What a perfect device would give for one field, if that is known."""
        if name in ("device_defect", "charge_drift", "mean_fidelity"):
            return getattr(self.device, name) and Estimate.exact(name == "mean_fidelity")
        if name == "leakage" and self.device.ansatz and self.device.ansatz.symmetric:
            return self.device.leakage and Estimate.exact(0.0)
        if name == "psi_device":
            return self.device.psi_device and self.reference("psi")
        if name == "breaking" and self.device.statistics.resolution:
            return self.device.ansatz_breaking
        return getattr(self.ideal, name) if self.ideal else None

    @cached_property
    def differences(self) -> dict[str, Difference]:
        """For each measured field that has an ideal value."""
        sides = {name: (getattr(self.device, name), self.reference(name)) for name in FIELD_TITLES}
        if not self.device.subsystem:
            del sides["mean_purity"]  # It stands in for the fidelity, which needs a pure ideal state.
        gaps = {
            name: _gap(measured, exact)
            for name, (measured, exact) in sides.items()
            if measured and exact and name in (*_TESTED, *_FOLLOWS_FROM)
        }
        tests = [(name, gap) for name, gap in (gaps | self._blurred_gaps).items() if name in _TESTED]
        found = {name for name, gap in tests if not simultaneous(gap, len(tests)).covers(0.0)}
        return {
            name: Difference(gap, not gap.covers(0.0) and not found.isdisjoint(_FOLLOWS_FROM[name]))
            if name in _FOLLOWS_FROM
            else Difference(gap, name in found)
            for name, gap in gaps.items()
        }

    @property
    def _blurred_gaps(self) -> dict[str, Estimate]:
        """Where readout has erased detail, H and M are tested against the ideal behind the same readout."""
        if self.ideal is None or self.ideal.populations is None or not self.device.statistics.biased:
            return {}
        sides = self.device.statistics.through_readout(self.ideal.populations.value)
        terms = {"sector_entropy": components.sector_entropy, "metastability": components.metastability}
        return {name: _gap(*(term(side).estimate() for side in sides)) for name, term in terms.items()}

    @property
    def finds_difference(self) -> bool:
        """Whether any field differs from the ideal. A perfect device gives that in at most 5% of runs."""
        return any(gap.significant for gap in self.differences.values())

    @property
    def findings(self) -> list[str]:
        """The run's self-checks that found something, such as "drift". `to_dict` has their p-values."""
        checks = self.device.statistics.checks
        return [name for name, chance in checks.items() if chance <= _FALSE_FINDINGS / len(checks)]

    @cached_property
    def population_distance(self) -> Estimate | None:
        """(steps,): the total variation distance between measured and ideal populations."""
        if self.ideal is None:
            return None
        return step_distances(self.device.statistics, self.ideal.populations.value)

    @cached_property
    def verdict(self) -> str:
        """What the comparison shows, in a few plain sentences."""
        return verdict(self.device, self.ideal, self.differences, self.findings)

    def to_dict(self) -> dict[str, Any]:
        """Both indices, their differences and the verdict, ready for JSON."""
        return {
            "ideal": self.ideal and self.ideal.to_dict(),
            "device": self.device.to_dict(),
            "differences": {
                name: {**gap.estimate.to_dict(), "significant": gap.significant}
                for name, gap in self.differences.items()
            },
            "population_distance": self.population_distance and self.population_distance.to_dict(),
            "findings": self.findings,
            "verdict": self.verdict,
        }

    def shown_ideal(self, name: str) -> Estimate | str | None:
        """`reference`; or, for a Ψ_G that is not determined, the range that is left for it."""
        return self.reference(name) or (self.ideal.shown(name) if self.ideal else None)

    def _frame_rows(self) -> Iterator[Row]:
        for row in self.device._frame_rows():
            ideal, gap = self.reference(row["quantity"]), self.differences.get(row["quantity"])
            yield row | {"ideal": ideal and ideal.value, "significant": gap and gap.significant}

    def _blocks(self) -> Iterator[Block]:
        def row(name: str) -> tuple[Any, ...]:
            gap = self.differences.get(name)
            change = gap and "+" * (round(gap.estimate.value, 4) >= 0) + cell_text(gap.estimate.value)
            mark = " *" if gap and gap.significant else ""
            measured = self.device.shown(name) or "not measured"
            return FIELD_TITLES[name], measured, self.shown_ideal(name) or "", (change or "") + mark

        leading = [name for name in self.headline if name in self.device.leading_fields]
        ideal = "Ideal" * any(map(self.shown_ideal, self.headline))
        yield Numbers(
            ("", "Device [95% interval]", ideal, "Difference" * bool(self.differences)),
            [*map(row, leading), ("",) * 4, *map(row, self.headline[len(leading) :])],
        )
        if self.device.subsystem and self.device.purity:
            yield step_table(self.device, self.ideal)
        yield [self.verdict]
        legend = "* Differs from the ideal, allowing for all the rows at once." * self.finds_difference
        yield [legend, self.explanation * bool(self.device.psi_device), *self.notes]


def _gap(measured: Estimate, exact: Estimate) -> Estimate:
    return Estimate(
        measured.value - exact.value, measured.stderr, measured.low - exact.high, measured.high - exact.low
    )


def as_comparison(name: str, result: Any) -> Comparison:
    """The argument `name` if it is a comparison; an index stands for one with no ideal."""
    if not isinstance(result, Comparison | Index):
        raise InputError(f"{name} is of type {type(result).__name__}. Give run.compare() or an Index.")
    return result if isinstance(result, Comparison) else Comparison(None, result)
