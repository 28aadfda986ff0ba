"""A training as a stored run, with the measurements of Ψ_G that it holds."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from qiskit.providers import BackendV2

from qiskit_symorg.compiling.execution import Execution, checked_execution
from qiskit_symorg.core.errors import InputError
from qiskit_symorg.core.progress import progress
from qiskit_symorg.core.record import Record
from qiskit_symorg.core.result import Block, Row, labelled, rows_of
from qiskit_symorg.experiments.run import Run
from qiskit_symorg.index.scoring import Scoring
from qiskit_symorg.jobs.acquisition import Acquisition, folder_for
from qiskit_symorg.jobs.budget import Budget
from qiskit_symorg.jobs.cost import Cost
from qiskit_symorg.jobs.device import device_of
from qiskit_symorg.jobs.status import Status
from qiskit_symorg.jobs.stored_run import require_complete, run_labels
from qiskit_symorg.learning.checkpoints import (
    MEASURED_INPUTS,
    Checkpoint,
    Checkpoints,
    as_begun,
    experiments_at,
    measurement_name,
    spread_samples,
)
from qiskit_symorg.learning.descent import DivergenceError, History, descend, descend_exactly
from qiskit_symorg.learning.given import GivenSetup
from qiskit_symorg.learning.losses import Derivatives
from qiskit_symorg.learning.model import LossChoice, Model
from qiskit_symorg.learning.on_backend import Round
from qiskit_symorg.learning.optimizers import Optimizer
from qiskit_symorg.learning.path import TrainingPath
from qiskit_symorg.learning.report import Summary, loss_text
from qiskit_symorg.learning.scores import Progress
from qiskit_symorg.learning.setup import KIND, Setup
from qiskit_symorg.learning.tangents import Tangents
from qiskit_symorg.symmetries.base import Symmetry, checked_symmetry
from qiskit_symorg.symmetries.registry import symmetry_from_dict
from qiskit_symorg.symmetries.restriction import checked_subsystem

if TYPE_CHECKING:
    from qiskit_ibm_runtime import QiskitRuntimeService


class Training(TrainingPath):
    """What `train` returns. Only `resume` and `measure_index` run circuits on a backend."""

    _PART = Run

    @classmethod
    def open(
        cls,
        directory: str | Path,
        service: QiskitRuntimeService | None = None,
        *,
        loss: LossChoice | None = None,
    ) -> Self:
        """Open a training's folder. If it had a `loss` function of your own, give that again."""
        opened = super().open(directory, service)
        acquisition = opened._acquisition
        return (
            opened
            if loss is None
            else cls(acquisition, Setup.from_request(acquisition.request, acquisition.seed, loss))
        )

    @classmethod
    def from_history(
        cls,
        model: Model,
        weights: Any,
        inputs: Any,
        targets: Any,
        *,
        optimizer: Optimizer | None = None,
        batches: Any = None,
        loss: LossChoice = "mse",
        validation: tuple[Any, Any] | None = None,
    ) -> Self:
        """A training that was done elsewhere. Its losses and gradients are worked out exactly.

        Args:
            model: What was trained.
            weights: (updates + 1, weights): before the first update and after each.
            inputs: As for `train`, like `targets`, `loss` and `validation`.
            optimizer: `SGD` or `Adam`, if it was one of those. Only `lyapunov` needs it.
            batches: For each update, the positions of its samples. By default, all of them.

        >>> import qiskit_symorg as so
        >>> model = so.Model(so.ansatzes.ry_encoder(1), "Z")
        >>> so.Training.from_history(model, [[0.0], [0.9], [1.047]], None, [0.5]).losses.round(3).tolist()
        [0.25, 0.015, 0.0]
        """
        setup = GivenSetup.of(model, weights, inputs, targets, optimizer, batches, loss, validation)
        return cls(Acquisition.without_backend(Record(KIND)), setup)

    def _send(self, callback: Callable[[Progress], Any] | None = None) -> None:
        setup, acquisition = self.setup, self._acquisition
        saved = History.stored(setup, self.directory) if self.directory and not self.measured else None
        history = saved or History.start(setup)
        tangents, carried = Tangents(setup, history), list[np.ndarray]()

        def from_shots(update: int, weights: np.ndarray) -> Derivatives:
            frame = (
                np.linalg.qr(tangents.image(update - 1, *carried))[0]
                if carried
                else self._rounds.first_frame()
            )
            shots = acquisition.measure(
                self._rounds.plan(update, weights, frame), update, self._rounds.details(frame)
            )
            round = Round(update, weights, acquisition.details(update), shots)
            terms = [term[0] for term in self._rounds.terms(round)]
            if setup.tangents and update < setup.updates:
                carried[:] = round.frame, terms[2]
            return terms

        def stops(update: int) -> bool:
            if callback is None or not update:
                return False
            weights, validates = (
                history.states[update][0].copy(),
                setup.validation and setup.ends_epoch(update),
            )
            scores = (
                [None if part is None else part.value for part in self._score(update, weights, True)]
                if validates
                else []
            )
            answer = callback(
                Progress(update, update / setup.updates_per_epoch, weights, history.losses[update], *scores)
            )
            return isinstance(answer, bool | np.bool_) and bool(answer)

        try:
            if self.measured:
                with acquisition.submitter.budget:
                    descend(setup, history, from_shots, stops)
            else:
                descend_exactly(setup, history, self.directory, stops)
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
        subsystem: Sequence[int] | None = None,
    ) -> Checkpoints:
        """`index_history` on a backend, with `shots` for each input. The report then shows it.

        By default it takes 12 of the training's inputs, spread over their targets. With `subsystem`, only
        those qubits are read.
        The runs are stored, and resumed, inside the training's folder. `execution.max_seconds` is for all
        checkpoints together, unless they share a `budget` with other work. `plan_index` gives their cost.
        """
        device, execution = device_of(backend), checked_execution(execution)
        weights, rows = self._checkpoints(checkpoints, inputs)
        qubits = None if subsystem is None else list(checked_subsystem(subsystem, symmetry))
        if inputs is None:
            # Format version 1 took the first inputs, and a measurement that it began is carried on.
            begun = measurement_name(symmetry, device, shots, rows[:MEASURED_INPUTS], qubits)
            resumed = any(name.startswith(begun) for name in self._acquisition.parts)
            rows = rows[:MEASURED_INPUTS] if resumed else rows[spread_samples(self.setup.targets)]
        experiments = experiments_at(self.model, weights, rows, symmetry, shots, self.setup.seed, qubits)
        name = measurement_name(symmetry, device, shots, rows, qubits)
        folder = folder_for(device, self.directory and self.directory / name)
        with budget or Budget(execution.max_seconds, folder) as budget:
            if device.charges and budget.max_seconds is not None:
                each = experiments[max(experiments)].plan(device, execution)
                budget.require(Cost.total([(each, len(experiments))]), "Measuring Ψ_G")
            runs = {}
            for update, experiment in experiments.items():
                own = folder and folder / f"update-{update}"
                runs[f"{name}/update-{update}"] = Run.begin(
                    as_begun(experiment, own), device, own, execution, budget
                )
            self._parts |= runs
            self._acquisition.hold(list(runs))
            self._acquisition.annotate(
                last_measured=list(runs), symmetry=symmetry.to_dict(), subsystem=qubits
            )
            for run in progress(list(runs.values()), "Checkpoints"):
                run.resume().collect()
        require_complete(runs, folder)
        return self.measured_index()

    @property
    def symmetry(self) -> Symmetry | None:
        """The one last measured or assigned, which `summary` takes by default. The folder keeps it."""
        if stored := self._acquisition.annotations.get("symmetry"):
            return symmetry_from_dict(stored)
        measured = [point.device for point in self.measured_index() if point.device]
        return measured[0].statistics.symmetry if measured else None

    @symmetry.setter
    def symmetry(self, symmetry: Symmetry) -> None:
        checked_symmetry(symmetry, self.model.num_qubits, "the model")
        self._acquisition.annotate(symmetry=symmetry.to_dict())

    @property
    def subsystem(self) -> list[int] | None:
        """The qubits that `summary` scores, if not all: those last measured or assigned."""
        return self._acquisition.annotations.get("subsystem")

    @subsystem.setter
    def subsystem(self, subsystem: Sequence[int] | None) -> None:
        if subsystem is not None:
            if self.symmetry is None:
                raise InputError("A subsystem is scored under the training's symmetry. Assign that first.")
            subsystem = list(checked_subsystem(subsystem, self.symmetry))
        self._acquisition.annotate(subsystem=subsystem)

    def measured_index(self) -> Checkpoints:
        """What `measure_index` was last asked for, as far as it has its shots; also after `open`."""
        last = self._acquisition.annotations.get("last_measured")
        # Format version 1 did not record that, so there it is the one that was begun last.
        return self._measured_checkpoints(last or next(reversed(self._measurements().values()), []))

    def measurements(self) -> dict[str, Checkpoints]:
        """Every measurement that `measure_index` has made, by the name of its folder."""
        return {name: self._measured_checkpoints(parts) for name, parts in self._measurements().items()}

    def _measurements(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for name in sorted(self.parts, key=lambda name: (self.parts[name].provenance()["started"], name)):
            found.setdefault(name.split("/")[1], []).append(name)
        return found

    def _measured_checkpoints(self, names: list[str]) -> Checkpoints:
        parts = self.parts
        done = {
            int(name.rpartition("-")[2]): parts[name].compare()
            for name in names
            if name in parts and parts[name].has_all_shots
        }
        per_epoch = self.setup.updates_per_epoch
        return Checkpoints(
            Checkpoint(update / per_epoch, both.ideal, both.device) for update, both in sorted(done.items())
        )

    def summary(self, symmetry: Symmetry | None = None, *, scoring: Scoring | None = None) -> Summary:
        """The loss, spectrum, chaos quantities and Ψ_G together; it prints well.

        The symmetry is by default `self.symmetry`; with none there is no Ψ_G. It is that of `self.subsystem`.
        `scoring` has the weights of Ψ_G.
        """
        return Summary(self, self.measured_index(), symmetry or self.symmetry, scoring, self.subsystem)

    def to_dict(self, symmetry: Symmetry | None = None) -> dict[str, Any]:
        """The history and its `summary`, ready for JSON."""
        return self.summary(symmetry).to_dict()

    def report(self, path: str | Path, symmetry: Symmetry | None = None, *, title: str | None = None) -> Path:
        """Write the `summary` as one HTML page, with a backend's run beside the ideal one."""
        return self.summary(symmetry).report(path, title)

    def _frame_rows(self) -> Iterator[Row]:
        """The learning curves. The exponents and Ψ_G take work, and are in the frame of the `summary`."""
        labels = run_labels(self.provenance())
        for epoch, loss in zip(self.epochs, self.batch_losses, strict=True):
            yield from rows_of({"batch_loss": loss}, **labels, epoch=epoch)
        if self.validation:
            yield from labelled(self.validation, **labels)
        final = {"final_loss": self.final_loss, "accuracy": self.accuracy}
        yield from rows_of(final, **labels, epoch=self.epochs[-1])

    def _blocks(self) -> Iterator[Block]:
        epochs = f"{self.epochs[-1]:g}" + ("" if self.complete else f" of {self.setup.epochs}")
        how = f"with {self.setup.shots:,} shots a circuit" if self.measured else "exact"
        final = "not measured yet" if self.final_loss is None else loss_text(self.final_loss)
        yield (
            f"Training of {self.model}, {how}\n{epochs} epochs, {self.updates:,} updates, final loss {final}"
        )
