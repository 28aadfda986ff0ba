"""Best values for populations where the plain inverse of the readout does more harm than good.

The inverse amplifies the noise of the fast Fourier modes of a count distribution, by 10⁴ or more on a
hundred real qubits. Slow modes stay well measured. The values guess at the rest; the intervals do not use
that guess, and come from `erasure`.
"""

from __future__ import annotations

import math
from collections import Counter
from typing import NamedTuple

import numpy as np
from scipy import fft

from qiskit_symorg.core.progress import progress
from qiskit_symorg.estimation.erasure import Blur
from qiskit_symorg.index.statistics import Sampled
from qiskit_symorg.symmetries.base import CountingRule
from qiskit_symorg.symmetries.counting import Tally

_LOST_ABOVE = 0.1**2
"""The variance at which a mode, whose size is at most 1, is lost in noise."""
_ITERATIONS = 200
"""Of the fit. The number is fixed, so that the data and all its resamples are fitted alike."""
_PENALTY = 5
"""Of ADMM, over the modes' typical precision. It sets how fast the fit converges, and not to what."""
_LARGEST_USEFUL_NOISE = 0.05
"""The variance of a correction that is taken at all. With more, its noise is as large as a population."""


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
    def of(cls, populations: Sampled, step: int, blur: Blur) -> _Spectrum:
        # Every second resample mirrors the one before.
        value = populations.value[step]
        return cls(blur.spectrum(value), blur.spectrum(populations.resamples[::2, step] - value))


def charge_blur(rule: CountingRule, amplification: float) -> Blur | None:
    """Random flips of the qubits, as strong as a readout with this amplification.

    `None` if a sector has several outcomes, so that the sectors have no places on a line.
    """
    sectors, tally = rule.matrix.shape[0], rule.tally
    if rule.axis == "sphere":
        # A flip moves the total spin by about one, as it does a count of ones.
        tally, places = Tally.of_ones(sectors, range(sectors - 1)), np.arange(sectors)
    elif (rule.matrix @ (allowed := tally.walk(np.ones((), bool))).astype(float)).max() == 1:
        places = (rule.matrix @ (allowed * np.arange(tally.size))).astype(int)
    else:
        return None
    length = fft.next_fast_len(tally.size, real=True)
    fineness = _fineness(tally, 2 * np.pi * fft.rfftfreq(length))
    return Blur(places, length, fineness / fineness.max() * np.log(amplification) / 2)


def uniform_blur(sectors: int, amplification: float) -> Blur:
    """A move to any sector at random, which is what readout error does to a parity."""
    return Blur(np.arange(sectors), sectors, np.sign(np.arange(sectors // 2 + 1)) * np.log(amplification) / 2)


def deconvolve(unbiased: Sampled, raw: Sampled, blur: Blur) -> Sampled:
    """The p ≥ 0 that minimises Σ_ω |p̃(ω) − ũ(ω)|² / Var ũ(ω), for `unbiased` (steps, sectors) estimates u.

    Modes that are lost in noise are expected to go on decaying as the measured ones do. Those of a sharp
    distribution do not decay; there, that probabilities are not negative pins them down.
    """
    steps = range(len(unbiased.value))
    variances, raw_variances = (
        np.array([np.mean(np.abs(_Spectrum.of(part, t, blur).noise) ** 2, axis=0) for t in steps])
        for part in (unbiased, raw)
    )
    # A mode that happens to show no noise must not outweigh all the others.
    variance = np.maximum(variances.mean(axis=0), 1e-2 * variances[:, 1].mean() + 1e-12)
    modes = _Modes(variance, blur.damping, np.isin(np.arange(blur.length), blur.places))

    # The raw counts show best which modes are there at all, as they hold no noise of the calibration.
    noise = np.maximum(raw_variances, raw_variances.mean(axis=0) + 1e-12)
    power = np.abs(blur.spectrum(raw.value)) ** 2 / noise
    significant = np.log(100 * len(variance))  # Noise passes in some mode of one step in a hundred.
    # A mode too faint for one step may still show over all of them, and dropping it would bias their mean.
    shared = power.mean(axis=0) > 1 + (significant - 1) / np.sqrt(len(power))
    signals = (variance < 1) & (shared | (power > significant))
    fits = [
        _fit_step(_Spectrum.of(unbiased, t, blur), _Spectrum.of(raw, t, blur), signals[t], modes)
        for t in progress(steps, "Fitting populations")
    ]
    value, *moved = np.stack(fits, axis=1)[..., blur.places]
    # The fit cannot cross p = 0, so each move counts in both directions.
    moves = np.stack([moved - value, value - moved], axis=1)
    return Sampled(value, value + np.resize(moves, unbiased.resamples.shape))


def _fit_step(unbiased: _Spectrum, raw: _Spectrum, signal: np.ndarray, modes: _Modes) -> np.ndarray:
    """(fits, outcomes): the fit to the data, and then those to some resamples."""
    variance, _, allowed = modes
    expected = _decaying_power(np.abs(unbiased.value) * signal, modes)
    scale, unexplained = _fine_structure(unbiased, raw, modes)
    expected = np.maximum(expected, unexplained)
    gain = np.where(signal, 1, expected / (expected + variance))
    spread = np.maximum(gain * variance, min(variance[1], _LOST_ABOVE))
    # These resamples give only the standard error, so a few will do, and fewer among many outcomes.
    count = np.clip(2**15 // len(allowed), 8, 20)
    centre = gain * unbiased.value + (1 - gain) * scale * raw.value
    noise = np.sqrt(gain) * unbiased.noise[:count] + (1 - gain) * scale * raw.noise[:count]
    return _non_negative_fits(np.vstack([centre, centre + noise]), spread, allowed)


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
    precision[0] = 100 * precision.max()  # The sum is known to be 1.
    pull = (precision / (precision + _PENALTY * np.exp(np.mean(np.log(precision))))).astype(np.float32)
    spectra = spectra.astype(np.complex64)
    # The steps hardly move the noisiest modes, so those start where they should end.
    fits = fft.irfft(spectra, len(allowed))
    debts = np.zeros_like(fits)
    for _ in range(_ITERATIONS):
        free = fits + fft.irfft(pull * (spectra - fft.rfft(fits - debts)), len(allowed))
        fits = np.maximum(free, 0) * allowed
        debts = free - fits
    return fits / fits.sum(axis=1, keepdims=True, dtype=float)


def shrink_towards_raw(mitigated: Sampled, raw: Sampled) -> Sampled:
    """raw + g (mitigated − raw), with Wiener's gain g = signal / (signal + noise) for each step."""
    correction = mitigated.value - raw.value
    noise = mitigated.variance.sum(axis=-1, keepdims=True)
    # Noise adds its variance to the square on average, and often as much again.
    signal = np.maximum(np.sum(correction**2, axis=-1, keepdims=True) - 2 * noise, 0) * (
        noise < _LARGEST_USEFUL_NOISE
    )
    share = signal / (signal + noise + 1e-30)
    value = raw.value + share * correction
    return Sampled(value, value + (1 - share) * raw.noise + share * mitigated.noise)
