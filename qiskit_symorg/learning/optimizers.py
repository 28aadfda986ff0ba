"""Update rules with their Jacobians, and the two ways to find a gradient."""

from __future__ import annotations

import numbers
from dataclasses import dataclass
from typing import Any

import numpy as np

from qiskit_symorg.core.errors import InputError, whole_number


def number_in(name: str, value: Any, low: float = 0.0, high: float = np.inf) -> float:
    """Return `value` as a float, if it lies strictly between the limits."""
    if isinstance(value, bool) or not isinstance(value, numbers.Real) or not low < float(value) < high:
        limits = f"above {low:g}" if high == np.inf else f"between {low:g} and {high:g}"
        raise InputError(f"{name} must be a finite number {limits}, but is {value!r}.")
    return float(value)


@dataclass(frozen=True)
class _Descent:
    rate: float
    batch: int | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "rate", number_in("rate", self.rate))
        if self.batch is not None:
            object.__setattr__(self, "batch", whole_number("batch", self.batch))


@dataclass(frozen=True)
class SGD(_Descent):
    """θ ← θ − rate × gradient.

    Args:
        rate: The learning rate.
        batch: Inputs in each update, shuffled afresh for each epoch. All of them by default.
    """

    def start(self, weights: np.ndarray) -> np.ndarray:
        """The state, (1, weights), before the first update."""
        return weights[None]

    def update(self, state: np.ndarray, gradient: np.ndarray, count: int) -> np.ndarray:
        """The state after update number `count`, counted from 1."""
        return state - self.rate * gradient

    def image(
        self, frame: np.ndarray, bent: np.ndarray, after: np.ndarray, gradient: np.ndarray, count: int
    ) -> np.ndarray:
        """J V, for that update's Jacobian J = ∂(state after)/∂(state before) and vectors V (…, state, k).

        `bent` (…, weights, k) is the Hessian times the weights' rows of V.
        """
        return frame - self.rate * bent


@dataclass(frozen=True)
class Adam(_Descent):
    """Adam, with bias correction. Its state is the weights and both moments, so it has 3P exponents.

    Args:
        rate: The learning rate.
        batch: Inputs in each update, shuffled afresh for each epoch. All of them by default.
        beta1: The decay of the gradient's running mean.
        beta2: The decay of its running mean square.
        epsilon: Added to the root of the latter.
    """

    rate: float = 0.01
    beta1: float = 0.9
    beta2: float = 0.999
    epsilon: float = 1e-8

    def __post_init__(self) -> None:
        super().__post_init__()
        for name, high in (("beta1", 1.0), ("beta2", 1.0), ("epsilon", np.inf)):
            value = getattr(self, name)
            no_memory = value == 0 and name != "epsilon"
            object.__setattr__(self, name, 0.0 if no_memory else number_in(name, value, high=high))

    def start(self, weights: np.ndarray) -> np.ndarray:
        """The state, (3, weights), before the first update."""
        return np.vstack([weights, np.zeros((2, len(weights)))])

    def update(self, state: np.ndarray, gradient: np.ndarray, count: int) -> np.ndarray:
        """The state after update number `count`, counted from 1."""
        mean = self.beta1 * state[1] + (1 - self.beta1) * gradient
        square = self.beta2 * state[2] + (1 - self.beta2) * gradient**2
        gain, _ = self._gain(square, count)
        return np.array([state[0] - gain * mean, mean, square])

    def image(
        self, frame: np.ndarray, bent: np.ndarray, after: np.ndarray, gradient: np.ndarray, count: int
    ) -> np.ndarray:
        """J V, as for `SGD`. `after` is the state that the update made from this gradient."""
        gain, gain_slope = self._gain(after[2], count)
        weights, means, squares = np.split(frame, 3, axis=-2)
        means = self.beta1 * means + (1 - self.beta1) * bent
        squares = self.beta2 * squares + 2 * (1 - self.beta2) * gradient[:, None] * bent
        weights = weights - gain[:, None] * means - (gain_slope * after[1])[:, None] * squares
        return np.concatenate([weights, means, squares], axis=-2)

    def _gain(self, square: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
        """The factor that turns the first moment into a step, and its derivative by the second."""
        correction = 1 - self.beta2**count
        root = np.sqrt(square / correction)
        gain = self.rate / (1 - self.beta1**count) / (root + self.epsilon)
        divisor = 2 * correction * root * (root + self.epsilon)
        return gain, np.divide(-gain, divisor, out=np.zeros_like(gain), where=root > 0)


@dataclass(frozen=True)
class SPSA:
    """Estimate the gradient as Δ (L(θ + step Δ) − L(θ − step Δ)) / (2 step), for random signs Δ.

    An update then costs the same number of circuits for any number of weights.
    """

    step: float = 0.05

    def __post_init__(self) -> None:
        object.__setattr__(self, "step", number_in("step", self.step))


Optimizer = SGD | Adam
OPTIMIZERS: dict[str, type[Optimizer]] = {"SGD": SGD, "Adam": Adam}
