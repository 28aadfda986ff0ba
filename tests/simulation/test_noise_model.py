"""What a user's Aer noise model means, and who simulates it."""

import numpy as np
import pytest
from qiskit import QuantumCircuit, transpile
from qiskit.circuit import Parameter
from qiskit.circuit.library import (
    CSwapGate,
    CXGate,
    CZGate,
    MCMTGate,
    MCXGate,
    RYGate,
    UGate,
    UnitaryGate,
    XXPlusYYGate,
    iSwapGate,
)
from qiskit.providers.fake_provider import GenericBackendV2
from qiskit.quantum_info import Operator
from qiskit_aer import AerSimulator
from qiskit_aer.noise import (
    LocalNoisePass,
    NoiseModel,
    amplitude_damping_error,
    depolarizing_error,
    pauli_error,
)

import qiskit_symorg as so
from qiskit_symorg.backends.aer_internals import noise_passes
from qiskit_symorg.backends.load import backend_identity
from qiskit_symorg.circuits.lowering import lower
from qiskit_symorg.circuits.normalise import normalise
from qiskit_symorg.compiling.compiler import compile_plan
from qiskit_symorg.compiling.folding import folded
from qiskit_symorg.core.plan import Task
from qiskit_symorg.echo.circuit import echo_circuit
from qiskit_symorg.simulation.shots.options import option_notes
from qiskit_symorg.simulation.shots.simulate import choose_route
from tests.simulation.sampled import (
    bits_of,
    fits,
    fixed_task,
    histograms,
    random_task,
    same_source,
    simulated,
    two_cz,
    xy_layers,
)

ACCEPT, REJECT = 1e-3, 1e-9
BY_AER = so.Execution(simulator="aer")
WEAK, STRONG = depolarizing_error(0.001, 2), depolarizing_error(0.4, 2)


def simulator(**errors):
    model = NoiseModel()
    for key, error in errors.items():
        model.add_all_qubit_quantum_error(error, key)
    return AerSimulator(noise_model=model)


def route(task, backend, execution=None):
    return choose_route(compile_plan(so.Plan((task,)), backend, execution), backend, execution)


def excited(*gates):
    circuit = QuantumCircuit(2)
    circuit.x(0)
    for gate in gates:
        circuit.append(gate, [0, 1])
    return circuit


def noise_on_a_label():
    circuit = excited()
    circuit.unitary(iSwapGate().to_matrix(), [0, 1], label="mine")
    return circuit, simulator(mine=STRONG, cx=WEAK), [0.1, 0.8, 0.1]


def a_label_on_a_gate_that_aer_lacks():
    return excited(XXPlusYYGate(0.7, label="mine")), simulator(mine=STRONG, cx=WEAK), [0.1, 0.8, 0.1]


def a_label_that_exempts():
    return excited(CXGate(label="ideal")), simulator(cx=STRONG), [0, 0, 1]


def noise_on_id():
    circuit = excited(CXGate())
    for _ in range(5):
        circuit.id([0, 1])
    return circuit, simulator(id=amplitude_damping_error(0.1), cx=WEAK), [0.168, 0.484, 0.349]


def noise_on_reset():
    circuit = QuantumCircuit(2)
    circuit.reset([0, 1])
    circuit.cx(0, 1)
    return circuit, simulator(reset=pauli_error([("X", 0.2), ("I", 0.8)]), cx=WEAK), [0.64, 0.2, 0.16]


def gates_that_cancel():
    return excited(CXGate(), CXGate()), simulator(cx=STRONG), [0.16, 0.68, 0.16]


def a_noiseless_basis_gate_beside_a_noisy_one():
    return excited(CZGate(), CXGate()), simulator(cz=STRONG), [0.1, 0.2, 0.7]


def noiseless_gates_that_multiply_to_a_noisy_one():
    circuit = QuantumCircuit(2)
    circuit.sx(0)
    circuit.sx(0)
    circuit.cx(0, 1)
    return circuit, simulator(x=depolarizing_error(0.4, 1), cx=WEAK), [0, 0, 1]


@pytest.mark.parametrize("execution", [None, BY_AER], ids=["auto", "aer"])
@pytest.mark.parametrize(
    "case",
    [
        noise_on_a_label,
        a_label_on_a_gate_that_aer_lacks,
        a_label_that_exempts,
        noise_on_id,
        noise_on_reset,
        gates_that_cancel,
        noiseless_gates_that_multiply_to_a_noisy_one,
        a_noiseless_basis_gate_beside_a_noisy_one,
    ],
)
def test_the_populations_are_those_of_the_circuit_as_written(case, execution):
    circuit, backend, expected = case()
    trajectory = so.Trajectory.from_circuits([circuit])
    experiment = so.Experiment(trajectory, so.U1(2), protocol="populations", shots=20_000, seed=1)
    populations = experiment.run(backend, execution=execution).index().populations.value[0]
    assert populations == pytest.approx(expected, abs=4 * 0.5 / np.sqrt(20_000))


