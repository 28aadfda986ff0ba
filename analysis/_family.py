"""A family of ansatzes between U(1)-equivariant and not, the tasks that they learn, and what is measured."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter, ParameterVector
from qiskit.circuit.library import XXPlusYYGate
from qiskit.quantum_info import SparsePauliOp
from scipy.special import logsumexp

import qiskit_symorg as so

FIELDS = (
    "Ψ_G",
    "size-free Ψ_G",
    "breaking",
    "generalisation gap",
    "test loss",
    "gradient variance",
    "effective dimension",
)
TRAINING_SAMPLES, TEST_SAMPLES, TRAJECTORY_INPUTS = 40, 400, 12
LABEL_NOISE = 0.2
"""In standard deviations of the teacher's output."""
FISHER_INPUTS, FISHER_SAMPLE_SIZE = 100, 10**4


def draw_ansatz(qubits: int, layers: int, rx_share: float, rng: np.random.Generator) -> QuantumCircuit:
    """Layers of XY gates on a ring, in random order, then RZ on each qubit, or RX on a random share."""
    rotations = layers * qubits
    breaks = (rng.permutation(rotations) < round(rx_share * rotations)).reshape(layers, qubits)
    circuit, weights = QuantumCircuit(qubits), iter(ParameterVector("w", 2 * rotations))
    for layer in breaks:
        for first in rng.permutation(qubits).tolist():
            circuit.append(XXPlusYYGate(next(weights)), [first, (first + 1) % qubits])
        for qubit, broken in enumerate(layer):
            (circuit.rx if broken else circuit.rz)(next(weights), qubit)
    return circuit


def make_model(ansatz: QuantumCircuit) -> so.Model:
    """The encoder ends in one common RZ, a U(1) rotation that the labels do not depend on."""
    qubits = ansatz.num_qubits
    encoder = so.ansatzes.ry_encoder(qubits)
    encoder.rz(Parameter("z"), range(qubits))
    hopping = [
        (pair, [q, (q + 1) % qubits], (-1) ** q / qubits) for pair in ("XX", "YY") for q in range(qubits)
    ]
    return so.Model(ansatz, SparsePauliOp.from_sparse_list(hopping, qubits), encoder)


def draw_inputs(qubits: int, count: int, rng: np.random.Generator) -> np.ndarray:
    return rng.uniform(0, [np.pi] * qubits + [2 * np.pi], (count, qubits + 1))


@dataclass(frozen=True)
class Task:
    """Noisy outputs of a random equivariant teacher of two layers; the training samples come first."""

    inputs: np.ndarray
    targets: np.ndarray

    @classmethod
    def draw(cls, qubits: int, rng: np.random.Generator) -> Task:
        teacher = make_model(draw_ansatz(qubits, 2, 0, rng))
        inputs = draw_inputs(qubits, TRAINING_SAMPLES + TEST_SAMPLES, rng)
        outputs = teacher.predict(rng.normal(0, 0.7, teacher.num_weights), inputs)
        return cls(inputs, outputs + rng.normal(0, LABEL_NOISE * outputs.std(), len(inputs)))


def measure(
    ansatz: QuantumCircuit, tasks: list[Task], epochs: int, rng: np.random.Generator
) -> list[list[float]]:
    """`FIELDS` for each task. The landscape takes one random point for every four `epochs`."""
    model = make_model(ansatz)
    landscape = _landscape(model, epochs // 4, rng)
    return [[*_trained(model, task, epochs, rng), *landscape] for task in tasks]


def _trained(model: so.Model, task: Task, epochs: int, rng: np.random.Generator) -> list[float]:
    """The first five `FIELDS`. Losses are in units of the targets' variance."""
    seen, unseen = slice(TRAINING_SAMPLES), slice(TRAINING_SAMPLES, None)
    training = so.train(
        model,
        task.inputs[seen],
        task.targets[seen],
        optimizer=so.Adam(0.05),
        epochs=epochs,
        seed=int(rng.integers(2**31)),
    )
    errors = (model.predict(training.weights[-1], task.inputs) - task.targets) ** 2 / task.targets.var()
    trajectory = training.trajectory(task.inputs[unseen][:TRAJECTORY_INPUTS], every=epochs // 10)
    index = so.ideal(trajectory, so.U1(model.num_qubits))
    test_loss = errors[unseen].mean()
    return [
        index.psi.value,
        index.psi_size_free.value,
        index.breaking.value,
        test_loss - errors[seen].mean(),
        test_loss,
    ]


def _landscape(model: so.Model, points: int, rng: np.random.Generator) -> list[float]:
    """The variance of ∂f/∂w at uniform weights, and the effective dimension from the Fisher matrices."""
    fishers = []
    for weights in rng.uniform(0, 4 * np.pi, (points, model.num_weights)):
        inputs = draw_inputs(model.num_qubits, FISHER_INPUTS, rng)
        gradients = model.jacobian(weights, inputs)
        fishers.append(gradients.T @ gradients / FISHER_INPUTS)
    # Over whole periods a derivative has mean 0, so its variance is the Fisher matrix's mean diagonal.
    variance = np.trace(np.mean(fishers, axis=0)) / model.num_weights
    resolution = FISHER_SAMPLE_SIZE / (2 * np.pi * np.log(FISHER_SAMPLE_SIZE))
    volumes = np.linalg.slogdet(np.eye(model.num_weights) + resolution * np.array(fishers) / variance)[1] / 2
    return [variance, 2 * (logsumexp(volumes) - np.log(points)) / np.log(resolution)]
