"""The chaos quantities of a training run's path, with their shot noise after a backend run."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from qiskit_symorg.circuits.encoding import gate_parameters
from qiskit_symorg.circuits.normalise import keep_parameters
from qiskit_symorg.circuits.segment import Segment
from qiskit_symorg.circuits.template import holds_features
from qiskit_symorg.core.errors import fits_in_memory
from qiskit_symorg.core.estimate import Estimate
from qiskit_symorg.core.progress import progress
from qiskit_symorg.core.text import listed
from qiskit_symorg.learning.chaos import (
    Chaos,
    arrival,
    encoder_eigenvalues,
    growth,
    last_tenth,
    moved_weights,
    steady_state,
)
from qiskit_symorg.learning.descent import History
from qiskit_symorg.learning.diffusion import along_path, diffusion_and_perturbation
from qiskit_symorg.learning.scores import from_resamples
from qiskit_symorg.learning.setup import Setup
from qiskit_symorg.simulation.states import state_bytes, state_vectors

_WITH_INTERVALS = (
    "steady_state",
    "exponents",
    "generalisation_bound",
    "weight_variance",
    "log_complexity",
    "growth_rate",
    "scrambling_time",
)
_PARTED = 2 * np.pi
"""A repeat that strays by a whole turn of an angle is far beyond what first order can describe."""


class Paths(NamedTuple):
    """The path that was taken, then others that its shot noise could have given.

    Attributes:
        weights: (1 + resamples, updates + 1, weights).
        slope_changes: Likewise: how much the loss's gradient differs from that on the path taken.
    """

    weights: np.ndarray
    slope_changes: np.ndarray


def resampled_paths(
    setup: Setup, history: History, updates: Iterable[tuple[np.ndarray, np.ndarray | None]]
) -> Paths:
    """Repeat the training with the gradient g_t + fresh noise + H_t (θ − θ_t), to first order about the path.

    `updates` gives each one's gradients, (1 + resamples, weights), and its Hessian. With no Hessian nothing
    pulls a path back, so its noise adds up as in a random walk.
    """
    weights, changes, state = [], [], history.states[0][:, None]
    with np.errstate(over="ignore", invalid="ignore"):  # In a chaotic run the paths part without bound.
        for update, (gradients, hessian) in enumerate(updates):
            weights.append(np.broadcast_to(state[0], gradients.shape))
            changes.append(0 * gradients if hessian is None else (weights[-1] - weights[-1][0]) @ hessian.T)
            state = np.broadcast_to(state, (len(state), *gradients.shape))
            state = setup.optimizer.update(state, gradients + changes[-1], update + 1)
    return Paths(np.stack([*weights, state[0]], axis=1), np.stack([*changes, changes[-1]], axis=1))


def chaos_of_path(setup: Setup, path: np.ndarray, resampled: Paths | None) -> Chaos:
    """`path` is (updates + 1, weights), with any biases."""
    count = setup.model.num_circuit_weights
    times, weights = np.arange(len(path)), path[:, :count]
    steady = steady_state(weights)
    parted = resampled is not None and not (np.abs(resampled.weights - path) < _PARTED).all()
    if resampled is None or parted:
        resampled = Paths(path[None], np.zeros((1, *path.shape)))
    paths = Paths(*(part[..., :count] for part in resampled))
    fields, intervals, notes = _growth(setup, paths.weights, steady)
    if parted:
        notes.append(
            "Shot noise could have led the weights far from this path, so its quantities get no intervals."
        )
    eigenvalues = None
    if setup.model.simulable:
        found = _diffusion(setup, path, paths, weights[-1] if steady is None else steady)
        if len(paths.weights) > 1:
            intervals |= {name: from_resamples(found[name]) for name in ("action", "action_complexity")}
        fields |= {name: values[0] for name, values in found.items()}
        eigenvalues = _eigenvalues(setup)
        if setup.shots:
            notes.append(
                "D, the metric, the flow and the action use noiseless gradients on the measured path."
            )
        if eigenvalues is None:
            notes.append(
                "The encoder's eigenvalues are left out: they need inputs that all come before the "
                "weights, and room for their states."
            )
    else:
        notes.append("The model is too wide for exact states, so what needs them is left out.")
    # A matrix from data is a Gram matrix, so none of its eigenvalues is negative or complex.
    return Chaos(times, weights, eigenvalues, "positive", **fields, intervals=intervals, notes=tuple(notes))


def _growth(
    setup: Setup, paths: np.ndarray, steady: np.ndarray | None
) -> tuple[dict[str, Any], dict[str, Estimate], list[str]]:
    """Fields of `Chaos` from `growth` on the first path, their intervals from the others, and notes."""
    times, samples, optimizer = np.arange(paths.shape[1]), len(setup.targets), setup.known_optimizer
    beta = 1.0 if optimizer is None else 2 * setup.batch_size / optimizer.rate
    ends = np.array([last_tenth(path).mean(axis=0) for path in paths])
    noise = np.maximum(ends.std(axis=0), last_tenth(paths[0]).std(axis=0))
    moved = moved_weights(ends[0] - paths[0, 0], noise) & setup.model.chain.reached[: len(noise)]
    fields, notes = growth(times, paths[0], steady if moved.any() else None, samples, beta, moved)
    if not fields:
        return fields, {}, notes
    if still := [name for name, own in zip(setup.model.parameter_names, moved, strict=False) if not own]:
        notes.append(
            "(4.20) does not apply to weights that did not move beyond their noise, "
            f"which are left out: {listed(still)}."
        )
    if optimizer is None:
        notes.append("With no optimiser there is no learning rate, so the entropy (4.26) takes β = 1.")
    repeats = zip(paths[1:], ends[1:], strict=True)
    each = [fields, *(growth(times, path, end, samples, beta, moved)[0] for path, end in repeats)]
    names = [name for name in _WITH_INTERVALS if name in fields and len(each) > 1]
    intervals = {name: from_resamples(np.array([own.get(name, np.nan) for own in each])) for name in names}
    return fields, intervals, notes


def _diffusion(setup: Setup, path: np.ndarray, paths: Paths, final: np.ndarray) -> dict[str, Any]:
    """Fields of `Chaos`, each with a first axis that opens with the path that was taken."""
    count, samples = len(final), (setup.exact_inputs, setup.targets, setup.loss)

    def sample_gradients(weights: np.ndarray) -> np.ndarray:
        return setup.model.exact.sample_gradients(weights, *samples)[:, :count]

    diffusion, perturbation = diffusion_and_perturbation(sample_gradients(np.r_[final, path[-1, count:]]))
    gradients = map(sample_gradients, progress(path, "Diffusion metric"))
    losses = np.array([setup.exact_loss(row) for row in progress(path, "Losses")])
    ends = np.array([arrival(own, losses) for own in paths.weights])
    fields = along_path(paths.weights, gradients, ends, paths.slope_changes)
    return fields | {
        "arrival": ends.tolist(),
        "diffusion": diffusion[None],
        "metric": np.eye(count) + perturbation[None],
    }


def _eigenvalues(setup: Setup) -> np.ndarray | None:
    """They do not depend on the states' global phases, which simulated states lack."""
    size = 2**setup.model.num_qubits
    if not holds_features(setup.inputs):
        return encoder_eigenvalues(setup.exact_inputs)[:size]
    segment = _encoding(setup)
    if segment is None or not fits_in_memory(2 * state_bytes([segment])):
        return None
    return encoder_eigenvalues(state_vectors([segment]))[:size]


def _encoding(setup: Setup) -> Segment | None:
    """The encoder, or the gates before the first weight; `None` if an input comes after that."""
    (segment,) = setup.model.grid(setup.first_weights()[None], setup.inputs)
    ansatz, opening = segment.ansatz, segment.ansatz.copy_empty_like()
    if inputs := {ansatz.parameters[column] for column in segment.input_columns}:
        held = [gate_parameters(gate) for gate in ansatz.data]
        first = next((at for at, own in enumerate(held) if own - inputs), len(held))
        if any(own & inputs for own in held[first:]):
            return None
        for gate in ansatz.data[:first]:
            opening._append(gate)
    keep_parameters(opening, ansatz)
    return replace(segment, ansatz=opening, measured=None)
