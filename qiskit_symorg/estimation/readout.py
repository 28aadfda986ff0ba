"""The readout calibration, and what each block of time must be corrected by.

Twirled readout acts as a random pattern of flips e that does not depend on the state, so the Z string on
the qubits S shrinks by f_S = E Π_{q∈S} (−1)^{e_q}, whatever the flips' correlations (van den Berg, Minev
and Temme, arXiv:2012.09738). Untwirled readout is inverted qubit by qubit:
⟨Z⟩ = (⟨Z as read⟩ − e₁ + e₀) / (1 − e₀ − e₁), for errors e₀ = P(1|0) and e₁ = P(0|1).
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from qiskit import QuantumCircuit

from qiskit_symorg.core.plan import Shots, Task, unpack_bits
from qiskit_symorg.estimation.bootstrap import FEWEST_BATCHES, batch_groups, batch_means, split, stretches
from qiskit_symorg.estimation.paulis import walsh

_TWIRLED, _UNTWIRLED = ("readout",), ("readout-0", "readout-1")
"""The names of the calibration's tasks. Run folders of format version 1 have all zeros and all ones."""
LEAST_CONTRAST = 0.2
"""Of 1 − e₀ − e₁. Inverting less would multiply the variance by over 25, for one qubit alone."""
LOG_LARGEST_GAIN = -np.log(np.finfo(float).eps)
"""Keeps a Fourier mode from overflowing. If one needs more, its rounding has swamped the others anyway."""
RAW_Z = np.array([1.0, -1.0])
"""The value of Z for a bit read as 0 and as 1."""


def calibration_task(num_bits: int, shots: int) -> Task:
    """The empty circuit under the twirl, so that each 1 in its shots is a misread."""
    return Task(*_TWIRLED, QuantumCircuit(num_bits), np.zeros((1, 0)), shots, twirl_readout=True)


def calibration_bits(results: Mapping[str, Shots]) -> tuple[np.ndarray, ...] | None:
    """A plan's calibration in the form of `ShotData.calibration`, if enough of it came back."""
    for names in (_TWIRLED, _UNTWIRLED):
        if all(name in results and _is_enough(results[name]) for name in names):
            return tuple(unpack_bits(results[name].packed, results[name].num_bits) for name in names)
    return None


def _is_enough(shots: Shots) -> bool:
    return len(shots.packed) >= 2 * FEWEST_BATCHES * shots.tiles


class Factors(NamedTuple):
    """The factors f_S of some Z strings under twirled readout.

    Attributes:
        value: (strings,): over the whole run; (tiles, strings) if there are several.
        deviations: (batches, strings): f_S in each stretch of time, less `value`.
    """

    value: np.ndarray
    deviations: np.ndarray

    def undo(self, means: np.ndarray, by_term: Callable[[np.ndarray], np.ndarray] = np.copy) -> np.ndarray:
        """Correct (batches, terms) means y_b in place, where `by_term` copies (…, strings) to (…, terms).

        The ratio θ = ȳ / f̄ is right under any drift, as both are means over the same run. Batch b becomes
        θ + (y_b − θ f_b) / f̄, whose mean is θ and whose scatter is that of the ratio.
        """
        if self.value.ndim > 1:
            parts = (np.split(part, len(self.value)) for part in (self.deviations, means))
            for value, deviations, own in zip(self.value, *parts, strict=True):
                Factors(value, deviations).undo(own, by_term)
            return means
        gain, deviations = by_term((1 / self.value).astype(means.dtype)), self.deviations.astype(means.dtype)
        ratio = np.full(len(means), 1 / len(means), means.dtype) @ means * gain
        for group in batch_groups(*means.shape):
            excess = by_term(deviations[group])
            excess *= ratio
            means[group] -= excess
            means[group] *= gain
        return means


