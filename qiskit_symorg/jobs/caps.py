"""What a job will be charged, going by those before it, and the cap at which IBM is told to stop it."""

import math
from collections.abc import Sequence

import numpy as np

from qiskit_symorg.jobs.store.ledger import Job

OVERHEAD_SECONDS = 2.0
"""IBM's figure for loading one sub-job."""
LONGEST_JOB_SECONDS = 3 * 3600
"""IBM stops every job then, and accepts no higher cap."""
MARGIN = 1.25
"""A job that reaches its cap is charged and gives no shots, so the cap is at least this times its time."""

_DOUBTS = np.array([OVERHEAD_SECONDS, 0.5])
"""How far the estimate may be off: by one more sub-job, and by half of the time of the executions."""
_ROUNDING = 0.3
"""The scatter of a charge that is given in whole seconds."""


def learn(jobs: Sequence[Job], earlier: Sequence[Job]) -> None:
    """Correct each estimate e to e + a + b (e − 2 s), with a and b by ridge regression on past charges.

    The penalty, (`_ROUNDING` / `_DOUBTS`)², blames what short jobs took in excess on the overhead a, and
    what long ones did on the rate b. A job that was stopped at its cap is expected to take longer than that.
    """
    charges = [
        (job.estimated_seconds, attempt.seconds)
        for job in earlier
        for attempt in job.attempts
        if attempt.seconds and (attempt.state == "done" or attempt.was_stopped)
    ]
    if not charges:
        return
    estimates, charged = np.array(charges, dtype=float).T
    terms = np.column_stack([np.ones_like(estimates), estimates - OVERHEAD_SECONDS])
    a, b = np.linalg.solve(
        terms.T @ terms + np.diag((_ROUNDING / _DOUBTS) ** 2), (charged - estimates) @ terms
    )
    for job in jobs:
        fitted = job.estimated_seconds + a + b * (job.estimated_seconds - OVERHEAD_SECONDS)
        stopped = [MARGIN * (attempt.seconds or 0) for attempt in job.attempts if attempt.was_stopped]
        job.learned_seconds = float(max(fitted, *stopped, 1.0))


def least_cap(estimated: float, expected: float | None = None) -> int:
    """With the margin, and never below the plain estimate. IBM takes whole seconds."""
    return min(math.ceil(max(estimated, MARGIN * (expected or estimated))), LONGEST_JOB_SECONDS)


def least_caps(jobs: list[Job]) -> list[int]:
    return [least_cap(job.estimated_seconds, job.expected_seconds) for job in jobs]


def ample_cap(least: int) -> int:
    """One that a job reaches only if something is wrong: four times the least, and five more sub-jobs."""
    return min(4 * least + 5 * int(OVERHEAD_SECONDS), LONGEST_JOB_SECONDS)
