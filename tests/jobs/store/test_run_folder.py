import json
from dataclasses import fields

import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter

from qiskit_symorg.core.errors import InputError, RunError
from qiskit_symorg.core.plan import PAULI_AXES, Plan, Task
from qiskit_symorg.core.record import Record
from qiskit_symorg.jobs.store.durable import write_durably
from qiskit_symorg.jobs.store.manifest import new_manifest
from qiskit_symorg.jobs.store.records import plan_from_record, plan_record
from qiskit_symorg.jobs.store.run_folder import RunFolder

REQUEST = Record("experiment", {"shots": 5}, {"ansatz": QuantumCircuit(1)}, {"weights": np.ones(3)})


def begin(directory, request=REQUEST):
    return RunFolder.begin(directory, request, new_manifest(request, {}, backend="aer", seed=1))


def contents(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}


def test_a_plan_comes_back_whole_with_its_circuits_still_shared(tmp_path):
    circuit, preparation = QuantumCircuit(2), QuantumCircuit(2)
    for index in range(12):
        circuit.ry(Parameter(f"theta[{index}]"), 0)
    preparation.rx(Parameter("x"), 1)
    bases = np.array([[[0, 2]]], np.uint8)
    values = np.arange(12.0)[None]
    full = Task(
        "a/b", circuit, values, 7, preparation, np.ones((1, 1)), PAULI_AXES, bases, (1, 0), (4, 2), True
    )
    plan = Plan((full, Task("bare", circuit, values, np.int64(3))))
    reference = json.loads(json.dumps(begin(tmp_path).put(plan_record(plan), 0, "plan")))
    loaded = plan_from_record(RunFolder.open(tmp_path).get(reference))
    assert loaded.tasks[0].circuit is loaded.tasks[1].circuit
    for before, after in zip(plan.tasks, loaded.tasks, strict=True):
        for field in fields(Task):
            one, other = getattr(before, field.name), getattr(after, field.name)
            assert np.array_equal(one, other) if isinstance(one, np.ndarray) else one == other


@pytest.mark.parametrize("name", ["thesis.tex", "manifest.json", "rounds/0000/job-0000.npz"])
def test_a_foreign_directory_is_left_as_it_is(tmp_path, name):
    (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / name).write_text('{"mine": 1}')
    before = contents(tmp_path)
    with pytest.raises(InputError, match=r"not a run folder|not the manifest of a run"):
        begin(tmp_path)
    with pytest.raises(InputError, match="is a file"):
        begin(tmp_path / name)
    assert contents(tmp_path) == before


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda text: text[:200], "damaged: it is not valid JSON"),
        (lambda text: text.replace('"seed": 1', '"seed": 2'), "does not match its checksum"),
        (lambda text: text.replace('"format_version": 2', '"format_version": 3'), "newer format version 3"),
    ],
)
def test_a_damaged_or_newer_manifest_is_named_and_kept(tmp_path, edit, message):
    begin(tmp_path)
    path = tmp_path / "manifest.json"
    path.write_text(edit(path.read_text()))
    before = contents(tmp_path)
    for attempt in (RunFolder.open, begin):
        with pytest.raises(InputError, match=message):
            attempt(tmp_path)
    assert contents(tmp_path) == before


@pytest.mark.parametrize("pattern", ["request.npz", "circuits/*"])
def test_a_damaged_file_is_named(tmp_path, pattern):
    reference = begin(tmp_path).manifest["request"]
    (path,) = tmp_path.glob(pattern)
    path.write_bytes(path.read_bytes()[:-1] + b"?")
    with pytest.raises(InputError, match=f"{path.name} does not match its checksum"):
        RunFolder.open(tmp_path).get(reference)
    path.unlink()
    with pytest.raises(InputError, match=f"{path.name} is missing"):
        RunFolder.open(tmp_path).get(reference)


def test_opening_what_is_not_a_run_creates_nothing(tmp_path):
    with pytest.raises(InputError, match="does not exist"):
        RunFolder.open(tmp_path / "typo")
    with pytest.raises(InputError, match="holds no run"):
        RunFolder.open(tmp_path)
    assert not list(tmp_path.iterdir())


def test_a_run_without_a_round_gives_way_and_its_owner_is_told(tmp_path):
    first = begin(tmp_path)
    begin(tmp_path, Record("experiment", {"shots": 6}))
    with pytest.raises(RunError, match="taken over"), first.locked():
        pass


def test_a_failed_write_leaves_the_old_file(tmp_path, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    write_durably(tmp_path / "file", b"old")
    monkeypatch.setattr("os.fsync", full)
    with pytest.raises(RunError, match="No space left"):
        write_durably(tmp_path / "file", b"new")
    assert contents(tmp_path) == {tmp_path / "file": b"old"}
