"""Open a run folder of any kind."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import qiskit_symorg
from qiskit_symorg.core.errors import InputError
from qiskit_symorg.jobs.acquisition import Acquisition

if TYPE_CHECKING:
    from qiskit_ibm_runtime import QiskitRuntimeService

_CLASSES = {
    "experiment": "Run",
    "data": "Run",
    "echo": "EchoRun",
    "training": "Training",
    "sweep": "Sweep",
    "check": "Check",
    "locate": "BreakingMap",
}
"""The public name of each kind's `StoredRun`, which is imported only when such a folder is opened."""


def open_run(folder: str | Path, service: QiskitRuntimeService | None = None) -> Any:
    """The `Run`, `EchoRun`, `Training`, `Sweep`, `Check` or `BreakingMap` that `folder` holds.

    Each has `status`, `collect`, `resume`, `cancel`, `provenance`, `to_dict` and `report`. Opening writes
    nothing. `service` replaces the saved account, which is used only for jobs that are open or to be sent.

    >>> import tempfile
    >>> import qiskit_symorg as so
    >>> trajectory = so.Trajectory(so.ansatzes.xy(2, 1), [0.3, 0.2, 0.1])
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     _ = so.Experiment(trajectory, so.U1(2), shots=500).submit(so.load_backend("aer"), folder)
    ...     run = open_run(folder)
    ...     print(run.kind, run.status())
    experiment Complete. Jobs: 1 done.
    """
    acquisition = Acquisition.open(folder, service)
    if acquisition.kind not in _CLASSES:
        raise InputError(
            f"{folder} holds a run of the unknown kind {acquisition.kind!r}. Upgrade qiskit-symorg."
        )
    return getattr(qiskit_symorg, _CLASSES[acquisition.kind])(acquisition)
