import tarfile
from pathlib import Path

import numpy as np

import qiskit_symorg as so
from qiskit_symorg.backends.load import aer_noise
from qiskit_symorg.jobs import local_jobs
from tests.released import programs


def test_a_run_of_format_version_1_resumes_without_a_schedule_and_says_so(tmp_path, monkeypatch):
    with tarfile.open(Path(programs.__file__).with_name("version-1.tar.xz")) as archive:
        archive.extractall(tmp_path, filter="data")
    timings, simulate = [], local_jobs.simulate

    def watched(plan, compiled, backend, *arguments):
        timings.append(aer_noise(backend).channels.timing)
        return simulate(plan, compiled, backend, *arguments)

    monkeypatch.setattr(local_jobs, "simulate", watched)
    before = so.Run.open(tmp_path / "pauli").index().populations
    for resume in (lambda folder: so.Run.open(folder).resume(), programs.SIMULATED["pauli"]):
        (tmp_path / "pauli/rounds/0000/job-0000.npz").unlink()
        run = resume(tmp_path / "pauli")
        assert "format version 1" in " ".join(run.compare().notes)
        after = run.index().populations
        assert np.all(abs(after.value - before.value) <= 4 * np.hypot(after.stderr, before.stderr))
    fresh = programs.SIMULATED["pauli"](tmp_path / "fresh")
    assert "format version 1" not in " ".join(fresh.compare().notes)
    assert [timing is None for timing in timings] == [True, True, False]
