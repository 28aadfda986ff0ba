"""The numbers of the index: Ψ_G, its components and the measures of a device, each with its interval."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from typing import Self

import numpy as np

from qiskit_symorg.core.errors import InputError, require_memory
from qiskit_symorg.core.estimate import Estimate
from qiskit_symorg.index import components, purity
from qiskit_symorg.index.defect.defect import Defect
from qiskit_symorg.index.distributions import distributions
from qiskit_symorg.index.intervals import Bracket
from qiskit_symorg.index.probes import MeasuredBreaking, ProbeStatistics
from qiskit_symorg.index.scoring import Scoring
from qiskit_symorg.index.significance import distance
from qiskit_symorg.index.statistics import Sampled, SectorStatistics

TERMS = ("sector_entropy", "inter_sector", "multiplicity", "metastability")
"""The fields that `Scoring.weights` multiply."""


@dataclass(frozen=True, eq=False, repr=False)
class IndexValues:
    """The numbers of an `Index`. Each is an `Estimate`, or `None` where it was not determined.

    Attributes:
        statistics: The sector statistics behind the numbers.
        defect: Δ, read off the ansatz.
        relative_defect: A form of Δ that does not shrink with the number of qubits.
        remarks: Those of the `notes` that do not depend on the scoring or on the ansatz's `breaking`.
        scoring: The weights of the index.
        probes: Where the sector probes of a run ended up.
        ideal: The exact index of the same circuits, which `psi_device` is measured against.
        partial: Whether shots that were planned are still missing.
        ansatz: What was read off the circuits, if there are any.
        measured_breaking: What the breaking probes of a run found.
        subsystem: The qubits whose reduced state is scored, if not all. Sectors are then those of these
            qubits, while Δ, C and the ideal `breaking` stay those of the whole circuit.
    """

    statistics: SectorStatistics
    defect: Estimate | None
    relative_defect: Estimate | None
    remarks: tuple[str, ...] = ()
    scoring: Scoring = field(default_factory=Scoring)
    probes: ProbeStatistics | None = None
    ideal: IndexValues | None = None
    partial: bool = False
    ansatz: Defect | None = None
    measured_breaking: MeasuredBreaking | None = None
    subsystem: tuple[int, ...] | None = None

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
        return distributions(self.statistics)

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

    @cached_property
    def _ideal_breaking(self) -> MeasuredBreaking | None:
        if self.ansatz is None or (found := self.ansatz.breaking).steps is None:
            return None
        drift = None if found.charge_drift is None else Estimate.exact(found.charge_drift.mean())
        return MeasuredBreaking(Estimate.exact(found.steps.mean()), Estimate.exact(found.steps), drift)

    @property
    def _breaking(self) -> MeasuredBreaking | None:
        return self.measured_breaking if self.statistics.resolution else self._ideal_breaking

    @property
    def breaking(self) -> Estimate | None:
        """How far the circuit, or the device that ran it, breaks the symmetry: the mean of `step_breaking`.

        It is 0 for a symmetric ansatz on a perfect device, and 1 for a random unitary or pure noise. A
        measured value has no bias, so it can fall below 0.
        """
        return self._breaking and self._breaking.mean

    @property
    def step_breaking(self) -> Estimate | None:
        """(steps,): Var(t_out − t_in) / (2 Var t) for random eigenstates, averaged over the generators."""
        return self._breaking and self._breaking.steps

    @property
    def charge_drift(self) -> Estimate | None:
        """The mean change in each qubit's excitation over random probes. Relaxation makes it negative."""
        return self._breaking and self._breaking.charge_drift

    @property
    def ansatz_breaking(self) -> Estimate | None:
        """The `breaking` of the ansatz as written, which is what a perfect device would give."""
        return self._ideal_breaking and self._ideal_breaking.mean

    @property
    def ansatz_breaks(self) -> bool:
        """Whether the ansatz as written is known to break the symmetry."""
        return any(own and own.value > 0 for own in (self.defect, self.ansatz_breaking))

    @property
    def fidelity(self) -> Estimate | None:
        """(steps,): ⟨ψ|ρ|ψ⟩ with the ideal state, from tomography. It has no bias, so it can exceed 1."""
        return _fidelity(self.statistics.fidelity) if self.statistics.fidelity else None

    @property
    def mean_fidelity(self) -> Estimate | None:
        """The mean of `fidelity` over the steps."""
        return _fidelity(self.statistics.fidelity.mean()) if self.statistics.fidelity else None

    @cached_property
    def purity(self) -> Estimate | None:
        """(steps,): Tr ρ². Its negative logarithm is the second Rényi entropy."""
        return purity.purity(self.statistics)

    @cached_property
    def mean_purity(self) -> Estimate | None:
        """The mean of `purity` over the steps."""
        return purity.purity(self.statistics, mean=True)

    @cached_property
    def sector_purities(self) -> Estimate | None:
        """(steps, sectors): the purity of P_λρP_λ / p_λ. The value is NaN where the sector may be empty."""
        return purity.sector_purities(self.statistics)

    @cached_property
    def entanglement_asymmetry(self) -> Estimate | None:
        """(steps,): ln Tr ρ² − ln Tr (Σ P_λρP_λ)², which is 0 for a symmetric state. For abelian groups."""
        return purity.entanglement_asymmetry(self.statistics)

    @property
    def penalised(self) -> Estimate | None:
        """What γ multiplies in C: Δ, or under size-free scoring the ansatz's `breaking`."""
        # With no circuit, Δ = 0 stands for one that is taken to be symmetric.
        if self.scoring.compliance == "size-free" and (self.ansatz or self.ansatz_breaks):
            return self.ansatz_breaking
        return self.defect

    @property
    def compliance(self) -> Estimate | None:
        """C = exp(−γΔ), or exp(−γ `ansatz_breaking`) under size-free scoring."""
        return self.penalised and Estimate.exact(np.exp(-self.scoring.gamma * self.penalised.value))

    def _weighted(self, terms: Iterable[Bracket]) -> Bracket:
        scaled = map(Bracket.scaled, terms, self.scoring.weights)
        return reduce(lambda first, second: first.combine(second, np.add), scaled)

    @cached_property
    def _psi_range(self) -> Bracket:
        total = self._weighted(self._terms.values())
        if self.compliance is None:
            return total.combine(Bracket.fixed(0.0, high=1.0), np.multiply)
        return total.scaled(self.compliance.value)

    @cached_property
    def psi(self) -> Estimate | None:
        """Ψ_G, by default as the paper defines it. Noise can raise it; judge a device by `psi_device`."""
        needed = {name for name, weight in zip(TERMS, self.scoring.weights, strict=True) if weight}
        if self.compliance is None or needed & self._unmeasured:
            return None
        return self._psi_range.estimate()

    @cached_property
    def size_free(self) -> Self:
        """The same data under `Scoring(compliance="size-free")`."""
        return self.rescore(replace(self.scoring, compliance="size-free"))

    @property
    def psi_size_free(self) -> Estimate | None:
        """Ψ_G with a compliance that still sees a breaking ansatz on many qubits."""
        return self.size_free.psi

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
        return distributions(self.probes.measured) if self.probes else None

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

    @cached_property
    def psi_device(self) -> Estimate | None:
        """max(0, the ideal Ψ_G − C Σ w |component − its ideal|) × exp(−γ `device_defect`).

        It ranks devices for one circuit, and never ansatzes. With no ideal, Ψ_G stands for the first factor,
        and the result is an upper bound.
        """
        defect = self.probes.device_defect if self.probes else None
        if self.psi is None or self.compliance is None or defect is None:
            return None
        ideal, kept = self.ideal, self._psi_range
        if ideal is not None and (exact := ideal.psi) is not None:
            # The terms share half of the 5% by which the top may miss; the device defect has half.
            tests = 2 * len(TERMS)
            distances = (distance(self._terms[name], ideal._terms[name].value, tests) for name in TERMS)
            loss = self._weighted(distances).scaled(self.compliance.value)
            kept = loss.falling(lambda values: np.clip(exact.value - values, 0, exact.value))
        elif ideal is not None:
            kept = kept.clip(0, ideal.psi_bounds[1])
        penalty = defect.falling(lambda values: np.exp(-self.scoring.gamma * values))
        return kept.combine(penalty, np.multiply).estimate()

    def rescore(self, scoring: Scoring) -> Self:
        """The same data under other weights."""
        if not isinstance(scoring, Scoring):
            raise InputError(f"scoring must be a Scoring, such as Scoring(gamma=1), but is {scoring!r}.")
        if scoring == self.scoring:
            return self
        rescored = replace(self, scoring=scoring, ideal=self.ideal and self.ideal.rescore(scoring))
        vars(rescored)["_terms"] = self._terms  # The costly part does not depend on the scoring.
        return rescored


def _fidelity(sampled: Sampled) -> Estimate:
    plain = Estimate.normal(sampled.value, sampled.stderr)
    return replace(plain, low=np.minimum(plain.low, 1))
