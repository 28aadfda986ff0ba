"""Observables as measurement settings, and their readout-mitigated means from shots."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from qiskit.quantum_info import SparsePauliOp
from scipy.sparse import csr_array

from qiskit_symorg.core.plan import Shots, unpack_bits
from qiskit_symorg.estimation.readout import Readout

_CALIBRATION_PARTS = 8
_X, _Y, _Z = range(3)


@dataclass(frozen=True, eq=False)
class RowMeans:
    """Each observable's ⟨O⟩ in each row of a round.

    Attributes:
        means: (rows, observables).
        covariances: (rows, observables, observables): from the rows' own shots, which are independent.
        calibration_errors: (parts, rows, observables): the error that all rows share through the readout
            calibration is the sum of these, each times its own standard normal number.
    """

    means: np.ndarray
    covariances: np.ndarray
    calibration_errors: np.ndarray

    def resampled(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """(count, rows, observables): the means with their noise drawn once more."""
        shared = np.tensordot(
            rng.standard_normal((count, len(self.calibration_errors))), self.calibration_errors, 1
        )
        variances, axes = np.linalg.eigh(self.covariances)
        own = np.sqrt(variances.clip(0)) * rng.standard_normal((count, *self.means.shape))
        return self.means + shared + np.einsum("rkj,crj->crk", axes, own)


class Measurement:
    """One setting for each group of Pauli terms that agree qubit by qubit.

    Attributes:
        bases: (settings, qubits), as indices into `PAULI_AXES`; `None` if Z is enough.
    """

    def __init__(self, observables: Sequence[SparsePauliOp]) -> None:
        sums = [dict(observable.to_list()) for observable in observables]
        strings = SparsePauliOp(list(dict.fromkeys(label for terms in sums for label in terms)))
        groups = [group.paulis for group in strings.group_commuting(qubit_wise=True)]
        # Each observable's share of each setting.
        self._groups = [
            [SparsePauliOp(group, [terms.get(label, 0) for label in group.to_labels()]) for terms in sums]
            for group in groups
        ]
        flips, signs = (np.array([getattr(group, part).any(0) for group in groups]) for part in "xz")
        self.bases = np.where(flips, np.where(signs, _Y, _X), _Z) if flips.any() else None

    def read(self, tasks: list[Shots], readout: Readout) -> RowMeans:
        """The rows of all these tasks, in order: the mean of the tiles, each by its own calibration."""
        by_tile = zip(*(task.by_tile() for task in tasks), strict=True)
        tiles = [self._read_tile(*own, tasks[0].tiles) for own in zip(by_tile, readout.by_tile, strict=True)]
        return RowMeans(
            np.mean([tile.means for tile in tiles], axis=0),
            np.mean([tile.covariances for tile in tiles], axis=0) / len(tiles),
            np.mean([tile.calibration_errors for tile in tiles], axis=0),
        )

    def _read_tile(self, tasks: Sequence[Shots], readout: Readout, tiles: int) -> RowMeans:
        counts = np.concatenate([task.counts for task in tasks])
        outcomes, seen = _outcomes(np.concatenate([task.packed for task in tasks]), tasks[0].num_bits)
        # One row for each circuit and one entry for each shot, so that a product sums over the shots.
        tallies = csr_array(
            (np.ones(len(seen)), seen, np.r_[0, counts.cumsum()]), (counts.size, len(outcomes))
        )
        if len(outcomes) <= counts.min():
            tallies = csr_array(tallies.toarray())  # The same as below, without sorting the shots.
        else:
            tallies.sum_duplicates()
        count = len(self._groups[0])
        means = np.zeros((len(counts), count, 1 + _CALIBRATION_PARTS))
        covariances = np.zeros((len(counts), count, count))
        for setting, shares in enumerate(self._groups):
            scores = np.stack([_scores(share, outcomes, readout) for share in shares], axis=1)
            own, shots = tallies[setting :: len(self._groups)], counts[:, setting, None, None]
            averages = (own @ scores.reshape(len(scores), -1)).reshape(means.shape) / shots
            means += averages
            values, centre = scores[..., 0], averages[..., :1]
            products = np.stack([own @ (values * column[:, None]) for column in values.T], axis=1)
            covariances += (products / shots - centre * centre.mT) / (shots - 1)
            # Shots that all agree do not rule out one that would not.
            covariances += np.diag(np.ptp(values, axis=0) ** 2) / (shots**2 * tiles)
        parts = np.moveaxis(means[..., 1:], -1, 0)
        shared = (parts - parts.mean(axis=0)) / np.sqrt(len(parts) * (len(parts) - 1))
        return RowMeans(means[..., 0], covariances, shared)


def _outcomes(packed: np.ndarray, num_bits: int) -> tuple[np.ndarray, np.ndarray]:
    """Distinct outcomes as bits, and each shot's position among them."""
    if packed.shape[1] > 2:
        distinct, positions = np.unique(packed, axis=0, return_inverse=True)
        return unpack_bits(distinct, num_bits), positions
    # Listing every outcome is quicker than sorting the shots.
    everything = np.arange(2**num_bits)[:, None] >> np.arange(num_bits) & 1
    return everything, np.ascontiguousarray(packed).view(f"<u{packed.shape[1]}")[:, 0]


def _scores(group: SparsePauliOp, outcomes: np.ndarray, readout: Readout) -> np.ndarray:
    """(outcomes, 1 + parts): the group's sum with no bias, by the whole calibration and by its parts."""
    supports, coefficients = group.paulis.x | group.paulis.z, group.coeffs.real
    if readout.twirled:
        value, deviations = readout.string_factors(supports, _CALIBRATION_PARTS)
        inverses = np.vstack([np.ones(len(value)), 1 - deviations / value]) / value
        signs = 1 - 2 * (outcomes.astype(np.float32) @ supports.T % 2)
        return signs @ (coefficients * inverses).T
    z_values = np.concatenate([readout.z_values()[None], readout.batch_z_values(_CALIBRATION_PARTS)])
    scores = np.zeros((len(outcomes), len(z_values)))
    for coefficient, support in zip(coefficients, supports, strict=True):
        term = np.full_like(scores, coefficient)
        for qubit in np.flatnonzero(support):
            term *= z_values[:, qubit].T[outcomes[:, qubit]]
        scores += term
    return scores
