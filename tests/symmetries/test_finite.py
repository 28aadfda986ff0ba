"""Finite groups from permutations and from unitaries, against the character formula and dense projectors."""

import itertools
import math

import numpy as np
import pytest
import rustworkx as rx
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter
from qiskit.circuit.library import SwapGate
from qiskit.quantum_info import Operator, random_statevector

from qiskit_symorg import (
    U1,
    Experiment,
    InputError,
    Permutation,
    Reflection,
    SpinFlip,
    Symmetry,
    Trajectory,
    Translation,
    ansatzes,
    ideal,
    index_of_states,
    load_backend,
    open_run,
)
from qiskit_symorg.index.defect.defect import defect
from tests.reference import groups as dense
from tests.reference.circuits import formula_defect

GRAPHS = {
    "grid": rx.generators.grid_graph(4, 4),
    "tree": rx.generators.full_rary_tree(2, 15),
    "petersen": rx.generators.generalized_petersen_graph(5, 2),
    "cube": rx.generators.generalized_petersen_graph(4, 1),
    "hypercube": rx.cartesian_product(*[rx.generators.cycle_graph(4)] * 2)[0],
    "star": rx.generators.star_graph(7),
}


def shift(n):
    return [*range(1, n), 0]


def dihedral(n):
    return Symmetry.from_permutations([shift(n), range(n)[::-1]])


def automorphisms(graph):
    return [[mapping[q] for q in range(len(graph))] for mapping in rx.vf2_mapping(graph, graph)]


def cycles(permutation):
    graph = rx.PyGraph()
    graph.extend_from_edge_list(list(enumerate(map(int, permutation))))
    return rx.number_connected_components(graph)


