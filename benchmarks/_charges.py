"""Diagonal charges, their distributions on independent bits in closed form, and such bits misread."""

from functools import reduce

import numpy as np
from qiskit.quantum_info import SparsePauliOp

import qiskit_symorg as so
from qiskit_symorg.core.plan import pack_bits
from qiskit_symorg.core.readings import Readings


def charge(n, terms, pauli="Z"):
    """From (qubits, coefficient) pairs."""
    strings = [(pauli * len(qubits), qubits, value) for qubits, value in terms]
    return so.Symmetry.from_generators([SparsePauliOp.from_sparse_list(strings, n)])


def dipole(n):
    """Σ q (I − Z_q)/2."""
    return charge(n, [([], n * (n - 1) / 4), *(([q], -q / 2) for q in range(1, n))])


def walls(n, distance=1, pauli="Z"):
    """The number of pairs of qubits at this distance that differ."""
    pairs = [[q, q + distance] for q in range(n - distance)]
    return charge(n, [([], len(pairs) / 2), *((pair, -0.5) for pair in pairs)], pauli)


def weighted_sum(chances, weights):
    """The distribution of Σ weight × bit."""
    steps = [np.bincount([0, weight], [1 - p, p]) for p, weight in zip(chances, weights, strict=True)]
    return reduce(np.convolve, steps)


def wall_count(chances):
    ending = [np.array([1 - chances[0]]), np.array([chances[0]])]
    for p in chances[1:]:
        ending = [w * (np.r_[ending[b], 0] + np.r_[0, ending[1 - b]]) for b, w in enumerate([1 - p, p])]
    return sum(ending)


def with_closed_form(name, n):
    """The group, and the function from each bit's chance of being 1 to the populations."""
    half = n // 2
    if name == "U(1)":
        return so.U1(n), lambda chances: weighted_sum(chances, [1] * n)
    if name == "domain walls":
        return walls(n), wall_count
    if name == "dipole moment":
        return dipole(n), lambda chances: weighted_sum(chances, range(n))
    assert name == "two U(1) charges"
    both = so.U1(n, range(half)) * so.U1(n, range(half, n))
    return both, lambda chances: weighted_sum(chances, [half + 1] * half + [1] * half)


def misread(chances, worst, rng):
    """4,000 shots for each row of chances, with errors of up to `worst`; and their amplification."""
    n = chances.shape[1]
    errors = rng.uniform(0, [worst * 2 / 3, worst], (n, 2))

    def read(chance, shots):
        bits = (rng.random((shots, n)) < chance).astype(np.uint8)
        return bits ^ (rng.random(bits.shape) < errors[np.arange(n), bits])

    steps = [Readings(np.zeros((1, n, 3)), np.array([4000]), pack_bits(read(row, 4000))) for row in chances]
    data = so.ShotData(n, (), tuple(steps), "z", (read(0, 2000), read(1, 2000)))
    return data, np.prod((1 - errors.sum(axis=1)) ** -2)
