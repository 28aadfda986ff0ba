"""⟨Z⟩ = (⟨Z as read⟩ − e₁ + e₀) / (1 − e₀ − e₁), for each qubit with errors e₀ = P(1|0) and e₁ = P(0|1)."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from qiskit import QuantumCircuit

from qiskit_symorg.core.plan import Shots, Task, unpack_bits
from qiskit_symorg.estimation.bootstrap import FEWEST_BATCHES

_NAMES = ("readout-0", "readout-1")
LEAST_CONTRAST = 0.2
"""Of 1 − e₀ − e₁. Inverting less would multiply the variance by over 25, for one qubit alone."""
RAW_Z = np.array([1.0, -1.0])
"""The value of Z for a bit read as 0 and as 1."""


def calibration_tasks(num_bits: int, shots: int) -> tuple[Task, ...]:
    """All zeros and all ones, `shots` times each. Two circuits, since a shared one would add gate errors."""
    zeros, ones = QuantumCircuit(num_bits), QuantumCircuit(num_bits)
    ones.x(range(num_bits))
    return tuple(
        Task(name, c, np.zeros((1, 0)), shots) for name, c in zip(_NAMES, (zeros, ones), strict=True)
    )


def calibration_bits(results: Mapping[str, Shots]) -> tuple[np.ndarray, np.ndarray] | None:
    """The (shots, qubits) outcomes of `calibration_tasks`, if enough of them came back."""
    if any(name not in results or len(results[name].packed) < FEWEST_BATCHES for name in _NAMES):
        return None
    zeros, ones = (unpack_bits(results[name].packed, results[name].num_bits) for name in _NAMES)
    return zeros, ones


@dataclass(frozen=True, eq=False)
class Readout:
    """Independent readout errors on each qubit, from (shots, qubits) outcomes of all zeros and all ones."""

    zeros: np.ndarray
    ones: np.ndarray

    @classmethod
    def from_results(cls, results: Mapping[str, Shots]) -> Readout | None:
        """From the shots of a plan that holds `calibration_tasks`; `None` if they are missing."""
        bits = calibration_bits(results)
        return bits and cls(*bits)

    @property
    def shots(self) -> int:
        """For each of the two states."""
        return min(len(self.zeros), len(self.ones))

    def amplification(self, qubits: Sequence[int]) -> float:
        """How much correcting these qubits multiplies the variance of their parity."""
        return float(np.prod(self._contrast[list(qubits)] ** -2.0))

    @cached_property
    def errors(self) -> np.ndarray:
        """(qubits, 2): the probability of reading 1 for 0, and 0 for 1."""
        return np.stack([self.zeros.mean(axis=0), 1 - self.ones.mean(axis=0)], axis=-1)

    @cached_property
    def blind(self) -> np.ndarray:
        """(qubits,): those whose reading says too little about their state to be corrected."""
        return 1 - self.errors.sum(axis=-1) < LEAST_CONTRAST

    @cached_property
    def _contrast(self) -> np.ndarray:
        return np.where(self.blind, 1, 1 - self.errors.sum(axis=-1))[:, None]

    def z_values(self) -> np.ndarray:
        """(qubits, 2): for each bit read, a value whose mean is the true ⟨Z⟩."""
        offset = np.where(self.blind, 0, self.errors[:, 1] - self.errors[:, 0])
        return (RAW_Z - offset[:, None]) / self._contrast

    def batch_z_values(self, batches: int) -> np.ndarray:
        """(batches, qubits, 2): `z_values` from independent parts of the calibration.

        Correcting each batch of data with its own part carries the calibration's noise into the
        resamples. The inverse is expanded to first order, since a small part would bias it.
        """
        rises, falls = (_batch_deviations(bits, batches)[..., None] for bits in (self.zeros, self.ones))
        values = self.z_values()
        shift = ((values + 1) * rises - (values - 1) * falls) / self._contrast
        return values + np.where(self.blind[:, None], 0, shift)


def _batch_deviations(bits: np.ndarray, batches: int) -> np.ndarray:
    """Each batch's departure from the overall rate of ones, scaled so that they average to 0."""
    rate = bits.mean(axis=0)
    sums = [bits[batch::batches].sum(axis=0) - rate * len(bits[batch::batches]) for batch in range(batches)]
    return np.array(sums) * batches / len(bits)
