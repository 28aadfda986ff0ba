"""Whole experiments through the real client."""

import subprocess
import sys
from pathlib import Path

import numpy as np

import qiskit_symorg as so
from qiskit_symorg.cli.main import main


def test_the_starter_agrees_with_its_ideal(ibm, tmp_path, undrawn):
    assert main(["example", str(tmp_path)]) == 0
    command = [
        "run",
        str(tmp_path / "experiment.toml"),
        "--backend",
        ibm.name,
        "--out",
        str(tmp_path / "run"),
    ]
    assert main([*command, "--yes"], service=ibm.service) == 0
    run = so.Run.open(tmp_path / "run")
    measured, ideal = run.index().psi, so.ideal(run.trajectory, run.symmetry).psi.value
    assert measured.covers(ideal)
    assert measured.high - measured.low < 0.05
    assert len(ibm.jobs) == 1
    assert ibm.token not in (tmp_path / "run/report.html").read_text()


def test_pitfall_random_bases_lost_on_restart(ibm, tmp_path):
    """A new process repeats the request, with no seed: it must find the same hash, job and bases."""
    script = (
        "import sys; from tests.jobs.ibm import server, test_experiment as test;"
        "test.shadows().submit(server.connect(sys.argv[1]).backend(server.NAME), sys.argv[2])"
    )
    subprocess.run(
        [sys.executable, "-c", script, ibm.url, tmp_path], cwd=Path(__file__).parents[3], check=True
    )
    resumed = shadows().run(ibm.backend, tmp_path).index()
    assert len(ibm.jobs) == 1
    assert resumed.psi.value == so.Run.open(tmp_path).index().psi.value
    # The run drew its own seed, so the margin is wide. Wrong bases would leave about a half here.
    np.testing.assert_allclose(resumed.populations.value[:, 1], 1, atol=0.2)


def shadows():
    trajectory = so.Trajectory(
        so.ansatzes.xy(2, 1), np.ones((2, 3)), encoder=so.ansatzes.ry_encoder(2), inputs=[np.pi, 0]
    )
    return so.Experiment(trajectory, so.U1(2), protocol="shadows", shots=2000, settings=200, probes=False)
