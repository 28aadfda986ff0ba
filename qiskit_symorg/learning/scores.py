"""How well a model does on a set of samples, and what a callback is told."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from qiskit_symorg.core.estimate import Z_95, Estimate
from qiskit_symorg.core.result import Block, Result, Row, rows_of
from qiskit_symorg.core.text import Numbers
from qiskit_symorg.learning.setup import Setup

Score = tuple[Estimate, Estimate | None]
"""The mean loss, and the accuracy if the targets are classes."""


@dataclass(frozen=True, eq=False, repr=False)
class Scores(Result):
    """The validation set's mean loss and accuracy, before the first epoch and after each.

    On a backend they are measured, and their intervals are shot noise on these samples.
    `accuracies` is `None` unless the targets are classes.
    """

    epochs: np.ndarray
    losses: Estimate
    accuracies: Estimate | None

    @classmethod
    def of(cls, epochs: np.ndarray, scores: list[Score]) -> Scores:
        losses, accuracies = zip(*scores, strict=True)
        return cls(epochs, Estimate.stack(losses), Estimate.stack(accuracies) if accuracies[0] else None)

    def table(self) -> Numbers:
        rows = [
            (epoch, self.losses[at], self.accuracies and self.accuracies[at])
            for at, epoch in enumerate(self.epochs)
        ]
        return Numbers(("epoch", "loss", "accuracy"), rows)

    def to_dict(self) -> dict[str, Any]:
        accuracies = self.accuracies and self.accuracies.to_dict()
        return {"epochs": self.epochs.tolist(), "losses": self.losses.to_dict(), "accuracies": accuracies}

    def _frame_rows(self) -> Iterator[Row]:
        for epoch, loss, accuracy in self.table().rows:
            yield from rows_of({"validation_loss": loss, "validation_accuracy": accuracy}, epoch=epoch)

    def _blocks(self) -> Iterator[Block]:
        _, losses, accuracies = zip(*self.table().rows, strict=True)
        epochs = [f"{epoch:g}" for epoch in self.epochs]
        yield Numbers.of_columns({"epoch": epochs, "loss": losses, "accuracy": accuracies})


@dataclass(frozen=True, eq=False)
class Progress:
    """What `train` passes to its callback after each update.

    Attributes:
        update: The updates so far.
        epoch: The epochs so far.
        weights: Those that the update reached.
        loss: At those weights, on the next update's batch; after the last update, on all inputs.
        validation_loss: At the end of an epoch, if there is a validation set.
        validation_accuracy: Likewise, if its targets are classes.
    """

    update: int
    epoch: float
    weights: np.ndarray
    loss: float
    validation_loss: float | None = None
    validation_accuracy: float | None = None


def score(setup: Setup, outputs: np.ndarray, targets: np.ndarray) -> Score:
    """From outputs (1 + resamples, samples, outputs): as found, then with their noise drawn again."""
    losses, shares = setup.loss.mean([outputs], targets)[0], setup.accuracy(outputs, targets)
    accuracy = None if shares is None else from_resamples(shares).clip(0, 1)
    if len(outputs) == 1:
        return Estimate.exact(losses[0]), accuracy
    # Noise raises a convex loss, and the same noise again shows by how much.
    loss = Estimate.normal(2 * losses[0] - losses[1:].mean(), losses[1:].std(ddof=1))
    return loss.clip(setup.loss.least, np.inf), accuracy


def from_resamples(values: np.ndarray) -> Estimate:
    """A parametric bootstrap: `values[0]` is as measured, and the rest have the same noise added again.

    Noise biases products, ratios and logarithms, and the resamples show by how much. It also skews them, so
    the farther tail sets the reach on both sides. Resamples in which the quantity is NaN are passed over.
    """
    plain, resamples = values[0], np.ma.masked_invalid(values[1:])
    if not len(resamples):
        return Estimate.exact(plain)
    stderr = np.ma.filled(resamples.std(axis=0, ddof=1), np.nan)
    # A masked entry adds no deviation, and keeps NaN out of the quantiles.
    tails = np.abs(np.quantile(np.ma.filled(resamples - plain, 0.0), [0.025, 0.975], axis=0)).max(axis=0)
    reach = np.maximum(tails, Z_95 * stderr)
    return Estimate(plain, stderr, plain - reach, plain + reach)
