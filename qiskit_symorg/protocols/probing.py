"""Sector-pure probes, sent through the ansatz to see where the device takes them."""

from collections import defaultdict
from dataclasses import replace

import numpy as np
from qiskit import QuantumCircuit

from qiskit_symorg.circuits.segment import Segment, step_rows
from qiskit_symorg.core.readings import Readings
from qiskit_symorg.core.seeds import stream
from qiskit_symorg.estimation.bootstrap import FEWEST_BATCHES, capacity
from qiskit_symorg.estimation.estimate import sector_statistics
from qiskit_symorg.index.defect.defect import Defect
from qiskit_symorg.index.ideal.exact import ideal_populations
from qiskit_symorg.index.probes import ProbeStatistics
from qiskit_symorg.protocols.base import FEWEST_DIRECT_SHOTS, Goal, Outcome
from qiskit_symorg.protocols.schemes import Scheme

MOST_PROBED_SECTORS = 17
"""All those of U(1) on 16 qubits. More would leave each too few shots."""


def probe_design(goal: Goal, shots: int, unit: int) -> tuple[Scheme, list[int]] | None:
    """How to measure each probe within `shots` in all, and the sector that each starts in."""
    total, rule = len(goal.symmetry.labels), goal.symmetry.counting_rule
    affordable = shots // FEWEST_DIRECT_SHOTS
    sectors = min(total, MOST_PROBED_SECTORS, affordable)
    if total == 1 or not sectors:
        return None
    count = min(max(sectors, goal.num_steps), affordable)
    # One from each of equal ranges, at golden-ratio places, which keep out of step with a product's factors.
    edges, places = np.arange(sectors + 1) * total // sectors, (0.5 + 0.618034 * np.arange(sectors)) % 1
    probed = edges[:-1] + (places * np.diff(edges)).astype(int)
    each, qubits = shots // count, goal.num_qubits
    if rule is not None:
        scheme = Scheme.counting(rule, qubits, each, unit)
    elif each >= 2 * FEWEST_BATCHES * 3**qubits:
        scheme = Scheme.pauli(qubits, each)
    else:
        scheme = Scheme.shadows(each)
    return scheme, np.resize(probed, count).tolist()


def probe_segments(goal: Goal, sectors: list[int], seed: int) -> list[Segment]:
    """Probe p runs the ansatz at the weights of one step, cycling through them; its step number is p."""
    place = step_rows(goal.trajectory.segments)
    steps = np.arange(len(sectors)) * max(len(sectors), goal.num_steps) // len(sectors) % goal.num_steps
    segments = []
    for probes in goal.symmetry.probes(sectors, stream(seed, "probes")):
        sharing = defaultdict(list)
        for state, position in enumerate(probes.positions):
            segment, row = place[steps[position]]
            sharing[id(segment.ansatz)].append((state, segment, row))
        for members in sharing.values():
            states, first = [state for state, _, _ in members], members[0][1]
            segments.append(
                replace(
                    first,
                    steps=probes.positions[states],
                    weights=np.array([segment.weights[row] for _, segment, row in members]),
                    encoder=QuantumCircuit(first.ansatz.num_qubits).compose(probes.circuit),
                    inputs=probes.values[states],
                )
            )
    return segments


def probe_statistics(outcome: Outcome, found: Defect, mitigate: bool) -> ProbeStatistics | None:
    """Pool the probes of each sector. `None` if there are none, or if their shots are still missing."""
    readings, symmetry = outcome.readings("probes"), found.symmetry
    ready = np.flatnonzero([capacity(probe) >= FEWEST_BATCHES for probe in readings])
    if not len(ready):
        return None
    starts = np.array(outcome.design.rows["probe sectors"])[ready]
    sectors = np.unique(starts)
    members = [ready[starts == sector] for sector in sectors]
    pooled = tuple(_pooled([readings[probe] for probe in probes]) for probes in members)
    counted = symmetry.counting_rule is not None
    data = outcome.shot_data(() if counted else pooled, pooled if counted else (), "probes")
    raw = sector_statistics(data, symmetry, mitigate=False, use="probes")
    measured = sector_statistics(data, symmetry, mitigate=True, use="probes") if mitigate else raw

    ideal: np.ndarray | None = 1.0 * np.equal.outer(sectors, np.arange(len(symmetry.labels)))
    if not found.equivariant:
        rows = ideal_populations(_stored_segments(outcome), symmetry)
        shots = np.array([len(probe.packed) for probe in readings])
        ideal = (
            None
            if rows is None
            else np.array([np.average(rows[p], axis=0, weights=shots[p]) for p in members])
        )
    return ProbeStatistics(sectors, measured, raw, ideal)


def _pooled(probes: list[Readings]) -> Readings:
    axes, counts, packed = (
        np.concatenate([getattr(probe, name) for probe in probes]) for name in ("axes", "counts", "packed")
    )
    weights = probes[0].weights
    return Readings(
        axes, counts, packed, probes[0].random, None if weights is None else np.tile(weights, len(probes))
    )


def _stored_segments(outcome: Outcome) -> list[Segment]:
    """The probes as they were run, rather than as the seed would draw them again."""
    tasks = {task.name: task for task in outcome.plan.tasks}
    segments = []
    for number, steps in enumerate(outcome.design.rows["probes"]):
        task = tasks[f"probes-{number}"]
        segments.append(
            Segment(
                np.array(steps),
                task.circuit,
                task.values,
                task.preparation,
                task.preparation_values,
                task.measured,
                task.physical,
            )
        )
    return segments
