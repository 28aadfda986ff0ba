"""Shots that were taken elsewhere, and results downloaded from IBM's platform."""

from __future__ import annotations

import re
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import qiskit_symorg as so
from qiskit_symorg.cli.console import show, tell
from qiskit_symorg.cli.results import REPORT, show_run, show_side_by_side
from qiskit_symorg.core.errors import InputError
from qiskit_symorg.core.fingerprint import digest, request_parts
from qiskit_symorg.core.shot_data import ShotData
from qiskit_symorg.readers.circuits import MAX_QUBITS
from qiskit_symorg.readers.counts import read_calibration
from qiskit_symorg.readers.ibm_results import (
    Download,
    choose_register,
    downloads_to_data,
    is_download,
    read_downloads,
)
from qiskit_symorg.readers.shots import read_shot_data

_COUNTS_OPTIONS = ("key", "label_order", "num_qubits", "random_bases")
_CALIBRATION_OPTIONS = ("calibration", "twirled")


@dataclass(frozen=True)
class Source:
    """Files of shots, and the options that say how to read them."""

    paths: Sequence[Path]
    symmetry: str | None
    qubits: str | None
    register: str | None
    key: str | None
    label_order: str | None
    num_qubits: int | None
    random_bases: bool
    calibration: Path | None = None
    twirled: bool = False
    windows: int | None = None

    @property
    def names(self) -> list[str]:
        return [path.name for path in self.paths]

    def refuse(self, what: str, *names: str) -> None:
        """An option that would have no effect is a misunderstanding."""
        for name in names:
            if getattr(self, name) not in (None, False):
                raise InputError(f"--{name.replace('_', '-')} does not apply to {what}. Leave it out.")

    def downloads(self) -> list[Download]:
        first = self.paths[0]
        if zipfile.is_zipfile(first):
            with zipfile.ZipFile(first) as archive:
                if any(Path(name).name == "manifest.json" for name in archive.namelist()):
                    raise InputError(f"{first} holds a run folder. Unzip it, and give the folder.")
        return read_downloads(self.paths) if not so.is_run_folder(first) and is_download(first) else []

    def read(self, downloads: list[Download]) -> tuple[ShotData, so.Symmetry]:
        symmetry = None
        if downloads:
            self.refuse("IBM downloads", *_COUNTS_OPTIONS)
            data = downloads_to_data(downloads, self.register)
            tell(f"Using the register {choose_register(downloads[0], self.register)!r}, in the Z basis")
        elif so.is_run_folder(self.paths[0]):
            self.refuse("a run folder", "register", *_COUNTS_OPTIONS)
            run = so.Run.open(self.paths[0])
            data, symmetry = run.data, None if run.subsystem else run.symmetry
        else:
            self.refuse("counts or arrays", "register")
            data = read_shot_data(self.paths, **{name: getattr(self, name) for name in _COUNTS_OPTIONS})
        data = data.with_calibration(self.calibration and read_calibration(self.calibration), self.twirled)
        if self.qubits is not None:
            data = data.marginal(_qubit_list(self.qubits))
        tell(f"Read {data!r}")
        if self.symmetry is None:
            if symmetry is not None and self.qubits is None:
                return data, symmetry
            tell("Scoring under U1. For another group, give --symmetry, here or to `symorg analyze`.")
        return data, so.symmetry_named(self.symmetry or "U1", data.num_qubits)


def import_files(source: Source, out: Path | None, title: str | None, as_json: bool) -> None:
    downloads = source.downloads()
    if downloads and downloads[0].run_id is not None:
        source.refuse("a run's own jobs", "windows", *_CALIBRATION_OPTIONS)
        _import_own_jobs(downloads, out, as_json)
        return
    first = source.paths[0]
    if so.is_run_folder(first):
        raise InputError(f"{first} is a run folder already. Use `symorg analyze` for it.")
    if len(downloads) > 1:
        registers = [_own_register(download, source.register) for download in downloads]
        widths = {own.result[0].data[name].num_bits for own, name in zip(downloads, registers, strict=True)}
        if len(widths) > 1:
            _import_apart(source, dict(zip(downloads, registers, strict=True)), out, title, as_json)
            return
    data, symmetry = source.read(downloads)
    stem = first.stem + (f"-windows-{source.windows}" if source.windows else "")
    out = out or _default_folder(stem, data, symmetry, title)
    run = so.Run.from_data(
        data, symmetry, out, title or first.name, files=source.names, windows=source.windows
    )
    show_run(run, out, as_json)