@dataclass(frozen=True, eq=False)
class Readout:
    """Readout errors, from a calibration in the form of `ShotData.calibration`.

    Each `batch_…` method takes batch b from the b-th stretch of the calibration's shots. Correcting each
    batch of data with its own follows the drift, and carries the calibration's noise into the resamples.
    """

    calibration: tuple[np.ndarray, ...]

    @staticmethod
    def of(calibration: tuple[np.ndarray, ...], tiles: int) -> Readout:
        """From a calibration in which each of `tiles` has its own stretch."""
        if tiles == 1:
            return Readout(calibration)
        return TiledReadout(calibration, tuple(Readout((own,)) for own in split(calibration[0], tiles)))

    @staticmethod
    def from_results(results: Mapping[str, Shots]) -> Readout | None:
        """From the shots of a plan; `None` if its calibration is missing."""
        bits = calibration_bits(results)
        return None if bits is None else Readout.of(bits, max(shots.tiles for shots in results.values()))

    @property
    def by_tile(self) -> tuple[Readout, ...]:
        return (self,)

    @property
    def twirled(self) -> bool:
        return len(self.calibration) == 1

    @property
    def most_batches(self) -> int:
        """A covariance within a batch takes two shots, and a product over many qubits takes more.

        The logarithm of the correction has a variance of about ln(amplification) / shots. Above a quarter,
        a few batches would outweigh the others, and their scatter would understate the error.
        """
        shots = min(map(len, self.calibration))
        steady = int(shots / max(-8 * np.log(self.contrast).sum(), 1))
        return min(shots // 2, max(steady, FEWEST_BATCHES))

    @cached_property
    def misreads(self) -> list[np.ndarray]:
        """(shots, qubits) for each state that was prepared: 1 where a bit is wrong."""
        return [bits ^ np.uint8(prepared) for prepared, bits in enumerate(self.calibration)]

    @cached_property
    def errors(self) -> np.ndarray:
        """(qubits, 2): the probability of reading 1 for 0, and 0 for 1."""
        return np.stack([bits.mean(axis=0) for bits in self.misreads], axis=-1)[:, [0, -1]]

    @cached_property
    def blind(self) -> np.ndarray:
        """(qubits,): those whose reading says too little about their state. They are left as read."""
        return 1 - self.errors.sum(axis=-1) < LEAST_CONTRAST

    @cached_property
    def _flips(self) -> list[np.ndarray]:
        """The misreads that are corrected."""
        return [bits * ~self.blind for bits in self.misreads]

    @cached_property
    def contrast(self) -> np.ndarray:
        """(qubits,): the 1 − e₀ − e₁ that each qubit is corrected by."""
        return np.where(self.blind, 1, 1 - self.errors.sum(axis=-1))

    def amplification(self, qubits: Sequence[int]) -> float:
        """How much correcting these qubits multiplies the variance of their parity."""
        return float(np.exp(min(-2 * np.log(self.contrast[list(qubits)]).sum(), np.log(np.finfo(float).max))))

    def z_values(self) -> np.ndarray:
        """(qubits, 2): for each bit read, a value whose mean is the true ⟨Z⟩."""
        return self.batch_z_values(1)[0]

    def batch_z_values(self, batches: int) -> np.ndarray:
        """(batches, qubits, 2): `z_values` for each stretch of time.

        Inverting the rates of a few shots would bias it. So the inverse is taken at the run's rates, scaled
        by one factor for the batch, and is expanded to first order in what the batch's own rates add.
        """
        rates = np.stack([batch_means(bits, batches) for bits in self._flips], axis=-1)[..., [0, -1]]
        expected = self._drift(rates.sum(axis=(1, 2)))[:, None, None] * rates.mean(axis=0)
        (rises, falls), (more_rises, more_falls) = (np.split(x, 2, -1) for x in (expected, rates - expected))
        contrast = np.maximum(1 - rises - falls, LEAST_CONTRAST)
        values = (RAW_Z + rises - falls) / contrast
        return values + ((values + 1) * more_rises + (values - 1) * more_falls) / contrast

    def _drift(self, totals: np.ndarray) -> np.ndarray:
        """Each batch's total error rate over the mean one, shrunk to 1 as far as noise explains it."""
        if not totals.var():
            return np.ones(len(totals))
        # Successive shots share the drift, so their differences show the noise alone.
        noise = sum(np.var(np.diff(bits.sum(axis=1, dtype=int))) / 2 / len(bits) for bits in self._flips)
        gain = max(1 - (4 if self.twirled else 1) * len(totals) * noise / totals.var(ddof=1), 0)
        return 1 + gain * (totals / totals.mean() - 1)

    def batch_pair_rates(self, batches: int) -> np.ndarray:
        """(batches, qubits, qubits): λ_ij = ¼ ln(f_ij / f_i f_j), how often two qubits flip in one event.

        It is 0 on the diagonal and for untwirled readout. Covariances are taken within each batch, since
        the drift between batches is in `batch_z_values` already.
        """
        qubits = len(self.blind)
        if not self.twirled:
            return np.zeros((batches, qubits, qubits), np.float32)
        relative = 4 * _covariances(self._flips[0], batches) / np.outer(self.contrast, self.contrast)
        ratio = np.maximum(1 + relative.mean(axis=0), LEAST_CONTRAST)
        return ((np.log(ratio) + (relative - relative.mean(axis=0)) / ratio) / 4).astype(np.float32)

    def string_factors(self, supports: np.ndarray, batches: int) -> Factors:
        """For twirled readout, and the Z strings on the (strings, qubits) mask `supports`."""
        odd = self._flips[0].astype(np.float32) @ supports.T.astype(np.float32) % 2
        return self._factors(1 - 2 * batch_means(odd, batches), supports)

    def all_factors(self, batches: int) -> Factors:
        """For twirled readout, and every Z string. Bit q of a string's position says if it holds qubit q."""
        (flips,), qubits = self._flips, np.arange(len(self.blind))
        size = 2 ** len(qubits)
        cells = stretches(len(flips), batches) * size + flips @ (1 << qubits)
        counts = np.bincount(cells, minlength=batches * size).reshape(batches, size)
        shares = counts / counts.sum(axis=1, keepdims=True)
        return self._factors(walsh(shares), np.arange(size)[:, None] >> qubits & 1)

    def _factors(self, by_batch: np.ndarray, supports: np.ndarray) -> Factors:
        # Flips that come together only raise a factor. One far below Π f_q is noise, and could be 0.
        independent, mean = np.exp(supports @ np.log(self.contrast)), by_batch.mean(axis=0)
        return Factors(np.maximum(mean, independent / 2), by_batch - mean)


@dataclass(frozen=True, eq=False)
class TiledReadout(Readout):
    """Batches go by tile, and each is corrected by its own tile's calibration.

    One correction for all would weight each tile by how well it reads out.
    """

    tiles: tuple[Readout, ...]

    @property
    def by_tile(self) -> tuple[Readout, ...]:
        return self.tiles

    @property
    def most_batches(self) -> int:
        return len(self.tiles) * min(tile.most_batches for tile in self.tiles)

    @cached_property
    def blind(self) -> np.ndarray:
        return np.any([tile.blind for tile in self.tiles], axis=0)

    def amplification(self, qubits: Sequence[int]) -> float:
        return float(np.mean([tile.amplification(qubits) for tile in self.tiles]))

    def batch_z_values(self, batches: int) -> np.ndarray:
        return np.concatenate([tile.batch_z_values(batches // len(self.tiles)) for tile in self.tiles])

    def batch_pair_rates(self, batches: int) -> np.ndarray:
        return np.concatenate([tile.batch_pair_rates(batches // len(self.tiles)) for tile in self.tiles])

    def all_factors(self, batches: int) -> Factors:
        own = [tile.all_factors(batches // len(self.tiles)) for tile in self.tiles]
        return Factors(np.stack([f.value for f in own]), np.concatenate([f.deviations for f in own]))


def centred(bits: np.ndarray, means: np.ndarray) -> np.ndarray:
    """(shots, qubits) bits less the (batches, qubits) means of their own stretch."""
    return bits - means.astype(np.float32).take(stretches(len(bits), len(means)), axis=0)


def _covariances(bits: np.ndarray, batches: int) -> np.ndarray:
    """(batches, qubits, qubits): of (shots, qubits) bits within each stretch, with 0 on the diagonal."""
    parts = split(centred(bits, batch_means(bits, batches)), batches)
    within = np.array([part.T @ part / (len(part) - 1) for part in parts])
    return within * ~np.eye(bits.shape[1], dtype=bool)
