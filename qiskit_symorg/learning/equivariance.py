"""Whether a circuit or a model is equivariant, and if not, where."""

from typing import Any

from qiskit import QuantumCircuit

from qiskit_symorg.core.errors import InputError
from qiskit_symorg.index.equivariance.check import Equivariance, check_circuit
from qiskit_symorg.learning.model import Model
from qiskit_symorg.symmetries.base import Symmetry


def check_equivariance(
    circuit_or_model: QuantumCircuit | Model,
    symmetry: Symmetry,
    *,
    encoder: QuantumCircuit | None = None,
    input_params: Any = (),
) -> Equivariance:
    """Judge the encoding, the observables and the trainable gates, at all weights.

    A model's predictions are invariant if all three pass (Meyer et al., arXiv:2205.06217). Gates that share a
    weight, or that make up a larger gate, are judged together.

    Args:
        circuit_or_model: A `Model`, or a circuit alone.
        symmetry: The group.
        encoder: For a circuit, the one that comes before it. All its parameters are inputs.
        input_params: For a circuit, those of its own parameters that are inputs.

    >>> from qiskit_symorg import U1, ansatzes
    >>> circuit = ansatzes.xy(4, layers=1)
    >>> _ = circuit.h(2)
    >>> [(gate.position, gate.name) for gate in check_equivariance(circuit, U1(4)).breaking_gates]
    [(7, 'h')]
    """
    if isinstance(circuit_or_model, QuantumCircuit):
        return check_circuit(circuit_or_model, symmetry, input_params, encoder)
    if not isinstance(model := circuit_or_model, Model):
        raise InputError(
            f"circuit_or_model is of type {type(model).__name__}. Give a QuantumCircuit or a Model."
        )
    if input_params or encoder is not None:
        raise InputError("encoder and input_params are for a circuit alone. A Model has its own.")
    return check_circuit(model.ansatz, symmetry, model.input_params, model.encoder, model.observables)
