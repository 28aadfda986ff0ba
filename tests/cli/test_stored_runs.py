"""The commands on folders that are nested, copied, full, read-only or shared with other files."""

import ast
import errno
import shutil
from pathlib import Path

import pytest

import qiskit_symorg as so

pytestmark = pytest.mark.usefixtures("unplotted")

TRAINING = '[training]\nobservable = "IZ"\ntargets = "values.csv"\nrate = 0.5\nepochs = 2\nshots = 100\n'
NO_WEIGHTS = ('weights = "values.csv"', "")


def test_the_commands_use_the_public_names_alone():
    for path in Path(so.__file__).with_name("cli").glob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import | ast.ImportFrom):
                for alias in node.names:
                    package, *inner = f"{getattr(node, 'module', '')}.{alias.name}".strip(".").split(".")
                    if package == "qiskit_symorg" and inner:
                        assert inner[0] in ("cli", "core", "readers", *so.__all__), (path.name, inner)
            elif isinstance(node, ast.Attribute) and (owner := ast.unparse(node.value)) != "self":
                assert not node.attr.startswith("_") or node.attr.endswith("__"), (path.name, node.attr)
                assert owner != "so" or node.attr in so.__all__, (path.name, node.attr)


def test_the_commands_reach_a_queued_checkpoint(symorg, experiment, ibm, monkeypatch):
    def interrupt(_):
        if len(ibm.jobs) > 3:
            raise KeyboardInterrupt

    def hold_the_checkpoint(*_):
        ibm.hold = len(ibm.jobs) > 3

    file, ibm.after_request = experiment(TRAINING + "checkpoints = 2", *NO_WEIGHTS), hold_the_checkpoint
    with monkeypatch.context() as patch:
        patch.setattr("qiskit_symorg.jobs.acquisition.sleep", interrupt)
        symorg("train", file, "--backend", ibm.name, "--yes", "--out", "run", service=ibm.service, code=130)
    status = symorg("status", "run", "--json", service=ibm.service).json
    assert (status["complete"], status["counts"]) == (False, {"done": 3, "queued": 1})
    symorg("cancel", "run", service=ibm.service)
    assert ibm.jobs[3].state == "Cancelled"
    ibm.hold, ibm.after_request = False, lambda *_: None
    assert "1 cancelled" in symorg("collect", "run", service=ibm.service, code=1).err
    assert "Nothing was sent" in symorg("run", "run", service=ibm.service, code=1).err
    result = symorg("run", "run", "--yes", "--json", service=ibm.service).json
    assert [point["epoch"] for point in result["index"] if point["device"]] == [0, 2]
    assert len(ibm.jobs) == 6


def test_a_failure_in_a_sweep_is_named_and_stray_files_cost_nothing(symorg, experiment, ibm):
    command = (
        "sweep",
        experiment("seed = 1"),
        "--depth",
        "1,2",
        "--backend",
        ibm.name,
        "--out",
        "run",
        "--yes",
    )
    ibm.failing = {1}
    for attempt in (command, ("collect", "run")):
        told = symorg(*attempt, service=ibm.service, code=1).err
        assert "depth-2: Job job001 has failed" in told
        assert "Hardware fault" in told
    for name in ("notes.txt", "Thumbs.db"):
        Path("run", name).write_text("mine")
    result = symorg(*command, "--json", service=ibm.service).json
    assert len(ibm.jobs) == 3
    assert symorg("analyze", "run", "--json").json == result


def failing_writes(monkeypatch, number):
    def fail(*_, **__):
        raise OSError(number, "It cannot be written")

    monkeypatch.setattr(Path, "write_bytes", fail)
    monkeypatch.setattr(Path, "mkdir", fail)


def test_a_full_disk_is_a_failure_and_keeps_the_report(symorg, experiment, monkeypatch):
    symorg("run", experiment(), "--out", "run")
    before = Path("run/report.html").read_bytes()
    failing_writes(monkeypatch, errno.ENOSPC)
    assert "Ψ_G" in symorg("analyze", "run", code=1).out
    assert Path("run/report.html").read_bytes() == before


@pytest.mark.parametrize("more", [("",), (TRAINING, *NO_WEIGHTS)])
def test_a_read_only_folder_gives_its_numbers(symorg, experiment, monkeypatch, more):
    first = symorg("run", experiment(*more), "--out", "run", "--json").json
    failing_writes(monkeypatch, errno.EROFS)
    again = symorg("analyze", "run", "--json").json
    assert (again["ideal"], again["device"]) == (first["ideal"], first["device"])
    assert "report" not in again


def test_a_runs_report_is_replaced_by_no_other_page(symorg, experiment):
    for name in "AB":
        symorg("run", experiment(), "--out", name)
    before = Path("A/report.html").read_bytes()
    for command in (("compare", "A", "B"), ("analyze", "B"), ("analyze", "A", "--gamma", 1)):
        for target in ("A", "A/report.html"):
            assert "another name" in symorg(*command, "--out", target, code=2).err
    assert Path("A/report.html").read_bytes() == before
    symorg("analyze", "A", "--out", "A")


@pytest.mark.parametrize("command", ["analyze", "status", "compare", "import", "run", "chaos"])
def test_a_zipped_run_is_to_be_unzipped(symorg, experiment, command):
    symorg("submit", experiment(), "--out", "run")
    shutil.make_archive("run", "zip", base_dir="run")
    assert "Unzip it" in symorg(command, "run.zip", code=2).err


def test_the_file_chooses_the_simulator(symorg, experiment):
    fast = symorg("run", experiment(), "--json").json
    aer = symorg("run", experiment('[device]\nsimulator = "Aer"'), "--json").json
    assert [run["provenance"]["simulator"] for run in (fast, aer)] == ["fast", "aer"]
