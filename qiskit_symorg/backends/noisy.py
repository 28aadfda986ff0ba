"""The Aer simulator of noise that can be scaled and taken apart, and the twin of a calibrated device."""

from __future__ import annotations

from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import Delay
from qiskit.transpiler import Target
from qiskit_aer import AerJob, AerSimulator
from qiskit_aer.noise import NoiseModel, ReadoutError

from qiskit_symorg.backends import transfer
from qiskit_symorg.backends.aer_internals import native_gates
from qiskit_symorg.backends.calibration.record import Calibration
from qiskit_symorg.backends.channels import Channels, Strengths, checked_factor
from qiskit_symorg.backends.chip import (
    STANDARD_GATES,
    WIDEST_STATE_VECTOR,
    Qubits,
    active_qubits,
    placed_operations,
)
from qiskit_symorg.backends.schedule import Timing, delay_seconds
from qiskit_symorg.core.errors import InputError


class NoisyAer(AerSimulator):
    """Aer under the noise of `channels`. `run` adds the part that a noise model cannot hold.

    Attributes:
        source: With `strengths`, the arguments from which the subclass builds itself.
    """

    def __init__(
        self, source: tuple[Any, ...], strengths: Strengths, channels: Channels, **options: Any
    ) -> None:
        self.source, self.strengths, self.channels = source, strengths, channels
        super().__init__(**options)

    @property
    def sources(self) -> tuple[str, ...]:
        """The parts of the noise that can be switched off."""
        return tuple(vars(self.strengths))

    def without(self, *sources: str) -> Self:
        """The same noise without some of its `sources`, such as "readout" or "relaxation"."""
        kind: Any = type(self)
        return kind(*self.source, self.strengths.without(*sources))

    def run(self, circuits: Any, parameter_binds: Any = None, **run_options: Any) -> AerJob:
        circuits = [circuits] if isinstance(circuits, QuantumCircuit) else list(circuits)
        run_options.setdefault("method", aer_method(self, circuits))
        circuits, model = self._prepared(circuits)
        return super().run(circuits, parameter_binds, **{"noise_model": model, **run_options})

    def _prepared(self, circuits: list[QuantumCircuit]) -> tuple[list[QuantumCircuit], NoiseModel]:
        """The circuits for Aer to run, and their noise model."""
        unknown = STANDARD_GATES.keys() - native_gates("matrix_product_state")
        circuits = [
            own.decompose(list(unknown), reps=2) if unknown & own.count_ops().keys() else own
            for own in circuits
        ]
        return list(map(self.channels.decorate, circuits)), self.options.noise_model

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (*self.source, self.strengths)


def aer_method(simulator: AerSimulator, circuits: list[QuantumCircuit]) -> str:
    """The simulator's method. Left to itself, Aer would run out of memory on wide circuits."""
    method = simulator.options.get("method") or "automatic"
    wide = max(len(active_qubits(circuit)) for circuit in circuits) > WIDEST_STATE_VECTOR
    return "matrix_product_state" if wide and method == "automatic" else method


def readout_error(zero: float, one: float) -> ReadoutError:
    """Aer's form of P(1|0) and P(0|1)."""
    return ReadoutError([[1 - zero, zero], [one, 1 - one]])


