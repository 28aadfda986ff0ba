"""The defect's definitions with full matrices, as the judge of the fast code."""

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterExpression
from qiskit.circuit.library import PermutationGate
from qiskit.quantum_info import Operator

from qiskit_symorg.symmetries.generators import QubitMap

norm = np.linalg.norm


def generator_matrices(symmetry):
    return [
        PermutationGate(np.argsort(each.targets)).to_matrix()
        if isinstance(each, QubitMap)
        else each.to_matrix()
        for each in symmetry.generators
    ]


def unitary_defect(unitary, symmetry):
    """δ(U), and the same without the division by ‖T‖."""
    matrices = generator_matrices(symmetry)
    relative = np.array([norm(unitary.conj().T @ t @ unitary - t) for t in matrices]) / np.sqrt(len(unitary))
    return np.array([np.mean(relative / [norm(t) for t in matrices]), relative.mean()])


def hamiltonian_defect(hamiltonian, symmetry):
    matrices = generator_matrices(symmetry)
    relative = np.array([norm(hamiltonian @ t - t @ hamiltonian) for t in matrices]) / norm(hamiltonian)
    return np.array([np.mean(relative / [norm(t) for t in matrices]), relative.mean()])


def formula_defect(circuit: QuantumCircuit, weights, symmetry):
    """For affine angles, U(εθ) = F (1 − iεH_θ + …), so H_θ is a derivative and F the circuit at θ = 0."""
    assert not isinstance(circuit.global_phase, ParameterExpression)
    back, fixed, ahead = (Operator(circuit.assign_parameters(e * weights)).data for e in (-1e-5, 0, 1e-5))
    hamiltonian = 1j * fixed.conj().T @ (ahead - back) / 2e-5
    hamiltonian -= np.eye(len(fixed)) * np.trace(hamiltonian) / len(fixed)
    return hamiltonian_defect(hamiltonian, symmetry) + unitary_defect(fixed, symmetry)
