"""A model's outputs, losses and their derivatives from exact states, for arguments that are checked."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from qiskit.quantum_info import SparsePauliOp

from qiskit_symorg.circuits.angles import Angles
from qiskit_symorg.circuits.lowering import Lowered, lower
from qiskit_symorg.circuits.segment import Segment
from qiskit_symorg.circuits.template import Template, holds_features
from qiskit_symorg.learning.chain_rule import ChainRule
from qiskit_symorg.learning.losses import Derivatives, Loss, gauss_newton
from qiskit_symorg.simulation.states import state_vectors

CHUNK_ENTRIES = 2**22
"""Per-input derivatives are built about this many numbers at a time."""
_LEAST_CHUNK = 8
"""Samples: enough to fill the simulator's lanes."""


class ExactModel:
    """Every input's circuit goes through one compiled sweep, whatever its inputs and observables.

    On a few qubits a sweep takes less time than a few calls of NumPy, so a gradient makes few of those.
    """

    def __init__(
        self, template: Template, lowered: Lowered, chain: ChainRule, observables: Sequence[SparsePauliOp]
    ) -> None:
        from qiskit_symorg.simulation.adjoint.simulator import Simulator  # It loads Numba.

        blank, own = template.blank, template.blank.ansatz.parameters
        self._chain, self._outputs, self._weights = chain, len(observables), len(template.weight_columns)
        circuits, parameters = [lowered], [own[at] for at in (*template.weight_columns, *blank.input_columns)]
        if blank.encoder is not None:
            circuits.insert(0, lower(blank.encoder))
            parameters += blank.encoder.parameters
        self._angles = Angles([angle for each in circuits for angle in each.angles.expressions], parameters)
        self._wanted = chain.wanted + len(self._angles) - len(lowered.angles)
        placed = [observable.apply_layout(blank.measured, lowered.num_qubits) for observable in observables]
        self._simulator = Simulator(circuits, placed, self._wanted)
        self._identity = np.eye(self._outputs)[None]
        # Shifted angles, and the Jacobian of angles that mix weights and inputs, grow as the square.
        side = len(self._angles) + len(parameters) + self._outputs
        entries = side, side * (side if lowered.angles.nonlinear else self._outputs), side**2 * self._outputs
        self._chunk_by_order = [max(_LEAST_CHUNK, CHUNK_ENTRIES // each) for each in entries]

    def outputs(self, weights: np.ndarray, inputs: np.ndarray, order: int = 0) -> Derivatives:
        """f (samples, outputs), with its derivatives up to `order`."""
        if chunks := self._chunks(len(inputs), order):
            parts = [self.outputs(weights, inputs[chunk], order) for chunk in chunks]
            return [np.concatenate(term) for term in zip(*parts, strict=True)]
        return self._sweep(weights, as_states(inputs), self._identity, order)

    def sample_gradients(
        self, weights: np.ndarray, inputs: np.ndarray, targets: np.ndarray, loss: Loss
    ) -> np.ndarray:
        """(samples, weights): the gradient of each sample's own loss."""
        if chunks := self._chunks(len(inputs), 1):
            return np.concatenate(
                [self.sample_gradients(weights, inputs[at], targets[at], loss) for at in chunks]
            )
        _, factors, gradients = self._each(weights, as_states(inputs), targets, loss)
        return factors[:, None] * gradients

    def mean_loss(
        self, weights: np.ndarray, inputs: np.ndarray, targets: np.ndarray, loss: Loss, order: int
    ) -> Derivatives:
        """The mean loss, with its derivatives up to `order`."""
        samples = len(targets)
        if chunks := self._chunks(samples, order):
            parts = [self.mean_loss(weights, inputs[at], targets[at], loss, order) for at in chunks]
            sizes = [len(targets[at]) for at in chunks]
            return [np.average(term, 0, sizes) for term in zip(*parts, strict=True)]
        inputs = as_states(inputs)
        if order == 0:
            return loss.mean(self.outputs(weights, inputs), targets)
        if order == 1:
            losses, factors, gradients = self._each(weights, inputs, targets, loss)
            # BLAS would share a long sum among its threads, and round differently for each number of them.
            return [losses.sum() / samples, np.einsum("s,sp->p", factors, gradients) / samples]
        outputs, jacobians = self.outputs(weights, inputs, 1)
        losses, slopes, curvatures = loss.terms(outputs, targets, 2)
        _, gradients, bends = self._sweep(weights, inputs, slopes[:, None], 2)
        hessian = gauss_newton(jacobians, curvatures) + bends.sum(axis=0)[0]
        return [total / samples for total in (losses.sum(), gradients.sum(axis=0)[0], hessian)]

    def _each(self, weights: np.ndarray, inputs: np.ndarray, targets: np.ndarray, loss: Loss) -> Derivatives:
        """Each sample's loss, and its gradient as a factor times a row, from one sweep backwards."""
        if self._outputs == 1:
            outputs, jacobians = self._sweep(weights, inputs, self._identity, 1)
            losses, slopes, _ = loss.terms(outputs, targets, 1)
            return [losses, slopes[:, 0], jacobians[:, 0]]
        losses, slopes, _ = loss.terms(self.outputs(weights, inputs)[0], targets, 1)
        return [losses, np.ones(len(losses)), self._sweep(weights, inputs, slopes[:, None], 1)[1][:, 0]]

    def _sweep(
        self, weights: np.ndarray, inputs: np.ndarray, mixtures: np.ndarray, order: int
    ) -> Derivatives:
        """f, and the derivatives of the sums Σ_k mixtures[sample or 0, m, k] f_k."""
        count, samples = self._weights, len(inputs)
        vectors, features = (None, inputs) if holds_features(inputs) else (inputs, inputs.real[:, :0])
        parameters = np.empty((samples, count + features.shape[1]))
        parameters[:, :count], parameters[:, count:] = weights[:count], features
        angles = self._angles(parameters)
        if order < 2:
            values, gradients = self._simulator.run(vectors, angles, mixtures if order else mixtures[:, :0])
            return self._chain.by_weights(weights, inputs, [values, gradients][: order + 1], mixtures)
        # A gradient has the frequencies of ⟨O⟩ itself, so the same shift rules differentiate it.
        stencil = self._chain.stencil(1)
        shifted = stencil.shifted(angles, self._wanted).reshape(len(stencil) * samples, angles.shape[1])
        values, gradients = self._simulator.run(vectors, shifted, mixtures)
        derivatives = stencil.derivatives(gradients.reshape(len(stencil), samples, *gradients.shape[1:]))
        return self._chain.by_weights(weights, inputs, [values[:samples], *derivatives], mixtures)

    def _chunks(self, samples: int, order: int) -> list[slice]:
        """Slices that bound the memory, or an empty list if all samples can go at once."""
        size = self._chunk_by_order[order]
        return [slice(start, start + size) for start in range(0, samples, size)] if samples > size else []


def as_states(inputs: np.ndarray) -> np.ndarray:
    """Checked inputs, with any bound circuits replaced by their state vectors."""
    if inputs.ndim > 1:
        return inputs
    return state_vectors(
        [Segment(np.array([at]), circuit, np.zeros((1, 0))) for at, circuit in enumerate(inputs)]
    )
