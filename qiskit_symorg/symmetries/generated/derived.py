"""Groups that the user puts together, whose sectors are worked out when they are made."""

from __future__ import annotations

from collections.abc import Hashable, Sequence

import numpy as np

from qiskit_symorg.symmetries.base import CountingRule, Probes, Symmetry
from qiskit_symorg.symmetries.basis import SectorBasis
from qiskit_symorg.symmetries.generated.charges import ChargeSectors
from qiskit_symorg.symmetries.generated.numeric import NumericSectors

Sectors = Symmetry | ChargeSectors | NumericSectors


class DerivedGroup(Symmetry):
    """A group that takes everything but its generators and its name from `sectors`."""

    def __init__(self, sectors: Sectors) -> None:
        self.num_qubits = sectors.num_qubits
        self._sectors = sectors

    @property
    def labels(self) -> Sequence[Hashable]:
        return self._sectors.labels

    @property
    def multiplicities(self) -> Sequence[int]:
        return self._sectors.multiplicities

    @property
    def irrep_dimensions(self) -> Sequence[int]:
        return self._sectors.irrep_dimensions

    @property
    def counting_rule(self) -> CountingRule | None:
        return self._sectors.counting_rule

    def build_basis(self) -> SectorBasis:
        return self._sectors.build_basis()

    def probes(self, sectors: Sequence[int], rng: np.random.Generator) -> list[Probes]:
        return self._sectors.probes(sectors, rng)
