"""Predictions against Qiskit's density matrices, closed forms and sampled runs."""

import json

import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.quantum_info import DensityMatrix, Operator, SuperOp
from qiskit_aer import AerSimulator
from qiskit_aer.noise import NoiseModel, amplitude_damping_error, depolarizing_error
from scipy.stats import binom

import qiskit_symorg as so
from qiskit_symorg.experiments.prediction import predict
from qiskit_symorg.simulation.prediction import characteristic, mpo

ERROR = depolarizing_error(0.02, 2).compose(
    amplitude_damping_error(0.03).tensor(amplitude_damping_error(0.01))
)
CHANNEL = SuperOp(ERROR)
GATES = {"U1": ("rxx", "ryy", "rzz"), "SU2": ("rxx", "ryy", "rzz"), "Parity": ("rxx",), "SpinFlip": ("rzz",)}


def model_backend():
    """`ERROR` after each two-qubit rotation, and no other noise."""
    model = NoiseModel(basis_gates=["rz", "sx", "ry", "h", "cx", "rxx", "ryy", "rzz"])
    model.add_all_qubit_quantum_error(ERROR, ["rxx", "ryy", "rzz"])
    return AerSimulator(noise_model=model)


def brickwork(width, depth, gates=GATES["U1"], ring=False, angle=0.8):
    circuit, edges = QuantumCircuit(width), [(q, (q + 1) % width) for q in range(width - 1 + ring)]
    for edge in (edges[::2] + edges[1::2]) * depth:
        for gate in gates:
            getattr(circuit, gate)(angle, *edge)
    return circuit


def experiment_of(circuit, symmetry, tilts=None, **options):
    width = circuit.num_qubits
    tilts = np.linspace(0.2, 2.5, width) if tilts is None else tilts
    trajectory = so.Trajectory(
        circuit, np.empty((1, 0)), encoder=so.ansatzes.ry_encoder(width), inputs=[tilts]
    )
    return so.Experiment(trajectory, symmetry, **options)


def noisy(state, circuit):
    for item in circuit.data:
        qubits = [circuit.find_bit(qubit).index for qubit in item.qubits]
        state = state.evolve(item.operation, qubits).evolve(CHANNEL, qubits)
    return state


def dense_state(circuit):
    width = circuit.num_qubits
    return noisy(
        DensityMatrix(so.ansatzes.ry_encoder(width).assign_parameters(np.linspace(0.2, 2.5, width))), circuit
    )


def distance(predicted, true):
    return abs(predicted.populations.value - true.populations.value).sum() / 2


@pytest.fixture
def truncated(monkeypatch):
    monkeypatch.setattr(predict, "WIDEST_EXACT", 0)


@pytest.mark.parametrize("symmetry", [so.U1(4), so.Translation(4)], ids=repr)
def test_a_small_circuit_has_the_whole_index_of_its_density_matrix(symmetry):
    circuit = brickwork(4, 2, ring=True)
    prediction = experiment_of(circuit, symmetry).predict(model_backend())
    true = so.index_of_states([dense_state(circuit)], symmetry)
    assert isinstance(prediction, so.Comparison) and distance(prediction.device, true) < 1e-10
    assert prediction.device.inter_sector.value == pytest.approx(true.inter_sector.value)
    assert prediction.device.multiplicity.value == pytest.approx(true.multiplicity.value)


@pytest.mark.parametrize(
    ("group", "ring"), [("U1", False), ("U1", True), ("SU2", False), ("Parity", True), ("SpinFlip", False)]
)
def test_truncated_populations_are_within_their_estimated_error(truncated, group, ring):
    circuit, symmetry = brickwork(6, 2, GATES[group], ring), getattr(so, group)(6)
    prediction = experiment_of(circuit, symmetry).predict(model_backend())
    true = so.index_of_states([dense_state(circuit)], symmetry)
    assert distance(prediction.device, true) <= prediction.truncation_error[0] + 1e-7 < 0.005
    assert prediction.device.sector_entropy.value == pytest.approx(true.sector_entropy.value, abs=0.002)


