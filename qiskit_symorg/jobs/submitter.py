"""Start a round, or carry on with a stored one."""

from __future__ import annotations

import logging
import os
import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from qiskit_symorg.backends.load import load_backend
from qiskit_symorg.compiling.compiled import CompiledPlan
from qiskit_symorg.compiling.execution import Execution
from qiskit_symorg.core.errors import InputError
from qiskit_symorg.core.fingerprint import plain
from qiskit_symorg.core.plan import Plan
from qiskit_symorg.core.tiling import on_tiles
from qiskit_symorg.jobs.books import BUDGET
from qiskit_symorg.jobs.budget import Budget
from qiskit_symorg.jobs.device import Device, device_of
from qiskit_symorg.jobs.store.ledger import Ledger
from qiskit_symorg.jobs.store.memory import Store
from qiskit_symorg.jobs.store.records import plan_from_record, plan_record

_RECORDED = ("initial_layout", "tiles", "optimization_level", "simulator", "mode", "max_job_executions")
_FREE_OPTIONS = ("environment", "max_execution_time")
"""The Sampler options that leave the shots as they are, and so may change when a run resumes."""

_logger = logging.getLogger(__name__)


def reopen_damaged(store: Store, ledger: Ledger) -> None:
    """Mark the jobs whose file is damaged as still to be fetched or simulated."""
    for job in ledger.jobs:
        if job.shots is not None and not store.intact(job.shots):
            path = job.shots["files"]["arrays"]["path"]
            _logger.warning("%s in %s is damaged or missing; resuming restores it.", path, store.directory)
            job.shots, job.state = None, "unsent" if job.tag is None else "running"


