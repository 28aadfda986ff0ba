"""Place the ansatz as an experiment would, and plan the layers for the qubits and couplers that it uses."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from qiskit import QuantumCircuit, transpile

from qiskit_symorg.backends.chip import STANDARD_GATES, Chip, active_qubits, placed_operations
from qiskit_symorg.backends.load import aer_noise, compilation_target
from qiskit_symorg.backends.schedule import Timing
from qiskit_symorg.circuits.segment import Segment, by_ansatz
from qiskit_symorg.circuits.trajectory import Trajectory
from qiskit_symorg.compiling.compiled import CompiledPlan
from qiskit_symorg.compiling.execution import Execution
from qiskit_symorg.compiling.routing import interactions, route_from
from qiskit_symorg.core.errors import InputError
from qiskit_symorg.core.plan import Plan, Task
from qiskit_symorg.core.seeds import stream
from qiskit_symorg.estimation.readout import calibration_task
from qiskit_symorg.experiments.locate.layers import ROUNDS, ROWS, Layers, blocks_by_pair, disjoint_layers
from qiskit_symorg.jobs.device import Device
from qiskit_symorg.symmetries.base import Symmetry
from qiskit_symorg.symmetries.breaking_probes import ChargeProbe, breaking_probes

_NO_PULSE = ("rz", "p", "u1", "barrier", "delay")


@dataclass(frozen=True)
class Survey:
    """What a run keeps beside its plan. The wires of its tasks are positions in `qubits`.

    Attributes:
        start: The device qubit where each wire of the ansatz starts.
        qubits: The device qubits that the ansatz uses.
        roles: For each of those, the logical qubit whose part of the generators it is probed with.
        layers: The pairs of wires in each layer of couplers.
        gates: The native two-qubit gates that the ansatz has on each of those pairs.
        loads: For each task, and for "ansatz": each wire's pulses, seconds and two-qubit gates.
    """

    start: list[int]
    qubits: list[int]
    roles: list[int]
    layers: list[list[Any]]
    gates: list[list[int]]
    loads: dict[str, Any]

    @property
    def places(self) -> list[tuple[int, ...]]:
        """The device's couplers, then its qubits, in the order of every array of results."""
        couplers = [(self.qubits[a], self.qubits[b]) for layer in self.layers for a, b in layer]
        return [*couplers, *((qubit,) for qubit in self.qubits)]


def charge_probes(symmetry: Symmetry) -> list[ChargeProbe]:
    """Those of the group's `breaking`, which must all be of generators."""
    probes = breaking_probes(symmetry) or []
    charges = [probe for probe in probes if isinstance(probe, ChargeProbe)]
    if not charges or len(charges) < len(probes):
        raise InputError(
            f"The breaking of {symmetry!r} cannot be split among pairs of qubits. That takes generators "
            "which can be read qubit by qubit, as for U1, SU2, Parity and SpinFlip. Give such a group, or "
            "such a factor of yours."
        )
    return charges


def deepest(trajectory: Trajectory) -> list[Segment]:
    """The segments of the ansatz with the most gates."""
    return max(by_ansatz(trajectory.segments), key=lambda sharing: len(sharing[0].ansatz))


def in_small_gates(circuit: QuantumCircuit) -> QuantumCircuit:
    gates = [*STANDARD_GATES, "delay"]
    return transpile(circuit, basis_gates=gates, optimization_level=0, qubits_initially_zero=False)


