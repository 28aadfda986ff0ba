"""Readout errors that join qubits. They act on the bits as the device holds them: after the twirl's flips."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from qiskit_symorg.backends.shot_noise import JointReadout
from qiskit_symorg.core.draws import VARIANTS
from qiskit_symorg.simulation.shots.detectors import Detector
from qiskit_symorg.simulation.shots.sampling import Bits, Settings


class JointReader(NamedTuple):
    """With `sampler_flips`, each bit is also flipped at random around its reading, as by IBM's Sampler."""

    readout: JointReadout
    sampler_flips: bool

    def draw(self, settings: Settings, rng: np.random.Generator) -> tuple[Settings, np.ndarray]:
        """The measurements to make with perfect readout, and each shot's flips, (qubits, shots)."""
        detectors = settings.detectors
        shape = len(settings.axes), len(settings.states) * settings.shots
        twirled = any(detector.variants is not None for detector in detectors.values())
        variants = rng.integers(VARIANTS if twirled else 1, size=shape, dtype=np.uint8)
        if variants_differ(detectors):
            drawn = zip(settings.axes.items(), variants, strict=True)
            settings = Settings(
                settings.states.repeat(settings.shots),
                {q: VARIANTS * axes.astype(np.intp).repeat(settings.shots) + own for (q, axes), own in drawn},
                {q: Detector(np.asarray(own.variants).reshape(-1, 4)) for q, own in detectors.items()},
                shots=1,
            )
        return settings, (variants + rng.integers(1 + self.sampler_flips, size=shape, dtype=np.uint8)) % 2 > 0

    def read(self, bits: Bits, qubits: list[int], flips: np.ndarray, rng: np.random.Generator) -> Bits:
        """The outcomes as reported, with the flips undone."""
        held = np.array([bits[qubit].ravel() for qubit in qubits]) ^ flips
        return dict(zip(qubits, self.readout.read(held, qubits, rng) ^ flips, strict=True))


def variants_differ(detectors: dict[int, Detector]) -> bool:
    """Noisy pulses tie a shot's outcome to its flip, so each shot is then measured with its own variant."""
    return any(
        own.variants is not None and np.ptp(own.variants, axis=1).max() > 1e-12 for own in detectors.values()
    )
