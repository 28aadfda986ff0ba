"""Print what a run found, and write its report."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from qiskit_symorg.cli.console import show, tell, tell_gaps
from qiskit_symorg.core.errors import InputError, RunError
from qiskit_symorg.core.progress import progress
from qiskit_symorg.echo.run import EchoRun
from qiskit_symorg.experiments.run import Run
from qiskit_symorg.index.scoring import Scoring
from qiskit_symorg.jobs.acquisition import Acquisition
from qiskit_symorg.jobs.store.manifest import MANIFEST
from qiskit_symorg.reporting.report import describe
from qiskit_symorg.reporting.side_by_side import SideBySide
from qiskit_symorg.symmetries.registry import symmetry_named

if TYPE_CHECKING:
    from qiskit_symorg.learning.result import Training
    from qiskit_symorg.symmetries.base import Symmetry

REPORT = "report.html"
_SECOND_REPORT = "report-reanalysed.html"
_INDEX_KINDS = ("experiment", "data")


def is_run_folder(path: Path) -> bool:
    return (path / MANIFEST).is_file()


def written(write: Callable[[Path], Path], asked: Path | None, default: Path | None = None) -> Path | None:
    """Write a report. If one that was not asked for fails, as in a read-only folder, go on without it."""
    if asked is not None:
        return write(asked if asked.suffix else asked / REPORT)
    try:
        return default and write(default)
    except RunError as error:
        tell(str(error))
        return None


def show_run(
    run: Run,
    folder: Path,
    as_json: bool,
    report: Path | None = None,
    mitigate: bool = True,
    scoring: dict[str, float] | None = None,
) -> None:
    """Options of analysis get a report of another name, so that report.html keeps its meaning."""
    comparison = run.compare(mitigate, replace(run.scoring, **scoring or {}))
    provenance = run.provenance()
    tell_gaps(provenance)
    name = REPORT if mitigate and not scoring else _SECOND_REPORT
    report = written(lambda path: run.report(path, comparison), report, folder / name)
    heading = "\n".join(filter(None, [run.title, describe(comparison.device, provenance)]))
    show(
        as_json,
        f"{heading}\n\n{comparison!r}",
        lambda: comparison.to_dict() | {"title": run.title, "provenance": provenance},
        folder=folder,
        report=report,
    )


def show_echo(run: EchoRun, folder: Path, as_json: bool, report: Path | None = None) -> None:
    tell_gaps(run.provenance())
    show(as_json, repr(run), run.to_dict, folder=folder, report=written(run.report, report, folder / REPORT))


def show_training(
    training: Training,
    folder: Path,
    as_json: bool,
    symmetry: Symmetry | None = None,
    title: str | None = None,
    report: Path | None = None,
    scoring: Scoring | None = None,
) -> None:
    summary = training.summary(symmetry, scoring=scoring)
    tell_gaps(training.provenance())
    report = written(lambda path: summary.report(path, title), report, folder / REPORT)
    show(as_json, repr(summary), summary.to_dict, folder=folder, report=report)


def show_side_by_side(
    folders: list[Path], as_json: bool, report: Path | None, mitigate: bool, scoring: dict[str, float]
) -> None:
    folders = list(dict.fromkeys(run for folder in folders for run in _runs_in(folder)))
    if len(folders) == 1:
        show_folder(folders[0], as_json, report, mitigate, scoring)
        return
    distinct = len({folder.name for folder in folders} - {""}) == len(folders)
    runs = {folder.name if distinct else str(folder): Run.open(folder) for folder in folders}
    table = SideBySide(
        {
            name: run.compare(mitigate, replace(run.scoring, **scoring))
            for name, run in progress(runs.items(), "Runs", len(runs))
        },
        {name: run.provenance() for name, run in runs.items()},
    )
    show(as_json, repr(table), table.to_dict, report=written(table.report, report))


def _runs_in(folder: Path) -> list[Path]:
    """A run folder itself; or those with an index directly inside another, such as the points of a sweep."""
    inside = [] if is_run_folder(folder) else sorted(filter(is_run_folder, folder.glob("*")))
    kinds = {run: Acquisition.open(run).request.kind for run in inside or [folder]}
    others = [f"{run} ({kind})" for run, kind in kinds.items() if kind not in _INDEX_KINDS]
    if len(others) == len(kinds):
        raise InputError(f"compare takes runs of experiments, not {others[0]}. Use `symorg analyze` for it.")
    if others:
        tell(f"Left out, since only runs of experiments compare: {', '.join(others)}")
    return [run for run, kind in kinds.items() if kind in _INDEX_KINDS]


def show_folder(
    folder: Path,
    as_json: bool,
    report: Path | None = None,
    mitigate: bool = True,
    scoring: dict[str, float] | None = None,
    symmetry: str | None = None,
) -> None:
    """Analyse a run folder of any kind, from its stored shots."""
    acquisition = Acquisition.open(folder)
    kind = acquisition.request.kind
    if symmetry is not None and kind != "training":
        raise InputError(f"--symmetry cannot change the run in {folder}. Leave it out.")
    if kind in _INDEX_KINDS:
        show_run(Run(acquisition), folder, as_json, report, mitigate, scoring)
    elif not mitigate or (scoring and kind == "echo"):
        option = "the scoring" if mitigate else "--no-mitigate"
        raise InputError(f"{folder} holds a run of the kind {kind!r}. Leave out {option}.")
    elif kind == "echo":
        show_echo(EchoRun(acquisition), folder, as_json, report)
    else:
        from qiskit_symorg.learning.result import Training

        training = Training.open(folder)
        group = None if symmetry is None else symmetry_named(symmetry, training.model.num_qubits)
        # The first report has the title, symmetry and scoring of the experiment file, which the folder lacks.
        report = report or (folder / _SECOND_REPORT if (folder / REPORT).exists() else None)
        show_training(training, folder, as_json, group, report=report, scoring=Scoring(**scoring or {}))
