import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from qiskit import QuantumCircuit, transpile
from qiskit.circuit import Parameter, ParameterVector
from qiskit.circuit.library import PauliEvolutionGate, get_standard_gate_name_mapping, zz_feature_map
from qiskit.quantum_info import (
    Pauli,
    SparseObservable,
    SparsePauliOp,
    random_hermitian,
    random_statevector,
    random_unitary,
)
from qiskit.transpiler import CouplingMap

import qiskit_symorg as so
from qiskit_symorg.learning import exact
from tests.reference.learning import dense_outputs, derivative, one_qubit_model, small_task

GATES = {
    name: gate
    for name, gate in get_standard_gate_name_mapping().items()
    if name not in ("measure", "reset", "delay", "global_phase") and gate.num_qubits <= 3
}


def random_states(count, num_qubits=3):
    return np.array([random_statevector(2**num_qubits, seed=seed).data for seed in range(count)])


def assert_matches_dense(ansatz, observable, inputs, encoder=None, seed=0):
    rng = np.random.default_rng(seed)
    model = so.Model(ansatz, observable, encoder)
    weights, targets = rng.uniform(0.2, 1.5, ansatz.num_parameters), rng.normal(size=len(inputs))

    def outputs(point):
        return dense_outputs(ansatz, observable, point, inputs, encoder)

    assert model.predict(weights, inputs) == pytest.approx(outputs(weights), abs=1e-10)
    gradient = derivative(lambda point: np.mean((outputs(point) - targets) ** 2), weights)
    assert model.gradient(weights, inputs, targets) == pytest.approx(gradient, abs=1e-6)
    hessian = derivative(lambda point: model.gradient(point, inputs, targets), weights)
    assert model.hessian(weights, inputs, targets) == pytest.approx(hessian, abs=1e-5)


@pytest.mark.parametrize("name", [name for name, gate in GATES.items() if gate.params])
def test_every_parametrised_gate(name):
    gate, ansatz = GATES[name], QuantumCircuit(3)
    ansatz.append(gate.base_class(*ParameterVector("w", len(gate.params))), [2, 0, 1][: gate.num_qubits])
    assert_matches_dense(ansatz, random_hermitian(8, seed=1), random_states(2))


@settings(derandomize=True, max_examples=15, deadline=None)
@given(st.lists(st.sampled_from(sorted(GATES)), min_size=1, max_size=8), st.integers(0, 1000))
def test_random_circuits_with_shared_weights(names, seed):
    rng, weights, ansatz = np.random.default_rng(seed), ParameterVector("w", 2), QuantumCircuit(3)
    ansatz.rx(weights[0] - weights[1], 1)
    for name in names:
        gate = GATES[name]
        angles = [[weights[0], 0.5 * weights[1] + 1, 0.7][rng.integers(3)] for _ in gate.params]
        ansatz.append(gate.base_class(*angles), rng.permutation(3)[: gate.num_qubits].tolist())
    assert_matches_dense(ansatz, random_hermitian(8, seed=seed), random_states(2), seed=seed)


def test_expressions_evolution_dense_gates_and_an_entangling_encoder():
    a, b = Parameter("a"), Parameter("b")
    ansatz = QuantumCircuit(3)
    ansatz.ry(a * b + a.sin(), 0)
    ansatz.unitary(random_unitary(8, seed=2), [1, 2, 0])
    ansatz.append(PauliEvolutionGate(SparsePauliOp(["XXI", "YYI", "ZZZ"], [0.4, 0.9, 2**0.5]), b), range(3))
    ansatz.crx(a**2, 2, 1)
    # Eleven inputs fill two sets of lanes and part of another.
    inputs = np.random.default_rng(0).uniform(size=(11, 3))
    observable = SparsePauliOp(["XYZ", "IIZ", "III"], [1, -0.5, 2])
    assert_matches_dense(ansatz, observable, inputs, zz_feature_map(3, reps=1))


def test_a_routed_ansatz_is_read_on_its_logical_qubits():
    ansatz = so.ansatzes.xy(3, 1, ring=True, breaking=True)
    routed = transpile(
        ansatz,
        coupling_map=CouplingMap.from_line(6),
        basis_gates=["rz", "sx", "cz"],
        initial_layout=[4, 0, 2],
        seed_transpiler=1,
    )
    weights, states = np.linspace(0.1, 1, ansatz.num_parameters), random_states(3)
    expected = dense_outputs(ansatz, Pauli("XIZ"), weights, states)
    model = so.Model(routed, "XIZ")
    assert model.predict(weights, states) == pytest.approx(expected)
    assert so.Model.from_request(model.to_request()).predict(weights, states) == pytest.approx(expected)


