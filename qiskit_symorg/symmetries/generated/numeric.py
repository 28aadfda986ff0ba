"""Sectors that are known only through a computed basis."""

from collections.abc import Hashable, Sequence

import numpy as np
from scipy import sparse

from qiskit_symorg.symmetries.base import CountingRule, Probes, Sector
from qiskit_symorg.symmetries.basis import SectorBasis, Stage
from qiskit_symorg.symmetries.preparation import prepare_cheapest

_TRIES = 3  # States of each kind among which the shortest circuit is sought. Each costs a synthesis.


class NumericSectors:
    """`sectors`, in the order in which `stages` sort the amplitudes."""

    def __init__(self, num_qubits: int, sectors: Sequence[Sector], stages: Sequence[Stage]) -> None:
        self.num_qubits = num_qubits
        self.labels: list[Hashable] = [sector.label for sector in sectors]
        self.multiplicities = [sector.multiplicity for sector in sectors]
        self.irrep_dimensions = [sector.irrep_dimension for sector in sectors]
        self.counting_rule: CountingRule | None = None
        self._stages = stages

    def build_basis(self) -> SectorBasis:
        return SectorBasis(self.num_qubits, self._stages)

    def probes(self, sectors: Sequence[int], rng: np.random.Generator) -> list[Probes]:
        """One circuit without parameters for each distinct sector."""
        matrix = self.build_basis().matrix()
        # Simple states to project into a sector: bit strings, the unrefined basis and the final one.
        simple = [SectorBasis(self.num_qubits, stages).matrix() for stages in ([], self._stages[:-1])]
        starts = np.cumsum([0, *np.multiply(self.multiplicities, self.irrep_dimensions)])
        probes = []
        for sector in dict.fromkeys(sectors):
            bras = matrix[starts[sector] : starts[sector + 1]]
            states = [state for seeds in (*simple, matrix) for state in _projections(seeds, bras, rng)]
            positions = np.flatnonzero(np.equal(sectors, sector))
            circuit = prepare_cheapest(self.num_qubits, states)
            probes.append(Probes(circuit, np.empty((len(positions), 0)), positions))
        return probes


def _projections(seeds: sparse.csr_array, bras: sparse.csr_array, rng: np.random.Generator) -> np.ndarray:
    """Project a few of the `seeds` that lie nearest to the sector of `bras` into it, sparsest first."""
    overlaps = seeds @ bras.conj().T
    weights = abs(overlaps).power(2).sum(axis=1).round(9)
    chosen = np.lexsort((rng.random(len(weights)), np.diff(seeds.indptr), -weights))[:_TRIES]
    chosen = chosen[weights[chosen] > 0]
    return (overlaps[chosen] @ bras).toarray().conj() / np.sqrt(weights[chosen, None])
