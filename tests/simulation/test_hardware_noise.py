"""The channels of real chips against dense algebra, and schedules against Aer."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit import Delay
from qiskit.circuit.library import HGate, RXGate, RZGate
from qiskit.quantum_info import Operator, SparsePauliOp, Statevector
from qiskit.transpiler import PassManager
from qiskit.transpiler.passes import ALAPScheduleAnalysis, PadDelay
from qiskit_aer import AerSimulator
from qiskit_aer.noise import (
    LocalNoisePass,
    NoiseModel,
    depolarizing_error,
    phase_damping_error,
    thermal_relaxation_error,
)
from qiskit_aer.noise.device import basic_device_gate_errors
from qiskit_ibm_runtime.executor.dynamical_decoupling import generate_dd_pass_manager
from qiskit_ibm_runtime.options_models import DynamicalDecouplingOptions

import qiskit_symorg as so
from qiskit_symorg import Execution, InputError, Noise, Plan, load_backend
from qiskit_symorg.backends.chip import active_qubits, placed_operations
from qiskit_symorg.backends.load import backend_identity, twin_of, unscheduled
from qiskit_symorg.compiling.compiler import compile_plan
from qiskit_symorg.simulation.shots import methods
from qiskit_symorg.simulation.shots import simulate as simulation
from qiskit_symorg.simulation.shots.simulate import choose_route, simulate
from tests.simulation.sampled import (
    exact_probabilities,
    fits,
    fixed_task,
    full_circuits,
    histograms,
    random_task,
    same_source,
    simulated,
    xy_layers,
)

ACCEPT, REJECT = 1e-3, 1e-9
ON_AER = Execution(simulator="aer")
JOINT = Noise(readout=[(0.01, 0.06), (0.03, 0.1), (0, 0.04)], readout_pairs=0.03, readout_crosstalk=0.08)


def decoupling(simulator="auto", **options):
    return Execution(
        simulator=simulator, sampler_options={"dynamical_decoupling": {"enable": True, **options}}
    )


@pytest.fixture
def force(monkeypatch):
    """Have every part simulated by the named method."""

    def choose(kind, part):
        order, window = list(part.qubits), methods.narrow_window([qubits for qubits, _ in part.groups])
        if kind == "dense" or not part.groups:
            return methods._dense(part)
        if kind == "window":
            return methods.Method(kind, part, 2.0 ** max(window.widths), window=window)
        return methods.Method("trajectories" if part.mixed else "chain", part, 64, order=order)

    return lambda kind: monkeypatch.setattr(simulation, "choose_method", lambda part, **_: choose(kind, part))


def confusion(noise):
    """P(read | held) of three qubits in a row."""
    matrix = np.zeros((8, 8))
    for held, wrong, left, right in product(range(8), range(8), (0, 1), (0, 1)):
        bits = [held >> qubit & 1 for qubit in range(3)]
        excited = [bits[1], bits[0] + bits[2], bits[1]]
        errors = [noise.readout[q][bits[q]] + noise.readout_crosstalk * excited[q] for q in range(3)]
        events = zip(
            [*errors, *[noise.readout_pairs] * 2], [wrong & 1, wrong & 2, wrong & 4, left, right], strict=True
        )
        matrix[held ^ wrong ^ 3 * left ^ 6 * right, held] += np.prod(
            [p if hit else 1 - p for p, hit in events]
        )
    return matrix


def twirled(matrix):
    return np.mean([matrix[np.ix_(np.arange(8) ^ flip, np.arange(8) ^ flip)] for flip in range(8)], axis=0)


@pytest.mark.parametrize("twirl", [False, True])
@pytest.mark.parametrize("kind", ["density matrix", "dense", "chain", "window"])
def test_joint_readout_errors_act_on_the_flipped_bits(kind, twirl, force):
    force("dense" if kind == "density matrix" else kind)
    noise = replace(JOINT, depolarizing=1e-9 * (kind == "density matrix"))
    task = random_task(xy_layers(3), rows=2, settings=2, shots=10_000, twirl_readout=twirl)
    counts, ideal = histograms(simulated(task, noise.backend())), exact_probabilities(task)
    right, wrong = (twirled(confusion(noise)), confusion(noise))[:: 1 if twirl else -1]
    assert fits(counts, ideal @ right.T) > ACCEPT > REJECT > fits(counts, ideal @ wrong.T)


def test_joint_readout_errors_on_aer_and_under_the_samplers_flips():
    task = random_task(xy_layers(3), settings=2, shots=10_000)
    ideal = exact_probabilities(task)
    assert fits(histograms(simulated(task, JOINT.backend(), ON_AER)), ideal @ confusion(JOINT).T) > ACCEPT
    flipped = simulated(
        task, JOINT.backend(), Execution(sampler_options={"twirling": {"enable_measure": True}})
    )
    assert fits(histograms(flipped), ideal @ twirled(confusion(JOINT)).T) > ACCEPT


@pytest.mark.parametrize("kind", ["dense", "window"])
def test_noisy_pulses_tie_each_outcome_to_its_flip(kind, force):
    force(kind)
    noise = replace(JOINT, readout_crosstalk=0.4, over_rotation=0.6, one_qubit_share=1)
    task = fixed_task(QuantumCircuit(3), 40_000, twirl_readout=True)
    pulse = RXGate(np.pi / 2 + 0.6)
    # With no flip, the second pulse undoes the first; with one, their errors add up.
    ones = [
        Statevector([1, 0]).evolve(pulse).evolve(RZGate(b)).evolve(pulse).probabilities() for b in (np.pi, 0)
    ]
    expected = np.zeros(8)
    for flip in range(8):
        held = np.kron(np.kron(ones[flip >> 2], ones[flip >> 1 & 1]), ones[flip & 1])
        expected += (confusion(noise) @ held)[np.arange(8) ^ flip] / 8
    assert fits(histograms(simulated(task, noise.backend())), expected[None]) > ACCEPT


@pytest.mark.parametrize("kind", ["dense", "chain", "window", "aer"])
def test_qubits_start_in_one(kind, force):
    force(kind)
    task = random_task(
        QuantumCircuit(4).compose(xy_layers(3), range(3)), settings=2, preparation=QuantumCircuit(4)
    )
    expected = 0
    for bits in product((0, 1), repeat=4):
        start = QuantumCircuit(4)
        for qubit in np.flatnonzero(bits):
            start.x(qubit)
        expected += (
            0.15 ** sum(bits)
            * 0.85 ** (4 - sum(bits))
            * exact_probabilities(replace(task, preparation=start))
        )
    counts = histograms(
        simulated(task, Noise(preparation=0.15).backend(4), ON_AER if kind == "aer" else None)
    )
    assert fits(counts, expected) > ACCEPT > REJECT > fits(counts, exact_probabilities(task))


def ramsey(*waits, echo=False):
    circuit = QuantumCircuit(1)
    circuit.h(0)
    for wait in waits:
        circuit.delay(wait, 0, unit="us")
        if echo:
            circuit.x(0)
    circuit.h(0)
    return circuit


@pytest.mark.parametrize("simulator", ["auto", "aer"])
def test_detuning_is_constant_within_a_shot(simulator):
    backend, shots = Noise(detuning=50e3).backend(1), 20_000 if simulator == "auto" else 400
    plain = Execution(simulator=simulator)
    # Two waits dephase as one of their sum does: by a Gaussian, and not an exponential.
    contrast = np.exp(-((2 * np.pi * 50e3 * 5e-6) ** 2) / 2)
    task = fixed_task(ramsey(2, 3), shots)
    assert (
        fits(histograms(simulated(task, backend, plain)), np.array([[1 + contrast, 1 - contrast]]) / 2)
        > ACCEPT
    )
    assert histograms(simulated(fixed_task(ramsey(3, 3, echo=True), shots), backend, plain))[0, 1] == 0
    for sequence in ("XX", "XpXm", "XY4") if simulator == "auto" else ("XX",):
        assert histograms(simulated(task, backend, decoupling(simulator, sequence_type=sequence)))[0, 1] == 0


@pytest.mark.parametrize("rows", [1, 20])
@pytest.mark.parametrize("depolarizing", [0, 1e-9])
def test_detuning_of_entangled_qubits_is_the_mean_over_their_fields(rows, depolarizing):
    def circuit(fields=None):
        built, layer = QuantumCircuit(2), xy_layers(2, ring=False).assign_parameters([1.1, 0.3, -0.8])
        for _ in range(2):
            built.compose(layer, inplace=True)
            built.barrier()
            for qubit in range(2):
                if fields is None:
                    built.delay(4, qubit, unit="us")
                else:
                    built.rz(2 * np.pi * 20e3 * 4e-6 * fields[qubit], qubit)
            built.barrier()
        return built

    task = random_task(circuit(), rows=rows, settings=1, shots=40_000 // rows)
    noise = Noise(detuning=20e3, depolarizing=depolarizing, one_qubit_time=1e-15, two_qubit_time=1e-15)
    nodes, weights = np.polynomial.hermite_e.hermegauss(4)
    expected = sum(
        weights[i]
        * weights[j]
        / (2 * np.pi)
        * exact_probabilities(replace(task, circuit=circuit(nodes[[i, j]])))
        for i, j in product(range(len(nodes)), repeat=2)
    )
    counts = histograms(simulated(task, noise.backend(2)))
    assert fits(counts, expected) > ACCEPT > REJECT > fits(counts, exact_probabilities(task))


def test_detuning_past_the_window_is_refused(monkeypatch):
    monkeypatch.setattr(methods, "_WIDEST_WINDOW", 1)
    with pytest.raises(InputError, match="Detuning is simulated shot by shot"):
        simulated(random_task(xy_layers(3)), Noise(detuning=1e4).backend(3))


def test_the_new_channels_are_scaled_saved_and_switched_off(tmp_path):
    noise = Noise(preparation=0.01, readout_pairs=0.3, readout_crosstalk=0.002, detuning=1e4)
    assert noise.scaled(2) == Noise(
        preparation=0.02, readout_pairs=0.5, readout_crosstalk=0.004, detuning=2e4
    )
    assert Noise.load(noise.save(tmp_path / "noise.toml")) == noise
    backend = noise.backend(3)
    assert backend.sources[-2:] == ("preparation", "detuning")
    task = random_task(xy_layers(3))
    silent = histograms(simulated(task, backend.without("readout", "preparation", "detuning")))
    assert fits(silent, exact_probabilities(task)) > ACCEPT
    for name in noise.to_dict():
        assert backend_identity(replace(noise, **{name: 0}).backend(3)) != backend_identity(backend)
        with pytest.raises(InputError, match=name):
            Noise(**{name: -0.1})


def by_aer(circuit, snapshot):
    """Aer's density matrix for a scheduled circuit, with the snapshot's gate, delay and readout errors."""
    target, used = snapshot.target, set(placed_operations(circuit))
    read = [qubits[0] for name, qubits in placed_operations(circuit) if name == "measure"]
    order = {
        circuit.find_bit(item.clbits[0]).index: circuit.find_bit(item.qubits[0]).index
        for item in circuit.data
        if item.name == "measure"
    }
    small = type(target)(qubit_properties=target.qubit_properties, num_qubits=target.num_qubits)
    for name in {name for name, _ in used} - {"barrier", "delay", "measure"}:
        small.add_instruction(
            target.operation_from_name(name), {at: target[name][at] for own, at in used if own == name}
        )
    model, noisy = NoiseModel(), QuantumCircuit(circuit.num_qubits)
    for name, qubits, error in basic_device_gate_errors(target=small):
        model.add_quantum_error(error, name, qubits)
    for item, (name, qubits) in zip(circuit.data, placed_operations(circuit), strict=True):
        if name == "delay" and qubits[0] in read:
            own = target.qubit_properties[qubits[0]]
            noisy.append(
                thermal_relaxation_error(own.t1, min(own.t2, 2 * own.t1), item.params[0] * target.dt), qubits
            )
        elif name not in ("measure", "barrier") and {*qubits} <= {*read}:
            noisy.append(item.operation, qubits)
    noisy.save_probabilities([order[bit] for bit in sorted(order)])
    chances = (
        AerSimulator(method="density_matrix", noise_model=model).run(noisy).result().data()["probabilities"]
    )
    misread = np.eye(1)
    for bit in sorted(order):
        zero, one = (
            snapshot.properties().qubit_property(order[bit], f"prob_meas{1 - s}_prep{s}")[0] for s in (0, 1)
        )
        misread = np.kron([[1 - zero, one], [zero, 1 - one]], misread)
    return (misread @ chances)[None]


@pytest.fixture(scope="module")
def staircase():
    """Three flights of XXZ blocks on six qubits of fake_fez, and the circuit that the device would get."""
    circuit, snapshot = QuantumCircuit(6), load_backend("fake_fez")
    circuit.x([0, 2, 4])
    for _ in range(3):
        for qubit in range(5):
            circuit.rxx(0.7, qubit, qubit + 1)
            circuit.ryy(0.7, qubit, qubit + 1)
            circuit.rzz(0.4, qubit, qubit + 1)
        circuit.barrier()
    plan = Plan((task := fixed_task(circuit, 400_000),))
    compiled = compile_plan(plan, snapshot)
    (sent,) = full_circuits(task, compiled)
    assert len(active_qubits(sent)) == 6

    def counts(execution=None, backend=snapshot):
        return histograms(simulate(plan, compiled, backend, execution, 1)["main"])

    return snapshot, sent, counts


def test_pitfall_waiting_qubits_relax(staircase):
    snapshot, sent, counts = staircase
    timed = PassManager([ALAPScheduleAnalysis(target=snapshot.target), PadDelay(target=snapshot.target)]).run(
        sent
    )
    scheduled, hurried = by_aer(timed, snapshot), by_aer(sent, snapshot)
    assert fits(counts(), scheduled) > ACCEPT > REJECT > fits(counts(), hurried)
    assert fits(counts(backend=unscheduled(snapshot)), hurried) > ACCEPT


@pytest.mark.parametrize(
    "options", [{}, {"sequence_type": "XY4", "scheduling_method": "asap", "skip_reset_qubits": True}]
)
def test_pitfall_decoupling_pulses_are_simulated(staircase, options):
    snapshot, sent, counts = staircase
    pulsed = generate_dd_pass_manager(snapshot, DynamicalDecouplingOptions(enable=True, **options)).run(sent)
    expected = by_aer(pulsed, snapshot)
    assert fits(counts(decoupling(**options)), expected) > ACCEPT > REJECT > fits(counts(), expected)


@pytest.mark.parametrize("execution", [Execution(), decoupling()], ids=["waiting", "decoupled"])
def test_aer_keeps_the_schedule_of_the_fast_simulation(execution):
    circuit = xy_layers(3, ring=False)
    circuit.delay(3, 0, unit="us")
    task, twin = (
        random_task(circuit, settings=2, shots=40_000),
        twin_of(load_backend("fake_manila")).scaled(5),
    )
    fast, aer = (
        histograms(simulated(task, twin, replace(execution, simulator=own))) for own in ("auto", "aer")
    )
    assert same_source(fast, aer) > ACCEPT
    assert same_source(fast, histograms(simulated(task, unscheduled(twin)))) < REJECT


def test_options_that_are_not_simulated_are_named():
    compiled = compile_plan(Plan((fixed_task(ramsey(1)),)), AerSimulator())
    assert "decoupling was not simulated" in choose_route(compiled, AerSimulator(), decoupling()).notes[0]
    backend = Noise(t1=1e-4).backend(1)
    assert choose_route(compiled, backend, decoupling()).notes == ()
    options = {"execution": {"rep_delay": 1e-4}, "twirling": {"enable_gates": True, "strategy": "all"}}
    twirling, ignored = choose_route(compiled, backend, Execution(sampler_options=options)).notes
    assert "twirling was simulated without" in twirling
    assert ignored.endswith("execution.rep_delay, twirling.strategy.")


@pytest.mark.parametrize("kind", ["snapshot", "snapshot that has run", "twin"])
def test_a_model_set_on_a_device_replaces_its_noise(kind):
    backend = twin_of(load_backend("fake_manila")) if kind == "twin" else load_backend("fake_manila")
    circuit, identity = QuantumCircuit(2), backend_identity(backend)
    circuit.cx(0, 1)
    if kind == "snapshot that has run":
        backend.run(circuit.measure_all(inplace=False), shots=1).result()
        assert backend_identity(backend) == identity
    model = NoiseModel()
    model.add_all_qubit_quantum_error(depolarizing_error(0.4, 2), "cx")
    backend.set_options(noise_model=model)
    for execution in (None, ON_AER):
        counts = histograms(simulated(fixed_task(circuit), backend, execution))
        assert fits(counts, np.array([[0.7, 0.1, 0.1, 0.1]])) > ACCEPT
    assert backend_identity(backend) != identity
    with pytest.raises(InputError, match="taken apart"):
        so.sweep(so.Experiment(so.Trajectory(circuit, np.zeros((1, 0))), so.U1(2)), backend, noise=[1, 2])


@pytest.mark.parametrize("far", [False, True], ids=["own spectators", "a shared spectator"])
def test_crosstalk_is_twirled_together_with_its_gate(far):
    pair, noise = ([0, 2] if far else [0, 1]), Noise(over_rotation=1.5, crosstalk=1.1, one_qubit_share=0)
    circuit, error = QuantumCircuit(3), QuantumCircuit(3)
    circuit.cz(*pair)
    error.cp(1.5, *pair)
    for coupled in [(0, 1), (2, 1)] if far else [(1, 2)]:
        error.rzz(1.1, *coupled)
    task = random_task(circuit, rows=12, settings=1, shots=64, twirl=True)
    # The twirled error is the mixture of its Pauli terms, each with its squared amplitude.
    expected = sum(
        abs(amplitude) ** 2
        * exact_probabilities(replace(task, circuit=circuit.compose(pauli.to_instruction())))
        for terms in [SparsePauliOp.from_operator(Operator(error))]
        for pauli, amplitude in zip(terms.paulis, terms.coeffs, strict=True)
    )
    compiled = compile_plan(Plan((task,)), noise.backend(3))
    assert choose_route(compiled, noise.backend(3), None, [task]).simulator == ("aer" if far else "fast")
    assert fits(histograms(simulated(task, noise.backend(3), ON_AER)), expected) > ACCEPT
    if not far:
        assert fits(histograms(simulated(replace(task, shots=20_000), noise.backend(3))), expected) > ACCEPT


def test_noise_passes_are_told_apart_by_their_settings_and_code():
    def identity(strength, gates=Delay, kind=depolarizing_error):
        model = NoiseModel()
        model._custom_noise_passes.append(LocalNoisePass(lambda *_: kind(strength, 1), gates))
        backend = AerSimulator(noise_model=model)
        before = backend_identity(backend)
        backend.run(ramsey(1).measure_all(inplace=False), shots=1).result()
        assert backend_identity(backend) == before
        return before

    others = identity(0.2), identity(0.1, HGate), identity(0.1, kind=lambda p, _: phase_damping_error(p))
    assert len({identity(0.1), *others}) == 4
    assert identity(0.1) == identity(0.1)
