"""Everything that defines a training run, checked, and what each of its updates evaluates."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from qiskit_symorg.core.errors import InputError, require_memory, whole_number
from qiskit_symorg.core.record import Record
from qiskit_symorg.core.seeds import stream
from qiskit_symorg.learning.losses import Derivatives, Loss, loss_named
from qiskit_symorg.learning.model import Model
from qiskit_symorg.learning.optimizers import OPTIMIZERS, SPSA, Optimizer

KIND = "training"
INITIAL_SPREAD = 0.1
MAX_EPOCHS = 10**7
_TARGET_MARGIN = 1.5
"""Noisy targets may lie somewhat beyond the outputs of a model that suits them."""


@dataclass(frozen=True, eq=False)
class Setup:
    """The arguments of `train`. Updates count from 0, and number `updates` only takes the final loss."""

    model: Model
    inputs: np.ndarray
    targets: np.ndarray
    optimizer: Optimizer
    epochs: int
    initial: np.ndarray | None
    loss: Loss
    spsa: SPSA | None
    seed: int
    shots: int | None = None
    hessians: bool = False

    @classmethod
    def checked(
        cls,
        model: Any,
        inputs: Any,
        targets: Any,
        optimizer: Any,
        epochs: Any,
        initial: Any,
        loss: Any,
        gradient: Any,
        seed: int,
    ) -> Setup:
        """The setup of an exact run, or an error that names the first bad argument."""
        if not isinstance(model, Model):
            raise InputError(f"model is of type {type(model).__name__}. Give Model(ansatz, observable).")
        if not model.shift_rules:
            raise InputError("model has no parametrised gate in its ansatz. Give one with weights to train.")
        if not isinstance(optimizer, Optimizer):
            raise InputError(f"optimizer is {optimizer!r}. Give SGD(rate) or Adam(rate).")
        if not isinstance(gradient, SPSA) and str(gradient) != "auto":
            raise InputError(f"gradient is {gradient!r}. Give 'auto' or SPSA(step).")
        named = loss_named(loss)
        setup = cls(
            model,
            *model.samples(inputs, targets, named),
            optimizer,
            whole_number("epochs", epochs, maximum=MAX_EPOCHS),
            None if initial is None else model.weight_row(initial, "initial"),
            named,
            gradient if isinstance(gradient, SPSA) else None,
            seed,
        )
        size = 48 * setup.updates * (model.num_weights + 1)
        require_memory(
            size, f"The history of {setup.updates:,} updates", "Use fewer epochs or a larger batch."
        )
        return setup

    @cached_property
    def batch_size(self) -> int:
        return min(self.optimizer.batch or len(self.targets), len(self.targets))

    @cached_property
    def updates_per_epoch(self) -> int:
        return -(-len(self.targets) // self.batch_size)

    @property
    def updates(self) -> int:
        return self.epochs * self.updates_per_epoch

    @property
    def targets_in_reach(self) -> bool:
        """False if a squared error asks for outputs well beyond a bound on the observable's values."""
        model, terms = self.model, self.model.observable
        constant = ~(terms.paulis.x | terms.paulis.z).any(axis=1)
        gaps = self.targets - model.scale * terms.coeffs[constant].real.sum()
        needed = np.ptp(gaps) / 2 if model.bias else np.abs(gaps).max()
        reach = abs(model.scale) * np.abs(terms.coeffs[~constant]).sum()
        return self.loss.name != "mse" or bool(needed <= _TARGET_MARGIN * reach)

    def first_weights(self) -> np.ndarray:
        if self.initial is not None:
            return self.initial
        drawn = stream(self.seed, "initial").normal(0, INITIAL_SPREAD, self.model.num_circuit_weights)
        return np.pad(drawn, (0, int(self.model.bias)))

    def batch(self, update: int) -> np.ndarray:
        """The samples of one update. An epoch's last batch takes those that remain."""
        if self.updates_per_epoch == 1 or update == self.updates:
            return np.arange(len(self.targets))
        epoch, position = divmod(update, self.updates_per_epoch)
        start = position * self.batch_size
        return _shuffled(self.seed, epoch, len(self.targets))[start : start + self.batch_size]

    def points(self, update: int, weights: np.ndarray) -> np.ndarray:
        """The rows of weights at which an update evaluates the loss."""
        if self.spsa is None or update == self.updates:
            return weights[None]
        return weights + np.outer([self.spsa.step, -self.spsa.step], self._signs(update))

    def order(self, update: int, curvature: bool) -> int:
        """How many derivatives of the loss it needs at each of them."""
        return 0 if update == self.updates else (self.spsa is None) + curvature

    def combine(self, update: int, at_points: list[Derivatives]) -> Derivatives:
        """The update's loss, the gradient that it follows and, with curvature, that gradient's Jacobian."""
        if self.spsa is None or update == self.updates:
            return at_points[0]
        ahead, behind = at_points
        direction = self._signs(update) / (2 * self.spsa.step)
        terms = [(ahead[0] + behind[0]) / 2, (ahead[0] - behind[0])[..., None] * direction]
        if len(ahead) > 1:
            terms.append(direction[:, None] * (ahead[1] - behind[1])[..., None, :])
        return terms

    def exact_terms(self, update: int, weights: np.ndarray, curvature: bool = False) -> Derivatives:
        """`combine`, from exact states."""
        batch, order = self.batch(update), self.order(update, curvature)
        samples = self.inputs[batch], self.targets[batch], self.loss
        points = self.points(update, weights)
        return self.combine(update, [self.model.mean_loss(point, *samples, order) for point in points])

    def _signs(self, update: int) -> np.ndarray:
        return 2.0 * stream(self.seed, "spsa", update).integers(2, size=self.model.num_weights) - 1

    def to_request(self) -> Record:
        """The stored form. On a backend the run folder keeps the seed itself."""
        model = self.model.to_request()
        settings = {
            "optimizer": type(self.optimizer).__name__,
            "optimizer_settings": asdict(self.optimizer),
            "epochs": self.epochs,
            "loss": self.loss.name,
            "spsa_step": self.spsa and self.spsa.step,
            "shots": self.shots,
            "hessians": self.hessians,
            "seed": None if self.shots else self.seed,
        }
        arrays = {"inputs": self.inputs, "targets": self.targets}
        if self.initial is not None:
            arrays["initial"] = self.initial
        return Record(KIND, model.settings | settings, model.circuits, model.arrays | arrays)

    @classmethod
    def from_request(cls, request: Record, seed: int) -> Setup:
        """Undo `to_request`, given the seed that the run folder keeps."""
        settings, arrays = request.settings, request.arrays
        return cls(
            Model.from_request(request),
            arrays["inputs"],
            arrays["targets"],
            OPTIMIZERS[settings["optimizer"]](**settings["optimizer_settings"]),
            settings["epochs"],
            arrays.get("initial"),
            loss_named(settings["loss"]),
            settings["spsa_step"] and SPSA(settings["spsa_step"]),
            seed if settings["shots"] else settings["seed"],
            settings["shots"],
            settings["hessians"],
        )


@lru_cache(maxsize=1)
def _shuffled(seed: int, epoch: int, count: int) -> np.ndarray:
    return stream(seed, "batches", epoch).permutation(count)
