"""Inputs anywhere, several outputs, any loss, circuits as inputs, validation and callbacks."""

import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector
from qiskit.quantum_info import SparsePauliOp, Statevector
from qiskit_aer import AerSimulator
from scipy.special import softmax

import qiskit_symorg as so
from tests.reference.learning import derivative, one_qubit_model, one_qubit_training, reuploading_model

OBSERVABLES = ["IZ", {"XI": 1, "IZ": 0.5}, "YZ"]
INPUTS = np.random.default_rng(0).uniform(0.1, 0.9, (9, 2))
CLASSES = np.arange(9) % 3
ONE_HOT = np.eye(3)[CLASSES]


def dense(model, weights, inputs):
    def outputs(row):
        values = dict(zip(model.parameter_names, weights, strict=True)) | dict(
            zip(model.input_names, row, strict=True)
        )
        state = Statevector(model.ansatz.assign_parameters([values[p.name] for p in model.ansatz.parameters]))
        return [state.expectation_value(observable).real for observable in model.observables]

    return model.scale * np.array([outputs(row) for row in inputs]) + weights[model.num_circuit_weights :]


def huber(predictions, targets):
    return np.sqrt(1 + (predictions - targets) ** 2).sum(axis=1)


LOSSES = {
    "mse": lambda f: np.mean((f - ONE_HOT) ** 2),
    "cross-entropy": lambda f: -np.log(softmax(f, axis=1)[range(9), CLASSES]).mean(),
    "hinge": lambda f: np.mean(
        [max(0, 1 - row[c] + np.delete(row, c).max()) for row, c in zip(f, CLASSES, strict=True)]
    ),
    huber: lambda f: huber(f, ONE_HOT).mean(),
    lambda f, y: huber(f, y).mean(): lambda f: huber(f, ONE_HOT).mean(),
}


@pytest.mark.parametrize("loss", LOSSES)
def test_reuploading_with_several_outputs_matches_dense_states(loss):
    model, weights = reuploading_model(OBSERVABLES, scale=1.5, bias=True), np.linspace(0.3, 1.4, 6)
    assert model.predict(weights, INPUTS) == pytest.approx(dense(model, weights, INPUTS), abs=1e-12)
    assert model.loss(weights, INPUTS, ONE_HOT, loss) == pytest.approx(
        LOSSES[loss](dense(model, weights, INPUTS))
    )
    gradient = derivative(lambda w: LOSSES[loss](model.predict(w, INPUTS)), weights)
    assert model.gradient(weights, INPUTS, ONE_HOT, loss) == pytest.approx(gradient, abs=1e-8)
    hessian = derivative(lambda w: model.gradient(w, INPUTS, ONE_HOT, loss), weights)
    assert model.hessian(weights, INPUTS, ONE_HOT, loss) == pytest.approx(hessian, abs=1e-5)


def test_a_trajectory_takes_inputs_in_the_order_given(tmp_path):
    model, weights = reuploading_model("IZ"), np.linspace(0.3, 1.4, 3)
    assert model.input_names == ["x[1]", "x[0]"]
    trajectory = so.Trajectory(model.ansatz, weights, inputs=INPUTS, input_params=model.input_params)
    bound = [model.ansatz.assign_parameters([*weights, *row[::-1]]) for row in INPUTS]
    expected = so.index_of_states([Statevector(circuit) for circuit in bound], so.U1(2)).populations.value
    assert so.ideal(trajectory, so.U1(2)).populations.value == pytest.approx(expected)
    again = so.Trajectory.from_request(trajectory.to_request())
    assert (again.inputs.tolist(), again.weights[0].tolist()) == (INPUTS.tolist(), weights.tolist())
    grid = so.Trajectory.grid(
        model.ansatz, [weights, 2 * weights], inputs=INPUTS, input_params="x", reference_weights=weights
    )
    assert repr(grid) == "Trajectory(2 qubits, 18 steps, 3 weights)"


def test_an_input_needs_no_derivative():
    (x,), (w,), circuit = ParameterVector("x", 1), ParameterVector("w", 1), QuantumCircuit(1)
    circuit.ry(w * x.arccos(), 0)
    found = so.Model(circuit, "Z", input_params=x).jacobian([0.3], [1.0, 0.0])
    assert found[:, 0] == pytest.approx([0, -np.pi / 2 * np.sin(0.15 * np.pi)])


