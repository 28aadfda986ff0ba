"""The gates that join two copies of a state, and the calibration of their noise.

Wires q and n + q form a pair. After the pairing gate its outcome is A + 2B: 0 and 3 for |00⟩ and |11⟩,
1 for the singlet and 2 for the remaining triplet state.
"""

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter, ParameterVector
from qiskit.circuit.library import XXPlusYYGate

from qiskit_symorg.core.plan import Shots, Task, pack_bits, unpack_bits
from qiskit_symorg.estimation.bootstrap import batch_means
from qiskit_symorg.estimation.readout import LEAST_CONTRAST

CALIBRATION = "pairing-calibration"
SIGNS = np.array([1, -1, 1, 1])
ONES = np.array([0, 1, 1, 2])
"""For each outcome: the eigenvalue of the swap, and the number of ones."""

# Polar angles of A and of B, and a common azimuth: |00⟩, |11⟩, |10⟩, |01⟩, and four states on the equator.
_STATES = np.pi * np.array(
    [[0, 0, 0], [1, 1, 0], [1, 0, 0], [0, 1, 0], *([0.5, 0.5, k / 2] for k in range(4))]
)
CALIBRATION_STATES = len(_STATES)


def phases(num_qubits: int) -> np.ndarray:
    """φ_k = (k + ½) π / 2m for k < m = ⌊n/2⌋ + 1, where the cos((a − b)φ) of one a + b are orthogonal."""
    count = num_qubits // 2 + 1
    return (np.arange(count) + 0.5) * np.pi / (2 * count)


def pairing_circuit(num_qubits: int) -> QuantumCircuit:
    """A phase on each qubit of copy A, then the gate that tells the singlet of each pair from the rest."""
    circuit = QuantumCircuit(2 * num_qubits, name="pairing")
    circuit.p(Parameter("phase"), range(num_qubits))
    for qubit in range(num_qubits):
        circuit.append(XXPlusYYGate(np.pi / 2, np.pi / 2), [qubit, num_qubits + qubit])
    return circuit


def calibration_task(pairing: QuantumCircuit, shots: int) -> Task:
    """Pure product states through the pairing gates, `shots` times each."""
    half, angles = pairing.num_qubits // 2, ParameterVector("angle", 3)
    preparation = QuantumCircuit(2 * half)
    preparation.ry(angles[0], range(half))
    preparation.ry(angles[1], range(half, 2 * half))
    preparation.rz(angles[2], range(2 * half))
    return Task(
        CALIBRATION, pairing, np.zeros((len(_STATES), 1)), shots, preparation, _STATES, twirl_readout=True
    )


def pair_outcomes(packed: np.ndarray, num_qubits: int) -> np.ndarray:
    """(shots, pairs) outcomes from the packed bits of both copies."""
    bits = unpack_bits(packed, 2 * num_qubits)
    return bits[:, :num_qubits] + 2 * bits[:, num_qubits:]


def pack_pairs(outcomes: np.ndarray) -> np.ndarray:
    """Pack outcomes so that the two bits of each pair are neighbours."""
    return pack_bits(
        np.stack([outcomes & 1, outcomes >> 1], axis=-1).reshape(len(outcomes), 2 * outcomes.shape[1])
    )


def inverse_confusion(calibration: Shots, batches: int) -> np.ndarray | None:
    """(batches, pairs, true outcome, outcome read), each from its own stretch of the calibration.

    `None` where the pairing is so noisy that the singlet cannot be recognised.
    """
    pairs = calibration.num_bits // 2
    states = (np.eye(4)[pair_outcomes(calibration.row(row), pairs)] for row in range(len(_STATES)))
    by_batch = [batch_means(state.reshape(len(state), -1), batches) for state in states]
    rates = np.reshape(by_batch, (len(_STATES), batches, pairs, 4))
    # Every error rate is read off an outcome that never occurs without noise, so none is invented.
    zeros, ones, single, equator = rates[0], rates[1], rates[2:4].mean(axis=0), rates[4:].mean(axis=0)
    swapped = 2 * equator[..., 1] - (zeros[..., 1] + ones[..., 1]) / 2
    kept = single[..., 1] + single[..., 2] - swapped
    singlet = np.stack([single[..., 0], kept, swapped, single[..., 3]], axis=-1)
    confusion = np.stack([zeros, singlet, singlet[..., [0, 2, 1, 3]], ones], axis=-1)
    mean = confusion.mean(axis=0)
    if np.linalg.svd(mean, compute_uv=False).min() < LEAST_CONTRAST:
        return None
    inverse = np.linalg.inv(mean)
    return inverse - inverse @ (confusion - mean) @ inverse
