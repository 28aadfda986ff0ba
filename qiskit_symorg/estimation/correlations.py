"""Undoing readout errors that qubits share, where there are too many qubits to calibrate every Z string.

Twirled readout is taken as each qubit's own flips, times exp(Σ_{i<j} λ_ij (X_i − 1)(X_j − 1)), where X_i
flips bit i. That matches the calibration for every qubit and every pair, neighbours or not.
"""

from dataclasses import dataclass, replace

import numpy as np

from qiskit_symorg.core.plan import pack_bits, unpack_bits
from qiskit_symorg.core.seeds import stream
from qiskit_symorg.estimation.batched_shots import BatchedShots

_LARGEST_EXPONENT = np.log(1e4)
"""Of the pairs' factor on one shot. More is the calibration's noise, and would outweigh all other shots."""


@dataclass(frozen=True, eq=False)
class PairCorrection:
    """exp(−Σ_{i<j} λ_ij u_i u_j), the factor on a shot's value if a flip of bit i multiplies it by 1 + u_i.

    It neglects that two events can share a qubit, which is of second order in λ. Bits fall into a few kinds
    with one u each, so the sum over pairs is done once for all Fourier modes.

    Attributes:
        sums: (shots, kinds²): Σ λ_ij over the pairs of each two kinds, with the rates of the whole run.
        deviations: The same with what the rates of the shot's own batch add.
    """

    sums: np.ndarray
    deviations: np.ndarray

    @classmethod
    def of(cls, shots: BatchedShots, kinds: np.ndarray, count: int, rates: np.ndarray) -> "PairCorrection":
        """From (shots, bits) `kinds`, ignored from `count` upwards, and (batches, bits, bits) λ."""
        mean = rates.mean(axis=0)
        sums = np.empty((2, len(kinds), count, count), np.float32)
        each = np.arange(count, dtype=kinds.dtype)[:, None, None]
        for batch, own in enumerate(rates):
            halves = np.stack([mean, own - mean])[:, None] / 2
            for chunk in shots.chunks(batch, count * kinds.shape[1]):
                # The shots come last, so that the innermost loops are long.
                members = (np.ascontiguousarray(kinds[chunk].T) == each).astype(np.float32)
                sums[:, chunk] = np.moveaxis(np.einsum("pkbs,lbs->pkls", halves @ members, members), -1, 1)
        return cls(*sums.reshape(2, len(kinds), -1))

    def factors(self, changes: np.ndarray, chunk: np.ndarray) -> np.ndarray:
        """(shots, modes) for the shots `chunk`, from the (kinds, modes) u. Linear in each batch's noise."""
        products = (changes[:, None] * changes).reshape(-1, changes.shape[1])
        real, imaginary = (
            -self.sums[chunk] @ part.astype(np.float32) for part in (products.real, products.imag)
        )
        factors = np.exp(real.clip(-_LARGEST_EXPONENT, _LARGEST_EXPONENT)) * (
            np.cos(imaginary) + np.complex64(1j) * np.sin(imaginary)
        )
        return factors * (1 - self.deviations[chunk] @ products.astype(np.complex64))


def with_pairs_cancelled(
    shots: BatchedShots, z_values: np.ndarray, rates: np.ndarray
) -> tuple[BatchedShots, np.ndarray]:
    """Signed shots, and their `z_values`, from which the flips of pairs with (qubits, qubits) rates cancel.

    This is probabilistic error cancellation, which suits any charge but only a few pairs. The inverse of
    one pair's flips is (1 + q) − q XX, with q = (exp 2λ − 1)/2. Each shot y draws a product E of such terms,
    and gains ±γ (E y − y), where γ = Π (|1 + q| + |q|).
    """
    qubits, rng = len(rates), stream(0, "pairs cancelled")
    pairs = np.argwhere(np.triu(rates))
    q = np.expm1(2.0 * rates[tuple(pairs.T)]) / 2
    norms = np.abs(1 + q) + np.abs(q)
    bits, signs = unpack_bits(shots.packed, qubits), np.ones(len(shots.packed))
    for pair, own, norm in zip(pairs, q, norms, strict=True):
        drawn = rng.choice(len(bits), rng.binomial(len(bits), abs(own) / norm), replace=False)
        bits[np.ix_(drawn, pair)] ^= 1
        signs[drawn] *= -np.sign(own)
    flipped = pack_bits(bits)
    moved = np.flatnonzero((flipped != shots.packed).any(axis=1))
    weight, gained = shots.weight.copy(), norms.prod() * (signs * shots.weight)[moved]
    weight[moved] -= gained
    signed = replace(
        shots,
        packed=np.concatenate([shots.packed, flipped[moved]]),
        step=np.r_[shots.step, shots.step[moved]],
        batch=np.r_[shots.batch, shots.batch[moved]],
        weight=np.r_[weight, gained],
    )
    # A qubit's own flips are those that no pair accounts for.
    return signed, z_values * np.exp(-2 * rates.sum(axis=1))[:, None]
