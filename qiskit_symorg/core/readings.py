"""The shots of one state, each with the axes that it was measured along."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from qiskit_symorg.core.plan import pack_bits, unpack_bits


@dataclass(frozen=True, eq=False)
class Readings:
    """Shots in order of setting.

    Attributes:
        axes: (settings, qubits, 3): the Bloch vector that reads 0; zero for a qubit that was not measured.
        counts: (settings,): the shots of each.
        packed: (shots, bytes), as `pack_bits` gives them.
        random: Whether the settings were drawn at random. Then the shots of one setting are not
            independent samples of the whole measurement.
        weights: (settings,): for a fixed grid of axes, the share of the sphere that each stands for.
    """

    axes: np.ndarray
    counts: np.ndarray
    packed: np.ndarray
    random: bool = False
    weights: np.ndarray | None = None

    @property
    def bits(self) -> np.ndarray:
        """(shots, qubits), where position q is qubit q."""
        return unpack_bits(self.packed, self.axes.shape[1])

    def select(self, keep: np.ndarray) -> Readings:
        """The settings that a mask keeps."""
        if keep.all():
            return self
        weights = None if self.weights is None else self.weights[keep]
        packed = self.packed[np.repeat(keep, self.counts)]
        return Readings(self.axes[keep], self.counts[keep], packed, self.random, weights)

    def marginal(self, qubits: Sequence[int]) -> Readings:
        return replace(self, axes=self.axes[:, qubits], packed=pack_bits(self.bits[:, qubits]))


def bloch_vectors(angles: np.ndarray) -> np.ndarray:
    """(…, 3) unit vectors from (…, 2) polar and azimuthal angles."""
    polar, azimuth = np.moveaxis(angles, -1, 0)
    vectors = [np.sin(polar) * np.cos(azimuth), np.sin(polar) * np.sin(azimuth), np.cos(polar)]
    return np.stack(vectors, axis=-1).round(15)


@cache
def sphere_grid(num_qubits: int) -> tuple[np.ndarray, np.ndarray]:
    """(axes, 2) polar and azimuthal angles, and (axes,) weights, of a quadrature on the sphere.

    Gauss–Legendre in cos θ times equal steps in φ is exact for polynomials of degree n in the axis, and
    the probabilities of n qubits measured along one axis are such polynomials.
    """
    cosines, weights = np.polynomial.legendre.leggauss(num_qubits // 2 + 1)
    azimuths = 2 * np.pi * np.arange(num_qubits + 1) / (num_qubits + 1)
    angles = np.stack(np.meshgrid(np.arccos(cosines), azimuths, indexing="ij"), axis=-1)
    return angles.reshape(-1, 2), np.repeat(weights / 2 / len(azimuths), len(azimuths))
