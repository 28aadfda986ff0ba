"""Simulate a plan here: each distinct state once, and all of its bases drawn from that."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Literal, NamedTuple

import numpy as np
from qiskit.providers import BackendV2

from qiskit_symorg.backends.chip import WIDEST_STATE_VECTOR, Qubits, active_qubits
from qiskit_symorg.backends.load import AerNoise, aer_noise
from qiskit_symorg.circuits.angles import Angles
from qiskit_symorg.compiling.compiled import CompiledPlan
from qiskit_symorg.compiling.execution import Execution, checked_execution
from qiskit_symorg.compiling.sampler_options import option
from qiskit_symorg.core.errors import InputError, require_memory
from qiskit_symorg.core.plan import Plan, Shots, Task
from qiskit_symorg.core.seeds import stream
from qiskit_symorg.core.workers import fixed_rounding, spread
from qiskit_symorg.simulation.shots.detectors import Detector, build_detectors
from qiskit_symorg.simulation.shots.foreign import sample_on, sample_on_aer
from qiskit_symorg.simulation.shots.joint_readout import JointReader, variants_differ
from qiskit_symorg.simulation.shots.methods import ALWAYS_DENSE, PREDICT_INSTEAD, Method, choose_method
from qiskit_symorg.simulation.shots.options import body_operations, option_notes, scheduled_body
from qiskit_symorg.simulation.shots.program import (
    Part,
    distinct_rows,
    split,
    split_by_qubit,
    unknown_instruction,
)
from qiskit_symorg.simulation.shots.sampling import Bits, Settings

_BATCH_WORK = 1e8
"""In the units of `Method.work`: about a tenth of a second, which is worth sending to a worker."""
_GATES_A_BATCH_WORK = 30
"""A batch prepares each gate's matrices anew. With more gates it grows, to keep that near a tenth of it."""
_WORTH_RECONSIDERING = 3e9
"""A few seconds. Weighing the light cone of each qubit against the whole takes about one."""
_AER_CIRCUIT_WORK = 3e6
"""Binding a circuit and handing it to Aer takes a few milliseconds."""


class Route(NamedTuple):
    """Who samples a plan: the fast simulation, Aer, or a backend that is not known to run on Aer.

    Attributes:
        notes: Why Aer does, which parts of the noise model touch no gate, and which options are left out.
        doubt: What rules out the fast simulation, if anything does.
    """

    simulator: Literal["fast", "aer", "backend"]
    notes: tuple[str, ...] = ()
    doubt: str | None = None


@dataclass(frozen=True, eq=False)
class _Batch:
    """Some states of one circuit, and what each task measures on them: all that a worker needs."""

    methods: list[Method]
    angles: np.ndarray
    requests: list[Settings]
    readout_qubits: Qubits
    seed: tuple[int, str, int]
    reader: JointReader | None


_Parts = dict[tuple[int, int, bool], tuple[list[Part], Angles]]
"""What `split` gave for each compiled circuit, preparation and twirl."""
_Places = list[tuple[str, np.ndarray]]
"""For each request of a batch, its task and the rows that it fills."""


def choose_route(
    compiled: CompiledPlan, backend: BackendV2, execution: Execution | None = None, tasks: Sequence[Task] = ()
) -> Route:
    """The fast simulation where it is known to give Aer's distribution. Refuses noise that misses.

    `tasks` tell whether any gates are twirled.
    """
    return _route(compiled, aer_noise(backend), checked_execution(execution), tasks)


def _route(
    compiled: CompiledPlan, noise: AerNoise | None, execution: Execution, tasks: Sequence[Task]
) -> Route:
    if noise is None:
        return Route("backend", tuple(option_notes(None, execution)))
    circuits = [own.distinct_gates for own in dict.fromkeys(compiled.tasks.values())]
    notes = noise.channels.untouched(circuits) + option_notes(noise.channels, execution)
    if execution.simulator == "aer":
        return Route("aer", tuple(notes))
    unknown = next(filter(None, map(unknown_instruction, circuits)), None)
    unusual = unknown and f"they hold a gate that is too wide or unusual ({unknown})"
    twirled = any(_twirls(task, execution) for task in tasks)
    if doubt := noise.doubt or noise.channels.doubt(circuits, twirled) or unusual:
        return Route("aer", (f"Aer sampled the full circuits itself, since {doubt}.", *notes), doubt)
    return Route("fast", tuple(notes))


