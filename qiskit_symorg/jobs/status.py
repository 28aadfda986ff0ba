"""Where the jobs of a run stand."""

from __future__ import annotations

from collections import Counter
from dataclasses import asdict, dataclass
from typing import Any

from qiskit_symorg.jobs.store.ledger import ACTIVE, STATES, Job


@dataclass(frozen=True, repr=False)
class Status:
    """The jobs of a run.

    Attributes:
        complete: Whether every shot is stored.
        counts: The number of jobs in each state that occurs: "done", "running", "queued", "sending"
            (IBM has not confirmed it), "unsent", "failed" or "cancelled".
        jobs: The id and state of each.
        errors: What IBM said about the failed ones.
        seconds_to_send: The estimated device time of the jobs that resuming would send.
    """

    complete: bool
    counts: dict[str, int]
    jobs: tuple[dict[str, Any], ...]
    errors: tuple[str, ...]
    seconds_to_send: float

    @classmethod
    def of(cls, jobs: list[Job], expects_jobs: bool = True) -> Status:
        tally = Counter(job.state for job in jobs)
        return cls(
            complete=tally["done"] == len(jobs) and (bool(jobs) or not expects_jobs),
            counts={state: tally[state] for state in STATES if tally[state]},
            jobs=tuple({"id": job.id, "state": job.state} for job in jobs),
            errors=tuple(
                attempt.error
                for job in jobs
                for attempt in job.attempts
                if job.state == "failed" and attempt.id == job.id and attempt.error
            ),
            seconds_to_send=sum(job.estimated_seconds for job in jobs if job.missing),
        )

    def to_dict(self) -> dict[str, Any]:
        return asdict(self) | {"jobs": list(self.jobs), "errors": list(self.errors)}

    def __repr__(self) -> str:
        if not self.jobs:
            return "Complete." if self.complete else "Not started."
        tally = ", ".join(f"{count} {state}" for state, count in self.counts.items())
        lines = [f"{'Complete' if self.complete else 'Incomplete'}. Jobs: {tally}.", *self.errors]
        if self.counts.keys() - {"done", *ACTIVE}:
            lines.append(
                "Run or submit the same request on this folder again: it sends only what is missing."
            )
        return "\n".join(lines)
