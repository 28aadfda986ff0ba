"""The exact states of a trajectory's steps."""

from collections.abc import Iterator, Sequence

import numpy as np

from qiskit_symorg.circuits.blocks import Block, fuse, gate_blocks
from qiskit_symorg.circuits.lowering import lower
from qiskit_symorg.circuits.segment import Segment, by_ansatz, step_positions
from qiskit_symorg.core.errors import require_memory
from qiskit_symorg.simulation.evolve import evolve


def segment_blocks(segments: Sequence[Segment]) -> Iterator[tuple[Segment, list[int], list[Block]]]:
    """Each segment, the places of its steps, and the blocks that act on its `state`, or else on |0…0⟩."""
    position = step_positions(segments)
    for sharing in by_ansatz(segments):
        ansatz = sharing[0].lowered_ansatz()
        for segment in sharing:
            gates = gate_blocks(ansatz, ansatz.angles(segment.weights))
            if segment.encoder is not None and segment.inputs is not None and segment.state is None:
                encoder = lower(segment.encoder)
                gates = gate_blocks(encoder, encoder.angles(segment.inputs)) + gates
            yield segment, [position[step] for step in segment.steps], fuse(gates)


def state_bytes(segments: Sequence[Segment]) -> int:
    """The memory that `state_vectors` needs."""
    steps = sum(len(segment.steps) for segment in segments)
    width = max(segment.ansatz.num_qubits for segment in segments)
    return 16 * (2 * steps * 2 ** segments[0].num_qubits + 4 * 2**width)


def state_vectors(segments: Sequence[Segment]) -> np.ndarray:
    """(steps, 2ⁿ): the logical state of each step, up to its phase, in rising order of `steps`."""
    num_qubits = segments[0].num_qubits
    require_memory(
        state_bytes(segments), f"Exact states of {num_qubits} qubits", "Use fewer qubits or steps."
    )
    states = np.empty((sum(len(segment.steps) for segment in segments), 2**num_qubits), complex)
    for segment, places, blocks in segment_blocks(segments):
        start = np.eye(1, 2**num_qubits)[0] if (state := segment.state) is None else state
        states[places] = evolve(blocks, start[None, :, None], segment.ansatz.num_qubits)[..., 0]
    return states
