"""Exact expectation values of one circuit and their derivatives by its angles."""

import numpy as np
from qiskit.quantum_info import SparsePauliOp

from qiskit_symorg.circuits.lowering import Lowered
from qiskit_symorg.core.errors import require_memory
from qiskit_symorg.simulation.adjoint.gate_program import MOVE, gate_program
from qiskit_symorg.simulation.adjoint.kernels import sweep
from qiskit_symorg.simulation.adjoint.lanes import WIDTH


class Simulator:
    """⟨ψ|U†OU|ψ⟩ and its gradient by the adjoint method (Jones and Gacon, arXiv:2009.02823).

    U is the ansatz, O is `observable` on its wires, and ψ comes from the encoder or is given as a vector.
    """

    def __init__(self, ansatz: Lowered, observable: SparsePauliOp, encoder: Lowered | None) -> None:
        # Three states in each lane, and the observable's sparse matrix with room to build it.
        flips = len(np.unique(observable.paulis.x, axis=0))
        require_memory(
            2.0 ** min(ansatz.num_qubits, 500) * (3 * 16 * WIDTH + 48 * flips),
            f"Exact simulation of {ansatz.num_qubits} qubits",
            "Use fewer qubits, or train on a backend.",
        )
        matrix = observable.to_matrix(sparse=True, force_serial=True)
        self._observable = (matrix.data, matrix.indices.astype(np.intp), matrix.indptr.astype(np.intp))
        self._size = 2**ansatz.num_qubits
        self._ansatz = gate_program(ansatz)
        self._encoder = encoder
        self._encoder_moves = np.zeros(0, MOVE) if encoder is None else gate_program(encoder)

    def run(self, angles: np.ndarray, inputs: np.ndarray, gradient: bool) -> tuple[np.ndarray, np.ndarray]:
        """⟨O⟩ (rows of angles, inputs), and its gradient along a third axis, empty unless asked for."""
        vectors = inputs if np.iscomplexobj(inputs) else np.ones((len(inputs), 1), complex)
        encoding = np.zeros((len(inputs), 0)) if self._encoder is None else self._encoder.angles(inputs)
        encoding, vectors, angles = map(np.ascontiguousarray, (encoding, vectors, angles))
        return sweep(
            self._size,
            self._encoder_moves,
            encoding,
            vectors,
            self._ansatz,
            angles,
            self._observable,
            gradient,
        )
