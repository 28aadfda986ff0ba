"""A backend is looked at once, here, and becomes a simulated device, an IBM device or a plain sampler."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from qiskit.providers import BackendV2

from qiskit_symorg.backends.load import (
    backend_identity,
    checked_backend,
    is_ibm,
    is_simulated,
    qubit_limit,
    twin_of,
)
from qiskit_symorg.compiling.compiled import CompiledPlan
from qiskit_symorg.compiling.compiler import compile_plan
from qiskit_symorg.compiling.execution import Execution, checked_execution
from qiskit_symorg.compiling.tiles import choose_places
from qiskit_symorg.core.errors import InputError
from qiskit_symorg.core.ibm_internals import instance_of
from qiskit_symorg.core.job_tags import job_tag
from qiskit_symorg.core.plan import Plan
from qiskit_symorg.core.seeds import child_seed
from qiskit_symorg.core.tiling import on_tiles, tiled_executions
from qiskit_symorg.jobs.budget import Budget
from qiskit_symorg.jobs.caps import OVERHEAD_SECONDS, least_cap
from qiskit_symorg.jobs.cost import Cost
from qiskit_symorg.jobs.ibm.footprint import Footprint, measure_footprints
from qiskit_symorg.jobs.ibm.packing import PackedJob, pack, packing_record
from qiskit_symorg.jobs.local_jobs import local_jobs, simulate_missing
from qiskit_symorg.jobs.store.ledger import Job, Ledger, Reference
from qiskit_symorg.jobs.store.memory import Store
from qiskit_symorg.jobs.store.run_folder import RunFolder
from qiskit_symorg.simulation.shots.simulate import simulates_quickly

if TYPE_CHECKING:
    from qiskit_ibm_runtime import QiskitRuntimeService


@dataclass(frozen=True, eq=False)
class Device:
    """Where plans run. This class is the plain sampler: a backend that is known only by its `run`.

    Attributes:
        backend: As the user gave it.
        circuits: Compiled before, for runs that share them under other noise or other seeds.
        simulated: Whether it is known to run on this machine.
        charges: Whether its time is billed in a way that a budget can hold.
    """

    backend: BackendV2
    circuits: CompiledPlan | None = None

    simulated: ClassVar[bool] = False
    charges: ClassVar[bool] = False

    @property
    def name(self) -> str:
        return self.backend.name

    @cached_property
    def identity(self) -> str:
        """The name, with a hash of any simulated noise."""
        return backend_identity(self.backend)

    @property
    def notes(self) -> list[str]:
        """What a twin's calibration lacked, and what stands in for it."""
        return []

    @property
    def service(self) -> QiskitRuntimeService | None:
        return None

    @property
    def stand_in(self) -> Device:
        """A simulated device that behaves like this one."""
        return SimulatedDevice(twin_of(self.backend))

    def affords(self, num_qubits: int) -> bool:
        """Say whether hundreds of entangled states of this width fit, and take no more than seconds."""
        return num_qubits <= (qubit_limit(self.backend) or num_qubits)

    def check(self, execution: Execution) -> None:
        """Refuse options that this device cannot honour."""
        if execution.max_seconds is not None:
            raise InputError(
                f"max_seconds cannot be enforced on {self.name}, only on IBM devices. Leave it out."
            )
        self._refuse_simulator(execution)

    def _refuse_simulator(self, execution: Execution) -> None:
        if execution.simulator != "auto":
            raise InputError(
                f"simulator is {execution.simulator!r}, but {self.name} is not simulated. Leave it out."
            )

    def compile(
        self, plan: Plan, execution: Execution | None, reuse: CompiledPlan | None = None
    ) -> CompiledPlan:
        reuse = reuse or self.circuits
        return compile_plan(plan, self.backend, execution, reuse=reuse, confined=self.simulated)

    def footprints(self, plan: Plan, compiled: CompiledPlan, execution: Execution) -> list[Footprint]:
        """The size and duration of each task's circuit."""
        return measure_footprints(plan, compiled, self.backend, execution)

    def billing(self, execution: Execution) -> dict[str, str | None]:
        """The saved IBM account and a hash of the instance, for a folder to keep."""
        return {}

    def payer(
        self, execution: Execution, folder: Path | None = None, ledger: Ledger | None = None
    ) -> str | None:
        """The IBM instance that would pay for the run in `folder`, with its plan and what it has left."""
        return None

    def cost(self, plan: Plan, execution: Execution | None = None) -> Cost:
        """Compile and split `plan` as a run would. Nothing is charged."""
        execution = checked_execution(execution)
        if self.charges:
            self.check(execution)
        compiled = self.compile(plan, execution)
        plan, one_tile = on_tiles(plan, len(compiled.each_tile)), compiled.each_tile[0].tasks.values()
        footprints = self.footprints(plan, compiled, execution)
        jobs = pack(plan, footprints, execution)
        executions = sum(job.executions(execution) for job in jobs)
        estimates = [job.seconds(footprints, execution) for job in jobs]
        charges, notes = self._quote(plan, compiled, jobs, execution)
        if executions != plan.executions:
            notes.append(f"Twirling turns the {plan.executions:,} executions asked for into {executions:,}.")
        return Cost(
            circuits=sum(task.rows * task.settings for task in plan.tasks),
            depth=max(task.depth for task in one_tile),
            two_qubit_gates=max(task.two_qubit_gates for task in one_tile),
            jobs=len(jobs),
            executions=executions,
            device_seconds=sum(charges or estimates),
            layout=tuple(compiled.readout_qubits),
            notes=tuple(notes),
            least_budget=sum(map(least_cap, estimates, map(max, estimates, charges or estimates))),
            longest_job=max(charges or estimates),
            instance=self.payer(execution),
            swaps=max(task.swaps for task in one_tile),
            tiles=plan.tiles,
            seconds_with_tiles=None
            if execution.tiles
            else self._seconds_with_tiles(plan, compiled, estimates),
        ).against(execution.max_seconds)

    def _seconds_with_tiles(self, plan: Plan, compiled: CompiledPlan, estimates: list[float]) -> float | None:
        """The jobs' `estimates`, scaled to the executions of `tiles="auto"`. Nothing is compiled again."""
        if not self.charges and getattr(self.backend, "default_rep_delay", None) is None:
            return None  # no real chip stands behind it
        tiles = len(choose_places(plan, compiled, self.backend, "auto"))
        share = float(tiled_executions(plan, tiles).sum()) / plan.executions
        shots_time = sum(estimates) - OVERHEAD_SECONDS * len(estimates)
        return (
            share * shots_time + OVERHEAD_SECONDS * math.ceil(share * len(estimates)) if tiles > 1 else None
        )

    def _quote(
        self, plan: Plan, compiled: CompiledPlan, jobs: list[PackedJob], execution: Execution
    ) -> tuple[list[float] | None, list[str]]:
        """The seconds of each job by the device's own word, if it gives that, and notes on the figures."""
        return None, [f"{self.name} has no dry runs; only IBM's devices do."] * execution.dry_run

    def split(
        self, store: Store, round: int, plan: Plan, compiled: CompiledPlan, execution: Execution
    ) -> tuple[list[Job], Reference | None]:
        """The jobs of a round, and the stored record of which rows go into each, if they need one."""
        return local_jobs(plan, compiled, self.backend, execution), None

    def run(
        self,
        store: Store,
        ledger: Ledger,
        plan: Plan,
        compiled: CompiledPlan,
        execution: Execution,
        budget: Budget,
    ) -> None:
        """Run, or send, the round's missing jobs. The caller holds the store's lock."""
        store.save(ledger)
        simulate_missing(store, ledger, plan, compiled, self.backend, execution)


