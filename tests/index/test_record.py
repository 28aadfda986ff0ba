import json

import numpy as np
import pytest
from qiskit.quantum_info import SparsePauliOp, random_statevector

import qiskit_symorg as so


def example(seed, generator=None):
    return so.index_of_states([random_statevector(8, seed + step) for step in range(4)], so.U1(3), generator)


def test_rescoring_follows_the_formula():
    index = example(0, SparsePauliOp(["XII", "ZZI"], [0.4, 1]))
    rescored = index.rescore(so.Scoring(w_h=0.2, w_d=0.7, w_m=0.1, gamma=5, multiplicity_share=0.25))
    coherence = 0.75 * index.inter_sector.value + 0.25 * index.multiplicity.value
    inner = 0.2 * index.sector_entropy.value + 0.7 * coherence + 0.1 * index.metastability.value
    assert index.defect.value > 0.01
    assert rescored.psi.value == pytest.approx(np.exp(-5 * index.defect.value) * inner)
    assert rescored.capacity.value == pytest.approx(20 * rescored.psi.value)
    assert index.scoring == so.Scoring()


def test_exact_values_have_no_error_and_unmeasured_fields_are_none():
    stored = json.loads(json.dumps(example(0).to_dict(), allow_nan=False))
    assert stored["psi"]["stderr"] == 0
    assert stored["psi"]["low"] == stored["psi"]["value"] == stored["psi"]["high"]
    assert stored["psi_device"] is stored["transitions"] is stored["coherence_p_value"] is None


def test_sensitivity_counts_the_weightings_that_rank_the_first_higher():
    first, second = so.index_of_states([np.ones(8) / np.sqrt(8)], so.U1(3)), example(0, SparsePauliOp("XII"))
    wins = []
    for h in range(21):
        for d in range(21 - h):
            scoring = so.Scoring(w_h=h / 20, w_d=d / 20, w_m=(20 - h - d) / 20, gamma=0.3)
            wins.append(first.rescore(scoring).psi.value > second.rescore(scoring).psi.value)
    assert 0 < sum(wins) < 231
    # A large γ wipes out the second; the first, a single step, then fails only where M alone counts.
    assert so.sensitivity(first, second, [0.3, 50]) == pytest.approx([np.mean(wins), 230 / 231])


@pytest.mark.parametrize(
    "bad", [{"gamma": -1}, {"w_h": float("nan")}, {"multiplicity_share": 2}, {"w_m": "1"}]
)
def test_bad_scoring_names_the_argument(bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        so.Scoring(**bad)
