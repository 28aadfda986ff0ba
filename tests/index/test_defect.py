import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from qiskit import QuantumCircuit, qasm2, transpile
from qiskit.circuit import Parameter, ParameterVector
from qiskit.circuit.library import XXPlusYYGate, efficient_su2
from qiskit.circuit.random import random_circuit
from qiskit.quantum_info import Operator, random_statevector
from qiskit.transpiler import CouplingMap

from qiskit_symorg import (
    SU2,
    U1,
    InputError,
    Parity,
    Permutation,
    Reflection,
    SpinFlip,
    Trajectory,
    Translation,
)
from qiskit_symorg.circuits import ansatzes
from qiskit_symorg.index.defect.defect import defect
from qiskit_symorg.simulation.states import state_vectors
from tests.reference.circuits import formula_defect, unitary_defect

GROUPS = [U1, SU2, Parity, SpinFlip, Reflection, Translation, Permutation]
T = Parameter("t")


def weights_for(circuit, rows=1, seed=0):
    return np.random.default_rng(seed).normal(size=(rows, circuit.num_parameters))


def both(result):
    return [result.value, result.relative]


def compiled(circuit, level=2, **options):
    return transpile(
        circuit, basis_gates=["cz", "rz", "sx", "x"], optimization_level=level, seed_transpiler=1, **options
    )


def rx_layer(width):
    circuit = QuantumCircuit(width)
    circuit.rx(T, range(width))
    return circuit


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.sampled_from(GROUPS), st.integers(3, 5), st.integers(0, 10**6))
def test_random_circuits_follow_the_dense_formula(group, width, seed):
    rng, w = np.random.default_rng(seed), ParameterVector("w", 6)
    circuit = QuantumCircuit(width)
    circuit.h(range(width))
    for angle, name in zip(w, ["rx", "crz", "rzz", "cp", "ry", "rzx"], strict=True):
        circuit.compose(random_circuit(width, 1, max_operands=3, seed=rng.integers(10**6)), inplace=True)
        qubits = rng.permutation(width)[: 1 if name in ("rx", "ry") else 2].tolist()
        getattr(circuit, name)(rng.normal() * angle + rng.normal(), *qubits)
    weights = rng.normal(size=(2, 6))

    result = defect(Trajectory(circuit, weights), group(width))

    expected = np.mean([formula_defect(circuit, row, group(width)) for row in weights], axis=0)
    np.testing.assert_allclose(both(result), expected, rtol=1e-6)
    assert result.method == "generator"


@pytest.mark.parametrize(("width", "compliance"), [(4, 0.715), (10, 0.982)])
def test_the_defect_shrinks_with_size_and_the_relative_defect_does_not(width, compliance):
    result = defect(Trajectory(rx_layer(width), [0.3]), U1(width))
    assert np.exp(-3 * result.value) == pytest.approx(compliance, abs=5e-4)
    assert result.relative == pytest.approx(1)


@pytest.mark.parametrize("width", [4, 12, 100])
@pytest.mark.parametrize(
    ("build", "group"), [(ansatzes.xy, U1), (ansatzes.heisenberg, SU2), (ansatzes.xy, Parity)]
)
def test_equivariant_layers_score_exactly_zero_also_when_compiled(build, group, width):
    ansatz = build(width, 1 if width == 100 else 2)
    for circuit in (ansatz, compiled(ansatz)):
        result = defect(Trajectory(circuit, weights_for(ansatz, 3)), group(width))
        assert (result.value, result.relative, result.method) == (0.0, 0.0, "symmetric")


@pytest.mark.parametrize("group", [U1, SU2, Reflection])
@pytest.mark.parametrize("options", [{"level": 0}, {"level": 3}, {"initial_layout": [5, 0, 3, 1]}])
def test_a_compiled_circuit_scores_as_its_source(group, options):
    ansatz = ansatzes.xy(4, ring=True, breaking=True).compose(efficient_su2(4, reps=1))
    weights = weights_for(ansatz, 2)
    routed = compiled(ansatz, coupling_map=CouplingMap.from_line(6), **options)
    source, result = (defect(Trajectory(circuit, weights), group(4)) for circuit in (ansatz, routed))
    assert source.value > 0.01
    np.testing.assert_allclose(both(result), both(source), rtol=1e-7)