@pytest.mark.parametrize("loss", ["cross-entropy", huber])
def test_measured_derivatives_and_scores_agree_with_exact_ones(loss, tmp_path):
    model = reuploading_model(OBSERVABLES, bias=True)
    data = (model, INPUTS[:4], ONE_HOT[:4])
    options = {
        "optimizer": so.SGD(0.3, batch=3),
        "epochs": 1,
        "loss": loss,
        "validation": (INPUTS[4:], ONE_HOT[4:]),
    }
    options |= {
        "backend": so.Noise(readout=0.03).backend(2),
        "hessians": True,
        "seed": 1,
        "initial": np.ones(6),
    }
    training = so.train(*data, **options, directory=tmp_path)
    for update in range(3):
        exact = training.setup.exact_terms(update, training.weights[update], curvature=True)
        for measured, expected in zip(training._measured_terms(update), exact, strict=True):
            assert np.all(np.abs(measured[0] - expected) <= 4.5 * measured[1:].std(axis=0) + 1e-6)
    scores = training.validation
    exact = [model.loss(row, *options["validation"], loss) for row in training.weights[[0, 2]]]
    assert np.all(np.abs(scores.losses.value - exact) < 4.5 * scores.losses.stderr)
    assert scores.losses.stderr.max() < 0.05
    stored = (training._acquisition.shots(round).values() for round in range(3))
    assert so.plan_training(*data, **options).executions == sum(
        task.counts.sum() for tasks in stored for task in tasks
    )
    assert so.Training.open(tmp_path, loss=loss).validation.to_dict() == scores.to_dict()


def test_outputs_from_the_same_shots_share_their_noise():
    model = so.Model(so.ansatzes.ry_encoder(1), ["Z", {"Z": -2}])
    options = {"optimizer": so.SGD(1e-9), "epochs": 1, "initial": [1.0], "backend": AerSimulator(), "seed": 0}
    training = so.train(model, None, [[0.0, 0.0]], **options)
    outputs = training._rounds.outputs(training._round(1, training.weights[1]), 400, False)[1:, 0]
    assert outputs.std(axis=0) == pytest.approx(np.array([1, 2]) * np.sin(1) / 2000**0.5, rel=0.15)
    assert np.corrcoef(outputs.T)[0, 1] < -0.99


def test_a_folder_knows_a_loss_function_by_its_values(tmp_path):
    def quartic(predictions, targets):
        return (predictions - targets) ** 4

    training = one_qubit_training(0.2, 3, loss=quartic, directory=tmp_path)
    opened = so.open_run(tmp_path)
    assert opened.status().complete
    assert np.array_equal(opened.weights, training.weights)
    with pytest.raises(so.InputError, match=r"Training.open\(folder, loss=function\)"):
        opened.summary().to_dict()
    with pytest.raises(so.InputError, match="not the one"):
        so.Training.open(tmp_path, loss=lambda f, y: (f - y) ** 2)
    with pytest.raises(so.InputError, match="own_loss"):
        one_qubit_training(0.2, 3, loss=lambda f, y: (f - y) ** 2, directory=tmp_path)
    with pytest.raises(so.InputError, match="one number for each sample"):
        one_qubit_training(0.2, 3, loss=lambda f, y: np.ones(7))


def graph_state(*edges):
    circuit = QuantumCircuit(3)
    circuit.h(range(3))
    for edge in edges:
        circuit.cz(*edge)
    return circuit


def test_graph_states_as_inputs(tmp_path):
    graphs, labels = [graph_state(), graph_state((0, 1)), graph_state((0, 1), (1, 2))], [1, -1, -1]
    model, states = so.Model(so.ansatzes.xy(3, 1), "IIX"), [Statevector(graph) for graph in graphs]
    options = {"optimizer": so.SGD(0.5, batch=2), "epochs": 2, "loss": "hinge", "seed": 0}
    exact = so.train(model, graphs, labels, **options)
    assert exact.weights == pytest.approx(so.train(model, states, labels, **options).weights)
    options |= {"backend": AerSimulator(), "validation": (graphs[:2], labels[:2]), "directory": tmp_path}
    measured = so.train(model, graphs, labels, **options)
    assert measured.weights == pytest.approx(exact.weights, abs=0.1)
    assert set(measured._acquisition.plan(2 * 2).tasks[2].preparation.count_ops()) == {"h", "cz"}
    (point,) = measured.measure_index(so.U1(3), AerSimulator(), checkpoints=1)
    expected = so.ideal(so.Trajectory(model.ansatz, measured.weights[-1], inputs=graphs), so.U1(3))
    assert point.ideal.psi.value == pytest.approx(expected.psi.value)
    assert json.dumps(so.open_run(tmp_path).to_dict(), allow_nan=False) == json.dumps(measured.to_dict())


