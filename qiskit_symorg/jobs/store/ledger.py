"""What a run remembers about each round and its jobs."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

Reference = dict[str, Any]
"""Where a store keeps one `Request`."""

STATES = ("done", "running", "queued", "sending", "unsent", "failed", "cancelled")
"""The states of a job, from the most to the least useful."""

ACTIVE = ("running", "queued")
OPEN = (*ACTIVE, "sending")


@dataclass
class Attempt:
    """One job at IBM. `seconds` is its charge, once IBM has settled it; IBM stops it at `allowed_seconds`."""

    id: str
    state: str
    seconds: float | None = None
    error: str | None = None
    allowed_seconds: int | None = None

    @property
    def unsettled(self) -> bool:
        """Whether it has ended, and its charge is still to come."""
        return self.state not in ACTIVE and self.seconds is None


@dataclass
class Job:
    """A share of a round's executions.

    Attributes:
        tag: Finds the job at IBM. It is on disk before the job is sent.
        state: "sending" until IBM confirms the job, and "done" only once its shots are stored.
        estimated_seconds: The device time that it should take.
        allowed_seconds: Its share of the budget, after which IBM stops it.
        instance: A hash of the IBM instance that it was sent to.
        id: The attempt that counts.
        attempts: Every job that IBM holds under the tag: failures, cancelled copies, and the one that counts.
        calibration: The file with the device's calibration while the job ran.
        chunks: The parts in which IBM ran it, in order of time.
    """

    executions: int
    tag: str | None = None
    state: str = "unsent"
    estimated_seconds: float = 0.0
    allowed_seconds: int | None = None
    instance: str | None = None
    id: str | None = None
    attempts: list[Attempt] = field(default_factory=list)
    shots: Reference | None = None
    collected: str | None = None
    calibration: str | None = None
    chunks: list[dict[str, Any]] = field(default_factory=list)

    @property
    def missing(self) -> bool:
        """Whether resuming would send it."""
        return self.state not in ("done", *ACTIVE)

    @property
    def committed_seconds(self) -> float:
        """What it was charged, plus the most that its attempts without a charge can still cost."""
        most = self.allowed_seconds or self.estimated_seconds
        unconfirmed = most if self.state == "sending" and self.allowed_seconds else 0.0
        return unconfirmed + sum(
            attempt.allowed_seconds or most if attempt.seconds is None else attempt.seconds
            for attempt in self.attempts
        )


@dataclass
class Ledger:
    """One round: a plan, its compiled circuits, how it is split into jobs, and those jobs.

    `budget` is the path, from the run's folder, to the folder whose budget it spends.
    """

    number: int
    layout: list[int]
    depth: int
    two_qubit_gates: int
    execution: dict[str, Any]
    details: dict[str, Any]
    jobs: list[Job]
    plan: Reference
    compiled: Reference
    packing: Reference | None = None
    budget: str | None = None

    @property
    def unsettled(self) -> bool:
        return any(attempt.unsettled for job in self.jobs for attempt in job.attempts)

    @classmethod
    def from_dict(cls, fields: dict[str, Any]) -> Ledger:
        jobs = [
            Job(**{**job, "attempts": [Attempt(**attempt) for attempt in job["attempts"]]})
            for job in fields["jobs"]
        ]
        return cls(**{**fields, "jobs": jobs})
