"""A trajectory, a symmetry and a shot budget, ready to run."""

from __future__ import annotations

from dataclasses import KW_ONLY, asdict, dataclass, field
from functools import cached_property
from pathlib import Path

from qiskit.providers import BackendV2

from qiskit_symorg.backends.kinds import checked_backend, qubit_limit
from qiskit_symorg.circuits.trajectory import Trajectory
from qiskit_symorg.compiling.execution import Execution
from qiskit_symorg.core.errors import InputError, require_memory, whole_number
from qiskit_symorg.core.outside_data import MAX_SHOTS_PER_STEP
from qiskit_symorg.core.plan import Plan
from qiskit_symorg.core.record import Record
from qiskit_symorg.core.seeds import draw_seed
from qiskit_symorg.estimation.bootstrap import FEWEST_BATCHES
from qiskit_symorg.estimation.estimate import counting_bytes
from qiskit_symorg.experiments.planner import ExperimentPlan, shots_for
from qiskit_symorg.experiments.run import Run
from qiskit_symorg.index.defect.defect import Defect, check_pair, defect
from qiskit_symorg.index.ideal.exact import ideal_with
from qiskit_symorg.index.index import Index
from qiskit_symorg.index.scoring import Scoring
from qiskit_symorg.jobs.acquisition import Acquisition
from qiskit_symorg.jobs.cost import cost
from qiskit_symorg.protocols.base import Design, Goal
from qiskit_symorg.protocols.choice import choose, make_plan, protocol_named
from qiskit_symorg.protocols.probing import MOST_PROBED_SECTORS
from qiskit_symorg.simulation.shots.simulate import simulates_quickly
from qiskit_symorg.symmetries.base import Symmetry

MAX_SETTINGS = 1_000_000


@dataclass(frozen=True, eq=False)
class Experiment:
    """A measurement of Ψ_G along a trajectory.

    Attributes:
        trajectory: The circuits and their values at each step.
        symmetry: The group whose sectors are measured.
        protocol: "pauli", "shadows", "populations", "two-copy", or "auto" for the least expected error.
        shots: The total for one step, over all its bases.
        settings: The number of random bases of "shadows".
        seed: Fixes the bases, the probes and a simulation's shots. With none, one is drawn and stored.
        probes: Whether to send sector-pure states through the ansatz, for `psi_device`.
        calibration: Whether to calibrate the readout. It and the probes add at most a quarter to the shots.
        scoring: The weights of the index.
        title: For the report.
    """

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

    def __post_init__(self) -> None:
        check_pair(self.trajectory, self.symmetry)
        checked = {
            "protocol": protocol_named(self.protocol),
            "shots": whole_number("shots", self.shots, 1, MAX_SHOTS_PER_STEP),
            "settings": None
            if self.settings is None
            else whole_number("settings", self.settings, FEWEST_BATCHES, MAX_SETTINGS),
            "seed": None if self.seed is None else draw_seed(self.seed),
            "scoring": self.scoring or Scoring(),
        }
        vars(self).update(checked)
        if not isinstance(self.scoring, Scoring):
            raise InputError(f"scoring must be a Scoring, such as Scoring(gamma=1), but is {self.scoring!r}.")
        steps, sectors = self.trajectory.num_steps, len(self.symmetry.labels)
        design = choose(
            Goal(self.trajectory, self.symmetry, self.shots, self.settings),
            self.protocol,
            lambda width: False,
        )
        # The shots with their batches and weights, and some hundred resamples of each statistic.
        size, rule = steps * self.shots * (64.0 + 2 * self.symmetry.num_qubits), self.symmetry.counting_rule
        if rule and design.protocol == "populations":
            size += (steps + self.probes * MOST_PROBED_SECTORS) * counting_bytes(rule)
        else:
            size += steps * 16_000.0 * sectors**2
        work = f"Analysing {steps:,} steps of {self.shots:,} shots over {sectors:,} sectors"
        require_memory(size, work, "Use fewer steps, shots or sectors, or probes=False.")

    @cached_property
    def defect(self) -> Defect:
        """Δ of the ansatz, and how it was found."""
        return defect(self.trajectory, self.symmetry)

    @cached_property
    def ideal(self) -> Index:
        """The exact index of the trajectory."""
        return ideal_with(self.defect, self.scoring)

    def _plan(self, backend: BackendV2, seed: int) -> tuple[Plan, Design]:
        limit = qubit_limit(checked_backend(backend))
        goal = Goal(self.defect.trajectory, self.symmetry, self.shots, self.settings)
        design = choose(
            goal, self.protocol, lambda width: width <= (limit or width) and simulates_quickly(width, backend)
        )
        return make_plan(goal, design, bool(self.probes), bool(self.calibration), seed)

    def plan(
        self, backend: BackendV2, execution: Execution | None = None, *, stderr: float | None = None
    ) -> ExperimentPlan:
        """What a run would cost. Nothing is sent.

        With `stderr`, the plan is for the shots a step that give Ψ_G that standard error, found by
        simulating the experiment on this machine.
        """
        experiment, expected = (self, None) if stderr is None else shots_for(self, stderr, backend, execution)
        plan, design = experiment._plan(backend, self.seed or 0)
        return ExperimentPlan.of(cost(plan, backend, execution), design, experiment.shots, expected)

    def to_request(self) -> Record:
        """What identifies the experiment in a run folder. The title and the scoring do not."""
        request = self.trajectory.to_request()
        names = ("protocol", "shots", "settings", "probes", "calibration")
        request.settings.update(
            {name: getattr(self, name) for name in names}, symmetry=self.symmetry.to_dict()
        )
        return request

    def submit(
        self, backend: BackendV2, directory: str | Path | None = None, execution: Execution | None = None
    ) -> Run:
        """Send the jobs without waiting. On a folder of the same request, send only what is missing."""
        acquisition = Acquisition.begin(self.to_request(), backend, directory, execution, self.seed)
        presentation = {"title": self.title, "scoring": asdict(self.scoring)}
        if acquisition.rounds:
            acquisition.annotate(presentation)
            acquisition.submit()
        else:
            plan, design = self._plan(backend, acquisition.seed)
            acquisition.submit(plan, details={"design": design.to_dict(), **presentation})
        return Run(acquisition, self)

    def run(
        self, backend: BackendV2, directory: str | Path | None = None, execution: Execution | None = None
    ) -> Run:
        """Submit and wait. If a job fails, the rest stay readable, and running again sends it alone.

        With no directory, a simulation stays in memory and a device run gets a new folder under `runs/`.
        """
        return self.submit(backend, directory, execution).collect()
