"""Planning, sending, waiting for and resuming runs."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Any

import qiskit_symorg as so
from qiskit_symorg.cli.console import command, confirm_spending, show, show_status, tell
from qiskit_symorg.cli.login import Login
from qiskit_symorg.cli.request import FileRequest
from qiskit_symorg.cli.results import show_run
from qiskit_symorg.cli.training_table import TrainingRequest
from qiskit_symorg.core.errors import InputError, RunError


def plan(request: FileRequest, stderr: float | None, out: Path | None, as_json: bool, dry_run: bool) -> None:
    request.execution = replace(request.execution, dry_run=dry_run)
    if stderr is not None and (request.spec.training or request.spec.echo):
        raise InputError("--stderr plans the shots for Ψ_G. Leave it out for a training or an echo.")
    if request.spec.training:
        cost = TrainingRequest(request).cost()
    elif stderr is None:
        cost = request.measurement.plan(request.backend, request.execution)
    else:
        cost = request.experiment.plan(request.backend, request.execution, stderr=stderr)
    # With --stderr the shots are still to be chosen, and so is the folder that they name.
    name, folder = request.backend.name, request.folder(out) if stderr is None else out
    cost = request.billed(cost, folder)
    show(as_json, f"Plan for {name}\n{cost!r}", lambda: cost.to_dict() | {"backend": name}, folder=folder)


def run(request: FileRequest, out: Path | None, execution: so.Execution, as_json: bool, yes: bool) -> None:
    if request.spec.training:
        TrainingRequest(request).run(out, execution, as_json, yes)
        return
    finish(*_submitted(request, out, execution, yes), as_json, wait=True)


def submit(request: FileRequest, out: Path | None, as_json: bool, yes: bool) -> None:
    if request.spec.training:
        raise InputError("Each update of a training waits for the one before it. Use `symorg train`.")
    result, folder = _submitted(request, out, request.execution, yes)
    show_status(result.status(), folder, as_json)


def resume(folder: Path, login: Login, as_json: bool, yes: bool, wait: bool) -> None:
    """Send what a run folder lacks, with no experiment file."""
    run = so.open_run(folder, login.service)
    if run.devices:
        _confirm_resuming(run, login.instance, yes)
    run.resume(login.instance)
    if wait:
        finish(run, folder, as_json, wait)
    else:
        show_status(run.status(), folder, as_json)


def check(name: str, login: Login, out: Path | None, max_seconds: float, as_json: bool, yes: bool) -> None:
    device = so.device_of(login.backend(name))
    execution = so.Execution(max_seconds=max_seconds if device.charges else None, instance=login.instance)
    folder = out or Path("runs", f"check-{datetime.now():%Y%m%d-%H%M%S}")
    if device.charges:
        cost = replace(so.plan_check(device.backend, execution), instance=device.payer(execution, folder))
        confirm_spending(repr(cost), device.name, yes)
    tell(f"Checking {device.name} in {folder}")
    finish(so.check(device.backend, folder, execution, wait=False), folder, as_json, wait=True)


def show_jobs(folder: Path, login: Login, as_json: bool, cancel: bool = False) -> None:
    run = so.open_run(folder, login.service)
    show_status(run.cancel() if cancel else run.status(), folder, as_json)


def collect(folder: Path, login: Login, as_json: bool, wait: bool) -> None:
    finish(so.open_run(folder, login.service), folder, as_json, wait)


def finish(run: so.StoredRun, folder: Path, as_json: bool, wait: bool) -> None:
    """Show what has come back. After waiting, whatever is still missing is a failure."""
    status = run.status()
    if wait and status.counts.keys() & {"queued", "running"}:
        tell(
            "Waiting for the jobs. Ctrl-C is safe: they go on. "
            f"To fetch them later: {command('collect', folder)}"
        )
        status = run.collect().status()
    if status.complete:
        show_run(run, folder, as_json)
        if run.kind == "check" and not run.summary().passed:
            raise RunError(f"The check failed. Please attach the folder {folder} to a bug report.")
        return
    if "done" in status.counts:
        with suppress(InputError):  # Too few shots may have come back, and the status says why.
            show_run(run, folder, as_json)
            if not wait:
                return
    if wait:
        raise RunError(f"The run in {folder} did not finish. {status!r}")
    show_status(status, folder, as_json)


def refuse_overrides(folder: Path, **options: Any) -> None:
    for name, value in options.items():
        if value is not None:
            raise InputError(
                f"{folder} is a run folder, which --{name} cannot change. Give the experiment file."
            )


def _submitted(
    request: FileRequest, out: Path | None, execution: so.Execution, yes: bool
) -> tuple[so.StoredRun, Path]:
    measurement, folder = request.measurement, request.folder(out)
    announce(request, folder, lambda: measurement.plan(request.backend, execution), yes)
    return measurement.submit(request.backend, folder, execution), folder


def announce(request: FileRequest, folder: Path, cost: Callable[[], so.Cost], yes: bool) -> None:
    """Say which run is about to start or resume, and ask first if it spends device time."""
    device, is_stored = request.device, so.is_run_folder(folder)
    if device.charges:
        if is_stored and (stored := so.open_run(folder, device.service)).status().jobs:
            _confirm_resuming(stored, request.execution.instance, yes)
        else:
            confirm_spending(repr(cost()), device.name, yes)
    tell(f"{'Resuming' if is_stored else 'Starting'} the run on {device.name} in {folder}")


def _confirm_resuming(run: so.StoredRun, instance: str | None, yes: bool) -> None:
    if (status := run.status()).needs_resuming:
        seconds = f"The missing jobs take about {status.seconds_to_send:,.0f} device seconds."
        more = " The work that has no jobs yet comes on top." if status.unplanned else ""
        payers = "".join(f"\nThey go to the instance {payer}." for payer in run.payers(instance))
        confirm_spending(f"{status!r}\n{seconds}{more}{payers}", " and ".join(run.devices), yes)
