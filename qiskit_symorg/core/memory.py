"""How much memory this process may use."""

from functools import cache
from pathlib import Path

import psutil


def memory_limit() -> int:
    """Bytes: the least of the machine's memory, a container's limit, and `ulimit -v` and `-d`."""
    limits = [psutil.virtual_memory().total, *cgroup_limits(Path("/"))]
    if psutil.LINUX:
        process = psutil.Process()
        limits += [process.rlimit(kind)[0] for kind in (psutil.RLIMIT_AS, psutil.RLIMIT_DATA)]
    return min(limit for limit in limits if limit > 0)  # No limit reads −1.


@cache
def cgroup_limits(root: Path) -> list[int]:
    """The limits of this process's control groups and of all above them; see Linux's cgroups(7)."""
    memberships, mount = root / "proc/self/cgroup", root / "sys/fs/cgroup"
    # Version 2 names no controller.
    places = {"": (mount, "memory.max"), "memory": (mount / "memory", "memory.limit_in_bytes")}
    files = []
    for line in memberships.read_text().splitlines() if memberships.exists() else []:
        _, controller, group = line.split(":", 2)
        if controller in places:
            (top, name), own = places[controller], Path(group.lstrip("/"))
            files += [top / folder / name for folder in (own, *own.parents)]
    texts = [file.read_text().strip() for file in files if file.exists()]
    return [int(text) for text in texts if text != "max"]
