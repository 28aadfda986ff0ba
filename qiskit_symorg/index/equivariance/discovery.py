"""The symmetries that a circuit keeps."""

from collections.abc import Iterable, Iterator, Sequence
from fractions import Fraction
from typing import Any

import numpy as np
from qiskit import QuantumCircuit
from qiskit.quantum_info import Pauli, SparsePauliOp

from qiskit_symorg.circuits.blocks import Block, fuse, multiply
from qiskit_symorg.core import result
from qiskit_symorg.core.errors import InputError
from qiskit_symorg.core.text import counted, listed
from qiskit_symorg.index.equivariance.gates import GenericCircuit
from qiskit_symorg.symmetries.base import Symmetry
from qiskit_symorg.symmetries.generators import ROUNDING
from qiskit_symorg.symmetries.groups.su2 import SU2
from qiskit_symorg.symmetries.groups.u1 import U1
from qiskit_symorg.symmetries.registry import NAMED_GROUPS

_KEPT = 1e-12  # The share of a charge that may be lost to rounding, in products of some thousand blocks.
_NEGLIGIBLE = 1e-7  # A coefficient of a unit vector from an eigenproblem with gaps as small as 10⁻⁶.
_DENOMINATOR = 1000  # A coefficient that is this simple a fraction, but for rounding, is made exact.


class Symmetries(result.Result, list[Symmetry]):
    """The groups that `find_symmetries` found: named ones, then one for each further charge.

    Attributes:
        charges: A basis of the sums of one-qubit terms that commute with the circuit. One whose sectors are
            past the limits of `Symmetry.from_generators` is only here.
    """

    def __init__(self, named: Iterable[Symmetry], charges: Sequence[SparsePauliOp]) -> None:
        super().__init__(named)
        self.charges, self._lines = list(charges), list(map(repr, self))
        implied = [each for group in self if isinstance(group, U1 | SU2) for each in group.generators]
        for charge in charges:
            if not any(_coefficients(charge) == _coefficients(each) for each in implied):
                self._add(charge)

    def _add(self, charge: SparsePauliOp) -> None:
        terms = _coefficients(charge)
        if set(terms.values()) == {1} and {letter for letter, _ in terms} == {"Z"}:
            self.append(U1(charge.num_qubits, [qubit for _, qubit in terms]))
            self._lines.append(repr(self[-1]))
            return
        words = [f"{value:+.6g} {letter}{qubit}" for (letter, qubit), value in terms.items()]
        self._lines.append(f"The charge {listed(words, 12).replace(',', '')}")
        try:
            self.append(Symmetry.from_generators([charge]))
        except InputError:
            self._lines[-1] += ", whose sectors are out of reach"

    def to_dict(self) -> dict[str, Any]:
        charges = [
            {f"{p}{q}": value for (p, q), value in _coefficients(each).items()} for each in self.charges
        ]
        return {"groups": [group.to_dict() for group in self], "charges": charges}

    def _frame_rows(self) -> Iterator[result.Row]:
        return ({"symmetry": line, "quantity": "kept", "value": 1} for line in self._lines)

    def _blocks(self) -> Iterator[result.Block]:
        if self._lines:
            yield "\n  ".join([f"The circuit keeps {counted(len(self._lines), 'group')}:", *self._lines])
        else:
            yield "The circuit keeps none of the named groups, and no charge made of one-qubit terms."


def find_symmetries(circuit: QuantumCircuit, *, input_params: Any = ()) -> Symmetries:
    """The named groups, on all qubits, and the one-qubit charges that a circuit keeps at all weights.

    `input_params` names the parameters that are inputs, whose gates take no part.

    >>> from qiskit_symorg import ansatzes
    >>> find_symmetries(ansatzes.xy(4))
    The circuit keeps 2 groups:
      U1(4)
      Parity(4)
    """
    first, second = (GenericCircuit(circuit, input_params, seed) for seed in (0, 1))
    named = [group(first.num_qubits) for group in NAMED_GROUPS if first.num_qubits >= group.fewest_qubits]
    # One set of weights is not enough for the charges, since any one-qubit gate keeps its own axis.
    bases = [
        _kept_charges([each.blocks(encoding.positions) for each in (first, second)], first.num_qubits)
        for encoding in first.encodings
    ]
    charges = [
        SparsePauliOp.from_sparse_list(
            [("XYZ"[i % 3], [i // 3], row[i]) for i in np.flatnonzero(row)], first.num_qubits
        )
        for row in max(bases, key=len)
    ]
    return Symmetries((group for group in named if first.symmetric_encoding(group) is not None), charges)


def _kept_charges(circuits: Sequence[Sequence[Block]], num_qubits: int) -> np.ndarray:
    """(charges, 3n): the c of those Σ c_qa σ_qa that every circuit takes to themselves.

    Each block turns the one-qubit terms among themselves, and loses the rest. A charge that comes through
    whole has lost nothing, and so commutes. One that spreads in one block and gathers in another is missed.
    """
    size = 3 * num_qubits
    lost = np.zeros((size, size))
    for blocks in circuits:
        carried = np.eye(max([size, *(3 * max(block.qubits) + 3 for block in blocks)]), size)
        for block in fuse(fuse(blocks), 4):
            rows = [3 * qubit + axis for qubit in block.qubits for axis in range(3)]
            carried[rows] = _one_qubit_transfer(block) @ carried[rows]
        lost += np.eye(size) - (carried[:size] + carried[:size].T) / 2
    values, vectors = np.linalg.eigh(lost)
    return _echelon(vectors[:, values < _KEPT].T)


def _one_qubit_transfer(block: Block) -> np.ndarray:
    """(3k, 3k): Tr(σ_i U σ_j U†)/2ᵏ."""
    paulis = [Block(Pauli(letter).to_matrix()[None], (qubit,)) for qubit in block.qubits for letter in "XYZ"]
    after, before = (
        np.concatenate([multiply(pauli, block.qubits, each.matrices) for pauli in paulis])
        for each in (block, block.inverse())
    )
    return np.einsum("iab,jba->ij", after, before, optimize=True).real / after.shape[1]


def _echelon(basis: np.ndarray) -> np.ndarray:
    """The reduced row echelon form, in which charges on separate qubits stand apart."""
    row = 0
    for column in range(basis.shape[1]):
        if row < len(basis) and abs(basis[row:, column]).max() > _NEGLIGIBLE:
            pivot = row + abs(basis[row:, column]).argmax().item()
            basis[[row, pivot]] = basis[[pivot, row]]
            leading = basis[row] / basis[row, column]
            basis -= np.outer(basis[:, column], leading)
            basis[row], row = leading, row + 1
    basis[abs(basis) < _NEGLIGIBLE] = 0
    for place in zip(*np.nonzero(basis), strict=True):
        fraction = float(Fraction(basis[place]).limit_denominator(_DENOMINATOR))
        basis[place] = fraction if abs(fraction - basis[place]) < 100 * ROUNDING else basis[place]
    return basis


def _coefficients(charge: SparsePauliOp) -> dict[tuple[str, int], float]:
    """Of each letter and qubit, relative to the first."""
    terms = {(letter, on[0]): value.real for letter, on, value in charge.to_sparse_list() if on}
    return {key: value / next(iter(terms.values())) for key, value in terms.items()}
