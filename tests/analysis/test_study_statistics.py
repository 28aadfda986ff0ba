"""The statistics behind the findings."""

from types import SimpleNamespace

import numpy as np
import pytest
from scipy.stats import spearmanr

import qiskit_symorg as so


def test_rank_correlation_is_spearmans_and_removes_what_strata_explain(script):
    rank_correlation = script("open_questions").rank_correlation
    strata = np.repeat([0, 1], 500)
    x, y = np.random.default_rng(0).normal(size=(2, 1000)) + 5 * strata
    pooled = rank_correlation(x, y, np.zeros(1000))
    assert pooled == pytest.approx(spearmanr(x, y).statistic)
    assert pooled > 0.7
    assert abs(rank_correlation(x, y, strata)) < 3 / np.sqrt(1000)


@pytest.mark.parametrize(
    ("leads", "verdict"),
    [
        ([5, 4, 3], "holds to 3"),
        ([5, 2, 5], "2"),
        ([5, -2, -3], "2 (reversed at 3)"),
        ([5, 5, -3], "3 (reversed)"),
    ],
)
def test_a_ranking_is_lost_where_the_difference_is_within_its_interval(script, leads, verdict):
    study = script("noise_channels")
    pair = study.PAIRS["U(1)"]
    scan = {
        strength: {
            case.name: SimpleNamespace(psi=so.Estimate.normal(value, 1.0))
            for case, value in zip(pair, (lead, 0), strict=True)
        }
        for strength, lead in enumerate(leads, start=1)
    }
    assert study.ranking_lost(scan, pair, "psi") == verdict


def test_a_missing_file_of_ion_data_is_named(script, tmp_path):
    with pytest.raises(SystemExit, match=r"t0ms\.npz is missing"):
        script("trapped_ions").measured_quench(tmp_path)
