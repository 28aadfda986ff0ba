"""The rotations of a circuit on which an expectation value can depend."""

from collections.abc import Sequence
from functools import lru_cache, reduce

import numpy as np
from qiskit.quantum_info import PTM, Operator, SparsePauliOp

from qiskit_symorg.circuits.lowering import Fixed, Lowered

_WIDEST = 3
"""A wider gate's transfer matrix is slow to build, so it is taken to mix all letters."""
_GENERIC_ANGLE = np.array([1.0])
"""No multiple of it is a multiple of π, so no entry of a rotation's transfer matrix vanishes by chance."""
_ROUNDING = 1e-14  # Of an entry of a transfer matrix, which is a sum of a few dozen products.


def angles_in_light_cone(circuit: Lowered, observables: Sequence[SparsePauliOp]) -> np.ndarray:
    """The positions of the angles that can change some ⟨O⟩, for some input state and other angles.

    The observables are taken backwards through the circuit, keeping for each qubit only the set of letters
    that their Pauli strings may hold. A rotation that commutes with all such strings has no effect: one
    outside the light cone, or an RZ just before Z is read.
    """
    letters = np.zeros((circuit.num_qubits, 4), bool)
    for observable in observables:
        x, z = observable.paulis.x, observable.paulis.z
        letters |= np.stack([~x & ~z, x & ~z, x & z, ~x & z], axis=-1).any(axis=0)
    angles = []
    for gate in reversed(circuit.gates):
        qubits = list(gate.qubits)
        if not letters[qubits, 1:].any():
            continue
        if len(qubits) > _WIDEST:
            letters[qubits] = True
            continue
        matrix = gate.matrix if isinstance(gate, Fixed) else gate.matrices(_GENERIC_ANGLE)[0]
        before = _conjugated(np.asarray(matrix, complex).tobytes(), letters[qubits].tobytes())
        if before is not None:
            letters[qubits] = before
            angles += [] if isinstance(gate, Fixed) else [gate.angle]
    return np.array(angles[::-1], np.intp)


@lru_cache(maxsize=1024)
def _conjugated(matrix: bytes, after: bytes) -> np.ndarray | None:
    """(qubits, 4): the letters of U†PU for the strings P of those `after`; `None` if U commutes with all."""
    letters = np.frombuffer(after, bool).reshape(-1, 4)
    width = len(letters)
    transfer = PTM(Operator(np.frombuffer(matrix, complex).reshape(2**width, -1))).data
    strings = np.flatnonzero(reduce(np.kron, letters[::-1]))
    reached = np.abs(transfer[strings]) > _ROUNDING
    if np.abs(transfer - np.eye(4**width))[strings].max() < _ROUNDING:
        return None
    found = reached.any(axis=0).reshape((4,) * width).T
    return np.array([np.moveaxis(found, qubit, 0).reshape(4, -1).any(axis=1) for qubit in range(width)])
