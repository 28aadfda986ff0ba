"""The circuit and observables of a qiskit-machine-learning network. That package is never imported."""

from typing import Any

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector
from qiskit.quantum_info import PauliList, SparsePauliOp

from qiskit_symorg.core.errors import InputError
from qiskit_symorg.core.operators import pauli_sum

_MOST_ENTRIES = 2**22
"""Outcomes times outputs. `interpret` is called on every outcome, and each may add a Pauli string."""


def model_arguments(qnn: Any) -> dict[str, Any]:
    """The arguments of the `Model` that computes what `qnn.forward` does."""
    network = getattr(qnn, "neural_network", qnn)
    sampling = hasattr(network, "interpret")
    if not hasattr(network, "weight_params") or not (sampling or hasattr(network, "observables")):
        raise InputError(
            f"qnn is of type {type(qnn).__name__}. Give an EstimatorQNN, a SamplerQNN, a VQC or a VQR."
        )
    circuit, inputs, weights = network.circuit, list(network.input_params), list(network.weight_params)
    if [parameter for parameter in circuit.parameters if parameter not in inputs] != weights:
        # A model's weights go in the order of their names.
        name = "weight"
        while any(parameter.name.startswith(name) for parameter in circuit.parameters):
            name += "_"
        circuit = circuit.assign_parameters(
            dict(zip(weights, ParameterVector(name, len(weights)), strict=True))
        )
    observables = (
        _projectors(network) if sampling else [_logical(each, circuit) for each in network.observables]
    )
    return {"ansatz": circuit, "observable": observables, "input_params": inputs, "probabilities": sampling}


def _logical(observable: Any, circuit: QuantumCircuit) -> SparsePauliOp:
    """An estimator's observable is on the wires of a transpiled circuit, whose spare ones end in |0⟩."""
    terms = pauli_sum(observable, "qnn.observables", circuit.num_qubits)
    if circuit.layout is None:
        return terms
    wires, x, z = circuit.layout.final_index_layout(), terms.paulis.x, terms.paulis.z
    kept = ~np.delete(x, wires, axis=1).any(axis=1)
    return SparsePauliOp(PauliList.from_symplectic(z[:, wires], x[:, wires]), terms.coeffs * kept)


def _projectors(network: Any) -> list[SparsePauliOp]:
    """For each output, the projector on the outcomes that `interpret` maps to it, as a sum of Z strings."""
    circuit, shape, width = network.circuit, tuple(network.output_shape), network.num_virtual_qubits
    count = int(np.prod(shape))
    if count * 2**width > _MOST_ENTRIES:
        raise InputError(
            f"qnn has {count:,} outputs on {width} qubits, too many to list every outcome. "
            "Give Model the observables that they stand for."
        )
    bits = np.arange(2**width)[:, None] >> np.arange(width) & 1
    places = 2 ** np.arange(width)
    if circuit.layout is None and circuit.num_clbits:
        places[:] = 0
        for gate in circuit.get_instructions("measure"):
            places[circuit.find_bit(gate.qubits[0]).index] += 2 ** circuit.find_bit(gate.clbits[0]).index
    classes = np.array(
        [np.atleast_1d(network.interpret(outcome)) for outcome in (bits @ places).tolist()], int
    )
    if classes.shape[1] != len(shape) or (classes >= shape).any():
        raise InputError(
            f"qnn.interpret gives outputs up to {classes.max(axis=0)}, beyond its output_shape {shape}."
        )
    table = np.zeros((count, 2**width))
    table[np.ravel_multi_index(tuple(classes.T), shape, mode="wrap"), np.arange(2**width)] = 1
    for qubit in range(width):  # The Walsh–Hadamard transform.
        table = np.array([[0.5, 0.5], [0.5, -0.5]]) @ table.reshape(-1, 2, 2**qubit)
    strings = PauliList.from_symplectic(bits.astype(bool), np.zeros(bits.shape, bool))
    return [SparsePauliOp(strings, row).simplify(atol=0) for row in table.reshape(count, -1)]
