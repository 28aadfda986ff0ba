import json

import numpy as np
import pytest
from qiskit import QuantumCircuit, transpile
from qiskit.circuit import Parameter
from qiskit_aer import AerSimulator
from qiskit_aer.noise import NoiseModel, depolarizing_error

import qiskit_symorg as so
from tests.experiments.trajectories import excited, near, random_trajectory

AER = AerSimulator()
PROTOCOLS = ["pauli", "shadows", "populations", "two-copy"]
XY = random_trajectory(so.ansatzes.xy(3), steps=5)


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_every_protocol_agrees_with_the_ideal_and_reopens_to_the_same_numbers(protocol, tmp_path):
    run = so.Experiment(XY, so.U1(3), protocol=protocol, shots=8000, seed=1).run(AER, tmp_path / "run")
    comparison = run.compare()
    device, ideal = comparison.device, comparison.ideal
    assert near(device.populations, ideal.populations.value)
    assert device.psi_bounds[0] <= ideal.psi.value <= device.psi_bounds[1]
    if protocol == "populations":
        assert device.psi is device.inter_sector is device.psi_device is None
    else:
        assert abs(device.psi.value - ideal.psi.value) < 0.015
        assert device.coherence_p_value < 0.01
    np.testing.assert_allclose(device.transitions.value, np.eye(4), atol=1e-12)
    assert run.index(mitigate=False).to_dict() == device.to_dict()
    assert json.dumps(so.Run.open(tmp_path / "run").compare().to_dict()) == json.dumps(comparison.to_dict())


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_pitfall_bit_order_through_every_protocol(protocol):
    trajectory = so.Trajectory.from_circuits([excited(3, 0)])
    run = so.Experiment(trajectory, so.U1(3), protocol=protocol, seed=1).run(AER)
    assert run.index().populations.value[0, 1] == pytest.approx(1)
    for qubit, charge in ((0, 1), (2, 0)):
        assert so.estimate(run.data.marginal([qubit]), so.U1(1)).populations.value[
            0, charge
        ] == pytest.approx(1)


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_shots_stay_within_the_budget_and_extras_within_a_quarter(protocol):
    def executions(**options):
        return so.Experiment(XY, so.U1(3), protocol=protocol, **options).plan(AER).executions

    assert 0.95 * 20_000 <= executions(probes=False, calibration=False) <= 20_000
    assert 20_000 < executions() <= 25_000


def test_a_new_title_and_scoring_resume_the_folder_and_are_kept(tmp_path):
    first = so.Experiment(XY, so.U1(3), title="First").run(AER, tmp_path)
    scoring = so.Scoring(multiplicity_share=0)
    so.Experiment(XY, so.U1(3), title="Second", scoring=scoring).run(AER, tmp_path)
    reopened = so.Run.open(tmp_path)
    assert reopened.title == "Second"
    assert reopened.compare().to_dict() == first.compare(scoring=scoring).to_dict()


def test_a_seed_repeats_the_run_and_another_does_not():
    values = [
        so.Experiment(XY, so.U1(3), protocol="shadows", seed=seed).run(AER).index().psi.value
        for seed in (1, 1, 2)
    ]
    assert values[0] == values[1] != values[2]


def test_distinct_circuits_and_state_inputs_keep_their_steps_in_order():
    states = np.eye(8)[[0, 7, 1, 0, 3]]
    for trajectory in (
        so.Trajectory(XY.ansatz, XY.weights, inputs=states),
        so.Trajectory.from_circuits([excited(3, *qubits) for qubits in ([], [0, 1, 2], [0], [], [0, 1])]),
    ):
        for protocol in ("pauli", "two-copy"):
            comparison = so.Experiment(trajectory, so.U1(3), protocol=protocol, seed=1).run(AER).compare()
            assert comparison.device.populations.value.argmax(axis=1).tolist() == [0, 3, 1, 0, 2]
            assert near(comparison.device.psi, comparison.ideal.psi.value)


