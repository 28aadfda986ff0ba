"""The Aer simulator of a `Noise` profile."""

from __future__ import annotations

from dataclasses import replace
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import CircuitInstruction, Instruction
from qiskit.circuit.library import CPhaseGate, RVGate, RXGate, RZZGate
from qiskit.transpiler import Target
from qiskit_aer import AerJob, AerSimulator
from qiskit_aer.noise import NoiseModel, ReadoutError

from qiskit_symorg.backends import transfer
from qiskit_symorg.backends.channels import Channels, Qubits, Strengths, delay_seconds
from qiskit_symorg.backends.chip import STANDARD_GATES, active_qubits, placed_operations
from qiskit_symorg.backends.kinds import WIDEST_STATE_VECTOR

if TYPE_CHECKING:
    from qiskit_symorg.backends.noise import Noise

_PULSES = ("sx", "x")


class ProfileChannels(Channels):
    """The channels that a `Noise` names."""

    def __init__(self, noise: Noise, strengths: Strengths) -> None:
        if not strengths.readout:
            noise = replace(noise, readout=0)
        if not strengths.relaxation:
            noise = replace(noise, t1=None, t2=None)
        if not strengths.two_qubit_gates:
            noise = replace(noise, crosstalk=0)
        self.noise, self.strengths = noise, strengths
        self.errors = np.array(noise.readout)
        channels = {"cz": self._gate_channel(2)} | dict.fromkeys(_PULSES, self._gate_channel(1))
        self.gates = {name: matrix for name, matrix in channels.items() if not transfer.is_identity(matrix)}
        self.has_gate_noise = bool(self.gates or noise.crosstalk)

    def describe(self) -> Any:
        return [self.noise.to_dict(), vars(self.strengths)]

    def _gate_channel(self, num_qubits: int) -> np.ndarray:
        noise = self.noise
        share, seconds, overshoot = (
            (self.strengths.two_qubit_gates, noise.two_qubit_time, CPhaseGate)
            if num_qubits == 2
            else (self.strengths.one_qubit_gates * noise.one_qubit_share, noise.one_qubit_time, RXGate)
        )
        kept = 1 - share * noise.amplitude_damping
        each = (
            transfer.relaxation(seconds, noise.t1, noise.t2)
            @ transfer.decay(kept, np.sqrt(kept) * (1 - share * noise.dephasing))
            @ transfer.of_unitaries(RVGate(*(share * angle for angle in noise.stray_field)).to_matrix())
        )
        return (
            transfer.on_each([each] * num_qubits)
            @ transfer.depolarizing(share * noise.depolarizing, num_qubits)
            @ transfer.of_unitaries(overshoot(share * noise.over_rotation).to_matrix())
        )

    def after(self, name: str, qubits: Qubits) -> np.ndarray | None:
        return self.gates.get(name)

    def readout(self, qubit: int) -> tuple[float, float]:
        zero, one = self.errors if self.errors.ndim == 1 else self.errors[qubit]
        return zero, one

    def decorate(self, circuit: QuantumCircuit) -> QuantumCircuit:
        """Add crosstalk, and relaxation wherever a qubit waits when each gate starts as early as it can."""
        noise = self.noise
        if not (noise.crosstalk or noise.t1 or noise.t2):
            return circuit
        durations = {"cz": noise.two_qubit_time} | dict.fromkeys(_PULSES, noise.one_qubit_time)
        active = active_qubits(circuit)
        free_at = dict.fromkeys(range(circuit.num_qubits), 0.0)
        items = []

        def add(operation: Instruction, *qubits: int) -> None:
            items.append(CircuitInstruction(operation, [circuit.qubits[qubit] for qubit in qubits]))

        for item, (name, qubits) in zip(circuit.data, placed_operations(circuit), strict=True):
            start = max((free_at[qubit] for qubit in qubits), default=0.0)
            start += delay_seconds(item.operation, None) if name == "delay" else 0.0
            for qubit in qubits:
                if (wait := round(start - free_at[qubit], 15)) and qubit in active and (noise.t1 or noise.t2):
                    add(_relaxing(wait, noise.t1, noise.t2), qubit)
                free_at[qubit] = start + durations.get(name, 0.0)
            items.append(item)
            if name == "cz" and noise.crosstalk:
                for qubit in qubits:
                    for neighbour in sorted({qubit - 1, qubit + 1} & active - {*qubits}):
                        add(_coupling(noise.crosstalk), qubit, neighbour)
        decorated = circuit.copy_empty_like()
        decorated.data = items
        return decorated


@lru_cache(maxsize=1024)
def _relaxing(seconds: float, t1: float | None, t2: float | None) -> Instruction:
    return transfer.aer_error(transfer.relaxation(seconds, t1, t2)).to_instruction()


@lru_cache(maxsize=64)
def _coupling(angle: float) -> Instruction:
    return transfer.aer_error(transfer.of_unitaries(RZZGate(angle).to_matrix())).to_instruction()


class NoisyAer(AerSimulator):
    """Its noise model holds the gate and readout errors, and `run` adds crosstalk and idle time."""

    def __init__(self, noise: Noise, num_qubits: int, strengths: Strengths | None = None) -> None:
        self.noise, self.strengths = noise, strengths or Strengths()
        self.channels = ProfileChannels(noise, self.strengths)
        gates = ["rz", "cz", *_PULSES] if self.channels.has_gate_noise else list(STANDARD_GATES)
        model = NoiseModel(gates)
        for name, channel in self.channels.gates.items():
            model.add_all_qubit_quantum_error(transfer.aer_error(channel), name)
        for qubit, (zero, one) in enumerate(self.channels.errors.reshape(-1, 2)[:num_qubits]):
            error = ReadoutError([[1 - zero, zero], [one, 1 - one]])
            if self.channels.errors.ndim == 1:
                model.add_all_qubit_readout_error(error)
            else:
                model.add_readout_error(error, [qubit])
        super().__init__(
            target=Target.from_configuration([*gates, "measure", "delay"], num_qubits=num_qubits),
            noise_model=model,
        )
        self.name, self.own_model = "aer_noise", model

    def scaled(self, factor: float) -> NoisyAer:
        """The simulator of `noise.scaled(factor)`."""
        return NoisyAer(self.noise.scaled(factor), self.num_qubits, self.strengths)

    def without(self, *sources: str) -> NoisyAer:
        """The same noise without "readout", "one_qubit_gates", "two_qubit_gates" or "relaxation"."""
        return NoisyAer(self.noise, self.num_qubits, self.strengths.without(*sources))

    def run(self, circuits: Any, parameter_binds: Any = None, **run_options: Any) -> AerJob:
        circuits = [circuits] if isinstance(circuits, QuantumCircuit) else circuits
        if max(len(active_qubits(circuit)) for circuit in circuits) > WIDEST_STATE_VECTOR:
            run_options.setdefault("method", "matrix_product_state")
        unknown = STANDARD_GATES.keys() - self._BASIS_GATES["matrix_product_state"]
        circuits = [
            own.decompose(list(unknown), reps=2) if unknown & own.count_ops().keys() else own
            for own in circuits
        ]
        return super().run(list(map(self.channels.decorate, circuits)), parameter_binds, **run_options)

    def __reduce__(self) -> tuple[Any, ...]:
        return NoisyAer, (self.noise, self.num_qubits, self.strengths)

    def __repr__(self) -> str:
        return f"{self.noise!r}.backend({self.num_qubits})"
