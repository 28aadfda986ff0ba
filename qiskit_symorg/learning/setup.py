"""Everything that defines a training run, checked, and what each of its updates evaluates."""

from __future__ import annotations

import logging
from dataclasses import asdict, dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from qiskit_symorg.core.errors import InputError, require_memory, whole_number
from qiskit_symorg.core.record import Record
from qiskit_symorg.core.seeds import stream
from qiskit_symorg.learning.exact import as_states
from qiskit_symorg.learning.losses import OWN, Derivatives, Loss, OwnLoss, missing_function
from qiskit_symorg.learning.model import LossChoice, Model, checked_model
from qiskit_symorg.learning.observables import output_range
from qiskit_symorg.learning.optimizers import OPTIMIZERS, SPSA, Optimizer

KIND = "training"
INITIAL_SPREAD = 0.1
MAX_EPOCHS = 10**7
_TARGET_MARGIN = 1.5
"""Noisy targets may lie somewhat beyond the outputs of a model that suits them."""

_logger = logging.getLogger(__name__)

Samples = tuple[np.ndarray, np.ndarray]
"""Checked inputs and their targets."""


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
    tangents: int = 0
    validation: Samples | None = None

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
        validation: Any,
        tangents: Any,
    ) -> Setup:
        """The setup of an exact run, or an error that names the first bad argument."""
        if not checked_model(model).num_circuit_weights or not model.lowered.angles:
            raise InputError("model has no parametrised gate in its ansatz. Give one with weights to train.")
        if not model.chain.rules:
            _logger.warning(
                "No weight of the ansatz can change the model's outputs, so none will be trained."
            )
        checked_optimizer(optimizer)
        if not isinstance(gradient, SPSA) and str(gradient) != "auto":
            raise InputError(f"gradient is {gradient!r}. Give 'auto' or SPSA(step).")
        named = model.checked_loss(loss)
        rows, wanted = model.samples(inputs, targets, named)
        setup = cls(
            model,
            rows,
            wanted,
            optimizer,
            whole_number("epochs", epochs, maximum=MAX_EPOCHS),
            None if initial is None else model.weight_row(initial, "initial"),
            named,
            gradient if isinstance(gradient, SPSA) else None,
            seed,
            tangents=0 if tangents is None else checked_tangents(tangents, model, optimizer),
            validation=checked_validation(validation, model, named),
        )
        if isinstance(named, OwnLoss):
            named.fingerprint(setup.targets)  # A faulty function fails here, before any device time.
        size = 48 * setup.updates * (model.num_weights + 1)
        require_memory(
            size, f"The history of {setup.updates:,} updates", "Use fewer epochs or a larger batch."
        )
        return setup

    @property
    def known_optimizer(self) -> Optimizer | None:
        """`optimizer`, unless the training was done elsewhere by a rule that was not given."""
        return self.optimizer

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
        if self.loss.name != "mse":
            return True
        middles, reaches = self.model.scale * np.transpose(
            [output_range(own) for own in self.model.observables]
        )
        gaps = self.targets.reshape(len(self.targets), -1) - middles
        needed = np.ptp(gaps, axis=0) / 2 if self.model.bias else np.abs(gaps).max(axis=0)
        return bool((needed <= _TARGET_MARGIN * np.abs(reaches)).all())

    def accuracy(self, outputs: np.ndarray, targets: np.ndarray) -> np.ndarray | None:
        """Of outputs on the training or the validation samples; `None` unless the targets are classes."""
        known = np.concatenate([self.targets, targets])
        return self.loss.accuracy(outputs, targets, known)

    def ends_epoch(self, update: int) -> bool:
        """Whether whole epochs, or all updates, come before this one."""
        return update % self.updates_per_epoch == 0 or update == self.updates

    @cached_property
    def exact_inputs(self) -> np.ndarray:
        return as_states(self.inputs)

    @cached_property
    def exact_validation_inputs(self) -> np.ndarray:
        assert self.validation is not None
        return as_states(self.validation[0])

    def first_weights(self) -> np.ndarray:
        if self.initial is not None:
            return self.initial
        drawn = stream(self.seed, "initial").normal(0, INITIAL_SPREAD, self.model.num_circuit_weights)
        return np.pad(drawn, (0, self.model.num_weights - len(drawn)))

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
        samples = self.exact_inputs[batch], self.targets[batch], self.loss
        points = self.points(update, weights)
        return self.combine(update, [self.model.exact.mean_loss(point, *samples, order) for point in points])

    def exact_loss(self, weights: np.ndarray) -> float:
        """The mean over all samples."""
        return float(self.exact_terms(self.updates, weights)[0])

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
        # Options that are not used leave no key, so a request keeps its hash.
        settings |= {"tangents": self.tangents} if self.tangents else {}
        if isinstance(self.loss, OwnLoss):
            settings["own_loss"] = self.loss.fingerprint(self.targets)
        request = Record(KIND, model.settings | settings, model.circuits, model.arrays)
        _store(request, "", (self.inputs, self.targets))
        if self.validation is not None:
            _store(request, "validation_", self.validation)
        if self.initial is not None:
            request.arrays["initial"] = self.initial
        return request

    @classmethod
    def from_request(cls, request: Record, seed: int, function: LossChoice | None = None) -> Setup:
        """Undo `to_request`, given the seed that the run folder keeps and any loss `function`."""
        settings, model, samples = request.settings, Model.from_request(request), _stored(request, "")
        loss = model.checked_loss(
            (function or missing_function) if settings["loss"] == OWN else settings["loss"]
        )
        if function is not None and not (
            model.checked_loss(function) == loss
            and (not isinstance(loss, OwnLoss) or loss.fingerprint(samples[1]) == settings["own_loss"])
        ):
            raise InputError("loss is not the one that this run was trained with. Give that one.")
        return cls(
            model,
            *samples,
            OPTIMIZERS[settings["optimizer"]](**settings["optimizer_settings"]),
            settings["epochs"],
            request.arrays.get("initial"),
            loss,
            settings["spsa_step"] and SPSA(settings["spsa_step"]),
            seed if settings["shots"] else settings["seed"],
            settings["shots"],
            settings["hessians"],
            settings.get("tangents", 0),
            _stored(request, "validation_") if "validation_targets" in request.arrays else None,
        )


