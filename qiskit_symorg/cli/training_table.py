"""The [training] table, planned and run."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from qiskit import QuantumCircuit

import qiskit_symorg as so
from qiskit_symorg.cli.console import confirm_spending, tell, tell_unused
from qiskit_symorg.cli.experiment_file import TrainingTable
from qiskit_symorg.cli.request import FileRequest
from qiskit_symorg.cli.results import show_result, tell_gaps
from qiskit_symorg.core.errors import InputError, suggest, whole_number


class TrainingRequest:
    """A training, followed on a backend by the measurement of Ψ_G at its checkpoints."""

    def __init__(self, request: FileRequest) -> None:
        table = request.spec.training
        if table is None or "ansatz" not in request.circuits:
            raise InputError(f"{request.path} needs an ansatz and a [training] table. Add what is missing.")
        self._request, self._table = request, table
        trajectory = request.spec.trajectory.model_dump(
            include={"grid", "reference_weights"}, exclude_defaults=True
        )
        tell_unused("a training", request.spec.measurement.for_experiments() | trajectory)
        ansatz, encoder = request.circuits["ansatz"], request.circuits.get("encoder")
        self.model = so.Model(
            ansatz,
            table.observable,
            encoder,
            **table.given("scale", "bias", "probabilities"),
            **request.spec.trajectory.given("input_params"),
        )
        self._symmetry = request.symmetry(self.model.num_qubits) if request.spec.symmetry else None
        self._subsystem = request.spec.measurement.subsystem
        if self._subsystem is not None:  # Refused now, and not after the training.
            idle = so.Trajectory(QuantumCircuit(self.model.num_qubits))
            so.ideal(idle, request.symmetry(self.model.num_qubits), subsystem=self._subsystem)
        self._scoring = so.Scoring(**request.spec.scoring.given())
        self._data = (self.model, request.values.get("inputs"), request.values["targets"])
        self._options: dict[str, Any] = table.given("epochs", "loss", "tangents")
        self._options |= request.spec.measurement.given("seed")
        self._options |= {
            "optimizer": _optimizer(table),
            "gradient": _gradient(table),
            "initial": self._initial(),
        }
        if table.validation:
            self._options["validation"] = request.values["validation"], request.values["validation_targets"]
        self._index_options = {
            "checkpoints": whole_number("checkpoints", table.checkpoints, minimum=0),
            **request.spec.measurement.given("shots", "subsystem"),
        }
        if table.history is not None:
            self._check_history()
        elif request.is_exact:
            tell_unused("an exact training, which has no backend", table.given("shots"))
        else:
            self._options |= table.given("shots", "hessians") | {"backend": request.backend}

    def _check_history(self) -> None:
        request, table = self._request, self._table
        if not request.is_exact:
            raise InputError(
                "A history was trained elsewhere and is analysed exactly. Leave out the backend."
            )
        if table.batch is not None:
            raise InputError(
                "A history does not say which samples each batch held. Leave out batch and rate, which only "
                "the Lyapunov exponents need, or give the batches to Training.from_history in Python."
            )
        unused = table.given("epochs", "tangents", "shots", "hessians")
        tell_unused("a history", unused | request.spec.trajectory.given("weights"))

    def _from_history(self, name: str, folder: Path) -> so.Training:
        if so.is_run_folder(folder):
            raise InputError(f"{folder} holds a run, whose report would be replaced. Give --out another.")
        weights = self._request.weight_rows(name, self.model.parameter_names)
        options = {
            key: self._options[key] for key in self._options.keys() & {"optimizer", "loss", "validation"}
        }
        return so.Training.from_history(self.model, weights, *self._data[1:], **options)

    def _initial(self) -> list[float] | None:
        weights = self._request.values.get("weights")
        if weights is None:
            return None
        if weights.size != self.model.num_circuit_weights:
            raise InputError(f"weights has shape {weights.shape}. To start a training, give one row or none.")
        return [*weights.ravel(), *[0.0] * (self.model.num_weights - weights.size)]

    def cost(self) -> so.Cost:
        request = self._request
        if request.is_exact:
            raise InputError("An exact training uses no device. Give --backend to see what one would take.")
        parts = [so.plan_training(*self._data, **self._options, execution=request.execution)]
        if self._symmetry and self._table.checkpoints:
            arguments = (*self._data[:2], self._symmetry, request.backend)
            parts.append(so.plan_index(*arguments, **self._index_options, execution=request.execution))
        return so.Cost.total([(part, 1) for part in parts]).against(request.execution.max_seconds)

    def run(self, out: Path | None, execution: so.Execution, as_json: bool, yes: bool) -> None:
        request, folder = self._request, self._request.folder(out)
        with so.Budget(execution.max_seconds, folder) as budget:
            if not request.is_exact and request.device.charges:
                cost = request.billed(self.cost(), folder)
                budget.require(cost, "The training with its checkpoints")
                confirm_spending(repr(cost), request.backend.name, yes)
            running: dict[str, Any] = {} if request.is_exact else {"execution": execution, "budget": budget}
            if self._table.history is None:
                tell(f"Training in {folder}")
                training = so.train(*self._data, **self._options | running, directory=folder)
            else:
                training = self._from_history(self._table.history, folder)
            if self._symmetry:
                training.symmetry, training.subsystem = self._symmetry, self._subsystem
            if running and self._symmetry and self._table.checkpoints:
                training.measure_index(self._symmetry, request.backend, **self._index_options, **running)
        tell_gaps(training)
        show_result(
            training.summary(self._symmetry, scoring=self._scoring), as_json, folder, title=request.spec.title
        )


def _optimizer(table: TrainingTable) -> so.SGD | so.Adam | None:
    if table.rate is None:  # as a history may be
        return None
    options = table.given("rate", "batch", "beta1", "beta2", "epsilon")
    if table.optimizer == "adam":
        return so.Adam(**options)
    if table.optimizer != "sgd":
        raise InputError(f"optimizer is {table.optimizer!r}. {suggest(table.optimizer, ['sgd', 'adam'])}")
    if extra := options.keys() - {"rate", "batch"}:
        raise InputError(f'{min(extra)} is an option of Adam. Set optimizer = "adam", or remove it.')
    return so.SGD(**options)


def _gradient(table: TrainingTable) -> str | so.SPSA:
    if table.gradient == "spsa":
        return so.SPSA(**table.given("step"))
    if table.gradient != "auto":
        raise InputError(f"gradient is {table.gradient!r}. {suggest(table.gradient, ['auto', 'spsa'])}")
    if table.step is not None:
        raise InputError('step is an option of SPSA. Set gradient = "spsa", or remove it.')
    return table.gradient
