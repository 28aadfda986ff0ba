"""A training that was done elsewhere, from the weights that it went through."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from qiskit_symorg.circuits.values import named_rows
from qiskit_symorg.core.errors import InputError
from qiskit_symorg.core.progress import progress
from qiskit_symorg.learning.descent import History
from qiskit_symorg.learning.model import LossChoice, Model, checked_model
from qiskit_symorg.learning.optimizers import SGD, Optimizer
from qiskit_symorg.learning.setup import Setup, checked_optimizer, checked_validation

_WRONG_FACTOR = 1.5
"""Steps this many times too long or short come from another rule. A rescaled loss gives 2 or more."""


@dataclass(frozen=True, eq=False, kw_only=True)
class GivenSetup(Setup):
    """`path` is (updates + 1, weights). Unless `optimizer_given`, plain descent stands in for the rule."""

    path: np.ndarray
    batches: list[np.ndarray] | None
    optimizer_given: bool

    @classmethod
    def of(
        cls,
        model: Model,
        weights: Any,
        inputs: Any,
        targets: Any,
        optimizer: Any,
        batches: Any,
        loss: LossChoice,
        validation: Any,
    ) -> GivenSetup:
        chosen = checked_model(model).checked_loss(loss)
        rows, wanted = model.samples(inputs, targets, chosen)
        path = named_rows(model.parameter_names, weights, "weights")
        if len(path) < 2:
            raise InputError("weights has one row. Give the weights before the first update and after each.")
        rule = SGD(1.0) if optimizer is None else checked_optimizer(optimizer)
        if batches is not None:
            batches = _checked_batches(batches, len(path) - 1, len(wanted))
        elif (rule.batch or len(wanted)) < len(wanted):
            raise InputError("optimizer has a batch size. Give batches, with the samples of each update.")
        held_out = checked_validation(validation, model, chosen)
        given = {"path": path, "batches": batches, "optimizer_given": optimizer is not None}
        setup = cls(model, rows, wanted, rule, 1, path[0], chosen, None, 0, validation=held_out, **given)
        return replace(setup, epochs=-(-setup.updates // setup.updates_per_epoch))

    @property
    def known_optimizer(self) -> Optimizer | None:
        return self.optimizer if self.optimizer_given else None

    @cached_property
    def batch_size(self) -> int:
        return max(map(len, self.batches or [self.targets]))

    @property
    def updates(self) -> int:
        return len(self.path) - 1

    def batch(self, update: int) -> np.ndarray:
        if self.batches is None or update == self.updates:
            return np.arange(len(self.targets))
        return self.batches[update]

    def history(self) -> History:
        """With the exact losses and gradients at the given weights, and the moments that follow."""
        history = History.start(self)
        for update, reached in enumerate(progress(self.path[1:], "Gradients")):
            loss, gradient = self.exact_terms(update, self.path[update])
            state = self.optimizer.update(history.states[-1], gradient, update + 1)
            state[0] = reached
            history.states.append(state)
            history.gradients.append(gradient)
            history.losses.append(float(loss))
        history.losses.append(self.exact_loss(self.path[-1]))
        return history

    def require_steps_of_optimizer(self, history: History) -> None:
        """Refuse an optimiser that would not have taken these steps, even allowing for noisy gradients."""
        if not self.optimizer_given:
            raise InputError(
                "The exponents are those of an update rule, and this history has none. Give from_history "
                "optimizer=SGD(rate) or Adam(rate), if it was one of those. The index and chaos() need none."
            )
        steps = zip(history.states, history.gradients, range(1, len(self.path)), strict=False)
        expected = np.array([self.optimizer.update(*step)[0] for step in steps]) - self.path[:-1]
        taken = np.diff(self.path, axis=0)
        if not (expected.any() or taken.any()):
            return
        factor = np.vdot(taken, expected) / max(np.vdot(expected, expected), np.finfo(float).tiny)
        if not 1 / _WRONG_FACTOR < factor < _WRONG_FACTOR:
            raise InputError(
                f"The history's steps are {factor:.2g} times those that "
                f"{self.optimizer!r} takes on this loss. Check "
                "the rate and the batches, that there is a row for every update, and that the loss is a mean."
            )


def _checked_batches(batches: Any, updates: int, samples: int) -> list[np.ndarray]:
    listed = [np.atleast_1d(batch) for batch in batches] if np.iterable(batches) else []
    if len(listed) != updates:
        raise InputError(
            f"batches has {len(listed)} entries, and the weights make {updates} updates. "
            "Give the positions of the samples in each update, and the first weights too."
        )
    for update, batch in enumerate(listed):
        if (
            batch.ndim > 1
            or batch.dtype.kind not in "iu"
            or not batch.size
            or not 0 <= batch.min() <= batch.max() < samples
        ):
            raise InputError(
                f"batches[{update}] must list positions from 0 to {samples - 1}, but is {batch}."
            )
    return listed
