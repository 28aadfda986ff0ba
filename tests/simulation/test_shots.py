import tracemalloc
from dataclasses import replace
from functools import partial, reduce

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from qiskit import QuantumCircuit, transpile
from qiskit.circuit import Parameter, ParameterVector
from qiskit.circuit.library import XXPlusYYGate
from qiskit.circuit.random import random_circuit
from qiskit.providers.basic_provider import BasicSimulator
from qiskit.providers.fake_provider import GenericBackendV2
from qiskit.quantum_info import Pauli
from qiskit.transpiler import CouplingMap
from qiskit_aer import AerSimulator
from qiskit_aer.noise import NoiseModel, ReadoutError, amplitude_damping_error, depolarizing_error
from scipy.stats import chisquare

from qiskit_symorg import (
    U1,
    Execution,
    Experiment,
    InputError,
    Noise,
    Plan,
    Trajectory,
    ansatzes,
    load_backend,
)
from qiskit_symorg.backends.chip import STANDARD_GATES
from qiskit_symorg.backends.load import backend_identity, unscheduled
from qiskit_symorg.circuits.blocks import Block
from qiskit_symorg.compiling.compiler import compile_plan
from qiskit_symorg.compiling.routing import interactions
from qiskit_symorg.core.outside_data import MAX_SHOTS_PER_STEP
from qiskit_symorg.simulation.evolve import Cluster, evolve_from_zero
from qiskit_symorg.simulation.mps import largest_bond, mps_tensors
from qiskit_symorg.simulation.shots import methods, network, sampling
from qiskit_symorg.simulation.shots import simulate as simulation
from qiskit_symorg.simulation.shots.detectors import Detector
from qiskit_symorg.simulation.shots.sampling import Settings, draw
from qiskit_symorg.simulation.shots.simulate import checked_work, simulate, simulates_quickly
from qiskit_symorg.simulation.shots.window import narrow_window
from tests.simulation.sampled import (
    bits_of,
    exact_probabilities,
    fits,
    fixed_task,
    histograms,
    own_histograms,
    random_task,
    same_source,
    simulated,
    two_cz,
    xy_layers,
)

ACCEPT, REJECT = 1e-3, 1e-9


def aer_with(*, gates=("cz",), strength=0.05, readout=None, on_measure=None):
    model = NoiseModel()
    if gates:
        model.add_all_qubit_quantum_error(depolarizing_error(strength, 2), list(gates))
        model.add_all_qubit_quantum_error(amplitude_damping_error(0.02), ["sx", "x"])
    for qubit, (zero, one) in enumerate(readout or ()):
        model.add_readout_error(ReadoutError([[1 - zero, zero], [one, 1 - one]]), [qubit])
    if on_measure:
        model.add_all_qubit_quantum_error(amplitude_damping_error(on_measure), "measure")
    return AerSimulator(noise_model=model)


def agreement(task, backend, judge=None, method="density_matrix"):
    plan = Plan((task,))
    compiled = compile_plan(plan, backend)
    ours = histograms(simulate(plan, compiled, backend, None, 1)[task.name])
    return same_source(ours, own_histograms(task, compiled, judge or backend, method))


@pytest.fixture
def kinds(monkeypatch):
    """The methods that the simulation has chosen."""
    chosen = []

    def choose(*arguments, **options):
        method = methods.choose_method(*arguments, **options)
        chosen.append(method.kind)
        return method

    monkeypatch.setattr(simulation, "choose_method", choose)
    return chosen


def test_routing_on_a_fake_backend_matches_its_own_sampling():
    snapshot = load_backend("fake_manila")
    backend = unscheduled(snapshot)  # as the snapshot's own sampling is
    task = random_task(xy_layers(4), rows=2, shots=20_000)
    assert compile_plan(Plan((task,)), backend).tasks["main"].two_qubit_gates > 8
    assert agreement(task, backend, snapshot) > ACCEPT
    # Aer's model of the same device averages the two readout errors, and the test can tell.
    assert agreement(task, backend, AerSimulator.from_backend(snapshot)) < REJECT


