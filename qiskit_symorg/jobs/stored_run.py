"""The life cycle that every kind of run shares."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self

from qiskit_symorg.core.errors import InputError, RunError
from qiskit_symorg.core.result import Result
from qiskit_symorg.jobs.acquisition import Acquisition
from qiskit_symorg.jobs.status import Status
from qiskit_symorg.jobs.store.manifest import begun_in_version_1

if TYPE_CHECKING:
    from qiskit_ibm_runtime import QiskitRuntimeService

_EARLIER_NOISE = (
    "This run was begun in format version 1, and all its shots have that version's noise: no decoupling, and "
    "on a snapshot or twin no relaxation while a qubit waits. Use a new folder to simulate those."
)


class StoredRun(Result, ABC):
    """A request with its jobs and shots, and any runs that it holds. Each call reaches those too.

    Only `resume` spends device time, and analysis needs no account.

    A kind of run gives `KINDS`, `_send`, `to_dict`, `report` and what a `Result` needs, and has a line in
    `open_run`. If it holds runs, it gives their class as `_PART`. An analysis that lacked shots sets
    `_partial`, so that all cached properties are worked out again once more may have come.
    """

    KINDS: ClassVar[tuple[str, ...]]
    _PART: ClassVar[type[StoredRun]]

    def __init__(self, acquisition: Acquisition) -> None:
        self._acquisition, self._partial = acquisition, False
        self._parts: dict[str, Any] = {}

    @classmethod
    def open(cls, directory: str | Path, service: QiskitRuntimeService | None = None) -> Self:
        """Open a run folder of this kind. `service` is used only for jobs that are open or to be sent."""
        acquisition = Acquisition.open(directory, service)
        if acquisition.kind not in cls.KINDS:
            raise InputError(
                f"{directory} holds a run of the kind {acquisition.kind!r}, not {cls.KINDS[0]!r}. "
                "open_run and `symorg analyze` take any kind."
            )
        return cls(acquisition)

    @property
    def kind(self) -> str:
        """One of "experiment", "data", "echo", "training", "sweep", "check" and "locate"."""
        return self._acquisition.kind

    @property
    def directory(self) -> Path | None:
        """The run folder; `None` for a run that stays in memory."""
        return self._acquisition.directory

    @property
    def parts(self) -> dict[str, Any]:
        """The runs that this one holds, by their paths within its folder."""
        for name in self._acquisition.parts:
            if name not in self._parts:
                self._parts[name] = self._PART(self._acquisition.part(name))
        return self._parts

    @property
    def devices(self) -> list[str]:
        """The backends of this run and its parts that are not simulated."""
        runs = (run._acquisition for run in self._family().values())
        return sorted({run.manifest["backend"] for run in runs if run.is_remote})

    @property
    def simulation_notes(self) -> list[str]:
        """Why Aer ran, if that was not asked for, and which noise or options the simulation left out."""
        manifest = self._acquisition.manifest
        notes = manifest.get("simulation_notes", [])
        if manifest["simulated"] and begun_in_version_1(manifest):
            of_device = manifest["backend"].startswith("fake") or manifest["backend"].endswith("_twin")
            if of_device or "dynamical_decoupling" in self.provenance().get("sampler options", ""):
                return [*notes, _EARLIER_NOISE]
        return notes

    @property
    def has_all_shots(self) -> bool:
        """Whether every job so far, of this run and its parts, has its shots stored. IBM is not asked."""
        return all(run._acquisition.complete for run in self._family().values())

    def status(self) -> Status:
        """The state of the jobs. Those that have finished are stored."""
        return self._on_each(Acquisition.status)

    def collect(self, wait: bool = True) -> Self:
        """Store the jobs' results, after waiting for those in the queue. Nothing is sent."""
        self._on_each(Acquisition.wait if wait else Acquisition.status)
        return self

    def cancel(self) -> Status:
        """Cancel the jobs that have not finished. Finished ones are kept."""
        return self._on_each(Acquisition.cancel)

    def resume(self, instance: str | None = None) -> Self:
        """Send the jobs that are unsent, failed or cancelled, and no others. This spends device time.

        It waits only between steps: the updates of a training, and nested runs, which share one budget and
        one session. The jobs go to the IBM account and instance where the run began, or to `instance`.
        """
        previous = None
        with ExitStack() as budgets:
            for run in self._to_resume(instance):
                if previous is not None:
                    previous._acquisition.wait()
                if run._acquisition.is_remote:
                    budgets.enter_context(run._acquisition.submitter.budget)
                run._send()
                previous = run
        return self.collect(wait=False)

    def payers(self, instance: str | None = None) -> list[str]:
        """The IBM instances that `resume(instance)` would bill, each with its plan and what it has left."""
        remote = (run._acquisition for run in self._to_resume(instance) if run._acquisition.is_remote)
        return sorted({payer for acquisition in remote if (payer := acquisition.submitter.payer())})

    def _to_resume(self, instance: str | None) -> Iterator[StoredRun]:
        for run in self._family().values():
            if run._with_unplanned(run._acquisition.status()).needs_resuming:
                if instance is not None and run._acquisition.is_remote:
                    run._acquisition.move_to(instance)
                yield run

    def provenance(self) -> dict[str, Any]:
        """What was run where and when, as flat, printable values."""
        return self._acquisition.provenance()

    def summary(self) -> Any:
        """The results, as something that prints well and has `to_dict()` and `report(path)`."""
        return self

    @abstractmethod
    def to_dict(self) -> dict[str, Any]:
        """Every result, ready for JSON."""

    @abstractmethod
    def report(self, path: str | Path) -> Path:
        """Write a self-contained HTML page, with its figures as PDF and its numbers as CSV beside it."""

    @abstractmethod
    def _send(self) -> None:
        """Send or simulate what this run itself lacks, from its stored request."""

    def _with_unplanned(self, status: Status) -> Status:
        """The status of the run's own jobs, with any work that has none yet."""
        return status

    def _family(self) -> dict[str, StoredRun]:
        family: dict[str, StoredRun] = {"": self}
        for name, part in self.parts.items():
            family |= {f"{name}/{inner}".rstrip("/"): run for inner, run in part._family().items()}
        return family

    def _on_each(self, call: Callable[[Acquisition], Status]) -> Status:
        """Trouble with one run does not hold back the others, whose jobs may be waiting to be cancelled."""
        statuses, errors = {}, []
        for name, run in self._family().items():
            if run._partial and run.directory:
                run._forget()
            try:
                statuses[name] = run._with_unplanned(call(run._acquisition))
            except (InputError, RunError) as error:
                errors.append(error)
        if errors:
            raise errors[0]
        return Status.joined(statuses)

    def _forget(self) -> None:
        self._partial = False
        for name in list(vars(self)):
            if isinstance(getattr(type(self), name, None), cached_property):
                delattr(self, name)


def run_labels(provenance: Mapping[str, Any], title: str | None = None) -> dict[str, Any]:
    """The columns that tell one run's rows from another's in a frame."""
    names = ("backend", "seed", "protocol", "shots_per_step")
    known = {"title": title} | {name: provenance.get(name) for name in names}
    return {name: own for name, own in known.items() if own is not None}


def require_complete(runs: Mapping[str, StoredRun], directory: Path | None) -> None:
    """Wait for the runs, and name every job of theirs that brought no shots."""
    status = Status.joined({name: run._on_each(Acquisition.wait) for name, run in runs.items()})
    if not status.complete:
        raise RunError(f"The runs in {directory} did not finish. {status!r}")
