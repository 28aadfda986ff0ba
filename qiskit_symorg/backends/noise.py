"""Named noise channels, as a profile that can be scaled, saved and run on Aer."""

from __future__ import annotations

from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np
import tomli_w
from pydantic import create_model

from qiskit_symorg.backends.noise_setup import NoiseSetup
from qiskit_symorg.backends.profile import MAX_QUBITS, ProfileAer
from qiskit_symorg.core.errors import InputError, checked_path, whole_number
from qiskit_symorg.readers.tables import read_toml
from qiskit_symorg.readers.validation import Real, validated


@dataclass(frozen=True, kw_only=True, repr=False)
class Noise(NoiseSetup):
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
        preparation: The probability that a qubit starts in |1⟩.
        readout_pairs: The probability that the neighbours q and q + 1 are misread together.
        readout_crosstalk: The extra readout error for each neighbour that is in |1⟩ as it is read.
        detuning: The standard deviation, in hertz, of a Z field on each waiting qubit, drawn once a shot.
        one_qubit_time: The seconds that a pulse takes.
        two_qubit_time: The seconds that a cz takes.

    Example:
        >>> noise = Noise(depolarizing=0.005, readout=(0.01, 0.03))
        >>> noise.scaled(2)
        Noise(depolarizing=0.01, readout=[0.02, 0.06])
        >>> noise.backend(4).num_qubits
        4
    """

    def backend(self, num_qubits: int | None = None) -> ProfileAer:
        """An Aer simulator with this noise: by default as wide as `readout` allows."""
        listed = len(self.readout) if np.ndim(self.readout) == 2 else MAX_QUBITS
        num_qubits = listed if num_qubits is None else whole_number("num_qubits", num_qubits, 1, MAX_QUBITS)
        if num_qubits > listed:
            raise InputError(
                f"readout lists {listed} qubits, but the backend has {num_qubits}. List them all."
            )
        return ProfileAer(self, num_qubits)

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
