"""Trainings whose index, exponents or chaos quantities would mislead a reader."""

import csv
import json

import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector
from qiskit.circuit.library import efficient_su2, real_amplitudes, zz_feature_map
from qiskit_aer import AerSimulator

import qiskit_symorg as so
from qiskit_symorg.learning import report
from qiskit_symorg.learning.checkpoints import spread_samples
from qiskit_symorg.learning.lyapunov import lyapunov_spectrum
from tests.estimation.coverage import fewest_covered
from tests.reference.learning import one_qubit_model, one_qubit_training, small_task


@pytest.fixture(scope="module")
def iris():
    """The model, and the first two species in the data set's own order."""
    features, species = pytest.importorskip("sklearn.datasets").load_iris(return_X_y=True)
    model = so.Model(real_amplitudes(4, reps=1), "IZZI", so.ansatzes.ry_encoder(4))
    return model, features[:100], 2.0 * species[:100] - 1


def twice_uploading(observable="ZZ"):
    x, w, circuit = ParameterVector("x", 2), ParameterVector("w", 2), QuantumCircuit(2)
    for layer in (lambda: circuit.ry(w[0], [0, 1]), lambda: circuit.rzz(w[1], 0, 1)):
        circuit.rx(x[0], 0)
        circuit.rx(x[1], 1)
        layer()
    return so.Model(circuit, observable, input_params=x)


def test_data_gates_do_not_count_as_breaking():
    training = so.train(
        twice_uploading(), [[2, -1]], [0.5], optimizer=so.SGD(0.3), epochs=60, initial=[0.4, 0.7]
    )
    assert training.final_loss.value < training.losses[0] / 10
    assert so.ideal(training.trajectory(every=20), so.Permutation(2)).compliance.value == 1


@pytest.mark.parametrize(("trained_encoding", "compliance"), [(False, 1), (True, 0.715)])
def test_fixed_gates_of_an_encoding_do_not_count_but_its_weights_do(trained_encoding, compliance):
    x, circuit = ParameterVector("x", 4), QuantumCircuit(4)
    for layer in "ab":
        if trained_encoding:
            for qubit, (w, b) in enumerate(
                zip(ParameterVector(f"w{layer}", 4), ParameterVector(f"b{layer}", 4), strict=True)
            ):
                circuit.rx(w * x[qubit] + b, qubit)
        else:
            circuit.compose(zz_feature_map(4, reps=1).assign_parameters(x), inplace=True)
            circuit.compose(so.ansatzes.xy(4, 1).assign_parameters(ParameterVector(layer, 7)), inplace=True)
    model, inputs = so.Model(circuit, "IIIZ", input_params=x), np.random.default_rng(0).uniform(size=(3, 4))
    training = so.train(model, inputs, [0.5, 0, 0.2], optimizer=so.SGD(0.1), epochs=5, seed=0)
    assert training.losses[-1] < training.losses[0]
    assert training.index_history(so.U1(4), checkpoints=1)[0].ideal.compliance.value == pytest.approx(
        compliance, abs=5e-4
    )


def test_weights_that_do_nothing_are_named_and_change_no_result(iris):
    model, inputs, targets = iris
    data = model, inputs[::4], targets[::4]
    options = {"optimizer": so.SGD(0.5), "epochs": 80, "seed": 1, "backend": AerSimulator(), "shots": 1000}
    # Each input takes 1 + 2 × 6 circuits in an epoch and 1 at the end; each round calibrates with 1.
    assert so.plan_training(*data, **options).circuits == 80 * 25 * 13 + 25 + 81
    summary = so.train(*data, **options).summary()
    assert model.idle_weights == ["θ[4]", "θ[7]"]
    assert "θ[4], θ[7]" in repr(summary)
    assert [spectrum.verdict for spectrum in summary.spectra.values()] == ["stable", "stable"]
    final, exact = (
        summary.chaos.intervals["log_complexity"][-1],
        summary.sides["ideal"].chaos().log_complexity[-1],
    )
    assert final.covers(exact)
    assert final.high - final.low < 1


