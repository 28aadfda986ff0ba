"""What defines an experiment, and the plan that follows from it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from copy import copy
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property
from typing import Self

from qiskit.providers import BackendV2

from qiskit_symorg.circuits.trajectory import Trajectory
from qiskit_symorg.core.errors import InputError, require_memory
from qiskit_symorg.core.plan import Plan
from qiskit_symorg.core.record import Record
from qiskit_symorg.estimation.estimate import counting_bytes
from qiskit_symorg.index.defect.defect import Defect, defect
from qiskit_symorg.index.ideal.exact import ideal_parts, ideal_with
from qiskit_symorg.index.index import Index
from qiskit_symorg.index.scoring import Scoring
from qiskit_symorg.jobs.device import Device, device_of
from qiskit_symorg.protocols.base import Design, Goal
from qiskit_symorg.protocols.choice import choose, make_plan
from qiskit_symorg.protocols.folds import SHARES, with_folds
from qiskit_symorg.protocols.parts import for_windows, on_qubits, ways_to_psi
from qiskit_symorg.protocols.probing import MOST_PROBED_SECTORS
from qiskit_symorg.simulation.shots.methods import PREDICT_INSTEAD
from qiskit_symorg.symmetries.base import Symmetry
from qiskit_symorg.symmetries.registry import symmetry_from_dict
from qiskit_symorg.symmetries.restriction import restricted, windows_along

_STORED = ("protocol", "shots", "settings", "probes", "calibration")
_STORED_IF_GIVEN = ("subsystem", "windows")


@dataclass(frozen=True, eq=False)
class ExperimentSetup:
    """The fields of an `Experiment`, which describes and checks them."""

    trajectory: Trajectory
    symmetry: Symmetry
    _: KW_ONLY
    subsystem: Sequence[int] | None = None
    windows: int | None = None
    protocol: str = "auto"
    shots: int = 4000
    settings: int | None = None
    seed: int | None = None
    probes: bool = True
    calibration: bool = True
    extrapolate: bool = False
    scoring: Scoring = field(default_factory=Scoring)
    title: str | None = None

    @cached_property
    def defect(self) -> Defect:
        """Δ of the ansatz, and how it was found."""
        return defect(self.trajectory, self.symmetry)

    @cached_property
    def ideal(self) -> Index:
        """The exact index of the trajectory, or of its `subsystem`."""
        if self.subsystem is None:
            return ideal_with(self.defect, self.scoring)
        return ideal_parts(self.defect, [tuple(self.subsystem)], self.scoring)[0]

    def _with_seeds(self, seeds: Iterable[int]) -> Iterator[Self]:
        """A copy for each seed. Unlike `replace`, each keeps the `defect` and `ideal` of the one before."""
        latest = self
        for seed in seeds:
            latest = copy(latest)
            vars(latest)["seed"] = seed
            yield latest

    @property
    def _is_whole(self) -> bool:
        return self.subsystem is None and self.windows is None

    @property
    def _parts(self) -> list[tuple[int, ...]]:
        """The sets of qubits that each get an index."""
        chain = self.subsystem or range(self.symmetry.num_qubits)
        return windows_along(chain, len(chain) if self.windows is None else self.windows)

    def _design(self, whole: Goal, fits: Callable[[int], bool]) -> tuple[Goal, Design]:
        """What the tasks read, and how. To extrapolate, that is for the folded share of the shots."""
        if not self.extrapolate:
            return self._design_of(whole, fits)
        try:
            return self._design_of(replace(whole, shots=whole.shots // SHARES), fits)
        except InputError as error:
            raise InputError(f"With extrapolate, a quarter of the shots must be enough: {error}") from None

    def _design_of(self, whole: Goal, fits: Callable[[int], bool]) -> tuple[Goal, Design]:
        """Windows take the design of the one with the most sectors."""
        if self._is_whole:
            return whole, choose(whole, self.protocol, fits)
        read = whole if self.subsystem is None else on_qubits(whole, self.subsystem)
        part = max((on_qubits(whole, own) for own in self._parts), key=lambda own: len(own.symmetry.labels))
        design = choose(part, self.protocol, fits)
        return read, design if self.windows is None else for_windows(design, read, part)

    @cached_property
    def _analysis(self) -> tuple[float, str]:
        """The bytes that analysing a run takes, and that work in words."""
        whole = Goal(self.trajectory, self.symmetry, self.shots, self.settings)
        read, design = self._design(whole, lambda width: False)
        scored = self.symmetry if self._is_whole else restricted(self.symmetry, self._parts[0])
        steps, sectors, parts = self.trajectory.num_steps, len(scored.labels), len(self._parts)
        # The shots with their batches and weights, and some hundred resamples of each statistic.
        size, rule = steps * self.shots * (64.0 + 2 * read.num_qubits), scored.counting_rule
        if rule and design.protocol == "populations":
            size += (parts * steps + self.probes * MOST_PROBED_SECTORS) * counting_bytes(rule)
        else:
            size += parts * steps * 16_000.0 * sectors**2
        return size, f"Analysing {steps:,} steps of {self.shots:,} shots over {sectors:,} sectors"

    def _check_analysis_fits(self) -> None:
        """Only a run is refused, so that the same experiment can still be predicted."""
        advice = "Use fewer steps, shots or sectors, probes=False, or a subsystem or windows."
        require_memory(*self._analysis, f"{advice} {PREDICT_INSTEAD}")

    def _plan(self, backend: BackendV2 | Device, seed: int) -> tuple[Plan, Design]:
        self._check_analysis_fits()
        found = self.defect
        # With a reference, the defect speaks of those weights alone.
        equivariant = found.method == "symmetric" and self.trajectory.reference_weights is None
        goal = Goal(found.trajectory, self.symmetry, self.shots, self.settings, found.judged, equivariant)
        goal, design = self._design(goal, device_of(backend).affords)
        if self.protocol == "auto" and design.protocol == "populations" and not self.extrapolate:
            ways = ways_to_psi(goal)
            design = replace(design, reason=f"{design.reason} {ways}".strip())
        probes = bool(self.probes) and self._is_whole
        plan, design = make_plan(goal, design, probes, bool(self.calibration), seed)
        return with_folds(plan) if self.extrapolate else plan, design

    def to_request(self) -> Record:
        """What identifies the experiment in a run folder. The title and the scoring do not."""
        request = self.trajectory.to_request()
        request.settings.update(
            {name: getattr(self, name) for name in _STORED}, symmetry=self.symmetry.to_dict()
        )
        given = {name: getattr(self, name) for name in _STORED_IF_GIVEN if getattr(self, name) is not None}
        request.settings.update(given | ({"extrapolate": True} if self.extrapolate else {}))
        return request

    @staticmethod
    def from_request(request: Record) -> ExperimentSetup:
        """Undo `to_request`."""
        symmetry = symmetry_from_dict(request.settings["symmetry"])
        stored = {name: request.settings[name] for name in _STORED}
        stored |= {name: request.settings.get(name) for name in _STORED_IF_GIVEN}
        stored["extrapolate"] = request.settings.get("extrapolate", False)
        return ExperimentSetup(Trajectory.from_request(request), symmetry, **stored)
