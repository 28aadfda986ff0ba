"""What a run remembers about each round and its jobs."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import Any

Reference = dict[str, Any]
"""Where a store keeps one `Record`."""

STATES = ("done", "running", "queued", "sending", "unsent", "failed", "cancelled")
"""The states of a job, from the most to the least useful."""

ACTIVE = ("running", "queued")
OPEN = (*ACTIVE, "sending")


@dataclass
class Attempt:
    """One job at IBM.

    Attributes:
        seconds: Its charge, once IBM has settled it.
        units: The same in resource units.
        allowed_seconds: Its cap.
        session: The session that it ran in, whose time is billed in place of its own.
    """

    id: str
    state: str
    seconds: float | None = None
    error: str | None = None
    allowed_seconds: int | None = None
    units: float | None = None
    session: str | None = None

    @property
    def unsettled(self) -> bool:
        """Whether it has ended, and its charge is still to come."""
        return self.state not in ACTIVE and self.seconds is None and self.units is None

    @property
    def was_stopped(self) -> bool:
        """Whether it ran into its cap."""
        return self.state == "failed" and (self.seconds or 0) >= (self.allowed_seconds or math.inf)


@dataclass
class SessionRecord:
    """One session at IBM.

    Attributes:
        life: The seconds after which IBM starts no more of its jobs.
        job_seconds: The cap of each of its jobs.
        accepting: Whether it still took jobs when last asked.
        seconds: Its charge, once it has ended.
        units: The same in resource units.
    """

    id: str
    backend: str
    instance: str
    life: int | None
    job_seconds: int | None
    accepting: bool = True
    seconds: float | None = None
    units: float | None = None

    @property
    def unsettled(self) -> bool:
        return self.seconds is None and self.units is None

    @property
    def committed_seconds(self) -> float:
        """Its charge, or else the most that it can come to."""
        return (self.life or math.inf) + (self.job_seconds or 0) if self.seconds is None else self.seconds


@dataclass
class Job:
    """A share of a round's executions.

    Attributes:
        tag: Finds the job at IBM. It is on disk before the job is sent.
        state: "sending" until IBM confirms the job, and "done" only once its shots are stored.
        estimated_seconds: The device time that it should take, by IBM's rule.
        learned_seconds: That estimate, corrected by what earlier jobs were charged.
        allowed_seconds: Its share of the budget, after which IBM stops it.
        instance: A hash of the IBM instance that it was sent to.
        session: The id of the session that it was sent in.
        id: The attempt that counts.
        attempts: Every job that IBM holds under the tag: failures, cancelled copies, and the one that counts.
        calibration: The file with the device's calibration while the job ran.
        chunks: The parts in which IBM ran it, in order of time.
    """

    executions: int
    tag: str | None = None
    state: str = "unsent"
    estimated_seconds: float = 0.0
    learned_seconds: float | None = None
    allowed_seconds: int | None = None
    instance: str | None = None
    session: str | None = None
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
    def expected_seconds(self) -> float:
        return self.learned_seconds or self.estimated_seconds

    @property
    def committed_seconds(self) -> float:
        """What it was charged outside sessions, plus the most that attempts without a charge can cost."""
        unconfirmed = self.allowed_seconds if self.state == "sending" and not self.session else None
        return (unconfirmed or 0) + sum(
            attempt.allowed_seconds or self.expected_seconds if attempt.seconds is None else attempt.seconds
            for attempt in self.attempts
            if not attempt.session
        )

    def add_attempt(self, job_id: str) -> None:
        self.attempts.append(
            Attempt(job_id, "queued", allowed_seconds=self.allowed_seconds, session=self.session)
        )


@dataclass
class Ledger:
    """One round: a plan, its compiled circuits, how it is split into jobs, and those jobs.

    Attributes:
        budget: The path, from the run's folder, to the folder whose budget it spends.
        account: The name of the saved IBM account that sent its jobs.
        sessions: Those that were opened for it. Later rounds and other runs may have used them too.
        tiles: How many copies of the circuits run side by side. `layout` has one after another.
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
    account: str | None = None
    sessions: list[SessionRecord] = field(default_factory=list)
    tiles: int = 1

    @property
    def active(self) -> bool:
        """Whether IBM may still be working on any of its jobs."""
        return any(job.state in OPEN for job in self.jobs)

    @property
    def unsettled(self) -> bool:
        """Whether a charge is still to come for a job that has ended, or for a session."""
        late = any(attempt.unsettled for job in self.jobs for attempt in job.attempts)
        return late or any(session.unsettled for session in self.sessions)

    @classmethod
    def from_dict(cls, fields: dict[str, Any]) -> Ledger:
        jobs = [
            Job(**{**job, "attempts": [Attempt(**attempt) for attempt in job["attempts"]]})
            for job in fields["jobs"]
        ]
        for job in jobs:
            for attempt in job.attempts:  # Format version 1 kept only the job's latest cap.
                attempt.allowed_seconds = attempt.allowed_seconds or job.allowed_seconds
        sessions = [SessionRecord(**session) for session in fields.get("sessions", ())]
        return cls(**{**fields, "jobs": jobs, "sessions": sessions})
