import json
from pathlib import Path

import pytest


def test_imported_counts_take_a_calibration(symorg, undrawn):
    Path("counts.json").write_text(json.dumps({"1": 900, "0": 100}))
    Path("readout.json").write_text(json.dumps({"0": {"0": "1000"}, "1": {"1": 900, "0": 100}}))

    def excited(*arguments):
        return symorg(*arguments, "--json").json["device"]["populations"]["value"][0][1]

    assert excited("import", "counts.json", "--out", "plain") == pytest.approx(0.9, abs=0.002)
    corrected = excited("import", "counts.json", "--calibration", "readout.json", "--out", "run")
    assert corrected == pytest.approx(1, abs=0.002) and excited("analyze", "run") == corrected
    assert excited("analyze", "plain", "--calibration", "readout.json") == corrected
    twirled = excited("analyze", "counts.json", "--calibration", "readout.json", "--twirled")
    assert twirled == pytest.approx(0.85 / 0.9, abs=0.002)
    assert "none is given" in symorg("analyze", "counts.json", "--twirled", code=2).err
