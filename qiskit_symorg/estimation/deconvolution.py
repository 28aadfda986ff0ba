"""Readout mitigation on many qubits, where the plain inverse does more harm than good.

The inverse amplifies the noise of the fast Fourier modes of a count distribution, by 10⁴ or more on a
hundred real qubits. Slow modes stay well measured.
"""

from __future__ import annotations

import math
from collections import Counter
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import fft

from qiskit_symorg.core.estimate import Z_95
from qiskit_symorg.core.progress import progress
from qiskit_symorg.estimation.populations import apply_rule
from qiskit_symorg.index.statistics import Sampled, SectorStatistics
from qiskit_symorg.symmetries.base import CountingRule, Symmetry
from qiskit_symorg.symmetries.counting import Tally

_LOST_ABOVE = 0.1**2
"""The variance at which a mode, whose size is at most 1, is lost in noise."""
_BOUNDARY_ALLOWANCE = 1.5
"""Widens the resamples, as fits held to p ≥ 0 scatter less than they err. With 1, coverage falls to 90%."""
_CEILING_NOISE = 0.3
"""The standard error left in one step's upper bounds. Their mean over 17 sectors has a quarter of it."""
_ITERATIONS = 200
"""Of the fit. The number is fixed, so that the data and all its resamples are fitted alike."""
_SMOOTHNESS_NOTE = (
    "Readout error blurs neighbouring counts at this size. Mitigation takes a spread-out "
    "distribution to be smooth, so it would miss a finer pattern, such as even counts only."
)


class _Modes(NamedTuple):
    """What all steps share: for each mode its variance and fineness, and the outcomes that can occur."""

    variance: np.ndarray
    fineness: np.ndarray
    allowed: np.ndarray


class _Spectrum(NamedTuple):
    """The modes of one step, and (resamples, modes) draws of their noise."""

    value: np.ndarray
    noise: np.ndarray

    @classmethod
    def of(cls, distributions: Sampled, step: int, length: int) -> _Spectrum:
        # Every second resample mirrors the one before.
        value = distributions.value[step]
        return cls(fft.rfft(value, length), fft.rfft(distributions.resamples[::2, step] - value, length))


def deconvolve(unbiased: Sampled, raw: Sampled, symmetry: Symmetry, rule: CountingRule) -> SectorStatistics:
    """The p ≥ 0 that minimises Σ_ω |p̃(ω) − ũ(ω)|² / Var ũ(ω), for `unbiased` (steps, outcomes) estimates u.

    Modes that are lost in noise are expected to go on decaying as the measured ones do. Those of a sharp
    distribution do not decay; there, that probabilities are not negative pins them down.
    """
    tally, to_sectors = rule.tally, partial(apply_rule, rule)
    if rule.axis == "sphere":
        # The spins' own populations must not be negative, which says more than that the counts' are not.
        spins, unbiased, raw = len(symmetry.labels), unbiased.map(to_sectors), raw.map(to_sectors)
        tally, to_sectors = Tally.of_ones(spins, range(spins - 1)), partial(np.asarray)
    length = fft.next_fast_len(tally.size, real=True)
    spectra, steps = fft.rfft(unbiased.value, length), range(len(unbiased.value))
    variances = np.array(
        [np.mean(np.abs(_Spectrum.of(unbiased, t, length).noise) ** 2, axis=0) for t in steps]
    )
    variance = np.maximum(variances.mean(axis=0), 1e-2 * variances[:, 1].mean() + 1e-12)
    allowed = tally.walk(np.ones((), bool))
    modes = _Modes(variance, _fineness(tally, 2 * np.pi * fft.rfftfreq(length)), allowed)

    power = np.abs(spectra) ** 2 / np.maximum(variance, variances)
    significant = np.log(100 * len(variance))  # Noise passes in some mode of one step in a hundred.
    # A mode too faint for one step may still show over all of them, and dropping it would bias their mean.
    shared = power.mean(axis=0) > 1 + (significant - 1) / np.sqrt(len(power))
    signals = (variance < 10 * _LOST_ABOVE) & (shared | (power > significant))
    values, scatters, shifts, sharp = [], [], [], []
    for step in progress(steps, "Fitting populations"):
        own, as_read = (_Spectrum.of(part, step, length) for part in (unbiased, raw))
        value, scatter, bound = _fit_step(own, as_read, signals[step], modes)
        values.append(value)
        scatters.append(scatter)
        shifts.append(_BOUNDARY_ALLOWANCE * (scatter if bound is None else bound))
        sharp.append([bound is not None])
    # The fit is biased away from the boundary, so each move counts in both directions.
    value, moves = np.array(values), (np.stack(each, axis=1) for each in (shifts, scatters))
    resamples, scatter = (value + np.resize([own, -own], unbiased.resamples.shape) for own in moves)
    # Among thousands of outcomes the fit lowers each peak and drops small ones, which the inverse does not.
    telling = np.array(sharp) & (unbiased.variance < 4 * _LOST_ABOVE)
    tops = telling * np.maximum(unbiased.value + Z_95 * unbiased.stderr, 0)
    return SectorStatistics(
        symmetry,
        Sampled(value, resamples).map(to_sectors),
        noise_resamples=to_sectors(scatter),
        upper_bounds=_upper_bounds(unbiased, modes, length).map(to_sectors),
        least_high=to_sectors(tops),
        notes=(_SMOOTHNESS_NOTE,),
    )


