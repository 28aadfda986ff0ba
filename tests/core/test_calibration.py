"""A readout calibration that comes with outside shots."""

import json
from collections import Counter

import numpy as np
import pytest

import qiskit_symorg as so

GOOD = {"00": 95, "01": 5}


def misread(state, shots, rng, errors=(0.02, 0.08), together=0.0):
    """The counts of a bit string, whose first two bits also flip `together`."""
    bits = np.tile(list(map(int, state)), (shots, 1))
    bits ^= rng.random(bits.shape) < np.take(errors, bits)
    bits[:, :2] ^= rng.random((shots, 1)) < together
    return dict(Counter("".join(map(str, row)) for row in bits))


def test_counts_are_corrected_by_all_zeros_and_all_ones(tmp_path):
    rng = np.random.default_rng(0)
    zeros, ones, step = (misread(state, 4000, rng) for state in ("000", "111", "110"))
    data = so.ShotData.from_counts([{"ZZZ": step}], calibration={"111": ones, "000": zeros})
    index = so.estimate(data, so.U1(3))
    assert index.populations[0, 2].covers(1) and index.populations[0, 2].low > 0.96
    assert so.estimate(data, so.U1(3), mitigate=False).populations[0, 2].high < 0.86
    assert set(index.statistics.checks) == {"correlated readout"}
    assert so.estimate(data.marginal([0]), so.U1(1)).populations[0, 0].covers(1)

    as_pair = so.ShotData.from_counts([{"ZZZ": step}], calibration=(zeros, ones))
    so.Run.from_data(as_pair, so.U1(3), tmp_path / "run")
    stored = so.Run.open(tmp_path / "run").index().populations
    assert json.dumps(stored.to_dict()) == json.dumps(index.populations.to_dict())


def test_correlated_errors_are_corrected_if_twirled_and_named_if_not(tmp_path):
    rng = np.random.default_rng(0)
    zeros, ones, step = (misread(state, 8000, rng, (0.02, 0.02), 0.04) for state in ("000", "111", "110"))
    data = so.ShotData.from_counts([{"ZZZ": step}])
    plain = so.estimate(data.with_calibration((zeros, ones)), so.U1(3))
    assert any("misread together" in note for note in plain.notes)
    assert plain.statistics.populations.value[0, 2] > 1.03
    so.Run.from_data(data.with_calibration({"111": ones}, twirled=True), so.U1(3), tmp_path / "run")
    twirled = so.Run.open(tmp_path / "run").index()
    assert twirled.statistics.populations.value[0] == pytest.approx([0, 0, 1, 0], abs=0.015)
    assert not any("misread together" in note for note in twirled.notes)


@pytest.mark.parametrize(
    ("calibration", "message"),
    [
        (GOOD, "does not give the counts"),
        ([GOOD], "by the bit string that was prepared"),
        ({"00": GOOD}, "all zeros and all ones"),
        ({"000": GOOD, "111": GOOD}, "state of 2 qubits"),
        ({"00": GOOD, "11": {"111": 90}}, "calibration of '11'.*not a string of 2 bits"),
        (({"11": 100}, GOOD), "swapped"),
        ((GOOD, {"11": 3}), "3 shots"),
    ],
)
def test_a_bad_calibration_is_named(calibration, message):
    with pytest.raises(so.InputError, match=message):
        so.ShotData.from_counts([{"ZZ": GOOD}], calibration=calibration)


def test_arrays_that_list_equal_shots_together_give_what_their_counts_do():
    bits = np.repeat([0, 1], 200).reshape(1, 1, -1, 1)
    found = so.estimate(
        so.ShotData.from_unitaries(np.eye(2)[None, None, None].repeat(40, 1), bits.repeat(40, 1)), so.U1(1)
    )
    assert found.populations.stderr[0, 0] == pytest.approx(0.5 / np.sqrt(16_000), rel=0.5)