class DeviceChannels(Channels):
    """Aer's model of a calibrated device.

    A gate on d levels, of calibrated error e, depolarises with probability p = d (e − 1 + F) / (d F − 1) and
    then relaxes for its duration. F is the average fidelity of that relaxation, so the whole has error e.
    Source: `qiskit_aer.noise.device.basic_device_gate_errors`.
    """

    def __init__(self, calibration: Calibration, strengths: Strengths, scheduled: bool) -> None:
        self.calibration, self.strengths = calibration, strengths
        self.timing = Timing(self._gate_seconds, late=True, dt=calibration.dt) if scheduled else None
        self._known: dict[tuple[str, Qubits], np.ndarray | None] = {}
        self.has_gate_noise = any(
            [strengths.one_qubit_gates, strengths.two_qubit_gates, strengths.relaxation]
        )

    def describe(self) -> Any:
        return [self.calibration.digest, vars(self.strengths)]

    def _gate_seconds(self, name: str, qubits: Qubits) -> float:
        return self.calibration.gates.get((name, qubits), (0.0, 0.0))[1]

    def after(self, key: str, qubits: Qubits) -> np.ndarray | None:
        if (key, qubits) not in self._known:
            self._known[key, qubits] = self._gate_channel(key, qubits)
        return self._known[key, qubits]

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

    def idle(self, qubit: int, delay: Delay) -> np.ndarray | None:
        seconds = delay_seconds(delay, self.calibration.dt) * self.strengths.relaxation
        return self._relaxation((qubit,), seconds) if seconds else None

    def readout(self, qubit: int) -> tuple[float, float]:
        zero, one = (
            min(self.strengths.readout * error, max(error, 0.5))
            for error in self.calibration.qubits[qubit].readout
        )
        return zero, one


class Twin(NoisyAer):
    """A backend with a calibration's qubits, couplers, T1, T2, gate errors and asymmetric readout.

    Gates run as late as they can, as on IBM's devices, and qubits relax while they wait.

    Attributes:
        notes: What the calibration lacked, and what stands in for it.
    """

    channels: DeviceChannels
    scheduled: ClassVar[bool] = True

    def __init__(self, calibration: Calibration, strengths: Strengths | None = None) -> None:
        strengths = strengths or Strengths()
        super().__init__((calibration,), strengths, DeviceChannels(calibration, strengths, self.scheduled))
        self.name = f"{calibration.name.removesuffix('_twin')}_twin"
        self.calibration, self.notes = calibration, calibration.notes
        self.default_rep_delay = calibration.rep_delay  # under the name that IBM's backends give it

    @cached_property
    def target(self) -> Target:
        """That of the calibration at any strength, so that scaling the noise keeps the compiled circuits."""
        return self.calibration.target()

    def scaled(self, factor: float) -> Twin:
        """The same device with `factor` times each error and each rate of relaxation."""
        return type(self)(self.calibration, self.strengths.times(checked_factor(factor)))

    def _prepared(self, circuits: list[QuantumCircuit]) -> tuple[list[QuantumCircuit], NoiseModel]:
        """The model has just the gates that the circuits hold: a whole chip's takes Aer seconds to load."""
        if self.options.noise_model is not None:
            return circuits, self.options.noise_model
        model = NoiseModel()
        for name, qubits in sorted({gate for circuit in circuits for gate in placed_operations(circuit)}):
            # Aer's `unitary` stands for a noiseless operation, such as a frame of twirling.
            if name not in ("barrier", "unitary") and not self.target.instruction_supported(name, qubits):
                raise InputError(
                    f"{self.name} has no {name} on qubits {list(qubits)}. Transpile for it first."
                )
            if name == "measure":
                model.add_readout_error(readout_error(*self.channels.readout(*qubits)), qubits)
            elif name in STANDARD_GATES and (channel := self.channels.after(name, qubits)) is not None:
                model.add_quantum_error(transfer.aer_error(channel), name, qubits)
        return list(map(self._with_idle_noise, circuits)), model

    def _with_idle_noise(self, circuit: QuantumCircuit) -> QuantumCircuit:
        active, timing = active_qubits(circuit), self.channels.timing
        circuit = timing.padded(circuit, active) if timing else circuit
        noisy = circuit.copy_empty_like()
        for item, (name, qubits) in zip(circuit.data, placed_operations(circuit), strict=True):
            if name != "delay":
                noisy.append(item)
            elif qubits[0] in active and (idle := self.channels.idle(qubits[0], item.operation)) is not None:
                noisy.append(transfer.aer_error(idle), item.qubits)
        return noisy

    def __repr__(self) -> str:
        changed = [f"{source} × {factor:g}" for source, factor in vars(self.strengths).items() if factor != 1]
        return "\n".join([", ".join([f"{self.name}: {self.num_qubits} qubits", *changed]), *self.notes])


class UnscheduledTwin(Twin):
    """Qubits relax only in gates and delays, as in Aer's own model of a device and in format version 1."""

    scheduled = False
