"""Readout mitigation on many qubits, where the plain inverse does more harm than good.

The inverse amplifies the noise of the fast Fourier modes of a count distribution, by 10⁴ or more on a
hundred real qubits. Slow modes stay well measured.
"""

import numpy as np
from scipy.optimize import nnls

from qiskit_symorg.index.statistics import Sampled
from qiskit_symorg.protocols.batches import stack

_SIGNIFICANT = 5.0
"""The power, over the noise's, at which a mode counts as signal. Noise passes 1 time in 150."""
_LOST_ABOVE = 0.1**2
"""The variance at which a mode, whose size is at most 1, is lost in noise."""
_FITTED_RESAMPLES = 40


def deconvolve(distributions: Sampled) -> Sampled:
    """Regularise unbiased (steps, counts) distributions of one count of ones.

    A spread-out distribution's spectrum dies away before the noise takes over, and its other modes are
    dropped. A sharp one's does not; there, that probabilities are not negative pins the lost modes down.
    """
    size = distributions.value.shape[-1]
    spectrum, noise = np.fft.rfft(distributions.value), np.fft.rfft(distributions.noise)
    variance = np.mean(np.abs(noise) ** 2, axis=(0, 1)) + 1e-12
    resolved = np.cumprod(variance < _LOST_ABOVE).astype(bool)
    steps = []
    for step, modes in enumerate(spectrum):
        signal = resolved & (np.abs(modes) ** 2 > _SIGNIFICANT * variance)
        last = np.flatnonzero(signal)[-1]
        decayed = last + 2 < resolved.sum() and np.abs(modes[last]) < 0.3
        if decayed:
            kept = np.arange(len(modes)) <= last + 1
            # The first dropped modes could hold about as much as their noise, so the resamples keep them.
            scatter = noise[:, step] * (np.arange(len(modes)) <= last + 2)
            steps.append(
                Sampled(np.fft.irfft(modes * kept, size), np.fft.irfft(modes * kept + scatter, size))
            )
        else:
            steps.append(_non_negative_fit(modes, noise[:, step], variance, size))
    return stack(steps)


def _non_negative_fit(modes: np.ndarray, noise: np.ndarray, variance: np.ndarray, size: int) -> Sampled:
    weights = 1 / np.sqrt(np.maximum(variance, 1e-2 * variance[1]))
    design = np.fft.rfft(np.eye(size), axis=0) * weights[:, None]
    matrix = np.concatenate([design.real, design.imag])

    def fit(target: np.ndarray) -> np.ndarray:
        solution = nnls(
            matrix, np.concatenate([(target * weights).real, (target * weights).imag]), maxiter=50 * size
        )[0]
        return solution / solution.sum()

    value = fit(modes)
    shifts = np.array([fit(modes + scatter) for scatter in noise[:_FITTED_RESAMPLES]]) - value
    # The fit is biased away from the boundary, so each shift counts in both directions.
    mirrored = np.stack([shifts, -shifts], axis=1).reshape(-1, size)
    return Sampled(value, value + np.resize(mirrored, (len(noise), size)))


def shrink_towards_raw(mitigated: Sampled, raw: np.ndarray) -> Sampled:
    """Apply only as much of each step's correction as stands out from its noise, keeping the full scatter."""
    correction = mitigated.value - raw
    noise = mitigated.variance.sum(axis=-1, keepdims=True)
    size = np.sum(correction**2, axis=-1, keepdims=True)
    value = raw + correction * np.maximum(0, 1 - 2 * noise / (size + 1e-30))
    return Sampled(value, value + mitigated.noise)
