import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from qiskit import qasm3

import qiskit_symorg as so


def test_help_loads_nothing_heavy():
    program = (
        "import sys; from qiskit_symorg.cli.main import main; main(['--help']); main(['run', '--help']);"
        "print({'qiskit', 'qiskit_ibm_runtime', 'matplotlib', 'numba', 'numpy'} & set(sys.modules))"
    )
    out = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout
    assert "example" in out
    assert out.endswith("set()\n")


def test_the_starter_runs_on_a_snapshot(symorg):
    symorg("example", "demo")
    result = symorg("run", "demo/experiment.toml", "--json").json
    weights, inputs = (
        np.loadtxt(f"demo/{name}.csv", delimiter=",", skiprows=1) for name in ("weights", "inputs")
    )
    trajectory = so.Trajectory(so.ansatzes.xy(4), weights, encoder=so.ansatzes.ry_encoder(4), inputs=inputs)
    assert result["ideal"]["psi"]["value"] == pytest.approx(so.ideal(trajectory, so.U1(4)).psi.value)
    assert 0.25 < result["device"]["psi_device"]["high"] < result["ideal"]["psi"]["value"]
    assert "fake_torino (simulated)" in Path(result["report"]).read_text(encoding="utf-8")


def test_example_never_overwrites(symorg):
    Path("weights.csv").write_text("mine")
    assert "weights.csv" in symorg("example", ".", code=2).err
    assert [(path.name, path.read_text()) for path in Path().iterdir()] == [("weights.csv", "mine")]


def test_pitfall_parameters_renamed_by_export(symorg, undrawn):
    ansatz = so.ansatzes.xy(2, layers=3, breaking=True)
    weights = np.random.default_rng(1).normal(size=(2, ansatz.num_parameters))
    Path("a.qasm").write_text(qasm3.dumps(ansatz))
    np.save("w.npy", weights)
    Path("e.toml").write_text('symmetry = "u(1)"\n[trajectory]\nansatz = "a.qasm"\nweights = "w.npy"')
    found = symorg("run", "e.toml", "--shots", 300, "--json").json["ideal"]
    expected = so.ideal(so.Trajectory(ansatz, weights), so.U1(2))
    assert found["psi"]["value"] == pytest.approx(expected.psi.value)
    assert found["defect"]["value"] == pytest.approx(expected.defect.value)


def test_repeating_a_command_resumes_and_a_change_starts_anew(symorg, experiment, unplotted):
    first = symorg("run", experiment(), "--json").json
    again = symorg("run", experiment('protocol = "auto"', "U1", "u(1)"), "--json")
    assert "Resuming" in again.err
    for later in (
        again,
        symorg("run", first["folder"], "--json"),
        symorg("analyze", first["folder"], "--json"),
    ):
        assert later.json["device"] == first["device"]
    other = symorg("run", experiment(), "--shots", 700, "--json").json
    assert other["folder"] != first["folder"]
    assert other["provenance"]["shots_per_step"] == 700
    assert "shots" in symorg("run", experiment(), "--shots", 700, "--out", first["folder"], code=2).err
    assert "--seed" in symorg("run", first["folder"], "--seed", 1, code=2).err


def test_analyze_and_compare(symorg, experiment):
    file = experiment('seed = 1\n[device]\nbackend = "noise.toml"')
    (file.parent / "noise.toml").write_text("depolarizing = 0.1\nreadout = 0.1")
    noisy = symorg("run", file, "--out", "noisy", "--json").json["device"]
    symorg("run", file, "--out", "clean", "--backend", "aer")
    page = Path("noisy/report.html").read_bytes()
    raw = symorg("analyze", "noisy", "--no-mitigate", "--json").json["device"]
    assert raw["leakage"]["value"] > noisy["leakage"]["value"] + 0.05
    entropy = symorg("analyze", "noisy", "--w-h", 1, "--w-d", 0, "--w-m", 0, "--json").json["device"]
    assert entropy["psi"]["value"] == pytest.approx(noisy["sector_entropy"]["value"])
    assert Path("noisy/report.html").read_bytes() == page
    assert (
        "clean has the highest Ψ_device" in symorg("compare", "noisy", "clean", "--report", "both.html").out
    )
    assert "noisy" in Path("both.html").read_text(encoding="utf-8")
    symorg("analyze", "noisy", "--report", "both.html/inside.html", code=1)


