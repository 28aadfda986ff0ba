"""How much memory this process may use."""

from functools import cache
from pathlib import Path

import psutil


def memory_limit() -> int:
    """Bytes: the least of the machine's memory, a container's limit, and `ulimit -v` and `-d`."""
    limits = [machine_limit()]
    if psutil.LINUX:
        import resource  # Windows has none.

        limits += [resource.getrlimit(kind)[0] for kind in (resource.RLIMIT_AS, resource.RLIMIT_DATA)]
    return min(limit for limit in limits if limit > 0)  # No limit reads −1.


@cache
def machine_limit() -> int:
    """The part that a process cannot change, and that takes the reading of several files."""
    return min([psutil.virtual_memory().total, *cgroup_limits(Path("/"))])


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
