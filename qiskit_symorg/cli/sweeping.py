"""Sweeps and the error budget."""

import re
from pathlib import Path
from typing import Any

from qiskit_symorg.cli.console import confirm_spending, show, tell
from qiskit_symorg.cli.experiment_file import SweepTable
from qiskit_symorg.cli.job import Job
from qiskit_symorg.cli.results import REPORT, written
from qiskit_symorg.core.errors import InputError
from qiskit_symorg.devices.execution import Execution
from qiskit_symorg.devices.kinds import is_ibm
from qiskit_symorg.runs.budget import error_budget
from qiskit_symorg.runs.sweeps import plan_sweep, sweep
from qiskit_symorg.storage.validation import validated


def sweep_job(path: Path, service: Any, backend: str | None, budget: bool, **lists: str | None) -> Job:
    """A list among the options replaces the file's [sweep]; one value of shots or seed only overrides."""
    split = {name: re.split(r"[,\s]+", text.strip(", ")) for name, text in lists.items() if text is not None}
    asked = validated(SweepTable, split | {"budget": budget or None}, "The options").given()
    fixed = {name: asked.pop(name)[0] for name in ("shots", "seed") if len(asked.get(name, ())) == 1}
    job = Job(path, service, backend, **fixed)
    if job.spec.training or job.spec.echo:
        raise InputError(f"{path} describes a training or an echo. A sweep needs a plain experiment.")
    if asked:
        job.spec.sweep = SweepTable(**asked)
    return job


def run_sweep(job: Job, out: Path | None, execution: Execution, as_json: bool, yes: bool) -> None:
    axis = {name: values for name, values in (job.spec.sweep or SweepTable()).given().items() if values}
    if len(axis) != 1:
        raise InputError(
            f"The sweep asks for {' and '.join(axis) or 'nothing'}. Give one of --noise, --depth, --shots or "
            "--seed with a list such as 1,2,4, or --budget; or put that key under [sweep]."
        )
    experiment, backend = job.experiment, job.backend
    result: Any
    if "budget" in axis:
        folder = job.folder(out, "budget")
        if out is not None and out.exists() and (out.is_file() or any(out.iterdir())):
            raise InputError(f"--out is {out}, which is not an empty folder. Name a new one.")
        result = error_budget(experiment, backend, execution=execution)
    else:
        folder = job.folder(out, "sweep")
        if is_ibm(backend):
            confirm_spending(
                repr(plan_sweep(experiment, backend, execution=execution, **axis)), backend.name, yes
            )
        tell(f"Sweeping {next(iter(axis))} on {backend.name} in {folder}")
        result = sweep(experiment, backend, execution=execution, directory=folder, **axis)
    show(as_json, repr(result), result.to_dict, folder=folder, report=written(result.report, folder / REPORT))
