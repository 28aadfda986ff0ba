"""Simulated runs, in memory and in a folder."""

import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter
from qiskit_aer import AerSimulator
from qiskit_aer.noise import NoiseModel, ReadoutError
from qiskit_ibm_runtime.fake_provider import FakeManilaV2

from qiskit_symorg.backends.load import load_backend
from qiskit_symorg.backends.noise import Noise
from qiskit_symorg.compiling.compiler import compile_plan
from qiskit_symorg.compiling.execution import Execution
from qiskit_symorg.core.errors import InputError
from qiskit_symorg.core.plan import Plan, Task
from qiskit_symorg.core.record import Record
from qiskit_symorg.jobs import device, local_jobs
from qiskit_symorg.jobs.acquisition import Acquisition
from tests.jobs.ibm.plans import THREE_JOBS, assert_known, begin, known_task


def coins(rows=12):
    circuit = QuantumCircuit(1)
    circuit.ry(Parameter("a"), 0)
    return Plan((Task("main", circuit, np.full((rows, 1), np.pi / 2), 200),))


@pytest.fixture
def in_pieces(monkeypatch):
    monkeypatch.setattr(local_jobs, "checked_work", lambda *_: 1e15)


def test_a_folder_gives_the_numbers_of_memory_and_opens_offline(tmp_path):
    memory = begin(AerSimulator(), None, seed=3)
    assert memory.directory is None
    expected = memory.measure(coins())["main"]
    begin(AerSimulator(), tmp_path, seed=3).submit(coins(), details={"pair": (1, np.int64(2))})
    opened = Acquisition.open(tmp_path)
    np.testing.assert_array_equal(opened.shots()["main"].packed, expected.packed)
    assert (opened.seed, opened.rounds, opened.details()) == (3, 1, {"pair": [1, 2]})
    assert opened.request.settings == {"shots": 10}
    assert repr(opened.status()) == "Complete. Jobs: 1 done."
    assert opened.provenance()["shots"] == 2400


def test_an_interrupted_simulation_keeps_its_pieces_and_ends_the_same(tmp_path, monkeypatch, in_pieces):
    simulate, calls = local_jobs.simulate, []

    def interrupted(*arguments):
        calls.append(arguments)
        if len(calls) == 3:
            raise KeyboardInterrupt
        return simulate(*arguments)

    monkeypatch.setattr(local_jobs, "simulate", interrupted)
    with pytest.raises(KeyboardInterrupt):
        begin(AerSimulator(), tmp_path).submit(coins())
    partial = Acquisition.open(tmp_path)
    assert partial.status().counts == {"done": 2, "unsent": 1}
    assert partial.shots()["main"].counts.ravel().tolist() == [200] * 8 + [0] * 4

    monkeypatch.setattr(device, "compile_plan", None)
    resumed = begin(AerSimulator(), tmp_path).measure(coins())["main"]
    assert len(calls) == 4
    monkeypatch.setattr(device, "compile_plan", compile_plan)
    whole = begin(AerSimulator(), None, seed=partial.seed).measure(coins())["main"]
    np.testing.assert_array_equal(resumed.packed, whole.packed)


def test_pieces_return_each_row_to_its_place(in_pieces):
    tasks = (known_task(qubits=4, rows=13), known_task("short", qubits=4, rows=2))
    run = begin(AerSimulator(), None)
    shots = run.measure(Plan(tasks))
    assert run.status().counts == {"done": 3}
    for task in tasks:
        assert_known(shots[task.name], task)


def test_pitfall_one_random_stream_reused_between_jobs_and_rounds(in_pieces):
    run = begin(AerSimulator(), None, seed=1)
    rows = np.concatenate([run.measure(coins(), round)["main"].packed.reshape(12, 200) for round in range(2)])
    agreement = (rows[:, None] == rows).mean(axis=2)[np.triu_indices(24, 1)]
    assert np.abs(agreement - 0.5).max() < 5 * 0.5 / np.sqrt(200)


def test_rounds_share_their_circuits_and_keep_their_stored_plan(tmp_path):
    run, plan = begin(AerSimulator(), tmp_path), coins()
    run.submit(plan)
    files = set((tmp_path / "circuits").iterdir())
    for round in (1, 2):
        run.submit(plan, round, details={"update": round})
    assert set((tmp_path / "circuits").iterdir()) == files
    again = begin(AerSimulator(), tmp_path)
    assert again.measure(coins(rows=1), 2, details={})["main"].counts.shape == (12, 1)
    assert (again.rounds, again.details(2)) == (3, {"update": 2})
    with pytest.raises(InputError, match="in order"):
        again.submit(plan, 5)


@pytest.mark.parametrize("backend", [AerSimulator, FakeManilaV2, lambda: Noise(readout=0.1).backend(2)])
def test_damaged_shots_are_simulated_again_from_the_folder_alone(tmp_path, backend):
    first = begin(backend(), tmp_path).measure(coins())["main"]
    (tmp_path / "rounds/0000/job-0000.npz").unlink()
    assert not Acquisition.open(tmp_path).status().complete
    np.testing.assert_array_equal(Acquisition.open(tmp_path).measure(coins())["main"].packed, first.packed)


def test_another_request_seed_or_noise_is_refused(tmp_path):
    begin(AerSimulator(), tmp_path, seed=1).submit(THREE_JOBS)
    noise = NoiseModel()
    noise.add_all_qubit_readout_error(ReadoutError([[0.9, 0.1], [0.1, 0.9]]))
    others = {
        "seed": lambda: begin(AerSimulator(), tmp_path, seed=2),
        "backend": lambda: begin(AerSimulator(noise_model=noise), tmp_path, seed=1),
        "shots": lambda: Acquisition.begin(
            Record("experiment", {"shots": 9}), AerSimulator(), tmp_path, seed=1
        ),
    }
    for part, attempt in others.items():
        with pytest.raises(InputError, match=rf"differs in: {part}\)"):
            attempt()


def test_another_layout_on_resuming_is_pointed_out(tmp_path):
    begin(AerSimulator(), tmp_path).submit(THREE_JOBS)
    with pytest.warns(UserWarning, match="keeps its initial_layout"):
        Acquisition.begin(
            Record("experiment", {"shots": 10}), AerSimulator(), tmp_path, Execution(initial_layout=[1, 0])
        )


def test_what_a_twins_calibration_lacked_is_recorded(tmp_path):
    table = tmp_path / "device.csv"
    header = "Qubit,T1 (us),T2 (us),Readout assignment error,√x (sx) error,CZ error"
    table.write_text(f"{header}\n0,90,80,0.01,1e-4,0_1:0.01\n1,90,80,0.02,1e-4,1_0:0.01\n", encoding="utf-8")
    twin = load_backend(table)
    begin(twin, tmp_path / "run").submit(THREE_JOBS)
    assert twin.notes[0] in Acquisition.open(tmp_path / "run").provenance()["calibration gaps"]


def test_imported_data_is_complete_and_never_replaced(tmp_path):
    Acquisition.without_backend(Record("data", arrays={"bits": np.arange(3)}), tmp_path)
    opened = Acquisition.open(tmp_path)
    assert opened.complete and opened.collect().complete
    assert opened.request.arrays["bits"].tolist() == [0, 1, 2]
    with pytest.raises(InputError, match="different request"):
        begin(AerSimulator(), tmp_path)
