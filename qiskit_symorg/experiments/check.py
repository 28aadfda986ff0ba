"""Run known states through the whole path to a backend and back, and say what passed."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from qiskit.providers import BackendV2

from qiskit_symorg.backends.load import qubit_limit
from qiskit_symorg.compiling.execution import Execution, checked_execution
from qiskit_symorg.core.errors import InputError, RunError
from qiskit_symorg.core.plan import Plan
from qiskit_symorg.core.record import Record
from qiskit_symorg.core.result import Block, Row
from qiskit_symorg.core.text import Numbers
from qiskit_symorg.experiments.known_states import KnownStates, cause, plain_states, states_for_the_sampler
from qiskit_symorg.jobs.acquisition import Acquisition, folder_for
from qiskit_symorg.jobs.budget import Budget
from qiskit_symorg.jobs.caps import least_cap
from qiskit_symorg.jobs.cost import Cost
from qiskit_symorg.jobs.device import Device, device_of
from qiskit_symorg.jobs.stored_run import StoredRun, require_complete, run_labels
from qiskit_symorg.reporting.page import Section, write_page

_TWIRLED = "twirled"
"""The nested run in which IBM's Sampler twirls, since a run has one set of Sampler options."""
_RESULTS = {True: "passed", False: "FAILED", None: "not judged"}


class Finding(NamedTuple):
    """`passed` is None where the check could not tell."""

    passed: bool | None
    detail: str


class Check(StoredRun):
    """What `check` returns. Its folder holds no credentials, and can be attached to a bug report."""

    KINDS = ("check",)

    def _send(self) -> None:
        plan = None if self._acquisition.rounds else _plan(**self._acquisition.request.settings)
        self._acquisition.submit(plan)

    @property
    def findings(self) -> dict[str, Finding]:
        """By name, in the order in which they build on one another."""
        if not self.has_all_shots:
            raise InputError(f"The check in {self.directory} lacks shots. Collect or resume it.")
        findings: dict[str, Finding] = {}
        for run in self._family().values():
            acquisition = run._acquisition
            shots = acquisition.shots()
            for states in _states(**acquisition.request.settings):
                name, ones = states.task.name, states.ones(shots[states.task.name])
                if states.rests_on in findings and not findings[states.rests_on].passed:
                    findings[name] = Finding(None, f"It rests on the {states.rests_on}.")
                elif states.wrong(ones).any():
                    findings[name] = Finding(False, cause(states, ones, acquisition.layout))
                else:
                    findings[name] = Finding(
                        True, f"{1 - abs(ones - states.bits).mean():.1%} of the bits are right."
                    )
        return findings | ({"tags": self._tags(), "charge": self._charge()} if self.parts else {})

    @property
    def passed(self) -> bool:
        """Whether nothing has failed."""
        return all(finding.passed is not False for finding in self.findings.values())

    def _tags(self) -> Finding:
        """IBM is asked once, and the folder keeps the answer."""
        from qiskit_symorg.jobs.ibm.tracking import missing_trace

        acquisition = self._acquisition
        if "tags" not in acquisition.annotations:
            with suppress(InputError, RunError):
                acquisition.annotate(tags=missing_trace(acquisition.service(), acquisition.jobs()[0]))
        if "tags" not in acquisition.annotations:
            return Finding(None, "IBM could not be asked.")
        fault = acquisition.annotations["tags"]
        return Finding(fault is None, fault or "The job is found by its tag, and its result names the run.")

    def _charge(self) -> Finding:
        jobs = [job for run in self._family().values() for job in run._acquisition.jobs()]
        charges = [attempt.seconds for job in jobs for attempt in job.attempts if attempt.id == job.id]
        if None in charges:
            return Finding(None, "IBM has not settled the charge yet. Collect this folder again later.")
        charged, estimated = sum(filter(None, charges)), sum(job.estimated_seconds for job in jobs)
        text = f"{charged:.3g} s were charged, and {estimated:.3g} s estimated."
        if all(
            (own or 0) <= least_cap(job.estimated_seconds) for job, own in zip(jobs, charges, strict=True)
        ):
            return Finding(True, text)
        return Finding(False, f"{text} A tight max_seconds would stop a first job: allow that much more.")

    def _table(self) -> Numbers:
        rows = [(name, _RESULTS[finding.passed], finding.detail) for name, finding in self.findings.items()]
        return Numbers(("Check", "Result", "Detail"), rows)

    def _verdict(self) -> str:
        failed = [name for name, finding in self.findings.items() if finding.passed is False]
        where = self.provenance()["backend"]
        return (
            f"On {where}, the check failed: {', '.join(failed)}."
            if failed
            else f"On {where}, nothing failed."
        )

    def to_dict(self) -> dict[str, Any]:
        findings = {name: finding._asdict() for name, finding in self.findings.items()}
        return {"passed": self.passed, "findings": findings, "provenance": self.provenance()}

    def report(self, path: str | Path) -> Path:
        sections = [Section("findings", "Known states", self._table())]
        title = "Check of the path to the device"
        return write_page(path, title, self._verdict(), sections, provenance=self.provenance())

    def _frame_rows(self) -> Iterator[Row]:
        """The value is 1 for passed, 0 for failed and NaN for not judged."""
        for name, (passed, detail) in self.findings.items():
            row = {"check": name, "detail": detail, "quantity": "passed", "value": passed}
            yield run_labels(self.provenance()) | row

    def _blocks(self) -> Iterator[Block]:
        yield from (self._table(), self._verdict())


