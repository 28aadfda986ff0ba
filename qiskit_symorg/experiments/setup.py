"""What defines an experiment, and the plan that follows from it."""

from __future__ import annotations

from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property

from qiskit.providers import BackendV2

from qiskit_symorg.circuits.trajectory import Trajectory
from qiskit_symorg.core.plan import Plan
from qiskit_symorg.core.record import Record
from qiskit_symorg.index.defect.defect import Defect, defect
from qiskit_symorg.index.ideal.exact import ideal_with
from qiskit_symorg.index.index import Index
from qiskit_symorg.index.scoring import Scoring
from qiskit_symorg.jobs.device import Device, device_of
from qiskit_symorg.protocols.base import Design, Goal
from qiskit_symorg.protocols.choice import choose, make_plan
from qiskit_symorg.symmetries.base import Symmetry
from qiskit_symorg.symmetries.registry import symmetry_from_dict

_STORED = ("protocol", "shots", "settings", "probes", "calibration")


@dataclass(frozen=True, eq=False)
class ExperimentSetup:
    """The fields of an `Experiment`, which describes and checks them."""

    trajectory: Trajectory
    symmetry: Symmetry
    _: KW_ONLY
    protocol: str = "auto"
    shots: int = 4000
    settings: int | None = None
    seed: int | None = None
    probes: bool = True
    calibration: bool = True
    scoring: Scoring = field(default_factory=Scoring)
    title: str | None = None

    @cached_property
    def defect(self) -> Defect:
        """Δ of the ansatz, and how it was found."""
        return defect(self.trajectory, self.symmetry)

    @cached_property
    def ideal(self) -> Index:
        """The exact index of the trajectory."""
        return ideal_with(self.defect, self.scoring)

    def _plan(self, backend: BackendV2 | Device, seed: int) -> tuple[Plan, Design]:
        goal = Goal(self.defect.trajectory, self.symmetry, self.shots, self.settings, self.defect.judged)
        design = choose(goal, self.protocol, device_of(backend).affords)
        return make_plan(goal, design, bool(self.probes), bool(self.calibration), seed)

    def to_request(self) -> Record:
        """What identifies the experiment in a run folder. The title and the scoring do not."""
        request = self.trajectory.to_request()
        request.settings.update(
            {name: getattr(self, name) for name in _STORED}, symmetry=self.symmetry.to_dict()
        )
        return request

    @staticmethod
    def from_request(request: Record) -> ExperimentSetup:
        """Undo `to_request`."""
        symmetry = symmetry_from_dict(request.settings["symmetry"])
        stored = {name: request.settings[name] for name in _STORED}
        return ExperimentSetup(Trajectory.from_request(request), symmetry, **stored)