def test_a_routed_circuit_runs_on_its_own_qubits():
    backend = so.load_backend("fake_manila")
    routed = transpile(so.ansatzes.xy(3, ring=True), backend, initial_layout=[4, 0, 2], seed_transpiler=1)
    trajectory = so.Trajectory(
        routed, XY.weights[:, :1].repeat(routed.num_parameters, 1), encoder=XY.encoder, inputs=XY.inputs
    )
    experiment = so.Experiment(trajectory, so.U1(3), seed=1)
    assert list(experiment.plan(backend).layout) == routed.layout.final_index_layout()
    comparison = experiment.run(AER).compare()
    assert near(comparison.device.psi_device, comparison.ideal.psi.value)


def test_calibration_undoes_the_noise_of_the_pairing_gates():
    # The state needs no two-qubit gate, so the noise falls on the pairing alone.
    ansatz = QuantumCircuit(3)
    ansatz.rz(Parameter("angle"), range(3))
    noise = NoiseModel(basis_gates=["cz", "rz", "sx", "x"])
    noise.add_all_qubit_quantum_error(depolarizing_error(0.08, 2), "cz")
    experiment = so.Experiment(
        random_trajectory(ansatz, 4), so.U1(3), protocol="two-copy", shots=200_000, seed=1
    )
    run = experiment.run(AerSimulator(noise_model=noise))
    truth = experiment.ideal.psi.value
    assert near(run.index().psi, truth) and abs(run.index().psi.value - truth) < 0.005
    assert run.index(mitigate=False).multiplicity.low > experiment.ideal.multiplicity.value + 0.05


@pytest.mark.parametrize(
    ("qubits", "expected"), [(4, "pauli"), (6, "shadows"), (10, "two-copy"), (100, "populations")]
)
def test_auto_moves_on_as_tomography_stops_paying(qubits, expected):
    trajectory = random_trajectory(so.ansatzes.xy(qubits, layers=1), 20)
    plan = so.Experiment(trajectory, so.U1(qubits)).plan(so.load_backend("aer"))
    assert plan.protocol == expected and expected in plan.reason


def test_copies_for_several_seeds_share_the_defect_and_give_each_seeds_own_run():
    experiment = so.Experiment(XY, so.U1(3), shots=500, seed=7)
    first, second = (own.run(AER) for own in experiment._with_seeds([1, 2]))
    assert first._setup.defect is second._setup.defect and experiment.seed == 7
    alone = so.Experiment(XY, so.U1(3), shots=500, seed=2).run(AER)
    assert first.index().psi.value != second.index().psi.value == alone.index().psi.value


def test_the_planner_finds_the_shots_for_a_standard_error():
    plan = so.Experiment(XY, so.U1(3), seed=1).plan(AER, stderr=0.003)
    experiment = so.Experiment(XY, so.U1(3), shots=plan.shots)
    values = [own.run(AER).index().psi.value for own in experiment._with_seeds(range(30))]
    assert 1 / 1.5 < np.std(values, ddof=1) / 0.003 < 1.5


def test_pitfall_tomography_of_forty_qubits_is_refused_at_once():
    with pytest.raises(ValueError, match=r'40 qubits needs about .* GB.*"populations"'):
        so.Experiment(random_trajectory(so.ansatzes.xy(40), 2), so.U1(40), protocol="pauli")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"symmetry": so.U1(4)}, "4"),
        ({"protocol": "shadow"}, "Did you mean 'shadows'"),
        ({"protocol": "pauli", "shots": 50}, "at least 108"),
        ({"shots": 3}, "shots is 3"),
        ({"shots": 100.5}, "shots must be a whole number"),
        ({"settings": 5000}, "at least 5,000"),
        ({"protocol": "pauli", "settings": 10}, "settings"),
        ({"symmetry": so.SU2(3), "protocol": "two-copy"}, r"U1\(3\) only"),
        ({"symmetry": so.Reflection(3), "protocol": "populations"}, "tomography"),
        ({"seed": -1}, "seed"),
    ],
)
def test_bad_requests_are_refused_before_any_backend_is_named(options, message):
    with pytest.raises(ValueError, match=message):
        so.Experiment(**{"trajectory": XY, "symmetry": so.U1(3)} | options)
