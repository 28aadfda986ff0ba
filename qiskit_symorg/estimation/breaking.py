"""`breaking` from the shots of its probes, with no bias.

Twirled readout multiplies the mean of each Z string by a factor that does not depend on the state (van den
Berg, Minev and Temme, arXiv:2012.09738). Each string is divided by its own, from the same block of time.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from qiskit.quantum_info import SparsePauliOp
from scipy.linalg import hadamard
from scipy.sparse import csr_array

from qiskit_symorg.core.readings import Readings
from qiskit_symorg.symmetries.breaking_probes import ChargeProbe, SectorProbe

_LEAST_SIGNIFICANCE = 5
"""Standard errors by which a readout factor must exceed 0 for the series of its inverse to converge."""


class ProbeRounds(NamedTuple):
    """What one kind of probe found in each round of each block of time.

    Attributes:
        breaking: (blocks, rounds, steps): unbiased estimates of B, independent between the blocks.
        one_shot: What one shot of one round and step adds to B if a single error moves it.
        slack: How far √B can be from this, for the terms that readout has erased.
        drift: (blocks, rounds, steps): the mean change in a qubit's bit, for a sum of one-qubit terms.
    """

    breaking: np.ndarray
    one_shot: float
    slack: float = 0.0
    drift: np.ndarray | None = None


def charge_rounds(
    probe: ChargeProbe, prepared: np.ndarray, read: np.ndarray, misreads: Sequence[np.ndarray] | None
) -> ProbeRounds | None:
    """B = Var Δ / (2 Var t), for Δ = t_out − t_in. `None` if readout has erased most of t.

    Two independent probes, run one after the other, give Var Δ = E(Δ₁ − Δ₂)² / 2. So a mean change that
    differs between steps or drifts in time does not count.

    Args:
        prepared: (blocks, rounds, steps, 2, qubits) bits.
        read: (blocks, rounds, steps, 2, shots, qubits) bits.
        misreads: For each block of time, the calibration's (shots, qubits) bits; `None` for no mitigation.
    """
    # String 0 is the empty one, so that row 0 of the products of two strings holds the strings themselves.
    strings, coefficients = (
        _membership([(), *probe.terms], len(probe.axes)),
        np.r_[0.0, *probe.terms.values()],
    )
    everything = coefficients.copy()
    if misreads is not None:
        overall = _products(_signs(np.concatenate(misreads), strings))
        clear = _is_clear(overall, sum(map(len, misreads)))
        coefficients *= clear[0] & (clear | ~clear[0]).all(axis=1)
        overall = np.where(clear, overall, np.inf)
    variance, erased = coefficients @ coefficients, everything - coefficients
    if variance < probe.variance / 2:
        return None

    before = _signs(prepared, strings)
    t_in, counted = before @ coefficients, (coefficients != 0) / np.count_nonzero(coefficients)
    change, square, drift = np.empty((3, *t_in.shape))
    for block, bits in enumerate(read):
        inverse = np.ones((len(coefficients),) * 2)
        if misreads is not None:
            own = misreads[block]
            inverse = _inverse(_products(_signs(own, strings)), overall, len(own))
        after = _signs(bits, strings)
        means, terms = after.mean(axis=-2) * inverse[0], after * coefficients
        t_out, t_out_squared = means @ coefficients, (terms @ inverse * terms).sum(axis=-1).mean(axis=-1)
        change[block] = t_out - t_in[block]
        square[block] = t_out_squared - 2 * t_in[block] * t_out + t_in[block] ** 2
        drift[block] = (before[block] - means) @ counted / 2

    spread = square.mean(axis=-1) - change.prod(axis=-1)
    spread -= _luck_of_the_draw(np.diff(t_in)[..., 0], np.diff(change)[..., 0], variance)
    scale = 2 * probe.variance
    return ProbeRounds(
        breaking=spread / scale,
        one_shot=4 * np.max(coefficients**2) / (scale * 2 * read.shape[-2]),
        # Minkowski's inequality, with the erased terms' size before the ansatz and their largest after it.
        slack=(np.linalg.norm(erased) + np.abs(erased).sum()) / np.sqrt(scale),
        drift=None if probe.weights is None else drift.mean(axis=-1),
    )


def _luck_of_the_draw(apart: np.ndarray, changes_apart: np.ndarray, variance: float) -> np.ndarray:
    """A control variate with mean 0: s² ((t₁ − t₂)²/2 − Var t), where s is the slope of Δ against t_in.

    Probes that start far apart change more unequally. Each round takes s from the others, to avoid bias.
    """
    covariance, norm = (part.sum(axis=(0, 1)) - part for part in (apart * changes_apart, apart**2))
    slope = np.divide(covariance, norm, out=np.zeros_like(norm), where=norm > 1e-9 * variance)
    return slope.clip(-2, 0) ** 2 * (apart**2 / 2 - variance)


def sector_rounds(
    probe: SectorProbe,
    places: np.ndarray,
    sectors: np.ndarray,
    readings: Sequence[Readings],
    misreads: Sequence[np.ndarray] | None,
) -> ProbeRounds | None:
    """B = (1 − Tr P_λρ) / chance, with Tr P_λρ from the classical shadow of each probe.

    A Pauli string of weight k counts 3ᵏ times where the bases match it. `None` if readout has erased one.

    Args:
        places: (blocks, rounds, steps): positions in the next two.
        sectors: The one that each probe started in.
        readings: Of each probe, in random Pauli bases.
        misreads: As in `charge_rounds`.
    """
    width = probe.group.num_qubits
    powers, signs = 2 ** np.arange(width), hadamard(2**width, float)
    supports = np.arange(2**width)[:, None] >> np.arange(width) & 1
    if misreads is not None:
        overall = signs[np.concatenate(misreads) @ powers].mean(axis=0)
        if not _is_clear(overall, sum(map(len, misreads))).all():
            return None
    projectors = {sector: _pauli_coefficients(probe, sector) for sector in np.unique(sectors)}
    stay = np.empty(places.shape)
    for block, positions in enumerate(places):
        gains = 3.0 ** supports.sum(axis=1)
        if misreads is not None:
            gains *= _inverse(signs[misreads[block] @ powers].mean(axis=0), overall, len(misreads[block]))
        for where, position in np.ndenumerate(positions):
            own = readings[position]
            letters = own.axes.argmax(axis=-1) + 1
            matching = projectors[sectors[position]][letters * powers**2 @ supports.T] * gains
            values = (matching.repeat(own.counts, axis=0) * signs[own.bits @ powers]).sum(axis=1)
            stay[block][where] = values.mean()
    return ProbeRounds((1 - stay) / probe.chance, 1 / (probe.chance * len(own.packed)))


def _pauli_coefficients(probe: SectorProbe, sector: int) -> np.ndarray:
    """(4ⁿ,): those of a sector's projector. Base-4 digit q is 0, 1, 2 or 3 for I, X, Y or Z on qubit q."""
    bras = probe.group.basis.matrix()[probe.group.sector_rows()[sector][0]].toarray()
    projector = SparsePauliOp.from_operator(bras.conj().T @ bras, atol=1e-12, rtol=0)
    x, z = projector.paulis.x, projector.paulis.z
    places = np.where(z, 3 - x, x) @ 4 ** np.arange(probe.group.num_qubits)
    return np.bincount(places, projector.coeffs.real, 4**probe.group.num_qubits)


