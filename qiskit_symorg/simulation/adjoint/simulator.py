"""Exact expectation values of one circuit and their derivatives by its angles."""

from collections.abc import Sequence

import numpy as np
from qiskit.quantum_info import SparsePauliOp
from scipy.sparse import vstack

from qiskit_symorg.circuits.lowering import Lowered
from qiskit_symorg.core.errors import fits_in_memory, require_memory
from qiskit_symorg.core.workers import Map, allowed_threads, thread_map
from qiskit_symorg.simulation.adjoint import stages
from qiskit_symorg.simulation.adjoint.gate_program import gate_program
from qiskit_symorg.simulation.adjoint.kernels import sweep
from qiskit_symorg.simulation.adjoint.lanes import WIDTH

WHOLE_QUBITS = 13
"""Up to here whole states fill the lanes. Beyond it, cache misses cost more than working in stages."""

_ZERO_STATE = np.ones((1, 1), complex)


class Simulator:
    """⟨ψ|U†O_kU|ψ⟩ and its gradient by the adjoint method (Jones and Gacon, arXiv:2009.02823).

    The work is cut into tasks, and their sums are added, in a way that does not depend on the number of
    threads. So the results do not either, to the last bit.

    Args:
        circuits: U is one after the other, and its angles are theirs, side by side.
        observables: The O_k, on the circuits' wires.
        wanted: The positions of the angles to differentiate by.
    """

    def __init__(
        self, circuits: Sequence[Lowered], observables: Sequence[SparsePauliOp], wanted: np.ndarray
    ) -> None:
        width = circuits[0].num_qubits
        widest = max((len(gate.qubits) for circuit in circuits for gate in circuit.gates), default=0)
        whole = width <= WHOLE_QUBITS or widest > stages.PART_QUBITS
        # Three states for each row at work, and the observables' sparse matrices with room to build them.
        size, lanes = 2 ** min(width, 500), WIDTH if whole else 1
        self._thread_bytes = 3 * 16 * lanes * size
        flips = sum(len(np.unique(observable.paulis.x, axis=0)) for observable in observables)
        require_memory(
            self._thread_bytes + 48 * flips * size,
            f"Exact simulation of {width} qubits",
            "Use fewer qubits, or train on a backend.",
        )
        matrix = vstack([each.to_matrix(sparse=True, force_serial=True) for each in observables], "csr")
        stacked = (matrix.data, matrix.indices.astype(np.uintp), matrix.indptr.astype(np.uintp))
        programs = [gate_program(circuit) for circuit in circuits]
        offsets = np.cumsum([0, *(len(circuit.angles) for circuit in circuits)])
        for program, offset in zip(programs, offsets, strict=False):
            program["angle"][program["angle"] >= 0] += offset
        moves, self._wanted = np.concatenate(programs), wanted
        kept = int(np.append(np.isin(moves["angle"], wanted), True).argmax())
        self._program = size, moves, kept, stacked, wanted
        self._staged = None if whole else stages.StagedSweep(*self._program)
        self._task_rows = max(stages.TASK_AMPLITUDES // size, WIDTH) if whole else 1

    def run(
        self, vectors: np.ndarray | None, angles: np.ndarray, mixtures: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """⟨O_k⟩, and the gradient of each Σ_k mixtures[r, m, k] ⟨O_k⟩ by the wanted angles.

        Args:
            vectors: (samples, amplitudes): row r starts from ψ = vectors[r % samples]; or `None` for |0…0⟩.
            angles: (rows, angles).
            mixtures: (samples or 1, mixtures, observables), which repeat in the same way.

        Returns:
            Arrays of the shapes (rows, observables) and (rows, mixtures, wanted).
        """
        rows, step, staged, (samples, count, outputs) = (
            len(angles),
            self._task_rows,
            self._staged,
            mixtures.shape,
        )
        values, gradients = np.empty((rows, outputs)), np.empty((rows, count, len(self._wanted)))
        states = _ZERO_STATE if vectors is None else np.ascontiguousarray(vectors)
        angles, mixtures = np.ascontiguousarray(angles), np.ascontiguousarray(mixtures)

        def run_task(row: int, each: Map = map) -> None:
            if staged is None:
                sweep(*self._program, states, angles, mixtures, values, gradients, row, min(row + step, rows))
            else:
                own = states[row % len(states)], angles[row], mixtures[row % samples]
                values[row], gradients[row] = staged.run(each, *own)

        firsts, tasks_of_row = range(0, rows, step), 1 if staged is None else staged.tasks
        if len(firsts) * tasks_of_row == 1:
            run_task(0)
            return values, gradients
        # Threads share out the rows or the parts of one state, whichever gives more tasks and fits.
        with thread_map(threads := allowed_threads()) as threaded:
            if len(firsts) > tasks_of_row and fits_in_memory(threads * self._thread_bytes):
                list(threaded(run_task, firsts))
            else:
                for row in firsts:
                    run_task(row, threaded)
        return values, gradients
