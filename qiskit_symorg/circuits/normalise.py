"""A user's circuit in the one plain form that everything else reads."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import (
    AnnotatedOperation,
    Barrier,
    BoxOp,
    CircuitInstruction,
    ControlFlowOp,
    ControlledGate,
    ControlModifier,
    Delay,
    Gate,
    InverseModifier,
    Measure,
    Operation,
    Parameter,
    Reset,
    Store,
)
from qiskit.circuit.library import (
    GlobalPhaseGate,
    HamiltonianGate,
    IGate,
    PauliEvolutionGate,
    PermutationGate,
    UnitaryGate,
)
from qiskit.exceptions import QiskitError
from qiskit.quantum_info import Clifford, Operator, SparsePauliOp
from qiskit.synthesis import synth_permutation_basic

from qiskit_symorg.core.composites import Composite, part_label, wholes_of
from qiskit_symorg.core.errors import InputError

IDLE = frozenset({"barrier", "delay"})
"""Instructions that leave the ideal state alone."""

# How the names begin of the composite gates that Aer runs as one, with an error of their own.
_WHOLE_IN_AER = ("mc", "pauli", "diagonal", "multiplexer")

_Placed = tuple[CircuitInstruction, tuple[int, ...]]


@dataclass(frozen=True, eq=False)
class Normalised:
    """A circuit of standard gates, `UnitaryGate`s, barriers and delays, on one register.

    Each instruction is what its name says, which Qiskit does not promise of the user's own. It has the
    parameters of its source, in the same order. Logical qubit q starts on wire q; further wires are routing
    ancillas, which start and end in |0⟩.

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
        try:
            starts = circuit.layout.initial_index_layout(filter_ancillas=True)
            ends = circuit.layout.final_index_layout()
        except TypeError:  # qasm3.loads gives a program on device qubits a layout with no logical ones.
            starts = ends = kept
        active = {wire for gate, wires in gates if gate.name not in {*IDLE, "id"} for wire in wires}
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
    keep_parameters(plain, circuit)
    return Normalised(plain, measured, physical)


def keep_parameters(circuit: QuantumCircuit, source: QuantumCircuit) -> None:
    """Put the parameters of `source` that `circuit` lost into its global phase, to keep their columns."""
    used = set(circuit.parameters)
    circuit.global_phase += sum(parameter for parameter in source.parameters if parameter not in used)


def inverse(circuit: QuantumCircuit) -> QuantumCircuit:
    """The inverse of a normalised circuit, in the plain form and with the labels that noise goes by."""
    undone = circuit.inverse()
    for position, gate in enumerate(reversed(circuit.data)):
        if gate.label and gate.name not in IDLE:
            item = undone.data[position]
            # Qiskit's inverse of iSWAP, say, is no standard gate, and expanding it would lose the label.
            operation = (
                item.operation.to_mutable()
                if item.is_standard_gate()
                else UnitaryGate(Operator(item.operation))
            )
            operation.label = gate.label
            undone.data[position] = CircuitInstruction(operation, item.qubits)
    plain = circuit.copy_empty_like()
    for gate, wires in _flatten(undone, range(circuit.num_qubits), circuit.name):
        if wires and (gate.name, gate.label) != ("id", "reset"):  # An opening reset is not undone.
            plain._append(gate.replace(qubits=[plain.qubits[wire] for wire in wires]))
    return plain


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
    """Expand composite instructions, each judged by its class. Global phases become gates on no wires."""
    wire_of = dict(zip(circuit.qubits, wires, strict=True))
    if circuit.global_phase != 0:
        yield CircuitInstruction(GlobalPhaseGate(circuit.global_phase)), ()
    for gate in circuit.data:
        where = tuple(wire_of[qubit] for qubit in gate.qubits)
        if any(isinstance(value, float) and not math.isfinite(value) for value in gate.params):
            raise InputError(f"{name} holds {gate.name!r} with the angles {gate.params}. Give finite ones.")
        if gate.is_standard_gate():
            yield gate, where
        elif isinstance(operation := gate.operation, BoxOp):
            yield from _flatten(operation.body, where, name)
        elif isinstance(operation, ControlFlowOp | Store):
            raise InputError(
                f"{name} holds the classical control {gate.name!r}. The index is defined for unitary "
                "circuits: write loops out, and replace conditions by controlled gates."
            )
        elif isinstance(operation, Delay) and gate.is_parameterized():
            raise InputError(f"{name} has a delay whose duration is a parameter. Assign it first.")
        elif isinstance(operation, Barrier | Delay | Measure | Reset):
            yield gate, where
        elif isinstance(operation, UnitaryGate):
            # The copy is in C order, since Aer reads a matrix without regard to its strides.
            matrix = np.array(operation.to_matrix(), order="C")
            yield CircuitInstruction(UnitaryGate(matrix, gate.label, check_input=False)), where
        elif not (gate.is_directive() and gate.name.startswith("save_")):  # Aer's, which only look
            yield from _traced(gate, list(_flatten(_expansion(operation, name), where, name)))


