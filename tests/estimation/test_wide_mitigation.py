"""Readout mitigation where the plain inverse is too noisy, on product states with known populations."""

import json
from functools import cache

import numpy as np
import pytest
from qiskit import QuantumCircuit
from scipy.stats import entropy

import qiskit_symorg as so
from benchmarks._charges import dipole, misread, weighted_sum, with_closed_form
from qiskit_symorg.core.plan import pack_bits
from qiskit_symorg.core.readings import Readings
from qiskit_symorg.index.probes import step_distances
from tests.estimation.coverage import fewest_covered

CHARGES = [
    ("U(1)", 100, 0.06),
    ("U(1)", 100, 0.16),
    ("domain walls", 100, 0.06),
    ("dipole moment", 40, 0.12),
    ("two U(1) charges", 40, 0.12),
]
UNDECIDED = {"sharp": 0, "narrow": 4, "wider": 8, "spread out": 100}


charge = cache(with_closed_form)


@cache
def misread_product(name, n, worst, undecided, seed=4, steps=4):
    """The mitigated index, the shots and the true populations."""
    (symmetry, closed_form), qubits = charge(name, n), np.arange(n)
    chances = np.where(qubits[::-1] < undecided, 0.3, qubits // 3 % 2)
    data, amplification = misread(np.tile(chances, (steps, 1)), worst, np.random.default_rng(seed))
    assert amplification > 1e3
    return so.estimate(data, symmetry), data, closed_form(chances)


def beside_raw(*case, **options):
    mitigated, data, truth = misread_product(*case, **options)
    return mitigated, so.estimate(data, mitigated.statistics.symmetry, mitigate=False), truth


def covered_shares(cases):
    """For each step, the share of the true population that lies in sectors whose interval holds it."""
    return np.concatenate([index.populations.covers(truth) @ truth for index, _, truth in cases])


@pytest.mark.parametrize("undecided", UNDECIDED.values(), ids=UNDECIDED)
@pytest.mark.parametrize(("name", "n", "worst"), CHARGES)
def test_mitigation_beats_none_and_covers(name, n, worst, undecided):
    mitigated, raw, truth = beside_raw(name, n, worst, undecided)
    distances = [np.abs(index.populations.value - truth).sum() for index in (mitigated, raw)]
    assert distances[0] < (0.7 if name == "U(1)" else 0.9) * distances[1]
    true_entropy = entropy(truth) / np.log(len(truth))
    errors = [abs(index.sector_entropy.value - true_entropy) for index in (mitigated, raw)]
    assert errors[0] < max(errors[1], 0.005)
    assert mitigated.sector_entropy.covers(true_entropy)
    assert mitigated.metastability.covers(0)


@pytest.mark.parametrize(("worst", "share"), [(0.2, 0.5), (0.3, 0.5), (0.36, 1), (0.4, 1)])
def test_mitigation_helps_under_very_poor_readout_and_does_no_harm_under_hopeless(worst, share):
    mitigated, raw, truth = beside_raw("U(1)", 100, worst, 4, steps=2)
    distances = [np.abs(index.populations.value - truth).sum() for index in (mitigated, raw)]
    assert distances[0] <= share * distances[1] + 1 / 4000  # One shot.
    assert mitigated.sector_entropy.covers(entropy(truth) / np.log(len(truth)))


@pytest.mark.parametrize("error", [0.1, 0.105, 0.11, 0.115])
def test_twirled_mitigation_does_no_harm_where_the_pair_correction_gives_out(error):
    rng, (symmetry, closed_form) = np.random.default_rng(0), with_closed_form("U(1)", 100)
    bits, flips, calibration = (rng.random((4000, 100)) < chance for chance in (0.3, error, error))
    step = Readings(np.zeros((1, 100, 3)), np.array([4000]), pack_bits(bits ^ flips))
    data, truth = (
        so.ShotData(100, (), (step,), "z", (calibration.astype(np.uint8),)),
        closed_form([0.3] * 100),
    )
    found = (so.estimate(data, symmetry, mitigate=flag).populations.value for flag in (True, False))
    mitigated, raw = (np.abs(own - truth).sum() for own in found)
    assert mitigated <= raw + 1 / 4000


def test_fitted_populations_are_covered_for_every_charge():
    shares = covered_shares(misread_product(*case, count) for case in CHARGES for count in UNDECIDED.values())
    assert shares.sum() >= fewest_covered(len(shares))
    assert shares.reshape(-1, 4).mean(axis=1).min() > 0.85


@pytest.mark.parametrize("undecided", [0, 4, 100])
def test_fitted_populations_are_covered_over_seeds(undecided):
    cases = [misread_product("U(1)", 100, 0.06, undecided, seed, steps=1) for seed in range(60)]
    assert covered_shares(cases).sum() >= fewest_covered(60)
    each_sector = [index.populations.covers(truth)[:, truth > 0.005].mean() for index, _, truth in cases]
    assert sum(each_sector) >= fewest_covered(60)


@pytest.mark.parametrize("case", [("U(1)", 100, 0.16, 100), ("dipole moment", 40, 0.12, 8)], ids=str)
def test_bounds_on_erased_detail_keep_the_nominal_coverage(case):
    assert covered_shares(misread_product(*case, seed, steps=2) for seed in range(10)).mean() >= 0.95


def test_the_entropy_is_covered_where_sectors_outnumber_the_shots_that_reach_them():
    (symmetry, closed_form), chances = with_closed_form("dipole moment", 70), np.full((1, 70), 0.5)
    index = so.estimate(misread(chances, 0.09, np.random.default_rng(0))[0], symmetry)
    truth = closed_form(chances[0])
    assert index.sector_entropy.covers(entropy(truth) / np.log(len(truth)))


def test_a_parity_that_readout_has_erased_is_left_as_read_with_the_whole_range():
    for seed in range(8):
        index = so.estimate(misread(np.zeros((4, 100)), 0.06, np.random.default_rng(seed))[0], so.Parity(100))
        assert index.metastability.value < 0.01
        assert index.sector_entropy.low == 0


def idle(n, inputs):
    return so.Trajectory(QuantumCircuit(n), encoder=so.ansatzes.ry_encoder(n), inputs=inputs)


PROBED = [so.U1(40), so.SU2(30), so.U1(30, range(15)) * so.U1(30, range(15, 30))]


def test_readout_error_alone_does_not_pass_for_leakage():
    passed = []
    for symmetry, seeds in zip(PROBED, (20, 15, 5), strict=True):
        n = symmetry.num_qubits
        trajectory = idle(n, np.random.default_rng(0).uniform(0, 1.5, (3, n)))
        backend, truth = (
            so.Noise(readout=0.05).backend(n),
            so.ideal(trajectory, symmetry).sector_entropy.value,
        )
        experiment = so.Experiment(trajectory, symmetry, protocol="populations", shots=8000)
        indices = [own.run(backend).index() for own in experiment._with_seeds(range(seeds))]
        assert all(index.leakage.value < 0.7 * index.raw_leakage.value for index in indices)
        own = [(index.device_defect.low == 0, index.sector_entropy.covers(truth)) for index in indices]
        assert np.sum(own, axis=0).min() >= fewest_covered(seeds), symmetry
        passed += own
    assert np.sum(passed, axis=0).min() >= fewest_covered(len(passed))


def test_real_leakage_shows_through_readout_error():
    ansatz = QuantumCircuit(40)
    ansatz.x(range(40))
    ansatz.barrier()
    ansatz.x(range(40))
    experiment = so.Experiment(so.Trajectory(ansatz), so.U1(40), protocol="populations", shots=80_000, seed=0)
    clean, noisy = (
        experiment.run(so.Noise(depolarizing=0.2, readout=error).backend(40)).index().leakage
        for error in (0, 0.05)
    )
    assert clean.value > 0.4
    assert 0.1 < noisy.low < clean.value < noisy.high


def test_a_dipole_moment_on_a_hundred_qubits_from_circuit_to_json():
    inputs = np.random.default_rng(0).uniform(0, 1.5, (2, 100))
    run = so.Experiment(idle(100, inputs), dipole(100), seed=0).run(so.load_backend("aer"))
    comparison = run.compare()
    truth = np.array([weighted_sum(np.sin(row / 2) ** 2, range(100)) for row in inputs])
    np.testing.assert_allclose(comparison.ideal.populations.value, truth, atol=1e-12)
    assert comparison.device.sector_entropy.covers(entropy(truth.mean(axis=0)) / np.log(4951))
    stored = json.loads(json.dumps(comparison.device.to_dict()))
    rows = np.array(stored["probed_transitions"]["value"])
    assert stored["transitions"] is None
    assert rows.argmax(axis=1).tolist() == stored["probed_sectors"]
    np.testing.assert_allclose(rows.max(axis=1), 1)


def test_probes_of_a_product_vary_in_every_factor():
    symmetry = so.U1(66, range(16)) * so.U1(66, range(16, 66))
    index = so.Experiment(so.Trajectory(QuantumCircuit(66)), symmetry).run(so.load_backend("aer")).index()
    first, second = zip(*(symmetry.labels[sector] for sector in index.probed_sectors), strict=True)
    assert len(set(first)) == len(set(second)) == 17


@pytest.mark.parametrize("shift", [0, 0.05])
def test_the_distance_from_the_ideal_is_not_lost_among_many_sectors(shift):
    (symmetry, closed_form), chances = with_closed_form("dipole moment", 60), np.full((1, 60), 0.2)
    statistics = so.estimate(misread(chances + shift, 0.08, np.random.default_rng(0))[0], symmetry).statistics
    ideal, true = closed_form(chances[0]), closed_form(chances[0] + shift)
    distance = step_distances(statistics, ideal[None])[0]
    assert distance.value == pytest.approx(np.abs(true - ideal).sum() / 2, abs=0.04)
