"""The named groups against counting formulas and textbook projectors, and at sizes beyond dense matrices."""

import math
import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from qiskit.quantum_info import SparsePauliOp, Statevector

from qiskit_symorg import SU2, U1, InputError, Parity, Permutation, Reflection, SpinFlip, Translation
from qiskit_symorg.symmetries.registry import symmetry_named
from tests.reference import groups as dense

NAMED = [U1, SU2, Parity, SpinFlip, Reflection, Translation, Permutation]


def total(pauli, n):
    return SparsePauliOp.from_sparse_list([(pauli, [q], 0.5) for q in range(n)], n).to_matrix(sparse=True)


def spin_squared(n):
    return sum(total(pauli, n) @ total(pauli, n) for pauli in "XYZ")


def rearranged(n, change):
    """The matrix that applies `change` to bit strings, which have qubit 0 on the right."""
    return np.eye(2**n)[:, [int(change(f"{state:0{n}b}"), 2) for state in range(2**n)]]


def sign(label, n):
    return {"even": 1, "odd": -1}[label]


# For each group, an operator whose eigenspaces are its sectors, and the eigenvalue of a label.
CASIMIRS = {
    U1: (lambda n: total("Z", n).toarray(), lambda charge, n: n / 2 - charge),
    SU2: (lambda n: spin_squared(n).toarray(), lambda j, n: j * (j + 1)),
    Permutation: (lambda n: spin_squared(n).toarray(), lambda j, n: j * (j + 1)),
    Parity: (lambda n: SparsePauliOp("Z" * n).to_matrix(), sign),
    SpinFlip: (lambda n: SparsePauliOp("X" * n).to_matrix(), sign),
    Reflection: (lambda n: rearranged(n, lambda bits: bits[::-1]), sign),
    Translation: (
        lambda n: rearranged(n, lambda bits: bits[1:] + bits[0]),
        lambda k, n: np.exp(2j * np.pi * k / n),
    ),
}


@pytest.mark.parametrize("group", NAMED)
@pytest.mark.parametrize("n", range(2, 9))
def test_sectors_are_the_eigenspaces_that_their_labels_name(group, n):
    operator, eigenvalue = CASIMIRS[group]
    symmetry = group(n)
    pairs = zip(symmetry.labels, dense.projectors(symmetry), strict=True)
    np.testing.assert_allclose(sum(eigenvalue(label, n) * p for label, p in pairs), operator(n), atol=1e-10)


def test_four_qubits():
    expected = {
        U1: ([0, 1, 2, 3, 4], [1, 4, 6, 4, 1], 70),
        SU2: ([0, 1, 2], [2, 3, 1], 14),
        Permutation: ([0, 1, 2], [1, 3, 5], 35),
        Parity: (["even", "odd"], [8, 8], 128),
        Reflection: (["even", "odd"], [10, 6], 136),
        Translation: ([0, 1, 2, 3], [6, 3, 4, 3], 70),
    }
    for group, facts in expected.items():
        assert (group(4).labels, group(4).multiplicities, group(4).commutant_dimension) == facts


