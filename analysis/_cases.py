"""The four-qubit examples of Ugail and Howard, Symmetry 18(6) 912 (2026), as exact states and as circuits.

State i is exp(−i t_i H) ⊗_q RY(β(τ_i) w_q)|0⟩ on a ring, with t from 0 to 4 and τ once round the circle.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy import cos, sin
from qiskit.quantum_info import SparsePauliOp, Statevector

import qiskit_symorg as so

QUBITS = 4
STEPS = 80
PUBLISHED = so.Scoring(multiplicity_share=0)
"""The scoring behind the paper's tables, which leave D_mult out."""


@dataclass(frozen=True)
class Case:
    """One moving example. `published` is its row of Table 2: H, D, M, C, Δ and Ψ."""

    name: str
    title: str
    symmetry: so.Symmetry
    model: str
    amplitude: Callable[[np.ndarray], np.ndarray]
    profile: Sequence[float]
    published: Sequence[float]
    trotter_steps: int
    fields: Mapping[str, np.ndarray] = field(default_factory=dict)

    def hamiltonian(self) -> SparsePauliOp:
        couplings = ["XX", "YY", "ZZ"] if self.model == "heisenberg" else ["XX", "YY"]
        terms = [(pair, [q, (q + 1) % QUBITS], 1.0) for pair in couplings for q in range(QUBITS)]
        terms += [(axis.upper(), [q], c[q]) for axis, c in self.fields.items() for q in range(QUBITS)]
        return SparsePauliOp.from_sparse_list(terms, QUBITS)

    def times(self, steps: int = STEPS) -> np.ndarray:
        return np.linspace(0, 4, steps)

    def inputs(self, steps: int = STEPS) -> np.ndarray:
        return np.outer(self.amplitude(2 * np.pi * np.arange(steps) / steps), self.profile)

    def exact_index(self) -> so.Index:
        """From the matrix exponential, as in the paper."""
        encoder, hamiltonian = so.ansatzes.ry_encoder(QUBITS), self.hamiltonian()
        encoded = np.array([Statevector(encoder.assign_parameters(row)).data for row in self.inputs()])
        energies, modes = np.linalg.eigh(hamiltonian.to_matrix())
        states = (encoded @ modes.conj() * np.exp(-1j * np.outer(self.times(), energies))) @ modes.T
        return so.index_of_states(states, self.symmetry, hamiltonian)

    def trajectory(self, steps: int = STEPS, trotter_steps: int | None = None) -> so.Trajectory:
        """The circuits that a device can run, in second-order Trotter steps."""
        ansatz = so.ansatzes.evolution(
            QUBITS,
            self.model,
            trotter_steps=trotter_steps or self.trotter_steps,
            ring=True,
            fields=self.fields,
        )
        encoder = so.ansatzes.ry_encoder(QUBITS)
        return so.Trajectory(ansatz, self.times(steps)[:, None], encoder=encoder, inputs=self.inputs(steps))


# Both cases of a group take the same Trotter steps, so that they meet the same noise: enough to bring
# Ψ_G within 0.005 of the exact value.
_X_FIELD = np.array([0.7, 0.9, 1.1, 1.3])
_Z_FIELD = np.array([0.2, -0.35, 0.55, -0.15])

U1_ORGANISED = Case(
    "u1_organised",
    "U(1) organised",
    so.U1(QUBITS),
    "xy",
    amplitude=lambda tau: 0.82 + 0.35 * sin(tau) + 0.1 * sin(3 * tau),
    profile=(0.7, 1.0, 1.2, 0.9),
    published=(0.648, 0.205, 0.276, 1.0, 0.0, 0.400),
    trotter_steps=16,
)
U1_BREAKING = Case(
    "u1_breaking",
    "U(1) breaking",
    so.U1(QUBITS),
    "xy",
    amplitude=lambda tau: 0.9 + 0.5 * sin(tau + 0.4),
    profile=(1.1, 0.6, 1.4, 0.8),
    published=(0.898, 0.320, 0.090, 0.732, 0.104, 0.361),
    trotter_steps=16,
    fields={"x": 3.5 * _X_FIELD},
)
SU2_ORGANISED = Case(
    "su2_organised",
    "SU(2) organised",
    so.SU2(QUBITS),
    "heisenberg",
    amplitude=lambda tau: 0.95 + 0.3 * sin(tau) + 0.12 * cos(2 * tau),
    profile=(0.6, 1.1, 1.4, 0.8),
    published=(0.269, 0.208, 0.117, 1.0, 0.0, 0.209),
    trotter_steps=8,
)
SU2_BREAKING = Case(
    "su2_breaking",
    "SU(2) breaking",
    so.SU2(QUBITS),
    "heisenberg",
    amplitude=lambda tau: 0.8 + 0.45 * sin(tau + 0.8),
    profile=(1.2, 0.8, 1.0, 1.5),
    published=(0.201, 0.163, 0.125, 0.859, 0.051, 0.145),
    trotter_steps=8,
    fields={"z": 0.8 * _Z_FIELD, "x": 0.35 * _X_FIELD},
)

CASES = (U1_ORGANISED, U1_BREAKING, SU2_ORGANISED, SU2_BREAKING)
PAIRS = {"U(1)": (U1_ORGANISED, U1_BREAKING), "SU(2)": (SU2_ORGANISED, SU2_BREAKING)}


def collapsed_index(symmetry: so.Symmetry) -> so.Index:
    """The frozen example: two excitations for U(1), and none for SU(2)."""
    state = Statevector.from_label("0011" if isinstance(symmetry, so.U1) else "0000")
    return so.index_of_states([state] * STEPS, symmetry)
