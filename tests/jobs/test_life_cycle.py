"""One life cycle for experiments, echoes, trainings and sweeps, simulated and on the local IBM server."""

import json
import os
import pickle
import shutil
from dataclasses import replace

import numpy as np
import pytest
from qiskit_aer import AerSimulator
from qiskit_aer.noise import NoiseModel, depolarizing_error

import qiskit_symorg as so
from qiskit_symorg.jobs import acquisition, local_jobs
from qiskit_symorg.jobs.store.manifest import read_manifest, write_manifest

ANSATZ, ENCODER = so.ansatzes.xy(2, 1), so.ansatzes.ry_encoder(2)
TRAJECTORY = so.Trajectory(ANSATZ, [0.3, 0.2, 0.1], encoder=ENCODER, inputs=[1.0, 2.0])
EXPERIMENT = so.Experiment(TRAJECTORY, so.U1(2), protocol="pauli", shots=450, probes=False, seed=1)
NOISY = so.Noise(readout=0.03).backend(2)


def trained(epochs=1, rate=0.3, **options):
    model = so.Model(ANSATZ, "IZ", ENCODER)
    return so.train(model, [[1.0, 2.0]], [0.2], optimizer=so.SGD(rate), epochs=epochs, seed=1, **options)


def checkpoints(backend, folder, execution=None):
    training = trained(directory=folder)
    training.measure_index(so.U1(2), backend, checkpoints=2, shots=450, execution=execution)
    return training


KINDS = {
    "experiment": EXPERIMENT.run,
    "echo": so.Echo(TRAJECTORY, "X0", shots=400, seed=1).run,
    "training": lambda backend, folder, execution=None: trained(
        backend=backend, shots=200, directory=folder, execution=execution
    ),
    "checkpoints": checkpoints,
    "sweep": lambda backend, folder, execution=None: so.sweep(
        EXPERIMENT, backend, depth=[1, 2], directory=folder, execution=execution
    ),
}
every_kind = pytest.mark.parametrize("kind", KINDS)


def numbers(run):
    """The results, without when they were taken."""
    return json.loads(
        json.dumps(run.to_dict()),
        parse_float=lambda text: round(float(text), 12),  # The last bit depends on an array's layout.
        object_hook=lambda part: {k: v for k, v in part.items() if k != "provenance"},
    )


def interrupt(*_):
    raise KeyboardInterrupt


def stopped(start, monkeypatch, module, name):
    """Ctrl-C at the first call of that function."""
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(module, name, interrupt)
        start()


@every_kind
def test_a_stopped_simulation_resumes_from_its_folder_alone(kind, tmp_path, monkeypatch, undrawn):
    whole = KINDS[kind](NOISY, tmp_path / "whole")
    stopped(lambda: KINDS[kind](NOISY, tmp_path / "run"), monkeypatch, local_jobs, "simulate")
    run = so.open_run((tmp_path / "run").rename(tmp_path / "moved"))
    assert type(run) is type(whole)
    assert not run.collect().cancel().complete
    assert run.resume().status().complete
    assert numbers(run) == numbers(so.open_run(run.directory)) == numbers(whole)
    assert run.provenance()["seed"] == 1
    assert run.report(tmp_path / "page.html").stat().st_size


@every_kind
def test_each_call_reaches_the_queued_jobs(kind, ibm, tmp_path, monkeypatch):
    ibm.hold = True
    stopped(lambda: KINDS[kind](ibm.backend, tmp_path), monkeypatch, acquisition, "sleep")
    run, sent = so.open_run(tmp_path, ibm.service), len(ibm.jobs)
    assert run.devices == [ibm.name]
    assert run.status().counts == {"queued": sent}
    assert run.cancel().counts == {"cancelled": sent}
    assert not ibm.live_jobs
    assert not run.collect().status().complete
    assert len(ibm.jobs) == sent

    ibm.hold = False
    status = run.resume().collect().status()
    assert status.complete
    assert status.counts == {"done": len(ibm.live_jobs)}
    sent = len(ibm.jobs)
    assert (
        numbers(KINDS[kind](ibm.backend, tmp_path)) == numbers(run.resume()) == numbers(so.open_run(tmp_path))
    )
    assert len(ibm.jobs) == sent


@pytest.mark.parametrize("kind", ["training", "checkpoints", "sweep"])
def test_resuming_from_the_folder_keeps_to_the_budget(kind, ibm, tmp_path, monkeypatch):
    ibm.hold, ibm.charge, execution = True, 6.0, so.Execution(max_seconds=8)
    stopped(lambda: KINDS[kind](ibm.backend, tmp_path, execution), monkeypatch, acquisition, "sleep")
    ibm.hold = False
    with pytest.raises(so.InputError, match="max_seconds is 8"):
        so.open_run(tmp_path, ibm.service).collect().resume()
    assert 0 < ibm.charged() <= 8


@every_kind
def test_a_run_in_memory_has_the_same_calls_and_can_pass_between_processes(kind):
    run = KINDS[kind](NOISY, None)
    assert run.resume().collect().cancel().complete
    assert numbers(pickle.loads(pickle.dumps(run))) == numbers(run)


