"""The strengths that define a noise profile, their checks and their scaling."""

from __future__ import annotations

import numbers
from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np

from qiskit_symorg.backends.channels import checked_factor
from qiskit_symorg.core.errors import InputError, finite_array

_PROBABILITIES = ("depolarizing", "amplitude_damping", "dephasing")
_BIT_FLIPS = ("preparation", "readout_pairs", "readout_crosstalk")
_ANGLES = ("over_rotation", "crosstalk")
# Longer times are most likely micro- or nanoseconds that were given without their power of ten.
_LONGEST_SECONDS = {"t1": 5.0, "t2": 5.0, "one_qubit_time": 0.01, "two_qubit_time": 0.01}


@dataclass(frozen=True, kw_only=True, repr=False)
class NoiseSetup:
    """The fields of a `Noise`, which describes them."""

    depolarizing: float = 0.0
    amplitude_damping: float = 0.0
    dephasing: float = 0.0
    over_rotation: float = 0.0
    stray_field: Any = (0.0, 0.0, 0.0)
    crosstalk: float = 0.0
    t1: float | None = None
    t2: float | None = None
    readout: Any = (0.0, 0.0)
    preparation: float = 0.0
    readout_pairs: float = 0.0
    readout_crosstalk: float = 0.0
    detuning: float = 0.0
    one_qubit_share: float = 0.1
    one_qubit_time: float = 32e-9
    two_qubit_time: float = 68e-9

    def __post_init__(self) -> None:
        for name in (*_PROBABILITIES, *_BIT_FLIPS, "one_qubit_share"):
            self._check(name, 0, 1, "a probability from 0 to 1, such as 0.01 for 1%")
        for name in _ANGLES:
            self._check(name, -np.inf, np.inf, "an angle in radians")
        self._check("detuning", 0, np.inf, "a standard deviation in hertz: 20 kHz is 20e3")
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

    def scaled(self, factor: float) -> Self:
        """`factor` times each probability, angle and rate. Probabilities stop at 1, and bit flips at 1/2."""
        factor = checked_factor(factor)
        readout = np.array(self.readout)
        changes: dict[str, Any] = {name: min(1.0, factor * getattr(self, name)) for name in _PROBABILITIES}
        changes |= {name: factor * getattr(self, name) for name in (*_ANGLES, "detuning")}
        flips = {name: getattr(self, name) for name in _BIT_FLIPS}
        changes |= {name: min(factor * chance, max(chance, 0.5)) for name, chance in flips.items()}
        longest = max(self.t1 or 0, self.t2 or 0)
        if factor * _LONGEST_SECONDS["t1"] > longest:
            changes |= {name: time / factor for name in ("t1", "t2") if (time := getattr(self, name))}
        elif factor:  # the same decay, from shorter gates
            changes |= {name: factor * getattr(self, name) for name in ("one_qubit_time", "two_qubit_time")}
            changes["detuning"] = self.detuning
        else:
            changes |= {"t1": None, "t2": None}
        return replace(
            self,
            stray_field=factor * np.array(self.stray_field),
            readout=np.minimum(factor * readout, np.maximum(readout, 0.5)),
            **changes,
        )

    def to_dict(self) -> dict[str, Any]:
        """The fields that differ from their defaults."""
        return {
            field.name: np.array(value).tolist()
            for field in fields(self)
            if (value := getattr(self, field.name)) != field.default
        }
