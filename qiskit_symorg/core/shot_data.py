"""Measured shots of a trajectory, from a run or from elsewhere."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from qiskit_symorg.core import outside_data
from qiskit_symorg.core.errors import InputError, whole_number
from qiskit_symorg.core.readings import Readings
from qiskit_symorg.core.record import Record


@dataclass(frozen=True, eq=False, repr=False)
class ShotData:
    """The shots of each step, with their bases.

    Attributes:
        num_qubits: The measured qubits.
        tomography: For each step, shots in Pauli or random bases; empty if there are none.
        direct: For each step, shots taken for the populations alone; empty if there are none.
        direct_axis: Where those were taken, as in `CountingRule.axis`.
        calibration: For readout mitigation, the (shots, qubits) outcomes of all zeros and of all ones. If
            the readout was twirled, those of all zeros alone.
        timed: Whether the shots come in order of time, so that they can show drift.
        copies: 2 if each setting holds the shots of one copy of the state, and then those of another.
        tiles: How many places on the chip share the shots. Each took an equal stretch of the calibration, and
            of every fixed setting or else of the random ones. Within a stretch, the shots are as above.
    """

    num_qubits: int
    tomography: tuple[Readings, ...] = ()
    direct: tuple[Readings, ...] = ()
    direct_axis: str | None = None
    calibration: tuple[np.ndarray, ...] | None = None
    timed: bool = False
    copies: int = 1
    tiles: int = 1

    @property
    def num_steps(self) -> int:
        return len(self.tomography or self.direct)

    @property
    def num_shots(self) -> int:
        """Over all steps, without the calibration."""
        return sum(len(step.packed) for step in (*self.tomography, *self.direct))

    @classmethod
    def from_unitaries(cls, unitaries: Any, bits: Any) -> ShotData:
        """Shots in random bases.

        Args:
            unitaries: (steps, settings, qubits, 2, 2), applied before a Z measurement. They must be
                drawn uniformly and independently: Haar-random, Clifford or Pauli rotations.
            bits: (steps, settings, shots, qubits), where position q is qubit q.
        """
        outcomes = outside_data.checked_integers("bits", bits, range(2), "steps, settings, shots, qubits")
        steps, settings, shots, qubits = outcomes.shape
        axes = outside_data.axes_of_unitaries(unitaries, (steps, settings, qubits))
        counts, flat = np.full(settings, shots), outcomes.reshape(steps, -1, qubits)
        return cls(
            qubits, tuple(outside_data.randomised_readings(t, axes[t], counts, flat[t]) for t in range(steps))
        )

    @classmethod
    def from_counts(
        cls,
        steps: Sequence[Mapping[str, Mapping[Any, int]]],
        random_bases: bool = False,
        calibration: Any = None,
        twirled: bool = False,
    ) -> ShotData:
        """Counts in Pauli bases, complete or not, with equal shots or not.

        Args:
            steps: One `{Pauli label: counts}` for each step. Qubit 0 is rightmost in labels and in bit
                strings, as in Qiskit. An outcome may also be its number: 3 or "0x3" for "011". An I marks a
                qubit whose bit is to be ignored.
            random_bases: Whether the labels were drawn uniformly at random. Only then can some of the
                bases stand in for all of them.
            calibration, twirled: As for `with_calibration`.

        >>> ShotData.from_counts([{"ZZ": {"00": 480, "11": 520}, "XX": {0: 510, 3: 490}}])
        ShotData(qubits=2, steps=1, shots=2_000)
        """
        if not isinstance(steps, Sequence) or isinstance(steps, str) or not steps:
            raise InputError(
                f"steps must be a list with one {{Pauli label: counts}} for each step, but is {steps!r:.60}."
            )
        readings: list[Readings] = []
        for step, bases in enumerate(steps):
            width = readings[0].axes.shape[1] if readings else None
            readings.append(outside_data.counts_readings(step, bases, width, random_bases))
        return cls(readings[0].axes.shape[1], tuple(readings)).with_calibration(calibration, twirled)

    @classmethod
    def from_pennylane(cls, bits: Any, recipes: Any) -> ShotData:
        """The arrays of PennyLane's `classical_shadow`: (shots, qubits), or (steps, shots, qubits).

        Recipes 0, 1 and 2 are X, Y and Z, and column q is qubit q.
        """
        outcomes, bases = (
            outside_data.checked_integers(name, _with_steps(values), range(top), "steps, shots, qubits")
            for name, values, top in (("bits", bits, 2), ("recipes", recipes, 3))
        )
        if outcomes.shape != bases.shape:
            raise InputError(f"bits has the shape {outcomes.shape}, but recipes has {bases.shape}.")
        steps = map(outside_data.pennylane_readings, range(len(bases)), outcomes, bases)
        return cls(outcomes.shape[-1], tuple(steps))

    def with_calibration(self, calibration: Any, twirled: bool = False) -> ShotData:
        """The same shots with a readout calibration, which `estimate` then corrects them by.

        Args:
            calibration: The counts of all zeros and of all ones, as a pair or as `{"000": …, "111": …}`.
            twirled: Whether the shots and the calibration were both read through random flips, which were
                then undone. Correlated errors are then corrected too, and any prepared bit strings will do.

        >>> counts = ShotData.from_counts([{"Z": {"0": 980, "1": 20}}])
        >>> data = counts.with_calibration({"0": {"0": 490, "1": 10}, "1": {"0": 30, "1": 470}})
        >>> [float(bits.mean()) for bits in data.calibration]
        [0.02, 0.94]
        """
        if calibration is None:
            if twirled:
                raise InputError("twirled describes a calibration, but none is given.")
            return self
        return replace(
            self, calibration=outside_data.calibration_shots(calibration, self.num_qubits, twirled)
        )

    def marginal(self, qubits: Sequence[int]) -> ShotData:
        """The shots of some qubits alone; `qubits[q]` becomes qubit q."""
        kept = [whole_number("Each of qubits", q, 0, self.num_qubits - 1) for q in np.ravel(qubits)]
        if not kept or len(set(kept)) < len(kept):
            raise InputError(f"qubits must list at least one qubit, each once, but is {kept}.")
        tomography = (step.marginal(kept) for step in self.tomography)
        return replace(
            self,
            num_qubits=len(kept),
            tomography=tuple(s if s.random else outside_data.merge_equal_bases(s) for s in tomography),
            direct=tuple(step.marginal(kept) for step in self.direct),
            calibration=self.calibration and tuple(bits[:, kept] for bits in self.calibration),
        )

    def to_request(self) -> Record:
        """The form that a run folder stores."""
        arrays = dict(zip(("zeros", "ones"), self.calibration or (), strict=False))
        settings: dict[str, Any] = {"num_qubits": self.num_qubits, "direct_axis": self.direct_axis}
        if self.timed:
            settings |= {"timed": True, "copies": self.copies, "tiles": self.tiles}
        for part in ("tomography", "direct"):
            settings[part] = [{"random": step.random} for step in getattr(self, part)]
            for number, step in enumerate(getattr(self, part)):
                fields = {name: value for name, value in vars(step).items() if isinstance(value, np.ndarray)}
                arrays |= {f"{part}_{number}_{name}": value for name, value in fields.items()}
        return Record("data", settings, arrays=arrays)

    @classmethod
    def from_request(cls, request: Record) -> ShotData:
        """Undo `to_request`."""
        arrays, settings = request.arrays, request.settings

        def steps(part: str) -> tuple[Readings, ...]:
            return tuple(
                Readings(
                    arrays[f"{part}_{number}_axes"],
                    arrays[f"{part}_{number}_counts"],
                    arrays[f"{part}_{number}_packed"],
                    step["random"],
                    arrays.get(f"{part}_{number}_weights"),
                )
                for number, step in enumerate(settings[part])
            )

        return cls(
            settings["num_qubits"],
            steps("tomography"),
            steps("direct"),
            settings["direct_axis"],
            tuple(arrays[name] for name in ("zeros", "ones") if name in arrays) or None,
            **{name: settings[name] for name in ("timed", "copies", "tiles") if name in settings},
        )

    def __repr__(self) -> str:
        return f"ShotData(qubits={self.num_qubits}, steps={self.num_steps}, shots={self.num_shots:_})"


def _with_steps(values: Any) -> Any:
    """Give one step's (shots, qubits) array an axis for the steps."""
    is_one_step = np.iterable(values) and np.ndim(next(iter(values), 0)) == 1
    return [values] if is_one_step else values
