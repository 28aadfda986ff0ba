"""Bounds on what readout has erased, which assume nothing about the shape of the distribution.

The unbiased inverse u of the readout is very noisy in its fine Fourier modes. Adding an independent random
shift Z to the charge X damps those modes, and u ∗ P(Z) stays unbiased for the distribution of X + Z. Then

    H(X + Z) − H(Z) ≤ H(X) ≤ H(X + Z)    and    P(X = k) ≤ P(X + Z = k) / P(Z = 0).

Several strengths of Z are tried, from none to that of the readout itself, and the tightest bound is kept.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import fft
from scipy.special import entr, logsumexp

from qiskit_symorg.estimation.readout import LOG_LARGEST_GAIN
from qiskit_symorg.index.intervals import RULE_OF_THREE, quantile
from qiskit_symorg.index.statistics import Erasure, Sampled

_STRENGTHS = (0, 0.1, 0.2, 0.35, 0.6, 1)
"""As shares of the readout's own blur, under which no mode is noisier than the raw counts."""
_CHOICE_ALLOWANCE = 1.2
"""Widens a bound that the data chose among several. With 1, it fails twice as often as it should."""


@dataclass(frozen=True, eq=False)
class Blur:
    """A random shift of the sectors, which sit at `places` on a ring of `length` outcomes.

    Attributes:
        damping: (modes,): minus the logarithm of the shift's characteristic function.
    """

    places: np.ndarray
    length: int
    damping: np.ndarray

    def weakened(self, share: float) -> Blur:
        return replace(self, damping=share * self.damping)

    @cached_property
    def kernel(self) -> np.ndarray:
        """(length,): the distribution of the shift."""
        return fft.irfft(np.exp(-self.damping), self.length)

    def spectrum(self, populations: np.ndarray) -> np.ndarray:
        """(…, modes) from (…, sectors)."""
        if np.array_equal(self.places, np.arange(len(self.places))):  # Then padding alone makes the ring.
            return fft.rfft(populations, self.length)
        ring = np.zeros((*populations.shape[:-1], self.length))
        ring[..., self.places] = populations
        return fft.rfft(ring)

    def on_ring(self, populations: np.ndarray) -> np.ndarray:
        """(…, length): the distribution after the shift."""
        return fft.irfft(self.spectrum(populations) * np.exp(-self.damping), self.length)

    def __call__(self, populations: np.ndarray) -> np.ndarray:
        """(…, sectors): the same, with each outcome that is no sector given to the one below it."""
        order = np.argsort(self.places)
        ring = np.roll(self.on_ring(populations), -self.places.min(), axis=-1)
        return np.add.reduceat(ring, self.places[order] - self.places.min(), axis=-1)[..., np.argsort(order)]


def erasure(unbiased: Sampled, best: np.ndarray, blur: Blur, resolution: float) -> Erasure:
    """The bounds, from unbiased (steps, sectors) populations. `best` values only choose between bounds."""
    blurs = [blur.weakened(share) for share in _STRENGTHS]
    above = [fft.rfft(own.kernel / own.kernel[0]) for own in blurs]
    below = [above[0], *map(_below, blurs[1:])]
    floors, ceilings = (
        _tightest(unbiased, best, blur, kernels, side, resolution)
        for kernels, side in ((below, -1), (above, 1))
    )
    mean, unseen = unbiased.mean(), resolution / len(best)
    lower, upper = [], _entropy_of_one_peak(mean, blur)
    for own in blurs:
        blurred = mean.map(own.on_ring)
        # An outcome's own standard error rises with its value, which would bias both bounds inwards.
        variance = fft.irfft(fft.rfft(blurred.variance) * np.exp(-blur.damping), blur.length)
        noise = np.sqrt(variance.clip(0)) + unseen / blur.length
        lower.append(_entropy_below(blurred, noise + unseen) - entr(own.kernel.clip(0)).sum())
        upper.append(_entropy_above(blurred, noise))
    return Erasure(
        unbiased,
        floors,
        ceilings,
        _widened(max(lower, key=lambda draws: quantile(draws, 0.025))),
        _widened(min(upper, key=lambda draws: quantile(draws, 0.975))) + entr(RULE_OF_THREE * unseen),
        blur,
    )


