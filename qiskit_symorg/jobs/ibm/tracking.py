"""Bring a round's ledger into line with what IBM holds: find jobs by tag, drop copies, fetch results."""

from contextlib import suppress
from copy import deepcopy
from datetime import UTC
from functools import partial

from qiskit.primitives import PrimitiveResult
from qiskit_ibm_runtime import QiskitRuntimeService, RuntimeJobV2
from qiskit_ibm_runtime.exceptions import RuntimeInvalidStateError, RuntimeJobNotFound

from qiskit_symorg.backends.ibm_account import ask, find_instance, is_transient, redact
from qiskit_symorg.core.errors import InputError, RunError
from qiskit_symorg.core.ibm_internals import http_status
from qiskit_symorg.core.job_tags import TAG_KEY
from qiskit_symorg.jobs.ibm.billing import settle
from qiskit_symorg.jobs.ibm.pubs import store_result
from qiskit_symorg.jobs.ibm.sessions import update_session
from qiskit_symorg.jobs.store.ledger import ACTIVE, OPEN, STATES, Attempt, Job, Ledger
from qiskit_symorg.jobs.store.run_folder import RunFolder

_STATES = {"DONE": "done", "RUNNING": "running", "ERROR": "failed", "CANCELLED": "cancelled"}
"""Any other state that IBM reports may still run, and counts as queued."""


class LostJobError(RunError):
    """IBM no longer has a job or its result. Sending it again costs money, so the user decides."""

    def __init__(self, job_id: str | None) -> None:
        super().__init__(
            f"IBM has no job {job_id}, or no result for it, in this account. If you downloaded it, import "
            "the file. To give it up, cancel the run; resuming then sends it again."
        )


def _alive(attempt: Attempt) -> bool:
    return attempt.state in ("done", *ACTIVE)


def _best(job: Job) -> Attempt | None:
    """The first of those that are furthest along or, if all have ended without shots, the latest."""
    latest = job.attempts[-1] if job.attempts else None
    return min(filter(_alive, job.attempts), key=lambda attempt: STATES.index(attempt.state), default=latest)


def _sampler_result(remote: RuntimeJobV2) -> PrimitiveResult | None:
    if not isinstance(result := remote.result(), PrimitiveResult | None):
        raise TypeError("it is not the result of a Sampler")
    return result


