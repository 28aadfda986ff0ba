"""The one form in which anything is stored and hashed."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from qiskit import QuantumCircuit


@dataclass(frozen=True, eq=False)
class Record:
    """Settings, circuits and arrays. A run's *request* is the record of what the user asked for.

    Attributes:
        kind: The kind of run, for a request; else what the record holds, such as "plan" or "shots".
        settings: Values that JSON can hold.
        circuits: By name.
        arrays: Numeric arrays, by name.
    """

    kind: str
    settings: dict[str, Any] = field(default_factory=dict)
    circuits: dict[str, QuantumCircuit] = field(default_factory=dict)
    arrays: dict[str, np.ndarray] = field(default_factory=dict)