def checked_optimizer(optimizer: Any) -> Optimizer:
    if not isinstance(optimizer, Optimizer):
        raise InputError(f"optimizer is {optimizer!r}. Give SGD(rate) or Adam(rate).")
    return optimizer


def checked_tangents(tangents: Any, model: Model, optimizer: Optimizer) -> int:
    """There are as many exponents as numbers in the optimiser's state, less those of idle weights."""
    return whole_number(
        "tangents", tangents, maximum=optimizer.start(np.zeros(model.with_exponents.sum())).size
    )


def checked_validation(validation: Any, model: Model, loss: Loss) -> Samples | None:
    if validation is None:
        return None
    if not isinstance(validation, tuple | list) or len(validation) != 2:
        raise InputError(f"validation is of type {type(validation).__name__}. Give (inputs, targets).")
    return model.samples(validation[0], validation[1], loss, "validation ")


def _store(request: Record, prefix: str, samples: Samples) -> None:
    inputs, request.arrays[f"{prefix}targets"] = samples
    if inputs.ndim > 1:
        request.arrays[f"{prefix}inputs"] = inputs
    else:
        request.circuits.update({f"{prefix}input_{at}": circuit for at, circuit in enumerate(inputs)})


def _stored(request: Record, prefix: str) -> Samples:
    targets, inputs = request.arrays[f"{prefix}targets"], request.arrays.get(f"{prefix}inputs")
    if inputs is None:
        inputs = np.fromiter((request.circuits[f"{prefix}input_{at}"] for at in range(len(targets))), object)
    return inputs, targets


@lru_cache(maxsize=1)
def _shuffled(seed: int, epoch: int, count: int) -> np.ndarray:
    return stream(seed, "batches", epoch).permutation(count)
