import json
from dataclasses import replace

import numpy as np
import pytest
from qiskit import QuantumCircuit, transpile
from qiskit.quantum_info import Statevector

import qiskit_symorg as so
from tests.reference.subsystems import purities, quench, reduced_matrix

AER = so.load_backend("aer")
FIELDS = ("purity", "sector_purities", "entanglement_asymmetry")


def states_of(trajectory):
    return [Statevector(own.encoder.compose(own.ansatz)) for own in trajectory.segments]


def uneven(num_qubits, steps=3, seed=0):
    """No two qubits are alike, so that a mix-up shows."""
    rng, ansatz = np.random.default_rng(seed), so.ansatzes.xy(num_qubits, 1)
    weights, inputs = rng.uniform(0, 2, (steps, ansatz.num_parameters)), rng.uniform(0, np.pi, num_qubits)
    return so.Trajectory(ansatz, weights, encoder=so.ansatzes.ry_encoder(num_qubits), inputs=inputs)


def agrees(measured, exact, errors=4.5):
    return np.all(np.abs(measured.value - exact.value) <= errors * measured.stderr + 1e-9)


@pytest.mark.parametrize("qubits", [[3, 4, 5], [7, 0, 2], [8]])
def test_the_ideal_is_that_of_the_partial_trace(qubits):
    trajectory = quench(9, range(4), 0.7, zz=0.3)
    matrices = [reduced_matrix(state, qubits) for state in states_of(trajectory)]
    index = so.ideal(trajectory, so.U1(9), subsystem=qubits)
    for name, expected in zip(FIELDS, zip(*map(purities, matrices), strict=True), strict=True):
        assert getattr(index, name).value == pytest.approx(np.array(expected), abs=1e-9)
    assert index.psi.value == pytest.approx(
        so.index_of_states(matrices, so.U1(len(qubits))).psi.value, abs=1e-9
    )


def test_whole_pure_states_have_the_fields_too():
    trajectory = quench(4, [0, 2], 0.9)
    expected = [purities(state.to_operator().data) for state in states_of(trajectory)]
    index = so.ideal(trajectory, so.U1(4))
    for name, values in zip(FIELDS, zip(*expected, strict=True), strict=True):
        assert getattr(index, name).value == pytest.approx(np.array(values), abs=1e-9)
    assert so.ideal(trajectory, so.SU2(4)).entanglement_asymmetry is None


def test_an_empty_sector_has_no_purity():
    trajectory = quench(6, [1], 0.0)
    experiment = so.Experiment(trajectory, so.U1(6), subsystem=[2, 3], seed=1)
    for index in (experiment.ideal, experiment.run(AER).index()):
        assert np.isnan(index.sector_purities.value).tolist() == [[False, True, True]]


def test_a_subsystem_is_read_and_calibrated_on_its_own_qubits():
    """The other qubits read out perfectly, so their calibration would correct nothing."""
    errors = np.zeros((12, 2))
    errors[[9, 4]] = [[0.05, 0.15], [0.2, 0.1]]
    experiment = so.Experiment(uneven(12), so.U1(12), subsystem=[9, 4], shots=40_000, seed=2)
    run = experiment.run(so.Noise(readout=errors.tolist()).backend(12))
    assert run.data.calibration[0].mean(axis=0) == pytest.approx([0.1, 0.15], abs=0.012)
    for name in ("populations", "purity", "entanglement_asymmetry"):
        assert agrees(getattr(run.index(), name), getattr(experiment.ideal, name))
    assert not agrees(run.index(mitigate=False).purity, experiment.ideal.purity)


def test_a_transpiled_circuit_keeps_its_logical_qubits():
    backend, circuit = so.load_backend("fake_torino"), QuantumCircuit(4)
    circuit.ry(2.6, 3)
    for other in (0, 1, 2, 0):
        circuit.cx(3, other) if other < 2 else circuit.cx(0, 1)
    circuit.cz(0, 2)
    routed = so.Trajectory(transpile(circuit, backend, initial_layout=[0, 1, 2, 4], seed_transpiler=1))
    # The noise of these qubits takes 0.045, and the standard error is 0.004.
    index = so.Experiment(routed, so.U1(4), subsystem=[3], shots=160_000, seed=1).run(backend).index()
    assert index.populations.value[0, 1] == pytest.approx(np.sin(1.3) ** 2, abs=0.06)


