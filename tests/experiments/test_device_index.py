"""Probes, Ψ_device and the verdict."""

import re
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter
from qiskit.quantum_info import DensityMatrix
from qiskit_aer import AerSimulator
from qiskit_aer.noise import NoiseModel, depolarizing_error, phase_damping_error

import qiskit_symorg as so
from analysis._cases import SU2_ORGANISED, U1_ORGANISED
from qiskit_symorg.index.index import TERMS
from qiskit_symorg.simulation.states import state_vectors
from tests.estimation.coverage import fewest_covered
from tests.experiments.trajectories import excited, near, random_trajectory
from tests.reference.chains import bell_pairs, neel
from tests.reference.channels import noisy_idling, with_idle_gates
from tests.reference.hardware import Hardware

TRAJECTORIES = {
    "U(1)": (random_trajectory(so.ansatzes.xy(4, 1), 5), so.U1(4)),
    "SU(2)": (random_trajectory(so.ansatzes.heisenberg(4, 1), 5), so.SU2(4)),
    "U(1) breaking": (random_trajectory(so.ansatzes.xy(4, 1, breaking=True), 5), so.U1(4)),
    "SU(2) breaking": (random_trajectory(so.ansatzes.heisenberg(4, 1, breaking=True), 5), so.SU2(4)),
}


@pytest.mark.parametrize("case", TRAJECTORIES)
def test_without_noise_psi_device_is_the_ideal(case):
    comparison = so.Experiment(*TRAJECTORIES[case], shots=40_000, seed=2).run(AerSimulator()).compare()
    assert comparison.device.psi_device.covers(comparison.ideal.psi.value)
    assert comparison.device.psi_device.low > 0.7 * comparison.ideal.psi.value
    assert "no symmetry breaking" in comparison.verdict
    assert near(comparison.population_distance, 0)


@pytest.mark.parametrize("case", TRAJECTORIES)
def test_a_dead_device_has_a_defect_of_one_and_is_called_noise(case):
    dead = so.Noise(depolarizing=0.9).backend(4)
    comparison = (
        so.Experiment(*TRAJECTORIES[case], shots=20_000, seed=2, calibration=False).run(dead).compare()
    )
    assert near(comparison.device.device_defect, 1)
    assert "mostly noise" in comparison.verdict
    assert repr(comparison).splitlines()[1].startswith("Ψ_device")


CHANNELS = [
    {"depolarizing": 0.03},
    {"amplitude_damping": 0.03},
    {"dephasing": 0.03},
    {"over_rotation": 0.1},
    {"stray_field": (0.1, 0, 0)},
    {"crosstalk": 0.1},
    {"readout": (0.02, 0.1)},
]


@pytest.mark.parametrize("channel", CHANNELS, ids=lambda channel: next(iter(channel)))
@pytest.mark.parametrize("group", [so.U1, so.SU2])
def test_no_channel_lifts_psi_device_above_the_ideal(group, channel):
    layer = so.ansatzes.heisenberg(3, 1)
    bound = layer.assign_parameters([0.7] * layer.num_parameters)
    frozen = so.Trajectory.from_circuits([bound] * 2, [excited(3, 1)] * 2)
    in_the_encoder = so.Trajectory.from_circuits([QuantumCircuit(3)] * 2, [excited(3, 1).compose(bound)] * 2)
    for trajectory in (random_trajectory(layer, 3), frozen, in_the_encoder):
        comparison = so.Experiment(trajectory, group(3), seed=1).run(so.Noise(**channel).backend(3)).compare()
        assert comparison.device.psi_device.high <= comparison.ideal.psi.value + 1e-12


def test_the_verdict_names_an_index_inflated_by_noise():
    ansatz = so.ansatzes.xy(4)
    trajectory = so.Trajectory(ansatz, np.full((3, ansatz.num_parameters), 0.6), encoder=excited(4, 1, 2))
    comparison = (
        so.Experiment(trajectory, so.U1(4), seed=1).run(so.Noise(depolarizing=0.02).backend(4)).compare()
    )
    assert comparison.differences["psi"].significant and "inflated by noise" in comparison.verdict
    assert "breaks the symmetry" in comparison.verdict


def test_a_dephased_device_does_not_score_full_marks():
    ansatz = so.ansatzes.heisenberg(4, 1)
    weights = np.outer(np.linspace(0.2, 1, 5), np.ones(ansatz.num_parameters))
    tilted = so.Trajectory(
        with_idle_gates(ansatz), weights, encoder=so.ansatzes.ry_encoder(4), inputs=[1.2] * 4
    )
    experiment = so.Experiment(tilted, so.U1(4), shots=10_000, seed=1)
    good, dephased = (
        experiment.run(noisy_idling(error)).compare()
        for error in (depolarizing_error(0.01, 1), phase_damping_error(0.95))
    )
    assert dephased.device.psi_device.high < good.device.psi_device.low
    assert dephased.device.mean_fidelity.value < 0.3
    # The populations are all that such a device keeps, and its probes see nothing.
    assert "no symmetry breaking" in dephased.verdict and "D_inter and D_mult differ" in dephased.verdict


