"""The device's `breaking`, and the probes behind it and the transitions."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter
from qiskit.circuit.library import PermutationGate
from qiskit.quantum_info import Operator
from qiskit_aer import AerSimulator
from qiskit_aer.noise import NoiseModel, amplitude_damping_error, depolarizing_error, pauli_error
from scipy.stats import binom

import qiskit_symorg as so
from qiskit_symorg.core.plan import Shots
from qiskit_symorg.protocols.probe_results import measured_breaking, probe_statistics
from tests.estimation.coverage import fewest_covered
from tests.experiments.trajectories import near, random_trajectory
from tests.reference.chains import neel
from tests.reference.channels import (
    finite_breaking,
    generator_breaking,
    kraus_operators,
    noisy_idling,
    with_idle_gates,
)
from tests.reference.hardware import Hardware

DAMPING, DEPHASING = amplitude_damping_error(0.15), pauli_error([("Z", 0.05), ("I", 0.95)])


def rotations(n, angles, gate="rx"):
    circuit = QuantumCircuit(n)
    getattr(circuit, gate)(Parameter("angle"), range(n))
    return so.Trajectory(circuit, np.reshape(angles, (-1, 1)))


def outcomes(experiment, hardware, seeds):
    """The shots of each seed, which spares the analysis of the trajectory's own."""
    for own in experiment._with_seeds(range(seeds)):
        yield own.run(hardware.device())._outcome


def breakings(experiment, hardware, seeds):
    found = outcomes(experiment, hardware, seeds)
    return [measured_breaking(outcome, experiment.symmetry, mitigate=True)[0] for outcome in found]


def assert_unbiased_and_covered(estimates, truth):
    values = np.array([own.value for own in estimates])
    assert np.all(abs(values.mean(axis=0) - truth) < 3.5 * values.std(axis=0, ddof=1) / np.sqrt(len(values)))
    assert np.mean([own.covers(truth) for own in estimates], axis=0).min() * len(values) >= fewest_covered(
        len(values), np.size(truth)
    )


@pytest.mark.parametrize(
    ("symmetry", "error"),
    [
        (so.U1(6), DAMPING),
        (so.U1(3, qubits=[0, 2]), DAMPING),
        (so.SU2(5), DEPHASING),
        (so.SU2(3), DAMPING),
        (so.Parity(4), DAMPING),
        (so.SpinFlip(3), DEPHASING),
        (so.Symmetry.from_generators([{"IZZ": 1, "ZZI": 2, "IIZ": 0.5}]), DAMPING),
        (so.Symmetry.from_generators([{"IIX": 1, "IIY": -1, "IZI": 2, "YII": 1}]), DAMPING),
    ],
    ids=lambda value: repr(value)[:20] if isinstance(value, so.Symmetry) else "",
)
def test_the_devices_breaking_matches_dense_kraus_operators(symmetry, error):
    ansatz = so.ansatzes.heisenberg(symmetry.num_qubits, 1, breaking=True)
    weights = np.outer([0.1, 0.5], np.random.default_rng(0).uniform(-1, 1, ansatz.num_parameters))
    trajectory = so.Trajectory(with_idle_gates(ansatz), weights)
    index = so.Experiment(trajectory, symmetry, shots=100_000, seed=2).run(noisy_idling(error)).index()
    channels = [kraus_operators(ansatz.assign_parameters(row), error) for row in weights]
    dense = np.array(
        [[generator_breaking(own, T.to_matrix())[0] for T in symmetry.generators] for own in channels]
    ).mean(axis=1)
    assert near(index.step_breaking, dense) and near(index.breaking, dense.mean())
    assert not near(index.breaking, index.ideal.breaking.value)


@pytest.mark.parametrize("group", [so.Reflection, so.Translation])
def test_that_of_an_abelian_finite_group_does_too(group):
    ansatz, error = QuantumCircuit(3), amplitude_damping_error(0.4)
    ansatz.ry(0.5, 0)
    trajectory = so.Trajectory.from_circuits([with_idle_gates(ansatz)])
    index = so.Experiment(trajectory, group(3), shots=200_000, seed=1).run(noisy_idling(error)).index()
    orders = [[0, 1, 2], [2, 1, 0]] if group is so.Reflection else [np.roll(range(3), k) for k in range(3)]
    elements = [Operator(PermutationGate(order)).data for order in orders]
    assert near(index.breaking, finite_breaking(kraus_operators(ansatz, error), elements))
    assert not near(index.breaking, index.ideal.breaking.value)
    assert index.charge_drift is None


