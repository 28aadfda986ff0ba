"""Gates exp(−i a h̄) for a twirled generator h̄, which commute exactly with the group.

The terms of h̄ need not commute, and a product formula over them would then break the symmetry.
"""

from collections.abc import Sequence

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterExpression
from qiskit.circuit.library import HamiltonianGate, PauliEvolutionGate
from qiskit.quantum_info import SparsePauliOp
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from qiskit_symorg.symmetries.generators import ROUNDING, cut_to
from qiskit_symorg.symmetries.twirling import TooWideError, Twirl

MAX_QUBITS_DENSE = 8
"""Terms that do not commute become one dense gate, which on k qubits compiles to about 4ᵏ CX gates."""


def twirled_parts(generator: SparsePauliOp, twirl: Twirl) -> list[SparsePauliOp]:
    """Parts that add up to h̄, and whose exponentials, taken in order, commute with the group.

    Each is one Pauli string, or acts on a few qubits. Their product is exp(−i a h̄) itself, unless the gates
    are narrower with the twirl of each term of h apart, as Σ XX and then Σ YY on a ring.
    """
    if (whole := twirl(generator)) is None:
        return []
    parts = _commuting_parts(whole)
    if _widest(parts):
        apart = [part for piece in _termwise(generator, twirl) for part in _commuting_parts(piece)]
        parts = min(parts, apart, key=_widest)
    if _widest(parts) > MAX_QUBITS_DENSE:
        raise TooWideError(
            f"its twirl has terms that do not commute, on {_widest(parts)} qubits, and an exact circuit for "
            f"such terms is limited to {MAX_QUBITS_DENSE}"
        )
    return parts


def append_parts(
    circuit: QuantumCircuit, parts: Sequence[SparsePauliOp], angle: ParameterExpression | float
) -> None:
    """Append exp(−i angle part) for each part."""
    for part in parts:
        qubits = _support(part)
        local = cut_to(part, qubits)
        if len(local) > 1:
            circuit.append(HamiltonianGate(local.to_matrix(), angle), qubits)
        else:
            circuit.append(PauliEvolutionGate(local, angle), qubits)


def direction(operator: SparsePauliOp) -> bytes:
    """The same for operators from `Twirl` that are multiples of each other."""
    ratios = (operator.coeffs.real / operator.coeffs.real[0]).round(8)
    return operator.paulis.x.tobytes() + operator.paulis.z.tobytes() + ratios.tobytes()


def _termwise(generator: SparsePauliOp, twirl: Twirl) -> list[SparsePauliOp]:
    """The twirl of each term, with those that are multiples of each other added up."""
    pieces: dict[bytes, SparsePauliOp] = {}
    for piece in (piece for term in generator if (piece := twirl(term)) is not None):
        known = pieces.get(direction(piece))
        pieces[direction(piece)] = (
            piece if known is None else SparsePauliOp(piece.paulis, piece.coeffs + known.coeffs)
        )
    rounding = ROUNDING * abs(generator.coeffs).max()
    return [piece for piece in pieces.values() if abs(piece.coeffs).max() > rounding]


def _commuting_parts(operator: SparsePauliOp) -> list[SparsePauliOp]:
    """The connected sets of terms in the graph that joins those which anticommute."""
    x, z = (csr_array(bits, dtype=np.int16) for bits in (operator.paulis.x, operator.paulis.z))
    clashes = x @ z.T + z @ x.T
    clashes.data %= 2
    clashes.eliminate_zeros()
    count, part_of = connected_components(clashes, directed=False)
    return [operator[np.flatnonzero(part_of == part)] for part in range(count)]


def _support(operator: SparsePauliOp) -> list[int]:
    return np.flatnonzero((operator.paulis.x | operator.paulis.z).any(axis=0)).tolist()


def _widest(parts: Sequence[SparsePauliOp]) -> int:
    """The most qubits under one dense gate."""
    return max((len(_support(part)) for part in parts if len(part) > 1), default=0)
