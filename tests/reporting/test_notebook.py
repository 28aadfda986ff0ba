"""The tutorial notebook runs in a Jupyter kernel."""

import re
from pathlib import Path

import nbformat
from nbclient import NotebookClient

NOTEBOOK = Path(__file__).parents[2] / "docs" / "tutorial.ipynb"


def test_the_notebook_is_stored_without_outputs_and_its_links_lead_somewhere():
    cells = nbformat.read(NOTEBOOK, as_version=4).cells
    assert not any(cell.get("outputs") or cell.get("execution_count") for cell in cells)
    links = re.findall(r"\]\((\S+\.md)\)", "".join(cell.source for cell in cells))
    assert links and all(NOTEBOOK.with_name(link).is_file() for link in links)


def test_the_notebook_runs_and_shows_tables_and_a_figure(tmp_path, monkeypatch):
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path / "ipython"))
    monkeypatch.delenv("MPLBACKEND", raising=False)
    notebook = NotebookClient(nbformat.read(NOTEBOOK, as_version=4), timeout=300).execute(cwd=tmp_path)
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    assert not [output for output in outputs if output.output_type == "error"]
    shown = [output.get("data", {}) for output in outputs]
    pages = [data["text/html"] for data in shown if "text/html" in data]
    assert len(pages) == 6 and all("<table" in page for page in pages)
    assert "Ψ_device" in pages[3] and "Heisenberg" in pages[-1]
    assert any("image/png" in data for data in shown)
    assert "Two XY layers" in (tmp_path / "report.html").read_text(encoding="utf-8")