def test_scale_bias_and_cross_entropy():
    model, weights = one_qubit_model(scale=3.5, bias=True), np.array([0.8, -0.4])

    def loss(point):
        probability = 1 / (1 + np.exp(-3.5 * np.cos(point[0]) - point[1]))
        return -(2 * np.log(probability) + np.log(1 - probability)) / 3

    arguments = weights, None, [1, 0, 1], "cross-entropy"
    assert model.predict({"θ": 0.8, "bias": -0.4}) == pytest.approx([3.5 * np.cos(0.8) - 0.4])
    assert model.loss(*arguments) == pytest.approx(loss(weights))
    assert model.gradient(*arguments) == pytest.approx(derivative(loss, weights))
    assert model.hessian(*arguments) == pytest.approx(derivative(lambda w: derivative(loss, w), weights))


def test_many_inputs_give_the_same_in_chunks(monkeypatch):
    model, inputs, targets = small_task(samples=21)
    whole = model.hessian(np.ones(5), inputs, targets)
    monkeypatch.setattr(exact, "CHUNK_ENTRIES", 1)
    assert model.hessian(np.ones(5), inputs, targets) == pytest.approx(whole)


def test_pitfall_parameters_sorted_by_name():
    ansatz = QuantumCircuit(12)
    for qubit in range(12):
        ansatz.ry(Parameter(f"theta[{qubit}]"), qubit)
    weights = {f"theta[{qubit}]": 0.1 * qubit for qubit in range(12)}
    assert so.Model(ansatz, "IZ" + "I" * 10).predict(weights) == pytest.approx([0.540302], abs=1e-6)


@pytest.mark.parametrize(
    "observable",
    [
        "iz",
        ["IZ"],
        {"IZ": 1},
        Pauli("IZ"),
        SparseObservable("IZ"),
        np.diag([1, -1, 1, -1]),
        np.diag([1, -1, 1, -1]).tolist(),
        Pauli("IZ").to_matrix(sparse=True),
    ],
)
def test_forms_of_the_observable(observable):
    model = so.Model(so.ansatzes.ry_encoder(2), observable)
    assert model.predict([0.3, 1.2]) == pytest.approx([np.cos(0.3)])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"observable": SparsePauliOp(["IZ", "XY"], [1, 0.5j])}, "not Hermitian: XY"),
        ({"observable": np.triu(np.ones((4, 4)))}, "not Hermitian"),
        ({"observable": "Z"}, "acts on 1 qubits and the ansatz has 2"),
        ({"observable": "II"}, "identity"),
        ({"observable": "AB"}, "observable is not an operator"),
        ({"observable": ["IZ", "ZIZ"]}, r"observable\[1\] acts on 3 qubits"),
        ({"observable": []}, "lists no operator"),
        ({"input_params": ["x"]}, "no parameter of the circuit"),
        ({"probabilities": True}, "two or more classes"),
        ({"observable": None}, "observable is not an operator"),
        ({"observable": {"IZ": np.nan}}, "observable"),
        ({"encoder": QuantumCircuit(3)}, "encoder has 3 qubits"),
        ({"scale": 0}, "scale"),
        ({"bias": 0.3}, "bias must be True or False"),
    ],
)
def test_bad_models(arguments, message):
    with pytest.raises(so.InputError, match=message):
        so.Model(**({"ansatz": so.ansatzes.xy(2), "observable": "IZ"} | arguments))


def test_rows_without_features_start_from_zero():
    assert one_qubit_model().predict([1.0], [[], []]) == pytest.approx([np.cos(1)] * 2)


def test_planning_takes_the_arguments_of_training(tmp_path):
    options = {"optimizer": so.SGD(0.1), "epochs": 2, "backend": so.load_backend("aer"), "shots": 100}
    cost = so.plan_training(one_qubit_model(), None, [0.3], **options, directory=tmp_path / "run")
    assert cost.executions == so.plan_training(one_qubit_model(), None, [0.3], **options).executions
    assert not (tmp_path / "run").exists()


def test_inputs_cannot_be_trained_by_mistake():
    encoder = so.ansatzes.ry_encoder(2)
    with pytest.raises(so.InputError, match="share the parameter"):
        so.Model(so.ansatzes.xy(2).compose(encoder), "IZ", encoder)


def test_mismatched_data():
    model, inputs, targets = small_task(bias=True)
    for arguments, message in [
        ((np.ones(5), inputs, targets), "6 weights, of which the last is the bias"),
        ((np.ones(6), inputs[:4], targets), "inputs has 4 rows and targets has 6"),
        ((np.ones(6), inputs.T, targets), "inputs has shape"),
        ((np.ones(6), inputs, inputs), "targets has shape"),
        ((np.ones(6), inputs, targets * np.nan), "targets holds NaN"),
        ((np.ones(6), inputs, [1, -1] * 3, "cross-entropy"), "labels between 0 and 1"),
        ((np.ones(6), inputs, targets, "crossentropy"), "Did you mean 'cross-entropy'"),
    ]:
        with pytest.raises(so.InputError, match=message):
            model.gradient(*arguments)


def test_a_wide_model_can_be_built_but_not_simulated():
    model = so.Model(so.ansatzes.xy(60, 1), "Z" * 60)
    with pytest.raises(so.InputError, match="Exact simulation of 60 qubits"):
        model.predict(np.zeros(model.num_weights))
