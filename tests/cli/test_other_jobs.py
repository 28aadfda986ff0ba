"""Outside data, sweeps, echoes and training."""

import json
import zipfile
from pathlib import Path

import numpy as np
import pytest

from qiskit_symorg import Run

TRAINING = '[training]\nobservable = "IZ"\ntargets = "values.csv"\nrate = 0.5\nepochs = 3\n'
NO_WEIGHTS = ('weights = "values.csv"', "")


def test_pitfall_spare_qubits_in_the_record(symorg, undrawn):
    Path("counts.json").write_text(json.dumps({"00100001": 30, "10100001": 70}))
    result = symorg("import", "counts.json", "--symmetry", "U1", "--qubits", "5,7", "--out", "run", "--json")
    assert "shots=100" in result.err
    assert result.json["device"]["populations"]["value"] == [pytest.approx([0, 0.3, 0.7])]
    assert result.json["ideal"] is None
    for source in (["run"], ["counts.json", "--symmetry", "U1", "--qubits", "5 7"]):
        assert symorg("analyze", *source, "--json").json["device"] == result.json["device"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--symmetry", "U2"], "U2"),
        (["--symmetry", "U1", "--qubits", "3-1"], "rising ranges"),
        (["--symmetry", "U1", "--register", "c"], "--register does not apply"),
    ],
)
def test_a_bad_import_stores_nothing(symorg, options, message):
    Path("counts.json").write_text('{"01": 100}')
    assert message in symorg("import", "counts.json", *options, code=2).err
    assert not Path("runs").exists()


def test_imported_shots_need_no_group_and_can_be_scored_under_any(symorg, undrawn):
    Path("counts.json").write_text(json.dumps({"00": 10, "01": 30, "11": 60}))
    result = symorg("import", "counts.json", "--out", "run", "--json")
    assert "under U1" in result.err
    assert result.json["device"]["populations"]["value"] == [pytest.approx([0.1, 0.3, 0.6])]
    again = symorg("analyze", "run", "--symmetry", "Parity", "--out", "pages", "--json").json
    assert sorted(again["device"]["populations"]["value"][0]) == pytest.approx([0.3, 0.7])
    assert Path("pages/report.html").is_file()
    symorg("import", "counts.json", "--out", "other")
    row = symorg("compare", "run", "other").out.splitlines()[1]
    shown = [float(bound) for bound in row.removeprefix("run").split(" to ")]
    assert shown == pytest.approx(result.json["device"]["psi_bounds"], abs=0.01)


def test_unlike_jobs_in_one_zip_become_separate_runs(symorg, undrawn, shared):
    with zipfile.ZipFile("jobs.zip", "w") as archive:
        for path in (shared / "results").iterdir():
            archive.write(path, path.name)
    assert "several registers" in symorg("import", "jobs.zip", "--out", "all", code=2).err
    assert not Path("all").exists()
    result = symorg("import", "jobs.zip", "--register", "c", "--out", "all", "--json")
    assert len(result.json["runs"]) == 3
    assert "'meas'" in result.err  # The seven-qubit job has a register c too, which was never written.
    assert sorted(Run.open(folder).data.num_qubits for folder in Path("all").iterdir()) == [7, 20, 125]


def test_a_routed_file_runs_only_where_its_starting_order_makes_no_difference(symorg, undrawn):
    Path("routed.qasm").write_text(
        'OPENQASM 2.0; include "qelib1.inc"; qreg q[3]; creg c[2]; sx q[2]; sx q[2]; cz q[1], q[2];'
        "measure q[2] -> c[0]; measure q[1] -> c[1];"
    )
    Path("plain.qasm").write_text('OPENQASM 2.0; include "qelib1.inc"; qreg q[2]; cx q[0], q[1];')

    def run(symmetry, code=0, **files):
        lines = [f'{key} = "{name}.qasm"' for key, name in files.items()]
        Path("job.toml").write_text("\n".join([f'symmetry = "{symmetry}"', "[trajectory]", *lines]))
        return symorg("run", "job.toml", "--shots", 200, "--json", code=code)

    result = run("U1", ansatz="routed").json
    assert result["provenance"]["layout"] == "2, 1"
    assert result["ideal"]["populations"]["value"] == [pytest.approx([0, 1, 0])]
    result = run("U1", ansatz="plain", encoder="routed").json
    assert result["ideal"]["populations"]["value"] == [pytest.approx([0, 0, 1])]
    assert "with an encoder" in run("U1", 2, ansatz="routed", encoder="plain").err
    # Routing may bring the qubits back in order, so that nothing in the measurements shows it.
    Path("ordered.qasm").write_text('OPENQASM 3.0; include "stdgates.inc"; sx $0; cz $0, $1;')
    assert "start and end" in run("U1", 2, ansatz="plain", encoder="ordered").err
    with Path("ordered.qasm").open("a") as file:
        file.write("bit[2] c; c[0] = measure $0; c[1] = measure $1;")
    assert "qubits start," in run("U1", 2, ansatz="ordered", encoder="plain").err
    assert "with this symmetry" in run("Reflection", 2, ansatz="routed").err


