"""Run folders of every kind, as version 0.1.0 stored them, must open whole. Never make the archive again.

`programs.py` made them; the IBM ones came from the loopback server. `figures.json` has what that version
found in each, and `ibm-unfinished-jobs.json` the three jobs that the server then held.
"""

import json
import tarfile
from pathlib import Path

import numpy as np
import pytest

import qiskit_symorg as so
from tests.released import programs


@pytest.fixture
def stored(tmp_path):
    with tarfile.open(Path(__file__).with_name("version-1.tar.xz")) as archive:
        archive.extractall(tmp_path, filter="data")
    return tmp_path


def arrays_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*.npz") if path.name != "history.npz"}


def found_in(run, name):
    if isinstance(run, so.Run):
        return getattr(run.index(), name).value
    if isinstance(run, so.EchoRun):
        return run.otoc().value
    return run.device(name).value if isinstance(run, so.Sweep) else run.weights


def assert_as_released(run, stored, kind):
    """Estimators may improve, but the same shots stay within the interval that they were given."""
    for name, released in json.loads((stored / "figures.json").read_text())[kind].items():
        if released is not None:
            assert np.all(so.Estimate(**released).covers(found_in(run, name))), name


def opened(folder):
    opener = so.Echo if "echo" in folder.name else so.Training if "training" in folder.name else so.Run
    return opener.open(folder)


@pytest.mark.parametrize("kind", [kind for kind in programs.SIMULATED | programs.ON_IBM if kind != "sweep"])
def test_it_opens_unchanged_with_its_figures(stored, kind):
    before = {path: path.read_bytes() for path in stored.rglob("*") if path.is_file()}
    assert_as_released(opened(stored / kind), stored, kind)
    assert {path: path.read_bytes() for path in stored.rglob("*") if path.is_file()} == before


@pytest.mark.parametrize("kind", programs.SIMULATED)
def test_its_program_resumes_it_and_simulates_nothing(stored, kind):
    before = arrays_in(stored)
    assert_as_released(programs.SIMULATED[kind](stored / kind), stored, kind)
    assert arrays_in(stored) == before


@pytest.mark.parametrize("kind", programs.ON_IBM)
def test_its_program_resumes_it_and_sends_nothing(stored, kind, ibm):
    assert_as_released(programs.ON_IBM[kind](stored / kind, ibm.backend), stored, kind)
    assert not ibm.jobs


@pytest.mark.parametrize("kind", ["exact-training", "measured-training"])
def test_a_training_keeps_its_measured_checkpoints(stored, kind):
    checkpoints = so.Training.open(stored / kind).measured_index()
    assert len(checkpoints) == 2
    for checkpoint in checkpoints:
        assert checkpoint.device.psi.value == pytest.approx(checkpoint.ideal.psi.value, abs=0.1)


def test_an_unfinished_run_collects_its_queued_job_and_sends_only_the_failed_one(stored, ibm):
    from tests.jobs.ibm.server import ServerJob

    requests = json.loads((stored / "ibm-unfinished-jobs.json").read_text())
    ibm.jobs += [ServerJob(f"job{number:03}", request) for number, request in enumerate(requests)]
    ibm.failing.add(1)
    for job in ibm.jobs[:2]:
        ibm.finish(job)
    run = so.Run.open(stored / "ibm-unfinished", ibm.service).resume().collect()
    assert run.status().counts == {"done": 3}
    assert len(ibm.jobs) == 4
    comparison = run.compare()
    # The server has no noise, and 0.05 is five standard errors of a population.
    np.testing.assert_allclose(
        comparison.device.populations.value, comparison.ideal.populations.value, atol=0.05
    )
    assert comparison.device.raw_leakage.value == 0
