"""These fail if IBM's client changes what is used of it beyond its documented names."""

import pytest
from qiskit_ibm_runtime.exceptions import RuntimeJobNotFound

from qiskit_symorg.core.ibm_internals import decode_result, http_status, instance_of
from tests.jobs.ibm.plans import THREE_JOBS, begin
from tests.jobs.ibm.server import INSTANCE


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
