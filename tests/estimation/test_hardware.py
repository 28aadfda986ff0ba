"""Default mitigation on a device with the faults of real chips, which applies them itself."""

from dataclasses import replace

import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter
from qiskit.quantum_info import SparsePauliOp, Statevector
from scipy.stats import binom, entropy

import qiskit_symorg as so
from benchmarks._charges import dipole, walls
from qiskit_symorg.core.plan import PAULI_AXES, Plan, Task
from qiskit_symorg.estimation.estimate import sector_statistics
from qiskit_symorg.estimation.readout import Readout, calibration_task
from qiskit_symorg.index import components
from qiskit_symorg.learning.measurement import Measurement
from tests.estimation.coverage import fewest_covered
from tests.reference.chains import bell_pairs, neel, tilted
from tests.reference.hardware import Hardware

READOUT = (0.01, 0.02)


def runs(trajectory, hardware, seeds, symmetry=None, **options):
    symmetry = symmetry or so.U1(trajectory.segments[0].num_qubits)
    experiment = so.Experiment(trajectory, symmetry, **{"probes": False} | options)
    return (own.run(hardware.device()) for own in experiment._with_seeds(range(seeds)))


def counted(trajectory, hardware, seeds, symmetry=None, **options):
    """The indices of the shots alone, which spares the ideal."""
    found = runs(trajectory, hardware, seeds, symmetry, protocol="populations", **options)
    return [so.estimate(run.data, run.symmetry) for run in found]


def assert_covered(indices, name, truth):
    assert sum(getattr(index, name).covers(truth) for index in indices) >= fewest_covered(len(indices)), name


def assert_rare(p_values):
    assert sum(p <= 0.05 for p in p_values) <= len(p_values) - fewest_covered(len(p_values))


def checks(indices, name):
    return [index.statistics.checks[name] for index in indices]


def bias_in_errors(samples, truth):
    """The largest error of the mean of `Sampled` estimates, in its own standard errors."""
    stderr = np.sqrt(np.mean([each.variance for each in samples], axis=0) / len(samples))
    return np.max(np.abs(np.mean([each.value for each in samples], axis=0) - truth) / (stderr + 1e-4))


def unbiased(index):
    return index.statistics.unbiased.mean()


@pytest.mark.parametrize("groups", [None, [(q, q + 25) for q in range(25)] * 2], ids=["neighbours", "far"])
def test_qubits_that_are_misread_together_do_not_hide_leakage(groups):
    hardware = Hardware((0.005, 0.01), pairs=0.002, groups=groups, flips=0.002)
    indices = counted(neel(50), hardware, 20)
    truth = np.convolve(binom.pmf(range(26), 25, 0.002), binom.pmf(range(26), 25, 0.998))
    assert 1 - truth[25] == pytest.approx(0.093, abs=0.001)
    assert bias_in_errors([unbiased(index)[23:28,] for index in indices], truth[23:28]) < 3.5
    assert np.mean([unbiased(index).stderr[25] for index in indices]) < 0.035
    assert_covered(indices, "sector_entropy", entropy(truth) / np.log(51))
    assert all(index.sector_entropy.low > 0 for index in indices)
    assert max(checks(indices, "correlated readout")) < 0.001


def test_probes_find_the_leakage_that_pairs_would_hide():
    hardware = Hardware((0.005, 0.01), pairs=0.002, flips=0.002)
    for run in runs(neel(50), hardware, 3, probes=True, shots=12_000):
        comparison = run.compare()
        ones, moved = np.array(comparison.device.probed_sectors)[:, None], np.arange(4)
        stay = np.sum(binom.pmf(moved, ones, 0.002) * binom.pmf(moved, 50 - ones, 0.002), axis=1)
        assert 1 - stay.mean() == pytest.approx(0.094, abs=0.001)
        assert comparison.device.leakage.covers(1 - stay.mean()) and comparison.device.leakage.low > 0.023
        assert comparison.finds_difference and "correlated readout" in comparison.findings


def test_the_verdict_finds_no_difference_in_even_charges():
    found = [run.compare() for run in runs(bell_pairs(60), Hardware(0.025), 3, probes=True)]
    assert not any(comparison.finds_difference for comparison in found)


def test_larger_groups_than_pairs_get_a_note_where_they_are_not_corrected():
    fours = [range(q, q + 4) for q in range(0, 20, 4)]
    for groups in (fours, None):
        (index,) = counted(neel(20), Hardware(READOUT, pairs=0.005, groups=groups), 1)
        assert any("three or more" in note for note in index.notes) == bool(groups)


def test_readout_that_depends_on_neighbours_adds_no_entropy():
    indices = counted(neel(50), Hardware(READOUT, crosstalk=0.003), 20)
    assert_covered(indices, "sector_entropy", 0)
    assert np.mean([index.sector_entropy.value for index in indices]) < 0.02


