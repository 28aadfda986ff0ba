"""The one place that turns plans into stored shots, on a simulator or on an IBM device."""

from __future__ import annotations

import logging
import secrets
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from functools import cached_property
from pathlib import Path
from time import sleep
from typing import TYPE_CHECKING, Any

from qiskit.providers import BackendV2
from tqdm import tqdm

from qiskit_symorg.backends.load import calibration_snapshot, load_backend
from qiskit_symorg.compiling.compiled import CompiledPlan
from qiskit_symorg.compiling.execution import Execution, checked_execution
from qiskit_symorg.core.errors import InputError, RunError, checked_path
from qiskit_symorg.core.fingerprint import plain
from qiskit_symorg.core.plan import Plan, Shots
from qiskit_symorg.core.record import Record
from qiskit_symorg.core.seeds import draw_seed
from qiskit_symorg.core.tiling import by_tile
from qiskit_symorg.jobs.budget import Budget
from qiskit_symorg.jobs.device import Device, device_of
from qiskit_symorg.jobs.provenance import provenance
from qiskit_symorg.jobs.status import Status
from qiskit_symorg.jobs.store.ledger import ACTIVE, Job, Ledger
from qiskit_symorg.jobs.store.manifest import MANIFEST, new_manifest
from qiskit_symorg.jobs.store.memory import Store
from qiskit_symorg.jobs.store.records import merge_shots, plan_from_record
from qiskit_symorg.jobs.store.run_folder import RunFolder
from qiskit_symorg.jobs.store.version_1 import unlisted_parts
from qiskit_symorg.jobs.submitter import Submitter, reopen_damaged, start_options

if TYPE_CHECKING:
    from qiskit_ibm_runtime import QiskitRuntimeService

_LONGEST_POLL_SECONDS, _SESSION_POLL_SECONDS = 30.0, 2.0
"""A session is charged while it waits for the next job."""
_logger = logging.getLogger(__name__)


