import json

import numpy as np
import pytest

import qiskit_symorg as so
from qiskit_symorg.core.errors import InputError
from qiskit_symorg.readers.counts import read_counts
from qiskit_symorg.readers.shots import read_shot_data

STEP = {"XZ": {"01": 3, "10": 1}}


def saved(folder, document):
    (folder / "counts.json").write_text(json.dumps(document))
    return folder / "counts.json"


@pytest.mark.parametrize(
    ("document", "options"),
    [
        ({"ZZZ": {"001": 5}}, {}),
        ([{"zzz": {"0 01": 5.0}}], {}),
        ({"Z,Z,Z": {"0x1": 5}}, {}),
        ({"001": "5"}, {}),
        ([{"0x1": 5}], {"num_qubits": 3}),
        ({"0": {"ZZZ": {"001": 5}}}, {}),
        ({"runs": [{"t=0.5": {"ZZZ": {"001": 5}}}]}, {"key": "runs.0.t=0.5"}),
    ],
)
def test_pitfall_bit_order_in_counts_files(tmp_path, document, options):
    (step,) = read_shot_data([saved(tmp_path, document)], **options).tomography
    assert step.bits.tolist() == [[1, 0, 0]] * 5


def test_numbered_steps_sort_as_numbers_and_a_star_keeps_the_order_of_the_file(tmp_path):
    steps = read_counts(saved(tmp_path, {"10": {"1": 10}, "2": {"1": 2}}))
    assert [step["Z"]["1"] for step in steps] == [2, 10]
    steps = read_counts(saved(tmp_path, {"late": {"c": {"1": 1}}, "early": {"c": {"1": 2}}}), "*.c")
    assert [step["Z"]["1"] for step in steps] == [1, 2]


def test_reversed_labels_reproduce_the_expectations_stored_with_real_counts(shared):
    (path,) = (shared / "results").glob("soft_break_*.json")
    stored = json.loads(path.read_text())["expectations"]["hard_broken"]
    (step,) = read_shot_data([path], key="counts.hard_broken", label_order="reversed").tomography
    x_then_z = (step.axes == [[1, 0, 0], [0, 0, 1]]).all(axis=(1, 2))
    signs = 1 - 2.0 * step.bits[np.repeat(x_then_z, step.counts)]
    assert signs.prod(axis=1).mean() == stored["X,Z"]
    assert signs[:, 0].mean() == stored["X,I"]


@pytest.mark.parametrize(
    ("document", "options", "message"),
    [
        ({"counts": {"a": STEP, "b": STEP}}, {}, "under one of counts, add that name to --key"),
        ({"counts": STEP}, {"key": "count"}, "Did you mean 'counts'"),
        ({"counts": STEP}, {"key": "counts"}, "--label-order"),
        (STEP, {"label_order": "reverse"}, "Did you mean 'reversed'"),
        ({"0x3": 5}, {}, "--num-qubits"),
        ({"01 00": 5, "11 00": 2}, {}, "one always reads 0"),
        ([STEP, None], {}, "step 1"),
        ([STEP, {"XZ": {"01": 0.25}}], {}, "counts.json: Step 1, basis 'XZ'"),
        ({"XZ": {"01": 1}, "X,Z": {"01": 1}}, {}, "twice"),
        ([], {}, "no counts"),
    ],
)
def test_doubtful_counts_name_the_cause(tmp_path, document, options, message):
    with pytest.raises(InputError, match=message):
        read_shot_data([saved(tmp_path, document)], **options)


@pytest.mark.parametrize("kind", ["unitaries", "recipes"])
def test_pitfall_bit_order_in_archives(tmp_path, kind):
    bits = np.tile([1, 0, 0], (4, 1))
    if kind == "unitaries":
        arrays = {"Unitaries": np.tile(np.eye(2), (1, 3, 1, 1)), "bits": bits[None]}
    else:
        arrays = {"recipes": np.full((4, 3), 2), "bits": bits}
    np.savez(tmp_path / "one.npz", **arrays)
    np.savez(tmp_path / "two.npz", **{name: [array] * 2 for name, array in arrays.items()})
    data = read_shot_data([tmp_path / "one.npz", tmp_path / "two.npz"])
    assert [step.bits.tolist() for step in data.tomography] == [bits.tolist()] * 3


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"arr_0": [1]}, "holds arr_0. Name the arrays"),
        (
            {"bits": np.zeros(3), "recipes": np.zeros(3)},
            r"a.npz: bits must have the shape \(steps, shots, qubits\)",
        ),
        ({"bits": np.array([{}]), "recipes": [1]}, "not a readable"),
        ({"bits": [["0"]], "recipes": [[1]]}, "plain numbers"),
    ],
)
def test_other_archives_are_refused(tmp_path, arrays, message):
    np.savez(tmp_path / "a.npz", **arrays)
    with pytest.raises(InputError, match=message):
        read_shot_data([tmp_path / "a.npz"])


def test_archives_may_differ_in_their_shots_but_not_in_their_qubits(tmp_path):
    rng = np.random.default_rng(0)
    paths = [tmp_path / f"{name}.npz" for name in "abc"]
    for path, shape in zip(paths, [(2000, 2), (3000, 2), (100, 3)], strict=True):
        recipes = rng.integers(3, size=shape)
        np.savez(path, recipes=recipes, bits=rng.integers(2, size=shape) * (recipes != 2))  # |0…0⟩
    populations = so.estimate(read_shot_data(paths[:2]), so.U1(2)).populations
    assert populations.covers(np.array([[1, 0, 0]] * 2)).all()
    with pytest.raises(InputError, match=r"c\.npz has 3 qubits"):
        read_shot_data(paths)