@pytest.mark.parametrize("group", [so.U1, so.SU2])
def test_relaxation_shows_as_charge_drift(group):
    trajectory = so.Trajectory.from_circuits([with_idle_gates(QuantumCircuit(4))] * 2)
    comparison = so.Experiment(trajectory, group(4), seed=1).run(noisy_idling(DAMPING)).compare()
    assert near(comparison.device.charge_drift, -0.15 / 2)
    assert comparison.ideal.charge_drift.value == 0
    assert "relaxation" in comparison.verdict and "Charge drift" in repr(comparison)


def test_a_product_takes_the_mean_of_its_factors():
    experiment = so.Experiment(
        rotations(4, [0.5]), so.U1(4, qubits=[0, 1]) * so.Parity(4), shots=40_000, seed=1
    )
    index = experiment.run(AerSimulator()).index()
    assert near(index.breaking, (2 - np.cos(0.5) - np.cos(0.5) ** 4) / 2)


@pytest.mark.parametrize(
    ("symmetry", "reason"),
    [(so.Permutation(3), "for this group"), (so.Parity(60), "erases")],
    ids=["S3", "parity"],
)
def test_where_it_cannot_be_measured_a_note_says_why(symmetry, reason):
    experiment = so.Experiment(rotations(symmetry.num_qubits, [0.3], "rz"), symmetry, seed=1)
    index = experiment.run(Hardware(readout=(0.04, 0.04)).device()).index()
    assert index.breaking is None and any(reason in note for note in index.notes)


@pytest.mark.parametrize(("group", "most"), [(so.U1, 0.0025), (so.SU2, 0.004)])
def test_a_hundred_qubits_with_correlated_readout_give_a_small_error(group, most):
    experiment = so.Experiment(rotations(100, np.zeros(10), "rz"), group(100), seed=1)
    (found,) = breakings(experiment, Hardware(readout=(0.01, 0.02), pairs=0.005), 1)
    assert found.mean.stderr <= most and near(found.mean, 0)


def test_flips_give_twice_their_chance_through_correlated_readout_and_a_burst():
    hardware = Hardware(readout=(0.02, 0.05), pairs=0.01, crosstalk=0.003, burst=2, flips=0.01)
    found = breakings(so.Experiment(neel(16, steps=2), so.U1(16), shots=8000), hardware, 30)
    assert_unbiased_and_covered([own.mean for own in found], 0.02)
    assert_unbiased_and_covered([own.steps for own in found], np.full(2, 0.02))


def test_a_mean_change_that_differs_between_steps_is_no_breaking():
    """Each step resets all its qubits to one value, so Δ = constant − t_in, and B = ½."""
    ones = with_idle_gates(QuantumCircuit(8))
    ones.x(range(8))
    trajectory = so.Trajectory.from_circuits([with_idle_gates(QuantumCircuit(8)), ones])
    experiment = so.Experiment(trajectory, so.U1(8), protocol="populations", seed=1)
    index = experiment.run(noisy_idling(amplitude_damping_error(1))).index()
    np.testing.assert_allclose(index.step_breaking.value, 0.5)


def test_a_qubit_that_cannot_be_read_widens_the_interval_and_adds_no_breaking():
    errors = np.full((30, 2), 0.01)
    errors[3] = 0.5
    experiment = so.Experiment(rotations(30, np.zeros(4), "rz"), so.U1(30), protocol="populations", seed=1)
    index = experiment.run(Hardware(readout=errors).device()).index()
    assert abs(index.breaking.value) < 3 * index.breaking.stderr and index.breaking.high > 1 / 30
    assert any("too badly to count" in note for note in index.notes)


def test_intervals_hold_the_mean_over_the_draw_of_probes():
    # Where the ones sit decides how much a probe leaks, since only two qubits turn.
    ansatz = QuantumCircuit(4)
    ansatz.cry(2.0, 0, 1)
    experiment = so.Experiment(so.Trajectory.from_circuits([ansatz] * 2), so.U1(4), protocol="populations")
    indices = [own.run(Hardware().device()).index() for own in experiment._with_seeds(range(40))]
    # A probe of charge k has its control qubit excited with chance k/4.
    assert_unbiased_and_covered([own.leakage for own in indices], np.sin(1) ** 2 / 2)
    assert_unbiased_and_covered([own.transitions[2, 2] for own in indices], 1 - np.sin(1) ** 2 / 2)
    assert_unbiased_and_covered([own.breaking for own in indices], np.sin(1) ** 2 / 4)
    # Each probe is compared with its own ideal, so the draw does not blur the device defect.
    assert np.median([own.device_defect.high for own in indices]) < 0.15


