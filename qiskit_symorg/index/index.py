"""The index and its components, as users get them."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property, reduce
from typing import Any

import numpy as np

from qiskit_symorg.core.errors import InputError, require_memory
from qiskit_symorg.core.estimate import Z_95, Estimate
from qiskit_symorg.core.text import aligned
from qiskit_symorg.index import components
from qiskit_symorg.index.intervals import Bracket
from qiskit_symorg.index.probes import ProbeStatistics
from qiskit_symorg.index.scoring import Scoring
from qiskit_symorg.index.statistics import SectorStatistics

FIELD_TITLES = {
    "psi_device": "Ψ_device",
    "psi": "Ψ_G",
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
}

TERMS = ("sector_entropy", "inter_sector", "multiplicity", "metastability")
"""The fields that `Scoring.weights` multiply."""

_LARGEST_WIDTH_FOR_DEFECT = 8
"""Δ and C drift towards 0 and 1 with size, so above this the relative defect joins the headline."""
_WIDEST_SQUARE = 1001
"""The most sectors that a named group has. A square of many more would be gigabytes of nulls."""


@dataclass(frozen=True, eq=False, repr=False)
class Index:
    """Ψ_G and its components. Each is an `Estimate`, or `None` where it was not determined.

    Attributes:
        statistics: The sector statistics behind the numbers.
        defect: Δ, read off the ansatz.
        relative_defect: A form of Δ that does not shrink with the number of qubits.
        notes: What a reader of the numbers must know.
        scoring: The weights of the index.
        probes: What the probes of a run measured.
        ideal: The exact index of the same circuits, which caps `psi_device`.
        partial: Whether shots that were planned are still missing.
    """

    statistics: SectorStatistics
    defect: Estimate | None
    relative_defect: Estimate | None
    notes: tuple[str, ...] = ()
    scoring: Scoring = field(default_factory=Scoring)
    probes: ProbeStatistics | None = None
    ideal: Index | None = None
    partial: bool = False

    @property
    def labels(self) -> Sequence[Hashable]:
        """The sectors, in the order of `populations` and `transitions`."""
        return self.statistics.symmetry.labels

    @property
    def num_qubits(self) -> int:
        return self.statistics.symmetry.num_qubits

    @property
    def coherence_p_value(self) -> float | None:
        """The chance of such shots if no two sectors were coherent at any step."""
        return self.statistics.coherence_p_value

    @cached_property
    def populations(self) -> Estimate:
        """(steps, sectors). `statistics.populations` has them unbiased, where they can be negative."""
        return _distributions(self.statistics)

    @cached_property
    def _terms(self) -> dict[str, Bracket]:
        return {name: components.term(getattr(components, name), self.statistics) for name in TERMS}

    @property
    def _unmeasured(self) -> set[str]:
        own = self.statistics
        sources = {"inter_sector": own.pure or own.blocks, "multiplicity": own.purities}
        return {name for name, source in sources.items() if source is None}

    def _term(self, name: str) -> Estimate | None:
        return None if name in self._unmeasured else self._terms[name].estimate()

    @property
    def sector_entropy(self) -> Estimate:
        """H: how evenly the trajectory occupies the sectors."""
        return self._terms["sector_entropy"].estimate()

    @property
    def inter_sector(self) -> Estimate | None:
        """D_inter: the coherence between sectors."""
        return self._term("inter_sector")

    @property
    def multiplicity(self) -> Estimate | None:
        """D_mult: how mixed the time-averaged state is within the sectors."""
        return self._term("multiplicity")

    @property
    def metastability(self) -> Estimate:
        """M: how much the concentration of the populations varies over the steps."""
        return self._terms["metastability"].estimate()

    @property
    def compliance(self) -> Estimate | None:
        """C = exp(−γΔ)."""
        return self.defect and Estimate.exact(np.exp(-self.scoring.gamma * self.defect.value))

    @cached_property
    def _psi_range(self) -> Bracket:
        terms = map(Bracket.scaled, self._terms.values(), self.scoring.weights)
        total = reduce(lambda first, second: first.combine(second, np.add), terms)
        if self.compliance is None:
            return total.combine(Bracket.fixed(0.0, high=1.0), np.multiply)
        return total.scaled(self.compliance.value)

    @cached_property
    def psi(self) -> Estimate | None:
        """Ψ_G, as the paper defines it. Noise can raise it; judge a device by `psi_device`."""
        needed = {name for name, weight in zip(TERMS, self.scoring.weights, strict=True) if weight}
        if self.defect is None or needed & self._unmeasured:
            return None
        return self._psi_range.estimate()

    @property
    def psi_bounds(self) -> tuple[float, float]:
        """The range left for Ψ_G, with each unmeasured term at its least and at its most."""
        bounds = self._psi_range.estimate()
        return bounds.low, bounds.high

    @property
    def capacity(self) -> Estimate | None:
        """Ψ_G Σ d_λ², which the paper conjectures to measure usable capacity."""
        dimension = self.statistics.symmetry.commutant_dimension
        if self.psi is None or dimension > np.finfo(float).max.item():
            return None
        return self._psi_range.scaled(float(dimension)).estimate()

    @property
    def probed_sectors(self) -> list[int]:
        """The positions among `labels` of the sectors that probes started in."""
        return self.probes.sectors.tolist() if self.probes else []

    @cached_property
    def probed_transitions(self) -> Estimate | None:
        """(`probed_sectors`, final sector) probabilities: the rows of `transitions` that were measured."""
        return _distributions(self.probes.measured) if self.probes else None

    @cached_property
    def transitions(self) -> Estimate | None:
        """(starting sector, final sector) probabilities, with NaN in rows that had no probe."""
        if self.probed_transitions is None:
            return None
        size = len(self.labels)
        require_memory(64.0 * size**2, f"The transitions of {size:,} sectors", "Use probed_transitions.")
        parts = np.full((4, size, size), np.nan)
        parts[:, self.probed_sectors] = list(vars(self.probed_transitions).values())
        return Estimate(*parts)

    @property
    def leakage(self) -> Estimate | None:
        """The mean probability that a probe leaves its sector."""
        return self.probes.leakage(self.probes.measured).estimate() if self.probes else None

    @property
    def raw_leakage(self) -> Estimate | None:
        """Leakage before readout mitigation, which also removes errors of preparation."""
        return self.probes.leakage(self.probes.raw).estimate() if self.probes else None

    @property
    def device_defect(self) -> Estimate | None:
        """0 for a perfect device and 1 for a fully depolarised one."""
        bracket = self.probes.device_defect if self.probes else None
        return bracket.estimate() if bracket else None

    @property
    def psi_device(self) -> Estimate | None:
        """min(Ψ_G, the ideal Ψ_G) × exp(−γ × device defect); an upper bound where there is no ideal."""
        defect = self.probes.device_defect if self.probes else None
        if self.psi is None or defect is None:
            return None
        capped = self._psi_range
        if self.ideal is not None:
            capped = capped.clip(0, self.ideal.psi_bounds[1])
        penalty = defect.falling(lambda values: np.exp(-self.scoring.gamma * values))
        return capped.combine(penalty, np.multiply).estimate()

    @property
    def field_order(self) -> list[str]:
        """The scalar fields, in the order in which summaries show them."""
        order = list(FIELD_TITLES)
        if self.num_qubits > _LARGEST_WIDTH_FOR_DEFECT:
            order.remove("relative_defect")
            order.insert(order.index("psi") + 1, "relative_defect")
        return order

    def rescore(self, scoring: Scoring) -> Index:
        """The same data under other weights."""
        if not isinstance(scoring, Scoring):
            raise InputError(f"scoring must be a Scoring, such as Scoring(gamma=1), but is {scoring!r}.")
        if scoring == self.scoring:
            return self
        rescored = replace(self, scoring=scoring, ideal=self.ideal and self.ideal.rescore(scoring))
        vars(rescored)["_terms"] = self._terms  # The costly part does not depend on the scoring.
        return rescored

    def to_dict(self) -> dict[str, Any]:
        """Every field, ready for JSON. Above 1,001 sectors, only the probed rows of `transitions`."""
        estimates = {name: getattr(self, name) for name in [*FIELD_TITLES, "populations"]}
        estimates["transitions"] = self.transitions if len(self.labels) <= _WIDEST_SQUARE else None
        estimates["probed_transitions"] = self.probed_transitions
        return {
            **{name: estimate and estimate.to_dict() for name, estimate in estimates.items()},
            "probed_sectors": self.probed_sectors,
            "psi_bounds": list(self.psi_bounds),
            "coherence_p_value": self.coherence_p_value,
            "symmetry": repr(self.statistics.symmetry),
            "labels": list(self.labels),
            "scoring": asdict(self.scoring),
            "partial": self.partial,
            "notes": list(self.notes),
        }

    def __repr__(self) -> str:
        steps = len(self.statistics.populations.value)
        title, rows = f"Index for {self.statistics.symmetry!r} over {steps} step{'s' * (steps > 1)}", []
        for name in self.field_order:
            if (estimate := getattr(self, name)) is not None:
                rows.append(("", FIELD_TITLES[name], repr(estimate)))
            elif name == "psi":
                rows.append(("", FIELD_TITLES[name], "between {:.4f} and {:.4f}".format(*self.psi_bounds)))
        return "\n".join([title, aligned(rows), *self.notes])


def _distributions(statistics: SectorStatistics) -> Estimate:
    """max(p − τ, 0), with τ such that each row adds up to 1: the Euclidean projection onto the simplex.

    The intervals are those of the populations before the projection.
    """
    rows, resolution = statistics.populations, statistics.resolution
    if not resolution:
        return Estimate.exact(rows.value).clip(0, 1)
    descending = -np.sort(-rows.value, axis=-1)
    shifts = (descending.cumsum(axis=-1) - 1) / np.arange(1, descending.shape[-1] + 1)
    value = np.maximum(rows.value - shifts.max(axis=-1, keepdims=True), 0)
    # The second term keeps a count of 0 from claiming certainty, as in Wilson's interval.
    reach = Z_95 * np.hypot(rows.stderr, Z_95 * resolution)
    low, high = np.minimum(rows.value - reach, value), np.maximum(np.maximum(rows.value, 0) + reach, value)
    return Estimate(value, rows.stderr, low, np.maximum(high, statistics.least_high)).clip(0, 1)


def score(
    statistics: SectorStatistics,
    defect: float | None = 0.0,
    relative_defect: float | None = 0.0,
    notes: Iterable[str] = (),
) -> Index:
    """The index of exact or estimated statistics, under the default scoring."""
    absolute, relative = (None if x is None else Estimate.exact(x) for x in (defect, relative_defect))
    return Index(statistics, absolute, relative, (*statistics.notes, *notes))