def test_charge_that_leaves_a_subsystem_is_not_shown_as_breaking():
    run = so.Experiment(quench(20, range(3), 1.2), so.U1(20), subsystem=[9, 10], seed=1).run(AER)
    both = run.compare()
    assert np.ptp(both.ideal.populations.value, axis=0).max() > 0.01
    assert both.device.compliance.value == 1
    assert not any(getattr(both.device, name) for name in ("breaking", "leakage", "psi_device", "fidelity"))
    assert not both.finds_difference
    assert both.headline[:2] == ["psi", "mean_purity"]
    assert "breaking" not in both.headline


def test_the_defect_is_that_of_the_whole_circuit():
    ansatz = so.ansatzes.xy(6, 1, breaking=True)
    trajectory = so.Trajectory(ansatz, np.full(ansatz.num_parameters, 0.6))
    whole, part = (so.ideal(trajectory, so.U1(6), subsystem=own) for own in (None, [2, 3]))
    assert part.compliance.value == whole.compliance.value < 1
    assert part.size_free.compliance.value == whole.size_free.compliance.value


def test_noise_shows_in_the_purity():
    experiment = so.Experiment(quench(30, [1, 1], 0.5), so.U1(30), subsystem=[14, 15], seed=1)
    assert (
        "below the ideal on average"
        in experiment.run(so.Noise(depolarizing=0.03).backend(30)).compare().verdict
    )


def test_a_circuit_for_each_step_needs_no_swap_among_the_unread_qubits():
    experiment = so.Experiment(quench(30, [0, 1, 2], 0.5), so.U1(30), subsystem=[14, 15])
    assert experiment.plan(so.load_backend("fake_fez")).two_qubit_gates == 2 * 2 * 29


def test_noise_from_outside_the_ideal_light_cone_counts_as_in_aer():
    """Gates on the qubits 2 and 3 cannot reach qubit 1 but for crosstalk."""
    circuit = QuantumCircuit(4)
    circuit.ry(1.3, range(4))
    circuit.cz(2, 3)
    experiment = so.Experiment(so.Trajectory(circuit), so.U1(4), subsystem=[1], shots=20_000, seed=1)
    backend = so.Noise(crosstalk=0.9, amplitude_damping=0.05).backend(4)
    fast, aer = (
        experiment.run(backend, execution=so.Execution(simulator=own)).index().purity
        for own in ("auto", "aer")
    )
    assert abs(fast.value - aer.value) < 4 * np.hypot(fast.stderr, aer.stderr)
    assert fast.high < 0.85


def test_tiles_each_read_their_own_subsystem():
    experiment = so.Experiment(uneven(5, 1), so.U1(5), subsystem=[3, 1], shots=8000, seed=1)
    run = experiment.run(so.load_backend("fake_fez"), execution=so.Execution(tiles=2))
    for both in (run.compare(), *run.tiles()):
        assert both.device.populations.value == pytest.approx(experiment.ideal.populations.value, abs=0.06)


def test_a_subsystem_goes_through_ibms_client(ibm, tmp_path):
    experiment = so.Experiment(uneven(4, 1), so.U1(4), subsystem=[3, 1], shots=2000, seed=1)
    run = experiment.run(ibm.backend, tmp_path)
    assert run.data.num_qubits == 2
    assert run.index().populations.value == pytest.approx(experiment.ideal.populations.value, abs=0.08)


def test_a_stored_run_remembers_its_subsystem(tmp_path):
    experiment = so.Experiment(uneven(6), so.U1(6), subsystem=np.array([4, 1]), seed=1)
    first = experiment.run(AER, tmp_path / "run").index()
    opened = so.open_run(tmp_path / "run")
    assert opened.index().to_dict() == first.to_dict()
    assert json.loads(json.dumps(opened.to_dict(), allow_nan=False))["device"]["subsystem"] == [4, 1]
    page = opened.report(tmp_path / "report.html").read_text(encoding="utf-8")
    assert "U1(2) on qubits 4, 1" in page
    assert "Purity and entanglement asymmetry" in page
    with pytest.raises(so.InputError, match="subsystem"):
        replace(experiment, subsystem=[1, 2]).run(AER, tmp_path / "run")