def test_an_aer_model_of_a_device_matches_with_delays():
    circuit = xy_layers(2, ring=False)
    circuit.delay(160_000, 0)
    circuit.h(0)
    backend = AerSimulator.from_backend(load_backend("fake_manila"))
    assert agreement(random_task(circuit, shots=20_000), backend) > ACCEPT
    snapshot = load_backend("fake_manila")
    assert agreement(random_task(circuit, shots=20_000), unscheduled(snapshot), snapshot) > ACCEPT


@pytest.mark.parametrize("gates", [("cz",), ()], ids=["mixed", "pure"])
@pytest.mark.parametrize("settings", [0, 4])
@pytest.mark.parametrize("noise", [{"readout": [(0.02, 0.15), (0.1, 0.01), (0, 0.2)]}, {"on_measure": 0.2}])
def test_readout_and_measure_errors_match_aer(noise, settings, gates):
    task = random_task(xy_layers(3), rows=2, settings=settings, shots=10_000)
    backend = aer_with(gates=gates, **noise)
    assert agreement(task, backend) > ACCEPT
    assert agreement(task, backend, aer_with(gates=gates)) < REJECT


def test_every_named_channel_matches_aer():
    noise = Noise(
        depolarizing=0.03, amplitude_damping=0.02, dephasing=0.03, over_rotation=0.2, crosstalk=0.15,
        stray_field=(0.1, -0.05, 0.2), t1=3e-6, t2=2e-6, readout=(0.01, 0.08),
    )  # fmt: skip
    task = random_task(xy_layers(3), shots=20_000)
    assert agreement(task, noise.backend(3)) > ACCEPT
    assert agreement(task, noise.backend(3), replace(noise, crosstalk=0).backend(3)) < REJECT


def test_every_standard_gate_with_free_angles():
    circuit = QuantumCircuit(3)
    angles = iter(ParameterVector("w", 100))
    for index, gate in enumerate(STANDARD_GATES.values()):
        parameters = [next(angles) if k != 1 or index % 2 else 0.4 for k in range(len(gate.params))]
        circuit.append(gate.base_class(*parameters), [(index + 2 * k) % 3 for k in range(gate.num_qubits)])
    shared = Parameter("t")
    circuit.rx(shared * shared + shared.sin(), 1)
    task = random_task(circuit, rows=3)
    assert fits(histograms(simulated(task, AerSimulator())), exact_probabilities(task)) > ACCEPT


@settings(derandomize=True, max_examples=12, deadline=None)
@given(st.integers(1, 5), st.integers(0, 10**6), st.sampled_from(["pure", "mixed"]), st.data())
def test_random_circuits_and_measured_wires(n, seed, kind, data):
    wires = data.draw(st.permutations(range(n)))[: data.draw(st.integers(1, n))]
    task = random_task(random_circuit(n, 4, max_operands=min(n, 3), seed=seed), 2, measured=tuple(wires))
    backend = Noise(depolarizing=1e-9 * (kind == "mixed")).backend(n)
    assert fits(histograms(simulated(task, backend)), exact_probabilities(task)) > 1e-5


@pytest.mark.parametrize(("n", "noise"), [(8, 1e-9), (13, 0)])
def test_states_too_large_for_one_batch(n, noise):
    task = random_task(xy_layers(n, 2), rows=2, settings=12, shots=1500)
    shots = simulated(task, Noise(depolarizing=noise).backend(n))
    assert fits(histograms(shots, [0, 3, 4, n - 1]), exact_probabilities(task, [0, 3, 4, n - 1])) > ACCEPT


def two_copies(n, layers=2):
    first, circuit = xy_layers(n, layers), QuantumCircuit(2 * n)
    circuit.compose(first, range(n), inplace=True)
    second = first.assign_parameters(ParameterVector("v", first.num_parameters))
    circuit.compose(second, range(n, 2 * n), inplace=True)
    circuit.p(Parameter("phase"), range(n))
    for qubit in range(n):
        circuit.append(XXPlusYYGate(np.pi / 2, np.pi / 2), [qubit, n + qubit])
    return circuit


