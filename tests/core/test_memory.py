"""A process that is capped below the machine's memory refuses work before it measures."""

import psutil
import pytest

import qiskit_symorg as so
from qiskit_symorg.core import memory


@pytest.mark.skipif(not psutil.LINUX, reason="Only Linux enforces these limits.")
@pytest.mark.parametrize("kind", ["RLIMIT_AS", "RLIMIT_DATA"])
def test_tomography_is_refused_under_ulimit(kind, monkeypatch):
    monkeypatch.setattr(memory, "machine_limit", lambda: 10**12)
    ansatz = so.ansatzes.xy(12)
    trajectory = so.Trajectory(ansatz, [0.3] * ansatz.num_parameters)
    process, resource = psutil.Process(), getattr(psutil, kind)
    before = process.rlimit(resource)
    process.rlimit(resource, (16 * 10**9, before[1]))
    try:
        with pytest.raises(so.InputError, match=r"Tomography of 12 qubits needs .* half of the 16 GB"):
            so.Experiment(trajectory, so.U1(12), protocol="shadows")
    finally:
        process.rlimit(resource, before)


@pytest.mark.parametrize(
    ("memberships", "files"),
    [
        ("0::/", {"memory.max": "2000000"}),
        ("0::/slurm/job/step", {"slurm/job/step/memory.max": "max", "slurm/job/memory.max": "2000000"}),
        ("5:cpu:/\n4:memory:/docker/f3a9", {"memory/memory.limit_in_bytes": "2000000"}),
    ],
    ids=["container", "batch job", "version 1"],
)
def test_a_control_groups_limit_counts(tmp_path, monkeypatch, memberships, files):
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (files | {"proc/self/cgroup": memberships}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    limits = memory.cgroup_limits(tmp_path)
    monkeypatch.setattr(memory, "cgroup_limits", lambda _: limits)
    monkeypatch.setattr(memory, "machine_limit", memory.machine_limit.__wrapped__)
    assert memory.memory_limit() == 2_000_000
