"""Exact gradients of states that go in stages, and on threads."""

import importlib
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector
from qiskit.circuit.library import get_standard_gate_name_mapping
from qiskit.quantum_info import SparsePauliOp, Statevector, random_pauli_list, random_unitary
from threadpoolctl import threadpool_limits

import qiskit_symorg as so
from qiskit_symorg.core import workers
from qiskit_symorg.simulation.adjoint import simulator, stages
from tests.reference.learning import derivative

STANDARD = get_standard_gate_name_mapping()
NAMES = [
    "rx",
    "ry",
    "rz",
    "u",
    "r",
    "cp",
    "crx",
    "cry",
    "rzz",
    "rzx",
    "ryy",
    "xx_plus_yy",
    "h",
    "t",
    "y",
    "sx",
    "cx",
    "iswap",
    "ecr",
    "ccx",
    "cswap",
]


def scrambled(width, seed, features=2, gates=24):
    """Gates between any qubits, with shared weights and with inputs that enter many times."""
    rng, circuit = np.random.default_rng(seed), QuantumCircuit(width)
    w, x = ParameterVector("w", 3), list(ParameterVector("x", features))
    angles = [*w, 0.5 * w[0] - w[2], 0.7, *x, *(w[1] * own for own in x)]
    for qubit in range(width):
        circuit.ry(x[qubit % features] if x else 0.3 + qubit, qubit)
    for name in rng.choice(NAMES, gates):
        gate = STANDARD[name].base_class(*(angles[rng.integers(len(angles))] for _ in STANDARD[name].params))
        circuit.append(gate, rng.permutation(width)[: gate.num_qubits].tolist())
    circuit.unitary(random_unitary(8, seed=seed), [width - 1, 0, 2])
    for weight, qubit in zip(w, rng.permutation(width).tolist(), strict=False):
        circuit.rx(weight, qubit)
    paulis = [random_pauli_list(width, 3, seed=seed + k, phase=False) for k in range(2)]
    observables = [
        SparsePauliOp(own, rng.normal(size=3)) + SparsePauliOp("Z" + "I" * (width - 1)) for own in paulis
    ]
    return so.Model(circuit, observables, input_params=x)


def dense(model, weights, inputs):
    states = [
        Statevector(row).evolve(model.ansatz.assign_parameters(weights))
        if np.iscomplexobj(row)
        else Statevector(model.ansatz.assign_parameters([*weights, *row]))
        for row in inputs
    ]
    return np.array([[state.expectation_value(own).real for own in model.observables] for state in states])


def assert_matches_dense(model, inputs):
    rng = np.random.default_rng(0)
    weights, direction, targets = rng.normal(size=3), rng.normal(size=3), rng.normal(size=(len(inputs), 2))
    back, outputs, ahead = (dense(model, weights + step * direction, inputs) for step in (-1e-5, 0, 1e-5))
    slopes = (ahead - back) / 2e-5
    assert np.abs(slopes).max() > 1e-3
    assert model.predict(weights, inputs) == pytest.approx(outputs, abs=1e-12)
    assert model.jacobian(weights, inputs) @ direction == pytest.approx(slopes, abs=1e-7)
    slope = np.mean(2 * (outputs - targets) * slopes)
    assert model.gradient(weights, inputs, targets) @ direction == pytest.approx(slope, abs=1e-7)
    return weights, targets


@pytest.fixture
def small_parts(monkeypatch):
    """Six qubits then go in many stages, of two tasks each."""
    monkeypatch.setattr(simulator, "WHOLE_QUBITS", 4)
    monkeypatch.setattr(stages, "PART_QUBITS", 3)
    monkeypatch.setattr(stages, "TASK_AMPLITUDES", 32)
    monkeypatch.setattr(stages, "_LOOKAHEAD", 20)


@pytest.mark.parametrize("seed", range(4))
def test_stages_agree_with_dense_states(small_parts, seed):
    rng, features = np.random.default_rng(seed), 2 * (seed % 2)
    states = rng.normal(size=(2, 128)).view(complex)
    inputs = rng.normal(size=(2, 2)) if features else states / np.linalg.norm(states, axis=1)[:, None]
    model = scrambled(6, seed, features)
    weights, targets = assert_matches_dense(model, inputs)
    hessian = derivative(lambda point: model.gradient(point, inputs, targets), weights)
    assert model.hessian(weights, inputs, targets) == pytest.approx(hessian, abs=1e-6)


def test_a_gate_wider_than_a_part(small_parts):
    narrow = scrambled(6, 1)
    circuit = narrow.ansatz.copy()
    circuit.unitary(random_unitary(16, seed=0), [5, 0, 3, 1])
    assert_matches_dense(so.Model(circuit, narrow.observables, input_params="x"), np.ones((1, 2)))


def test_fourteen_qubits_agree_with_dense_states():
    assert_matches_dense(scrambled(14, 5), np.array([[0.4, 1.1]]))


@pytest.mark.parametrize(("width", "samples"), [(11, 70), (14, 3), (17, 1)])
def test_results_do_not_depend_on_the_threads(width, samples, monkeypatch):
    model, rng = scrambled(width, 2, gates=8), np.random.default_rng(0)
    arguments = rng.normal(size=3), rng.normal(size=(samples, 2)), rng.normal(size=(samples, 2))
    owner, name = (simulator, "sweep") if width == 11 else (stages, "retreat_parts")
    kernel, seen = getattr(owner, name), set()
    monkeypatch.setattr(owner, name, lambda *given: seen.add(threading.current_thread()) or kernel(*given))
    with threadpool_limits(1):
        alone = model.gradient(*arguments)
    assert seen == {threading.current_thread()}
    running = threading.active_count()
    for threads in (2, 3):
        monkeypatch.setattr(simulator, "allowed_threads", lambda threads=threads: threads)
        with threadpool_limits(threads), ThreadPoolExecutor(2) as callers:
            found = list(callers.map(lambda _: model.gradient(*arguments), range(2)))
        assert found[0].tolist() == found[1].tolist() == alone.tolist()
    # Each of the four calls had threads of its own, which have ended.
    assert len(seen) >= 5
    assert threading.active_count() == running


@pytest.mark.parametrize("limit", [1, 2])
def test_threads_follow_the_limit_with_aer_loaded(limit):
    importlib.import_module("qiskit_aer")
    workers._loaded_libraries.cache_clear()
    with threadpool_limits(limit):
        assert workers.allowed_threads() == limit
