"""The exact states of a trajectory's steps."""

from collections.abc import Sequence

import numpy as np

from qiskit_symorg.circuits.blocks import evolve, fuse, gate_blocks
from qiskit_symorg.circuits.lowering import lower
from qiskit_symorg.circuits.normalise import unrouted
from qiskit_symorg.circuits.segment import Segment, by_ansatz, step_positions
from qiskit_symorg.core.errors import require_memory


def state_bytes(segments: Sequence[Segment]) -> float:
    """The memory that `state_vectors` needs."""
    steps = sum(len(segment.steps) for segment in segments)
    width = max(segment.ansatz.num_qubits for segment in segments)
    return 16 * (2 * steps * 2.0 ** min(segments[0].num_qubits, 500) + 4 * 2.0 ** min(width, 500))


def state_vectors(segments: Sequence[Segment]) -> np.ndarray:
    """(steps, 2ⁿ): the logical state of each step, up to its phase, in rising order of `steps`."""
    num_qubits = segments[0].num_qubits
    require_memory(
        state_bytes(segments), f"Exact states of {num_qubits} qubits", "Use fewer qubits or steps."
    )
    position = step_positions(segments)
    states = np.empty((len(position), 2**num_qubits), complex)
    for sharing in by_ansatz(segments):
        ansatz = lower(unrouted(sharing[0].ansatz, sharing[0].measured))
        for segment in sharing:
            blocks = gate_blocks(ansatz, ansatz.angles(segment.weights))
            start = segment.state
            if start is None:
                start = np.eye(1, 2**num_qubits)[0]
                if segment.encoder is not None and segment.inputs is not None:
                    encoder = lower(segment.encoder)
                    blocks = gate_blocks(encoder, encoder.angles(segment.inputs)) + blocks
            rows = [position[step] for step in segment.steps]
            states[rows] = evolve(fuse(blocks), start[None, :, None], ansatz.num_qubits)[..., 0]
    return states
