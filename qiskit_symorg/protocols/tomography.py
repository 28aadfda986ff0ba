"""The two protocols that measure the whole state: every Pauli basis, or random ones."""

from abc import abstractmethod

import numpy as np

from qiskit_symorg.core.errors import InputError
from qiskit_symorg.estimation.bootstrap import FEWEST_BATCHES
from qiskit_symorg.estimation.estimate import PARTS_ADVICE, require_tomography_memory
from qiskit_symorg.protocols.base import FEWEST_DIRECT_SHOTS, Design, Goal, Protocol
from qiskit_symorg.protocols.schemes import Scheme

_DIRECT_SHARES = np.arange(0.15, 0.65, 0.05)
"""The shares of the shots that are tried for counting. The model is rough, so neither part is starved."""


class _Tomography(Protocol):
    _alternative = ""

    @abstractmethod
    def _fewest_shots(self, goal: Goal) -> int: ...

    @abstractmethod
    def _scheme(self, goal: Goal, shots: int) -> Scheme: ...

    def design(self, goal: Goal) -> Design:
        rule = goal.symmetry.counting_rule
        advice = 'Use protocol="populations", which fits at any size.' if rule else "Use fewer qubits."
        require_tomography_memory(goal.num_qubits, f"{advice} {PARTS_ADVICE}")
        fewest = self._fewest_shots(goal)
        self.require_shots(goal, fewest, self._alternative)
        shares = _DIRECT_SHARES if rule else [0.0]
        splits = (self._split(goal, max(fewest, int(goal.shots * (1 - share)))) for share in shares)
        return min(splits, key=lambda design: design.expected_error)

    def _split(self, goal: Goal, shots: int) -> Design:
        scheme, rule = self._scheme(goal, shots), goal.symmetry.counting_rule
        schemes, left = {"tomography": scheme}, goal.shots - scheme.total
        if rule and left >= FEWEST_DIRECT_SHOTS:
            schemes["direct"] = Scheme.counting(rule, goal.num_qubits, left, scheme.unit)
        return self.design_of(goal, schemes)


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
