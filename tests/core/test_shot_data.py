import itertools
import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from qiskit.quantum_info import Operator, Statevector, random_statevector, random_unitary

import qiskit_symorg as so
from tests.experiments.trajectories import near

HADAMARD = np.array([[1, 1], [1, -1]]) / np.sqrt(2)
TO_Z = np.array([HADAMARD, HADAMARD @ np.diag([1, -1j]), np.eye(2)])


def outcome_probabilities(state, unitaries):
    for qubit, unitary in enumerate(unitaries):
        state = state.evolve(Operator(unitary), [qubit])
    return state.probabilities()


def sample(state, unitaries, shots, rng):
    """(settings, shots, qubits) bits, by Qiskit's state vectors."""
    outcomes = [rng.choice(state.dim, shots, p=outcome_probabilities(state, row)) for row in unitaries]
    return np.array(outcomes)[..., None] >> np.arange(state.num_qubits) & 1


def pauli_counts(state, shots, rng=None):
    """Counts in every basis; exact outcome weights if there is no generator."""
    counts = {}
    for label in map("".join, itertools.product("XYZ", repeat=state.num_qubits)):
        chances = outcome_probabilities(state, TO_Z[["XYZ".index(letter) for letter in reversed(label)]])
        drawn = np.rint(chances * shots) if rng is None else rng.multinomial(shots(), chances)
        counts[label] = {f"{k:0{state.num_qubits}b}": int(count) for k, count in enumerate(drawn) if count}
    return counts


def imported(importer, state, rng):
    width = state.num_qubits
    if importer == "counts":
        return so.ShotData.from_counts([pauli_counts(state, lambda: rng.integers(100, 300), rng)])
    if importer == "unitaries":
        unitaries = np.array([[random_unitary(2, rng).data for _ in range(width)] for _ in range(400)])
        return so.ShotData.from_unitaries([unitaries], [sample(state, unitaries, 12, rng)])
    recipes = rng.integers(3, size=(1200, width))
    bits = sample(state, TO_Z[recipes], 1, rng)[:, 0]
    if importer == "pennylane":
        return so.ShotData.from_pennylane(bits, recipes)
    counts = {}
    for recipe, shot in zip(recipes, bits, strict=True):
        basis = counts.setdefault("".join("XYZ"[axis] for axis in recipe[::-1]), {})
        key = "".join(map(str, shot[::-1]))
        basis[key] = basis.get(key, 0) + 1
    return so.ShotData.from_counts([counts], random_bases=True)


IMPORTERS = ["counts", "unitaries", "pennylane", "random counts"]


@pytest.mark.parametrize("importer", IMPORTERS)
def test_pitfall_bit_order_through_every_importer(importer):
    data = imported(importer, Statevector.from_label("001"), np.random.default_rng(1))
    for qubits, charge in (([0, 1, 2], 1), ([0], 1), ([2], 0)):
        populations = so.estimate(data.marginal(qubits), so.U1(len(qubits))).populations
        assert populations.value[0, charge] > 0.8
        assert near(populations[0, charge], 1)


@pytest.mark.parametrize("importer", IMPORTERS)
@pytest.mark.parametrize("group", [so.U1, so.SU2, so.Translation])
def test_complex_states_are_read_without_conjugation_or_reversal(importer, group):
    state = random_statevector(8, seed=3)
    index = so.estimate(imported(importer, state, np.random.default_rng(2)), group(3))
    exact = so.index_of_states([state], group(3))
    assert near(index.populations, exact.populations.value)
    blocks, pure = index.statistics.blocks, np.outer(exact.populations.value, exact.populations.value)
    assert np.all(np.abs(blocks.value - pure) < 4 * blocks.stderr)
    assert index.compliance.value == 1


