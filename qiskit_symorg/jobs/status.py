"""Where the jobs of a run stand."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from qiskit_symorg.core.result import Block, Result, Row
from qiskit_symorg.jobs.store.ledger import ACTIVE, STATES, Job


@dataclass(frozen=True, repr=False)
class Status(Result):
    """The jobs of a run, and of the runs that it holds.

    Attributes:
        jobs: The id and state of each, and the `run` that it belongs to if that is a nested one.
        errors: What IBM said about the failed ones.
        seconds_to_send: The estimated device time of the jobs that resuming would send.
        unplanned: The work that has no jobs yet, such as the later updates of a training.
    """

    jobs: tuple[dict[str, Any], ...]
    errors: tuple[str, ...]
    seconds_to_send: float
    unplanned: tuple[str, ...] = ()

    @classmethod
    def of(cls, jobs: list[Job], unplanned: tuple[str, ...] = ()) -> Status:
        errors = (
            attempt.error if attempt.id in attempt.error else f"Job {attempt.id} has failed: {attempt.error}"
            for job in jobs
            for attempt in job.attempts
            if job.state == "failed" and attempt.id == job.id and attempt.error
        )
        seconds = sum(job.expected_seconds for job in jobs if job.missing)
        return cls(
            tuple({"id": job.id, "state": job.state} for job in jobs), tuple(errors), seconds, unplanned
        )

    @classmethod
    def joined(cls, runs: Mapping[str, Status]) -> Status:
        """That of several runs, by name. The outermost run has the name ""."""
        jobs, errors, unplanned = [], [], []
        for name, status in runs.items():
            place, prefix = ({"run": name}, f"{name}: ") if name else ({}, "")
            jobs += [job | place for job in status.jobs]
            errors += [prefix + line for line in status.errors]
            unplanned += [prefix + line for line in status.unplanned]
        seconds = sum(status.seconds_to_send for status in runs.values())
        return cls(tuple(jobs), tuple(errors), seconds, tuple(unplanned))

    @property
    def counts(self) -> dict[str, int]:
        """The number of jobs in each state that occurs.

        The states are "done", "running", "queued", "sending" (IBM has not confirmed it), "unsent", "failed"
        and "cancelled".
        """
        tally = Counter(job["state"] for job in self.jobs)
        return {state: tally[state] for state in STATES if tally[state]}

    @property
    def complete(self) -> bool:
        """Whether every shot is stored."""
        return not self.unplanned and self.counts.keys() <= {"done"}

    @property
    def needs_resuming(self) -> bool:
        """Whether waiting alone would leave the run incomplete."""
        return bool(self.unplanned or self.counts.keys() - {"done", *ACTIVE})

    def to_dict(self) -> dict[str, Any]:
        lists = {name: list(getattr(self, name)) for name in ("jobs", "errors", "unplanned")}
        return {
            "complete": self.complete,
            "counts": self.counts,
            "seconds_to_send": self.seconds_to_send,
        } | lists

    def _frame_rows(self) -> Iterator[Row]:
        for state, count in self.counts.items():
            yield {"state": state, "quantity": "jobs", "value": count}

    def _blocks(self) -> Iterator[Block]:
        tally = ", ".join(f"{count} {state}" for state, count in self.counts.items())
        head = ("Complete." if self.complete else "Incomplete.") + (tally and f" Jobs: {tally}.")
        advice = "Resume the run, or repeat its request on this folder: that sends only what is missing."
        yield "\n".join([head, *self.errors, *self.unplanned, *[advice] * self.needs_resuming])
