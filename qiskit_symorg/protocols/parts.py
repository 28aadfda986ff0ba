"""Measuring a part of the qubits, or every window of a chain; and when that is what Ψ_G takes."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from qiskit_symorg.circuits.trajectory import Trajectory
from qiskit_symorg.core.errors import InputError
from qiskit_symorg.core.text import counted
from qiskit_symorg.estimation.estimate import MAX_TOMOGRAPHY_QUBITS
from qiskit_symorg.protocols.base import Design, Goal
from qiskit_symorg.protocols.choice import PROTOCOLS, choose
from qiskit_symorg.protocols.schemes import Scheme
from qiskit_symorg.symmetries.restriction import restricted

_MORE_SHOTS = (1, 2, 4, 8, 16, 32)
"""The factors on the shots at which two copies are tried. More would be another experiment altogether."""


def on_qubits(goal: Goal, qubits: Sequence[int]) -> Goal:
    """The same circuits, of which only `qubits` are read."""
    segments = (
        replace(own, measured=tuple(own.measured[qubit] if own.measured else qubit for qubit in qubits))
        for own in goal.trajectory.segments
    )
    return Goal(
        Trajectory.from_segments(segments), restricted(goal.symmetry, qubits), goal.shots, goal.settings
    )


def for_windows(design: Design, chain: Goal, window: Goal) -> Design:
    """One window's design, for the whole chain with the same shots.

    Pauli bases repeat along the chain by themselves. Common axes must cover the sphere for all its qubits.
    """
    schemes, rule = dict(design.schemes), window.symmetry.counting_rule
    if rule and rule.axis == "sphere" and "direct" in schemes:
        schemes["direct"] = Scheme.counting(rule, chain.num_qubits, schemes["direct"].total, design.unit)
    count = chain.num_qubits - window.num_qubits + 1
    reason = f"{design.reason} The same shots serve all {count} windows of {window.num_qubits} qubits."
    return replace(design, schemes=schemes, reason=reason)


def ways_to_psi(goal: Goal) -> str:
    """For a goal that "auto" leaves with populations alone: which of its parts, or two copies, give Ψ_G."""
    assert goal.symmetry.counting_rule is not None
    ways, acted_on = [], sorted(goal.symmetry.counting_rule.tally.qubits)
    for size in range(min(goal.num_qubits - 1, len(acted_on), MAX_TOMOGRAPHY_QUBITS), 0, -1):
        with suppress(InputError):
            if choose(on_qubits(goal, acted_on[:size]), "auto", lambda _: False).protocol != "populations":
                windows = f", or with windows={size} for every {size} neighbours at once"
                ways.append(
                    f"These shots would give Ψ_G for a subsystem=[…] of up to {counted(size, 'qubit')}"
                    f"{windows * (len(acted_on) == goal.num_qubits)}."
                )
                break
    for more in (replace(goal, shots=goal.shots * factor) for factor in _MORE_SHOTS):
        with suppress(InputError):
            paired, alone = (PROTOCOLS[name].design(more) for name in ("two-copy", "populations"))
            if paired.expected_error < alone.expected_error:
                shots = "" if more.shots == goal.shots else f" with shots={more.shots}"
                ways.append(
                    f'protocol="two-copy"{shots} would give it for the whole circuit, on a device of '
                    f"{2 * goal.num_qubits} qubits."
                )
                break
    return " ".join(ways)
