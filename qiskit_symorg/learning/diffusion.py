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


def along_path(
    weights: np.ndarray, gradients: Iterable[np.ndarray], end: Any = np.inf, slope_changes: Any = 0.0
) -> dict[str, Any]:
    """The flow (4.1), the action (4.5) and its complexities (4.4, 4.10), with one update as the time step.

    Args:
        weights: (…, updates + 1, weights): a path, or several that lie close together.
        gradients: At each update, the samples' gradients, which serve all paths.
        end: (…): the update at which each action ends. Jitter after it would add without bound.
        slope_changes: Shaped like `weights`: what each path adds to the mean of `gradients`.
    """
    steps = np.diff(weights, axis=-2, append=weights[..., -1:, :])
    slopes = np.zeros(weights.shape) + slope_changes
    flow, speeds = np.empty(weights.shape), np.empty(weights.shape[:-1])
    for t, samples in enumerate(gradients):
        _, perturbation = diffusion_and_perturbation(samples)
        slopes[..., t, :] += samples.mean(axis=0)
        slope, step = slopes[..., t, :], steps[..., t, :]
        flow[..., t, :] = slope @ perturbation - slope
        speeds[..., t] = np.sqrt(np.vecdot(step, step + step @ perturbation))
    under_way = np.arange(weights.shape[-2] - 1) < np.asarray(end)[..., None]
    steps = steps[..., :-1, :] * under_way[..., None]
    potential = -np.vecdot(np.diff(slopes, axis=-2), steps)[..., ::-1].cumsum(axis=-1)[..., ::-1]
    lagrangian = speeds[..., :-1] * under_way - potential
    # A weight that moves where the flow vanishes is a pole of (4.10). One that rests adds nothing.
    ratios = np.where(np.abs(steps) < 1e-9, 0.0, np.nan)
    np.divide(steps, -flow[..., :-1, :], out=ratios, where=np.abs(flow[..., :-1, :]) >= 1e-12)
    action = lagrangian.sum(axis=-1)
    integral = np.cumsum(lagrangian * ratios.sum(axis=-1), axis=-1)
    complexity = np.pi * np.insert(integral, 0, 0.0, axis=-1)
    return {
        "flow": flow,
        "action": action,
        "action_complexity": action / np.pi,
        "flow_complexity": complexity,
    }