def test_a_rotation_that_commutes_with_the_observable_is_idle_too():
    assert so.Model(efficient_su2(2, reps=1), ["IZ", "ZI"]).idle_weights == ["θ[6]", "θ[7]"]


def test_a_weight_that_only_shot_noise_moved_is_left_out():
    # The first RZ acts on |0⟩, which the light cone cannot know.
    w, circuit = ParameterVector("w", 2), QuantumCircuit(1)
    circuit.rz(w[0], 0)
    circuit.ry(w[1], 0)
    options = {
        "optimizer": so.SGD(0.2),
        "epochs": 30,
        "initial": [1, 0.5],
        "backend": AerSimulator(),
        "seed": 0,
    }
    training = so.train(so.Model(circuit, "Z"), None, [0.0], **options)
    assert training.weights[-1, 0] != 1
    final = training.chaos().intervals["log_complexity"][-1]
    assert abs(final.value - training.ideal.chaos().log_complexity[-1]) < 4 * final.stderr < 0.05
    assert "beyond their noise, which are left out: w[0]" in training.chaos().notes[0]


def test_chaos_intervals_cover_the_run_without_shots():
    options, backend = {"optimizer": so.SGD(0.3), "epochs": 14, "initial": [0.5]}, AerSimulator()
    exact, found = so.train(one_qubit_model(), None, [0.0], **options).chaos(), []
    for seed in range(15):
        training = so.train(one_qubit_model(), None, [0.0], **options, backend=backend, shots=4000, seed=seed)
        found.append(training.chaos().intervals)
    for name in ("exponents", "generalisation_bound", "growth_rate", "action"):
        assert sum(np.all(own[name].covers(getattr(exact, name))) for own in found) >= fewest_covered(15), (
            name
        )
    values, stderrs = np.array([(own["exponents"].value, own["exponents"].stderr) for own in found]).T[0]
    # Three standard errors of a standard deviation of 15 values.
    assert values.std(ddof=1) == pytest.approx(stderrs.mean(), rel=0.57)


def test_a_run_with_no_steady_state_has_an_interval_unless_it_is_chaotic():
    slow, wild = (
        one_qubit_training(rate, 25, backend=AerSimulator(), seed=0).chaos() for rate in (0.01, 1.8)
    )
    assert set(slow.intervals) == {"action", "action_complexity"}
    assert not wild.intervals
    assert any("no intervals" in note for note in wild.notes)


def test_the_index_is_that_of_all_samples(iris):
    model, inputs, targets = iris
    training = so.train(model, inputs, targets, optimizer=so.SGD(0.3), epochs=2, seed=1)
    whole = so.ideal(
        so.Trajectory(model.ansatz, training.weights[-1], encoder=model.encoder, inputs=inputs), so.U1(4)
    )
    assert training.summary(so.U1(4)).checkpoints[-1].ideal.psi.value == pytest.approx(whole.psi.value)


