"""Loss functions, and the chain rule from a model's outputs to the loss of a batch.

Outputs have the shape (…, samples, outputs). Targets are (samples,) for one output, else (samples, outputs).
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from itertools import combinations_with_replacement
from typing import Any, NoReturn

import numpy as np
from scipy.special import expit, log_softmax

from qiskit_symorg.core.errors import InputError, finite_array, suggest

Derivatives = list[np.ndarray]
"""A quantity, then its gradient and its Hessian by the weights, as far as they were asked for."""
_Terms = tuple[np.ndarray, np.ndarray, np.ndarray]

OWN = "own"
_LEAST_PROBABILITY = 1e-10
"""It keeps ln f finite. qiskit-machine-learning clips at the same value."""
_SLOPE_STEP, _CURVATURE_STEP = 1e-6, 1e-4
"""Near ε^(1/3) and ε^(1/4) of double precision, where first and second central differences err least."""


def _diagonal(entries: np.ndarray) -> np.ndarray:
    return entries[..., None] * np.eye(entries.shape[-1])


def _squared_error(outputs: np.ndarray, targets: np.ndarray) -> _Terms:
    residuals, count = outputs - targets, outputs.shape[-1]
    return np.vecdot(residuals, residuals) / count, 2 / count * residuals, _squared_curvature(count)


@cache
def _squared_curvature(count: int) -> np.ndarray:
    return 2 / count * np.eye(count)


def _cross_entropy(logits: np.ndarray, targets: np.ndarray) -> _Terms:
    if logits.shape[-1] == 1:
        chances = expit(logits)
        losses = (np.logaddexp(0, logits) - targets * logits)[..., 0]
    else:
        logarithms = log_softmax(logits, axis=-1)
        chances, losses = np.exp(logarithms), -np.vecdot(targets, logarithms)
    return losses, chances - targets, _diagonal(chances) - chances[..., None] * chances[..., None, :]


def _cross_entropy_of_probabilities(outputs: np.ndarray, targets: np.ndarray) -> _Terms:
    chances = outputs.clip(_LEAST_PROBABILITY)
    return -np.vecdot(targets, np.log(chances)), -targets / chances, _diagonal(targets / chances**2)


def _hinge(outputs: np.ndarray, targets: np.ndarray) -> _Terms:
    """max(0, 1 − y f); for several outputs max(0, 1 − f_true + the largest other), as Crammer and Singer."""
    count, signs = outputs.shape[-1], targets
    if count > 1:
        signs = targets - np.eye(count)[np.where(targets > 0, -np.inf, outputs).argmax(axis=-1)]
    shortfalls = 1 - np.vecdot(signs, outputs)
    return shortfalls.clip(0), -signs * (shortfalls > 0)[..., None], np.zeros((count, count))


_NAMED = {"mse": _squared_error, "cross-entropy": _cross_entropy, "hinge": _hinge}


@dataclass(frozen=True)
class Loss:
    """A loss by name, for a model with `count` outputs, which may be `probabilities`."""

    name: str
    count: int
    probabilities: bool = False

    def terms(self, outputs: np.ndarray, targets: np.ndarray, order: int) -> _Terms:
        """Each sample's loss, and its first and second derivatives by the outputs, at least up to `order`."""
        formula = _cross_entropy_of_probabilities if self.takes_logarithm else _NAMED[self.name]
        return formula(outputs, targets.reshape(len(targets), -1))

    @property
    def least(self) -> float:
        """No mean loss can be lower."""
        return -np.inf if self.name == OWN else 0.0

    @property
    def takes_logarithm(self) -> bool:
        return self.probabilities and self.name == "cross-entropy"

    def mean(self, outputs: Derivatives, targets: np.ndarray) -> Derivatives:
        """L, ∇L = ⟨L′ ∇f⟩ and ∇²L = ⟨∇fᵀ L″ ∇f + L′ ∇²f⟩, as means over the samples."""
        losses, slopes, curvatures = self.terms(outputs[0], targets, len(outputs) - 1)
        sums = [losses.sum(axis=-1)]
        if len(outputs) > 1:
            sums.append(np.einsum("...sk,...skp->...p", slopes, outputs[1]))
        if len(outputs) > 2:
            bends = np.einsum("...sk,...skpq->...pq", slopes, outputs[2])
            sums.append(gauss_newton(outputs[1], curvatures) + bends)
        return [total / len(targets) for total in sums]

    def checked_targets(self, targets: Any, name: str = "targets") -> np.ndarray:
        """The targets, if they suit this loss. With several outputs, class labels become one-hot rows."""
        if self.count > 1:
            return self._rows(targets, name)
        array = finite_array(name, targets)
        if array.shape[1:] not in ((), (1,)) or not array.size:
            raise InputError(f"{name} has shape {array.shape}. Give one number for each input.")
        if self.name == "cross-entropy" and (array.min() < 0 or array.max() > 1):
            raise InputError(
                f"{name} run from {array.min():g} to {array.max():g}, but cross-entropy needs labels "
                "between 0 and 1. For labels of ±1, pass (targets + 1) / 2."
            )
        if self.name == "hinge":
            if _threshold(array) is None:
                raise InputError(f"The hinge loss needs {name} of −1 and 1, or of 0 and 1.")
            array = np.where(array > 0, 1.0, -1.0)
        return array.ravel()

    def _rows(self, targets: Any, name: str) -> np.ndarray:
        rows = _numbered(targets, self.count, name)
        if rows.shape[1:] in ((), (1,)) and _are_classes(rows, self.count):
            return np.eye(self.count)[rows.ravel().astype(int)]
        if rows.shape[1:] != (self.count,) or not rows.size:
            raise InputError(
                f"{name} has shape {rows.shape}, and the model has {self.count} outputs. Give a row of "
                f"{self.count} numbers for each input, or its class from 0 to {self.count - 1}."
            )
        if self.name == "hinge":
            if not _mark_one_class(rows):
                raise InputError(
                    f"The hinge loss needs each row of {name} to mark one class, as [0, 1, 0] does."
                )
            return np.eye(self.count)[rows.argmax(axis=1)]
        if self.name == "cross-entropy" and (rows.min() < 0 or np.abs(rows.sum(axis=1) - 1).max() > 1e-6):
            raise InputError(f"Cross-entropy needs each row of {name} to be probabilities, as [0, 1, 0] is.")
        return rows

    def accuracy(self, outputs: np.ndarray, targets: np.ndarray, known: np.ndarray) -> np.ndarray | None:
        """The share classified rightly; `None` unless the `known` targets, which hold these, are classes.

        The largest of several outputs names the class. A single one is compared with the labels' midpoint.
        """
        if self.count > 1:
            if known.size == len(known) and _are_classes(known, self.count):
                classes = targets.ravel()
            elif known.shape[1:] == (self.count,) and (
                self.name == "cross-entropy" or _mark_one_class(known)
            ):
                classes = targets.argmax(axis=1)
            else:
                return None
            return (outputs.argmax(axis=-1) == classes).mean(axis=-1)
        logit = self.name == "cross-entropy"
        threshold = 0.5 if logit else _threshold(known)
        if threshold is None or known.size != len(known):
            return None
        positive = outputs[..., 0] > (0 if logit else threshold)
        return (positive == (targets.ravel() > threshold)).mean(axis=-1)


