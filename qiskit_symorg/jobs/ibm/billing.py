"""Whose money a job spends, what is left of it, and what IBM has charged, in seconds or resource units."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from qiskit_ibm_runtime import IBMBackend, QiskitRuntimeService, RuntimeJobV2

from qiskit_symorg.backends.ibm_account import ask, find_instance, ibm_backend
from qiskit_symorg.compiling.compiled import CompiledPlan
from qiskit_symorg.core.errors import RunError
from qiskit_symorg.core.ibm_internals import instance_of, pending_jobs
from qiskit_symorg.jobs.caps import LONGEST_JOB_SECONDS, OVERHEAD_SECONDS
from qiskit_symorg.jobs.store.ledger import ACTIVE, Attempt, Job

_EXAMPLE_UNITS_PER_SECOND = 1 / 60
"""IBM fixes no rate. Until a job on the device has been charged, that of its guide's example stands in."""


def charge_of(usage: dict[str, Any], seconds: float | None) -> tuple[float | None, float | None]:
    """The seconds and resource units of a job's or a session's `usage`. IBM is retiring `seconds`."""
    if seconds is None and (usage.get("details") or usage.get("value") == 0):
        seconds = sum(detail["metric"]["value"] for detail in usage.get("details") or ())
    return seconds, usage.get("value")


def settle(service: QiskitRuntimeService, attempt: Attempt, remote: RuntimeJobV2 | None = None) -> None:
    """Note what an ended job was charged, if IBM has worked that out."""

    def read() -> None:
        metrics = (remote or service.job(attempt.id)).metrics()
        usage, times = metrics.get("usage") or {}, metrics.get("timestamps") or {}
        if usage.get("status", "pending") != "pending":
            attempt.seconds, attempt.units = charge_of(usage, usage.get("qpu_charge_time_seconds"))
        elif attempt.state != "done" and times.get("finished") and not times.get("running"):
            attempt.seconds = attempt.units = 0.0  # It ended in the queue, so its cap is free at once.

    with suppress(RunError):  # Until then the budget counts its cap.
        ask(service, "read the usage", read, patient=False)


def paid_by(backend: IBMBackend, instance: str | None, compiled: CompiledPlan | None = None) -> IBMBackend:
    """The same device on `instance`, and with fractional gates if the circuits were compiled to them."""
    crn = instance_of(backend) if instance is None else find_instance(backend.service, instance)["crn"]
    tasks = compiled.tasks.values() if compiled else ()
    needed = any(task.measured_circuit().count_ops().keys() & {"rx", "rzz"} for task in tasks)
    fractional = backend.options.use_fractional_gates
    if crn == instance_of(backend) and (fractional or not needed):
        return backend
    options = {"use_fractional_gates": needed or fractional, "calibration_id": backend.calibration_id}
    return ibm_backend(backend.name, backend.service, crn, **options)


@dataclass
class Quota:
    """What the instance of a backend has left. Only a limit stops jobs; an allocation just orders the queue.

    Attributes:
        known: Jobs whose estimates and charges need not be asked for.
    """

    backend: IBMBackend
    known: Sequence[Job] = ()

    @cached_property
    def instance(self) -> dict[str, Any]:
        return find_instance(self.backend.service, instance_of(self.backend))

    @cached_property
    def _usage(self) -> dict[str, Any]:
        if self.backend.service.active_instance() != self.instance["crn"]:
            self._jobs(limit=1)  # The usage is that of the active instance, which listing jobs selects.
        return ask(self.backend.service, "read the quota", lambda: dict(self.backend.service.usage()))

    def _jobs(self, **filters: Any) -> list[RuntimeJobV2]:
        service = self.backend.service
        return ask(service, "list the jobs", lambda: service.jobs(instance=self.instance["crn"], **filters))

    def _left(self, unit: str) -> float | None:
        limit = self._usage.get(f"usage_limit_{unit}")
        return None if limit is None else max(0, limit - (self._usage.get(f"usage_consumed_{unit}") or 0))

    @cached_property
    def seconds_left(self) -> float | None:
        """None if the instance has no limit."""
        if self._usage.get("usage_limit_reached"):
            return 0
        if (seconds := self._left("seconds")) is None and (units := self._left("ru")) is not None:
            return units / self._units_per_second()
        return seconds

    def _units_per_second(self) -> float:
        charged = [
            attempt for job in self.known for attempt in job.attempts if attempt.units and attempt.seconds
        ]
        for remote in [] if charged else self._jobs(limit=3, pending=False, backend_name=self.backend.name):
            charged.append(Attempt(remote.job_id(), "done"))
            settle(self.backend.service, charged[-1], remote)
        rates = [attempt.units / attempt.seconds for attempt in charged if attempt.units and attempt.seconds]
        return rates[-1] if rates else _EXAMPLE_UNITS_PER_SECOND

    def require(self, seconds: float) -> None:
        """Refuse jobs that IBM would accept, and then leave waiting at the limit."""
        if (left := self.seconds_left) is None:
            return
        pending = ask(self.backend.service, "list the jobs", lambda: pending_jobs(self.backend))
        if left - seconds >= len(pending) * LONGEST_JOB_SECONDS:
            return
        queued = sum(map(self._seconds_of, pending))
        if left < queued + seconds:
            waiting = f", jobs in its queue will take about {queued:,.0f} s" if queued else ""
            raise RunError(
                f"The quota of the IBM instance {self.instance['name']!r} is exhausted or too small: "
                f"{self._what_is_left()}{waiting}, and these jobs need about {seconds:,.0f} s. They were not "
                "sent. Resume when there is time again, name another instance, or use fewer shots."
            )

    def _seconds_of(self, job_id: str) -> float:
        for job in self.known:
            if job.id == job_id:
                return job.expected_seconds if job.state in ACTIVE else 0
        service = self.backend.service
        estimate = ask(service, "read a job's estimate", lambda: service.job(job_id).usage_estimation)
        return estimate["quantum_seconds"] or OVERHEAD_SECONDS

    def _what_is_left(self) -> str:
        if (seconds := self.seconds_left) is None:
            return "no limit is set"
        if not seconds or self._left("seconds") is not None:
            return f"{seconds:,.0f} s are left"
        return f"{self._left('ru'):,.4g} resource units (about {seconds:,.0f} s) are left"

    def __str__(self) -> str:
        return f"{self.instance['name']} ({self.instance['plan'] or 'unknown'} plan; {self._what_is_left()})"