@pytest.mark.parametrize("strings", [["IIIZ", "IIZI", "IZII", "ZIII"], ["ZZZZ"], ["IIZZ", "IZZI", "ZZII"]])
def test_breaking_and_leakage_are_those_of_all_basis_states(truncated, strings):
    circuit, symmetry = brickwork(4, 1, ring=True), so.Symmetry.from_generators([dict.fromkeys(strings, 1)])
    charges = sum(Operator.from_label(string).data.diagonal().real for string in strings)
    chances = np.array(
        [noisy(DensityMatrix.from_int(start, 16), circuit).probabilities() for start in range(16)]
    )
    change = charges - charges[:, None]
    mean, square = ((chances * change**power).sum() / 16 for power in (1, 2))
    left = (chances * (change != 0)).sum(axis=1)

    found = experiment_of(circuit, symmetry).predict(model_backend()).device
    assert found.breaking.value == pytest.approx((square - mean**2) / (2 * charges.var()), rel=1e-4)
    leakage = np.mean([left[charges == charge].mean() for charge in np.unique(charges)])
    assert abs(found.leakage.value - leakage) < 3.5 * found.leakage.stderr + 1e-6
    if len(strings) == 4:
        assert found.charge_drift.value == pytest.approx(-mean / 8, rel=1e-3)


def test_independent_flips_give_a_binomial_at_any_width():
    circuit = brickwork(40, 1)
    prediction = experiment_of(circuit, so.U1(40), np.zeros(40)).predict(
        so.Noise(preparation=0.02).backend(40)
    )
    np.testing.assert_allclose(
        prediction.device.populations.value[0], binom.pmf(range(41), 40, 0.02), atol=1e-8
    )
    assert prediction.device.breaking.value == pytest.approx(0.04, rel=1e-4)


def test_the_mean_field_keeps_a_polarised_state_accurate_at_a_small_bond(truncated, monkeypatch):
    experiment, backend = (
        experiment_of(brickwork(8, 8), so.U1(8), np.zeros(8)),
        so.Noise(depolarizing=0.004).backend(8),
    )
    monkeypatch.setattr(predict, "_PROBES", characteristic.Effort(1, 0))
    true = experiment.predict(backend).device
    monkeypatch.setattr(characteristic, "LARGEST_BOND", 2)
    centred = distance(experiment.predict(backend).device, true)
    monkeypatch.setattr(mpo, "_frame", lambda state: np.eye(4))
    assert 5 * centred < distance(experiment.predict(backend).device, true)


def test_a_run_on_a_snapshot_is_explained_by_its_own_calibration(tmp_path):
    circuits = [brickwork(5, depth) for depth in (1, 4)]
    for circuit in circuits:
        circuit.compose(so.ansatzes.xy(5, 1).assign_parameters([0.5] * 9), inplace=True)
    experiment = so.Experiment(
        so.Trajectory.from_circuits(circuits), so.U1(5), protocol="populations", shots=200_000, seed=1
    )
    execution = so.Execution(sampler_options={"twirling": {"enable_gates": True}})
    experiment.run(so.load_backend("fake_torino"), tmp_path / "run", execution)

    prediction = so.open_run(tmp_path / "run").predict()
    measured, predicted = prediction.measured, prediction.device
    for name in ("populations", "step_breaking", "leakage"):
        own = getattr(measured, name)
        assert np.all(abs(own.value - getattr(predicted, name).value) < own.high - own.low + 1e-4), name
    assert abs(prediction.explained_share.value - 1) < 3 * prediction.explained_share.stderr < 0.3
    assert "The calibration explains" in repr(prediction) and json.dumps(
        prediction.to_dict(), allow_nan=False
    )
    page = prediction.report(tmp_path / "page.html").read_text(encoding="utf-8")
    assert all(f">{column}<" in page for column in ("Device", "Prediction", "Ideal"))


def test_total_spin_on_many_qubits_has_its_breaking_alone(tmp_path):
    prediction = experiment_of(brickwork(70, 2), so.SU2(70)).predict(so.Noise(preparation=0.02).backend(70))
    assert prediction.device.populations is None and prediction.device.sector_entropy is None
    assert prediction.device.breaking.value == pytest.approx(0.04, rel=1e-4)
    assert "would take too long" in repr(prediction) and json.dumps(prediction.to_dict(), allow_nan=False)
    assert prediction.report(tmp_path / "page.html").exists()


def test_what_cannot_be_predicted_is_refused_with_its_cause():
    experiment = experiment_of(brickwork(4, 1), so.U1(4))
    with pytest.raises(so.InputError, match="Detuning is constant within a shot"):
        experiment.predict(so.Noise(detuning=1e4).backend(4))
    with pytest.raises(so.InputError, match="Leave out subsystem"):
        experiment_of(brickwork(4, 1), so.U1(4), subsystem=[0, 1]).predict(model_backend())
    with pytest.raises(so.InputError, match="up to 10 qubits"):
        experiment_of(brickwork(11, 1), so.Reflection(11)).predict(model_backend())
