"""The echo U, W, U† of an ansatz, and the correlator that it gives with no noise."""

from collections.abc import Sequence

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector
from qiskit.quantum_info import SparsePauliOp

from qiskit_symorg.circuits.blocks import Block, fuse, gate_blocks
from qiskit_symorg.circuits.lowering import lower
from qiskit_symorg.circuits.normalise import inverse, unrouted
from qiskit_symorg.circuits.segment import Segment
from qiskit_symorg.simulation.evolve import evolve
from qiskit_symorg.simulation.pauli_propagation import MAX_TERMS, PauliSums, TooManyTermsError

_MOST_AMPLITUDES = 2**20


def echo_circuit(segment: Segment, butterfly: str, folded: bool = False) -> QuantumCircuit:
    """U, W and U†. The parameters are U's and then an angle: π applies W, and 0 runs the same gates without.

    `folded` runs U U† U in place of U, for three times the noise. The barriers keep a transpiler from
    cancelling U against U†.
    """
    *weights, kick = ParameterVector("echo", segment.ansatz.num_parameters + 1)
    forward = segment.ansatz.assign_parameters(weights)
    half = forward.copy()
    for part in [inverse(forward), forward] if folded else []:
        half.barrier()
        half.compose(part, inplace=True)
    circuit = half.copy("echo")
    circuit.barrier()
    for qubit, letter in enumerate(reversed(butterfly)):
        if letter != "I":
            getattr(circuit, f"r{letter.lower()}")(
                kick, segment.measured[qubit] if segment.measured else qubit
            )
    circuit.barrier()
    circuit.compose(inverse(half), inplace=True)
    # A weight that lives only in the phase would cancel there, and lose its column.
    circuit.global_phase = forward.global_phase
    return circuit


def exact_otoc(segments: Sequence[Segment], butterfly: str, initial: str | None) -> np.ndarray:
    """The out-of-time-order correlator F_q = ⟨W(t) Z_q W(t) Z_q⟩ with W(t) = U†WU, as (steps, qubits).

    It is taken in the basis state `initial`, or averaged over all. Steps too large to compute are NaN.
    """
    otoc = np.full((sum(len(segment.steps) for segment in segments), len(butterfly)), np.nan)
    for segment in segments:
        starts = 2 ** len(butterfly) if initial is None else 1
        if starts << segment.ansatz.num_qubits <= _MOST_AMPLITUDES:
            otoc[segment.steps] = _from_vectors(segment, butterfly, initial)
        elif initial is None:
            otoc[segment.steps] = _from_pauli_weights(segment, butterfly)
    return otoc


def _row_blocks(circuit: QuantumCircuit, values: np.ndarray) -> list[list[Block]]:
    lowered = lower(circuit)
    blocks = fuse(gate_blocks(lowered, lowered.angles(values)))
    return [[block.rows(slice(row, row + 1)) for block in blocks] for row in range(len(values))]


def _from_vectors(segment: Segment, butterfly: str, initial: str | None) -> np.ndarray:
    states = np.arange(2 ** len(butterfly))
    starts = states if initial is None else np.array([int(initial, 2)])
    signs = 1.0 - 2 * (states[:, None] >> np.arange(len(butterfly)) & 1)
    values = np.pad(segment.weights, ((0, 0), (0, 1)), constant_values=np.pi)
    otoc = []
    for blocks in _row_blocks(echo_circuit(segment, butterfly), values):
        ends = evolve(blocks, (states[:, None] == starts)[None], segment.ansatz.num_qubits)[0]
        otoc.append(np.mean(signs[starts] * (abs(ends.T) ** 2 @ signs), axis=0))
    return np.array(otoc)


def _from_pauli_weights(segment: Segment, butterfly: str) -> np.ndarray:
    """F_q = 1 − 2 Σ c_P², over the Pauli strings P of U†WU = Σ c_P P with X or Y on q; (steps, qubits)."""
    otoc = np.full((len(segment.steps), len(butterfly)), np.nan)
    for row, blocks in enumerate(_row_blocks(unrouted(segment.ansatz, segment.measured), segment.weights)):
        spread = PauliSums.of(SparsePauliOp(butterfly), segment.ansatz.num_qubits)
        try:
            for block in reversed(blocks):
                if spread.letters[:, block.qubits].any():
                    spread = spread.conjugated(block, MAX_TERMS)
        except TooManyTermsError:
            continue
        otoc[row] = 1 - 2 * spread.coefficients[:, 0] ** 2 @ (spread.letters[:, : len(butterfly)] & 1)
    return otoc
