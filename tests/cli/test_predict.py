"""`symorg predict`, on an experiment file and on a run folder."""

import json

import pytest


def test_a_file_is_predicted_and_its_run_is_set_beside_that(symorg, experiment, tmp_path):
    path, folder = experiment(), tmp_path / "run"
    alone = json.loads(symorg("predict", path, "--backend", "fake_torino", "--json").out)
    assert alone["device"]["breaking"]["value"] > 0 and alone["measured"] is None
    assert not (tmp_path / "runs").exists()

    symorg("run", path, "--backend", "fake_torino", "--out", folder)
    beside = json.loads(symorg("predict", folder, "--json").out)
    assert beside["device"]["breaking"]["value"] == pytest.approx(alone["device"]["breaking"]["value"])
    assert beside["measured"]["psi"] and (folder / "report-predicted.html").exists()
    assert "--backend cannot change" in symorg("predict", folder, "--backend", "aer", code=2).err
