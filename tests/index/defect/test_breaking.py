"""The ideal's breaking, against dense matrices and closed forms."""

import numpy as np
import pytest
from qiskit import QuantumCircuit, transpile
from qiskit.circuit import Parameter
from qiskit.circuit.library import efficient_su2
from qiskit.circuit.random import random_circuit
from qiskit.quantum_info import Operator, SparsePauliOp
from qiskit.transpiler import CouplingMap

from qiskit_symorg import (
    SU2,
    U1,
    Parity,
    Permutation,
    Reflection,
    SpinFlip,
    Symmetry,
    Trajectory,
    Translation,
    ansatzes,
)
from qiskit_symorg.circuits.blocks import fuse, gate_blocks
from qiskit_symorg.circuits.lowering import lower
from qiskit_symorg.index.defect import breaking
from qiskit_symorg.index.defect.defect import defect
from tests.reference import groups as dense

T = Parameter("t")


def walls(n):
    return Symmetry.from_generators(
        [SparsePauliOp.from_sparse_list([("ZZ", [q, q + 1], 1) for q in range(n - 1)], n)]
    )


GROUPS = [
    *(group(5) for group in (U1, SU2, Parity, SpinFlip, Reflection, Translation)),
    Permutation(5, [0, 2, 3, 4]),
    U1(5, [1, 3]),
    U1(5) * Reflection(5),
    SU2(5, [0, 1, 2]) * Parity(5, [3, 4]),
    walls(5),
    Symmetry.from_generators([{"IIXYI": 1, "ZIIII": 0.3, "IIIII": 2}, {"IIIIX": 1, "IYIII": -2}]),
    Symmetry.from_generators([{"XXXXX": 1, "IZZZZ": 0.5}]),
    Symmetry.from_permutations([[1, 2, 3, 4, 0], [4, 3, 2, 1, 0]]),
    Symmetry.from_unitaries(["XXXXX", np.diag(1j ** np.bitwise_count(np.arange(32)))]),
]


def steps_of(circuit, weights, symmetry):
    return defect(Trajectory(circuit, weights), symmetry).breaking.steps


def expected(circuit, weights, symmetry):
    return [dense.breaking(Operator(circuit.assign_parameters(row)).data, symmetry) for row in weights]


def weights_for(circuit, rows, scale=1.0):
    return scale * np.random.default_rng(0).normal(size=(rows, circuit.num_parameters))


@pytest.mark.parametrize("symmetry", GROUPS, ids=repr)
def test_matches_dense_matrices(symmetry):
    circuit = efficient_su2(5, reps=1).compose(random_circuit(5, 2, max_operands=3, seed=3))
    weights = weights_for(circuit, 2)[[0, 1, 0]]
    assert steps_of(circuit, weights, symmetry) == pytest.approx(
        expected(circuit, weights, symmetry), abs=1e-11
    )


@pytest.mark.parametrize("symmetry", GROUPS[:-3] + GROUPS[-2:-1], ids=repr)
def test_the_sweep_matches_dense_matrices_with_an_ancilla(symmetry):
    circuit = ansatzes.xy(5, 1, breaking=True)
    weights = weights_for(circuit, 2)
    wide = QuantumCircuit(6).compose(circuit)
    wide.ccx(0, 1, 5)  # CCZ through a clean ancilla
    wide.cz(5, 2)
    wide.ccx(0, 1, 5)
    circuit.ccz(0, 1, 2)
    lowered = lower(wide)
    blocks = fuse(gate_blocks(lowered, lowered.angles(weights)))
    found = [breaking._by_overlaps(blocks, factor, 6, 2**40).values for factor in symmetry.factors]
    assert np.mean(found, axis=0) == pytest.approx(expected(circuit, weights, symmetry), abs=1e-11)


@pytest.mark.parametrize("symmetry", [U1(6), SU2(6), Reflection(6), Translation(6)], ids=repr)
def test_compiling_and_routing_change_nothing(symmetry):
    circuit = ansatzes.xy(6, 1, ring=True, breaking=True)
    weights = weights_for(circuit, 1)
    routed = transpile(
        circuit,
        basis_gates=["cz", "rz", "sx", "x"],
        coupling_map=CouplingMap.from_line(7),
        initial_layout=[0, 1, 2, 4, 5, 6],
        seed_transpiler=1,
    )
    assert steps_of(routed, weights, symmetry) == pytest.approx(
        expected(circuit, weights, symmetry), abs=1e-9
    )