def test_a_hundred_compiled_qubits_with_fields_match_the_closed_form():
    ansatz = ansatzes.xy(100, 1, breaking=True)
    weights = weights_for(ansatz)[0]
    hops, fields = weights[:99], weights[99:]
    expected = np.linalg.norm(weights[199:] / 2) / np.sqrt(hops @ hops / 8 + fields @ fields / 4)
    assert defect(Trajectory(compiled(ansatz), weights), U1(100)).relative == pytest.approx(expected)


def test_rz_between_cx_gates_does_not_pass_as_symmetric():
    circuit = QuantumCircuit(2)
    circuit.cx(0, 1)
    circuit.rz(T, 1)
    circuit.cx(1, 0)
    expected = formula_defect(circuit, np.array([0.4]), U1(2))
    assert expected[0] > 0.1
    np.testing.assert_allclose(both(defect(Trajectory(circuit, [0.4]), U1(2))), expected)


def test_a_unitary_that_commutes_scores_zero_whatever_its_generator():
    circuit = QuantumCircuit(2)
    circuit.ry(T, 0)
    circuit.z(0)
    circuit.ry(T, 0)
    circuit.rx(2 * np.pi * T, 1)
    assert formula_defect(circuit, np.array([1.0]), U1(2))[0] > 0.1
    assert defect(Trajectory(circuit, [1.0, 2.0]), U1(2)).value == 0.0


def xx_then_yy(width):
    circuit = QuantumCircuit(width)
    for gate in (circuit.rxx, circuit.ryy):
        for qubit in range(width - 1):
            gate(T, qubit, qubit + 1)
    return circuit


def undone_rx(width):
    circuit = rx_layer(width)
    circuit.rz(2 * T, 0)
    circuit.rx(-T, range(width))
    return circuit


@pytest.mark.parametrize("width", [3, 7])
@pytest.mark.parametrize("build", [xx_then_yy, undone_rx])
def test_breaking_that_the_generator_hides_is_read_from_the_unitary(build, width):
    circuit = build(width)
    result = defect(Trajectory(circuit, [0.0, 0.6]), U1(width))
    expected = unitary_defect(Operator(circuit.assign_parameters([0.6])).data, U1(width))
    np.testing.assert_allclose(both(result), expected)
    assert result.method == "unitary"


def test_hidden_breaking_is_found_on_a_hundred_qubits():
    wide, narrow = (defect(Trajectory(undone_rx(width), [0.6]), U1(width)) for width in (100, 3))
    assert wide.relative == pytest.approx(narrow.relative)
    assert defect(Trajectory(xx_then_yy(100), [0.6]), U1(100)).relative > 0.1


@pytest.mark.parametrize("group", GROUPS)
@pytest.mark.parametrize("width", [4, 7])
def test_bound_circuits_get_the_mean_defect_of_their_unitaries(group, width):
    ansatz = efficient_su2(width, reps=1)
    circuits = [ansatz.assign_parameters(row) for row in weights_for(ansatz, 2)]
    expected = np.mean([unitary_defect(Operator(each).data, group(width)) for each in circuits], axis=0)
    for steps in (circuits, compiled(circuits)):
        np.testing.assert_allclose(both(defect(Trajectory.from_circuits(steps), group(width))), expected)


def test_random_vectors_estimate_the_unitary_defect_of_twelve_qubits():
    narrow, wide = QuantumCircuit(4), QuantumCircuit(12)
    for circuit in (narrow, wide):
        circuit.cx(0, 1)
        circuit.ry(0.4, 1)
    result = defect(Trajectory(wide), Reflection(12))
    assert result.relative == pytest.approx(unitary_defect(Operator(narrow).data, Reflection(4))[1], rel=0.01)
    assert "random vectors" in result.notes[-1]


def test_steps_without_a_generator_stay_out_of_the_mean_and_reference_weights_replace_it():
    ansatz = ansatzes.xy(3, 1, breaking=True)
    first, second = weights_for(ansatz, 2)
    one, two = (formula_defect(ansatz, row, U1(3))[0] for row in (first, second))
    rows = [0 * first, first, first, second]
    assert defect(Trajectory(ansatz, rows), U1(3)).value == pytest.approx((2 * one + two) / 3)
    assert defect(Trajectory(ansatz, rows, reference_weights=second), U1(3)).value == pytest.approx(two)


