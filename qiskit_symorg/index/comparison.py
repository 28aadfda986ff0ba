"""A device's index beside the ideal one."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from qiskit_symorg.core.errors import InputError
from qiskit_symorg.core.estimate import Estimate
from qiskit_symorg.core.text import aligned, cell_text, wrapped
from qiskit_symorg.index.index import FIELD_TITLES, TERMS, Index
from qiskit_symorg.index.probes import step_distances

_DEAD_ABOVE = 0.8
"""The device defect past which a verdict calls the output noise: four fifths of full depolarisation."""


@dataclass(frozen=True)
class Difference:
    """Device minus ideal, and whether its 95% interval leaves out 0."""

    estimate: Estimate
    significant: bool


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """The measured index and the exact index of the same circuits, if there is one."""

    ideal: Index | None
    device: Index

    explanation = (
        "Ψ_G is the paper's index, which noise can raise; Ψ_device caps it at the ideal and "
        "discounts it by the symmetry breaking that probes saw on the device."
    )

    @property
    def headline(self) -> list[str]:
        """The fields that either side has, in the order to show them."""
        return [
            name
            for name in self.device.field_order
            if name == "psi" or getattr(self.device, name) or self.reference(name)
        ]

    @property
    def notes(self) -> list[str]:
        """Those of both sides, each once."""
        return list(dict.fromkeys([*self.device.notes, *(self.ideal.notes if self.ideal else ())]))

    def reference(self, name: str) -> Estimate | None:
        """What a perfect device would give for one field, if that is known."""
        if name == "device_defect":
            return self.device.device_defect and Estimate.exact(0.0)
        if name == "psi_device":
            return self.device.psi_device and self.reference("psi")
        return getattr(self.ideal, name) if self.ideal else None

    @cached_property
    def differences(self) -> dict[str, Difference]:
        """For each measured field that has an ideal value."""
        differences = {}
        for name in ("psi_device", "psi", *TERMS, "capacity", "device_defect"):
            measured, exact = getattr(self.device, name), self.reference(name)
            if measured and exact:
                low, high = measured.low - exact.high, measured.high - exact.low
                gap = Estimate(measured.value - exact.value, measured.stderr, low, high)
                differences[name] = Difference(gap, not gap.covers(0.0))
        return differences

    @cached_property
    def population_distance(self) -> Estimate | None:
        """(steps,): the total variation distance between measured and ideal populations."""
        if self.ideal is None:
            return None
        return step_distances(self.device.statistics, self.ideal.populations.value)

    @cached_property
    def verdict(self) -> str:
        """What the comparison shows, in a few plain sentences."""
        opening = "Some shots are still missing, so this result is partial." if self.device.partial else ""
        return " ".join(filter(None, [opening, self._on_symmetry(), self._on_index()]))

    def _on_symmetry(self) -> str:
        defect = self.device.device_defect
        if defect is None:
            return ""
        scale = f"device defect {defect!r}, where 0 is perfect and 1 is fully depolarised"
        if defect.value > _DEAD_ABOVE and defect.low > _DEAD_ABOVE / 2:
            return f"The device's output is mostly noise ({scale})."
        if not defect.covers(0.0):
            return f"The device breaks the symmetry ({scale})."
        return f"The probes detect no symmetry breaking by the device ({scale})."

    def _on_index(self) -> str:
        psi, kept, exact = self.device.psi, self.device.psi_device, self.reference("psi")
        departed = [name for name in TERMS if name in self.differences and self.differences[name].significant]
        titles = ", ".join(FIELD_TITLES[name].split()[-1] for name in departed)
        departure = f" Taken one by one, these components differ from the ideal: {titles}." * bool(departed)
        if psi is None:
            low, high = self.device.psi_bounds
            return (
                f"These shots do not determine Ψ_G, which lies between {low:.3f} and {high:.3f}.{departure}"
            )
        if exact is None:
            bound = " Ψ_device is therefore an upper bound." if kept else ""
            return f"Ψ_G is {psi!r}. With no ideal beside it, noise may have raised it.{bound}"
        sentences = []
        if kept and self.differences["psi_device"].significant:
            sentences.append(f"Ψ_device keeps {kept.value / exact.value:.0%} of the ideal {exact!r}.")
        gap = self.differences["psi"]
        if not gap.significant:
            sentences.append(f"Ψ_G agrees with the ideal within its 95% interval.{departure}")
        elif gap.estimate.value > 0:
            sentences.append(f"Ψ_G is inflated by noise: it reads {gap.estimate.value:.3f} above the ideal.")
        else:
            sentences.append(f"Ψ_G falls {-gap.estimate.value:.3f} below the ideal.")
        return " ".join(sentences)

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
            "verdict": self.verdict,
        }

    def __repr__(self) -> str:
        against = ("Ideal", "Difference") if self.differences else ("", "")
        rows: list[tuple[Any, ...]] = [("", "Device [95% interval]", *against)]
        for name in self.headline:
            gap = self.differences.get(name)
            low, high = map(cell_text, self.device.psi_bounds)
            missing = f"from {low} to {high}" if name == "psi" else "not measured"
            change = gap and "+" * (round(gap.estimate.value, 4) >= 0) + cell_text(gap.estimate.value)
            mark = " *" if gap and gap.significant else ""
            measured, exact = getattr(self.device, name), self.reference(name)
            rows.append((FIELD_TITLES[name], measured or missing, exact or "", (change or "") + mark))
        legend = ["* The 95% interval leaves out the ideal."] if self.differences else []
        explanation = [self.explanation] if self.device.psi_device else []
        remarks = wrapped(*legend, *explanation, *self.notes)
        return "\n\n".join([aligned(rows), wrapped(self.verdict), remarks]).rstrip()


def as_comparison(name: str, result: Any) -> Comparison:
    """The argument `name` if it is a comparison; an index stands for one with no ideal."""
    if not isinstance(result, Comparison | Index):
        raise InputError(f"{name} is of type {type(result).__name__}. Give run.compare() or an Index.")
    return result if isinstance(result, Comparison) else Comparison(None, result)
