"""The cheapest tally k(x) that determines the eigenvalue T_i(x) of each sum of Z strings T_i = Σ_S c_iS Z_S.

A few counters k_j(x) = Σ_S w_jS (⊕_{q ∈ S} x_q) are found of which every T_i is a function. They are the
digits of k, in a mixed radix.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from qiskit_symorg.core.errors import InputError
from qiskit_symorg.symmetries.counting import MAX_MEMORY, Tally, ZSum

MAX_OUTCOMES = 2**20
"""The analysis takes about 5 kB for each outcome of each step, so this is 5 GB a step."""

_SAME_RATIO = 1e-12  # About 1 / `MAX_OUTCOMES`², the least gap between fractions within that limit.

_Weights = dict[frozenset[int], int]


class Tallied(NamedTuple):
    """A tally, those of its outcomes that occur, and the (sums, outcomes) eigenvalues at them."""

    tally: Tally
    outcomes: np.ndarray
    eigenvalues: np.ndarray


class _Counters(NamedTuple):
    """Weighted counts of odd sets, and the function from their (counters, outcomes) values to eigenvalues."""

    weights: list[_Weights]
    eigenvalues: Callable[[np.ndarray], np.ndarray]


def tallied(num_qubits: int, sums: Sequence[ZSum]) -> Tallied:
    """Try each way of counting, and keep that with the fewest outcomes times states of memory."""
    best, least = None, MAX_OUTCOMES + 1
    for counters in _ways_to_count(num_qubits, sums):
        digits = [Tally(num_qubits, weights) for weights in counters.weights]
        if math.prod(digit.size for digit in digits) < least:
            tally = _side_by_side(digits)
            if tally.memory <= MAX_MEMORY and tally.entries < least:
                best, least = (counters, digits, tally), tally.entries
    if best is None:
        raise InputError(
            f"Telling the sectors of these charges apart takes more than {MAX_OUTCOMES:,} outcomes, which is "
            "the limit. Give coefficients that are small multiples of one unit, terms that join only nearby "
            "qubits, or fewer charges or qubits."
        )
    counters, digits, tally = best
    outcomes, sizes = np.flatnonzero(tally.walk(np.ones((), bool))), [digit.size for digit in digits]
    lowest = np.array([digit.lower_bound for digit in digits])
    number = outcomes + tally.lower_bound - lowest @ _strides(digits)
    values = np.array(np.unravel_index(number, sizes, order="F")) + lowest[:, None]
    return Tallied(tally, outcomes, counters.eigenvalues(values))


def _strides(digits: Sequence[Tally]) -> list[int]:
    return [math.prod(digit.size for digit in digits[:place]) for place in range(len(digits))]


def _side_by_side(digits: Sequence[Tally]) -> Tally:
    """One tally that holds several, as the digits of a number."""
    weights: _Weights = defaultdict(int)
    for digit, stride in zip(digits, _strides(digits), strict=True):
        for qubits, weight in digit.weights.items():
            weights[qubits] += stride * weight
    return Tally(digits[0].num_qubits, dict(weights))


def _ways_to_count(num_qubits: int, sums: Sequence[ZSum]) -> Iterator[_Counters]:
    yield _like_qubits(num_qubits, sums)
    strings = list(dict.fromkeys(qubits for terms in sums for qubits in terms if qubits))
    table = np.array([[terms.get(qubits, 0.0) for qubits in strings] for terms in sums])
    for counts in (_like_terms(table), _whole_multiples(table)):
        if counts is not None:
            yield _linear(sums, strings, table, counts)


def _linear(
    sums: Sequence[ZSum], strings: list[frozenset[int]], table: np.ndarray, counts: np.ndarray
) -> _Counters:
    """The counters w = `counts` (counters, strings), whose rows span those of c = `table` (sums, strings)."""

    def eigenvalues(values: np.ndarray) -> np.ndarray:
        # A string is 1 where its set is even, and 2 less where it is odd.
        units = np.linalg.lstsq(counts.T.astype(float), table.T)[0].T
        return np.array([[math.fsum(terms.values())] for terms in sums]) - 2 * units @ values

    return _Counters([{strings[i]: int(row[i]) for i in np.flatnonzero(row)} for row in counts], eigenvalues)


def _like_terms(table: np.ndarray) -> np.ndarray | None:
    """One counter for the strings that have the same coefficient in every sum, up to a common sign."""
    scaled = np.round(table / np.abs(table).max(axis=1, keepdims=True) / _SAME_RATIO)
    signs = np.sign(scaled[np.argmax(scaled != 0, axis=0), np.arange(scaled.shape[1])]).astype(int)
    kinds, kind_of = np.unique(scaled * signs + 0.0, axis=1, return_inverse=True)
    if 2 ** kinds.shape[1] > MAX_OUTCOMES:
        return None
    return np.equal.outer(np.arange(kinds.shape[1]), kind_of.ravel()) * signs


def _whole_multiples(table: np.ndarray) -> np.ndarray | None:
    """One counter for each distinct sum, if its coefficients are whole multiples of one unit."""
    counts = []
    for row in table:
        ratios = row / row[np.abs(row).argmax()]
        multiple = 1
        for ratio in np.unique(np.abs(ratios)):
            multiple = math.lcm(multiple, Fraction(ratio).limit_denominator(MAX_OUTCOMES).denominator)
            if multiple > MAX_OUTCOMES:
                return None
        counts.append(np.round(ratios * multiple).astype(int))
        if np.abs(counts[-1] / multiple - ratios).max() > _SAME_RATIO:
            return None
    return np.unique(counts, axis=0)


def _like_qubits(num_qubits: int, sums: Sequence[ZSum]) -> _Counters:
    """Count the ones in each set of qubits that can be swapped, leaving every sum as it is."""
    touching: list[list[tuple[ZSum, frozenset[int], float]]] = [[] for _ in range(num_qubits)]
    for terms in sums:
        tolerance = _SAME_RATIO * max(map(abs, terms.values()))
        for qubits in terms:
            for qubit in qubits:
                touching[qubit].append((terms, qubits, tolerance))

    def swappable(a: int, b: int) -> bool:
        return len(touching[a]) == len(touching[b]) and all(
            b in qubits or abs(terms.get(qubits ^ {a, b}, np.inf) - terms[qubits]) <= tolerance
            for terms, qubits, tolerance in touching[a]
        )

    groups: dict[int, list[int]] = defaultdict(list)
    for qubit in (qubit for qubit in range(num_qubits) if touching[qubit]):
        groups[next((first for first in groups if swappable(qubit, first)), qubit)].append(qubit)

    def eigenvalues(ones: np.ndarray) -> np.ndarray:
        # Any bit string with the outcome's numbers of ones will do: take the one that has them first.
        signs = {
            qubit: np.where(place < count, np.int8(-1), np.int8(1))
            for group, count in zip(groups.values(), ones, strict=True)
            for place, qubit in enumerate(group)
        }
        values = np.zeros((len(sums), ones.shape[1]))
        for row, terms in zip(values, sums, strict=True):
            for qubits, coefficient in terms.items():
                row += coefficient * math.prod(signs[qubit] for qubit in qubits)
        return values

    return _Counters([{frozenset([qubit]): 1 for qubit in group} for group in groups.values()], eigenvalues)
