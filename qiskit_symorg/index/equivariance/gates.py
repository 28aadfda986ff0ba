"""Which gates of a user's circuit break a symmetry, whatever their weights."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter
from qiskit.quantum_info import SparsePauliOp

from qiskit_symorg.circuits.blocks import Block, gate_blocks, merge
from qiskit_symorg.circuits.encoding import Encoding, gate_parameters, possible_encodings, with_zero_inputs
from qiskit_symorg.circuits.lowering import lower
from qiskit_symorg.circuits.normalise import IDLE, normalise, unrouted
from qiskit_symorg.circuits.values import chosen_parameters
from qiskit_symorg.index.defect.commutation import Commutation
from qiskit_symorg.index.equivariance.units import JudgedGate, Unit, units
from qiskit_symorg.symmetries.base import Symmetry, checked_symmetry
from qiskit_symorg.symmetries.generators import commutator_norm, cut_to, traceless_norm

VALUES = (0.3, 0.9)
"""Random weights and inputs are in this range, where logarithms, roots and arccos are all defined."""

_AMPLITUDES = 2**22  # Over all the circuits that each lack one instruction; they take about a second.
_ROWS_AT_ONCE = 64  # Such circuits are tested together, and every gate then holds a matrix for each.
_INERT = IDLE | {"id"}


@dataclass(frozen=True)
class BreakingGate:
    """An instruction that does not commute with the group, alone or together with its neighbours.

    Attributes:
        position: Its place in `circuit.data`.
        name: That of its operation.
        qubits: Those that it acts on.
        commutator: ‖[G, T]‖_F / ‖T − Tr T/2ⁿ‖_F of this gate G alone, with its weights at about 1, as a mean
            over the generators T.
    """

    position: int
    name: str
    qubits: tuple[int, ...]
    commutator: float


class GenericCircuit:
    """A circuit at seeded random weights. What commutes there almost surely does so at all weights.

    Attributes:
        plain: The normalised circuit, with any routing undone. Gates are numbered by their place in it.
        inputs: Those of its parameters that are not weights.
    """

    def __init__(self, circuit: QuantumCircuit, input_params: Any = (), seed: int = 0) -> None:
        normalised = normalise(circuit, "circuit")
        self.source, self.num_qubits = circuit, normalised.num_qubits
        self.plain = unrouted(normalised.circuit, normalised.measured)
        self.is_routed = len(self.plain) > len(normalised.circuit) or self.plain.num_qubits > self.num_qubits
        self.inputs = chosen_parameters(circuit, input_params, "input_params")
        self._values = np.random.default_rng(seed).uniform(*VALUES, self.plain.num_parameters)
        self._zeroed = [with_zero_inputs(gate, self.inputs) for gate in self.plain.data]
        self.judged = self._blocks(self._zeroed)

    def _blocks(self, gates: Iterable[Any]) -> list[Block | None]:
        values = dict(zip(self.plain.parameters, self._values, strict=True))
        wire_of = {qubit: wire for wire, qubit in enumerate(self.plain.qubits)}
        return [
            None
            if gate.name in IDLE
            else Block(_matrix(gate, values)[None], tuple(map(wire_of.__getitem__, gate.qubits)))
            for gate in gates
        ]

    def check_width(self, symmetry: Any) -> None:
        checked_symmetry(symmetry, self.num_qubits, "the circuit")

    @cached_property
    def encodings(self) -> list[Encoding]:
        return possible_encodings(self.plain, self.inputs, self.num_qubits)

    def blocks(self, without: Collection[int]) -> list[Block]:
        return [block for number, block in enumerate(self.judged) if block and number not in without]

    def symmetric_encoding(self, symmetry: Symmetry) -> Encoding | None:
        """The first under which the ansatz as a whole is shown to commute with the group."""
        check = Commutation(symmetry, self.plain.num_qubits)
        return next((each for each in self.encodings if check.holds(self.blocks(each.positions))[0]), None)

    def best_units(self, symmetry: Symmetry, encodings: Iterable[Encoding]) -> tuple[Encoding, list[Unit]]:
        """The first encoding under which the fewest gates break the symmetry, and its units."""
        actual = self._blocks(self.plain.data) if self.inputs else self.judged
        found = []
        for encoding in encodings:
            gates = [
                JudgedGate(block, None if number in encoding.positions else judged, gate_parameters(gate))
                for number, (block, judged, gate) in enumerate(
                    zip(actual, self.judged, self._zeroed, strict=True)
                )
            ]
            found.append((encoding, units(gates, symmetry, self.plain.num_qubits)))
        return min(found, key=lambda pair: sum(unit.breaks for unit in pair[1]))

    @cached_property
    def members(self) -> dict[int, list[int]]:
        """The gates into which the instruction at each position of the source was expanded."""
        numbers = (number for number, gate in enumerate(self.plain.data) if gate.name not in _INERT)
        return {
            at: [next(numbers) for _ in range(_count_gates(gate))] for at, gate in enumerate(self.source.data)
        }

    def sole_causes(self, positions: list[int], encoding: Encoding, symmetry: Symmetry) -> Iterator[int]:
        """Those instructions without any one of which the ansatz commutes with the group."""
        check = Commutation(symmetry, self.plain.num_qubits)
        positions = positions[: max(_ROWS_AT_ONCE, _AMPLITUDES >> max(self.plain.num_qubits, 12))]
        for start in range(0, len(positions), _ROWS_AT_ONCE):
            tried = positions[start : start + _ROWS_AT_ONCE]
            blocks = {number: block for number, block in enumerate(self.judged) if block}
            for row, position in enumerate(tried):
                for number in self.members[position]:
                    matrices, qubits = blocks[number]
                    blocks[number] = Block(matrices.repeat(len(tried), axis=0), qubits)
                    blocks[number].matrices[row] = np.eye(2 ** len(qubits))
            kept = [block for number, block in blocks.items() if number not in encoding.positions]
            yield from np.compress(check.holds(kept), tried).tolist()

    def breaking_gate(self, position: int, numbers: Iterable[int], symmetry: Symmetry) -> BreakingGate:
        """The instruction at `position`, as bad as the worst of its gates among `numbers`."""
        instruction = self.source.data[position]
        qubits = tuple(self.source.find_bit(qubit).index for qubit in instruction.qubits)
        return BreakingGate(
            position, instruction.name, qubits, max(self._commutator(n, symmetry) for n in numbers)
        )

    def _commutator(self, number: int, symmetry: Symmetry) -> float:
        gate = self._zeroed[number]
        # Equal gates get equal values, and a difference of two weights does not vanish.
        own = sorted(gate_parameters(gate), key=lambda parameter: parameter.name)
        matrix = _matrix(gate, {parameter: VALUES[1] ** (place + 1) for place, parameter in enumerate(own)})
        wires = [self.plain.find_bit(qubit).index for qubit in gate.qubits]
        operator = SparsePauliOp.from_operator(matrix, atol=1e-12).apply_layout(wires, self.plain.num_qubits)
        logical = cut_to(operator, range(self.num_qubits))
        return float(
            np.mean([commutator_norm(logical, each) / traceless_norm(each) for each in symmetry.generators])
        )


def _matrix(gate: Any, values: dict[Parameter, float]) -> np.ndarray:
    """That of a normalised gate at these values."""
    alone = QuantumCircuit(len(gate.qubits))
    alone._append(gate.replace(qubits=alone.qubits))
    lowered = lower(alone)
    angles = lowered.angles(np.array([[values[parameter] for parameter in alone.parameters]]))
    return merge(gate_blocks(lowered, angles), tuple(range(alone.num_qubits))).matrices[0]


def _count_gates(instruction: Any) -> int:
    """The gates, other than those that do nothing, that normalising makes of an instruction."""
    if not instruction.qubits:
        return 0
    alone = QuantumCircuit(list(instruction.qubits), list(instruction.clbits))
    alone._append(instruction)
    return sum(gate.name not in _INERT for gate in normalise(alone, "circuit").circuit.data)