@pytest.mark.parametrize("twirl", [False, True])
@pytest.mark.parametrize(("kind", "flips"), [(UnitaryGate, 0.0), (CSwapGate, 0.3)])
def test_a_noise_pass_meets_the_users_gates_and_not_the_matrices_that_aer_is_given(kind, flips, twirl):
    """A density matrix takes a CSWAP only as a matrix, and frames of twirling are matrices too."""
    circuit = QuantumCircuit(3)
    circuit.cx(0, 1)
    circuit.cswap(0, 1, 2)
    circuit.delay(1, 0, unit="us")
    backend = simulator(cx=pauli_error([("ZZ", 0.1), ("II", 0.9)]))

    def flip(gate, _):
        return pauli_error([("X" * gate.num_qubits, 0.3), ("I" * gate.num_qubits, 0.7)])

    noise_passes(backend.options.noise_model).append(LocalNoisePass(flip, kind))
    execution = so.Execution(sampler_options={"twirling": {"enable_gates": twirl}})
    counts = histograms(simulated(fixed_task(circuit), backend, execution))
    assert counts[0, 0] + counts[0, 7] == 4000
    assert counts[0, 7] / 4000 == pytest.approx(flips, abs=4 * np.sqrt(flips * (1 - flips) / 4000))


def test_errors_that_touch_no_gate_are_named():
    backend = simulator(cx=STRONG, t=depolarizing_error(0.1, 1), mine=STRONG)
    backend.options.noise_model.add_quantum_error(WEAK, "cx", [4, 5], warnings=False)
    assert route(fixed_task(excited(CXGate())), backend)[:2] == (
        "fast",
        ("The noise model's errors on mine, t, cx on [4, 5] touch no gate of the circuits.",),
    )
    assert route(fixed_task(excited(CXGate())), simulator(cx=STRONG))[:2] == ("fast", ())


def test_what_is_not_known_to_match_goes_to_aer():
    class Flipping(AerSimulator):
        def run(self, circuits, **options):
            return super().run([own.compose(excited(), front=True) for own in circuits], **options)

    task, altered = fixed_task(excited(CZGate())), so.Noise(depolarizing=1e-9).backend(2)
    altered.options.noise_model.add_all_qubit_quantum_error(STRONG, "cz", warnings=False)
    for backend, reason, expected in [
        (Flipping(), "Flipping", [1, 0, 0, 0]),
        (altered, "ProfileAer", [0.1, 0.7, 0.1, 0.1]),
        (AerSimulator(matrix_product_state_max_bond_dimension=1), "max_bond_dimension=1", [0, 1, 0, 0]),
    ]:
        chosen = route(task, backend)
        assert chosen.simulator == "aer"
        assert reason in chosen.notes[0]
        assert histograms(simulated(task, backend))[0] / task.shots == pytest.approx(expected, abs=0.03)


@pytest.mark.parametrize("name", ["profile", "snapshot"])
@pytest.mark.parametrize(
    "twirling", [{}, {"enable_gates": True, "enable_measure": True}], ids=["plain", "twirled"]
)
def test_aer_and_the_fast_simulation_agree_on_a_device_which_ignores_labels(name, twirling):
    noise = so.Noise(depolarizing=0.2, t1=2e-6, readout=(0.02, 0.06))
    backend = noise.backend(2) if name == "profile" else so.load_backend("fake_manila")
    circuit = xy_layers(2, ring=False)
    circuit.append(CZGate(label="ideal") if name == "profile" else CXGate(label="ideal"), [0, 1])
    circuit.delay(20, 0, "us" if name == "snapshot" else "ns")
    task = random_task(circuit, settings=2)
    fast, slow = (
        so.Execution(simulator=own, optimization_level=0, sampler_options={"twirling": twirling})
        for own in ("auto", "aer")
    )
    notes = tuple(option_notes(None, fast))
    assert [route(task, backend, own)[:2] for own in (fast, slow)] == [("fast", notes), ("aer", notes)]
    assert same_source(*(histograms(simulated(task, backend, own)) for own in (fast, slow))) > ACCEPT


def test_aer_twirls_a_coherent_error_and_an_uneven_readout():
    circuit = two_cz()
    backend = so.Noise(over_rotation=2.6, one_qubit_share=0, readout=(0, 0.3)).backend(2)
    options = {"sampler_options": {"twirling": {"enable_gates": True, "enable_measure": True}}}
    exact = histograms(simulated(fixed_task(circuit, 10**6), backend, so.Execution(**options))) / 10**6
    # With one shot for each frame, the shots are independent.
    task = fixed_task(circuit, 32, rows=10)
    twirled, plain = (
        histograms(simulated(task, backend, so.Execution(simulator="aer", **own))).sum(axis=0, keepdims=True)
        for own in (options, {})
    )
    assert fits(twirled, exact) > ACCEPT > fits(plain, exact)


@pytest.mark.parametrize("shots", [2000, 4000])
def test_aers_shots_of_equal_rows_do_not_overlap(shots):
    circuit = QuantumCircuit(1)
    circuit.x(0)
    model = simulator(x=depolarizing_error(1, 1)).options.noise_model
    backend = AerSimulator(noise_model=model, method="statevector")
    first, second = 2.0 * bits_of(simulated(fixed_task(circuit, shots, rows=2), backend, BY_AER))[..., 0] - 1
    assert abs(np.correlate(first, second, "full")).max() < 5 * np.sqrt(shots)


