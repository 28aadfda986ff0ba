"""The trained task of Ugail and Howard, as analysis/teacher_student.py builds it."""

import numpy as np
import pytest

import qiskit_symorg as so


@pytest.fixture
def study(script):
    return script("teacher_student")


@pytest.mark.parametrize(
    ("name", "published", "defined"),
    [
        ("equivariant", 0.526502, 0.589658),
        ("hybrid", 0.485033, 0.541382),
        ("non-equivariant", 0.425416, 0.479539),
    ],
)
def test_the_authors_histories_give_their_index(name, published, defined, study, shared):
    data = np.load(shared / "teacher_student.npz")
    indices = [
        so.ideal(
            so.Trajectory.grid(
                study.student(name),
                history[::5],
                inputs=data["test_states"][:12],
                reference_weights=history[-1],
            ),
            so.U1(4),
        )
        for history in data[f"weights_{name.replace('-', '_')}"]
    ]
    for share, expected in ((0, published), (0.5, defined)):
        scores = [index.rescore(so.Scoring(multiplicity_share=share)).psi.value for index in indices]
        assert np.mean(scores) == pytest.approx(expected, abs=1e-6)


def test_the_teacher_separates_the_authors_labels(study, shared):
    data = np.load(shared / "teacher_student.npz")
    teacher = so.Model(study.student("equivariant"), study.readout())
    scores, labels = teacher.predict(study.TEACHER, data["train_states"]), data["train_labels"] > 0
    assert scores[labels].min() - scores[~labels].max() > 0.08


def test_generated_data_is_balanced_and_learnable(study):
    (train, train_labels), (test, test_labels) = study.data_set(0)
    assert (len(train), train_labels.sum(), len(test), test_labels.sum()) == (60, 30, 40, 20)
    assert len(np.unique(np.vstack([train, test]), axis=0)) == 100
    accuracies = [study.trained("equivariant", seed, 65)["figures"]["test accuracy"] for seed in range(4)]
    # Guessing these 160 labels would give 0.5 ± 0.04.
    assert np.mean(accuracies) > 0.66


def test_a_real_device_is_refused_before_any_work(study, monkeypatch, tmp_path):
    monkeypatch.delattr(study, "trained")
    monkeypatch.setattr("sys.argv", ["study", "--backend", "IBM-fez", "--out", str(tmp_path)])
    with pytest.raises(SystemExit, match="device time"):
        study.main()
