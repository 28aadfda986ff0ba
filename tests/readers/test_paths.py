"""Every public argument that names a folder or a file."""

import pytest
from qiskit_aer import AerSimulator

import qiskit_symorg as so

ANSATZ = so.ansatzes.xy(2, layers=1)
TRAJECTORY = so.Trajectory(ANSATZ, [0.1, 0.2, 0.3])
EXPERIMENT = so.Experiment(TRAJECTORY, so.U1(2), shots=200)
COUNTS = so.ShotData.from_counts([{"ZZ": {"00": 9, "01": 7}}])

WRITERS = {
    "experiment": lambda place: EXPERIMENT.run(AerSimulator(), place),
    "echo": lambda place: so.Echo(TRAJECTORY, "X0", shots=64).run(AerSimulator(), place),
    "sweep": lambda place: so.sweep(EXPERIMENT, AerSimulator(), seed=[1], directory=place),
    "data": lambda place: so.Run.from_data(COUNTS, so.U1(2), place),
    "training": lambda place: so.train(
        so.Model(ANSATZ, "IZ"), None, [0.5], optimizer=so.SGD(0.1), epochs=1, directory=place
    ),
    "report": lambda place: EXPERIMENT.run(AerSimulator()).report(place),
}


@pytest.mark.parametrize(
    "call", [*WRITERS.values(), so.Run.open, so.Echo.open, so.Training.open, so.Noise.load]
)
def test_what_is_no_path_is_refused_by_name(call):
    with pytest.raises(so.InputError, match=r"^(directory|path) is 3\. Give a path"):
        call(3)


@pytest.mark.parametrize("name", WRITERS)
def test_a_tilde_means_the_home_folder(name, tmp_path, monkeypatch):
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)
    WRITERS[name]("~/result.html")
    assert (tmp_path / "home" / "result.html").exists()
    assert not (tmp_path / "~").exists()
