"""The [training] table, planned and run."""

from pathlib import Path
from typing import Any

from qiskit_symorg.backends.kinds import is_ibm
from qiskit_symorg.cli.console import confirm_spending, tell, tell_unused
from qiskit_symorg.cli.experiment_file import TrainingTable
from qiskit_symorg.cli.request import Job
from qiskit_symorg.cli.results import show_training
from qiskit_symorg.compiling.execution import Execution
from qiskit_symorg.core.errors import InputError, suggest, whole_number
from qiskit_symorg.index.scoring import Scoring
from qiskit_symorg.jobs.budget import check_budget, total_cost
from qiskit_symorg.jobs.cost import Cost
from qiskit_symorg.learning.checkpoints import plan_index
from qiskit_symorg.learning.model import Model
from qiskit_symorg.learning.optimizers import SGD, SPSA, Adam, Optimizer
from qiskit_symorg.learning.train import plan_training, train


class TrainingJob:
    """A training, followed on a backend by the measurement of Ψ_G at its checkpoints."""

    def __init__(self, job: Job) -> None:
        table = job.spec.training
        if table is None or "ansatz" not in job.circuits:
            raise InputError(f"{job.path} needs an ansatz and a [training] table. Add what is missing.")
        self._job, self._table = job, table
        trajectory = job.spec.trajectory.model_dump(
            include={"grid", "reference_weights"}, exclude_defaults=True
        )
        tell_unused("a training", job.spec.measurement.for_experiments() | trajectory)
        ansatz, encoder = job.circuits["ansatz"], job.circuits.get("encoder")
        self._model = Model(ansatz, table.observable, encoder, **table.given("scale", "bias"))
        self._symmetry = job.symmetry(self._model.num_qubits) if job.spec.symmetry else None
        self._scoring = Scoring(**job.spec.scoring.given())
        self._data = (self._model, job.values.get("inputs"), job.values["targets"])
        self._options: dict[str, Any] = table.given("epochs", "loss") | job.spec.measurement.given("seed")
        self._options |= {
            "optimizer": _optimizer(table),
            "gradient": _gradient(table),
            "initial": self._initial(),
        }
        self._index_options = {
            "checkpoints": whole_number("checkpoints", table.checkpoints, minimum=0),
            **job.spec.measurement.given("shots"),
        }
        if job.is_exact:
            tell_unused("an exact training, which has no backend", table.given("shots"))
        else:
            self._options |= table.given("shots", "hessians") | {"backend": job.backend}

    def _initial(self) -> list[float] | None:
        weights = self._job.values.get("weights")
        if weights is None:
            return None
        if weights.size != self._job.circuits["ansatz"].num_parameters:
            raise InputError(f"weights has shape {weights.shape}. To start a training, give one row or none.")
        return [*weights.ravel(), *[0.0] * bool(self._table.bias)]

    def cost(self) -> Cost:
        job = self._job
        if job.is_exact:
            raise InputError("An exact training uses no device. Give --backend to see what one would take.")
        parts = [plan_training(*self._data, **self._options, execution=job.execution)]
        if self._symmetry and self._table.checkpoints:
            arguments = (*self._data[:2], self._symmetry, job.backend)
            parts.append(plan_index(*arguments, **self._index_options, execution=job.execution))
        return total_cost([(part, 1) for part in parts], job.execution)

    def run(self, out: Path | None, execution: Execution, as_json: bool, yes: bool) -> None:
        job, folder = self._job, self._job.folder(out)
        if not job.is_exact and is_ibm(job.backend):
            cost = self.cost()
            check_budget(lambda: cost, job.backend, execution, "The training with its checkpoints")
            confirm_spending(repr(cost), job.backend.name, yes)
        tell(f"Training in {folder}")
        training = train(
            *self._data, **self._options, directory=folder, execution=None if job.is_exact else execution
        )
        if not job.is_exact and self._symmetry and self._table.checkpoints:
            training.measure_index(self._symmetry, job.backend, **self._index_options, execution=execution)
        show_training(training, folder, as_json, self._symmetry, job.spec.title, scoring=self._scoring)


def _optimizer(table: TrainingTable) -> Optimizer:
    options = table.given("rate", "batch", "beta1", "beta2", "epsilon")
    if table.optimizer == "adam":
        return Adam(**options)
    if table.optimizer != "sgd":
        raise InputError(f"optimizer is {table.optimizer!r}. {suggest(table.optimizer, ['sgd', 'adam'])}")
    if extra := options.keys() - {"rate", "batch"}:
        raise InputError(f'{min(extra)} is an option of Adam. Set optimizer = "adam", or remove it.')
    return SGD(**options)


def _gradient(table: TrainingTable) -> str | SPSA:
    if table.gradient == "spsa":
        return SPSA(**table.given("step"))
    if table.gradient != "auto":
        raise InputError(f"gradient is {table.gradient!r}. {suggest(table.gradient, ['auto', 'spsa'])}")
    if table.step is not None:
        raise InputError('step is an option of SPSA. Set gradient = "spsa", or remove it.')
    return table.gradient
