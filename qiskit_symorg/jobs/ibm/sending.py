"""Send the missing jobs of a round to an IBM device: within the budget, and each exactly once."""

from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from time import sleep
from typing import Any

from qiskit_ibm_runtime import IBMBackend
from qiskit_ibm_runtime.executor_sampler import Sampler

from qiskit_symorg.backends.ibm_account import (
    BACK_OFF_SECONDS,
    account_name,
    instance_hash,
    is_transient,
    service_error,
    with_deadline,
)
from qiskit_symorg.compiling.compiled import CompiledPlan
from qiskit_symorg.compiling.execution import Execution
from qiskit_symorg.compiling.sampler_options import checked_options, job_options
from qiskit_symorg.core.errors import InputError
from qiskit_symorg.core.ibm_internals import http_status, instance_of, sampler_mode
from qiskit_symorg.core.job_tags import run_tag
from qiskit_symorg.core.plan import Plan
from qiskit_symorg.core.progress import progress
from qiskit_symorg.jobs.books import Books
from qiskit_symorg.jobs.budget import Budget
from qiskit_symorg.jobs.caps import LONGEST_JOB_SECONDS, learn, least_caps
from qiskit_symorg.jobs.ibm.billing import Quota, paid_by, settle
from qiskit_symorg.jobs.ibm.footprint import request_bytes
from qiskit_symorg.jobs.ibm.packing import PackedJob, packing_from_record
from qiskit_symorg.jobs.ibm.preflight import check_against_target
from qiskit_symorg.jobs.ibm.pubs import job_pubs
from qiskit_symorg.jobs.ibm.sessions import batch, open_session, refuse_session_on_open_plan, update_session
from qiskit_symorg.jobs.ibm.tracking import Tracker
from qiskit_symorg.jobs.store.ledger import Job, Ledger, SessionRecord
from qiskit_symorg.jobs.store.run_folder import RunFolder

_LIST_LAG_SECONDS = 10
"""How long a job that IBM has accepted is allowed to take to appear in its list."""


