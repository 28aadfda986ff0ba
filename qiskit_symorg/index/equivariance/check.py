"""The verdicts on a model's encoding, observables and trainable gates."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

from qiskit import QuantumCircuit
from qiskit.quantum_info import SparsePauliOp

from qiskit_symorg.circuits.blocks import fuse
from qiskit_symorg.circuits.encoding import Encoding
from qiskit_symorg.circuits.normalise import normalise, unrouted
from qiskit_symorg.core.errors import InputError
from qiskit_symorg.core.result import Block, Result, Row
from qiskit_symorg.core.text import Numbers, cell_text, counted, listed
from qiskit_symorg.index.defect.bare_ansatz import FLIPS_NOTE, encoding_note
from qiskit_symorg.index.defect.commutation import VECTOR_WIDTH, Commutation
from qiskit_symorg.index.defect.overlap import MOST_WORK, OVERLAP_ROUNDING, Overlap
from qiskit_symorg.index.equivariance.encoding import MAX_WIDTH, encoding_is_equivariant
from qiskit_symorg.index.equivariance.gates import BreakingGate, GenericCircuit
from qiskit_symorg.symmetries.base import Symmetry
from qiskit_symorg.symmetries.generators import commute

_SHOWN_GATES = 10


@dataclass(frozen=True, repr=False)
class Equivariance(Result):
    """What `check_equivariance` finds. A verdict is `None` if there is nothing to judge, or no telling.

    Attributes:
        symmetry: The group.
        encoding: Whether each transformed state is the state of a transformed input.
        observables: Whether every observable commutes with the group.
        gates: Whether the trainable circuit does, at all weights.
        breaking_gates: The instructions at fault, worst first.
        breaking_observables: The positions of the observables at fault.
        notes: What a reader should know, as sentences.
    """

    symmetry: Symmetry
    encoding: bool | None
    observables: bool | None
    gates: bool | None
    breaking_gates: tuple[BreakingGate, ...]
    breaking_observables: tuple[int, ...]
    notes: tuple[str, ...]

    @property
    def equivariant(self) -> bool:
        """Whether the gates were shown to commute with the group, and nothing else was found at fault."""
        return bool(self.gates) and False not in (self.encoding, self.observables)

    def __bool__(self) -> bool:
        return self.equivariant

    def table(self) -> Numbers:
        """The verdicts on the gates and on any other parts that were judged."""
        faults = {
            "encoding": "no transformation of the inputs was found that matches the group's",
            "observables": f"at fault: number {listed(self.breaking_observables)}, counted from 0",
            "gates": f"at fault: {counted(len(self.breaking_gates), 'instruction')}",
        }
        verdicts = {
            part: own for part in faults if (own := getattr(self, part)) is not None or part == "gates"
        }
        reasons = [faults[part] if own is False else "" for part, own in verdicts.items()]
        columns = {"part": verdicts, "equivariant": verdicts.values(), "why not": reasons * any(reasons)}
        return Numbers.of_columns(columns)

    def gate_table(self) -> Numbers:
        """The `breaking_gates`."""
        rows = [list(vars(gate).values()) for gate in self.breaking_gates]
        return Numbers(["position", "gate", "qubits", "commutator"], rows)

    def to_dict(self) -> dict[str, Any]:
        verdicts = {name: getattr(self, name) for name in ("equivariant", "encoding", "observables", "gates")}
        return {
            "symmetry": self.symmetry.to_dict(),
            **verdicts,
            "breaking_gates": [asdict(gate) | {"qubits": list(gate.qubits)} for gate in self.breaking_gates],
            "breaking_observables": list(self.breaking_observables),
            "notes": list(self.notes),
        }

    def _frame_rows(self) -> Iterator[Row]:
        """A verdict is 1, 0 or NaN."""
        group = {"symmetry": repr(self.symmetry)}
        for name in ("equivariant", "encoding", "observables", "gates"):
            yield group | {"quantity": name, "value": getattr(self, name)}
        for gate in self.breaking_gates:
            place = {"position": gate.position, "gate": gate.name, "qubits": cell_text(gate.qubits)}
            yield group | place | {"quantity": "commutator", "value": gate.commutator}

    def _blocks(self) -> Iterator[Block]:
        faulty = False in (self.encoding, self.observables, self.gates)
        verdict = "Equivariant" if self else "Not equivariant" if faulty else "Not shown to be equivariant"
        yield f"{verdict} under {self.symmetry!r}"
        yield self.table()
        if self.breaking_gates:
            yield replace(self.gate_table(), most_shown=_SHOWN_GATES)
        yield list(self.notes)


def check_circuit(
    circuit: QuantumCircuit,
    symmetry: Symmetry,
    input_params: Any = (),
    encoder: QuantumCircuit | None = None,
    observables: Sequence[SparsePauliOp] = (),
) -> Equivariance:
    """`check_equivariance`, for a model's parts."""
    generic = GenericCircuit(circuit, input_params)
    generic.check_width(symmetry)
    notes: list[str] = []
    taken_out = generic.symmetric_encoding(symmetry)
    gates: bool | None = True
    faults: dict[int, set[int]] = {}
    left_out: set[int] = set()
    if taken_out is None:
        taken_out, units = generic.best_units(symmetry, generic.encodings)
        left_out = {unit.members[0] for unit in units if unit.breaks}
        gates = _confirmed(generic, taken_out, symmetry) if left_out else True
        if gates:
            left_out = set()
        elif gates is None:
            notes.append("The circuit is too wide and deep to test as a whole. The listed gates may cancel.")
        faults = {
            at: own for at, all_own in generic.members.items() if (own := left_out.intersection(all_own))
        }
    # One fault amid a layer or a compiled gate makes all of that look faulty, and may itself fit into a unit.
    candidates = [*faults, *(at for at in generic.members if at not in faults)] if len(faults) > 1 else []
    if sole := list(generic.sole_causes(candidates, taken_out, symmetry)):
        faults, left_out = {at: set(generic.members[at]) for at in sole}, set(generic.members[sole[0]])
        notes += ["Without any one of the listed gates, the rest commutes with the group."] * (len(sole) > 1)
    ranked = [generic.breaking_gate(position, numbers, symmetry) for position, numbers in faults.items()]
    ranked.sort(key=lambda gate: -round(gate.commutator, 9))
    if taken_out.runs:
        notes.append(encoding_note(generic.plain.data[number] for number in sorted(taken_out.runs)))
    notes += [FLIPS_NOTE] * bool(taken_out.flips)

    encoding = None
    if encoder is not None or generic.inputs:
        encoding = _encoding_verdict(generic, left_out, encoder, symmetry)
        notes += [f"The encoding is judged on up to {MAX_WIDTH} qubits."] * (encoding is None)
    wrong = tuple(
        number
        for number, observable in enumerate(observables)
        if not all(commute(observable, generator) for generator in symmetry.generators)
    )
    return Equivariance(
        symmetry, encoding, not wrong if observables else None, gates, tuple(ranked), wrong, tuple(notes)
    )


