"""Light cones: the gates of a circuit that can influence some qubits, or be influenced by them."""

from collections.abc import Iterable, Sequence
from typing import Any, TypeVar

AnyGate = TypeVar("AnyGate", bound=Any)
"""Anything with `qubits`: a block, a lowered gate or a noisy operation."""


def backward_cone(gates: Sequence[AnyGate], qubits: Iterable[int]) -> tuple[list[AnyGate], set[int]]:
    """The gates, in order, on which the final state of `qubits` depends; and all qubits that take part.

    Any other gate or channel preserves the trace, so it drops out of the reduced state. Leave barriers out.
    """
    kept, cone = forward_cone(reversed(gates), qubits)
    return kept[::-1], cone


def forward_cone(gates: Iterable[AnyGate], qubits: Iterable[int]) -> tuple[list[AnyGate], set[int]]:
    """The gates, in order, that the initial state of `qubits` can reach; and all qubits that take part."""
    kept, cone = [], set(qubits)
    for gate in gates:
        if not cone.isdisjoint(gate.qubits):
            cone.update(gate.qubits)
            kept.append(gate)
    return kept, cone