@dataclass
class Sender:
    """Sends one round. The caller holds the folder's lock, and is inside `with budget:`."""

    folder: RunFolder
    ledger: Ledger
    plan: Plan
    compiled: CompiledPlan
    backend: IBMBackend
    execution: Execution
    budget: Budget

    def send_missing(self) -> None:
        """Check the jobs that are unsent, failed or cancelled, put their tags on disk, and send them."""
        assert self.ledger.packing is not None
        packing = packing_from_record(self.folder.get(self.ledger.packing))
        for job in self.ledger.jobs:
            if job.state == "sending":
                self._look_again(job)
        with self.budget.spending(self.folder.directory, self.ledger) as books:
            self.backend = paid_by(self.backend, self.execution.instance or books.instance, self.compiled)
            check_against_target(self.plan, self.compiled, self.backend)
            missing = [
                (job, each) for job, each in zip(self.ledger.jobs, packing, strict=True) if job.missing
            ]
            if not missing:
                return
            session = self._approve([job for job, _ in missing], books)
            self.folder.save(self.ledger)
            mode = sampler_mode(self.backend, session.id if session else None)
            with batch(self.backend) if self.execution.mode == "batch" else nullcontext(mode) as mode:
                for job, packed in progress(missing, "Sending jobs"):
                    self._send_once(job, packed, mode)

    @property
    def _tracker(self) -> Tracker:
        return Tracker(self.backend.service, self.folder, self.ledger)

    def _approve(self, jobs: list[Job], books: Books) -> SessionRecord | None:
        """Give each job its payer, its cap and its session, or refuse them all."""
        quota, in_session = Quota(self.backend, books.jobs), self.execution.mode == "session"
        if in_session:
            refuse_session_on_open_plan(quota)
        for job in jobs:
            job.allowed_seconds = None
        # A session needs a second of life before the cap of its last job.
        session = self._settle(jobs, books, extra=in_session)
        if session is None:
            books.require(jobs, extra=in_session)
        own_cap = self._own_cap(jobs)
        quota.require(sum(job.expected_seconds for job in jobs))

        caps = [] if in_session else books.caps(jobs)
        if in_session:
            if session is None:
                session = open_session(self.backend, books.session_limits(jobs))
                self.ledger.sessions.append(session)
            close = partial(update_session, self.backend.service, session, close=True)
            self.budget.hold_session(session.id, close, books)
            caps = [session.job_seconds] * len(jobs)
        books.keep(instance := instance_hash(instance_of(self.backend)))
        self.ledger.account = account_name(self.backend.service)
        for job, cap in zip(jobs, caps, strict=True):
            job.allowed_seconds = min(filter(None, [cap, own_cap]), default=None)
            job.instance, job.session = instance, session.id if session else None
        return session

    def _settle(self, jobs: list[Job], books: Books, extra: int) -> SessionRecord | None:
        """Fetch late charges, and wait for them if they decide. Returns any open session that suits."""
        service, pauses = self.backend.service, iter(BACK_OFF_SECONDS)
        while True:
            attempts = [attempt for job in books.jobs for attempt in job.attempts if attempt.unsettled]
            for attempt in attempts:
                settle(service, attempt)
            learn(jobs, books.jobs)
            sessions = [session for session in books.sessions if session.unsettled]
            for session in sessions:
                suits = self._suits(session, jobs, books)
                is_known = (
                    update_session(service, session, close=not suits) or session.id == self.budget.session_id
                )
                if suits and is_known and session.accepting:
                    return session
            settled = not any(each.unsettled for each in attempts) and not any(
                each.unsettled for each in sessions
            )
            if settled or books.affords(sum(least_caps(jobs)) + extra) or not (pause := next(pauses, 0)):
                return None
            sleep(pause)

    def _suits(self, session: SessionRecord, jobs: list[Job], books: Books) -> bool:
        place = self.backend.name, instance_hash(instance_of(self.backend))
        return (
            self.execution.mode == "session"
            and (session.backend, session.instance) == place
            and books.affords(0)
            and max(least_caps(jobs)) <= (session.job_seconds or LONGEST_JOB_SECONDS)
        )

    def _own_cap(self, jobs: list[Job]) -> int | None:
        """The user's `max_execution_time`, unless it would stop a job."""
        cap, least = checked_options(self.execution).max_execution_time, max(least_caps(jobs))
        if cap and cap < least:
            raise InputError(
                f"sampler_options sets max_execution_time to {cap} s, and a job needs {least} s with a "
                "margin. IBM would stop it and charge for it, so nothing was sent. Raise that option."
            )
        return cap and min(cap, LONGEST_JOB_SECONDS)

    def _look_again(self, job: Job, pause: float = _LIST_LAG_SECONDS) -> bool:
        """Say whether a submission that was never confirmed has reached IBM after all."""
        attempts = len(job.attempts)
        sleep(pause)
        self._tracker.reconcile(job)
        return len(job.attempts) > attempts

    def _send_once(self, job: Job, packed: PackedJob, mode: Any) -> None:
        """Only IBM's list says whether the job exists, since a request that fails may have made it."""
        assert job.tag is not None
        tags = [run_tag(self.folder.manifest["id"]), job.tag]
        execution = packed.adjusted(self.execution)
        options = job_options(execution, packed.shots, packed.twirl, tags, job.allowed_seconds)
        pubs = job_pubs(packed, self.plan, self.compiled, job.tag)
        send = partial(Sampler(mode, options).run, pubs, shots=packed.shots)
        before, pauses = job.state, iter(BACK_OFF_SECONDS)
        # The folder may be an old copy of one that has sent this job.
        if self._look_again(job, pause=0) and not job.missing:
            return
        while True:
            job.state = "sending"
            self.folder.save(self.ledger)
            try:
                job.id = with_deadline(send, request_bytes(pubs)).job_id()
            except Exception as error:
                # A request that timed out may still arrive, so it is not repeated now.
                pause = next(pauses, 0) if is_transient(error) and not isinstance(error, TimeoutError) else 0
                refused = 400 <= (http_status(error) or 0) < 500
                if self._look_again(job, pause) or (not refused and self._look_again(job)):
                    return
                if not pause:
                    job.state = before if refused else "sending"
                    self.folder.save(self.ledger)
                    raise service_error(self.backend.service, "send a job", error) from None
            else:
                job.add_attempt(job.id)
                job.state = "queued"
                self.folder.save(self.ledger)
                self._tracker.reconcile(job)
                return
