"""A group that acts as U_A ⊗ U_rest, seen on the qubits A alone."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from qiskit.quantum_info import SparsePauliOp

from qiskit_symorg.core.errors import InputError, whole_number
from qiskit_symorg.core.text import listed
from qiskit_symorg.symmetries.base import Symmetry
from qiskit_symorg.symmetries.derived import GeneratedGroup, ListedGroup, Product
from qiskit_symorg.symmetries.generators import Generator, QubitMap, cut_to
from qiskit_symorg.symmetries.groups.named import NamedGroup

_TIED = "It ties them to other qubits. Use a group that acts qubit by qubit, such as U1, SU2 or Parity."


def checked_subsystem(subsystem: Any, symmetry: Symmetry) -> tuple[int, ...]:
    """The qubits that a user lists, if they are distinct and among the symmetry's."""
    if isinstance(subsystem, str) or not np.iterable(subsystem):
        raise InputError(f"subsystem must be a list of qubit numbers, such as [4, 5], but is {subsystem!r}.")
    qubits = tuple(whole_number("Each qubit of subsystem", q, 0, symmetry.num_qubits - 1) for q in subsystem)
    if not qubits or len(set(qubits)) < len(qubits):
        raise InputError(f"subsystem must list at least one qubit, each once, but is [{listed(qubits)}].")
    return qubits


def windows_along(chain: Sequence[int], size: Any) -> list[tuple[int, ...]]:
    """Every `size` neighbours of a chain of qubits."""
    size = whole_number("windows", size, maximum=len(chain))
    return [tuple(chain[first : first + size]) for first in range(len(chain) - size + 1)]


def restricted(symmetry: Symmetry, qubits: Sequence[int]) -> Symmetry:
    """The group of the U_A, in which `qubits[q]` is qubit q.

    >>> from qiskit_symorg import U1
    >>> restricted(U1(50), [23, 24, 25])
    U1(3)
    """
    try:
        factors = [own for factor in symmetry.factors if (own := _restricted_factor(factor, list(qubits)))]
        if not factors:
            raise InputError("It leaves them alone. Choose qubits that it acts on.")
        return Product(*factors) if len(factors) > 1 else factors[0]
    except InputError as error:
        raise InputError(f"{symmetry!r} has no sectors on the qubits {listed(qubits)}. {error}") from None


def _restricted_factor(group: Symmetry, qubits: list[int]) -> Symmetry | None:
    """`None` if the group leaves the qubits alone."""
    parts: list[Any] = [part for own in group.generators if (part := _part(own, qubits, group)) is not None]
    if not parts:
        return None
    if isinstance(group, NamedGroup):
        if isinstance(parts[0], QubitMap) and not set(group.qubits) <= set(qubits):
            raise InputError(_TIED)
        return type(group)(len(qubits), [qubits.index(qubit) for qubit in group.qubits if qubit in qubits])
    if isinstance(group, GeneratedGroup):
        return GeneratedGroup(parts)
    if isinstance(parts[0], QubitMap):
        return ListedGroup.of_permutations([part.targets for part in parts])
    return ListedGroup.of_unitaries(parts)


def _part(generator: Generator, qubits: list[int], group: Symmetry) -> Generator | None:
    """What a generator does to the qubits, or `None` if nothing."""
    if isinstance(generator, QubitMap):
        if generator.moved.isdisjoint(qubits):
            return None
        if all(generator.targets[qubit] in qubits for qubit in qubits):
            return QubitMap(tuple(qubits.index(generator.targets[qubit]) for qubit in qubits))
    else:
        acts = generator.paulis.x | generator.paulis.z
        inside, outside = acts[:, qubits].any(axis=1), np.delete(acts, qubits, axis=1).any(axis=1)
        cut = cut_to(generator, qubits)
        if not (inside.any() and outside.any()):
            return cut if inside.any() else None
        if len(generator) == 1:  # One string, such as a parity, is a product over the qubits.
            return SparsePauliOp(cut.paulis)
        # The exponential of T_A + T_rest is a product. A unitary that is such a sum is not.
        if not (inside & outside).any() and not isinstance(group, ListedGroup):
            return cut[inside]
    raise InputError(_TIED)
