"""A backend's noise as transfer matrices, built only for the gates that a circuit holds."""

from __future__ import annotations

import numbers
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
import rustworkx as rx
from qiskit import QuantumCircuit
from qiskit.circuit import Delay
from qiskit.utils import apply_prefix
from qiskit_aer.noise import NoiseModel

from qiskit_symorg.backends import transfer
from qiskit_symorg.backends.aer_internals import error_digest, error_matrix
from qiskit_symorg.backends.calibration.record import Calibration
from qiskit_symorg.backends.chip import ONE_QUBIT_GATES, TWO_QUBIT_GATES, placed_operations, qubit_graph
from qiskit_symorg.core.errors import InputError, suggest

Qubits = tuple[int, ...]


class Channels:
    """No noise at all. Subclasses add theirs."""

    has_gate_noise = False

    def describe(self) -> Any:
        """Plain values that differ whenever the noise does."""
        return None

    def decorate(self, circuit: QuantumCircuit) -> QuantumCircuit:
        """Insert the noise that depends on more than one gate and its qubits."""
        return circuit

    def after(self, name: str, qubits: Qubits) -> np.ndarray | None:
        """The channel that follows a gate, or for "measure" precedes the measurement."""
        return None

    def idle(self, qubit: int, delay: Delay) -> np.ndarray | None:
        return None

    def readout(self, qubit: int) -> tuple[float, float]:
        """P(1|0) and P(0|1)."""
        return 0.0, 0.0

    def check_applies(self, circuits: list[QuantumCircuit]) -> None:
        """Refuse noise that would be silently absent from these circuits."""


class ModelChannels(Channels):
    """The noise of an Aer `NoiseModel`, which has no public way to look up one gate's error."""

    def __init__(self, model: NoiseModel) -> None:
        self.model = model
        self.has_gate_noise = bool(set(model.noise_instructions) - {"measure"})

    def describe(self) -> Any:
        model = self.model
        local = [
            (name, at, error)
            for name, own in model._local_quantum_errors.items()
            for at, error in own.items()
        ]
        gates = [*local, *((name, (), error) for name, error in model._default_quantum_errors.items())]
        readout = {**model._local_readout_errors, (): model._default_readout_error}
        errors = [
            sorted((name, at, error_digest(error)) for name, at, error in gates),
            sorted((at, error.probabilities.tolist()) for at, error in readout.items() if error is not None),
        ]
        times = [
            [getattr(own, name, None) for name in ("_t1s", "_t2s")] for own in self.model._custom_noise_passes
        ]
        return [errors, times, self.model.basis_gates]

    def decorate(self, circuit: QuantumCircuit) -> QuantumCircuit:
        passes = self.model._pass_manager()
        # Aer runs a model's passes only on circuits that hold a delay.
        return passes.run(circuit) if passes is not None and "delay" in circuit.count_ops() else circuit

    def _error(self, name: str, qubits: Qubits) -> Any:
        local = self.model._local_quantum_errors.get(name, {})
        return local.get(qubits, self.model._default_quantum_errors.get(name))

    def after(self, name: str, qubits: Qubits) -> np.ndarray | None:
        error = self._error(name, qubits)
        return None if error is None else error_matrix(error)

    def readout(self, qubit: int) -> tuple[float, float]:
        error = self.model._local_readout_errors.get((qubit,), self.model._default_readout_error)
        return (0.0, 0.0) if error is None else (error.probabilities[0][1], error.probabilities[1][0])

    def check_applies(self, circuits: list[QuantumCircuit]) -> None:
        if shared := [qubits for qubits in self.model._local_readout_errors if len(qubits) > 1]:
            raise InputError(
                f"The noise model has one readout error for qubits {list(shared[0])} together, which Aer "
                "ignores. Give each qubit its own."
            )
        present = {gate for circuit in circuits for gate in placed_operations(circuit)}
        named = set(self.model.noise_instructions) - {"measure", "reset", "delay", "id"}
        labels = {item.label for circuit in circuits for item in circuit.data} if named - _GATES else set()
        # Errors on waiting are a side effect in a device's model, but may be all that a user's model has.
        alone = set() if named else set(self.model.noise_instructions) & {"reset", "delay", "id"}
        for noisy, gates in (
            (named & TWO_QUBIT_GATES, TWO_QUBIT_GATES),
            (named & ONE_QUBIT_GATES, ONE_QUBIT_GATES - {"rz", "id"}),
            (named - labels if not named & _GATES else set(), _GATES),
            (alone, _GATES),
        ):
            compiled = [f"{name} on {list(at)}" for name, at in sorted(present) if name in gates]
            touched = any(name in noisy and self._error(name, at) is not None for name, at in present)
            if noisy and compiled and not touched:
                raise InputError(
                    f"The noise model's errors on {', '.join(sorted(noisy))} touch no gate of the compiled "
                    f"circuits, which hold {', '.join(compiled[:8])}{', …' * (len(compiled) > 8)}. Put the "
                    "errors on those gates and qubits, in that order, or use Noise(…).backend(n)."
                )
        for name in sorted(named & TWO_QUBIT_GATES):
            self._check_couplers(name, [at for gate, at in sorted(present) if gate == name])

    def _check_couplers(self, name: str, pairs: list[Qubits]) -> None:
        """A device's errors on a simulator without its coupling map leave the other pairs perfect."""
        bare = [pair for pair in pairs if self._error(name, pair) is None]
        if not bare:
            return
        noisy = list(self.model._local_quantum_errors.get(name, ()))
        graph = qubit_graph(max(map(max, noisy + bare)) + 1, noisy)
        for a, b in bare:
            if rx.has_path(graph, a, b):
                raise InputError(
                    f"The circuit has {name} on qubits {[a, b]}, where the noise model has no error, "
                    "though it has errors on the way between them. Give the simulator the device's "
                    "coupling_map, or run on the device's snapshot itself."
                )