def test_two_copies_are_sampled_without_their_joint_state(kinds):
    task = random_task(two_copies(6), settings=0, shots=300)
    task = replace(task, values=task.values.repeat(2, 0) * [[1], [0.5]], preparation_values=np.ones((2, 12)))
    copies = replace(task, values=task.values.repeat(100, 0), preparation_values=np.ones((200, 12)))
    counts = histograms(simulated(copies, AerSimulator())).reshape(2, 100, -1).sum(axis=1)
    assert kinds == ["paired"]
    assert fits(counts, exact_probabilities(task)) > ACCEPT


def test_the_chain_method_matches_state_vectors(kinds, monkeypatch):
    monkeypatch.setattr(methods, "_ALWAYS_STATE_VECTOR", 10)
    shuffled = QuantumCircuit(11).compose(xy_layers(11, 2, ring=False), [3, 9, 0, 5, 1, 10, 7, 2, 8, 4, 6])
    shuffled.cx(9, 3)
    task = random_task(shuffled, rows=2, settings=2, shots=20_000)
    assert fits(histograms(simulated(task, AerSimulator())), exact_probabilities(task)) > ACCEPT
    assert kinds == ["chain"]


@pytest.fixture
def no_density_matrix(monkeypatch):
    monkeypatch.setattr(methods, "ALWAYS_DENSE", 0)
    monkeypatch.setattr(methods, "WIDEST_DENSITY_MATRIX", 0)


@pytest.mark.parametrize("ring", [False, True])
def test_a_moving_window_matches_aers_density_matrix(kinds, no_density_matrix, ring):
    noise = Noise(
        depolarizing=0.03, amplitude_damping=0.04, over_rotation=0.2, stray_field=(0.1, -0.05, 0.2),
        t1=3e-6, t2=2e-6, readout=(0.01, 0.08),
    )  # fmt: skip
    task = random_task(xy_layers(7, ring=ring), rows=2, settings=2, shots=20_000, measured=(6, 0, 2, 3, 5))
    assert agreement(task, noise.backend(7)) > ACCEPT
    assert kinds == ["window"]
    assert agreement(task, noise.backend(7), replace(noise, amplitude_damping=0).backend(7)) < REJECT


@pytest.mark.parametrize(
    ("kind", "settings", "noisy"),
    [("network", 0, True), ("network", 1, True), ("window", 2, True), ("window", 2, False)],
)
def test_many_states_of_few_shots_move_together(kinds, monkeypatch, kind, settings, noisy):
    noise = Noise(depolarizing=0.03 * noisy, amplitude_damping=0.1 * noisy, readout=(0.01, 0.08))
    task = random_task(xy_layers(5), rows=4, settings=settings, shots=8000, measured=(4, 0, 2, 3))
    # As with probes, the rows share some of their gates.
    task.values[2:], task.preparation_values[1::2, :3] = task.values[:2], task.preparation_values[0, :3]
    if settings == 1:
        task.bases[:] = [0, 3, 2, 1]
    monkeypatch.setattr(methods, "_ENTRY_WORK", np.inf)
    assert agreement(task, noise.backend(5), method="automatic") > ACCEPT
    assert kinds == [kind]


@pytest.mark.parametrize(
    ("outcomes", "settings", "shots"), [(2, 1, 40_000), (64, 3000, 20), (512, 3, 40_000)]
)
@pytest.mark.parametrize(("order", "precision"), [("C", np.float32), ("F", float)])
def test_draws_follow_their_distribution_in_any_layout(outcomes, settings, shots, order, precision):
    rng = np.random.default_rng(0)
    chances = rng.dirichlet(np.full(outcomes, 5), 3)
    chances[1, 0] = chances[2, -1] = 0
    owners, cumulative = np.arange(settings) % 3, np.array(chances.cumsum(axis=1).T, precision, order=order)
    drawn = draw(cumulative, owners, shots, rng)
    counts = np.array([np.bincount(drawn[owners == own].ravel(), minlength=outcomes) for own in set(owners)])
    for own, expected in zip(counts, chances, strict=False):
        assert not own[expected == 0].any()
        assert chisquare(own[expected > 0], expected[expected > 0] * own.sum() / expected.sum()).pvalue > 1e-4


