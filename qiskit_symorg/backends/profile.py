"""The channels that a noise profile names, and the Aer simulator that has them."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import CircuitInstruction, Instruction
from qiskit.circuit.library import CPhaseGate, RVGate, RXGate, RZZGate
from qiskit.transpiler import Target
from qiskit_aer import AerJob, AerSimulator
from qiskit_aer.noise import NoiseModel

from qiskit_symorg.backends import transfer
from qiskit_symorg.backends.channels import Channels, Strengths
from qiskit_symorg.backends.chip import (
    STANDARD_GATES,
    Qubits,
    active_qubits,
    placed_operations,
    with_instructions,
)
from qiskit_symorg.backends.noise_model import ModelChannels
from qiskit_symorg.backends.noise_setup import NoiseSetup
from qiskit_symorg.backends.noisy import NoisyAer, aer_method, readout_error
from qiskit_symorg.backends.schedule import Timing
from qiskit_symorg.backends.shot_noise import JointReadout, detuning, finish_result, with_drawn_fields
from qiskit_symorg.core.errors import InputError

# Past any chip that IBM offers, while the target stays quick to build.
MAX_QUBITS = 1000
_PULSES = ("sx", "x")
_OWN_SOURCES = ("preparation", "detuning")


class ProfileChannels(Channels):
    """The channels that a `Noise` names.

    After a gate come, in this order: its over-rotation, depolarising, and on each qubit the stray field,
    damping with dephasing, and relaxation for the gate's duration.
    """

    def __init__(self, noise: NoiseSetup, strengths: Strengths) -> None:
        if not strengths.readout:
            noise = replace(noise, readout=0, readout_pairs=0, readout_crosstalk=0)
        if not strengths.relaxation:
            noise = replace(noise, t1=None, t2=None)
        if not strengths.two_qubit_gates:
            noise = replace(noise, crosstalk=0)
        self.noise, self.strengths = noise, strengths
        self.errors = np.array(noise.readout)
        if noise.readout_pairs or noise.readout_crosstalk:
            each = np.resize(self.errors, (MAX_QUBITS, 2))
            self.joint_readout = JointReadout(each, noise.readout_pairs, noise.readout_crosstalk)
            self.errors = np.zeros(2)
        channels = {"cz": self._gate_channel(2)} | dict.fromkeys(_PULSES, self._gate_channel(1))
        self.gates = {name: matrix for name, matrix in channels.items() if not transfer.is_identity(matrix)}
        self.has_gate_noise = bool(self.gates or noise.crosstalk or noise.preparation or noise.detuning)
        self.timing = Timing(self._gate_seconds, late=False) if self.has_gate_noise else None

    def describe(self) -> Any:
        return [self.noise.to_dict(), vars(self.strengths)]

    def _gate_seconds(self, name: str, qubits: Qubits) -> float:
        return self.noise.two_qubit_time if name == "cz" else self.noise.one_qubit_time * (name in _PULSES)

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

    def after(self, key: str, qubits: Qubits) -> np.ndarray | None:
        return self.gates.get(key)

    def readout(self, qubit: int) -> tuple[float, float]:
        zero, one = self.errors if self.errors.ndim == 1 else self.errors[qubit]
        return zero, one

    def spectators(self, qubits: Qubits, active: Collection[int]) -> list[int]:
        return sorted({other for _, other in self._coupled(qubits, active)})

    def _coupled(self, qubits: Qubits, active: Collection[int]) -> list[tuple[int, int]]:
        """The pairs that the crosstalk of a cz turns."""
        pairs = [(qubit, qubit + side) for qubit in qubits for side in (-1, 1) if self.noise.crosstalk]
        return [(qubit, other) for qubit, other in pairs if other in active and other not in qubits]

    def doubt(self, circuits: list[QuantumCircuit], twirled: bool) -> str | None:
        """A gate's errors can be twirled apart if no two share a spectator, or its own are Pauli errors."""
        if not (twirled and self.noise.crosstalk) or transfer.is_diagonal(self.gates.get("cz", np.eye(16))):
            return None
        for circuit in circuits:
            active = active_qubits(circuit)
            for name, qubits in set(placed_operations(circuit)):
                if name == "cz" and len(self.spectators(qubits, active)) < len(self._coupled(qubits, active)):
                    return "both qubits of a twirled gate have crosstalk with the same neighbour"
        return None

    def decorate(self, circuit: QuantumCircuit, measured: Qubits = ()) -> QuantumCircuit:
        """Add preparation errors, crosstalk, and relaxation and detuning wherever a qubit waits."""
        noise, timing = self.noise, self.timing
        relaxes = noise.t1 or noise.t2
        if not (timing and (relaxes or noise.crosstalk or noise.preparation or noise.detuning)):
            return circuit
        active = active_qubits(circuit).union(measured)
        circuit, items = timing.padded(circuit, active), []

        def add(operation: Instruction, *qubits: int) -> None:
            items.append(CircuitInstruction(operation, [circuit.qubits[qubit] for qubit in qubits]))

        for qubit in sorted(active) if noise.preparation else ():
            add(_flipping(noise.preparation), qubit)
        for item, (name, qubits) in zip(circuit.data, placed_operations(circuit), strict=True):
            if name != "delay":
                items.append(item)
            elif qubits[0] in active:
                seconds = timing.seconds(item, qubits)
                if relaxes:
                    add(_relaxing(seconds, noise.t1, noise.t2), *qubits)
                if noise.detuning:
                    add(detuning(2 * np.pi * noise.detuning * seconds), *qubits)
            for pair in self._coupled(qubits, active) if name == "cz" else ():
                add(_coupling(noise.crosstalk), *pair)
        return with_instructions(circuit, items)


