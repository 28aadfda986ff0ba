"""A plan's circuits as the backend runs them, and their stored form."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from qiskit import ClassicalRegister, QuantumCircuit
from qiskit.circuit import Parameter

from qiskit_symorg.backends.chip import placed_operations, with_instructions
from qiskit_symorg.core.draws import VARIANTS, Draws
from qiskit_symorg.core.plan import Task
from qiskit_symorg.core.record import Record

# Compiled circuits name a parameter by its source and its column there, so that an encoder and an
# ansatz may use the same names, and a parameter that compiling removes shifts no other.
CIRCUIT, PREPARATION, BASIS = "w", "x", "b"
REGISTER = "meas"


def numbered_parameters(source: str, count: int) -> list[Parameter]:
    return [Parameter(f"{source}{column:07}") for column in range(count)]


def basis_angles(axes: np.ndarray) -> np.ndarray:
    """(axes, variants, 2): the angles of rz(a)-sx-rz(b)-sx for each (polar, azimuthal) axis.

    (a, b) and (a + π, −b) both turn the axis to +Z, and b + π turns it to −Z. Only the mean of all four is
    free of the tilt that pulses of the wrong length give.
    """
    polar, azimuth = axes.T[..., None]
    sequence, flip = np.divmod(np.arange(VARIANTS), 2)
    second = (1 - 2 * sequence) * (np.pi - polar) + np.pi * flip
    return np.stack([np.pi * sequence - azimuth, second], axis=-1)


@dataclass(frozen=True, eq=False)
class CompiledTask:
    """One task's circuits on device qubits. Tasks that shared a logical circuit share these objects.

    Attributes:
        start: The qubit of each wire where `preparation` ends and `circuit` begins.
        readout_qubits: The qubit that gives each bit.
        rotation: The one-qubit change of basis, if the task has bases or twirls its readout.
        swaps: Those that routing added to `preparation` and `circuit`.
    """

    circuit: QuantumCircuit
    preparation: QuantumCircuit | None
    start: tuple[int, ...]
    readout_qubits: tuple[int, ...]
    rotation: QuantumCircuit | None
    swaps: int = 0

    @cached_property
    def body(self) -> QuantumCircuit:
        """The preparation, the circuit, and a barrier that holds back the change of basis."""
        parts = [part for part in (self.preparation, self.circuit) if part is not None]
        body = QuantumCircuit(max(part.num_qubits for part in parts))
        for part in parts:
            body.compose(part, range(part.num_qubits), inplace=True)
        body.barrier(*self.readout_qubits)
        return body

    @cached_property
    def _measured(self) -> QuantumCircuit:
        circuit = self.body.copy()
        if self.rotation is not None:
            angles = numbered_parameters(BASIS, 2 * len(self.readout_qubits))
            for bit, qubit in enumerate(self.readout_qubits):
                circuit.compose(
                    self.rotation.assign_parameters(angles[2 * bit : 2 * bit + 2]), [qubit], inplace=True
                )
        circuit.add_register(ClassicalRegister(len(self.readout_qubits), REGISTER))
        circuit.measure(list(self.readout_qubits), circuit.clbits)
        return circuit

    def measured_circuit(self) -> QuantumCircuit:
        """The whole circuit that a sampler takes. It is built once, so do not change it."""
        return self._measured

    @cached_property
    def distinct_gates(self) -> QuantumCircuit:
        """`measured_circuit()` with each instruction once: enough to tell which noise applies."""
        distinct = {(item.name, item.label, item.qubits): item for item in self._measured.data}
        return with_instructions(self._measured, distinct.values())

    @cached_property
    def depth(self) -> int:
        """That of `QuantumCircuit.depth`, which takes five times as long."""
        levels = [0] * self._measured.num_qubits
        for name, qubits in placed_operations(self._measured):
            level = max([levels[qubit] for qubit in qubits], default=0) + (name != "barrier")
            for qubit in qubits:
                levels[qubit] = level
        return max(levels)

    @cached_property
    def two_qubit_gates(self) -> int:
        return self.body.num_nonlocal_gates()

    @cached_property
    def _columns(self) -> dict[str, list[int]]:
        """Those of a task's values that `body` uses, by source."""
        columns: dict[str, list[int]] = {CIRCUIT: [], PREPARATION: []}
        for parameter in self.body.parameters:
            columns[parameter.name[0]].append(int(parameter.name[1:]))
        return columns

    def body_values(self, task: Task) -> np.ndarray:
        """(rows, parameters) for `body`, in its parameter order."""
        values = np.asarray(task.values, dtype=float)[:, self._columns[CIRCUIT]]
        if not self._columns[PREPARATION]:
            return values
        return np.hstack([values, np.asarray(task.preparation_values)[:, self._columns[PREPARATION]]])

    def parameter_values(
        self, task: Task, rows: np.ndarray, settings: np.ndarray, variants: np.ndarray | None = None
    ) -> np.ndarray:
        """One row of values for `measured_circuit()` for each rows[i], settings[i] and variants[i]."""
        values = np.ascontiguousarray(self.body_values(task)).take(rows, axis=0)
        if self.rotation is None:
            return values
        shape = len(values), len(self.readout_qubits)
        axes = np.zeros(shape, np.intp) if task.bases is None else task.bases[rows, settings].astype(np.intp)
        turns = VARIANTS * axes + (0 if variants is None else variants)
        angles = basis_angles(task.used_axes).reshape(-1, 2).take(turns, axis=0)
        return np.hstack([angles.reshape(len(values), 2 * shape[1]), values])

    def draw_values(self, task: Task, draws: Draws) -> np.ndarray:
        """One row of values for `measured_circuit()` for each draw."""
        rows, settings = np.divmod(draws.cells, task.settings)
        return self.parameter_values(task, rows, settings, draws.variants)