@pytest.mark.parametrize(
    "symmetry",
    [walls(16), dipole(16), so.Parity(16), so.U1(16, range(8)) * so.U1(16, range(8, 16))],
    ids=repr,
)
def test_pairs_are_undone_for_any_charge(symmetry):
    trajectory = so.Trajectory(
        QuantumCircuit(16), encoder=so.ansatzes.ry_encoder(16), inputs=[np.arange(16) // 3 * np.pi]
    )
    (index,) = counted(trajectory, Hardware(READOUT, pairs=0.01), 1, symmetry, shots=100_000)
    stay = unbiased(index)[so.ideal(trajectory, symmetry).populations.value.argmax(),]
    assert abs(stay.value - 1) < 3 * stay.stderr < 0.06


@pytest.mark.parametrize("protocol", ["pauli", "shadows", "two-copy"])
def test_tomography_and_two_copies_undo_correlated_readout(protocol):
    groups = None if protocol == "two-copy" else [(0, 2), (0, 1, 2)]
    trajectory, hardware = tilted(3, steps=2, block=3), Hardware(READOUT, pairs=0.03, groups=groups)
    found = [
        run.index().statistics for run in runs(trajectory, hardware, 12, protocol=protocol, shots=20_000)
    ]
    populations = so.ideal(trajectory, so.U1(3)).populations.value
    assert bias_in_errors([each.populations for each in found], populations) < 4
    assert bias_in_errors([each.blocks for each in found], populations[:, None] * populations[..., None]) < 4


def test_the_fidelity_is_unbiased():
    trajectory, hardware = tilted(3, steps=1, block=3), Hardware(READOUT, pairs=0.02, flips=0.05)
    (segment,) = trajectory.segments
    state = Statevector(segment.encoder.assign_parameters(segment.inputs[0]))
    state = state.evolve(segment.ansatz.assign_parameters(segment.weights[0]))
    strings = [f"{pattern:03b}".replace("0", "I").replace("1", "X") for pattern in range(8)]
    truth = sum(
        0.05 ** s.count("X") * 0.95 ** s.count("I") * abs(state.expectation_value(SparsePauliOp(s))) ** 2
        for s in strings
    )
    found = runs(trajectory, hardware, 20, protocol="pauli")
    fidelities = [sector_statistics(run.data, so.U1(3), True, states=[state.data]).fidelity for run in found]
    assert truth < 0.9 and bias_in_errors(fidelities, truth) < 3


def test_an_observable_is_corrected_by_the_factors_of_its_own_strings():
    circuit = QuantumCircuit(3)
    circuit.h(0)
    circuit.cx(0, [1, 2])
    measurement = Measurement([SparsePauliOp(["XXX", "ZZI", "YYX"], [1, 2, -4])])
    task = Task(
        "model",
        circuit,
        np.zeros((1, 0)),
        40_000,
        axes=PAULI_AXES,
        bases=measurement.bases[None],
        twirl_readout=True,
    )
    results = Hardware(READOUT, pairs=0.03).answer(Plan((task, calibration_task(3, 40_000))), 0)
    found = measurement.read([results["model"]], Readout.from_results(results))
    spread = found.resampled(400, np.random.default_rng(0)).std()
    assert abs(found.means[0, 0] - 7) < 3 * spread < 0.15


@pytest.mark.parametrize("n", [60, 100])
def test_even_charges_are_not_taken_for_a_smooth_distribution(n):
    indices = counted(bell_pairs(n), Hardware(0.025), 6)
    ideal = np.zeros((4, n + 1))
    ideal[:, ::2] = binom.pmf(range(n // 2 + 1), n // 2, 0.5)
    truth = entropy(ideal[0]) / np.log(n + 1)
    assert n == 100 or truth == pytest.approx(0.590, abs=0.001)
    assert all(index.sector_entropy.covers(truth) for index in indices)
    assert np.mean([(index.populations.covers(ideal) * ideal).sum() / 4 for index in indices]) > 0.95
    both = [map(components.sector_entropy, index.statistics.through_readout(ideal)) for index in indices]
    measured = [(device.estimate(), exact.value) for device, exact in both]
    assert sum(device.covers(exact) for device, exact in measured) >= fewest_covered(6)
    assert max(device.high - device.low for device, _ in measured) < 0.03


@pytest.mark.parametrize(
    ("n", "readout"), [(4, [0.02, 0.5, 0.02, 0.02]), (20, [0.5] + [0.02] * 19), (120, 0.3)]
)
def test_hopeless_readout_gives_intervals_that_still_hold(n, readout):
    trajectory, hardware = tilted(n, steps=2), Hardware(np.reshape(readout, (-1, 1)))
    (run,) = runs(trajectory, hardware, 1, protocol="pauli" if n == 4 else "populations")
    index = run.index()
    assert index.psi_bounds[0] <= index.ideal.psi_bounds[0] <= index.psi_bounds[1]
    for name in ("sector_entropy", "metastability"):
        assert getattr(index, name).covers(getattr(index.ideal, name).value), name
    truth = index.ideal.populations.value
    assert np.sum(index.populations.covers(truth) * truth) / len(truth) > 0.95
    assert index.fidelity is None


def test_the_ideal_passed_through_the_readout_shows_a_real_difference():
    (index,) = counted(neel(100), Hardware(0.025, flips=0.005), 1)
    device, exact = map(components.sector_entropy, index.statistics.through_readout(np.eye(101)[[50] * 4]))
    assert device.estimate().low > exact.value


def test_pulses_that_are_too_long_change_neither_psi_nor_coherence():
    hardware = Hardware(READOUT, overrotation=0.05)
    indices = [run.index() for run in runs(tilted(4, block=4), hardware, 30)]
    assert_covered(indices, "psi", indices[0].ideal.psi.value)
    assert_rare([run.index().coherence_p_value for run in runs(neel(4, block=4), hardware, 30)])


def test_a_burst_of_readout_error_is_corrected_and_reported():
    trajectory = tilted(20)
    indices, ideal = counted(trajectory, Hardware((0.02, 0.04), burst=2), 40), so.ideal(trajectory, so.U1(20))
    for name in ("sector_entropy", "metastability"):
        assert_covered(indices, name, getattr(ideal, name).value)
    assert bias_in_errors([unbiased(index) for index in indices], ideal.populations.value.mean(axis=0)) < 3.5
    assert np.median(checks(indices, "readout drift")) < 0.05
    assert_rare(checks(indices, "correlated readout"))


def test_a_state_that_drifts_widens_the_intervals_and_is_reported():
    steady, worse = (
        next(runs(neel(6), Hardware(READOUT, flips=p), 1, protocol="populations")).data for p in (0, 0.05)
    )
    halves = [
        np.r_[a.packed[:2000], b.packed[2000:]] for a, b in zip(steady.direct, worse.direct, strict=True)
    ]

    def index(order):
        steps = tuple(replace(steady.direct[0], packed=packed[order]) for packed in halves)
        return so.estimate(replace(steady, direct=steps), so.U1(6))

    drifting, mixed = index(slice(None)), index(np.random.default_rng(0).permutation(4000))
    assert drifting.statistics.checks["drift"] < 0.001 < mixed.statistics.checks["drift"]
    assert drifting.sector_entropy.stderr > 2 * mixed.sector_entropy.stderr


def test_a_steady_device_passes_its_own_checks():
    indices = [run.index() for run in runs(tilted(4), Hardware(READOUT), 60, protocol="two-copy", shots=1000)]
    assert set(indices[0].statistics.checks) == {
        "correlated readout",
        "readout drift",
        "drift",
        "unequal copies",
    }
    for name in indices[0].statistics.checks:
        assert_rare(checks(indices, name))


def test_the_result_is_the_same_whichever_copy_is_the_worse():
    errors = np.repeat([0.003, 0.06], 4)
    options = {"protocol": "two-copy", "probes": True, "shots": 20_000}
    first, second = (
        next(runs(tilted(4), Hardware(READOUT, depolarising=own), 1, **options)).index()
        for own in (errors, errors[::-1])
    )
    for name in ("psi_device", "psi", "sector_entropy", "leakage"):
        one, other = getattr(first, name), getattr(second, name)
        assert abs(one.value - other.value) < 2 * np.hypot(one.stderr, other.stderr), name
    assert first.psi_device.high < first.ideal.psi.value
    assert max(checks([first, second], "unequal copies")) < 0.001


def test_copies_that_differ_only_in_their_readout_are_equal():
    hardware = Hardware(np.repeat([[0.005, 0.005], [0.03, 0.06]], 4, axis=0))
    indices = [run.index() for run in runs(tilted(4), hardware, 20, protocol="two-copy")]
    assert_rare(checks(indices, "unequal copies"))
    assert_covered(indices, "psi", indices[0].ideal.psi.value)


def test_an_echo_is_not_moved_by_the_readout():
    circuit = QuantumCircuit(3)
    for qubit in range(2):
        circuit.rxx(Parameter(f"w{qubit}"), qubit, qubit + 1)
    circuit.ry(0.6, range(3))
    echo = so.Echo(so.Trajectory(circuit, [[0.4, 0.9]]), "IIX", shots=20_000, seed=0)
    hardware = Hardware((0.01, 0.08), pairs=0.01, crosstalk=0.02, overrotation=0.05, burst=2)
    clean, noisy = (echo.run(each.device()) for each in (Hardware(), hardware))
    assert noisy.reference().covers(1).all() and noisy.otoc().covers(clean.otoc().value).all()
