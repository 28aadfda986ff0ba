"""Outside data, sweeps, echoes and training."""

import json
from pathlib import Path

import numpy as np
import pytest

TRAINING = '[training]\nobservable = "IZ"\ntargets = "values.csv"\nrate = 0.5\nepochs = 3\n'
NO_WEIGHTS = ('weights = "values.csv"', "")


def test_pitfall_spare_qubits_in_the_record(symorg, undrawn):
    Path("counts.json").write_text(json.dumps({"00100001": 30, "10100001": 70}))
    result = symorg("import", "counts.json", "--symmetry", "U1", "--qubits", "5,7", "--out", "run", "--json")
    assert "100 shots" in result.err
    assert result.json["device"]["populations"]["value"] == [pytest.approx([0, 0.3, 0.7])]
    assert result.json["ideal"] is None
    for source in (["run"], ["counts.json", "--symmetry", "U1", "--qubits", "5 7"]):
        assert symorg("analyze", *source, "--json").json["device"] == result.json["device"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ([], "--symmetry is missing"),
        (["--symmetry", "U1", "--qubits", "3-1"], "rising ranges"),
        (["--symmetry", "U1", "--register", "c"], "--register does not apply"),
    ],
)
def test_a_bad_import_stores_nothing(symorg, options, message):
    Path("counts.json").write_text('{"01": 100}')
    assert message in symorg("import", "counts.json", *options, code=2).err
    assert not Path("runs").exists()


def test_published_ion_data_keeps_its_charge(symorg, shared):
    files = [shared / "randomized" / f"brydges2019_xy10_t{time}ms.npz" for time in (0, 5)]
    result = symorg("analyze", *files, "--symmetry", "U1", "--qubits", "0-3", "--json").json
    assert np.array(result["device"]["populations"]["value"])[:, 2] == pytest.approx([0.877, 0.621], abs=0.1)


def test_a_download_is_read_from_the_register_in_use(symorg, undrawn, shared):
    result = symorg("import", shared / "results/job-d02nmhfnjtis73cboqpg-result.json", "--symmetry", "U1")
    assert "'meas'" in result.err
    assert "U1(7)" in result.out


def test_sweep_and_budget(symorg, experiment):
    file = experiment('seed = 1\n[device]\nbackend = "noise.toml"\n[sweep]\ndepth = [1, 2]')
    (file.parent / "noise.toml").write_text("depolarizing = 0.05")
    symorg("sweep", file, "--out", "depth")
    assert {"depth-1", "depth-2", "report.html"} <= {path.name for path in Path("depth").iterdir()}
    symorg("sweep", file, "--noise", "0,2", "--shots", 500, "--out", "noise")
    quiet, loud = symorg("compare", *sorted(Path("noise").glob("noise-*")), "--json").json["runs"]
    assert quiet["provenance"]["shots_per_step"] == 500
    assert quiet["device"]["device_defect"]["high"] < loud["device"]["device_defect"]["low"]
    assert "two-qubit" in symorg("sweep", file, "--budget").out.lower()
    assert "something other" in symorg("sweep", file, "--budget", "--out", "depth", code=2).err
    assert "noise and depth" in symorg("sweep", file, "--noise", "1", "--depth", "1", code=2).err
    assert "'x'" in symorg("sweep", file, "--noise", "1,x", code=2).err


def test_echo(symorg, experiment):
    file = experiment('seed = 1\n[echo]\nbutterfly = "X0"', 'symmetry = "U1"', "")
    result = symorg("run", file, "--out", "echo", "--json").json
    # The swap by the angle w carries the flip from qubit 0 to qubit 1.
    assert np.array(result["otoc"]["value"])[:, 1] == pytest.approx(np.cos([0.3, 1.1, 2.0]), abs=0.2)
    assert symorg("analyze", "echo", "--json").json["otoc"] == result["otoc"]


def test_training_from_a_file_follows_the_gradient(symorg, experiment):
    file = experiment(TRAINING, 'weights = "values.csv"', 'weights = "start.csv"')
    (file.parent / "start.csv").write_text("w\n0.4")
    result = symorg("train", file, "--out", "exact", "--json").json
    excited, targets, weight = np.sin(np.array([0.5, 1.5, 2.5]) / 2) ** 2, np.array([0.9, 0.2, -0.3]), 0.4
    for _ in range(3):
        error = 1 - 2 * excited * np.cos(weight / 2) ** 2 - targets
        weight -= 0.5 * np.mean(2 * error * excited * np.sin(weight))
    assert result["ideal"]["weights"][-1] == pytest.approx([weight])
    assert symorg("analyze", "exact", "--json").json["ideal"]["weights"] == result["ideal"]["weights"]


def test_training_on_a_device_asks_first(symorg, experiment, ibm):
    file = experiment(TRAINING + "checkpoints = 2", *NO_WEIGHTS)
    assert "device seconds" in symorg("train", file, "--backend", ibm.name, service=ibm.service, code=1).err
    assert not ibm.jobs
    symorg("train", file, "--backend", "aer", "--shots", 100, "--out", "run")
    assert len(list(Path("run/index").glob("*/update-*"))) == 2


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ('optimizer = "adm"', "Did you mean 'adam'"),
        ("beta1 = 0.5", "option of Adam"),
        ("step = 0.1", "of SPSA"),
    ],
)
def test_bad_training_settings(symorg, experiment, more, message):
    assert message in symorg("train", experiment(TRAINING + more, *NO_WEIGHTS), code=2).err
