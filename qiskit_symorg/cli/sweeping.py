"""Sweeps and the error budget."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any

from pydantic import ValidationError

import qiskit_symorg as so
from qiskit_symorg.cli.console import confirm_spending, tell
from qiskit_symorg.cli.experiment_file import SweepTable
from qiskit_symorg.cli.login import Login
from qiskit_symorg.cli.request import FileRequest
from qiskit_symorg.cli.results import REPORT, show_result, show_run
from qiskit_symorg.core.errors import InputError


def sweep_request(
    path: Path, login: Login, backend: str | None, budget: bool, **lists: str | None
) -> FileRequest:
    """A list among the options replaces the file's [sweep]; one value of shots or seed only overrides."""
    asked: dict[str, Any] = {name: _numbers(name, text) for name, text in lists.items() if text is not None}
    asked |= {"budget": True} if budget else {}
    fixed = {name: asked.pop(name)[0] for name in ("shots", "seed") if len(asked.get(name, ())) == 1}
    request = FileRequest(path, login, backend, **fixed)
    if request.spec.training or request.spec.echo:
        raise InputError(f"{path} describes a training or an echo. A sweep needs a plain experiment.")
    if asked:
        request.spec.sweep = SweepTable(**asked)
    return request


def _numbers(name: str, text: str) -> list[Any]:
    try:
        return SweepTable.model_validate({name: re.split(r"[,\s]+", text.strip(", "))}).given()[name]
    except ValidationError as error:
        kind = "numbers" if name == "noise" else "whole numbers"
        raise InputError(
            f"--{name} holds {error.errors()[0]['input']!r}. Give {kind} with commas between, such as 1,2,4."
        ) from None


def run_sweep(
    request: FileRequest,
    out: Path | None,
    execution: so.Execution,
    as_json: bool,
    yes: bool,
    shots_given: bool,
) -> None:
    axis = {name: values for name, values in (request.spec.sweep or SweepTable()).given().items() if values}
    if len(axis) != 1:
        raise InputError(
            f"The sweep asks for {' and '.join(axis) or 'nothing'}. Give one of --noise, --depth, --shots or "
            "--seed with a list such as 1,2,4, or --budget; or put that key under [sweep]."
        )
    (name,), experiment, backend = axis, request.experiment, request.backend
    folder = request.folder(out, name)
    _refuse_foreign(folder, name)
    if name == "budget":
        shots = experiment.shots if shots_given else None
        show_result(so.error_budget(experiment, backend, shots=shots, execution=execution), as_json, folder)
        return
    if request.device.charges:
        cost = so.plan_sweep(experiment, backend, execution=execution, **axis)
        confirm_spending(repr(request.billed(cost, folder)), backend.name, yes)
    tell(f"Sweeping {name} on {backend.name} in {folder}")
    show_run(so.sweep(experiment, backend, execution=execution, directory=folder, **axis), folder, as_json)


def _refuse_foreign(folder: Path, axis: str) -> None:
    """Only the report of an earlier sweep along the same axis may be replaced."""
    if so.is_run_folder(folder):
        run = so.open_run(folder)
        foreign = run.kind != "sweep" or run.axis != axis
    else:  # An error budget leaves nothing but its report.
        foreign = folder.is_file() or (
            (folder / REPORT).exists() and not (folder / f"report_files/{axis}.pdf").exists()
        )
    if foreign:
        raise InputError(f"{folder} holds something other than this sweep. Give --out a new or empty folder.")
