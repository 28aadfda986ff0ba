"""Sector populations alone, at any size."""

from qiskit_symorg.core.errors import InputError
from qiskit_symorg.protocols.base import FEWEST_DIRECT_SHOTS, Design, Goal, Protocol
from qiskit_symorg.protocols.schemes import UNIT, Scheme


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
        return self.design_of(goal, {"direct": Scheme.counting(rule, goal.num_qubits, goal.shots, UNIT)})
