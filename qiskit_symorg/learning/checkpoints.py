"""Ψ_G at checkpoints of a training run: one experiment for each, over a few inputs."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from qiskit.providers import BackendV2

from qiskit_symorg.circuits.trajectory import Trajectory
from qiskit_symorg.compiling.execution import Execution, checked_execution
from qiskit_symorg.core.errors import whole_number
from qiskit_symorg.core.fingerprint import digest, request_parts
from qiskit_symorg.core.record import Record
from qiskit_symorg.core.result import Block, Result, Row, labelled
from qiskit_symorg.core.seeds import child_seed, stream
from qiskit_symorg.core.text import Numbers, printable
from qiskit_symorg.experiments.experiment import Experiment
from qiskit_symorg.experiments.run import Run
from qiskit_symorg.index.comparison import Comparison
from qiskit_symorg.index.index import Index
from qiskit_symorg.index.scoring import Scoring
from qiskit_symorg.jobs.cost import Cost
from qiskit_symorg.jobs.device import Device
from qiskit_symorg.jobs.store.run_folder import is_run_folder
from qiskit_symorg.learning.model import Model, checked_model
from qiskit_symorg.symmetries.base import Symmetry

MEASURED_INPUTS = 12
"""Each input is a step with shots of its own. Ugail and Howard take this many at each checkpoint."""


@dataclass(frozen=True, eq=False)
class Checkpoint(Result):
    """The index over some inputs at one epoch's weights: exact, and measured if it was."""

    epoch: float
    ideal: Index | None
    device: Index | None = None

    def rescore(self, scoring: Scoring) -> Checkpoint:
        """The same under other weights."""
        ideal, device = (index and index.rescore(scoring) for index in (self.ideal, self.device))
        return Checkpoint(self.epoch, ideal, device)

    def to_dict(self) -> dict[str, Any]:
        sides = {"ideal": self.ideal, "device": self.device}
        return {"epoch": self.epoch} | {name: index and index.to_dict() for name, index in sides.items()}

    @property
    def _result(self) -> Result:
        result = Comparison(self.ideal, self.device) if self.device else self.ideal
        assert result is not None
        return result

    def _frame_rows(self) -> Iterator[Row]:
        return labelled(self._result, epoch=self.epoch)

    def _blocks(self) -> Iterator[Block]:
        yield f"Epoch {self.epoch:g}"
        yield from self._result._blocks()

    def __repr__(self) -> str:
        device = f", device Ψ_G {self.device.psi}, Ψ_device {self.device.psi_device}" if self.device else ""
        return printable(
            f"Checkpoint(epoch {self.epoch:g}: ideal Ψ_G {self.ideal and self.ideal.psi}{device})"
        )


class Checkpoints(Result, list[Checkpoint]):
    """The checkpoints of one training, in the order of their epochs."""

    def _frame_rows(self) -> Iterator[Row]:
        return (row for point in self for row in point._frame_rows())

    def _blocks(self) -> Iterator[Block]:
        columns: dict[str, list[Any]] = {
            "Epoch": [f"{point.epoch:g}" for point in self],
            "Ψ_device": [point.device and point.device.psi_device for point in self],
            "Ψ_G": [point.device and point.device.shown("psi") for point in self],
            "Ideal Ψ_G": [point.ideal and point.ideal.shown("psi") for point in self],
        }
        yield Numbers.of_columns(columns) if self else "No checkpoint has been measured."


def spaced_updates(updates: int, per_epoch: int, checkpoints: int) -> list[int]:
    """Up to that many ends of epochs, evenly spaced from the start, and always the last update."""
    epochs = -(-updates // per_epoch)
    count = min(whole_number("checkpoints", checkpoints), epochs + 1)
    ends = np.linspace(epochs, 0, count)[::-1].round().astype(int) * per_epoch
    return np.minimum(ends, updates).tolist()


def spread_samples(targets: np.ndarray) -> np.ndarray:
    """`MEASURED_INPUTS` positions, evenly spaced in order of target, so that each class has its share.

    Data sets often come sorted by class or in a repeating order, so ties are broken by a fixed shuffle.
    """
    count = min(len(targets), MEASURED_INPUTS)
    keys = [stream(0, "inputs").permutation(len(targets)), *targets.reshape(len(targets), -1).T]
    return np.sort(np.lexsort(keys)[(2 * np.arange(count) + 1) * len(targets) // (2 * count)])


def at_weights(model: Model, weights: np.ndarray, inputs: np.ndarray) -> Trajectory:
    """One step for each input."""
    return Trajectory.from_segments(model.grid(weights[None], inputs))


def plan_index(
    model: Model,
    inputs: Any,
    symmetry: Symmetry,
    backend: BackendV2,
    *,
    checkpoints: int = 5,
    shots: int = 4000,
    execution: Execution | None = None,
    subsystem: Sequence[int] | None = None,
) -> Cost:
    """What `Training.measure_index` would take by default, for a training on `inputs`. Nothing is sent."""
    rows = checked_model(model).template.input_rows(inputs)[:MEASURED_INPUTS]
    trajectory = at_weights(model, np.ones(model.num_weights), rows)
    experiment = Experiment(trajectory, symmetry, subsystem=subsystem, shots=shots, seed=0)
    count, execution = whole_number("checkpoints", checkpoints), checked_execution(execution)
    return Cost.total([(experiment.plan(backend, execution), count)]).against(execution.max_seconds)


def experiments_at(
    model: Model,
    weights: dict[int, np.ndarray],
    inputs: np.ndarray,
    symmetry: Symmetry,
    shots: int,
    seed: int,
    subsystem: Sequence[int] | None = None,
) -> dict[int, Experiment]:
    """An experiment at each update's weights."""
    return {
        update: Experiment(
            at_weights(model, row, inputs),
            symmetry,
            subsystem=subsystem,
            shots=shots,
            seed=child_seed(seed, "index", update),
        )
        for update, row in weights.items()
    }


def as_begun(experiment: Experiment, folder: Path | None) -> Experiment:
    """With the weights that the run in `folder` was begun with, if those differ by rounding alone.

    A training's weights are worked out from its shots, so their last bits depend on the machine.
    """
    if folder is None or not is_run_folder(folder) or (stored := Run.open(folder).trajectory) is None:
        return experiment
    old, new = (own.segments[0].weights for own in (stored, experiment.trajectory))
    is_same = old.shape == new.shape and np.allclose(old, new, rtol=1e-9, atol=1e-9)
    return replace(experiment, trajectory=stored) if is_same else experiment


def measurement_name(
    symmetry: Symmetry, device: Device, shots: int, inputs: np.ndarray, subsystem: Sequence[int] | None = None
) -> str:
    """Each distinct request gets a folder of its own, within the training's."""
    circuits = (
        Record("inputs", circuits={str(at): own for at, own in enumerate(inputs)})
        if inputs.ndim == 1
        else None
    )
    rows = inputs.view(float).tolist() if circuits is None else request_parts(circuits)
    return "index/" + digest([symmetry.to_dict(), device.identity, shots, rows, *(subsystem or ())])[:8]
