"""Twirled readout on every simulator, against Aer running the four pulse variants."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit.library import RXGate
from qiskit.providers import BackendV2, Options
from qiskit.providers.basic_provider import BasicSimulator
from qiskit.providers.fake_provider import GenericBackendV2
from qiskit_aer import AerSimulator
from qiskit_aer.noise import (
    NoiseModel,
    ReadoutError,
    amplitude_damping_error,
    coherent_unitary_error,
    depolarizing_error,
)

from qiskit_symorg.compiling.compiler import compile_plan
from qiskit_symorg.compiling.execution import Execution
from qiskit_symorg.core.plan import PASSES, PAULI_AXES, Plan
from qiskit_symorg.core.record import Record
from qiskit_symorg.jobs import local_jobs
from qiskit_symorg.jobs.acquisition import Acquisition
from qiskit_symorg.simulation.shots import simulate as simulate_module
from tests.simulation.sampled import (
    bits_of,
    fits,
    fixed_task,
    histograms,
    random_task,
    same_source,
    simulated,
    xy_layers,
)

MISREADS = ReadoutError([[0.98, 0.02], [0.18, 0.82]])


def aer_with(sx=None, cz=None):
    model = NoiseModel(["rz", "sx", "x", "cz"])
    model.add_all_qubit_readout_error(MISREADS)
    for name, error in {"sx": sx, "cz": cz}.items():
        if error is not None:
            model.add_all_qubit_quantum_error(error, name)
    return AerSimulator(noise_model=model)


def long_pulses():
    return aer_with(coherent_unitary_error(RXGate(0.25).to_matrix()).compose(amplitude_damping_error(0.03)))


def variants_on_aer(task, backend):
    """Histograms from all 4ⁿ choices of variants, whose pulses are written out here."""
    n, body = len(task.wires), compile_plan(Plan((task,)), backend).tasks[task.name].body
    body = body.assign_parameters([*task.values[0], *task.preparation_values[0]])
    counts = np.zeros((task.settings, 2**n), int)
    for setting, row in enumerate(counts):
        axes = np.zeros((n, 2)) if task.bases is None else task.axes[task.bases[0, setting]]
        circuits, masks = [], []
        for choice in product(product((0, 1), repeat=2), repeat=n):
            circuits.append(circuit := body.copy())
            masks.append(sum(opposite << qubit for qubit, (opposite, _) in enumerate(choice)))
            for qubit, ((polar, azimuth), (opposite, other)) in enumerate(zip(axes, choice, strict=True)):
                a, b = (-azimuth - np.pi, polar) if opposite else (-azimuth, np.pi - polar)
                for angle in (a + np.pi, -b) if other else (a, b):
                    circuit.rz(angle, qubit)
                    circuit.sx(qubit)
            circuit.measure_all()
        result = backend.run(circuits, shots=task.shots // 4**n, seed_simulator=setting * 10**6).result()
        for index, mask in enumerate(masks):
            for outcome, count in result.get_counts(index).int_outcomes().items():
                row[outcome ^ mask] += count
    return counts


@pytest.mark.parametrize("settings", [0, 3], ids=["Z alone", "bases"])
@pytest.mark.parametrize("simulator", ["auto", "aer"])
def test_simulators_agree_with_the_real_pulses(simulator, settings):
    task = random_task(xy_layers(2, ring=False), settings=settings, shots=16_000, twirl_readout=True)
    backend = long_pulses()
    judge = variants_on_aer(task, backend)
    assert same_source(histograms(simulated(task, backend, Execution(simulator=simulator))), judge) > 1e-3
    assert same_source(histograms(simulated(replace(task, twirl_readout=False), backend)), judge) < 1e-9


@pytest.mark.parametrize("simulator", ["auto", "aer"])
def test_long_pulses_do_not_tilt_the_axis(simulator):
    """|0⟩ along X and Y must read at random. One pulse sequence alone gives ⟨Y⟩ = ±0.2 or so."""
    backend = aer_with(coherent_unitary_error(RXGate(0.25).to_matrix()))
    bases = np.array([[[0], [1]]])
    task = fixed_task(QuantumCircuit(1), 16_000, axes=PAULI_AXES, bases=bases, twirl_readout=True)
    counts = histograms(simulated(task, backend, Execution(simulator=simulator)))
    assert fits(counts, np.full((2, 2), 0.5)) > 1e-3


def ghz(n):
    circuit = QuantumCircuit(n)
    circuit.h(0)
    for qubit in range(n - 1):
        circuit.cx(qubit, qubit + 1)
    return circuit


def two_copies(n):
    """Each copy is in |0…0⟩ + |1…1⟩. Only the first pair is swapped, so the other qubits still agree."""
    circuit = ghz(n).tensor(ghz(n))
    circuit.swap(0, n)
    for qubit in range(1, n):
        circuit.cz(qubit, n + qubit)
    return circuit


@pytest.mark.parametrize(
    ("kind", "circuit", "noise"),
    [
        ("dense", ghz(4), 1e-6),
        ("dense", ghz(12), 0),
        ("chain", ghz(30), 0),
        ("window", ghz(16), 1e-6),
        ("paired", two_copies(9), 0),
    ],
    ids=["density matrix", "state vector", "chain", "window", "two copies"],
)
def test_every_method_misreads_zeros_and_ones_alike(monkeypatch, kind, circuit, noise):
    """With 2% and 18%, three equal bits are each misread with a chance of 10%."""
    choose, kinds = simulate_module.choose_method, []

    def spy(*arguments, **options):
        kinds.append((method := choose(*arguments, **options)).kind)
        return method

    monkeypatch.setattr(simulate_module, "choose_method", spy)
    model = NoiseModel(["rz", "sx", "h", "cx", "cz", "swap"])
    model.add_all_qubit_readout_error(MISREADS)
    if noise:
        model.add_all_qubit_quantum_error(depolarizing_error(noise, 2), "cx")
    shots = simulated(fixed_task(circuit, twirl_readout=True), AerSimulator(noise_model=model))
    assert set(kinds) == {kind}
    ones = np.bitwise_count(np.arange(8))
    expected = (0.1**ones * 0.9 ** (3 - ones) + 0.9**ones * 0.1 ** (3 - ones)) / 2
    assert fits(histograms(shots, slice(1, 4)), expected[None]) > 1e-3


def test_aer_leaves_no_trace_of_the_variants_in_the_order_of_shots():
    task = fixed_task(QuantumCircuit(1), 400, rows=40, twirl_readout=True)
    quarters = bits_of(simulated(task, aer_with(), Execution(simulator="aer"))).reshape(160, 100).sum(axis=1)
    # Binomial shots give 9 ± 1, and a variant for each quarter would give 73.
    assert quarters.var() < 13


def test_a_reused_circuit_gains_the_rotation():
    task, backend = fixed_task(ghz(2)), aer_with()
    earlier = compile_plan(Plan((task,)), backend)
    later = compile_plan(Plan((replace(task, twirl_readout=True),)), backend, reuse=earlier).tasks["main"]
    assert later.circuit is earlier.tasks["main"].circuit
    assert later.measured_circuit().num_parameters == 4


class Ageing(BackendV2):
    """A perfect sampler until it has run `life` shots. From then on it misreads qubit 0 every time."""

    max_circuits = None

    def __init__(self, life, failing_job=None):
        super().__init__(name="ageing")
        self.life, self.failing_job, self.shots, self.jobs = life, failing_job, 0, 0
        self._target = GenericBackendV2(2, noise_info=False).target

    @property
    def target(self):
        return self._target

    @classmethod
    def _default_options(cls):
        return Options(shots=1024, memory=False)

    def run(self, circuits, shots, **_):
        self.jobs += 1
        if self.jobs == self.failing_job:
            raise ConnectionError
        aged = []
        for circuit in circuits:
            aged.append(circuit.remove_final_measurements(inplace=False))
            aged[-1].add_register(*circuit.cregs)
            if self.shots >= self.life:
                aged[-1].x(0)
            aged[-1].measure([0, 1], [0, 1])
            self.shots += shots
        return BasicSimulator().run(aged, shots=shots, memory=True)


@pytest.mark.parametrize("jobs", [1, 4])
def test_a_plain_sampler_runs_in_passes_and_resumes(monkeypatch, tmp_path, jobs):
    monkeypatch.setattr(local_jobs, "checked_work", lambda *_: jobs * local_jobs._WORK_PER_JOB)
    flip = QuantumCircuit(2)
    flip.x(1)
    along_z = {"axes": PAULI_AXES, "bases": np.full((1, PASSES, 2), 2)}
    plan = Plan(
        (
            fixed_task(flip, 3, "settings", twirl_readout=True, interleave="settings", **along_z),
            fixed_task(flip, 2, "rows", rows=PASSES, twirl_readout=True, interleave="rows"),
            fixed_task(flip, 16 * PASSES, "shots", twirl_readout=True),
        )
    )
    # With four jobs, the third is lost.
    backend = Ageing(plan.executions * 3 // 4, failing_job=3 if jobs > 1 else None)
    run = Acquisition.begin(Record("experiment"), backend, tmp_path, Execution(initial_layout=[0, 1]), 1)
    if jobs > 1:
        with pytest.raises(ConnectionError):
            run.submit(plan)
        assert run.status().counts["done"] == 2
    for shots in run.measure(plan).values():
        bits = np.unpackbits(shots.packed, axis=1, count=2, bitorder="little").reshape(4, -1, 2)
        assert (bits == np.array([[0, 1], [0, 1], [0, 1], [1, 1]])[:, None]).all()
    assert backend.shots == plan.executions
    assert backend.jobs == jobs + (jobs > 1)  # A provider may queue, or charge for, each call.
