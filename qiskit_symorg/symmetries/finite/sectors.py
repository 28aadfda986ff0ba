"""The sectors of a finite group, from its characters and its action ρ(g) on the states."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from qiskit_symorg.symmetries.base import CountingRule, Probes, Sector
from qiskit_symorg.symmetries.basis import SectorBasis, Stage
from qiskit_symorg.symmetries.characters import GroupTable
from qiskit_symorg.symmetries.generated.numeric import NumericSectors
from qiskit_symorg.symmetries.generators import Generator

_DIGITS = 6  # Characters and traces that agree to this many are equal, when they are sorted.
_SPREAD = 0.04  # Of the eigenvalues within a sector. Half the gap to the next sector is 12 times this.


class FiniteSectors(ABC):
    """One sector for each irrep that occurs, by rising dimension and then by the phases of its character.

    Classes are in order of rising Tr ρ(g) after the identity's, which gives the momenta of a ring in order.

    Attributes:
        generators: As they were given, without the identity.
        classes: The positions in `table.elements` of each conjugacy class.
        characters: (sectors, classes).
    """

    generators: Sequence[Generator]
    counting_rule: CountingRule | None = None

    def __init__(
        self, num_qubits: int, table: GroupTable, traces: np.ndarray, multiplicities: Sequence[int]
    ) -> None:
        """For `table`: Tr ρ(g), or what rises with it, for each class; and d_λ for each irrep."""
        self.num_qubits, self.table = num_qubits, table
        columns = [0, *(1 + np.argsort(traces[1:].real.round(_DIGITS), kind="stable"))]
        rounded = table.characters[:, columns].round(_DIGITS) + 0
        phases = (np.angle(rounded) % (2 * np.pi)).round(_DIGITS - 2)
        ranking = np.lexsort([*-abs(rounded).T[::-1], *phases.T[::-1], rounded[:, 0].real])
        self._irreps = [irrep for irrep in ranking if multiplicities[irrep]]
        self.classes = [np.flatnonzero(table.class_of == column).tolist() for column in columns]
        self.characters = np.real_if_close(table.characters[self._irreps][:, columns], 10.0**-_DIGITS)
        self.labels: list[Hashable] = list(range(len(self._irreps)))
        self.multiplicities = [multiplicities[irrep] for irrep in self._irreps]
        self.irrep_dimensions = [round(dimension.real) for dimension in self.characters[:, 0]]

    @abstractmethod
    def elements(self) -> Sequence[np.ndarray] | np.ndarray:
        """Those of `table`, as permutations or matrices."""

    @abstractmethod
    def element(self, position: int) -> Generator:
        """ρ(g) for an element of `table`."""

    @abstractmethod
    def to_dict(self) -> dict[str, Any]: ...

    @abstractmethod
    def _build_stages(self) -> list[Stage]: ...

    @cached_property
    def _stages(self) -> list[Stage]:
        return SectorBasis(self.num_qubits, self._build_stages()).stages

    def build_basis(self) -> SectorBasis:
        return SectorBasis(self.num_qubits, self._stages)

    def probes(self, sectors: Sequence[int], rng: np.random.Generator) -> list[Probes]:
        listed = list(map(Sector, self.labels, self.multiplicities, self.irrep_dimensions))
        return NumericSectors(self.num_qubits, listed, self._stages).probes(sectors, rng)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_stages"}

    def _split(self, represent: Callable[[np.ndarray], np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        """The (m, m) bras of an invariant subspace, by sector, copy and vector of R_λ; and their sectors.

        `represent` takes (order,) numbers a_g to Σ a_g ρ(g) there, which is ⊕ I ⊗ A_λ. For a random Hermitian
        A, each eigenspace is M_λ ⊗ one vector of R_λ. A second random B carries the first of them to the
        others, which aligns their bases. All subspaces take the same A and B, and so the same basis of R_λ.
        """
        first, second = map(represent, self._random_elements)
        values, vectors = np.linalg.eigh(first + first.conj().T)
        sectors, kets = np.rint(values).astype(int), []
        for sector in np.unique(sectors):
            spaces = np.split(vectors[:, sectors == sector], self.irrep_dimensions[sector], axis=1)
            carried = second @ spaces[0]
            aligned = np.stack([space @ (space.conj().T @ carried) for space in spaces], axis=2)
            kets.append((aligned / np.linalg.norm(aligned, axis=0)).reshape(len(values), -1))
        return np.hstack(kets).conj().T, sectors

    @cached_property
    def _random_elements(self) -> tuple[np.ndarray, np.ndarray]:
        """Half of A, and B. A holds Σ λ P_λ, so that its eigenvalues, rounded, number the sectors."""
        order = len(self.table.elements)
        first, second = np.random.default_rng(0).normal(size=(2, order, 2)) @ [1, 1j]
        numbered = np.arange(len(self._irreps)) * self.irrep_dimensions @ self.table.characters[self._irreps]
        return (numbered.conj()[self.table.class_of] / order + first * _SPREAD / np.sqrt(order)) / 2, second
