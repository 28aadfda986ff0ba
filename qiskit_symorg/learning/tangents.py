"""Vectors that follow the optimiser's state along a path, as a nearby run would."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from qiskit_symorg.core.seeds import stream
from qiskit_symorg.learning.descent import History
from qiskit_symorg.learning.setup import Setup

MEASURED_STEP = 0.25
"""Radians. Shot noise in a central difference falls as 1/step, and its bias, under step²/2, is then 3%."""
_EXACT_STEP = 1e-5
"""Near ε^(1/3) of double precision, where a central difference errs least: by about 10⁻¹⁰."""


class Tangents:
    """A frame is (size, k): k orthonormal vectors in the optimiser's state, without the idle weights.

    An idle weight neither moves nor moves another, so it would only add an exponent of 0 to every run.
    """

    def __init__(self, setup: Setup, history: History) -> None:
        self._setup, self._history, self._reached = setup, history, setup.model.with_exponents
        self.size = history.states[0][:, self._reached].size

    def first(self, count: int) -> np.ndarray:
        """A uniformly random frame."""
        return np.linalg.qr(stream(self._setup.seed, "tangents").standard_normal((self.size, count)))[0]

    def directions(self, frame: np.ndarray) -> np.ndarray:
        """(weights, k): how each vector moves the weights."""
        directions = np.zeros((len(self._reached), frame.shape[1]))
        directions[self._reached] = frame[: self._reached.sum()]
        return directions

    def image(self, update: int, frame: np.ndarray, bent: np.ndarray) -> np.ndarray:
        """What that update makes of a frame, given the Hessian times its `directions`, (…, weights, k)."""
        own, history = self._reached, self._history
        after, gradient = history.states[update + 1][:, own], history.gradients[update][own]
        return self._setup.optimizer.image(frame, bent[..., own, :], after, gradient, update + 1)

    def jacobians(self, update: int, hessians: np.ndarray) -> np.ndarray:
        """(…, size, size), from the update's Hessians (…, weights, weights)."""
        identity, directions = self._whole_frame
        return self.image(update, identity, hessians @ directions)

    @cached_property
    def _whole_frame(self) -> tuple[np.ndarray, np.ndarray]:
        return np.eye(self.size), self.directions(np.eye(self.size))

    def exact_images(self, count: int) -> Iterator[np.ndarray]:
        """(size, count) for each update, from Hv = (g(θ + εv) − g(θ − εv))/2ε with exact gradients."""
        frame, setup = self.first(count), self._setup
        for update, state in enumerate(self._history.states[:-1]):
            directions = self.directions(frame)
            steps = step_sizes(setup, update, state[0], directions, _EXACT_STEP)
            shifts = (steps * directions).T
            points = np.vstack([state[0] + shifts, state[0] - shifts])
            ahead, behind = np.hsplit(np.transpose([setup.exact_terms(update, at)[1] for at in points]), 2)
            yield (image := self.image(update, frame, (ahead - behind) / (2 * steps)))
            frame = np.linalg.qr(image)[0]


def step_sizes(
    setup: Setup, update: int, weights: np.ndarray, directions: np.ndarray, radians: float
) -> np.ndarray:
    """(k,): the ε at which each direction turns the outputs' phase by about `radians`.

    A weight that is scaled, or shared by many gates, makes the outputs oscillate faster, so it steps less.
    """
    frequencies = setup.model.chain.frequencies(weights, setup.inputs[setup.batch(update)]).clip(1)
    lengths = np.linalg.norm(frequencies[:, None] * directions, axis=0)
    return radians / np.where(lengths > 0, lengths, 1.0)
