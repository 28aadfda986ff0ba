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
        _, sites, outcomes, modes = factors.shape
        per_byte = 8 // (outcomes.bit_length() - 1)
        means = np.zeros((*self.shape, modes), complex)
        for batch, own in enumerate(factors):
            tables = [_byte_table(own[first : first + per_byte]) for first in range(0, sites, per_byte)]
            for chunk in self.chunks(batch, modes):
                packed = self.packed[chunk]
                products = tables[0][packed[:, 0]]
                for position, table in enumerate(tables[1:], start=1):
                    products *= table[packed[:, position]]
                if correction is not None:
                    products *= correction(chunk)
                means[batch] += self.by_step(chunk, products)
        return means


def _byte_table(factors: np.ndarray) -> np.ndarray:
    """(byte values, modes): the product over the sites within one byte."""
    table = factors[0]
    for site in factors[1:]:
        table = (site[:, None] * table).reshape(-1, table.shape[-1])
    return table
