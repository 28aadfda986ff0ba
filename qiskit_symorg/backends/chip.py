"""The gates of a circuit and of a device, and the part of a device that is in service."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import rustworkx as rx
from qiskit import QuantumCircuit
from qiskit.circuit import CircuitInstruction, Gate
from qiskit.circuit.library import get_standard_gate_name_mapping
from qiskit.providers import BackendV2
from qiskit.transpiler import Target

from qiskit_symorg.core.errors import InputError

Qubits = tuple[int, ...]

STANDARD_GATES = {
    name: gate
    for name, gate in get_standard_gate_name_mapping().items()
    if isinstance(gate, Gate) and gate.num_qubits in (1, 2)
}
ONE_QUBIT_GATES = {name for name, gate in STANDARD_GATES.items() if gate.num_qubits == 1}
TWO_QUBIT_GATES = set(STANDARD_GATES) - ONE_QUBIT_GATES
CLIFFORD_ENTANGLERS = {"cx", "cz", "ecr"}

# A gate or a readout this bad carries no information. IBM marks unusable gates with an error of 1.
DEAD_ERROR = 0.5

# The widest states that are simulated whole: 128 MB of Pauli components, or 1 GB of amplitudes. The limits
# are fixed, and not read from the machine, so that a seed gives the same shots everywhere.
WIDEST_DENSITY_MATRIX = 12
WIDEST_STATE_VECTOR = 26


def without_bounded_gates(target: Target) -> Target:
    """A device's rzz takes only some angles, which free parameters cannot promise."""
    if not target.has_angle_bounds():
        return target
    reduced = Target(
        num_qubits=target.num_qubits,
        dt=target.dt,
        qubit_properties=target.qubit_properties,
        **vars(target.timing_constraints()),
    )
    for name in [*STANDARD_GATES, "measure", "delay"]:
        if name in target and not target.gate_has_angle_bounds(name):
            reduced.add_instruction(target.operation_from_name(name), dict(target[name]))
    return reduced


def check_instructions(circuit: QuantumCircuit, target: Target, backend: BackendV2) -> None:
    """Refuse a circuit that the backend cannot run as it stands. IBM's client does not look."""
    unsupported = first_unsupported(circuit, target)
    if unsupported is not None:
        raise InputError(
            f"The compiled circuit holds {unsupported}, which {backend.name} does not have. "
            "Give a circuit that is not yet transpiled, or a pass_manager made for this backend."
        )


def first_unsupported(circuit: QuantumCircuit, target: Target) -> str | None:
    for name, qubits in dict.fromkeys(placed_operations(circuit)):
        if name != "barrier" and not target.instruction_supported(name, qubits):
            return f"{name} on qubits {list(qubits)}"
    return None


def placed_operations(circuit: QuantumCircuit) -> list[tuple[str, Qubits]]:
    """The name and qubit numbers of each instruction."""
    number = {qubit: index for index, qubit in enumerate(circuit.qubits)}.__getitem__
    return [(item.name, tuple(map(number, item.qubits))) for item in circuit.data]


def with_instructions(circuit: QuantumCircuit, items: Iterable[CircuitInstruction]) -> QuantumCircuit:
    """A circuit of `items` on the same wires."""
    changed = circuit.copy_empty_like()
    for item in items:
        changed._append(item)
    return changed


def active_qubits(circuit: QuantumCircuit) -> set[int]:
    """The qubits that a gate touches."""
    idle = ("barrier", "delay")
    return {qubit for name, qubits in placed_operations(circuit) if name not in idle for qubit in qubits}


def qubit_graph(num_qubits: int, supports: Iterable[tuple[int, ...]]) -> rx.PyGraph:
    """Qubits 0, 1, …, with an edge wherever two share one of these gates."""
    graph: rx.PyGraph = rx.PyGraph()
    graph.add_nodes_from(range(num_qubits))
    graph.add_edges_from_no_data(sorted({(min(qubits), max(qubits)) for qubits in supports}))
    return graph


@dataclass(frozen=True)
class Chip:
    """The qubits and couplers in service.

    Attributes:
        readout: The readout error of each qubit.
        pulse: The error of its one-qubit gates.
        couplers: The error of each pair (low, high).
    """

    readout: dict[int, float]
    pulse: dict[int, float]
    couplers: dict[tuple[int, int], float]
    num_qubits: int

    @classmethod
    def from_target(cls, target: Target) -> Chip | None:
        """None where any two qubits can share a gate."""
        entanglers = [name for name in sorted(TWO_QUBIT_GATES) if name in target]
        if not entanglers or any(None in target[name] for name in entanglers):
            return None
        everywhere = [(qubit,) for qubit in range(target.num_qubits)]
        readout = _errors(target, ["measure"], everywhere)
        pulse = _errors(target, ["sx"], everywhere) if "sx" in target else dict.fromkeys(everywhere, 0.0)
        alive = [qubit for (qubit,) in everywhere if (qubit,) in readout and (qubit,) in pulse]
        couplers = _errors(target, CLIFFORD_ENTANGLERS.intersection(entanglers) or entanglers, [])
        return cls(
            {qubit: readout[qubit,] for qubit in alive},
            {qubit: pulse[qubit,] for qubit in alive},
            {
                (min(pair), max(pair)): error
                for pair, error in sorted(couplers.items())
                if {*pair} <= {*alive}
            },
            target.num_qubits,
        )

    def graph(self) -> rx.PyGraph:
        """Nodes are numbered as the device's qubits, and edges weigh more the worse they are."""
        graph = qubit_graph(self.num_qubits, [])
        # The 0.01 makes the shorter of two flawless paths the lighter.
        graph.add_edges_from([(a, b, 0.01 - math.log1p(-error)) for (a, b), error in self.couplers.items()])
        return graph


def is_dead(target: Target, name: str, qubits: tuple[int, ...]) -> bool:
    """Say whether an instruction carries no information, or lacks the error that most of its kind have."""
    error = getattr(target[name].get(qubits), "error", None)
    if error is None:
        return 2 * sum(bool(other and other.error) for other in target[name].values()) > len(target[name])
    return error >= DEAD_ERROR


def _errors(target: Target, names: Iterable[str], default: list[Any]) -> dict[tuple[int, ...], float]:
    errors: dict[tuple[int, ...], float] = {}
    for name in names:
        for qubits, properties in target[name].items():
            if not is_dead(target, name, qubits):
                error = getattr(properties, "error", None) or 0.0
                errors.update(dict.fromkeys(default if qubits is None else [qubits], error))
    return errors
