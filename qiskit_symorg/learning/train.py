"""Train a model, exactly or on a backend, and say beforehand what that will cost."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from qiskit.providers import BackendV2

from qiskit_symorg.compiling.execution import Execution, checked_execution
from qiskit_symorg.core.errors import InputError, checked_path, require_memory, whole_number
from qiskit_symorg.core.record import Record
from qiskit_symorg.core.seeds import draw_seed
from qiskit_symorg.jobs.acquisition import Acquisition
from qiskit_symorg.jobs.budget import Budget
from qiskit_symorg.jobs.cost import Cost
from qiskit_symorg.jobs.store.run_folder import is_run_folder
from qiskit_symorg.learning.model import LossChoice, Model
from qiskit_symorg.learning.on_backend import Rounds
from qiskit_symorg.learning.optimizers import SPSA, Optimizer
from qiskit_symorg.learning.result import Training
from qiskit_symorg.learning.scores import Progress
from qiskit_symorg.learning.setup import KIND, Setup

DEFAULT_SHOTS = 2000


def train(
    model: Model,
    inputs: Any,
    targets: Any,
    *,
    optimizer: Optimizer,
    epochs: int,
    initial: Any = None,
    loss: LossChoice = "mse",
    gradient: str | SPSA = "auto",
    seed: int | None = None,
    backend: BackendV2 | None = None,
    shots: int | None = None,
    hessians: bool = False,
    tangents: int | None = None,
    validation: tuple[Any, Any] | None = None,
    callback: Callable[[Progress], Any] | None = None,
    directory: str | Path | None = None,
    execution: Execution | None = None,
    budget: Budget | None = None,
) -> Training:
    """Lower the mean loss of `model` on the inputs.

    Args:
        model: What to train.
        inputs: As `Model` takes them.
        targets: One for each input; labels from 0 to 1 for cross-entropy. With several outputs, a row for
            each input, or its class.
        optimizer: `SGD` or `Adam`.
        epochs: Passes over the inputs.
        initial: The first weights. By default they are normal with σ = 0.1, and the bias is 0.
        loss: "mse", "cross-entropy", "hinge", or a function of predictions and targets that returns each
            sample's loss.
        gradient: "auto" for the adjoint method, or shift rules on a backend; or `SPSA(step)`.
        seed: For the first weights, the batches, SPSA and simulated shots.
        backend: Where to run each update's circuits. With none, training is exact.
        shots: For each circuit on a backend; 2,000 by default.
        hessians: Whether a backend also measures what `Training.lyapunov` needs. That takes a number of
            circuits that grows as the square of the gates.
        tangents: In place of that, how many of the largest exponents to measure. Each takes two more
            gradients an update.
        validation: Inputs and targets that are scored at the end of each epoch, and not trained on.
        callback: Called with a `Progress` after each update. If it returns `True`, the training stops there.
        directory: A run folder. The same call on the same folder carries on where it stopped.
        execution: How to run on the backend. Its `max_seconds` is for the whole training.
        budget: In place of that, one that the training shares with the measurement of its checkpoints.

    Raises:
        DivergenceError: If the weights run away. It holds the training so far.

    >>> import qiskit_symorg as so
    >>> model = so.Model(so.ansatzes.xy(2, 1), "IZ", so.ansatzes.ry_encoder(2))
    >>> inputs = [[0.5, 2.0], [2.5, 1.0]]
    >>> targets = model.predict([0.9, 0.0, 0.0], inputs)
    >>> training = so.train(model, inputs, targets, optimizer=so.SGD(0.5), epochs=100, seed=1)
    >>> print(training.weights.shape, training.final_loss.value < 1e-6)
    (101, 3) True
    """
    options = optimizer, epochs, initial, loss, gradient, draw_seed(seed), validation, tangents
    setup = Setup.checked(model, inputs, targets, *options)
    if callback is not None and not callable(callback):
        raise InputError(f"callback is of type {type(callback).__name__}. Give a function of one argument.")
    if backend is not None:
        training = _on_backend(
            _with_shots(setup, shots, hessians), backend, directory, execution, seed, budget
        )
    elif shots is not None or execution is not None:
        name = "execution" if shots is None else "shots"
        raise InputError(
            f"{name} was given with no backend. Give a backend, or leave it out to train exactly."
        )
    else:
        training = _exact(setup, directory, seed)
    training._send(callback)
    return training


def plan_training(
    model: Model,
    inputs: Any,
    targets: Any,
    *,
    optimizer: Optimizer,
    epochs: int,
    backend: BackendV2,
    initial: Any = None,
    loss: LossChoice = "mse",
    gradient: str | SPSA = "auto",
    seed: int | None = None,
    shots: int | None = None,
    hessians: bool = False,
    tangents: int | None = None,
    validation: tuple[Any, Any] | None = None,
    callback: Callable[[Progress], Any] | None = None,
    directory: str | Path | None = None,
    execution: Execution | None = None,
) -> Cost:
    """What the whole of `train` would take with these arguments. Nothing is sent.

    `directory` and `callback` are not used; they are taken so that one set of arguments serves both calls.
    """
    seed = draw_seed(0 if seed is None else seed)
    setup = Setup.checked(
        model, inputs, targets, optimizer, epochs, initial, loss, gradient, seed, validation, tangents
    )
    total = Rounds(_with_shots(setup, shots, hessians)).cost(backend, checked_execution(execution))
    note = f"The {setup.updates + 1:,} rounds run one after another, since each needs the last one's result."
    return replace(total, notes=(note, *total.notes))


def _with_shots(setup: Setup, shots: int | None, hessians: bool) -> Setup:
    count = DEFAULT_SHOTS if shots is None else whole_number("shots", shots, minimum=2)
    if setup.tangents and (hessians or setup.spsa):
        other = (
            "hessians=True measures every exponent"
            if hessians
            else "Under SPSA, hessians=True costs less than a tangent"
        )
        raise InputError(f"tangents is for shift rules without Hessians. {other}, so leave tangents out.")
    return replace(setup, shots=count, hessians=bool(hessians))


def _exact(setup: Setup, directory: str | Path | None, seed: int | None) -> Training:
    # Whatever cannot be simulated is refused before a folder is made.
    setup.model.exact.outputs(setup.first_weights(), setup.inputs[:1])
    if directory is None:
        return Training(Acquisition.without_backend(Record(KIND)), setup)
    if seed is None and is_run_folder(checked_path("directory", directory)):
        # The seed that was drawn is part of the stored request. Any other run has none, and is refused.
        setup = replace(setup, seed=Acquisition.open(directory).request.settings.get("seed") or 0)
    return Training(Acquisition.without_backend(setup.to_request(), directory), setup)


def _on_backend(
    setup: Setup,
    backend: BackendV2,
    directory: str | Path | None,
    execution: Execution | None,
    seed: int | None,
    budget: Budget | None,
) -> Training:
    execution = checked_execution(execution)
    rounds = Rounds(setup)
    first_round = rounds.plan(0, setup.first_weights(), rounds.first_frame())
    acquisition = Acquisition.begin(setup.to_request(), backend, directory, execution, seed, budget)
    if acquisition.directory is None:
        size = setup.updates * first_round.executions * -(-first_round.num_bits // 8)
        require_memory(size, "Keeping every shot of this training", "Give a directory, or use fewer shots.")
    setup = replace(setup, seed=acquisition.seed)
    device, budget = acquisition.submitter.device, acquisition.submitter.budget
    if device.charges and budget.max_seconds is not None:
        budget.require(Rounds(setup).cost(device, execution), "The whole training")
    return Training(acquisition, setup)
