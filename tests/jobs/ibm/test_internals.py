"""These fail if IBM's client changes what is used of it beyond its documented names."""

import pytest
from qiskit import QuantumCircuit
from qiskit_ibm_runtime import Session
from qiskit_ibm_runtime.exceptions import RuntimeJobNotFound
from qiskit_ibm_runtime.executor_sampler import Sampler

from qiskit_symorg.core.ibm_internals import (
    decode_result,
    http_status,
    instance_of,
    latest_properties,
    pending_jobs,
    sampler_mode,
)
from tests.jobs.ibm.plans import THREE_JOBS, begin
from tests.jobs.ibm.server import INSTANCE, OTHER_INSTANCE, ServerJob


def test_a_backend_knows_its_instance(ibm):
    assert instance_of(ibm.backend) == INSTANCE


def test_an_error_holds_its_status(ibm):
    with pytest.raises(RuntimeJobNotFound) as caught:
        ibm.service.job("none")
    assert (http_status(caught.value), http_status(ValueError())) == (404, None)


def test_a_download_decodes_as_the_job_does(ibm, tmp_path):
    begin(ibm.backend, tmp_path, max_job_executions=None).measure(THREE_JOBS)
    (job,) = ibm.jobs
    decoded, fetched = decode_result(job.result, "executor"), ibm.service.job(job.id).result()
    assert [list(pub.data.values()) for pub in decoded] == [list(pub.data.values()) for pub in fetched]


def test_a_session_is_found_by_its_id(ibm):
    session = sampler_mode(ibm.backend, Session(ibm.backend).session_id)
    assert (session.details()["id"], len(ibm.sessions)) == ("0", 1)


def test_a_job_that_goes_alone_is_billed_to_the_instance_of_its_backend(ibm):
    ibm.instances = [INSTANCE, OTHER_INSTANCE]
    (circuit := QuantumCircuit(1)).measure_all()
    Sampler(sampler_mode(ibm.service.backend(ibm.name, OTHER_INSTANCE))).run([circuit], shots=1)
    assert ([(job.instance, job.info()["session_id"]) for job in ibm.jobs], ibm.sessions) == (
        [(OTHER_INSTANCE, None)],
        [],
    )


def test_the_latest_calibration_is_not_the_cached_one(ibm):
    assert ibm.backend.properties() is not None
    ibm.properties["qubits"][0][0]["value"] = 1234.5
    assert latest_properties(ibm.backend)["qubits"][0][0]["value"] == 1234.5


def test_the_queue_is_that_of_the_backends_instance(ibm):
    ibm.instances, request = [INSTANCE, OTHER_INSTANCE], {"backend": ibm.name, "program_id": "executor"}
    ibm.jobs += [ServerJob(str(number), request, OTHER_INSTANCE) for number in range(130)]
    ibm.jobs[0].state = "Completed"
    assert set(pending_jobs(ibm.service.backend(ibm.name, OTHER_INSTANCE))) == set(map(str, range(1, 130)))
    assert not pending_jobs(ibm.backend)
