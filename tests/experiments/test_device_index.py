"""Probes, Ψ_device and the verdict."""

from dataclasses import replace

import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit_aer import AerSimulator
from qiskit_aer.noise import NoiseModel, depolarizing_error

import qiskit_symorg as so
from analysis._cases import SU2_ORGANISED, U1_ORGANISED
from tests.experiments.trajectories import excited, near, random_trajectory

TRAJECTORIES = {
    "U(1)": (random_trajectory(so.ansatzes.xy(4, 1), 5), so.U1(4)),
    "SU(2)": (random_trajectory(so.ansatzes.heisenberg(4, 1), 5), so.SU2(4)),
    "U(1) breaking": (random_trajectory(so.ansatzes.xy(4, 1, breaking=True), 5), so.U1(4)),
    "SU(2) breaking": (random_trajectory(so.ansatzes.heisenberg(4, 1, breaking=True), 5), so.SU2(4)),
}


@pytest.mark.parametrize("case", TRAJECTORIES)
def test_without_noise_psi_device_is_the_ideal(case):
    comparison = so.Experiment(*TRAJECTORIES[case], shots=20_000, seed=2).run(AerSimulator()).compare()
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


def test_leakage_is_also_given_before_mitigation():
    experiment = so.Experiment(*TRAJECTORIES["U(1)"], shots=20_000, seed=1)
    index = experiment.run(so.Noise(readout=0.02).backend(4)).index()
    assert near(index.leakage, 0)
    # One flip leaves the sector; two can cancel, which the tolerance covers.
    assert index.raw_leakage.value == pytest.approx(1 - 0.98**4, abs=0.012)
    assert replace(experiment, probes=False).run(AerSimulator()).index().psi_device is None


# Computed with dense matrices: (strength, Ψ_G, Ψ_device) for depolarising noise on each qubit at the end.
@pytest.mark.parametrize(
    ("case", "strength", "psi", "psi_device"),
    [
        (U1_ORGANISED, 0.01, 0.381, 0.350),
        (U1_ORGANISED, 0.05, 0.398, 0.264),
        (U1_ORGANISED, 0.1, 0.415, 0.191),
        (U1_ORGANISED, 0.3, 0.466, 0.071),
        (U1_ORGANISED, 1, 0.525, 0.019),
        (SU2_ORGANISED, 0.01, 0.215, 0.164),
        (SU2_ORGANISED, 0.05, 0.303, 0.117),
        (SU2_ORGANISED, 0.1, 0.365, 0.081),
        (SU2_ORGANISED, 0.3, 0.474, 0.027),
        (SU2_ORGANISED, 1, 0.520, 0.009),
    ],
)
def test_depolarised_paper_cases_give_the_reference_values(case, strength, psi, psi_device):
    # Depolarising commutes with the change of basis, so an error on the measurement is the same channel.
    noise = NoiseModel()
    noise.add_all_qubit_quantum_error(depolarizing_error(strength, 1), "measure")
    experiment = so.Experiment(case.trajectory(), case.symmetry, shots=8000, seed=1, calibration=False)
    index = experiment.run(AerSimulator(noise_model=noise)).index()
    assert near(index.psi, psi) and abs(index.psi.value - psi) < 0.02
    assert near(index.psi_device, psi_device) and abs(index.psi_device.value - psi_device) < 0.015