class SimulatedDevice(Device):
    """Aer, a snapshot, a twin or a noise profile."""

    simulated = True

    @property
    def notes(self) -> list[str]:
        return list(getattr(self.backend, "notes", ()))

    @property
    def stand_in(self) -> Device:
        return self

    def affords(self, num_qubits: int) -> bool:
        return super().affords(num_qubits) and simulates_quickly(num_qubits, self.backend)

    def check(self, execution: Execution) -> None:
        """Every option is taken, so that a device run can be rehearsed unchanged."""

    def _quote(self, *_: Any) -> tuple[None, list[str]]:
        timed = getattr(self.backend, "default_rep_delay", None) is not None
        real = "a real device" if timed else "a real device that waits 250 µs between shots"
        return None, [f"{self.name} is simulated and costs no device time; the figures are for {real}."]


class IbmDevice(Device):
    """A device behind IBM's service. The client is slow to import, so it loads on first use."""

    charges = True

    @property
    def service(self) -> QiskitRuntimeService:
        return self.backend.service

    def check(self, execution: Execution) -> None:
        from qiskit_symorg.jobs.ibm.preflight import check_device

        self._refuse_simulator(execution)
        check_device(self.backend, execution)

    def billing(self, execution: Execution) -> dict[str, str | None]:
        from qiskit_symorg.backends.ibm_account import account_name, find_instance, instance_hash

        crn = find_instance(self.service, execution.instance or instance_of(self.backend))["crn"]
        return {"account": account_name(self.service), "instance": instance_hash(crn)}

    def payer(self, execution: Execution, folder: Path | None = None, ledger: Ledger | None = None) -> str:
        from qiskit_symorg.jobs.ibm.billing import Quota, paid_by

        books = Budget(None, folder).books(folder, ledger) if folder else None
        backend = paid_by(self.backend, execution.instance or (books.instance if books else None))
        return str(Quota(backend, books.jobs if books else ()))

    def _quote(
        self, plan: Plan, compiled: CompiledPlan, jobs: list[PackedJob], execution: Execution
    ) -> tuple[list[float] | None, list[str]]:
        from qiskit_symorg.jobs.ibm.billing import paid_by
        from qiskit_symorg.jobs.ibm.dry_run import dry_run

        if not execution.dry_run:
            return None, []
        return dry_run(paid_by(self.backend, execution.instance), plan, compiled, jobs, execution)

    def split(
        self, store: Store, round: int, plan: Plan, compiled: CompiledPlan, execution: Execution
    ) -> tuple[list[Job], Reference]:
        footprints = self.footprints(plan, compiled, execution)
        packed = pack(plan, footprints, execution, child_seed(store.manifest["seed"], "packing", round))
        jobs = [
            Job(
                executions=job.executions(execution),
                tag=job_tag(store.manifest["id"], round, number),
                estimated_seconds=job.seconds(footprints, execution),
            )
            for number, job in enumerate(packed)
        ]
        return jobs, store.put(packing_record(packed), round, "packing")

    def run(
        self,
        store: Store,
        ledger: Ledger,
        plan: Plan,
        compiled: CompiledPlan,
        execution: Execution,
        budget: Budget,
    ) -> None:
        from qiskit_symorg.jobs.ibm.sending import Sender

        assert isinstance(store, RunFolder)
        Sender(store, ledger, plan, compiled, self.backend, execution, budget).send_missing()


def device_of(backend: Any) -> Device:
    """The device that a `BackendV2` is. A `Device` is returned as it is."""
    if isinstance(backend, Device):
        return backend
    if is_ibm(checked_backend(backend)):
        return IbmDevice(backend)
    return SimulatedDevice(backend) if is_simulated(backend) else Device(backend)