@pytest.mark.parametrize("n", [3, 8, 15, 16, 100])
def test_cyclic_and_dihedral_groups_have_the_textbook_multiplicities(n):
    # Ramanujan's sums count the necklaces of each momentum.
    def momentum(k):
        sums = {
            d: sum(np.cos(2 * np.pi * k * t / n) for t in range(n) if math.gcd(t, n) == d)
            for d in range(1, n + 1)
        }
        return sum(round(total) * 2**d for d, total in sums.items()) // n

    assert Symmetry.from_permutations([shift(n)]).multiplicities == [momentum(k) for k in range(n)]
    # The traces of the mirrors through qubits and through edges.
    a, b = (2 ** (n // 2 + 1), 2 ** (n // 2)) if n % 2 == 0 else (2 ** (n // 2 + 1),) * 2
    expected = [(1, (2 * momentum(0) + sign * (a + b)) // 4) for sign in (1, -1)]
    expected += [(1, (2 * momentum(n // 2) + sign * (a - b)) // 4) for sign in (1, -1) if n % 2 == 0]
    expected += [(2, momentum(k)) for k in range(1, (n + 1) // 2)]
    group = dihedral(n)
    found = zip(group.irrep_dimensions, group.multiplicities, strict=True)
    assert sorted(found) == sorted(pair for pair in expected if pair[1])


@pytest.mark.parametrize("name", GRAPHS)
def test_automorphism_groups_obey_the_character_formula(name):
    elements = automorphisms(GRAPHS[name])
    group = Symmetry.from_permutations(elements)
    assert sorted(row for members in group.classes for row in members.tolist()) == sorted(elements)
    sizes = np.array([len(members) for members in group.classes])
    traces = 2.0 ** np.array([cycles(members[-1]) for members in group.classes])
    characters = group.characters
    assert characters.conj() * sizes @ characters.T / len(elements) == pytest.approx(
        np.eye(len(characters)), abs=1e-9
    )
    assert characters.conj() @ (sizes * traces) / len(elements) == pytest.approx(group.multiplicities)
    assert np.array(group.multiplicities) @ characters == pytest.approx(traces)
    assert group.commutant_dimension == sum(4 ** cycles(element) for element in elements) // len(elements)


def test_the_basis_of_16_qubits_has_the_characters():
    group, state = dihedral(16), random_statevector(2**16, seed=0).data
    turned = state.reshape([2] * 16).transpose(shift(16)).ravel()  # Qubit q goes to q + 1.
    before, after = group.to_sector_basis(np.stack([state, turned], axis=1)).T
    column = next(i for i, members in enumerate(group.classes) if shift(16) in members.tolist())
    for (rows, d, r), character in zip(group.sector_rows(), group.characters[:, column], strict=True):
        irrep = np.linalg.lstsq(before[rows].reshape(d, r), after[rows].reshape(d, r))[0]
        assert abs(before[rows].reshape(d, r) @ irrep - after[rows].reshape(d, r)).max() < 1e-12
        assert np.trace(irrep) == pytest.approx(character, abs=1e-9)


@pytest.mark.parametrize(
    "group",
    [
        dihedral(8),
        Symmetry.from_permutations([shift(5)]),
        Symmetry.from_permutations(automorphisms(GRAPHS["cube"])),
        Symmetry.from_unitaries(["XXXX", np.diag(1j ** np.bitwise_count(np.arange(16)))]),
    ],
    ids=repr,
)
def test_the_index_matches_the_projectors_of_the_characters(group):
    size = 2**group.num_qubits
    sums = [sum(map(dense.element_matrix, members)) for members in group.classes]
    projectors = [
        r / group.order * np.tensordot(row.conj(), sums, 1)
        for row, r in zip(group.characters, group.irrep_dimensions, strict=True)
    ]
    assert abs(np.array(dense.projectors(group)) - projectors).max() < 1e-9
    states = np.array([random_statevector(size, seed=seed).data for seed in range(3)])
    index = index_of_states(states, group)
    populations = np.einsum("ti,kij,tj->tk", states.conj(), projectors, states).real
    assert np.asarray(index.populations.value) == pytest.approx(populations, abs=1e-10)
    # The mean of g ρ g† is ⊕ p σ ⊗ I/r, which gives the purities of D_mult.
    elements = [dense.element_matrix(element) for members in group.classes for element in members]
    images = np.concatenate([states @ element.T for element in elements])
    mean, total, weight = images.T @ images.conj() / len(images), 0, 0
    for projector, p, d, r in zip(
        projectors, populations.mean(axis=0), group.multiplicities, group.irrep_dimensions, strict=True
    ):
        if d > 1:
            purity = r * np.linalg.norm(projector @ mean) ** 2 / p**2
            total, weight = total + p * np.sqrt((purity - 1 / d) / (1 - 1 / d)), weight + p
    assert index.multiplicity.value == pytest.approx(1 - total / weight, abs=1e-9)


@pytest.mark.parametrize(
    ("named", "given"), [(Translation(6), [shift(6)]), (Reflection(5), [[4, 3, 2, 1, 0]])]
)
def test_named_groups_have_the_same_sectors_in_the_same_order(named, given):
    assert (
        abs(np.array(dense.projectors(Symmetry.from_permutations(given))) - dense.projectors(named)).max()
        < 1e-10
    )


def test_other_generators_give_the_same_sectors():
    first = Symmetry.from_permutations([shift(4), [1, 0, 2, 3]])
    second = Symmetry.from_permutations(list(itertools.permutations(range(4)))[::-1])
    assert (first.characters == second.characters).all()
    assert (first.basis.matrix() != second.basis.matrix()).nnz == 0
    assert sorted(first.multiplicities) == sorted(Permutation(4).multiplicities)
    circuit = ansatzes.xy(4, 1, breaking=True)
    trajectory = Trajectory(circuit, np.linspace(0.1, 1, circuit.num_parameters))
    values = [defect(trajectory, each).breaking.steps[0] for each in (first, second, Permutation(4))]
    assert values == pytest.approx([values[0]] * 3, abs=1e-12)

    first, second = (
        Symmetry.from_unitaries(["XXI", "ZZZ", "IXX"]),
        Symmetry.from_unitaries(["XIX", "-YYZ", "IXX", "XXI"]),
    )
    assert abs(np.array(dense.projectors(first)) - dense.projectors(second)).max() < 1e-10


def test_the_forms_of_a_unitary_and_its_global_phase():
    flip = QuantumCircuit(2, global_phase=0.3)
    flip.x([0, 1])
    for given in (flip, [flip.to_gate()], "xx", [Operator.from_label("XX")], np.eye(4)[::-1]):
        found = dense.projectors(Symmetry.from_unitaries(given))
        assert any(
            abs(np.array(order) - dense.projectors(SpinFlip(2))).max() < 1e-10
            for order in (found, found[::-1])
        )
    assert Symmetry.from_unitaries(SwapGate()).multiplicities == [3, 1]
    assert Symmetry.from_permutations([{0: 1, 1: 0}]) == Symmetry.from_permutations(np.array([1, 0]))


def test_the_defect_takes_generators_that_are_not_hermitian():
    group = Symmetry.from_unitaries(np.diag(1j ** np.bitwise_count(np.arange(128))))
    circuit = ansatzes.xy(7, 1, breaking=True)
    circuit.h(3)
    weights = np.linspace(0.1, 1, circuit.num_parameters)
    found = defect(Trajectory(circuit, weights), group)
    assert [found.value, found.relative] == pytest.approx(formula_defect(circuit, weights, group), rel=1e-6)


def test_a_run_is_stored_and_measures_the_ideal(tmp_path):
    group = dihedral(3) * U1(3)
    circuit, rng = ansatzes.equivariant(group, 1), np.random.default_rng(0)
    trajectory = Trajectory(
        circuit,
        rng.normal(size=circuit.num_parameters),
        encoder=ansatzes.ry_encoder(3),
        inputs=rng.uniform(0, 3, (4, 3)),
    )
    Experiment(trajectory, group, shots=20_000, seed=1).run(load_backend("aer"), directory=tmp_path / "run")
    index = open_run(tmp_path / "run").index()
    assert abs(index.psi.value - ideal(trajectory, group).psi.value) < 4 * index.psi.stderr


@pytest.mark.parametrize(
    ("permutations", "message"),
    [
        ([[1, 2, 3]], "takes no qubit to 0"),
        ([[1, 1, 0]], "takes no qubit to 2"),
        ([[1, 0], [1, 2, 0]], r"have \[2, 3\] entries"),
        ([[0, 1, 2]], "move no qubit"),
        ([], "move no qubit"),
        ("120", "Give a list"),
        ([[1.5, 0]], "whole number"),
        ([shift(16), [1, 0, *range(2, 16)]], "more than 50,000 elements"),
    ],
)
def test_refused_permutations(permutations, message):
    with pytest.raises(InputError, match=message):
        Symmetry.from_permutations(permutations)


def unbound():
    circuit = QuantumCircuit(1)
    circuit.rx(Parameter("t"), 0)
    return circuit


@pytest.mark.parametrize(
    ("unitaries", "message"),
    [
        ([{"IZ": 1, "ZI": 1}], "not unitary"),
        ([np.diag([1, np.exp(1j)])], "may be infinite"),
        (["XX", "Z"], r"have \[1, 2\] qubits"),
        (["X" * 9], "limit of 8"),
        ([QuantumCircuit(30)], "limit of 8"),
        (["-II"], "multiples of the identity"),
        ([unbound()], "has free parameters, such as t"),
        (3, "must be a list"),
    ],
)
def test_refused_unitaries(unitaries, message):
    with pytest.raises(InputError, match=message):
        Symmetry.from_unitaries(unitaries)
