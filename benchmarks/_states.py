"""Trajectories of density matrices with known indices, and shots drawn from them by dense algebra.

Nothing here uses the package's simulator, so tests and benchmarks can judge the estimator alone.
"""

from functools import cache, cached_property, reduce

import numpy as np
from qiskit.quantum_info import SparsePauliOp

import qiskit_symorg as so
from qiskit_symorg.core.plan import PAULI_AXES, Shots
from qiskit_symorg.index.index import score
from qiskit_symorg.protocols.base import Goal
from qiskit_symorg.protocols.choice import PROTOCOLS, choose, make_plan

KINDS = ("frozen", "one sector", "spread out", "noisy", "incoherent")


def trajectory_states(kind, symmetry, steps, seed):
    """(steps, 2ⁿ, 2ⁿ) density matrices that evolve under a random Heisenberg chain."""
    rng, n = np.random.default_rng(seed), symmetry.num_qubits
    couplings = rng.uniform(0.5, 1.5, n)
    terms = [(2 * pauli, [q, q + 1], couplings[q]) for q in range(n - 1) for pauli in "XYZ"]
    energies, modes = np.linalg.eigh(SparsePauliOp.from_sparse_list(terms, n).to_matrix())
    tilts, azimuths = rng.uniform(0.5, 1.6, n), rng.uniform(0, 2 * np.pi, n)
    pure = _pure_start(symmetry, rng)
    states = []
    for time in np.linspace(0, 2, steps) * (kind != "frozen"):
        angles = tilts * (1 + 0.4 * np.sin(3 * time))
        product = reduce(
            np.kron, np.stack([np.cos(angles / 2), np.exp(1j * azimuths) * np.sin(angles / 2)], 1)
        )
        start = pure if kind in ("frozen", "one sector") else product
        vector = modes @ (np.exp(-1j * energies * time) * (modes.conj().T @ start))
        states.append(np.outer(vector, vector.conj()))
    states = np.array(states)
    if kind == "noisy":
        return _damped(states, n, rng.uniform(0.05, 0.15))
    if kind == "incoherent":
        return sum(projector @ states @ projector for projector in projectors(symmetry))
    return states


def _pure_start(symmetry, rng):
    """A state within the sector of the largest multiplicity."""
    projector = projectors(symmetry)[int(np.argmax(symmetry.multiplicities))]
    column = projector[:, rng.choice(np.flatnonzero(np.diag(projector).real > 1e-9))]
    return column / np.linalg.norm(column)


@cache
def projectors(symmetry):
    basis = symmetry.to_sector_basis(np.eye(2**symmetry.num_qubits, dtype=complex))
    sizes = np.multiply(symmetry.multiplicities, symmetry.irrep_dimensions)
    return [rows.conj().T @ rows for rows in np.split(basis, np.cumsum(sizes)[:-1])]


def _damped(states, n, strength):
    """Amplitude damping and dephasing on every qubit."""
    for qubit in range(n):
        view = states.reshape(len(states), -1, 2, 2**qubit, 2 ** (n - qubit - 1), 2, 2**qubit)
        view[:, :, 0, :, :, 0] += strength * view[:, :, 1, :, :, 1]
        view[:, :, 1, :, :, 1] *= 1 - strength
        for bit in (0, 1):
            view[:, :, bit, :, :, 1 - bit] *= (1 - strength) ** 1.5
    return states


def probabilities(state, axes):
    """(axes, …, axes, 2ⁿ): the outcomes for every choice of axis on each qubit, highest qubit first."""
    n = len(state).bit_length() - 1
    polar, azimuth = np.transpose(axes)
    up, down = np.cos(polar / 2), np.exp(1j * azimuth) * np.sin(polar / 2)
    kets = np.array([[up, down], [-down.conj(), up]]).transpose(2, 0, 1)
    effects = np.einsum("abi,abj->abij", kets.conj(), kets)
    tensor = state.reshape((2,) * 2 * n)
    for left in range(n, 0, -1):
        tensor = np.tensordot(tensor, effects, axes=([0, left], [2, 3]))
    order = [*range(0, 2 * n, 2), *range(1, 2 * n, 2)]
    return np.maximum(tensor.real.transpose(order).reshape(-1, 2**n), 0)


