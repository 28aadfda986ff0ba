"""The prediction for an experiment file, or for a run beside what it measured."""

from __future__ import annotations

from pathlib import Path

import qiskit_symorg as so
from qiskit_symorg.cli.login import Login
from qiskit_symorg.cli.measuring import refuse_overrides
from qiskit_symorg.cli.request import FileRequest
from qiskit_symorg.cli.results import show_result
from qiskit_symorg.core.errors import InputError

_REPORT = "report-predicted.html"


def predict(path: Path, login: Login, backend: str | None, report: Path | None, as_json: bool) -> None:
    if so.is_run_folder(path):
        refuse_overrides(path, backend=backend)
        if not isinstance(run := so.open_run(path), so.Run):
            raise InputError(
                f"predict takes the run of an experiment, but {path} is of the kind {run.kind!r}."
            )
        show_result(run.predict(), as_json, path, report, _REPORT)
        return
    request = FileRequest(path, login, backend)
    if request.spec.training or request.spec.echo:
        raise InputError(f"predict takes an experiment, but {request.path} describes a training or an echo.")
    show_result(request.experiment.predict(request.backend, request.execution), as_json, asked=report)
