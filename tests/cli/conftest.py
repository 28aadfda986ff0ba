import json
from types import SimpleNamespace

import pytest

from qiskit_symorg.cli.main import main

ANSATZ = """OPENQASM 3.0;
include "stdgates.inc";
input float[64] w;
qubit[2] q;
cx q[0], q[1];
crx(w) q[1], q[0];
cx q[0], q[1];
"""

ENCODER = """OPENQASM 3.0;
include "stdgates.inc";
input float[64] a;
qubit[2] q;
ry(a) q[0];
"""

EXPERIMENT = """symmetry = "U1"
[trajectory]
ansatz = "ansatz.qasm"
weights = "values.csv"
encoder = "encoder.qasm"
inputs = "values.csv"
[measurement]
shots = 600
"""


@pytest.fixture
def symorg(capsys, tmp_path, monkeypatch):
    """Run a command in an empty folder, and check its exit code."""
    monkeypatch.chdir(tmp_path)

    def call(*argv, code=0, service=None):
        found = main(argv, service)
        out, err = capsys.readouterr()
        assert found == code, err
        return SimpleNamespace(out=out, err=err, json=json.loads(out) if "--json" in argv and out else None)

    return call


@pytest.fixture
def experiment(tmp_path, undrawn):
    """Write a two-qubit experiment that keeps the charge, with changes to its file, and return its path."""
    folder = tmp_path / "my job"
    folder.mkdir()
    (folder / "ansatz.qasm").write_text(ANSATZ)
    (folder / "encoder.qasm").write_text(ENCODER)
    (folder / "values.csv").write_text("w,a,target\n0.3,0.5,0.9\n1.1,1.5,0.2\n2.0,2.5,-0.3\n")

    def write(more="", old="", new=""):
        (folder / "job.toml").write_text(EXPERIMENT.replace(old, new) + more, encoding="utf-8")
        return folder / "job.toml"

    return write
