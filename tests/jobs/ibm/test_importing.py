"""Results of this toolkit's jobs, downloaded by hand."""

import json
import zipfile

import pytest

from qiskit_symorg.core.errors import InputError
from qiskit_symorg.jobs.acquisition import Acquisition
from qiskit_symorg.jobs.ibm.importing import import_jobs
from qiskit_symorg.readers.ibm_results import downloads_to_data, read_downloads
from tests.jobs.ibm.plans import TASK, THREE_JOBS, assert_known, begin


@pytest.fixture
def downloads(ibm, tmp_path):
    begin(ibm.backend, tmp_path / "runs/first").submit(THREE_JOBS)
    with zipfile.ZipFile(tmp_path / "workloads.zip", "w") as archive:
        for job in reversed(ibm.jobs):
            ibm.finish(job)
            archive.writestr(f"job-{job.id}-result.json", job.result)
            archive.writestr(f"job-{job.id}-info.json", json.dumps(job.info()))
    return read_downloads([tmp_path / "workloads.zip"])


def test_downloads_find_their_run_without_an_account(downloads, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    folder = import_jobs(downloads[1:2])
    assert folder == tmp_path / "runs/first"
    assert Acquisition.open(folder).shots()["main"].counts.sum() == 20
    run = Acquisition.open(import_jobs(downloads, folder))
    assert run.status().complete
    assert_known(run.shots()["main"], TASK)


def test_they_go_nowhere_else(downloads, ibm, tmp_path, monkeypatch):
    begin(ibm.backend, tmp_path / "other")
    with pytest.raises(InputError, match="holds another"):
        import_jobs(downloads, tmp_path / "other")
    monkeypatch.chdir(tmp_path / "other")
    with pytest.raises(InputError, match="Give that folder"):
        import_jobs(downloads)
    with pytest.raises(InputError, match="many bases"):
        downloads_to_data(downloads)