@pytest.mark.parametrize("qubits", [1, 2, 5])
def test_twirled_pauli_bases_have_the_probabilities_of_their_effects(qubits):
    rng = np.random.default_rng(qubits)
    states, axes = rng.normal(size=(2, 4**qubits)), rng.integers(3, size=(qubits, 30), dtype=np.uint8)
    detectors = [Detector(np.c_[[0.5] * 3, np.diag(rng.uniform(0.3, 0.5, 3))]) for _ in range(qubits)]
    assert all(own.along_paulis for own in detectors)
    assert not any(Detector(detectors[0].effects + 0.01 * tilt).along_paulis for tilt in np.eye(4))
    wanted = Settings(np.arange(30) % 2, dict(enumerate(axes)), dict(enumerate(detectors)), 1)
    cluster = Cluster(states.astype(np.float32), list(range(qubits)), True, ())
    ((_, found, _),) = sampling._distributions(cluster, wanted.states, wanted)
    for setting, own in enumerate(axes.T):
        effects = reduce(np.kron, [each.outcomes()[axis] for each, axis in zip(detectors, own, strict=True)])
        assert found[:, setting] == pytest.approx((effects @ states[setting % 2]).cumsum(), abs=1e-5)


@pytest.mark.parametrize("states", [1, 10**6], ids=["in time", "across"])
@pytest.mark.parametrize("seed", range(5))
def test_any_order_of_contraction_gives_the_dense_probabilities(monkeypatch, seed, states):
    rng = np.random.default_rng(seed)
    supports = [(q, q + 1) for q in range(4)] + [
        tuple(sorted(rng.permutation(5)[:2].tolist())) for _ in range(5)
    ]
    variants = [(Block(rng.normal(size=(3, 16, 16)) / 4, at), rng.integers(3, size=20)) for at in supports]
    detectors = {qubit: Detector(rng.normal(size=(1, 4))) for qubit in (3, 0, 4)}
    wanted = Settings(np.arange(20), dict.fromkeys(detectors, np.zeros(20, int)), detectors, 1)
    found = []

    def record(cumulative, owners, *_):
        found.append(cumulative.T[owners])
        return np.zeros((len(owners), 1), int)

    monkeypatch.setattr(network, "draw", record)
    network.sample_network(variants, network.plan_network(supports, range(9), states), wanted, rng)
    (cluster,) = evolve_from_zero([block.rows(of) for block, of in variants], tuple(range(5)), mixed=True)
    cluster.reorder([3, 0, 4, 1, 2])
    effects = reduce(np.kron, [own.outcomes()[0] for own in detectors.values()])
    expected = (cluster.states[:, ::16] @ effects.T).cumsum(axis=1)
    assert np.concatenate(found) == pytest.approx(expected, abs=1e-5 * abs(expected).max())


def test_a_ring_of_two_layers_is_contracted_without_its_density_matrix():
    supports = [(q, q + 1) if q < 9 else (0, 9) for q in range(10)] * 2
    assert network.plan_network(supports, range(20), states=500).entries <= 4**10 / 32


@pytest.mark.parametrize("noisy", [True, False])
def test_probes_in_a_window_share_the_gates_of_their_step(monkeypatch, noisy):
    noise = Noise(depolarizing=0.03 * noisy, amplitude_damping=0.1 * noisy, one_qubit_share=1)
    task = random_task(xy_layers(4), rows=6, settings=2, shots=3000)
    task.values[:] = task.values[[0, 1] * 3]
    variants, channels = [], methods.window_channels
    monkeypatch.setattr(methods, "_ENTRY_WORK", np.inf)
    monkeypatch.setattr(
        methods, "window_channels", lambda own, mixed: channels(variants.extend(own) or own, mixed)
    )
    assert agreement(task, noise.backend(4), method="automatic") > ACCEPT
    assert {(len(block.qubits), len(block.matrices)) for block, _ in variants} == {(1, 6), (2, 2)}