def _upper_bounds(unbiased: Sampled, modes: _Modes, length: int) -> Sampled:
    """Each probability with a share of its neighbours': unbiased, never too low, and no noisier than needed.

    The shares are those of random flips of the qubits, at the least rate that damps the noisy modes.
    """
    for rate in (0, *np.geomspace(1e-3, 1e2, 60)):
        kernel = np.exp(-rate * modes.fineness)
        if np.average(np.sqrt(modes.variance), weights=kernel) < _CEILING_NOISE:
            break
    kernel /= fft.irfft(kernel, length)[0]
    size = len(modes.allowed)
    return unbiased.map(lambda part: fft.irfft(kernel * fft.rfft(part, length), length)[..., :size])


def _fit_step(
    unbiased: _Spectrum, raw: _Spectrum, signal: np.ndarray, modes: _Modes
) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
    """The fit, how noise moves it and, if lost modes may be large, how it moves without a guess at them."""
    variance, _, allowed = modes
    expected = _decaying_power(np.abs(unbiased.value) * signal, modes)
    scale, unexplained = _fine_structure(unbiased, raw, modes)
    expected = np.maximum(expected, unexplained)
    gain = np.where(signal, 1, expected / (expected + variance))
    spread = np.maximum(gain * variance, min(variance[1], _LOST_ABOVE))
    count = np.clip(2**15 // len(allowed), 8, 40)
    centre = gain * unbiased.value + (1 - gain) * scale * raw.value
    noise = np.sqrt(gain) * unbiased.noise[:count] + (1 - gain) * scale * raw.noise[:count]
    value, *fits = _non_negative_fits(np.vstack([centre, centre + noise]), spread, allowed)
    if not scale and np.all(expected[variance >= _LOST_ABOVE] <= _LOST_ABOVE):
        return value, fits - value, None
    bound = _non_negative_fits(unbiased.value + unbiased.noise[:count], variance, allowed)
    return value, fits - value, bound - value


def _fineness(tally: Tally, angles: np.ndarray) -> np.ndarray:
    """How fast random flips of the qubits wash out each mode."""
    total = np.zeros(len(angles))
    for qubit in tally.qubits:
        touching = Counter(weight for qubits, weight in tally.weights.items() if qubit in qubits)
        total += 1 - math.prod(np.cos(weight * angles) ** times for weight, times in touching.items())
    return total


def _decaying_power(sizes: np.ndarray, modes: _Modes) -> np.ndarray:
    """Continue the envelope of the measured modes as a product state's. `sizes` is 0 for the others."""
    variance, fineness, _ = modes
    if not sizes[1:].any() and variance[1] < _LOST_ABOVE:
        return np.zeros(len(sizes))  # Even the slowest mode is seen to be 0.
    order, envelope = np.argsort(-fineness), np.empty(len(sizes))
    envelope[order] = np.minimum(np.maximum.accumulate(sizes[order]), 1)
    # Faint modes get a say too, since they lie next to those that are being guessed.
    weights = envelope**2 / (variance + 1e-4)
    decay = -np.sum(weights * fineness * np.log(envelope + 1e-30)) / (np.sum(weights * fineness**2) + 1e-30)
    return np.exp(-2 * decay * fineness)


def _fine_structure(unbiased: _Spectrum, raw: _Spectrum, modes: _Modes) -> tuple[float, float]:
    """Many separate peaks leave each fine mode too faint to measure, but show in all of them together.

    The raw counts show them best. Returns the multiple of their modes that predicts the true ones, and the
    power that this leaves unexplained; both 0 unless the raw power is well above what noise ever gives.
    """
    weights = (modes.fineness >= np.median(modes.fineness)) / modes.variance**2

    def product(first: np.ndarray, second: np.ndarray) -> np.ndarray:
        return np.average((first * second.conj()).real, axis=-1, weights=weights)

    seen, by_noise = product(raw.value, raw.value), product(raw.noise, raw.noise)
    if seen - by_noise.mean() <= 2 * (by_noise.max() - by_noise.mean()) + 1e-12:
        return 0.0, 0.0
    shared, power = (
        product(unbiased.value, other.value) - product(unbiased.noise, other.noise).mean()
        for other in (raw, unbiased)
    )
    scale = max(shared / seen, 1 - by_noise.mean() / seen)
    explained = scale**2 * seen
    return float(scale), float(min(max(power - explained, explained / 10), 1))


def _non_negative_fits(spectra: np.ndarray, variance: np.ndarray, allowed: np.ndarray) -> np.ndarray:
    """The distributions on `allowed` whose modes are nearest to `spectra`, by weighted least squares.

    This is the alternating direction method of multipliers, whose steps are one FFT each way. SciPy's
    solvers would need a dense matrix of outcomes × outcomes.
    """
    precision = 1 / variance
    precision[0] = 100 * precision.max()
    pull = (precision / (precision + 5 * np.exp(np.mean(np.log(precision))))).astype(np.float32)
    spectra = spectra.astype(np.complex64)
    length = fft.next_fast_len(len(allowed), real=True)
    fits, debts = np.zeros((2, len(spectra), length), np.float32)
    padded = np.pad(allowed, (0, length - len(allowed)))
    for _ in range(_ITERATIONS):
        free = fits + fft.irfft(pull * (spectra - fft.rfft(fits - debts)), length)
        fits = np.maximum(free, 0) * padded
        debts = free - fits
    return fits[:, : len(allowed)] / fits.sum(axis=1, keepdims=True, dtype=float)


def shrink_towards_raw(mitigated: Sampled, raw: Sampled, symmetry: Symmetry) -> SectorStatistics:
    """raw + g (mitigated − raw), with Wiener's gain g = signal / (signal + noise) for each step.

    Both are (steps, sectors). The part of the correction that is left out widens the resamples.
    """
    correction = mitigated.value - raw.value
    noise = mitigated.variance.sum(axis=-1, keepdims=True)
    # No correction can be told from noise that is nearly as large as the populations themselves.
    signal = np.maximum(np.sum(correction**2, axis=-1, keepdims=True) - 2 * noise, 0) * (noise < 0.05)
    share = signal / (signal + noise + 1e-30)
    value = raw.value + share * correction
    signs = np.resize([1, -1, -1, 1], len(mitigated.resamples))[:, None, None]
    scatter = value + (1 - share) * raw.noise + share * mitigated.noise
    populations = Sampled(value, value + mitigated.noise + signs * (mitigated.value - value))
    return SectorStatistics(symmetry, populations, noise_resamples=scatter, upper_bounds=mitigated)