@dataclass(frozen=True, eq=False)
class CompiledPlan:
    """The compiled tasks by name, which all read bit q on `readout_qubits[q]`.

    Attributes:
        tiles: If the circuits are copies side by side, each copy alone.
    """

    readout_qubits: tuple[int, ...]
    tasks: dict[str, CompiledTask]
    tiles: tuple[CompiledPlan, ...] = ()

    @classmethod
    def side_by_side(cls, tiles: Sequence[CompiledPlan]) -> CompiledPlan:
        """All tiles in one circuit, with one set of values. The bits of tile 0 come first."""
        if len(tiles) == 1:
            return tiles[0]
        known: dict[tuple[int, ...], QuantumCircuit] = {}

        def joined(parts: list[Any]) -> Any:
            if parts[0] is not None and (key := tuple(map(id, parts))) not in known:
                known[key] = _together(parts)
            return known.get(tuple(map(id, parts)))

        readout_qubits, tasks = tuple(qubit for tile in tiles for qubit in tile.readout_qubits), {}
        for name, first in tiles[0].tasks.items():
            own = [tile.tasks[name] for tile in tiles]
            tasks[name] = replace(
                first,
                circuit=joined([task.circuit for task in own]),
                preparation=joined([task.preparation for task in own]),
                start=tuple(qubit for task in own for qubit in task.start),
                readout_qubits=readout_qubits,
            )
        return cls(readout_qubits, tasks, tuple(tiles))

    @property
    def each_tile(self) -> tuple[CompiledPlan, ...]:
        """`tiles`, or this plan as the only one."""
        return self.tiles or (self,)

    def with_later(self, later: CompiledPlan) -> CompiledPlan:
        """With the tasks of a later round too, which replace any of the same names."""
        tiles = tuple(own.with_later(other) for own, other in zip(self.tiles, later.tiles, strict=True))
        return CompiledPlan(self.readout_qubits, self.tasks | later.tasks, tiles)

    def to_request(self) -> Record:
        """The plain form that a run folder stores, with each distinct circuit once."""
        names: dict[int, str] = {}
        circuits: dict[str, QuantumCircuit] = {}

        def stored(circuit: QuantumCircuit | None) -> str | None:
            if circuit is None:
                return None
            name = names.setdefault(id(circuit), f"compiled{len(names)}")
            circuits[name] = circuit
            return name

        def settings(plan: CompiledPlan) -> dict[str, Any]:
            tasks = {
                name: {
                    "circuit": stored(task.circuit),
                    "preparation": stored(task.preparation),
                    "rotation": stored(task.rotation),
                    "start": list(task.start),
                    "swaps": task.swaps,
                }
                for name, task in plan.tasks.items()
            }
            return {"readout_qubits": list(plan.readout_qubits), "tasks": tasks}

        whole = {"tiles": list(map(settings, self.tiles))} if self.tiles else settings(self)
        return Record("compiled", whole, circuits)

    @classmethod
    def from_request(cls, request: Record) -> CompiledPlan:
        circuits = request.circuits

        def tile(settings: dict[str, Any]) -> CompiledPlan:
            readout_qubits = tuple(settings["readout_qubits"])
            tasks = {
                name: CompiledTask(
                    circuits[task["circuit"]],
                    circuits.get(task["preparation"]),
                    tuple(task["start"]),
                    readout_qubits,
                    circuits.get(task["rotation"]),
                    task.get("swaps", 0),
                )
                for name, task in settings["tasks"].items()
            }
            return cls(readout_qubits, tasks)

        return cls.side_by_side([tile(own) for own in request.settings.get("tiles", [request.settings])])


def _together(parts: Sequence[QuantumCircuit]) -> QuantumCircuit:
    """Circuits on different qubits as one, in which parameters of the same name are the same."""
    whole = QuantumCircuit(max(part.num_qubits for part in parts))
    for part in parts:
        twins = {own: whole.get_parameter(own.name, own) for own in part.parameters}
        renamed = part.assign_parameters({own: twin for own, twin in twins.items() if own != twin})
        whole.compose(renamed, range(part.num_qubits), inplace=True)
    return whole