@settings(derandomize=True, max_examples=30, deadline=None)
@given(st.lists(st.lists(st.integers(0, 8), min_size=1, max_size=2, unique=True), min_size=1, max_size=25))
def test_a_window_keeps_the_order_of_each_qubits_gates(supports):
    window, present = narrow_window(supports), set()
    assert sorted(window.gates) == list(range(len(supports)))
    for qubit in range(9):
        own = [gate for gate in window.gates if qubit in supports[gate]]
        assert own == sorted(own)
        assert [g for g, gone in zip(window.gates, window.finished, strict=True) if qubit in gone] == own[-1:]
    for gate, finished, width in zip(*window, strict=True):
        present |= set(supports[gate])
        assert len(present) == width
        present -= set(finished)


def test_gate_noise_on_a_hundred_qubits_gives_each_light_cone_aers_distribution(kinds):
    noise = Noise(depolarizing=0.03, amplitude_damping=0.05)
    whole = xy_layers(100, ring=False)
    whole.assign_parameters(np.random.default_rng(0).uniform(-3, 3, whole.num_parameters), inplace=True)

    def piece(qubits):
        circuit = QuantumCircuit(len(qubits))
        circuit.ry(1.2, circuit.qubits)
        for gate in whole.data:
            if set(own := [whole.find_bit(qubit).index for qubit in gate.qubits]) <= set(qubits):
                circuit.append(gate.operation, [qubits.index(qubit) for qubit in own])
        return circuit

    ours = histograms(simulated(fixed_task(piece(range(100)), 20_000), noise.backend(100)), [51, 52, 53, 54])
    assert kinds == ["window"]
    cone = fixed_task(piece(range(50, 56)), 20_000, measured=(1, 2, 3, 4))
    compiled = compile_plan(Plan((cone,)), noise.backend(6))
    assert same_source(ours, own_histograms(cone, compiled, noise.backend(6))) > ACCEPT
    assert fits(ours, exact_probabilities(cone)) < REJECT


@pytest.mark.parametrize("small_bond", [0, 32], ids=["vector", "chain"])
def test_aers_trajectories_match_the_density_matrix(kinds, monkeypatch, request, small_bond):
    task = random_task(xy_layers(3), settings=2, shots=2500)
    backend = Noise(depolarizing=0.08, amplitude_damping=0.1, readout=(0.02, 0.1)).backend(3)
    reference = histograms(simulated(replace(task, shots=500_000), backend)) / 500_000
    request.getfixturevalue("no_density_matrix")
    monkeypatch.setattr(methods, "_WIDEST_WINDOW", 0)
    monkeypatch.setattr(methods, "_SMALL_BOND", small_bond)
    counts = histograms(simulated(task, backend))
    assert kinds == ["dense", "trajectories"]
    assert fits(counts, reference) > ACCEPT
    assert fits(counts, exact_probabilities(task)) < REJECT


@pytest.mark.parametrize("name", ["mps", "aer", "readout"])
def test_a_hundred_qubit_chain_keeps_the_weight_of_its_input(name):
    errors = np.random.default_rng(0).uniform(0, [0.02, 0.06], (100, 2)) * (name == "readout")
    backend = {
        "mps": AerSimulator(method="matrix_product_state"),
        "aer": load_backend("aer"),
        "readout": Noise(readout=errors).backend(100),
    }[name]
    task = random_task(xy_layers(100, 2, ring=False), settings=0, shots=1000)
    weights = bits_of(simulated(task, backend)).sum(axis=2)
    ones = np.sin(task.preparation_values[0] / 2) ** 2
    zero, one = errors.mean(axis=0)
    assert weights.mean() == pytest.approx(ones.sum() * (1 - one) + (100 - ones.sum()) * zero, abs=0.7)
    if name != "readout":
        assert weights.var() == pytest.approx((ones * (1 - ones)).sum(), rel=0.18)


