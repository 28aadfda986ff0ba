"""Format version 1 listed no nested runs, and gave a sweep no manifest. Their names tell them."""

import re
from pathlib import Path
from typing import Any

from qiskit_symorg.jobs.store.manifest import MANIFEST

_PART = re.compile(r"(noise|depth|shots|seed|index/\w+/update)-(\d+(?:\.\d+)?(?:e[-+]\d+)?)")


def unlisted_parts(directory: Path) -> list[str]:
    """The points of a sweep or the checkpoints of a training, in order of their values."""
    manifests = [*directory.glob(f"*-*/{MANIFEST}"), *directory.glob(f"index/*/update-*/{MANIFEST}")]
    matches = filter(
        None, (_PART.fullmatch(path.parent.relative_to(directory).as_posix()) for path in manifests)
    )
    return [match[0] for match in sorted(matches, key=lambda match: (match[1], float(match[2])))]


def sweep_manifest(directory: Path) -> dict[str, Any]:
    """What stands in for the manifest of a folder of points along one axis; empty for any other folder."""
    axes = {name.split("-")[0] for name in unlisted_parts(directory) if "/" not in name}
    if len(axes) != 1:
        return {}
    return {"backend": None, "request": {"kind": "sweep", "settings": {"axis": axes.pop()}, "files": {}}}
