"""Ideals without state vectors: against state vectors where both fit, and closed forms where they do not."""

import json
from functools import reduce

import numpy as np
import pytest
from qiskit import QuantumCircuit, transpile
from qiskit.circuit.library import efficient_su2
from qiskit.transpiler import CouplingMap
from scipy.stats import binom

import qiskit_symorg as so
from benchmarks._charges import dipole, walls
from qiskit_symorg.circuits import ansatzes
from qiskit_symorg.index.ideal.contraction import entangled_populations, operations, sector_overlaps
from qiskit_symorg.index.ideal.exact import ideal_populations
from qiskit_symorg.index.ideal.state_statistics import vector_statistics
from qiskit_symorg.index.ideal.wide import wide_statistics
from qiskit_symorg.simulation import mps as matrix_products
from qiskit_symorg.simulation.states import state_vectors

GROUPS = [
    so.U1(5),
    so.SU2(5),
    so.Permutation(5),
    so.Parity(5),
    so.SpinFlip(5),
    so.U1(5, [3, 0]) * so.U1(5, [1, 2]),
    dipole(5),
    walls(5, 1, "X"),
    walls(5, 3),
]


def random_trajectory(ansatz, encoder, weight_rows, steps=3):
    rng = np.random.default_rng(0)
    weights = rng.normal(size=(weight_rows, ansatz.num_parameters))
    return so.Trajectory(
        ansatz, weights, encoder=encoder, inputs=rng.normal(size=(steps, encoder.num_parameters))
    )


def assert_matches_vectors(trajectory, symmetry, simulate, has_purities=True):
    wide = wide_statistics(trajectory.segments, symmetry, simulate=simulate, with_purities=True)
    exact = vector_statistics(state_vectors(trajectory.segments), symmetry)
    np.testing.assert_allclose(wide.populations.value, exact.populations.value, atol=1e-8)
    if has_purities:
        np.testing.assert_allclose(wide.purities.value, exact.purities.value, atol=1e-8)
    else:
        assert wide.purities is None
    return wide


@pytest.mark.parametrize("symmetry", GROUPS, ids=repr)
def test_product_states_have_closed_forms(symmetry):
    rotations = efficient_su2(5, reps=0)
    assert_matches_vectors(random_trajectory(rotations, rotations, 3), symmetry, simulate=False)


@pytest.mark.parametrize("symmetry", [so.U1(5), so.SU2(5)], ids=repr)
def test_an_equivariant_ansatz_keeps_populations_and_with_fixed_weights_purities(symmetry):
    ansatz, encoder = ansatzes.heisenberg(5), efficient_su2(5, reps=0)
    assert_matches_vectors(random_trajectory(ansatz, encoder, 1), symmetry, simulate=False)
    varying = random_trajectory(ansatz, encoder, 3)
    assert_matches_vectors(varying, symmetry, simulate=False, has_purities=False)
    assert_matches_vectors(varying, symmetry, simulate=True, has_purities=symmetry == so.U1(5))


@pytest.mark.parametrize("symmetry", [*GROUPS, so.SU2(5, [0, 2, 3])], ids=repr)
def test_matrix_product_states_follow_a_routed_breaking_ansatz(symmetry):
    ansatz = transpile(
        ansatzes.xy(5, 1, ring=True, breaking=True),
        coupling_map=CouplingMap.from_line(7),
        initial_layout=[0, 6, 2, 3, 4],
        seed_transpiler=1,
    )
    trajectory = random_trajectory(ansatz, ansatzes.ry_encoder(5), 3)
    wide = assert_matches_vectors(trajectory, symmetry, True, symmetry.counting_rule.axis != "sphere")
    assert "truncation error" in wide.notes[-1]


def test_the_stated_truncation_error_covers_the_true_one(monkeypatch):
    monkeypatch.setattr(matrix_products, "MAX_BOND", 4)
    monkeypatch.setattr(matrix_products, "MAX_INFIDELITY", 1)
    trajectory = random_trajectory(ansatzes.xy(10, 3, breaking=True), ansatzes.ry_encoder(10), 1, steps=1)
    states = matrix_products.simulated_states(trajectory.segments, range(10))
    vector = np.ones((1, 1))
    for site in states.sites:
        vector = np.einsum("al,slr->sar", vector, site[0]).reshape(-1, site.shape[-1])
    true_error = 1 - abs(np.vdot(state_vectors(trajectory.segments), vector)) ** 2
    assert 1e-8 < true_error < states.infidelity


