"""Diagonal charges against their matrices, and against counting formulas at sizes beyond those."""

import math
from collections import Counter
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import chisquare

from benchmarks._charges import charge, dipole, walls
from qiskit_symorg import U1, InputError, Parity
from qiskit_symorg.symmetries.counting import Tally
from tests.reference import groups as dense


def probe_bits(symmetry, sectors):
    (probes,) = symmetry.probes(sectors, np.random.default_rng(0))
    return (probes.values > 1).astype(int)


sums = st.dictionaries(
    st.frozensets(st.integers(0, 7), min_size=1, max_size=3),
    st.sampled_from([1, -1, 2, -3, 0.5, 2**0.5]),
    min_size=1,
    max_size=7,
).map(lambda terms: charge(8, [(sorted(qubits), value) for qubits, value in terms.items()]))


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(sums, min_size=1, max_size=2))
def test_sectors_are_the_joint_eigenspaces_of_the_matrices(factors):
    symmetry = math.prod(factors[1:], start=factors[0])
    diagonals = np.transpose([g.to_matrix().diagonal().real for g in symmetry.generators])
    values, sector_of, sizes = np.unique(diagonals.round(8), axis=0, return_inverse=True, return_counts=True)
    np.testing.assert_allclose(np.reshape(symmetry.labels, values.shape), values, atol=1e-7)
    assert symmetry.multiplicities == sizes.tolist()
    rule = symmetry.counting_rule
    assert (rule.matrix.toarray()[:, dense.outcomes(rule.tally)].argmax(axis=0) == sector_of).all()
    assert (np.diff(symmetry.to_sector_basis(1.0 * sector_of[:, None])[:, 0]) >= 0).all()
    states = probe_bits(symmetry, range(len(values))) @ 2 ** np.arange(8)
    assert sector_of[states].tolist() == list(range(len(values)))


def test_a_dipole_moment_on_100_qubits_counts_partitions_into_distinct_parts():
    symmetry, partitions = dipole(100), [1] + [0] * 4950
    for part in range(1, 100):
        partitions = [
            count + (partitions[k - part] if k >= part else 0) for k, count in enumerate(partitions)
        ]
    assert partitions[:11] == [1, 1, 1, 2, 2, 3, 4, 5, 6, 8, 10]
    assert symmetry.labels == list(range(4951))
    assert symmetry.multiplicities == [2 * count for count in partitions]
    sectors = [0, 7, 2000, 4950]
    assert (probe_bits(symmetry, sectors) @ np.arange(100)).tolist() == sectors


@pytest.mark.parametrize(("distance", "pauli"), [(1, "Z"), (1, "X"), (50, "Z")])
def test_domain_walls_on_100_qubits_are_binomial(distance, pauli):
    symmetry, pairs = walls(100, distance, pauli), 100 - distance
    assert symmetry.labels == list(range(pairs + 1))
    assert symmetry.multiplicities == [2**distance * math.comb(pairs, k) for k in range(pairs + 1)]
    if pauli == "Z":
        bits = probe_bits(symmetry, [0, 17, pairs])
        assert (bits[:, distance:] != bits[:, :pairs]).sum(axis=1).tolist() == [0, 17, pairs]


def test_charge_and_dipole_moment_together_have_the_cake_number_of_sectors():
    symmetry = U1(40) * Parity(40) * dipole(40)
    assert len(symmetry.labels) == (40**3 + 5 * 40 + 6) // 6
    pairs = Counter((2, "even", a + b) for a, b in combinations(range(40), 2))
    found = dict(zip(symmetry.labels, symmetry.multiplicities, strict=True))
    assert {label: count for label, count in found.items() if label[0] == 2} == pairs


def test_probes_are_drawn_evenly_from_a_sector():
    symmetry = walls(7) * U1(7)
    sector = symmetry.labels.index((3, 3))
    _, counts = np.unique(probe_bits(symmetry, [sector] * 1200), axis=0, return_counts=True)
    assert len(counts) == symmetry.multiplicities[sector] == 12
    assert chisquare(counts).pvalue > 0.001


def test_terms_that_tie_all_qubits_together_are_refused():
    rng = np.random.default_rng(0)
    with pytest.raises(InputError, match="only nearby"):
        charge(60, [(rng.choice(60, 2, replace=False), 1) for _ in range(300)])


def test_a_walk_drops_the_outcomes_that_nothing_reaches():
    tally, widths = Tally(40, {frozenset([qubit]): qubit + 1 for qubit in range(40)}), []

    def branch(qubit, values):
        widths.append(values.shape[1])
        one = 0.5 if qubit in (3, 9) else qubit % 2
        return (1 - one) * values, one * values

    whole = tally.walk(np.ones(()), branch)
    assert np.count_nonzero(whole) == 4 and max(widths) > 700
    widths.clear()
    assert np.array_equal(tally.walk(np.ones(()), branch, 1e-20), whole) and max(widths) == 1 + 4 + 10
