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
from qiskit_symorg.core.errors import InputError, whole_number
from qiskit_symorg.core.progress import progress
from qiskit_symorg.core.result import Block, Result, Row, labelled
from qiskit_symorg.core.shot_data import ShotData
from qiskit_symorg.estimation.estimate import check_data, estimate, sector_statistics
from qiskit_symorg.experiments.extrapolation import TWIRLED, extrapolated
from qiskit_symorg.experiments.prediction.predict import predict
from qiskit_symorg.experiments.prediction.result import Prediction
from qiskit_symorg.experiments.setup import ExperimentSetup
from qiskit_symorg.experiments.windows import Windows
from qiskit_symorg.index.comparison import Comparison
from qiskit_symorg.index.ideal.exact import ideal_parts
from qiskit_symorg.index.index import Index, score
from qiskit_symorg.index.scoring import Scoring
from qiskit_symorg.index.statistics import SectorStatistics
from qiskit_symorg.jobs.acquisition import Acquisition
from qiskit_symorg.jobs.budget import Budget
from qiskit_symorg.jobs.device import Device
from qiskit_symorg.jobs.stored_run import StoredRun, run_labels
from qiskit_symorg.protocols.base import Design, Outcome
from qiskit_symorg.protocols.choice import PROTOCOLS
from qiskit_symorg.protocols.folds import folded_outcome
from qiskit_symorg.protocols.probe_results import measured_breaking, probe_statistics
from qiskit_symorg.reporting.extrapolation import BesideExtrapolation
from qiskit_symorg.reporting.page import with_backend
from qiskit_symorg.reporting.report import describe, write_report
from qiskit_symorg.reporting.tiles import Tile, Tiles
from qiskit_symorg.simulation.states import state_vectors
from qiskit_symorg.symmetries.base import Symmetry
from qiskit_symorg.symmetries.registry import symmetry_from_dict
from qiskit_symorg.symmetries.restriction import checked_subsystem, restricted, windows_along

_NO_PROBES = (
    "No probes are sent for a part of a circuit, since it changes its sector on a perfect device too. So "
    "there is no measured breaking, leakage or Ψ_device; measure the whole circuit for those."
)


