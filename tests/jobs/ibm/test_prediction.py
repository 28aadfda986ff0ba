"""A prediction for a device behind the real client."""

import pytest

import qiskit_symorg as so


def test_a_device_is_predicted_without_a_job_and_its_run_without_an_account(ibm, tmp_path):
    trajectory = so.Trajectory(so.ansatzes.xy(2, 1), [0.3, 0.2, 0.1])
    experiment = so.Experiment(trajectory, so.U1(2), protocol="populations", shots=512, seed=1)
    backend = ibm.service.backend(ibm.name)
    before = experiment.predict(backend).device.breaking.value
    assert before > 0 and not ibm.jobs

    experiment.run(backend, tmp_path / "run")
    assert so.open_run(tmp_path / "run").predict().device.breaking.value == pytest.approx(before)
