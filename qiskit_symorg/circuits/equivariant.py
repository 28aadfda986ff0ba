"""Gates exp(−i a h̄) for a twirled generator h̄, which commute exactly with the group.

The terms of h̄ need not commute, and a product formula over them would then break the symmetry.
"""

from collections import defaultdict
from collections.abc import Hashable, Sequence

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterExpression
from qiskit.circuit.library import HamiltonianGate, PauliEvolutionGate
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from qiskit_symorg.symmetries.generators import ROUNDING
from qiskit_symorg.symmetries.twirling import PauliTerms, TooWideError, Twirl, terms_operator

MAX_QUBITS_DENSE = 8
"""Terms that do not commute become one dense gate, which on k qubits compiles to about 4ᵏ CX gates."""

_STANDARD_ROTATIONS = {"X", "Y", "Z", "XX", "YY", "ZZ"}


def twirled_parts(generator: PauliTerms, twirl: Twirl) -> list[PauliTerms]:
    """Parts that add up to h̄, and whose exponentials, taken in order, commute with the group.

    Each is one Pauli string, or acts on a few qubits. Their product is exp(−i a h̄) itself, unless the gates
    are narrower with the twirl of each term of h apart, as Σ XX and then Σ YY on a ring.
    """
    parts = _commuting_parts(twirl(generator))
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
    circuit: QuantumCircuit, parts: Sequence[PauliTerms], angle: ParameterExpression | float
) -> None:
    """Append exp(−i angle part) for each part."""
    for part in parts:
        (string, value), qubits = next(iter(part.items())), _support(part)
        if len(part) > 1:
            circuit.append(HamiltonianGate(terms_operator(part, qubits).to_matrix(), angle), qubits)
        elif (letters := "".join(dict(string).values())) in _STANDARD_ROTATIONS:
            getattr(circuit, f"r{letters.lower()}")(2 * float(value) * angle, *qubits)
        else:
            circuit.append(PauliEvolutionGate(terms_operator(part, qubits), angle), qubits)


def direction(terms: PauliTerms) -> Hashable:
    """The same for results of `Twirl` that are multiples of each other."""
    values = np.array(list(terms.values()))
    return tuple(terms), (values / values[0]).round(8).tobytes()


def _termwise(generator: PauliTerms, twirl: Twirl) -> list[PauliTerms]:
    """The twirl of each term, with those that are multiples of each other added up."""
    pieces: dict[Hashable, PauliTerms] = defaultdict(lambda: defaultdict(float))
    for piece in filter(None, (twirl(dict([term])) for term in generator.items())):
        total = pieces[direction(piece)]
        for string, value in piece.items():
            total[string] += value
    rounding = ROUNDING * max(map(abs, generator.values()))
    return [piece for piece in pieces.values() if max(map(abs, piece.values())) > rounding]


def _commuting_parts(terms: PauliTerms) -> list[PauliTerms]:
    """The connected sets of terms in the graph that joins those which anticommute."""
    if not terms:
        return []
    paulis = terms_operator(terms, range(_support(terms)[-1] + 1)).paulis
    x, z = (csr_array(bits, dtype=np.int16) for bits in (paulis.x, paulis.z))
    clashes = x @ z.T + z @ x.T
    clashes.data %= 2
    clashes.eliminate_zeros()
    parts: dict[int, PauliTerms] = defaultdict(dict)
    for number, (string, value) in zip(
        connected_components(clashes, directed=False)[1], terms.items(), strict=True
    ):
        parts[number][string] = value
    return list(parts.values())


def _support(terms: PauliTerms) -> list[int]:
    return sorted({qubit for string in terms for qubit, _ in string})


def _widest(parts: Sequence[PauliTerms]) -> int:
    """The most qubits under one dense gate."""
    return max((len(_support(part)) for part in parts if len(part) > 1), default=0)
