"""Whatever goes wrong, every shot arrives once and no second job is left to run."""

import copy
import json
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from qiskit_symorg.core.errors import InputError, RunError
from qiskit_symorg.core.plan import Plan
from qiskit_symorg.jobs.acquisition import Acquisition
from tests.jobs.ibm.plans import TASK, THREE_JOBS, assert_known, begin, known_task


def assert_ran_once(ibm, run, jobs=3):
    assert run.complete
    assert_known(run.shots()["main"], TASK)
    assert [job.state for job in ibm.live_jobs] == ["Completed"] * jobs


@pytest.mark.parametrize(
    ("faults", "made"),
    [(["502"], 4), (["502"] * 6, 8), ([None, "drop"], 3), ([429, None, 429, 429], 3), ([500] * 6, 3)],
    ids=["502 after acceptance", "502 on every retry", "dropped", "429", "500 before acceptance"],
)
def test_a_faulty_submission_leaves_one_job(ibm, tmp_path, faults, made):
    ibm.faults, ibm.hold = list(faults), True
    run = begin(ibm.backend, tmp_path)
    run.submit(THREE_JOBS)
    assert (len(ibm.jobs), len(ibm.live_jobs)) == (made, 3)
    ibm.hold = False
    run.collect()
    assert_ran_once(ibm, run)


@pytest.mark.parametrize("faults", [[None] + [429] * 5, [None, 403]], ids=["lasting 429", "forbidden"])
def test_a_refusal_is_reported_and_the_run_resumes(ibm, tmp_path, faults):
    ibm.faults = list(faults)
    with pytest.raises(RunError, match=f"Could not send a job.*{faults[-1]}.*Nothing is lost"):
        begin(ibm.backend, tmp_path).submit(THREE_JOBS)
    assert Acquisition.open(tmp_path, ibm.service).collect().counts["done"] == 1
    run = Acquisition.open(tmp_path, ibm.service)
    run.submit()
    run.collect()
    assert_ran_once(ibm, run)


def test_a_copy_that_is_listed_late_is_still_cancelled(ibm, tmp_path):
    ibm.hold = True
    run = begin(ibm.backend, tmp_path)
    run.submit(THREE_JOBS)
    ibm.jobs.append(copy.copy(ibm.jobs[0]))
    ibm.jobs[-1].id = "late"
    assert run.status().counts == {"queued": 3}
    assert ibm.jobs[-1].state == "Cancelled"


def test_the_copy_that_has_already_run_is_the_one_kept(ibm, tmp_path):
    ibm.faults, ibm.hold = ["502"], True
    ibm.after_request = lambda *_: len(ibm.jobs) == 2 and not ibm.jobs[0].result and ibm.finish(ibm.jobs[0])
    run = begin(ibm.backend, tmp_path)
    run.submit(THREE_JOBS)
    assert [job.state for job in ibm.jobs[:2]] == ["Completed", "Cancelled"]
    assert run.status().jobs[0] == {"id": "job000", "state": "done"}


def test_pitfall_one_failed_job_hides_the_others(ibm, tmp_path):
    ibm.failing = {1}
    with pytest.raises(RunError, match="Hardware fault"):
        begin(ibm.backend, tmp_path).measure(THREE_JOBS)
    offline = Acquisition.open(tmp_path)
    assert not offline.complete
    assert offline.status().counts == {"done": 2, "failed": 1}
    assert offline.shots()["main"].counts.sum() == 40
    assert_known(offline.shots()["main"], TASK, complete=False)

    run = begin(ibm.backend, tmp_path)
    run.measure(THREE_JOBS)
    assert len(ibm.jobs) == 4
    assert_ran_once(ibm, run)


def test_a_job_cancelled_on_the_platform_is_sent_again_alone(ibm, tmp_path):
    run = begin(ibm.backend, tmp_path)
    run.submit(THREE_JOBS)
    ibm.jobs[2].state = "Cancelled"
    status = run.collect()
    assert (status.counts, len(ibm.jobs)) == ({"done": 2, "cancelled": 1}, 3)
    assert 2 < status.seconds_to_send < 3
    run.measure(THREE_JOBS)
    assert_ran_once(ibm, run)