@pytest.mark.parametrize(
    "start",
    [{}, {"inputs": random_statevector(8, seed=1)}, {"encoder": ansatzes.ry_encoder(3), "inputs": [1, 2, 3]}],
)
def test_opening_x_gates_move_to_the_encoder_and_keep_the_states(start):
    ansatz = QuantumCircuit(3)
    ansatz.x([0, 1])
    ansatz.compose(ansatzes.xy(3), inplace=True)
    trajectory = Trajectory(ansatz, weights_for(ansatz, 2), **start)

    result = defect(trajectory, U1(3))

    assert result.value == 0.0
    assert "X gates" in result.notes[-1]
    assert "x" not in result.trajectory.ansatz.count_ops()
    assert trajectory.ansatz.count_ops()["x"] == 2
    np.testing.assert_allclose(state_vectors(result.trajectory.segments), state_vectors(trajectory.segments))


def test_opening_x_gates_stay_where_they_are_undone():
    ansatz = QuantumCircuit(2)
    ansatz.x(0)
    ansatz.rx(T, 1)
    ansatz.x(0)
    assert defect(Trajectory(ansatz, [0.3]), U1(2)).trajectory.encoder is None


@pytest.mark.parametrize("group", [Reflection, Translation, Permutation])
def test_maps_of_many_qubits_are_proved_by_relabelling(group):
    width = 24
    circuit = QuantumCircuit(width)
    for qubit in range(width):
        circuit.h(qubit)
        circuit.ry(T, qubit)
    for second in range(width):
        for first in range(second):
            circuit.rzz(2 * T, first, second)
    assert defect(Trajectory(circuit, [0.3, 0.5]), group(width)).value == 0.0
    circuit.rx(T, 0)
    # X on qubit 0 breaks one generator, and H_θ/t has 25 terms of 1/2 and 276 of 1.
    expected = np.sqrt(0.5 / (25 / 4 + 276)) / len(group(width).generators)
    assert defect(Trajectory(circuit, [0.3, 0.5]), group(width)).relative == pytest.approx(expected)


def test_a_wide_unitary_that_cannot_be_checked_is_not_called_symmetric():
    ring = ansatzes.evolution(24, trotter_steps=1, ring=True)
    assert (
        defect(Trajectory(ansatzes.evolution(6, trotter_steps=1, ring=True), [0.5]), Translation(6)).value > 0
    )
    result = defect(Trajectory(ring, [0.5]), Translation(24))
    assert (result.value, result.method) == (None, "unavailable")
    assert defect(Trajectory(ring, [0.5]), Reflection(24)).value == 0.0


def test_past_the_cap_symmetric_fixed_gates_are_skipped_and_others_give_none():
    symmetric, generic = QuantumCircuit(20), QuantumCircuit(20)
    for layer in range(7):
        for qubit in range(layer % 2, 19, 2):
            for circuit in (symmetric, generic):
                circuit.append(XXPlusYYGate(1.0), [qubit, qubit + 1])
                circuit.rzz(0.7, qubit, qubit + 1)
            generic.ry(0.5, qubit)
    skipped, failed = (
        defect(Trajectory(c.compose(rx_layer(20)), [0.3]), U1(20)) for c in (symmetric, generic)
    )
    assert skipped.relative == pytest.approx(1)
    assert "leaves out" in skipped.notes[-1]
    assert failed.value is None
    assert "70,000 terms" in failed.notes[0]


@pytest.mark.parametrize(
    ("name", "conserves"),
    [
        ("basis_trotter_n4", True),
        ("variational_n4", True),
        ("qnn_indep_qiskit_4", False),
        ("ising_n10", False),
    ],
)
def test_published_circuits(shared, name, conserves):
    circuit = qasm2.load(
        shared / "circuits" / f"{name}.qasm", custom_instructions=qasm2.LEGACY_CUSTOM_INSTRUCTIONS
    )
    assert (defect(Trajectory(circuit), U1(circuit.num_qubits)).value == 0.0) is conserves


def test_a_symmetry_of_another_width_is_refused():
    with pytest.raises(InputError, match="on 5 qubits, but the trajectory has 4"):
        defect(Trajectory(rx_layer(4), [0.1]), U1(5))