Check._PART = Check


def check(
    backend: BackendV2,
    directory: str | Path | None = None,
    execution: Execution | None = None,
    *,
    wait: bool = True,
) -> Check:
    """Test bit order, bases and twirled readout and, on an IBM device, its twirling, tags and the charge.

    That takes two jobs of a few device seconds; `plan_check` gives the cost.

    >>> import qiskit_symorg as so
    >>> so.check(so.load_backend("aer")).passed
    True
    """
    device, execution = device_of(backend), checked_execution(execution)
    folder = folder_for(device, directory)
    with Budget(execution.max_seconds, folder) as budget:
        if device.charges:
            budget.require(plan_check(backend, execution), "The check", together=True)
        runs = {
            name: Check(
                Acquisition.begin(Record("check", settings), device, folder and folder / name, own, 0, budget)
            )
            for name, (settings, own) in _parts(device, execution).items()
        }
        runs[""]._acquisition.hold([name for name in runs if name])
        for run in runs.values():
            run._send()
    if wait:
        require_complete({"": runs[""]}, folder)
    return runs[""]


def plan_check(backend: BackendV2, execution: Execution | None = None) -> Cost:
    """What `check` would take. Nothing is sent."""
    device, execution = device_of(backend), checked_execution(execution)
    costs = [device.cost(_plan(**settings), own) for settings, own in _parts(device, execution).values()]
    return Cost.total([(cost, 1) for cost in costs], together=True).against(execution.max_seconds)


def _parts(device: Device, execution: Execution) -> dict[str, tuple[dict[str, Any], Execution]]:
    """The settings and options of each run, by its path within the folder."""
    # Nine bits cross the border of a byte. A small chip would have to use its worst qubits for that.
    size = qubit_limit(device.backend) or 27
    width = len(execution.initial_layout or ()) or (9 if size >= 27 else min(size, 3))
    parts = {"": ({"num_qubits": width, "twirled": False}, execution)}
    if device.charges:
        options = {**(execution.sampler_options or {}), "twirling": {"enable_measure": True}}
        parts[_TWIRLED] = {"num_qubits": width, "twirled": True}, replace(execution, sampler_options=options)
    return parts


def _states(num_qubits: int, twirled: bool) -> list[KnownStates]:
    return states_for_the_sampler(num_qubits) if twirled else plain_states(num_qubits)


def _plan(num_qubits: int, twirled: bool) -> Plan:
    # The first task decides the layout, so the one with two-qubit gates leads.
    return Plan(tuple(states.task for states in reversed(_states(num_qubits, twirled))))
