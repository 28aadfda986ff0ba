"""Populations from counting: P(Σ_q w_q x_q = k) is the inverse Fourier transform of E Π_q exp(−iω w_q x_q).

Readout mitigation turns each bit x_q into a signed mixture of 0 and 1 (Bravyi et al., Phys. Rev. A 103,
042605 (2021)). That changes one factor at a time, so no 2ⁿ-sized object is needed.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from scipy.sparse import csr_array

from qiskit_symorg.core.plan import unpack_bits
from qiskit_symorg.core.progress import progress
from qiskit_symorg.core.readings import Readings
from qiskit_symorg.estimation.bootstrap import assign
from qiskit_symorg.symmetries.base import CountingRule
from qiskit_symorg.symmetries.counting import Tally

_CHUNK_ENTRIES = 2**16
"""Small enough to stay in the processor's cache."""
_MODES_AT_ONCE = 64
"""So that a table of 256 byte values for each mode stays in the cache too."""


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

    def chunks(self, batch: int, entries: int) -> Iterator[tuple[np.ndarray, csr_array]]:
        """A batch's shots, a few at a time, with their (steps, shots) weights. One takes `entries`."""
        members, size = self._members[batch], max(1, _CHUNK_ENTRIES // entries)
        for start in range(0, len(members), size):
            chunk = members[start : start + size]
            places = (self.step[chunk], np.arange(len(chunk)))
            yield self.packed[chunk], csr_array((self.weight[chunk], places), (self.shape[1], len(chunk)))

    def mean_products(self, factors: np.ndarray) -> np.ndarray:
        """(batches, steps, modes): the mean over shots of Π_site factors[batch, site, outcome, mode].

        A site is one bit or two neighbouring bits, as the number of outcomes says.
        """
        _, sites, outcomes, modes = factors.shape
        per_byte = 8 // (outcomes.bit_length() - 1)
        means = np.zeros((*self.shape, modes), complex)
        for batch, own in enumerate(factors):
            tables = [_byte_table(own[first : first + per_byte]) for first in range(0, sites, per_byte)]
            for packed, weights in self.chunks(batch, modes):
                products = tables[0][packed[:, 0]]
                for position, table in enumerate(tables[1:], start=1):
                    products *= table[packed[:, position]]
                means[batch] += weights @ products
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
    tally = rule.tally
    if z_values is None:
        return shots.histogram(tally.outcomes(shots.packed), tally.size)
    chance_of_one = (1 - z_values) / 2
    if tally.memory > 1:
        return _by_walking(shots, tally, chance_of_one.astype(np.float32))
    weights = np.array([tally.weights.get(frozenset([qubit]), 0) for qubit in range(tally.num_qubits)])
    frequencies, spectra = np.fft.rfftfreq(tally.size), []
    for start in progress(range(0, len(frequencies), _MODES_AT_ONCE), "Mitigating readout"):
        turns = -2j * np.pi * frequencies[start : start + _MODES_AT_ONCE]
        factors = 1 + chance_of_one[..., None] * (np.exp(weights[:, None, None] * turns) - 1)
        spectra.append(shots.mean_products(factors) * np.exp(-tally.lower_bound * turns))
    return np.fft.irfft(np.concatenate(spectra, axis=-1), tally.size)


def _by_walking(shots: BatchedShots, tally: Tally, chance_of_one: np.ndarray) -> np.ndarray:
    """The same by a transfer matrix along the qubits, for terms on several qubits, which do not factor."""
    means = np.zeros((*shots.shape, tally.size))
    # The walk makes a call for each state of the memory, so it pays to go beyond the cache.
    entries = max(tally.size // 2, tally.entries // 32)
    for batch in progress(range(len(means)), "Mitigating readout"):
        for packed, weights in shots.chunks(batch, entries):
            ones = np.take_along_axis(chance_of_one[batch], unpack_bits(packed, tally.num_qubits).T, axis=1)
            means[batch] += weights @ tally.walk(np.ones(len(packed), np.float32), partial(_mixed, ones)).T
    return means


def _mixed(ones: np.ndarray, qubit: int, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    one = values * ones[qubit]
    return values - one, one


def apply_rule(rule: CountingRule, distributions: np.ndarray) -> np.ndarray:
    """(…, sectors) populations from (…, outcomes) probabilities."""
    flat = distributions.reshape(-1, distributions.shape[-1])
    return (rule.matrix @ flat.T).T.reshape(*distributions.shape[:-1], -1)
