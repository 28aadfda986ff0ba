"""Best values for populations where the plain inverse of the readout does more harm than good.

The inverse amplifies the noise of the fast Fourier modes of a count distribution, by 10⁴ or more on a
hundred real qubits. Slow modes stay well measured. The values guess at the rest; the intervals do not use
that guess, and come from `erasure`.
"""

from collections.abc import Callable

import numpy as np
from scipy import fft

from qiskit_symorg.core.progress import progress
from qiskit_symorg.estimation.bootstrap import batch_groups
from qiskit_symorg.estimation.erasure import Blur
from qiskit_symorg.index.statistics import Sampled
from qiskit_symorg.symmetries.base import CountingRule
from qiskit_symorg.symmetries.counting import Tally

_LOST_ABOVE = 0.1**2
"""The variance at which a mode, whose size is at most 1, is lost in noise."""
_SWAMPED = 100
"""Readout raises the variance of the slowest mode a few times. If all grow by this much, the rounding or the
pair correction of the noisiest mode has spilled into them, and a fit would be flat whatever the shots."""
_DECAY_RATES, _FLOORS = np.r_[0, np.geomspace(1e-2, 1e4, 40)], np.r_[0, np.geomspace(1e-3, 1, 10)]
"""The grid of `_expected_power`: from one sharp peak to thousands of qubits, and to a thousand peaks."""
_ITERATIONS = 200
"""Of the fit. The number is fixed, so that the data and all its resamples are fitted alike."""
_PENALTY = 5
"""Of ADMM, over the modes' typical precision. It sets how fast the fit converges, and not to what."""
_LONGEST_DENSE = 110
"""Up to about this many outcomes, a matrix product is quicker than two FFTs."""
_LARGEST_USEFUL_NOISE = 0.05
"""The variance of a correction that is taken at all. With more, its noise is as large as a population."""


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
    """The p ≥ 0 that minimises Σ_ω |p̃(ω) − g ũ(ω)|² / g Var ũ(ω), for unbiased (steps, sectors) estimates u.

    g = S / (S + Var ũ) is Wiener's gain for the power S that a mode is expected to have, or 1 for a mode that
    plainly shows. The modes of a sharp distribution do not decay; that p is not negative pins them down.
    """
    variance, as_read = _mode_variances(unbiased, blur).mean(axis=0), _mode_variances(raw, blur)
    if np.all((variance > _LOST_ABOVE + _SWAMPED * as_read.mean(axis=0))[1:]):
        return shrink_towards_raw(unbiased, raw)
    shown = _plainly_shown(raw, as_read, blur)
    # A mode that happens to show no noise must not outweigh the others, nor must one that is guessed to be 0.
    least = min(variance[1], _LOST_ABOVE) + 1e-12
    variance, allowed = np.maximum(variance, least), np.isin(np.arange(blur.length), blur.places)
    # The resamples give only the standard error, so a few will do, and fewer among many outcomes.
    count, fits = np.clip(2**15 // blur.length, 8, 20), []
    # The fit holds about eight arrays.
    for steps in progress(batch_groups(len(shown), 8 * count * blur.length), "Fitting populations"):
        spectrum = blur.spectrum(unbiased.value[steps])
        power = _expected_power(np.abs(spectrum) ** 2, variance, blur.damping / blur.damping.max())
        gain = np.where(shown[steps] & (variance < 1), 1, power / (power + variance))
        noise = np.sqrt(gain) * blur.spectrum(unbiased.resamples[::2, steps][:count] - unbiased.value[steps])
        spectra = gain * spectrum + np.concatenate([np.zeros_like(noise[:1]), noise])
        fits.append(_non_negative_fits(spectra, np.maximum(gain * variance, least), allowed))
    value, *moved = np.concatenate(fits, axis=1)[..., blur.places]
    # The fit cannot cross p = 0, so each move counts in both directions.
    moves = np.stack([moved - value, value - moved], axis=1)
    return Sampled(value, np.resize(value + moves, unbiased.resamples.shape))


def _mode_variances(populations: Sampled, blur: Blur) -> np.ndarray:
    """(steps, modes). Every second resample mirrors the one before, and adds nothing."""
    steps = zip(populations.resamples[::2].swapaxes(0, 1), populations.value, strict=True)
    return np.array([np.mean(np.abs(blur.spectrum(draws - value)) ** 2, axis=0) for draws, value in steps])


def _plainly_shown(raw: Sampled, variances: np.ndarray, blur: Blur) -> np.ndarray:
    """(steps, modes): those that stand out in the raw counts, which hold no noise of the calibration."""
    power = np.abs(blur.spectrum(raw.value)) ** 2 / np.maximum(variances, variances.mean(axis=0) + 1e-12)
    significant = np.log(100 * power.shape[1])  # Noise passes in some mode of one step in a hundred.
    # A mode too faint for one step may still show over all of them, and dropping it would bias their mean.
    return (power > significant) | (power.mean(axis=0) > 1 + (significant - 1) / np.sqrt(len(power)))


def _expected_power(seen: np.ndarray, variance: np.ndarray, fineness: np.ndarray) -> np.ndarray:
    """S = b + (1 − b) exp(−r × fineness), with b and r by Whittle's likelihood of each step's `seen` powers.

    The modes of a product state decay in this way, and separate peaks leave the same power b in all of them.
    """
    decays = np.exp(-np.outer(_DECAY_RATES, fineness))
    models = (decays + np.multiply.outer(_FLOORS, 1 - decays)).reshape(-1, len(variance))
    return models[
        np.argmin(np.log(models + variance).sum(axis=1) + seen @ (1 / (models + variance)).T, axis=1)
    ]


def _fineness(tally: Tally, angles: np.ndarray) -> np.ndarray:
    """How fast random flips of the qubits wash out each mode."""
    kept = np.ones((tally.num_qubits, len(angles)))
    for qubits, weight in tally.weights.items():
        kept[list(qubits)] *= np.cos(weight * angles)
    return (1 - kept).sum(axis=0)


def _non_negative_fits(spectra: np.ndarray, variance: np.ndarray, allowed: np.ndarray) -> np.ndarray:
    """The distributions on `allowed` whose modes are nearest to `spectra`, by weighted least squares.

    `spectra` is (fits, steps, modes), and `variance` (steps, modes).

    This is the alternating direction method of multipliers, whose steps are one convolution each. SciPy's
    solvers would need a dense matrix of outcomes × outcomes, however many those are.
    """
    precision = 1 / variance
    precision[:, 0] = 100 * precision.max(axis=1)  # The sum is known to be 1.
    typical = np.exp(np.log(precision).mean(axis=1, keepdims=True))
    pull = (precision / (precision + _PENALTY * typical)).astype(np.float32)[:, None]
    spectra, pulled = spectra.swapaxes(0, 1).astype(np.complex64, "C"), _convolution(pull, len(allowed))
    # The steps hardly move the noisiest modes, so those start where they should end.
    fits, target = fft.irfft([spectra, pull * spectra], len(allowed))
    debts, mask = np.zeros_like(fits), allowed.astype(np.float32)
    for _ in range(_ITERATIONS):
        free = fits + (target - pulled(fits - debts))
        fits = np.maximum(free, 0) * mask
        debts = free - fits
    return (fits / fits.sum(axis=-1, keepdims=True, dtype=float)).swapaxes(0, 1)


def _convolution(gains: np.ndarray, length: int) -> Callable[[np.ndarray], np.ndarray]:
    """The map of (steps, rows, length) values that multiplies their modes by (steps, 1, modes) gains."""

    def by_modes(rows: np.ndarray) -> np.ndarray:
        return fft.irfft(gains * fft.rfft(rows), length)

    if length > _LONGEST_DENSE:
        return by_modes
    matrices = by_modes(np.eye(length)).astype(gains.dtype)
    return lambda rows: rows @ matrices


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
