"""Have IBM validate a plan's jobs and work out their charge, for free. The random bits are never fetched."""

import re
import time
from collections.abc import Sequence
from functools import partial
from time import sleep

from qiskit.providers.exceptions import QiskitBackendNotFoundError
from qiskit_ibm_runtime import IBMBackend, RuntimeJobV2
from qiskit_ibm_runtime.executor_sampler import Sampler

from qiskit_symorg.backends.ibm_account import ask, redact
from qiskit_symorg.compiling.compiled import CompiledPlan
from qiskit_symorg.compiling.execution import Execution
from qiskit_symorg.compiling.sampler_options import job_options
from qiskit_symorg.core.errors import RunError
from qiskit_symorg.core.ibm_internals import instance_of, sampler_mode
from qiskit_symorg.core.plan import Plan
from qiskit_symorg.jobs.ibm.billing import settle
from qiskit_symorg.jobs.ibm.footprint import request_bytes
from qiskit_symorg.jobs.ibm.packing import PackedJob
from qiskit_symorg.jobs.ibm.pubs import job_pubs
from qiskit_symorg.jobs.store.ledger import Attempt

_TAG = "so-dry-run"
_POLL_SECONDS, _PATIENCE_SECONDS = 2, 900  # Someone is waiting for the plan, so the wait must end.


def dry_run(
    backend: IBMBackend, plan: Plan, compiled: CompiledPlan, jobs: Sequence[PackedJob], execution: Execution
) -> tuple[list[float] | None, list[str]]:
    """Each job's seconds, or None if the instance has no dry runs, and a note that says which."""
    service = backend.service
    if (mock := ask(service, "look up the dry-run device", lambda: _mock_of(backend))) is None:
        return None, [
            "This instance has no dry runs (Flex, Premium and On-Prem do), so the time is estimated."
        ]
    remotes = []
    for job in jobs:
        options = job_options(job.adjusted(execution), job.shots, job.twirl, [_TAG], None)
        # All that the client's `dry_run=True` does is to look up this device, on the default instance.
        sampler = Sampler(sampler_mode(mock), options)
        pubs = job_pubs(job, plan, compiled, _TAG)
        send = partial(sampler.run, pubs, shots=job.shots)
        remotes.append(ask(service, "send a dry run", send, request_bytes(pubs)))
    charges = [_charge(backend, remote) for remote in remotes]
    seconds, units = [each.seconds or 0 for each in charges], sum(each.units or 0 for each in charges)
    rate = f", at {60 * units / sum(seconds):.3g} resource units a minute" if units and any(seconds) else ""
    return seconds, [f"IBM's dry run has accepted the jobs and given their time{rate}."]


def _mock_of(backend: IBMBackend) -> IBMBackend | None:
    try:
        return backend.service.backend(re.sub("^[^_]+", "mock", backend.name), instance=instance_of(backend))
    except QiskitBackendNotFoundError:
        return None


def _charge(backend: IBMBackend, remote: RuntimeJobV2) -> Attempt:
    service, attempt = backend.service, Attempt(remote.job_id(), "done")
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while time.monotonic() < deadline:
        state = ask(service, "follow the dry run", remote.status)
        if state in ("ERROR", "CANCELLED"):
            raise RunError(f"The dry run did not pass: {redact(service, remote.error_message() or state)}")
        if state == "DONE":
            settle(service, attempt, remote)
            if attempt.seconds is not None:
                return attempt
        sleep(_POLL_SECONDS)
    raise RunError(
        f"The dry run {attempt.id} took over {_PATIENCE_SECONDS} s. Plan without it, or try later."
    )
