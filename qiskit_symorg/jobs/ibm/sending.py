"""Send the missing jobs of a round to an IBM device, each exactly once."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from time import sleep
from typing import Any

from qiskit.exceptions import QiskitError
from qiskit_ibm_runtime import Batch, IBMBackend, Sampler, Session

from qiskit_symorg.backends.ibm_account import BACK_OFF_SECONDS, ask, is_transient, service_error
from qiskit_symorg.compiling.compiled import CompiledPlan
from qiskit_symorg.compiling.execution import Execution
from qiskit_symorg.compiling.sampler_options import job_options
from qiskit_symorg.core.errors import RunError
from qiskit_symorg.core.ibm_internals import instance_of
from qiskit_symorg.core.job_tags import run_tag
from qiskit_symorg.core.plan import Plan
from qiskit_symorg.core.progress import progress
from qiskit_symorg.jobs.budget import Budget
from qiskit_symorg.jobs.ibm.packing import PackedJob, packing_from_record
from qiskit_symorg.jobs.ibm.preflight import check_against_target
from qiskit_symorg.jobs.ibm.pubs import job_pubs
from qiskit_symorg.jobs.ibm.quota import check_quota
from qiskit_symorg.jobs.ibm.tracking import Tracker, instance_hash, settle
from qiskit_symorg.jobs.store.ledger import ACTIVE, Attempt, Job, Ledger
from qiskit_symorg.jobs.store.run_folder import RunFolder


@dataclass
class Sender:
    """Sends one round. The caller holds the folder's lock."""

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
        pairs = zip(self.ledger.jobs, packing_from_record(self.folder.get(self.ledger.packing)), strict=True)
        missing = [(job, packed) for job, packed in pairs if job.missing]
        check_against_target(self.plan, self.compiled, self.backend)
        budget = self.budget or Budget(self.execution.max_seconds)
        with budget.spending(self.folder.directory, self.ledger, partial(settle, self.backend.service)):
            self._approve([job for job, _ in missing])
            self.folder.save(self.ledger)
            with self._mode(sum(job.allowed_seconds or 0 for job, _ in missing) or None) as mode:
                for job, packed in progress(missing, "Sending jobs"):
                    self._send_once(job, packed, mode)

    def _approve(self, jobs: list[Job]) -> None:
        service, instance = self.backend.service, instance_of(self.backend)
        if service.active_instance() != instance:
            # The quota is that of the active instance, which listing jobs selects.
            ask(service, "reach the instance", lambda: service.jobs(limit=1, instance=instance))
        check_quota(service, sum(job.estimated_seconds for job in jobs))
        for job in jobs:
            job.instance = instance_hash(instance)

    @contextmanager
    def _mode(self, allowed_seconds: int | None) -> Iterator[Any]:
        backend, mode = self.backend, self.execution.mode
        if mode == "job":
            yield backend
            return
        # A session is charged for all the time that it holds the device, so the budget bounds that too.
        opened = ask(
            backend.service,
            f"open a {mode}",
            lambda: Session(backend, max_time=allowed_seconds) if mode == "session" else Batch(backend),
        )
        try:
            yield opened
        finally:
            with suppress(RunError):  # IBM closes it when it falls idle.
                ask(backend.service, f"close the {mode}", opened.close)

    def _send_once(self, job: Job, packed: PackedJob, mode: Any) -> None:
        """Only IBM's list says whether the job exists, since a request that fails may have made it."""
        assert job.tag is not None
        tracker = Tracker(self.backend.service, self.folder, self.ledger)
        tags = [run_tag(self.folder.manifest["id"]), job.tag]
        sampler = Sampler(
            mode, job_options(self.execution, packed.shots, packed.twirl, tags, job.allowed_seconds)
        )
        pubs = job_pubs(packed, self.plan, self.compiled, job.tag)
        tracker.reconcile(job)  # The folder may be an old copy of one that has sent this job.
        before, attempts = job.state, len(job.attempts)
        pauses = iter(BACK_OFF_SECONDS)
        while job.state not in ACTIVE and len(job.attempts) == attempts:
            job.state = "sending"
            self.folder.save(self.ledger)
            try:
                job.id = sampler.run(pubs, shots=packed.shots).job_id()
            except (QiskitError, OSError) as error:
                pause = next(pauses, None) if is_transient(error) else None
                sleep(pause or 0)  # IBM's list may lag, so wait before looking.
                tracker.reconcile(job)
                if pause is None and len(job.attempts) == attempts:
                    job.state = "sending" if is_transient(error) else before
                    self.folder.save(self.ledger)
                    raise service_error(self.backend.service, "send a job", error) from None
            else:
                job.attempts.append(Attempt(job.id, "queued", allowed_seconds=job.allowed_seconds))
                job.state = "queued"
                self.folder.save(self.ledger)
                tracker.reconcile(job)
