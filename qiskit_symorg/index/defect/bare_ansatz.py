"""The ways to tell an ansatz from the preparation of its inputs, which takes no part in Δ."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import CircuitInstruction, Gate

from qiskit_symorg.circuits.encoding import possible_encodings, without_inputs
from qiskit_symorg.circuits.segment import Segment, state_encoder

_ZERO_INPUTS = "The ansatz is judged with every input set to 0."
FLIPS_NOTE = "X gates that open the ansatz prepare a basis state, and count as part of the encoder."


def bare_ansatzes(sharing: Sequence[Segment]) -> Iterator[tuple[Sequence[Segment], tuple[str, ...]]]:
    """Segments that share an ansatz, without each of its `possible_encodings`, and notes on what went."""
    ansatz, columns, num_qubits = sharing[0].ansatz, list(sharing[0].input_columns), sharing[0].num_qubits
    inputs = {ansatz.parameters[column] for column in columns}
    for encoding in possible_encodings(ansatz, inputs, num_qubits):
        # Without some of its swaps, a routed circuit would leave its qubits on the ancillas' wires.
        if encoding.runs and ansatz.num_qubits > num_qubits:
            continue
        bare, notes = sharing, []
        if inputs or encoding.flips:
            rest = without_inputs(ansatz, inputs, encoding.positions)
            bare = [
                replace(each, ansatz=rest, weights=np.delete(each.weights, columns, axis=1), input_columns=())
                for each in sharing
            ]
        if inputs:
            runs = [ansatz.data[position] for position in sorted(encoding.runs)]
            notes.append(encoding_note(runs) if runs else _ZERO_INPUTS)
        if encoding.flips:
            gates = (ansatz.data[position] for position in encoding.flips)
            flips = {ansatz.find_bit(gate.qubits[0]).index: gate.operation for gate in gates}
            bare = [_with_flips_in_encoder(each, flips) for each in bare]
            notes.append(FLIPS_NOTE)
        yield bare, tuple(notes)


def encoding_note(removed: Iterable[CircuitInstruction]) -> str:
    counts = ", ".join(f"{count} {name}" for name, count in Counter(gate.name for gate in removed).items())
    return (
        f"Runs of gates without weights that hold an input count as encoding, and not as ansatz: {counts}. "
        "A barrier ends such a run."
    )


def _with_flips_in_encoder(segment: Segment, flips: dict[int, Gate]) -> Segment:
    width = segment.ansatz.num_qubits
    if (state := segment.state) is not None:
        encoder = state_encoder(state[np.arange(len(state)) ^ sum(1 << qubit for qubit in flips)], width)
    else:
        encoder = QuantumCircuit(width, name="encoder") if segment.encoder is None else segment.encoder.copy()
        for qubit in sorted(flips):  # with their labels, which a noise model may go by
            encoder.append(flips[qubit], [qubit])
    inputs = np.zeros((len(segment.steps), 0)) if segment.inputs is None else segment.inputs
    return replace(segment, encoder=encoder, inputs=inputs)