def test_an_unfinished_sweep_shows_the_points_that_it_has(ibm, tmp_path):
    ibm.failing = {1}
    with pytest.raises(so.RunError, match=r"depth-2: Job job001 has failed:\sHardware fault"):
        KINDS["sweep"](ibm.backend, tmp_path)
    run = so.open_run(tmp_path, ibm.service)
    assert run.values == (1,)
    assert "depth-2" in run.notes[0]
    assert run.resume().collect().values == (1, 2)
    assert len(ibm.jobs) == 3


def test_a_sweep_takes_more_points_but_no_other_experiment(tmp_path):
    (tmp_path / "calibration.json").write_text("mine")
    so.sweep(EXPERIMENT, NOISY, depth=[2], directory=tmp_path)
    assert so.sweep(EXPERIMENT, NOISY, depth=[1], directory=tmp_path).values == (1,)
    with pytest.raises(so.InputError, match="differs in: shots"):
        so.sweep(replace(EXPERIMENT, shots=900), NOISY, depth=[3], directory=tmp_path)
    assert sorted(so.open_run(tmp_path).values) == [1, 2]
    assert (tmp_path / "calibration.json").read_text() == "mine"


def as_version_1(folder):
    """Take out what that format lacked."""
    content = read_manifest(folder / "manifest.json")
    write_manifest(
        folder / "manifest.json", {k: v for k, v in content.items() if k not in ("parts", "annotations")}
    )


def test_a_sweep_of_version_1_opens_and_keeps_its_points_when_it_grows(tmp_path):
    first = so.sweep(EXPERIMENT, NOISY, depth=[2, 10], directory=tmp_path)
    (tmp_path / "manifest.json").unlink()
    assert numbers(so.open_run(tmp_path)) == numbers(first)
    with pytest.raises(so.InputError, match="different request"):
        so.sweep(replace(EXPERIMENT, shots=900), NOISY, depth=[2], directory=tmp_path)
    so.sweep(EXPERIMENT, NOISY, depth=[1], directory=tmp_path)
    assert so.open_run(tmp_path).values == (1, 2, 10)


def test_no_answer_depends_on_the_times_of_files(tmp_path):
    training = trained(directory=tmp_path)
    for shots in (4000, 300, 4000):
        last = training.measure_index(so.U1(2), NOISY, checkpoints=1, shots=shots)

    def answers():
        for order in (1, -1):
            for time, path in enumerate(sorted(tmp_path.rglob("*"))[::order]):
                os.utime(path, (time, time))
            yield so.open_run(tmp_path).measured_index()[0].device.psi.value

    assert set(answers()) == {last[0].device.psi.value}
    as_version_1(tmp_path)
    assert len(set(answers())) == 1
    assert len({found[0].device.psi.value for found in so.open_run(tmp_path).measurements().values()}) == 2


@pytest.mark.parametrize("damage", ["cut", "empty", "flipped", "other rate", "longer", "other arrays"])
def test_a_damaged_history_is_named_and_made_again(damage, tmp_path, caplog):
    whole, path = trained(4, directory=tmp_path / "run"), tmp_path / "run/history.npz"
    content = path.read_bytes()
    if damage == "other arrays":
        np.savez(path, states=1, gradients=2, losses=3)
    elif damage in ("other rate", "longer"):
        trained(*{"other rate": (4, 0.2), "longer": (5,)}[damage], directory=tmp_path / "other")
        shutil.copy(tmp_path / "other/history.npz", path)
    else:
        middle = content.index(whole.weights[2].tobytes())
        flipped = content[:middle] + bytes([content[middle] ^ 1]) + content[middle + 1 :]
        path.write_bytes({"cut": content[:300], "empty": b"", "flipped": flipped}[damage])
    assert np.array_equal(so.open_run(tmp_path / "run").weights, whole.weights)
    assert "history.npz is damaged" in caplog.text
    assert np.array_equal(trained(4, directory=tmp_path / "run").weights, whole.weights)
    caplog.clear()
    assert so.open_run(tmp_path / "run").complete
    assert not caplog.text


def test_a_label_makes_another_request(tmp_path):
    def labelled(label):
        circuit = ANSATZ.copy()
        circuit.cz(0, 1, label=label)
        return replace(EXPERIMENT, trajectory=so.Trajectory(circuit, [0.3, 0.2, 0.1]))

    labelled("mine").run(NOISY, tmp_path)
    with pytest.raises(so.InputError, match="differs in: labels"):
        labelled(None).run(NOISY, tmp_path)


@pytest.mark.parametrize("kind", ["experiment", "echo", "training"])
def test_the_simulator_and_its_notes_are_kept(kind, tmp_path):
    model = NoiseModel()
    model.add_all_qubit_quantum_error(depolarizing_error(0.01, 2), "cx")
    model.add_all_qubit_quantum_error(depolarizing_error(0.01, 1), "absent")
    KINDS[kind](AerSimulator(noise_model=model), tmp_path, so.Execution(simulator="aer"))
    run = so.open_run(tmp_path)
    assert run.provenance()["simulator"] == "aer"
    assert "absent" in repr(run.summary())
    assert KINDS[kind](NOISY, None).provenance()["simulator"] == "fast"


def test_a_device_takes_no_simulator(ibm, tmp_path):
    with pytest.raises(so.InputError, match="not simulated"):
        EXPERIMENT.run(ibm.backend, tmp_path, so.Execution(simulator="aer"))
    assert not ibm.jobs
