"""All that is used of IBM's client beyond its documented names. It loads slowly, so only on demand."""

from __future__ import annotations

from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from qiskit_ibm_runtime import IBMBackend, Session


def instance_of(backend: IBMBackend) -> str:
    """The CRN of the instance that pays for the backend's jobs."""
    return backend._instance


def latest_properties(backend: IBMBackend) -> dict[str, Any]:
    """The device's calibration as of now, as JSON. The client's own objects take ten times as long."""
    return backend._api_client.backend_properties(backend.name, calibration_id=backend.calibration_id)


def pending_jobs(backend: IBMBackend) -> list[str]:
    """The ids in the queue of the backend's instance. `service.jobs` would copy a device for each."""
    ids: list[str] = []
    while True:
        page = backend._api_client.jobs_get(limit=100, skip=len(ids), pending=True)
        ids += [job["id"] for job in page["jobs"]]
        if not page["jobs"] or len(ids) >= page["count"]:
            return ids


def sampler_mode(backend: IBMBackend, session_id: str | None = None) -> Session:
    """Sends jobs on the backend's own instance: in that session or, with none, each alone.

    Given the backend itself, or `Session.from_id`, the client looks the device up again by its name, and
    so bills the account's default instance.
    """
    from qiskit_ibm_runtime import Session

    session = Session(backend, create_new=False)
    session._session_id = session_id
    return session


def session_details(backend: IBMBackend, session_id: str) -> dict[str, Any]:
    """IBM's own record. Not every version of `Session.details` passes on the usage in resource units."""
    return backend._api_client.session_details(session_id)


def http_status(error: BaseException | None) -> int | None:
    """The status behind one of the client's errors: -1 if no answer came, None if it is of another kind."""
    from qiskit_ibm_runtime.api.exceptions import RequestsApiError
    from qiskit_ibm_runtime.exceptions import IBMNotAuthorizedError

    while error is not None and not isinstance(error, RequestsApiError | IBMNotAuthorizedError):
        error = error.__context__
    return None if error is None else getattr(error, "status_code", 401)


def decode_result(text: str, program: str) -> Any:
    """What `job.result()` makes of the downloaded result of an "executor" or a "sampler" job."""
    from qiskit_ibm_runtime import RuntimeJobV2

    # The chain of decoders differs between versions of the client, so a finished job applies it.
    download = SimpleNamespace(job_results=lambda job_id: text)
    job = RuntimeJobV2(backend=None, api_client=download, job_id="download", program_id=program, service=None)
    job._status = "DONE"
    return job.result()
