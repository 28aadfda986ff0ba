"""One limit on all the device time that a call or a command spends, nested runs included."""

from __future__ import annotations

import math
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from filelock import FileLock

from qiskit_symorg.compiling.execution import Execution
from qiskit_symorg.core.errors import InputError, checked_path
from qiskit_symorg.jobs.caps import LONGEST_JOB_SECONDS, ample_cap, least_cap
from qiskit_symorg.jobs.cost import Cost
from qiskit_symorg.jobs.store.ledger import Job, Ledger, SessionRecord
from qiskit_symorg.jobs.store.manifest import FORMAT, MANIFEST, read_manifest, write_manifest

BUDGET, BUDGET_LOCK = "budget.json", ".budget.lock"


class Budget:
    """The most device time that the runs in and below one folder may be charged, all together.

    What they have spent is read from their ledgers, so it survives a crash and counts other processes. In
    session mode they share one session, which is closed at the end of the outermost `with budget:`.

    Args:
        max_seconds: By default, the limit that the folder was last given, if any.
        directory: By default, the folder of the first run that spends it.

    >>> import qiskit_symorg as so
    >>> with so.Budget(600, "runs/training") as budget:
    ...     budget.max_seconds  # give budget=budget to both train and measure_index
    600
    """

    def __init__(self, max_seconds: float | None = None, directory: str | Path | None = None) -> None:
        self.max_seconds = Execution(max_seconds=max_seconds).max_seconds
        self.directory = None if directory is None else checked_path("directory", directory).absolute()
        self.session_id: str | None = None
        self._close_session: Callable[[], None] | None = None
        self._whole: Cost | None = None
        self._together, self._depth = False, 0
        self._finished: dict[Path, Ledger] = {}

    def __enter__(self) -> Budget:
        self._depth += 1
        return self

    def __exit__(self, *_: object) -> None:
        self._depth -= 1
        if not self._depth and (close := self._close_session):
            self.session_id = self._close_session = None
            close()

    def hold_session(self, session_id: str, close: Callable[[], Any], books: Books) -> None:
        """Close this session at the end, but not while another process is sending jobs into it."""

        def close_between_submissions() -> None:
            with FileLock(books.home / BUDGET_LOCK):
                close()

        self.session_id, self._close_session = session_id, close_between_submissions

    def require(self, cost: Cost, what: str, together: bool = False) -> None:
        """Refuse to start work that cannot finish. If its runs queue `together`, each gets only its share."""
        if self.max_seconds is not None and cost.least_budget > self.max_seconds:
            raise InputError(
                f"{what} would take about {cost.device_seconds:,.0f} s of device time, or "
                f"{cost.least_budget:,} s with a margin, above max_seconds = {self.max_seconds:g}. "
                "Nothing was sent. Ask for less, or raise max_seconds."
            )
        if self._whole is None or cost.least_budget > self._whole.least_budget:
            self._whole, self._together = cost, together

    def books(self, folder: Path, ledger: Ledger | None = None) -> Books:
        """As they stand on disk, seen from the run in `folder` and its round `ledger`."""
        home = self._home(folder, ledger)
        ledgers = [*self._ledgers(home), *filter(None, [ledger])]
        kept = read_manifest(home / BUDGET) if (home / BUDGET).exists() else {}
        # Format version 1 kept the limit with each round.
        limits = [each.execution.get("max_seconds") for each in ledgers]
        limits += [kept.get("max_seconds"), self.max_seconds]
        limit = next((each for each in reversed(limits) if each is not None), None)
        return Books(home, ledgers, limit, kept.get("instance"), self._whole, self._together)

    @contextmanager
    def spending(self, folder: Path, ledger: Ledger) -> Iterator[Books]:
        """The books, with other spenders kept out until the ledger's jobs are capped and sent."""
        self.directory = self.directory or folder
        home = self._home(folder, ledger)
        ledger.budget = Path(os.path.relpath(home.resolve(), folder.resolve())).as_posix()
        with FileLock(home / BUDGET_LOCK):
            (books := self.books(folder, ledger)).keep(books.last_instance)
            yield books

    def _home(self, folder: Path, ledger: Ledger | None) -> Path:
        """A nested run that is resumed on its own still spends the budget of the run that holds it."""
        if (
            self.max_seconds is None
            and ledger
            and ledger.budget
            and (folder / ledger.budget / BUDGET).exists()
        ):
            return (folder / ledger.budget).resolve()
        return self.directory or folder

    def _ledgers(self, home: Path) -> Iterator[Ledger]:
        """Other programs have manifests too, and those are passed over."""
        for path in sorted(home.rglob(MANIFEST)):
            if path in self._finished:
                yield self._finished[path]
            elif FORMAT.encode() in path.read_bytes() and (fields := read_manifest(path).get("round")):
                yield (ledger := Ledger.from_dict(fields))
                if all(job.state == "done" for job in ledger.jobs):
                    self._finished[path] = ledger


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
        return sum(each.committed_seconds for each in (*self.jobs, *self.sessions))

    def affords(self, seconds: float) -> bool:
        return self.limit is None or self.committed + seconds <= self.limit

    def require(self, jobs: list[Job], extra: int = 0) -> None:
        """Refuse jobs whose least caps, and `extra` seconds, do not fit."""
        if not self.affords(least := sum(least_caps(jobs)) + extra):
            used = f", on top of {self.committed:,.1f} s that are used or reserved" if self.committed else ""
            unsettled = any(each.unsettled or each.active for each in self.ledgers)
            raise InputError(
                f"max_seconds is {self.limit:g}, but the jobs to send need about "
                f"{sum(job.expected_seconds for job in jobs):,.1f} device seconds, or {least:,} s with a "
                f"margin{used}. They were not sent. Raise that budget, or use fewer shots."
                + " Or resume later: what IBM has yet to charge is reserved at its cap."
                * unsettled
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


def least_caps(jobs: list[Job]) -> list[int]:
    return [least_cap(job.estimated_seconds, job.expected_seconds) for job in jobs]