def _traced(whole: CircuitInstruction, parts: list[_Placed]) -> list[_Placed]:
    """The parts, one of which names the `whole` if a noise model could speak of that."""
    label = None if _is_qiskits_label(whole) else whole.label
    in_aer = whole.name.startswith(_WHOLE_IN_AER)
    if label or in_aer:
        named = in_aer or isinstance(whole.operation, ControlledGate)
        for position, (gate, wires) in enumerate(parts):
            wholes = wholes_of(gate.label)
            if wires and isinstance(gate.operation, Gate) and (wholes or not gate.label):
                operation = gate.operation.to_mutable()
                operation.label = part_label([*wholes, Composite(whole.name if named else None, label)])
                parts[position] = CircuitInstruction(operation), wires
                break
    return parts


def _is_qiskits_label(item: CircuitInstruction) -> bool:
    """Qiskit labels Pauli evolutions, state preparations and MCMT gates ("2-Ry") without being asked."""
    pattern = r"\d+-[A-Z]" if item.name == "mcmt" else r"exp\(-it|State Preparation"
    return re.match(pattern, item.label or "") is not None


def _expansion(operation: Operation, name: str) -> QuantumCircuit:
    """One level of simpler gates that do what `operation` does."""
    if isinstance(operation, AnnotatedOperation):
        return _modified(operation, name)
    if isinstance(operation, Clifford):
        return operation.to_circuit()
    if isinstance(operation, PermutationGate):
        return synth_permutation_basic(operation.pattern)
    if isinstance(operation, HamiltonianGate) and operation.is_parameterized():
        return _exact_evolution(*operation.params)
    try:
        if (definition := getattr(operation, "definition", None)) is not None:
            return definition
        if hasattr(operation, "__array__"):
            return _alone(UnitaryGate(np.asarray(operation)))
        cause = "it has no definition"
    except (QiskitError, TypeError, ValueError) as error:
        cause = str(error)
    advice = "Give it a definition or a matrix, or remove it."
    if any(getattr(value, "parameters", None) for value in getattr(operation, "params", ())):
        advice = (
            "If it encodes amplitudes, as RawFeatureVector does, leave it out and give the normalised state "
            "vectors as inputs, with no encoder. Otherwise assign its parameters, or give it a definition."
        )
    raise InputError(
        f"{name} holds {operation.name!r}, which cannot be written as standard gates ({cause}). {advice}"
    )


def _alone(operation: Operation) -> QuantumCircuit:
    circuit = QuantumCircuit(operation.num_qubits)
    circuit.append(operation, circuit.qubits, copy=False)
    return circuit


def _modified(operation: AnnotatedOperation, name: str) -> QuantumCircuit:
    """Inverses, powers and controls. Qiskit adds a control by the gate's name, so it gets plain gates."""
    circuit = _alone(operation.base_op)
    for modifier in operation.modifiers:
        width = circuit.num_qubits
        gates = [(gate.operation, wires) for gate, wires in _flatten(circuit, range(width), name)]
        if isinstance(modifier, ControlModifier):
            count, state = modifier.num_ctrl_qubits, modifier.ctrl_state
            circuit = QuantumCircuit(count + width)
            for gate, wires in gates:
                controlled = gate.control(count, ctrl_state=state, annotated=False)
                circuit.append(controlled, [*range(count), *(count + wire for wire in wires)])
            continue
        power = -1 if isinstance(modifier, InverseModifier) else modifier.power
        if power == int(power):
            circuit = QuantumCircuit(width)
            for gate, wires in gates[:: -1 if power < 0 else 1] * abs(int(power)):
                circuit.append(gate.inverse() if power < 0 else gate, wires)
        elif circuit.parameters:
            raise InputError(f"{name} raises a gate with free parameters to the power {power}. Assign them.")
        else:
            circuit = _alone(UnitaryGate(Operator(circuit).power(power)))
    return circuit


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
    """Mark opening resets, drop final measurements and closing barriers, and refuse the ones in between."""
    touched: set[int] = set()
    read: set[int] = set()
    kept: list[_Placed] = []
    resets = {}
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
            # On |0⟩ it does nothing, but Aer finds a noise model's error on reset by this label.
            resets[wires] = CircuitInstruction(IGate(label="reset"))
            kept = [placed for placed in kept if (placed[0].name, placed[1]) != ("delay", wires)]
        elif wires:
            kept.append((gate, wires))
            if gate.name not in IDLE:
                touched.update(wires)
    while kept and kept[-1][0].name == "barrier":
        kept.pop()
    return [(gate, wires) for wires, gate in resets.items()] + kept
