"""Planning, sending, waiting for and resuming runs."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from qiskit_symorg.backends.kinds import is_ibm
from qiskit_symorg.cli.console import command, confirm_spending, show, show_status, tell
from qiskit_symorg.cli.request import Job
from qiskit_symorg.cli.results import is_run_folder, show_echo, show_folder, show_run
from qiskit_symorg.compiling.execution import Execution
from qiskit_symorg.core.errors import InputError, RunError
from qiskit_symorg.echo.run import EchoRun
from qiskit_symorg.experiments.run import Run
from qiskit_symorg.jobs.acquisition import Acquisition
from qiskit_symorg.jobs.status import Status


def plan(job: Job, stderr: float | None, out: Path | None, as_json: bool) -> None:
    if stderr is not None and (job.spec.training or job.spec.echo):
        raise InputError("--stderr plans the shots for Ψ_G. Leave it out for a training or an echo.")
    if job.spec.training:
        from qiskit_symorg.cli.training_table import TrainingJob

        cost = TrainingJob(job).cost()
    elif stderr is None:
        cost = job.measurement.plan(job.backend, job.execution)
    else:
        cost = job.experiment.plan(job.backend, job.execution, stderr=stderr)
    # With --stderr the shots are still to be chosen, and so is the folder that they name.
    name, folder = job.backend.name, job.folder(out) if stderr is None else out
    show(as_json, f"Plan for {name}\n{cost!r}", lambda: cost.to_dict() | {"backend": name}, folder=folder)


def run(job: Job, out: Path | None, execution: Execution, as_json: bool, yes: bool) -> None:
    if job.spec.training:
        from qiskit_symorg.cli.training_table import TrainingJob

        TrainingJob(job).run(out, execution, as_json, yes)
        return
    result, folder = _submitted(job, out, execution, yes)
    if is_ibm(job.backend):
        _tell_of_waiting(folder)
    result.collect()
    status = result.status()
    _require_shots(status, folder)
    if isinstance(result, Run):
        show_run(result, folder, as_json)
    else:
        show_echo(result, folder, as_json)
    _require_complete(status, folder)


def submit(job: Job, out: Path | None, as_json: bool, yes: bool) -> None:
    if job.spec.training:
        raise InputError("Each update of a training waits for the one before it. Use `symorg train`.")
    result, folder = _submitted(job, out, job.execution, yes)
    show_status(result.status(), folder, as_json)


def resume(folder: Path, service: Any, as_json: bool, yes: bool, wait: bool) -> None:
    """Send what a run folder lacks, with no experiment file."""
    acquisition = Acquisition.open(folder, service)
    if acquisition.request.kind == "training":
        raise InputError(
            f"{folder} holds a training. To resume it: {command('train', 'FILE', '--out', folder)}"
        )
    if not (status := acquisition.status()).complete:
        if not acquisition.simulated:
            _confirm_resuming(status, acquisition.provenance()["backend"], yes)
        acquisition.submit()
    if wait:
        collect(folder, service, as_json, wait=True)
    else:
        show_status(acquisition.status(), folder, as_json)


def show_jobs(folder: Path, service: Any, as_json: bool, cancel: bool = False) -> None:
    acquisition = Acquisition.open(folder, service)
    jobs = acquisition.cancel() if cancel else acquisition.status()
    if jobs.complete and acquisition.request.kind == "training":
        from qiskit_symorg.learning.result import Training

        # A training's later jobs do not exist until the earlier ones are back.
        if not (training := Training.open(folder)).complete:
            reached, last = training.epochs[-1], training.setup.epochs
            text = f"Incomplete. The training has reached epoch {reached:g} of {last}."
            show(as_json, text, replace(jobs, complete=False).to_dict, folder=folder)
            return
    show_status(jobs, folder, as_json)


def collect(folder: Path, service: Any, as_json: bool, wait: bool) -> None:
    acquisition = Acquisition.open(folder, service)
    if wait and not acquisition.complete and not acquisition.simulated:
        _tell_of_waiting(folder)
    for round in range(acquisition.rounds):
        acquisition.collect(round, wait)
    status = acquisition.status()
    if not wait and not status.complete and "done" not in status.counts:
        show_status(status, folder, as_json)
        return
    _require_shots(status, folder)
    show_folder(folder, as_json)
    if wait:
        _require_complete(status, folder)


def refuse_overrides(folder: Path, **options: Any) -> None:
    for name, value in options.items():
        if value is not None:
            raise InputError(
                f"{folder} is a run folder, which --{name} cannot change. Give the experiment file."
            )


def _submitted(job: Job, out: Path | None, execution: Execution, yes: bool) -> tuple[Run | EchoRun, Path]:
    measurement, backend, folder = job.measurement, job.backend, job.folder(out)
    if is_ibm(backend):
        stored = Acquisition.open(folder, backend.service) if is_run_folder(folder) else None
        if stored is not None and stored.rounds:
            _confirm_resuming(stored.status(), backend.name, yes)
        else:
            confirm_spending(repr(measurement.plan(backend, execution)), backend.name, yes)
    tell(f"{'Resuming' if is_run_folder(folder) else 'Starting'} the run on {backend.name} in {folder}")
    return measurement.submit(backend, folder, execution), folder


def _confirm_resuming(status: Status, backend_name: str, yes: bool) -> None:
    if status.seconds_to_send:
        plan = f"{status!r}\nThe missing jobs take about {status.seconds_to_send:,.0f} device seconds."
        confirm_spending(plan, backend_name, yes)


def _tell_of_waiting(folder: Path) -> None:
    tell(
        f"Waiting for the jobs. Ctrl-C is safe: they go on. To fetch them later: {command('collect', folder)}"
    )


def _require_shots(status: Status, folder: Path) -> None:
    if "done" not in status.counts:
        _require_complete(status, folder)


def _require_complete(status: Status, folder: Path) -> None:
    if not status.complete:
        raise RunError(f"The run in {folder} did not finish. {status!r}")
