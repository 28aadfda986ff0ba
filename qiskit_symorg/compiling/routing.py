"""Put a circuit of one- and two-qubit gates on a chip's qubits."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import rustworkx as rx
from qiskit import QuantumCircuit
from qiskit.converters import circuit_to_dag, dag_to_circuit
from qiskit.transpiler import CouplingMap
from qiskit.transpiler.passes import SabreSwap

from qiskit_symorg.backends.chip import Chip, placed_operations
from qiskit_symorg.core.errors import InputError

SABRE_TRIALS = 16


@dataclass(frozen=True, eq=False)
class Placed:
    """A circuit on device qubits, and the qubit where each logical wire starts and ends.

    `spare` are further qubits that were chosen with it, for its preparation to be routed through.
    """

    circuit: QuantumCircuit
    start: tuple[int, ...]
    end: tuple[int, ...]
    spare: frozenset[int] = frozenset()


def on_qubits(circuit: QuantumCircuit, qubits: Sequence[int], width: int) -> QuantumCircuit:
    """The circuit with wire w on `qubits[w]`, out of `width`."""
    wide = QuantumCircuit(width)
    wide.compose(circuit, list(qubits), inplace=True)
    return wide


def interactions(circuit: QuantumCircuit) -> list[tuple[str, tuple[int, ...]]]:
    """The name and qubits of each two-qubit gate."""
    return [(name, at) for name, at in placed_operations(circuit) if len(at) == 2 and name != "barrier"]


def count_swaps(circuit: QuantumCircuit) -> int:
    return circuit.count_ops().get("swap", 0)


def coupling_within(chip: Chip, qubits: Sequence[int]) -> CouplingMap:
    """The couplers among `qubits`, which are renumbered from 0."""
    number = {qubit: index for index, qubit in enumerate(qubits)}
    coupling = CouplingMap()
    coupling.graph.add_nodes_from(range(len(qubits)))
    for a, b in chip.couplers:
        if a in number and b in number:
            coupling.graph.add_edges_from([(number[a], number[b], None), (number[b], number[a], None)])
    return coupling


def route_from(
    circuit: QuantumCircuit, start: Sequence[int], chip: Chip | None, width: int, spare: Iterable[int] = ()
) -> Placed:
    """Route forward from `start`, through no other qubits than `spare` and those needed to join them."""
    start = tuple(start)
    pairs = {tuple(sorted(start[wire] for wire in wires)) for _, wires in interactions(circuit)}
    if chip is None or pairs <= chip.couplers.keys():
        return Placed(on_qubits(circuit, start, width), start, start)
    joined: set[int] = set()
    for part in rx.connected_components(chip.graph()):
        if cut := [pair for pair in sorted(pairs) if len(part.intersection(pair)) == 1]:
            raise InputError(
                f"No working couplers join qubit {cut[0][0]} to qubit {cut[0][1]} in this "
                "calibration. Choose another initial_layout, or give none."
            )
        joined |= _joined(chip, part & {*start, *spare})
    region = [*start, *sorted(joined - {*start})]
    router = SabreSwap(coupling_within(chip, region), "decay", seed=0, trials=SABRE_TRIALS)
    dag = circuit_to_dag(on_qubits(circuit, range(len(start)), len(region)))
    routed = dag_to_circuit(router.run(dag))
    moved = router.property_set["final_layout"]
    end = tuple(region[moved[qubit]] for qubit in dag.qubits[: len(start)])
    return Placed(on_qubits(routed, region, width), start, end)


def route_to(
    circuit: QuantumCircuit, end: Sequence[int], chip: Chip | None, width: int, spare: Iterable[int] = ()
) -> Placed:
    """Route so that the wires finish on `end`. They may start anywhere, since all qubits start in |0⟩."""
    backwards = route_from(_reversed(circuit), end, chip, width, spare)
    return Placed(_reversed(backwards.circuit), backwards.end, backwards.start)


def _reversed(circuit: QuantumCircuit) -> QuantumCircuit:
    """Unlike `reverse_ops`, this leaves the inside of each gate as it is."""
    backwards = QuantumCircuit.from_instructions(circuit.data[::-1], qubits=circuit.qubits)
    return on_qubits(backwards, range(circuit.num_qubits), circuit.num_qubits)


def _joined(chip: Chip, qubits: set[int]) -> set[int]:
    """`qubits`, and the best paths between their separate groups, which couplers must connect."""
    graph = chip.graph()
    while True:
        inside = graph.subgraph(sorted(qubits))
        groups = [sorted(inside[node] for node in group) for group in rx.connected_components(inside)]
        if len(groups) <= 1:
            return qubits
        hub = graph.add_node(None)
        graph.add_edges_from([(hub, qubit, 0.0) for qubit in groups[0]])
        lengths = dict(rx.dijkstra_shortest_path_lengths(graph, hub, float))
        nearest = min(sorted(qubits - {*groups[0]}), key=lengths.__getitem__)
        qubits = qubits | {*rx.dijkstra_shortest_paths(graph, hub, nearest, float)[nearest][1:]}
        graph.remove_node(hub)


def nearby_qubits(chip: Chip | None, taken: Sequence[int], count: int) -> list[int]:
    """`count` free qubits, as close to `taken` as the chip allows."""
    if chip is None:
        return sorted(set(range(len(taken) + count)) - {*taken})[:count]
    layers = rx.bfs_layers(chip.graph(), list(taken))[1:] if count else []
    free = [qubit for layer in layers for qubit in sorted(layer)][:count]
    if len(free) < count:
        raise InputError(f"The device has too few working qubits for {count} ancillas. Use a larger one.")
    return free
