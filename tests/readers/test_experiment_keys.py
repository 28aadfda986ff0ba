"""The keys of an experiment file, and the files that they name, as people type and save them."""

import json
from pathlib import Path

import numpy as np
import pytest
from qiskit import QuantumCircuit, qasm3
from qiskit.circuit import ParameterVector

import qiskit_symorg as so
from qiskit_symorg.cli.main import main
from qiskit_symorg.cli.request import FileRequest

TRAJECTORY = '[trajectory]\nansatz = "a.qasm"\ninputs = "all.csv"\ninput_params = "t[1]"\n'
WEIGHTS = 'weights = "all.csv"\n'
TRAINING = '[training]\nobservable = "IZ"\ntargets = "all.csv"\n'
INPUTS, TARGETS = [[0.2], [0.9]], [0.5, -0.5]
CIRCUIT, ANGLES = QuantumCircuit(2), ParameterVector("t", 2)
CIRCUIT.rx(ANGLES[1], 0)
CIRCUIT.rx(ANGLES[0], 0)


@pytest.fixture
def read(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("matplotlib.figure.Figure.savefig", lambda *_, **__: None)
    Path("a.qasm").write_text(qasm3.dumps(CIRCUIT))
    Path("all.csv").write_text("t[0],t[1],target\n0.1,0.2,0.5\n0.7,0.9,-0.5\n")

    def request(text):
        Path("job.toml").write_text(text)
        return FileRequest(Path("job.toml"))

    return request


@pytest.fixture
def result(capsys):
    def call(*arguments):
        code, (out, err) = main([*arguments, "--json"]), capsys.readouterr()
        return json.loads(out) if code == 0 else err

    return call


def test_one_entry_needs_no_list_and_words_no_exact_spelling(read):
    more = '[device]\ntiles = "2"\n[scoring]\ncompliance = "Size-Free"\n[sweep]\nbackend = "aer"\n'
    request = read("symmetry = {permutations = [1, 0]}\n" + TRAJECTORY + WEIGHTS + more)
    assert request.experiment.symmetry == so.Symmetry.from_permutations([[1, 0]])
    assert (request.execution.tiles, request.experiment.scoring.compliance) == (2, "size-free")
    assert request.spec.sweep.backend == ["aer"]


def test_a_unitary_may_be_a_matrix_in_a_file(read):
    np.save("flip.npy", np.eye(4)[::-1])
    assert read('symmetry = {unitaries = "flip.npy"}\n' + TRAJECTORY).symmetry(
        2
    ) == so.Symmetry.from_unitaries("XX")
    with pytest.raises(so.InputError, match=r"unitaries\[0\] has free parameters, such as t\[0\]"):
        read('symmetry = {unitaries = "a.qasm"}\n' + TRAJECTORY).symmetry(2)


def test_one_table_serves_the_weights_and_inputs_of_one_vector(read):
    trajectory = read(TRAJECTORY + WEIGHTS).trajectory
    assert trajectory.weights.tolist() == [[0.1], [0.7]] and trajectory.inputs.tolist() == INPUTS


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ('[measurement]\nsubsystem = "0-1"', r"subsystem is '0-1'.*\[square brackets\]"),
        (TRAINING + "epochs = 1", r"in \[training\]: rate is missing"),
        (TRAINING + 'rate = 1\nepochs = 1\ntarget_columns = ["target", "target"]', "a column twice"),
    ],
)
def test_a_mistyped_key_is_named(read, more, message):
    with pytest.raises(so.InputError, match=message):
        read(TRAJECTORY + more)


def test_a_subsystem_is_refused_where_a_file_has_lost_the_order_of_its_qubits(read):
    routed = "OPENQASM 3.0; bit[2] c; x $1; cx $1, $0; x $1;"
    text = 'symmetry = "U1"\n[trajectory]\nansatz = "a.qasm"\n[measurement]\nsubsystem = [0]'
    Path("a.qasm").write_text(routed)
    with pytest.raises(so.InputError, match="matters with a subsystem or windows"):
        _ = read(text).experiment
    Path("a.qasm").write_text(routed + "c[0] = measure $1; c[1] = measure $0;")
    assert read(text).experiment.ideal.populations.value.tolist() == [[1, 0]]


def test_a_history_is_read_from_a_table(read, result):
    model = so.Model(CIRCUIT, "IZ", input_params="t[1]", bias=True)
    training = so.train(model, INPUTS, TARGETS, optimizer=so.SGD(0.3), epochs=4, seed=1)
    rows = [f"{epoch};{bias!r};{weight!r}" for epoch, (weight, bias) in enumerate(training.weights.tolist())]
    Path("path.csv").write_text("\r\n".join(["Epoch;Bias;t[0]", *rows]).replace(".", ","))
    text = TRAJECTORY + TRAINING + 'bias = true\nhistory = "path.csv"\n'
    read(text)
    assert result("train", "job.toml")["ideal"]["batch_losses"] == pytest.approx(training.batch_losses)
    assert "Leave out the backend" in result("train", "job.toml", "--backend", "aer")
    read(text + "rate = 0.3\nbatch = 1")
    assert "which samples each batch held" in result("train", "job.toml")


def test_a_calibration_gives_one_result_however_it_is_written_and_keeps_the_stored_symmetry(read, result):
    Path("counts.json").write_text('{"ZZ": {"00": 485, "01": 27, "10": 28, "11": 460}}')
    result("import", "counts.json", "--symmetry", "Parity", "--out", "run")

    def calibrated(text, name="readout.json"):
        Path(name).write_text(text)
        return result("analyze", "run", "--calibration", name)

    clean = calibrated('{"00": {"00": 970, "01": 15, "10": 15}, "11": {"11": 920, "01": 40, "10": 40}}')
    assert np.shape(clean["device"]["populations"]["value"]) == (1, 2)
    other = calibrated('[{"0x1": 15, "00": "970", "10": 15}, {"11": 920, "0x1": 40, "10": 40}]')
    assert other["device"] == clean["device"]
    for text, name in [("null", "a.json"), ('{"00": 970}', "a.json"), ("Qubit,T1\n0,90", "ibm.csv")]:
        assert f"{name} holds no counts of prepared states" in calibrated(text, name)
