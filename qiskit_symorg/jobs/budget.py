"""One limit on all the device time that a call or a command spends, nested runs included."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock

from qiskit_symorg.compiling.execution import Execution
from qiskit_symorg.core.errors import InputError, checked_path
from qiskit_symorg.jobs.books import BUDGET, Books
from qiskit_symorg.jobs.cost import Cost
from qiskit_symorg.jobs.store.ledger import Ledger
from qiskit_symorg.jobs.store.manifest import FORMAT, MANIFEST, read_manifest

BUDGET_LOCK = ".budget.lock"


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
