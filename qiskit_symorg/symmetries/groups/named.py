"""What the built-in groups share: they act on chosen qubits and leave the others alone."""

from abc import abstractmethod
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, ClassVar

import numpy as np
from qiskit.quantum_info import SparsePauliOp

from qiskit_symorg.core.errors import InputError, whole_number
from qiskit_symorg.symmetries.base import MAX_QUBITS, CountingRule, Sector, Symmetry
from qiskit_symorg.symmetries.basis import SectorBasis, Stage, basis_states, moved_bits
from qiskit_symorg.symmetries.generators import Generator, QubitMap


class NamedGroup(Symmetry):
    """A group on `qubits`, by default all `n`. The other qubits enlarge every multiplicity space."""

    order_matters: ClassVar[bool] = False
    fewest_qubits: ClassVar[int] = 1
    has_sparse_basis = True

    def __init__(self, n: int, qubits: Iterable[int] | None = None) -> None:
        self.num_qubits = whole_number("n", n, maximum=MAX_QUBITS)
        chosen = range(self.num_qubits) if qubits is None else _checked_qubits(qubits, self.num_qubits)
        self.qubits = tuple(chosen if self.order_matters else sorted(chosen))
        if len(self.qubits) < self.fewest_qubits:
            raise InputError(f"{self!r} would move nothing. Give it at least {self.fewest_qubits} qubits.")
        self._sectors, others = self._own_sectors(), self.num_qubits - len(self.qubits)
        self.labels = [sector.label for sector in self._sectors]
        self.multiplicities = [sector.multiplicity << others for sector in self._sectors]
        self.irrep_dimensions = [sector.irrep_dimension for sector in self._sectors]
        self.generators, self.counting_rule = self._generators(), self._counting_rule()

    @abstractmethod
    def _generators(self) -> Sequence[Generator]: ...

    def _counting_rule(self) -> CountingRule | None:
        return None

    @abstractmethod
    def _own_sectors(self) -> list[Sector]:
        """The sectors of `qubits` alone."""

    @abstractmethod
    def _own_stages(self) -> list[Stage]:
        """The sector basis of `qubits` alone, with `qubits[i]` as bit i."""

    @property
    def _is_whole(self) -> bool:
        return self.qubits == tuple(range(self.num_qubits))

    def build_basis(self) -> SectorBasis:
        stages = self._own_stages()
        if not self._is_whole:
            others = sorted(set(range(self.num_qubits)) - set(self.qubits))
            own_qubits_lowest = moved_bits(basis_states(self.num_qubits), [*self.qubits, *others])
            sizes = [sector.multiplicity * sector.irrep_dimension for sector in self._sectors]
            sector_of_row = np.tile(np.repeat(np.arange(len(sizes)), sizes), 2 ** len(others))
            stages = [own_qubits_lowest, *stages, np.argsort(sector_of_row, kind="stable")]
        return SectorBasis(self.num_qubits, stages)

    def _pauli_sum(self, pauli: str, coefficient: float) -> SparsePauliOp:
        terms = [(pauli, [qubit], coefficient) for qubit in self.qubits]
        return SparsePauliOp.from_sparse_list(terms, self.num_qubits)

    def _qubit_map(self, sources: Sequence[int], targets: Sequence[int]) -> QubitMap:
        moves = dict(zip(sources, targets, strict=True))
        return QubitMap(tuple(moves.get(qubit, qubit) for qubit in range(self.num_qubits)))

    def to_dict(self) -> dict[str, Any]:
        part = {} if self._is_whole else {"qubits": list(self.qubits)}
        return {"name": type(self).__name__, "num_qubits": self.num_qubits, **part}

    def __reduce__(self) -> tuple[type, tuple[int, tuple[int, ...]]]:
        return type(self), (self.num_qubits, self.qubits)

    def __repr__(self) -> str:
        run = range(self.qubits[0], self.qubits[0] + len(self.qubits))
        shown = run if len(run) > 4 and tuple(run) == self.qubits else list(self.qubits)
        part = "" if self._is_whole else f", qubits={shown}"
        return f"{type(self).__name__}({self.num_qubits}{part})"


def _checked_qubits(qubits: Any, num_qubits: int) -> list[int]:
    if isinstance(qubits, str) or not isinstance(qubits, Iterable):
        raise InputError(f"qubits must be a list of qubit numbers, such as [0, 1], but is {qubits!r}.")
    chosen = [whole_number("Each of qubits", qubit, minimum=0) for qubit in qubits]
    if not chosen:
        raise InputError("qubits is empty. List the qubits that the group acts on, or leave it out for all.")
    if max(chosen) >= num_qubits:
        raise InputError(
            f"qubits holds {max(chosen)}, but n = {num_qubits} numbers them 0 to {num_qubits - 1}. "
            "n counts all logical qubits, also those that the group leaves alone."
        )
    qubit, count = Counter(chosen).most_common(1)[0]
    if count > 1:
        raise InputError(f"qubits holds {qubit} more than once. List each qubit once.")
    return chosen
