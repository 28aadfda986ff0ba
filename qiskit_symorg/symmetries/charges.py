"""Sectors that the numbers of ones in a few groups of qubits decide, at any number of qubits."""

from __future__ import annotations

import math
from collections.abc import Hashable, Sequence
from functools import reduce
from typing import Literal

import numpy as np
from scipy import sparse

from qiskit_symorg.core.errors import InputError
from qiskit_symorg.symmetries.base import CountingRule, Probes
from qiskit_symorg.symmetries.basis import Factor, SectorBasis, basis_states
from qiskit_symorg.symmetries.probes import product_probes, random_bits, scattered_ones

MAX_OUTCOMES = 2**20

Groups = tuple[tuple[int, ...], ...]


def group_qubits(kinds: Sequence[Hashable | None]) -> Groups:
    """Collect the qubits of each kind, leaving out those of kind `None`."""
    members: dict[Hashable, list[int]] = {}
    for qubit, kind in enumerate(kinds):
        if kind is not None:
            members.setdefault(kind, []).append(qubit)
    groups = tuple(tuple(group) for group in members.values())
    if math.prod(len(group) + 1 for group in groups) > MAX_OUTCOMES:
        raise InputError(
            f"These charges treat {len(groups)} sets of qubits differently, and the numbers of ones in them "
            f"have more than {MAX_OUTCOMES:,} combinations, which is the limit. Use fewer qubits or charges."
        )
    return groups


def outcome_shape(groups: Groups) -> tuple[int, ...]:
    return tuple(len(group) + 1 for group in groups)


class ChargeSectors:
    """The joint sectors of several charges.

    Args:
        num_qubits: All qubits, counted or not.
        axis: The basis in which the charges are diagonal.
        groups: The sets of qubits in which ones are counted.
        charges: For each, its labels and the position of every outcome's label, shaped as the outcomes.
    """

    def __init__(
        self,
        num_qubits: int,
        axis: Literal["z", "x"],
        groups: Groups,
        charges: Sequence[tuple[Sequence[Hashable], np.ndarray]],
    ) -> None:
        self.num_qubits = num_qubits
        self._shape = outcome_shape(groups)
        table = [np.broadcast_to(positions, self._shape).ravel() for _, positions in charges]
        self._sector_of = np.zeros(len(table[0]), dtype=int)
        for positions in table:
            joint = self._sector_of * (positions.max() + 1) + positions
            _, examples, self._sector_of = np.unique(joint, return_index=True, return_inverse=True)
        columns = [[names[i] for i in row[examples]] for (names, _), row in zip(charges, table, strict=True)]
        self.labels: list[Hashable] = list(zip(*columns, strict=True) if len(columns) > 1 else columns[0])
        self.irrep_dimensions = [1] * len(self.labels)

        binomials = [np.array([math.comb(size - 1, k) for k in range(size)], object) for size in self._shape]
        self._states_in = reduce(np.multiply.outer, binomials).ravel()
        totals = np.zeros(len(self.labels), dtype=object)
        np.add.at(totals, self._sector_of, self._states_in)
        self.multiplicities = [total << (num_qubits - sum(map(len, groups))) for total in totals]

        outcomes = np.arange(len(self._sector_of))
        matrix = sparse.csr_array((np.ones(len(outcomes)), (self._sector_of, outcomes)))
        self.counting_rule = CountingRule(axis, groups, matrix)

    def build_basis(self) -> SectorBasis:
        states = basis_states(self.num_qubits)
        outcomes = np.zeros_like(states)
        for group in self.counting_rule.groups:
            outcomes = outcomes * (len(group) + 1) + np.bitwise_count(states & sum(1 << q for q in group))
        factors: list[Factor] = []
        if self.counting_rule.axis == "x":
            hadamard = np.array([[1, 1], [1, -1]]) / math.sqrt(2)
            for qubit in range(self.num_qubits):
                factors.append(sparse.kron(hadamard, sparse.eye_array(2**qubit), format="csr"))
        return SectorBasis(self.num_qubits, [*factors, np.argsort(self._sector_of[outcomes], kind="stable")])

    def probes(self, sectors: Sequence[int], rng: np.random.Generator) -> list[Probes]:
        """Basis states, drawn evenly from each sector."""
        rule = self.counting_rule
        drawn = []
        for sector in sectors:
            outcomes = rule.matrix.indices[rule.matrix.indptr[sector] : rule.matrix.indptr[sector + 1]]
            shares = self._states_in[outcomes] / self._states_in[outcomes].sum()
            drawn.append(rng.choice(outcomes, p=shares.astype(float)))
        bits = random_bits(len(sectors), self.num_qubits, rng)
        for group, ones in zip(rule.groups, np.unravel_index(drawn, self._shape), strict=True):
            bits[:, group] = scattered_ones(ones, len(group), rng)
        return product_probes(bits, rule.axis)
