"""`symorg check` passes on a sound server, and names what is wrong with another."""

import numpy as np
import pytest

import qiskit_symorg as so


@pytest.fixture
def check(symorg, ibm):
    def call(code=0):
        options = ["--backend", ibm.name, "--out", "check", "--yes", "--json"]
        return symorg("check", *options, service=ibm.service, code=code).json["findings"]

    return call


def failures(findings):
    return {name: finding["detail"] for name, finding in findings.items() if finding["passed"] is False}


def test_it_passes_for_a_few_seconds_and_its_folder_opens_without_an_account(check, symorg, ibm):
    ibm.use_device("fez")
    ibm.charge = None
    findings = check()
    assert findings.keys() >= {"bit order", "bases", "readout twirl", "gate twirl", "tags", "charge"}
    assert all(finding["passed"] for finding in findings.values())
    assert ibm.charged() < 6
    assert [hasattr(job.program.items[0], "samplex") for job in ibm.jobs] == [False, True]
    assert symorg("analyze", "check", "--json").json["findings"] == findings


def test_it_asks_first(symorg, ibm):
    assert "pay-as-you-go" in symorg("check", "--backend", ibm.name, service=ibm.service, code=1).err
    assert not ibm.jobs


@pytest.mark.parametrize(
    ("tamper", "name", "cause"),
    [
        (lambda _, array: array[..., ::-1], "bit order", "reverse order"),
        (lambda _, array: np.roll(array, 1, axis=-1), "bit order", "each other's places"),
        (lambda name, array: array & ("flips" not in name), "readout twirl", "flips are not undone"),
        (lambda _, array: array & [True, False, True], "bit order", "Try other qubits"),
    ],
    ids=["reversed", "permuted", "flips dropped", "a dead qubit"],
)
def test_wrong_bits_are_put_down_to_their_cause(check, ibm, tamper, name, cause):
    ibm.tamper = tamper
    failed = failures(check(code=1))
    assert list(failed) == [name]
    assert cause in failed[name]


def test_a_wrong_basis_is_named(check, monkeypatch):
    monkeypatch.setattr(
        "qiskit_symorg.experiments.known_states.PAULI_AXES", np.pi / 2 * np.array([[1, 0], [1, -1], [0, 0]])
    )
    assert "Eigenstates of Y read wrongly" in failures(check(code=1))["bases"]


def test_lost_tags_and_a_high_charge_fail(check, ibm):
    ibm.charge = 9.0
    ibm.after_request = lambda *_: [job.request.update(tags=[]) for job in ibm.jobs]
    failed = failures(check(code=1))
    assert "under its tag" in failed["tags"]
    assert "18 s were charged" in failed["charge"]


def test_the_noise_of_a_real_device_passes():
    assert so.check(so.load_backend("fake_torino")).passed
