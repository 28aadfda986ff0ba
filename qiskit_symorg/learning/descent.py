"""The training loop, and the history that it leaves."""

from __future__ import annotations

import io
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from qiskit_symorg.core.errors import InputError
from qiskit_symorg.core.progress import progress
from qiskit_symorg.jobs.store.durable import write_durably
from qiskit_symorg.jobs.store.run_folder import RunFolder
from qiskit_symorg.learning.losses import Derivatives
from qiskit_symorg.learning.setup import Setup
from qiskit_symorg.readers.arrays import read_arrays

if TYPE_CHECKING:
    from qiskit_symorg.learning.result import Training

HISTORY = "history.npz"
_RUNAWAY = 1e6
"""A run has diverged once a weight is this many times larger than 1, every target and every first weight."""


class DivergenceError(InputError):
    """The weights ran away. `training` holds the updates before that."""

    training: Training


@dataclass
class History:
    """The optimiser's states, and the batch loss and gradient found at each, as far as the run has come."""

    states: list[np.ndarray]
    gradients: list[np.ndarray] = field(default_factory=list)
    losses: list[float] = field(default_factory=list)

    @classmethod
    def start(cls, setup: Setup, directory: Path | None = None) -> History:
        """The history that an exact run saved in `directory`, or else a new one."""
        if directory is None or not (directory / HISTORY).exists():
            return cls([setup.optimizer.start(setup.first_weights())])
        arrays, _ = read_arrays(directory / HISTORY, ["states", "gradients", "losses"])
        return cls(**{name: list(array) for name, array in arrays.items()})

    def save(self, directory: Path) -> None:
        # An interruption can fall between the appends of one update.
        updates = len(self.states) - 1
        buffer = io.BytesIO()
        np.savez(buffer, states=self.states, gradients=self.gradients[:updates], losses=self.losses)
        with RunFolder.open(directory).locked():
            write_durably(directory / HISTORY, buffer.getvalue())


def descend(setup: Setup, history: History, terms: Callable[[int, np.ndarray], Derivatives | None]) -> None:
    """Extend `history` to the end of the run, or until `terms` has no loss and gradient for an update."""
    limit = _RUNAWAY * max(1.0, np.abs(setup.targets).max(), np.abs(history.states[0]).max())
    for update in progress(range(len(history.states) - 1, setup.updates + 1), "Training"):
        state = history.states[update]
        found = terms(update, state[0])
        if found is None:
            return
        history.losses[update:] = [float(found[0])]
        if update == setup.updates:
            return
        with np.errstate(over="ignore", invalid="ignore"):
            state = setup.optimizer.update(state, found[1], update + 1)
        if problem := _problem(setup, state[0], limit):
            raise DivergenceError(
                f"Training diverged in epoch {update // setup.updates_per_epoch + 1}: {problem}. "
                f"Lower the optimizer's rate, now {setup.optimizer.rate:g}. The updates before it "
                "are kept in this error's .training, and in the run folder if there is one."
            )
        history.gradients.append(found[1])
        history.states.append(state)


def _problem(setup: Setup, weights: np.ndarray, limit: float) -> str | None:
    worst = int(np.abs(weights).argmax())
    if not abs(weights[worst]) < limit:
        return f"{setup.model.parameter_names[worst]} reached {weights[worst]:.3g}"
    if setup.model.lowered.angles.nonlinear:
        try:
            setup.model.angles(weights[None])
        except InputError as error:
            return str(error).partition(". ")[0]
    return None