@pytest.mark.parametrize("symmetry", [so.U1(3), so.SU2(3)], ids=repr)
def test_pitfall_exact_outcome_weights_give_exact_populations(symmetry):
    state = Statevector.from_label("000")
    index = so.estimate(so.ShotData.from_counts([pauli_counts(state, 800)]), symmetry)
    np.testing.assert_allclose(
        index.populations.value, so.index_of_states([state], symmetry).populations.value, atol=1e-9
    )


@pytest.mark.parametrize("importer", ["unitaries", "pennylane"])
def test_pitfall_shots_of_one_basis_are_not_independent(importer):
    rng = np.random.default_rng(5)
    recipes = rng.integers(3, size=(300, 1))
    bits = sample(Statevector.from_label("0"), TO_Z[recipes], 100, rng)
    if importer == "unitaries":
        data = so.ShotData.from_unitaries([TO_Z[recipes]], [bits])
        # ⟨Z⟩ = 2 p₀ − 1, and 60 batches know a standard error to 9%.
        assert 2 * so.estimate(data, so.U1(1)).populations.stderr[0, 0] == pytest.approx(0.082, rel=0.3)
    else:
        # One row a shot hides the 300 draws; all three bases are there, so they make a fixed design.
        data = so.ShotData.from_pennylane(bits.reshape(-1, 1), np.repeat(recipes, 100, axis=0))
        assert so.estimate(data, so.U1(1)).populations.value[0, 0] == 1


def test_steps_that_share_their_bases_are_resampled_together():
    rng = np.random.default_rng(6)
    unitaries = TO_Z[rng.integers(3, size=(120, 2))]
    bits = [sample(Statevector.from_label("01"), unitaries, 50, rng) for _ in range(8)]
    populations = so.estimate(
        so.ShotData.from_unitaries([unitaries] * 8, bits), so.U1(2)
    ).statistics.populations
    # Eight independent steps would cut the error of the mean to 0.35 of one step's.
    assert populations.mean().stderr[1] > 0.9 * populations.stderr[:, 1].mean()


def test_the_z_basis_alone_gives_populations_and_bounds():
    index = so.estimate(so.ShotData.from_counts([{"ZZ": {"00": 500, "01": 300, "11": 200}}]), so.U1(2))
    np.testing.assert_allclose(index.populations.value, [[0.5, 0.3, 0.2]], atol=2e-3)
    assert index.psi is index.inter_sector is index.multiplicity is index.coherence_p_value is None
    mixed, pure = np.diag([0.5, 0.3, 0, 0.2]), np.sqrt([0.5, 0.3, 0, 0.2])
    for state in (mixed, pure):
        assert index.psi_bounds[0] <= so.index_of_states([state], so.U1(2)).psi.value <= index.psi_bounds[1]
    json.dumps(index.to_dict(), allow_nan=False)


def test_missing_bases_leave_undetermined_only_what_depends_on_them():
    counts = pauli_counts(random_statevector(4, seed=1), lambda: 200, np.random.default_rng(0))
    without = {label: value for label, value in counts.items() if label != "XZ"}
    index = so.estimate(so.ShotData.from_counts([without]), so.U1(2))
    assert index.inter_sector is None and index.psi is None
    assert index.multiplicity is not None
    del counts["ZZ"]
    with pytest.raises(ValueError, match="the basis ZZ"):
        so.estimate(so.ShotData.from_counts([counts]), so.U1(2))


@pytest.mark.parametrize(
    ("bases", "message"),
    [
        ({"ZX": {"000": 5}}, "Step 1, basis 'ZX'.*2 bits"),
        ({"ZXZ": {"000": 5}}, "Step 1, basis 'ZXZ'.*3 qubits"),
        ({"ZQ": {"00": 5}}, "Step 1, basis 'ZQ'"),
        ({"ZX": {"00": 0.5}}, "Step 1, basis 'ZX'.*whole numbers"),
        ({"ZX": {"00": -1}}, "Step 1, basis 'ZX'"),
        ({"ZX": {"00": float("nan")}}, "Step 1, basis 'ZX'"),
        ({"ZX": {}}, "Step 1, basis 'ZX'.*no shots"),
        ({"ZX": {"00": 10**12}}, "limit"),
    ],
)
def test_inconsistent_counts_name_the_step_and_the_basis(bases, message):
    with pytest.raises(ValueError, match=message):
        so.ShotData.from_counts([{"ZZ": {"00": 9}}, bases])


