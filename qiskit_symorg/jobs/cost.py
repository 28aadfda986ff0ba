"""What a plan will take, worked out without sending anything."""

from __future__ import annotations

from dataclasses import dataclass, fields, replace
from typing import Any

from qiskit.providers import BackendV2

from qiskit_symorg.compiling.execution import Execution, checked_execution
from qiskit_symorg.core.fingerprint import plain
from qiskit_symorg.core.plan import Plan
from qiskit_symorg.core.text import aligned
from qiskit_symorg.jobs.device import Device, device_of
from qiskit_symorg.jobs.ibm.packing import pack


@dataclass(frozen=True, repr=False)
class Cost:
    """The size of a run.

    Attributes:
        circuits: One for each row of parameter values and each measurement basis.
        depth: Of the deepest compiled circuit.
        two_qubit_gates: In the compiled circuit that has the most.
        jobs: That an IBM device would be sent.
        executions: Circuits times shots.
        device_seconds: An estimate: 2 s a job, and at least 0.35 ms an execution at the default delay.
        layout: The device qubit that each bit is read from.
    """

    circuits: int
    depth: int
    two_qubit_gates: int
    jobs: int
    executions: int
    device_seconds: float
    layout: tuple[int, ...]
    notes: tuple[str, ...] = ()

    @staticmethod
    def total(parts: list[tuple[Cost, int]]) -> Cost:
        """The cost of running each part that many times, with the layout and notes of the first."""
        sums = {
            name: sum(getattr(part, name) * times for part, times in parts)
            for name in ("circuits", "jobs", "executions", "device_seconds")
        }
        peaks = {name: max(getattr(part, name) for part, _ in parts) for name in ("depth", "two_qubit_gates")}
        return Cost(**sums, **peaks, layout=parts[0][0].layout, notes=parts[0][0].notes)

    def to_dict(self) -> dict[str, Any]:
        return plain({field.name: getattr(self, field.name) for field in fields(Cost)})

    def _rows(self) -> dict[str, str]:
        return {
            "circuits": f"{self.circuits:,}",
            "depth": f"{self.depth:,}",
            "two-qubit gates": f"{self.two_qubit_gates:,}",
            "jobs": f"{self.jobs:,}",
            "executions": f"{self.executions:,}",
            "device seconds": f"about {self.device_seconds:,.0f}",
            "layout": ", ".join(map(str, self.layout)),
        }

    def __repr__(self) -> str:
        return "\n".join([aligned(list(self._rows().items())), *self.notes])

    def against(self, max_seconds: float | None) -> Cost:
        """With a note, if it is above that budget."""
        if max_seconds is None or self.device_seconds <= max_seconds:
            return self
        note = f"This is above max_seconds = {max_seconds:g}: a device run would be refused."
        return replace(self, notes=(*(own for own in self.notes if own != note), note))


def cost(plan: Plan, backend: BackendV2 | Device, execution: Execution | None = None) -> Cost:
    """Compile and split `plan` as a run would."""
    device, execution = device_of(backend), checked_execution(execution)
    if device.charges:
        device.check(execution)
    compiled = device.compile(plan, execution)
    footprints = device.footprints(plan, compiled, execution)
    jobs = pack(plan, footprints, execution)
    executions = sum(job.executions(execution) for job in jobs)
    seconds = sum(job.seconds(footprints, execution) for job in jobs)

    notes = []
    if device.simulated:
        notes.append(
            f"{device.name} is simulated and costs no device time; the figures are for a real device."
        )
    if executions != plan.executions:
        notes.append(f"Twirling turns the {plan.executions:,} executions asked for into {executions:,}.")
    return Cost(
        circuits=sum(task.rows * task.settings for task in plan.tasks),
        depth=max(footprint.depth for footprint in footprints),
        two_qubit_gates=max(footprint.two_qubit_gates for footprint in footprints),
        jobs=len(jobs),
        executions=executions,
        device_seconds=seconds,
        layout=tuple(compiled.readout_qubits),
        notes=tuple(notes),
    ).against(execution.max_seconds)
