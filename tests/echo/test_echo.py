import json

import numpy as np
import pytest
from qiskit import QuantumCircuit, transpile
from qiskit.circuit import Parameter
from qiskit.quantum_info import Operator, Pauli, SparseObservable, SparsePauliOp
from qiskit.transpiler import CouplingMap
from qiskit_aer import AerSimulator
from qiskit_aer.noise import NoiseModel, coherent_unitary_error, depolarizing_error

import qiskit_symorg as so
from qiskit_symorg.circuits import ansatzes
from qiskit_symorg.echo.exact import exact_otoc

CHAIN = ansatzes.xy(4, 4)
WEIGHTS = np.outer([0, 0.4, 0.8, 1.2], np.random.default_rng(0).uniform(0.5, 1, CHAIN.num_parameters))


def dense_otoc(ansatz, weights, butterfly, initial=None):
    width, otoc = ansatz.num_qubits, []
    for row in weights:
        unitary = Operator(ansatz.assign_parameters(row)).data
        w = unitary.conj().T @ Pauli(butterfly).to_matrix() @ unitary
        zs = [Pauli("I" * (width - 1 - q) + "Z" + "I" * q).to_matrix() for q in range(width)]
        diagonals = np.array([(w @ z @ w @ z).diagonal().real for z in zs])
        otoc.append(diagonals.mean(axis=1) if initial is None else diagonals[:, int(initial, 2)])
    return np.array(otoc)


def assert_within_shot_noise(otoc, expected):
    assert (abs(otoc.value - expected) <= 4 * otoc.stderr + 0.005).all()


def noisy_cz(error):
    model = NoiseModel(basis_gates=["cz", "rz", "sx", "x"])
    model.add_all_qubit_quantum_error(error, "cz")
    return AerSimulator(noise_model=model)


@pytest.mark.parametrize("initial", [None, "0110", "0001"])
@pytest.mark.parametrize("butterfly", ["IIIX", "IZIY"])
def test_a_noiseless_echo_agrees_with_dense_matrices(butterfly, initial):
    run = so.Echo(so.Trajectory(CHAIN, WEIGHTS), butterfly, shots=20000, initial=initial, seed=1).run(
        AerSimulator()
    )
    expected = dense_otoc(CHAIN, WEIGHTS, butterfly, initial)
    assert_within_shot_noise(run.otoc(), expected)
    assert run.otoc().stderr.max() < 0.015
    np.testing.assert_allclose(run.exact.value, expected, atol=1e-10)


@pytest.mark.parametrize(
    "backend",
    [
        lambda: noisy_cz(depolarizing_error(0.01, 2)),
        lambda: noisy_cz(coherent_unitary_error(np.diag([1, 1, 1, np.exp(0.1j)]))),
        lambda: so.Noise(depolarizing=0.01, readout=(0.02, 0.06)).backend(4),
    ],
    ids=["depolarising", "coherent", "profile"],
)
def test_48_noisy_gates_stay_within_six_hundredths(backend):
    echo = so.Echo(so.Trajectory(CHAIN, WEIGHTS), "X0", shots=200_000, seed=2)
    assert so.Echo(so.Trajectory(CHAIN, WEIGHTS), "X0").plan(backend()).two_qubit_gates == 48
    run, expected = echo.run(backend()), dense_otoc(CHAIN, WEIGHTS, "IIIX")
    assert abs(run.otoc().value - expected).max() < 0.06
    assert run.otoc().covers(expected).all()
    assert run.reference().value.min() < 0.97


def test_extrapolation_removes_the_bias_of_the_division_at_large_weights():
    weights = np.random.default_rng(1).uniform(-np.pi, np.pi, (20, CHAIN.num_parameters))
    echo = so.Echo(so.Trajectory(CHAIN, weights), "Z1", shots=200_000, initial="0101", seed=1)
    backend, expected = noisy_cz(depolarizing_error(0.01, 2)), dense_otoc(CHAIN, weights, "IIZI", "0101")
    run = echo.run(backend)
    assert (
        abs(run.otoc().value - expected).max() < 0.06 < abs(run.otoc(mitigate=False).value - expected).max()
    )
    assert run.otoc().covers(expected).mean() >= 0.95
    cost = echo.plan(backend)
    assert cost.two_qubit_gates == 3 * 48
    assert 20 * 200_000 <= cost.executions <= 1.25 * 20 * 200_000


def test_the_standard_error_of_an_extrapolation_is_its_scatter():
    trajectory = so.Trajectory(CHAIN, np.tile(WEIGHTS[3], (100, 1)))
    echo = so.Echo(trajectory, "X1", shots=20_000, initial="0101", extrapolate=True, seed=4)
    otoc = echo.run(noisy_cz(depolarizing_error(0.01, 2))).otoc()
    np.testing.assert_allclose(otoc.stderr.mean(axis=0), otoc.value.std(axis=0), rtol=0.25)


