"""The whole U(1) index from two copies of the state, with no tomography."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector

from qiskit_symorg.circuits.segment import Segment, step_rows
from qiskit_symorg.core.errors import InputError
from qiskit_symorg.core.plan import Plan, Shots, Task, pack_bits, unpack_bits
from qiskit_symorg.core.seeds import stream
from qiskit_symorg.index.statistics import SectorStatistics
from qiskit_symorg.protocols.base import Design, Goal, Outcome, Protocol
from qiskit_symorg.protocols.schemes import UNIT, Scheme, round_down
from qiskit_symorg.protocols.two_copy import pairing
from qiskit_symorg.protocols.two_copy.statistics import paired_statistics
from qiskit_symorg.symmetries.base import Symmetry
from qiskit_symorg.symmetries.groups.u1 import U1

_DIRECT_SHARE, _WITHIN_SHARE = 0.2, 0.3
"""For counting, and for pairs within a step. Half is left for pairs across steps, as D_mult errs the most."""
_MOST_CROSS_ROWS = 512
"""Pairs of steps grow as T², and each is a row of parameters to load. Past this, they are sampled."""


class TwoCopy(Protocol):
    name = "two-copy"
    summary = "two copies of the state, on twice the qubits"
    copies = 2

    def design(self, goal: Goal) -> Design:
        qubits, steps, rule = goal.num_qubits, goal.num_steps, goal.symmetry.counting_rule
        if goal.symmetry != U1(qubits) or rule is None:
            raise InputError(
                f'"two-copy" measures U1({qubits}) only, not {goal.symmetry!r}. Use protocol="auto".'
            )
        if any(segment.physical for segment in goal.trajectory.segments):
            raise InputError(
                '"two-copy" must lay out both copies itself. Give the circuit before transpiling.'
            )
        if any(segment.measured for segment in goal.trajectory.segments):
            raise InputError('"two-copy" measures whole circuits, not a part of one. Use protocol="auto".')
        if goal.settings is not None:
            raise InputError('settings counts random Pauli bases, which "two-copy" does not use.')
        phases = len(pairing.phases(qubits))
        self.require_shots(goal, int(np.ceil(UNIT * phases / _WITHIN_SHARE)))

        share = _WITHIN_SHARE if steps > 1 else 1 - _DIRECT_SHARE
        within = Scheme("z", phases, round_down(int(goal.shots * share) // phases, UNIT))
        schemes = {"within": within}
        left = goal.shots - within.total
        if steps > 1:
            total = steps * int(left - goal.shots * _DIRECT_SHARE)
            rows = min(steps * (steps - 1) * phases, _MOST_CROSS_ROWS, total // UNIT)
            schemes["across"] = Scheme("z", rows, round_down(total // rows, UNIT))
            left += -schemes["across"].total // steps
        schemes["direct"] = Scheme.counting(rule, qubits, left, UNIT)
        return self.design_of(goal, schemes)

    def tasks(
        self, goal: Goal, design: Design, extras: list[Task], seed: int
    ) -> tuple[list[Task], dict[str, list]]:
        qubits, steps = goal.num_qubits, goal.num_steps
        circuit, phases = pairing.pairing_circuit(qubits), range(len(pairing.phases(qubits)))
        wanted = {"within": [(step, step, phase) for step in range(steps) for phase in phases]}
        if "across" in design.schemes:
            wanted["across"] = _cross_rows(steps, len(phases), design.schemes["across"].settings, seed)
        single, rows = super().tasks(goal, design, extras, seed)
        tasks = []
        for role, triples in wanted.items():
            paired, rows[role] = _paired_tasks(role, triples, goal, circuit, design.schemes[role].shots)
            tasks += paired
        if "pairing" in design.schemes:
            tasks.append(pairing.calibration_task(circuit, design.schemes["pairing"].shots))
        return [*tasks, *_rebuilt(single, _doubled, lambda bases: np.tile(bases, 2))], rows

    def outcome(self, design: Design, plan: Plan, results: Mapping[str, Shots]) -> Outcome:
        qubits = plan.num_bits // 2

        paired = ("within", "across", pairing.CALIBRATION)
        single = [task for task in plan.tasks if not task.name.startswith(paired)]
        # In run folders of format version 1, which are not twirled, copy B waits during these tasks.
        copies = 2 if single[0].twirl_readout else 1
        by_copy = {task.name: _by_copy(results[task.name], copies) for task in single}
        halves = _rebuilt(single, _first_half, lambda bases: bases[..., :qubits])
        return Outcome(design, Plan(tuple(halves)), {**results, **by_copy}, qubits, copies)

    def statistics(
        self, outcome: Outcome, symmetry: Symmetry, mitigate: bool, states: Iterable[np.ndarray] | None = None
    ) -> SectorStatistics:
        statistics = super().statistics(outcome, symmetry, mitigate)
        measured = paired_statistics(outcome, statistics, mitigate)
        if isinstance(measured, str):
            return replace(statistics, notes=(*statistics.notes, f"{measured}, so D is not determined."))
        return measured


def _cross_rows(steps: int, phases: int, count: int, seed: int) -> list[tuple[int, int, int]]:
    """(step of A, step of B, phase), drawn without replacement. Both orders occur, so the sines cancel."""
    drawn = stream(seed, "pairs").choice(steps * (steps - 1) * phases, count, replace=False)
    first, gap, phase = np.unravel_index(drawn, (steps, steps - 1, phases))
    return list(zip(first.tolist(), ((first + gap + 1) % steps).tolist(), phase.tolist(), strict=True))


def _paired_tasks(
    role: str, triples: list[tuple[int, int, int]], goal: Goal, circuit: QuantumCircuit, shots: int
) -> tuple[list[Task], list[list]]:
    """One task for each two segments that meet, and its rows as (position, step of A, step of B, phase)."""
    place = step_rows(goal.trajectory.segments)
    meetings = defaultdict(list)
    for position, (first, second, phase) in enumerate(triples):
        meetings[place[first][0], place[second][0]].append([position, first, second, phase])

    def values(step: int) -> np.ndarray:
        segment, row = place[step]
        return np.r_[() if segment.inputs is None else segment.inputs[row], segment.weights[row]]

    tasks = []
    for number, (segments, rows) in enumerate(meetings.items()):
        both = np.array([np.r_[values(first), values(second)] for _, first, second, _ in rows])
        phases = pairing.phases(goal.num_qubits)[[row[3] for row in rows], None]
        tasks.append(
            Task(f"{role}-{number}", circuit, phases, shots, _two_copies(*segments), both, twirl_readout=True)
        )
    return tasks, list(meetings.values())


def _two_copies(*segments: Segment) -> QuantumCircuit:
    """Both states side by side, with parameters in the order: inputs and weights of A, then of B."""
    width = segments[0].num_qubits
    parts = [
        (part, copy) for copy, s in enumerate(segments) for part in (s.encoder, s.ansatz) if part is not None
    ]
    fresh = iter(ParameterVector("value", sum(part.num_parameters for part, _ in parts)))
    circuit = QuantumCircuit(2 * width)
    for part, copy in parts:
        renamed = part.assign_parameters([next(fresh) for _ in part.parameters])
        circuit.compose(renamed, range(copy * width, (copy + 1) * width), inplace=True)
    return circuit


def _rebuilt(
    tasks: list[Task],
    change: Callable[[QuantumCircuit], QuantumCircuit],
    change_bases: Callable[[np.ndarray], np.ndarray],
) -> list[Task]:
    """The tasks at another width. Those that shared a circuit still do."""
    circuits = {id(part): part for task in tasks for part in (task.circuit, task.preparation)}
    changed = {key: None if part is None else change(part) for key, part in circuits.items()}
    return [
        replace(
            task,
            circuit=changed[id(task.circuit)],
            preparation=changed[id(task.preparation)],
            bases=None if task.bases is None else change_bases(task.bases),
        )
        for task in tasks
    ]


def _doubled(circuit: QuantumCircuit) -> QuantumCircuit:
    """The circuit on both copies at once, so that neither copy speaks for the other."""
    width = circuit.num_qubits
    both = QuantumCircuit(2 * width)
    return both.compose(circuit, range(width)).compose(circuit, range(width, 2 * width))


def _first_half(circuit: QuantumCircuit) -> QuantumCircuit:
    half = QuantumCircuit(circuit.num_qubits // 2)
    for instruction in circuit.data:
        wires = [circuit.find_bit(qubit).index for qubit in instruction.qubits]
        if max(wires, default=0) < half.num_qubits:
            half.append(instruction.operation, wires)
    return half


def _by_copy(shots: Shots, copies: int) -> Shots:
    """Shots of half the width, in which each row and setting holds those of copy A and then those of B.

    With tiles, that is so within each tile's stretch.
    """
    qubits = shots.num_bits // 2
    halves = np.split(unpack_bits(shots.packed, shots.num_bits), 2, axis=1)[:copies]
    cells = np.tile(np.repeat(np.arange(shots.counts.size), shots.counts.ravel()), copies)
    tile = None if shots.tile_of_shot is None else np.tile(shots.tile_of_shot, copies)
    order = np.argsort(cells if tile is None else cells * shots.tiles + tile, kind="stable")
    packed = pack_bits(np.concatenate(halves))[order]
    return Shots(copies * shots.counts, packed, qubits, shots.tiles, None if tile is None else tile[order])
