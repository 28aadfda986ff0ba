"""Compile each distinct circuit of a plan once, so that all of them end on the same qubits.

The first task's circuit chooses the layout. Every other circuit is routed backwards from where it must
end. Circuits are transpiled without their measurements, which keeps their final phases.
"""

from __future__ import annotations

import math
import numbers
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, cached_property

from qiskit import QuantumCircuit, transpile
from qiskit.circuit import CircuitInstruction, Delay
from qiskit.dagcircuit import DAGCircuit
from qiskit.providers import BackendV2
from qiskit.transpiler import (
    InstructionDurations,
    PassManager,
    PassManagerConfig,
    StagedPassManager,
    Target,
    TransformationPass,
    TranspilerError,
    generate_preset_pass_manager,
)
from qiskit.transpiler.passes import MinimumPoint, VF2PostLayout
from qiskit.transpiler.preset_passmanagers.plugin import PassManagerStagePluginManager
from qiskit.utils import apply_prefix

from qiskit_symorg.backends.chip import (
    ONE_QUBIT_GATES,
    STANDARD_GATES,
    WIDEST_DENSITY_MATRIX,
    Chip,
    active_qubits,
    check_instructions,
    first_unsupported,
    with_instructions,
)
from qiskit_symorg.backends.load import checked_backend, compilation_target, qubit_limit
from qiskit_symorg.compiling.compiled import (
    BASIS,
    CIRCUIT,
    PREPARATION,
    CompiledPlan,
    CompiledTask,
    numbered_parameters,
)
from qiskit_symorg.compiling.execution import Execution, checked_execution
from qiskit_symorg.compiling.folding import folded
from qiskit_symorg.compiling.layout import choose_layout
from qiskit_symorg.compiling.routing import (
    Placed,
    count_swaps,
    interactions,
    nearby_qubits,
    on_qubits,
    route_from,
    route_to,
)
from qiskit_symorg.compiling.shield import Shield
from qiskit_symorg.compiling.tiles import choose_places, moved, used_qubits
from qiskit_symorg.core.errors import InputError
from qiskit_symorg.core.fingerprint import digest, gate_labels, request_parts
from qiskit_symorg.core.plan import Plan, Task
from qiskit_symorg.core.record import Record

_MAX_SIMULATED_QUBIT = 10_000


def compile_plan(
    plan: Plan,
    backend: BackendV2,
    execution: Execution | None = None,
    *,
    reuse: CompiledPlan | None = None,
    confined: bool = True,
) -> CompiledPlan:
    """Compile `plan` for `backend`. The same arguments always give the same circuits.

    Args:
        reuse: An earlier result. Its circuits serve the tasks of the same names, and its readout
            qubits and its tiles serve all.
        confined: Whether a circuit that fits a density matrix is routed without borrowing qubits, each of
            which would make that matrix four times as large. A real device has no such need.
    """
    backend, execution = checked_backend(backend), checked_execution(execution)
    try:
        if reuse is None:
            tiles = _Compiler(plan, backend, execution, None, confined).compile_tiles()
        else:
            tiles = [
                _Compiler(plan, backend, execution, own, confined).compile_all() for own in reuse.each_tile
            ]
            if reuse.tiles and tiles[0].tasks.keys() - reuse.tasks.keys():
                _require_apart(tiles)
    except TranspilerError as error:
        raise InputError(f"The circuit cannot be compiled for {backend.name}: {error.message}") from error
    return CompiledPlan.side_by_side(tiles)


def _require_apart(tiles: Sequence[CompiledPlan]) -> None:
    qubits = [qubit for tile in tiles for qubit in used_qubits(tile)]
    if len(set(qubits)) < len(qubits):
        raise InputError(
            "A circuit of this round needs more qubits than the first round's, and would reach into another "
            "tile. Run without tiles."
        )


