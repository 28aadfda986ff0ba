"""find_symmetries."""

import numpy as np
import pytest
from qiskit import QuantumCircuit, transpile
from qiskit.circuit import ParameterVector
from qiskit.circuit.library import XXMinusYYGate, XXPlusYYGate, efficient_su2
from qiskit.quantum_info import Operator

from qiskit_symorg import (
    SU2,
    U1,
    Parity,
    Permutation,
    Reflection,
    SpinFlip,
    Symmetry,
    Translation,
    ansatzes,
    find_symmetries,
)


def chain(gate, edges, n):
    circuit = QuantumCircuit(n)
    for weight, edge in zip(ParameterVector("w", len(edges)), edges, strict=True):
        circuit.append(gate(weight), edge)
    return circuit


@pytest.mark.parametrize("n", [4, 30])
def test_named_groups(n):
    assert find_symmetries(ansatzes.xy(n)) == [U1(n), Parity(n)]
    assert find_symmetries(ansatzes.heisenberg(n)) == [U1(n), SU2(n), Parity(n), SpinFlip(n)]
    ising = ansatzes.equivariant(Translation(n), 1, paulis=["ZZ", "X"])
    assert find_symmetries(ising) == [SpinFlip(n), Reflection(n), Translation(n)]


def test_permutations_and_nothing():
    assert Permutation(4) in find_symmetries(ansatzes.equivariant(Permutation(4), 1))
    found = find_symmetries(efficient_su2(4))
    assert found == found.charges == []
    assert "none" in repr(found)


def test_charges_of_parts_also_after_compiling():
    circuit = chain(XXPlusYYGate, [(0, 2), (1, 3), (3, 4)], 5)
    compiled = transpile(circuit, basis_gates=["cz", "rz", "sx", "x"], seed_transpiler=1)
    for each in (circuit, compiled):
        assert find_symmetries(each) == [U1(5), Parity(5), SpinFlip(5), U1(5, [0, 2]), U1(5, [1, 3, 4])]


def test_a_staggered_charge():
    found = find_symmetries(chain(XXMinusYYGate, [(0, 1), (1, 2), (2, 3)], 4))
    assert found[-1] == Symmetry.from_generators([{"IIIZ": 1, "IIZI": -1, "IZII": 1, "ZIII": -1}])
    assert "The charge +1 Z0 -1 Z1 +1 Z2 -1 Z3" in repr(found)


def tilted(n):
    turn = QuantumCircuit(n)
    turn.u(0.3, 0.5, 0.7, range(n))
    return turn.compose(ansatzes.xy(n, 1)).compose(turn.inverse())


def test_a_charge_along_a_tilted_axis():
    found = find_symmetries(circuit := tilted(3))
    (charge,), unitary = found.charges, Operator(circuit.assign_parameters(np.arange(5.0))).data
    assert abs(unitary @ charge.to_matrix() - charge.to_matrix() @ unitary).max() < 1e-9
    assert [group.multiplicities for group in found] == [[1, 3, 3, 1]]


def test_a_charge_that_is_too_wide_for_a_group_is_still_reported():
    found = find_symmetries(tilted(12))
    assert (len(found), len(found.charges)) == (0, 1)
    assert "out of reach" in repr(found)


def test_inputs_take_no_part():
    encoder = ansatzes.ry_encoder(3)
    circuit = encoder.compose(ansatzes.xy(3))
    assert find_symmetries(circuit) == []
    assert find_symmetries(circuit, input_params=encoder.parameters) == [U1(3), Parity(3)]