@pytest.mark.parametrize("n", [2, 5, 8, 12, 99, 100, 1000])
def test_counting_formulas(n):
    groups = {group: group(n) for group in NAMED}
    for group in groups.values():
        assert sum(d * r for d, r in zip(group.multiplicities, group.irrep_dimensions, strict=True)) == 2**n
    assert U1(n).commutant_dimension == math.comb(2 * n, n)
    assert SU2(n).commutant_dimension == math.comb(2 * n, n) // (n + 1)
    assert Permutation(n).commutant_dimension == math.comb(n + 3, 3)
    # Burnside's lemma, on strings of bits and on strings of Paulis.
    assert groups[Translation].multiplicities[0] == sum(2 ** math.gcd(k, n) for k in range(n)) // n
    assert groups[Translation].commutant_dimension == sum(4 ** math.gcd(k, n) for k in range(n)) // n
    assert Reflection(n).commutant_dimension == (4**n + 4 ** ((n + 1) // 2)) // 2


def test_generators_are_those_of_the_definition():
    assert U1(2).generators[0].equiv(SparsePauliOp(["II", "IZ", "ZI"], [1, -0.5, -0.5]))
    assert SU2(3, [0, 2]).generators[1].equiv(SparsePauliOp(["IIY", "YII"], [0.5, 0.5]))
    assert SpinFlip(3, [0, 1]).generators == [SparsePauliOp("IXX")]
    assert Translation(4, [0, 3, 1]).generators[0].targets == (3, 0, 2, 1)
    assert [swap.targets for swap in Permutation(3).generators] == [(1, 0, 2), (0, 2, 1)]


def test_pitfall_bit_order():
    state = Statevector.from_label("001").data
    np.testing.assert_allclose(dense.populations(U1(3, qubits=[0]), state), [0, 1])
    np.testing.assert_allclose(dense.populations(U1(3, qubits=[2]), state), [1, 0])


@pytest.mark.parametrize("qubits", [None, range(1, 13)])
def test_a_basis_applied_in_blocks_diagonalises_total_spin(qubits):
    symmetry = SU2(13, qubits)
    rng = np.random.default_rng(0)
    columns = rng.normal(size=(2**13, 140, 2)).view(complex)[..., 0]
    squared = spin_squared(len(symmetry.qubits))
    applied = (squared @ columns.reshape(squared.shape[0], -1)).reshape(columns.shape)
    sizes = np.multiply(symmetry.multiplicities, symmetry.irrep_dimensions)
    spins = np.repeat(symmetry.labels, sizes)[:, None]
    transformed = symmetry.to_sector_basis(columns)
    assert np.abs(symmetry.to_sector_basis(applied) - spins * (spins + 1) * transformed).max() < 1e-9
    np.testing.assert_allclose(np.linalg.norm(transformed, axis=0), np.linalg.norm(columns, axis=0))


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.sampled_from(NAMED), st.permutations(range(5)), st.integers(2, 5), st.integers(0, 100))
def test_any_part_of_the_qubits(group, order, size, seed):
    symmetry = group(5, qubits=order[:size])
    dense.assert_decomposes(symmetry)
    sector = seed % len(symmetry.labels)
    (state,) = dense.probe_states(symmetry, [sector], seed)
    assert dense.populations(symmetry, state)[sector] == pytest.approx(1)


@pytest.mark.parametrize("group", NAMED)
def test_single_precision_is_kept_and_the_input_is_left_alone(group):
    columns = np.random.default_rng(0).normal(size=(7, 32, 2)).view(complex)[..., 0].T
    single = columns.astype(np.complex64)
    result = group(5).to_sector_basis(single)
    assert result.dtype == np.complex64
    np.testing.assert_allclose(result, group(5).to_sector_basis(columns), atol=1e-5)
    np.testing.assert_array_equal(single, columns.astype(np.complex64))


@pytest.mark.parametrize(
    ("group", "cx_gates"),
    [(U1, 0), (Parity, 0), (SpinFlip, 0), (Reflection, 1), (SU2, 50), (Translation, 198)],
)
def test_one_shallow_circuit_probes_every_sector_of_100_qubits(group, cx_gates):
    symmetry = group(100)
    (probes,) = symmetry.probes(range(len(symmetry.labels)), np.random.default_rng(0))
    assert probes.circuit.num_nonlocal_gates() == cx_gates
    assert probes.values.shape == (len(symmetry.labels), probes.circuit.num_parameters)


def test_probes_of_one_sector_differ():
    (probes,) = U1(100).probes([40] * 5, np.random.default_rng(0))
    assert len(np.unique(probes.values, axis=0)) == 5
    np.testing.assert_allclose(np.sin(probes.values / 2).sum(axis=1), 40)


def test_a_pickle_leaves_the_basis_out():
    symmetry = SU2(10)
    symmetry.to_sector_basis(np.ones((1024, 1)))
    assert len(pickle.dumps(symmetry)) < 1000


def test_names_and_equality():
    assert symmetry_named(" u(1) ", 4) == U1(4, qubits=[3, 2, 1, 0]) != SU2(4)
    assert symmetry_named("spin-flip", 4, [0, 1]) == SpinFlip(4, (1, 0))
    assert Translation(4, [0, 2, 1, 3]) != Translation(4)
    assert repr(symmetry_named("U1 * reflection", 4)) == "U1(4) * Reflection(4)"
    assert repr(U1(4, np.array([2, 0]))) == "U1(4, qubits=[0, 2])"
    assert repr(U1(100, range(50, 100))) == "U1(100, qubits=range(50, 100))"


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: U1(0), "n must be a whole number"),
        (lambda: SU2(4.5), "n must be a whole number"),
        (lambda: U1(10**9), "above the limit of 1,000"),
        (lambda: U1(4, []), "qubits is empty"),
        (lambda: U1(4, 2), "qubits must be a list"),
        (lambda: U1(4, [-1]), "at least 0"),
        (lambda: U1(4, [0, 4]), "holds 4, but n = 4"),
        (lambda: U1(4, [1, 1]), "more than once"),
        (lambda: Reflection(4, [1]), "at least 2 qubits"),
        (lambda: symmetry_named("Reflexion", 4), "Did you mean 'Reflection'"),
        (lambda: symmetry_named(1, 4), "must be a name"),
        (lambda: U1(3).to_sector_basis(np.eye(4)), "has 4 rows"),
        (lambda: SU2(1000).basis, "GB"),
    ],
)
def test_bad_input(make, message):
    with pytest.raises(InputError, match=message):
        make()