def test_a_wide_product_circuit_shows_each_qubits_readout():
    backend = load_backend("fake_torino")
    task = replace(random_task(QuantumCircuit(120), 2, 0), preparation_values=np.outer([0, np.pi], [1] * 120))
    compiled = compile_plan(Plan((task,)), backend)
    ones = bits_of(simulate(Plan((task,)), compiled, backend, None, 0)["main"]).mean(axis=1)
    properties = backend.properties()
    for measured, name in ((ones[0], "prob_meas1_prep0"), (1 - ones[1], "prob_meas0_prep1")):
        listed = np.array([properties.qubit_property(qubit, name)[0] for qubit in compiled.readout_qubits])
        pulses = np.array([properties.gate_error("sx", qubit) for qubit in compiled.readout_qubits])
        assert np.all(abs(measured - listed) < 4.5 * np.sqrt(listed / task.shots) + 3 * pulses + 0.002)


def test_pitfall_idle_qubits_are_not_simulated():
    circuit = QuantumCircuit(3)
    circuit.h(0)
    circuit.cx(0, [1, 2])
    backend = load_backend("fake_fez")
    backend.target  # noqa: B018 - built before memory is traced
    tracemalloc.start()
    (counts,) = histograms(simulated(fixed_task(circuit), backend))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert 0.9 < (counts[0] + counts[7]) / 4000 < 1
    assert peak < 50e6


@pytest.mark.parametrize(
    "backend", [AerSimulator(), aer_with(), GenericBackendV2(2, seed=0), BasicSimulator()]
)
def test_pitfall_identical_steps_have_independent_shots(backend):
    circuit = QuantumCircuit(1)
    circuit.h(0)
    plan = Plan((fixed_task(circuit, 3000, rows=2), fixed_task(circuit, 3000, name="other")))
    compiled = compile_plan(plan, backend)
    first, again, other = (simulate(plan, compiled, backend, None, seed) for seed in (1, 1, 2))
    assert all(np.array_equal(first[name].packed, again[name].packed) for name in first)
    streams = np.concatenate([bits_of(shots)[..., 0] for shots in (*first.values(), other["main"])])
    shifted = [*streams, np.roll(streams[1], 2113), np.roll(streams[3], 1)]
    assert np.abs(np.corrcoef(shifted) - np.eye(len(shifted))).max() < 4.5 / np.sqrt(3000)


@pytest.mark.filterwarnings("ignore:.*has no QubitProperties")
@pytest.mark.parametrize("twirl", [False, True])
def test_another_backend_is_run_through_its_own_sampling(twirl):
    task = random_task(xy_layers(3), rows=2, settings=2, shots=40 if twirl else 500, twirl=twirl)
    calls = []

    class Own(GenericBackendV2):
        def run(self, circuits, **options):
            calls.append(circuits)
            return super().run(circuits, **options)

    backend = Own(4, coupling_map=[[0, 1], [1, 2], [2, 3]], noise_info=False, seed=1)
    assert fits(histograms(simulated(task, backend)), exact_probabilities(task)) > ACCEPT
    assert calls


def test_tasks_with_the_same_circuits_and_values_share_their_states(monkeypatch):
    task = random_task(xy_layers(3), rows=4, shots=2000)
    z = replace(
        task, name="z", bases=None, values=task.values[::-1], preparation_values=task.preparation_values[::-1]
    )
    evolved, evolve = [], methods.evolve_from_zero

    def counting(blocks, *arguments):
        evolved.append(max(len(block.matrices) for block in blocks))
        return evolve(blocks, *arguments)

    monkeypatch.setattr(methods, "evolve_from_zero", counting)
    plan, backend = Plan((task, z)), Noise(depolarizing=1e-9).backend(3)
    shots = simulate(plan, compile_plan(plan, backend), backend, None, 0)
    assert evolved == [4]
    assert all(fits(histograms(shots[own.name]), exact_probabilities(own)) > ACCEPT for own in plan.tasks)


