"""The one place that turns plans into stored shots, on a simulator or on an IBM device."""

from __future__ import annotations

import logging
from contextlib import suppress
from datetime import datetime
from functools import cached_property
from pathlib import Path
from time import sleep
from typing import TYPE_CHECKING, Any

from qiskit.providers import BackendV2
from tqdm import tqdm

from qiskit_symorg.backends.load import backend_identity, calibration_snapshot, load_backend
from qiskit_symorg.compiling.execution import Execution, checked_execution
from qiskit_symorg.core.errors import InputError, RunError
from qiskit_symorg.core.plan import Plan, Shots
from qiskit_symorg.core.record import Record
from qiskit_symorg.core.seeds import draw_seed
from qiskit_symorg.jobs.device import Device, device_of
from qiskit_symorg.jobs.provenance import provenance
from qiskit_symorg.jobs.status import Status
from qiskit_symorg.jobs.store.ledger import ACTIVE, OPEN, Ledger
from qiskit_symorg.jobs.store.manifest import new_manifest
from qiskit_symorg.jobs.store.memory import MemoryStore, Store
from qiskit_symorg.jobs.store.records import merge_shots, plan_from_record
from qiskit_symorg.jobs.store.run_folder import RunFolder
from qiskit_symorg.jobs.submitter import Submitter, reopen_damaged

if TYPE_CHECKING:
    from qiskit_ibm_runtime import QiskitRuntimeService

_LONGEST_POLL_SECONDS = 30.0
_logger = logging.getLogger(__name__)


