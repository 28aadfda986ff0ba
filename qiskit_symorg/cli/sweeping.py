"""Sweeps and the error budget."""

from __future__ import annotations

import re
from dataclasses import replace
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
    if backend and "," in backend and not Path(backend).exists():
        asked["backend"], backend = [name.strip() for name in backend.split(",") if name.strip()], None
    request = FileRequest(path, login, backend, **fixed)
    if request.spec.training or request.spec.echo:
        raise InputError(f"{path} describes a training or an echo. A sweep needs a plain experiment.")
    table = request.spec.sweep or SweepTable()
    if "backend" in asked:
        # The file's executions stay, unless another list takes their place.
        asked["execution"] = table.execution if len(asked) == 1 else None
    if asked:
        request.spec.sweep = SweepTable(**asked)
    elif table.backend:
        table.backend = [backend] if backend else list(map(request.located, table.backend))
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
    backends, executions = axis.pop("backend", None), axis.pop("execution", None)
    asked = [*axis, *["setting"] * bool(backends or executions)]
    if len(asked) != 1:
        raise InputError(
            f"The sweep asks for {' and '.join(asked) or 'nothing'}. Give one of --noise, --depth, --shots "
            "or --seed with a list such as 1,2,4, several --backend with commas between, or --budget; "
            "or put that key, or execution, under [sweep]."
        )
    (name,), experiment = asked, request.experiment
    if backends:
        request.backend_name = backends[0]
    folder = request.folder(out, name)
    _refuse_foreign(folder, name)
    if name == "budget":
        shots = experiment.shots if shots_given else None
        show_result(
            so.error_budget(experiment, request.backend, shots=shots, execution=execution), as_json, folder
        )
        return
    loaded = [request.backend, *map(request.login.backend, (backends or ())[1:])]
    backend = _labelled([Path(own).name for own in backends], loaded) if backends else request.backend
    axis["execution"] = _executions(executions, execution) if executions else execution
    if paid := ", ".join(own.name for own in loaded if so.device_of(own).charges):
        cost = so.plan_sweep(experiment, backend, **axis)
        if len(loaded) == 1:
            cost = request.billed(cost, folder)
        confirm_spending(repr(cost), paid, yes)
    tell(f"Sweeping {name} on {', '.join(own.name for own in loaded)} in {folder}")
    show_run(so.sweep(experiment, backend, directory=folder, **axis), folder, as_json)


def _executions(tables: list[dict[str, Any]], shared: so.Execution) -> Any:
    """The file's [[sweep.execution]], each on top of [device]."""
    names = [table.pop("name", None) for table in tables]
    if misplaced := {"backend", "account", "instance", "max_seconds"}.intersection(set().union(*tables)):
        raise InputError(
            f"[[sweep.execution]] has {', '.join(sorted(misplaced))}. That is for the whole sweep, under "
            "[device]; several backends go in a list under [sweep]."
        )
    if any(names) and (None in names or len(set(names)) < len(names)):
        raise InputError("Give every [[sweep.execution]] a name of its own, or give none a name.")
    return _labelled(names, [replace(shared, **table) for table in tables])


def _labelled(names: list[Any], items: list[Any]) -> Any:
    """A mapping if the names tell the items apart, and else a list, which `sweep` labels."""
    return dict(zip(names, items, strict=True)) if all(names) and len(set(names)) == len(names) else items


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
