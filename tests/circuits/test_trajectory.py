import io
import json
import pickle

import numpy as np
import pytest
from qiskit import QuantumCircuit, qasm3, qpy, transpile
from qiskit.circuit import Parameter, ParameterVector
from qiskit.quantum_info import Statevector, random_statevector
from qiskit.transpiler import CouplingMap

from qiskit_symorg import InputError, Trajectory
from qiskit_symorg.circuits import ansatzes
from qiskit_symorg.circuits.values import named_rows
from qiskit_symorg.core.record import Record
from qiskit_symorg.simulation.states import state_vectors

ANSATZ, ENCODER = ansatzes.xy(2, 1), ansatzes.ry_encoder(2)
W = ANSATZ.parameters[0].vector
ROWS = np.arange(6.0).reshape(2, 3)
STATES = [random_statevector(4, seed=seed) for seed in (1, 2, 1)]


def rotations(parameters):
    circuit = QuantumCircuit(len(parameters))
    for qubit, parameter in enumerate(parameters):
        circuit.ry(parameter, qubit)
    return circuit


def stored(trajectory):
    """Through JSON and QPY, as a run folder keeps it."""
    request, file = trajectory.to_request(), io.BytesIO()
    qpy.dump(list(request.circuits.values()), file)
    circuits = dict(zip(request.circuits, qpy.load(io.BytesIO(file.getvalue())), strict=True))
    return Trajectory.from_request(
        Record("x", json.loads(json.dumps(request.settings)), circuits, request.arrays)
    )


@pytest.mark.parametrize(
    "values",
    [
        ROWS.tolist(),
        {W: ROWS},
        {"w": ROWS},
        {"w[2]": [2, 5], W[0]: [0, 3], "_w_1_": [1, 4]},
        [{"w": ROWS[0]}, dict(zip(W, ROWS[1], strict=True))],
    ],
)
def test_every_form_of_values_gives_the_same_rows(values):
    np.testing.assert_array_equal(named_rows([p.name for p in ANSATZ.parameters], values, "weights"), ROWS)


def test_one_row_serves_all_steps_and_one_parameter_takes_a_column():
    trajectory = Trajectory(ANSATZ, ROWS[1], encoder=ENCODER, inputs={"x[0]": 7, "x[1]": [1, 2, 3]})
    np.testing.assert_array_equal(trajectory.weights, [ROWS[1]] * 3)
    np.testing.assert_array_equal(trajectory.inputs, [[7, 1], [7, 2], [7, 3]])
    assert Trajectory(rotations([Parameter("t")]), [1, 2, 3]).weights.shape == (3, 1)


def test_pitfall_parameters_sorted_by_name():
    names = [f"theta[{k}]" for k in range(12)]
    values = {name: 0.1 * k for k, name in enumerate(names)}
    trajectory = Trajectory(rotations([Parameter(name) for name in names]), values)
    for each in (trajectory, stored(trajectory)):
        state = Statevector(state_vectors(each.segments)[0])
        z = [state.probabilities([qubit]) @ [1, -1] for qubit in (2, 10)]
        np.testing.assert_allclose(z, [0.980067, 0.540302], atol=1e-6)


def test_pitfall_parameters_renamed_by_export():
    circuit, row = rotations(ParameterVector("w", 14)), np.linspace(0, 1, 14)
    exported = qasm3.loads(qasm3.dumps(circuit))
    expected = state_vectors(Trajectory(circuit, row).segments)
    for values in ({"w": row}, {f"w[{i}]": value for i, value in enumerate(row)}):
        np.testing.assert_allclose(state_vectors(Trajectory(exported, values).segments), expected)


def test_a_grid_runs_every_input_at_each_checkpoint():
    trajectory = Trajectory.grid(ANSATZ, ROWS, inputs=STATES)
    expected = [state.evolve(ANSATZ.assign_parameters(row)).data for row in ROWS for state in STATES]
    np.testing.assert_allclose(state_vectors(trajectory.segments), expected, atol=1e-12)
    np.testing.assert_allclose(trajectory.inputs, STATES * 2)
    np.testing.assert_array_equal(trajectory.weights, np.repeat(ROWS, 3, axis=0))
    assert len(trajectory.segments) == 2
    encoded = Trajectory.grid(ANSATZ, ROWS, encoder=ENCODER, inputs=[[1, 2], [3, 4]])
    np.testing.assert_array_equal(encoded.inputs, [[1, 2], [3, 4]] * 2)


