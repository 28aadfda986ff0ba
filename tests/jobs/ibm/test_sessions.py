"""One session for a whole call, which is closed however that ends, and counts with all its time."""

import pytest

import qiskit_symorg as so
from tests.jobs.ibm.kinds import KINDS
from tests.jobs.ibm.plans import THREE_JOBS, begin
from tests.jobs.ibm.server import INSTANCE, OTHER_INSTANCE
from tests.reference.learning import one_qubit_training


def states(ibm):
    return [session["state"] for session in ibm.sessions]


@pytest.mark.parametrize("max_seconds", [None, 100])
def test_a_training_holds_one_session_and_stores_its_charge(ibm, tmp_path, max_seconds):
    ibm.gap, ibm.units, ibm.instances = 3, "resource units", [INSTANCE, OTHER_INSTANCE]
    execution = so.Execution(mode="session", max_seconds=max_seconds, instance="other")
    training = one_qubit_training(
        0.5, 4, backend=ibm.backend, shots=50, directory=tmp_path, execution=execution
    )
    assert states(ibm) == ["closed"]
    assert [(job.request["session_id"], job.instance) for job in ibm.jobs] == [("0", OTHER_INSTANCE)] * 5
    training.status()
    assert training.provenance()["device seconds charged"] == ibm.charged() == 5 + 4 * 3


@pytest.mark.parametrize("kind", ["training", "sweep"])
def test_a_failure_closes_the_session_and_resuming_the_folder_takes_one_more(ibm, tmp_path, kind):
    ibm.failing = {0, 1} if kind == "sweep" else {1}
    with pytest.raises(so.RunError):
        KINDS[kind](ibm.backend, tmp_path, so.Execution(mode="session", max_seconds=100))
    assert states(ibm) == ["closed"]
    assert so.open_run(tmp_path, ibm.service).resume().collect().status().complete
    assert states(ibm) == ["closed"] * 2


def test_ctrl_c_closes_the_session(ibm, tmp_path, monkeypatch):
    def interrupt(_):
        raise KeyboardInterrupt

    ibm.hold = True
    monkeypatch.setattr("qiskit_symorg.jobs.acquisition.sleep", interrupt)
    with pytest.raises(KeyboardInterrupt):
        KINDS["training"](ibm.backend, tmp_path, so.Execution(mode="session"))
    assert [session["accepting_jobs"] for session in ibm.sessions] == [False]


def test_the_session_of_a_killed_process_is_used_again_or_cancelled(ibm, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(so.Budget, "__exit__", lambda *_: None)
        for round in range(2):
            run = begin(ibm.backend, tmp_path, mode="session", max_seconds=60)
            run.measure(THREE_JOBS, round)
    assert states(ibm) == ["open"]
    run.cancel()
    assert states(ibm) == ["closed"]


def test_the_gaps_and_the_last_job_of_a_session_stay_within_the_budget(ibm, tmp_path):
    ibm.gap, ibm.charge = 6.9, 2.0
    for _ in range(3):
        with pytest.raises((so.RunError, so.InputError)):
            one_qubit_training(
                0.5,
                4,
                backend=ibm.backend,
                shots=50,
                directory=tmp_path,
                execution=so.Execution(mode="session", max_seconds=20),
            )
    assert 15 < ibm.charged() <= 20


@pytest.mark.parametrize("listed_plan", ["Open", "unknown"])
def test_a_session_on_the_open_plan_names_the_cause_and_the_cure(ibm, tmp_path, listed_plan):
    ibm.plan = listed_plan
    backend, ibm.plan = ibm.backend, "Open"
    with pytest.raises((so.InputError, so.RunError), match=r'Open plan.*mode = "job"') as caught:
        begin(backend, tmp_path, mode="session").submit(THREE_JOBS)
    assert "epeat" not in str(caught.value)
    begin(backend, tmp_path).measure(THREE_JOBS)
