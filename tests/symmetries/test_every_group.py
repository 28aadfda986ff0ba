"""What must hold for every group, against dense matrices."""

import json
import pickle

import numpy as np
import pytest
from qiskit.quantum_info import random_statevector

from qiskit_symorg import SU2, U1, Parity, Permutation, Reflection, SpinFlip, Translation
from qiskit_symorg.symmetries.registry import symmetry_from_dict
from tests.symmetries import dense

NAMED = [U1, SU2, Parity, SpinFlip, Reflection, Translation, Permutation]
GROUPS = [
    *(group(n) for group in NAMED for n in range(group.fewest_qubits, 9)),
    *(group(5, qubits=qubits) for group in NAMED for qubits in ([3, 0, 4], [1, 2], [4, 2, 0, 1, 3])),
]
every_group = pytest.mark.parametrize("symmetry", GROUPS, ids=repr)


@every_group
def test_basis_splits_the_generators_into_irreps(symmetry):
    dense.assert_decomposes(symmetry)


@every_group
def test_probes_are_sector_pure(symmetry):
    count = len(symmetry.labels)
    sectors = [*range(count)][::-1] + [0, count - 1]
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
