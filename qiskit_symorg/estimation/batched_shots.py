"""The shots of all steps in one array, and their means over each batch and step."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csc_array

from qiskit_symorg.core.readings import Readings
from qiskit_symorg.estimation.bootstrap import assign

_CHUNK_ENTRIES = 2**16
"""Small enough to stay in the processor's cache."""
_SHOTS_FOR_BYTES = 600
"""A table of a byte's 256 products pays only in a batch of so many shots. Fewer are read by half bytes."""


@dataclass(frozen=True, eq=False)
class BatchedShots:
    """The shots of all steps, with the step, batch and weight of each."""

    packed: np.ndarray
    step: np.ndarray
    batch: np.ndarray
    weight: np.ndarray
    shape: tuple[int, int]
    """(batches, steps)."""

    @classmethod
    def of(cls, steps: Sequence[Readings], batches: int) -> "BatchedShots":
        batch, weight = zip(*(assign(step, batches, step.weights) for step in steps), strict=True)
        number = np.repeat(np.arange(len(steps)), [len(step.packed) for step in steps])
        packed = np.concatenate([step.packed for step in steps])
        return cls(packed, number, np.concatenate(batch), np.concatenate(weight), (batches, len(steps)))

    def histogram(self, outcome: np.ndarray, size: int) -> np.ndarray:
        """(batches, steps, size): the distribution of one integer for each shot."""
        cell = (self.batch * self.shape[1] + self.step) * size + outcome
        return np.bincount(cell, self.weight, np.prod(self.shape) * size).reshape(*self.shape, size)

    @cached_property
    def _members(self) -> list[np.ndarray]:
        order = np.argsort(self.batch.astype(np.uint16), kind="stable")
        return np.split(order, np.cumsum(np.bincount(self.batch, minlength=self.shape[0]))[:-1])

    def chunks(self, batch: int, entries: int) -> Iterator[np.ndarray]:
        """The positions of a batch's shots, a few at a time. Working on one shot takes `entries`."""
        members, size = self._members[batch], max(1, _CHUNK_ENTRIES // entries)
        return (members[start : start + size] for start in range(0, len(members), size))

    def by_step(self, chunk: np.ndarray, values: np.ndarray) -> np.ndarray:
        """(steps, …): the weighted sums of the (shots, …) values of a chunk."""
        columns = (self.weight[chunk], self.step[chunk], np.arange(len(chunk) + 1))
        return csc_array(columns, (self.shape[1], len(chunk))) @ values

    def mean_products(
        self, factors: np.ndarray, correction: Callable[[np.ndarray], np.ndarray] | None = None
    ) -> np.ndarray:
        """(batches, steps, modes): the mean over shots of Π_site factors[batch, site, outcome, mode].

        A site is one bit or two neighbouring bits, as the number of outcomes says. `correction` takes a
        chunk to a further (shots, modes) factor.
        """
        batches, sites, outcomes, modes = factors.shape
        digits, bits = self.packed.T, 8
        if len(self.packed) < _SHOTS_FOR_BYTES * batches:
            digits, bits = np.stack([digits & 15, digits >> 4], axis=1).reshape(2 * len(digits), -1), 4
        per_digit = bits // (outcomes.bit_length() - 1)
        padded = np.ones((sites + -sites % per_digit, outcomes, modes), complex)
        means = np.zeros((*self.shape, modes), complex)
        for batch, own in enumerate(factors):
            padded[:sites] = own
            tables = _tables(padded.reshape(-1, per_digit, outcomes, modes))
            for chunk in self.chunks(batch, modes):
                read = digits[: len(tables), chunk]
                products = tables[0].take(read[0], axis=0)
                for table, digit in zip(tables[1:], read[1:], strict=True):
                    products *= table.take(digit, axis=0)
                if correction is not None:
                    products *= correction(chunk)
                means[batch] += self.by_step(chunk, products)
        return means


def _tables(factors: np.ndarray) -> np.ndarray:
    """(digits, values of a digit, modes): the products over (digits, sites, outcomes, modes) factors."""
    if factors.shape[1] == 1:
        return factors[:, 0]
    half = factors.shape[1] // 2
    low, high = _tables(factors[:, :half]), _tables(factors[:, half:])
    return (high[:, :, None] * low[:, None]).reshape(len(factors), -1, factors.shape[-1])
