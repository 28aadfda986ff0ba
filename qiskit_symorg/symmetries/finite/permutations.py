"""A group of permutations of the qubits. It keeps each orbit of bit strings, so its basis is sparse."""

from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from qiskit_symorg.core.errors import InputError, require_memory, whole_number
from qiskit_symorg.symmetries.base import MAX_QUBITS
from qiskit_symorg.symmetries.basis import BYTES_PER_ENTRY, Stage, basis_states, moved_bits
from qiskit_symorg.symmetries.characters import (
    GroupTable,
    count_cycles,
    orbit_numbers,
    permutation_multiplicities,
)
from qiskit_symorg.symmetries.finite.sectors import FiniteSectors
from qiskit_symorg.symmetries.generators import QubitMap

MAX_ORBIT = 2048
"""Each kind of orbit is a dense eigenproblem, which takes seconds at this size."""

_IMAGES_AT_ONCE = 2**22  # 32 MB


class PermutationSectors(FiniteSectors):
    def __init__(self, permutations: Any) -> None:
        self._given = _checked(permutations)
        table = GroupTable(self._given)
        cycles = np.array([count_cycles(g) for g in table.elements[table.representatives]])
        multiplicities = permutation_multiplicities(table.characters, table.class_sizes, cycles)
        super().__init__(self._given.shape[1], table, cycles, multiplicities)
        self.generators = [QubitMap(tuple(targets)) for targets in self._given.tolist()]

    def elements(self) -> np.ndarray:
        return self.table.elements.astype(int)

    def element(self, position: int) -> QubitMap:
        return QubitMap(tuple(self.table.elements[position].tolist()))

    def to_dict(self) -> dict[str, Any]:
        return {"num_qubits": self.num_qubits, "permutations": self._given.tolist()}

    def _build_stages(self) -> list[Stage]:
        """Orbits whose lowest strings have the same stabiliser share one small unitary."""
        states, elements = basis_states(self.num_qubits), self.table.elements
        orbit_of = orbit_numbers([moved_bits(states, targets.tolist()) for targets in self.table.generators])
        _, lowest, sizes = np.unique(orbit_of, return_index=True, return_counts=True)
        advice = "Use fewer qubits, or a subgroup."
        if sizes.max() > MAX_ORBIT:
            raise InputError(
                f"The group takes one bit string to {sizes.max():,} others, and its sector basis is limited "
                f"to {MAX_ORBIT:,}. {advice}"
            )
        require_memory(BYTES_PER_ENTRY * int(sizes @ sizes), "The sector basis of this group", advice)
        chunks = np.array_split(lowest, 1 + len(lowest) * len(elements) // _IMAGES_AT_ONCE)
        stabilisers = np.hstack([np.packbits(_images(elements, chunk) == chunk, axis=0) for chunk in chunks])
        _, kind_of = np.unique(stabilisers, axis=1, return_inverse=True)
        blocks, sectors = [], []
        for kind in range(kind_of.max() + 1):
            starts = lowest[kind_of == kind]
            orbit, cosets = np.unique(_images(elements, starts[:1]), return_index=True)
            bras, own = self._split(partial(_on_orbit, elements, orbit))
            columns = np.repeat(_images(elements[cosets], starts).T, len(orbit), axis=0)
            entries = (
                np.tile(bras.ravel(), len(starts)),
                columns.ravel(),
                np.arange(0, columns.size + 1, len(orbit)),
            )
            blocks.append(sparse.csr_array(entries, shape=(len(columns), len(states))))
            sectors.append(np.tile(own, len(starts)))
        return [sparse.vstack(blocks, format="csr")[np.argsort(np.concatenate(sectors), kind="stable")]]


def _images(elements: np.ndarray, states: np.ndarray) -> np.ndarray:
    """(elements, states): `moved_bits` for many permutations, as one product of matrices."""
    return (2.0 ** elements.astype(float) @ (states >> np.arange(elements.shape[1])[:, None] & 1)).astype(
        np.int32
    )


def _on_orbit(elements: np.ndarray, orbit: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
    """Σ_g a_g ρ(g) on the bit strings of one orbit, which are sorted."""
    matrix = np.zeros((len(orbit), len(orbit)), complex)
    step = 1 + _IMAGES_AT_ONCE // len(orbit)
    for part in (slice(start, start + step) for start in range(0, len(elements), step)):
        rows = np.searchsorted(orbit, _images(elements[part], orbit))
        np.add.at(matrix, (rows, np.arange(len(orbit))), coefficients[part, None])
    return matrix


def _checked(permutations: Any) -> np.ndarray:
    """(generators, qubits), without the identity and without repeats."""
    example = "such as [[1, 2, 0]], where entry q is the place to which qubit q goes"
    if isinstance(permutations, str | Mapping) or not isinstance(permutations, Iterable):
        raise InputError(f"permutations is {permutations!r:.80}. Give a list of permutations, {example}.")
    given = list(permutations)
    if given and not any(isinstance(entry, Iterable) for entry in given):
        given = [given]
    rows = []
    for number, entry in enumerate(given):
        name = f"permutations[{number}]"
        if isinstance(entry, Mapping):  # as NetworkX and rustworkx give a graph's automorphisms
            entry = [entry.get(qubit) for qubit in range(len(entry))]
        if isinstance(entry, str) or not isinstance(entry, Iterable):
            raise InputError(f"{name} is {entry!r:.80}. Give a list of permutations, {example}.")
        row = tuple(whole_number(f"Each entry of {name}", target, minimum=0) for target in entry)
        if missing := set(range(len(row))) - set(row):
            raise InputError(
                f"{name} takes no qubit to {min(missing)}. Give each of 0 to {len(row) - 1} once: entry q is "
                "the place to which qubit q goes, and a qubit that stays is listed too."
            )
        rows.append(row)
    if len(widths := sorted(set(map(len, rows)))) > 1:
        raise InputError(f"permutations have {widths} entries. Give each one for every qubit of the circuit.")
    moving = [row for row in dict.fromkeys(rows) if list(row) != sorted(row)]
    if not moving:
        raise InputError(f"permutations move no qubit. Give at least one that does, {example}.")
    whole_number("The number of qubits of permutations", widths[0], maximum=MAX_QUBITS)
    return np.array(moving)
