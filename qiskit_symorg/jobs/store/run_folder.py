"""The run folder on disk. docs/run-folder.md gives the format."""

from __future__ import annotations

import gzip
import hashlib
import io
import json
import logging
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock, Timeout
from qiskit import QuantumCircuit, qpy

from qiskit_symorg.core.errors import InputError, RunError, checked_path
from qiskit_symorg.core.fingerprint import plain
from qiskit_symorg.core.record import Record
from qiskit_symorg.jobs.store.durable import PARTIAL_SUFFIX, explained_write, make_directory, write_durably
from qiskit_symorg.jobs.store.ledger import Ledger, Reference
from qiskit_symorg.jobs.store.manifest import MANIFEST, differing_parts, read_manifest, write_manifest
from qiskit_symorg.jobs.store.memory import Store
from qiskit_symorg.jobs.store.version_1 import sweep_manifest

LOCK = ".lock"
CALIBRATION = "calibration.json"
QPY_VERSION = 18
"""Fixed, so that a folder written with a later Qiskit opens with every supported one."""

_CLUTTER = {LOCK, MANIFEST + PARTIAL_SUFFIX, ".DS_Store", "Thumbs.db", "desktop.ini"}
_logger = logging.getLogger(__name__)


class RunFolder(Store):
    """A `Store` in a directory. Reading takes no lock and writes nothing."""

    directory: Path

    def __init__(self, directory: str | Path) -> None:
        self.directory = checked_path("directory", directory).absolute()
        self.manifest = {}
        self._circuit_files: dict[tuple[int, ...], tuple[list[QuantumCircuit], dict[str, str]]] = {}
        self._loaded_circuits: dict[str, list[QuantumCircuit]] = {}

    @classmethod
    def open(cls, directory: str | Path) -> RunFolder:
        folder = cls(directory)
        folder.manifest = folder._stored_manifest() or sweep_manifest(folder.directory)
        if "request" not in folder.manifest:
            raise InputError(_no_run(directory, folder.directory))
        return folder

    @classmethod
    def begin(
        cls,
        directory: str | Path,
        request: Record,
        manifest: dict[str, Any],
        calibration: Callable[[], dict[str, Any] | None] = lambda: None,
    ) -> RunFolder:
        """Open the folder if it holds this request, and create it if it holds nothing.

        A run that only holds others writes nothing but its manifest, and so may stand among other files.
        """
        folder = cls(directory)
        folder._refuse_foreign(among_others="parts" in manifest)
        with folder._lock():
            stored = folder._stored_manifest()
            if "request" not in stored or (differing := differing_parts(stored, manifest)):
                # A run that was refused before its first round or part holds nothing worth keeping.
                if "request" in stored and (folder.rounds or stored.get("parts", stored["backend"] is None)):
                    raise InputError(
                        f"The directory {directory} holds a different request (it differs in: "
                        f"{', '.join(differing[:8])}). Repeat the original request to resume it, or choose "
                        "another directory."
                    )
                folder._create(request, manifest, calibration())
            folder.manifest = folder._stored_manifest()
        return folder

    def _stored_manifest(self) -> dict[str, Any]:
        path = self.directory / MANIFEST
        return read_manifest(path) if path.exists() else {}

    def _refuse_foreign(self, among_others: bool) -> None:
        if self.directory.is_file():
            raise InputError(f"directory is {self.directory}, which is a file. Give a new or empty folder.")
        found = sorted(path.name for path in self.directory.glob("*") if path.name not in _CLUTTER)
        if not self._stored_manifest() and found and not among_others:
            raise InputError(
                f"The directory {self.directory} is not empty (it holds {found[0]}) and has no {MANIFEST}, "
                "so it is not a run folder. Give a new or empty directory."
            )

    def _create(self, request: Record, manifest: dict[str, Any], calibration: dict[str, Any] | None) -> None:
        # An empty manifest comes first, so that a crash leaves a folder that is known to be ours.
        write_manifest(self.directory / MANIFEST, {})
        if "parts" not in manifest:
            (self.directory / CALIBRATION).unlink(missing_ok=True)
        if calibration is not None:
            self.put_calibration(calibration, CALIBRATION)
        write_manifest(self.directory / MANIFEST, {**manifest, "request": self._put(request, "request")})

    @contextmanager
    def _lock(self) -> Iterator[None]:
        lock = FileLock(self.directory / LOCK)
        with explained_write(self.directory):
            make_directory(self.directory)
            try:
                lock.acquire(timeout=2)
            except Timeout:
                _logger.warning("Waiting for another process that is working in %s.", self.directory)
                lock.acquire()
        try:
            yield
        finally:
            lock.release()

    @contextmanager
    def locked(self) -> Iterator[None]:
        with self._lock():
            if (stored := self._stored_manifest()).get("id") != self.manifest["id"]:
                raise RunError(f"Another run has taken over {self.directory}. Choose another directory.")
            self.manifest = stored  # Another process may have amended it.
            yield

    def amend(self, changes: dict[str, Any]) -> None:
        self.manifest = self._stored_manifest() | changes
        write_manifest(self.directory / MANIFEST, self.manifest)

    @property
    def rounds(self) -> int:
        later = [path.parent.name for path in self.directory.glob(f"rounds/*/{MANIFEST}")]
        last = max((int(name) for name in later if name.isdecimal()), default=0)
        return last + 1 if last or "round" in self._stored_manifest() else 0

    def _ledger_path(self, round: int) -> Path:
        # Most runs have one round, and then the top manifest tells the whole story.
        return self.directory / (f"rounds/{round:04}/{MANIFEST}" if round else MANIFEST)

    def ledger(self, round: int) -> Ledger | None:
        path = self._ledger_path(round)
        fields = read_manifest(path).get("round") if path.exists() else None
        return None if fields is None else Ledger.from_dict(fields)

    def save(self, ledger: Ledger) -> None:
        head = {} if ledger.number else self.manifest
        write_manifest(self._ledger_path(ledger.number), {**head, "round": asdict(ledger)})

    def put(self, record: Record, round: int, name: str) -> Reference:
        return self._put(record, f"rounds/{round:04}/{name}")

    def put_calibration(self, calibration: dict[str, Any], name: str) -> None:
        write_durably(self.directory / name, json.dumps(calibration, default=str).encode())

    def _put(self, record: Record, stem: str) -> Reference:
        files = {}
        if record.circuits:
            files["circuits"] = self._put_circuits(list(record.circuits.values()))
        if record.arrays:
            files["arrays"] = self._write(f"{stem}.npz", _npz(record.arrays))
        distinct = {key: index for index, key in enumerate(dict.fromkeys(map(id, record.circuits.values())))}
        positions = {name: distinct[id(circuit)] for name, circuit in record.circuits.items()}
        return {
            "kind": record.kind,
            "settings": plain(record.settings),
            "circuits": positions,
            "files": files,
        }

    def _put_circuits(self, circuits: list[QuantumCircuit]) -> dict[str, str]:
        """Rounds that run the same circuits share one file."""
        distinct = {id(circuit): circuit for circuit in circuits}
        key = tuple(distinct)
        if key not in self._circuit_files:
            buffer = io.BytesIO()
            qpy.dump(list(distinct.values()), buffer, version=QPY_VERSION)
            content = gzip.compress(buffer.getvalue(), compresslevel=1, mtime=0)
            file = self._write(f"circuits/{hashlib.sha256(content).hexdigest()[:16]}.qpy.gz", content)
            # The circuits are kept so that no other object can take their ids.
            self._circuit_files[key] = (circuits, file)
        return self._circuit_files[key][1]

    def _write(self, name: str, content: bytes) -> dict[str, str]:
        write_durably(self.directory / name, content)
        return {"path": name, "sha256": hashlib.sha256(content).hexdigest()}

    def get(self, reference: Reference) -> Record:
        files, circuits, arrays = reference["files"], {}, {}
        if "circuits" in files:
            loaded = self._get_circuits(files["circuits"], reference["kind"])
            circuits = {name: loaded[position] for name, position in reference["circuits"].items()}
        if "arrays" in files:
            arrays = dict(np.load(io.BytesIO(self._read(files["arrays"], reference["kind"]))))
        return Record(reference["kind"], reference["settings"], circuits, arrays)

    def _get_circuits(self, file: dict[str, str], kind: str) -> list[QuantumCircuit]:
        if file["path"] not in self._loaded_circuits:
            circuits = qpy.load(io.BytesIO(gzip.decompress(self._read(file, kind))))
            self._loaded_circuits[file["path"]] = circuits
            self._circuit_files[tuple(map(id, circuits))] = (circuits, file)
        return self._loaded_circuits[file["path"]]

    def _read(self, file: dict[str, str], kind: str) -> bytes:
        path = self.directory / file["path"]
        content = path.read_bytes() if path.is_file() else None
        if content is None or hashlib.sha256(content).hexdigest() != file["sha256"]:
            problem = "is missing" if content is None else "does not match its checksum"
            advice = "Restore it from a copy"
            if kind == "shots":
                advice += ", or resume the run: that fetches or simulates these shots again, at no charge"
            raise InputError(f"The run folder is damaged: {path} {problem}. {advice}.")
        return content

    def intact(self, reference: Reference) -> bool:
        try:
            for file in reference["files"].values():
                self._read(file, reference["kind"])
        except InputError:
            return False
        return True


def is_run_folder(path: str | Path) -> bool:
    """Say whether `path` is a folder for `open_run`."""
    folder = checked_path("path", path)
    return (folder / MANIFEST).is_file() or bool(sweep_manifest(folder))


def _no_run(given: str | Path, path: Path) -> str:
    if path.is_file() and path.name.lower().endswith((".zip", ".tar", ".tgz", ".tar.gz", ".tar.xz")):
        return f"{given} is an archive. Unzip it, and give the run folder that it holds."
    if path.is_file():
        return f"{given} is a file. Give the run folder, which was named when the run began."
    if inside := min(path.glob(f"*/{MANIFEST}"), default=None):
        return (
            f"The directory {given} holds no run of its own. Give one of the run folders in it, such as "
            f"{Path(given, inside.parent.name)}; `symorg compare` takes them all."
        )
    problem = "holds no run" if path.exists() else "does not exist"
    return f"The directory {given} {problem}. Give a run folder, with its {MANIFEST}."


def _npz(arrays: dict[str, np.ndarray]) -> bytes:
    """As `np.savez_compressed`, whose compression level is several times slower on bases and bits."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)
    return buffer.getvalue()
