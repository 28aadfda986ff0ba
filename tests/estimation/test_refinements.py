"""What each refinement of the estimator buys. Each test fails without the one that it names."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import binom, entropy

import qiskit_symorg as so
from benchmarks._harness import rms
from benchmarks._states import DenseDevice, trajectory_states
from qiskit_symorg.estimation.paulis import density_matrices, hermitian
from qiskit_symorg.estimation.readout import RAW_Z
from qiskit_symorg.estimation.shadows import pauli_means
from qiskit_symorg.index import components
from qiskit_symorg.index.intervals import sum_of_roots
from qiskit_symorg.index.statistics import Sampled, SectorStatistics
from tests.estimation.coverage import fewest_covered


def gaussian(truth, stderr, seed):
    noise = stderr * np.random.default_rng(seed).standard_normal((401, *np.shape(truth)))
    return Sampled(truth + noise[0], truth + noise[0] + noise[1:])


def noisy_populations(truth, stderr, seed):
    """With noise that keeps their sum, as that of mitigation or tomography does."""
    rows = gaussian(truth, stderr, seed).map(lambda p: p - (p.sum(axis=-1, keepdims=True) - 1) / p.shape[-1])
    return SectorStatistics(so.U1(np.shape(truth)[1] - 1), rows, resolution=1e-4)


def counted(*steps):
    data = so.ShotData.from_counts([{"Z" * len(next(iter(counts))): counts} for counts in steps])
    return so.estimate(data, so.U1(data.num_qubits))


def roots(squares, cap):
    caps = Sampled(np.full_like(squares.value, cap), np.full_like(squares.resamples, cap))
    return sum_of_roots(squares, caps, caps.resamples, resolution=1e-4).estimate()


def device(kind, symmetry, steps=1):
    return DenseDevice(trajectory_states(kind, symmetry, steps, seed=11), symmetry)


def test_pooling_keeps_noise_from_passing_for_coherence():
    samples = [gaussian(np.zeros((20, 6)), 0.01, seed) for seed in range(20)]
    one_by_one = [np.sqrt(np.maximum(squares.value, 0)).sum(axis=1).mean() for squares in samples]
    assert rms([roots(squares, 0.04).value for squares in samples]) < 0.6 * rms(one_by_one)


def test_pooling_leaves_terms_apart_that_really_differ():
    truth = np.tile([0.0004, 0.04], (20, 3))
    assert roots(gaussian(truth, 1e-4, 0), 0.04).value == pytest.approx(3 * (0.02 + 0.2), rel=0.01)


def test_a_term_that_no_shot_has_shown_does_not_outweigh_the_others():
    caps = np.tile([1e-6, 0.01, 0.01], (6, 1))
    squares = gaussian(caps * [0, 1, 1], [0, 0.003, 0.003], 0)
    assert roots(squares, caps).value == pytest.approx(0.2, rel=0.1)


def test_chords_bound_a_pure_state_closely_from_below():
    assert roots(gaussian(np.full((80, 6), 0.01), 0.01, 0), 0.01).low > 0.85 * 6 * 0.1


def test_terms_lost_in_noise_are_bounded_by_their_caps():
    assert roots(gaussian(np.zeros((4, 6)), 0.01, 0), 1e-6).high < 1.1 * 6 * 1e-3


def test_raised_populations_keep_a_pure_state_within_the_range_of_d_inter():
    truth = np.tile([0.97, 0.01, 0.01, 0.01], (40, 1))
    exact = (np.sqrt(truth[0]).sum() ** 2 - 1) / 6
    ranges = [components.inter_sector(noisy_populations(truth, 0.02, seed)).estimate() for seed in range(60)]
    assert sum(each.covers(exact) for each in ranges) >= fewest_covered(60)


def test_mean_populations_narrow_d_inter_where_sectors_stay_empty():
    one, many = (components.inter_sector(counted(*[{"0011": 100}] * n).statistics) for n in (1, 64))
    assert many.estimate().high < one.estimate().high / 5


def test_the_miller_madow_correction_removes_the_shortfall_of_entropy():
    rng, strings = np.random.default_rng(0), [f"{2**ones - 1:030b}" for ones in range(31)]
    draws = rng.multinomial(128, np.full(31, 1 / 31), 20)
    found = [counted(dict(zip(strings, row.tolist(), strict=True))).sector_entropy.value for row in draws]
    assert 1 - np.mean(found) < (1 - entropy(draws, axis=1).mean() / np.log(31)) / 2


def test_sectors_within_their_noise_of_empty_add_no_entropy():
    samples = [noisy_populations(np.eye(1, 7), 0.01, seed) for seed in range(40)]
    plain = [entropy(np.maximum(each.populations.value[0], 0)) / np.log(7) for each in samples]
    assert np.mean([components.sector_entropy(each).value for each in samples]) < np.mean(plain) / 2


def test_the_cross_entropy_covers_sectors_that_noise_hides():
    source = DenseDevice(trajectory_states("spread out", so.SU2(4), 2, seed=[7, 4]), so.SU2(4))
    truth = source.truth.sector_entropy.value
    assert sum(source.index(400, seed).sector_entropy.covers(truth) for seed in range(60)) >= fewest_covered(
        60
    )


def test_shot_noise_is_not_metastability():
    truth = np.tile(binom.pmf(range(4), 3, 0.2), (40, 1))
    found = [components.metastability(noisy_populations(truth, 0.02, seed)) for seed in range(60)]
    assert sum(each.estimate().covers(0) for each in found) >= fewest_covered(60)


def test_steps_with_no_scatter_may_hide_a_departure_of_less_than_a_shot():
    # A second step that leaves the sector with chance 0.005 gives these counts more often than not.
    assert counted({"01": 100}, {"01": 100}).metastability.covers(1 - 0.995**2 - 0.005**2)


def test_terms_that_may_be_zero_add_nothing_to_the_lower_end_of_psi():
    source = device("one sector", so.SU2(4), steps=4)
    indices = [source.index(2000, seed) for seed in range(10)]
    undecided = [i for i in indices if i.sector_entropy.low == i.inter_sector.low == i.metastability.low == 0]
    assert len(undecided) >= 5
    assert [i.psi.low for i in undecided] == pytest.approx([0.175 * i.multiplicity.low for i in undecided])


def test_tomography_improves_on_the_counted_populations_of_spins():
    source = device("spread out", so.SU2(4), steps=2)
    errors = []
    for seed in range(10):
        data = source.outcome(400, seed).data
        found = [so.estimate(each, so.SU2(4)).statistics for each in (data, replace(data, tomography=()))]
        errors.append([each.populations.value - source.truth.populations.value for each in found])
    mixed, counted_alone = rms(errors, axis=(0, 2, 3))
    assert mixed < 0.8 * counted_alone


def test_fitted_duals_beat_the_plain_shadow():
    source = device("spread out", so.U1(5))
    (readings,), z_values = source.outcome(4000, 0, "shadows").data.tomography, np.tile(RAW_Z, (16, 5, 1))
    fitted, plain = (
        hermitian(density_matrices(pauli_means(readings, z_values, flag)[0])) for flag in (True, False)
    )
    assert rms(abs(fitted - source.states)) < 0.9 * rms(abs(plain - source.states))


def test_purities_take_their_trace_from_the_counted_populations():
    source = device("spread out", so.SU2(4), steps=6)
    # With the trace from tomography too, it is 0.076.
    assert rms([source.index(4000, seed).multiplicity.stderr for seed in range(6)]) < 0.064