def plan_survey(
    trajectory: Trajectory, symmetry: Symmetry, shots: int, device: Device, execution: Execution, seed: int
) -> tuple[Plan, CompiledPlan, Survey]:
    """The layers, each with `shots` over all the probes, and a readout calibration of as many."""
    probes, segments = charge_probes(symmetry), deepest(trajectory)
    start, qubits, routed = _placed(trajectory, device, execution)
    execution, target = replace(execution, initial_layout=None), compilation_target(device.backend)
    noise = aer_noise(device.backend) or aer_noise(device.stand_in.backend)
    timing = noise.channels.timing if noise else None

    # A qubit that routing only borrows stands in for any logical one.
    roles = [start.index(qubit) if qubit in start[: symmetry.num_qubits] else 0 for qubit in qubits]
    rng, blocks = stream(seed, "locate"), blocks_by_pair(routed)
    steps = np.concatenate([segment.weights for segment in segments])
    rows = steps[np.resize(rng.permutation(len(steps)), ROUNDS).repeat(ROWS // ROUNDS)]
    angles = {own.name: column for own, column in zip(segments[0].ansatz.parameters, rows.T, strict=True)}
    each, layers = max(shots // (ROWS * len(probes)), 1), disjoint_layers(list(blocks))
    makers = [
        Layers(
            replace(probe, axes=probe.axes[roles]),
            None if probe.weights is None else probe.weights[roles],
            tuple(qubits),
            angles,
            each,
            rng,
        )
        for probe in probes
    ]

    tasks = [
        maker.of_couplers(f"couplers-{number}-{depth}", {pair: blocks[pair] for pair in layer})
        for number, maker in enumerate(makers)
        for depth, layer in enumerate(layers)
    ]
    tasks += [maker.of_pulses(f"pulses-{number}") for number, maker in enumerate(makers)]
    whole = Task("ansatz", routed, np.zeros((1, routed.num_parameters)), 1, physical=tuple(qubits))
    compiled = device.compile(Plan((whole, *tasks)), execution)
    loads = {name: _load(own.body, qubits, timing) for name, own in compiled.tasks.items()}
    counts = Counter(tuple(sorted(at)) for _, at in interactions(compiled.tasks["ansatz"].circuit))
    if seconds := max(loads[task.name][:, 1].max() for task in tasks):
        tasks += [maker.of_waits(f"waits-{number}", seconds, target) for number, maker in enumerate(makers)]

    plan = Plan((*tasks, calibration_task(len(qubits), each * ROWS * len(probes))))
    compiled = device.compile(plan, execution, compiled)
    loads |= {
        name: _load(own.body, qubits, timing) for name, own in compiled.tasks.items() if name not in loads
    }
    gates = [[counts[qubits[a], qubits[b]] for a, b in layer] for layer in layers]
    return plan, compiled, Survey(start, qubits, roles, layers, gates, loads)


def _placed(
    trajectory: Trajectory, device: Device, execution: Execution
) -> tuple[list[int], list[int], QuantumCircuit]:
    """Where the ansatz starts, the qubits that it uses, and its own gates on those, with any swaps."""
    segment = deepest(trajectory)[0]
    plan = Plan((trajectory.segments[0].task("first", 1), segment.task("deepest", 1)))
    own = device.compile(plan, execution).tasks["deepest"]
    chip, width = Chip.from_target(compilation_target(device.backend)), own.circuit.num_qubits
    wide = route_from(in_small_gates(segment.ansatz), own.start, chip, width, active_qubits(own.circuit))
    qubits = sorted(active_qubits(wide.circuit).union(own.start))
    routed = QuantumCircuit(len(qubits))
    for item, (_, at) in zip(wide.circuit.data, placed_operations(wide.circuit), strict=True):
        routed.append(item.operation, [qubits.index(qubit) for qubit in at])
    return list(own.start), qubits, routed


def _load(circuit: QuantumCircuit, qubits: list[int], timing: Timing | None) -> np.ndarray:
    """(qubits, 3): pulses, seconds from the first gate to the end with all run late, and two-qubit gates."""
    pulses, clocks, joint = ([0.0] * circuit.num_qubits for _ in range(3))
    for item, (name, at) in zip(circuit.data[::-1], placed_operations(circuit)[::-1], strict=True):
        begun = max(clocks[qubit] for qubit in at) + (timing.seconds(item, at) if timing else 0)
        for qubit in at:
            clocks[qubit] = begun
            (pulses if len(at) == 1 else joint)[qubit] += name not in _NO_PULSE
    return np.transpose([pulses, clocks, joint])[qubits]