def simulate(
    plan: Plan,
    compiled: CompiledPlan,
    backend: BackendV2,
    execution: Execution | None,
    seed: int,
    passes: slice = slice(None),
) -> dict[str, Shots]:
    """The shots of each task, with the distribution that the backend gives the full circuits.

    A backend that is not Aer may drift. It runs in order of time, and can be asked for some `passes` alone.
    """
    execution, noise = checked_execution(execution), aer_noise(backend)
    _check_size(plan)
    if noise is None:
        twirls = [_twirls(task, execution) for task in plan.tasks]
        sampled = sample_on(backend, plan, compiled, twirls, seed, passes)
        return {plan.tasks[index].name: shots for index, shots in sampled.items()}
    if _route(compiled, noise, execution, plan.tasks).simulator == "aer":
        flip = _twirls_readout(execution)
        packed = {}
        for task in plan.tasks:
            own = compiled.tasks[task.name]
            # Scheduled first, so that the frames of twirling enclose a gate and not the wait before it.
            own = replace(own, circuit=scheduled_body(own, noise.channels, execution), preparation=None)
            packed[task.name] = sample_on_aer(noise, task, own, _twirls(task, execution), flip, seed)
    else:
        batches, places = _batches(plan, compiled, noise, execution, seed)
        width = (plan.num_bits + 7) // 8
        packed = {
            task.name: np.empty((task.rows, task.settings * task.shots, width), np.uint8)
            for task in plan.tasks
        }
        for filled, results in zip(places, spread(_run, batches, execution.pool, "Simulating"), strict=True):
            for (name, rows), result in zip(filled, results, strict=True):
                packed[name][rows] = result.reshape(len(rows), -1, width)
    return {
        task.name: Shots(
            np.full((task.rows, task.settings), task.shots),
            packed[task.name].reshape(task.executions, packed[task.name].shape[-1]),
            plan.num_bits,
        )
        for task in plan.tasks
    }


def checked_work(
    plan: Plan, compiled: CompiledPlan, backend: BackendV2, execution: Execution | None = None
) -> float:
    """Very roughly the nanoseconds of one core that a plan takes.

    Refuses a plan that will not fit, or whose noise would not apply. `simulate` does so too.
    """
    _check_size(plan)
    noise, execution, work = aer_noise(backend), checked_execution(execution), 0.0
    by_aer = _route(compiled, noise, execution, plan.tasks).simulator == "aer"
    parts: _Parts = {}
    for tasks in _by_circuit(plan, compiled, Execution()):
        own = compiled.tasks[tasks[0].name]
        if not (own.two_qubit_gates or by_aer):
            continue
        width, pure = len(active_qubits(own.distinct_gates)), noise and not noise.channels.has_gate_noise
        if by_aer:
            # Aer takes a density matrix, or one state vector a shot, or past those a matrix-product state.
            entries = 2.0 ** min(width, 16) * (1 if pure else min(2.0**width, tasks[0].shots))
            circuits = sum(task.rows * task.settings for task in tasks)
            work += circuits * (_AER_CIRCUIT_WORK + len(own.body) * entries)
            continue
        entries = 2.0**width if pure else 4.0 ** min(width, 16) / 8
        dense = sum(task.rows for task in tasks) * len(own.body) * entries
        # Choosing the methods would take a small circuit a good part of the time of running them.
        if noise and (width > ALWAYS_DENSE or dense > _WORTH_RECONSIDERING):
            work += _work(_methods(tasks, compiled, noise, execution, parts, along_z=True)[0], tasks)
        else:
            work += dense
    if noise and (minutes := work / 6e10) > 2:
        warnings.warn(
            f"This simulation may take around {minutes:,.0f} minutes on one core. Gate noise is quick on up "
            f"to {ALWAYS_DENSE} qubits or a few layers, and readout error alone at any width. "
            + PREDICT_INSTEAD,
            stacklevel=2,
        )
    return work


