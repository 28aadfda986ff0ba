"""A training as a stored run, with the measurements of Ψ_G that it holds."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from qiskit.providers import BackendV2

from qiskit_symorg.compiling.execution import Execution, checked_execution
from qiskit_symorg.core.progress import progress
from qiskit_symorg.experiments.run import Run
from qiskit_symorg.index.scoring import Scoring
from qiskit_symorg.jobs.acquisition import folder_for
from qiskit_symorg.jobs.budget import Budget
from qiskit_symorg.jobs.cost import Cost
from qiskit_symorg.jobs.device import device_of
from qiskit_symorg.jobs.status import Status
from qiskit_symorg.jobs.stored_run import require_complete
from qiskit_symorg.learning.checkpoints import Checkpoint, experiments_at, measurement_name
from qiskit_symorg.learning.descent import DivergenceError, History, descend, descend_exactly
from qiskit_symorg.learning.losses import Derivatives
from qiskit_symorg.learning.path import TrainingPath
from qiskit_symorg.learning.report import Summary, loss_text
from qiskit_symorg.symmetries.base import Symmetry


class Training(TrainingPath):
    """What `train` returns. Only `resume` and `measure_index` run circuits on a backend."""

    _PART = Run

    def _send(self) -> None:
        setup, acquisition = self.setup, self._acquisition

        def from_shots(update: int, weights: np.ndarray) -> Derivatives:
            shots = acquisition.measure(self._rounds.plan(update, weights), update)
            return [term[0] for term in self._rounds.terms(update, weights, shots)]

        saved = History.stored(setup, self.directory) if self.directory and not self.measured else None
        history = saved or History.start(setup)
        try:
            if self.measured:
                with acquisition.submitter.budget:
                    descend(setup, history, from_shots)
            else:
                descend_exactly(setup, history, self.directory)
        except DivergenceError as error:
            error.training = self
            raise
        finally:
            self._forget()
            self._history, self._partial = history, len(history.losses) <= setup.updates

    def _with_unplanned(self, status: Status) -> Status:
        """An update has no jobs until those of the one before are back."""
        setup, rounds = self.setup, self._acquisition.rounds
        if rounds > setup.updates if self.measured else self.complete:
            return status
        reached = (max(rounds - 1, 0) if self.measured else self.updates) / setup.updates_per_epoch
        return replace(status, unplanned=(f"The training has reached epoch {reached:g} of {setup.epochs}.",))

    def measure_index(
        self,
        symmetry: Symmetry,
        backend: BackendV2,
        *,
        inputs: Any = None,
        checkpoints: int = 5,
        shots: int = 4000,
        execution: Execution | None = None,
        budget: Budget | None = None,
    ) -> list[Checkpoint]:
        """`index_history` on a backend, with `shots` for each input. The report then shows it.

        The runs are stored, and resumed, inside the training's folder. `execution.max_seconds` is for all
        checkpoints together, unless they share a `budget` with other work. `plan_index` gives their cost.
        """
        device, execution = device_of(backend), checked_execution(execution)
        weights, rows = self._checkpoints(checkpoints, inputs)
        experiments = experiments_at(self.model, weights, rows, symmetry, shots, self.setup.seed)
        name = measurement_name(symmetry, device, shots, rows)
        folder = folder_for(device, self.directory and self.directory / name)
        with budget or Budget(execution.max_seconds, folder) as budget:
            if device.charges and budget.max_seconds is not None:
                each = experiments[max(experiments)].plan(device, execution)
                budget.require(Cost.total([(each, len(experiments))]), "Measuring Ψ_G")
            runs = {
                f"{name}/update-{update}": Run.begin(
                    experiment, device, folder and folder / f"update-{update}", execution, budget
                )
                for update, experiment in experiments.items()
            }
            self._parts |= runs
            self._acquisition.hold(list(runs))
            self._acquisition.annotate(last_measured=list(runs))
            for run in progress(list(runs.values()), "Checkpoints"):
                run.resume().collect()
        require_complete(runs, folder)
        return self.measured_index()

    def measured_index(self) -> list[Checkpoint]:
        """What `measure_index` was last asked for, as far as it has its shots; also after `open`."""
        last = self._acquisition.annotations.get("last_measured")
        # Format version 1 did not record that, so there it is the one that was begun last.
        return self._measured_checkpoints(last or next(reversed(self._measurements().values()), []))

    def measurements(self) -> dict[str, list[Checkpoint]]:
        """Every measurement that `measure_index` has made, by the name of its folder."""
        return {name: self._measured_checkpoints(parts) for name, parts in self._measurements().items()}

    def _measurements(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for name in sorted(self.parts, key=lambda name: (self.parts[name].provenance()["started"], name)):
            found.setdefault(name.split("/")[1], []).append(name)
        return found

    def _measured_checkpoints(self, names: list[str]) -> list[Checkpoint]:
        parts = self.parts
        done = {
            int(name.rpartition("-")[2]): parts[name].compare()
            for name in names
            if name in parts and parts[name].has_all_shots
        }
        per_epoch = self.setup.updates_per_epoch
        return [
            Checkpoint(update / per_epoch, both.ideal, both.device) for update, both in sorted(done.items())
        ]

    def summary(self, symmetry: Symmetry | None = None, *, scoring: Scoring | None = None) -> Summary:
        """The loss, spectrum, chaos quantities and Ψ_G together; it prints well.

        The symmetry is by default the one last measured, or else U(1). `scoring` has the weights of Ψ_G.
        """
        return Summary(self, self.measured_index(), symmetry, scoring)

    def to_dict(self, symmetry: Symmetry | None = None) -> dict[str, Any]:
        """The history and its `summary`, ready for JSON."""
        return self.summary(symmetry).to_dict()

    def report(self, path: str | Path, symmetry: Symmetry | None = None, *, title: str | None = None) -> Path:
        """Write the `summary` as one HTML page, with a backend's run beside the ideal one."""
        return self.summary(symmetry).report(path, title)

    def __repr__(self) -> str:
        epochs = f"{self.epochs[-1]:g}" + ("" if self.complete else f" of {self.setup.epochs}")
        how = f"with {self.setup.shots:,} shots a circuit" if self.measured else "exact"
        final = "not measured yet" if self.final_loss is None else loss_text(self.final_loss)
        return (
            f"Training of {self.model}, {how}\n{epochs} epochs, {self.updates:,} updates, final loss {final}"
        )
