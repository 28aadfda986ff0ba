"""Loss functions, and the chain rule from a model's outputs to the loss of a batch."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from qiskit_symorg.core.errors import InputError, finite_array, suggest

Derivatives = list[np.ndarray]
"""A quantity, then its gradient and its Hessian by the weights, as far as they were asked for."""


def _squared_error(outputs: np.ndarray, targets: np.ndarray) -> tuple[Any, Any, Any]:
    residuals = outputs - targets
    return residuals**2, 2 * residuals, np.full_like(residuals, 2.0)


def _cross_entropy(logits: np.ndarray, targets: np.ndarray) -> tuple[Any, Any, Any]:
    probabilities = (1 + np.tanh(logits / 2)) / 2
    losses = np.logaddexp(0, logits) - targets * logits
    return losses, probabilities - targets, probabilities * (1 - probabilities)


@dataclass(frozen=True)
class Loss:
    """A loss by name. `terms` gives each sample's loss and its two derivatives by the output."""

    name: str
    terms: Callable[[np.ndarray, np.ndarray], tuple[Any, Any, Any]]

    def checked_targets(self, targets: Any) -> np.ndarray:
        """One target for each sample, if they suit this loss."""
        array = np.atleast_1d(finite_array("targets", targets))
        if array.shape[1:] not in ((), (1,)) or not array.size:
            raise InputError(f"targets has shape {array.shape}. Give one number for each input.")
        if self.terms is _cross_entropy and (array.min() < 0 or array.max() > 1):
            raise InputError(
                f"targets run from {array.min():g} to {array.max():g}, but cross-entropy needs labels "
                "between 0 and 1. For labels of ±1, pass (targets + 1) / 2."
            )
        return array.ravel()

    def mean(self, outputs: Derivatives, targets: np.ndarray) -> Derivatives:
        """Average over the inputs, which lie along the last axis of `outputs[0]`."""
        losses, slopes, curvatures = self.terms(outputs[0], targets)
        sums = [losses.sum(axis=-1)]
        if len(outputs) > 1:
            sums.append(np.vecmat(slopes, outputs[1]))
        if len(outputs) > 2:
            gauss_newton = (outputs[1] * curvatures[..., None]).mT @ outputs[1]
            sums.append(gauss_newton + np.einsum("...b,...bij->...ij", slopes, outputs[2]))
        return [total / len(targets) for total in sums]


_LOSSES = {"mse": Loss("mse", _squared_error), "cross-entropy": Loss("cross-entropy", _cross_entropy)}


def loss_named(name: str) -> Loss:
    """The loss of that name, in any letter case."""
    loss = _LOSSES.get(str(name).casefold().replace("_", "-"))
    if loss is None:
        raise InputError(f"loss is {name!r}, which is not known. {suggest(str(name), _LOSSES)}")
    return loss
