"""One limit on all the device time that a call or a command spends, nested runs included."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock

from qiskit_symorg.core.errors import InputError, checked_path
from qiskit_symorg.jobs.store.ledger import Attempt, Job, Ledger
from qiskit_symorg.jobs.store.manifest import FORMAT, MANIFEST, read_manifest, write_manifest

BUDGET, BUDGET_LOCK = "budget.json", ".budget.lock"


class Budget:
    """The most device time that the runs in and below one folder may be charged, all together.

    What they have spent is read from their ledgers, so it survives a crash and counts other processes.

    Args:
        max_seconds: By default, the limit that the folder was last given, if any.
        directory: By default, the folder of the first run that spends it.
    """

    def __init__(self, max_seconds: float | None = None, directory: str | Path | None = None) -> None:
        self.max_seconds = max_seconds
        self.directory = None if directory is None else checked_path("directory", directory).absolute()
        self._queued_together = 0.0
        self._finished: dict[Path, Ledger] = {}

    def __enter__(self) -> Budget:
        return self

    def __exit__(self, *_: object) -> None:
        """Nothing outlasts a submission."""

    def require(self, seconds: float, what: str, together: bool = False) -> None:
        """Refuse to start work that cannot finish. If its runs queue `together`, each gets only its share."""
        self._queued_together = seconds if together else 0.0
        if self.max_seconds is not None and seconds > self.max_seconds:
            raise InputError(
                f"{what} would take about {seconds:,.0f} s of device time, above max_seconds = "
                f"{self.max_seconds:g}. Nothing was sent. Ask for less, or raise max_seconds."
            )

    @contextmanager
    def spending(self, folder: Path, ledger: Ledger, settle: Callable[[Attempt], None]) -> Iterator[None]:
        """Cap the ledger's missing jobs so that they fit, and keep other spenders out while they are sent."""
        self.directory = home = self.directory or folder
        if self.max_seconds is None and ledger.budget and (folder / ledger.budget / BUDGET).exists():
            home = (folder / ledger.budget).resolve()  # A nested run that is resumed on its own.
        ledger.budget = Path(os.path.relpath(home.resolve(), folder.resolve())).as_posix()
        with FileLock(home / BUDGET_LOCK):
            ledgers = [*self._ledgers(home), ledger]
            if (limit := self._limit(home, ledgers)) is not None:
                jobs = list({job.tag: job for each in ledgers for job in each.jobs if job.tag}.values())
                for attempt in (attempt for job in jobs for attempt in job.attempts if attempt.unsettled):
                    settle(attempt)
                self._allot([job for job in ledger.jobs if job.missing], jobs, limit)
            yield

    def _ledgers(self, home: Path) -> Iterator[Ledger]:
        """Other programs have manifests too, and those are passed over."""
        for path in sorted(home.rglob(MANIFEST)):
            if path in self._finished:
                yield self._finished[path]
            elif FORMAT.encode() in path.read_bytes() and (fields := read_manifest(path).get("round")):
                yield (ledger := Ledger.from_dict(fields))
                if all(job.state == "done" for job in ledger.jobs):
                    self._finished[path] = ledger

    def _limit(self, home: Path, ledgers: list[Ledger]) -> float | None:
        if self.max_seconds is not None:
            write_manifest(home / BUDGET, {"max_seconds": self.max_seconds})
        if (home / BUDGET).exists():
            return read_manifest(home / BUDGET)["max_seconds"]
        # Format version 1 kept the limit with each round.
        return next(filter(None, (each.execution.get("max_seconds") for each in reversed(ledgers))), None)

    def _allot(self, missing: list[Job], jobs: list[Job], limit: float) -> None:
        for job in missing:
            job.allowed_seconds = None
        committed = sum(job.committed_seconds for job in jobs)
        needed = sum(job.estimated_seconds for job in missing)
        if committed + needed > limit:
            used = f", on top of {committed:,.1f} s that are used or reserved" if committed else ""
            raise InputError(
                f"max_seconds is {limit:g}, but the jobs to send need about {needed:,.1f} device seconds"
                f"{used}. They were not sent. Raise that budget, or use fewer shots."
            )
        to_come = self._queued_together - sum(job.estimated_seconds for job in jobs if not job.missing)
        for job in missing:
            job.allowed_seconds = int((limit - committed) * job.estimated_seconds / max(needed, to_come))