def test_twirling_is_the_average_over_pauli_frames():
    noise = Noise(over_rotation=0.8, one_qubit_share=0)
    plain, twirled = (
        histograms(simulated(fixed_task(two_cz(), 40_000, twirl=twirl), noise.backend(2)))
        for twirl in (False, True)
    )
    # CP(a) is a mixture of Z strings once twirled, each of which flips its bits between Hadamards.
    phases = np.exp(0.8j * np.array([0, 0, 0, 1]))
    once = np.array(
        [abs(Pauli(z).to_matrix().diagonal() @ phases / 4) ** 2 for z in ("II", "IZ", "ZI", "ZZ")]
    )
    twice = np.array([[sum(once[a] * once[a ^ b] for a in range(4)) for b in range(4)]])
    assert fits(twirled, twice) > ACCEPT > REJECT > fits(plain, twice)
    options = Execution(sampler_options={"twirling": {"enable_gates": True}})
    assert (
        fits(histograms(simulated(fixed_task(two_cz(), 40_000), noise.backend(2), options)), twice) > ACCEPT
    )


def test_twirled_measurements_have_symmetric_errors():
    options = Execution(sampler_options={"twirling": {"enable_measure": True}})
    shots = simulated(fixed_task(QuantumCircuit(1)), Noise(readout=(0.0, 0.2)).backend(1), options)
    assert fits(histograms(shots), np.array([[0.9, 0.1]])) > ACCEPT


@pytest.mark.parametrize("gate", ["cx", "cz", "ecr", "rzz"])
@pytest.mark.parametrize("physical", [None, (0, 1)])
def test_pitfall_noise_on_another_gate_applies(gate, physical):
    circuit = QuantumCircuit(2)
    circuit.cz(0, 1)
    model = NoiseModel()
    model.add_all_qubit_quantum_error(depolarizing_error(0.2, 2), gate)
    shots = simulated(fixed_task(circuit, physical=physical), AerSimulator(noise_model=model))
    assert fits(histograms(shots), np.array([[0.85, 0.05, 0.05, 0.05]])) > ACCEPT


def test_a_generic_backend_is_simulated_with_its_own_noise():
    def generic(seed):
        return GenericBackendV2(3, coupling_map=[[0, 1], [1, 2]], seed=seed)

    task = random_task(xy_layers(3))
    assert agreement(task, generic(1)) > ACCEPT
    assert fits(histograms(simulated(task, generic(1))), exact_probabilities(task)) < REJECT
    assert backend_identity(generic(1)) == backend_identity(generic(1)) != backend_identity(generic(2))


def test_a_coupling_map_may_be_an_object_or_a_list():
    line, task = CouplingMap.from_line(3), random_task(xy_layers(3))
    model = aer_with().options.noise_model
    first, second = (AerSimulator(noise_model=model, coupling_map=own) for own in (line, list(line)))
    assert backend_identity(first) == backend_identity(second)
    assert np.array_equal(histograms(simulated(task, first)), histograms(simulated(task, second)))


@pytest.mark.parametrize("gates", [["u1", "u2", "u3"], ["ry", "rz"]])
def test_noise_on_other_one_qubit_gates_applies(gates):
    model = NoiseModel()
    model.add_all_qubit_quantum_error(depolarizing_error(0.1, 1), gates)
    task = random_task(xy_layers(2, ring=False))
    assert agreement(task, AerSimulator(noise_model=model)) > ACCEPT
    assert (
        fits(histograms(simulated(task, AerSimulator(noise_model=model))), exact_probabilities(task)) < REJECT
    )