def _work(methods: list[Method], tasks: list[Task]) -> float:
    return sum(method.work(task.settings, task.shots) * task.rows for method in methods for task in tasks)


def simulates_quickly(num_qubits: int, backend: BackendV2) -> bool:
    """Say whether hundreds of entangled states of this width take seconds on a simulated backend."""
    noise = aer_noise(backend)
    pure = noise and not noise.channels.has_gate_noise
    return num_qubits <= (WIDEST_STATE_VECTOR if pure else ALWAYS_DENSE)


def _check_size(plan: Plan) -> None:
    widest_row = max(task.settings * task.shots for task in plan.tasks)
    require_memory(
        plan.executions * ((plan.num_bits + 7) // 8) + widest_row * (3 * plan.num_bits + 16),
        f"Simulating {plan.executions:,} shots",
        "Ask for fewer shots or steps.",
    )


def _twirls_readout(execution: Execution) -> bool:
    return bool(option(execution, "twirling", "enable_measure"))


def _twirls(task: Task, execution: Execution) -> bool:
    return task.twirl or bool(option(execution, "twirling", "enable_gates"))


def _by_circuit(plan: Plan, compiled: CompiledPlan, execution: Execution) -> list[list[Task]]:
    groups: dict[tuple[int, int, int, bool], list[Task]] = {}
    for task in plan.tasks:
        own = compiled.tasks[task.name]
        key = (id(own.circuit), id(own.preparation), id(task.preparation), _twirls(task, execution))
        if task.executions:
            groups.setdefault(key, []).append(task)
    return list(groups.values())


def _methods(
    tasks: list[Task],
    compiled: CompiledPlan,
    noise: AerNoise,
    execution: Execution,
    known: _Parts,
    along_z: bool,
    by_shot: bool = False,
) -> tuple[list[Method], Angles]:
    """`along_z`: whether the detectors are. `by_shot`: whether each shot has detectors of its own."""
    own = compiled.tasks[tasks[0].name]
    twirl = _twirls(tasks[0], execution)
    operations = cache(partial(body_operations, own, noise.channels, execution, twirl))
    along_z = along_z and not by_shot and all(task.bases is None for task in tasks)
    z_shots = max(task.shots for task in tasks) if along_z else None
    states = max(task.rows for task in tasks)
    shots = sum(task.executions for task in tasks) // states
    any_bond = noise.sampler.options.get("method") == "matrix_product_state"
    one_basis = not by_shot and all(
        task.bases is None or (task.settings == 1 and (task.bases == task.bases[0]).all()) for task in tasks
    )
    choose = partial(choose_method, shots=shots, any_bond=any_bond, states=states, one_basis=one_basis)

    def together() -> tuple[list[Method], Angles]:
        if (key := (id(own.circuit), id(own.preparation), twirl)) not in known:
            known[key] = split(operations(), compiled.readout_qubits, own.body.parameters)
        parts, angles = known[key]
        return [choose(part, z_shots=z_shots) for part in parts], angles

    def apart() -> tuple[list[Method], Angles]:
        parts, angles = split_by_qubit(operations(), compiled.readout_qubits, own.body.parameters)
        each = zip(parts, compiled.readout_qubits, strict=True)
        return [replace(choose(part, z_shots=None), reads=(qubit,)) for part, qubit in each], angles

    if not all(task.marginals for task in tasks):
        return together()
    try:
        whole = together()
    except InputError:
        return apart()
    if _work(whole[0], tasks) < _WORTH_RECONSIDERING:
        return whole
    return min(whole, apart(), key=lambda found: _work(found[0], tasks))


def _batches(
    plan: Plan, compiled: CompiledPlan, noise: AerNoise, execution: Execution, seed: int
) -> tuple[list[_Batch], list[_Places]]:
    """Batches depend on the plan alone, and each has its own random stream, so workers change nothing."""
    qubits, twirl_readout = compiled.readout_qubits, _twirls_readout(execution)
    joint = noise.channels.joint_readout
    reader = JointReader(joint, twirl_readout) if joint else None
    known: dict[tuple[bytes, bool, bool], dict[int, Detector]] = {}

    def detectors(task: Task) -> dict[int, Detector]:
        key = task.used_axes.tobytes(), task.bases is None, task.twirl_readout
        if key not in known:
            rotation = compiled.tasks[task.name].rotation
            known[key] = build_detectors(qubits, rotation, task, noise.channels, twirl_readout)
        return known[key]

    batches, places = [], []
    parts: _Parts = {}
    for tasks in _by_circuit(plan, compiled, execution):
        along_z = all(detector.along_z for task in tasks for detector in detectors(task).values())
        by_shot = bool(reader) and any(variants_differ(detectors(task)) for task in tasks)
        methods, angles = _methods(tasks, compiled, noise, execution, parts, along_z, by_shot)
        shared = compiled.tasks[tasks[0].name]
        values = np.concatenate([shared.body_values(task) for task in tasks])
        firsts, states = distinct_rows(values)
        # States with the same weights share most of their matrices, so they go side by side.
        order = distinct_rows(values[firsts, : shared.circuit.num_parameters])[1].argsort(kind="stable")
        values, states = values[firsts[order]], order.argsort()[states]
        states_of = np.split(states, np.cumsum([task.rows for task in tasks[:-1]], dtype=int))
        work = _BATCH_WORK * max(1, sum(len(method.part.groups) for method in methods) / _GATES_A_BATCH_WORK)
        size = max(1, int(work * len(values) / _work(methods, tasks)))
        for start in range(0, len(values), size):
            requests, own_places = [], []
            for task, own in zip(tasks, states_of, strict=True):
                rows = np.flatnonzero((own >= start) & (own < start + size))
                rows = rows[own[rows].argsort(kind="stable")]
                if len(rows):
                    requests.append(_settings(task, rows, own[rows] - start, qubits, detectors(task)))
                    own_places.append((task.name, rows))
            stream_name = (seed, tasks[0].name, start)
            batches.append(
                _Batch(methods, angles(values[start : start + size]), requests, qubits, stream_name, reader)
            )
            places.append(own_places)
    return batches, places


def _settings(
    task: Task, rows: np.ndarray, states: np.ndarray, qubits: Qubits, detectors: dict[int, Detector]
) -> Settings:
    if task.bases is None:
        axes = dict.fromkeys(qubits, np.zeros(len(rows), dtype=np.uint8))
    else:
        axes = dict(zip(qubits, task.bases[rows].reshape(-1, len(qubits)).T, strict=True))
    return Settings(np.repeat(states, task.settings), axes, detectors, task.shots)


@fixed_rounding()
def _run(batch: _Batch) -> list[np.ndarray]:
    """The (shots, bytes) outcomes of each request."""
    rng = stream(*batch.seed)
    qubits, reader = list(batch.readout_qubits), batch.reader
    drawn = [reader.draw(own, rng) for own in batch.requests] if reader else []
    requests = [settings for settings, _ in drawn] or batch.requests
    outcomes: list[Bits] = [{} for _ in requests]
    for method in batch.methods:
        for own, bits in zip(outcomes, method.sample(batch.angles, requests, rng), strict=True):
            own.update(bits)
    if reader:
        outcomes = [
            reader.read(own, qubits, flips, rng) for own, (_, flips) in zip(outcomes, drawn, strict=True)
        ]
    return [_packed(own, qubits) for own in outcomes]


def _packed(bits: Bits, qubits: list[int]) -> np.ndarray:
    planes = np.zeros(((len(qubits) + 7) // 8, bits[qubits[0]].size), np.uint8)
    for bit, qubit in enumerate(qubits):
        planes[bit // 8] |= bits[qubit].ravel().view(np.uint8) * np.uint8(1 << bit % 8)
    return planes.T