@dataclass(frozen=True, eq=False, repr=False)
class RunSummary(Result):
    """One analysis of a run, for the terminal, JSON and the report."""

    comparison: Comparison
    provenance: dict[str, Any]
    title: str | None
    tiles: Tiles | None = None
    extrapolated: BesideExtrapolation | None = None

    @property
    def _more(self) -> dict[str, Tiles | BesideExtrapolation]:
        return {name: own for name in ("extrapolated", "tiles") if (own := getattr(self, name))}

    def to_dict(self) -> dict[str, Any]:
        more = {name: own.to_dict() for name, own in self._more.items()}
        return self.comparison.to_dict() | {"title": self.title, "provenance": self.provenance} | more

    def report(self, path: str | Path) -> Path:
        more = [section for own in self._more.values() for section in own.sections()]
        return write_report(path, self.comparison, self.provenance, self.title, more)

    def _frame_rows(self) -> Iterator[Row]:
        labels = run_labels(self.provenance, self.title)
        yield from labelled(self.comparison, **labels)
        if self.extrapolated:
            yield from labelled(self.extrapolated, **labels)

    def _blocks(self) -> Iterator[Block]:
        subject = with_backend(describe(self.comparison.device), self.provenance)
        yield "\n".join(filter(None, [self.title, subject]))
        for own in (self.comparison, *self._more.values()):
            yield from own._blocks()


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
        subsystem: Sequence[int] | None = None,
        windows: int | None = None,
    ) -> Run:
        """Store shots that were taken elsewhere, once they prove usable. `files` names their source.

        `subsystem` and `windows` are as for an `Experiment`. The shots of all qubits are stored.
        """
        check_data(data, symmetry)
        request = data.to_request()
        if subsystem is not None:
            request.settings["subsystem"] = list(checked_subsystem(subsystem, symmetry))
        if windows is not None:
            request.settings["windows"] = whole_number("windows", windows)
        request.settings.update(
            symmetry=symmetry.to_dict(), title=title, scoring=(scoring or Scoring()).to_dict()
        )
        trial = cls(Acquisition.without_backend(request))
        trial.symmetry = symmetry
        trial.index() if windows is None else trial.windows()
        run = cls(Acquisition.without_backend(request, directory, files=list(files)))
        run._indices, run._window_indices, run.symmetry = trial._indices, trial._window_indices, symmetry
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

    @cached_property
    def _window_indices(self) -> dict[tuple[int, bool], dict[tuple[int, ...], Index]]:
        return {}

    @property
    def subsystem(self) -> tuple[int, ...] | None:
        """The qubits that are scored, if not all."""
        return tuple(self._acquisition.request.settings.get("subsystem", ())) or None

    @property
    def _window_size(self) -> int | None:
        return self._acquisition.request.settings.get("windows")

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
        """The shots of the trajectory's states, or of its `subsystem`, with the readout calibration."""
        if not self._imported:
            return self._outcome.data
        data = ShotData.from_request(self._acquisition.request)
        return data.marginal(self.subsystem) if self.subsystem else data

    def index(self, mitigate: bool = True) -> Index:
        """The measured index, from the shots that are stored. `mitigate=False` takes the bits as read."""
        if mitigate not in self._indices:
            group = restricted(self.symmetry, self.subsystem) if self.subsystem else self.symmetry
            index = (
                estimate(self.data, group, mitigate=mitigate)
                if self._imported
                else self._measured(group, mitigate)
            )
            self._indices[mitigate] = replace(index.rescore(self.scoring), subsystem=self.subsystem)
        return self._indices[mitigate]

    def windows(
        self, size: int | None = None, mitigate: bool = True, scoring: Scoring | None = None
    ) -> Windows:
        """Every `size` neighbours of the chain, each beside its ideal. By default, the run's own `windows`.

        Any run has windows of the sizes that its bases determine.
        """
        if size is None and (size := self._window_size) is None:
            raise InputError("This run was made without windows. Give their size, as in run.windows(3).")
        sets = windows_along(self.subsystem or range(self.symmetry.num_qubits), size)
        if (size, mitigate) not in self._window_indices:
            self._window_indices[size, mitigate] = dict(
                zip(sets, self._of_parts(sets, mitigate), strict=True)
            )
        indices = {
            qubits: index.rescore(scoring or self.scoring)
            for qubits, index in self._window_indices[size, mitigate].items()
        }
        return Windows(
            {qubits: Comparison(own.ideal, own) for qubits, own in indices.items()},
            self.provenance(),
            self.title,
        )

    def _of_parts(self, sets: list[tuple[int, ...]], mitigate: bool) -> Iterator[Index]:
        data, bits = self.data, self.subsystem or range(self.symmetry.num_qubits)
        groups = [restricted(self.symmetry, qubits) for qubits in sets]
        ideals = [] if self._imported else ideal_parts(self._setup.defect, sets)
        for number, qubits in enumerate(progress(sets, "Windows")):
            own, group = data.marginal([bits.index(qubit) for qubit in qubits]), groups[number]
            if self._imported:
                index = estimate(own, group, mitigate=mitigate)
            else:
                index = self._beside(sector_statistics(own, group, mitigate), ideals[number], [_NO_PROBES])
            yield replace(index, subsystem=qubits)

    def _measured(self, group: Symmetry, mitigate: bool) -> Index:
        outcome, setup = self._outcome, self._setup
        if (size := self._window_size) and size < group.num_qubits:
            if not outcome.data.direct:
                raise InputError("These shots determine only the windows. Use run.windows().")
            statistics = sector_statistics(replace(outcome.data, tomography=()), group, mitigate)
            return self._beside(
                statistics, setup.ideal, ["This is the whole chain. Run.windows has its windows."]
            )
        found, protocol = setup.defect, PROTOCOLS[outcome.design.protocol]
        is_pure = not self.subsystem and outcome.data.num_steps == found.trajectory.num_steps
        statistics = protocol.statistics(
            outcome, group, mitigate, _ideal_states(found.trajectory) if is_pure else None
        )
        if self.subsystem:
            return self._beside(statistics, setup.ideal, [_NO_PROBES])
        probes = probe_statistics(outcome, found, mitigate)
        breaking, on_breaking = measured_breaking(outcome, self.symmetry, mitigate)
        notes = [*(probes.notes if probes else ()), *on_breaking]
        if probes is not None and probes.device_defect is None:
            cause = (
                "is out of reach"
                if probes.ideal is None
                else "cannot be told from a dead device's with these shots"
            )
            notes.append(
                f"The ideal output of the probes {cause}, so there is no device defect and no Ψ_device."
            )
        return replace(
            self._beside(statistics, setup.ideal, notes), probes=probes, measured_breaking=breaking
        )

    def _beside(self, statistics: SectorStatistics, ideal: Index, remarks: list[str]) -> Index:
        """The index of a run's own statistics, with its ideal where the two can be compared."""
        found, steps = self._setup.defect, len(statistics.populations.value)
        notes = [*found.notes, *self.simulation_notes, *remarks, *[TWIRLED] * self._has_folds]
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
        index = score(statistics, found.value, found.relative, notes)
        return replace(index, scoring=self.scoring, ideal=exact, partial=self._partial, ansatz=found)

    def compare(self, mitigate: bool = True, scoring: Scoring | None = None) -> Comparison:
        """The measured index beside the ideal one, with a verdict."""
        device = self.index(mitigate)
        device = device.rescore(scoring) if scoring else device
        return Comparison(device.ideal, device)

    def extrapolated(self) -> Index:
        """The index at no noise, for `Experiment(extrapolate=True)`.

        Where the noise is too strong for a field, that is `None`, and the `notes` say so.
        """
        if not self._has_folds:
            raise InputError(
                "This run has no folded circuits. Run Experiment(…, extrapolate=True) for those."
            )
        if not self._acquisition.complete:
            raise InputError("Extrapolation needs all of the run's shots. Collect the run, or resume it.")
        return self._extrapolated

    @property
    def _has_folds(self) -> bool:
        return self._acquisition.request.settings.get("extrapolate", False)

    @cached_property
    def _extrapolated(self) -> Index:
        if self._partial:  # An earlier analysis lacked shots that another process has fetched since.
            self._forget()
        acquisition, folded = self._acquisition, Run(self._acquisition, self._setup)
        folded._outcome = folded_outcome(self._outcome.design, acquisition.plan(), acquisition.shots())
        return extrapolated(self.index(), folded.index(), (self.data, folded.data))

    def predict(self) -> Prediction:
        """`Experiment.predict` for the run's own circuits and calibration, beside the measured index."""
        if self._imported:
            raise InputError("Imported data have no circuits to predict. Use Experiment.predict.")
        measured, setup = self.index(), replace(self._setup, scoring=self.scoring, title=self.title)
        return predict(setup, *self._acquisition.as_run()).beside(measured)

    def tiles(self, mitigate: bool = True, scoring: Scoring | None = None) -> Tiles:
        """A `Comparison` for each tile, with its `.qubits`, best first. An untiled run has one."""
        if self._imported:
            raise InputError(
                "Imported shots do not say which qubits they were read on, so they have no tiles."
            )
        each = (run.compare(mitigate, scoring) for run in self._by_tile)
        places = self._acquisition.tiles
        return Tiles(Tile(own.ideal, own.device, qubits) for own, qubits in zip(each, places, strict=True))

    @cached_property
    def _by_tile(self) -> list[Run]:
        """This run, as if each tile's shots were all that it had."""
        runs = [Run(self._acquisition, self._setup) for _ in self._outcome.by_tile]
        for run, outcome in zip(runs, self._outcome.by_tile, strict=True):
            run._outcome, run._partial = outcome, self._partial
        return runs

    def provenance(self) -> dict[str, Any]:
        """What was run where and when, as flat, printable values."""
        facts: dict[str, Any] = {"symmetry": repr(self.symmetry)}
        facts |= {"subsystem": list(self.subsystem)} if self.subsystem else {}
        facts |= {"windows": self._window_size} if self._window_size else {}
        if not self._imported and self._acquisition.rounds:
            facts |= {
                "protocol": self._acquisition.details()["design"]["protocol"],
                "shots_per_step": self._acquisition.request.settings["shots"],
            }
        return facts | self._acquisition.provenance()

    def summary(self, mitigate: bool = True, scoring: Scoring | None = None) -> RunSummary | Windows:
        """`compare`, or `windows` for a run that has them, with the title and provenance; it prints well."""
        if self._window_size:
            return self.windows(None, mitigate, scoring)
        facts = self.provenance()
        tiles = self.tiles(mitigate, scoring) if facts.get("tiles") and self.has_all_shots else None
        comparison, extrapolation = self.compare(mitigate, scoring), None
        if self._has_folds and mitigate and self._acquisition.complete:
            extrapolation = BesideExtrapolation(
                comparison, self.extrapolated().rescore(comparison.device.scoring)
            )
        return RunSummary(comparison, facts, self.title, tiles, extrapolation)

    def to_dict(self) -> dict[str, Any]:
        return self.summary().to_dict()

    def report(self, path: str | Path, comparison: Comparison | None = None) -> Path:
        """Write a self-contained HTML page, with its figures as PDF and its numbers as CSV beside it."""
        if comparison is None:
            return self.summary().report(path)
        return write_report(path, comparison, self.provenance(), self.title)

    def _frame_rows(self) -> Iterator[Row]:
        return self.summary()._frame_rows()

    def _blocks(self) -> Iterator[Block]:
        return self.summary()._blocks()


def _ideal_states(trajectory: Trajectory) -> Iterator[np.ndarray]:
    """A generator, so that no state is computed unless tomography asks for it."""
    yield from state_vectors(trajectory.segments)