class Acquisition:
    """A run's shots, and the jobs that fetch them. A run is one or more rounds, each with its own plan.

    Only `submit` and `measure` spend device time. Use `begin` or `open` to get one.
    """

    def __init__(
        self, store: Store, submitter: Submitter | None = None, service: QiskitRuntimeService | None = None
    ) -> None:
        self._store, self._submitter, self._service = store, submitter, service

    @classmethod
    def begin(
        cls,
        request: Record,
        backend: BackendV2 | Device,
        directory: str | Path | None = None,
        execution: Execution | None = None,
        seed: int | None = None,
    ) -> Acquisition:
        """Start a run, or resume the one in `directory` if it is for the same request, backend and seed."""
        device, execution, drawn = device_of(backend), checked_execution(execution), draw_seed(seed)
        manifest = new_manifest(
            request,
            {"backend": device.identity, "seed": None if seed is None else drawn},
            backend=device.name,
            backend_identity=device.identity,
            backend_notes=device.notes,
            simulated=device.simulated,
            seed=drawn,
        )
        device.check(execution)
        if directory is None and not device.simulated:
            directory = Path("runs", f"{datetime.now():%Y%m%d-%H%M%S}-{manifest['id'][:6]}")
            _logger.warning("This run is stored in %s.", directory)
        store: Store
        if directory is None:
            store = MemoryStore(manifest | {"request": {"record": request}})
        else:
            store = RunFolder.begin(
                directory, request, manifest, lambda: calibration_snapshot(device.backend)
            )
        submitter = Submitter(store, device, execution)
        submitter.warn_of_ignored_options()
        return cls(store, submitter, device.service)

    @classmethod
    def open(cls, directory: str | Path, service: QiskitRuntimeService | None = None) -> Acquisition:
        """Open a run folder. The account is used only when a job has to be asked about or sent."""
        return cls(RunFolder.open(directory), service=service)

    @cached_property
    def request(self) -> Record:
        return self._store.get(self._store.manifest["request"])

    @property
    def seed(self) -> int:
        return self._store.manifest["seed"]

    @property
    def simulated(self) -> bool:
        return self._store.manifest["simulated"]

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
        return plan_from_record(self._store.get(self._ledger(round).plan))

    def details(self, round: int = 0) -> dict[str, Any]:
        """What the caller stored beside the round's plan."""
        return self._ledger(round).details

    def annotate(self, changes: dict[str, Any], round: int = 0) -> None:
        """Replace some of the round's details."""
        if self.details(round) | changes != self.details(round):
            with self._store.locked():
                ledger = self._ledger(round)
                ledger.details.update(changes)
                self._store.save(ledger)

    def shots(self, round: int = 0) -> dict[str, Shots]:
        """The stored shots of each task, with counts of 0 where a job is missing."""
        stored = (self._store.get(job.shots) for job in self._ledger(round).jobs if job.shots)
        return merge_shots(self.plan(round), stored)

    def submit(self, plan: Plan | None = None, round: int = 0, details: dict[str, Any] | None = None) -> None:
        """Send, or simulate, the round's jobs that are unsent, failed or cancelled.

        A round that is already stored keeps its plan, details and compiled circuits, and needs no `plan`.
        """
        with self._store.locked():
            ledger = self._ledger(round) if plan is None else self._store.ledger(round)
            if ledger is None:
                assert plan is not None
                self._connect().start(plan, round, details or {})
                return
            reopen_damaged(self._store, ledger)
            self._refresh(ledger)
            if any(job.missing for job in ledger.jobs):
                self._connect().resume(ledger)

    def collect(self, round: int = 0, wait: bool = True) -> Status:
        """Store the round's finished jobs, after waiting for those in the queue. Nothing is sent."""
        if round == 0 and self._store.ledger(0) is None:
            return self._status([])
        pause = 1.0
        status = self._status([self._updated(round)])
        if not (wait and status.counts.keys() & ACTIVE):
            return status
        with tqdm(bar_format="Waiting for IBM ({elapsed}){postfix}", delay=2, leave=False) as line:
            while status.counts.keys() & ACTIVE:
                line.set_postfix(status.counts, refresh=False)
                line.update()
                sleep(pause)
                pause = min(1.5 * pause, _LONGEST_POLL_SECONDS)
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
        return Status.of(jobs, expects_jobs=self._store.manifest["backend"] is not None)

    def _updated(self, round: int, cancel: bool = False) -> Ledger:
        """A round with nothing to ask about is only read, so a read-only folder opens."""
        ledger = self._ledger(round)
        reopen_damaged(self._store, ledger)
        if any(job.state in OPEN for job in ledger.jobs):
            with self._store.locked():
                ledger = self._ledger(round)
                reopen_damaged(self._store, ledger)
                self._refresh(ledger, cancel)
        return ledger

    def _refresh(self, ledger: Ledger, cancel: bool = False) -> None:
        if any(job.state in OPEN for job in ledger.jobs):
            from qiskit_symorg.jobs.ibm.tracking import Tracker

            assert isinstance(self._store, RunFolder)
            Tracker(self._account(), self._store, ledger).refresh(cancel)

    def _account(self) -> QiskitRuntimeService:
        from qiskit_symorg.backends.ibm_account import saved_service

        if self._service is None:
            self._service = saved_service()
        return self._service

    def _connect(self) -> Submitter:
        if self._submitter is None:
            ledger = self._ledger(max(self.rounds - 1, 0))
            backend = self._stored_backend(on_ibm=ledger.packing is not None)
            self._submitter = Submitter(self._store, device_of(backend), Execution(**ledger.execution))
        return self._submitter

    def _stored_backend(self, on_ibm: bool) -> BackendV2:
        """The device, or a simulator with exactly the run's noise, from its name or its calibration."""
        manifest = self._store.manifest
        if on_ibm:
            from qiskit_symorg.backends.ibm_account import ibm_backend

            return ibm_backend(manifest["backend"], self._account())
        # A twin can bear a device's name, which must never lead to the device.
        by_name = manifest["backend"].startswith(("aer", "fake"))
        for source in [manifest["backend"]] * by_name + [self.directory]:
            with suppress(InputError):
                if backend_identity(backend := load_backend(source)) == manifest["backend_identity"]:
                    return backend
        raise InputError(
            f"The backend {manifest['backend']} cannot be rebuilt from {self.directory}. To resume, run the "
            "same request on this folder again, with that backend."
        )


def store_request(request: Record, directory: str | Path) -> Acquisition:
    """Make a run folder with no plan, for data that was measured elsewhere."""
    manifest = new_manifest(request, {}, backend=None, simulated=False, seed=0)
    return Acquisition(RunFolder.begin(directory, request, manifest))
