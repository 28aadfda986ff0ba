import numpy as np
import pytest

import qiskit_symorg as so
from qiskit_symorg.index import purity
from qiskit_symorg.index.statistics import Sampled, SectorStatistics


def statistics(rng, populations, blocks, noise):
    """Many independent steps, with Gaussian noise on each population and block norm."""

    def noisy(truth):
        value = truth + rng.normal(0, noise, (2000, *truth.shape))
        return Sampled(value, value + rng.normal(0, noise, (200, *value.shape)))

    return SectorStatistics(so.U1(2), noisy(np.array(populations)), noisy(np.array(blocks)), resolution=1e-6)


@pytest.mark.parametrize("between", [0.0, 0.004, 0.05])
def test_intervals_hold_at_the_boundary_and_never_shrink_to_a_point(between):
    blocks = np.diag([0.04, 0.2, 0.09]) + between * (1 - np.eye(3))
    found = statistics(np.random.default_rng(1), [0.2, 0.5, 0.3], blocks, noise=0.02)
    asymmetry = purity.entanglement_asymmetry(found)
    # The share of 2,000 has a standard error of 0.005.
    assert asymmetry.covers(np.log(blocks.sum() / blocks.trace())).mean() > 0.93
    assert asymmetry.low.min() >= 0
    assert np.all(asymmetry.high > asymmetry.low)
    assert purity.sector_purities(found).covers(np.array([1, 0.8, 1])).mean(axis=0).min() > 0.93
    assert purity.purity(found).covers(blocks.sum()).mean() > 0.93


def test_a_sector_that_is_lost_in_noise_keeps_its_whole_range():
    found = statistics(np.random.default_rng(2), [0.99, 0.01, 0], np.diag([0.98, 1e-4, 0]), noise=0.02)
    own = purity.sector_purities(found)[:, 1]
    assert np.isnan(own.value).mean() > 0.99
    assert np.mean((own.low == 0.5) & (own.high == 1)) > 0.99
