"""The JSON files of a run folder: versioned, and sealed with a checksum."""

import json
import secrets
from datetime import UTC, datetime
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from qiskit_symorg.core.errors import InputError
from qiskit_symorg.core.fingerprint import digest, gate_labels, request_parts
from qiskit_symorg.core.record import Record
from qiskit_symorg.jobs.store.durable import write_durably

MANIFEST = "manifest.json"
FORMAT = "qiskit-symorg run"
FORMAT_VERSION = 2


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


@cache
def _library_versions() -> dict[str, str]:
    libraries = ("qiskit-symorg", "qiskit", "qiskit-aer", "qiskit-ibm-runtime", "numpy")
    return {name: version(name) for name in libraries}


def new_manifest(request: Record, identity: dict[str, Any], **facts: Any) -> dict[str, Any]:
    """The head of a new run. `identity` is hashed with the request, and `facts` are only recorded."""
    identity = identity | {
        "labels": {name: gate_labels(circuit) for name, circuit in request.circuits.items()}
    }
    parts = request_parts(request) | {name: digest(value)[:16] for name, value in identity.items()}
    return {
        "id": secrets.token_hex(6),
        "created": now(),
        **facts,
        "versions": _library_versions(),
        "request_hash": digest(parts),
        "request_parts": parts,
    }


def differing_parts(stored: dict[str, Any], asked: dict[str, Any]) -> list[str]:
    """The names of the parts in which the requests of two manifests differ. Version 1 hashed no labels."""
    parts = asked["request_parts"]
    changed = ({"labels": parts["labels"]} | stored["request_parts"]).items() ^ parts.items()
    return sorted({name.split(".", 1)[-1] for name, _ in changed})


def begun_in_version_1(manifest: dict[str, Any]) -> bool:
    """Saving raises a folder's version, but leaves its request without the hash of labels."""
    return "labels" not in manifest["request_parts"]


def write_manifest(path: Path, content: dict[str, Any]) -> None:
    body = {"format": FORMAT, **content, "format_version": FORMAT_VERSION}
    write_durably(path, json.dumps({**body, "checksum": digest(body)}, indent=1).encode())


def read_manifest(path: Path) -> dict[str, Any]:
    """The content that `write_manifest` was given."""
    advice = "Restore it from a copy, or choose another directory. Nothing in the folder was changed."
    try:
        content = json.loads(path.read_bytes())
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}. {advice}") from None
    except ValueError:
        raise InputError(f"{path} is damaged: it is not valid JSON. {advice}") from None
    if not isinstance(content, dict) or content.get("format") != FORMAT:
        raise InputError(f"{path} is damaged, or is not the manifest of a run folder. {advice}")
    found = content.get("format_version")
    if isinstance(found, int) and found > FORMAT_VERSION:
        raise InputError(
            f"{path} has the newer format version {found}, and this qiskit-symorg reads up to version "
            f"{FORMAT_VERSION}. Upgrade qiskit-symorg to open it."
        )
    checksum = content.pop("checksum", None)
    if checksum != digest(content):
        raise InputError(f"{path} is damaged or was edited: it does not match its checksum. {advice}")
    return content
