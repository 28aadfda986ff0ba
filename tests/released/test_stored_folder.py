"""A folder of format version 1 must keep opening. Never regenerate it to make this pass.

It came from the loopback server, without noise, in two jobs; its calibration files are left out.
"""

import shutil
from pathlib import Path

import numpy as np
import pytest

import qiskit_symorg as so

STORED = Path(__file__).parent / "run-version-1"


def stored_experiment():
    ansatz, encoder = so.ansatzes.xy(2, layers=1), so.ansatzes.ry_encoder(2)
    weights = [[0.3, 0.1, 0.2], [0.9, 0.4, 0.5], [1.5, 0.7, 0.8]]
    trajectory = so.Trajectory(ansatz, weights, encoder=encoder, inputs=[[0.4, 0.2], [2.0, 0.5], [2.6, 1.9]])
    return so.Experiment(trajectory, so.U1(2), protocol="pauli", shots=3000, seed=1, title="Stored")


def test_it_opens_without_an_account_and_agrees_with_its_ideal():
    files = sorted(STORED.rglob("*"))
    run, experiment = so.Run.open(STORED), stored_experiment()
    assert run.status().counts == {"done": 2}
    assert (run.title, run.symmetry, run.data.num_steps) == ("Stored", so.U1(2), 3)
    comparison, ideal = run.compare(), so.ideal(experiment.trajectory, experiment.symmetry)
    assert comparison.ideal.psi.value == pytest.approx(ideal.psi.value)
    for name in ("psi", "psi_device"):
        assert getattr(comparison.device, name).value == pytest.approx(ideal.psi.value, abs=0.03)
    np.testing.assert_allclose(comparison.device.populations.value, ideal.populations.value, atol=0.05)
    assert sorted(STORED.rglob("*")) == files


def test_its_request_still_resumes_and_sends_nothing(ibm, tmp_path):
    folder = shutil.copytree(STORED, tmp_path / "run")
    assert stored_experiment().run(ibm.backend, folder).status().complete
    assert not ibm.jobs
