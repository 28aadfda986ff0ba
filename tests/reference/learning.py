"""Slow, obvious versions of what the package computes, from Qiskit's own states."""

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter, ParameterVector
from qiskit.quantum_info import Statevector

import qiskit_symorg as so


def dense_outputs(ansatz, observable, weights, inputs, encoder=None):
    bound = ansatz.assign_parameters(weights)
    states = (Statevector(row if encoder is None else encoder.assign_parameters(row)) for row in inputs)
    return np.array([state.evolve(bound).expectation_value(observable).real for state in states])


def derivative(function, point, step=1e-3):
    """Fourth-order central differences, with the new axis last."""

    def along(shift):
        near, far = (function(point + k * shift) - function(point - k * shift) for k in (1, 2))
        return (8 * near - far) / (12 * step)

    return np.stack([along(shift) for shift in step * np.eye(len(point))], axis=-1)


def one_qubit_model(**options):
    """f = cos θ."""
    circuit = QuantumCircuit(1)
    circuit.ry(Parameter("θ"), 0)
    return so.Model(circuit, "Z", **options)


def one_qubit_training(rate, epochs, **options):
    return so.train(
        one_qubit_model(), None, [0.3], optimizer=so.SGD(rate), epochs=epochs, initial=[1.0], **options
    )


def one_qubit_exponent(rate, angles):
    """The mean of ln|1 − η L″| at these angles, for L = (cos θ − 0.3)²."""
    curvature = 2 * np.sin(angles) ** 2 - 2 * (np.cos(angles) - 0.3) * np.cos(angles)
    return np.log(np.abs(1 - rate * curvature)).mean()


def small_task(samples=6, observable="IZ", **options):
    """A model with an encoder, its inputs, and targets that other weights of the same model give."""
    rng = np.random.default_rng(3)
    ansatz = so.ansatzes.xy(2, 1, breaking=True)
    model = so.Model(ansatz, observable, so.ansatzes.ry_encoder(2), **options)
    inputs = rng.uniform(0, np.pi, (samples, 2))
    return model, inputs, model.predict(rng.normal(0, 0.7, model.num_weights), inputs)


def reuploading_model(observable, **options):
    """Inputs twice over, in angles of their own and with weights, and named against Qiskit's order."""
    x, w, circuit = ParameterVector("x", 2), ParameterVector("w", 3), QuantumCircuit(2)
    circuit.ry(x[0], 0)
    circuit.rx(w[0] * x[1] + w[1], 1)
    circuit.cry(w[2], 0, 1)
    circuit.rx(x[0] - 2 * w[1], 0)
    circuit.rzz((w[0] * x[0]).sin() + x[0] * x[1], 0, 1)
    circuit.ry(x[1].arccos(), 1)
    return so.Model(circuit, observable, input_params=[x[1], x[0]], **options)