class _Compiler:
    def __init__(
        self, plan: Plan, backend: BackendV2, execution: Execution, reuse: CompiledPlan | None, confined: bool
    ) -> None:
        self.plan, self.backend, self.execution, self.confined = plan, backend, execution, confined
        self.earlier = reuse.tasks if reuse else {}
        self.readout_qubits = reuse.readout_qubits if reuse else ()
        self.limit = qubit_limit(backend)
        self.used: set[int] = set()
        self.swaps: dict[int, int] = {}
        self.ends: dict[tuple[int, tuple[int, ...]], tuple[int, ...]] = {}
        self.unrolled: dict[tuple[int, str], QuantumCircuit] = {}
        self.preparations: dict[tuple[str, tuple[int, ...]], QuantumCircuit] = {}
        self.circuits: dict[tuple[int, tuple[int, ...]], tuple[QuantumCircuit, tuple[int, ...]]] = {
            (id(task.circuit), task.wires): (known.circuit, known.start)
            for task in plan.tasks
            if (known := self.earlier.get(task.name)) and not task.folded
        }
        self.folds: dict[int, QuantumCircuit] = {}
        self.tasks: dict[tuple[int, int, bool], CompiledTask] = {}

    def compile_all(self) -> CompiledPlan:
        tasks = {task.name: self.compile(task) for task in self.plan.tasks}
        return CompiledPlan(self.readout_qubits, tasks)

    def compile_tiles(self) -> list[CompiledPlan]:
        """Every tile has the gates of the first, so that only the qubits tell them apart."""
        first = self.compile_all()
        if self.execution.tiles is None:
            return [first]
        _, *places = choose_places(self.plan, first, self.backend, self.execution.tiles)
        return [first, *(moved(first, place, self._adapt) for place in places)]

    def _adapt(self, circuit: QuantumCircuit) -> QuantumCircuit:
        """Some couplers work in one direction only, which differs from place to place."""
        if not self._is_native(circuit):
            folds = any(task.folded for task in self.plan.tasks)
            self._check(circuit := self._translate(circuit) if folds else self._finish(circuit))
        return circuit

    def compile(self, task: Task) -> CompiledTask:
        rotated = task.bases is not None or task.twirl_readout
        if known := self.earlier.get(task.name):
            if rotated == (known.rotation is not None):
                return known
            return replace(known, rotation=self.rotation if rotated else None)
        if self.limit is not None and task.circuit.num_qubits > self.limit:
            raise InputError(
                f"The measurement needs {task.circuit.num_qubits} qubits, but {self.backend.name} has "
                f"{self.limit}. Use a larger backend."
            )
        key = (id(task.circuit), task.wires)
        if key not in self.circuits:
            placed = self._place(task)
            self._check(placed.circuit)
            self.readout_qubits = tuple(placed.end[wire] for wire in task.wires)
            self.ends.setdefault((task.circuit.num_qubits, task.wires), placed.end)
            self.used |= active_qubits(placed.circuit) | placed.spare
            self.circuits[key] = placed.circuit, placed.start
        circuit, start = self.circuits[key]
        preparation = None if task.preparation is None else self._prepare(task.preparation, start)
        rotation = self.rotation if rotated else None
        swaps = self.swaps.get(id(circuit), 0) + self.swaps.get(id(preparation), 0)
        if task.folded:
            circuit = self._fold(circuit)
            preparation = None if preparation is None else self._fold(preparation)
        compiled = CompiledTask(circuit, preparation, start, self.readout_qubits, rotation, swaps)
        return self.tasks.setdefault((id(circuit), id(preparation), rotated), compiled)

    @cached_property
    def target(self) -> Target:
        return compilation_target(self.backend)

    @cached_property
    def chip(self) -> Chip | None:
        return Chip.from_target(self.target)

    @cached_property
    def shield(self) -> Shield:
        return Shield(self.backend, self.target if self.chip else None)

    def _fold(self, compiled: QuantumCircuit) -> QuantumCircuit:
        if id(compiled) not in self.folds:
            circuit = folded(compiled, self.shield.channels.spoken_of(compiled))
            self.folds[id(compiled)] = circuit if self._is_native(circuit) else self._translate(circuit)
        return self.folds[id(compiled)]

    def _translate(self, circuit: QuantumCircuit) -> QuantumCircuit:
        """To the backend's gates. Nothing is optimised, since folds would cancel."""
        return _without_phase(self.shield.around(_last_stages(self.target, 0).run, circuit))

    def _is_native(self, circuit: QuantumCircuit) -> bool:
        return first_unsupported(self.shield.hide(circuit)[0], self.target) is None

    def _check(self, circuit: QuantumCircuit) -> None:
        check_instructions(self.shield.hide(circuit)[0], self.target, self.backend)

    def _renamed(self, circuit: QuantumCircuit, source: str) -> QuantumCircuit:
        circuit = self.shield.without_idle_resets(self.shield.without_traces(circuit))
        return _without_phase(circuit.assign_parameters(numbered_parameters(source, circuit.num_parameters)))

    def _width(self, qubits: Sequence[int]) -> int:
        return self.limit if self.chip and self.limit else max(qubits) + 1

    def _place(self, task: Task) -> Placed:
        if task.physical is not None and (placed := self._as_given(task, task.physical)):
            return placed
        circuit = self._unroll(task.circuit, CIRCUIT)
        if self.readout_qubits:
            pinned = dict(zip(task.wires, self.readout_qubits, strict=True))
            free = iter(nearby_qubits(self.chip, self.readout_qubits, circuit.num_qubits - len(pinned)))
            # Wires that are not read end as in an earlier circuit of this shape, where they are neighbours.
            end = self.ends.get((circuit.num_qubits, task.wires)) or [
                pinned[wire] if wire in pinned else next(free) for wire in range(circuit.num_qubits)
            ]
            placed = route_to(circuit, end, self.chip, self._width(end), self.used)
        elif isinstance(self.execution.pass_manager, StagedPassManager):
            return _run_whole(self.execution.pass_manager, self._renamed(task.circuit, CIRCUIT))
        elif self.execution.initial_layout is None and self.chip is not None:
            before = [] if task.preparation is None else self._pairs(task.preparation, PREPARATION)
            confined = self.confined and circuit.num_qubits <= WIDEST_DENSITY_MATRIX
            placed = choose_layout(circuit, task.wires, before, self._all_pairs(task), self.chip, confined)
        else:
            start = self._checked_layout(circuit.num_qubits)
            placed = route_from(circuit, start, self.chip, self._width(start))
        return replace(placed, circuit=self._finish_routed(placed, circuit))

    def _finish_routed(self, placed: Placed, logical: QuantumCircuit) -> QuantumCircuit:
        """`_finish`, and note the swaps first, as translating hides them."""
        circuit = self._finish(placed.circuit)
        self.swaps[id(circuit)] = count_swaps(placed.circuit) - count_swaps(logical)
        return circuit

    def _as_given(self, task: Task, physical: tuple[int, ...]) -> Placed | None:
        """A routed circuit on its own qubits; None if they cannot serve, as on another device."""
        if self.readout_qubits and self.readout_qubits != tuple(physical[wire] for wire in task.wires):
            return None
        if not self.readout_qubits and self.execution.initial_layout is not None:
            raise InputError(
                "initial_layout was given for a circuit that is already transpiled, and has its own "
                "layout. Leave it out, or give the circuit as it was before transpiling."
            )
        if self.limit is not None and max(physical) >= self.limit:
            return None
        pairs = {(physical[a], physical[b]) for _, (a, b) in interactions(task.circuit)}
        couplers = self.target.qargs if self.chip is not None else pairs
        if not all((a, b) in couplers or (b, a) in couplers for a, b in pairs):
            return None
        circuit = on_qubits(self._renamed(task.circuit, CIRCUIT), physical, self._width(physical))
        if not self._is_native(circuit):
            circuit = self._finish(self.shield.around(_in_standard_gates, circuit))
        return Placed(circuit, physical, physical)

    def _checked_layout(self, num_qubits: int) -> Sequence[int]:
        layout = self.execution.initial_layout
        if layout is None:
            return range(num_qubits)
        if len(layout) != num_qubits:
            raise InputError(
                f"initial_layout names {len(layout)} qubits, but the measurement uses {num_qubits}. "
                "Give one for each (two copies take twice the symmetry's qubits)."
            )
        if max(layout) >= (limit := self.limit or _MAX_SIMULATED_QUBIT):
            raise InputError(
                f"initial_layout names qubit {max(layout)}, but {self.backend.name} has qubits 0 to "
                f"{limit - 1}. Choose among those."
            )
        if self.chip is not None and (dead := [qubit for qubit in layout if qubit not in self.chip.readout]):
            raise InputError(
                f"initial_layout names qubits {dead}, which the calibration of {self.backend.name} shows "
                "to be out of service. Choose others, or give no layout."
            )
        return layout

    def _pairs(self, circuit: QuantumCircuit, source: str) -> list[tuple[int, ...]]:
        return [pair for _, pair in interactions(self._unroll(circuit, source))]

    def _all_pairs(self, first: Task) -> Iterator[tuple[int, ...]]:
        for task in self.plan.tasks:
            for circuit, source in ((task.circuit, CIRCUIT), (task.preparation, PREPARATION)):
                if circuit is not None and circuit.num_qubits <= first.circuit.num_qubits:
                    yield from self._pairs(circuit, source)

    def _prepare(self, preparation: QuantumCircuit, end: tuple[int, ...]) -> QuantumCircuit:
        """Equal ones are compiled once, such as an encoder and probes that both turn each qubit."""
        logical = self._unroll(preparation, PREPARATION)
        key = (digest([request_parts(Record("", {}, {"circuit": logical})), gate_labels(logical)]), end)
        if key not in self.preparations:
            routed = route_to(logical, end, self.chip, self._width(end), self.used)
            circuit = self._finish_routed(routed, logical)
            self._check(circuit)
            self.preparations[key] = circuit
        return self.preparations[key]

    @cached_property
    def rotation(self) -> QuantumCircuit:
        """rz-sx-rz-sx, in other gates only where the backend lacks these."""
        circuit = QuantumCircuit(1)
        for angle in numbered_parameters(BASIS, 2):
            circuit.rz(angle, 0)
            circuit.sx(0)
        gates = ONE_QUBIT_GATES.intersection(self.target.operation_names)
        if gates >= {"rz", "sx"}:
            return circuit
        return _without_phase(transpile(circuit, basis_gates=sorted(gates), optimization_level=0))

    def _unroll(self, circuit: QuantumCircuit, source: str) -> QuantumCircuit:
        """The circuit in standard gates on one or two qubits."""
        key = (id(circuit), source)
        if key not in self.unrolled:
            self.unrolled[key] = self.shield.around(_in_standard_gates, self._renamed(circuit, source))
        return self.unrolled[key]

    def _finish(self, circuit: QuantumCircuit) -> QuantumCircuit:
        """Translate and optimise a routed circuit, leaving every wire where it is."""
        own = self.execution.pass_manager
        if isinstance(own, StagedPassManager):
            return _without_phase(_after_routing(own).run(circuit))
        if self.finisher is not None:
            circuit = self.shield.around(self.finisher.run, _with_aligned_delays(circuit, self.target))
        return _without_phase(circuit if own is None else own.run(circuit))

    @cached_property
    def finisher(self) -> PassManager | None:
        if self.chip is None and STANDARD_GATES.keys() <= set(self.target.operation_names):
            return None  # a simulator without gate noise, which gains nothing from optimising
        return _last_stages(self.target, self.execution.optimization_level)


