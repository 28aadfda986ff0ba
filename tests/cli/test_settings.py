"""Sweeps over backends and executions."""

SETTINGS = """seed = 1
[sweep]
backend = ["aer", "noise.toml"]
[[sweep.execution]]
name = "plain"
[[sweep.execution]]
name = "twirled"
sampler_options = { twirling = { enable_gates = true } }
"""


def test_a_file_lists_backends_and_executions(symorg, experiment, unplotted):
    file = experiment(SETTINGS)
    file.with_name("noise.toml").write_text("depolarizing = 0.02")
    found = symorg("sweep", file, "--shots", 500, "--out", "run", "--json").json
    assert found["values"] == ["aer, plain", "aer, twirled", "noise.toml, plain", "noise.toml, twirled"]
    assert ["sampler options" in point["provenance"] for point in found["points"]] == [False, True] * 2
    assert symorg("analyze", "run", "--json").json == found


def test_a_device_among_the_backends_needs_a_yes(symorg, experiment, ibm):
    told = symorg("sweep", experiment(), "--backend", f"aer,{ibm.name}", service=ibm.service, code=1).err
    assert "Nothing was sent" in told
    assert not ibm.jobs


def test_a_budget_for_one_execution_is_refused(symorg, experiment):
    file = experiment(SETTINGS + "max_seconds = 5")
    assert "whole sweep" in symorg("sweep", file, "--backend", "aer", code=2).err
