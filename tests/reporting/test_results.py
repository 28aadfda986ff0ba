"""Every result prints, shows in a notebook and becomes a tidy frame."""

import inspect
import io
import re
import sys
from contextlib import redirect_stdout
from html.parser import HTMLParser
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest

import qiskit_symorg as so
from qiskit_symorg.core.result import Result
from qiskit_symorg.core.text import Numbers
from tests.reporting.results import KINDS, NOISE, TITLE, experiment, sample, trajectory

NUMBERS = ["value", "stderr", "low", "high"]
# What users build and pass in, and the raw data, plans and parts that results hold.
NO_RESULTS = {
    *("Trajectory", "Symmetry", "Noise", "Execution", "Scoring", "Budget", "Device", "Experiment", "Echo"),
    *("Model", "SGD", "Adam", "SPSA", "Plan", "ShotData", "SectorStatistics", "BreakingGate", "Progress"),
    *("Difference", "Finding", "Numbers"),
}


def descendants(cls):
    return {cls}.union(*map(descendants, cls.__subclasses__()))


def public_classes():
    """Those of the package's namespace, and those that its functions and results are annotated to give."""
    public = [getattr(so, name) for name in so.__all__]
    ours = {
        own.__name__: own
        for name, module in list(sys.modules.items())
        for own in (vars(module).values() if name.startswith("qiskit_symorg.") else ())
        if inspect.isclass(own) and own.__module__ == name
    }
    calls = [own for own in public if inspect.isfunction(own)] + [
        getattr(member, "fget", None) or getattr(member, "func", member)
        for cls in {*descendants(Result), so.Experiment, so.Echo}
        for name, member in vars(cls).items()
        if not name.startswith("_")
    ]
    words = re.findall(r"\w+", str([getattr(call, "__annotations__", {}).get("return") for call in calls]))
    return {own for own in public if inspect.isclass(own)} | {ours[word] for word in words if word in ours}


def test_no_public_result_is_left_out():
    classes = public_classes()
    assert {"RunSummary", "Summary"} <= {own.__name__ for own in classes}
    others = {own.__name__ for own in classes if not issubclass(own, Result | Exception | so.Symmetry)}
    assert others - NO_RESULTS - {"Section"} == set()
    kinds = {own.__name__ for own in descendants(Result) if not inspect.isabstract(own)}
    assert {name for name in kinds if not name.startswith("_")} == {"Result", *KINDS}


class Page(HTMLParser):
    def __init__(self, markup):
        super().__init__()
        self.tags, self.text = set(), ""
        self.feed(markup)

    def handle_starttag(self, tag, _):
        self.tags.add(tag)

    def handle_data(self, data):
        self.text += data + " "


def printed(result, encoding):
    with redirect_stdout(io.TextIOWrapper(io.BytesIO(), encoding, write_through=True)) as output:
        print(result)
    return output.buffer.getvalue().decode(encoding)


@pytest.mark.parametrize("kind", KINDS)
def test_a_result_has_a_tidy_frame_and_a_form_for_notebooks_and_for_any_console(kind):
    result = sample(kind)
    assert type(result).__name__ == kind
    frame = result.to_frame(ansatz="xy")
    assert frame.columns[0] == "ansatz" and set(frame.ansatz) == {"xy"}
    assert set(frame[NUMBERS].dtypes) == {np.dtype(float)}
    assert not frame.duplicated(list(frame.loc[:, :"quantity"])).any()
    assert not ((frame.value < frame.low - 1e-12) | (frame.value > frame.high + 1e-12)).any()

    page = Page(result._repr_html_())
    assert page.tags <= {"div", "p", "table", "thead", "tbody", "tr", "th", "td", "small"}
    assert "no results to show" not in page.text
    text = printed(result, "utf-8")
    assert (TITLE in page.text) >= (TITLE in text)
    if kind != "Estimate":
        assert set(re.findall(r"\d\.\d{4}", text)) <= set(re.findall(r"\d\.\d{4}", page.text))

    for encoding in ("cp1252", "cp437"):
        # Only the title's own script has no spelling.
        assert "\\" not in printed(result, encoding).replace(r"\u6e2c\u5b9a", "")


def test_a_code_page_keeps_the_columns_and_the_users_own_letters():
    lines = printed(sample("Comparison"), "cp1252").splitlines()
    assert [line.split()[0] for line in lines[1:3]] == ["Psi_device", "Psi_G"]
    assert len({line.index("[") for line in lines[1:5]}) == 1
    assert printed(Numbers(["λ₁ ≥ 0"], [["José"]]), "cp1252").split() == ["lambda1", ">=", "0", "José"]