def _confirmed(generic: GenericCircuit, taken_out: Encoding, symmetry: Symmetry) -> bool | None:
    """The verdict on a circuit that was not shown to commute, which on vectors is a disproof."""
    blocks, width = fuse(generic.blocks(taken_out.positions)), generic.plain.num_qubits
    if width <= VECTOR_WIDTH:
        return False
    for generator in symmetry.generators:
        if (overlap := Overlap(blocks, generator, width)).work > MOST_WORK:
            norms = Commutation(symmetry, width).norms(blocks)
            return None if norms is None else not norms.any()
        if overlap.values()[0] < 1 - OVERLAP_ROUNDING:
            return False
    return True


def _encoding_verdict(
    generic: GenericCircuit, left_out: set[int], encoder: QuantumCircuit | None, symmetry: Symmetry
) -> bool | None:
    """Judged with the trainable gates that commute in place, since a state of |0…0⟩ hides an RZ(x)."""
    rest = generic.plain.copy_empty_like()
    for number, gate in enumerate(generic.plain.data):
        if number not in left_out:
            rest._append(gate)
    circuits, inputs = [rest], generic.inputs
    if encoder is not None:
        plain = normalise(encoder, "encoder")
        if plain.num_qubits != generic.num_qubits:
            raise InputError(
                f"encoder has {plain.num_qubits} qubits and the circuit has {generic.num_qubits}. "
                "Give circuits of one width."
            )
        circuits.insert(0, unrouted(plain.circuit, plain.measured))
        inputs = list(dict.fromkeys([*encoder.parameters, *inputs]))
    return encoding_is_equivariant(circuits, inputs, symmetry)