def test_the_plain_echo_stands_where_the_folded_one_has_decayed():
    echo = so.Echo(so.Trajectory(CHAIN, WEIGHTS), "X0", shots=20_000, states=8, extrapolate=True, seed=4)
    run = echo.run(noisy_cz(depolarizing_error(0.05, 2)))
    weak = run.reference().value < 0.3
    assert np.isfinite(run.otoc().value[weak]).any()
    np.testing.assert_allclose(run.otoc().value[weak], run.otoc(mitigate=False).value[weak])


@pytest.mark.parametrize(
    "butterfly",
    ["y_1 z3", "-ZIYI", {1: "Y", 3: "Z"}, SparsePauliOp("ZIYI", -1), SparseObservable("ZIYI")],
    ids=str,
)
def test_forms_of_the_butterfly(butterfly):
    assert so.Echo(so.Trajectory(CHAIN, WEIGHTS), butterfly).design.butterfly == "ZIYI"


def test_calibration_adds_at_most_a_quarter_to_a_single_step():
    echo = so.Echo(so.Trajectory(CHAIN, WEIGHTS[1]), "X0", shots=20_000, initial="0101")
    assert echo.plan(AerSimulator()).executions == 25_000


def test_twirled_readout_divides_out_and_is_removed_from_the_reference():
    echo = so.Echo(so.Trajectory(CHAIN, WEIGHTS), "X0", shots=20000, initial="0110", seed=3)
    run, expected = (
        echo.run(so.Noise(readout=(0.02, 0.15)).backend(4)),
        dense_otoc(CHAIN, WEIGHTS, "IIIX", "0110"),
    )
    assert_within_shot_noise(run.otoc(), expected)
    assert_within_shot_noise(run.otoc(mitigate=False), expected)
    assert_within_shot_noise(run.reference(), 1)
    assert_within_shot_noise(run.reference(mitigate=False), 1 - 0.02 - 0.15)


@pytest.mark.parametrize("options", [{"states": 8}, {}, {"initial": "0101"}], ids=str)
def test_intervals_cover_the_exact_value(options):
    trajectory = so.Trajectory(CHAIN, np.tile(WEIGHTS[3], (100, 1)))
    otoc = so.Echo(trajectory, "X1", shots=1000, seed=4, **options).run(AerSimulator()).otoc()
    expected = dense_otoc(CHAIN, WEIGHTS[3:], "IIXI", options.get("initial"))
    assert otoc.covers(expected).mean() >= 0.92
    np.testing.assert_allclose(otoc.stderr.mean(axis=0), otoc.value.std(axis=0), rtol=0.25)


def test_pitfall_an_echo_is_not_compiled_away():
    circuit, model = QuantumCircuit(3), NoiseModel(basis_gates=["cx", "rz", "sx"])
    circuit.cx(0, 1)
    model.add_all_qubit_quantum_error(depolarizing_error(0.2, 2), "cx")
    echo = so.Echo(so.Trajectory(circuit), "X2", shots=100_000, initial="000", seed=5)
    run = echo.run(AerSimulator(noise_model=model), execution=so.Execution(optimization_level=3))
    # The pair survives both gates with probability 0.64, so it reads 00 in 0.64 + 0.36/4 = 0.73 of the shots.
    np.testing.assert_allclose(run.reference().value[0], [0.64, 0.64, 1], atol=0.015)


def test_a_dead_reference_gives_no_value():
    run = so.Echo(so.Trajectory(CHAIN, WEIGHTS), "X0", seed=6).run(so.Noise(depolarizing=0.4).backend(4))
    assert np.isnan(run.otoc().value).all()
    assert json.loads(json.dumps(run.to_dict(), allow_nan=False))["otoc"]["value"][0] == [None] * 4
    assert "too weak" in repr(run)


def test_routed_and_bound_circuits_give_the_same_correlator():
    ring = ansatzes.xy(4, 1, ring=True, breaking=True)
    weights = np.random.default_rng(1).normal(size=(2, ring.num_parameters))
    routed = transpile(
        ring, coupling_map=CouplingMap.from_line(6), initial_layout=[4, 0, 1, 3], seed_transpiler=1
    )
    expected = dense_otoc(ring, weights, "IIYI")
    for trajectory in (
        so.Trajectory(routed, weights),
        so.Trajectory.from_circuits(map(ring.assign_parameters, weights)),
        so.Trajectory(ring, weights, inputs=np.eye(16)[:2]),
    ):
        run = so.Echo(trajectory, Pauli("-IIYI"), seed=7).run(AerSimulator())
        assert_within_shot_noise(run.otoc(), expected)
        np.testing.assert_allclose(run.exact.value, expected, atol=1e-10)


def test_the_exact_value_of_a_wide_chain_is_that_of_its_light_cone():
    wide, narrow = (ansatzes.evolution(width, trotter_steps=1) for width in (60, 6))
    otoc = exact_otoc(so.Trajectory(wide, [0.6]).segments, "I" * 59 + "X", None).value
    np.testing.assert_allclose(otoc[:, :6], dense_otoc(narrow, [[0.6]], "IIIIIX"), atol=1e-10)
    np.testing.assert_allclose(otoc[:, 6:], 1)


