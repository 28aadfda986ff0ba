"""Print what a run found, and write its report."""

from __future__ import annotations

import errno
from dataclasses import replace
from pathlib import Path
from typing import Any

import qiskit_symorg as so
from qiskit_symorg.cli.console import show, tell
from qiskit_symorg.core.errors import InputError, RunError
from qiskit_symorg.core.progress import progress

REPORT = "report.html"
_SECOND_REPORT = "report-reanalysed.html"
_READ_ONLY = (errno.EACCES, errno.EPERM, errno.EROFS)


def show_result(
    result: Any,
    as_json: bool,
    folder: Path | None = None,
    asked: Path | None = None,
    name: str = REPORT,
    **page: Any,
) -> None:
    """Print a result, and write its report where that was `asked`, or else as `name` in `folder`.

    The numbers are printed even if the report fails. Only a read-only `folder` makes that no error.
    """
    path = default = folder and folder / name
    if asked is not None:
        path = asked if asked.suffix else asked / REPORT
        is_own = default is not None and path.resolve() == default.resolve()
        if path.name.casefold() == REPORT and so.is_run_folder(path.parent) and not is_own:
            raise InputError(f"{path} is the report of the run in {path.parent}. Give --report another name.")
    written = None
    try:
        written = path and result.report(path, **page)
    except RunError as error:
        if asked or getattr(error.__cause__, "errno", None) not in _READ_ONLY:
            raise
        tell(str(error))
    finally:
        show(as_json, repr(result), result.to_dict, folder=folder, report=written)


def tell_gaps(run: so.StoredRun) -> None:
    """Say what the calibration of a run's twin lacked."""
    if gaps := run.provenance().get("calibration gaps"):
        tell(f"The calibration has gaps. {gaps}")


def show_run(
    run: so.StoredRun,
    folder: Path | None,
    as_json: bool,
    report: Path | None = None,
    mitigate: bool = True,
    scoring: dict[str, Any] | None = None,
    symmetry: str | None = None,
) -> None:
    """Analyse a run of any kind. Options get a report of another name, so report.html keeps its meaning."""
    scoring, name = scoring or {}, REPORT
    if symmetry is not None and run.kind != "training":
        raise InputError(f"--symmetry cannot change the run in {folder}. Leave it out.")
    if isinstance(run, so.Run):
        summary: Any = run.summary(mitigate, replace(run.scoring, **scoring))
        name = REPORT if mitigate and not scoring else _SECOND_REPORT
    elif not mitigate or (scoring and run.kind != "training"):
        option = "the scoring" if mitigate else "--no-mitigate"
        raise InputError(f"{folder} holds a run of the kind {run.kind!r}. Leave out {option}.")
    elif run.kind == "training":
        assert isinstance(run, so.Training) and folder is not None
        group = None if symmetry is None else so.symmetry_named(symmetry, run.model.num_qubits)
        summary = run.summary(group, scoring=so.Scoring(**scoring))
        # The first report has the title, symmetry and scoring of the experiment file, which the folder lacks.
        name = _SECOND_REPORT if (folder / REPORT).exists() else REPORT
    else:
        summary = run.summary()
    tell_gaps(run)
    show_result(summary, as_json, folder, report, name)


def show_side_by_side(
    folders: list[Path], as_json: bool, report: Path | None, mitigate: bool, scoring: dict[str, Any]
) -> None:
    found = {path: run for folder in folders for path, run in _runs_in(folder).items()}
    if len(found) == 1:
        ((folder, run),) = found.items()
        show_run(run, folder, as_json, report, mitigate, scoring)
        return
    distinct = len({folder.name for folder in found} - {""}) == len(found)
    runs = {folder.name if distinct else str(folder): run for folder, run in found.items()}
    table = so.SideBySide(
        {
            name: run.compare(mitigate, replace(run.scoring, **scoring))
            for name, run in progress(runs.items(), "Runs", len(runs))
        },
        {name: run.provenance() for name, run in runs.items()},
    )
    show_result(table, as_json, asked=report)


def _runs_in(folder: Path) -> dict[Path, so.Run]:
    """A run folder itself; or those with an index directly inside another, such as the points of a sweep."""
    inside = sorted(filter(so.is_run_folder, folder.glob("*")))
    runs = {path: so.open_run(path) for path in inside or [folder]}
    others = [f"{path} ({run.kind})" for path, run in runs.items() if not isinstance(run, so.Run)]
    if len(others) == len(runs):
        raise InputError(f"compare takes runs of experiments, not {others[0]}. Use `symorg analyze` for it.")
    if others:
        tell(f"Left out, since only runs of experiments compare: {', '.join(others)}")
    return {path: run for path, run in runs.items() if isinstance(run, so.Run)}