@pytest.mark.parametrize("classes", [np.arange(96) // 32, np.arange(96) % 3, np.arange(96) % 2])
def test_a_device_measures_each_class_in_any_order_of_the_data(classes):
    chosen = classes[spread_samples(np.eye(3)[classes])]
    assert np.bincount(chosen).tolist() == (np.bincount(classes) // 8).tolist()


def test_there_is_no_index_without_a_symmetry(tmp_path, undrawn):
    training = so.train(twice_uploading(), [[2, -1], [0, 1]], [0.5, 0], optimizer=so.SGD(0.3), epochs=2)
    assert (training.to_dict()["index"], training.to_dict()["equivariance"]) == ([], None)
    training.report(tmp_path / "report.html")
    assert not (tmp_path / "report_files" / "index.csv").exists()
    training.symmetry = so.Permutation(2)
    assert training.summary().checkpoints[-1].ideal.compliance.value == 1
    assert not any("same at every epoch" in note for note in training.summary().notes)


def test_the_action_ends_at_the_steady_state(iris):
    model, inputs, targets = iris
    options = {"optimizer": so.SGD(0.3, batch=10), "seed": 1}
    short, long = (
        so.train(model, inputs, targets, epochs=epochs, **options).chaos() for epochs in (100, 200)
    )
    assert long.arrival < 250
    assert long.action == pytest.approx(short.action, rel=0.1)


@pytest.mark.parametrize(
    ("exponent", "verdict", "words"),
    [
        (0.016, "too short to tell", "Nearby runs part"),
        (-0.016, "stable", "converge."),
        (0, "marginal", "neither"),
    ],
)
def test_the_words_agree_with_the_interval(exponent, verdict, words):
    stretches = np.exp(exponent + 0.005 * np.repeat([1, -1] * 5, 4))
    spectrum = lyapunov_spectrum(stretches.reshape(-1, 1, 1, 1), np.arange(41.0)[:, None], 0)
    assert (spectrum.low[0], spectrum.high[0]) == pytest.approx(
        (exponent - 0.004, exponent + 0.004), abs=5e-4
    )
    assert spectrum.verdict == verdict
    assert words in spectrum.meaning


def test_the_report_explains_a_flat_index_and_names_an_observable_that_breaks_the_symmetry(tmp_path):
    model = so.Model(so.ansatzes.xy(2, 1), {"IZ": 1, "IX": 0.5}, so.ansatzes.ry_encoder(2))
    inputs = np.random.default_rng(0).uniform(0, np.pi, (12, 2))
    labels = np.sign(model.predict([0.9, 0.5, 0], inputs))
    training = so.train(
        model,
        inputs[:8],
        labels[:8],
        optimizer=so.SGD(1),
        epochs=150,
        seed=0,
        validation=(inputs[8:], labels[8:]),
    )
    document = json.loads(json.dumps(training.to_dict(so.U1(2)), allow_nan=False))
    assert np.ptp([point["ideal"]["psi"]["value"] for point in document["index"]]) < 1e-9
    assert any("same at every epoch" in note for note in document["notes"])
    assert "observables" in document["verdict"]
    training.report(tmp_path / "report.html", so.U1(2))
    assert {"validation.pdf", "complexity.pdf", "equivariance.csv"} <= {
        file.name for file in (tmp_path / "report_files").iterdir()
    }
    with (tmp_path / "report_files" / "complexity.csv").open(encoding="utf-8") as file:
        assert [
            float(row["log_complexity"]) for row in csv.DictReader(file)
        ] == training.chaos().log_complexity.tolist()


def test_plots_take_a_training():
    from matplotlib.figure import Figure

    training = one_qubit_training(0.2, 30)
    for plot, expected in [
        (so.plots.losses, training.losses),
        (so.plots.weights, training.weights[:, 0]),
        (so.plots.largest_exponent, training.lyapunov().running[:, 0]),
        (so.plots.complexity, training.chaos().log_complexity),
        (so.plots.implied_otoc, training.chaos().implied_otoc),
        (so.plots.entropy, training.chaos().log_entropy),
    ]:
        assert plot(training, Figure().subplots()).lines[-1].get_ydata() == pytest.approx(expected)
    for plot, message in [(so.plots.accuracy, "validation="), (so.plots.index_history, "symmetry=")]:
        with pytest.raises(so.InputError, match=message):
            plot(training)


def test_a_large_run_is_summarised_by_its_largest_exponent(monkeypatch):
    training = so.train(*small_task(), optimizer=so.SGD(0.5), epochs=20, seed=0)
    monkeypatch.setattr(report, "_MOST_HESSIAN_WORK", 100)
    assert len(training.summary().spectra["ideal"]) == 1
    assert "Only the largest exponent" in repr(training.summary())
