"""Sampler jobs as IBM's platform hands them out: job-<id>-result.json and job-<id>-info.json, or a zip."""

from __future__ import annotations

import json
import math
import re
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

from qiskit.primitives import BitArray, DataBin, PrimitiveResult, SamplerPubResult

from qiskit_symorg.core.errors import InputError, suggest, whole_number
from qiskit_symorg.core.ibm_internals import decode_result
from qiskit_symorg.core.job_tags import TAG_KEY, parse_job_tag
from qiskit_symorg.core.shot_data import ShotData
from qiskit_symorg.readers.circuits import MAX_QUBITS
from qiskit_symorg.readers.tables import MAX_TEXT_BYTES, checked_file, read_json

MAX_UNZIPPED_BYTES = 10**9
"""All the results of a zip are held in memory together."""

_JOB_ID = re.compile(r"(?:job-)?(\w+)-result", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class Download:
    """The result of one job. Without its info file, the backend and the date are not known."""

    source: str
    result: PrimitiveResult
    job_id: str | None = None
    backend: str | None = None
    created: str | None = None

    @property
    def address(self) -> tuple[str, int, int] | None:
        """The run, round and job, if this toolkit sent it."""
        return parse_job_tag((self.result[0].metadata.get("circuit_metadata") or {}).get(TAG_KEY))

    @property
    def run_id(self) -> str | None:
        return self.address[0] if self.address else None


def is_download(path: str | Path) -> bool:
    """Say whether `path` is a zip, a job's result or info file, or a folder with a result in it."""
    path = Path(path)
    if path.is_dir():
        return any(_JOB_ID.match(file.name) for file in path.iterdir())
    if path.suffix.lower() == ".json":
        return _kind(read_json(path)) is not None
    return path.suffix.lower() == ".zip"


def read_downloads(paths: Iterable[str | Path]) -> list[Download]:
    """Each job in these files, zips and folders once: as given, and by date within a zip or folder."""
    given = [Path(path) for path in paths]
    results, infos = [], {}
    for position, path in enumerate(given):
        for source, document in _documents(path):
            if _kind(document) == "info":
                infos[document["id"]] = document
            elif _kind(document) is not None:
                results.append((position, source, _decode(source, document)))
    if not results:
        raise InputError(
            f"{', '.join(map(str, given))} holds no result of a Sampler job. Give job-<id>-result.json, "
            "or the zip that holds it; the info file has no shots."
        )
    downloads: dict[str, tuple[int, Download]] = {}
    for position, source, result in results:
        match = _JOB_ID.match(Path(source).name)
        job_id = match[1] if match else None
        info = infos.get(job_id, {})
        if str(info.get("backend")).startswith("mock_"):
            raise InputError(f"{source} is from a dry run on {info['backend']}, whose bits are random.")
        download = Download(source, result, job_id, info.get("backend"), info.get("created"))
        _, first = downloads.setdefault(job_id or source, (position, download))
        if [dict(pub.data) for pub in first.result] != [dict(pub.data) for pub in result]:
            raise InputError(f"{first.source} and {source} name the same job, but differ. Leave one out.")
    ordered = sorted(downloads.values(), key=lambda item: (item[0], item[1].created or ""))
    return [download for _, download in ordered]


def _is_job_file(name: str) -> bool:
    """The first letter leaves out the hidden twin that macOS adds to each file."""
    return bool(re.fullmatch(r"\w.*-(result|info).*\.json", PurePosixPath(name).name, re.IGNORECASE))


def _documents(path: Path) -> Iterator[tuple[str, Any]]:
    if path.is_dir():
        yield from (
            (str(file), read_json(file)) for file in sorted(path.iterdir()) if _is_job_file(file.name)
        )
    elif path.suffix.lower() == ".zip":
        yield from _zipped_documents(checked_file(path, MAX_UNZIPPED_BYTES))
    else:
        yield str(path), read_json(path)


def _zipped_documents(path: Path) -> Iterator[tuple[str, Any]]:
    source = str(path)
    try:
        with zipfile.ZipFile(path) as archive:
            members = sorted(filter(_is_job_file, archive.namelist()))
            sizes = [archive.getinfo(member).file_size for member in members]
            if sum(sizes) > MAX_UNZIPPED_BYTES or max(sizes, default=0) > MAX_TEXT_BYTES:
                raise ValueError(
                    f"it unpacks to more than {MAX_UNZIPPED_BYTES // 10**6:,} MB, "
                    f"or {MAX_TEXT_BYTES // 10**6} MB in one file"
                )
            for member in members:
                source = f"{path}/{member}"
                yield source, json.loads(archive.read(member))
    except (zipfile.BadZipFile, zlib.error, ValueError, RuntimeError, EOFError) as error:
        raise InputError(f"{source} cannot be read: {error}. Download it again, or unzip it.") from None


def _kind(document: Any) -> str | None:
    if not isinstance(document, dict):
        return None
    if document.get("__type__") == "PrimitiveResult":
        return "sampler"
    if {"schema_version", "data"} <= document.keys():
        return "executor"
    if (
        isinstance(document.get("id"), str)
        and "backend" in document
        and document.keys() & {"program", "params"}
    ):
        return "info"
    return "samples" if document.keys() == {"results", "metadata"} else None


def _decode(source: str, document: dict[str, Any]) -> PrimitiveResult:
    try:
        kind = _kind(document) or ""
        result = _from_samples(document) if kind == "samples" else decode_result(json.dumps(document), kind)
        registers = [value for pub in result for value in pub.data.values()]
    except Exception as error:  # The client's decoders raise whatever they run into.
        raise InputError(
            f"{source} is damaged, or is not the result of a Sampler job ({type(error).__name__}: "
            f"{error!s:.200}). Download it again."
        ) from None
    if not registers or not all(isinstance(register, BitArray) for register in registers):
        raise InputError(
            f"{source} holds no measured bits. Give the result of a Sampler job, not an Estimator's."
        )
    return result


def _from_samples(document: dict[str, Any]) -> PrimitiveResult:
    """Jobs from the Composer or the REST API give each shot in hexadecimal, nested by row."""

    def bit_array(samples: list[Any], num_bits: int) -> BitArray:
        whole_number("num_bits", num_bits, maximum=MAX_QUBITS)
        if isinstance(samples[0], list):
            rows = [bit_array(row, num_bits) for row in samples]
            return BitArray.concatenate([row.reshape(1, *row.shape) for row in rows])
        values = [int(sample, 16) for sample in samples]
        if max(values).bit_length() > num_bits:
            raise ValueError(f"a shot has more than {num_bits} bits")
        return BitArray.from_samples(values, num_bits)

    pubs = []
    for pub in document["results"]:
        registers = {name: bit_array(data["samples"], data["num_bits"]) for name, data in pub["data"].items()}
        pubs.append(SamplerPubResult(DataBin(**registers), pub.get("metadata")))
    return PrimitiveResult(pubs)


def choose_register(download: Download, register: str | None = None) -> str:
    """The register with the data: the one named, the only one, or the only one that ever reads 1."""
    registers: dict[str, list[BitArray]] = {}
    for pub in download.result:
        for name, bits in pub.data.items():
            registers.setdefault(name, []).append(bits)
    if register is None:
        used = [name for name, arrays in registers.items() if any(bits.array.any() for bits in arrays)]
        if len(candidates := used or list(registers)) > 1:
            listed = ", ".join(f"{name} (width {registers[name][0].num_bits})" for name in candidates)
            raise InputError(f"{download.source} has several registers: {listed}. Say which register to use.")
        register = candidates[0]
    if register not in registers:
        raise InputError(f"{download.source} has no register {register!r}. {suggest(register, registers)}")
    if len(registers[register]) < len(download.result):
        raise InputError(f"Only some circuits of {download.source} have the register {register!r}.")
    return register


def downloads_to_data(downloads: Sequence[Download], register: str | None = None) -> ShotData:
    """Z-basis shots, with one step for each circuit and row of parameter values. Bit q is qubit q."""
    steps, width = [], None
    for download in downloads:
        if download.run_id is not None:
            raise InputError(
                f"{download.source} is a job of this toolkit, measured in many bases. Import it on its own, "
                "into its run folder."
            )
        name = choose_register(download, register)
        for pub in download.result:
            bits = pub.data[name]
            if bits.num_bits != (width := width or bits.num_bits):
                raise InputError(
                    f"The register {name!r} of {download.source} has {bits.num_bits} bits, and earlier "
                    f"circuits have {width}. Import only circuits of one width."
                )
            rows = BitArray(bits.array.reshape(math.prod(bits.shape), bits.num_shots, -1), bits.num_bits)
            steps += [{"Z" * bits.num_bits: rows.get_counts(row)} for row in range(rows.size)]
    return ShotData.from_counts(steps)
