"""Readout mitigation on many qubits, where the plain inverse does more harm than good.

The inverse amplifies the noise of the fast Fourier modes of a count distribution, by 10⁴ or more on a
hundred real qubits. Slow modes stay well measured.
"""

import numpy as np
from scipy.optimize import nnls

from qiskit_symorg.index.statistics import Sampled
from qiskit_symorg.protocols.batches import stack

_SIGNIFICANT = 6.0
"""The power, over the noise's, at which one step's mode counts as signal. Noise passes 1 time in 400."""
_LOST_ABOVE = 0.1**2
"""The variance at which a mode, whose size is at most 1, is lost in noise."""
_FITTED_RESAMPLES = 40
_BOUNDARY_ALLOWANCE = 1.5
"""Fits to resamples cannot cross p = 0 either, so they scatter less than the fit errs."""


def deconvolve(distributions: Sampled) -> Sampled:
    """Fit true distributions to unbiased (steps, counts) estimates, each mode weighted by its precision.

    Modes that are lost in noise are expected to go on decaying as the measured ones do. Those of a sharp
    distribution do not decay; there, that probabilities are not negative pins them down.
    """
    size = distributions.value.shape[-1]
    spectrum, noise = np.fft.rfft(distributions.value), np.fft.rfft(distributions.noise)
    variance = np.mean(np.abs(noise) ** 2, axis=(0, 1))
    variance = np.maximum(variance, 1e-2 * variance[1] + 1e-12)
    resolved = np.cumprod(variance < _LOST_ABOVE).astype(bool)
    power = np.abs(spectrum) ** 2 / variance
    # A mode too faint for one step may still show over all of them, and dropping it would bias their mean.
    shared = power.mean(axis=0) > 1 + (_SIGNIFICANT - 1) / np.sqrt(len(power))
    steps = []
    for step, modes in enumerate(spectrum):
        signal = resolved & (shared | (power[step] > _SIGNIFICANT))
        expected = _expected_power(np.abs(modes) * signal, variance)
        gain = np.where(signal, 1, expected / (expected + variance))
        spread = np.sqrt(np.maximum(gain * variance, min(variance[1], _LOST_ABOVE)))
        value = _non_negative_fits(modes[None] * gain, spread, size)[0]
        scatter = noise[:_FITTED_RESAMPLES, step]
        if np.any(expected[~resolved] > _LOST_ABOVE):
            # Lost modes that may be large are not guessed for the interval, which then acts as a bound.
            fits = _non_negative_fits(modes + scatter, np.sqrt(variance), size)
        else:
            fits = _non_negative_fits(modes * gain + scatter * np.sqrt(gain), spread, size)
        # The fit is biased away from the boundary, so each shift counts in both directions.
        shifts = _BOUNDARY_ALLOWANCE * np.stack([fits - value, value - fits], axis=1).reshape(-1, size)
        steps.append(Sampled(value, value + np.resize(shifts, (len(noise), size))))
    return stack(steps)


def _expected_power(sizes: np.ndarray, variance: np.ndarray) -> np.ndarray:
    """Continue the envelope of the measured modes as a Gaussian. `sizes` is 0 for the others."""
    envelope = np.minimum(np.maximum.accumulate(sizes[::-1])[::-1], 1)
    squares = np.arange(len(sizes)) ** 2.0
    # Faint modes get a say too, since they lie next to those that are being guessed.
    weights = envelope**2 / (variance + 1e-4)
    decay = -np.sum(weights * squares * np.log(envelope + 1e-30)) / (np.sum(weights * squares**2) + 1e-30)
    if not envelope[1] and variance[1] < _LOST_ABOVE:
        return np.zeros(len(sizes))  # Even the slowest mode is seen to be 0.
    return np.exp(-2 * decay * squares)


def _non_negative_fits(spectra: np.ndarray, spread: np.ndarray, size: int) -> np.ndarray:
    def weighted(values: np.ndarray) -> np.ndarray:
        return np.concatenate([values.real / spread, values.imag / spread], axis=-1)

    matrix = weighted(np.fft.rfft(np.eye(size))).T
    fits = np.array([nnls(matrix, target, maxiter=50 * size)[0] for target in weighted(spectra)])
    return fits / fits.sum(axis=1, keepdims=True)


def shrink_towards_raw(mitigated: Sampled, raw: np.ndarray) -> Sampled:
    """Apply only as much of each step's correction as stands out from its noise. The rest is uncertainty."""
    correction = mitigated.value - raw
    noise = mitigated.variance.sum(axis=-1, keepdims=True)
    size = np.sum(correction**2, axis=-1, keepdims=True)
    value = raw + correction * np.maximum(0, 1 - noise / (size + 1e-30))
    signs = np.resize([1, -1, -1, 1], len(mitigated.resamples))[:, None, None]
    return Sampled(value, value + mitigated.noise + signs * (mitigated.value - value))
