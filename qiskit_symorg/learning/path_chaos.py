"""The chaos quantities of a training run's path."""

from typing import Any

import numpy as np

from qiskit_symorg.circuits.segment import Segment
from qiskit_symorg.core.errors import InputError, fits_in_memory
from qiskit_symorg.core.progress import progress
from qiskit_symorg.learning.chaos import Chaos, encoder_eigenvalues, growth, steady_state
from qiskit_symorg.learning.diffusion import along_path, diffusion_and_perturbation
from qiskit_symorg.learning.setup import Setup
from qiskit_symorg.simulation.states import state_bytes, state_vectors


def chaos_of_path(setup: Setup, path: np.ndarray) -> Chaos:
    """`path` is (updates + 1, weights), with the bias if there is one."""
    if len(path) < 2:
        raise InputError("The run has made no update, so it has no path. Train for at least one epoch.")
    count = setup.model.num_circuit_weights
    times, weights = np.arange(len(path)), path[:, :count]
    steady = steady_state(weights)
    beta = 2 * setup.batch_size / setup.optimizer.rate
    fields, notes = growth(times, weights, steady, len(setup.targets), beta)
    eigenvalues = None
    if setup.model.simulable:
        fields |= _diffusion(setup, path, weights[-1] if steady is None else steady)
        eigenvalues = _eigenvalues(setup)
        if setup.shots:
            notes.append(
                "D, the metric, the flow and the action use noiseless gradients on the measured path."
            )
    if eigenvalues is None:
        notes.append("The model is too wide for exact states, so what needs them is left out.")
    # A matrix from data is a Gram matrix, so none of its eigenvalues is negative or complex.
    return Chaos(times, weights, eigenvalues, "positive", **fields, notes=tuple(notes))


def _diffusion(setup: Setup, path: np.ndarray, final: np.ndarray) -> dict[str, Any]:
    count = len(final)

    def sample_gradients(weights: np.ndarray) -> np.ndarray:
        outputs, gradients = setup.model.outputs(weights, setup.inputs, 1)
        return setup.loss.terms(outputs, setup.targets)[1][:, None] * gradients[:, :count]

    diffusion, perturbation = diffusion_and_perturbation(sample_gradients(np.r_[final, path[-1, count:]]))
    fields = along_path(path[:, :count], map(sample_gradients, progress(path, "Diffusion metric")))
    return fields | {"diffusion": diffusion, "metric": np.eye(count) + perturbation}


def _eigenvalues(setup: Setup) -> np.ndarray | None:
    inputs, encoder = setup.inputs, setup.model.plain_encoder
    if np.iscomplexobj(inputs):
        return encoder_eigenvalues(inputs)
    segments = [Segment(np.arange(len(inputs)), encoder, inputs)]
    if not fits_in_memory(2 * state_bytes(segments)):
        return None
    # The eigenvalues do not depend on the states' global phases, which these lack.
    return encoder_eigenvalues(state_vectors(segments))[: 2**setup.model.num_qubits]
