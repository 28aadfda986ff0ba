"""The sectors of charges that are diagonal along one axis, at any number of qubits."""

from __future__ import annotations

import math
from collections.abc import Hashable, Sequence
from functools import cached_property
from typing import Literal

import numpy as np
from qiskit.quantum_info import SparsePauliOp
from scipy import sparse

from qiskit_symorg.symmetries.base import CountingRule, Probes, Symmetry
from qiskit_symorg.symmetries.basis import SectorBasis, Stage, basis_states
from qiskit_symorg.symmetries.generated.algebra import SAME_EIGENVALUE, eigenvalue_label
from qiskit_symorg.symmetries.generated.tally_search import Tallied, tallied
from qiskit_symorg.symmetries.probe_states import product_probes

_Levels = tuple[Sequence[Hashable], np.ndarray]
"""One charge's labels, and the position among them of each outcome that occurs."""


class ChargeSectors:
    """P_λ = Σ |x⟩⟨x| over the bit strings x along `axis` at which the charges have the eigenvalues λ."""

    def __init__(self, axis: Literal["z", "x"], found: Tallied, charges: Sequence[_Levels]) -> None:
        self.num_qubits = found.tally.num_qubits
        sector_of = np.zeros(len(found.outcomes), dtype=int)
        for names, positions in charges:
            joint = sector_of * len(names) + positions
            _, examples, sector_of = np.unique(joint, return_index=True, return_inverse=True)
        columns = [[names[i] for i in positions[examples]] for names, positions in charges]
        self.labels: list[Hashable] = list(zip(*columns, strict=True) if len(columns) > 1 else columns[0])
        self.irrep_dimensions = [1] * len(self.labels)
        shape = (len(self.labels), found.tally.size)
        matrix = sparse.csr_array((np.ones(len(sector_of)), (sector_of, found.outcomes)), shape)
        self.counting_rule = CountingRule(axis, found.tally, matrix)

    @classmethod
    def of_generators(cls, axis: Literal["z", "x"], generators: Sequence[SparsePauliOp]) -> ChargeSectors:
        """A label is the eigenvalue of each generator."""
        sums = [
            {frozenset(qubits): value.real for _, qubits, value in generator.to_sparse_list()}
            for generator in generators
        ]
        found = tallied(generators[0].num_qubits, sums)
        return cls(axis, found, [_levels(values) for values in found.eigenvalues])

    @classmethod
    def of_factors(
        cls, axis: Literal["z", "x"], factors: Sequence[Symmetry], rules: Sequence[CountingRule]
    ) -> ChargeSectors:
        """A label is that of each factor, whose rule reads along `axis`."""
        found = tallied(factors[0].num_qubits, [rule.tally.as_sum() for rule in rules])
        charges: list[_Levels] = [
            (factor.labels, _sector_of_outcomes(rule)[np.round(outcomes).astype(int)])
            for factor, rule, outcomes in zip(factors, rules, found.eigenvalues, strict=True)
        ]
        return cls(axis, found, charges)

    @cached_property
    def multiplicities(self) -> list[int]:
        matrix, strings = self.counting_rule.matrix, self.counting_rule.tally.walk(np.ones((), object))
        return np.add.reduceat(strings[matrix.indices], matrix.indptr[:-1]).tolist()

    def build_basis(self) -> SectorBasis:
        rule = self.counting_rule
        outcomes = rule.tally.outcomes(basis_states(self.num_qubits).astype("<u8")[:, None].view(np.uint8))
        stages: list[Stage] = []
        if rule.axis == "x":
            hadamard = np.array([[1, 1], [1, -1]]) / math.sqrt(2)
            for qubit in range(self.num_qubits):
                stages.append(sparse.kron(hadamard, sparse.eye_array(2**qubit), format="csr"))
        order = np.argsort(_sector_of_outcomes(rule)[outcomes], kind="stable")
        return SectorBasis(self.num_qubits, [*stages, order])

    def probes(self, sectors: Sequence[int], rng: np.random.Generator) -> list[Probes]:
        """Basis states, drawn evenly from each sector."""
        rule = self.counting_rule
        return product_probes(rule.tally.draw([rule.matrix[[s]].indices for s in sectors], rng), rule.axis)


def _sector_of_outcomes(rule: CountingRule) -> np.ndarray:
    return (np.arange(rule.matrix.shape[0]) @ rule.matrix).astype(int)


def _levels(values: np.ndarray) -> _Levels:
    """The distinct eigenvalues, rising."""
    scale, ordered = np.abs(values).max(), np.unique(values)
    levels = ordered[np.diff(ordered, prepend=-np.inf) > SAME_EIGENVALUE * scale]
    return [eigenvalue_label(level, scale) for level in levels], np.searchsorted(levels, values, "right") - 1