def _membership(strings: Sequence[Iterable[int]], width: int) -> csr_array:
    """(strings, qubits): 1 where a string has a Z."""
    rows, qubits = np.transpose([(row, qubit) for row, own in enumerate(strings) for qubit in own])
    return csr_array((np.ones(len(qubits), np.uint8), (rows, qubits)), (len(strings), width))


def _signs(bits: np.ndarray, strings: csr_array) -> np.ndarray:
    """(…, strings): the value of each on (…, qubits) bits."""
    ones = (strings @ bits.reshape(-1, bits.shape[-1]).T.astype(np.uint8)).T
    return (1.0 - 2 * (ones & 1)).reshape(*bits.shape[:-1], -1)


def _products(signs: np.ndarray) -> np.ndarray:
    return signs.T @ signs / len(signs)


def _is_clear(factors: np.ndarray, shots: int) -> np.ndarray:
    return factors > _LEAST_SIGNIFICANCE * np.sqrt((1 - factors**2) / shots)


def _inverse(factors: np.ndarray, overall: np.ndarray, shots: int) -> np.ndarray:
    """1/f for one block of time, to second order about the run's f, less the variance that squaring adds.

    The plain inverse of so few shots would be biased, and the first order alone would miss part of a burst.
    """
    change = factors / overall - 1
    noise = (1 - factors**2) / (max(shots - 1, 1) * overall**2)
    return (1 - change + change**2 - noise) / overall