_GATES = ONE_QUBIT_GATES | TWO_QUBIT_GATES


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


class DeviceChannels(Channels):
    """Aer's model of a calibrated device.

    Each gate depolarises its qubits just enough that, with the relaxation over its duration that
    follows, it has its calibrated error.
    """

    def __init__(self, calibration: Calibration, strengths: Strengths) -> None:
        self.calibration, self.strengths = calibration, strengths
        self._known: dict[tuple[str, Qubits], np.ndarray | None] = {}
        self.has_gate_noise = any(
            [strengths.one_qubit_gates, strengths.two_qubit_gates, strengths.relaxation]
        )

    def describe(self) -> Any:
        return [self.calibration.digest, vars(self.strengths)]

    def after(self, name: str, qubits: Qubits) -> np.ndarray | None:
        if (name, qubits) not in self._known:
            self._known[name, qubits] = self._gate_channel(name, qubits)
        return self._known[name, qubits]

    def _gate_channel(self, name: str, qubits: Qubits) -> np.ndarray | None:
        error, seconds = self.calibration.gates.get((name, qubits), (0.0, 0.0))
        dimension = 2 ** len(qubits)
        fidelity = (np.trace(self._relaxation(qubits, seconds)) / dimension + 1) / (dimension + 1)
        excess = min(error, dimension / (dimension + 1)) - (1 - fidelity)
        probability = dimension * excess / (dimension * fidelity - 1) if excess > 0 else 0.0
        strength = self.strengths.one_qubit_gates if len(qubits) == 1 else self.strengths.two_qubit_gates
        probability = min(probability, dimension**2 / (dimension**2 - 1))
        probability = min(strength * probability, max(probability, 1.0))
        channel = self._relaxation(qubits, seconds * self.strengths.relaxation)
        channel = channel @ transfer.depolarizing(probability, len(qubits))
        return None if transfer.is_identity(channel) else channel

    def _relaxation(self, qubits: Qubits, seconds: float) -> np.ndarray:
        records = [self.calibration.qubits[qubit] for qubit in qubits]
        return transfer.on_each([transfer.relaxation(seconds, own.t1, own.t2) for own in records])

    def idle(self, qubit: int, delay: Delay) -> np.ndarray:
        seconds = delay_seconds(delay, self.calibration.dt)
        return self._relaxation((qubit,), seconds * self.strengths.relaxation)

    def readout(self, qubit: int) -> tuple[float, float]:
        zero, one = (
            min(self.strengths.readout * error, max(error, 0.5))
            for error in self.calibration.qubits[qubit].readout
        )
        return zero, one


def delay_seconds(delay: Delay, dt: float | None) -> float:
    if not isinstance(delay.duration, int | float) or (delay.unit == "dt" and dt is None):
        raise InputError(
            f"A delay of {delay.duration} {delay.unit} has no length in seconds on this backend. "
            "Give it a fixed length with a unit, such as delay(200, qubit, unit='ns')."
        )
    return float(
        delay.duration * dt if dt and delay.unit == "dt" else apply_prefix(delay.duration, delay.unit)
    )


def checked_factor(factor: Any) -> float:
    """Return a factor on the strength of noise."""
    if isinstance(factor, bool) or not isinstance(factor, numbers.Real) or not 0 <= float(factor) < np.inf:
        raise InputError(f"The noise factor is {factor!r}. Give a number of at least 0.")
    return float(factor)
