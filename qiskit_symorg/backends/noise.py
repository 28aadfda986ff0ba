"""Named noise channels, as a profile that can be scaled, saved and run on Aer."""

from __future__ import annotations

import numbers
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import tomli_w
from pydantic import create_model

from qiskit_symorg.backends.channels import checked_factor
from qiskit_symorg.core.errors import InputError, checked_path, finite_array, whole_number
from qiskit_symorg.readers.tables import read_toml
from qiskit_symorg.readers.validation import Real, validated

if TYPE_CHECKING:
    from qiskit_aer import AerSimulator

MAX_QUBITS = 1000
_PROBABILITIES = ("depolarizing", "amplitude_damping", "dephasing")
_ANGLES = ("over_rotation", "crosstalk")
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

    def backend(self, num_qubits: int | None = None) -> AerSimulator:
        """An Aer simulator with this noise: by default as wide as `readout` allows."""
        from qiskit_symorg.backends.noisy_aer import NoisyAer

        listed = len(self.readout) if np.ndim(self.readout) == 2 else MAX_QUBITS
        num_qubits = listed if num_qubits is None else whole_number("num_qubits", num_qubits, 1, MAX_QUBITS)
        if num_qubits > listed:
            raise InputError(
                f"readout lists {listed} qubits, but the backend has {num_qubits}. List them all."
            )
        return NoisyAer(self, num_qubits)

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
