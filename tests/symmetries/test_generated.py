"""Groups from their generators."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from qiskit.circuit import Parameter
from qiskit.quantum_info import Operator, Pauli, SparseObservable, SparsePauliOp, random_unitary

from qiskit_symorg import SU2, U1, InputError, Permutation, Symmetry
from tests.reference import groups as dense


@pytest.mark.parametrize("n", [3, 4, 6])
@pytest.mark.parametrize("group", [U1, SU2, Permutation])
def test_a_group_in_a_random_basis_has_the_rotated_sectors(group, n):
    named = group(n)
    turn = random_unitary(2**n, seed=n).data
    symmetry = Symmetry.from_generators([turn @ g @ turn.conj().T for g in dense.dense_generators(named)])
    assert len(symmetry.labels) == len(named.labels)
    for d, projector in zip(named.multiplicities, dense.projectors(named), strict=True):
        rotated = turn @ projector @ turn.conj().T
        (match,) = [i for i, p in enumerate(dense.projectors(symmetry)) if np.allclose(p, rotated, atol=1e-8)]
        assert symmetry.multiplicities[match] == d
    if group is U1:
        assert symmetry.labels == named.labels


def test_total_spin_is_recognised_at_any_size():
    symmetry = Symmetry.from_generators(SU2(60, range(50)).generators)
    assert symmetry.multiplicities == SU2(60, range(50)).multiplicities
    assert symmetry.counting_rule.axis == "sphere"


def test_a_staggered_charge_on_100_qubits():
    charge = SparsePauliOp.from_sparse_list([("Z", [q], 0.1 * (-1) ** q) for q in range(100)], 100)
    symmetry = Symmetry.from_generators([charge])
    assert symmetry.labels == [k / 5 for k in range(-50, 51)]
    assert symmetry.multiplicities == [math.comb(100, k) for k in range(101)]
    assert symmetry.counting_rule.tally.size == 101


@pytest.mark.parametrize("pauli", "XYZ")
@pytest.mark.parametrize("unit", [1e-9, 1, 1e9])
def test_the_unit_of_a_generator_changes_only_its_labels(pauli, unit):
    symmetry = Symmetry.from_generators([{f"I{pauli}": unit, f"{pauli}I": unit}])
    assert symmetry.multiplicities == [1, 2, 1]
    assert symmetry.labels == [-2 * unit, 0, 2 * unit]


def test_close_eigenvalues_are_told_apart():
    assert Symmetry.from_generators([{"IY": 1, "YI": 1.00001}]).multiplicities == [1, 1, 1, 1]


def test_every_form_of_an_operator_gives_the_same_group():
    operator = SparsePauliOp("ZX")
    matrix = operator.to_matrix()
    forms = [
        operator,
        Pauli("ZX"),
        "ZX",
        {"ZX": 1},
        Operator(matrix),
        matrix,
        operator.to_matrix(sparse=True),
    ]
    expected = Symmetry.from_generators([matrix.tolist()])
    for form in [*forms, SparseObservable("ZX")]:
        assert Symmetry.from_generators([form]) == Symmetry.from_generators(form) == expected


def test_a_lone_sum_is_one_generator_and_not_one_for_each_term():
    assert Symmetry.from_generators(U1(3).generators[0]).labels == [0, 1, 2, 3]


@settings(derandomize=True, max_examples=80, deadline=None)
@given(
    st.sampled_from(["IZ", "IX", "IXZ", "IXYZ"]).flatmap(
        lambda letters: st.lists(
            st.dictionaries(
                st.text(letters, min_size=3, max_size=3).filter(lambda label: label != "III"),
                st.sampled_from([1, -1, 2, 0.3]),
                min_size=1,
                max_size=4,
            ),
            min_size=1,
            max_size=3,
        )
    )
)
def test_any_pauli_sums(generators):
    symmetry = Symmetry.from_generators(generators)
    dense.assert_decomposes(symmetry)
    for sector, state in enumerate(dense.probe_states(symmetry, range(len(symmetry.labels)))):
        assert dense.populations(symmetry, state)[sector] == pytest.approx(1)
        if symmetry.counting_rule:
            assert dense.counted_populations(symmetry, state)[sector] == pytest.approx(1)


@pytest.mark.parametrize(
    ("generators", "message"),
    [
        ([], "must be a list"),
        (None, "must be a list"),
        (["Z", [[0, 1], [0, 0]]], r"generators\[1\] is not Hermitian"),
        (["iZ"], "not Hermitian"),
        (["ZQ"], "not an operator on qubits"),
        ([np.eye(3)], "not an operator on qubits"),
        ([np.ones((2, 4))], "not an operator on qubits"),
        ([[1, 2]], "not an operator on qubits"),
        ([{}], "not an operator on qubits"),
        ([{"Z": np.nan}], "NaN"),
        ([SparsePauliOp(["Z"], np.array([Parameter("a")]))], "numbers"),
        (["II"], "multiple of the identity"),
        ([np.zeros((2, 2))], "multiple of the identity"),
        (["Z", "ZZ"], r"\[1, 2\] qubits"),
        (["Y" * 11], "limited to 10"),
        ([SparsePauliOp.from_sparse_list([("Z", [q], (q + 1) ** 0.5) for q in range(40)], 40)], "1,048,576"),
    ],
)
def test_bad_generators(generators, message):
    with pytest.raises(InputError, match=message):
        Symmetry.from_generators(generators)
