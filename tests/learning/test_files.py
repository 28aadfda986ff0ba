"""Re-uploading, several outputs and validation, from an experiment file."""

import json

import numpy as np
import pytest
from qiskit import QuantumCircuit, qasm3
from qiskit.circuit import ParameterVector

import qiskit_symorg as so
from qiskit_symorg.cli.main import main

X, W = ParameterVector("x", 2), ParameterVector("w", 2)
INPUTS = np.random.default_rng(0).uniform(0, 3, (6, 2))
TARGETS = np.eye(2)[[0, 1, 1, 0, 1, 0]]
HEAD = 'symmetry = "Permutation"\n[trajectory]\nansatz = "model.qasm"\nweights = "start.csv"\n'
TRAINING = (
    '[training]\nobservable = ["ZZ", {IZ = 1, ZI = 1}]\nrate = 0.3\nepochs = 4\ntargets = "train.csv"\n'
)


@pytest.fixture
def symorg(tmp_path, capsys, undrawn):
    (tmp_path / "start.csv").write_text("w[1],w[0]\n0.7,0.4")
    for name, rows in (("train.csv", slice(4)), ("test.csv", slice(4, 6))):
        table = np.column_stack([TARGETS, INPUTS[:, ::-1], TARGETS.argmax(axis=1)])[rows]
        np.savetxt(tmp_path / name, table, delimiter=",", header="a,b,x[1],x[0],target", comments="")

    def run(command, circuit, text, code=0):
        (tmp_path / "model.qasm").write_text(qasm3.dumps(circuit))
        (tmp_path / "experiment.toml").write_text(HEAD + text)
        assert main([command, str(tmp_path), "--json"]) == code
        printed = capsys.readouterr()
        return printed.err if code else json.loads(printed.out)

    return run


def network(inputs=X):
    circuit = QuantumCircuit(2)
    for gate in (circuit.ry, circuit.rzz):
        for qubit, value in enumerate(inputs):
            circuit.rx(value, qubit)
        gate(W[0], [0, 1]) if gate == circuit.ry else gate(W[1], 0, 1)
    return circuit


@pytest.mark.parametrize("columns", ['target_columns = ["a", "b"]', ""])
def test_a_reuploading_classifier(symorg, columns):
    text = f'inputs = "train.csv"\ninput_params = "x"\n{TRAINING}'
    text += f'validation = "test.csv"\nloss = "hinge"\ntangents = 1\n{columns}'
    found = symorg("train", network(), text)
    model = so.Model(network(), ["ZZ", {"IZ": 1, "ZI": 1}], input_params=X)
    options = {"optimizer": so.SGD(0.3), "epochs": 4, "initial": [0.4, 0.7], "loss": "hinge"}
    expected = so.train(model, INPUTS[:4], TARGETS[:4], **options, validation=(INPUTS[4:], TARGETS[4:]))
    assert np.allclose(found["ideal"]["weights"], expected.weights)
    assert found["ideal"]["validation"]["losses"]["value"] == pytest.approx(expected.validation.losses.value)
    assert len(found["ideal"]["lyapunov"]["value"]) == 1
    assert found["equivariance"]["equivariant"]


def test_an_experiment_with_inputs_in_its_ansatz(symorg):
    found = symorg("run", network(), 'inputs = "train.csv"\ninput_params = ["x[0]", "x[1]"]')["ideal"]
    trajectory = so.Trajectory(network(), [0.4, 0.7], inputs=INPUTS[:4], input_params=X)
    assert found["psi"]["value"] == pytest.approx(so.ideal(trajectory, so.Permutation(2)).psi.value)
    assert found["compliance"]["value"] == 1
    assert "no parameter of the circuit" in symorg("run", network(), 'input_params = "y"', code=2)


def test_circuits_as_inputs(symorg, tmp_path):
    circuits = [so.ansatzes.ry_encoder(2).assign_parameters(row) for row in INPUTS[:4]]
    for number, circuit in enumerate(circuits):
        (tmp_path / f"{number}.qasm").write_text(qasm3.dumps(circuit))
    found = symorg("train", network(()), f"inputs = {[f'{number}.qasm' for number in range(4)]}\n{TRAINING}")
    model = so.Model(network(()), ["ZZ", {"IZ": 1, "ZI": 1}])
    expected = so.train(model, circuits, TARGETS[:4], optimizer=so.SGD(0.3), epochs=4, initial=[0.4, 0.7])
    assert np.allclose(found["ideal"]["weights"], expected.weights)