@pytest.mark.parametrize("backend", [None, AerSimulator()])
def test_a_callback_sees_each_update_and_can_stop_the_run(backend, tmp_path):
    model, seen = reuploading_model(OBSERVABLES), []
    options = {
        "optimizer": so.Adam(0.2, batch=3),
        "epochs": 3,
        "loss": "cross-entropy",
        "backend": backend,
        "seed": 2,
    }
    options |= {"validation": (INPUTS[6:], CLASSES[6:]), "directory": tmp_path}
    stopped = so.train(
        model, INPUTS[:6], CLASSES[:6], **options, callback=lambda step: seen.append(step) or step.epoch == 2
    )
    assert [step.update for step in seen] == [1, 2, 3, 4]
    assert not stopped.complete
    assert np.array_equal([step.weights for step in seen], stopped.weights[1:])
    assert [step.validation_loss for step in seen] == [
        None,
        stopped.validation.losses.value[1],
        None,
        stopped.validation.losses.value[2],
    ]
    resumed = so.open_run(tmp_path).resume()
    assert resumed.validation.epochs.tolist() == [0, 1, 2, 3]
    share = np.mean(model.predict(resumed.weights[-1], INPUTS[6:]).argmax(axis=1) == CLASSES[6:])
    assert resumed.validation.accuracies[-1].covers(share)
    assert resumed.accuracy.covers(model.accuracy(resumed.weights[-1], INPUTS[:6], ONE_HOT[:6]))


@pytest.mark.parametrize(
    ("targets", "loss", "share"),
    [
        ([1, 1, -1], "mse", 2 / 3),
        ([1, 1, 0], "mse", 1 / 3),
        ([1, 1, 0], "hinge", 2 / 3),
        ([1, 1, 0], "cross-entropy", 2 / 3),
    ],
)
def test_one_output_is_compared_with_the_midpoint_of_the_labels(targets, loss, share):
    assert one_qubit_model().accuracy([np.arccos(0.3)], None, targets, loss) == pytest.approx(share)


@pytest.mark.parametrize(
    ("targets", "loss", "message"),
    [
        (CLASSES + 1, "mse", "class from 0 to 2"),
        (ONE_HOT.T, "mse", "a row of 3 numbers"),
        (2 * ONE_HOT - 1, "cross-entropy", "probabilities"),
        (np.ones((9, 3)), "hinge", "mark one class"),
        (["a", "b"] * 4 + ["a"], "mse", "2 labels for 3 outputs"),
    ],
)
def test_bad_targets(targets, loss, message):
    with pytest.raises(so.InputError, match=message):
        reuploading_model(OBSERVABLES).loss(np.ones(3), INPUTS, targets, loss)


@settings(derandomize=True, max_examples=30, deadline=None)
@given(st.integers(0, 10**6))
def test_weights_left_out_of_the_light_cone_have_no_effect(seed):
    rng, circuit = np.random.default_rng(seed), QuantumCircuit(4)
    for weight in ParameterVector("w", 8):
        first, second = rng.permutation(4)[:2].tolist()
        getattr(circuit, rng.choice(["cx", "cz", "swap", "iswap"]))(first, second)
        name = rng.choice(["rx", "ry", "rz", "rzz", "cry", "rzx"])
        getattr(circuit, name)(weight, *rng.permutation(4)[: len(name) - 1].tolist())
    observable = SparsePauliOp.from_sparse_list(
        [(rng.choice(list("XYZ")), [q], 1) for q in rng.permutation(4)[:2]], 4
    )
    model, weights, state = (
        so.Model(circuit, observable),
        rng.normal(size=8),
        rng.normal(size=(16, 2)) @ [1, 1j],
    )
    state = Statevector(state / np.linalg.norm(state))
    expected = derivative(
        lambda w: state.evolve(circuit.assign_parameters(w)).expectation_value(observable).real, weights
    )
    assert model.jacobian(weights, [state])[0] == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("backend", [None, AerSimulator()])
def test_a_conserved_observable_leaves_nothing_to_train(backend, caplog):
    model = so.Model(so.ansatzes.xy(2, 1), "ZZ", so.ansatzes.ry_encoder(2))
    training = so.train(model, INPUTS, CLASSES, optimizer=so.SGD(0.1), epochs=2, backend=backend, seed=0)
    assert "No weight of the ansatz" in caplog.text
    assert model.idle_weights == model.parameter_names
    assert not training.gradients.any()
    assert training.summary().spectra["ideal"].value.tolist() == [0, 0, 0]