@pytest.mark.parametrize(
    ("group", "protocol"), [(so.U1, "pauli"), (so.U1, "shadows"), (so.SU2, "pauli"), (so.SpinFlip, "auto")]
)
def test_every_window_comes_from_the_shots_of_one(group, protocol):
    experiment = so.Experiment(uneven(7, 2), group(7), windows=3, protocol=protocol, shots=12_000, seed=3)
    backend = so.Noise(readout=[[0.01 * qubit, 0.06] for qubit in range(7)]).backend(7)
    one = replace(experiment, windows=None, subsystem=[2, 3, 4])
    assert experiment.plan(backend).executions == pytest.approx(
        one.plan(backend).executions, rel=0.02 * (group is so.SU2)
    )
    run = experiment.run(backend)
    windows = run.windows()
    assert list(windows) == [(q, q + 1, q + 2) for q in range(5)]
    for qubits, both in windows.items():
        exact = so.ideal(experiment.trajectory, group(7), subsystem=qubits)
        assert both.ideal.psi.value == pytest.approx(exact.psi.value, abs=1e-12)
        assert agrees(both.device.purity, exact.purity)
        assert agrees(both.device.populations, exact.populations)
    assert run.index().populations.covers(experiment.ideal.populations.value).mean() > 0.7


def test_windows_run_along_a_subsystem_and_can_be_made_smaller(tmp_path):
    experiment = so.Experiment(uneven(8), so.U1(8), subsystem=[6, 1, 3, 0], windows=3, seed=1)
    experiment.run(AER, tmp_path)
    run = so.open_run(tmp_path)
    assert list(run.windows()) == [(6, 1, 3), (1, 3, 0)]
    assert all(agrees(both.device.populations, both.ideal.populations) for both in run.windows(2).values())
    assert run.windows(4)[6, 1, 3, 0].device.purity is None


def test_the_report_of_windows_has_each_quantity_over_position_and_step(tmp_path):
    run = so.Experiment(uneven(4), so.U1(4), windows=2, seed=1).run(AER)
    run.report(tmp_path / "report.html")
    for name in (*FIELDS, "populations", "components"):
        assert (tmp_path / "report_files" / f"{name}.pdf").exists()
    table = np.genfromtxt(
        tmp_path / "report_files" / "purity.csv", delimiter=",", names=True, encoding="utf-8"
    )
    for column, side in (("device", "device"), ("ideal", "ideal")):
        expected = [getattr(both, side).purity.value for both in run.windows().values()]
        assert table[column] == pytest.approx(np.ravel(expected))
    assert [own["qubits"] for own in run.to_dict()["windows"]] == [[0, 1], [1, 2], [2, 3]]


def test_the_verdict_on_windows_finds_the_faulty_qubit():
    errors = [[0.2 * (qubit == 6)] * 2 for qubit in range(9)]
    run = so.Experiment(quench(9, [0, 0], 0.8), so.U1(9), windows=1, seed=1).run(
        so.Noise(readout=errors).backend(9)
    )
    assert "on qubits 6, by 0.3" in run.windows(mitigate=False).verdict
    assert "purity" not in run.windows().verdict


def test_the_verdict_on_windows_takes_no_lack_of_shots_for_agreement():
    experiment = so.Experiment(uneven(4, 1), so.U1(4), windows=3, protocol="shadows", shots=60, seed=1)
    assert "cannot tell" in experiment.run(AER).windows().verdict


def test_imported_shadows_of_a_wide_chain_have_subsystems_and_windows(tmp_path):
    rng = np.random.default_rng(1)
    recipes = rng.integers(3, size=(4000, 20))
    # Qubit 7 is in |+⟩ and all others in |0⟩.
    bits = rng.integers(2, size=recipes.shape) * (recipes != np.where(np.arange(20) == 7, 0, 2))
    data = so.ShotData.from_pennylane(bits, recipes)
    so.Run.from_data(data, so.U1(20), tmp_path / "windows", windows=2)
    so.Run.from_data(data, so.U1(20), tmp_path / "part", subsystem=[7, 12])
    for qubits, both in so.open_run(tmp_path / "windows").windows().items():
        assert agrees(both.device.entanglement_asymmetry, so.Estimate.exact(np.log(2) * (7 in qubits)))
    part = so.open_run(tmp_path / "part").index()
    assert agrees(part.entanglement_asymmetry, so.Estimate.exact(np.log(2)))
    assert part.psi.value == so.estimate(data, so.U1(20), subsystem=[7, 12]).psi.value
    with pytest.raises(so.InputError, match="windows is 21"):
        so.Run.from_data(data, so.U1(20), tmp_path / "none", windows=21)
    assert not (tmp_path / "none").exists()


