"""Named noise channels, as a profile that can be scaled, saved and run on Aer."""

from __future__ import annotations

import numbers
from dataclasses import dataclass, fields, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import tomli_w
from pydantic import create_model
from qiskit import QuantumCircuit
from qiskit.circuit import CircuitInstruction, Instruction
from qiskit.circuit.library import CPhaseGate, RVGate, RXGate, RZZGate
from qiskit.transpiler import Target
from qiskit_aer.noise import NoiseModel

from qiskit_symorg.backends import transfer
from qiskit_symorg.backends.channels import Channels, Strengths, checked_factor, delay_seconds
from qiskit_symorg.backends.chip import STANDARD_GATES, Qubits, active_qubits, placed_operations
from qiskit_symorg.backends.noise_model import ModelChannels
from qiskit_symorg.backends.noisy import NoisyAer, readout_error
from qiskit_symorg.core.errors import InputError, checked_path, finite_array, whole_number
from qiskit_symorg.readers.tables import read_toml
from qiskit_symorg.readers.validation import Real, validated

# Past any chip that IBM offers, while the target stays quick to build.
MAX_QUBITS = 1000
_PULSES = ("sx", "x")
_PROBABILITIES = ("depolarizing", "amplitude_damping", "dephasing")
_ANGLES = ("over_rotation", "crosstalk")
# Longer times are most likely micro- or nanoseconds that were given without their power of ten.
_LONGEST_SECONDS = {"t1": 5.0, "t2": 5.0, "one_qubit_time": 0.01, "two_qubit_time": 0.01}


