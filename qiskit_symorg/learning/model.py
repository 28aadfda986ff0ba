"""A quantum neural network: an encoder, an ansatz and an observable."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from qiskit import QuantumCircuit
from qiskit.quantum_info import SparsePauliOp

from qiskit_symorg.circuits.lowering import Lowered, Rotation, lower
from qiskit_symorg.circuits.normalise import normalise
from qiskit_symorg.circuits.segment import Segment, state_encoder
from qiskit_symorg.circuits.trajectory import Trajectory
from qiskit_symorg.circuits.values import in_order, parameter_rows, require_same_order, state_rows
from qiskit_symorg.core.errors import InputError, finite_array
from qiskit_symorg.core.operators import hermitian_sum
from qiskit_symorg.core.record import Record
from qiskit_symorg.learning.losses import Derivatives, Loss, loss_named
from qiskit_symorg.learning.shift_rules import Rule, Stencil, shift_rule

if TYPE_CHECKING:
    from qiskit_symorg.simulation.adjoint.simulator import Simulator

BIAS = "bias"
CHUNK_ENTRIES = 2**22
"""Per-input Hessians are built about this many numbers at a time."""


class Model:
    """f(weights, x) = scale × ⟨O⟩ + bias, in the state that the encoder at x and then the ansatz prepare.

    Weights are an array in `ansatz.parameters` order with the bias last, or a mapping by name. Inputs are
    (samples, encoder parameters) or a mapping by name; with no encoder, state vectors or `None` for |0…0⟩.

    Args:
        ansatz: Any parametrised circuit. It may be transpiled already.
        observable: O on the logical qubits: a Qiskit operator, a matrix, a Pauli label or
            {label: coefficient}.
        encoder: The circuit that prepares each input.
        scale: A fixed factor on ⟨O⟩.
        bias: Whether to add a trainable number.

    Example:
        RY(w) gives f = cos w, so the loss f² has the slope −sin 2w.

        >>> from qiskit.circuit import Parameter
        >>> ansatz = QuantumCircuit(1)
        >>> _ = ansatz.ry(Parameter("w"), 0)
        >>> model = Model(ansatz, "Z")
        >>> model.predict([np.pi / 3]).round(3).tolist()
        [0.5]
        >>> model.gradient([np.pi / 3], inputs=None, targets=[0]).round(3).tolist()
        [-0.866]
    """

    def __init__(
        self,
        ansatz: QuantumCircuit,
        observable: Any,
        encoder: QuantumCircuit | None = None,
        *,
        scale: float = 1,
        bias: bool = False,
    ) -> None:
        weights, inputs = (np.zeros((1, getattr(part, "num_parameters", 0))) for part in (ansatz, encoder))
        blank = Trajectory(ansatz, weights, encoder=encoder, inputs=None if encoder is None else inputs)
        if encoder is not None and (shared := set(encoder.parameters) & set(ansatz.parameters)):
            raise InputError(
                f"encoder and ansatz share the parameter {min(p.name for p in shared)!r}, but all of the "
                "ansatz's are trained and all of the encoder's are inputs. Give each its own."
            )
        if not isinstance(bias, bool | np.bool_):
            raise InputError(f"bias must be True or False, but is {bias!r}. Its value is the last weight.")
        factor = finite_array("scale", scale)
        if factor.ndim or not factor:
            raise InputError(f"scale must be one number other than 0, but is {scale!r}.")
        self._segment = blank.segments[0]
        self.ansatz, self.encoder = (None if part is None else part.copy() for part in (ansatz, encoder))
        self.observable = hermitian_sum(observable, "observable", self.num_qubits)
        self.scale, self.bias = float(factor), bool(bias)
        self.num_circuit_weights: int = ansatz.num_parameters

    @property
    def num_qubits(self) -> int:
        """The logical qubits."""
        return self._segment.num_qubits

    @property
    def num_weights(self) -> int:
        return self.num_circuit_weights + self.bias

    @property
    def parameter_names(self) -> list[str]:
        """The names of the weights, in order."""
        return [parameter.name for parameter in self._segment.ansatz.parameters] + [BIAS] * self.bias

    @property
    def input_names(self) -> list[str]:
        """The names of the encoder's parameters, in order."""
        return [] if self.encoder is None else [parameter.name for parameter in self.encoder.parameters]

    def predict(self, weights: Any, inputs: Any = None) -> np.ndarray:
        """The exact f of each input, which under cross-entropy is the logit."""
        return self.outputs(self.weight_row(weights), self.input_rows(inputs), 0)[0]

    def loss(self, weights: Any, inputs: Any, targets: Any, loss: str = "mse") -> float:
        """The exact mean loss: "mse" or "cross-entropy"."""
        return float(self._checked_loss(weights, inputs, targets, loss, 0))

    def gradient(self, weights: Any, inputs: Any, targets: Any, loss: str = "mse") -> np.ndarray:
        """The exact gradient of the mean loss by the weights."""
        return self._checked_loss(weights, inputs, targets, loss, 1)

    def hessian(self, weights: Any, inputs: Any, targets: Any, loss: str = "mse") -> np.ndarray:
        """The exact Hessian of the mean loss by the weights."""
        return self._checked_loss(weights, inputs, targets, loss, 2)

    def __repr__(self) -> str:
        counts = f"qubits={self.num_qubits}, weights={self.num_weights}, features={len(self.input_names)}"
        return f"Model({counts})"

    # Checking what users pass.

    def weight_row(self, weights: Any, name: str = "weights") -> np.ndarray:
        """Check one set of weights, and return it as an array."""
        row = in_order(self.parameter_names, weights, name)
        if row.size != self.num_weights or row.squeeze().ndim > 1:
            raise InputError(
                f"{name} has shape {row.shape}, but the model has {self.num_weights} weights"
                f"{', of which the last is the bias' * self.bias}. Give one value for each."
            )
        return row.ravel()

    def input_rows(self, inputs: Any) -> np.ndarray:
        """Check inputs, and return real rows for the encoder or complex state vectors."""
        if self.encoder is not None:
            return parameter_rows(self.encoder, inputs, "inputs")
        if isinstance(inputs, list | tuple):
            inputs = finite_array("inputs", inputs, complex)
        if inputs is None or (isinstance(inputs, np.ndarray) and inputs.shape[1:] == (0,) and len(inputs)):
            return np.zeros((1 if inputs is None else len(inputs), 0))
        return state_rows(inputs, self._state_qubits, "inputs")

    def samples(self, inputs: Any, targets: Any, loss: Loss) -> tuple[np.ndarray, np.ndarray]:
        """Check that inputs and targets pair up. With no inputs, every sample starts from the same state."""
        require_same_order([inputs, targets], "inputs and targets")
        rows, wanted = self.input_rows(inputs), loss.checked_targets(targets)
        if inputs is None:
            rows = np.zeros((len(wanted), 0))
        if len(rows) != len(wanted):
            raise InputError(
                f"inputs has {len(rows)} rows and targets has {len(wanted)}. Give one target for each input."
            )
        return rows, wanted

    @cached_property
    def _state_qubits(self) -> int:
        """The width of input states. It raises for an ansatz whose opening reset would erase them."""
        normalise(self.ansatz, "ansatz", from_zero=False)
        return self.num_qubits

    def _checked_loss(self, weights: Any, inputs: Any, targets: Any, name: str, order: int) -> np.ndarray:
        loss = loss_named(name)
        rows, wanted = self.samples(inputs, targets, loss)
        return self.mean_loss(self.weight_row(weights), rows, wanted, loss, order)[order]

    # Derivatives, for arguments that are checked.

    @cached_property
    def lowered(self) -> Lowered:
        return lower(self._segment.ansatz)

    @cached_property
    def shift_rules(self) -> list[Rule]:
        """One for each angle."""
        return [shift_rule(gate.eigenvalues) for gate in self.lowered.gates if isinstance(gate, Rotation)]

    def angles(self, weights: np.ndarray) -> np.ndarray:
        """(rows, weights) to (rows, angles)."""
        return self.lowered.angles(weights[:, : self.num_circuit_weights])

    def outputs(self, weights: np.ndarray, inputs: np.ndarray, order: int) -> Derivatives:
        """The exact f of each input, with its derivatives up to `order`."""
        angles = self.angles(weights[None])
        if order < 2:
            values, gradients = self.simulator.run(angles, inputs, gradient=order > 0)
            return self.by_weights(weights, [values[0], gradients[0]][: order + 1])
        # A gradient has the frequencies of ⟨O⟩ itself, so the same shift rules differentiate it.
        values, gradients = self.simulator.run(angles + self._offsets, inputs, gradient=True)
        return self.by_weights(weights, [values[0], *self._stencil.derivatives(gradients)])

    def mean_loss(
        self, weights: np.ndarray, inputs: np.ndarray, targets: np.ndarray, loss: Loss, order: int
    ) -> Derivatives:
        """The exact mean loss, with its derivatives up to `order`."""
        size = max(8, CHUNK_ENTRIES // (1 + len(self.lowered.angles)) ** order)
        if len(inputs) <= size:
            return loss.mean(self.outputs(weights, inputs, order), targets)
        totals: list[Any] = [0.0] * (order + 1)
        for start in range(0, len(inputs), size):
            chunk = slice(start, start + size)
            means = self.mean_loss(weights, inputs[chunk], targets[chunk], loss, order)
            share = len(targets[chunk]) / len(targets)
            totals = [total + share * mean for total, mean in zip(totals, means, strict=True)]
        return totals

    def by_weights(self, weights: np.ndarray, by_angles: Derivatives) -> Derivatives:
        """The chain rule: ∇f = scale Jᵀ∇⟨O⟩ and ∇²f = scale (Jᵀ∇²⟨O⟩J + Σ_a ∂_a⟨O⟩ ∇²a), J = ∂a/∂weights.

        `by_angles` holds ⟨O⟩ (…), its gradient (…, angles) and its Hessian, as far as they are wanted.
        """
        result = [self.scale * by_angles[0] + (weights[-1] if self.bias else 0.0)]
        if len(by_angles) == 1:
            return result
        angles, count = self.lowered.angles, self.num_circuit_weights
        point = weights[None, :count]
        jacobian = self._jacobian(point) if angles.nonlinear else self._affine_jacobian
        result.append(self.scale * (by_angles[1] @ jacobian))
        result[1][..., count:] = 1.0
        if len(by_angles) > 2:
            hessian = jacobian.T @ by_angles[2] @ jacobian
            if angles.nonlinear:
                bends = angles.curvature(point, by_angles[1].reshape(-1, len(angles)))
                hessian[..., :count, :count] += bends.reshape(*hessian.shape[:-2], count, count)
            result.append(self.scale * hessian)
        return result

    def _jacobian(self, point: np.ndarray) -> np.ndarray:
        return np.pad(self.lowered.angles.jacobian(point)[0], ((0, 0), (0, int(self.bias))))

    @cached_property
    def _affine_jacobian(self) -> np.ndarray:
        return self._jacobian(np.zeros((1, self.num_circuit_weights)))

    @cached_property
    def _stencil(self) -> Stencil:
        return Stencil.of(self.shift_rules, 1)

    @cached_property
    def _offsets(self) -> np.ndarray:
        return self._stencil.offsets.toarray()

    @cached_property
    def simulator(self) -> Simulator:
        """Built on first use, since a model too wide to simulate can still train on a device."""
        from qiskit_symorg.simulation.adjoint.simulator import Simulator

        encoder = self._segment.encoder
        observable = self.observable.apply_layout(self._segment.measured, self.lowered.num_qubits)
        return Simulator(self.lowered, observable, None if encoder is None else lower(encoder))

    @cached_property
    def simulable(self) -> bool:
        """Whether exact states fit in memory."""
        try:
            return self.simulator is not None
        except InputError:
            return False

    # The model as circuits to run or to store.

    @property
    def plain_encoder(self) -> QuantumCircuit:
        """The normalised encoder, which is empty if there is none."""
        return QuantumCircuit(self.num_qubits) if self.encoder is None else self._segment.encoder

    def grid(self, weights: np.ndarray, inputs: np.ndarray) -> list[Segment]:
        """Every input at the first row of `weights`, then at the next. State vectors get a segment each."""
        weights = weights[:, : self.num_circuit_weights]
        steps = np.arange(len(weights) * len(inputs))
        if not np.iscomplexobj(inputs):
            rows = None if self.encoder is None else np.tile(inputs, (len(weights), 1))
            return [replace(self._segment, steps=steps, weights=weights.repeat(len(inputs), 0), inputs=rows)]
        blank = replace(self._segment, weights=weights, inputs=np.zeros((len(weights), 0)))
        width = blank.ansatz.num_qubits
        return [
            replace(blank, steps=steps[i :: len(inputs)], encoder=state_encoder(state, width))
            for i, state in enumerate(inputs)
        ]

    def to_request(self) -> Record:
        """The stored form."""
        request = Trajectory.from_segments([self._segment]).to_request()
        terms = dict(
            zip(self.observable.paulis.to_labels(), self.observable.coeffs.real.tolist(), strict=True)
        )
        request.settings["model"] = {
            "observable": list(terms.items()),
            "scale": self.scale,
            "bias": self.bias,
        }
        return request

    @classmethod
    def from_request(cls, request: Record) -> Model:
        """Undo `to_request`."""
        segment, stored = Trajectory.from_request(request).segments[0], request.settings["model"]
        observable = SparsePauliOp.from_list([tuple(term) for term in stored["observable"]])
        wide = observable.apply_layout(None, segment.ansatz.num_qubits)
        model = cls(segment.ansatz, wide, segment.encoder, scale=stored["scale"], bias=stored["bias"])
        # The stored circuits no longer carry their layout, so it is put back.
        model._segment, model.observable = segment, observable
        return model