def routed():
    return transpile(ANSATZ, coupling_map=CouplingMap.from_line(4), initial_layout=[3, 0], seed_transpiler=1)


@pytest.mark.parametrize(
    "build",
    [
        lambda: Trajectory(ANSATZ, ROWS, encoder=ENCODER, inputs=[1, 2], reference_weights=ROWS[0]),
        lambda: Trajectory.grid(routed(), ROWS, inputs=STATES),
        lambda: Trajectory(ANSATZ, ROWS, encoder=ANSATZ, inputs=ROWS[::-1]),
        lambda: Trajectory.from_circuits(
            map(ANSATZ.assign_parameters, ROWS), ENCODER.assign_parameters([1, 2])
        ),
    ],
)
def test_a_trajectory_survives_storage_and_pickling(build):
    trajectory = build()
    for copy in (stored(trajectory), pickle.loads(pickle.dumps(trajectory))):
        np.testing.assert_allclose(
            state_vectors(copy.segments), state_vectors(trajectory.segments), atol=1e-12
        )
        np.testing.assert_array_equal(copy.reference_weights, trajectory.reference_weights)
        assert [part.physical for part in copy.segments] == [part.physical for part in trajectory.segments]


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: Trajectory("ansatz.qasm", ROWS), "must be a QuantumCircuit"),
        (lambda: Trajectory(ANSATZ), "weights is missing"),
        (lambda: Trajectory(ANSATZ, ROWS.T), r"shape \(3, 2\).*3 parameters"),
        (lambda: Trajectory(ANSATZ, ROWS[:0]), "no rows"),
        (lambda: Trajectory(ANSATZ, [1, np.nan, 2]), "NaN"),
        (lambda: Trajectory(ANSATZ, {"w[0]": 1, "w[1]": 1}), r"lacks 1 parameter \(w\[2\]\)"),
        (lambda: Trajectory(ANSATZ, {"W[0]": 1}), r"Did you mean 'w\[0\]'"),
        (lambda: Trajectory(ANSATZ, {"w": ROWS, "w[0]": 1}), "twice"),
        (lambda: Trajectory(ANSATZ, {"w[0]": [1, 2], "w[1]": [1, 2, 3], "w[2]": 0}), "2 values"),
        (lambda: Trajectory(ANSATZ, ROWS, encoder=ENCODER), "inputs is missing"),
        (lambda: Trajectory(ANSATZ, ROWS, encoder=ENCODER, inputs=ROWS.T), "2 rows and inputs has 3"),
        (
            lambda: Trajectory(ANSATZ, ROWS, encoder=ansatzes.ry_encoder(3), inputs=ROWS),
            "encoder has 3 qubits",
        ),
        (lambda: Trajectory(ANSATZ, ROWS, inputs=ROWS), "give an encoder"),
        (lambda: Trajectory(ANSATZ, ROWS, inputs=[1, 1, 0, 0]), "norm 1.41"),
        (lambda: Trajectory(ANSATZ, ROWS, reference_weights=ROWS), "reference_weights has 2 rows"),
        (lambda: Trajectory(ANSATZ, ROWS, encoder=routed(), inputs=ROWS), "spare qubits"),
        (lambda: Trajectory.from_circuits([]), "empty"),
        (lambda: Trajectory.from_circuits([ANSATZ]), r"bound_circuits\[0\] has free parameters"),
        (lambda: Trajectory.from_circuits([QuantumCircuit(2), QuantumCircuit(3)]), "one width"),
        (
            lambda: Trajectory.from_circuits([QuantumCircuit(2)] * 3, [QuantumCircuit(2)] * 2),
            "encoders has 2",
        ),
    ],
)
def test_bad_input_is_refused_by_name(build, message):
    with pytest.raises(InputError, match=message):
        build()
