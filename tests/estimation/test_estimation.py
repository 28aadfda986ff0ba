"""The estimator against shots drawn by dense algebra from known density matrices."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import binom

import qiskit_symorg as so
from benchmarks._charges import charge, walls
from benchmarks._states import DenseDevice, trajectory_states
from qiskit_symorg.core.plan import pack_bits
from qiskit_symorg.core.readings import Readings
from qiskit_symorg.estimation.batched_shots import BatchedShots
from qiskit_symorg.estimation.bootstrap import Resampler
from qiskit_symorg.estimation.populations import per_qubit_inverse
from tests.estimation.coverage import fewest_covered
from tests.experiments.trajectories import near
from tests.reference import groups as dense

FIELDS = ("psi", "sector_entropy", "inter_sector", "multiplicity", "metastability")
SEEDS = 60


def device(kind, symmetry, readout=(0, 0), steps=4):
    return DenseDevice(trajectory_states(kind, symmetry, steps, seed=11), symmetry, readout)


@pytest.mark.parametrize(
    ("kind", "symmetry", "protocol", "readout"),
    [
        ("frozen", so.U1(3), "pauli", (0.01, 0.06)),
        ("incoherent", so.U1(3), "shadows", (0, 0)),
        ("noisy", so.SU2(3), "shadows", (0.01, 0.06)),
        ("spread out", so.SU2(3), "pauli", (0, 0)),
        ("noisy", so.Reflection(3), "auto", (0.01, 0.06)),
    ],
    ids=str,
)
def test_intervals_cover_the_truth_without_being_idle(kind, symmetry, protocol, readout):
    source = device(kind, symmetry, readout)
    indices = [source.index(2000, seed, protocol) for seed in range(SEEDS)]
    fewest = fewest_covered(SEEDS, checks=len(FIELDS))
    for name in FIELDS:
        truth = getattr(source.truth, name).value
        assert sum(getattr(index, name).covers(truth) for index in indices) >= fewest, name
    error = np.sqrt(np.mean([(index.psi.value - source.truth.psi.value) ** 2 for index in indices]))
    assert np.mean([index.psi.high - index.psi.low for index in indices]) / 2 < 4 * error
    alarms = sum(index.coherence_p_value < 0.05 for index in indices)
    assert alarms <= binom.ppf(0.999, SEEDS, 0.05) if kind in ("frozen", "incoherent") else alarms == SEEDS


@pytest.mark.parametrize("protocol", ["pauli", "shadows"])
@pytest.mark.parametrize("symmetry", [so.U1(3), so.SU2(3)], ids=repr)
def test_quadratic_statistics_are_unbiased(symmetry, protocol):
    source = device("noisy", symmetry, (0.02, 0.08), steps=2)
    runs = [source.index(1200, seed, protocol).statistics for seed in range(SEEDS)]
    for name in ("populations", "blocks", "purities"):
        values = np.array([getattr(run, name).value for run in runs])
        gap = values.mean(axis=0) - getattr(source.truth.statistics, name).value
        # Squares near 0 are skewed, so that their own scatter is a poor yardstick.
        variance = np.mean([getattr(run, name).variance for run in runs], axis=0)
        assert np.all(np.abs(gap) < 4.5 * np.sqrt(variance / SEEDS)), name


def test_eight_qubit_blocks_agree_with_the_dense_state():
    source = device("noisy", so.U1(8), steps=1)
    blocks = source.index(60_000, 0, "shadows", settings=400).statistics.blocks
    assert blocks.stderr.max() < 0.3 * source.truth.statistics.blocks.value.max()
    assert np.all(np.abs(blocks.value - source.truth.statistics.blocks.value) < 4.5 * blocks.stderr)


def test_a_frozen_state_reads_zero_where_reconstruction_reads_a_fortieth():
    assert device("frozen", so.U1(4), steps=20).index(3888, seed=0).psi.value < 0.002


def test_mitigation_removes_the_bias_of_asymmetric_readout():
    source = device("one sector", so.U1(4), (0.01, 0.06))
    mitigated, raw = (source.index(8000, 0, mitigate=flag) for flag in (True, False))
    assert near(mitigated.psi, source.truth.psi.value)
    assert raw.psi.low > source.truth.psi.value + 0.05


def test_traces_that_mitigation_leaves_in_distant_sectors_do_not_rule_out_zero_entropy():
    rng, covered = np.random.default_rng(0), 0
    for _ in range(100):
        zeros, ones = ((rng.random((20_000, 8)) < chance).astype(np.uint8) for chance in (0.01, 0.95))
        half_filled = rng.random((4000, 8)) < np.tile([0.01, 0.95], 4)
        step = Readings(np.zeros((1, 8, 3)), np.array([4000]), pack_bits(half_filled))
        covered += (
            so.estimate(so.ShotData(8, (), (step,), "z", (zeros, ones)), so.U1(8)).sector_entropy.low == 0
        )
    assert covered >= fewest_covered(100)


def test_an_empty_multiplicity_space_gets_the_convention_and_the_whole_range():
    states = np.zeros((3, 8, 8))
    states[:, 0, 0] = 1
    term = DenseDevice(states, so.U1(3), (0.02, 0.02)).index(2000, seed=0).multiplicity
    assert (term.value, term.low, term.high) == (0, 0, 1)


def test_product_errors_are_right_with_and_without_signal():
    rng, resampler = np.random.default_rng(0), Resampler(16)
    for signal in (0.0, 0.5):
        batches = signal + rng.standard_normal((600, 16, 30))
        estimates = resampler.product(batches @ batches.swapaxes(1, 2))
        assert estimates.value.mean() == pytest.approx(
            30 * signal**2, abs=4 * estimates.value.std() / np.sqrt(600)
        )
        reported = np.sqrt(estimates.variance.mean()) / resampler.widening
        assert reported == pytest.approx(estimates.value.std(), rel=0.25)


@settings(derandomize=True, max_examples=20, deadline=None)
@given(st.integers(2, 10), st.integers(0, 99))
@pytest.mark.parametrize(
    "group",
    [
        lambda n: so.U1(n, qubits=[0]) * so.U1(n, qubits=range(1, n)),
        lambda n: charge(n, [([q], q - 2.5) for q in range(n)]),
        walls,
        lambda n: walls(n, n // 2) * so.U1(n),
    ],
)
def test_polynomial_mitigation_equals_the_dense_inverse(group, width, seed):
    rng = np.random.default_rng(seed)
    bits = rng.integers(2, size=(8, width), dtype=np.uint8)
    z_values = np.array([1, -1]) * rng.uniform(1, 1.4, (width, 2))
    rule = group(width).counting_rule
    shots = BatchedShots.of([Readings(np.zeros((1, width, 3)), np.array([8]), pack_bits(bits))], 1)
    found = per_qubit_inverse(shots, rule.tally, z_values[None])[0, 0]

    strings = np.arange(2**width)[:, None] >> np.arange(width) & 1
    weights = np.prod((1 + (1 - 2 * strings[:, None]) * z_values[np.arange(width), bits]) / 2, axis=-1).mean(
        axis=1
    )
    expected = np.bincount(dense.outcomes(rule.tally), weights, len(found))
    # Terms on several qubits are walked in single precision.
    np.testing.assert_allclose(found, expected, atol=1e-9 if rule.tally.memory == 1 else 1e-6)


@pytest.mark.parametrize("width", [3, 16])
def test_bad_readout_and_few_shots_give_a_wide_interval_and_not_a_flat_distribution(width):
    rng = np.random.default_rng(0)
    zeros, ones, shots = (
        (rng.random((40, width)) < chance).astype(np.uint8) for chance in (0.15, 0.85, 0.15)
    )
    step = Readings(np.zeros((1, width, 3)), np.array([40]), pack_bits(shots))
    vacuum = so.estimate(so.ShotData(width, (), (step,), "z", (zeros, ones)), so.U1(width)).populations[0, 0]
    assert vacuum.value > 1.5 / (width + 1) and vacuum.high > 0.8
