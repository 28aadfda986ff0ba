"""The index at no noise."""

from __future__ import annotations

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np

from qiskit_symorg.core.estimate import Estimate
from qiskit_symorg.core.shot_data import ShotData
from qiskit_symorg.estimation.extrapolation import extrapolated_breaking, extrapolated_statistics
from qiskit_symorg.estimation.purification import purified
from qiskit_symorg.index.components import inter_sector
from qiskit_symorg.index.ideal.state_statistics import pure_statistics
from qiskit_symorg.index.index import TERMS, Index
from qiskit_symorg.index.intervals import Bracket

TWIRLED = (
    "For the extrapolation, two-qubit gates were Pauli-twirled, and the device's own values come from three "
    "quarters of the shots."
)
_METHOD = "Extrapolated to no noise from one and three times the gates. The intervals allow for that step."
_PURIFIED = "A circuit without noise makes a pure state, so the purities are 1 by construction."
_TOO_STRONG = "The noise is too strong to extrapolate {}. Use a shorter circuit, or better qubits."
_UNCALIBRATED = "The run has no readout calibration, and the extrapolation does not allow for readout error."


def _widened(name: str) -> Any:
    """That field of `Index`, with an interval that reaches over those of all `_cases`."""

    def field(self: ExtrapolatedIndex) -> Estimate | None:
        own = [getattr(index, name) for index in self._cases]
        if not own or not all(own):
            return None
        low, high = np.min([each.low for each in own], 0), np.max([each.high for each in own], 0)
        return replace(own[0], low=low, high=high)

    return cached_property(field)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ExtrapolatedIndex(Index):
    """An index whose intervals also hold the error of the extrapolation.

    Attributes:
        _cases: The plain indices at the best gain, the least and the largest. If the noise was too strong
            there are none, and every field of the states is `None`.
        _pure: Whether the cases are those of `purified` states.
    """

    _cases: tuple[Index, ...]
    _pure: bool

    populations = _widened("populations")
    fidelity, mean_fidelity = _widened("fidelity"), _widened("mean_fidelity")
    purity, mean_purity = _widened("purity"), _widened("mean_purity")
    sector_purities = _widened("sector_purities")
    entanglement_asymmetry = _widened("entanglement_asymmetry")

    @cached_property
    def _terms(self) -> dict[str, Bracket]:
        if not self._cases:
            return dict.fromkeys(TERMS, Bracket.fixed(0.0, high=1.0))
        terms = {name: _widest([index._terms[name] for index in self._cases]) for name in TERMS}
        if self._pure:
            # ‖P_λρP_μ‖ = √(p_λ p_μ). The general estimate pads each p, and so overrates empty sectors.
            populations = self.statistics.populations.value.clip(0)
            exact = inter_sector(pure_statistics(self.statistics.symmetry, populations, None))
            terms["inter_sector"] = replace(terms["inter_sector"], value=exact.value)
        return terms

    @property
    def _unmeasured(self) -> set[str]:
        return super()._unmeasured if self._cases else set(TERMS)

    @property
    def sector_entropy(self) -> Estimate | None:  # type: ignore[override]
        return self._term("sector_entropy")

    @property
    def metastability(self) -> Estimate | None:  # type: ignore[override]
        return self._term("metastability")


def _widest(brackets: list[Bracket]) -> Bracket:
    lowest = min(brackets, key=lambda own: own.estimate().low)
    highest = max(brackets, key=lambda own: own.estimate().high)
    return replace(brackets[0], lower=lowest.lower, upper=highest.upper)


def extrapolated(once: Index, thrice: Index, shots: tuple[ShotData, ShotData]) -> ExtrapolatedIndex:
    """From the device's own index, that of the folded circuits, and the shots of each."""
    probed = once.measured_breaking and thrice.measured_breaking
    breaking, kept = None, np.array(np.nan)
    if once.measured_breaking and thrice.measured_breaking:
        breaking, kept = extrapolated_breaking(once.measured_breaking, thrice.measured_breaking)
    pure = (
        purified(*shots, once.statistics.symmetry) if once.statistics.blocks and not once.subsystem else None
    )
    cases = extrapolated_statistics(once.statistics, thrice.statistics, kept, pure)
    is_pure = bool(pure and cases and cases[0].blocks)
    lost = ["breaking"] if probed and breaking is None else []
    if not cases:
        lost.append("the populations and the components of the index")
    elif once.statistics.blocks and not cases[0].blocks:
        lost.append("D and Ψ_G")
    notes = [_TOO_STRONG.format(", or ".join(lost))] if lost else []
    if once.measured_breaking and not probed:
        notes.append("The folded probes have too few shots to extrapolate breaking.")
    notes += [_METHOD, *[_PURIFIED] * is_pure]
    notes += [] if shots[0].calibration else [_UNCALIBRATED]
    own = {field.name: getattr(once, field.name) for field in fields(Index)}
    own |= {
        "statistics": cases[0] if cases else replace(once.statistics, coherence_p_value=None),
        "remarks": (*notes, *once.remarks),
        "probes": None,
        "measured_breaking": breaking,
    }
    return ExtrapolatedIndex(**own, _cases=tuple(Index(case, None, None) for case in cases), _pure=is_pure)