def test_aer_samples_forty_qubits():
    circuit = QuantumCircuit(40)
    circuit.x(range(0, 40, 2))
    circuit.iswap(range(0, 40, 2), range(1, 40, 2))
    assert (bits_of(simulated(fixed_task(circuit, 5), AerSimulator(), BY_AER)) == [0, 1] * 20).all()


def test_an_edited_target_is_read_again():
    backend, circuit = GenericBackendV2(2, seed=0), excited(CXGate())
    before = backend_identity(backend), histograms(simulated(fixed_task(circuit), backend))
    for properties in backend.target["cx"].values():
        properties.error = 0.3
    assert backend_identity(backend) != before[0]
    assert same_source(before[1], histograms(simulated(fixed_task(circuit), backend))) < REJECT


def test_an_echo_keeps_a_label_on_the_way_back():
    (segment,) = so.Trajectory(excited(XXPlusYYGate(Parameter("w"), label="mine")), [0.3]).segments
    assert [item.label for item in folded(echo_circuit(segment, "IX")).data].count("mine") == 6


def test_an_unknown_simulator_is_refused():
    with pytest.raises(so.InputError, match=r"simulator is 'aerr'.*'aer'"):
        so.Execution(simulator="aerr")


@pytest.mark.parametrize(("label", "contrast"), [(None, 0.6), ("mine", 0.3), ("ideal", 1.0)])
def test_a_models_u_gate_has_its_error_once(label, contrast):
    circuit = QuantumCircuit(1)
    circuit.append(UGate(*map(Parameter, "abc"), label=label), [0])
    backend = simulator(u=depolarizing_error(0.4, 1), mine=depolarizing_error(0.7, 1))
    shots = simulated(Task("main", lower(circuit).circuit(), np.array([[0.9, 0.5, 0.2]]), 20_000), backend)
    assert 1 - 2 * bits_of(shots).mean() == pytest.approx(contrast * np.cos(0.5), abs=4 / np.sqrt(20_000))


def composite(kind, label):
    gates = {
        "subcircuit": excited(CXGate()).to_gate(label=label),
        "mcx": MCXGate(3, label=label),
        "open control": CXGate(label=label, ctrl_state=0),
    }
    circuit = QuantumCircuit(4)
    circuit.cx(2, 3)
    circuit.append(gates[kind], range(gates[kind].num_qubits))
    return circuit


@pytest.mark.parametrize("protocol", ["populations", "two-copy", "echo"])
@pytest.mark.parametrize(
    ("kind", "label", "errors"),
    [
        ("subcircuit", "mine", {"mine": STRONG}),
        ("open control", "mine", {"mine": STRONG}),
        ("mcx", "mine", {"mine": depolarizing_error(0.4, 4)}),
        ("mcx", None, {"mcx": depolarizing_error(0.4, 4)}),
        ("mcx", "ideal", {}),
        ("open control", "ideal", {}),
    ],
)
def test_noise_that_taking_a_gate_apart_would_lose_is_refused(kind, label, errors, protocol):
    steps = so.Trajectory(composite(kind, label), np.zeros((1, 0)))
    own = so.Echo(steps, "X0") if protocol == "echo" else so.Experiment(steps, so.U1(4), protocol=protocol)
    with pytest.raises(so.InputError, match="taking it apart would lose"):
        own.run(simulator(cx=WEAK, **errors))


def test_the_label_that_qiskit_gives_an_mcmt_gate_is_no_wish_for_an_exemption():
    circuit = QuantumCircuit(3)
    circuit.append(MCMTGate(RYGate(0.4), 1, 2), range(3))
    counts = histograms(simulated(fixed_task(normalise(circuit, "ansatz").circuit), simulator(cx=STRONG)))
    assert counts[0, 0] < 3000


def test_the_label_of_a_subcircuit_exempts_nothing_as_in_aer():
    circuit, backend = composite("subcircuit", "ideal"), simulator(cx=STRONG)
    transpiled = transpile(circuit.measure_all(inplace=False), backend, optimization_level=0)
    outcomes = backend.run(transpiled, shots=4000, seed_simulator=1).result().get_counts().int_outcomes()
    theirs = np.array([[outcomes.get(outcome, 0) for outcome in range(16)]])
    ours = histograms(simulated(fixed_task(normalise(circuit, "ansatz").circuit), backend))
    assert same_source(ours, theirs) > ACCEPT


def test_a_composite_gate_given_as_a_matrix_gets_the_error_of_its_label():
    circuit = QuantumCircuit(4)
    circuit.unitary(Operator(MCXGate(3)), range(4), label="mine")
    counts = histograms(simulated(fixed_task(circuit), simulator(mine=depolarizing_error(0.4, 4))))
    assert fits(counts, 0.6 * np.eye(1, 16) + 0.4 / 16) > ACCEPT
