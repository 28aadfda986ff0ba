"""What to run, with no backend in it, and the shots that come back."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Literal

import numpy as np

if TYPE_CHECKING:
    from qiskit import QuantumCircuit

PASSES = 32
"""How often a run returns to each task. Analysis needs about this many blocks of time to resample."""


@dataclass(frozen=True, eq=False)
class Task:
    """One circuit, at several rows of parameter values, each measured in several settings.

    A row starts from |0…0⟩, runs `preparation` and then `circuit`, turns each measured qubit's axis to
    Z and measures it. Neither circuit holds measurements. Nothing is optimised across a barrier.

    Attributes:
        name: Unique within the plan.
        circuit: Tasks that share this object run the same compiled gates on the same qubits.
        values: (rows, parameters), in `circuit.parameters` order.
        shots: For each row and setting.
        preparation: As wide as `circuit`, and compiled apart from it.
        preparation_values: (rows, parameters), in `preparation.parameters` order.
        axes: (axes, 2): the polar and azimuthal angle of the Bloch vector that reads 0.
        bases: (rows, settings, measured qubits), as indices into `axes`. With none there is one
            setting, the Z basis.
        measured: The wires that give bits 0, 1, …; all of them by default.
        physical: The device qubit of each wire, for a circuit that is already routed.
        twirl: Whether two-qubit gates are Pauli-twirled.
        twirl_readout: Whether each qubit is read through a random one of the four pulse variants of its
            axis, Z included. Bits come back with the flips undone.
        interleave: What is spread, in order, over the `PASSES` passes of a run: the shots of every row
            and setting, the settings of every row, or the rows.
        marginals: Whether only the mean of each bit is used. A simulation may then draw each qubit apart
            from the others, in its own light cone.
        folded: Whether each compiled gate G of `preparation` and `circuit` runs as G G† G, for three times
            the noise.
    """

    name: str
    circuit: QuantumCircuit
    values: np.ndarray
    shots: int
    preparation: QuantumCircuit | None = None
    preparation_values: np.ndarray | None = None
    axes: np.ndarray | None = None
    bases: np.ndarray | None = None
    measured: tuple[int, ...] | None = None
    physical: tuple[int, ...] | None = None
    twirl: bool = False
    twirl_readout: bool = False
    interleave: Literal["shots", "settings", "rows"] = "shots"
    marginals: bool = False
    folded: bool = False

    @property
    def rows(self) -> int:
        return len(self.values)

    @property
    def settings(self) -> int:
        return 1 if self.bases is None else self.bases.shape[1]

    @property
    def used_axes(self) -> np.ndarray:
        """`axes`, or Z alone for a task without bases."""
        return PAULI_AXES[2:] if self.bases is None or self.axes is None else self.axes

    @property
    def wires(self) -> tuple[int, ...]:
        """The measured wires, in bit order."""
        return self.measured or tuple(range(self.circuit.num_qubits))

    @property
    def executions(self) -> int:
        return self.rows * self.settings * self.shots


@dataclass(frozen=True, eq=False)
class Plan:
    """Tasks that all read bit q on the same device qubit, so that one readout calibration serves all.

    The first task decides the layout.

    Attributes:
        untiled: For a plan that `tiling.on_tiles` made, the one that was asked for. Each task then keeps its
            one circuit, but has the bits and bases of tile 0, then of tile 1, and so on.
    """

    tasks: tuple[Task, ...]
    untiled: Plan | None = None

    @property
    def tiles(self) -> int:
        return self.num_bits // (self.untiled or self).num_bits

    @property
    def num_bits(self) -> int:
        return len(self.tasks[0].wires)

    @property
    def executions(self) -> int:
        return sum(task.executions for task in self.tasks)


@dataclass(frozen=True, eq=False)
class Shots:
    """The outcomes of one task, in order of row, then of setting, then of tile, then of time.

    Attributes:
        counts: (rows, settings): the shots that came back, 0 where a job is missing.
        packed: (shots, bytes), as `pack_bits` gives them.
        num_bits: The measured qubits.
        tiles: How many share the shots. Each has an equal stretch of every cell, or of the random bases.
        tile_of_shot: (shots,), if there are several.
    """

    counts: np.ndarray
    packed: np.ndarray
    num_bits: int
    tiles: int = 1
    tile_of_shot: np.ndarray | None = None

    def by_tile(self) -> list[Shots]:
        """The shots that each tile took."""
        if self.tile_of_shot is None:
            return [self]
        cells, order = self.counts.size, np.argsort(self.tile_of_shot, kind="stable")
        places = self.tile_of_shot.astype(np.intp) * cells + np.arange(cells).repeat(self.counts.ravel())
        counts = np.bincount(places, minlength=self.tiles * cells).reshape(-1, *self.counts.shape)
        packed = np.split(self.packed[order], counts.sum(axis=(1, 2)).cumsum()[:-1])
        return [Shots(*own, self.num_bits) for own in zip(counts, packed, strict=True)]

    @cached_property
    def _row_starts(self) -> np.ndarray:
        return np.concatenate([[0], np.cumsum(self.counts.sum(axis=1))])

    def row(self, row: int) -> np.ndarray:
        """The packed shots of one row."""
        return self.packed[self._row_starts[row] : self._row_starts[row + 1]]


def pack_bits(bits: np.ndarray) -> np.ndarray:
    """Pack (…, qubits) bits so that qubit q is bit q % 8 of byte q // 8."""
    return np.packbits(bits, axis=-1, bitorder="little")


def unpack_bits(packed: np.ndarray, num_bits: int) -> np.ndarray:
    """Undo `pack_bits`: position q of the last axis is qubit q."""
    return np.unpackbits(packed, axis=-1, count=num_bits, bitorder="little")


PAULI_AXES = np.array([[np.pi / 2, 0.0], [np.pi / 2, np.pi / 2], [0.0, 0.0]])
"""`Task.axes` for X, Y and Z."""
