"""Ψ_G at checkpoints of a training run: one experiment for each, over a few inputs."""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from qiskit_symorg.backends.kinds import checked_backend
from qiskit_symorg.backends.load import backend_identity
from qiskit_symorg.circuits.trajectory import Trajectory
from qiskit_symorg.compiling.execution import Execution, checked_execution
from qiskit_symorg.core.errors import InputError, whole_number
from qiskit_symorg.core.fingerprint import digest
from qiskit_symorg.core.progress import progress
from qiskit_symorg.core.seeds import child_seed
from qiskit_symorg.experiments.experiment import Experiment
from qiskit_symorg.experiments.run import Run
from qiskit_symorg.index.index import Index
from qiskit_symorg.index.scoring import Scoring
from qiskit_symorg.jobs.acquisition import Acquisition
from qiskit_symorg.jobs.budget import check_budget, total_cost
from qiskit_symorg.jobs.cost import Cost
from qiskit_symorg.jobs.store.manifest import MANIFEST
from qiskit_symorg.learning.model import Model
from qiskit_symorg.symmetries.base import Symmetry

if TYPE_CHECKING:
    from qiskit.providers import BackendV2

DEFAULT_INPUTS = 12
_FOLDER = "index"


@dataclass(frozen=True, eq=False)
class Checkpoint:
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

    def __repr__(self) -> str:
        device = f", device Ψ_G {self.device.psi}, Ψ_device {self.device.psi_device}" if self.device else ""
        return f"Checkpoint(epoch {self.epoch:g}: ideal Ψ_G {self.ideal and self.ideal.psi}{device})"


def spaced_updates(updates: int, per_epoch: int, checkpoints: int) -> list[int]:
    """Up to that many ends of epochs, evenly spaced from the start, and always the last update."""
    epochs = -(-updates // per_epoch)
    count = min(whole_number("checkpoints", checkpoints), epochs + 1)
    ends = np.linspace(epochs, 0, count)[::-1].round().astype(int) * per_epoch
    return np.minimum(ends, updates).tolist()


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
) -> Cost:
    """What `Training.measure_index` would take by default, for a training on `inputs`. Nothing is sent."""
    if not isinstance(model, Model):
        raise InputError(f"model is of type {type(model).__name__}. Give Model(ansatz, observable).")
    trajectory = at_weights(model, np.ones(model.num_weights), model.input_rows(inputs)[:DEFAULT_INPUTS])
    experiment = Experiment(trajectory, symmetry, shots=shots, seed=0)
    count = whole_number("checkpoints", checkpoints)
    return _cost(experiment, count, backend, checked_execution(execution))


def _cost(experiment: Experiment, times: int, backend: BackendV2, execution: Execution) -> Cost:
    return total_cost([(experiment.plan(backend, replace(execution, max_seconds=None)), times)], execution)


def measure(
    model: Model,
    weights: dict[int, np.ndarray],
    inputs: np.ndarray,
    symmetry: Symmetry,
    backend: BackendV2,
    shots: int,
    seed: int,
    directory: Path | None,
    execution: Execution | None,
) -> dict[int, Run]:
    """Run an experiment at each update's weights. Each distinct request gets a folder of its own."""
    backend, execution = checked_backend(backend), checked_execution(execution)
    experiments = {
        update: Experiment(
            at_weights(model, row, inputs), symmetry, shots=shots, seed=child_seed(seed, "index", update)
        )
        for update, row in weights.items()
    }
    last = experiments[max(experiments)]
    check_budget(
        lambda: _cost(last, len(experiments), backend, execution), backend, execution, "Measuring Ψ_G"
    )
    name = digest([symmetry.to_dict(), backend_identity(backend), shots, inputs.view(float).tolist()])[:8]
    folder = directory and directory / _FOLDER / name
    return {
        update: experiment.run(backend, folder and folder / f"update-{update}", execution)
        for update, experiment in progress(experiments.items(), "Checkpoints", len(experiments))
    }


def stored_runs(directory: Path) -> dict[int, Run]:
    """The checkpoints of the measurement that was written to last."""
    manifests = list(directory.glob(f"{_FOLDER}/*/update-*/{MANIFEST}"))
    if not manifests:
        return {}
    latest = max(manifests, key=lambda path: path.stat().st_mtime).parent.parent
    stored = {
        int(m.parent.name.removeprefix("update-")): m.parent for m in manifests if m.parents[1] == latest
    }
    acquisitions = {update: Acquisition.open(stored[update]) for update in sorted(stored)}
    return {update: Run(found) for update, found in acquisitions.items() if found.complete}
