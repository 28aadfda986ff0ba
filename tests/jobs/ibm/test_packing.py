"""Splitting under the limits, and interleaving against drift."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from qiskit import QuantumCircuit
from qiskit_ibm_runtime.executor.calculate_twirling_shots import calculate_twirling_shots

from qiskit_symorg.compiling.execution import Execution
from qiskit_symorg.compiling.sampler_options import job_options, returned_shots
from qiskit_symorg.core.plan import PASSES, Plan, Task
from qiskit_symorg.jobs.ibm import packing
from qiskit_symorg.jobs.ibm.footprint import Footprint
from qiskit_symorg.jobs.ibm.packing import pack, packing_from_record, packing_record

SMALL = Footprint(depth=5, two_qubit_gates=1, seconds=3.5e-4, circuit_bytes=1000, row_bytes=100)


def plan_of(*shapes):
    circuit = QuantumCircuit(1)
    return Plan(
        tuple(
            Task(str(index), circuit, np.zeros((rows, 0)), shots, bases=np.zeros((rows, bases, 1), np.uint8))
            for index, (rows, bases, shots) in enumerate(shapes)
        )
    )


def packed(plan, footprint=SMALL, **options):
    return pack(plan, [footprint] * len(plan.tasks), Execution(**options))


@settings(derandomize=True, max_examples=60, deadline=None)
@given(
    st.lists(st.tuples(st.integers(1, 5), st.integers(1, 9), st.integers(1, 700)), min_size=1, max_size=4),
    st.integers(200, 20_000),
)
def test_every_cell_gets_its_shots_within_the_limit(shapes, limit):
    plan = plan_of(*shapes)
    received = [np.zeros(task.rows * task.settings, int) for task in plan.tasks]
    for job in packing_from_record(packing_record(packed(plan, max_job_executions=limit))):
        assert 0 < job.executions(Execution()) <= limit
        for draws in job.pubs:
            np.add.at(received[draws.task], draws.cells, job.shots)
    assert [set(shots) for shots in received] == [{task.shots} for task in plan.tasks]


def test_the_limits_of_the_service_apply_by_default():
    assert len(packed(plan_of((100, 250, 1000)))) == 3
    heavy = Footprint(5, 1, 3.5e-4, circuit_bytes=10**6, row_bytes=10**4)
    for job in packed(plan_of((100, 100, 10), (10, 100, 10)), heavy):
        assert sum(10**6 + 10**4 * len(draws) for draws in job.pubs) <= packing.MAX_PAYLOAD_BYTES
    slow = Footprint(5, 1, 0.01, 1000, 100)
    assert max(job.seconds([slow], Execution()) for job in packed(plan_of((10, 100, 5000)), slow)) < 3 * 3600


@pytest.mark.parametrize(
    "shapes",
    [
        [(20, 81, 48), (5, 1, 2400), (2, 1, 4800)],
        [(20, 1, 4000), (2, 1, 4000)],
        [(1, 27, 100)] * 12,
        [(3, 81, 19), (3, 15, 30), (1, 1, 361)],
    ],
    ids=["tomography", "populations", "a circuit for each step", "no common divisor"],
)
@pytest.mark.parametrize("limit", [None, 10_000])
def test_a_steady_drift_reaches_every_step_and_calibration_alike(shapes, limit):
    """In the plan's own order, the mean times of the rows would spread over the whole run."""
    plan = plan_of(*shapes)
    rows = [
        (draws.task, cell // plan.tasks[draws.task].settings)
        for job in packed(plan, max_job_executions=limit)
        for draws in job.pubs
        for cell in draws.cells
    ]
    times = {}
    for position, row in enumerate(rows):
        times.setdefault(row, []).append((position + 0.5) / len(rows))
    assert max(abs(np.mean(each) - 0.5) for each in times.values()) < 0.03


def test_jobs_are_runs_of_whole_passes_over_the_tasks_in_one_order():
    jobs = packed(plan_of((10, 1, 1024), (1, 1, 1024), (2, 1, 512)), max_job_executions=5000)
    assert [[draws.task for draws in job.pubs] for job in jobs] == [[0, 1, 2] * n for n in (10, 11, 11)]


@pytest.mark.parametrize(("circuit_bytes", "passes"), [(10**5, PASSES), (5 * 10**5, 16), (2 * 10**6, 8)])
def test_only_large_circuits_get_fewer_passes(circuit_bytes, passes):
    (job,) = packed(plan_of((10, 1, 1024), (1, 1, 1024)), replace(SMALL, circuit_bytes=circuit_bytes))
    assert len(job.pubs) == 2 * passes


def test_long_rows_of_values_get_larger_draws_and_no_second_job():
    (job,) = packed(plan_of((10, 1, 4000), (1, 1, 4000)), replace(SMALL, row_bytes=20_000))
    assert job.shots == 40


@pytest.mark.parametrize("shots", [1, 10, 48, 100, 101, 1000, 4001])
def test_twirling_adds_few_shots_and_the_client_agrees(shots):
    twirling = job_options(Execution(), shots, True, [], None).twirling
    count, each = calculate_twirling_shots(
        shots, twirling.num_randomizations, twirling.shots_per_randomization
    )
    assert shots <= count * each == returned_shots(shots, True, Execution()) <= 1.07 * shots
