"""All that is used of IBM's client beyond its documented names. It loads slowly, so only on demand."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from qiskit_ibm_runtime import IBMBackend


def instance_of(backend: IBMBackend) -> str:
    """The CRN of the instance that pays for the backend's jobs."""
    return backend._instance


def http_status(error: BaseException | None) -> int | None:
    """The status behind one of the client's errors: -1 if no answer came, None if it is of another kind."""
    from qiskit_ibm_runtime.api.exceptions import RequestsApiError

    while error is not None and not isinstance(error, RequestsApiError):
        error = error.__context__
    return None if error is None else error.status_code


def decode_result(text: str, program: str) -> Any:
    """What `job.result()` makes of the downloaded result of an "executor" or a "sampler" job."""
    from qiskit_ibm_runtime.decoders.defaults import DEFAULT_DECODERS

    result: Any = text
    for decoder in DEFAULT_DECODERS[program]:
        if decoder.is_applicable(result):
            result = decoder.decode(result)
    return result
