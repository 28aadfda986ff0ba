"""A simulated twin of a calibrated device."""

from __future__ import annotations

from functools import cached_property
from typing import Any

from qiskit import QuantumCircuit
from qiskit.providers import BackendV2, Options
from qiskit.transpiler import Target
from qiskit_aer import AerJob, AerSimulator
from qiskit_aer.noise import NoiseModel, ReadoutError

from qiskit_symorg.backends import transfer
from qiskit_symorg.backends.calibration.record import Calibration
from qiskit_symorg.backends.channels import DeviceChannels, Strengths, checked_factor
from qiskit_symorg.backends.chip import active_qubits, placed_operations
from qiskit_symorg.core.errors import InputError


class Twin(BackendV2):
    """A backend with a calibration's qubits, couplers, T1, T2, gate errors and asymmetric readout.

    Attributes:
        notes: What the calibration lacked, and what stands in for it.
    """

    def __init__(self, calibration: Calibration, strengths: Strengths | None = None) -> None:
        super().__init__(name=f"{calibration.name.removesuffix('_twin')}_twin")
        self.calibration = calibration
        self.strengths = strengths or Strengths()
        self.notes = calibration.notes

    @cached_property
    def target(self) -> Target:
        """That of the calibration at any strength, so that scaling the noise keeps the compiled circuits."""
        return self.calibration.target()

    @property
    def num_qubits(self) -> int:
        return len(self.calibration.qubits)

    @cached_property
    def channels(self) -> DeviceChannels:
        return DeviceChannels(self.calibration, self.strengths)

    @property
    def max_circuits(self) -> None:
        return None

    @classmethod
    def _default_options(cls) -> Options:
        return Options(shots=1024, memory=False, seed_simulator=None)

    def scaled(self, factor: float) -> Twin:
        """The same device with `factor` times each error and each rate of relaxation."""
        return Twin(self.calibration, self.strengths.times(checked_factor(factor)))

    def without(self, *sources: str) -> Twin:
        """The same device without "readout", "one_qubit_gates", "two_qubit_gates" or "relaxation"."""
        return Twin(self.calibration, self.strengths.without(*sources))

    def run(self, run_input: QuantumCircuit | list[QuantumCircuit], **options: Any) -> AerJob:
        """Sample transpiled circuits with Aer, under a noise model of just the gates that they hold."""
        circuits = [run_input] if isinstance(run_input, QuantumCircuit) else list(run_input)
        model = NoiseModel()
        for name, qubits in sorted({gate for circuit in circuits for gate in placed_operations(circuit)}):
            if name != "barrier" and not self.target.instruction_supported(name, qubits):
                raise InputError(
                    f"{self.name} has no {name} on qubits {list(qubits)}. Transpile for it first."
                )
            if name == "measure":
                zero, one = self.channels.readout(*qubits)
                model.add_readout_error(ReadoutError([[1 - zero, zero], [one, 1 - one]]), qubits)
            elif name != "barrier" and (channel := self.channels.after(name, qubits)) is not None:
                model.add_quantum_error(transfer.aer_error(channel), name, qubits)
        circuits = [self._with_idle_noise(circuit) for circuit in circuits]
        return AerSimulator(noise_model=model).run(circuits, **{**self.options, **options})

    def _with_idle_noise(self, circuit: QuantumCircuit) -> QuantumCircuit:
        gates, active = placed_operations(circuit), active_qubits(circuit)
        noisy = circuit.copy_empty_like()
        for item, (name, qubits) in zip(circuit.data, gates, strict=True):
            if name != "delay":
                noisy.append(item)
            elif qubits[0] in active:
                noisy.append(transfer.aer_error(self.channels.idle(qubits[0], item.operation)), item.qubits)
        return noisy

    def __reduce__(self) -> tuple[Any, ...]:
        return Twin, (self.calibration, self.strengths)

    def __repr__(self) -> str:
        changed = [f"{source} × {factor:g}" for source, factor in vars(self.strengths).items() if factor != 1]
        return "\n".join([", ".join([f"{self.name}: {self.num_qubits} qubits", *changed]), *self.notes])