def _last_stages(target: Target, level: int) -> PassManager:
    """Those of Qiskit's preset. Building its earlier stages too would take longer than running these."""
    config = PassManagerConfig(
        target=target,
        basis_gates=list(target.operation_names),
        coupling_map=target.build_coupling_map(),
        instruction_durations=InstructionDurations(),  # the target has them
        timing_constraints=target.timing_constraints(),
        approximation_degree=1.0,
        seed_transpiler=0,
        qubits_initially_zero=False,
    )
    plugins, names = PassManagerStagePluginManager(), ("translation", "optimization", "scheduling")
    stages = {name: plugins.get_passmanager_stage(name, "default", config, level) for name in names}
    return _after_routing(StagedPassManager(names, **stages))


def _with_aligned_delays(circuit: QuantumCircuit, target: Target) -> QuantumCircuit:
    """Each delay to the nearest time at which the device can start a pulse or a readout: nanoseconds."""
    grid = math.lcm(target.pulse_alignment, target.acquire_alignment)
    if grid == 1 or target.dt is None or "delay" not in circuit.count_ops():
        return circuit

    def aligned(item: CircuitInstruction) -> CircuitInstruction:
        if item.name != "delay" or not isinstance(length := item.params[0], numbers.Real):
            return item
        unit = item.operation.unit
        samples = float(length) if unit == "dt" else apply_prefix(float(length), unit) / target.dt
        return item.replace(operation=Delay(grid * round(samples / grid)))

    return with_instructions(circuit, map(aligned, circuit.data))


