import csv
import json

import pytest
from qiskit_aer import AerSimulator

import qiskit_symorg as so
from qiskit_symorg.learning.checkpoints import at_weights, plan_index, spaced_updates
from tests.reference.learning import one_qubit_model, reuploading_model, small_task


def test_a_device_run_is_reported_beside_the_ideal_from_its_folder(tmp_path):
    model, inputs, targets = small_task(samples=3)
    backend, folder = AerSimulator(), tmp_path / "run"
    options = {"optimizer": so.SGD(0.5), "epochs": 4, "seed": 1}
    training = so.train(model, inputs, targets, backend=backend, directory=folder, **options)
    assert "Ψ_G was not measured" in repr(training.summary(so.Parity(2)))
    measured = training.measure_index(so.Parity(2), backend, checkpoints=2)
    exact = training.index_history(so.Parity(2), checkpoints=2)
    assert [point.epoch for point in measured] == [0, 4]
    for found, expected in zip(measured, exact, strict=True):
        assert found.device.psi.value == pytest.approx(expected.ideal.psi.value, abs=0.04)

    opened = so.Training.open(folder)
    document = json.loads(json.dumps(opened.to_dict(), allow_nan=False))
    assert document["device"]["weights"] == training.weights.tolist()
    assert document["ideal"]["weights"] == so.train(model, inputs, targets, **options).weights.tolist()
    assert document["index"][1]["device"]["psi"]["value"] == measured[1].device.psi.value
    assert any("No Hessians were measured" in note for note in document["notes"])

    page = opened.report(tmp_path / "report.html", title="<b>run</b>").read_text(encoding="utf-8")
    assert "&lt;b&gt;run" in page
    with (tmp_path / "report_files" / "loss.csv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    assert [float(row["loss"]) for row in rows if row["run"] == "device"] == training.losses.tolist()
    assert {row["run"] for row in rows} == {"device", "ideal"}


def test_a_run_that_diverged_at_once_can_still_be_summarised():
    with pytest.raises(so.InputError) as caught:
        so.train(one_qubit_model(), None, [0.3], optimizer=so.SGD(1e12), epochs=9, initial=[1])
    assert "stopped after 0 of 9 epochs" in caught.value.training.to_dict()["verdict"]


def test_the_cost_of_the_index_is_that_of_its_experiments():
    model, inputs, _ = small_task(samples=20)
    one = so.Trajectory(model.ansatz, [0.0] * 5, encoder=model.encoder, inputs=inputs[:12])
    expected = 3 * so.Experiment(one, so.U1(2)).plan(AerSimulator()).executions
    assert plan_index(model, inputs, so.U1(2), AerSimulator(), checkpoints=3).executions == expected


@pytest.mark.parametrize(
    ("arguments", "updates"),
    [((12, 3, 3), [0, 6, 12]), ((4, 3, 9), [0, 3, 4]), ((12, 3, 1), [12]), ((0, 3, 5), [0])],
)
def test_checkpoints_end_with_the_last_update(arguments, updates):
    assert spaced_updates(*arguments) == updates


def test_a_readout_near_chance_is_named_in_the_verdict():
    backend = so.Noise(readout=[(0.5, 0.5), (0.01, 0.01)]).backend(2)
    options = {"optimizer": so.SGD(0.1), "epochs": 1, "backend": backend, "seed": 0}
    options["execution"] = so.Execution(initial_layout=[0, 1])
    assert "qubits [0] is near chance" in so.train(*small_task(2, "IZ"), **options).summary().verdict
    assert so.train(*small_task(2, "ZI"), **options).unmitigated_qubits == []


@pytest.mark.parametrize(
    ("targets", "options", "noted"),
    [
        ([-1.2, 1.0], {}, False),
        ([20, 21], {}, True),
        ([20, 21], {"bias": True}, False),
        ([20, 30], {"bias": True}, True),
        ([20, 30], {"scale": -30}, False),
    ],
)
def test_targets_that_no_weights_could_reach_are_noted(targets, options, noted):
    training = so.train(one_qubit_model(**options), None, targets, optimizer=so.SGD(1e-3), epochs=1)
    printed = repr(training.summary())
    assert ("Some targets" in printed) == noted
    assert "(4.20)" not in printed


def test_a_small_final_loss_keeps_its_digits():
    training = so.train(one_qubit_model(), None, [0.3], optimizer=so.SGD(0.2), epochs=20, initial=[1])
    assert 0 < training.final_loss.value < 1e-6
    assert float(repr(training).split()[-1]) == pytest.approx(training.final_loss.value, rel=0.01)
    assert "loss is 0.0000" not in training.summary().verdict


@pytest.mark.parametrize("reuploading", [False, True])
def test_checkpoints_resume_where_the_weights_round_differently(tmp_path, monkeypatch, reuploading):
    model, inputs, targets = small_task(samples=2)
    model, backend = reuploading_model("IZ") if reuploading else model, so.load_backend("aer")
    inputs = inputs / 4  # One of them goes into an arccos.
    training = so.train(
        model, inputs, targets, optimizer=so.SGD(0.1), epochs=1, backend=backend, seed=1, directory=tmp_path
    )

    def measured(shift):
        def shifted(model, weights, inputs):
            return at_weights(model, weights + shift, inputs)

        monkeypatch.setattr("qiskit_symorg.learning.checkpoints.at_weights", shifted)
        return training.measure_index(so.U1(2), backend, checkpoints=1, shots=200)[0].device.psi.value

    assert measured(0) == measured(1e-14)
    with pytest.raises(so.InputError, match="different request"):
        measured(1e-4)