def total_erasure(populations: Sampled) -> Erasure:
    """The bounds that hold when nothing is known of the (steps, sectors) populations."""
    sectors = populations.value.shape[1]
    floors, ceilings = (Sampled.exact(np.full_like(populations.value, limit)) for limit in (0, 1))
    flat = Blur(np.arange(sectors), sectors, np.r_[0, np.full(sectors // 2, np.inf)])
    return Erasure(populations, floors, ceilings, np.zeros(1), np.log([sectors]), flat)


def _below(blur: Blur) -> np.ndarray:
    """The modes of a kernel that is 1 at 0 and nowhere else positive: the blur, less a wider one."""
    narrow, wide = blur.kernel, blur.weakened(1.5).kernel
    # Rounding decides the ratio in the far tails, where both are 0 for all purposes.
    kernel = narrow - wide * np.max(narrow[1:] / np.maximum(wide[1:], 1e-12))
    return fft.rfft(kernel / kernel[0]) if kernel[0] > 1e-9 else np.zeros(len(blur.damping))


def _tightest(
    unbiased: Sampled, best: np.ndarray, blur: Blur, kernels: list[np.ndarray], side: int, resolution: float
) -> Sampled:
    """For each population, the convolution whose expected value and standard error reach least to `side`."""
    bound = Sampled(np.empty_like(unbiased.value), np.empty_like(unbiased.resamples))
    # Few batches can agree by chance, so the noise that the readout must add sets a least variance.
    gains = np.exp(blur.damping.clip(0, LOG_LARGEST_GAIN))
    added = (
        resolution * np.exp(-blur.damping) * fft.rfft(fft.irfft(np.array(kernels) * gains, blur.length) ** 2)
    )
    for step, guess in enumerate(best):
        # Every second resample mirrors the one before.
        noise = unbiased.resamples[::2, step] - unbiased.value[step]
        spectra = blur.spectrum(np.vstack([guess, unbiased.value[step], noise]))
        least, chosen = np.full(len(guess), np.inf), np.zeros((len(spectra), len(guess)))
        for kernel, expected in zip(kernels, fft.irfft(spectra[0] * added, blur.length), strict=True):
            rows = fft.irfft(spectra * kernel, blur.length).take(blur.places, axis=1)
            variance = np.einsum("rk,rk->k", rows[2:], rows[2:]) / len(noise)
            reach = side * rows[0] + np.sqrt(np.maximum(variance, expected[blur.places]))
            np.copyto(chosen, rows, where=reach < least)
            least = np.minimum(reach, least)
        value, moves = chosen[1], _CHOICE_ALLOWANCE * chosen[2:]
        bound.value[step], bound.resamples[::2, step], bound.resamples[1::2, step] = (
            value,
            value + moves,
            value - moves,
        )
    return bound


def _widened(resamples: np.ndarray) -> np.ndarray:
    mean = resamples.mean(axis=0)
    return mean + _CHOICE_ALLOWANCE * (resamples - mean)


def _entropy_below(populations: Sampled, corner: np.ndarray) -> np.ndarray:
    """Σ h(p), where h is −p ln p with its chord below `corner`.

    That is concave for negative p too, so by Jensen's inequality noise can only lower its mean.
    """
    value, draws = (
        -np.sum(part * np.log(np.maximum(part, corner)), axis=-1)
        for part in (populations.value, populations.resamples)
    )
    return value + draws - draws.mean()


def _entropy_above(populations: Sampled, least: np.ndarray) -> np.ndarray:
    """−Σ p ln q ≥ H, by Gibbs' inequality, plus the Σ Var p / q that it loses as q comes from the data."""
    q = np.maximum(populations.value, least)
    taken = populations.variance / q @ (populations.value > least)
    return -populations.resamples @ np.log(q / q.sum()) + taken


def _entropy_of_one_peak(populations: Sampled, blur: Blur) -> list[np.ndarray]:
    """The same with ln q ∝ the slowest mode, which no readout erases. It shows that a peak is sharp."""
    waves = np.exp(2j * np.pi * blur.places / blur.length)
    cosines = np.cos(np.angle(waves) - np.angle(populations.value @ waves))
    slopes = np.geomspace(1, blur.length**2, 30)[:, None]
    return list(
        logsumexp(slopes * cosines, axis=1, keepdims=True) - slopes * (populations.resamples @ cosines)
    )