@dataclass(frozen=True, kw_only=True, repr=False)
class Noise:
    """Noise on a device whose qubits are all coupled, with the gates cz, sx, x and a noiseless rz.

    Each strength is that of one cz. A pulse (sx or x) has `one_qubit_share` of it.

    Attributes:
        depolarizing: The probability that the gate's qubits are replaced by the fully mixed state.
        amplitude_damping: The probability that |1⟩ falls to |0⟩, on each of the gate's qubits.
        dephasing: The share of coherence that each of the gate's qubits loses.
        over_rotation: Radians too many: of the controlled phase of a cz, or about X after a pulse.
        stray_field: The (x, y, z) rotation vector, in radians, that turns each of the gate's qubits.
        crosstalk: The angle of RZZ between each qubit q of a cz and its neighbours q ± 1 outside it.
        t1: Seconds. Qubits relax during gates and while they wait for others.
        t2: Seconds; 2 `t1` by default.
        readout: One error; the pair P(1|0), P(0|1); or one such pair for each qubit.
        one_qubit_time: The seconds that a pulse takes.
        two_qubit_time: The seconds that a cz takes.

    Example:
        >>> noise = Noise(depolarizing=0.005, readout=(0.01, 0.03))
        >>> noise.scaled(2)
        Noise(depolarizing=0.01, readout=[0.02, 0.06])
        >>> noise.backend(4).num_qubits
        4
    """

    depolarizing: float = 0.0
    amplitude_damping: float = 0.0
    dephasing: float = 0.0
    over_rotation: float = 0.0
    stray_field: Any = (0.0, 0.0, 0.0)
    crosstalk: float = 0.0
    t1: float | None = None
    t2: float | None = None
    readout: Any = (0.0, 0.0)
    one_qubit_share: float = 0.1
    one_qubit_time: float = 32e-9
    two_qubit_time: float = 68e-9

    def __post_init__(self) -> None:
        for name in (*_PROBABILITIES, "one_qubit_share"):
            self._check(name, 0, 1, "a probability from 0 to 1, such as 0.01 for 1%")
        for name in _ANGLES:
            self._check(name, -np.inf, np.inf, "an angle in radians")
        for name, longest in _LONGEST_SECONDS.items():
            if getattr(self, name) is not None or name not in ("t1", "t2"):
                self._check(name, 1e-15, longest, f"seconds, up to {longest:g}: 100 µs is 100e-6")
        if self.t1 and self.t2 and self.t2 > 2 * self.t1 * (1 + 1e-12):
            raise InputError(f"t2 is {self.t2:g}, but cannot exceed twice t1 = {self.t1:g}. Lower it.")

        field = finite_array("stray_field", self.stray_field)
        if field.shape != (3,):
            raise InputError(
                f"stray_field is {self.stray_field!r}. Give radians about X, Y and Z: (0.02, 0, 0)."
            )
        object.__setattr__(self, "stray_field", tuple(field.tolist()))

        readout = finite_array("readout", self.readout)
        readout = readout if readout.ndim else np.full(2, readout)
        shaped = readout.ndim <= 2 and readout.shape[-1] == 2 and readout.size
        if not shaped or isinstance(self.readout, bool) or np.any(abs(readout - 0.5) > 0.5):
            raise InputError(
                f"readout is {self.readout!r:.80}. Give one probability, the pair P(1|0), P(0|1), or a "
                "list with such a pair for each qubit."
            )
        pairs = readout.tolist()
        object.__setattr__(self, "readout", tuple(pairs if readout.ndim == 1 else map(tuple, pairs)))

    def _check(self, name: str, low: float, high: float, wanted: str) -> None:
        value = getattr(self, name)
        real = isinstance(value, numbers.Real) and not isinstance(value, bool) and np.isfinite(float(value))
        if not (real and low <= value <= high):
            raise InputError(f"{name} is {value!r}. Give {wanted}.")
        object.__setattr__(self, name, float(value))

    def scaled(self, factor: float) -> Noise:
        """`factor` times each probability, angle and rate. Probabilities stop at 1, and readout at 1/2."""
        factor = checked_factor(factor)
        readout = np.array(self.readout)
        changes: dict[str, Any] = {name: min(1.0, factor * getattr(self, name)) for name in _PROBABILITIES}
        changes |= {name: factor * getattr(self, name) for name in _ANGLES}
        longest = max(self.t1 or 0, self.t2 or 0)
        if factor * _LONGEST_SECONDS["t1"] > longest:
            changes |= {name: time / factor for name in ("t1", "t2") if (time := getattr(self, name))}
        elif factor:  # the same decay, from shorter gates
            changes |= {name: factor * getattr(self, name) for name in ("one_qubit_time", "two_qubit_time")}
        else:
            changes |= {"t1": None, "t2": None}
        return replace(
            self,
            stray_field=factor * np.array(self.stray_field),
            readout=np.minimum(factor * readout, np.maximum(readout, 0.5)),
            **changes,
        )

    def backend(self, num_qubits: int | None = None) -> ProfileAer:
        """An Aer simulator with this noise: by default as wide as `readout` allows."""
        listed = len(self.readout) if np.ndim(self.readout) == 2 else MAX_QUBITS
        num_qubits = listed if num_qubits is None else whole_number("num_qubits", num_qubits, 1, MAX_QUBITS)
        if num_qubits > listed:
            raise InputError(
                f"readout lists {listed} qubits, but the backend has {num_qubits}. List them all."
            )
        return ProfileAer(self, num_qubits)

    def to_dict(self) -> dict[str, Any]:
        """The fields that differ from their defaults."""
        return {
            field.name: np.array(value).tolist()
            for field in fields(self)
            if (value := getattr(self, field.name)) != field.default
        }

    def save(self, path: str | Path) -> Path:
        """Write a TOML profile, which `Noise.load` and `load_backend` read."""
        path = checked_path("path", path)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("# A noise profile\n" + tomli_w.dumps(self.to_dict()), encoding="utf-8")
        return path

    @classmethod
    def load(cls, path: str | Path) -> Noise:
        """Read a TOML profile, whose keys are this class's fields."""
        return cls.from_dict(read_toml(path), path)

    @classmethod
    def from_dict(cls, data: Any, source: str | Path = "noise") -> Noise:
        keys: dict[str, Any] = {
            field.name: (Any if field.type == "Any" else Real, None) for field in fields(cls)
        }
        given = validated(create_model("Profile", **keys), data, source).model_dump(exclude_unset=True)
        try:
            return cls(**given)
        except InputError as error:
            raise InputError(f"{source}: {error}") from None

    def __repr__(self) -> str:
        return "Noise(" + ", ".join(f"{name}={value!r}" for name, value in self.to_dict().items()) + ")"


class ProfileChannels(Channels):
    """The channels that a `Noise` names.

    After a gate come, in this order: its over-rotation, depolarising, and on each qubit the stray field,
    damping with dephasing, and relaxation for the gate's duration.
    """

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

    def after(self, key: str, qubits: Qubits) -> np.ndarray | None:
        return self.gates.get(key)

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


class ProfileAer(NoisyAer):
    """The simulator of a `Noise`. Its noise model holds the gate and readout errors."""

    def __init__(self, noise: Noise, num_qubits: int, strengths: Strengths | None = None) -> None:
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

    def scaled(self, factor: float) -> ProfileAer:
        """The simulator of `noise.scaled(factor)`."""
        return ProfileAer(self.noise.scaled(factor), self.num_qubits, self.strengths)

    def __repr__(self) -> str:
        return f"{self.noise!r}.backend({self.num_qubits})"
