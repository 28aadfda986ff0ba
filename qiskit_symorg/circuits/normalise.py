"""A user's circuit in the one plain form that everything else reads."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import CircuitInstruction, Operation, Parameter
from qiskit.circuit.equivalence_library import SessionEquivalenceLibrary
from qiskit.circuit.library import (
    HamiltonianGate,
    PauliEvolutionGate,
    PermutationGate,
    UnitaryGate,
    get_standard_gate_name_mapping,
)
from qiskit.exceptions import QiskitError
from qiskit.quantum_info import Clifford, SparsePauliOp
from qiskit.transpiler.passes import HighLevelSynthesis

from qiskit_symorg.core.errors import InputError

IDLE = frozenset({"barrier", "delay"})
"""Instructions that leave the ideal state alone."""

_KEPT = IDLE | {"measure", "reset"}

_Placed = tuple[CircuitInstruction, tuple[int, ...]]


@dataclass(frozen=True, eq=False)
class Normalised:
    """A circuit of standard gates, `UnitaryGate`s, barriers and delays, on one register.

    It has the parameters of its source, in the same order. Logical qubit q starts on wire q; further
    wires are routing ancillas, which start and end in |0⟩.

    Attributes:
        circuit: The gates.
        measured: The wire on which each logical qubit ends, or `None` if that is its own.
        physical: The device qubit of each wire, or `None` if the source was not transpiled.
    """

    circuit: QuantumCircuit
    measured: tuple[int, ...] | None = None
    physical: tuple[int, ...] | None = None

    @property
    def num_qubits(self) -> int:
        """The logical qubits."""
        return len(self.measured) if self.measured else self.circuit.num_qubits


def normalise(circuit: Any, name: str, *, from_zero: bool = True) -> Normalised:
    """Copy `circuit` into the plain form, or say why it is not a unitary circuit.

    Args:
        circuit: It is not changed.
        name: What errors call it.
        from_zero: Whether it starts from |0…0⟩, where an opening reset or `initialize` is harmless.
    """
    if not isinstance(circuit, QuantumCircuit):
        raise InputError(f"{name} must be a QuantumCircuit, but is of type {type(circuit).__name__}.")
    if circuit.num_qubits == 0:
        raise InputError(f"{name} has no qubits. Give a circuit on at least one.")
    gates = _unitary_part(list(_flatten(circuit, range(circuit.num_qubits), name)), name, from_zero)

    kept = list(range(circuit.num_qubits))
    measured = physical = None
    if circuit.layout is not None:
        starts = circuit.layout.initial_index_layout(filter_ancillas=True)
        ends = circuit.layout.final_index_layout()
        active = {wire for gate, wires in gates if gate.name not in IDLE for wire in wires}
        kept = starts + sorted((active | set(ends)) - set(starts))
        measured, physical = tuple(kept.index(end) for end in ends), tuple(kept)

    plain = QuantumCircuit(len(kept), name=name)
    qubit_of = dict(zip(kept, plain.qubits, strict=True))
    for gate, wires in gates:
        qubits = [qubit_of[wire] for wire in wires if wire in qubit_of]
        if qubits and gate.name == "barrier":
            plain.barrier(qubits)
        elif qubits:
            plain._append(gate.replace(qubits=qubits))
    # A parameter that no gate uses keeps its column of values by living on in the unobservable phase.
    used = set(plain.parameters)
    plain.global_phase = sum(parameter for parameter in circuit.parameters if parameter not in used)
    return Normalised(plain, measured, physical)


def unrouted(circuit: QuantumCircuit, measured: Sequence[int] | None) -> QuantumCircuit:
    """A normalised circuit followed by the swaps that bring logical qubit q back to wire q."""
    if measured is None:
        return circuit
    restored, ends = circuit.copy(), list(measured)
    for qubit in range(len(ends)):
        if (wire := ends[qubit]) != qubit:
            restored.swap(qubit, wire)
            if qubit in ends:
                ends[ends.index(qubit)] = wire
            ends[qubit] = qubit
    return restored


def _flatten(circuit: QuantumCircuit, wires: Sequence[int], name: str) -> Iterator[_Placed]:
    """Expand composite instructions, the way the transpiler would, down to the kinds that are kept."""
    wire_of = dict(zip(circuit.qubits, wires, strict=True))
    for gate in circuit.data:
        where = tuple(wire_of[qubit] for qubit in gate.qubits)
        if gate.name == "box":
            yield from _flatten(gate.operation.body, where, name)
            continue
        if any(isinstance(value, float) and not math.isfinite(value) for value in gate.params):
            raise InputError(f"{name} holds {gate.name!r} with the angles {gate.params}. Give finite ones.")
        if gate.is_control_flow() or gate.name == "store":
            raise InputError(
                f"{name} holds the classical control {gate.name!r}. The index is defined for unitary "
                "circuits: write loops out, and replace conditions by controlled gates."
            )
        if gate.name == "delay" and gate.is_parameterized():
            raise InputError(f"{name} has a delay whose duration is a parameter. Assign it first.")
        if gate.is_standard_gate() or gate.name in _KEPT:
            yield gate, where
        elif isinstance(gate.operation, UnitaryGate):
            # The copy is in C order, since Aer reads a matrix without regard to its strides.
            matrix = np.array(gate.operation.to_matrix(), order="C")
            yield CircuitInstruction(UnitaryGate(matrix, gate.label, check_input=False)), where
        elif not (gate.is_directive() and gate.name.startswith("save_")):  # Aer's, which only look
            yield from _flatten(_expansion(gate.operation, name), where, name)


def _expansion(operation: Operation, name: str) -> QuantumCircuit:
    """One level of simpler gates that do what `operation` does."""
    if isinstance(operation, HamiltonianGate) and operation.is_parameterized():
        return _exact_evolution(*operation.params)
    try:
        if (definition := getattr(operation, "definition", None)) is not None:
            return definition
        alone = QuantumCircuit(operation.num_qubits, operation.num_clbits)
        if hasattr(operation, "__array__") and not isinstance(operation, PermutationGate | Clifford):
            alone.unitary(np.asarray(operation), alone.qubits)
            return alone
        alone.append(operation, alone.qubits, alone.clbits)
        basis = [*get_standard_gate_name_mapping(), "unitary"]
        expanded = HighLevelSynthesis(
            basis_gates=basis, equivalence_library=SessionEquivalenceLibrary, qubits_initially_zero=False
        )(alone)
        if operation.name not in expanded.count_ops():
            return expanded
        cause = "it has no definition"
    except (QiskitError, TypeError, ValueError) as error:
        cause = str(error)
    raise InputError(
        f"{name} holds {operation.name!r}, which cannot be written as standard gates ({cause}). "
        "Give it a definition or a matrix, or remove it."
    )


def _exact_evolution(hamiltonian: np.ndarray, time: Parameter) -> QuantumCircuit:
    """exp(−i t H) for a free t, which Qiskit cannot synthesise: commuting phases in H's eigenbasis."""
    energies, vectors = np.linalg.eigh(hamiltonian)
    phases = SparsePauliOp.from_operator(np.diag(energies), atol=1e-13, rtol=0)
    circuit = QuantumCircuit(phases.num_qubits)
    circuit.unitary(vectors.conj().T, circuit.qubits)
    circuit.append(PauliEvolutionGate(SparsePauliOp(phases.paulis, phases.coeffs.real), time), circuit.qubits)
    circuit.unitary(vectors, circuit.qubits)
    return circuit


def _unitary_part(gates: list[_Placed], name: str, from_zero: bool) -> list[_Placed]:
    """Drop opening resets, final measurements and closing barriers; refuse the ones in between."""
    touched: set[int] = set()
    read: set[int] = set()
    kept = []
    for gate, wires in gates:
        if gate.name == "measure":
            read.update(wires)
        elif gate.name not in IDLE and read.intersection(wires):
            raise InputError(
                f"{name} measures qubit {min(read.intersection(wires))} and then applies {gate.name!r} to "
                "it. The index is defined for unitary circuits: move measurements to the end, or remove them."
            )
        elif gate.name == "reset":
            if wires[0] in touched or not from_zero:
                raise InputError(
                    f"{name} resets or initialises qubit {wires[0]} after its state was prepared, which is "
                    "not unitary. Remove the reset, or make it the first thing that happens to the qubit."
                )
        elif wires:
            kept.append((gate, wires))
            if gate.name not in IDLE:
                touched.update(wires)
    while kept and kept[-1][0].name == "barrier":
        kept.pop()
    return kept
