"""From weights to gate angles, and from derivatives by the angles back to derivatives by the weights."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from qiskit_symorg.circuits.angles import Angles
from qiskit_symorg.circuits.lowering import Lowered, Rotation
from qiskit_symorg.circuits.template import Template
from qiskit_symorg.learning.losses import Derivatives
from qiskit_symorg.learning.shift_rules import Stencil, shift_rule


class ChainRule:
    """f_k = scale ⟨O_k⟩ + bias_k, where ⟨O_k⟩ depends on the weights θ through the angles a(θ, x).

    Attributes:
        wanted: The positions of the angles that are differentiated.
        rules: The shift rule of each.
        reached: (weights,): whether a weight stands in one of them, or is a bias.
    """

    def __init__(
        self, template: Template, lowered: Lowered, wanted: np.ndarray, scale: float, biases: int
    ) -> None:
        self._template, self._lowered, self._scale, self._biases = template, lowered, scale, biases
        parameters = list(template.blank.ansatz.parameters)
        weights = [parameters[column] for column in template.weight_columns]
        self.wanted = wanted
        self.reached = np.r_[held_weights(template, lowered)[wanted].any(axis=0), np.ones(biases, bool)]
        self._angles = Angles([lowered.angles.expressions[angle] for angle in wanted], parameters, weights)
        rotations = [gate for gate in lowered.gates if isinstance(gate, Rotation)]
        self.rules = [shift_rule(rotations[angle].eigenvalues) for angle in self.wanted]
        self._count, self._stencils = len(weights), dict[int, Stencil]()

    def stencil(self, order: int) -> Stencil:
        """For derivatives by the wanted angles up to that order."""
        if order not in self._stencils:
            self._stencils[order] = Stencil.of(self.rules, order)
        return self._stencils[order]

    def angles(self, weights: np.ndarray, inputs: np.ndarray, order: int = 0) -> np.ndarray:
        """(points, samples or 1, angles): all of the ansatz's angles, at each point of `stencil(order)`."""
        return self.stencil(order).shifted(self._lowered.angles(self._values(weights, inputs)), self.wanted)

    def by_weights(
        self,
        weights: np.ndarray,
        inputs: np.ndarray,
        by_angles: Derivatives,
        mixtures: np.ndarray | None = None,
    ) -> Derivatives:
        """f, ∇f = scale Jᵀ∇⟨O⟩ and ∇²f = scale (Jᵀ∇²⟨O⟩J + Σ_a ∂_a⟨O⟩ ∇²a), with J = ∂a/∂θ.

        `by_angles` holds ⟨O⟩ (…, samples, outputs), its gradient (…, samples, outputs, wanted) and its
        Hessian, as far as they are needed. With `mixtures` (samples, m, outputs), the derivatives that come
        in and go out are those of the m sums Σ_k mixtures[…, k] f_k.
        """
        count = self._count
        result = [self._scale * term for term in by_angles] if self._scale != 1 else list(by_angles)
        if self._biases:
            result[0] = result[0] + weights[count:]
        if len(by_angles) == 1:
            return result
        jacobian, gradient = self._jacobian(weights, inputs), result[1]
        result[1] = gradient @ jacobian
        if self._biases:
            result[1][..., count:] = np.eye(self._biases) if mixtures is None else mixtures
        if len(by_angles) > 2:
            result[2] = jacobian[:, None].mT @ result[2] @ jacobian[:, None]
            if self._angles.nonlinear:
                bends = self._angles.curvature(self._values(weights, inputs), gradient.swapaxes(-2, -3))
                result[2][..., :count, :count] += bends.swapaxes(-3, -4)
        return result

    def frequencies(self, weights: np.ndarray, inputs: np.ndarray) -> np.ndarray:
        """(weights,): Σ_a |∂a/∂θ|, the highest frequency at which ⟨O⟩ can oscillate along each weight."""
        return np.abs(self._jacobian(weights, inputs)).sum(axis=1).max(axis=0)

    def _values(self, weights: np.ndarray, inputs: np.ndarray) -> np.ndarray:
        """The ansatz's parameters for each sample, or one row for all if none of them is an input."""
        own = weights[None, : self._count]
        return self._template.parameter_values(own, inputs) if self._template.blank.input_columns else own

    def _jacobian(self, weights: np.ndarray, inputs: np.ndarray) -> np.ndarray:
        """(samples or 1, wanted, weights)."""
        return (
            self._padded(self._values(weights, inputs)) if self._angles.nonlinear else self._affine_jacobian
        )

    def _padded(self, values: np.ndarray) -> np.ndarray:
        return np.pad(self._angles.jacobian(values), ((0, 0), (0, 0), (0, self._biases)))

    @cached_property
    def _affine_jacobian(self) -> np.ndarray:
        return self._padded(self._template.blank.weights)


def held_weights(template: Template, lowered: Lowered) -> np.ndarray:
    """(angles, weights): whether each angle depends on each of the circuit's weights."""
    angles, parameters = lowered.angles, list(template.blank.ansatz.parameters)
    holds = angles.linear.toarray() != 0
    for angle, expression in angles.nonlinear.items():
        own = expression.parameters
        holds[angle] = [parameter in own for parameter in parameters]
    return holds[:, template.weight_columns]