def _in_standard_gates(circuit: QuantumCircuit) -> QuantumCircuit:
    if circuit.count_ops().keys() <= {*STANDARD_GATES, "barrier", "delay"}:
        return circuit
    return _unroller().run(circuit)


@cache
def _unroller() -> PassManager:
    """Built on first use: Qiskit loads its plugins for it, and with them IBM's client."""
    gates = [*STANDARD_GATES, "delay", "reset"]
    return generate_preset_pass_manager(0, basis_gates=gates, qubits_initially_zero=False)


def _after_routing(manager: StagedPassManager) -> PassManager:
    """The stages that follow routing, without the search that would move the circuit again."""
    stages = list(manager.expanded_stages)
    first = stages.index("post_routing") + 1 if "post_routing" in stages else 0
    kept = PassManager()
    for stage in filter(None, (getattr(manager, name) for name in stages[first:])):
        for task in stage.to_flow_controller().tasks:
            if isinstance(task, MinimumPoint):
                kept.append(_ConstantAngles())
            if not isinstance(task, VF2PostLayout):
                kept.append(task)
    return kept


class _ConstantAngles(TransformationPass):
    """Writes a − a as a number. Level 3 copies the circuit as it goes, and fails on such an angle."""

    def run(self, dag: DAGCircuit) -> DAGCircuit:
        for node in dag.op_nodes():
            if node.is_standard_gate() and node.is_parameterized():
                angles = list(node.params)
                for place, angle in enumerate(angles):
                    with suppress(TypeError):
                        angles[place] = float(angle)
                dag.substitute_node(node, node.op.base_class(*angles, label=node.label))
        return dag


def _run_whole(manager: StagedPassManager, circuit: QuantumCircuit) -> Placed:
    """Let the user's pass manager choose the layout."""
    if any(item.operation.num_qubits > 2 for item in circuit.data):
        circuit = _in_standard_gates(circuit)  # it would take idle wires for clean ancillas
    compiled = _without_phase(manager.run(circuit))
    if compiled.layout is None:
        return Placed(compiled, tuple(range(circuit.num_qubits)), tuple(range(circuit.num_qubits)))
    start, end = compiled.layout.initial_index_layout(True), compiled.layout.final_index_layout()
    return Placed(
        on_qubits(compiled, range(compiled.num_qubits), compiled.num_qubits), tuple(start), tuple(end)
    )


def _without_phase(circuit: QuantumCircuit) -> QuantumCircuit:
    circuit.global_phase = 0
    return circuit
