"""A short circuit for a given state with few nonzero amplitudes."""

import cmath
from collections.abc import Sequence
from typing import Any

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit.library import StatePreparation

_MOST_TERMS = 64  # The search for pairs to merge is cubic in the number of terms.
_NEGLIGIBLE = 1e-7  # As an amplitude; the probability that it stands for is below rounding.

_Gates = list[tuple[Any, ...]]
"""For each, the name of a method of `QuantumCircuit` and its arguments."""


def prepare_cheapest(num_qubits: int, vectors: Sequence[np.ndarray]) -> QuantumCircuit:
    """Take |0…0⟩ to the one of `vectors` that needs the fewest CX gates, up to its norm and phase."""
    supports = [np.flatnonzero(np.abs(vector) > _NEGLIGIBLE) for vector in vectors]
    best, most = None, 2**num_qubits - num_qubits - 1  # what the general method takes
    for vector, support in zip(vectors, supports, strict=True):
        terms = dict(zip(support.tolist(), vector[support], strict=True))
        if len(terms) <= _MOST_TERMS and (gates := _by_merging(num_qubits, terms, most)) is not None:
            best, most = gates, _cost(gates) - 1
    circuit = QuantumCircuit(num_qubits, name="probe")
    if best is None:
        circuit.append(StatePreparation(vectors[0], normalize=True), circuit.qubits)
    for name, *arguments in reversed(best or []):
        getattr(circuit, name)(*arguments)
    return circuit


def _cost(gates: _Gates) -> int:
    return sum(name == "cx" for name, *_ in gates)


def _by_merging(num_qubits: int, terms: dict[int, complex], most: int) -> _Gates | None:
    """Merge the two nearest terms until one is left. The gates last to first, or None past `most` CX."""
    backwards: _Gates = []
    while len(terms) > 1 and _cost(backwards) <= most:
        first, second = min(
            ((a, b) for a in terms for b in terms if a < b), key=lambda pair: (pair[0] ^ pair[1]).bit_count()
        )
        *others, target = _ones(first ^ second)
        bit, spread = 1 << target, sum(1 << qubit for qubit in others)
        backwards += [("cx", target, qubit) for qubit in others]
        terms = {state ^ spread if state & bit else state: value for state, value in terms.items()}
        # Each pair of states that differ in `target` alone, by the one in which it is 0.
        pairs = {state & ~bit: (terms.get(state & ~bit, 0), terms.get(state | bit, 0)) for state in terms}
        low, high = pairs[first]
        # Pairs with the same ratio of amplitudes may merge along with the chosen one.
        unlike = [
            s for s, (a, b) in pairs.items() if not cmath.isclose(a * high, b * low, rel_tol=_NEGLIGIBLE)
        ]
        controls = _telling_apart(first, unlike, num_qubits)
        phase = float(np.angle(high / low))
        turn = _controlled_ry(2 * np.arctan2(abs(high), abs(low)), target, controls, first)
        backwards += [("rz", phase, target), *turn, ("rz", -phase, target)]
        for state, (a, b) in pairs.items():
            if not any((state ^ first) >> qubit & 1 for qubit in controls):
                terms[state] = a / abs(a) * np.hypot(abs(a), abs(b))
                del terms[state | bit]
    if _cost(backwards) > most:
        return None
    return backwards + [("x", qubit) for qubit in _ones(next(iter(terms)))]


def _controlled_ry(angle: float, target: int, controls: list[int], state: int) -> _Gates:
    """Rotate `target` where `controls` read as in `state`, walking a Gray code with 2ᵏ CX gates."""
    gates: _Gates = []
    turn = angle / 2 ** len(controls)
    for step in range(1, 2 ** len(controls) + 1):
        gates.append(("ry", turn, target))
        if controls:
            control = controls[min(_ones(step)[0], len(controls) - 1)]
            gates.append(("cx", control, target))
            turn = -turn if state >> control & 1 else turn
    return gates


def _ones(state: int) -> list[int]:
    return [qubit for qubit in range(state.bit_length()) if state >> qubit & 1]


def _telling_apart(state: int, others: list[int], num_qubits: int) -> list[int]:
    """A few qubits on which `state` differs from every one of `others`."""
    chosen = []
    differences = [state ^ other for other in others]
    while differences:
        best = int(np.argmax([sum(d >> qubit & 1 for d in differences) for qubit in range(num_qubits)]))
        differences = [d for d in differences if not d >> best & 1]
        chosen.append(best)
    return chosen
