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
    """One job at IBM. `seconds` is its charge, once IBM has settled it."""

    id: str
    state: str
    seconds: float | None = None
    error: str | None = None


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

    @property
    def missing(self) -> bool:
        """Whether resuming would send it."""
        return self.state not in ("done", *ACTIVE)


@dataclass
class Ledger:
    """One round: a plan, its compiled circuits, how it is split into jobs, and those jobs."""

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

    @classmethod
    def from_dict(cls, fields: dict[str, Any]) -> Ledger:
        jobs = [
            Job(**{**job, "attempts": [Attempt(**attempt) for attempt in job["attempts"]]})
            for job in fields["jobs"]
        ]
        return cls(**{**fields, "jobs": jobs})