def test_psi_device_follows_its_formula_where_shot_noise_is_small():
    experiment = so.Experiment(*TRAJECTORIES["U(1) breaking"], shots=200_000, seed=1)
    index = experiment.run(so.Noise(depolarizing=0.05, over_rotation=0.2).backend(4)).index()
    for scoring in (so.Scoring(), so.Scoring(w_m=0.6, gamma=1, compliance="size-free")):
        own = index.rescore(scoring)
        gaps = [abs(getattr(own, name).value - getattr(own.ideal, name).value) for name in TERMS]
        kept = own.ideal.psi.value - own.compliance.value * scoring.weights @ gaps
        assert own.psi_device.value == pytest.approx(
            kept * np.exp(-scoring.gamma * own.device_defect.value), rel=0.01
        )


@pytest.mark.parametrize("case", ["U(1)", "U(1) breaking"])
def test_a_perfect_device_is_rarely_accused_and_scores_the_ideal(case):
    experiment, device = so.Experiment(*TRAJECTORIES[case]), Hardware(readout=(0.01, 0.02)).device()
    found = [own.run(device).compare() for own in experiment._with_seeds(range(30))]
    assert sum(not (own.finds_difference or own.findings) for own in found) >= fewest_covered(30)
    assert all(own.finds_difference == ("*" in repr(own)) for own in found)
    kept = so.Estimate.stack(own.device.psi_device for own in found)
    assert experiment.ideal.psi.value - kept.value.mean() < kept.stderr.mean()
    assert kept.covers(experiment.ideal.psi.value).sum() >= fewest_covered(30)


def test_one_interval_among_many_that_just_misses_is_no_finding():
    index = so.Experiment(*TRAJECTORIES["U(1)"], seed=1).run(AerSimulator()).index()

    def compared(errors):
        breaking = index.measured_breaking._replace(mean=so.Estimate.normal(errors * 0.01, 0.01))
        return so.Comparison(index.ideal, replace(index, measured_breaking=breaking))

    assert not compared(2.2).finds_difference and "breaks the symmetry" in compared(3.5).verdict


@pytest.mark.parametrize("shots", [100, 4000])
def test_no_evidence_is_not_taken_for_none(shots):
    experiment = so.Experiment(bell_pairs(100, 10), so.U1(100), shots=shots, seed=1)
    comparison = experiment.run(Hardware(readout=(0.025, 0.025)).device()).compare()
    assert not comparison.finds_difference
    assert (
        "These shots cannot tell" in comparison.verdict and "no symmetry breaking" not in comparison.verdict
    )
    assert repr(comparison).splitlines()[1].startswith("Breaking")


def test_the_verdict_reports_the_self_checks():
    experiment = so.Experiment(neel(8), so.U1(8), protocol="populations", shots=20_000, seed=1)
    steady, paired = (experiment.run(Hardware((0.01, 0.02), pairs).device()).compare() for pairs in (0, 0.01))
    assert "found no correlated readout" in steady.verdict
    assert paired.findings == ["correlated readout"] and "misread together" in paired.verdict


def test_a_breaking_ansatz_is_named_where_the_papers_compliance_is_blind():
    ansatz = QuantumCircuit(12)
    ansatz.rx(Parameter("angle"), range(12))
    experiment = so.Experiment(
        so.Trajectory(ansatz, [[0.6], [1.0]]), so.U1(12), protocol="populations", seed=1
    )
    comparison, ideal = experiment.run(AerSimulator()).compare(), experiment.ideal
    breaking = 1 - np.cos([0.6, 1.0])
    assert ideal.compliance.value > 0.99 and "The ansatz breaks the symmetry" in comparison.verdict
    np.testing.assert_allclose(ideal.step_breaking.value, breaking)
    size_free = so.ideal(experiment.trajectory, so.U1(12), so.Scoring(compliance="size-free"))
    assert size_free.compliance.value == pytest.approx(np.exp(-3 * breaking.mean()))
    assert size_free.psi.value == ideal.psi_size_free.value < 0.4 * ideal.psi.value
    for result in (comparison, ideal):
        titles = [line.strip().split("  ")[0] for line in repr(result).splitlines()]
        assert titles[titles.index("Ψ_G") + 1] == "Ψ_G, size-free"