def _default_folder(name: str, data: ShotData, symmetry: so.Symmetry, title: str | None) -> Path:
    request = digest([request_parts(data.to_request()), symmetry.to_dict(), title])
    return Path("runs", f"{name}-{request[:8]}")


def _own_register(download: Download, asked: str | None) -> str:
    """Among unlike jobs, --register decides only for those that leave a choice."""
    try:
        return choose_register(download)
    except InputError:
        return choose_register(download, asked)


def _import_apart(
    source: Source, registers: dict[Download, str], out: Path | None, title: str | None, as_json: bool
) -> None:
    """Jobs of different widths are no steps of one trajectory, so each becomes a run of its own."""
    source.refuse("jobs that differ in width", "windows")
    tell(f"These {len(registers)} jobs differ in width, so each gets its own run folder.")
    read = [replace(source, register=name).read([download]) for download, name in registers.items()]
    folders = []
    for number, (download, (data, symmetry)) in enumerate(zip(registers, read, strict=True)):
        name = f"job-{download.job_id or number}"
        folders.append(out / name if out else _default_folder(name, data, symmetry, title))
        so.Run.from_data(data, symmetry, folders[-1], title or name).report(folders[-1] / REPORT)
        tell(f"Stored {download.source} in {folders[-1]}")
    show_side_by_side(folders, as_json, None, mitigate=True, scoring={})


def _import_own_jobs(downloads: list[Download], out: Path | None, as_json: bool) -> None:
    folder = so.import_jobs(downloads, out)
    if (run := so.open_run(folder)).has_all_shots:
        show_run(run, folder, as_json)
    else:
        text = "Stored. The run still lacks other jobs: import or collect them, or analyze what is there."
        show(as_json, text, lambda: {"complete": False}, folder=folder)


def analyze_paths(
    source: Source, mitigate: bool, scoring: dict[str, Any], report: Path | None, as_json: bool
) -> None:
    """Score a run folder, or files of shots without making one."""
    first = source.paths[0]
    if not first.exists():
        raise InputError(f"{first} does not exist. Give a run folder, or files of shots.")
    if so.is_run_folder(first) or (first.is_dir() and not is_download(first)):
        if len(source.paths) > 1:
            raise InputError("analyze takes one run folder. Use `symorg compare` for several.")
        # Imported shots belong to no circuit, so any of their qubits can be scored under any group.
        if (run := so.open_run(first)).kind != "data" or not (
            source.symmetry or source.qubits or source.calibration or source.windows
        ):
            source.refuse(
                "a run folder", "qubits", "windows", "register", *_COUNTS_OPTIONS, *_CALIBRATION_OPTIONS
            )
            show_run(run, first, as_json, report, mitigate, scoring, source.symmetry)
            return
    run = so.Run.from_data(
        *source.read(source.downloads()), title=first.name, files=source.names, windows=source.windows
    )
    show_run(run, None, as_json, report, mitigate, scoring)


def _qubit_list(text: str) -> list[int]:
    qubits: list[int] = []
    for part in filter(None, re.split(r"[,\s]+", text)):
        span = re.fullmatch(r"(\d{1,9})(?:-(\d{1,9}))?", part)
        if span is None or not int(span[1]) <= int(span[2] or span[1]) < MAX_QUBITS:
            raise InputError(f"--qubits is {text!r}. Give qubits and rising ranges, such as 5,7 or 0-3.")
        qubits += range(int(span[1]), int(span[2] or span[1]) + 1)
    return qubits