class DenseDevice:
    """Answers the package's plans from given states, with readout errors (P(1|0), P(0|1)) on every qubit."""

    def __init__(self, states, symmetry, readout=(0.0, 0.0)):
        self.states, self.symmetry, self.readout, self.n = (
            states,
            symmetry,
            np.array(readout),
            symmetry.num_qubits,
        )
        self.truth = so.index_of_states(states, symmetry)
        circuit = so.ansatzes.ry_encoder(self.n)
        self._trajectory = so.Trajectory(circuit, np.zeros((len(states), self.n)))
        self._common, self._designs = None, {}

    @cached_property
    def _pauli_edges(self):
        """(steps, 3ⁿ, 2ⁿ): the cumulative probabilities in each Pauli basis."""
        return np.array([probabilities(state, PAULI_AXES).cumsum(axis=1) for state in self.states])

    def draw(self, bases, shots, rng, edges=None):
        """(steps, settings, shots) integers, from the (steps, settings) rows `bases` of `edges`."""
        edges = self._pauli_edges if edges is None else edges
        starts = (np.arange(len(bases))[:, None] * edges.shape[1] + bases)[..., None] << self.n
        draws, found = rng.random((*bases.shape, shots)), starts.repeat(shots, axis=-1)
        for bit in reversed(range(self.n)):  # Bisection, for all shots at once.
            found += (edges.ravel()[2**bit - 1 :].take(found) <= draws) * 2**bit
        return self._misread(found - starts, rng)

    def _misread(self, outcomes, rng):
        """The twirl of the readout averages the two errors."""
        if not self.readout.any():
            return outcomes
        flips = rng.random((outcomes.size, self.n), np.float32) < np.float32(self.readout.mean())
        return outcomes ^ (flips @ 2 ** np.arange(self.n, dtype=np.float32)).astype(int).reshape(
            outcomes.shape
        )

    def _answer(self, task, rng):
        if task.name.startswith("readout"):
            outcomes = self._misread(np.zeros(task.shots, int), rng)
        elif task.axes is None or task.axes is PAULI_AXES:
            bases = np.full((task.rows, 1, self.n), 2) if task.bases is None else task.bases
            outcomes = self.draw(bases @ 3 ** np.arange(self.n), task.shots, rng)
        else:
            if self._common is None:
                self._common = np.cumsum(
                    [[probabilities(s, [axis])[0] for axis in task.axes] for s in self.states], axis=-1
                )
            outcomes = self.draw(task.bases[..., 0], task.shots, rng, self._common)
        packed = outcomes.astype("<u4").reshape(-1, 1).view(np.uint8)[:, : (self.n + 7) // 8]
        return Shots(np.full((task.rows, task.settings), task.shots), packed.copy(), self.n)

    def outcome(self, shots, seed, protocol="auto", settings=None):
        goal = Goal(self._trajectory, self.symmetry, shots, settings)
        if (asked := (shots, protocol, settings)) not in self._designs:
            self._designs[asked] = choose(goal, protocol, lambda width: False)
        plan, design = make_plan(goal, self._designs[asked], False, bool(self.readout.any()), seed)
        rng = np.random.default_rng(seed)
        results = {task.name: self._answer(task, rng) for task in plan.tasks}
        return PROTOCOLS[design.protocol].outcome(design, plan, results)

    def index(self, shots, seed, protocol="auto", settings=None, mitigate=True):
        outcome = self.outcome(shots, seed, protocol, settings)
        return score(PROTOCOLS[outcome.design.protocol].statistics(outcome, self.symmetry, mitigate))
