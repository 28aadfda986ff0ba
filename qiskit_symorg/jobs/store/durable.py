"""Writes that leave either the old file or the whole new one, also after a power cut."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from qiskit_symorg.core.errors import RunError

PARTIAL_SUFFIX = ".partial"


@contextmanager
def explained_write(path: Path) -> Iterator[None]:
    """Turn a full disk or a missing permission into an error that says what to do."""
    try:
        yield
    except OSError as error:
        raise RunError(
            f"Could not write {path}: {error.strerror}. Whatever was stored or sent is safe. "
            "Free some space or check the permissions, then repeat the command."
        ) from None


def write_durably(path: Path, content: bytes) -> None:
    """Replace `path` in one step. The caller holds the folder's lock."""
    partial = path.with_name(path.name + PARTIAL_SUFFIX)
    with explained_write(path):
        make_directory(path.parent)
        try:
            with partial.open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
        _sync_directory(path.parent)


def make_directory(path: Path) -> None:
    """Create `path` and its parents, and put their entries on disk."""
    if not path.is_dir():
        make_directory(path.parent)
        path.mkdir(exist_ok=True)
        _sync_directory(path.parent)


def _sync_directory(path: Path) -> None:
    if os.name == "posix":  # Windows cannot open a directory.
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
