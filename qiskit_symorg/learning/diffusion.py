"""The diffusion metric of Choudhury, Dutta and Ray (arXiv:2011.07145), by their equation numbers."""

from collections.abc import Iterable
from typing import Any

import numpy as np

_PERTURBATION = 0.5
"""ε λ_max(D). The paper asks only that it be below 1."""


def diffusion_and_perturbation(gradients: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """D (3.2) and εD, from each sample's gradient of its own loss, (samples, weights)."""
    centred = gradients - gradients.mean(axis=0)
    diffusion = centred.T @ centred / len(gradients)
    largest = np.linalg.eigvalsh(diffusion)[-1]
    # Samples that agree up to rounding have no diffusion to scale up.
    noticeable = largest > 1e-24 * max(1.0, np.abs(gradients).max() ** 2)
    return diffusion, diffusion * (_PERTURBATION / largest if noticeable else 0.0)


def along_path(weights: np.ndarray, gradients: Iterable[np.ndarray]) -> dict[str, Any]:
    """The flow (4.1), the action (4.5) and its complexities (4.4, 4.10), with one update as the time step.

    Args:
        weights: (updates + 1, weights).
        gradients: At each of them, the samples' gradients.
    """
    steps = np.diff(weights, axis=0, append=weights[-1:])
    slopes, flow, speeds = np.empty_like(weights), np.empty_like(weights), np.empty(len(weights))
    for t, (step, samples) in enumerate(zip(steps, gradients, strict=True)):
        _, perturbation = diffusion_and_perturbation(samples)
        slopes[t] = samples.mean(axis=0)
        flow[t] = perturbation @ slopes[t] - slopes[t]
        speeds[t] = np.sqrt(step @ step + step @ perturbation @ step)
    steps = steps[:-1]
    potential = -np.vecdot(np.diff(slopes, axis=0), steps)[::-1].cumsum()[::-1]
    lagrangian = speeds[:-1] - potential
    still = np.abs(flow[:-1]) < 1e-12
    # A weight that moves where the flow vanishes is a pole of (4.10). One that rests adds nothing.
    ratios = np.where(np.abs(steps) < 1e-9, 0.0, np.nan)
    np.divide(steps, -flow[:-1], out=ratios, where=~still)
    action = float(lagrangian.sum())
    return {
        "flow": flow,
        "action": action,
        "action_complexity": action / np.pi,
        "flow_complexity": np.pi * np.r_[0.0, (lagrangian * ratios.sum(axis=1)).cumsum()],
    }
