"""The training loop, and the history that it leaves."""

from __future__ import annotations

import io
import logging
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from qiskit_symorg.core.errors import InputError
from qiskit_symorg.core.progress import progress
from qiskit_symorg.jobs.store.durable import write_durably
from qiskit_symorg.jobs.store.run_folder import RunFolder
from qiskit_symorg.learning.losses import Derivatives, OwnLoss, missing_function
from qiskit_symorg.learning.setup import Setup
from qiskit_symorg.readers.arrays import read_arrays

HISTORY = "history.npz"
_SECONDS_BETWEEN_SAVES = 10
_RUNAWAY = 1e6
"""A run has diverged once a weight is this many times larger than 1, every target and every first weight."""

Stop = Callable[[int], bool]
"""Called once an update's loss is in the history, and says whether to stop before taking it."""

_logger = logging.getLogger(__name__)


class DivergenceError(InputError):
    """The weights ran away. `training` is a `Training` with the updates before that."""

    training: Any


@dataclass
class History:
    """The optimiser's states, and the batch loss and gradient found at each, as far as the run has come."""

    states: list[np.ndarray]
    gradients: list[np.ndarray] = field(default_factory=list)
    losses: list[float] = field(default_factory=list)

    @classmethod
    def start(cls, setup: Setup) -> History:
        return cls([setup.optimizer.start(setup.first_weights())])

    @classmethod
    def stored(cls, setup: Setup, directory: Path) -> History | None:
        """What an exact run saved in `directory`, or a new history if nothing. `None` if it is damaged."""
        if not (path := directory / HISTORY).exists():
            return cls.start(setup)
        try:
            arrays, _ = read_arrays(path, ["states", "gradients", "losses"])
            history = cls(**{name: list(array) for name, array in arrays.items()})
            if history._follows(setup):
                return history
        except (InputError, TypeError):
            pass
        _logger.warning("%s is damaged or belongs to another training, so it is made again.", path)
        return None

    def _follows(self, setup: Setup) -> bool:
        """Repeat the first and the last update. The archive's own CRC guards what lies between."""
        updates, first = len(self.gradients), History.start(setup).states[0]
        if not (len(self.states) == updates + 1 <= setup.updates + 1 and updates <= len(self.losses)):
            return False
        if self.states[0].shape != first.shape or not np.allclose(self.states[0], first):
            return False
        if isinstance(setup.loss, OwnLoss) and setup.loss.function is missing_function:
            return True
        for update in {0, updates - 1} if updates else ():
            loss, gradient = setup.exact_terms(update, self.states[update][0])
            state = setup.optimizer.update(self.states[update], self.gradients[update], update + 1)
            found = np.r_[loss, gradient, state.ravel()]
            saved = np.r_[self.losses[update], self.gradients[update], self.states[update + 1].ravel()]
            if not np.allclose(found, saved):
                return False
        return True

    def save(self, directory: Path) -> None:
        # An interruption can fall between the appends of one update.
        updates = len(self.states) - 1
        buffer = io.BytesIO()
        np.savez(buffer, states=self.states, gradients=self.gradients[:updates], losses=self.losses)
        with RunFolder.open(directory).locked():
            write_durably(directory / HISTORY, buffer.getvalue())


def descend_exactly(setup: Setup, history: History, directory: Path | None, stops: Stop | None) -> None:
    """`descend` with exact gradients, saving now and then and at the end, however that comes."""
    saved = time.monotonic()

    def terms(update: int, weights: np.ndarray) -> Derivatives:
        nonlocal saved
        if directory and time.monotonic() - saved > _SECONDS_BETWEEN_SAVES:
            history.save(directory)
            saved = time.monotonic()
        return setup.exact_terms(update, weights)

    try:
        descend(setup, history, terms, stops)
    finally:
        if directory:
            history.save(directory)


def descend(
    setup: Setup,
    history: History,
    terms: Callable[[int, np.ndarray], Derivatives | None],
    stops: Stop | None = None,
) -> None:
    """Extend `history` to the end of the run, or until `terms` has no loss and gradient for an update."""
    limit = _RUNAWAY * max(1.0, np.abs(setup.targets).max(), np.abs(history.states[0]).max())
    for update in progress(range(len(history.states) - 1, setup.updates + 1), "Training"):
        state = history.states[update]
        found = terms(update, state[0])
        if found is None:
            return
        history.losses[update:] = [float(found[0])]
        if (stops is not None and stops(update)) or update == setup.updates:
            return
        with np.errstate(over="ignore", invalid="ignore"):
            state = setup.optimizer.update(state, found[1], update + 1)
        if problem := _problem(setup, update + 1, state[0], limit):
            raise DivergenceError(
                f"Training diverged in epoch {update // setup.updates_per_epoch + 1}: {problem}. "
                f"Lower the optimizer's rate, now {setup.optimizer.rate:g}. The updates before it "
                "are kept in this error's .training, and in the run folder if there is one."
            )
        history.gradients.append(found[1])
        history.states.append(state)


def _problem(setup: Setup, update: int, weights: np.ndarray, limit: float) -> str | None:
    worst = int(np.abs(weights).argmax())
    if not abs(weights[worst]) < limit:
        return f"{setup.model.parameter_names[worst]} reached {weights[worst]:.3g}"
    if setup.model.lowered.angles.nonlinear:
        try:
            setup.model.chain.angles(weights, setup.inputs[setup.batch(update)])
        except InputError as error:
            return str(error).partition(". ")[0]
    return None
