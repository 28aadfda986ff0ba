"""The whole U(1) index from two copies of the state, with no tomography.

With a phase φ on one copy, the signed frequency of w ones in all is Σ_{a+b=w} cos((a − b)φ) ‖P_aρP_b‖_F².
Copies from two different steps give the same for the time-averaged state.
"""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from functools import cache

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector
from scipy.special import stdtr

from qiskit_symorg.circuits.segment import Segment
from qiskit_symorg.core.errors import InputError
from qiskit_symorg.core.plan import Plan, Shots, Task, pack_bits, unpack_bits
from qiskit_symorg.core.readings import Readings
from qiskit_symorg.core.seeds import stream
from qiskit_symorg.index.statistics import Sampled, SectorStatistics
from qiskit_symorg.protocols import pairing
from qiskit_symorg.protocols.base import Design, Goal, Outcome, Protocol, coherence_error, population_error
from qiskit_symorg.protocols.batches import FEWEST_BATCHES, Resampler, batch_count, capacity
from qiskit_symorg.protocols.counting import BatchedShots
from qiskit_symorg.protocols.estimation import COUNTING_BATCHES
from qiskit_symorg.protocols.schemes import UNIT, Scheme, round_down
from qiskit_symorg.symmetries.base import Symmetry
from qiskit_symorg.symmetries.u1 import U1

_DIRECT_SHARE, _WITHIN_SHARE = 0.2, 0.3
"""The rest of the shots pairs different steps."""
_MOST_CROSS_ROWS = 512


def _phases(num_qubits: int) -> np.ndarray:
    """Differences a − b at one w share their parity, so these few phases make the cosines orthogonal."""
    count = num_qubits // 2 + 1
    return (np.arange(count) + 0.5) * np.pi / (2 * count)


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
        if goal.settings is not None:
            raise InputError('settings counts random Pauli bases, which "two-copy" does not use.')
        phases = len(_phases(qubits))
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

        # Undoing the noise of each pairing gate, and of the routing that it needs, costs variance.
        noise = 3 * 1.06 ** min(qubits, 1000) / np.sqrt([within.total, goal.shots * steps / 2])
        error = np.hypot(population_error(goal, left), coherence_error(goal, *noise))
        return Design(self.name, schemes, float(error))

    def tasks(
        self, goal: Goal, design: Design, extras: list[Task], seed: int
    ) -> tuple[list[Task], dict[str, list]]:
        qubits, steps = goal.num_qubits, goal.num_steps
        circuit, phases = pairing.pairing_circuit(qubits), range(len(_phases(qubits)))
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
        return [*tasks, *_resized(single, 2 * qubits)], rows

    def outcome(self, design: Design, plan: Plan, results: Mapping[str, Shots]) -> Outcome:
        qubits = plan.num_bits // 2

        def first_copy(shots: Shots) -> Shots:
            return Shots(shots.counts, pack_bits(unpack_bits(shots.packed, qubits)), qubits)

        paired = ("within", "across", pairing.CALIBRATION)
        cut = {
            name: shots if name.startswith(paired) else first_copy(shots) for name, shots in results.items()
        }
        single = (task for task in plan.tasks if not task.name.startswith(paired))
        return Outcome(design, Plan(tuple(_resized(list(single), qubits))), cut, qubits)

    def statistics(self, outcome: Outcome, symmetry: Symmetry, mitigate: bool) -> SectorStatistics:
        statistics = super().statistics(outcome, symmetry, mitigate)
        measured = _paired_statistics(outcome, statistics, mitigate)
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
    place = {
        int(step): (segment, row)
        for segment in goal.trajectory.segments
        for row, step in enumerate(segment.steps)
    }
    meetings = defaultdict(list)
    for position, (first, second, phase) in enumerate(triples):
        meetings[place[first][0], place[second][0]].append([position, first, second, phase])

    def values(step: int) -> np.ndarray:
        segment, row = place[step]
        return np.r_[() if segment.inputs is None else segment.inputs[row], segment.weights[row]]

    tasks = []
    for number, (segments, rows) in enumerate(meetings.items()):
        both = np.array([np.r_[values(first), values(second)] for _, first, second, _ in rows])
        phases = _phases(goal.num_qubits)[[row[3] for row in rows], None]
        tasks.append(Task(f"{role}-{number}", circuit, phases, shots, _two_copies(*segments), both))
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


def _resized(tasks: list[Task], width: int) -> list[Task]:
    """Add or remove an idle second copy. It is there since all tasks of a plan read the same qubits."""
    circuits = {id(circuit): circuit for task in tasks for circuit in (task.circuit, task.preparation)}

    @cache
    def resized(key: int) -> QuantumCircuit | None:
        if (circuit := circuits[key]) is None:
            return None
        copy = QuantumCircuit(width, global_phase=circuit.global_phase)
        for instruction in circuit.data:
            copy.append(
                instruction.operation, [circuit.find_bit(qubit).index for qubit in instruction.qubits]
            )
        return copy

    return [
        replace(task, circuit=resized(id(task.circuit)), preparation=resized(id(task.preparation)))
        for task in tasks
    ]


