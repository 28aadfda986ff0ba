"""What the real client sends, and what is refused before it does."""

import gzip
import json
import logging
import traceback
import zipfile
from dataclasses import replace

import numpy as np
import pytest
from qiskit import QuantumCircuit, qasm3
from qiskit_ibm_runtime import QiskitRuntimeService

from qiskit_symorg.backends.ibm_account import ibm_backend
from qiskit_symorg.backends.load import load_backend
from qiskit_symorg.compiling.compiler import compile_plan
from qiskit_symorg.compiling.execution import Execution
from qiskit_symorg.core.errors import InputError, RunError
from qiskit_symorg.core.plan import Plan, Task, unpack_bits
from qiskit_symorg.jobs.acquisition import Acquisition
from qiskit_symorg.jobs.ibm.footprint import measure_footprints
from qiskit_symorg.jobs.ibm.packing import pack
from tests.jobs.ibm.plans import TASK, THREE_JOBS, assert_known, begin, cost, known_task
from tests.jobs.ibm.server import INSTANCE, connect


def test_jobs_go_out_tagged_in_one_closed_batch(ibm, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    planned = cost(THREE_JOBS, ibm.backend, Execution(max_job_executions=20))
    assert not ibm.jobs + ibm.sessions
    run = begin(ibm.backend, None, mode="batch", sampler_options={"environment": {"job_tags": ["mine"]}})
    run.submit(THREE_JOBS)
    assert run.directory.parent == tmp_path / "runs"
    assert [(session["mode"], session["accepting_jobs"]) for session in ibm.sessions] == [("batch", False)]
    assert [job.request["session_id"] for job in ibm.jobs] == ["0"] * planned.jobs
    assert all(job.state == "Queued" and job.request["tags"][2] == "mine" for job in ibm.jobs)
    run.collect()
    record = run.provenance()
    assert record["job ids"] == "job000, job001, job002"
    assert (record["shots"], record["simulated"], record["device seconds charged"]) == (60, False, 3)


def test_the_default_mode_cannot_expire(ibm, tmp_path):
    """On the Open plan a batch lives ten minutes, which here is the time that its first job takes."""
    ibm.plan, ibm.gap, ibm.charge = "Open", 400, 300
    assert_known(begin(ibm.backend, tmp_path / "job").measure(THREE_JOBS)["main"], TASK)
    assert not ibm.sessions
    run = begin(ibm.backend, tmp_path / "batch", mode="batch")
    with pytest.raises(RunError, match="batch has expired"):
        run.measure(THREE_JOBS)


def test_tasks_with_any_shots_and_no_parameters_get_what_they_asked_for(ibm, tmp_path):
    flip = QuantumCircuit(2)
    flip.x(0)
    tasks = (
        known_task(shots=64),
        known_task("odd", settings=0, shots=37),
        Task("fixed", flip, np.zeros((2, 0)), 128),
    )
    shots = begin(ibm.backend, tmp_path, max_job_executions=None).measure(Plan(tasks))
    for task in tasks[:2]:
        assert_known(shots[task.name], task)
    assert shots["fixed"].counts.tolist() == [[128], [128]]
    assert (unpack_bits(shots["fixed"].packed, 2) == [1, 0]).all()


def test_pitfall_spare_qubits_in_the_record(ibm, tmp_path):
    """Of seven qubits only 5 and 3 are read, in that order, although a spare one is flipped."""
    circuit = QuantumCircuit(3)
    circuit.x([0, 1])
    task = Task("main", circuit, np.zeros((1, 0)), 20, measured=(0, 2))
    shots = begin(ibm.backend, tmp_path, initial_layout=[5, 6, 3]).measure(Plan((task,)))["main"]
    assert unpack_bits(shots.packed, shots.num_bits).tolist() == [[1, 0]] * 20
    sent = ibm.jobs[0].program.items[0].circuit
    assert [sent.find_bit(gate.qubits[0]).index for gate in sent.get_instructions("measure")] == [5, 3]


@pytest.mark.parametrize(
    ("options", "twirl", "returned"),
    [
        ({}, True, 40),
        ({"twirling": {"enable_measure": True, "shots_per_randomization": 16}}, False, 48),
        ({"dynamical_decoupling": {"enable": True, "sequence_type": "XY4"}}, False, 40),
        (
            {
                "twirling": {"enable_gates": True, "enable_measure": True},
                "dynamical_decoupling": {"enable": True},
            },
            False,
            40,
        ),
    ],
)
def test_twirling_and_decoupling_keep_the_outcomes(ibm, tmp_path, options, twirl, returned):
    task = known_task(qubits=3, shots=40, twirl=twirl)
    for pair in [(0, 1), (1, 2), (0, 1)]:
        task.circuit.cz(*pair)
        task.circuit.barrier()
    plan = Plan((task, known_task("readout", qubits=3, settings=0, shots=40)))
    shots = begin(ibm.backend, tmp_path, sampler_options=options, max_job_executions=None).measure(plan)
    for each in plan.tasks:
        assert_known(shots[each.name], replace(each, shots=returned))
    assert cost(plan, ibm.backend, Execution(sampler_options=options)).executions == 9 * returned
    (job,) = ibm.jobs
    execution = Execution(sampler_options=options)
    sizes = measure_footprints(plan, compile_plan(plan, ibm.backend), ibm.backend, execution)
    (packed,) = pack(plan, sizes, execution)
    allowed = sum(sizes[pub.task].circuit_bytes + len(pub) * sizes[pub.task].row_bytes for pub in packed.pubs)
    assert len(json.dumps(job.request)) < allowed
    assert hasattr(job.program.items[0], "samplex") == (twirl or "twirling" in options)
    assert ("delay" in job.program.items[0].circuit.count_ops()) == ("dynamical_decoupling" in options)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"dry_run": True}, "random bits"),
        ({"environment": {"private": True}}, "only once"),
        ({"execution": {"meas_type": "kerneled"}}, "classified"),
        ({"execution": {"init_qubits": False}}, "init_qubits"),
        ({"twirling": {"enable_gate": True}}, "twirling.enable_gate"),
        ({"default_shots": 5}, "come from the experiment"),
    ],
)
def test_unsafe_options_are_refused(ibm, tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        begin(ibm.backend, tmp_path / "run", sampler_options=options)
    assert not (tmp_path / "run").exists()


def test_a_dry_run_device_is_refused(ibm, tmp_path):
    ibm.plan = "Premium"
    with pytest.raises(InputError, match="random bits"):
        begin(ibm.service.backend("mock_loopback"), tmp_path)


def test_a_recalibration_keeps_the_stored_circuits(ibm, tmp_path):
    ibm.failing = {1}
    first = begin(ibm.backend, tmp_path)
    first.submit(THREE_JOBS)
    first.collect()
    layout = cost(THREE_JOBS, ibm.backend).layout
    ibm.properties["last_update_date"] = "2027-01-01T06:00:00Z"
    for entry in ibm.properties["qubits"][layout[0]]:
        if entry["name"] == "readout_error" or entry["name"].startswith("prob_meas"):
            entry["value"] = 0.45
    recalibrated = connect(ibm.url).backend(ibm.name)
    assert cost(THREE_JOBS, recalibrated).layout != layout

    second = begin(recalibrated, tmp_path)
    assert_known(second.measure(THREE_JOBS)["main"], TASK)
    assert second.seed == first.seed
    assert qasm3.dumps(ibm.jobs[3].program.items[0].circuit) == qasm3.dumps(
        ibm.jobs[1].program.items[0].circuit
    )
    twin = load_backend(tmp_path / "calibrations/20270101T060000Z.json")
    assert twin.target["measure"][layout[0],].error == pytest.approx(0.45)


def test_a_gate_that_the_device_has_lost_is_refused(ibm, tmp_path):
    ibm.faults = [403]
    with pytest.raises(RunError):
        begin(ibm.backend, tmp_path, initial_layout=[0, 1]).submit(THREE_JOBS)
    ibm.properties["qubits"][1].append(
        {"name": "operational", "value": 0, "unit": "", "date": "2027-01-01T06:00:00Z"}
    )
    with pytest.raises(InputError, match=r"on qubits \[1\], which ibm_loopback does not offer"):
        begin(connect(ibm.url).backend(ibm.name), tmp_path).submit(THREE_JOBS)
    assert not ibm.jobs


def test_missing_credentials_and_unknown_backends(ibm, tmp_path):
    with pytest.raises(InputError, match=r"No IBM Quantum credentials.*save_account"):
        ibm_backend("ibm_loopback")
    with pytest.raises(InputError, match="Did you mean 'ibm_loopback'"):
        ibm_backend("ibm_lopback", ibm.service)
    begin(ibm_backend("ibm_loopback", ibm.service), tmp_path).submit(THREE_JOBS)
    with pytest.raises(InputError, match="No IBM Quantum credentials"):
        Acquisition.open(tmp_path).status()


def test_the_saved_account_is_used(ibm, tmp_path, monkeypatch):
    monkeypatch.setattr(
        "qiskit_ibm_runtime.api.client_parameters.default_runtime_url_resolver",
        lambda *_: f"{ibm.url}/api/v1",
    )
    QiskitRuntimeService.save_account(
        token=ibm.token, instance=INSTANCE, url=ibm.url, channel="ibm_quantum_platform"
    )
    begin(load_backend(ibm.name), tmp_path).submit(THREE_JOBS)
    assert Acquisition.open(tmp_path).collect().complete
    ibm.instances = []
    with pytest.raises(InputError, match="Could not log in"):
        load_backend(ibm.name)


def test_another_account_does_not_send_the_jobs_again(ibm, tmp_path):
    begin(ibm.backend, tmp_path).submit(THREE_JOBS)
    ibm.instances = [INSTANCE.replace("a/account", "a/other")]
    with pytest.raises(InputError, match="Use the account that submitted them"):
        begin(connect(ibm.url, ibm.instances[0]).backend(ibm.name), tmp_path).submit(THREE_JOBS)
    assert len(ibm.jobs) == 3


def test_no_token_reaches_a_file_a_log_or_an_error(ibm, tmp_path, caplog):
    """The server quotes the key in its refusals and failures."""
    caplog.set_level(logging.INFO)
    ibm.faults, ibm.failing = [403], {0}
    run, seen = begin(ibm.backend, tmp_path), []
    for _ in range(2):
        with pytest.raises(RunError, match="<token>") as caught:
            run.measure(THREE_JOBS)
        seen += traceback.format_exception(caught.value)
    seen += [caplog.text, repr(run.status().to_dict()), repr(run.provenance())]
    for path in filter(lambda path: path.is_file(), tmp_path.rglob("*")):
        seen.append(str(gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()))
        if path.suffix == ".npz":
            with zipfile.ZipFile(path) as archive:
                seen += [str(archive.read(name)) for name in archive.namelist()]
    assert not [text for text in seen for secret in (ibm.token, ibm.access_token, INSTANCE) if secret in text]
