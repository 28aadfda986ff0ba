"""Choose the qubits that a plan runs on, by their calibration."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from itertools import pairwise

import rustworkx as rx
from qiskit import QuantumCircuit
from qiskit.circuit import Clbit, Measure
from qiskit.circuit.library import CZGate
from qiskit.converters import circuit_to_dag
from qiskit.transpiler import InstructionProperties, PassManager, Target
from qiskit.transpiler.passes import SabreLayout, VF2Layout, VF2PostLayout

from qiskit_symorg.backends.chip import CLIFFORD_ENTANGLERS, Chip, placed_operations, qubit_graph
from qiskit_symorg.compiling.chains import along_chains, best_chain
from qiskit_symorg.compiling.routing import (
    SABRE_TRIALS,
    Placed,
    coupling_within,
    interactions,
    on_qubits,
    route_from,
    route_to,
)
from qiskit_symorg.core.errors import InputError

Pair = tuple[int, ...]

# States that the subgraph search may visit before, and then after, its first match.
_SEARCH_LIMITS = (300_000, 50_000)
_PULSES_PER_ENTANGLER = 2
# Pairs of two copies become neighbours if that takes at most this many times the gates of free routing.
_PRICE_OF_NEIGHBOURS = 1.25
_START = "symorg.start"


def choose_layout(
    circuit: QuantumCircuit,
    measured: Sequence[int],
    before: list[Pair],
    elsewhere: Iterable[Pair],
    chip: Chip,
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
    joined = _largest_group(circuit.num_qubits, before + own)
    if joined > (working := _largest_group(chip.num_qubits, chip.couplers)):
        raise InputError(
            f"The circuit joins {joined} qubits, but the device's working couplers join at most {working}. "
            "Use another device or calibration."
        )
    qubits = list(chip.readout)
    target = _scoring_target(chip, qubits, pulses_per_qubit(len(own), circuit.num_qubits))
    found = _without_swaps(before + own, measured, circuit.num_qubits, target)
    if found is not None:
        return route_from(circuit, [qubits[node] for node in found], chip, chip.num_qubits)

    largest = max(map(sorted, rx.connected_components(chip.graph())), key=len)
    linked = sorted({wire for pair in before + own for wire in pair})
    if len(linked) <= len(largest) < circuit.num_qubits:
        # Sabre fails on a circuit wider than the part of the chip that it picks, so it places these alone.
        links: list[Pair] = [(linked.index(a), linked.index(b)) for a, b in before + own]
        _, nodes, _, _ = _sabre(_skeleton(links, len(linked)), [], chip, largest)
        place = {wire: largest[node] for wire, node in zip(linked, nodes, strict=True)}
        free = iter(sorted(chip.readout.keys() - place.values(), key=lambda q: (chip.readout[q], q)))
        start = [place[wire] if wire in place else next(free) for wire in range(circuit.num_qubits)]
        return route_from(circuit, start, chip, chip.num_qubits)

    regions = (_regions(chip, circuit.num_qubits) if confined else []) or [qubits]
    region, (routed, start, end, pairs) = min(
        ((region, _sabre(circuit, before, chip, region)) for region in regions),
        key=lambda trial: len(trial[1][3]),
    )
    adjacent = _side_by_side(own, before, circuit.num_qubits, chip, target)
    if adjacent is not None and adjacent[1] <= _PRICE_OF_NEIGHBOURS * len(pairs):
        return route_from(circuit, adjacent[0], chip, chip.num_qubits)

    nodes = [qubits.index(qubit) for qubit in region]
    read = [nodes[end[wire]] for wire in measured]
    better = _match(VF2PostLayout, [(nodes[a], nodes[b]) for a, b in pairs], read, len(qubits), target)
    position = [qubits[better[node] if better else node] for node in nodes]
    return Placed(
        on_qubits(routed, position, chip.num_qubits),
        tuple(position[node] for node in start),
        tuple(position[node] for node in end),
        frozenset(position[node] for pair in pairs for node in pair),
    )


def pulses_per_qubit(entanglers: int, num_qubits: int) -> float:
    """Roughly, in a circuit with this many native two-qubit gates."""
    return _PULSES_PER_ENTANGLER * (1 + 2 * entanglers / num_qubits)


def best_place(
    pairs: list[Pair], measured: Sequence[int], num_qubits: int, chip: Chip, free: list[int], pulses: float
) -> list[int] | None:
    """The `free` qubit for each wire where all `pairs` are coupled and err least, if the search finds any."""
    if len(free) < num_qubits or (not (target := _scoring_target(chip, free, pulses))["cz"] and pairs):
        return None
    found = _match(VF2Layout, pairs, measured, num_qubits, target)
    return found and [free[node] for node in found]


def _side_by_side(
    own: list[Pair], before: list[Pair], num_qubits: int, chip: Chip, target: Target
) -> tuple[list[int], int] | None:
    """For a circuit that only pairs up its wires, a start on a line where each pair are neighbours.

    Returns the start and the two-qubit gates that it takes, the routing of `before` included.
    """
    pairs = sorted({tuple(sorted(pair)) for pair in own})
    if sorted(wire for pair in pairs for wire in pair) != list(range(num_qubits)):
        return None
    line = _without_swaps(list(pairwise(range(num_qubits))), range(num_qubits), num_qubits, target)
    if line is None:
        return None
    qubits, trials = list(chip.readout), []
    for turn in (1, -1):  # A B A B A B, or A B B A A B
        wires = [wire for index, pair in enumerate(pairs) for wire in pair[:: turn**index]]
        start = [qubits[line[wires.index(wire)]] for wire in range(num_qubits)]
        routed = route_to(_skeleton(before, num_qubits), start, chip, chip.num_qubits)
        trials.append((start, len(own) + len(_entanglers(routed.circuit))))
    return min(trials, key=lambda trial: trial[1])


def _skeleton(pairs: list[Pair], num_qubits: int) -> QuantumCircuit:
    circuit = QuantumCircuit(num_qubits)
    for a, b in pairs:
        circuit.cz(min(a, b), max(a, b))
    return circuit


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


def _largest_group(num_qubits: int, pairs: Iterable[Pair]) -> int:
    return max(map(len, rx.connected_components(qubit_graph(num_qubits, pairs))))


def _bridges(num_qubits: int, pairs: list[Pair], candidates: Iterable[Pair]) -> list[Pair]:
    """The candidates that join wires which `pairs` leave apart."""
    graph = qubit_graph(num_qubits, pairs)
    bridges: list[Pair] = []
    if not rx.is_connected(graph):
        for a, b in dict.fromkeys(candidates):
            if not rx.has_path(graph, a, b):
                graph.add_edge(a, b, None)
                bridges.append((a, b))
    return bridges


def _scoring_target(chip: Chip, qubits: list[int], pulses: float) -> Target:
    """A target whose error for a qubit is 1 − (1 − readout error)(1 − pulse error)^pulses.

    Given the device's own, Qiskit's search would average the readout error with that of the gates.
    """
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
            if a in number and b in number
        },
    )
    return target


def _without_swaps(
    pairs: list[Pair], measured: Sequence[int], num_qubits: int, target: Target
) -> list[int] | None:
    """A place for each wire such that all `pairs` are coupled. The subgraph search misses long chains."""
    if (found := _match(VF2Layout, pairs, measured, num_qubits, target)) is not None:
        return found
    if not (order := along_chains(qubit_graph(num_qubits, pairs))):
        return None
    gates_per_coupler = len(pairs) / (num_qubits - 1)
    qubits = {qubit: -math.log1p(-own.error) for (qubit,), own in target["measure"].items()}
    couplers = {
        (a, b): -gates_per_coupler * math.log1p(-own.error) for (a, b), own in target["cz"].items() if a < b
    }
    chain = best_chain(num_qubits, qubits, couplers)
    return chain and [chain[order.index(wire)] for wire in range(num_qubits)]


def _match(
    search: type[VF2Layout | VF2PostLayout],
    pairs: list[Pair],
    measured: Sequence[int],
    num_qubits: int,
    target: Target,
) -> list[int] | None:
    """The best place for each wire such that all `pairs` are coupled, if the search finds one."""
    skeleton = _skeleton(pairs, num_qubits)
    skeleton.add_bits([Clbit()])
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
    whole = _skeleton(before, circuit.num_qubits)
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
