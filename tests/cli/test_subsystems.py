import json

import numpy as np
import pytest

from qiskit_symorg.cli.main import main

pytestmark = pytest.mark.usefixtures("undrawn")


def printed(capsys, *arguments):
    capsys.readouterr()
    assert main([*map(str, arguments), "--json"]) == 0
    return json.loads(capsys.readouterr().out)


@pytest.fixture
def file_with(tmp_path):
    def write(line):
        assert main(["example", str(tmp_path / "demo")]) == 0
        path = tmp_path / "demo" / "experiment.toml"
        text = path.read_text(encoding="utf-8")
        path.write_text(text.replace("[measurement]", f"[measurement]\n{line}"), encoding="utf-8")
        return path

    return write


def test_the_file_names_a_subsystem(file_with, capsys):
    found = printed(capsys, "run", file_with("subsystem = [1, 2]"), "--backend", "aer")
    assert found["device"]["subsystem"] == [1, 2]
    assert found["device"]["purity"]["value"] == pytest.approx(found["ideal"]["purity"]["value"], abs=0.1)


def test_the_file_asks_for_windows_and_the_folder_keeps_them(file_with, tmp_path, capsys):
    printed(capsys, "run", file_with("windows = 2"), "--backend", "aer", "--out", tmp_path / "run")
    found = printed(capsys, "analyze", tmp_path / "run", "--gamma", "1")
    assert [own["qubits"] for own in found["windows"]] == [[0, 1], [1, 2], [2, 3]]
    assert found["windows"][0]["device"]["scoring"]["gamma"] == 1


def test_outside_shots_of_a_wide_chain_are_imported_as_windows(tmp_path, capsys):
    rng = np.random.default_rng(1)
    recipes = rng.integers(3, size=(3000, 14))
    np.savez(
        tmp_path / "zeros.npz", recipes=recipes, bits=rng.integers(2, size=recipes.shape) * (recipes != 2)
    )
    found = printed(capsys, "import", tmp_path / "zeros.npz", "--windows", 2, "--out", tmp_path / "run")
    assert [own["device"]["purity"]["value"][0] for own in found["windows"]] == pytest.approx(
        [1] * 13, abs=0.3
    )
    assert len(printed(capsys, "analyze", tmp_path / "run", "--windows", 1)["windows"]) == 14
