"""The circuits that amplify the error of each coupler and qubit. Without noise, each keeps every probe.

A layer of couplers runs the ansatz's own two-qubit blocks on disjoint pairs, each block followed by its
inverse. Two more layers hold only pulses, and only waits. Random turns about the probe's axis stand between
the repetitions, so that coherent errors add as chances, and not as amplitudes.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import rustworkx as rx
from qiskit import QuantumCircuit
from qiskit.circuit import Delay, Parameter
from qiskit.transpiler import Target

from qiskit_symorg.backends.chip import placed_operations, qubit_graph
from qiskit_symorg.circuits.blocks import gate_blocks, group, merge
from qiskit_symorg.circuits.lowering import lower
from qiskit_symorg.core.plan import Task
from qiskit_symorg.symmetries.breaking_probes import ChargeProbe

Place = tuple[int, ...]
"""One qubit, or the two ends of a coupler in rising order."""

ROUNDS = 16
"""Each is a block of time in which every pair starts once in each of its four states."""
ROWS = 4 * ROUNDS
_REPEATS = 4
"""With their inverses, 16 to 32 native gates: more error than readout has, and far from erasing the state."""
_PULSES = 64
"""About as many as a qubit gets in a layer of couplers, so that subtracting them adds little noise."""


class _Gate(NamedTuple):
    operation: Any
    qubits: Place


def blocks_by_pair(circuit: QuantumCircuit) -> dict[Place, list[QuantumCircuit]]:
    """The runs of gates on each pair of wires, as circuits on two qubits."""
    placed = zip(circuit.data, placed_operations(circuit), strict=True)
    gates = [_Gate(item.operation, at) for item, (name, at) in placed if name not in ("barrier", "delay")]
    blocks = defaultdict(list)
    for pair, members in group(gates, 2):
        if len(pair) == 2:
            blocks[pair].append(block := QuantumCircuit(2))
            for gate in members:
                block.append(gate.operation, [pair.index(wire) for wire in gate.qubits])
    return dict(sorted(blocks.items()))


def disjoint_layers(pairs: Sequence[Place]) -> list[list[Place]]:
    """The pairs, in sets that share no qubit. A chain takes two, and a heavy-hexagon lattice three."""
    graph = qubit_graph(max(map(max, pairs), default=0) + 1, pairs)
    colouring = rx.graph_bipartite_edge_color if rx.is_bipartite(graph) else rx.graph_misra_gries_edge_color
    layers = defaultdict(list)
    for edge, colour in sorted(colouring(graph).items()):
        layers[colour].append(tuple(graph.get_edge_endpoints_by_index(edge)))
    return list(layers.values())


@dataclass(frozen=True, eq=False)
class Layers:
    """Makes the tasks of one probe.

    Attributes:
        probe: With an axis for each wire.
        weights: (wires,): those of a generator that is a sum of one-qubit terms.
        qubits: The device qubit of each wire.
        angles: For each parameter of the ansatz, by name, its value in each row.
        shots: For each row.
    """

    probe: ChargeProbe
    weights: np.ndarray | None
    qubits: Place
    angles: Mapping[str, np.ndarray]
    shots: int
    rng: np.random.Generator

    def of_couplers(self, name: str, blocks: Mapping[Place, Sequence[QuantumCircuit]]) -> Task:
        """Blocks that are evenly spread over the ansatz stand for all those of their pair."""
        circuit, turns = QuantumCircuit(len(self.qubits)), dict[str, np.ndarray]()
        for pair, own in blocks.items():
            for repeat in range(_REPEATS):
                block = own[repeat * len(own) // _REPEATS]
                circuit.compose(block, pair, inplace=True)
                self._turn(circuit, pair, self._commuting_turn(block, pair), turns)
                circuit.compose(block.inverse(), pair, inplace=True)
                self._turn(circuit, pair, self.rng.uniform(0, 2 * np.pi, (2, ROWS)), turns)
        return self._task(name, circuit, list(blocks), turns)

    def of_pulses(self, name: str) -> Task:
        circuit = QuantumCircuit(len(self.qubits))
        for _ in range(_PULSES):
            circuit.sx(circuit.qubits)
            circuit.rz(np.pi, circuit.qubits)
            circuit.barrier()
        return self._task(name, circuit, [], {})

    def of_waits(self, name: str, seconds: float, target: Target) -> Task:
        """Each repetition waits for about `seconds`, on the grid of times that the device allows."""
        grid = math.lcm(target.granularity, target.pulse_alignment, target.acquire_alignment)
        wait = Delay(grid * math.ceil(seconds / target.dt / grid)) if target.dt else Delay(seconds, "s")
        circuit, turns = QuantumCircuit(len(self.qubits)), dict[str, np.ndarray]()
        for wire in range(len(self.qubits)):
            for _ in range(_REPEATS):
                circuit.append(wait, [wire])
                self._turn(circuit, (wire,), self.rng.uniform(0, 2 * np.pi, (1, ROWS)), turns)
        return self._task(name, circuit, [], turns)

    def _commuting_turn(self, block: QuantumCircuit, pair: Place) -> np.ndarray:
        """(2, rows): a random element of the group, or no turn where `block` does not commute with that."""
        if self.weights is None:
            angles = np.pi * np.tile(self.rng.integers(2, size=ROWS), (2, 1))
        else:
            weights = self.weights[list(pair)]
            angles = np.outer(weights / (abs(weights).max() or 1), self.rng.uniform(0, 2 * np.pi, ROWS))
        lowered = lower(block)
        unitary = merge(gate_blocks(lowered, lowered.angles(self._values(block, {}))), (0, 1)).matrices
        low, high = map(_rotations, self.probe.axes[list(pair)], angles)
        turn = np.einsum("rab,rcd->racbd", high, low).reshape(ROWS, 4, 4)
        return angles * np.isclose(turn @ unitary, unitary @ turn).all(axis=(1, 2))

    def _turn(self, circuit: QuantumCircuit, wires: Place, angles: np.ndarray, turns: dict) -> None:
        """The barriers keep the compiler from cancelling a block against its inverse."""
        circuit.barrier(wires)
        for wire, own in zip(wires, angles, strict=True):
            turns[name := f"symorg.turn{len(turns)}"] = own
            polar, azimuth = self.probe.axes[wire]
            if polar:
                circuit.u(-polar, 0, -azimuth, wire)
            circuit.rz(Parameter(name), wire)
            if polar:
                circuit.u(polar, azimuth, 0, wire)
        circuit.barrier(wires)

    def _values(self, circuit: QuantumCircuit, turns: Mapping[str, np.ndarray]) -> np.ndarray:
        columns = [turns.get(own.name, self.angles.get(own.name)) for own in circuit.parameters]
        return np.array(columns, dtype=float).reshape(-1, ROWS).T

    def _task(self, name: str, circuit: QuantumCircuit, pairs: list[Place], turns: dict) -> Task:
        width = len(self.qubits)
        states = self.rng.permuted(np.tile(np.arange(4), (width, ROUNDS, 1)), axis=2).reshape(width, ROWS)
        bits = states & 1
        for low, high in pairs:
            bits[high] = states[low] >> 1
        prepared = self.probe.prepare(bits.T)
        axes, axis_of = np.unique(self.probe.axes, axis=0, return_inverse=True)
        return Task(
            name,
            circuit,
            self._values(circuit, turns),
            self.shots,
            preparation=prepared.circuit,
            preparation_values=prepared.values,
            axes=axes,
            bases=np.tile(axis_of.astype(np.min_scalar_type(len(axes))), (ROWS, 1, 1)),
            physical=self.qubits,
            twirl_readout=True,
            interleave="rows",
        )


def prepared_bits(task: Task) -> np.ndarray:
    """(rows, wires): a 1 was prepared with π more than the polar angle of its axis."""
    assert task.preparation_values is not None and task.bases is not None
    return np.rint((task.preparation_values - task.used_axes[task.bases[:, 0], 0]) / np.pi).astype(np.uint8)


def _rotations(axis: np.ndarray, angles: np.ndarray) -> np.ndarray:
    """(angles, 2, 2): exp(−i a n·σ/2) about the (polar, azimuthal) axis n."""
    up, side = np.cos(axis[0]), np.sin(axis[0]) * np.exp(1j * axis[1])
    half = angles[:, None, None] / 2
    return np.cos(half) * np.eye(2) - 1j * np.sin(half) * np.array([[up, side.conjugate()], [side, -up]])
