"""Everything that the repository shows users runs: the manual, the scripts and the experiment files."""

import json
import os
import re
import runpy
import subprocess
import sys
from pathlib import Path
from unittest import mock

import matplotlib.pyplot as plt
import pytest
from typer.main import get_command

import qiskit_symorg as so
from qiskit_symorg.cli.commands import app
from qiskit_symorg.cli.experiment_file import TomlTable
from qiskit_symorg.cli.main import main

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("*/README.md")]
SCRIPTS = [
    path for folder in ("analysis", "calibration", "benchmarks") for path in ROOT.glob(f"{folder}/[!_]*.py")
]
JOBS = [*ROOT.glob("hardware_jobs/*/*.toml"), *ROOT.glob("calibration/jobs/*/*.toml")]


def each(paths):
    shown = sorted(path for path in paths if not path.parent.name.startswith("."))
    assert shown
    return pytest.mark.parametrize("path", shown, ids=lambda path: str(path.relative_to(ROOT)))


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield
    plt.close("all")


@each(PAGES)
def test_examples_run_and_links_lead_somewhere(path):
    text, namespace = path.read_text(encoding="utf-8"), {"__name__": "example"}
    for options, code in re.findall(r"^```python(.*?)\n(.*?)^```", text, re.DOTALL | re.MULTILINE):
        compiled = compile(code, path.name, "exec")
        if "needs an account" not in options:
            exec(compiled, namespace)
    prose = re.sub(r"```.*?```|`.*?`", "", text, flags=re.DOTALL)
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        linked = path.parent / target if target else path
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings
            ]


@each(SCRIPTS)
def test_scripts_run_at_a_reduced_size(path, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(path.parent)
    monkeypatch.setattr(sys, "argv", [str(path), "--quick", "--out", "out"])
    with mock.patch.dict(os.environ):
        runpy.run_path(str(path), run_name="__main__")
    assert any(file.stat().st_size for file in (tmp_path / "out").iterdir())


@each(JOBS)
def test_experiment_files_run(path, tmp_path, capsys, undrawn):
    command = "sweep" if "[sweep]" in path.read_text(encoding="utf-8") else "run"
    assert main([command, str(path), "--out", "run", "--shots", "1000", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)
    assert list(tmp_path.glob("run/*.html"))


def test_scripts_use_the_public_api_only():
    for script in [
        *ROOT.glob("analysis/*.py"),
        *ROOT.glob("calibration/*.py"),
        *ROOT.glob("hardware_jobs/*.py"),
    ]:
        assert "qiskit_symorg." not in script.read_text(encoding="utf-8"), script


def test_the_reference_lists_every_public_name():
    reference = (ROOT / "docs" / "reference.md").read_text(encoding="utf-8")
    assert [
        name for name in so.__all__ if getattr(so, name) and not re.search(rf"`{name}\b", reference)
    ] == []


def test_the_manual_lists_every_command_option_and_key():
    page = (ROOT / "docs" / "command-line.md").read_text(encoding="utf-8")
    commands = get_command(app).commands
    options = {
        (option.secondary_opts or option.opts)[0]
        for command in commands.values()
        for option in command.params
        if option.param_type_name == "option"
    }
    keys = {key for table in TomlTable.__subclasses__() for key in table.model_fields}
    written = set(re.findall(r"[\w-]+", " ".join(re.findall(r"```.*?```|`.*?`", page, re.DOTALL))))
    assert {*commands, *options, *keys} - written == set()


def test_the_public_names_load_no_heavy_library():
    code = (
        "import sys, qiskit_symorg as so; so.Experiment, so.Run, so.train, so.Echo, so.estimate, so.sweep;"
        "print(*sorted({'qiskit_ibm_runtime', 'matplotlib', 'numba', 'dask'} & set(sys.modules)))"
    )
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert loaded.stdout.split() == []
