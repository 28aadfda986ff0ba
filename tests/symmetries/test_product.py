"""Products of groups."""

import math

import numpy as np
import pytest

from qiskit_symorg import SU2, U1, InputError, Parity, Permutation, Reflection, SpinFlip, Translation
from tests.reference import groups as dense


@pytest.mark.parametrize("n", [4, 5, 8])
@pytest.mark.parametrize(
    ("first", "second"),
    [(U1, Parity), (U1, Translation), (Reflection, U1), (SU2, Reflection), (U1, Permutation)],
)
def test_projectors_are_the_nonzero_products_of_the_factors(first, second, n):
    a, b = first(n), second(n)
    products = {
        (i, j): p @ q
        for i, p in zip(a.labels, dense.projectors(a), strict=True)
        for j, q in zip(b.labels, dense.projectors(b), strict=True)
        if np.vdot(p, q).real > 0.5
    }
    assert (a * b).labels == list(products)
    for projector, expected in zip(dense.projectors(a * b), products.values(), strict=True):
        assert np.abs(projector - expected).max() < 1e-10


def test_two_charges_on_100_qubits():
    symmetry = U1(100, range(40)) * U1(100, range(40, 99))
    assert symmetry.labels == [(a, b) for a in range(41) for b in range(60)]
    assert symmetry.multiplicities == [2 * math.comb(40, a) * math.comb(59, b) for a, b in symmetry.labels]
    (probes,) = symmetry.probes([symmetry.labels.index((7, 30))], np.random.default_rng(0))
    bits = probes.values[0] > 1
    assert (bits[:40].sum(), bits[40:99].sum()) == (7, 30)


def test_charge_and_momentum_count_necklaces():
    symmetry = U1(14) * Translation(14)
    assert symmetry.multiplicities[symmetry.labels.index((7, 0))] == (math.comb(14, 7) + 6 * 2) // 14


def test_a_factor_that_splits_nothing_keeps_the_counting_rule():
    assert (SU2(4) * Permutation(4)).counting_rule.axis == "sphere"
    assert (SU2(4) * Reflection(4)).counting_rule is None


def test_probes_use_singlets_where_they_lie_in_the_sector():
    symmetry = SU2(6) * Reflection(6)
    (probes,) = symmetry.probes([symmetry.labels.index((0, "odd"))], np.random.default_rng(0))
    assert probes.circuit.num_nonlocal_gates() == 3


@pytest.mark.parametrize(
    ("first", "second", "message"),
    [
        (U1(4), SU2(4), "do not commute"),
        (U1(100), SpinFlip(100), "do not commute"),
        (Parity(5), SpinFlip(5), "do not commute"),
        (Translation(4), Reflection(4), "do not commute"),
        (U1(4, [0, 1]), Reflection(4), "do not commute"),
        (U1(4) * Reflection(4), Translation(4), r"Reflection\(4\) and Translation\(4\) do not"),
        (U1(4), Parity(5), "different numbers of qubits"),
        (U1(17), Reflection(17), "limited to 16 qubits"),
        (SU2(13), Reflection(13), "limited to 12 qubits"),
    ],
)
def test_refused_products(first, second, message):
    with pytest.raises(InputError, match=message):
        first * second
