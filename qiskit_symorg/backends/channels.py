"""What the simulation asks of a backend's noise, and the factors that scale it."""

from __future__ import annotations

import numbers
from collections.abc import Collection
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import CircuitInstruction, Delay

from qiskit_symorg.backends.chip import Qubits
from qiskit_symorg.backends.schedule import Timing
from qiskit_symorg.backends.shot_noise import JointReadout
from qiskit_symorg.core.composites import Composite
from qiskit_symorg.core.errors import InputError, suggest


class Channels:
    """Noise as (4ᵏ, 4ᵏ) Pauli transfer matrices on k qubits. This class has none; subclasses add theirs.

    Attributes:
        has_own_passes: Whether `decorate` runs passes of the user's, which may add noise to any gate.
        timing: None unless circuits are scheduled.
        joint_readout: The readout errors, if they depend on several qubits. `readout` is then perfect.
    """

    has_gate_noise = False
    has_own_passes = False
    timing: Timing | None = None
    joint_readout: JointReadout | None = None

    def describe(self) -> Any:
        """Plain values that differ whenever the noise does."""
        return None

    def decorate(self, circuit: QuantumCircuit, measured: Qubits = ()) -> QuantumCircuit:
        """Insert the noise that depends on more than one gate. The `measured` qubits are read afterwards."""
        return circuit

    def spectators(self, qubits: Qubits, active: Collection[int]) -> list[int]:
        """The other `active` qubits that a two-qubit gate disturbs. Twirling takes them in, as on IBM's."""
        return []

    def key(self, item: CircuitInstruction) -> str:
        """What `after` knows an instruction by. A device knows nothing of labels."""
        return item.name

    def after(self, key: str, qubits: Qubits) -> np.ndarray | None:
        """The channel that follows a gate, or for "measure" precedes the measurement."""
        return None

    def idle(self, qubit: int, delay: Delay) -> np.ndarray | None:
        """The channel of a qubit during a delay."""
        return None

    def readout(self, qubit: int) -> tuple[float, float]:
        """P(1|0) and P(0|1)."""
        return 0.0, 0.0

    def spoken_of(self, circuit: QuantumCircuit) -> set[str]:
        """The names and labels of the instructions that compiling must leave as they are written."""
        return set()

    def check_taken_apart(self, whole: Composite) -> None:
        """Refuse a composite gate whose parts would not get the noise that Aer gives it."""

    def untouched(self, circuits: list[QuantumCircuit]) -> list[str]:
        """Notes on noise that is absent from these circuits, or a refusal if its main part is."""
        return []

    def doubt(self, circuits: list[QuantumCircuit], twirled: bool) -> str | None:
        """Why these channels may not give Aer's distribution for the circuits; None if they are known to."""
        return None


@dataclass(frozen=True)
class Strengths:
    """Factors on each source of a calibrated device's noise: 1 as calibrated, 0 switched off."""

    readout: float = 1.0
    one_qubit_gates: float = 1.0
    two_qubit_gates: float = 1.0
    relaxation: float = 1.0

    def times(self, factor: float) -> Strengths:
        return Strengths(*(factor * getattr(self, source.name) for source in fields(self)))

    def without(self, *sources: str) -> Strengths:
        for source in sources:
            if source not in vars(self):
                raise InputError(f"{source!r} is no source of noise. {suggest(source, vars(self))}")
        return replace(self, **dict.fromkeys(sources, 0.0))


def checked_factor(factor: Any) -> float:
    """Return a factor on the strength of noise."""
    if isinstance(factor, bool) or not isinstance(factor, numbers.Real) or not 0 <= float(factor) < np.inf:
        raise InputError(f"The noise factor is {factor!r}. Give a number of at least 0.")
    return float(factor)
