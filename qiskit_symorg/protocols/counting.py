"""Populations from counting ones, with readout mitigation that is polynomial in the qubits.

Mitigation turns each bit into a signed mixture of 0 and 1. The distribution of a sum of such bits is a
product in Fourier space, so no 2ⁿ-sized object is needed.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from qiskit_symorg.core.plan import pack_bits
from qiskit_symorg.core.readings import Readings
from qiskit_symorg.protocols.batches import assign
from qiskit_symorg.symmetries.base import CountingRule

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

    def mean_products(self, factors: np.ndarray) -> np.ndarray:
        """(batches, steps, modes): the mean over shots of Π_site factors[batch, site, outcome, mode].

        A site is one bit or two neighbouring bits, as the number of outcomes says.
        """
        _, sites, outcomes, modes = factors.shape
        per_byte = 8 // (outcomes.bit_length() - 1)
        means = np.zeros((*self.shape, modes), complex)
        for batch, members in enumerate(self._members):
            tables = [
                _byte_table(factors[batch, first : first + per_byte]) for first in range(0, sites, per_byte)
            ]
            for chunk in np.array_split(members, 1 + len(members) * modes // _CHUNK_ENTRIES):
                packed = self.packed[chunk]
                products = tables[0][packed[:, 0]]
                for position, table in enumerate(tables[1:], start=1):
                    products *= table[packed[:, position]]
                columns = np.arange(len(chunk))
                means[batch] += (
                    csr_array(
                        (self.weight[chunk], (self.step[chunk], columns)), shape=(self.shape[1], len(chunk))
                    )
                    @ products
                )
        return means


def _byte_table(factors: np.ndarray) -> np.ndarray:
    """(byte values, modes): the product over the sites within one byte."""
    table = factors[0]
    for site in factors[1:]:
        table = (site[:, None] * table).reshape(-1, table.shape[-1])
    return table


def count_distributions(shots: BatchedShots, rule: CountingRule, z_values: np.ndarray | None) -> np.ndarray:
    """(batches, steps, outcomes): unbiased probabilities of the rule's outcomes.

    `z_values` is (batches, qubits, 2), from the readout calibration; with none, bits count as read.
    """
    sizes = [len(group) + 1 for group in rule.groups]
    if z_values is None:
        qubits = np.arange(8 * shots.packed.shape[1])
        masks = (pack_bits(np.isin(qubits, group)) for group in rule.groups)
        ones = [np.bitwise_count(shots.packed & mask).sum(axis=1, dtype=int) for mask in masks]
        return shots.histogram(np.ravel_multi_index(ones, sizes), int(np.prod(sizes)))

    frequencies = np.meshgrid(*map(np.fft.fftfreq, sizes[:-1]), np.fft.rfftfreq(sizes[-1]), indexing="ij")
    phases = np.ones((z_values.shape[1], 1, frequencies[0].size), complex)
    for group, frequency in zip(rule.groups, frequencies, strict=True):
        phases[list(group)] = np.exp(-2j * np.pi * frequency.ravel())
    chance_of_one = (1 - z_values[..., None]) / 2
    spectrum = shots.mean_products(1 + chance_of_one * (phases - 1)).reshape(
        *shots.shape, *frequencies[0].shape
    )
    return np.fft.irfftn(spectrum, sizes, axes=range(2, spectrum.ndim)).reshape(*shots.shape, -1)


def apply_rule(rule: CountingRule, distributions: np.ndarray) -> np.ndarray:
    """(…, sectors) populations from (…, outcomes) probabilities."""
    flat = distributions.reshape(-1, distributions.shape[-1])
    return (rule.matrix @ flat.T).T.reshape(*distributions.shape[:-1], -1)