class Submitter:
    """Runs the rounds of one store on one device. The caller holds the store's lock."""

    def __init__(self, store: Store, device: Device, execution: Execution, budget: Budget) -> None:
        self.store, self.device, self.execution, self.budget = store, device, execution, budget
        self._compiled: dict[int, CompiledPlan] = {}

    @classmethod
    def from_folder(
        cls, store: Store, account: Callable[[str | None], Any], instance: str | None = None
    ) -> Submitter:
        """With the options and the IBM account of the last round, or else those of `start_options`."""
        folder, start = store.directory, store.manifest.get("start")
        assert folder is not None
        if (last := store.ledger(max(store.rounds - 1, 0))) is not None:
            options, on_ibm, budget = last.execution, last.packing is not None, Budget(None, folder)
            name, began = last.account, last.jobs[0].instance
        elif start is None or start["pass_manager"]:
            raise InputError(
                f"The run in {folder} stopped before its circuits were compiled, and the folder lacks the "
                "options for that. Repeat the original request on it."
            )
        else:
            options, on_ibm, home = start["execution"], start["on_ibm"], (folder / start["budget"]).resolve()
            name, began = start.get("account"), start.get("instance")
            # Once a job has been sent, the budget's own file has the limit that was given last.
            budget = Budget(None if (home / BUDGET).exists() else start["max_seconds"], home)
        kept = {key: value for key, value in options.items() if key != "max_seconds"}
        execution = Execution(**kept, instance=instance)
        if on_ibm:
            from qiskit_symorg.backends.ibm_account import ibm_backend

            payer = instance or budget.books(folder, last).instance or began
            backend = ibm_backend(store.manifest["backend"], account(name), payer)
            return cls(store, device_of(backend), execution, budget)
        return cls(store, _simulated_device(store), execution, budget)

    def payer(self) -> str | None:
        """The IBM instance that the next jobs would be billed to, with its plan and what it has left."""
        last = self.store.ledger(max(self.store.rounds - 1, 0))
        return self.device.payer(
            self.execution, self.store.directory if last else self.budget.directory, last
        )

    def start(self, plan: Plan, round: int, details: dict[str, Any]) -> None:
        """Compile, split and store a new round, and run it."""
        store, earlier = self.store, self.store.ledger(round - 1) if round else None
        if round and earlier is None:
            raise InputError(
                f"round is {round}, but round {round - 1} is not stored. Submit rounds in order."
            )
        execution = self._continuing(earlier)
        compiled = self.device.compile(plan, execution, self._reusable(earlier))
        self._compiled = {number: kept for number, kept in self._compiled.items() if number == 0}
        self._compiled[round] = compiled

        plan, one_tile = on_tiles(plan, len(compiled.each_tile)), compiled.each_tile[0].tasks.values()
        jobs, packing = self.device.split(store, round, plan, compiled, execution)
        ledger = Ledger(
            number=round,
            layout=plain(compiled.readout_qubits),
            depth=max(task.depth for task in one_tile),
            two_qubit_gates=max(task.two_qubit_gates for task in one_tile),
            execution=_recorded(execution),
            details=plain(details),
            jobs=jobs,
            plan=store.put(plan_record(plan), round, "plan"),
            compiled=store.put(compiled.to_request(), round, "compiled"),
            packing=packing,
            tiles=plan.tiles,
        )
        with self.budget:
            self.device.run(self.store, ledger, plan, compiled, execution, self.budget)

    def resume(self, ledger: Ledger) -> None:
        """Run the missing jobs of a stored round, with its stored circuits."""
        execution = self._continuing(ledger)
        ledger.execution |= _recorded(execution)
        plan = plan_from_record(self.store.get(ledger.plan))
        with self.budget:
            self.device.run(self.store, ledger, plan, self._compiled_of(ledger), execution, self.budget)

    def _compiled_of(self, ledger: Ledger) -> CompiledPlan:
        if ledger.number not in self._compiled:
            self._compiled[ledger.number] = CompiledPlan.from_request(self.store.get(ledger.compiled))
        return self._compiled[ledger.number]

    def _reusable(self, earlier: Ledger | None) -> CompiledPlan | None:
        """The circuits of the first round and of the one before."""
        if earlier is None:
            return None
        first = self._compiled.get(0) or self._compiled_of(self.store.ledger(0) or earlier)
        return first.with_later(self._compiled_of(earlier))

    def _continuing(self, ledger: Ledger | None) -> Execution:
        """All the shots of a run are taken alike."""
        if ledger is None:
            return self.execution
        stored, given = ledger.execution, _recorded(self.execution)
        free = {name: value for name, value in given["sampler_options"].items() if name in _FREE_OPTIONS}
        fixed = {
            name: value for name, value in stored["sampler_options"].items() if name not in _FREE_OPTIONS
        }
        return replace(
            self.execution,
            initial_layout=stored["initial_layout"],
            tiles=stored.get("tiles"),
            optimization_level=stored["optimization_level"],
            simulator=stored.get("simulator", "auto"),
            sampler_options=fixed | free or None,
        )

    def warn_of_ignored_options(self) -> None:
        """The request's hash leaves these out, so a stored run can be met with other ones."""
        kept = _recorded(self._continuing(self.store.ledger(0)))
        default = _recorded(Execution())
        for name, value in _recorded(self.execution).items():
            if value not in (kept[name], default[name]):
                warnings.warn(
                    f"The run in {self.store.directory} keeps its {name} = {kept[name]}, and does not use "
                    f"{value}. To try that, choose another directory.",
                    stacklevel=4,
                )


def _simulated_device(store: Store) -> Device:
    """A simulator with exactly the run's noise, from its name or its calibration."""
    name = store.manifest["backend"]
    # A twin can bear a device's name, which must never lead to the device.
    for source in [name] * name.startswith(("aer", "fake")) + [store.directory]:
        with suppress(InputError):
            if (device := device_of(load_backend(source))).identity == store.manifest["backend_identity"]:
                return device
    raise InputError(
        f"The backend {name} cannot be rebuilt from {store.directory}. To resume, run the same request on "
        "this folder again, with that backend."
    )


def start_options(
    device: Device, execution: Execution, budget: Budget, folder: Path | None
) -> dict[str, Any]:
    """What a folder needs to start its first round alone."""
    return {
        "execution": _recorded(execution),
        "on_ibm": device.charges,
        **device.billing(execution),
        "pass_manager": execution.pass_manager is not None,
        "max_seconds": None if budget.max_seconds is None else float(budget.max_seconds),
        "budget": folder and Path(os.path.relpath(budget.directory or folder, folder)).as_posix(),
    }


def _recorded(execution: Execution) -> dict[str, Any]:
    """The options that a run folder keeps."""
    fields = {name: getattr(execution, name) for name in _RECORDED}
    try:
        return plain(fields | {"sampler_options": dict(execution.sampler_options or {})})
    except (AttributeError, TypeError):
        raise InputError(
            f"sampler_options is {execution.sampler_options!r}. Use numbers, text and dictionaries only."
        ) from None
