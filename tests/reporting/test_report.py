import csv
import os
import re
import shutil
import subprocess
from dataclasses import replace

import matplotlib
import numpy as np
import pytest
from matplotlib.figure import Figure
from PIL import Image
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter

import qiskit_symorg as so
from qiskit_symorg.core.errors import InputError
from qiskit_symorg.core.text import Numbers
from qiskit_symorg.index.index import score
from qiskit_symorg.reporting import training_plots
from qiskit_symorg.reporting.report import write_report
from qiskit_symorg.reporting.side_by_side import SideBySide
from tests.reference.chains import neel
from tests.reference.hardware import Hardware

MARKUP = "=1+1 <script>document.title='run'</script><img src=x> {{ 7*7 }} $\\frac{$ & 測定"
BROWSER = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)


def measured(depolarizing):
    inputs = np.linspace(0.3, 2, 8).reshape(4, 2)
    ansatz = so.ansatzes.xy(2)
    trajectory = so.Trajectory(
        ansatz, np.ones(ansatz.num_parameters), encoder=so.ansatzes.ry_encoder(2), inputs=inputs
    )
    experiment = so.Experiment(trajectory, so.U1(2), shots=1000, seed=1)
    return experiment.run(so.Noise(depolarizing=depolarizing).backend(2)).compare()


@pytest.fixture(scope="module")
def comparison():
    return measured(0.02)


@pytest.fixture(scope="module")
def page(comparison, tmp_path_factory):
    return write_report(
        tmp_path_factory.mktemp("report") / "run.html", comparison, {"backend": MARKUP}, MARKUP
    )


def rows(page, name):
    with (page.with_name(f"{page.stem}_files") / f"{name}.csv").open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def test_the_page_stands_alone_and_leads_with_the_verdict(page):
    text = page.read_text(encoding="utf-8")
    assert re.findall(r' id="(\w+)"', text)[:3] == ["verdict", "populations", "components"]
    assert re.findall("<dt>(.*?)</dt>", text)[:2] == ["Ψ_device", "Ψ_G"]
    assert {link[:5] for link in re.findall(r'(?:src|href)="([^"]*)"', text)} == {"data:"}


def test_the_files_hold_the_figures_and_the_numbers(page, comparison):
    figures = {path.stem: path.read_bytes()[:4] for path in page.parent.glob("run_files/*.pdf")}
    assert figures == dict.fromkeys(
        [
            "populations",
            "components",
            "purity",
            "breaking",
            "fidelity",
            "distance",
            "transitions",
        ],
        b"%PDF",
    )
    first = rows(page, "numbers")[0]
    assert (first["quantity"], float(first["device_low"])) == ("psi_device", comparison.device.psi_device.low)
    cell = next(row for row in rows(page, "populations") if (row["step"], row["sector"]) == ("3", "1"))
    assert float(cell["device"]) == comparison.device.populations.value[3, 1]
    assert float(cell["ideal"]) == comparison.ideal.populations.value[3, 1]
    cell = next(row for row in rows(page, "transitions") if (row["prepared"], row["measured"]) == ("0", "1"))
    assert float(cell["device"]) == comparison.device.transitions.value[0, 1]


def test_text_is_no_formula_in_a_spreadsheet(page):
    assert rows(page, "provenance")[0]["Value"] == "'" + MARKUP
    assert Numbers(["@a", "b"], [["-x", -0.5], [None, np.nan]]).to_csv().split() == [
        "'@a,b",
        "'-x,-0.5",
        ",",
    ]


@pytest.mark.skipif(BROWSER is None, reason="Chromium is not installed")
def test_chromium_shows_the_figures_and_the_title_as_text(page, tmp_path):
    flags = [
        "--headless",
        "--disable-gpu",
        "--disable-quic",
        "--no-first-run",
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
        f"--user-data-dir={tmp_path / 'profile'}",
        *(["--no-sandbox"] if os.name == "posix" and os.geteuid() == 0 else []),
    ]
    alone = tmp_path / "alone.html"
    shutil.copy(page, alone)
    capture = ["--dump-dom", f"--screenshot={tmp_path / 'page.png'}", "--window-size=1000,1000"]
    shown = subprocess.run(
        [BROWSER, *flags, *capture, alone.as_uri()], capture_output=True, check=True, timeout=120
    )
    document = shown.stdout.decode()
    escaped = MARKUP.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    assert f"<h1>{escaped}</h1>" in document
    assert "<script" not in document
    # The heat maps have been drawn if the yellow at the top of their scale is on the screen.
    pixels = np.asarray(Image.open(tmp_path / "page.png").convert("RGB"), dtype=int)
    assert (abs(pixels - [253, 231, 37]).max(axis=-1) < 8).sum() > 500


@pytest.mark.parametrize("steps", [1, 200])
def test_partial_populations_of_101_sectors_with_no_ideal(tmp_path, steps):
    populations = np.random.default_rng(0).dirichlet(np.ones(101), steps)
    index = replace(score(so.SectorStatistics.exact(so.U1(100), populations), None, None), partial=True)
    path = write_report(tmp_path / "wide.html", so.Comparison(None, index), {})
    text = path.read_text(encoding="utf-8")
    assert "partial data" in text
    assert re.findall("<dt>(.*?)</dt>", text) == ["Ψ_G"]
    assert 'id="transitions"' not in text
    assert len(rows(path, "populations")) == 101 * steps


def test_only_an_html_file_is_written(comparison, tmp_path):
    with pytest.raises(InputError, match=r"\.html"):
        write_report(tmp_path / "manifest.json", comparison, {})


