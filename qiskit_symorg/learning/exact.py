"""A model's outputs, losses and their derivatives from exact states, for arguments that are checked."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np
from qiskit.quantum_info import SparsePauliOp

from qiskit_symorg.circuits.lowering import Lowered, lower
from qiskit_symorg.circuits.segment import Segment
from qiskit_symorg.circuits.template import Template, holds_features
from qiskit_symorg.learning.chain_rule import ChainRule
from qiskit_symorg.learning.losses import Derivatives, Loss, gauss_newton
from qiskit_symorg.simulation.states import state_vectors

CHUNK_ENTRIES = 2**22
"""Per-input derivatives are built about this many numbers at a time."""


class ExactModel:
    """Every input's circuit goes through one compiled sweep, whatever its inputs and observables."""

    def __init__(
        self, template: Template, lowered: Lowered, chain: ChainRule, observables: Sequence[SparsePauliOp]
    ) -> None:
        from qiskit_symorg.simulation.adjoint.simulator import Simulator  # It loads Numba.

        blank = template.blank
        self._chain, self._outputs, self._angles = chain, len(observables), len(lowered.angles)
        self._encoder = None if blank.encoder is None else lower(blank.encoder)
        placed = [observable.apply_layout(blank.measured, lowered.num_qubits) for observable in observables]
        circuits = [lowered] if self._encoder is None else [self._encoder, lowered]
        self._encoded = 0 if self._encoder is None else len(self._encoder.angles)
        self._simulator = Simulator(circuits, placed, chain.wanted + self._encoded)

    def outputs(self, weights: np.ndarray, inputs: np.ndarray, order: int = 0) -> Derivatives:
        """f (samples, outputs), with its derivatives up to `order`."""
        inputs, identity = as_states(inputs), np.eye(self._outputs)[None]

        def of(chunk: slice) -> Derivatives:
            return self._sweep(weights, inputs[chunk], identity.repeat(len(inputs[chunk]), axis=0), order)

        return [np.concatenate(term) for term in zip(*self._in_chunks(of, len(inputs), order), strict=True)]

    def sample_gradients(
        self, weights: np.ndarray, inputs: np.ndarray, targets: np.ndarray, loss: Loss
    ) -> np.ndarray:
        """(samples, weights): the gradient of each sample's own loss."""
        inputs = as_states(inputs)
        parts = self._in_chunks(lambda at: self._each(weights, inputs[at], targets[at], loss), len(inputs), 1)
        return np.concatenate([gradients for _, gradients in parts])

    def mean_loss(
        self, weights: np.ndarray, inputs: np.ndarray, targets: np.ndarray, loss: Loss, order: int
    ) -> Derivatives:
        """The mean loss, with its derivatives up to `order`."""
        inputs = as_states(inputs)
        if order == 0:
            return loss.mean(self.outputs(weights, inputs), targets)

        def sums(chunk: slice) -> Derivatives:
            if order == 1:
                return [term.sum(axis=0) for term in self._each(weights, inputs[chunk], targets[chunk], loss)]
            outputs, jacobians = self.outputs(weights, inputs[chunk], 1)
            losses, slopes, curvatures = loss.terms(outputs, targets[chunk], 2)
            _, gradient, bends = (
                term.sum(axis=0)[0] for term in self._sweep(weights, inputs[chunk], slopes[:, None], 2)
            )
            return [losses.sum(), gradient, gauss_newton(jacobians, curvatures) + bends]

        parts = self._in_chunks(sums, len(inputs), order)
        return [sum(term[1:], term[0]) / len(targets) for term in zip(*parts, strict=True)]

    def _each(self, weights: np.ndarray, inputs: np.ndarray, targets: np.ndarray, loss: Loss) -> Derivatives:
        """Each sample's loss and its gradient, in one sweep backwards for any number of outputs."""
        if self._outputs == 1:
            outputs, jacobians = self._sweep(weights, inputs, np.ones((len(inputs), 1, 1)), 1)
            losses, slopes, _ = loss.terms(outputs, targets, 1)
            return [losses, slopes * jacobians[:, 0]]
        losses, slopes, _ = loss.terms(self.outputs(weights, inputs)[0], targets, 1)
        return [losses, self._sweep(weights, inputs, slopes[:, None], 1)[1][:, 0]]

    def _sweep(
        self, weights: np.ndarray, inputs: np.ndarray, mixtures: np.ndarray, order: int
    ) -> Derivatives:
        """f, and the derivatives of the sums Σ_k mixtures[sample, m, k] f_k."""
        chain = self._chain
        # A gradient has the frequencies of ⟨O⟩ itself, so the same shift rules differentiate it.
        own = chain.angles(weights, inputs, max(order - 1, 0))
        angles = np.empty((len(own), len(inputs), self._encoded + self._angles))
        angles[..., self._encoded :] = own
        if self._encoder is not None and self._encoded:
            angles[..., : self._encoded] = self._encoder.angles(inputs)
        vectors = None if holds_features(inputs) else inputs
        values, gradients = self._simulator.run(vectors, angles, mixtures if order else mixtures[:, :0])
        derivatives = chain.stencil(1).derivatives(gradients) if order == 2 else [gradients[0]][:order]
        return chain.by_weights(weights, inputs, [values[0], *derivatives], mixtures)

    def _in_chunks(self, work: Callable[[slice], Derivatives], samples: int, order: int) -> list[Derivatives]:
        # Shifted angles, and the Jacobian of angles that mix weights and inputs, grow as the square.
        entries = (1 + self._angles + self._outputs) ** 2 if order else 1 + self._angles + self._outputs**2
        size = max(8, CHUNK_ENTRIES // entries)
        return [work(slice(start, start + size)) for start in range(0, samples, size)]


def as_states(inputs: np.ndarray) -> np.ndarray:
    """Checked inputs, with any bound circuits replaced by their state vectors."""
    if inputs.ndim > 1:
        return inputs
    return state_vectors(
        [Segment(np.array([at]), circuit, np.zeros((1, 0))) for at, circuit in enumerate(inputs)]
    )
