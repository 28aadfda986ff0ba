"""The sets of bases that protocols are built from."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from qiskit_symorg.circuits.segment import Segment
from qiskit_symorg.core.plan import PAULI_AXES, Plan, Shots, Task
from qiskit_symorg.core.readings import Readings, bloch_vectors, sphere_grid
from qiskit_symorg.core.seeds import stream
from qiskit_symorg.symmetries.base import CountingRule

_FEWEST_GRID_SHOTS = 16
"""Every batch needs every axis of a grid. With fewer batches than this, random axes serve better."""
_MOST_RANDOM_BASES = 1024
"""Each basis is a row of parameters to load and store, so past this the bases get more shots instead."""
_FEWEST_SHADOW_SHOTS = 4
"""Quarters the rows to load, as long as 64 bases remain to fill the batches."""
UNIT = 16
"""Large shot counts are multiples of this, so that the tasks of a plan can share an IBM job."""
_TIDY_FROM = 4 * UNIT
"""Below this, rounding to `UNIT` could lose over a fifth of the shots."""
_TWIRL_VARIANTS = 4
"""The faults of the pulses cancel within a basis whose shots are a multiple of this."""


@dataclass(frozen=True)
class Scheme:
    """How each step is measured.

    Attributes:
        kind: All qubits along "z" or "x"; all along one axis, on a "grid" or drawn from the "sphere";
            every "pauli" basis; or random Pauli bases, "shadows".
        settings: The number of bases.
        shots: For each basis.
    """

    kind: Literal["z", "x", "grid", "sphere", "pauli", "shadows"]
    settings: int
    shots: int

    @classmethod
    def counting(cls, rule: CountingRule, num_qubits: int, shots: int, unit: int) -> Scheme:
        """Spend at most `shots` on what a counting rule reads."""
        if rule.axis != "sphere":
            return cls(rule.axis, 1, round_down(shots, unit))
        grid = len(sphere_grid(num_qubits)[0])
        if shots >= grid * _FEWEST_GRID_SHOTS:
            return cls("grid", grid, round_down(shots // grid, unit))
        each = -(-shots // _MOST_RANDOM_BASES)
        each = max(each, unit) if shots >= 64 * unit else each
        return cls("sphere", shots // each, each)

    @classmethod
    def pauli(cls, num_qubits: int, shots: int) -> Scheme:
        """Spend at most `shots` on every Pauli basis alike."""
        return cls("pauli", 3**num_qubits, _tidy(round_down(shots // 3**num_qubits, _TWIRL_VARIANTS)))

    @classmethod
    def shadows(cls, shots: int, settings: int | None = None) -> Scheme:
        """Spend at most `shots` on random Pauli bases. More are better, but each must be loaded."""
        if settings is None:
            each = _tidy(max(min(_FEWEST_SHADOW_SHOTS, shots // 64), -(-shots // _MOST_RANDOM_BASES), 1))
            return cls("shadows", shots // each, each)
        return cls("shadows", settings, _tidy(shots // settings))

    @property
    def unit(self) -> int:
        """A shot count that divides this scheme's, for other schemes to be multiples of."""
        return self.shots if self.shots < _TIDY_FROM else math.gcd(self.shots, UNIT)

    @property
    def random(self) -> bool:
        """Whether the bases are drawn at random."""
        return self.kind in ("sphere", "shadows")

    @property
    def total(self) -> int:
        return self.settings * self.shots

    @property
    def axis(self) -> str:
        """For a scheme that counts, its `CountingRule.axis`."""
        return "sphere" if self.kind == "grid" else self.kind

    def tasks(self, role: str, segments: Sequence[Segment], seed: int) -> list[Task]:
        """One task for each segment, named after `role`."""
        tasks = []
        for number, segment in enumerate(segments):
            shape = (len(segment.steps), self.settings, segment.num_qubits)
            axes, bases = self._bases(shape, stream(seed, role, number))
            tasks.append(
                segment.task(
                    f"{role}-{number}",
                    self.shots,
                    axes=axes,
                    bases=bases,
                    twirl_readout=True,
                    interleave="settings" if self.random else "shots",
                )
            )
        return tasks

    def _bases(self, shape: tuple[int, int, int], rng: np.random.Generator) -> tuple[np.ndarray | None, ...]:
        qubits = shape[2]
        if self.kind == "z":
            return None, None
        if self.kind == "x":
            return PAULI_AXES, np.zeros(shape, np.uint8)
        if self.kind == "shadows":
            return PAULI_AXES, rng.integers(3, size=shape, dtype=np.uint8)
        if self.kind == "pauli":
            # The 3ᵏ bases of k qubits repeat along a longer chain, so that any k neighbours meet them all.
            period = round(math.log(self.settings, 3))
            every = np.indices((3,) * period, np.uint8).reshape(period, -1).T
            return PAULI_AXES, np.broadcast_to(every[:, np.arange(qubits) % period], shape)
        axes, weights = sphere_grid(qubits)
        common = np.arange(len(axes)) if self.kind == "grid" else rng.choice(len(axes), shape[:2], p=weights)
        return axes, np.broadcast_to(common[..., None].astype(np.min_scalar_type(len(axes))), shape)

    def readings(
        self, role: str, steps: Sequence[Sequence[int]], plan: Plan, results: Mapping[str, Shots]
    ) -> tuple[Readings, ...]:
        """What came back for `tasks`, in order of step. `steps` lists the steps of each segment."""
        tasks, found = {task.name: task for task in plan.tasks}, {}
        for number, segment_steps in enumerate(steps):
            task, shots = tasks[f"{role}-{number}"], results[f"{role}-{number}"]
            vectors = bloch_vectors(PAULI_AXES if task.axes is None else task.axes)
            weights = sphere_grid(shots.num_bits)[1] if self.kind == "grid" else None
            for row, step in enumerate(segment_steps):
                bases = np.full((1, 1), 2) if task.bases is None else task.bases[row]
                own = bases if self.kind in ("pauli", "shadows") else bases[:, :1]
                axes = np.broadcast_to(vectors[own], (self.settings, shots.num_bits, 3))
                found[step] = Readings(axes, shots.counts[row], shots.row(row), self.random, weights)
        return tuple(found[step] for step in sorted(found))


def _tidy(shots: int) -> int:
    return shots if shots < _TIDY_FROM else shots - shots % UNIT


def round_down(shots: int, unit: int) -> int:
    """A multiple of `unit`, or of its largest divisor that loses at most an eighth.

    An IBM job has one shot count, and repeats rows for more.
    """
    divisors = (size for size in range(unit, 0, -1) if unit % size == 0)
    return next(shots - shots % size for size in divisors if shots % size <= shots / 8)
