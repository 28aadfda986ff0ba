"""The two protocols that measure the whole state: every Pauli basis, or random ones."""

from abc import abstractmethod

import numpy as np

from qiskit_symorg.core.errors import InputError
from qiskit_symorg.estimation.bootstrap import FEWEST_BATCHES
from qiskit_symorg.estimation.estimate import require_tomography_memory, tomography_batches
from qiskit_symorg.protocols.base import (
    FEWEST_DIRECT_SHOTS,
    Design,
    Goal,
    Protocol,
    coherence_error,
    population_error,
)
from qiskit_symorg.protocols.schemes import Scheme

_DIRECT_SHARES = np.arange(0.15, 0.65, 0.05)


class _Tomography(Protocol):
    _alternative = ""

    @abstractmethod
    def _fewest_shots(self, goal: Goal) -> int: ...

    @abstractmethod
    def _scheme(self, goal: Goal, shots: int) -> Scheme: ...

    def design(self, goal: Goal) -> Design:
        rule = goal.symmetry.counting_rule
        advice = 'Use protocol="populations", which fits at any size.' if rule else "Use fewer qubits."
        require_tomography_memory(goal.num_qubits, advice)
        fewest = self._fewest_shots(goal)
        self.require_shots(goal, fewest, self._alternative)
        shares = _DIRECT_SHARES if rule else [0.0]
        splits = (self._split(goal, max(fewest, int(goal.shots * (1 - share)))) for share in shares)
        return min(splits, key=lambda design: design.expected_error)

    def _split(self, goal: Goal, shots: int) -> Design:
        qubits, steps, rule = goal.num_qubits, goal.num_steps, goal.symmetry.counting_rule
        scheme = self._scheme(goal, shots)
        schemes, left = {"tomography": scheme}, goal.shots - scheme.total
        population_shots = scheme.total / 2**qubits
        if rule and left >= FEWEST_DIRECT_SHOTS:
            schemes["direct"] = Scheme.counting(rule, qubits, left, scheme.unit)
            population_shots += left

        # A purity's variance has a part of order 1/shots and one of order 1/shots².
        linear, quadratic = 0.5 * 1.2**qubits / scheme.total, 2 * 7.0**qubits / scheme.total**2
        if scheme.kind == "shadows":
            linear += 0.5 * 1.2**qubits / scheme.settings
            quadratic *= 1 + scheme.shots / 1.8**qubits
        else:
            batches = min(scheme.shots, tomography_batches(qubits))
            # Few batches lose pairs of shots, and widen the intervals.
            quadratic *= (batches / (batches - 2)) ** 2
        noise = np.sqrt([linear + quadratic, linear / steps + quadratic / steps**2])
        error = np.hypot(population_error(goal, population_shots), coherence_error(goal, *noise))
        return Design(self.name, schemes, float(error))


class Pauli(_Tomography):
    name = "pauli"
    summary = "every Pauli basis"
    _alternative = ', or use protocol="shadows"'

    def _fewest_shots(self, goal: Goal) -> int:
        return FEWEST_BATCHES * 3**goal.num_qubits

    def _scheme(self, goal: Goal, shots: int) -> Scheme:
        if goal.settings is not None:
            raise InputError('settings counts random bases, but "pauli" takes every basis. Use "shadows".')
        return Scheme.pauli(goal.num_qubits, shots)


class Shadows(_Tomography):
    name = "shadows"
    summary = "random Pauli bases"

    def _fewest_shots(self, goal: Goal) -> int:
        return goal.settings or 2 * FEWEST_DIRECT_SHOTS

    def _scheme(self, goal: Goal, shots: int) -> Scheme:
        return Scheme.shadows(shots, goal.settings)
