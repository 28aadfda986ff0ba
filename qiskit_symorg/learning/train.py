"""Train a model, exactly or on a backend, and say beforehand what that will cost."""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from qiskit_symorg.compiling.execution import Execution, checked_execution
from qiskit_symorg.core.errors import InputError, checked_path, require_memory, whole_number
from qiskit_symorg.core.seeds import draw_seed
from qiskit_symorg.jobs.acquisition import Acquisition, store_request
from qiskit_symorg.jobs.budget import check_budget
from qiskit_symorg.jobs.cost import Cost
from qiskit_symorg.jobs.store.manifest import MANIFEST
from qiskit_symorg.learning.descent import DivergenceError, History, descend
from qiskit_symorg.learning.losses import Derivatives
from qiskit_symorg.learning.model import Model
from qiskit_symorg.learning.on_backend import Rounds
from qiskit_symorg.learning.optimizers import SPSA, Optimizer
from qiskit_symorg.learning.result import Training
from qiskit_symorg.learning.setup import Setup

if TYPE_CHECKING:
    from qiskit.providers import BackendV2

DEFAULT_SHOTS = 2000
_SECONDS_BETWEEN_SAVES = 10


def train(
    model: Model,
    inputs: Any,
    targets: Any,
    *,
    optimizer: Optimizer,
    epochs: int,
    initial: Any = None,
    loss: str = "mse",
    gradient: str | SPSA = "auto",
    seed: int | None = None,
    backend: BackendV2 | None = None,
    shots: int | None = None,
    hessians: bool = False,
    directory: str | Path | None = None,
    execution: Execution | None = None,
) -> Training:
    """Lower the mean loss of `model` on the inputs.

    Args:
        model: What to train.
        inputs: As `Model` takes them.
        targets: One for each input; labels from 0 to 1 for cross-entropy.
        optimizer: `SGD` or `Adam`.
        epochs: Passes over the inputs.
        initial: The first weights. By default they are normal with σ = 0.1, and the bias is 0.
        loss: "mse" or "cross-entropy".
        gradient: "auto" for the adjoint method, or shift rules on a backend; or `SPSA(step)`.
        seed: For the first weights, the batches, SPSA and simulated shots.
        backend: Where to run each update's circuits. With none, training is exact.
        shots: For each circuit on a backend; 2,000 by default.
        hessians: Whether a backend also measures what `Training.lyapunov` needs. That takes a number of
            circuits that grows as the square of the gates.
        directory: A run folder. The same call on the same folder carries on where it stopped.
        execution: How to run on the backend. Its `max_seconds` is for the whole training.

    Raises:
        DivergenceError: If the weights run away. It holds the training so far.
    """
    setup = Setup.checked(model, inputs, targets, optimizer, epochs, initial, loss, gradient, draw_seed(seed))
    if backend is not None:
        return _on_backend(_with_shots(setup, shots, hessians), backend, directory, execution, seed)
    if shots is not None or execution is not None:
        name = "execution" if shots is None else "shots"
        raise InputError(
            f"{name} was given with no backend. Give a backend, or leave it out to train exactly."
        )
    return _exactly(setup, directory, seed)


def plan_training(
    model: Model,
    inputs: Any,
    targets: Any,
    *,
    optimizer: Optimizer,
    epochs: int,
    backend: BackendV2,
    initial: Any = None,
    loss: str = "mse",
    gradient: str | SPSA = "auto",
    seed: int | None = None,
    shots: int | None = None,
    hessians: bool = False,
    directory: str | Path | None = None,
    execution: Execution | None = None,
) -> Cost:
    """What the whole of `train` would take with these arguments. Nothing is sent.

    `directory` is neither read nor written; it is taken so that one set of arguments serves both calls.
    """
    seed = draw_seed(0 if seed is None else seed)
    setup = Setup.checked(model, inputs, targets, optimizer, epochs, initial, loss, gradient, seed)
    total = Rounds(_with_shots(setup, shots, hessians)).cost(backend, checked_execution(execution))
    note = f"The {setup.updates + 1:,} rounds run one after another, since each needs the last one's result."
    return replace(total, notes=(note, *total.notes))


def _with_shots(setup: Setup, shots: int | None, hessians: bool) -> Setup:
    count = DEFAULT_SHOTS if shots is None else whole_number("shots", shots, minimum=2)
    return replace(setup, shots=count, hessians=bool(hessians))


def _exactly(setup: Setup, directory: str | Path | None, seed: int | None) -> Training:
    # Whatever cannot be simulated is refused before a folder is made.
    setup.model.outputs(setup.first_weights(), setup.inputs[:1], 0)
    acquisition = None
    if directory is not None:
        if seed is None and (checked_path("directory", directory) / MANIFEST).exists():
            # The seed that was drawn is part of the stored request. Any other run has none, and is refused.
            setup = replace(setup, seed=Acquisition.open(directory).request.settings.get("seed") or 0)
        acquisition = store_request(setup.to_request(), directory)
    folder = acquisition.directory if acquisition else None
    history, saved = History.start(setup, folder), time.monotonic()

    def terms(update: int, weights: np.ndarray) -> Derivatives:
        nonlocal saved
        if folder and time.monotonic() - saved > _SECONDS_BETWEEN_SAVES:
            history.save(folder)
            saved = time.monotonic()
        return setup.exact_terms(update, weights)

    try:
        return _finish(setup, history, terms, acquisition)
    finally:
        if folder:
            history.save(folder)


def _on_backend(
    setup: Setup,
    backend: BackendV2,
    directory: str | Path | None,
    execution: Execution | None,
    seed: int | None,
) -> Training:
    execution = checked_execution(execution)
    first_round = Rounds(setup).plan(0, setup.first_weights())
    acquisition = Acquisition.begin(setup.to_request(), backend, directory, execution, seed)
    if acquisition.directory is None:
        size = setup.updates * first_round.executions * -(-first_round.num_bits // 8)
        require_memory(size, "Keeping every shot of this training", "Give a directory, or use fewer shots.")
    setup = replace(setup, seed=acquisition.seed)
    rounds = Rounds(setup)
    check_budget(lambda: rounds.cost(backend, execution), backend, execution, "The whole training")

    def terms(update: int, weights: np.ndarray) -> Derivatives:
        shots = acquisition.measure(rounds.plan(update, weights), update)
        return [term[0] for term in rounds.terms(update, weights, shots)]

    return _finish(setup, History.start(setup), terms, acquisition)


def _finish(
    setup: Setup,
    history: History,
    terms: Callable[[int, np.ndarray], Derivatives],
    acquisition: Acquisition | None,
) -> Training:
    try:
        descend(setup, history, terms)
    except DivergenceError as error:
        error.training = Training(setup, history, acquisition)
        raise
    return Training(setup, history, acquisition)
