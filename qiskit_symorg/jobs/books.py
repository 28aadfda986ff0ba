"""What the jobs under one budget have spent, and how the rest is shared out as caps."""

import math
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from qiskit_symorg.core.errors import InputError
from qiskit_symorg.jobs.caps import LONGEST_JOB_SECONDS, ample_cap, least_cap, least_caps
from qiskit_symorg.jobs.cost import Cost
from qiskit_symorg.jobs.store.ledger import Job, Ledger, SessionRecord
from qiskit_symorg.jobs.store.manifest import write_manifest

BUDGET = "budget.json"


@dataclass(eq=False)
class Books:
    """All jobs and sessions under one budget, and what it leaves for more.

    Attributes:
        ledgers: The last is the round that is being sent. Where a round stands twice, the later one counts.
        last_instance: The hash of the instance that jobs were last approved for.
        whole: The cost of all the work, sent or not, if that was announced.
        together: Whether that work waits in the queue at once.
    """

    home: Path
    ledgers: list[Ledger]
    limit: float | None
    last_instance: str | None
    whole: Cost | None
    together: bool

    @cached_property
    def jobs(self) -> list[Job]:
        return list({job.tag: job for each in self.ledgers for job in each.jobs if job.tag}.values())

    @property
    def sessions(self) -> list[SessionRecord]:
        return list({session.id: session for each in self.ledgers for session in each.sessions}.values())

    @property
    def instance(self) -> str | None:
        """The hash of the instance that pays, once a job has gone out."""
        sent = [job.instance for job in self.jobs if job.attempts or job.state == "sending"]
        return self.last_instance or sent[-1] if sent else None

    def keep(self, instance: str | None) -> None:
        """Store the limit and the payer, for whoever resumes."""
        limit = None if self.limit is None else float(self.limit)
        write_manifest(self.home / BUDGET, {"max_seconds": limit, "instance": instance})

    @property
    def committed(self) -> float:
        """What was charged, plus the caps of all that has no charge yet."""
        return sum(job.committed_seconds for job in self.jobs) + sum(
            each.committed_seconds for each in self.sessions
        )

    def affords(self, seconds: float) -> bool:
        return self.limit is None or self.committed + seconds <= self.limit

    def require(self, jobs: list[Job], extra: int = 0) -> None:
        """Refuse jobs whose least caps, and `extra` seconds, do not fit."""
        if not self.affords(least := sum(least_caps(jobs)) + extra):
            used = f", on top of {self.committed:,.1f} s that are used or reserved" if self.committed else ""
            pending = any(each.unsettled or each.active for each in self.ledgers)
            later = " Or resume later: what IBM has yet to charge is reserved at its cap." if pending else ""
            raise InputError(
                f"max_seconds is {self.limit:g}, but the jobs to send need about "
                f"{sum(job.expected_seconds for job in jobs):,.1f} device seconds, or {least:,} s with a "
                f"margin{used}. They were not sent. Raise that budget, or use fewer shots.{later}"
            )

    def caps(self, jobs: list[Job]) -> list[int | None]:
        """Each job's least cap, plus its share of what is spare, by its part in the work to come.

        Work that comes later gets back what these jobs leave, so then a cap may grow to an ample one.
        """
        if self.limit is None:
            return [None] * len(jobs)
        least, needed = least_caps(jobs), sum(job.estimated_seconds for job in jobs)
        sent = sum(job.estimated_seconds for job in self.jobs if not job.missing)
        if self.whole:
            to_come = max(needed, self.whole.device_seconds - sent)
        else:  # Where other rounds came before this one, more may follow.
            to_come = math.inf if len(self.jobs) > len(self.ledgers[-1].jobs) else needed
        unused = self.limit - self.committed - sum(least)
        spare, caps = self._spare(jobs), list[int | None]()
        for job, own in zip(jobs, least, strict=True):
            cap = own + spare * job.estimated_seconds / to_come
            if not self.together:
                cap = max(cap, min(ample_cap(own), own + unused * job.estimated_seconds / needed))
            caps.append(min(int(cap), LONGEST_JOB_SECONDS))
        return caps

    def session_limits(self, jobs: list[Job]) -> tuple[int, int] | None:
        """The life of a session, and the cap of each job in it: one may start just before the life ends."""
        if self.limit is None:
            return None
        left = int(self.limit - self.committed)
        least = max(*least_caps(jobs), least_cap(self.whole.longest_job) if self.whole else 0)
        cap = min(least + int(self._spare(jobs) / 2), ample_cap(least), left - 1)
        return left - cap, cap

    def _spare(self, jobs: list[Job]) -> float:
        """What is left beyond the least caps of `jobs` and of the rest of the work."""
        assert self.limit is not None
        sent = sum(least_cap(job.estimated_seconds) for job in self.jobs if not job.missing)
        to_come = max(sum(least_caps(jobs)), self.whole.least_budget - sent if self.whole else 0)
        return max(0, self.limit - self.committed - to_come)
