"""The ways to tell an ansatz from the preparation of its inputs, which takes no part in Δ."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import CircuitInstruction

from qiskit_symorg.circuits.encoding import encoding_runs, opening_flips, without_inputs
from qiskit_symorg.circuits.segment import Segment, state_encoder

_Reading = tuple[Sequence[Segment], tuple[str, ...]]
"""Segments that share an ansatz, and notes on what was taken out of it."""

_ZERO_INPUTS = "The ansatz is judged with every input set to 0."
FLIPS_NOTE = "X gates that open the ansatz prepare a basis state, and count as part of the encoder."


def ansatz_readings(sharing: Sequence[Segment]) -> Iterator[_Reading]:
    """Each way, starting with that which takes out the least."""
    for reading, notes in _without_encoding(sharing):
        yield reading, notes
        if opening := opening_flips(reading[0].ansatz, reading[0].num_qubits):
            yield _with_flips_in_encoder(reading, opening), (*notes, FLIPS_NOTE)


def encoding_note(removed: Iterable[CircuitInstruction]) -> str:
    counts = ", ".join(f"{count} {name}" for name, count in Counter(gate.name for gate in removed).items())
    return (
        f"Runs of gates without weights that hold an input count as encoding, and not as ansatz: {counts}. "
        "A barrier ends such a run."
    )


def _without_encoding(sharing: Sequence[Segment]) -> Iterator[_Reading]:
    """Every input at 0; then also without the runs of gates that hold inputs, such as a feature map's H."""
    ansatz, columns = sharing[0].ansatz, list(sharing[0].input_columns)
    if not columns:
        yield sharing, ()
        return
    inputs = {ansatz.parameters[column] for column in columns}
    readings: list[tuple[set[int], str]] = [(set(), _ZERO_INPUTS)]
    # Without some of its swaps, a routed circuit would leave its qubits on the ancillas' wires.
    if ansatz.num_qubits == sharing[0].num_qubits and (runs := encoding_runs(ansatz.data, inputs)):
        readings.append((runs, encoding_note(ansatz.data[position] for position in sorted(runs))))
    for removed, note in readings:
        rest = without_inputs(ansatz, inputs, removed)
        yield (
            [
                replace(each, ansatz=rest, weights=np.delete(each.weights, columns, axis=1), input_columns=())
                for each in sharing
            ],
            (note,),
        )


def _with_flips_in_encoder(sharing: Sequence[Segment], flips: dict[int, int]) -> list[Segment]:
    ansatz = sharing[0].ansatz.copy()
    for position in sorted(flips.values(), reverse=True):
        del ansatz.data[position]
    moved = []
    for segment in sharing:
        if (state := segment.state) is not None:
            flipped = state[np.arange(len(state)) ^ sum(1 << qubit for qubit in flips)]
            encoder = state_encoder(flipped, ansatz.num_qubits)
        else:
            empty = QuantumCircuit(ansatz.num_qubits, name="encoder")
            encoder = empty if segment.encoder is None else segment.encoder.copy()
            for qubit in sorted(flips):  # with their labels, which a noise model may go by
                encoder.append(sharing[0].ansatz[flips[qubit]].operation, [qubit])
        inputs = np.zeros((len(segment.steps), 0)) if segment.inputs is None else segment.inputs
        moved.append(replace(segment, ansatz=ansatz, encoder=encoder, inputs=inputs))
    return moved