def missing_function(_predictions: np.ndarray, _targets: np.ndarray) -> NoReturn:
    raise InputError(
        "This training has a loss function of your own, which a folder cannot hold. Open it with "
        "Training.open(folder, loss=function), or repeat the call of train."
    )


@dataclass(frozen=True, kw_only=True)
class OwnLoss(Loss):
    """The user's function of predictions and targets, differentiated by central differences.

    Attributes:
        function: `missing_function` for a stored run that was opened without it.
        flat: Whether predictions are (samples,).
    """

    function: Callable[[np.ndarray, np.ndarray], Any]
    flat: bool

    def terms(self, outputs: np.ndarray, targets: np.ndarray, order: int) -> _Terms:
        def at(shift: Any) -> np.ndarray:
            return self._losses(outputs + shift, targets)

        losses, axes = at(0.0), np.eye(self.count)
        slopes, curvatures = np.zeros(outputs.shape), np.zeros((*outputs.shape, self.count))
        for k, step in enumerate(_SLOPE_STEP * axes if order > 0 else ()):
            slopes[..., k] = (at(step) - at(-step)) / (2 * _SLOPE_STEP)
        for j, k in combinations_with_replacement(range(self.count), 2) if order > 1 else ():
            along, across = _CURVATURE_STEP * (axes[j] + axes[k]), _CURVATURE_STEP * (axes[j] - axes[k])
            second = (at(along) + at(-along) - at(across) - at(-across)) / (4 * _CURVATURE_STEP**2)
            curvatures[..., j, k] = curvatures[..., k, j] = second
        return losses, slopes, curvatures

    def checked_targets(self, targets: Any, name: str = "targets") -> np.ndarray:
        """As given. Whole numbers stay so, since the function may use them as indices."""
        array = np.atleast_1d(finite_array(name, targets))
        if not array.size:
            raise InputError(f"{name} is empty. Give one for each input.")
        if self.count == 1 and array.size == len(array):
            array = array.reshape(-1) if self.flat else array.reshape(-1, 1)
        return array.astype(np.int64) if np.asarray(targets).dtype.kind in "iu" else array

    def fingerprint(self, targets: np.ndarray) -> str:
        """Its mean at fixed outputs, by which a run folder tells one function from another."""
        outputs = np.linspace(0.1, 0.9, len(targets) * self.count).reshape(-1, self.count)
        return f"{self._losses(outputs, targets).mean():.6g}"

    def _losses(self, outputs: np.ndarray, targets: np.ndarray) -> np.ndarray:
        rows = outputs.reshape(-1) if self.flat else outputs.reshape(-1, self.count)
        wanted = np.concatenate([targets] * (len(rows) // len(targets)))
        losses = np.asarray(self.function(rows, wanted))
        if losses.ndim == 0:  # It takes the mean itself, which for one sample is that sample's loss.
            losses = np.array([self.function(rows[[at]], wanted[[at]]) for at in range(len(rows))])
        if losses.size != len(rows):
            raise InputError(
                f"The loss function returned the shape {losses.shape} for predictions of shape {rows.shape}. "
                "Return one number for each sample, or their mean."
            )
        return finite_array("What the loss function returned", losses).reshape(outputs.shape[:-1])


def gauss_newton(jacobians: np.ndarray, curvatures: np.ndarray) -> np.ndarray:
    """Σ over the samples of ∇fᵀ L″ ∇f, from (…, samples, outputs, weights)."""
    shape = (*jacobians.shape[:-3], -1, jacobians.shape[-1])
    return jacobians.reshape(shape).mT @ (curvatures @ jacobians).reshape(shape)


@cache
def named_loss(name: str, count: int, probabilities: bool) -> Loss:
    """The loss of that name, in any letter case."""
    spelled = name.casefold().replace("_", "-")
    if spelled not in _NAMED:
        raise InputError(f"loss is {name!r}, which is no function and no known name. {suggest(name, _NAMED)}")
    return Loss(spelled, count, probabilities)


def _numbered(targets: Any, count: int, name: str) -> np.ndarray:
    """Labels that are words, or −1 and 1, count from 0 in sorted order, as scikit-learn counts them."""
    given = np.asarray(targets, object)
    if given.size and all(isinstance(label, str) for label in given.flat):
        labels, numbers = np.unique(given, return_inverse=True)
        if len(labels) != count:
            raise InputError(
                f"{name} has {len(labels)} labels for {count} outputs. Number the classes from 0."
            )
        return numbers.astype(float)
    array = np.atleast_1d(finite_array(name, targets))
    signs = count == 2 and array.size == len(array) and np.isin(array, (-1, 1)).all()
    return (array + 1) / 2 if signs else array


def _are_classes(labels: np.ndarray, count: int) -> bool:
    return bool(labels.size and np.isin(labels, range(count)).all())


def _mark_one_class(rows: np.ndarray) -> bool:
    return len(np.unique(rows)) == 2 and bool(((rows == rows.max()).sum(axis=1) == 1).all())


def _threshold(labels: np.ndarray) -> float | None:
    return next((sum(pair) / 2 for pair in ((-1, 1), (0, 1)) if np.isin(labels, pair).all()), None)