def test_a_window_of_measured_ions_has_the_published_purity(shared):
    """Brydges et al., Science 364, 260 (2019), give the purity of the first k ions."""
    folder = shared / "randomized"
    files = [np.load(folder / f"brydges2019_xy10_t{time}ms.npz") for time in (0, 5)]
    data = so.ShotData.from_unitaries(*([own[key] for own in files] for key in ("unitaries", "bits")))
    purity = so.Run.from_data(data, so.U1(10), subsystem=range(4), windows=3).windows()[0, 1, 2].device.purity
    reference = json.loads((folder / "brydges2019_xy10_reference.json").read_text(encoding="utf-8"))
    published, stderr = (
        np.array([reference[f"t{time}ms"][key][2] for time in (0, 5)])
        for key in ("published_purity", "published_purity_stderr")
    )
    assert np.all(abs(purity.value - published) < 3 * np.hypot(purity.stderr, stderr))


def test_the_plan_names_what_would_give_psi():
    trajectory, backend = quench(12, [0, 1], 0.5), so.Noise(depolarizing=0.01).backend(24)
    plan = so.Experiment(trajectory, so.U1(12)).plan(backend)
    assert plan.protocol == "populations"
    assert "up to 7 qubits, or with windows=7" in plan.reason
    assert 'protocol="two-copy" would give it' in plan.reason
    for size, gives in ((7, True), (9, False)):
        chosen = so.Experiment(trajectory, so.U1(12), windows=size).plan(backend).protocol
        assert (chosen != "populations") == gives
    assert "two-copy" not in so.Experiment(trajectory, so.Parity(12)).plan(backend).reason
    on_three = so.Experiment(trajectory, so.U1(12, qubits=[0, 1, 2])).plan(backend).reason
    assert on_three.endswith("subsystem=[…] of up to 3 qubits.")


def test_auto_gives_a_quench_of_ten_qubits_its_psi_from_two_copies():
    experiment = so.Experiment(quench(10, range(3), 0.9, zz=0.4), so.U1(10), seed=1)
    run = experiment.run(AER)
    assert run.provenance()["protocol"] == "two-copy"
    for name in ("psi", "entanglement_asymmetry"):
        assert agrees(getattr(run.index(), name), getattr(experiment.ideal, name))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"symmetry": so.U1(20, qubits=[9, 10]), "protocol": "pauli"}, r"give subsystem=\[…\] or windows=k"),
        ({"symmetry": so.U1(2), "subsystem": [9, 10]}, "Give a group on 20"),
        ({"symmetry": so.Translation(20), "windows": 2}, "ties them to other qubits"),
        ({"subsystem": [9, 10], "protocol": "two-copy"}, "whole circuits"),
        ({"subsystem": [9, 10], "windows": 3}, "windows is 3"),
        ({"windows": 0}, "windows must be"),
    ],
)
def test_what_cannot_be_measured_is_refused_at_once(options, cause):
    with pytest.raises(so.InputError, match=cause):
        so.Experiment(quench(20, [1], 0.5), **{"symmetry": so.U1(20)} | options)


def test_a_subsystem_can_be_swept_and_windows_cannot():
    experiment = so.Experiment(quench(8, [1], 0.5), so.U1(8), subsystem=[3, 4], seed=1)
    clean, noisy = so.sweep(experiment, so.Noise(depolarizing=0.05), noise=[0, 1]).device("mean_purity").value
    assert noisy < clean - 0.1
    with pytest.raises(so.InputError, match="subsystem"):
        so.sweep(replace(experiment, windows=1), so.Noise(depolarizing=0.05), noise=[0, 1])
    with pytest.raises(so.InputError, match="whole circuit"):
        so.error_budget(experiment, so.Noise(depolarizing=0.05))
