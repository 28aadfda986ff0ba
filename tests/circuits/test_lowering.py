import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter, ParameterVector
from qiskit.circuit.library import get_standard_gate_name_mapping
from qiskit.quantum_info import Operator, random_unitary
from scipy.linalg import expm

from qiskit_symorg.circuits.lowering import Fixed, lower
from qiskit_symorg.circuits.normalise import normalise
from qiskit_symorg.core.errors import InputError

PARAMETRISED = [
    gate for name, gate in get_standard_gate_name_mapping().items() if gate.params and name != "delay"
]


def rebuilt(lowered, angles):
    total = Operator(np.eye(2**lowered.num_qubits))
    for gate in lowered.gates:
        if isinstance(gate, Fixed):
            matrix = gate.matrix
        else:
            generator = gate.generator.to_matrix()
            assert abs(np.trace(generator)) < 1e-14
            matrix = expm(-1j * angles[gate.angle] * generator)
        total = total.compose(Operator(matrix), list(gate.qubits))
    return total


@pytest.mark.parametrize("gate", PARAMETRISED, ids=lambda gate: gate.name)
@pytest.mark.parametrize("free", ["all", "first", "last"])
def test_every_standard_gate_lowers_to_its_own_matrix(gate, free):
    count = len(gate.params)
    chosen = {"all": range(count), "first": [0], "last": [count - 1]}[free]
    w = ParameterVector("w", count)
    circuit = QuantumCircuit(3)
    params = [1.5 * w[i] + 0.2 if i in chosen else 0.3 + i for i in range(count)]
    circuit.append(gate.base_class(*params), [2, 0][: gate.num_qubits])
    values = np.random.default_rng(1).normal(size=(1, circuit.num_parameters))

    lowered = lower(normalise(circuit, "circuit").circuit)
    angles = lowered.angles(values)[0]

    expected = Operator(circuit.assign_parameters(values[0]))
    assert rebuilt(lowered, angles).equiv(expected)
    assert Operator(lowered.circuit().assign_parameters(angles)).equiv(expected)


def test_the_circuit_of_angles_keeps_unitaries_barriers_and_delays():
    circuit = QuantumCircuit(2)
    circuit.unitary(random_unitary(4, seed=1).data.T, [1, 0])
    circuit.barrier()
    circuit.delay(16, 0)
    circuit.ry(Parameter("a") / 2, 1)
    again = lower(normalise(circuit, "circuit").circuit).circuit()
    assert again.count_ops() == circuit.count_ops()
    assert Operator(again.assign_parameters([0.2])).equiv(circuit.assign_parameters([0.4]))


def test_angles_and_their_derivatives_match_the_formulas():
    a, b = Parameter("a"), Parameter("b")
    circuit = QuantumCircuit(1)
    for angle in (a, 2 * a - b + 1, a * b.sin(), abs(b) + a**2):
        circuit.rx(angle, 0)
    angles = lower(circuit).angles
    x, y = 0.7, -0.4
    values, gradient = np.array([[x, y]]), np.array([[1.0, 2.0, 3.0, 4.0]])

    jacobian = [[1, 0], [2, -1], [np.sin(y), x * np.cos(y)], [2 * x, -1]]
    np.testing.assert_allclose(angles(values)[0], [x, 2 * x - y + 1, x * np.sin(y), abs(y) + x**2])
    np.testing.assert_allclose(angles.offsets, [0, 1, 0, 0])
    np.testing.assert_allclose(angles.jacobian(values)[0], jacobian)
    curvature = [[8, 3 * np.cos(y)], [3 * np.cos(y), -3 * x * np.sin(y)]]
    np.testing.assert_allclose(angles.curvature(values, gradient)[0], curvature)


@pytest.mark.parametrize(("function", "value"), [("log", -1.0), ("log", 0.0), ("arcsin", 2.0)])
def test_an_angle_outside_its_domain_names_the_value(function, value):
    circuit = QuantumCircuit(1)
    circuit.rx(getattr(Parameter("a"), function)(), 0)
    with pytest.raises(InputError, match=f"a = {value:g}"):
        lower(circuit).angles(np.array([[0.5], [value]]))
