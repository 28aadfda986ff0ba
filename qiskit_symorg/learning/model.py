"""A quantum neural network: a circuit with weights and inputs, and its observables."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter
from qiskit.quantum_info import SparsePauliOp

from qiskit_symorg.circuits.light_cone import angles_in_light_cone
from qiskit_symorg.circuits.lowering import Lowered, lower
from qiskit_symorg.circuits.segment import Segment
from qiskit_symorg.circuits.template import Template
from qiskit_symorg.circuits.trajectory import Trajectory
from qiskit_symorg.circuits.values import in_order, require_same_order
from qiskit_symorg.core.errors import InputError, finite_array
from qiskit_symorg.core.record import Record
from qiskit_symorg.learning.chain_rule import ChainRule, held_weights
from qiskit_symorg.learning.exact import ExactModel
from qiskit_symorg.learning.losses import OWN, Loss, OwnLoss, named_loss
from qiskit_symorg.learning.observables import are_several, checked_observables
from qiskit_symorg.learning.qnn import model_arguments

LossChoice = str | Callable[[np.ndarray, np.ndarray], Any]
""""mse", "cross-entropy", "hinge", or a function of predictions and targets that gives each sample's loss."""


class Model:
    """f(weights, x) = scale × ⟨O⟩ + bias, in the state that the encoder at x and then the ansatz prepare.

    Weights are an array in the order of `parameter_names`, or a mapping by name. Inputs are (samples,
    features) or a mapping by name. Where the circuits hold no features, they are state vectors, circuits
    without free parameters, or `None` for |0…0⟩.

    Args:
        ansatz: Any parametrised circuit. It may be transpiled already.
        observable: O on the logical qubits: a Qiskit operator, a matrix, a Pauli label or
            {label: coefficient}. With a list of them, predictions are (samples, outputs).
        encoder: The circuit that prepares each input.
        input_params: In place of that, those parameters of the ansatz that are inputs, in the order of
            their columns. They may stand anywhere, any number of times, and in one angle with a weight.
        scale: A fixed factor on ⟨O⟩.
        bias: Whether to add a trainable number to each output.
        probabilities: Whether the outputs are the probabilities of classes. Cross-entropy then takes
            them as they are, and not as logits.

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
        input_params: Any = None,
        scale: float = 1,
        bias: bool = False,
        probabilities: bool = False,
    ) -> None:
        self.template = Template.of(ansatz, encoder, input_params)
        if encoder is not None and (shared := set(encoder.parameters) & set(ansatz.parameters)):
            raise InputError(
                f"encoder and ansatz share the parameter {min(p.name for p in shared)!r}. To use an input "
                "again, compose the two circuits and name the inputs in input_params."
            )
        if not isinstance(bias, bool | np.bool_):
            raise InputError(f"bias must be True or False, but is {bias!r}. Its value is the last weight.")
        factor = finite_array("scale", scale)
        if factor.ndim or not factor:
            raise InputError(f"scale must be one number other than 0, but is {scale!r}.")
        self.ansatz, self.encoder = ansatz.copy(), None if encoder is None else encoder.copy()
        self.observables = checked_observables(observable, self.num_qubits)
        self._listed = are_several(observable)
        self.scale, self.bias, self.probabilities = float(factor), bool(bias), bool(probabilities)
        if self.probabilities and (self.num_outputs < 2 or self.bias):
            raise InputError(
                "probabilities=True needs an observable for each of two or more classes, and no bias."
            )
        self.num_circuit_weights = len(self.template.weight_columns)

    @classmethod
    def from_qnn(cls, qnn: Any) -> Model:
        """The model of qiskit-machine-learning's `EstimatorQNN`, `SamplerQNN`, `VQC` or `VQR`.

        It predicts what the network's `forward` does without noise, with the weights in the same order.
        Outputs of several dimensions are flattened.
        """
        return cls(**model_arguments(qnn))

    @property
    def num_qubits(self) -> int:
        """The logical qubits."""
        return self.template.blank.num_qubits

    @property
    def num_outputs(self) -> int:
        return len(self.observables)

    @property
    def num_weights(self) -> int:
        return self.num_circuit_weights + self.bias * self.num_outputs

    @property
    def observable(self) -> SparsePauliOp | list[SparsePauliOp]:
        """One operator or a list, as it was given. `observables` is always a list."""
        return self.observables if self._listed else self.observables[0]

    @property
    def input_params(self) -> list[Parameter]:
        """Those parameters of the ansatz that are inputs."""
        return [self.ansatz.parameters[column] for column in self.template.blank.input_columns]

    @property
    def parameter_names(self) -> list[str]:
        """The names of the weights: the ansatz's in the order of its `parameters`, then any biases."""
        biases = [f"bias[{k}]" for k in range(self.num_outputs)] if self.num_outputs > 1 else ["bias"]
        return self.template.weight_names + biases * self.bias

    @property
    def input_names(self) -> list[str]:
        """The names of the features, in order."""
        return list(self.template.input_names)

    @property
    def idle_weights(self) -> list[str]:
        """The weights that cannot change any output, such as those outside the observables' light cone."""
        return [name for name, own in zip(self.parameter_names, self.chain.reached, strict=True) if not own]

    def predict(self, weights: Any, inputs: Any = None) -> np.ndarray:
        """The exact f of each input: (samples,), or (samples, outputs) for a list of observables."""
        return self._checked_outputs(weights, inputs, 0)

    def jacobian(self, weights: Any, inputs: Any = None) -> np.ndarray:
        """The exact derivatives of `predict` by the weights, along one more axis."""
        return self._checked_outputs(weights, inputs, 1)

    def loss(self, weights: Any, inputs: Any, targets: Any, loss: LossChoice = "mse") -> float:
        """The exact mean loss."""
        return float(self._checked_loss(weights, inputs, targets, loss, 0))

    def gradient(self, weights: Any, inputs: Any, targets: Any, loss: LossChoice = "mse") -> np.ndarray:
        """The exact gradient of the mean loss by the weights."""
        return self._checked_loss(weights, inputs, targets, loss, 1)

    def hessian(self, weights: Any, inputs: Any, targets: Any, loss: LossChoice = "mse") -> np.ndarray:
        """The exact Hessian of the mean loss by the weights."""
        return self._checked_loss(weights, inputs, targets, loss, 2)

    def accuracy(self, weights: Any, inputs: Any, targets: Any, loss: LossChoice = "mse") -> float:
        """The share of the inputs classified rightly. The loss says whether one output is a logit."""
        chosen = self.checked_loss(loss)
        rows, wanted = self.samples(inputs, targets, chosen)
        share = chosen.accuracy(self.exact.outputs(self.weight_row(weights), rows)[0], wanted, wanted)
        if share is None:
            raise InputError("targets are not classes. Give labels of 0 and 1, of −1 and 1, or one-hot rows.")
        return float(share)

    def __repr__(self) -> str:
        counts = f"qubits={self.num_qubits}, weights={self.num_weights}, features={len(self.input_names)}"
        return f"Model({counts}{f', outputs={self.num_outputs}' * self._listed})"

    # Checking what users pass.

    def weight_row(self, weights: Any, name: str = "weights") -> np.ndarray:
        """Check one set of weights, and return it as an array."""
        row = in_order(self.parameter_names, weights, name)
        if row.size != self.num_weights or row.squeeze().ndim > 1:
            last = "last is the bias" if self.num_outputs == 1 else f"last {self.num_outputs} are the biases"
            raise InputError(
                f"{name} has shape {row.shape}, but the model has {self.num_weights} weights"
                f"{f', of which the {last}' * self.bias}. Give one value for each."
            )
        return row.ravel()

    def checked_loss(self, loss: LossChoice) -> Loss:
        """The loss of that name, or the user's own function."""
        if callable(loss):
            return OwnLoss(OWN, self.num_outputs, function=loss, flat=not self._listed)
        return named_loss(str(loss), self.num_outputs, self.probabilities)

    def samples(
        self, inputs: Any, targets: Any, loss: Loss, prefix: str = ""
    ) -> tuple[np.ndarray, np.ndarray]:
        """Check that inputs and targets pair up. With no inputs, every sample starts from the same state."""
        require_same_order([inputs, targets], f"{prefix}inputs and targets")
        rows = self.template.input_rows(inputs, f"{prefix}inputs")
        wanted = loss.checked_targets(targets, f"{prefix}targets")
        if inputs is None:
            rows = np.zeros((len(wanted), 0))
        if len(rows) != len(wanted):
            raise InputError(
                f"{prefix}inputs has {len(rows)} rows and targets has {len(wanted)}. "
                "Give one target for each input."
            )
        return rows, wanted

    def _checked_outputs(self, weights: Any, inputs: Any, order: int) -> np.ndarray:
        found = self.exact.outputs(self.weight_row(weights), self.template.input_rows(inputs), order)[order]
        return found if self._listed else found[:, 0]

    def _checked_loss(
        self, weights: Any, inputs: Any, targets: Any, loss: LossChoice, order: int
    ) -> np.ndarray:
        chosen = self.checked_loss(loss)
        rows, wanted = self.samples(inputs, targets, chosen)
        return self.exact.mean_loss(self.weight_row(weights), rows, wanted, chosen, order)[order]

    # Derivatives, for arguments that are checked.

    @cached_property
    def lowered(self) -> Lowered:
        return lower(self.template.blank.ansatz)

    @cached_property
    def chain(self) -> ChainRule:
        """Through the angles that hold a weight and can change an output."""
        measured, width = self.template.blank.measured, self.lowered.num_qubits
        placed = [observable.apply_layout(measured, width) for observable in self.observables]
        angles = angles_in_light_cone(self.lowered, placed)
        return self.chain_through(angles[held_weights(self.template, self.lowered)[angles].any(axis=1)])

    @property
    def with_exponents(self) -> np.ndarray:
        """(weights,): those that are not idle; or if all are, all, whose exponents are then 0."""
        return self.chain.reached | ~self.chain.reached.any()

    def chain_through(self, angles: np.ndarray) -> ChainRule:
        return ChainRule(self.template, self.lowered, angles, self.scale, self.bias * self.num_outputs)

    @cached_property
    def exact(self) -> ExactModel:
        """Built on first use, since a model too wide to simulate can still train on a device."""
        return ExactModel(self.template, self.lowered, self.chain, self.observables)

    @cached_property
    def simulable(self) -> bool:
        """Whether exact states fit in memory."""
        try:
            return self.exact is not None
        except InputError:
            return False

    # The model as circuits to run or to store.

    def grid(self, weights: np.ndarray, inputs: np.ndarray) -> list[Segment]:
        """Every input at the first row of `weights`, then at the next."""
        rows = weights[:, : self.num_circuit_weights].repeat(len(inputs), axis=0)
        return self.template.segments(rows, inputs, np.tile(np.arange(len(inputs)), len(weights)))

    def to_request(self) -> Record:
        """The stored form. Options that are not used leave no key, so a request keeps its hash."""
        request = Trajectory.from_segments([self.template.blank]).to_request()
        terms = [
            list(zip(each.paulis.to_labels(), each.coeffs.real.tolist(), strict=True))
            for each in self.observables
        ]
        stored: dict[str, Any] = {"observables": terms} if self._listed else {"observable": terms[0]}
        stored |= {"probabilities": True} if self.probabilities else {}
        request.settings["model"] = stored | {"scale": self.scale, "bias": self.bias}
        return request

    @classmethod
    def from_request(cls, request: Record) -> Model:
        """Undo `to_request`."""
        blank, stored = Trajectory.from_request(request).segments[0], request.settings["model"]
        listed = stored.get("observables")
        observables = [
            SparsePauliOp.from_list(map(tuple, terms)) for terms in listed or [stored["observable"]]
        ]
        wide = [observable.apply_layout(None, blank.ansatz.num_qubits) for observable in observables]
        model = cls(
            blank.ansatz,
            wide if listed else wide[0],
            blank.encoder,
            input_params=[blank.ansatz.parameters[column] for column in blank.input_columns],
            **{key: stored[key] for key in ("scale", "bias", "probabilities") if key in stored},
        )
        # The stored circuits no longer carry their layout, so it is put back.
        model.template, model.observables = replace(model.template, blank=blank), observables
        return model


def checked_model(model: Any) -> Model:
    """Return `model` if it is one."""
    if not isinstance(model, Model):
        raise InputError(
            f"model is of type {type(model).__name__}. Give Model(ansatz, observable) or Model.from_qnn(qnn)."
        )
    return model
