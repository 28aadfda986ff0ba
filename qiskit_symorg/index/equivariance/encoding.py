"""Whether a transformed state is the state of a transformed input: g ψ(x, w) ∝ ψ(x′, w), for all weights w.

This is the condition of Meyer et al., arXiv:2205.06217, on the initial state and the encoding together. How
the group acts on the inputs is not given, so x′ is sought, at a random x and two random w.
"""

from collections.abc import Sequence

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter
from scipy.sparse import csr_array

from qiskit_symorg.circuits.blocks import fuse, gate_blocks
from qiskit_symorg.circuits.lowering import lower
from qiskit_symorg.core.errors import InputError
from qiskit_symorg.index.equivariance.gates import VALUES
from qiskit_symorg.simulation.evolve import evolve
from qiskit_symorg.symmetries.base import FiniteGroup, Symmetry
from qiskit_symorg.symmetries.generators import generator_matrix, traceless_norm

MAX_WIDTH = 16
"""Each step of the search evolves two states for every input."""

_STEP = 1e-7  # Of the finite differences, whose error is then about as large as their rounding.
_MATCH = 1e-5  # A distance between unit vectors that is within that error.
_ITERATIONS = 20  # Gauss–Newton needs fewer than ten from a start that leads to an exact solution.


def encoding_is_equivariant(
    circuits: Sequence[QuantumCircuit], inputs: Sequence[Parameter], symmetry: Symmetry
) -> bool | None:
    """For normalised `circuits` that act in turn on |0…0⟩, and whose ansatz commutes. `None` if too wide."""
    if max(circuit.num_qubits for circuit in circuits) > MAX_WIDTH:
        return None
    family = _States(circuits, inputs, symmetry.num_qubits)
    for factor in symmetry.factors:
        for generator in factor.generators:
            matrix = generator_matrix(generator)
            # One Pauli string stands for the group of two elements that it forms with the identity.
            if isinstance(factor, FiniteGroup) or len(generator) == 1:  # type: ignore[arg-type]
                if not family.is_closed_under(matrix / abs(matrix[[0]]).power(2).sum() ** 0.5):
                    return False
            elif not family.is_tangent(matrix / traceless_norm(generator)):
                return False
    return True


class _States:
    """x → ψ(x, w) at two random w."""

    def __init__(
        self, circuits: Sequence[QuantumCircuit], inputs: Sequence[Parameter], num_qubits: int
    ) -> None:
        rng = np.random.default_rng(0)
        others = [p for circuit in circuits for p in circuit.parameters if p not in set(inputs)]
        column = {parameter: number for number, parameter in enumerate([*inputs, *others])}
        self._parts = [(lower(circuit), [column[p] for p in circuit.parameters]) for circuit in circuits]
        self._weights, self._point = rng.uniform(*VALUES, (2, len(others))), rng.uniform(*VALUES, len(inputs))
        self._zero = np.eye(2**num_qubits, 1)[None]
        self._states, self._slopes = self._at(self._point)

    def _at(self, point: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """ψ (2, 2ⁿ), and (inputs, 2, 2ⁿ) the part of ∂ψ/∂x that is not a change of phase."""
        points = point + _STEP * np.eye(len(point) + 1, len(point), -1)
        values = np.hstack([points.repeat(2, axis=0), np.tile(self._weights, (len(points), 1))])
        states = self._zero.repeat(len(values), axis=0)
        for lowered, columns in self._parts:
            states = evolve(
                fuse(gate_blocks(lowered, lowered.angles(values[:, columns]))), states, lowered.num_qubits
            )
        states = states.reshape(len(points), 2, -1)
        return states[0], _orthogonal((states[1:] - states[0]) / _STEP, states[0])

    def is_tangent(self, generator: csr_array) -> bool:
        """Whether some change of the inputs moves the states as exp(−iθT) starts to."""
        motion = _orthogonal(-1j * (generator @ self._states.T).T[None], self._states)
        fitted = np.tensordot(_fit(self._slopes, motion), self._slopes, 1)
        return bool(np.linalg.norm(fitted - motion) < _MATCH)

    def is_closed_under(self, unitary: csr_array) -> bool:
        """Whether Gauss–Newton finds x′, from x itself or from a linear guess about a point that g may keep.

        Equal inputs are kept by any permutation of them, and 0 by any linear map.
        """
        wanted = (unitary @ self._states.T).T
        for centre in (sum(VALUES) / 2, 0.0, None):
            try:
                point = self._point if centre is None else self._guess(unitary, centre)
                for _ in range(_ITERATIONS):
                    states, slopes = self._at(point)
                    miss = wanted / _phases(wanted, states) - states
                    if np.linalg.norm(miss) < _MATCH:
                        return True
                    point = point + (step := _fit(slopes, miss[None])[0])
                    if np.linalg.norm(step) < _STEP:
                        break
            except InputError:  # The search has left the inputs at which the angles are defined.
                continue
        return False

    def _guess(self, unitary: csr_array, centre: float) -> np.ndarray:
        states, slopes = self._at(np.full(len(self._point), centre))
        change = np.tensordot(self._point - centre, slopes, 1)
        turned = (unitary @ change.T).T / _phases((unitary @ states.T).T, states)
        return centre + _fit(slopes, turned[None])[0]


def _phases(vectors: np.ndarray, states: np.ndarray) -> np.ndarray:
    return np.exp(1j * np.angle(np.vecdot(states, vectors)))[:, None]


def _orthogonal(vectors: np.ndarray, states: np.ndarray) -> np.ndarray:
    return vectors - np.vecdot(states, vectors)[..., None] * states


def _fit(slopes: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """(targets, inputs): the real combinations of `slopes` that come nearest to each target."""
    size = targets[0].size
    matrix, wanted = (
        np.ascontiguousarray(each).reshape(-1, size).view(float).T for each in (slopes, targets)
    )
    return np.linalg.lstsq(matrix, wanted, rcond=_MATCH)[0].T
