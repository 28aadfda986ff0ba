"""Find places on a chip for more copies of compiled circuits, with a gap between any two."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import islice, takewhile

from qiskit import QuantumCircuit
from qiskit.providers import BackendV2
from qiskit.transpiler import Target

from qiskit_symorg.backends.chip import Chip, active_qubits, placed_operations
from qiskit_symorg.backends.load import compilation_target, qubit_limit
from qiskit_symorg.compiling.compiled import CompiledPlan, CompiledTask
from qiskit_symorg.compiling.layout import best_place, pulses_per_qubit
from qiskit_symorg.compiling.routing import interactions
from qiskit_symorg.core.errors import InputError
from qiskit_symorg.core.plan import Plan
from qiskit_symorg.core.tiling import most_tiles, quickest_count, require_bases

Place = dict[int, int]
"""For each qubit of the first tile, the one that does its work in another."""

_MOST_AUTOMATIC = 32
"""About what IBM's chips hold of three qubits. It bounds a simulator, which has no edge."""
_WORST_ERROR = 3.0
"""An automatic tile is expected to err at most this many times as often as the best one."""


def choose_places(plan: Plan, compiled: CompiledPlan, backend: BackendV2, tiles: int | str) -> list[Place]:
    """The places of `tiles` tiles, or of as many good ones as save time for "auto".

    The first is where `compiled` stands.
    """
    if (chip := Chip.from_target(target := compilation_target(backend))) is None:
        places = _in_a_row(compiled, qubit_limit(backend))
    else:
        places = _on_chip(compiled, chip, target, tiles == "auto")
    if tiles == "auto":
        found = list(islice(places, min(most_tiles(plan), _MOST_AUTOMATIC)))
        return found[: quickest_count(plan, len(found))]
    require_bases(plan, int(tiles))
    if len(found := list(islice(places, int(tiles)))) < int(tiles):
        raise InputError(
            f"tiles is {tiles}, but room was found for only {len(found)}, of {len(found[0])} qubits each and "
            'with a gap between them. Give fewer, or "auto".'
        )
    return found


def used_qubits(compiled: CompiledPlan) -> list[int]:
    """Those that any task reads or has a gate on."""
    return sorted(set(compiled.readout_qubits).union(*map(active_qubits, _circuits(compiled))))


def _circuits(compiled: CompiledPlan) -> list[QuantumCircuit]:
    parts = (part for task in compiled.tasks.values() for part in (task.circuit, task.preparation))
    return list({id(part): part for part in parts if part is not None}.values())


def _in_a_row(compiled: CompiledPlan, limit: int | None) -> Iterator[Place]:
    """Where all qubits are coupled, noise still takes those with successive numbers for neighbours."""
    qubits = used_qubits(compiled)
    stride = qubits[-1] - qubits[0] + 2
    for shift in range(0, (limit or 10_000) - qubits[-1], stride):
        yield {qubit: qubit + shift for qubit in qubits}


def _on_chip(compiled: CompiledPlan, chip: Chip, target: Target, only_good: bool) -> Iterator[Place]:
    """Each is the best that is left once the earlier ones and their neighbours are taken."""
    # A coupler that is out of service still joins two qubits.
    wiring = [pair for pair in target.qargs if pair and len(pair) == 2]
    qubits = used_qubits(compiled)
    wire = {qubit: index for index, qubit in enumerate(qubits)}

    def pairs_of(circuit: QuantumCircuit) -> list[tuple[int, ...]]:
        return [(wire[a], wire[b]) for _, (a, b) in interactions(circuit)]

    # The first task's gates count in full. Any other need only find its couplers.
    pairs = pairs_of(next(iter(compiled.tasks.values())).body)
    pairs += sorted({pair for circuit in _circuits(compiled) for pair in pairs_of(circuit)} - {*pairs})
    measured = [wire[qubit] for qubit in compiled.readout_qubits]
    pulses = pulses_per_qubit(len(pairs), len(qubits))

    def error(place: list[int]) -> float:
        """−ln of the chance that no gate and no readout errs, by the calibration."""
        gates = [chip.couplers.get((min(place[a], place[b]), max(place[a], place[b])), 0) for a, b in pairs]
        own = [chip.readout.get(place[w], 0) for w in measured], [chip.pulse.get(q, 0) for q in place]
        return -sum(math.log1p(-e) for e in gates + own[0]) - pulses * sum(math.log1p(-e) for e in own[1])

    def further() -> Iterator[list[int]]:
        free, place = set(chip.readout), qubits
        while True:
            free -= {*place, *(qubit for pair in wiring if {*pair} & {*place} for qubit in pair)}
            if (found := best_place(pairs, measured, len(qubits), chip, sorted(free), pulses)) is None:
                return
            yield (place := found)

    yield dict(zip(qubits, qubits, strict=True))
    worst = _WORST_ERROR * error(qubits) if only_good else math.inf
    for place in takewhile(lambda place: error(place) <= worst, further()):
        yield dict(zip(qubits, place, strict=True))


def moved(
    compiled: CompiledPlan, place: Place, adapt: Callable[[QuantumCircuit], QuantumCircuit]
) -> CompiledPlan:
    """The same gates at another place. `adapt` suits a circuit to the couplers there."""
    circuits = {id(circuit): adapt(_relabelled(circuit, place)) for circuit in _circuits(compiled)}
    readout_qubits = tuple(place[qubit] for qubit in compiled.readout_qubits)

    def own(task: CompiledTask) -> CompiledTask:
        return replace(
            task,
            circuit=circuits[id(task.circuit)],
            preparation=circuits.get(id(task.preparation)),
            start=tuple(place.get(qubit, qubit) for qubit in task.start),
            readout_qubits=readout_qubits,
        )

    return CompiledPlan(readout_qubits, {name: own(task) for name, task in compiled.tasks.items()})


def _relabelled(circuit: QuantumCircuit, place: Place) -> QuantumCircuit:
    """Barriers and delays lose the qubits that are outside the tile."""
    there = QuantumCircuit(max(circuit.num_qubits, max(place.values()) + 1))
    wires = there.qubits
    for item, (name, qubits) in zip(circuit.data, placed_operations(circuit), strict=True):
        if not (kept := [wires[place[qubit]] for qubit in qubits if qubit in place]):
            continue
        if name == "barrier":
            there.barrier(kept, label=item.label)
        else:
            there._append(item.replace(qubits=kept))
    return there
