import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter

import qiskit_symorg as so
from qiskit_symorg.learning.setup import Setup
from tests.reference.learning import one_qubit_model, small_task


def test_sgd_follows_the_gradient_and_fits_a_teacher():
    model, inputs, targets = small_task()
    training = so.train(model, inputs, targets, optimizer=so.SGD(0.5), epochs=300, seed=1)
    assert training.weights.shape == (301, 5)
    for t in (0, 7):
        step = -0.5 * model.gradient(training.weights[t], inputs, targets)
        assert training.weights[t + 1] == pytest.approx(training.weights[t] + step)
        assert training.losses[t] == pytest.approx(model.loss(training.weights[t], inputs, targets))
    assert training.losses[-1] == training.final_loss.value < 0.01 * training.losses[0]


def test_each_epoch_uses_every_sample_once_in_a_new_order():
    # With a rate of 1/2, one update sets the bias to the batch's mean target.
    model, targets = one_qubit_model(scale=1e-12, bias=True), 2.0 ** np.arange(5)
    training = so.train(model, None, targets, optimizer=so.SGD(0.5, batch=2), epochs=4, seed=0)
    sums = training.weights[1:, 1].reshape(4, 3) * [2, 2, 1]
    assert sums.sum(axis=1) == pytest.approx([31] * 4)
    assert len(np.unique(sums.round(), axis=0)) > 1
    assert training.losses == pytest.approx([np.mean((b - targets) ** 2) for b in training.weights[:, 1]])


def test_adam_by_its_definition():
    model, inputs, targets = small_task(bias=True)
    training = so.train(model, inputs, targets, optimizer=so.Adam(0.1), epochs=5, initial=np.ones(6))
    weights, mean, square = np.ones(6), 0, 0
    for t in range(1, 6):
        gradient = model.gradient(weights, inputs, targets)
        mean, square = 0.9 * mean + 0.1 * gradient, 0.999 * square + 0.001 * gradient**2
        weights = weights - 0.1 * mean / (1 - 0.9**t) / (np.sqrt(square / (1 - 0.999**t)) + 1e-8)
    assert training.weights[-1] == pytest.approx(weights)


def test_spsa_averages_to_the_gradient():
    model, inputs, targets = small_task()
    options = {"epochs": 1000, "initial": np.ones(5), "gradient": so.SPSA(1e-3), "seed": 0}
    found = so.train(model, inputs, targets, optimizer=so.SGD(1e-12), **options).gradients
    exact = model.gradient(np.ones(5), inputs, targets)
    assert found.mean(axis=0) == pytest.approx(exact, abs=4 * np.linalg.norm(exact) / 1000**0.5)


def test_an_interrupted_run_resumes_to_the_same_weights(tmp_path, monkeypatch):
    model, inputs, targets = small_task(bias=True)
    options = {"optimizer": so.Adam(0.1, batch=4), "epochs": 5, "gradient": so.SPSA(0.1)}
    exact_terms, calls = Setup.exact_terms, []

    def interrupted_once(self, update, weights):
        calls.append(update)
        if len(calls) == 6:
            raise KeyboardInterrupt
        return exact_terms(self, update, weights)

    monkeypatch.setattr(Setup, "exact_terms", interrupted_once)
    with pytest.raises(KeyboardInterrupt):
        so.train(model, inputs, targets, directory=tmp_path, **options)
    stopped = so.Training.open(tmp_path)
    assert (stopped.updates, stopped.complete) == (5, False)
    resumed = so.train(model, inputs, targets, directory=tmp_path, **options)
    # Opening and resuming each check the stored history by its first and last update.
    assert calls[6:] == [0, 4, 0, 4, 5, 6, 7, 8, 9, 10]
    whole = so.train(model, inputs, targets, seed=resumed.setup.seed, **options)
    assert np.array_equal(so.Training.open(tmp_path).weights, whole.weights)
    with pytest.raises(so.InputError, match="different request"):
        so.train(model, inputs, -targets, directory=tmp_path, **options)


def test_a_diverging_run_keeps_its_epochs(tmp_path):
    with pytest.raises(so.InputError, match=r"diverged in epoch.*reached.*rate") as caught:
        so.train(one_qubit_model(bias=True), None, [0.3], optimizer=so.SGD(3), epochs=99, directory=tmp_path)
    kept = caught.value.training
    assert 3 < kept.updates < 20
    assert np.isfinite(kept.losses).all()
    assert np.array_equal(so.Training.open(tmp_path).weights, kept.weights)


def test_leaving_an_expressions_domain_is_a_divergence():
    ansatz = QuantumCircuit(1)
    ansatz.ry(Parameter("w").log(), 0)
    with pytest.raises(so.InputError, match=r"diverged.*not a finite real angle"):
        so.train(so.Model(ansatz, "Z"), None, [1], optimizer=so.SGD(50), epochs=5, initial=[3])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"optimizer": "adam"}, "optimizer is 'adam'"),
        ({"epochs": 0}, "epochs"),
        ({"gradient": "spsa"}, r"SPSA\(step\)"),
        ({"initial": [1, 2]}, "initial has shape"),
        ({"shots": 100}, "shots was given with no backend"),
        ({"backend": "aer"}, "load_backend"),
        ({"seed": -1}, "seed"),
    ],
)
def test_bad_arguments_leave_no_folder(change, message, tmp_path):
    options = {"optimizer": so.SGD(0.1), "epochs": 2, "directory": tmp_path / "run"} | change
    with pytest.raises(so.InputError, match=message):
        so.train(one_qubit_model(), None, [0.3], **options)
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    "build",
    [lambda: so.SGD(0), lambda: so.SGD(1, batch=0.5), lambda: so.Adam(beta1=1), lambda: so.SPSA(np.nan)],
)
def test_bad_optimizers(build):
    with pytest.raises(so.InputError, match="must be"):
        build()


def test_the_trajectory_is_the_grid_of_checkpoints_and_inputs():
    model, inputs, targets = small_task(bias=True)
    training = so.train(model, inputs, targets, optimizer=so.Adam(0.2, batch=3), epochs=5, seed=2)
    weights = training.weights[[0, 4, 8, 10], :5]
    grid = so.Trajectory.grid(
        model.ansatz, weights, encoder=model.encoder, inputs=inputs[:3], reference_weights=weights[-1]
    )
    found, expected = (so.ideal(t, so.U1(2)) for t in (training.trajectory(inputs[:3], every=2), grid))
    assert found.psi.value == pytest.approx(expected.psi.value)
    assert found.populations.value == pytest.approx(expected.populations.value)
