"""The device's own time, its dead parts and its limit on instructions."""

import json

import numpy as np
import pytest
from qiskit_ibm_runtime.fake_provider import FakeMiami

import qiskit_symorg as so
from qiskit_symorg.backends.load import load_backend, twin_of
from qiskit_symorg.core.errors import InputError, RunError
from qiskit_symorg.core.plan import Plan, Task
from qiskit_symorg.jobs.ibm import packing
from qiskit_symorg.jobs.store.run_folder import RunFolder
from tests.jobs.ibm import server_device
from tests.jobs.ibm.plans import THREE_JOBS, assert_known, begin, cost, known_task
from tests.jobs.ibm.server import connect

MILLION = Plan((known_task(rows=4, settings=0, shots=250_000),))


def entangling(qubits=2, layers=1, **fields):
    task = known_task(qubits=qubits, **fields)
    for _ in range(layers):
        for qubit in range(qubits - 1):
            task.circuit.cz(qubit, qubit + 1)
        task.circuit.barrier()
    return task


def test_a_twin_takes_the_time_of_its_device():
    miami, plan = FakeMiami(), Plan((known_task(rows=4, settings=0, shots=2500),))
    seconds = [cost(plan, backend).device_seconds for backend in (miami, twin_of(miami))]
    assert seconds == pytest.approx([2 + 10_000 * 4.1e-3] * 2)


def test_a_short_delay_is_used_and_stored_with_each_calibration(ibm, tmp_path):
    ibm.configuration["default_rep_delay"] = 1.0
    begin(ibm.backend, tmp_path).measure(THREE_JOBS)
    (later,) = (tmp_path / "calibrations").iterdir()
    for backend in (ibm.backend, load_backend(tmp_path), load_backend(later)):
        assert cost(MILLION, backend).device_seconds == pytest.approx(2 + 12, rel=0.05)


def test_a_delay_outside_the_range_is_refused(ibm, tmp_path):
    with pytest.raises(InputError, match=r"rep_delay to 250 s.*takes 0 to 0\.0005 s"):
        begin(ibm.backend, tmp_path, sampler_options={"execution": {"rep_delay": 250}})


def test_a_coupler_that_has_died_stops_the_run_until_it_is_back(ibm, tmp_path):
    ibm.faults, plan = [403], Plan((entangling(),))
    with pytest.raises(RunError):
        begin(ibm.backend, tmp_path).submit(plan)
    errors = [gate["parameters"][0] for gate in ibm.properties["gates"] if gate["gate"] == "cx"]
    for entry in errors:
        entry["value"] = 1
    for backend in (ibm.backend, connect(ibm.url).backend(ibm.name)):
        with pytest.raises(InputError, match=r"cx on qubits .* dead\. Nothing was sent"):
            begin(backend, tmp_path).submit(plan)
    assert not ibm.jobs
    for entry in errors:
        entry["value"] = 0.01
    assert_known(begin(ibm.backend, tmp_path).measure(plan)["main"], plan.tasks[0])


def test_a_qubit_without_a_readout_error_is_avoided(ibm, tmp_path):
    best = cost(THREE_JOBS, ibm.backend).layout[0]
    entries = ibm.properties["qubits"][best]
    entries[:] = [entry for entry in entries if not entry["name"].startswith(("readout_error", "prob_meas"))]
    backend = connect(ibm.url).backend(ibm.name)
    assert best not in cost(THREE_JOBS, backend).layout + cost(THREE_JOBS, twin_of(backend)).layout


@pytest.mark.parametrize(
    ("twirl", "options"), [(False, {}), (True, {}), (True, {"dynamical_decoupling": {"enable": True}})]
)
def test_jobs_keep_to_the_limit_on_instructions(ibm, tmp_path, monkeypatch, twirl, options):
    """The server counts the circuits as the client has twirled and padded them."""
    task = entangling(qubits=4, layers=3, rows=4, shots=64, twirl=twirl)
    ibm.most_instructions = 3000
    monkeypatch.setattr(packing, "MAX_INSTRUCTIONS", ibm.most_instructions)
    run = begin(ibm.backend, tmp_path, max_job_executions=None, sampler_options=options)
    assert_known(run.measure(Plan((task,)))["main"], task)
    counts = [server_device.instructions(job.program) for job in ibm.jobs]
    assert sum(counts) > 3000 and max(counts) > 3000 / 3


def test_the_timing_of_sub_jobs_is_stored(ibm, tmp_path):
    ibm.sub_job_circuits, ibm.charge = 4, None
    run = begin(ibm.backend, tmp_path, max_job_executions=None)
    run.measure(THREE_JOBS)
    (job,) = RunFolder.open(tmp_path).ledger(0).jobs
    assert [chunk["circuits"] for chunk in job.chunks] == [[[0, 4]], [[0, 2]]]
    assert job.chunks[0]["start"] < job.chunks[0]["stop"] == job.chunks[1]["start"]
    assert job.attempts[0].seconds == pytest.approx(4, abs=0.1)


def test_repeated_values_count_as_compressed_and_the_request_keeps_to_the_limit(ibm, tmp_path, monkeypatch):
    circuit = so.ansatzes.xy(3, layers=10)
    values = np.random.default_rng(0).normal(size=(2, circuit.num_parameters))
    monkeypatch.setattr(packing, "MAX_PAYLOAD_BYTES", limit := 400_000)
    task = Task("main", circuit, values, 32_000, twirl_readout=True)
    begin(ibm.backend, tmp_path, max_job_executions=None).submit(Plan((task,)))
    (job,) = ibm.jobs
    (item,) = job.program.items
    assert 11 * item.circuit_arguments.size > 3 * limit
    assert len(json.dumps(job.request)) < limit
