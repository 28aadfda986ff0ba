"""An observable as measurement settings, and its readout-mitigated means from shots."""

from __future__ import annotations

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
    """⟨O⟩ of each row of a round.

    Attributes:
        means: (rows,).
        stderrs: (rows,): from the rows' own shots, which are independent.
        calibration_errors: (parts, rows): the error that all rows share through the readout calibration is
            the sum of these, each times its own standard normal number.
    """

    means: np.ndarray
    stderrs: np.ndarray
    calibration_errors: np.ndarray

    def resampled(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """(count, rows): the means with their noise drawn once more."""
        shared = rng.standard_normal((count, len(self.calibration_errors))) @ self.calibration_errors
        return self.means + shared + self.stderrs * rng.standard_normal((count, len(self.means)))


class Measurement:
    """One setting for each group of Pauli terms that agree qubit by qubit.

    Attributes:
        bases: (settings, qubits), as indices into `PAULI_AXES`; `None` if Z is enough.
    """

    def __init__(self, observable: SparsePauliOp) -> None:
        self._groups = observable.group_commuting(qubit_wise=True)
        flips, signs = (np.array([getattr(g.paulis, part).any(0) for g in self._groups]) for part in "xz")
        self.bases = np.where(flips, np.where(signs, _Y, _X), _Z) if flips.any() else None

    def read(self, tasks: list[Shots], readout: Readout) -> RowMeans:
        """The rows of all these tasks, in order."""
        counts = np.concatenate([task.counts for task in tasks])
        outcomes, seen = _outcomes(np.concatenate([task.packed for task in tasks]), tasks[0].num_bits)
        # One row for each circuit and one entry for each shot, so that a product sums over the shots.
        tallies = csr_array(
            (np.ones(len(seen)), seen, np.r_[0, counts.cumsum()]), (counts.size, len(outcomes))
        )
        tallies.sum_duplicates()
        means, variances = np.zeros((len(counts), 1 + _CALIBRATION_PARTS)), np.zeros(len(counts))
        for setting, group in enumerate(self._groups):
            scores, shots = _scores(group, outcomes, readout), counts[:, setting]
            own = tallies[setting :: len(self._groups)]
            averages = own @ scores / shots[:, None]
            means += averages
            variances += (own @ scores[:, 0] ** 2 / shots - averages[:, 0] ** 2).clip(0) / (shots - 1)
            # Shots that all agree do not rule out one that would not.
            variances += (np.ptp(scores[:, 0]) / shots) ** 2
        parts = means[:, 1:].T
        shared = (parts - parts.mean(axis=0)) / np.sqrt(len(parts) * (len(parts) - 1))
        return RowMeans(means[:, 0], np.sqrt(variances), shared)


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
