"""A run of an experiment: its jobs, its shots and their analysis."""

from __future__ import annotations

from dataclasses import asdict, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from qiskit_symorg.circuits.trajectory import Trajectory
from qiskit_symorg.core.errors import InputError
from qiskit_symorg.core.shot_data import ShotData
from qiskit_symorg.estimation.estimate import estimate
from qiskit_symorg.index.comparison import Comparison
from qiskit_symorg.index.defect.defect import Defect, defect
from qiskit_symorg.index.ideal.exact import ideal_with
from qiskit_symorg.index.index import Index, score
from qiskit_symorg.index.scoring import Scoring
from qiskit_symorg.jobs.acquisition import Acquisition, store_request
from qiskit_symorg.jobs.status import Status
from qiskit_symorg.protocols.base import Design, Outcome
from qiskit_symorg.protocols.choice import PROTOCOLS
from qiskit_symorg.protocols.probing import probe_statistics
from qiskit_symorg.symmetries.base import Symmetry
from qiskit_symorg.symmetries.registry import symmetry_from_dict

if TYPE_CHECKING:
    from qiskit_ibm_runtime import QiskitRuntimeService

    from qiskit_symorg.experiments.experiment import Experiment


class Run:
    """The shots of one experiment, or of imported data. Analysis sends no job and needs no account.

    Get one from `Experiment.run`, `Experiment.submit`, `Run.open` or `Run.from_data`.
    """

    def __init__(self, acquisition: Acquisition, experiment: Experiment | None = None) -> None:
        self._acquisition, self._experiment = acquisition, experiment
        self._indices: dict[bool, Index] = {}

    @classmethod
    def open(cls, directory: str | Path, service: QiskitRuntimeService | None = None) -> Run:
        """Open a run folder. `service` is used only to ask about jobs that are still open."""
        acquisition = Acquisition.open(directory, service)
        if (kind := acquisition.request.kind) not in ("experiment", "data"):
            raise InputError(f"{directory} holds a run of the kind {kind!r}. Use {kind.title()}.open for it.")
        return cls(acquisition)

    @classmethod
    def from_data(
        cls,
        data: ShotData,
        symmetry: Symmetry,
        directory: str | Path,
        title: str | None = None,
        scoring: Scoring | None = None,
    ) -> Run:
        """Store shots that were taken elsewhere as a run folder, once they prove usable."""
        index, request = estimate(data, symmetry), data.to_request()
        request.settings.update(
            symmetry=symmetry.to_dict(), title=title, scoring=asdict(scoring or Scoring())
        )
        run = cls(store_request(request, directory))
        run._indices[True] = index.rescore(run.scoring)
        return run

    @property
    def directory(self) -> Path | None:
        """The run folder; `None` for a simulation that stays in memory."""
        return self._acquisition.directory

    @property
    def _imported(self) -> bool:
        return self._acquisition.request.kind == "data"

    @cached_property
    def _details(self) -> dict[str, Any]:
        return self._acquisition.request.settings if self._imported else self._acquisition.details()

    @property
    def title(self) -> str | None:
        return self._experiment.title if self._experiment else self._details["title"]

    @property
    def scoring(self) -> Scoring:
        return self._experiment.scoring if self._experiment else Scoring(**self._details["scoring"])

    @cached_property
    def symmetry(self) -> Symmetry:
        if self._experiment:
            return self._experiment.symmetry
        return symmetry_from_dict(self._acquisition.request.settings["symmetry"])

    @cached_property
    def trajectory(self) -> Trajectory | None:
        """What was run; `None` for imported data."""
        if self._experiment:
            return self._experiment.trajectory
        return None if self._imported else Trajectory.from_request(self._acquisition.request)

    def status(self) -> Status:
        """The state of the jobs. Those that have finished are stored."""
        return self._refreshed(self._acquisition.status())

    def collect(self, wait: bool = True) -> Run:
        """Store the jobs' results, after waiting for those in the queue. Nothing is sent."""
        if not self._imported:
            self._refreshed(self._acquisition.collect(wait=wait))
        return self

    def resume(self) -> Run:
        """Send the jobs that are unsent, failed or cancelled, and no others. This spends device time."""
        if not self._imported:
            self._acquisition.submit()
        return self.collect(wait=False)

    def cancel(self) -> Status:
        """Cancel the jobs that have not finished. Finished ones are kept."""
        return self._refreshed(self._acquisition.cancel())

    def _refreshed(self, status: Status) -> Status:
        if "_outcome" in vars(self) and not self._outcome[1]:
            del self._outcome
            self._indices.clear()
        return status

    @cached_property
    def _outcome(self) -> tuple[Outcome, bool]:
        """The shots, and whether they are all there."""
        design, complete = Design.from_dict(self._details["design"]), self._acquisition.complete
        plan, shots = self._acquisition.plan(), self._acquisition.shots()
        return PROTOCOLS[design.protocol].outcome(design, plan, shots), complete

    @property
    def data(self) -> ShotData:
        """The shots of the trajectory's states, with the readout calibration."""
        return ShotData.from_request(self._acquisition.request) if self._imported else self._outcome[0].data

    @cached_property
    def _defect(self) -> Defect:
        assert self.trajectory is not None
        return self._experiment.defect if self._experiment else defect(self.trajectory, self.symmetry)

    @cached_property
    def _ideal(self) -> Index:
        return self._experiment.ideal if self._experiment else ideal_with(self._defect)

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
        (outcome, complete), found = self._outcome, self._defect
        statistics = PROTOCOLS[outcome.design.protocol].statistics(outcome, self.symmetry, mitigate)
        probes = probe_statistics(outcome, found, mitigate)
        steps, notes = outcome.data.num_steps, list(found.notes)
        exact: Index | None = self._ideal.rescore(self.scoring)
        if steps < found.trajectory.num_steps:
            exact = None
            notes.append(
                f"Only {steps} of {found.trajectory.num_steps} steps have their shots, so no ideal is shown."
            )
        elif self._ideal.populations is None:
            exact = None
            notes += [note for note in self._ideal.notes if note not in notes]
        if not complete:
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
        return replace(index, scoring=self.scoring, probes=probes, ideal=exact, partial=not complete)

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
                "protocol": self._details["design"]["protocol"],
                "shots_per_step": self._acquisition.request.settings["shots"],
            }
        return facts | self._acquisition.provenance()

    def report(self, path: str | Path, comparison: Comparison | None = None) -> Path:
        """Write a self-contained HTML page, with its figures as PDF and its numbers as CSV beside it."""
        from qiskit_symorg.reporting.report import write_report

        return write_report(path, comparison or self.compare(), self.provenance(), self.title)

    def __repr__(self) -> str:
        state = "complete" if self._acquisition.complete else "incomplete"
        return f"Run({self.symmetry!r}, {state}, in {self.directory or 'memory'})"
