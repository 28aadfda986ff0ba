"""Twirled readout through IBM's client: the right flips are undone, and shots keep their order in time."""

import json
import zipfile

import numpy as np
import pytest
from qiskit import QuantumCircuit

from qiskit_symorg.compiling.execution import Execution
from qiskit_symorg.core.errors import RunError
from qiskit_symorg.core.plan import PASSES, Plan, Task, unpack_bits
from qiskit_symorg.jobs.acquisition import Acquisition
from qiskit_symorg.jobs.ibm.importing import import_jobs
from qiskit_symorg.readers.ibm_results import read_downloads
from tests.jobs.ibm import server_device
from tests.jobs.ibm.plans import assert_known, begin, cost, known_task

PLAN = Plan(
    (
        known_task(rows=2, shots=8, twirl_readout=True),
        known_task("plain", rows=1, shots=4),
        known_task("in Z", rows=3, settings=0, shots=8, twirl_readout=True),
    )
)
"""Three jobs of 22 executions at most."""


def assert_all_known(run):
    for task in PLAN.tasks:
        assert_known(run.shots()[task.name], task)


def test_another_process_resumes_and_collects_with_the_stored_draws(ibm, tmp_path, monkeypatch):
    ibm.failing = {1}
    with pytest.raises(RunError):
        begin(ibm.backend, tmp_path, max_job_executions=22).measure(PLAN)
    monkeypatch.delattr("qiskit_symorg.core.draws._balanced_variants")
    Acquisition.open(tmp_path, ibm.service).submit()
    (run := Acquisition.open(tmp_path, ibm.service)).collect()
    assert len(ibm.jobs) == 4
    assert_all_known(run)


def test_imported_downloads_have_their_flips_undone(ibm, tmp_path):
    begin(ibm.backend, tmp_path / "run", max_job_executions=22).submit(PLAN)
    with zipfile.ZipFile(tmp_path / "workloads.zip", "w") as archive:
        for job in reversed(ibm.jobs):
            ibm.finish(job)
            archive.writestr(f"job-{job.id}-result.json", job.result)
            archive.writestr(f"job-{job.id}-info.json", json.dumps(job.info()))
    folder = import_jobs(read_downloads([tmp_path / "workloads.zip"]), tmp_path / "run")
    assert_all_known(Acquisition.open(folder))


def test_a_device_that_always_reads_zero_gives_as_many_ones(ibm, tmp_path):
    ibm.tamper = lambda name, array: np.zeros_like(array)
    task = Task("readout", QuantumCircuit(7), np.zeros((2, 0)), 64, twirl_readout=True)
    shots = begin(ibm.backend, tmp_path, max_job_executions=None).measure(Plan((task,)))["readout"]
    assert (unpack_bits(shots.packed, 7).reshape(2, 64, 7).sum(axis=1) == 32).all()
    angles = np.round(ibm.jobs[0].program.items[0].circuit_arguments[:, :2] / np.pi) % 2
    assert np.unique(angles, axis=0, return_counts=True)[1].tolist() == [2] * 4


def test_a_burst_lands_in_the_same_stretch_of_every_task(ibm, tmp_path):
    """The device misreads every bit in the second of four jobs."""
    tasks = (
        known_task("settings", rows=1, settings=PASSES, shots=2, twirl_readout=True, interleave="settings"),
        known_task("rows", rows=PASSES, settings=0, shots=2, twirl_readout=True, interleave="rows"),
        known_task("shots", rows=1, settings=0, shots=2 * PASSES, twirl_readout=True),
    )
    run = begin(ibm.backend, tmp_path, max_job_executions=6 * PASSES // 4)
    run.submit(Plan(tasks))
    for number, job in enumerate(ibm.jobs):
        ibm.tamper = lambda name, array, burst=number == 1: array ^ burst
        ibm.finish(job)
    run.collect()
    for name, shots in run.shots().items():
        prepared = 0 if name == "shots" else np.arange(PASSES).repeat(2) % 4
        assert (shots.packed[:, 0] ^ prepared == np.repeat([0, 3, 0, 0], PASSES // 2)).all()


@pytest.mark.parametrize(
    ("twirling", "returned", "each"),
    [
        ({}, 16, 4),
        ({"shots_per_randomization": 2}, 16, 2),
        ({"num_randomizations": 2, "shots_per_randomization": 10}, 20, 5),
    ],
)
def test_it_composes_with_the_samplers_twirling_and_decoupling(ibm, tmp_path, twirling, returned, each):
    options = {
        "twirling": {"enable_gates": True, "enable_measure": True} | twirling,
        "dynamical_decoupling": {"enable": True},
    }
    task = known_task(qubits=3, shots=16, twirl_readout=True)
    task.circuit.cz(0, 1)
    plan = Plan((task,))
    shots = begin(ibm.backend, tmp_path, sampler_options=options, max_job_executions=None).measure(plan)
    assert_known(shots["main"], task, complete=False)
    assert (shots["main"].counts == returned).all()
    (job,) = ibm.jobs
    assert job.program.shots == each
    planned = cost(plan, ibm.backend, Execution(sampler_options=options))
    assert planned.executions == server_device.executions(job.program)