def _paired_rows(outcome: Outcome, role: str) -> list[Readings]:
    """The pair outcomes of each row, in the order in which the rows were drawn."""
    found = {}
    for number, rows in enumerate(outcome.design.rows.get(role, ())):
        shots = outcome.results[f"{role}-{number}"]
        for row, (position, *_) in enumerate(rows):
            packed = pairing.pack_pairs(pairing.pair_outcomes(shots.row(row), outcome.num_qubits))
            found[position] = Readings(np.zeros((1, 0, 3)), shots.counts[row], packed)
    return [found[position] for position in sorted(found)]


def _signed_frequencies(rows: list[Readings], inverse: np.ndarray) -> np.ndarray:
    """(batches, rows, total ones)."""
    batches, qubits = inverse.shape[:2]
    size = 2 * qubits + 1
    ideal = pairing.SIGNS[:, None] * np.exp(-2j * np.pi * np.outer(pairing.ONES, np.fft.rfftfreq(size)))
    return np.fft.irfft(BatchedShots.of(rows, batches).mean_products(inverse.swapaxes(-1, -2) @ ideal), size)


def _paired_statistics(outcome: Outcome, base: SectorStatistics, mitigate: bool) -> SectorStatistics | str:
    """`base` with blocks and purities, or the reason why there are none."""
    qubits, phases = outcome.num_qubits, _phases(outcome.num_qubits)
    within, across = (_paired_rows(outcome, role) for role in ("within", "across"))
    steps = len(within) // len(phases)
    calibration = outcome.results.get(pairing.CALIBRATION) if mitigate else None
    most = min([*map(capacity, across), *([calibration.counts.min()] if calibration else [])], default=None)
    if (
        min(map(capacity, within)) < FEWEST_BATCHES
        or most in range(FEWEST_BATCHES)
        or steps > outcome.data.num_steps
    ):
        return "Shots of the two copies are missing"
    batches = batch_count(within, COUNTING_BATCHES, most)
    resampler = Resampler(batches, "pairs")
    inverse = np.broadcast_to(np.eye(4), (batches, qubits, 4, 4))
    if calibration is not None:
        if (measured := pairing.inverse_confusion(calibration, batches)) is None:
            return "The pairing gates are too noisy to calibrate"
        inverse = measured

    first, second = np.indices((qubits + 1, qubits + 1))
    frequencies = _signed_frequencies(within, inverse).reshape(batches, steps, len(phases), -1)
    cosines = np.cos(np.multiply.outer(phases, first - second)) / len(phases)
    blocks = sum(frequencies[:, :, j, first + second] * cosines[j] for j in range(len(phases)))
    purities = resampler.mean(np.einsum("btaa->ba", blocks) / steps**2)
    if across:
        overlaps = _mean_overlap(
            _signed_frequencies(across, inverse)[..., ::2], steps * (steps - 1) * len(phases), resampler
        )
        share = 1 - 1 / steps
        purities = Sampled(
            purities.value + share * overlaps.value, purities.resamples + share * overlaps.resamples
        )

    occupied = np.maximum(base.populations.value, 0)
    weights = np.triu(occupied[:, :, None] * occupied[:, None, :], 1) / (
        blocks.var(axis=0).mean(axis=0) + base.resolution**2
    )
    evidence = np.tensordot(blocks, weights, axes=3)
    p_value = (
        stdtr(batches - 1, -evidence.mean() * np.sqrt(batches) / evidence.std(ddof=1))
        if evidence.std() > 1e-12
        else 1
    )
    return replace(base, blocks=resampler.mean(blocks), purities=purities, coherence_p_value=float(p_value))


def _mean_overlap(values: np.ndarray, possible: int, resampler: Resampler) -> Sampled:
    """The mean of (batches, rows, sectors) values, where the rows are a sample of `possible` ones."""
    shots = resampler.mean(values.mean(axis=1))
    rows = values.mean(axis=0)
    # The scatter between rows holds their shot noise, which the batches have counted already.
    between = np.maximum(rows.var(axis=0) - values.var(axis=0, ddof=1).mean(axis=0) / len(values), 0)
    shrink = np.sqrt(between / (rows.var(axis=0) + 1e-30) * (1 - len(rows) / possible))
    drawn = Resampler(min(len(rows), COUNTING_BATCHES), "rows")
    parts = np.array([part.mean(axis=0) for part in np.array_split(rows, drawn.batches)])
    return Sampled(shots.value, shots.resamples + shrink * drawn.mean(parts).noise)
