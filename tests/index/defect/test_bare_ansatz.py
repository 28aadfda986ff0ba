"""Gates that encode data take no part in Δ or in breaking, wherever they stand."""

from dataclasses import replace

import numpy as np
import pytest
from qiskit import QuantumCircuit, transpile
from qiskit.circuit import ParameterVector
from qiskit.circuit.library import zz_feature_map

from qiskit_symorg import U1, Permutation, Trajectory, ansatzes, ideal
from qiskit_symorg.index.defect.defect import defect


def with_inputs(circuit, reference=False):
    """Three steps, in which the parameters named x are inputs."""
    values = np.random.default_rng(0).uniform(0.5, 2, (3, circuit.num_parameters))
    whole = Trajectory(circuit, values, reference_weights=values[0] if reference else None)
    columns = tuple(i for i, parameter in enumerate(circuit.parameters) if parameter.name.startswith("x"))
    return Trajectory.from_segments(
        [replace(whole.segments[0], input_columns=columns)], whole.reference_weights
    )


@pytest.mark.parametrize("reference", [False, True])
def test_reuploading_under_permutations(reference):
    circuit, x, w = QuantumCircuit(2), ParameterVector("x", 2), ParameterVector("w", 2)
    for gate in (lambda: circuit.ry(w[0], [0, 1]), lambda: circuit.rzz(w[1], 0, 1)):
        circuit.rx(x[0], 0)
        circuit.rx(x[1], 1)
        gate()
    trajectory = with_inputs(circuit, reference)
    found = defect(trajectory, Permutation(2))
    assert (found.value, found.symmetric, found.equivariant) == (0, True, False)
    assert found.breaking.steps.tolist() == [0, 0, 0]
    assert found.judged.weights.tolist() == trajectory.weights[:, :2].tolist()
    # The states are still those of the whole circuit.
    as_weights = Trajectory(circuit, trajectory.segments[0].weights)
    index, judged_whole = ideal(trajectory, Permutation(2)), ideal(as_weights, Permutation(2))
    assert index.populations.value == pytest.approx(judged_whole.populations.value)
    assert index.compliance.value == 1 > judged_whole.compliance.value


def test_the_fixed_gates_of_a_feature_map_are_encoding():
    features = zz_feature_map(4, reps=1)
    circuit = QuantumCircuit(4)
    for name in "vw":
        circuit.compose(features, inplace=True)
        circuit.barrier()
        circuit.compose(ansatzes.xy(4, 1).assign_parameters(ParameterVector(name, 7)), inplace=True)
        circuit.barrier()
    bare = circuit.copy_empty_like()
    bare.data = [gate for gate in circuit.data if gate.name != "barrier"]
    for each in (bare, transpile(circuit, basis_gates=["cz", "rz", "sx", "x"], seed_transpiler=1)):
        assert defect(with_inputs(each), U1(4)).value == 0
    assert "8 h, 20 p, 24 cx" in defect(with_inputs(bare), U1(4)).notes[-1]


def test_a_weight_beside_an_input_still_counts():
    circuit = QuantumCircuit(4)
    for qubit, (b, w, x) in enumerate(zip(*(ParameterVector(name, 4) for name in "bwx"), strict=True)):
        circuit.rx(w * x + b, qubit)
    trajectory = with_inputs(circuit)
    assert ideal(trajectory, U1(4)).compliance.value == pytest.approx(0.715, abs=5e-4)
    expected = 1 - np.cos(trajectory.weights[:, :4]).mean(axis=1)
    assert defect(trajectory, U1(4)).breaking.steps == pytest.approx(expected)


def test_a_barrier_keeps_a_fixed_gate_out_of_the_encoding():
    (x,), (w,) = ParameterVector("x", 1), ParameterVector("w", 1)
    circuit = QuantumCircuit(2)
    circuit.ry(x.log(), 0)
    circuit.barrier()
    circuit.h(1)
    circuit.rzz(w / x + w, 0, 1)
    assert defect(with_inputs(circuit), U1(2)).breaking.steps == pytest.approx([0.5] * 3)
