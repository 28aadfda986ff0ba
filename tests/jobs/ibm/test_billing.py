"""Whose money is spent, what is left of it, and what was charged."""

import numpy as np
import pytest
from qiskit import QuantumCircuit

import qiskit_symorg as so
from qiskit_symorg.core.plan import Plan, Task
from qiskit_symorg.jobs.acquisition import Acquisition
from tests.jobs.ibm.plans import TASK, THREE_JOBS, assert_known, begin, cost
from tests.jobs.ibm.server import INSTANCE, MOCK, OTHER_INSTANCE, connect

ONE_JOB = {"max_job_executions": None}
EITHER_UNIT = pytest.mark.parametrize("units", ["seconds", "resource units"])


@EITHER_UNIT
def test_an_allocation_is_no_limit(ibm, tmp_path, units):
    ibm.units, ibm.usage = units, {"usage_allocation_seconds": 6000, "usage_consumed_seconds": 6100}
    assert "no limit is set" in repr(cost(THREE_JOBS, ibm.backend))
    assert_known(begin(ibm.backend, tmp_path).measure(THREE_JOBS)["main"], TASK)


@EITHER_UNIT
@pytest.mark.parametrize("usage", [{"usage_limit_reached": True}, {"usage_consumed_seconds": 10**6 - 3}])
def test_an_exhausted_quota_sends_nothing(ibm, tmp_path, units, usage):
    ibm.units, ibm.usage = units, ibm.usage | usage
    with pytest.raises(so.RunError, match=r"quota.*not sent"):
        begin(ibm.backend, tmp_path).submit(THREE_JOBS)
    assert not ibm.jobs


def test_resource_units_are_stored_and_their_rate_is_taken_from_the_last_job(ibm, tmp_path):
    ibm.units, ibm.units_per_second, ibm.charge = "resource units", 0.5, 2.0
    ibm.usage["usage_limit_seconds"] = 10
    run = begin(ibm.backend, tmp_path / "first")
    run.measure(THREE_JOBS)
    assert [run.provenance()[f"{unit} charged"] for unit in ("device seconds", "resource units")] == [6, 3]
    with pytest.raises(so.RunError, match=r"2 resource units \(about 4 s\) are left"):
        begin(ibm.backend, tmp_path / "second").submit(THREE_JOBS)


@EITHER_UNIT
def test_jobs_in_the_queue_count_against_the_quota(ibm, tmp_path, units):
    ibm.units, ibm.hold, ibm.charge, ibm.usage["usage_limit_seconds"] = units, True, 2.5, 3
    begin(ibm.backend, tmp_path / "first", **ONE_JOB).submit(THREE_JOBS)
    with pytest.raises(so.RunError, match="jobs in its queue will take about 2 s"):
        begin(ibm.backend, tmp_path / "second", **ONE_JOB).submit(THREE_JOBS)
    Acquisition.open(tmp_path / "first", ibm.service).cancel()
    begin(ibm.backend, tmp_path / "second", **ONE_JOB).submit(THREE_JOBS)
    assert len(ibm.jobs) == 2


def test_a_late_charge_comes_with_the_next_status_and_needs_no_account(ibm, tmp_path):
    ibm.late = 10**6
    begin(ibm.backend, tmp_path).measure(THREE_JOBS)
    ibm.late = 0
    offline, online = Acquisition.open(tmp_path), Acquisition.open(tmp_path, ibm.service)
    assert offline.status().complete
    assert "device seconds charged" not in offline.provenance()
    online.status()
    assert offline.provenance()["device seconds charged"] == 3


@pytest.mark.parametrize("by", ["folder", "request"])
def test_a_run_resumes_on_its_instance_with_its_fractional_gates(ibm, tmp_path, by):
    ibm.use_device("fez")
    ibm.instances, ibm.failing = [INSTANCE, OTHER_INSTANCE], {0}
    ibm.configuration["basis_gates"] = sorted({*ibm.configuration["basis_gates"], "rx"})
    circuit = QuantumCircuit(1)
    circuit.rx(0.3, 0)
    plan = Plan((Task("main", circuit, np.zeros((1, 0)), 10),))
    with pytest.raises(so.RunError):
        begin(ibm.service.backend(ibm.name, OTHER_INSTANCE, use_fractional_gates=True), tmp_path).measure(
            plan
        )
    service = connect(ibm.url)
    run = (
        Acquisition.open(tmp_path, service) if by == "folder" else begin(service.backend(ibm.name), tmp_path)
    )
    run.measure(plan)
    assert [job.instance for job in ibm.jobs] == [OTHER_INSTANCE] * 2
    assert "rx" in ibm.jobs[1].program.items[0].circuit.count_ops()


def test_later_rounds_stay_on_the_instance_until_another_is_named(ibm, tmp_path):
    ibm.instances = [INSTANCE, OTHER_INSTANCE]
    for round, named in enumerate(["other", None, INSTANCE, None]):
        begin(ibm.backend, tmp_path, instance=named, **ONE_JOB).measure(THREE_JOBS, round)
    assert [job.instance for job in ibm.jobs] == [OTHER_INSTANCE] * 2 + [INSTANCE] * 2
    with pytest.raises(so.InputError, match="Did you mean 'other'"):
        begin(ibm.backend, tmp_path, instance="othre")


def test_a_dry_run_gives_the_time_and_its_bits_are_never_fetched(ibm, tmp_path):
    ibm.plan, ibm.charge, ibm.late, ibm.instances, paths = "Premium", 7.0, 1, [INSTANCE, OTHER_INSTANCE], []
    ibm.after_request = lambda _, path: paths.append(path)
    planned = cost(
        THREE_JOBS, ibm.backend, so.Execution(dry_run=True, max_job_executions=20, instance="other")
    )
    assert (planned.device_seconds, planned.least_budget, ibm.charged()) == (21, 27, 0)
    assert {(job.request["backend"], job.instance) for job in ibm.jobs} == {(MOCK, OTHER_INSTANCE)}
    assert not [path for path in paths if path.endswith("results")]
    ibm.most_instructions = 10
    with pytest.raises(so.RunError, match=r"(?s)dry run did not pass.*too many instructions"):
        cost(THREE_JOBS, ibm.backend, so.Execution(dry_run=True))
    with pytest.raises(so.InputError, match="dry_run is for plans"):
        begin(ibm.backend, tmp_path, dry_run=True)


def test_without_dry_runs_the_plan_is_estimated(ibm):
    assert "no dry runs" in repr(cost(THREE_JOBS, ibm.backend, so.Execution(dry_run=True)))
    assert not ibm.jobs


def test_a_charge_with_no_seconds_is_stored_and_counts_at_its_cap(ibm, tmp_path, monkeypatch):
    ibm.units = "resource units"
    monkeypatch.setattr(ibm, "_usage", lambda seconds: {"value": seconds / 2})
    run = begin(ibm.backend, tmp_path, max_seconds=12)
    run.measure(THREE_JOBS)
    assert run.provenance()["resource units charged"] == 1.5
    with pytest.raises(so.InputError, match=r"on top of 12\.0 s"):
        run.submit(THREE_JOBS, round=1)