def test_plots_draw_the_data_on_the_given_axes(comparison):
    first, second, third = Figure().subplots(3)
    assert so.plots.population_difference(comparison, first) is first
    gap = comparison.device.populations.value - comparison.ideal.populations.value
    assert np.array_equal(first.images[0].get_array(), gap.T)
    assert (
        so.plots.components(comparison, second).lines[0].get_xdata()[0] == comparison.device.psi_device.value
    )
    with pytest.raises(InputError, match="not available"):
        so.plots.transitions(comparison.ideal, third)


def test_runs_are_ranked_by_psi_device_and_their_names_stay_text(comparison, tmp_path):
    runs = {"dead": measured(0.9), "$\\frac{$ <b>": comparison}
    assert runs["dead"].device.psi.value > comparison.device.psi.value
    table = SideBySide(runs, {name: {} for name in runs})
    assert re.fullmatch(r"\$.* has the highest .* lies above all the others\.", table.verdict)
    assert "<b>" not in table.report(tmp_path / "runs.html").read_text(encoding="utf-8")
    assert "overlaps" in SideBySide({"a": comparison, "b": comparison}, {}).verdict
    rescored = so.Comparison(None, comparison.device.rescore(so.Scoring(gamma=1)))
    assert "not ranked" in SideBySide({"a": comparison, "b": rescored}, {}).verdict


def test_different_circuits_are_ranked_by_the_size_free_score_and_never_by_psi_device():
    def wide(gate):
        ansatz = QuantumCircuit(10)
        getattr(ansatz, gate)(Parameter("angle"), range(10))
        trajectory = so.Trajectory(
            ansatz, [[0.5], [0.9]], encoder=so.ansatzes.ry_encoder(10), inputs=[1.0] * 10
        )
        experiment = so.Experiment(trajectory, so.U1(10), protocol="populations", seed=1)
        return experiment.run(so.Noise().backend(10)).compare()

    runs = {"symmetric": wide("rz"), "breaking": wide("rx")}
    assert runs["breaking"].ideal.psi.value > runs["symmetric"].ideal.psi.value
    table = SideBySide(runs, {})
    assert "cannot rank" in table.verdict and "highest for the circuit of symmetric" in table.verdict
    assert "Ideal, size-free" in repr(table)


def test_wide_runs_of_one_circuit_are_ranked_by_breaking():
    experiment = so.Experiment(neel(14), so.U1(14), protocol="populations", seed=1)
    runs = {str(flips): experiment.run(Hardware(flips=flips).device()).compare() for flips in (0.03, 0.003)}
    assert re.fullmatch(
        r"0\.003 has the lowest breaking.* lies below all the others\.", SideBySide(runs, {}).verdict
    )


def test_a_users_own_layout_setting_changes_no_figure(page, comparison, tmp_path):
    with matplotlib.rc_context({"figure.autolayout": True}):
        again = write_report(tmp_path / "run.html", comparison, {"backend": MARKUP}, MARKUP)
    assert again.read_bytes() == page.read_bytes()


def exact_index(symmetry, populations):
    return score(so.SectorStatistics.exact(symmetry, populations), None, None)


def test_a_lone_sector_among_hundreds_keeps_its_whole_population_in_the_figure():
    populations = np.eye(1001)[[3, 1000]]
    ax = so.plots.populations(exact_index(so.U1(1000), populations), Figure().subplots())
    assert np.array_equal(ax.images[0].get_array(), np.eye(126)[:, [0, 125]])
    assert [label.get_text() for label in ax.get_yticklabels()[:2]] == ["0", "120"]


def test_a_product_with_thousands_of_sectors_shows_each_factor_and_stays_light(tmp_path):
    symmetry = so.U1(100, qubits=range(50)) * so.U1(100, qubits=range(50, 100))
    joint = np.random.default_rng(0).dirichlet(np.ones(51 * 51), 12)
    index = exact_index(symmetry, joint)
    ax = so.plots.populations(index, Figure().subplots())
    marginals = np.hstack([joint.reshape(12, 51, 51).sum(axis=axis) for axis in (2, 1)])
    assert np.allclose(ax.images[0].get_array(), marginals.T)
    assert {"(10, ·)", "(·, 10)"} <= {label.get_text() for label in ax.get_yticklabels()}
    bars = so.plots.step_populations(so.Comparison(index, index), Figure().subplots(), step=1).patches
    assert [bar.get_height() for bar in bars] == pytest.approx(marginals[1])

    page = write_report(tmp_path / "my run.html", so.Comparison(None, index), {})
    assert len(rows(page, "populations")) == joint.size
    assert page.stat().st_size < 500_000
    assert 'href="my%20run_files/populations.csv"' in page.read_text(encoding="utf-8")


def test_runs_under_different_generators_are_not_ranked():
    charges = [so.Symmetry.from_generators([{"IZ": 1, "ZI": weight}]) for weight in (2, 3)]
    runs = {str(n): so.Comparison(None, exact_index(own, np.eye(4))) for n, own in enumerate(charges)}
    assert "differ in their symmetry" in SideBySide(runs, {}).verdict


@pytest.mark.parametrize("name", [name for name in so.plots.__all__ if not hasattr(training_plots, name)])
def test_plots_name_an_argument_of_the_wrong_type(name, comparison):
    plot, result = getattr(so.plots, name), {"run": comparison} if name == "runs" else comparison
    ax = Figure().subplots()
    assert plot(result, ax) is ax
    with pytest.raises(InputError, match=r"is of type list\. Give .*run\.compare"):
        plot([comparison], ax)
    with pytest.raises(InputError, match="ax is of type Figure"):
        plot(result, Figure())


def test_a_table_prints_in_columns_and_keeps_room_for_a_sign():
    table = Numbers(["t", "F"], [[0, " 0.5"], ["a\nb", "-0.5"]])
    assert repr(table).splitlines() == ["t    F", "0     0.5", "a b  -0.5"]
