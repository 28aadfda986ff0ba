"""Sampler results from IBM's platform that this toolkit did not ask for."""

import json
import zipfile

import numpy as np
import pytest
from qiskit import ClassicalRegister, QuantumCircuit, QuantumRegister
from qiskit.circuit import Parameter
from qiskit.primitives import StatevectorEstimator, StatevectorSampler
from qiskit_ibm_runtime import RuntimeDecoder, RuntimeEncoder
from qiskit_ibm_runtime.executor_sampler import Sampler

from qiskit_symorg.core.errors import InputError
from qiskit_symorg.readers import ibm_results as downloads
from qiskit_symorg.readers.ibm_results import downloads_to_data, is_download, read_downloads


def flip_first(*registers):
    """Qubit 0 of three is flipped by an angle of π, and all are read into each register."""
    circuit = QuantumCircuit(QuantumRegister(3), *(ClassicalRegister(3, name) for name in registers))
    circuit.rz(np.pi / 2, 0)
    circuit.sx(0)
    circuit.rz(Parameter("a") + np.pi, 0)
    circuit.sx(0)
    circuit.measure(range(3), circuit.cregs[-1])
    return circuit


def samples(*shots, **registers):
    data = {name: {"samples": values, "num_bits": 3} for name, values in (registers or {"c": shots}).items()}
    return json.dumps({"results": [{"data": data, "metadata": {}}], "metadata": {}})


def info(job_id, backend="ibm_fez", created="2026-01-01"):
    return json.dumps({"id": job_id, "backend": backend, "created": created, "program": {"id": "sampler"}})


def steps_of(*paths, register=None):
    data = downloads_to_data(read_downloads(paths), register)
    return [step.bits.tolist() for step in data.tomography]


@pytest.mark.parametrize("kind", ["primitive", "executor", "samples"])
def test_pitfall_bit_order_in_every_kind_of_download(kind, ibm, tmp_path):
    pub = (flip_first("unused", "meas"), [[np.pi], [0.0]], 2)
    if kind == "primitive":
        text = json.dumps(StatevectorSampler().run([pub]).result(), cls=RuntimeEncoder)
    elif kind == "executor":
        Sampler(ibm.backend).run([pub])
        ibm.finish(ibm.jobs[0])
        text = ibm.jobs[0].result
    else:
        text = samples(["0x1", "0x1"], ["0x0", "0x0"])
    path = tmp_path / "JOB-abc-RESULT (1).JSON"
    path.write_text(text)
    assert is_download(path) and is_download(tmp_path)
    assert steps_of(path) == [[[1, 0, 0]] * 2, [[0, 0, 0]] * 2]


def test_a_zip_is_read_by_date_and_each_job_once(tmp_path):
    with zipfile.ZipFile(tmp_path / "jobs.zip", "w") as archive:
        for job_id, shot, created in [("a", "0x4", "2026-02-01"), ("b", "0x2", "2026-01-01")]:
            archive.writestr(f"jobs/job-{job_id}-result.json", samples(shot))
            archive.writestr(f"jobs/job-{job_id}-info.json", info(job_id, created=created))
        archive.writestr("__MACOSX/jobs/._job-a-result.json", b"\0\5")
        archive.extractall(tmp_path)
    (tmp_path / "jobs" / "job-a-result (1).json").write_text(samples("0x4"))
    (tmp_path / "jobs" / "notes.json").write_text("not JSON")
    assert steps_of(tmp_path / "jobs") == steps_of(tmp_path / "jobs.zip") == [[[0, 1, 0]], [[0, 0, 1]]]


def test_an_unclear_register_must_be_named(tmp_path):
    path = tmp_path / "result.json"
    path.write_text(samples(flag=["0x1"], meas=["0x6"]))
    with pytest.raises(InputError, match=r"flag \(width 3\), meas \(width 3\)"):
        steps_of(path)
    with pytest.raises(InputError, match="Did you mean 'meas'"):
        steps_of(path, register="mes")
    assert steps_of(path, register="meas") == [[[0, 1, 1]]]


def estimator_result():
    return json.dumps(StatevectorEstimator().run([(QuantumCircuit(1), "Z")]).result(), cls=RuntimeEncoder)


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"job-a-info.json": info("a")}, "info file has no shots"),
        ({"job-a-info.json": info("a", "mock_fez"), "job-a-result.json": samples("0x1")}, "dry run"),
        ({"job-a-result.json": samples("0xf")}, "more than 3 bits"),
        ({"job-a-result.json": samples("0x1"), "job-a-result (1).json": samples("0x2")}, "but differ"),
        ({"job-a-result.json": '{"schema_version": "v99", "data": []}'}, "v99"),
        ({"job-a-result.json": estimator_result()}, "Estimator"),
        ({"jobs.zip": "PK, cut short"}, "jobs.zip cannot be read"),
    ],
)
def test_what_cannot_be_used_is_named(tmp_path, files, message):
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=message):
        steps_of(tmp_path / "jobs.zip" if "jobs.zip" in files else tmp_path)


def test_a_zip_that_unpacks_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(downloads, "MAX_UNZIPPED_BYTES", 10**6)
    with zipfile.ZipFile(tmp_path / "jobs.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("job-a-result.json", " " * 2 * 10**6)
    with pytest.raises(InputError, match="more than 1 MB"):
        read_downloads([tmp_path / "jobs.zip"])


@pytest.mark.parametrize(
    ("job_id", "register", "name", "shape"),
    [("d02nmhfnjtis73cboqpg", None, "meas", (4096, 7)), ("d5guhln67pic7384o0vg", "c", "c", (20000, 125))],
)
def test_real_downloads_agree_with_ibms_decoder(shared, job_id, register, name, shape):
    path = shared / f"results/job-{job_id}-result.json"
    (bits,) = np.array(steps_of(path, register=register))
    expected = json.loads(path.read_text(), cls=RuntimeDecoder)[0].data[name].to_bool_array("little")
    assert bits.shape == shape
    np.testing.assert_array_equal(bits.sum(axis=0), expected.sum(axis=0))


def test_a_real_composer_job(shared):
    found = {download.backend: download for download in read_downloads([shared / "results"])}
    assert found.keys() == {"ibm_sherbrooke", "ibm_torino", None}
    shots = json.loads((shared / found["ibm_torino"].source).read_text())["results"][0]["data"]["c"][
        "samples"
    ]
    (step,) = downloads_to_data([found["ibm_torino"]]).tomography
    assert sorted(step.bits @ (1 << np.arange(20))) == sorted(int(shot, 16) for shot in shots)
