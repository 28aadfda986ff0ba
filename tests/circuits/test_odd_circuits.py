"""Circuits for which a shortcut that goes by names or by `is_symbol()` gives a wrong number."""

import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit import (
    AnnotatedOperation,
    ControlModifier,
    Gate,
    Parameter,
    ParameterVector,
    PowerModifier,
)
from qiskit.circuit.library import CRYGate, RYGate, iSwapGate
from qiskit.quantum_info import Operator
from qiskit_aer import AerSimulator

import qiskit_symorg as so
from qiskit_symorg.circuits.lowering import lower
from qiskit_symorg.echo.circuit import echo_circuit
from qiskit_symorg.echo.exact import exact_otoc
from tests.differential.circuits import ODD_NAMES

W, X = ParameterVector("w", 2), Parameter("x")
WEIGHTS = [0.9, 0.4]


def rotated(angle):
    circuit = QuantumCircuit(2)
    circuit.ry(angle, 0)
    return circuit


@pytest.mark.parametrize(
    "angle", [(X * W[0] + W[1]).assign(X, 0), np.dot([0, 1], W), W[0] + W[1] - W[0]], ids=str
)
def test_a_parameter_that_cancels_turns_nothing(angle):
    circuit, z = rotated(angle), np.cos(0.4)
    trajectory, model = so.Trajectory(circuit, WEIGHTS), so.Model(circuit, "IZ")
    assert model.predict(WEIGHTS) == pytest.approx([0.9211], abs=1e-4)
    gradient = [0, -2 * z * np.sin(0.4)]
    assert model.gradient(WEIGHTS, None, [0]) == pytest.approx(gradient)
    assert exact_otoc(trajectory.segments, "IZ", None).value[0, 0] == pytest.approx(np.cos(0.8))

    populations = [(1 + z) / 2, (1 - z) / 2, 0]
    assert so.ideal(trajectory, so.U1(2)).populations.value[0] == pytest.approx(populations)
    run = so.Experiment(trajectory, so.U1(2), protocol="populations", shots=10_000, seed=0).run(
        AerSimulator()
    )
    assert run.index().populations.value[0] == pytest.approx(populations, abs=0.01)  # 5 standard errors

    # The defect weighs a breaking RY against a symmetric RZ, so it shows the size of the angle.
    plain = rotated(W[1])
    for each in (circuit, plain):
        each.rz(W[0], 1)
    found, wanted = (
        so.ideal(so.Trajectory(each, WEIGHTS), so.U1(2)).defect.value for each in (circuit, plain)
    )
    assert found == pytest.approx(wanted)


@pytest.mark.parametrize("name", ODD_NAMES)
def test_a_gate_is_what_it_does_whatever_its_name(name):
    inner, circuit = QuantumCircuit(2, name=name), QuantumCircuit(2)
    inner.h([0, 1])
    circuit.append(inner.to_gate(), [0, 1])
    assert so.ideal(so.Trajectory(circuit), so.U1(2)).populations.value[0] == pytest.approx([0.25, 0.5, 0.25])
    circuit.append(Gate(name, 1, []), [0])
    with pytest.raises(so.InputError, match="has no definition"):
        so.Trajectory(circuit)


def test_an_annotation_acts_on_the_gate_and_not_on_its_namesake():
    inner, circuit = QuantumCircuit(1, name="x"), QuantumCircuit(2)
    inner.ry(0.4, 0)
    circuit.append(AnnotatedOperation(inner.to_gate(), ControlModifier(1)), [0, 1])
    assert Operator(so.Trajectory(circuit).ansatz).equiv(CRYGate(0.4))
    circuit.append(AnnotatedOperation(RYGate(X), PowerModifier(0.5)), [0])
    with pytest.raises(so.InputError, match=r"free parameters to the power 0\.5"):
        so.Trajectory(circuit, [1.0])


def test_an_amplitude_encoder_points_to_state_vectors():
    encoder = QuantumCircuit(1)
    encoder.append(Gate("ParameterizedInitialize", 1, list(W)), [0])
    with pytest.raises(so.InputError, match="state vectors as inputs"):
        so.Trajectory(QuantumCircuit(1), encoder=encoder, inputs=[0.6, 0.8])


def test_an_echo_undoes_gates_whose_inverse_is_no_standard_gate():
    circuit = QuantumCircuit(2)
    circuit.iswap(0, 1)
    circuit.csx(0, 1)
    segments = so.Trajectory(circuit).segments
    assert Operator(echo_circuit(segments[0], "IX").assign_parameters([0])).equiv(np.eye(4))
    # Z on the control commutes with CSX, and iSWAP only moves it to the other qubit.
    assert exact_otoc(segments, "IZ", None).value[0] == pytest.approx([1, 1])


def test_an_echo_keeps_labels_on_the_way_back():
    circuit = QuantumCircuit(2)
    circuit.append(iSwapGate(label="mine"), [0, 1])
    circuit.append(RYGate(X, label="turn"), [0])
    echo = echo_circuit(so.Trajectory(circuit, [1.0]).segments[0], "IX")
    assert [gate.label for gate in echo.data if gate.label] == ["mine", "turn", "turn", "mine"]
    assert Operator(echo.assign_parameters([0.7, 0])).equiv(np.eye(4))


def test_the_gates_of_a_lowered_circuit_hold_its_own_angles():
    circuit = QuantumCircuit(1)
    circuit.append(RYGate(2 * X), [0])
    shifted = lower(so.Trajectory(circuit, [1.0]).ansatz).circuit()
    assert shifted[0].operation.params == list(shifted.parameters)
