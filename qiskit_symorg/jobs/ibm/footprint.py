"""The size of each compiled task: gates, device time and bytes on the wire."""

from dataclasses import dataclass

from qiskit import QuantumCircuit
from qiskit.exceptions import QiskitError
from qiskit.providers import BackendV2

from qiskit_symorg.compiling.compiled import CompiledPlan
from qiskit_symorg.compiling.execution import Execution
from qiskit_symorg.compiling.sampler_options import asks_for_twirling, option
from qiskit_symorg.core.plan import Plan

_DEFAULT_REP_DELAY = 250e-6
_SHORTEST_EXECUTION = 100e-6
"""With the default delay this gives IBM's rule of thumb, 0.35 ms for a short circuit."""
_BYTES_PER_VALUE = 11
"""A float that does not compress, in base64."""
_BYTES_PER_GATE, _BYTES_PER_TWIRLED_GATE = 100, 1000
"""About twice the most that was seen in requests for 3 to 40 qubits, with decoupling."""


@dataclass(frozen=True)
class Footprint:
    """One task on a backend. `seconds` is for one execution, with the pause that follows it."""

    depth: int
    two_qubit_gates: int
    seconds: float
    circuit_bytes: int
    row_bytes: int


def measure_footprints(
    plan: Plan, compiled: CompiledPlan, backend: BackendV2, execution: Execution
) -> list[Footprint]:
    """One footprint for each task of the plan."""
    rep_delay = option(execution, "execution", "rep_delay")
    if rep_delay is None:
        configuration = backend.configuration() if hasattr(backend, "configuration") else None
        rep_delay = getattr(configuration, "default_rep_delay", _DEFAULT_REP_DELAY)
    twirled = any(task.twirl for task in plan.tasks) or asks_for_twirling(execution)
    gate_bytes = _BYTES_PER_TWIRLED_GATE if twirled else _BYTES_PER_GATE
    footprints = []
    for task in plan.tasks:
        built = compiled.tasks[task.name]
        circuit = built.measured_circuit()
        footprints.append(
            Footprint(
                depth=built.depth,
                two_qubit_gates=built.two_qubit_gates,
                seconds=rep_delay + max(_duration(circuit, backend), _SHORTEST_EXECUTION),
                circuit_bytes=gate_bytes * len(circuit),
                row_bytes=_BYTES_PER_VALUE * max(1, circuit.num_parameters),
            )
        )
    return footprints


def _duration(circuit: QuantumCircuit, backend: BackendV2) -> float:
    try:
        return circuit.estimate_duration(backend.target)
    except QiskitError:  # A simulator need not give its gates durations.
        return 0.0
