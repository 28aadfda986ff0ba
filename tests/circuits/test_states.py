"""Circuits as users have them, against Qiskit's own state vectors."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from qiskit import ClassicalRegister, QuantumCircuit, QuantumRegister, transpile
from qiskit.circuit import Gate, Parameter, ParameterVector, library
from qiskit.circuit.random import random_circuit
from qiskit.quantum_info import (
    Kraus,
    SparsePauliOp,
    Statevector,
    random_clifford,
    random_hermitian,
    random_statevector,
    random_unitary,
)
from qiskit.synthesis import MatrixExponential, SuzukiTrotter
from qiskit.transpiler import CouplingMap
from qiskit_aer.library import SaveStatevector, SetStatevector

from qiskit_symorg import InputError, Trajectory
from qiskit_symorg.circuits import ansatzes
from qiskit_symorg.simulation.states import state_vectors

T = Parameter("t")
HAMILTONIAN = SparsePauliOp(["XXI", "IYY", "ZIZ", "XYZ", "III"], [0.4, 0.7, -0.2, 0.3, 1.0])


def assert_same_states(trajectory, circuits):
    expected = np.array([Statevector(circuit).data for circuit in circuits])
    overlaps = np.einsum("ti,ti->t", expected.conj(), state_vectors(trajectory.segments))
    np.testing.assert_allclose(abs(overlaps), 1, atol=1e-9)


def custom_gate(name):
    inner = QuantumCircuit(2, name=name)
    inner.ry(T, 0)
    inner.cx(0, 1)
    return inner.to_gate()


class MatrixOnly(Gate):
    def __init__(self):
        super().__init__("mine", 2, [])

    def __array__(self, dtype=None, copy=None):
        return random_unitary(4, seed=5).data


OPERATIONS = {
    "custom": lambda: custom_gate("mine"),
    "custom with a standard name": lambda: custom_gate("swap"),
    "controlled custom": lambda: custom_gate("mine").control(1, annotated=False),
    "annotated": lambda: library.RXGate(T).control(2, annotated=True),
    "open control": lambda: library.CRYGate(T, ctrl_state=0),
    "multi-controlled phase": lambda: library.MCPhaseGate(T, 3),
    "multi-controlled X": lambda: library.MCXGate(3),
    "u": lambda: library.UGate(T, 2 * T, T.cos()),
    "qft": lambda: library.QFTGate(3),
    "permutation": lambda: library.PermutationGate([2, 0, 1]),
    "diagonal": lambda: library.DiagonalGate(np.exp(1j * np.arange(4))),
    "unitary": lambda: library.UnitaryGate(random_unitary(8, seed=1)),
    "clifford": lambda: random_clifford(3, seed=2),
    "matrix only": MatrixOnly,
    "pauli": lambda: library.PauliGate("XYZ"),
    "library block": lambda: library.efficient_su2(2, reps=1).assign_parameters([T] * 8).to_instruction(),
    "hamiltonian": lambda: library.HamiltonianGate(random_hermitian(4, seed=3), T),
    "exact evolution": lambda: library.PauliEvolutionGate(HAMILTONIAN, T, synthesis=MatrixExponential()),
    "global phase": lambda: library.GlobalPhaseGate(T),
}


@pytest.mark.parametrize("kind", OPERATIONS)
def test_any_gate_gives_qiskits_state(kind):
    operation = OPERATIONS[kind]()
    circuit = QuantumCircuit(4)
    circuit.append(operation, [3, 0, 2, 1][: operation.num_qubits])
    state = random_statevector(16, seed=4)
    weights = [0.7] * circuit.num_parameters

    ours = state_vectors(Trajectory(circuit, weights, inputs=state).segments)[0]

    assert state.evolve(circuit.assign_parameters(weights)).equiv(Statevector(ours))


@pytest.mark.parametrize("synthesis", [None, SuzukiTrotter(reps=2)])
def test_an_evolution_gate_is_the_product_formula_that_would_run(synthesis):
    circuit = QuantumCircuit(3)
    circuit.h(0)
    circuit.append(library.PauliEvolutionGate(HAMILTONIAN, T, synthesis=synthesis), range(3))
    compiled = transpile(circuit, basis_gates=["cz", "rz", "sx"], optimization_level=1)
    assert_same_states(Trajectory(circuit, [0.5, 2.0]), [compiled.assign_parameters([t]) for t in (0.5, 2.0)])
    assert not Statevector(circuit.assign_parameters([2.0])).equiv(compiled.assign_parameters([2.0]))


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.integers(1, 11), st.integers(0, 10**6))
def test_random_circuits_give_qiskits_state(width, seed):
    circuit = random_circuit(width, 4, seed=seed)
    assert_same_states(Trajectory.from_circuits([circuit]), [circuit])


@pytest.mark.parametrize("layout", [[0, 1, 2, 3], [6, 0, 4, 2]])
def test_a_routed_ansatz_follows_its_layout_behind_a_logical_encoder(layout):
    ansatz, encoder = ansatzes.xy(4, ring=True, breaking=True), ansatzes.ry_encoder(4)
    routed = transpile(
        ansatz,
        coupling_map=CouplingMap.from_line(9),
        basis_gates=["cz", "rz", "sx", "x"],
        initial_layout=layout,
        seed_transpiler=1,
    )
    routed.measure_all()
    rng = np.random.default_rng(0)
    weights, inputs = rng.normal(size=ansatz.num_parameters), rng.normal(size=(3, 4))
    bound = ansatz.assign_parameters(weights)

    trajectory = Trajectory(routed, weights, encoder=encoder, inputs=inputs)

    segment = trajectory.segments[0]
    assert trajectory.num_qubits == 4
    assert list(segment.physical[:4]) == layout
    assert 8 not in segment.physical
    assert [segment.physical[wire] for wire in segment.measured] == routed.layout.final_index_layout()
    once = [encoder.assign_parameters(row).compose(bound) for row in inputs]
    assert_same_states(trajectory, once)
    assert_same_states(trajectory.repeated(2), [circuit.compose(bound) for circuit in once])


def test_a_routed_encoder_hands_over_its_qubits_in_logical_order():
    encoder = library.zz_feature_map(4, reps=1)
    routed = transpile(encoder, coupling_map=CouplingMap.from_line(4), seed_transpiler=1)
    inputs = [0.1, 0.5, 0.9, 1.7]
    trajectory = Trajectory(QuantumCircuit(4), encoder=routed, inputs=inputs)
    assert_same_states(trajectory, [encoder.assign_parameters(inputs)])


def test_pitfall_registers_and_final_measurements_are_dropped_from_a_copy():
    circuit = QuantumCircuit(QuantumRegister(1, "a"), QuantumRegister(2, "b"), ClassicalRegister(2, "c"))
    circuit.initialize(random_statevector(4, seed=1), [2, 0])
    circuit.ry(T, 1)
    expected = circuit.assign_parameters([0.3])
    circuit.measure_all()
    before = circuit.copy()

    trajectory = Trajectory(circuit, [0.3])

    assert_same_states(trajectory, [expected])
    assert (trajectory.ansatz.num_clbits, len(trajectory.ansatz.qregs)) == (0, 1)
    assert circuit == before


def test_pitfall_circuits_that_are_not_unitary_are_refused():
    measured, reset, conditional, opaque, prepared = (QuantumCircuit(2, 1) for _ in range(5))
    measured.measure(1, 0)
    measured.cx(0, 1)
    reset.h(0)
    reset.reset(0)
    conditional.measure(0, 0)
    with conditional.if_test((0, 1)):
        conditional.x(1)
    opaque.append(Gate("secret", 1, []), [0])
    prepared.initialize("01")
    cases = [(measured, "measures qubit 1"), (reset, "resets"), (conditional, "if_else"), (opaque, "secret")]
    for circuit, message in cases:
        with pytest.raises(InputError, match=message):
            Trajectory(circuit)
    with pytest.raises(InputError, match="initialises"):
        Trajectory(prepared, encoder=ansatzes.ry_encoder(2), inputs=[1, 2])


def test_encoder_and_ansatz_may_share_parameter_names():
    ansatz, encoder = library.real_amplitudes(3, reps=3), library.efficient_su2(3, reps=1)
    weights, inputs = np.random.default_rng(0).normal(size=(2, 12))
    trajectory = Trajectory(ansatz, {"θ": weights}, encoder=encoder, inputs={"θ": inputs})
    assert_same_states(
        trajectory, [encoder.assign_parameters(inputs).compose(ansatz.assign_parameters(weights))]
    )
    assert trajectory.encoder.compose(trajectory.ansatz).num_parameters == 24


def test_a_parameter_that_only_sets_a_phase_keeps_its_column():
    w = ParameterVector("w", 2)
    circuit = QuantumCircuit(1, global_phase=w[0])
    circuit.ry(w[1], 0)
    assert_same_states(Trajectory(circuit, [5.0, 0.4]), [circuit.assign_parameters([5.0, 0.4])])


def test_states_too_large_for_memory_are_refused():
    with pytest.raises(InputError, match="60 qubits"):
        state_vectors(Trajectory(QuantumCircuit(60)).segments)


def test_boxes_and_aers_probes_are_transparent():
    circuit, expected = QuantumCircuit(2), QuantumCircuit(2)
    with circuit.box():
        circuit.h(1)
    circuit.append(SaveStatevector(2), [0, 1])
    expected.h(1)
    assert_same_states(Trajectory(circuit), [expected])


@pytest.mark.parametrize(
    "operation",
    [
        SetStatevector([0, 1]),
        Gate("x", 1, []),
        library.RXGate(np.nan),
        Kraus([np.diag([1, 0]), np.diag([0, 1])]).to_instruction(),
    ],
    ids=lambda operation: operation.name,
)
def test_instructions_with_no_unitary_are_refused_by_name(operation):
    circuit = QuantumCircuit(1)
    circuit.append(operation, [0])
    with pytest.raises(InputError, match=repr(operation.name)):
        Trajectory(circuit)