def test_a_symmetric_ansatz_has_no_rows_on_its_defect():
    text = repr(so.Experiment(*TRAJECTORIES["U(1)"], seed=1).run(AerSimulator()).compare())
    assert not any(title in text for title in ("Defect Δ", "Relative defect", "Compliance", "size-free"))


def test_a_size_free_scoring_is_stored_and_a_misspelt_one_refused(tmp_path):
    scoring = so.Scoring(compliance="size-free")
    so.Experiment(*TRAJECTORIES["U(1) breaking"], seed=1, scoring=scoring).run(AerSimulator(), tmp_path)
    index = so.open_run(tmp_path).index()
    assert index.compliance.value == pytest.approx(np.exp(-3 * index.ideal.breaking.value))
    with pytest.raises(so.InputError, match="size-free"):
        so.Scoring(compliance="sizefree")


def test_leakage_is_also_given_before_mitigation():
    experiment = so.Experiment(*TRAJECTORIES["U(1)"], shots=20_000, seed=1)
    index = experiment.run(so.Noise(readout=0.02).backend(4)).index()
    assert near(index.leakage, 0)
    # One flip leaves the sector; two can cancel, which the tolerance covers.
    assert index.raw_leakage.value == pytest.approx(1 - 0.98**4, abs=0.012)
    assert replace(experiment, probes=False).run(AerSimulator()).index().psi_device is None


@cache
def depolarising(strength):
    return depolarizing_error(strength, 1).to_quantumchannel()


def depolarised(state, strength):
    for qubit in range(4):
        state = DensityMatrix(state).evolve(depolarising(strength), [qubit])
    return state.data


def dense_psi_device(case, strength):
    """Depolarising treats all the states of a sector alike, so its projector stands for the probes."""
    symmetry, states = case.symmetry, state_vectors(case.trajectory().segments)
    ideal = so.index_of_states(states, symmetry)
    noisy = so.index_of_states([depolarised(state, strength) for state in states], symmetry)
    loss = so.Scoring().weights @ [
        abs(getattr(noisy, name).value - getattr(ideal, name).value) for name in TERMS
    ]
    bras = [symmetry.basis.matrix()[rows].toarray() for rows, _, _ in symmetry.sector_rows()]
    mixtures = [own.conj().T @ own / len(own) for own in bras]
    stay, dead = (
        so.index_of_states([depolarised(own, p) for own in mixtures], symmetry)
        .populations.value.diagonal()
        .mean()
        for p in (strength, 1)
    )
    return max(ideal.psi.value - loss, 0) * np.exp(-3 * (1 - stay) / (1 - dead))


# Computed with dense matrices: (strength, Ψ_G) for depolarising noise on each qubit at the end.
@pytest.mark.parametrize(
    ("case", "strength", "psi"),
    [
        (U1_ORGANISED, 0.01, 0.381),
        (U1_ORGANISED, 0.05, 0.398),
        (U1_ORGANISED, 0.1, 0.415),
        (U1_ORGANISED, 0.3, 0.466),
        (U1_ORGANISED, 1, 0.525),
        (SU2_ORGANISED, 0.01, 0.215),
        (SU2_ORGANISED, 0.05, 0.303),
        (SU2_ORGANISED, 0.1, 0.365),
        (SU2_ORGANISED, 0.3, 0.474),
        (SU2_ORGANISED, 1, 0.520),
    ],
)
def test_depolarised_paper_cases_give_the_reference_values(case, strength, psi):
    # Depolarising commutes with the change of basis, so an error on the measurement is the same channel.
    noise = NoiseModel()
    noise.add_all_qubit_quantum_error(depolarizing_error(strength, 1), "measure")
    experiment = so.Experiment(case.trajectory(), case.symmetry, shots=8000, seed=1, calibration=False)
    index, psi_device = (
        experiment.run(AerSimulator(noise_model=noise)).index(),
        dense_psi_device(case, strength),
    )
    assert near(index.psi, psi) and abs(index.psi.value - psi) < 0.02
    assert near(index.psi_device, psi_device) and abs(index.psi_device.value - psi_device) < 0.015


def test_a_summary_leads_with_at_most_four_numbers_and_one_step_has_no_metastability():
    trajectory = so.Trajectory(so.ansatzes.ry_encoder(2), [0.6, 1.0])
    run = so.Experiment(trajectory, so.U1(2), seed=1).run(so.Noise(readout=0.02).backend(2))
    leading, rest = (re.findall(r"^(\S.*?)  ", part, re.M) for part in repr(run).split("\n\n")[1:3])
    assert leading == ["Ψ_device", "Ψ_G", "Ψ_G, size-free", "Breaking"]
    assert "Fidelity" in rest and "Metastability M" not in rest