def test_frames_hold_the_numbers_of_the_results():
    comparison, frame = sample("Comparison"), sample("Run").to_frame().set_index("quantity")
    assert frame.loc["psi", NUMBERS].tolist() == list(vars(comparison.device.psi).values())
    assert frame.ideal["psi"] == comparison.ideal.psi.value
    assert frame.value["extrapolated_psi"] == sample("Run").extrapolated().psi.value
    found = {name for name, gap in comparison.differences.items() if gap.significant}
    assert set(frame[frame.significant].index) == found != set()
    otoc = sample("EchoRun").to_frame().query("quantity == 'otoc'").pivot(index="step", columns="qubit")
    assert np.array_equal(otoc.low, sample("EchoRun").otoc().low)
    populations = sample("Estimate").to_frame().pivot(index="axis_0", columns="axis_1")
    assert np.array_equal(populations.value, comparison.device.populations)


def test_runs_concatenate_into_one_table():
    sweep = sample("Sweep")
    table = pd.concat(run.to_frame(ansatz="xy") for run in (sample("Run"), sweep))
    psi = table.query("quantity == 'psi'").set_index("seed")
    assert psi.value.to_dict() == {
        1: sample("Index").psi,
        4: sweep.device("psi")[0],
        5: sweep.device("psi")[1],
    }
    assert psi.shots_per_step.tolist() == [4000, 1000, 1000]
    everything = pd.concat(sample(kind).to_frame() for kind in KINDS)
    assert set(everything[[*NUMBERS, "ideal"]].dtypes) == {np.dtype(float)}
    with pytest.raises(so.InputError, match="its own column 'value'"):
        sweep.to_frame(value=1)


def test_without_pandas_only_frames_are_refused(monkeypatch):
    monkeypatch.setitem(sys.modules, "pandas", None)
    assert "Ψ_G" in sample("Index")._repr_html_()
    with pytest.raises(ModuleNotFoundError, match="pip install pandas"):
        sample("Index").to_frame()


def test_a_run_whose_folder_is_gone_still_shows(tmp_path):
    experiment(shots=500).run(NOISE.backend(2), tmp_path / "run")
    run = so.open_run(tmp_path / "run")
    (tmp_path / "run").rename(tmp_path / "moved")
    assert "no results to show" in run._repr_html_() and "is damaged" in repr(run)


MODEL = so.Model(so.ansatzes.ry_encoder(1), "Z")
STARTS = {
    "experiment": lambda *where: experiment(shots=500).run(*where),
    "echo": lambda *where: so.Echo(trajectory(), "X0", shots=400).run(*where),
    "check": so.check,
    "locate": lambda backend, folder: so.locate_breaking(trajectory(), so.U1(2), backend, directory=folder),
    "sweep": lambda backend, folder: so.sweep(experiment(shots=500), backend, depth=[1], directory=folder),
    "training": lambda backend, folder: so.train(
        MODEL, None, [0.2], optimizer=so.SGD(0.1), epochs=1, backend=backend, directory=folder
    ),
}


@pytest.mark.parametrize("kind", STARTS)
def test_showing_a_queued_run_asks_nothing_of_ibm(kind, ibm, tmp_path, monkeypatch):
    ibm.hold = True
    monkeypatch.setattr("qiskit_symorg.jobs.acquisition.sleep", Mock(side_effect=KeyboardInterrupt))
    with pytest.raises(KeyboardInterrupt):
        STARTS[kind](ibm.backend, tmp_path)
    run, ibm.after_request = so.open_run(tmp_path, ibm.service), Mock()
    for text in (repr(run), Page(run._repr_html_()).text):
        assert re.search("incomplete|no results to show|not measured yet", text), text
    assert not ibm.after_request.called
    assert run.status().counts.keys() == {"queued"} and ibm.after_request.called


def test_a_run_that_was_shown_in_the_queue_shows_its_results_once_collected(ibm, tmp_path):
    ibm.hold = True
    run = experiment(shots=500, probes=False).submit(ibm.backend, tmp_path)
    assert "no results to show" in run._repr_html_()
    ibm.hold = False
    assert run.collect()._repr_html_() == so.open_run(tmp_path)._repr_html_()
    assert "Ψ_G" in repr(run) and "partial" not in repr(run)
