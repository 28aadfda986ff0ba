"""A short circuit for a given state with few nonzero amplitudes."""

import cmath
from collections.abc import Sequence

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit.library import StatePreparation

_MOST_TERMS = 64  # The search for pairs to merge is cubic in the number of terms.
_NEGLIGIBLE = 1e-7  # As an amplitude; the probability that it stands for is below rounding.


def prepare_cheapest(num_qubits: int, vectors: Sequence[np.ndarray]) -> QuantumCircuit:
    """Take |0…0⟩ to the one of `vectors` that needs the fewest CX gates, up to its norm and phase."""
    supports = [np.flatnonzero(np.abs(vector) > _NEGLIGIBLE) for vector in vectors]
    circuits = [
        _by_merging(num_qubits, dict(zip(support.tolist(), vector[support], strict=True)))
        for vector, support in zip(vectors, supports, strict=True)
        if len(support) <= _MOST_TERMS
    ]
    costs = [circuit.num_nonlocal_gates() for circuit in circuits]
    if circuits and min(costs) <= 2**num_qubits - num_qubits - 1:  # what the general method takes
        return circuits[np.argmin(costs)]
    circuit = QuantumCircuit(num_qubits, name="probe")
    circuit.append(StatePreparation(vectors[0], normalize=True), circuit.qubits)
    return circuit


def _by_merging(num_qubits: int, terms: dict[int, complex]) -> QuantumCircuit:
    """Merge the two nearest terms until one is left. Gates are added last to first."""
    backwards = QuantumCircuit(num_qubits, name="probe")
    while len(terms) > 1:
        first, second = min(
            ((a, b) for a in terms for b in terms if a < b), key=lambda pair: (pair[0] ^ pair[1]).bit_count()
        )
        *others, target = _ones(first ^ second)
        bit, spread = 1 << target, sum(1 << qubit for qubit in others)
        for qubit in others:
            backwards.cx(target, qubit)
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
        backwards.rz(phase, target)
        _controlled_ry(backwards, 2 * np.arctan2(abs(high), abs(low)), target, controls, first)
        backwards.rz(-phase, target)
        for state, (a, b) in pairs.items():
            if not any((state ^ first) >> qubit & 1 for qubit in controls):
                terms[state] = a / abs(a) * np.hypot(abs(a), abs(b))
                del terms[state | bit]
    for qubit in _ones(next(iter(terms))):
        backwards.x(qubit)
    return backwards.reverse_ops()


def _controlled_ry(
    circuit: QuantumCircuit, angle: float, target: int, controls: list[int], state: int
) -> None:
    """Rotate `target` where `controls` read as in `state`, walking a Gray code with 2ᵏ CX gates."""
    turn = angle / 2 ** len(controls)
    for step in range(1, 2 ** len(controls) + 1):
        circuit.ry(turn, target)
        if controls:
            control = controls[min(_ones(step)[0], len(controls) - 1)]
            circuit.cx(control, target)
            turn = -turn if state >> control & 1 else turn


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
