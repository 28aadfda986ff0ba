"""Exact expectation values of one circuit and their derivatives by its angles."""

from collections.abc import Sequence

import numpy as np
from qiskit.quantum_info import SparsePauliOp
from scipy.sparse import vstack

from qiskit_symorg.circuits.lowering import Lowered
from qiskit_symorg.core.errors import require_memory
from qiskit_symorg.simulation.adjoint.gate_program import gate_program
from qiskit_symorg.simulation.adjoint.kernels import sweep
from qiskit_symorg.simulation.adjoint.lanes import WIDTH

_ZERO_STATE = np.ones((1, 1), complex)


class Simulator:
    """⟨ψ|U†O_kU|ψ⟩ and its gradient by the adjoint method (Jones and Gacon, arXiv:2009.02823).

    Args:
        circuits: U is one after the other, and its angles are theirs, side by side.
        observables: The O_k, on the circuits' wires.
        wanted: The positions of the angles to differentiate by.
    """

    def __init__(
        self, circuits: Sequence[Lowered], observables: Sequence[SparsePauliOp], wanted: np.ndarray
    ) -> None:
        # Three states in each lane, and the observables' sparse matrices with room to build them.
        width = circuits[0].num_qubits
        flips = sum(len(np.unique(observable.paulis.x, axis=0)) for observable in observables)
        require_memory(
            2.0 ** min(width, 500) * (3 * 16 * WIDTH + 48 * flips),
            f"Exact simulation of {width} qubits",
            "Use fewer qubits, or train on a backend.",
        )
        matrix = vstack([each.to_matrix(sparse=True, force_serial=True) for each in observables], "csr")
        self._observables = (matrix.data, matrix.indices.astype(np.intp), matrix.indptr.astype(np.intp))
        self._size, self._wanted = 2**width, wanted
        programs = [gate_program(circuit) for circuit in circuits]
        offsets = np.cumsum([0, *(len(circuit.angles) for circuit in circuits)])
        for program, offset in zip(programs, offsets, strict=False):
            program["angle"][program["angle"] >= 0] += offset
        self._moves = np.concatenate(programs)
        self._first_wanted_move = int(np.append(np.isin(self._moves["angle"], wanted), True).argmax())

    def run(
        self, vectors: np.ndarray | None, angles: np.ndarray, mixtures: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """⟨O_k⟩, and the gradient of each Σ_k mixtures[s, m, k] ⟨O_k⟩ by the wanted angles.

        Args:
            vectors: (samples, amplitudes): each ψ; or `None` for |0…0⟩.
            angles: (points, samples, angles).
            mixtures: (samples, mixtures, observables).

        Returns:
            Arrays of the shapes (points, samples, observables) and (points, samples, mixtures, wanted).
        """
        points, samples = angles.shape[:2]
        starts = np.zeros(points * samples, int) if vectors is None else np.tile(np.arange(samples), points)
        values, gradients = sweep(
            self._size,
            _ZERO_STATE if vectors is None else np.ascontiguousarray(vectors),
            starts,
            self._moves,
            np.ascontiguousarray(angles.reshape(len(starts), angles.shape[2])),
            self._observables,
            np.ascontiguousarray(mixtures if points == 1 else np.tile(mixtures, (points, 1, 1))),
            self._wanted,
            self._first_wanted_move,
        )
        return values.reshape(points, samples, -1), gradients.reshape(points, samples, *gradients.shape[1:])
