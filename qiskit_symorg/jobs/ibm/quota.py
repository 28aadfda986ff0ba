"""Hold a run to the user's budget and to the instance's quota."""

from qiskit_ibm_runtime import QiskitRuntimeService

from qiskit_symorg.backends.ibm_account import ask
from qiskit_symorg.core.errors import InputError, RunError
from qiskit_symorg.jobs.ibm.tracking import settle
from qiskit_symorg.jobs.store.ledger import ACTIVE, Job, Ledger
from qiskit_symorg.jobs.store.run_folder import RunFolder


def check_quota(service: QiskitRuntimeService, seconds: float) -> None:
    """IBM would accept the jobs and leave them waiting, or stop them half way."""
    usage = ask(service, "read the quota", service.usage)
    remaining = 0 if usage.get("usage_limit_reached") else usage.get("usage_remaining_seconds")
    if remaining is not None and remaining < seconds:
        raise RunError(
            f"The quota of this IBM instance is exhausted or too small: {remaining:g} s are left, and "
            f"the jobs need about {seconds:,.0f} s. They were not sent. Resume when there is time again, "
            "or use fewer shots."
        )


def _committed(job: Job) -> float:
    """What was charged, what IBM has yet to settle, and what jobs in flight are still allowed to use."""
    return sum(
        attempt.seconds
        if attempt.seconds is not None
        else (attempt.state in ACTIVE and job.allowed_seconds) or job.estimated_seconds
        for attempt in job.attempts
    )


def allot_budget(
    service: QiskitRuntimeService, folder: RunFolder, ledger: Ledger, jobs: list[Job], budget: float
) -> None:
    """Share what is left of `budget` among `jobs`, as the limits at which IBM stops them."""
    committed = 0.0
    others = (folder.ledger(round) for round in range(folder.rounds) if round != ledger.number)
    for each in filter(None, (ledger, *others)):
        ended = [attempt for job in each.jobs for attempt in job.attempts if attempt.state not in ACTIVE]
        if unsettled := [attempt for attempt in ended if attempt.seconds is None]:
            for attempt in unsettled:
                settle(service, attempt)
            folder.save(each)
        committed += sum(map(_committed, each.jobs))
    needed = sum(job.estimated_seconds for job in jobs)
    if committed + needed > budget:
        used = f", on top of {committed:,.1f} s that this run has used or reserved" if committed else ""
        raise InputError(
            f"max_seconds is {budget:g}, but the jobs to send need about {needed:,.1f} device seconds{used}. "
            "They were not sent. Raise that budget, or use fewer shots."
        )
    for job in jobs:
        job.allowed_seconds = int((budget - committed) * job.estimated_seconds / needed)
