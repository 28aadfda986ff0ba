"""Caps, and estimates that learn."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import qiskit_symorg as so
from qiskit_symorg.core.plan import Plan
from qiskit_symorg.jobs.acquisition import Acquisition
from qiskit_symorg.jobs.budget import Books
from qiskit_symorg.jobs.caps import learn
from qiskit_symorg.jobs.store.ledger import Attempt, Job, Ledger
from tests.jobs.ibm.plans import TASK, THREE_JOBS, assert_known, begin, cost, known_task
from tests.reference.learning import one_qubit_training

ONE_JOB = {"max_job_executions": None}


def caps(ibm):
    return [job.request.get("cost") for job in ibm.jobs]


def test_a_budget_without_a_margin_is_refused_and_the_plan_says_so(ibm, tmp_path):
    plan, options = Plan((known_task(rows=3, settings=0, shots=1120),)), {"max_job_executions": 1120}
    planned = cost(plan, ibm.backend, so.Execution(max_seconds=8.2, **options))
    assert (planned.jobs, planned.longest_job, planned.least_budget) == (3, pytest.approx(2.39, abs=0.01), 9)
    assert "would be refused" in repr(planned)
    with pytest.raises(so.InputError, match=r"max_seconds is 8\.2.* 7\.2 .* 9 s with a margin"):
        begin(ibm.backend, tmp_path, max_seconds=8.2, **options).submit(plan)
    assert not ibm.jobs
    ibm.charge = None
    begin(ibm.backend, tmp_path, max_seconds=9, **options).measure(plan)
    assert caps(ibm) == [3, 3, 3]


@pytest.mark.parametrize(
    "options", [{"max_seconds": 20_000}, {"sampler_options": {"max_execution_time": 10**5}}]
)
def test_no_cap_is_above_three_hours(ibm, tmp_path, options):
    begin(ibm.backend, tmp_path, **ONE_JOB, **options).measure(THREE_JOBS)
    assert caps(ibm) == [10_800]


def test_the_users_own_cap_must_leave_the_margin_too(ibm, tmp_path):
    with pytest.raises(so.InputError, match="max_execution_time to 2 s, and a job needs 3 s"):
        begin(ibm.backend, tmp_path, sampler_options={"max_execution_time": 2}).submit(THREE_JOBS)
    assert not ibm.jobs


@settings(derandomize=True, deadline=None)
@given(st.lists(st.floats(2, 7200), min_size=1, max_size=9), st.floats(0, 50_000), st.floats(0, 50))
def test_caps_keep_the_margin_and_the_budget(estimates, limit, charged):
    earlier = Job(1, "earlier", "done", 2.0, attempts=[Attempt("id", "done", charged)])
    jobs = [Job(1, str(number), estimated_seconds=seconds) for number, seconds in enumerate(estimates)]
    books = Books(None, [Ledger(0, [], 0, 0, {}, {}, [earlier, *jobs], {}, {})], limit, None, None, False)
    try:
        books.require(jobs)
    except so.InputError:
        assert limit < charged + 1.25 * sum(estimates) + len(jobs)
        return
    assert charged + sum(found := books.caps(jobs)) <= limit
    assert all(1.25 * seconds <= cap <= 10_800 for seconds, cap in zip(estimates, found, strict=True))


def test_later_rounds_go_by_what_earlier_ones_were_charged(ibm, tmp_path):
    """By IBM's rule alone, the 9 s that are left would do, and every job would be stopped at 3 s."""
    ibm.charge = 4.0
    begin(ibm.backend, tmp_path, max_seconds=21).measure(THREE_JOBS)
    with pytest.raises(so.InputError, match=r"about 12\.0 device seconds.* on top of 12\.0 s"):
        begin(ibm.backend, tmp_path).submit(THREE_JOBS, round=1)
    assert len(ibm.jobs) == 3
    assert_known(begin(ibm.backend, tmp_path, max_seconds=27).measure(THREE_JOBS, round=1)["main"], TASK)


@pytest.mark.parametrize(("estimate", "charge", "expected"), [(2.05, 5, 103), (52, 102, 198), (52, 12, 21.6)])
def test_short_jobs_teach_the_overhead_and_long_ones_the_rate(estimate, charge, expected):
    earlier = [Job(1, estimated_seconds=estimate, attempts=[Attempt("id", "done", charge)])] * 3
    learn([job := Job(1, estimated_seconds=100)], earlier)
    assert job.expected_seconds == pytest.approx(expected, rel=0.05)


def test_a_job_that_was_stopped_says_so_and_gets_a_higher_cap(ibm, tmp_path):
    ibm.charge = 4.5
    with pytest.raises(so.RunError, match="stopped job job000 at its cap of 3 s"):
        begin(ibm.backend, tmp_path, max_seconds=3, **ONE_JOB).measure(THREE_JOBS)
    with pytest.raises(so.InputError, match="5 s with a margin"):
        begin(ibm.backend, tmp_path, max_seconds=7).submit(THREE_JOBS)
    begin(ibm.backend, tmp_path, max_seconds=8).measure(THREE_JOBS)
    assert (caps(ibm), ibm.charged()) == ([3, 5], 7.5)


def test_the_folder_keeps_its_budget(ibm, tmp_path):
    ibm.charge, ibm.failing, ibm.failing_after = 3.0, {2}, 1.0
    with pytest.raises(so.RunError):
        begin(ibm.backend, tmp_path, max_seconds=12).measure(THREE_JOBS)
    with pytest.raises(so.InputError, match=r"max_seconds is 12.*on top of 9\.0 s"):
        Acquisition.open(tmp_path, ibm.service).submit()


@pytest.mark.parametrize(("late", "max_seconds"), [(10**6, 200), (4, 13)], ids=["never final", "waited for"])
def test_charges_that_come_late_do_not_hold_up_a_training(ibm, tmp_path, late, max_seconds):
    ibm.late, execution = late, so.Execution(max_seconds=max_seconds)
    assert one_qubit_training(
        0.5, 3, backend=ibm.backend, shots=50, directory=tmp_path, execution=execution
    ).complete
    assert len(ibm.jobs) == 4


def test_a_charge_that_is_pending_is_reserved_at_its_cap(ibm, tmp_path):
    ibm.late = 10**6
    begin(ibm.backend, tmp_path, max_seconds=12).measure(THREE_JOBS)
    with pytest.raises(so.InputError, match="reserved at its cap"):
        begin(ibm.backend, tmp_path).submit(THREE_JOBS, round=1)


def test_jobs_that_are_cancelled_in_the_queue_free_their_caps_at_once(ibm, tmp_path):
    ibm.late, ibm.hold = 10**6, True
    run = begin(ibm.backend, tmp_path, max_seconds=12)
    run.submit(THREE_JOBS)
    run.cancel()
    run.submit()
    assert caps(ibm) == [4] * 6
