"""The commands that reach a device, through IBM's real client and a server on this machine."""

import io
from pathlib import Path

import pytest


@pytest.fixture
def on_device(symorg, experiment, ibm):
    file = experiment(f'seed = 1\n[device]\nbackend = "{ibm.name}"\nmax_job_executions = 1000')

    def call(command, *options, **expected):
        target = [file, "--out", "run"] if command in ("run", "submit", "sweep") else ["run"]
        return symorg(command, *target, *options, service=ibm.service, **expected)

    return call


@pytest.mark.parametrize("answer", ["", "\n", "no\n"])
def test_nothing_is_sent_without_a_yes(on_device, ibm, monkeypatch, answer):
    monkeypatch.setattr("sys.stdin", io.StringIO(answer))
    assert "device seconds" in on_device("run", code=1).err
    on_device("sweep", "--depth", "1,2", code=1)
    assert not ibm.jobs


def test_submit_status_and_collect(on_device, ibm, monkeypatch, unplotted):
    monkeypatch.setattr("sys.stdin", io.StringIO("y\n"))
    ibm.hold = True
    assert not on_device("submit", "--json").json["complete"]
    sent = len(ibm.jobs)
    assert on_device("status", "--json").json["counts"] == {"queued": sent}
    assert "Incomplete" in on_device("collect", "--no-wait").out
    ibm.hold = False
    result = on_device("collect", "--json").json
    psi = result["device"]["psi"]
    assert abs(psi["value"] - result["ideal"]["psi"]["value"]) < psi["high"] - psi["low"]
    assert on_device("run", "--json").json["device"] == result["device"]
    assert len(ibm.jobs) == sent


def test_a_failed_job_exits_1_and_is_sent_again_only_on_request(on_device, symorg, ibm):
    ibm.failing = {1}
    assert "1 failed" in on_device("run", "--yes", code=1).err
    sent = len(ibm.jobs)
    symorg("run", "run", service=ibm.service, code=1)
    assert len(ibm.jobs) == sent
    assert not symorg("run", "run", "--yes", "--json", service=ibm.service).json["device"]["partial"]
    assert len(ibm.jobs) == sent + 1


def test_cancel(on_device, ibm):
    ibm.hold = True
    on_device("submit", "--yes")
    assert on_device("cancel", "--json").json["counts"] == {"cancelled": len(ibm.jobs)}


def test_the_budget_holds_despite_a_yes(symorg, experiment, ibm):
    file = experiment(f'[device]\nbackend = "{ibm.name}"\nmax_seconds = 0.5')
    assert "max_seconds" in symorg("run", file, "--yes", service=ibm.service, code=2).err
    assert not ibm.jobs


def test_downloads_complete_a_run_without_an_account(on_device, symorg, ibm, unplotted):
    ibm.hold = True
    on_device("submit", "--yes")
    for job in ibm.jobs:
        ibm.finish(job)
        Path(f"job-{job.id}-result.json").write_text(job.result)
    first, *rest = Path().glob("job-*")
    assert "still lacks" in symorg("import", first).out
    assert not symorg("import", *rest, "--json").json["device"]["partial"]