def test_exponential_growth_is_fitted_and_that_of_a_chain_is_not():
    circuit, times = QuantumCircuit(2), np.linspace(0, 4, 12)
    circuit.rxx(Parameter("angle"), 0, 1)
    # With W = Z on qubit 0, 1 − F on qubit 1 is 2 sin² of the angle.
    trajectory = so.Trajectory(circuit, np.arcsin(np.sqrt(np.exp(1.2 * (times - 4)) / 2)))
    growth = so.Echo(trajectory, "Z0", shots=100_000, times=times, seed=8).run(AerSimulator()).growth()
    assert growth.rate.value == pytest.approx(1.2, abs=4 * growth.rate.stderr)
    assert growth.scrambling_time.value == pytest.approx(4, abs=4 * growth.scrambling_time.stderr)
    assert growth.rate.stderr < 0.05
    chain = so.Trajectory(ansatzes.evolution(4, trotter_steps=2), times / 8)
    assert (
        so.Echo(chain, "X0", shots=100_000, times=times / 8, seed=8).run(AerSimulator()).growth().rate is None
    )


def test_resuming_stores_a_new_title_and_keeps_the_shots(tmp_path):
    trajectory = so.Trajectory(CHAIN, WEIGHTS[1])
    first = so.Echo(trajectory, "X0", shots=64, title="Draft").run(AerSimulator(), tmp_path).otoc()
    so.Echo(trajectory, "X0", shots=64, title="Final").run(AerSimulator(), tmp_path)
    reopened = so.Echo.open(tmp_path)
    assert reopened.title == "Final"
    assert np.array_equal(reopened.otoc().value, first.value)


def test_a_folder_reopens_resumes_and_reports(tmp_path):
    trajectory, backend = so.Trajectory(CHAIN, WEIGHTS), so.Noise(depolarizing=0.005).backend(4)
    echo = so.Echo(trajectory, "X0", states=8, title="<b>Chain</b>")
    first = echo.run(backend, tmp_path / "run").to_dict()

    reopened = so.Echo.open(tmp_path / "run")

    assert reopened.to_dict() == first == echo.run(backend, tmp_path / "run").to_dict()
    assert reopened.status().complete
    page = reopened.report(tmp_path / "report.html").read_text(encoding="utf-8")
    assert "Light cone" in page
    assert "<b>Chain" not in page
    with pytest.raises(so.InputError):
        so.Echo(trajectory, "X1", states=8).run(backend, tmp_path / "run")


def test_a_device_echo_is_twirled_and_survives_a_failed_job(ibm, tmp_path):
    ansatz, weights = ansatzes.xy(2, 1), [[0.8, 0.1, 0.2], [1.6, 0.3, 0.4]]
    echo = so.Echo(so.Trajectory(ansatz, weights), "X0", shots=1024, extrapolate=True, seed=10)
    ibm.failing = {1}
    echo.submit(ibm.backend, tmp_path / "run", so.Execution(max_job_executions=1024))

    run = so.Echo.open(tmp_path / "run", ibm.service).collect()
    expected, early = dense_otoc(ansatz, weights, "IX"), run.otoc()
    assert_within_shot_noise(early, expected)
    assert run.to_dict()["partial"]
    assert all(hasattr(item, "samplex") for item in ibm.jobs[0].program.items)

    sent = len(ibm.jobs)
    run.resume().collect()
    assert len(ibm.jobs) == sent + 1
    assert_within_shot_noise(run.otoc(), expected)
    assert run.otoc().stderr.mean() < early.stderr.mean()
    assert not run.to_dict()["partial"]


def test_the_light_cone_is_drawn_on_the_callers_axes():
    from matplotlib.figure import Figure

    ax = Figure().subplots()
    run = so.Echo(so.Trajectory(CHAIN, WEIGHTS[1]), "X0", seed=9).run(AerSimulator())
    assert run.plot(ax) is ax
    np.testing.assert_array_equal(ax.collections[0].get_array(), run.otoc().value)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"butterfly": "XI"}, "4 letters"),
        ({"butterfly": "IIIA"}, "4 letters"),
        ({"butterfly": "X4"}, "from 0 to 3"),
        ({"butterfly": "X0 Z0"}, "each once"),
        ({"butterfly": "IIII"}, "identity"),
        ({"butterfly": SparsePauliOp(["IIIX", "IIXI"])}, "4 letters"),
        ({"butterfly": SparsePauliOp("IIIX") * Parameter("c")}, "coefficients"),
        ({"extrapolate": "no"}, "True, False or None"),
        ({"extrapolate": True, "states": 16, "shots": 100}, "at least 256"),
        ({"title": 3}, "Give a string"),
        ({"initial": "012"}, "4 bits"),
        ({"initial": "0000", "states": 8}, "Give one of them"),
        ({"shots": 10}, "at least 64"),
        ({"shots": 10**14}, "memory"),
        ({"states": 2}, "at least 8"),
        ({"times": [0, 1, 1, 2]}, "rising"),
        ({"trajectory": CHAIN}, "Give Trajectory"),
    ],
)
def test_bad_input_is_refused(options, message):
    with pytest.raises(so.InputError, match=message):
        so.Echo(**{"trajectory": so.Trajectory(CHAIN, WEIGHTS), "butterfly": "X0"} | options)