def test_bad_unitaries_and_bits_name_the_step_and_the_basis():
    rng = np.random.default_rng(0)
    unitaries = np.array([[[random_unitary(2, rng).data for _ in range(2)] for _ in range(200)]] * 2)
    bits = rng.integers(2, size=(2, 200, 3, 2))
    with pytest.raises(ValueError, match="calls for"):
        so.ShotData.from_unitaries(unitaries[:, :9], bits)
    with pytest.raises(ValueError, match="not drawn uniformly"):
        so.ShotData.from_unitaries(np.broadcast_to(unitaries[:, :1], unitaries.shape), bits)
    bits[1, 7, 0, 0] = 2
    with pytest.raises(ValueError, match="step 1, basis 7"):
        so.ShotData.from_unitaries(unitaries, bits)
    unitaries[1, 4, 1] *= 2
    with pytest.raises(ValueError, match="step 1, basis 4, qubit 1"):
        so.ShotData.from_unitaries(unitaries, bits % 2)


@settings(derandomize=True, max_examples=25, deadline=None)
@given(st.integers(1, 130), st.data())
def test_z_counts_of_any_width_survive_storage_and_give_their_weights(width, data):
    outcomes = data.draw(st.lists(st.integers(0, 2**width - 1), min_size=1, max_size=5, unique=True))
    counts = {f"{outcome:0{width}b}": 64 for outcome in outcomes}
    stored = so.ShotData.from_request(so.ShotData.from_counts([{"Z" * width: counts}]).to_request())
    expected = np.bincount([outcome.bit_count() for outcome in outcomes], minlength=width + 1) / len(outcomes)
    np.testing.assert_allclose(so.estimate(stored, so.U1(width)).populations.value[0], expected, atol=1e-9)


@pytest.mark.parametrize("ions", [4, 6])
def test_trapped_ions_agree_with_the_published_purities(shared, ions):
    folder = shared / "randomized"
    files = [np.load(folder / f"brydges2019_xy10_t{time}ms.npz") for time in range(6)]
    data = so.ShotData.from_unitaries([file["unitaries"] for file in files], [file["bits"] for file in files])
    statistics = so.estimate(data.marginal(range(ions)), so.U1(ions)).statistics
    reference = json.loads((folder / "brydges2019_xy10_reference.json").read_text())
    for time, known in enumerate(reference.values()):
        populations = known["recomputed_hamming_weight_populations"][str(ions)]
        np.testing.assert_allclose(statistics.populations.value[time], populations["mean"], atol=1e-4)
        stderr = np.hypot(
            statistics.blocks.resamples[:, time].sum(axis=(1, 2)).std(),
            known["published_purity_stderr"][ions - 1],
        )
        assert abs(statistics.blocks.value[time].sum() - known["published_purity"][ions - 1]) < 4 * stderr


@pytest.mark.parametrize("key", ["011", "0 11", 3, np.int64(3), np.uint8(3), "0x3", "0X3", "0b11"])
def test_an_outcome_may_be_given_as_its_number(key):
    (step,) = so.ShotData.from_counts([{"ZZZ": {key: 4}}]).tomography
    assert step.bits.tolist() == [[1, 1, 0]] * 4


@pytest.mark.parametrize("key", [8, -1, True, 3.0, "3", "11", (0, 1, 1)])
def test_an_outcome_of_doubtful_width_or_order_is_refused(key):
    with pytest.raises(so.InputError, match="not a string of 3 bits"):
        so.ShotData.from_counts([{"ZZZ": {key: 4}}])