def test_the_gaps_of_a_calibration_are_shown(symorg, experiment, unplotted):
    Path("device.csv").write_text(
        "Qubit,T1 (us),T2 (us),Readout error,Single-qubit U2 error rate,CNOT error\n"
        "0,100,80,0.01,0.001,cx0_1: 0.01\n1,,80,0.02,0.001,cx1_0: 0.01\n"
    )
    gap, options = "No T1, taken as the median of the others: qubit 1.", ["--backend", "device.csv"]
    assert gap in symorg("run", experiment(), *options, "--out", "run").err
    assert gap in Path("run/report.html").read_text(encoding="utf-8")
    assert gap in symorg("analyze", "run").err
    assert gap in symorg("sweep", experiment(), *options, "--noise", "1").err


def test_a_plan_names_the_folder_that_the_run_will_use(symorg, experiment):
    folder = symorg("plan", experiment(), "--json").json["folder"]
    assert not Path(folder).exists()
    assert symorg("submit", experiment(), "--json").json["folder"] == folder
    assert symorg("plan", experiment(), "--out", "mine", "--json").json["folder"] == "mine"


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
    quiet, loud = symorg("compare", "noise", "--json").json["runs"]
    assert quiet["provenance"]["shots_per_step"] == 500
    assert quiet["device"]["device_defect"]["high"] < loud["device"]["device_defect"]["low"]
    budget = symorg("sweep", file, "--budget", "--shots", 700, "--json").json
    assert budget["provenance"]["shots_per_step"] == 700
    assert budget["sources"]["two_qubit_gates"]["contribution"]["value"] > 0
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


def test_chaos_of_a_stored_training(symorg, experiment):
    file = experiment(TRAINING, *NO_WEIGHTS)
    weights = symorg("train", file, "--out", "trained", "--json").json["ideal"]["weights"]
    result = symorg("chaos", "trained", "--json").json
    assert result["weights"] == weights
    # Each input is cos|00⟩ + sin|01⟩, and A is the Gram matrix of the squared amplitudes.
    squares = np.sin(np.array([0.5, 1.5, 2.5]) / 2) ** 2
    rows = np.column_stack([1 - squares, squares])
    assert result["encoder_eigenvalues"][0] == pytest.approx(np.linalg.eigvalsh(rows.T @ rows / 3)[-1])
    assert "Action (4.5)" in symorg("chaos", "trained").out


def test_chaos_refuses_a_folder_that_holds_no_training(symorg, experiment):
    symorg("run", experiment(), "--out", "measured")
    assert "training" in symorg("chaos", "measured", code=2).err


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


def test_a_training_is_scored_as_its_file_says(symorg, experiment):
    file = experiment(TRAINING + "[scoring]\nw_h = 1\nw_d = 0\nw_m = 0", *NO_WEIGHTS)
    last = symorg("train", file, "--out", "run", "--json").json["index"][-1]["ideal"]
    assert last["psi"]["value"] == pytest.approx(last["sector_entropy"]["value"])
    again = symorg("analyze", "run", "--w-h", 0, "--w-d", 0, "--w-m", 1, "--json").json["index"][-1]["ideal"]
    assert again["psi"]["value"] == pytest.approx(last["metastability"]["value"])


def test_settings_that_take_no_part_are_named(symorg, experiment):
    told = symorg("train", experiment("probes = false\n" + TRAINING, *NO_WEIGHTS), "--shots", 50).err
    assert "not used in a training: probes." in told
    assert "no backend: shots." in told
    echo = '[echo]\nbutterfly = "X0"\n'
    assert "in an echo: gamma." in symorg("plan", experiment(echo + "[scoring]\ngamma = 1")).err
    assert not symorg("plan", experiment('protocol = "auto"\n' + echo)).err


def test_a_training_that_stopped_early_is_not_called_complete(symorg, experiment):
    symorg("train", experiment(TRAINING.replace("0.5", "1e12"), *NO_WEIGHTS), "--out", "early", code=2)
    assert "epoch 0 of 3" in symorg("status", "early").out
    assert not symorg("status", "early", "--json").json["complete"]
    symorg("train", experiment(TRAINING, *NO_WEIGHTS), "--out", "whole")
    assert symorg("status", "whole", "--json").json["complete"]


def test_a_folder_of_mixed_runs_compares_its_experiments(symorg, experiment):
    for name in "ab":
        symorg("submit", experiment(), "--out", f"all/{name}")
    symorg("submit", experiment('[echo]\nbutterfly = "X0"'), "--out", "all/c")
    result = symorg("compare", "all", "all/a", "--json")
    assert [run["name"] for run in result.json["runs"]] == ["a", "b"]
    assert "c (echo)" in result.err
    assert "symorg analyze" in symorg("compare", "all/a", "all/c", code=2).err
    assert f"such as {Path('all/a')}" in symorg("analyze", "all", code=2).err


def test_some_qubits_of_imported_shots_can_be_scored(symorg, undrawn):
    Path("counts.json").write_text(json.dumps({"00": 10, "01": 30, "11": 60}))
    symorg("import", "counts.json", "--out", "run")
    device = symorg("analyze", "run", "--qubits", 1, "--json").json["device"]
    assert device["populations"]["value"] == [pytest.approx([0.4, 0.6])]


def test_a_file_of_the_wrong_kind_is_called_so(symorg, experiment):
    assert "is a file. Give the run folder" in symorg("status", experiment(), code=2).err
    assert "no file of shots" in symorg("analyze", experiment(), code=2).err
    assert "Save it as CSV" in symorg("plan", experiment("", "values.csv", "values.xlsx"), code=2).err
    assert "name of a file" in symorg("plan", experiment("", '"values.csv"', "[0.3]"), code=2).err
    assert "--seed holds '1-5'" in symorg("sweep", experiment(), "--seed", "1-5", code=2).err