class Tracker:
    """Follows the jobs of one round. The caller holds the folder's lock."""

    def __init__(self, service: QiskitRuntimeService, folder: RunFolder, ledger: Ledger) -> None:
        self.service, self.folder, self.ledger = service, folder, ledger

    def refresh(self, cancel: bool = False) -> None:
        """Update each open job and store finished ones. Trouble with one does not hold back the others."""
        errors: list[Exception] = []
        for number, job in enumerate(self.ledger.jobs):
            if job.state not in OPEN:
                continue
            try:
                if (finished := self.reconcile(job, cancel)) is not None:
                    self._download(number, finished)
            except LostJobError as error:
                if cancel:
                    self._give_up(job)
                else:
                    errors.append(error)
            except (InputError, RunError) as error:
                if is_transient(error):  # The service is down, and the other jobs would wait as long.
                    raise
                errors.append(error)
        self._settle_late(close=cancel)
        if errors:
            raise errors[0]

    def _settle_late(self, close: bool) -> None:
        before = deepcopy(self.ledger) if self.ledger.unsettled else self.ledger
        for attempt in (attempt for job in self.ledger.jobs for attempt in job.attempts if attempt.unsettled):
            settle(self.service, attempt)
        for session in self.ledger.sessions:
            if session.unsettled:
                update_session(self.service, session, close)
        if self.ledger != before:
            self.folder.save(self.ledger)

    def reconcile(self, job: Job, cancel: bool = False) -> RuntimeJobV2 | None:
        """Keep the best of the jobs under the tag, and cancel the others: the client can send one twice.

        Returns the job to download, if one has finished.
        """
        before = deepcopy(job)
        remotes = ask(self.service, "look up the jobs", lambda: self._find(job))
        known = {attempt.id for attempt in job.attempts}
        for job_id in remotes:
            if job_id not in known:
                job.add_attempt(job_id)
        for attempt in filter(_alive, job.attempts):
            if attempt.id not in remotes:
                raise LostJobError(attempt.id)
            self._read_state(attempt, remotes[attempt.id])
        keep = None if cancel else _best(job)
        for attempt in job.attempts:
            if attempt is not keep and attempt.state in ACTIVE:
                remotes[attempt.id] = self._cancel(attempt, remotes[attempt.id])

        best = _best(job)
        # An earlier failure says nothing about a submission that IBM has yet to list.
        if best is not None and (_alive(best) or job.state != "sending" or best.id not in known):
            # A finished job counts as running until its shots are on disk.
            job.id, job.state = best.id, "running" if best.state == "done" else best.state
        if job != before:
            self.folder.save(self.ledger)
        return remotes[best.id] if best is not None and best.state == "done" else None

    def _find(self, job: Job) -> dict[str, RuntimeJobV2]:
        assert job.instance is not None
        instance = find_instance(self.service, job.instance)["crn"]
        listed = self.service.jobs(limit=None, job_tags=[job.tag], instance=instance, descending=False)
        remotes = {remote.job_id(): remote for remote in listed}
        # The list can lag behind a submission, and tags can be edited.
        for attempt in job.attempts:
            if attempt.id not in remotes:
                with suppress(RuntimeJobNotFound):
                    remotes[attempt.id] = self.service.job(attempt.id)
        return remotes

    def _read_state(self, attempt: Attempt, remote: RuntimeJobV2) -> None:
        attempt.state = _STATES.get(
            ask(self.service, f"read the state of job {attempt.id}", remote.status), "queued"
        )
        if attempt.state == "failed":
            attempt.error = redact(self.service, remote.error_message() or f"Job {attempt.id} has failed.")
        if attempt.state not in ACTIVE:
            settle(self.service, attempt, remote)
        if attempt.was_stopped:
            attempt.error = (
                f"IBM stopped job {attempt.id} at its cap of {attempt.allowed_seconds} s, and charged for "
                "that. Resuming sends it with a higher cap, if max_seconds allows."
            )

    def _cancel(self, attempt: Attempt, remote: RuntimeJobV2) -> RuntimeJobV2:
        def cancel() -> None:
            with suppress(RuntimeInvalidStateError):  # It ended in the meantime.
                remote.cancel()

        ask(self.service, f"cancel job {attempt.id}", cancel)
        # The handle now claims to be cancelled, but the job may have finished first.
        fresh = ask(self.service, f"find job {attempt.id}", lambda: self.service.job(attempt.id))
        self._read_state(attempt, fresh)
        return fresh

    def _give_up(self, job: Job) -> None:
        for attempt in filter(_alive, job.attempts):
            attempt.state = "cancelled"
        job.state = "cancelled"
        self.folder.save(self.ledger)

    def _download(self, number: int, remote: RuntimeJobV2) -> None:
        job = self.ledger.jobs[number]
        try:
            size = job.executions * len(self.ledger.layout) / 4  # with the flips of a twirl
            result = ask(self.service, f"download job {job.id}", partial(_sampler_result, remote), size)
        except RunError as error:
            if http_status(error) not in (404, 410):
                raise
            result = None
        if result is None:
            raise LostJobError(job.id)
        store_result(self.folder, self.ledger, number, result)
        self._keep_calibration(job, remote)

    def _keep_calibration(self, job: Job, remote: RuntimeJobV2) -> None:
        """A device is often recalibrated while a job waits in the queue."""
        with suppress(RunError):  # The shots are safe, and no analysis depends on this file.
            properties = ask(self.service, "read the calibration", remote.properties)
            if properties is not None:
                name = f"calibrations/{properties.last_update_date.astimezone(UTC):%Y%m%dT%H%M%SZ}.json"
                if not (self.folder.directory / name).exists():
                    delay = getattr(remote.backend().configuration(), "default_rep_delay", None)
                    self.folder.put_calibration(properties.to_dict() | {"rep_delay": delay}, name)
                job.calibration = name
                self.folder.save(self.ledger)


def missing_trace(service: QiskitRuntimeService, job: Job) -> str | None:
    """Which of the two ways from a finished job back to its run is broken, if any."""
    instance = find_instance(service, job.instance or "")["crn"]
    listed = ask(service, "look up the jobs", lambda: service.jobs(job_tags=[job.tag], instance=instance))
    remote = next((each for each in listed if each.job_id() == job.id), None)
    if remote is None:
        return f"IBM does not list job {job.id} under its tag, so after a crash it would be paid for twice."
    result = ask(service, f"download job {job.id}", remote.result)
    if result[0].metadata.get("circuit_metadata", {}).get(TAG_KEY) != job.tag:
        return f"The result of job {job.id} has lost its tag, so a download of it could not be imported."
    return None
