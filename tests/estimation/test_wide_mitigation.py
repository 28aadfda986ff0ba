"""Readout mitigation where the plain inverse is too noisy, on product states with known populations."""

import json

import numpy as np
import pytest
from qiskit import QuantumCircuit
from scipy.stats import binom, entropy

import qiskit_symorg as so
from benchmarks._charges import dipole, misread, weighted_sum, with_closed_form
from qiskit_symorg.index.probes import total_variation


@pytest.mark.parametrize("undecided", [0, 4, 8, 100], ids=["sharp", "narrow", "wider", "spread out"])
@pytest.mark.parametrize(
    ("name", "n", "worst"),
    [
        ("U(1)", 100, 0.06),
        ("U(1)", 100, 0.16),
        ("domain walls", 100, 0.06),
        ("dipole moment", 40, 0.12),
        ("two U(1) charges", 40, 0.12),
    ],
)
def test_mitigation_beats_none_and_covers(name, n, worst, undecided):
    (symmetry, closed_form), qubits = with_closed_form(name, n), np.arange(n)
    chances = np.where(qubits[::-1] < undecided, 0.3, qubits // 3 % 2)
    data, amplification = misread(np.tile(chances, (4, 1)), worst, np.random.default_rng(4))
    assert amplification > 1e3
    truth = closed_form(chances)
    mitigated, raw = (so.estimate(data, symmetry, mitigate=flag) for flag in (True, False))
    distances = [np.abs(index.populations.value - truth).sum() for index in (mitigated, raw)]
    assert distances[0] < (0.7 if name == "U(1)" else 0.9) * distances[1]
    if (name, worst) == ("U(1)", 0.06):
        assert mitigated.populations.covers(truth)[:, truth > 0.005].mean() >= 0.75
    assert (mitigated.populations.covers(truth) @ truth).mean() >= 0.75
    true_entropy = entropy(truth) / np.log(len(truth))
    errors = [abs(index.sector_entropy.value - true_entropy) for index in (mitigated, raw)]
    assert errors[0] < max(errors[1], 0.005)
    assert mitigated.sector_entropy.covers(true_entropy)
    assert mitigated.metastability.covers(0)


def test_a_parity_that_readout_has_erased_is_left_as_read_with_the_whole_range():
    for seed in range(8):
        index = so.estimate(misread(np.zeros((4, 100)), 0.06, np.random.default_rng(seed))[0], so.Parity(100))
        assert index.metastability.value < 0.01
        assert index.sector_entropy.low == 0


def idle(n, inputs):
    return so.Trajectory(QuantumCircuit(n), encoder=so.ansatzes.ry_encoder(n), inputs=inputs)


@pytest.mark.parametrize(
    "symmetry", [so.U1(40), so.SU2(30), so.U1(30, range(15)) * so.U1(30, range(15, 30))], ids=repr
)
def test_readout_error_alone_does_not_pass_for_leakage(symmetry):
    n = symmetry.num_qubits
    trajectory = idle(n, np.random.default_rng(0).uniform(0, 1.5, (3, n)))
    runs = [
        so.Experiment(trajectory, symmetry, protocol="populations", shots=8000, seed=seed).run(
            so.Noise(readout=0.05).backend(n)
        )
        for seed in range(5)
    ]
    indices, fewest = [run.index() for run in runs], binom.ppf(0.001, 5, 0.95)
    assert all(index.leakage.value < 0.7 * index.raw_leakage.value for index in indices)
    assert sum(index.device_defect.low == 0 for index in indices) >= fewest
    assert sum(i.sector_entropy.covers(i.ideal.sector_entropy.value) for i in indices) >= fewest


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
    distance = total_variation(statistics.populations, ideal[None], statistics.resolution).estimate()
    assert distance.value == pytest.approx(np.abs(true - ideal).sum() / 2, abs=0.04)
