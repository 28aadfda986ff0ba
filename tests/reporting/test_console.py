"""The commands, where output has a Windows code page and where a shell reads what they suggest."""

import io
import shutil
import subprocess
from contextlib import redirect_stdout
from pathlib import Path

import pytest
import typer

from qiskit_symorg.cli.commands import app
from qiskit_symorg.cli.console import command
from qiskit_symorg.cli.main import main


def output(encoding, *argv):
    with redirect_stdout(io.TextIOWrapper(io.BytesIO(), encoding, write_through=True)) as stream:
        assert main(argv) == 0
    return stream.buffer.getvalue().decode(encoding)


def test_all_help_is_ascii():
    for name in typer.main.get_command(app).commands:
        assert name in output("ascii", name, "--help")


def test_a_folder_that_the_code_page_lacks_is_no_error(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert output("cp1252", "example", "José 測").endswith('run "José \\u6e2c/experiment.toml"\n')


@pytest.mark.parametrize(
    ("path", "word"),
    [
        ("runs/a-1", "runs/a-1"),
        ("C:/My Runs/a", '"C:/My Runs/a"'),
        ("Bob's R&D (2)", '"Bob\'s R&D (2)"'),
        ("a,b", '"a,b"'),
        ("$HOME `x`", "'$HOME `x`'"),
    ],
)
def test_a_suggested_path_reaches_the_command_as_one_word(path, word):
    assert command("run", Path(path)) == f"symorg run {word}"
    if shell := shutil.which("sh"):
        assert subprocess.check_output([shell, "-c", f"printf %s. {word}"], text=True) == f"{path}."
