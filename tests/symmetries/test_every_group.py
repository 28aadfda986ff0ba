"""What must hold for every group, against dense matrices."""

import json
import pickle

import numpy as np
import pytest
from qiskit.quantum_info import SparsePauliOp, random_statevector
from scipy.linalg import hadamard

from qiskit_symorg import SU2, U1, Parity, Permutation, Reflection, SpinFlip, Symmetry, Translation
from qiskit_symorg.symmetries.registry import symmetry_from_dict
from tests.reference import groups as dense


def generated(n, *sums):
    return Symmetry.from_generators([SparsePauliOp.from_sparse_list(terms, n) for terms in sums])


def field(pauli, strengths):
    return [(pauli, [qubit], strength) for qubit, strength in enumerate(strengths)]


def swap(a, b):
    return [(pauli * 2, [a, b], 0.5) for pauli in "IXYZ"]


NAMED = [U1, SU2, Parity, SpinFlip, Reflection, Translation, Permutation]
GROUPS = [
    *(group(n) for group in NAMED for n in range(group.fewest_qubits, 9)),
    *(group(5, qubits=qubits) for group in NAMED for qubits in ([3, 0, 4], [1, 2], [4, 2, 0, 1, 3])),
    *(
        first(n) * second(n)
        for n in (3, 4, 6, 8)
        for first, second in [
            (U1, Parity),
            (U1, Reflection),
            (U1, Translation),
            (Permutation, U1),
            (Reflection, SU2),
            (SU2, Translation),
            (SU2, Permutation),
            (SpinFlip, Translation),
        ]
    ),
    Parity(6) * SpinFlip(6) * Reflection(6),
    Parity(4) * (Translation(4) * SpinFlip(4)),
    U1(7, [0, 2, 4]) * U1(7, [1, 2, 5]) * Parity(7, [0, 1]),
    SpinFlip(5, [0, 2]) * SpinFlip(5, [2, 3]),
    SU2(7, [0, 2, 4]) * SU2(7, [1, 3, 5, 6]),
    SU2(5, [0, 1, 2]) * U1(5, [3, 4]) * Permutation(5, [0, 1, 2]),
    generated(6, field("Z", [1, -1] * 3)),
    generated(5, field("Z", [1] * 5), field("Z", [0, 0.1, 0.2, 0.3, 0.4])),
    generated(6, [("ZZ", [q, q + 1], 1) for q in range(5)]),
    generated(5, field("X", [1, 1, 2, 2])),
    generated(4, field("Y", [1] * 4)),
    generated(4, [("XXXX", range(4), 1)], [("ZZZZ", range(4), 1)]),
    generated(5, field("Z", [1] * 5), [("XXXXX", range(5), 1)]),
    generated(5, field("X", [1] * 4), field("Y", [1] * 4)),
    generated(6, field("X", [1, -1] * 3), field("Z", [1] * 6)),
    generated(5, *(swap(q, q + 1) for q in range(4))),
    generated(3, [("XY", [0, 1], 1), ("Z", [2], 0.3)], field("X", [1, 0.5, 0.2])),
    generated(4, field("Y", [1] * 4)) * Translation(4),
    generated(5, field("Z", [1, 2, 3, 2, 1])) * U1(5),
    Symmetry.from_permutations([[1, 2, 3, 4, 5, 0], [5, 4, 3, 2, 1, 0]]),
    Symmetry.from_permutations([[1, 2, 0, 3, 4], [1, 0, 3, 2, 4]]),
    Symmetry.from_permutations([[1, 2, 3, 4, 0], [1, 0, 2, 3, 4]]),
    Symmetry.from_permutations([[1, 2, 3, 0], [3, 2, 1, 0]]) * U1(4),
    SU2(4) * Symmetry.from_permutations([[1, 0, 2, 3], [2, 3, 0, 1]]),
    Symmetry.from_unitaries(["XXX", "ZZZ"]),
    Symmetry.from_unitaries([np.kron(gate, gate) for gate in (np.diag([1, 1j]), hadamard(2) / 2**0.5)]),
    Symmetry.from_unitaries(["XXXX", np.diag(1j ** np.bitwise_count(np.arange(16)))]) * Reflection(4),
]
every_group = pytest.mark.parametrize("symmetry", GROUPS, ids=repr)


@every_group
def test_basis_splits_the_generators_into_irreps(symmetry):
    dense.assert_decomposes(symmetry)


@every_group
def test_probes_are_sector_pure(symmetry):
    count = len(symmetry.labels)
    sectors = [*reversed(range(count)), 0, count - 1]
    for sector, state in zip(sectors, dense.probe_states(symmetry, sectors), strict=True):
        assert dense.populations(symmetry, state)[sector] == pytest.approx(1, abs=1e-9)


@pytest.mark.parametrize("symmetry", [group for group in GROUPS if group.counting_rule], ids=repr)
def test_counting_rule_gives_the_populations(symmetry):
    state = random_statevector(2**symmetry.num_qubits, seed=1).data
    expected = dense.populations(symmetry, state)
    np.testing.assert_allclose(dense.counted_populations(symmetry, state), expected, atol=1e-10)


@every_group
def test_stored_and_pickled_groups_are_the_same_group(symmetry):
    stored = symmetry_from_dict(json.loads(json.dumps(symmetry.to_dict())))
    for copy in (stored, pickle.loads(pickle.dumps(symmetry))):
        assert copy == symmetry
        assert hash(copy) == hash(symmetry)
        assert copy.labels == symmetry.labels
        assert copy.multiplicities == symmetry.multiplicities
