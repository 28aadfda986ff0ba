"""Find where the device of an experiment file breaks the symmetry."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import qiskit_symorg as so
from qiskit_symorg.cli.measuring import announce, finish
from qiskit_symorg.cli.request import FileRequest
from qiskit_symorg.core.errors import InputError


def locate(request: FileRequest, shots: int | None, out: Path | None, as_json: bool, yes: bool) -> None:
    """The file's own shots are those of a step, so only `shots` counts here."""
    if request.spec.training or request.spec.echo:
        raise InputError(f"locate takes an experiment, but {request.path} describes a training or an echo.")
    experiment = request.experiment
    subject = experiment.trajectory, experiment.symmetry, request.backend
    options: dict[str, Any] = {"execution": request.execution} | ({} if shots is None else {"shots": shots})
    folder = request.folder(out, "locate" if shots is None else f"locate-{shots}")
    announce(request, folder, lambda: so.plan_locating(*subject, **options), yes)
    run = so.locate_breaking(*subject, seed=experiment.seed, directory=folder, wait=False, **options)
    finish(run, folder, as_json, wait=True)
