"""A run of an experiment: its jobs, its shots and their analysis."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from qiskit.providers import BackendV2

from qiskit_symorg.circuits.trajectory import Trajectory
from qiskit_symorg.compiling.execution import Execution
from qiskit_symorg.core.shot_data import ShotData
from qiskit_symorg.estimation.estimate import estimate
from qiskit_symorg.experiments.setup import ExperimentSetup
from qiskit_symorg.index.comparison import Comparison
from qiskit_symorg.index.index import Index, score
from qiskit_symorg.index.scoring import Scoring
from qiskit_symorg.jobs.acquisition import Acquisition
from qiskit_symorg.jobs.budget import Budget
from qiskit_symorg.jobs.device import Device
from qiskit_symorg.jobs.stored_run import StoredRun
from qiskit_symorg.protocols.base import Design, Outcome
from qiskit_symorg.protocols.choice import PROTOCOLS
from qiskit_symorg.protocols.probe_results import measured_breaking, probe_statistics
from qiskit_symorg.reporting.report import describe, write_report
from qiskit_symorg.simulation.states import state_vectors
from qiskit_symorg.symmetries.base import Symmetry
from qiskit_symorg.symmetries.registry import symmetry_from_dict


@dataclass(frozen=True, eq=False, repr=False)
class RunSummary:
    """One analysis of a run, for the terminal, JSON and the report."""

    comparison: Comparison
    provenance: dict[str, Any]
    title: str | None

    def to_dict(self) -> dict[str, Any]:
        return self.comparison.to_dict() | {"title": self.title, "provenance": self.provenance}

    def report(self, path: str | Path) -> Path:
        return write_report(path, self.comparison, self.provenance, self.title)

    def __repr__(self) -> str:
        heading = "\n".join(filter(None, [self.title, describe(self.comparison.device, self.provenance)]))
        return f"{heading}\n\n{self.comparison!r}"


class Run(StoredRun):
    """The shots of one experiment, or of imported data. Analysis sends no job and needs no account.

    Get one from `Experiment.run`, `Experiment.submit`, `open_run` or `Run.from_data`.
    """

    KINDS = ("experiment", "data")

    def __init__(self, acquisition: Acquisition, setup: ExperimentSetup | None = None) -> None:
        super().__init__(acquisition)
        self._given = setup

    @classmethod
    def begin(
        cls,
        setup: ExperimentSetup,
        backend: BackendV2 | Device,
        directory: str | Path | None,
        execution: Execution | None,
        budget: Budget | None = None,
    ) -> Run:
        """Store the request, and send nothing yet."""
        acquisition = Acquisition.begin(setup.to_request(), backend, directory, execution, setup.seed, budget)
        acquisition.annotate(title=setup.title, scoring=setup.scoring.to_dict())
        return cls(acquisition, setup)

    @classmethod
    def from_data(
        cls,
        data: ShotData,
        symmetry: Symmetry,
        directory: str | Path | None = None,
        title: str | None = None,
        scoring: Scoring | None = None,
        *,
        files: Sequence[str] = (),
    ) -> Run:
        """Store shots that were taken elsewhere, once they prove usable. `files` names their source."""
        index, request = estimate(data, symmetry), data.to_request()
        request.settings.update(
            symmetry=symmetry.to_dict(), title=title, scoring=(scoring or Scoring()).to_dict()
        )
        run = cls(Acquisition.without_backend(request, directory, files=list(files)))
        run._indices[True], run.symmetry = index.rescore(run.scoring), symmetry
        return run

    def _send(self) -> None:
        acquisition = self._acquisition
        if acquisition.rounds:
            acquisition.submit()
        else:
            plan, design = self._setup._plan(acquisition.submitter.device, acquisition.seed)
            acquisition.submit(plan, details={"design": design.to_dict()})

    @property
    def _imported(self) -> bool:
        return self.kind == "data"

    @cached_property
    def _setup(self) -> ExperimentSetup:
        return self._given or ExperimentSetup.from_request(self._acquisition.request)

    @cached_property
    def _presentation(self) -> dict[str, Any]:
        return self._acquisition.request.settings if self._imported else self._acquisition.annotations

    @cached_property
    def _indices(self) -> dict[bool, Index]:
        return {}

    @property
    def title(self) -> str | None:
        return self._presentation.get("title")

    @property
    def scoring(self) -> Scoring:
        return Scoring(**self._presentation.get("scoring", {}))

    @cached_property
    def symmetry(self) -> Symmetry:
        return symmetry_from_dict(self._presentation["symmetry"]) if self._imported else self._setup.symmetry

    @property
    def trajectory(self) -> Trajectory | None:
        """What was run; `None` for imported data."""
        return None if self._imported else self._setup.trajectory

    @cached_property
    def _outcome(self) -> Outcome:
        self._partial = not self._acquisition.complete
        design = Design.from_dict(self._acquisition.details()["design"])
        return PROTOCOLS[design.protocol].outcome(design, self._acquisition.plan(), self._acquisition.shots())

    @property
    def data(self) -> ShotData:
        """The shots of the trajectory's states, with the readout calibration."""
        return ShotData.from_request(self._acquisition.request) if self._imported else self._outcome.data

    def index(self, mitigate: bool = True) -> Index:
        """The measured index, from the shots that are stored. `mitigate=False` takes the bits as read."""
        if mitigate not in self._indices:
            analyse = (
                estimate(self.data, self.symmetry, mitigate=mitigate)
                if self._imported
                else self._measured(mitigate)
            )
            self._indices[mitigate] = analyse.rescore(self.scoring)
        return self._indices[mitigate]

    def _measured(self, mitigate: bool) -> Index:
        outcome, found, ideal = self._outcome, self._setup.defect, self._setup.ideal
        steps, protocol = outcome.data.num_steps, PROTOCOLS[outcome.design.protocol]
        states = _ideal_states(found.trajectory) if steps == found.trajectory.num_steps else None
        statistics = protocol.statistics(outcome, self.symmetry, mitigate, states)
        probes = probe_statistics(outcome, found, mitigate)
        breaking, on_breaking = measured_breaking(outcome, self.symmetry, mitigate)
        notes = [*found.notes, *self.simulation_notes, *(probes.notes if probes else ()), *on_breaking]
        exact: Index | None = ideal.rescore(self.scoring)
        if steps < found.trajectory.num_steps:
            exact = None
            notes.append(
                f"Only {steps} of {found.trajectory.num_steps} steps have their shots, so no ideal is shown."
            )
        elif ideal.populations is None:
            exact = None
            notes += [note for note in ideal.remarks if note not in notes]
        if self._partial:
            notes.append("Partial result: some jobs have not come back. Collect the run, or resume it.")
        if probes is not None and probes.device_defect is None:
            cause = (
                "is out of reach"
                if probes.ideal is None
                else "cannot be told from a dead device's with these shots"
            )
            notes.append(
                f"The ideal output of the probes {cause}, so there is no device defect and no Ψ_device."
            )
        index = score(statistics, found.value, found.relative, notes)
        return replace(
            index,
            scoring=self.scoring,
            probes=probes,
            ideal=exact,
            partial=self._partial,
            ansatz=found,
            measured_breaking=breaking,
        )

    def compare(self, mitigate: bool = True, scoring: Scoring | None = None) -> Comparison:
        """The measured index beside the ideal one, with a verdict."""
        device = self.index(mitigate)
        device = device.rescore(scoring) if scoring else device
        return Comparison(device.ideal, device)

    def provenance(self) -> dict[str, Any]:
        """What was run where and when, as flat, printable values."""
        facts: dict[str, Any] = {"symmetry": repr(self.symmetry)}
        if not self._imported and self._acquisition.rounds:
            facts |= {
                "protocol": self._acquisition.details()["design"]["protocol"],
                "shots_per_step": self._acquisition.request.settings["shots"],
            }
        return facts | self._acquisition.provenance()

    def summary(self, mitigate: bool = True, scoring: Scoring | None = None) -> RunSummary:
        """`compare`, with the title and the provenance; it prints well."""
        return RunSummary(self.compare(mitigate, scoring), self.provenance(), self.title)

    def to_dict(self) -> dict[str, Any]:
        return self.summary().to_dict()

    def report(self, path: str | Path, comparison: Comparison | None = None) -> Path:
        """Write a self-contained HTML page, with its figures as PDF and its numbers as CSV beside it."""
        return write_report(path, comparison or self.compare(), self.provenance(), self.title)

    def __repr__(self) -> str:
        state = "complete" if self._acquisition.complete else "incomplete"
        return f"Run({self.symmetry!r}, {state}, in {self.directory or 'memory'})"


def _ideal_states(trajectory: Trajectory) -> Iterator[np.ndarray]:
    """A generator, so that no state is computed unless tomography asks for it."""
    yield from state_vectors(trajectory.segments)