def test_sectors_are_not_confused_with_depth():
    layer = so.ansatzes.xy(6, 1)
    layer.assign_parameters(np.full(layer.num_parameters, 0.8), inplace=True)
    quench = so.Trajectory.from_circuits([layer.repeat(depth).decompose() for depth in range(1, 8)])
    model = NoiseModel(["rz", "sx", "x", "cz"])
    model.add_all_qubit_quantum_error(depolarizing_error(0.005, 2), "cz")
    run = so.Experiment(quench, so.U1(6), protocol="populations", shots=20_000, seed=1).run(
        AerSimulator(noise_model=model)
    )
    stay = run.index().transitions.value.diagonal()
    # Flipping every qubit swaps the charges k and 6 − k, and changes neither the gates nor the noise.
    shots = 0.075 * 20_000
    np.testing.assert_allclose(stay, stay[::-1], atol=4 * np.sqrt(2 * 0.25 * 0.75 / shots))
    assert stay.max() < 0.95


@pytest.mark.parametrize(
    ("symmetry", "steps"), [(so.U1(3), 1), (so.SU2(4), 7), (so.U1(40), 45), (so.Reflection(3), 3)]
)
@pytest.mark.parametrize("shots", [500, 4000])
def test_every_sector_meets_every_step_equally_within_a_quarter_of_the_shots(symmetry, steps, shots):
    trajectory = rotations(symmetry.num_qubits, np.linspace(0, 1, steps), "rz")
    plan, design = so.Experiment(trajectory, symmetry, shots=shots)._plan(AerSimulator(), 1)
    meetings = Counter(zip(design.rows["probe sectors"], design.rows["probes steps"], strict=True))
    assert (
        len(meetings) == len(set(design.rows["probe sectors"])) * steps and len(set(meetings.values())) == 1
    )
    extras = [task for task in plan.tasks if task.name.startswith(("probes", "breaking", "readout"))]
    assert sum(task.executions for task in extras) <= shots * steps / 4


def test_a_wide_breaking_ansatz_gets_few_sector_probes_since_each_needs_an_ideal():
    def probes(gate):
        experiment = so.Experiment(rotations(30, np.linspace(0.1, 1, 10), gate), so.U1(30))
        return len(experiment._plan(AerSimulator(), 1)[1].rows["probe sectors"])

    assert probes("rx") <= 64 < probes("rz")


def test_half_a_run_gives_the_same_within_wider_intervals():
    experiment = so.Experiment(neel(6), so.U1(6), protocol="populations", shots=20_000)
    (whole,) = outcomes(experiment, Hardware(flips=0.02), 1)

    def first_rows(shots, share):
        counts = shots.counts * (np.arange(len(shots.counts)) < share * len(shots.counts))[:, None]
        return Shots(counts, shots.packed[: counts.sum()], shots.num_bits)

    def cut(share):
        probes = [name for name in whole.results if name.startswith(("probes", "breaking"))]
        return replace(
            whole, results=whole.results | {name: first_rows(whole.results[name], share) for name in probes}
        )

    assert near(measured_breaking(cut(0.45), so.U1(6), True)[0].mean, 0.04)
    probes = probe_statistics(cut(0.45), experiment.defect, True)
    # A probe stays if as many of its ones flip as of its zeros.
    flips = np.arange(4)
    stay = np.mean([binom.pmf(flips, k, 0.02) @ binom.pmf(flips, 6 - k, 0.02) for k in range(7)])
    assert near(probes.leakage(probes.measured).estimate(), 1 - stay)
    assert measured_breaking(cut(0.05), so.U1(6), True)[0] is None
    assert probe_statistics(cut(0.1), experiment.defect, True) is None


def test_two_copies_probe_both():
    experiment = so.Experiment(
        random_trajectory(so.ansatzes.xy(3, 1), 3), so.U1(3), protocol="two-copy", shots=20_000
    )
    (found,) = breakings(experiment, Hardware(readout=(0.01, 0.03), flips=0.02), 1)
    assert near(found.mean, 0.04) and not near(found.mean, 0)


def test_a_released_run_keeps_its_device_defect_with_a_note_on_its_probes():
    index = so.open_run(Path(__file__).parents[1] / "released" / "run-version-1").index()
    assert index.device_defect and index.psi_device and index.breaking is None
    assert any("probes are those of version 0.1.0" in note for note in index.notes)
