"""The size of each compiled task: gates, instructions, device time and bytes on the wire."""

import math
from collections import Counter
from dataclasses import dataclass
from typing import Any

from qiskit import QuantumCircuit
from qiskit.exceptions import QiskitError
from qiskit.providers import BackendV2

from qiskit_symorg.backends.chip import placed_operations
from qiskit_symorg.compiling.compiled import CompiledPlan
from qiskit_symorg.compiling.execution import Execution
from qiskit_symorg.compiling.sampler_options import asks_for_twirling, option
from qiskit_symorg.core.plan import Plan, Task

_USUAL_REP_DELAY = 250e-6
"""Heron's, for a backend that gives none."""
_SHORTEST_EXECUTION = 100e-6
"""With the usual delay this gives IBM's rule of thumb, 0.35 ms for a short circuit."""
_TURNAROUND = 10e-6
"""On a device with a delay of 1 µs, users report about 12 µs for a short circuit."""
_INSTRUCTIONS = {"barrier": 0, "rz": 1, "delay": 1, "sx": 2, "x": 2, "measure": 10, "reset": 17}
_ENTANGLER, _START = 5, 50
"""What gates count for against the limit on a qubit's instructions, from IBM's guide "Job limits"."""
_TWIRL, _DECOUPLING = 7, 17
"""What those add in a layer: rz-sx-rz-sx-rz, and XY4 as four x, four rz and five delays."""
_BYTES_PER_VALUE = 11
"""A float that does not compress, in base64."""
_BYTES_PER_ANGLE, _BYTES_PER_REPEATED_VALUE = 2, 0.4
"""About twice what was measured for a basis angle, and for a value that the draw before also has."""
_MOST_AXES, _MOST_VALUES = 24, 3000
"""That holds for few axes, and for rows that fit into the 32 kB over which the client's zlib looks back."""
_BYTES_PER_GATE, _BYTES_PER_TWIRLED_GATE = 100, 1000
"""About twice the most that was seen in requests for 3 to 40 qubits, with decoupling."""


@dataclass(frozen=True)
class Footprint:
    """One task on a backend.

    Attributes:
        seconds: For one execution, with the pause that follows it.
        row_bytes: For the values of one draw.
        repeat_bytes: The same after a draw of the same row, if they then compress.
        instructions: At most this many on any qubit, for one row and one randomization.
    """

    depth: int
    two_qubit_gates: int
    seconds: float
    circuit_bytes: int
    row_bytes: int
    instructions: int = 1
    repeat_bytes: int | None = None


def measure_footprints(
    plan: Plan, compiled: CompiledPlan, backend: BackendV2, execution: Execution
) -> list[Footprint]:
    """One footprint for each task of the plan."""
    own_delay = getattr(backend, "default_rep_delay", None)
    own_delay = _USUAL_REP_DELAY if own_delay is None else own_delay
    chosen = option(execution, "execution", "rep_delay")
    rep_delay = own_delay if chosen is None else chosen
    # A device that resets its qubits quickly is not held to the rule of thumb of those that wait.
    shortest = _SHORTEST_EXECUTION * min(1, own_delay / _USUAL_REP_DELAY)
    twirled = any(task.twirl for task in plan.tasks) or asks_for_twirling(execution)
    gate_bytes = _BYTES_PER_TWIRLED_GATE if twirled else _BYTES_PER_GATE
    per_layer = _TWIRL * twirled + _DECOUPLING * bool(option(execution, "dynamical_decoupling", "enable"))
    footprints = []
    for task in plan.tasks:
        built = compiled.tasks[task.name]
        circuit = built.measured_circuit()
        footprints.append(
            Footprint(
                depth=built.depth,
                two_qubit_gates=built.two_qubit_gates,
                seconds=rep_delay + max(_duration(circuit, backend) + _TURNAROUND, shortest),
                circuit_bytes=gate_bytes * len(circuit),
                row_bytes=_BYTES_PER_VALUE * max(1, circuit.num_parameters),
                instructions=_instructions(circuit, per_layer),
                repeat_bytes=_repeat_bytes(task, circuit.num_parameters, built.body.num_parameters),
            )
        )
    return footprints


def _repeat_bytes(task: Task, parameters: int, of_the_row: int) -> int | None:
    if parameters > _MOST_VALUES or (task.axes is not None and len(task.axes) > _MOST_AXES):
        return None
    return math.ceil(_BYTES_PER_ANGLE * (parameters - of_the_row) + _BYTES_PER_REPEATED_VALUE * of_the_row)


def _duration(circuit: QuantumCircuit, backend: BackendV2) -> float:
    try:
        return circuit.estimate_duration(backend.target)
    except QiskitError:  # A simulator need not give its gates durations.
        return 0.0


def _instructions(circuit: QuantumCircuit, per_layer: int) -> int:
    """The client twirls and decouples idle qubits too, around each layer of two-qubit gates or barrier."""
    counts: Counter[int] = Counter()
    for name, qubits in placed_operations(circuit):
        counts.update(dict.fromkeys(qubits, _INSTRUCTIONS.get(name, _ENTANGLER)))
    layers = circuit.depth(lambda item: len(item.qubits) > 1) + 1 if per_layer else 0
    return _START + max(counts.values(), default=0) + per_layer * layers


def request_bytes(pubs: list[tuple[Any, ...]]) -> int:
    """The most that sending these pubs can take, twirled or not."""
    return sum(
        _BYTES_PER_TWIRLED_GATE * len(circuit) + _BYTES_PER_VALUE * values.size for circuit, values in pubs
    )