def test_pitfall_noise_that_touches_no_gate_is_refused():
    task = random_task(xy_layers(3))
    on_cx = aer_with(gates=["cx"]).options.noise_model
    elsewhere, labelled, joint, waiting = (NoiseModel() for _ in range(4))
    waiting.add_all_qubit_quantum_error(depolarizing_error(0.1, 1), "id")
    elsewhere.add_quantum_error(depolarizing_error(0.1, 2), "cx", [5, 6])
    labelled.add_all_qubit_quantum_error(depolarizing_error(0.1, 2), "my_label")
    joint.add_readout_error(ReadoutError(np.full((4, 4), 0.25)), [0, 1])
    for backend, message in [
        (
            AerSimulator(target=GenericBackendV2(3, ["rz", "sx", "x", "cz"]).target, noise_model=on_cx),
            "cx touch no gate.*hold cz",
        ),
        (AerSimulator(noise_model=elsewhere), "cx touch no gate"),
        (AerSimulator(noise_model=labelled), "my_label touch no gate"),
        (AerSimulator(noise_model=waiting), "id touch no gate"),
        (AerSimulator(noise_model=joint), "Aer ignores"),
        (AerSimulator(noise_model=NoiseModel.from_backend(load_backend("fake_manila"))), "coupling_map"),
    ]:
        with pytest.raises(InputError, match=message):
            simulated(task, backend)


def test_what_will_not_fit_is_refused_before_any_work():
    deep = Plan((random_task(xy_layers(60, 12), settings=0),))
    with pytest.raises(InputError, match="entangles 60 qubits"):
        checked_work(deep, compile_plan(deep, AerSimulator()), AerSimulator())
    with pytest.raises(InputError, match="fewer shots"):
        simulated(fixed_task(QuantumCircuit(2), 10**13), AerSimulator())


def test_hours_of_simulation_are_announced():
    plan, backend = Plan((random_task(xy_layers(40, 3), 10, 0, 100_000),)), Noise(dephasing=0.01).backend(40)
    with pytest.warns(UserWarning, match="minutes on one core"):
        checked_work(plan, compile_plan(plan, backend), backend)


def test_quick_widths_depend_on_the_noise():
    assert simulates_quickly(20, AerSimulator())
    assert simulates_quickly(20, Noise(readout=0.02).backend(20))
    assert simulates_quickly(8, aer_with())
    assert not simulates_quickly(16, aer_with())
    assert not simulates_quickly(16, load_backend("fake_torino"))


def test_a_run_too_large_to_analyse_is_refused_and_can_be_predicted(tmp_path):
    ansatz, backend = ansatzes.xy(2, 1), Noise(depolarizing=0.01).backend(2)
    trajectory = Trajectory(ansatz, np.ones((400, ansatz.num_parameters)))
    experiment = Experiment(trajectory, U1(2), protocol="populations", shots=MAX_SHOTS_PER_STEP)
    for refused in (partial(experiment.run, directory=tmp_path / "run"), experiment.plan):
        with pytest.raises(InputError, match=r"Analysing 400 steps.*subsystem.*Experiment\.predict"):
            refused(backend)
    assert not (tmp_path / "run").exists()
    assert experiment.predict(backend).device.breaking.value > 0


@pytest.mark.parametrize("layers", [1, 2, 3])
def test_the_bound_on_bonds_holds(layers):
    circuit = xy_layers(12, layers, ring=False)
    circuit.ry(1.0, circuit.qubits)
    circuit = circuit.reverse_ops()
    bound = circuit.assign_parameters(np.random.default_rng(0).uniform(1, 2, circuit.num_parameters))
    found = max(
        site.shape[2] for site in mps_tensors(transpile(bound, basis_gates=["u", "cx"], optimization_level=0))
    )
    assert 2**layers <= found <= largest_bond([at for _, at in interactions(circuit)], range(12)) <= 4**layers


def test_deep_probes_on_ten_qubits_are_weighed_by_their_own_method():
    task, backend = random_task(xy_layers(10, 12), rows=3000, settings=0, shots=1), aer_with()
    plan = Plan((task,))
    assert simulation.checked_work(plan, compile_plan(plan, backend), backend) < 6e10  # a minute
