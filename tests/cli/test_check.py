"""`symorg check` passes on a sound server, and names what is wrong with another."""

from dataclasses import replace

import numpy as np
import pytest

import qiskit_symorg as so
from qiskit_symorg.core.draws import gather_shots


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
    twirls = {"readout twirl", "Sampler's readout twirl", "Sampler's gate twirl"}
    assert findings.keys() == {"bit order", "bases", "tags", "charge"} | twirls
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
        (
            lambda name, array: array & ("flips" not in name),
            "Sampler's readout twirl",
            "flips are not undone",
        ),
        (lambda _, array: array & [True, False, True], "bit order", "Try other qubits"),
    ],
    ids=["reversed", "permuted", "flips dropped", "a dead qubit"],
)
def test_wrong_bits_are_put_down_to_their_cause(check, ibm, tamper, name, cause):
    ibm.tamper = tamper
    failed = failures(check(code=1))
    assert list(failed) == [name]
    assert cause in failed[name]


def test_our_own_flips_must_be_undone_too(check, monkeypatch):
    def gather_without_undoing(tasks, parts):
        return gather_shots(tasks, ((replace(draws, variants=None), bits) for draws, bits in parts))

    monkeypatch.setattr("qiskit_symorg.jobs.ibm.pubs.gather_shots", gather_without_undoing)
    assert failures(check(code=1)) == {
        "readout twirl": "The bits look random: the twirl's flips are not undone."
    }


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