def test_cancelling_keeps_what_has_finished(ibm, tmp_path):
    ibm.hold = True
    begin(ibm.backend, tmp_path).submit(THREE_JOBS)
    ibm.finish(ibm.jobs[1])
    run = Acquisition.open(tmp_path, ibm.service)
    assert run.cancel().counts == {"done": 1, "cancelled": 2}
    assert len(ibm.live_jobs) == 1
    ibm.hold = False
    run.measure(THREE_JOBS)
    assert_ran_once(ibm, run)


def test_pitfall_job_limits(ibm, tmp_path):
    task = known_task(qubits=7, rows=1, settings=81, shots=100)
    ibm.hold = True
    run = begin(ibm.backend, tmp_path, max_job_executions=2000)
    run.submit(Plan((task,)))
    sizes = [job.program.shots * sum(item.size() for item in job.program.items) for job in ibm.jobs]
    assert (len(sizes), sum(sizes)) == (5, 8100)
    assert max(sizes) <= 2000
    for done, job in enumerate(reversed(ibm.jobs), start=1):
        ibm.finish(job)
        assert run.collect(wait=False).counts["done"] == done
    assert_known(run.shots()["main"], task)


def test_a_crash_at_any_point_resumes(ibm, tmp_path, monkeypatch):
    """The folder and the server are copied around every write and request, as a kill would leave them."""
    folder, crashes = tmp_path / "run", {}

    def snapshot(*_):
        files = {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}
        # Rewriting a manifest with the same content is not a new point.
        key = (
            sorted(item for item in files.items() if "json.partial" not in item[0].name),
            [job.state for job in ibm.jobs],
        )
        crashes.setdefault(repr(key), (files, list(map(copy.copy, ibm.jobs))))

    replace = Path.replace
    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", lambda *paths: (snapshot(), replace(*paths), snapshot()))
        patch.setattr(ibm, "after_request", snapshot)
        ibm.faults = [None, "502"]
        begin(ibm.backend, folder, max_job_executions=30).measure(THREE_JOBS)

    assert len(crashes) > 25
    for files, jobs in crashes.values():
        shutil.rmtree(folder)
        for name, content in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(content)
        ibm.jobs = jobs
        run = begin(ibm.backend, folder, max_job_executions=30)
        run.measure(THREE_JOBS)
        assert_ran_once(ibm, run, jobs=2)


def test_a_killed_process_frees_the_folder_and_its_job_is_found(ibm, tmp_path):
    script = (
        "import sys; from tests.jobs.ibm import plans, server;"
        "plans.begin(server.connect(sys.argv[1]).backend(server.NAME), sys.argv[2]).submit(plans.THREE_JOBS)"
    )
    ibm.hold = True
    ibm.after_request = lambda *_: len(ibm.jobs) == 2 and process.kill()
    with subprocess.Popen(
        [sys.executable, "-c", script, ibm.url, tmp_path], cwd=Path(__file__).parents[3]
    ) as process:
        assert process.wait(timeout=120) != 0
    states = [job["state"] for job in json.loads((tmp_path / "manifest.json").read_text())["round"]["jobs"]]
    assert states == ["queued", "sending", "unsent"]
    ibm.hold, ibm.after_request = False, lambda *_: None
    run = begin(ibm.backend, tmp_path)
    run.measure(THREE_JOBS)
    assert len(ibm.jobs) == 3
    assert_ran_once(ibm, run)