class Acquisition:
    """A run's shots, and the jobs that fetch them. A run is one or more rounds, each with its own plan.

    Only `submit` and `measure` spend device time. Use `begin` or `open` to get one.
    """

    def __init__(
        self, store: Store, service: QiskitRuntimeService | None = None, holder: Acquisition | None = None
    ) -> None:
        self._store, self._service, self._holder = store, service, holder
        self._logins: dict[str | None, QiskitRuntimeService] = {}

    @classmethod
    def begin(
        cls,
        request: Record,
        backend: BackendV2 | Device,
        directory: str | Path | None = None,
        execution: Execution | None = None,
        seed: int | None = None,
        budget: Budget | None = None,
    ) -> Acquisition:
        """Start a run, or resume the one in `directory` if it is for the same request, backend and seed.

        A run within another is given that one's `budget`.
        """
        device, execution, drawn = device_of(backend), checked_execution(execution), draw_seed(seed)
        if execution.dry_run:
            raise InputError("dry_run is for plans, as its bits are random. Leave it out to run.")
        device.check(execution)
        folder = folder_for(device, directory)
        budget = budget or Budget(execution.max_seconds, folder)
        start = start_options(device, execution, budget, folder)
        manifest = new_manifest(
            request,
            {"backend": device.identity, "seed": None if seed is None else drawn},
            backend=device.name,
            backend_identity=device.identity,
            backend_notes=device.notes,
            simulated=device.simulated,
            seed=drawn,
            start=start,
        )
        if folder is None:
            store = Store(request, manifest)
        else:
            store = RunFolder.begin(folder, request, manifest, lambda: calibration_snapshot(device.backend))
        acquisition = cls(store, device.service)
        acquisition.submitter = Submitter(store, device, execution, budget)
        acquisition.submitter.warn_of_ignored_options()
        if not store.rounds:
            acquisition._amend(lambda _: {"start": start})
        return acquisition

    @classmethod
    def without_backend(
        cls,
        request: Record,
        directory: str | Path | None = None,
        service: QiskitRuntimeService | None = None,
        **facts: Any,
    ) -> Acquisition:
        """A run with no jobs of its own: imported data, an exact training or, with `parts=[]`, a sweep."""
        manifest = new_manifest(request, {}, backend=None, simulated=False, seed=0, **facts)
        store = (
            Store(request, manifest) if directory is None else RunFolder.begin(directory, request, manifest)
        )
        return cls(store, service)

    @classmethod
    def open(cls, directory: str | Path, service: QiskitRuntimeService | None = None) -> Acquisition:
        """Open a run folder. The account is used only when a job has to be asked about or sent."""
        return cls(RunFolder.open(directory), service)

    @property
    def kind(self) -> str:
        return self.manifest["request"]["kind"]

    @cached_property
    def request(self) -> Record:
        return self._store.get(self.manifest["request"])

    @property
    def seed(self) -> int:
        return self.manifest["seed"]

    @property
    def manifest(self) -> dict[str, Any]:
        return self._store.manifest

    @cached_property
    def submitter(self) -> Submitter:
        """With the device that the run was begun with, or else one that is rebuilt from its folder."""
        return Submitter.from_folder(self._store, self._account)

    def move_to(self, instance: str) -> None:
        """Have this IBM instance pay for the jobs that are still to be sent."""
        self.submitter = Submitter.from_folder(self._store, self._account, instance)

    @property
    def is_remote(self) -> bool:
        """Whether the run has a backend that is not simulated."""
        return bool(self.manifest["backend"]) and not self.manifest["simulated"]

    @property
    def layout(self) -> list[int]:
        """The device qubit that each bit is read from."""
        return self._ledger(0).layout

    def as_run(self) -> tuple[Device, Execution, CompiledPlan]:
        """A simulator with the run's calibration, and the options and circuits of its first round."""
        ledger, folder = self._ledger(0), self.directory
        device = device_of(load_backend(folder)) if self.is_remote and folder else self.submitter.device
        options = {key: value for key, value in ledger.execution.items() if key != "max_seconds"}
        return device, Execution(**options), CompiledPlan.from_request(self._store.get(ledger.compiled))

    @property
    def tiles(self) -> list[tuple[int, ...]]:
        """`layout`, tile by tile."""
        return by_tile(self.layout, self._ledger(0).tiles)

    def jobs(self, round: int = 0) -> list[Job]:
        return self._ledger(round).jobs

    def service(self, round: int = 0) -> QiskitRuntimeService:
        """That of the IBM account which holds the round's jobs."""
        return self._account(self._ledger(round).account)

    @property
    def directory(self) -> Path | None:
        return self._store.directory

    @property
    def rounds(self) -> int:
        return self._store.rounds

    @property
    def complete(self) -> bool:
        """Whether every shot of every round so far is stored. The service is not asked."""
        return self._status(self._ledgers()).complete

    def plan(self, round: int = 0) -> Plan:
        """As it was asked for, whatever the tiles."""
        plan = self._plan_as_run(round)
        return plan.untiled or plan

    def _plan_as_run(self, round: int) -> Plan:
        return plan_from_record(self._store.get(self._ledger(round).plan))

    def details(self, round: int = 0) -> dict[str, Any]:
        """What the caller stored beside the round's plan."""
        return self._ledger(round).details

    @property
    def annotations(self) -> dict[str, Any]:
        """What may change without making another run, such as the title. Version 1 kept it with round 0."""
        return self.manifest.get("annotations") or (self.details() if self.rounds else {})

    def annotate(self, **changes: Any) -> None:
        self._amend(lambda manifest: {"annotations": manifest.get("annotations", {}) | plain(changes)})

    @property
    def parts(self) -> list[str]:
        """The paths of the runs within this one's folder, less any that the user has removed."""
        if (directory := self.directory) is None:
            return []
        listed = self.manifest.get("parts") or unlisted_parts(directory)
        return [name for name in listed if (directory / name / MANIFEST).is_file()]

    def part(self, name: str) -> Acquisition:
        assert self.directory is not None
        return Acquisition(RunFolder.open(self.directory / name), holder=self)

    def hold(self, names: list[str]) -> None:
        """List these runs among the parts. They are begun first, and none of their jobs is sent before."""
        self._amend(lambda _: {"parts": list(dict.fromkeys([*names, *self.parts]))})

    def _amend(self, changes: Callable[[dict[str, Any]], dict[str, Any]]) -> None:
        with self._store.locked():
            manifest = self._store.manifest
            if manifest | (changed := changes(manifest)) != manifest:
                self._store.amend(changed)

    def shots(self, round: int = 0) -> dict[str, Shots]:
        """The stored shots of each task, with counts of 0 where a job is missing."""
        stored = (self._store.get(job.shots) for job in self._ledger(round).jobs if job.shots)
        return merge_shots(self._plan_as_run(round), stored)

    def submit(self, plan: Plan | None = None, round: int = 0, details: dict[str, Any] | None = None) -> None:
        """Send, or simulate, the round's jobs that are unsent, failed or cancelled.

        A round that is already stored keeps its plan, details and compiled circuits, and needs no `plan`.
        """
        with self._store.locked():
            ledger = self._ledger(round) if plan is None else self._store.ledger(round)
            if ledger is None:
                assert plan is not None
                self.submitter.start(plan, round, details or {})
                return
            reopen_damaged(self._store, ledger)
            if ledger.active:
                self._refresh(ledger)
            if any(job.missing for job in ledger.jobs):
                self.submitter.resume(ledger)

    def collect(self, round: int = 0, wait: bool = True) -> Status:
        """Store the round's finished jobs, after waiting for those in the queue. Nothing is sent."""
        if round == 0 and self._store.ledger(0) is None:
            return self._status([])
        pause = 1.0
        status = self._status([self._updated(round)])
        if not (wait and status.counts.keys() & ACTIVE):
            return status
        longest = (
            _SESSION_POLL_SECONDS if any(job.session for job in self.jobs(round)) else _LONGEST_POLL_SECONDS
        )
        with tqdm(bar_format="Waiting for IBM ({elapsed}){postfix}", delay=2, leave=False) as line:
            while status.counts.keys() & ACTIVE:
                line.set_postfix(status.counts, refresh=False)
                line.update()
                sleep(pause)
                pause = min(1.5 * pause, longest)
                status = self._status([self._updated(round)])
        return status

    def measure(self, plan: Plan, round: int = 0, details: dict[str, Any] | None = None) -> dict[str, Shots]:
        """Submit, wait, and return all the round's shots."""
        self.submit(plan, round, details)
        if not (status := self.collect(round)).complete:
            raise RunError(f"Round {round} of the run in {self.directory} did not finish. {status!r}")
        return self.shots(round)

    def status(self) -> Status:
        """Ask about the open jobs of every round, and store those that have finished."""
        return self._status([self._updated(round) for round in range(self.rounds)])

    def wait(self) -> Status:
        """`collect` every round."""
        for round in range(self.rounds):
            self.collect(round)
        return self.status()

    def cancel(self) -> Status:
        """Cancel the jobs that have not finished. Finished ones are stored, and resuming sends the rest."""
        return self._status([self._updated(round, cancel=True) for round in range(self.rounds)])

    def provenance(self) -> dict[str, Any]:
        """What was run where and when, as flat, printable values."""
        return provenance(self._store.manifest, self._ledgers())

    def _ledger(self, round: int) -> Ledger:
        ledger = self._store.ledger(round)
        if ledger is None:
            raise InputError(
                f"The run in {self.directory or 'memory'} has no round {round}: it stopped before that, "
                "or the round's manifest was removed. Run the same request on this folder again."
            )
        return ledger

    def _ledgers(self) -> list[Ledger]:
        return [self._ledger(round) for round in range(self.rounds)]

    def _status(self, ledgers: list[Ledger]) -> Status:
        jobs = [job for ledger in ledgers for job in ledger.jobs]
        started = ledgers or self.manifest["backend"] is None
        return Status.of(jobs, () if started else ("Not started.",))

    def _updated(self, round: int, cancel: bool = False) -> Ledger:
        """A round with nothing to ask about is only read, so a read-only folder opens."""
        ledger = self._ledger(round)
        reopen_damaged(self._store, ledger)
        if ledger.active or ledger.unsettled:
            # A late charge is not worth an error where there is no account, or no right to write.
            with suppress(*() if ledger.active else (InputError, RunError)), self._store.locked():
                ledger = self._ledger(round)
                reopen_damaged(self._store, ledger)
                self._refresh(ledger, cancel)
        return ledger

    def _refresh(self, ledger: Ledger, cancel: bool = False) -> None:
        from qiskit_symorg.jobs.ibm.tracking import Tracker

        assert isinstance(self._store, RunFolder)
        Tracker(self._account(ledger.account), self._store, ledger).refresh(cancel)

    def _account(self, name: str | None) -> QiskitRuntimeService:
        """The service that was given, or else the saved account `name`. A run and its parts log in once."""
        from qiskit_symorg.backends.ibm_account import remembered_service

        if self._holder is not None:
            return self._holder._account(name)
        if self._service is None and name not in self._logins:
            self._logins[name] = remembered_service(name)
        return self._logins[name] if self._service is None else self._service


def folder_for(device: Device, directory: str | Path | None) -> Path | None:
    """`directory`; or by default a new one under runs/, unless the shots can be simulated again."""
    if directory is None and not device.simulated:
        directory = Path("runs", f"{datetime.now():%Y%m%d-%H%M%S}-{secrets.token_hex(3)}")
        _logger.warning("This run is stored in %s.", directory)
    return None if directory is None else checked_path("directory", directory).absolute()
