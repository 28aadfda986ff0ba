"""One task of a compiled plan under a simulator's own noise, and its results for endless shots."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property, reduce

import numpy as np

from qiskit_symorg.backends.channels import Channels
from qiskit_symorg.circuits.angles import Angles
from qiskit_symorg.circuits.blocks import Block
from qiskit_symorg.circuits.cones import backward_cone
from qiskit_symorg.compiling.compiled import PREPARATION, CompiledTask
from qiskit_symorg.compiling.execution import Execution
from qiskit_symorg.compiling.sampler_options import option
from qiskit_symorg.core.errors import InputError
from qiskit_symorg.core.plan import Task
from qiskit_symorg.simulation.evolve import Cluster
from qiskit_symorg.simulation.prediction import characteristic
from qiskit_symorg.simulation.prediction.characteristic import LARGEST_BOND, Effort, Truncated
from qiskit_symorg.simulation.prediction.mpo import (
    MIXED_STATE,
    PAULIS,
    ZERO_STATE,
    Heisenberg,
    MatrixProduct,
    on_line,
    short_line,
)
from qiskit_symorg.simulation.shots.options import body_operations
from qiskit_symorg.simulation.shots.program import Operation, Part, split
from qiskit_symorg.symmetries.base import CountingRule
from qiskit_symorg.symmetries.breaking_probes import ChargeProbe

_ENTRIES_AT_A_TIME = 2**18
"""Of the density matrices that are evolved together: 2 MB."""

_Program = tuple[list[Part], Angles]


class NoisyTask:
    """The operations in the light cone of the measured qubits, up to the change of basis.

    Attributes:
        qubits: Those of the device that take part.
    """

    def __init__(self, task: Task, compiled: CompiledTask, channels: Channels, execution: Execution) -> None:
        twirl = task.twirl or bool(option(execution, "twirling", "enable_gates"))
        operations = body_operations(compiled, channels, execution, twirl)
        self._operations, cone = backward_cone(operations, compiled.readout_qubits)
        if any(operation.detuning for operation in self._operations):
            raise InputError(
                "Detuning is constant within a shot, so it is no channel after each gate, and cannot be "
                "predicted. Leave it out of the noise, or sample the experiment."
            )
        self.task, self._compiled, self.qubits = task, compiled, tuple(sorted(cone.union(compiled.start)))

    def density_matrices(self) -> Iterator[np.ndarray]:
        """The (2ⁿ, 2ⁿ) state of the measured qubits in each row."""
        values, measured = self._compiled.body_values(self.task), self._compiled.readout_qubits
        line, zero = tuple(self._sites), reduce(np.kron, [ZERO_STATE] * len(self.qubits))
        count = max(1, _ENTRIES_AT_A_TIME // len(zero))
        for part in np.split(values, range(count, len(values), count)):
            cluster = Cluster(zero[None].copy(), list(line), True, line, _blocks(self._whole, part)).settle()
            cluster.keep(measured)
            cluster.reorder(list(measured[::-1]))
            yield from map(_density_matrix, np.broadcast_to(cluster.states, (len(part), 4 ** len(measured))))

    def state_populations(self, row: int, rule: CountingRule, effort: Effort) -> Truncated | None:
        """(1, sectors), with the truncation fitted to this row's state."""
        zeros = [ZERO_STATE] * len(self.qubits)
        circuit = self._heisenberg(self._whole, self.task, row, zeros)
        return characteristic.populations(circuit, MatrixProduct(zeros), self._read_sites, rule, effort)

    def probe_populations(self, rows: np.ndarray, rule: CountingRule, effort: Effort) -> Truncated | None:
        """(rows, sectors), for rows that differ only in their preparation. One operator serves them all."""
        preparation, rest = self._halves
        gates = on_line(_blocks(preparation, self._compiled.body_values(self.task)[rows]), self._sites)
        zeros = [np.tile(ZERO_STATE, (len(rows), 1))] * len(self.qubits)
        states = MatrixProduct(zeros).evolve(gates, 8 * LARGEST_BOND)
        circuit = self._heisenberg(rest, self.task, rows[0], [MIXED_STATE] * len(self.qubits))
        return characteristic.populations(circuit, states, self._read_sites, rule, effort)

    def breaking(self, row: int, probe: ChargeProbe, effort: Effort) -> Truncated:
        """`characteristic.breaking` at this row's weights, for a task that prepares the probe's states."""
        bits = np.repeat([[0], [1]], len(probe.axes), axis=1)
        both = replace(
            self.task, values=self.task.values[[row, row]], preparation_values=probe.prepare(bits).values
        )
        preparation, rest = self._halves
        prepared = np.tile(ZERO_STATE, (len(self.qubits), 2, 1))
        for matrices, (qubit,) in _blocks(preparation, self._compiled.body_values(both)):
            prepared[self._sites[qubit]] = matrices @ ZERO_STATE
        circuit = self._heisenberg(rest, both, 0, list(prepared.mean(axis=1)))
        starts = [self._sites[qubit] for qubit in self._compiled.start[: len(probe.axes)]]
        return characteristic.breaking(circuit, prepared, starts, self._read_sites, probe, effort)

    @cached_property
    def _sites(self) -> dict[int, int]:
        return short_line(self.qubits, {own.qubits for own in self._operations if len(own.qubits) == 2})

    @property
    def _read_sites(self) -> list[int]:
        return [self._sites[qubit] for qubit in self._compiled.readout_qubits]

    @cached_property
    def _whole(self) -> _Program:
        return self._program(self._operations)

    @cached_property
    def _halves(self) -> tuple[_Program, _Program]:
        """The operations that hold the preparation's parameters, with all before them; and the others."""
        early, late, reached = [], [], set[int]()
        for operation in reversed(self._operations):
            free = (own for value in operation.parameters for own in getattr(value, "parameters", ()))
            if reached.intersection(operation.qubits) or any(own.name[0] == PREPARATION for own in free):
                reached.update(operation.qubits)
                early.append(operation)
            else:
                late.append(operation)
        return self._program(early[::-1]), self._program(late[::-1])

    def _program(self, operations: list[Operation]) -> _Program:
        return split(operations, self.qubits, self._compiled.body.parameters, mixed=True)

    def _heisenberg(self, program: _Program, task: Task, row: int, state: list[np.ndarray]) -> Heisenberg:
        return Heisenberg(
            on_line(_blocks(program, self._compiled.body_values(task)[[row]]), self._sites), state
        )


def _density_matrix(components: np.ndarray) -> np.ndarray:
    """ρ = Σ_P r_P P / 2ⁿ, from the (4ⁿ,) components r_P = Tr(Pρ)."""
    width = len(components).bit_length() // 2
    tensor = components.reshape([4] * width)
    for _ in range(width):
        tensor = np.tensordot(tensor, PAULIS / 2, (0, 0))
    return tensor.transpose(*range(0, 2 * width, 2), *range(1, 2 * width, 2)).reshape(2**width, -1)


def _blocks(program: _Program, values: np.ndarray) -> list[Block]:
    parts, angles = program
    own = angles(values)
    return [block for part in parts for block in part.blocks(own)]
