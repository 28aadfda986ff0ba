"""Sector populations alone, at any size."""

import numpy as np

from qiskit_symorg.core.errors import InputError
from qiskit_symorg.protocols.base import FEWEST_DIRECT_SHOTS, Design, Goal, Protocol, population_error
from qiskit_symorg.protocols.schemes import UNIT, Scheme

_UNMEASURED_ERROR = 0.2
"""The modelled error at which another protocol's shots say nothing about D that its range does not."""


class Populations(Protocol):
    name = "populations"
    summary = "populations alone, which leave D unmeasured"

    def design(self, goal: Goal) -> Design:
        rule = goal.symmetry.counting_rule
        if rule is None:
            raise InputError(
                f"The sectors of {goal.symmetry!r} cannot be told apart by counting ones, so they need "
                'tomography. Use protocol="shadows" or "pauli".'
            )
        if goal.settings is not None:
            raise InputError('settings counts random Pauli bases, which "populations" does not use.')
        self.require_shots(goal, FEWEST_DIRECT_SHOTS)
        scheme = Scheme.counting(rule, goal.num_qubits, goal.shots, UNIT)
        error = np.hypot(population_error(goal, goal.shots), _UNMEASURED_ERROR)
        return Design(self.name, {"direct": scheme}, float(error))