def test_plan_sends_and_stores_nothing(symorg, experiment):
    file = experiment("probes = false\ncalibration = false")
    assert symorg("plan", file, "--shots", 900, "--json").json["executions"] == pytest.approx(2700, rel=0.02)
    coarse, fine = (symorg("plan", file, "--stderr", goal, "--json").json["shots"] for goal in (0.01, 0.002))
    assert fine > 8 * coarse
    assert not (file.parent / "runs").exists()


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ('"U1 * Reflection"', so.U1(2) * so.Reflection(2)),
        ('["u1", {group = "Parity", qubits = [0]}]', so.U1(2) * so.Parity(2, qubits=[0])),
        ("{generators = [{XI = 1, IX = 1}]}", so.Symmetry.from_generators([{"XI": 1, "IX": 1}])),
    ],
)
def test_ways_to_name_a_symmetry(symorg, experiment, written, expected):
    result = symorg("run", experiment("[scoring]\ngamma = 1", '"U1"', written), "--json").json
    assert result["ideal"]["symmetry"] == repr(expected)
    assert result["ideal"]["scoring"]["gamma"] == 1


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (("", "shots", "shot"), "Did you mean 'shots'?"),
        (("", "[measurement]", "[measurment]"), "Did you mean 'measurement'?"),
        (('backend = "aer"',), "belongs under [device]"),
        (("", '"U1"', '"U2"'), "Did you mean"),
        (("", 'symmetry = "U1"', ""), "symmetry is missing"),
        (("", "600", "true"), "measurement.shots is True"),
        (("", "600", "0"), "shots must be"),
        (('protocol = "shadow."',), "Did you mean 'shadows'?"),
        (("", 'ansatz = "ansatz.qasm"', ""), "ansatz is missing"),
        (("", "encoder.qasm", "absent.qasm"), "absent.qasm does not exist"),
        (("", "encoder.qasm", "~$encoder.qasm"), "~$encoder.qasm does not exist"),
        (("", 'encoder = "encoder.qasm"', ""), "inputs but no encoder"),
        (('[device]\nbackend = "torino"',), "not known"),
        (('[echo]\nbutterfly = "X0"\n[sweep]\ndepth = [1]',), "both [echo] and [sweep]"),
    ],
)
def test_bad_input_exits_2_before_any_work(symorg, experiment, change, message):
    file = experiment(*change)
    result = symorg("run", file, code=2)
    assert message in result.err
    assert not result.out
    assert not (file.parent / "runs").exists()


@pytest.mark.parametrize(
    "command", ["run", "plan", "status", "collect", "cancel", "analyze", "compare", "nonsense"]
)
def test_a_missing_path_or_command_exits_2(symorg, command):
    assert "Error" in symorg(command, "absent", code=2).err


def test_a_title_cannot_steer_the_terminal(symorg, experiment):
    file = experiment("", "symmetry", 'title = "\\u001b[2J [bold]$x$ Ψ"\nsymmetry')
    assert symorg("run", file).out.startswith("\\x1b[2J [bold]$x$ Ψ\n")


def test_the_script_prints_in_an_ascii_terminal(experiment):
    script = Path(sys.executable).with_name("symorg")
    environment = os.environ | {"PYTHONIOENCODING": "ascii"}
    out = subprocess.run(
        [script, "run", experiment()], capture_output=True, env=environment, check=True
    ).stdout
    assert b"Psi_device" in out


@pytest.mark.parametrize(
    ("name", "conserves"),
    [
        ("basis_trotter_n4", True),
        ("variational_n4", True),
        ("qnn_indep_qiskit_4", False),
        ("ising_n10", False),
    ],
)
def test_published_circuits_run_with_only_an_ansatz(symorg, undrawn, shared, name, conserves):
    Path("e.toml").write_text(f"symmetry = 'U1'\n[trajectory]\nansatz = '{shared}/circuits/{name}.qasm'")
    result = symorg("run", "e.toml", "--seed", 1, "--json").json
    assert (result["device"]["compliance"]["value"] == 1) == conserves


def test_the_broken_published_circuit_names_its_line(symorg, shared):
    Path("e.toml").write_text(
        f"symmetry = 'U1'\n[trajectory]\nansatz = '{shared}/circuits/vqe_uccsd_n4.qasm'"
    )
    assert "line 225" in symorg("run", "e.toml", code=2).err


def test_the_compliance_comes_from_the_file_or_from_an_option(symorg, experiment):
    file = experiment('[scoring]\ncompliance = "size-free"')
    assert symorg("run", file, "--out", "A", "--json").json["device"]["scoring"]["compliance"] == "size-free"
    for command in ("analyze", "compare"):
        again = symorg(command, "A", "--compliance", "paper", "--json").json
        assert again["device"]["scoring"]["compliance"] == "paper"
    assert "size-free" in symorg("analyze", "A", "--compliance", "sizefree", code=2).err


def test_tiles_come_from_the_file_or_the_option(symorg, experiment):
    file = experiment('seed = 1\n[device]\nbackend = "fake_guadalupe"\ntiles = "auto"')
    assert symorg("plan", file, "--json").json["tiles"] > 2
    assert symorg("plan", file, "--tiles", "1", "--json").json["tiles"] == 1
    assert "room was found" in symorg("run", file, "--tiles", "9", code=2).err
    ran = symorg("run", file, "--tiles", "2", "--out", "run")
    assert "the mean of 2 tiles" in ran.out
    assert len(symorg("analyze", "run", "--json").json["tiles"]["ranking"]) == 2
    assert "Regions of the chip" in Path("run/report.html").read_text()