def test_two_submitters_at_once_send_each_job_once(ibm, tmp_path):
    backend, seeds = ibm.backend, []

    def work():
        run = begin(backend, tmp_path)
        run.measure(THREE_JOBS)
        seeds.append(run.seed)

    threads = [threading.Thread(target=work) for _ in range(2)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert seeds[0] == seeds[1]
    assert len(ibm.jobs) == 3
    assert_ran_once(ibm, Acquisition.open(tmp_path))


def test_a_full_disk_loses_nothing(ibm, tmp_path, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    run = begin(ibm.backend, tmp_path)
    for step in (lambda: run.submit(THREE_JOBS), run.collect):
        sent = len(ibm.jobs)
        with monkeypatch.context() as patch:
            patch.setattr("os.fsync", full)
            with pytest.raises(RunError, match=r"No space left on device.*Free some space"):
                step()
        assert len(ibm.jobs) == sent
        step()
    assert_ran_once(ibm, run)


def test_damaged_shots_are_named_and_fetched_again(ibm, tmp_path):
    begin(ibm.backend, tmp_path).measure(THREE_JOBS)
    (tmp_path / "rounds/0000/job-0001.npz").write_bytes(b"")
    run = Acquisition.open(tmp_path, ibm.service)
    with pytest.raises(InputError, match=r"damaged.*job-0001\.npz"):
        run.shots()
    run.collect()
    assert_ran_once(ibm, run)


@pytest.mark.parametrize("loss", ["job", "result"])
def test_a_job_that_ibm_has_lost_is_sent_again_only_after_cancelling(ibm, tmp_path, loss):
    run = begin(ibm.backend, tmp_path)
    run.submit(THREE_JOBS)
    if loss == "job":
        ibm.jobs[0].id, ibm.jobs[0].request["tags"] = "gone", []
    ibm.jobs[0].state = "Completed"
    with pytest.raises(RunError, match=r"no job job000.*cancel the run"):
        run.measure(THREE_JOBS)
    assert len(ibm.jobs) == 3
    assert run.cancel().counts == {"done": 2, "cancelled": 1}
    assert_known(run.measure(THREE_JOBS)["main"], TASK)


def test_a_request_that_hangs_is_repeated(ibm, tmp_path, monkeypatch):
    run = begin(ibm.backend, tmp_path)
    run.submit(THREE_JOBS)
    released, jobs = threading.Event(), ibm.service.jobs
    calls = iter([lambda **_: released.wait()])
    monkeypatch.setattr(ibm.service, "jobs", lambda **filters: next(calls, jobs)(**filters))
    monkeypatch.setattr("qiskit_symorg.backends.ibm_account.ANSWER_SECONDS", 1.5)
    run.collect()
    released.set()
    assert_ran_once(ibm, run)


def test_an_old_copy_of_the_folder_does_not_pay_again(ibm, tmp_path):
    ibm.faults = [403]
    with pytest.raises(RunError):
        begin(ibm.backend, tmp_path / "run").submit(THREE_JOBS)
    backup = shutil.copytree(tmp_path / "run", tmp_path / "backup")
    begin(ibm.backend, tmp_path / "run").measure(THREE_JOBS)
    run = begin(ibm.backend, backup)
    run.measure(THREE_JOBS)
    assert_ran_once(ibm, run)


@pytest.mark.parametrize("text", ['{"schema_version": "v2.0", "data": [{"res', "<html>Sign in</html>", "{}"])
def test_an_unreadable_result_is_named_and_the_others_are_stored(ibm, tmp_path, text):
    run = begin(ibm.backend, tmp_path)
    run.submit(THREE_JOBS)
    ibm.unreadable = {0: text}
    for call in (run.collect, run.cancel):
        with pytest.raises(RunError, match="download job job000: IBM's answer is unreadable"):
            call()
        assert run.shots()["main"].counts.sum() == 40
    ibm.unreadable = {}
    run.collect()
    assert_ran_once(ibm, run)


def test_a_submission_that_is_never_answered_ends_in_an_error_and_is_found_later(ibm, tmp_path, monkeypatch):
    ibm.faults, ibm.lag = ["hang"], 2
    run = begin(ibm.backend, tmp_path)
    with monkeypatch.context() as patch:
        patch.setattr("qiskit_symorg.backends.ibm_account.ANSWER_SECONDS", 1.5)
        with pytest.raises(RunError, match="send a job: IBM did not answer"):
            run.submit(THREE_JOBS)
    ibm.lag = 0
    run.measure(THREE_JOBS)
    assert len(ibm.jobs) == 3
    assert_ran_once(ibm, run)


@pytest.mark.parametrize(
    ("status", "advice"), [(401, "valid one"), (403, "administrator"), (413, "max_job_ex")]
)
def test_a_refusal_that_would_recur_says_what_to_change(ibm, tmp_path, status, advice):
    ibm.faults = [status]
    with pytest.raises(RunError, match=advice) as caught:
        begin(ibm.backend, tmp_path).submit(THREE_JOBS)
    assert "epeat" not in str(caught.value)