@lru_cache(maxsize=64)
def _flipping(chance: float) -> Instruction:
    return transfer.aer_error(np.diag([1, 1, 1 - 2 * chance, 1 - 2 * chance])).to_instruction()


@lru_cache(maxsize=1024)
def _relaxing(seconds: float, t1: float | None, t2: float | None) -> Instruction:
    return transfer.aer_error(transfer.relaxation(seconds, t1, t2)).to_instruction()


@lru_cache(maxsize=64)
def _coupling(angle: float) -> Instruction:
    return transfer.aer_error(transfer.of_unitaries(RZZGate(angle).to_matrix())).to_instruction()


class ProfileAer(NoisyAer):
    """The simulator of a `Noise`. Its noise model holds the errors of single gates and single readouts."""

    def __init__(self, noise: NoiseSetup, num_qubits: int, strengths: Strengths | None = None) -> None:
        strengths = strengths or Strengths()
        channels = ProfileChannels(noise, strengths)
        gates = ["rz", "cz", *_PULSES] if channels.has_gate_noise else list(STANDARD_GATES)
        model = NoiseModel(gates)
        for name, channel in channels.gates.items():
            model.add_all_qubit_quantum_error(transfer.aer_error(channel), name)
        if channels.errors.ndim == 1:
            model.add_all_qubit_readout_error(readout_error(*channels.errors))
        else:
            for qubit, pair in enumerate(channels.errors[:num_qubits]):
                model.add_readout_error(readout_error(*pair), [qubit])
        target = Target.from_configuration([*gates, "measure", "delay"], num_qubits=num_qubits)
        super().__init__((noise, num_qubits), strengths, channels, target=target, noise_model=model)
        self.name, self.noise, self._as_built = "aer_noise", noise, ModelChannels(model).describe()

    @property
    def altered(self) -> bool:
        """Whether the noise model was replaced or added to, so that `channels` no longer describes it."""
        model = self.options.noise_model
        return model is None or ModelChannels(model).describe() != self._as_built

    @property
    def sources(self) -> tuple[str, ...]:
        return *super().sources, *(name for name in _OWN_SOURCES if getattr(self.noise, name))

    def without(self, *sources: str) -> ProfileAer:
        absent: dict[str, Any] = {name: 0 for name in sources if name in _OWN_SOURCES}
        strengths = self.strengths.without(*(name for name in sources if name not in absent))
        return ProfileAer(replace(self.noise, **absent), self.num_qubits, strengths)

    def run(self, circuits: Any, parameter_binds: Any = None, **run_options: Any) -> AerJob:
        """With detuning, Aer runs each shot apart. Readout errors that join qubits are added to its shots."""
        readout = self.channels.joint_readout
        if not (readout or self.noise.detuning):
            return super().run(circuits, parameter_binds, **run_options)
        circuits = [circuits] if isinstance(circuits, QuantumCircuit) else list(circuits)
        if parameter_binds:
            circuits = [
                circuit.assign_parameters(dict(zip(binds, row, strict=True)))
                for circuit, binds in zip(circuits, parameter_binds, strict=True)
                for row in list(zip(*binds.values(), strict=True)) or [()]
            ]
        if not all("measure" in circuit.count_ops() for circuit in circuits):
            raise InputError("Detuning and joint readout errors act on shots. Give circuits that measure.")
        options = {**self.options, "method": aer_method(self, circuits), **run_options}
        rng = np.random.default_rng(options["seed_simulator"])
        ready, binds = self._prepared(circuits)[0], None
        run_options |= {"memory": True, "method": options["method"]}
        if self.noise.detuning:
            drawn = [with_drawn_fields(own, options["shots"], rng) for own in ready]
            ready, binds = [circuit for circuit, _ in drawn], [fields for _, fields in drawn]
            run_options["shots"] = 1
        job = AerSimulator.run(self, ready, binds, **run_options)
        if job.result().success:
            finish_result(job.result(), circuits, readout, rng)
        return job

    def scaled(self, factor: float) -> ProfileAer:
        """The simulator of `noise.scaled(factor)`."""
        return ProfileAer(self.noise.scaled(factor), self.num_qubits, self.strengths)

    def __repr__(self) -> str:
        return f"{self.noise!r}.backend({self.num_qubits})"
