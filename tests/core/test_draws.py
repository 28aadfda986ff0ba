"""Cutting shots into draws, and spreading those over the passes."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from qiskit import QuantumCircuit
from scipy.stats import chisquare

from qiskit_symorg.core.draws import Cut, cut_shots, draw_passes
from qiskit_symorg.core.plan import PASSES, Task


def task_of(rows, bases, shots, interleave="shots"):
    fields = {"bases": np.zeros((rows, bases, 2), np.uint8), "twirl_readout": True, "interleave": interleave}
    return Task("main", QuantumCircuit(2), np.zeros((rows, 0)), shots, **fields)


def passes_of(task, repeats):
    return draw_passes([task], Cut(1, {0: repeats}), PASSES, np.random.default_rng(0))


@settings(derandomize=True, max_examples=100, deadline=None)
@given(
    st.lists(st.tuples(st.integers(1, 40), st.integers(1, 90), st.integers(1, 5000)), min_size=1, max_size=4),
    st.integers(1, 10_000),
    st.integers(1, 10_000),
)
def test_cuts_give_each_cell_its_shots_and_all_four_variants(shapes, affordable, most_shots):
    tasks = {index: task_of(*shape) for index, shape in enumerate(shapes)}
    cuts = cut_shots(tasks, affordable, most_shots)
    assert max(cut.shots for cut in cuts) <= most_shots
    for index, task in tasks.items():
        assert sum(cut.shots * cut.repeats.get(index, 0) for cut in cuts) == task.shots
        assert cuts[0].repeats[index] >= min(4, task.shots)


@pytest.mark.parametrize(
    ("shapes", "sizes"),
    [
        ([(10, 1, 4000), (1, 1, 4000)], [16]),
        ([(10, 81, 48), (375, 1, 16, "rows"), (1, 1, 3984)], [4]),
        ([(10, 1, 80)], [10]),
        ([(10, 80, 48, "settings")], [48]),
        ([(2500, 1, 1000)], [250]),
        ([(100, 1, 1009), (1, 1, 4000)], [16, 1]),
    ],
    ids=["plenty", "shared", "whole fours", "random bases alone", "many rows", "prime"],
)
def test_the_size_of_a_draw(shapes, sizes):
    cuts = cut_shots({index: task_of(*shape) for index, shape in enumerate(shapes)}, 10_000, 10**7)
    assert [cut.shots for cut in cuts] == sizes


def test_variants_are_balanced_in_fours_and_independent_between_qubits_and_cells():
    shares = [draws for (draws,) in passes_of(task_of(40, 25, 8), 8)]
    cells, variants = (np.concatenate([getattr(d, name) for d in shares]) for name in ("cells", "variants"))
    variants = variants[np.argsort(cells, kind="stable")].reshape(1000, 2, 4, 2)
    assert (np.sort(variants, axis=2) == np.arange(4)[:, None]).all()
    first = variants[:, 0, 0]
    for a, b in [first.T, (first[::2, 0], first[1::2, 0]), (first[:, 0], variants[:, 1, 0, 0])]:
        assert chisquare(np.bincount(4 * a + b, minlength=16)).pvalue > 1e-3


def test_few_draws_are_evenly_spaced_and_fill_every_pass_alike():
    shares = [draws.cells for (draws,) in passes_of(task_of(10, 81, 48), 4)]
    assert np.ptp([len(cells) for cells in shares]) <= 1
    when = np.repeat(np.arange(PASSES), [len(cells) for cells in shares])
    by_cell = when[np.argsort(np.concatenate(shares), kind="stable")].reshape(-1, 4)
    assert (np.diff(by_cell) == PASSES // 4).all()


@pytest.mark.parametrize("interleave", ["settings", "rows"])
def test_random_settings_and_rows_run_in_order_with_all_their_shots(interleave):
    for number, (draws,) in enumerate(passes_of(task_of(70, 70, 3, interleave), 3)):
        places = np.divmod(draws.cells, 70)[interleave == "settings"]
        assert (places * PASSES // 70 == number).all()
        assert set(np.unique(draws.cells, return_counts=True)[1]) == {3}
