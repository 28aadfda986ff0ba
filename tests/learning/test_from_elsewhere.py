"""Networks of qiskit-machine-learning, and trainings that were done with other tools."""

import numpy as np
import pytest
from qiskit import QuantumCircuit, transpile
from qiskit.circuit import ParameterVector
from qiskit.circuit.library import real_amplitudes, zz_feature_map
from qiskit.quantum_info import SparsePauliOp, Statevector
from qiskit.transpiler import CouplingMap

import qiskit_symorg as so
from tests.reference.learning import small_task

networks = pytest.importorskip("qiskit_machine_learning.neural_networks")
algorithms = pytest.importorskip("qiskit_machine_learning.algorithms")
optimizers = pytest.importorskip("qiskit_machine_learning.optimizers")

X, W = ParameterVector("x", 2), ParameterVector("w", 3)
INPUTS, WEIGHTS = np.array([[0.3, 1.2], [2.0, -0.4], [1.1, 0.8]]), np.array([0.5, -0.9, 1.3])
OBSERVABLES = [SparsePauliOp("IIZ"), SparsePauliOp(["XZI", "YYZ"], [0.5, 2])]
ORDER = {"input_params": [X[1], X[0]], "weight_params": [W[2], W[0], W[1]]}


def reuploading():
    circuit = QuantumCircuit(3)
    for weight in W:
        circuit.rx(X[0], 0)
        circuit.ry(weight * X[1] + W[0], 1)
        circuit.cry(weight, 0, 2)
        circuit.cx(1, 0)
        circuit.cz(1, 2)
    return circuit


def assert_same(network):
    model = so.Model.from_qnn(network)
    outputs, (_, slopes) = network.forward(INPUTS, WEIGHTS), network.backward(INPUTS, WEIGHTS)
    np.testing.assert_allclose(model.predict(WEIGHTS, INPUTS), outputs.reshape(3, -1), atol=1e-9, rtol=0)
    np.testing.assert_allclose(model.jacobian(WEIGHTS, INPUTS), slopes.reshape(3, -1, 3), atol=1e-9, rtol=0)
    expected = np.tensordot(2 * outputs, slopes, outputs.ndim) / outputs.size
    np.testing.assert_allclose(
        model.gradient(WEIGHTS, INPUTS, 0 * outputs.reshape(3, -1)), expected, atol=1e-9, rtol=0
    )


@pytest.mark.parametrize("routed", [False, True])
def test_an_estimator_network(routed):
    circuit = reuploading()
    if routed:
        options = {"basis_gates": ["rx", "ry", "rz", "cx"], "initial_layout": [3, 0, 1], "seed_transpiler": 1}
        circuit = transpile(circuit, coupling_map=CouplingMap.from_line(4), optimization_level=0, **options)
    observables = [observable.apply_layout(circuit.layout) for observable in OBSERVABLES]
    assert_same(networks.EstimatorQNN(circuit=circuit, observables=observables, default_precision=0, **ORDER))


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"interpret": lambda x: x % 3, "output_shape": 4},
        {"interpret": lambda x: (x % 2, x.bit_count()), "output_shape": (2, 4)},
    ],
)
def test_a_sampler_network(options):
    assert_same(networks.SamplerQNN(circuit=reuploading(), **ORDER, **options))


def test_a_sampler_network_that_reads_some_qubits():
    circuit = QuantumCircuit(3, 2).compose(reuploading())
    circuit.measure([2, 0], [0, 1])
    model = so.Model.from_qnn(networks.SamplerQNN(circuit=circuit, input_params=X, weight_params=W))
    expected = Statevector(reuploading().assign_parameters([*WEIGHTS, *INPUTS[0]])).probabilities([2, 0])
    assert model.predict(WEIGHTS, INPUTS[0])[0] == pytest.approx([*expected, 0, 0, 0, 0])


def test_a_vqc_trained_with_cobyla_gets_its_report(tmp_path, undrawn):
    path, losses, labels = [], [], np.array(["yes", "no", "yes"])
    vqc = algorithms.VQC(
        feature_map=zz_feature_map(2),
        ansatz=real_amplitudes(2, reps=1),
        optimizer=optimizers.COBYLA(maxiter=30),
        initial_point=np.ones(4),
        callback=lambda weights, loss: (path.append(weights.copy()), losses.append(loss)),
    ).fit(INPUTS, labels)
    training = so.Training.from_history(so.Model.from_qnn(vqc), path, INPUTS, labels, loss="cross-entropy")
    assert training.losses / np.log(2) == pytest.approx(losses)  # Their logarithm is to the base 2.
    assert training.model.accuracy(vqc.weights, INPUTS, labels) == vqc.score(INPUTS, labels)
    states = np.array([Statevector(vqc.feature_map.assign_parameters(row)).data for row in INPUTS])
    assert training.chaos().encoder_eigenvalues[0] == pytest.approx(np.linalg.norm(states**2, 2) ** 2 / 3)
    assert training.report(tmp_path / "report.html", so.Parity(2)).exists()
    assert len(training.index_history(so.Parity(2), checkpoints=3)) == 3
    with pytest.raises(so.InputError, match="this history has none"):
        training.lyapunov()


def test_a_vqr_and_what_is_no_network():
    vqr = algorithms.VQR(feature_map=zz_feature_map(2), ansatz=real_amplitudes(2, reps=1))
    expected = Statevector(vqr.neural_network.circuit.assign_parameters([*INPUTS[0], 1, 2, 3, 4]))
    assert so.Model.from_qnn(vqr).predict([1, 2, 3, 4], INPUTS[0]).item() == pytest.approx(
        expected.expectation_value(SparsePauliOp("ZZ"))
    )
    with pytest.raises(so.InputError, match="Give an EstimatorQNN"):
        so.Model.from_qnn(reuploading())


@pytest.mark.parametrize("optimizer", [so.SGD(0.5, batch=4), so.Adam(0.1, batch=4)])
def test_a_history_gives_what_the_training_did(optimizer):
    model, inputs, targets = small_task()
    own = so.train(model, inputs, targets, optimizer=optimizer, epochs=10, seed=0)
    arguments, batches = (
        (model, own.weights, inputs, targets),
        [own.setup.batch(update) for update in range(20)],
    )
    given = so.Training.from_history(*arguments, optimizer=optimizer, batches=batches)
    assert given.lyapunov().value == pytest.approx(own.lyapunov().value)
    assert given.epochs == pytest.approx(own.epochs)
    assert given.chaos().action == pytest.approx(own.chaos().action)
    wrong = so.Training.from_history(
        *arguments, optimizer=type(optimizer)(2 * optimizer.rate), batches=batches
    )
    with pytest.raises(so.InputError, match=r"steps are 0\.5 times"):
        wrong.lyapunov()
    for options, message in [
        ({"optimizer": optimizer}, "Give batches"),
        ({"batches": batches[1:]}, "19 entries"),
        ({"batches": [[6]] * 20}, "0 to 5"),
    ]:
        with pytest.raises(so.InputError, match=message):
            so.Training.from_history(*arguments, **options)
