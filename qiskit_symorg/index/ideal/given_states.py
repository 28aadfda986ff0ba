"""States and generators that the user gives as numbers, checked."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from qiskit import QuantumCircuit
from qiskit.quantum_info import DensityMatrix, SparsePauliOp, StabilizerState, Statevector

from qiskit_symorg.circuits.values import SLACK, state_rows
from qiskit_symorg.core.errors import InputError, finite_array
from qiskit_symorg.core.operators import Symbolic, operator_matrix, pauli_sum
from qiskit_symorg.index.defect.commutation import TOLERANCE
from qiskit_symorg.index.defect.generator import commutator_ratios
from qiskit_symorg.simulation.pauli_propagation import PauliSums
from qiskit_symorg.symmetries.base import Symmetry
from qiskit_symorg.symmetries.generators import generator_matrix


def checked_states(states: Any, symmetry: Symmetry) -> np.ndarray:
    """Unit vectors (steps, 2ⁿ), or density matrices (steps, 2ⁿ, 2ⁿ) of trace 1."""
    single = isinstance(states, Statevector | DensityMatrix | StabilizerState | QuantumCircuit)
    listed = [states] if single else states
    if isinstance(listed, list | tuple | Iterator):
        listed = [
            Statevector(state.clifford.to_circuit()) if isinstance(state, StabilizerState) else state
            for state in listed
        ]
        if any(isinstance(state, QuantumCircuit) for state in listed):
            raise InputError(
                "states holds circuits. Use ideal(Trajectory.from_circuits(circuits), symmetry)."
            )
        if any(isinstance(state, DensityMatrix) for state in listed):
            listed = [DensityMatrix(state) if isinstance(state, Statevector) else state for state in listed]
    array = np.atleast_2d(finite_array("states", listed, complex))
    size = 2**symmetry.num_qubits
    if array.shape[1:] not in ((size,), (size, size)) or len(array) == 0:
        raise InputError(
            f"states has shape {array.shape}. For {symmetry!r} give vectors (steps, {size}) or density "
            f"matrices (steps, {size}, {size})."
        )
    if array.ndim == 2:
        # The rows of a density matrix cannot all have norm 1, so a square array is never ambiguous.
        is_matrix = len(array) == size and abs(np.trace(array) - 1) <= SLACK
        if not is_matrix or abs(np.linalg.norm(array, axis=1) - 1).max() <= SLACK:
            return state_rows(array, symmetry.num_qubits, "states")
        array = array[None]
    for step, state in enumerate(array):
        _check_density_matrix(state, f"states[{step}]")
        state /= np.trace(state).real
    return array


def _check_density_matrix(state: np.ndarray, name: str) -> None:
    if abs(state - state.conj().T).max() > SLACK:
        raise InputError(f"{name} is not Hermitian. Give density matrices.")
    if abs(np.trace(state) - 1) > SLACK:
        raise InputError(f"{name} has trace {np.trace(state).real:.6g}. Divide each matrix by its trace.")
    try:
        np.linalg.cholesky(state + SLACK * np.eye(len(state)))
    except np.linalg.LinAlgError:
        raise InputError(
            f"{name} has the negative eigenvalue {np.linalg.eigvalsh(state)[0]:.3g}. If it was "
            "reconstructed from shots, give the shots to estimate(), which is not biased by their noise."
        ) from None


def generator_ratios(generator: Any, symmetry: Symmetry) -> np.ndarray:
    """‖[H, T]‖_F / ‖H‖_F for each of the group's generators T; 0 if H = 0."""
    if isinstance(generator, Symbolic):
        operator = pauli_sum(generator, "generator").simplify(atol=0, rtol=0)
        shape, entries = (2**operator.num_qubits,) * 2, operator.coeffs.copy()
    else:
        operator, entries = None, operator_matrix(generator, "generator")
        shape = entries.shape
    if shape != (2**symmetry.num_qubits,) * 2:
        raise InputError(f"generator has shape {shape}. Give an operator on {symmetry.num_qubits} qubits.")
    entries /= np.linalg.norm(entries) or 1
    if np.linalg.norm(entries - entries.conj().T) > SLACK:
        raise InputError("generator is not Hermitian. Give H itself, not the unitary exp(−iH).")
    if operator is not None:
        terms = PauliSums.of(SparsePauliOp(operator.paulis, entries), symmetry.num_qubits)
        return np.nan_to_num(commutator_ratios(terms, symmetry.generators)[0])
    matrices = map(generator_matrix, symmetry.generators)
    ratios = np.array([np.linalg.norm(matrix @ entries - entries @ matrix) for matrix in matrices])
    return np.where(ratios < TOLERANCE, 0.0, ratios)
