"""Choose the qubits that a plan runs on, by their calibration."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence

import rustworkx as rx
from qiskit import QuantumCircuit
from qiskit.circuit import Measure
from qiskit.circuit.library import CZGate
from qiskit.converters import circuit_to_dag
from qiskit.transpiler import InstructionProperties, PassManager, Target
from qiskit.transpiler.passes import SabreLayout, VF2Layout, VF2PostLayout

from qiskit_symorg.core.errors import InputError
from qiskit_symorg.devices.routing import (
    SABRE_TRIALS,
    Placed,
    coupling_within,
    interactions,
    on_qubits,
)
from qiskit_symorg.devices.targets import CLIFFORD_ENTANGLERS, Chip, placed_operations

Pair = tuple[int, ...]

# States that the subgraph search may visit before, and then after, its first match.
_SEARCH_LIMITS = (300_000, 50_000)
_PULSES_PER_ENTANGLER = 2
_START = "symorg.start"


def choose_layout(
    circuit: QuantumCircuit,
    measured: Sequence[int],
    before: list[Pair],
    elsewhere: Iterable[Pair],
    chip: Chip,
    width: int,
    confined: bool,
) -> Placed:
    """Route `circuit` on the qubits where it and its readout are expected to err least.

    Args:
        before: The two-qubit gates of its preparation, which count as its own do.
        elsewhere: Those of other circuits. They only keep together wires that would be scattered.
        confined: Whether routing must keep to as many qubits as the circuit has.
    """
    if circuit.num_qubits > len(chip.readout):
        raise InputError(
            f"The circuit needs {circuit.num_qubits} qubits, but only {len(chip.readout)} of the device's "
            "are in service. Use a larger device."
        )
    own = _entanglers(circuit)
    before = before + _bridges(circuit.num_qubits, before + own, elsewhere)
    qubits = list(chip.readout)
    target = _scoring_target(chip, qubits, _PULSES_PER_ENTANGLER * (1 + 2 * len(own) / circuit.num_qubits))
    found = _match(VF2Layout, before + own, measured, circuit.num_qubits, target)
    if found is not None:
        start = tuple(qubits[node] for node in found)
        return Placed(on_qubits(circuit, start, width), start, start)

    regions = _regions(chip, circuit.num_qubits) if confined else []
    regions = regions or [qubits]
    region, (routed, start, end, pairs) = min(
        ((region, _sabre(circuit, before, chip, region)) for region in regions),
        key=lambda trial: len(trial[1][3]),
    )
    nodes = [qubits.index(qubit) for qubit in region]
    read = [nodes[end[wire]] for wire in measured]
    better = _match(VF2PostLayout, [(nodes[a], nodes[b]) for a, b in pairs], read, len(qubits), target)
    position = [qubits[better[node] if better else node] for node in nodes]
    return Placed(
        on_qubits(routed, position, width),
        tuple(position[node] for node in start),
        tuple(position[node] for node in end),
    )


def _regions(chip: Chip, size: int) -> list[list[int]]:
    """Connected sets of `size` qubits in different shapes: a line, a ring if there is one, and clusters."""
    graph = chip.graph()
    regions = []
    for shape in (rx.generators.cycle_graph(size), rx.generators.path_graph(size)):
        match = next(rx.vf2_mapping(graph, shape, subgraph=True, induced=False, call_limit=20_000), None)
        if match is not None:
            regions.append(sorted(match))
    hub = max(
        chip.readout, key=lambda qubit: sum(graph.degree(other) + 1 for other in graph.neighbors(qubit))
    )
    for centre in (hub, *sorted(graph.neighbors(hub))[:1]):
        cluster = [qubit for layer in rx.bfs_layers(graph, [centre]) for qubit in sorted(layer)][:size]
        if len(cluster) == size:
            regions.append(cluster)
    return regions


def _entanglers(circuit: QuantumCircuit) -> list[Pair]:
    """The pair of each native two-qubit gate that the circuit will roughly become."""
    native = dict.fromkeys(CLIFFORD_ENTANGLERS, 1) | {"swap": 3}
    return [pair for name, pair in interactions(circuit) for _ in range(native.get(name, 2))]


def _bridges(num_qubits: int, pairs: list[Pair], candidates: Iterable[Pair]) -> list[Pair]:
    """The candidates that join wires which `pairs` leave apart."""
    graph: rx.PyGraph = rx.PyGraph(multigraph=False)
    graph.add_nodes_from(range(num_qubits))
    graph.add_edges_from_no_data(pairs)  # type: ignore[arg-type]
    bridges: list[Pair] = []
    if not rx.is_connected(graph):
        for a, b in dict.fromkeys(candidates):
            if not rx.has_path(graph, a, b):
                graph.add_edge(a, b, None)
                bridges.append((a, b))
    return bridges


def _scoring_target(chip: Chip, qubits: list[int], pulses: float) -> Target:
    """Qiskit averages readout error with that of a qubit's gates. Here it counts once, in full."""
    number = {qubit: index for index, qubit in enumerate(qubits)}
    target = Target(num_qubits=len(qubits))
    fidelity = {q: (1 - chip.readout[q]) * math.pow(1 - chip.pulse[q], pulses) for q in qubits}
    target.add_instruction(
        Measure(), {(number[q],): InstructionProperties(error=min(1 - fidelity[q], 0.99)) for q in qubits}
    )
    target.add_instruction(
        CZGate(),
        {
            (number[a], number[b]): InstructionProperties(error=error)
            for pair, error in chip.couplers.items()
            for a, b in (pair, pair[::-1])
        },
    )
    return target


def _match(
    search: type[VF2Layout | VF2PostLayout],
    pairs: list[Pair],
    measured: Sequence[int],
    num_qubits: int,
    target: Target,
) -> list[int] | None:
    """The best place for each wire such that all `pairs` are coupled, if the search finds one."""
    skeleton = QuantumCircuit(num_qubits, 1)
    for a, b in pairs:
        skeleton.cz(min(a, b), max(a, b))
    for wire in measured:
        skeleton.measure(wire, 0)
    finder = search(target=target, seed=-1, call_limit=_SEARCH_LIMITS, max_trials=0, strict_direction=False)
    finder.run(circuit_to_dag(skeleton))
    layout = finder.property_set["layout"] or finder.property_set["post_layout"]
    return None if layout is None else [layout[qubit] for qubit in skeleton.qubits]


def _sabre(
    circuit: QuantumCircuit, before: list[Pair], chip: Chip, qubits: list[int]
) -> tuple[QuantumCircuit, list[int], list[int], list[Pair]]:
    """Route with few swaps. Return the circuit, its wires' start and end, and all pairs, `before` too."""
    whole = QuantumCircuit(circuit.num_qubits)
    for pair in before:
        whole.cz(*pair)
    whole.barrier(label=_START)
    whole.compose(circuit, inplace=True)
    router = SabreLayout(
        coupling_within(chip, qubits),
        seed=0,
        max_iterations=2,
        swap_trials=SABRE_TRIALS,
        layout_trials=SABRE_TRIALS,
    )
    routed = PassManager(router).run(whole)
    mark = next(index for index, item in enumerate(routed.data) if item.label == _START)
    return (
        QuantumCircuit.from_instructions(routed.data[mark + 1 :], qubits=routed.qubits),
        list(placed_operations(routed)[mark][1]),
        routed.layout.final_index_layout(),
        _entanglers(routed),
    )