@pytest.mark.parametrize("n", [3, 100])
def test_closed_forms_of_a_layer_of_rx(n):
    circuit, angles = QuantumCircuit(n), np.array([0, 0.1, 2, 0.1 + 2 * np.pi])
    circuit.rx(T, range(n))
    assert steps_of(circuit, angles, U1(n)) == pytest.approx(1 - np.cos(angles), abs=1e-12)
    assert steps_of(circuit, angles, SU2(n)) == pytest.approx((1 - np.cos(angles)) * 2 / 3, abs=1e-12)
    assert steps_of(circuit, angles, Parity(n)) == pytest.approx(1 - np.cos(angles) ** n, abs=1e-12)
    assert steps_of(circuit, angles, U1(n))[0] == 0


def test_one_turned_qubit_of_100_under_reflection():
    circuit = QuantumCircuit(100)
    circuit.rx(0.8, 7)
    circuit.cz(range(99), range(1, 100))
    assert steps_of(circuit, None, Reflection(100)) == pytest.approx([np.sin(0.4) ** 2], abs=1e-12)


@pytest.mark.parametrize("group", [U1, SU2])
def test_the_sweep_and_pauli_algebra_agree_on_40_qubits(group):
    circuit = ansatzes.xy(40, 2, breaking=True)
    weights = weights_for(circuit, 2)
    lowered = lower(circuit)
    by_algebra = breaking._of_generators(fuse(gate_blocks(lowered, lowered.angles(weights))), group(40), 40)
    assert steps_of(circuit, weights, group(40)) == pytest.approx(by_algebra.values, abs=1e-11)


@pytest.mark.parametrize("group", [Translation, Permutation])
def test_random_vectors_give_a_finite_group_to_a_few_percent(group):
    circuit = ansatzes.xy(8, 1, breaking=True)
    lowered = lower(circuit)
    blocks = gate_blocks(lowered, lowered.angles(weights_for(circuit, 1, 0.3)))
    exact = breaking._outside_exactly([blocks], group(8), 8)
    assert breaking._outside_sampled([blocks], group(8), 8) == pytest.approx(exact, rel=0.03)


def test_a_sampled_value_says_so():
    circuit = ansatzes.xy(11, 1, breaking=True)
    found = defect(Trajectory(circuit, weights_for(circuit, 1)), Permutation(11)).breaking
    assert found.steps == pytest.approx([1], abs=0.05)
    assert "random vectors" in found.notes[0]
    assert found.charge_drift is None


def test_a_symmetric_ansatz_has_exactly_none_at_any_depth():
    circuit = ansatzes.xy(30, 10)
    found = defect(Trajectory(circuit, weights_for(circuit, 2)), U1(30)).breaking
    assert found.steps.tolist() == found.charge_drift.tolist() == [0, 0]


def test_a_deep_and_wide_breaking_ansatz_is_out_of_reach():
    circuit = ansatzes.xy(20, 7, breaking=True)
    found = defect(Trajectory(circuit, weights_for(circuit, 1)), U1(20)).breaking
    assert found.steps is None
    assert "not available" in found.notes[0]


def test_opening_flips_belong_to_the_encoder():
    circuit = QuantumCircuit(4)
    circuit.x([0, 2])
    circuit.rx(T, range(4))
    assert steps_of(circuit, [0.3], U1(4)) == pytest.approx([1 - np.cos(0.3)])


def test_each_step_has_its_own_value_whatever_the_reference_weights():
    circuit = QuantumCircuit(2)
    circuit.rx(T, [0, 1])
    angles, states = np.linspace(2, 0, 20), np.eye(4)[np.arange(20) % 3]
    trajectory = Trajectory(circuit, angles, inputs=states, reference_weights=[0.0])
    assert defect(trajectory, U1(2)).breaking.steps == pytest.approx(1 - np.cos(angles))
