"""Sweeps and the error budget."""

import re
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from qiskit_symorg.backends.kinds import is_ibm
from qiskit_symorg.cli.console import confirm_spending, show, tell, tell_gaps
from qiskit_symorg.cli.experiment_file import SweepTable
from qiskit_symorg.cli.request import Job
from qiskit_symorg.cli.results import REPORT, written
from qiskit_symorg.compiling.execution import Execution
from qiskit_symorg.core.errors import InputError
from qiskit_symorg.experiments.error_budget import error_budget
from qiskit_symorg.experiments.sweep import plan_sweep, sweep


def sweep_job(path: Path, service: Any, backend: str | None, budget: bool, **lists: str | None) -> Job:
    """A list among the options replaces the file's [sweep]; one value of shots or seed only overrides."""
    asked: dict[str, Any] = {name: _numbers(name, text) for name, text in lists.items() if text is not None}
    asked |= {"budget": True} if budget else {}
    fixed = {name: asked.pop(name)[0] for name in ("shots", "seed") if len(asked.get(name, ())) == 1}
    job = Job(path, service, backend, **fixed)
    if job.spec.training or job.spec.echo:
        raise InputError(f"{path} describes a training or an echo. A sweep needs a plain experiment.")
    if asked:
        job.spec.sweep = SweepTable(**asked)
    return job


def _numbers(name: str, text: str) -> list[Any]:
    try:
        return SweepTable.model_validate({name: re.split(r"[,\s]+", text.strip(", "))}).given()[name]
    except ValidationError as error:
        kind = "numbers" if name == "noise" else "whole numbers"
        raise InputError(
            f"--{name} holds {error.errors()[0]['input']!r}. Give {kind} with commas between, such as 1,2,4."
        ) from None


def run_sweep(
    job: Job, out: Path | None, execution: Execution, as_json: bool, yes: bool, shots_given: bool
) -> None:
    axis = {name: values for name, values in (job.spec.sweep or SweepTable()).given().items() if values}
    if len(axis) != 1:
        raise InputError(
            f"The sweep asks for {' and '.join(axis) or 'nothing'}. Give one of --noise, --depth, --shots or "
            "--seed with a list such as 1,2,4, or --budget; or put that key under [sweep]."
        )
    (name,), experiment, backend = axis, job.experiment, job.backend
    folder = job.folder(out, name)
    _refuse_foreign(folder, name)
    result: Any
    if name == "budget":
        shots = experiment.shots if shots_given else None
        result = error_budget(experiment, backend, shots=shots, execution=execution)
    else:
        if is_ibm(backend):
            cost = plan_sweep(experiment, backend, execution=execution, **axis)
            confirm_spending(repr(cost), backend.name, yes)
        tell(f"Sweeping {name} on {backend.name} in {folder}")
        result = sweep(experiment, backend, execution=execution, directory=folder, **axis)
        tell_gaps(result.provenances[0])
    report = written(result.report, None, folder / REPORT)
    show(as_json, repr(result), result.to_dict, folder=folder, report=report)


def _refuse_foreign(folder: Path, axis: str) -> None:
    """Only the report of an earlier sweep along the same axis may be replaced."""
    own = {".DS_Store", *([REPORT, "report_files"] if (folder / "report_files").is_dir() else [])}
    if folder.is_file() or any(
        p.name not in own and not p.name.startswith(f"{axis}-") for p in folder.glob("*")
    ):
        raise InputError(f"{folder} holds something other than this sweep. Give --out a new or empty folder.")