def test_a_hundred_qubit_xy_chain_keeps_the_poisson_binomial_of_its_inputs():
    trajectory = random_trajectory(ansatzes.xy(100), ansatzes.ry_encoder(100), 1, steps=10)
    index = so.ideal(trajectory, so.U1(100))
    expected = [reduce(np.convolve, [[1 - p, p] for p in row]) for row in np.sin(trajectory.inputs / 2) ** 2]
    np.testing.assert_allclose(index.populations.value, expected, atol=1e-12)
    assert index.compliance.value == 1
    # Ten nearly orthogonal states leave a purity of about a tenth in each sector.
    assert index.multiplicity.value == pytest.approx(1 - np.sqrt(0.1), abs=0.1)


def test_a_neel_state_of_forty_qubits_has_its_known_spin_populations():
    ansatz = QuantumCircuit(40)
    ansatz.x(range(0, 40, 2))
    ansatz.compose(ansatzes.heisenberg(40, 1), inplace=True)
    index = so.ideal(so.Trajectory(ansatz, np.ones((2, 39)) * [[1], [2]]), so.SU2(40))
    # Two spins of 10, one up and one down, couple to j in proportion to that spin's multiplicity.
    multiplicities = np.array(so.SU2(40).multiplicities, float)
    np.testing.assert_allclose(index.populations.value[1], multiplicities / multiplicities.sum(), atol=1e-12)
    assert index.psi is None
    assert index.psi_bounds[1] - index.psi_bounds[0] == pytest.approx(0.175)
    assert any("D_mult is not available" in note for note in index.notes)


def test_a_wide_ghz_ladder_is_simulated():
    ansatz = QuantumCircuit(70)
    ansatz.h(0)
    ansatz.cx(range(69), range(1, 70))
    ansatz.h(range(70))
    populations = ideal_populations(so.Trajectory(ansatz).segments, so.U1(70))
    charges = np.arange(71)
    np.testing.assert_allclose(
        populations[0], 2 * binom.pmf(charges, 70, 0.5) * (charges % 2 == 0), atol=1e-9
    )


@pytest.mark.parametrize("symmetry", [so.U1(26), so.Reflection(26)], ids=repr)
def test_what_is_out_of_reach_is_none_with_a_note(symmetry, monkeypatch):
    monkeypatch.setattr(matrix_products, "MAX_BOND", 4)
    trajectory = random_trajectory(ansatzes.xy(26, breaking=True), ansatzes.ry_encoder(26), 1)
    index = so.ideal(trajectory, symmetry, so.Scoring(gamma=0))
    assert (index.psi, index.populations, index.sector_entropy, index.multiplicity) == (None,) * 4
    assert index.relative_defect.value > 0
    assert index.psi_bounds == pytest.approx((0, 1))
    assert "not available" in repr(index)
    assert json.loads(json.dumps(index.to_dict(), allow_nan=False))["populations"] is None


def test_total_spins_of_entangled_states_settle_on_few_axes():
    """A tilted, polarised state and a GHZ state vary fastest with the axis, and need the most."""
    ghz = QuantumCircuit(30)
    ghz.h(0)
    ghz.cx(range(29), range(1, 30))
    ghz.ry(0.7, range(30))
    ansatz = ansatzes.heisenberg(30, 1, breaking=True)
    weights = np.random.default_rng(0).normal(size=(2, ansatz.num_parameters)) * [[0.1], [2]]
    polarised, scrambled = (ansatz.assign_parameters(row) for row in weights)
    segments = so.Trajectory.from_circuits([ghz, polarised, scrambled]).segments
    sites, rule = matrix_products.simulated_states(segments, range(30)).sites, so.SU2(30).counting_rule
    exact = sector_overlaps(sites, np.arange(3), np.arange(3), rule).real
    assert exact[0, -1] == pytest.approx(1)
    np.testing.assert_allclose(entangled_populations(sites, rule, np.inf), exact, atol=1e-7)
    less = operations(sites, rule) / 2
    np.testing.assert_allclose(
        entangled_populations([s[2:] for s in sites], rule, less), exact[2:], atol=1e-7
    )
    assert entangled_populations([site[:1] for site in sites], rule, less) is None
