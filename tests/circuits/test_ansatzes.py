import numpy as np
import pytest
from qiskit.quantum_info import Operator, SparsePauliOp
from scipy.linalg import expm

from qiskit_symorg import SU2, U1, InputError, Permutation, Translation
from qiskit_symorg.circuits import ansatzes
from tests.reference.circuits import unitary_defect


@pytest.mark.parametrize("breaking", [False, True])
@pytest.mark.parametrize(
    ("width", "ring", "edges"), [(2, True, 1), (4, False, 3), (4, True, 4), (5, True, 5)]
)
@pytest.mark.parametrize(("build", "group"), [(ansatzes.xy, U1), (ansatzes.heisenberg, SU2)])
def test_layers_keep_their_symmetry_unless_asked_to_break_it(build, group, width, ring, edges, breaking):
    circuit = build(width, ring=ring, breaking=breaking)
    unitary = Operator(
        circuit.assign_parameters(np.random.default_rng(0).normal(size=circuit.num_parameters))
    )
    assert (unitary_defect(unitary.data, group(width))[1] > 1e-12) == breaking
    assert circuit.count_ops()["xx_plus_yy"] == 2 * edges


@pytest.mark.parametrize(("model", "paulis"), [("xy", ["XX", "YY"]), ("heisenberg", ["XX", "YY", "ZZ"])])
def test_an_evolution_converges_at_second_order(model, paulis):
    fields = {"x": [0.7, 0, 1.1, 1.3, -0.2], "z": 0.4}
    terms = [(pauli, [q, (q + 1) % 5], 1) for pauli in paulis for q in range(5)]
    terms += [(axis.upper(), [q], np.broadcast_to(fields[axis], 5)[q]) for axis in fields for q in range(5)]
    exact = expm(-0.5j * SparsePauliOp.from_sparse_list(terms, 5).to_matrix())
    circuits = (ansatzes.evolution(5, model, trotter_steps=k, ring=True, fields=fields) for k in (8, 16))
    coarse, fine = (np.linalg.norm(Operator(each.assign_parameters([0.5])).data - exact) for each in circuits)
    assert coarse / fine == pytest.approx(4, rel=0.02)


def test_one_coarse_step_keeps_the_symmetry():
    circuit = ansatzes.evolution(4, "heisenberg", trotter_steps=1, ring=True).assign_parameters([2.0])
    assert unitary_defect(Operator(circuit).data, SU2(4))[1] < 1e-12


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": "heisenburg"}, "Did you mean 'heisenberg'"),
        ({"trotter_steps": 0}, "trotter_steps"),
        ({"fields": {"w": 1}}, "key 'w'"),
        ({"fields": {"x": [1, 2]}}, r"shape \(2,\)"),
    ],
)
def test_bad_evolutions_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        ansatzes.evolution(4, **{"trotter_steps": 1} | options)


def test_fields_go_by_axis():
    with pytest.raises(ValueError, match="by axis"):
        ansatzes.evolution(3, trotter_steps=1, fields=[1, 2, 3])


def test_equivariant_layers_of_the_named_groups():
    def counts(symmetry, **options):
        circuit = ansatzes.equivariant(symmetry, 1, **options)
        return circuit.num_parameters, dict(circuit.count_ops())

    assert counts(U1(4)) == (10, {"rxx": 3, "ryy": 3, "rzz": 3, "rz": 4})
    assert counts(SU2(4), edges=[(0, 2), (1, 3)]) == (2, {"rxx": 2, "ryy": 2, "rzz": 2})
    assert counts(Permutation(5), paulis=["zz", "y"]) == (2, {"rzz": 10, "ry": 5})
    layers = ansatzes.equivariant(Translation(3), 2, paulis="X")
    assert [gate.params[0] for gate in layers.assign_parameters([0.2, 0.5])] == pytest.approx(
        [0.2] * 3 + [0.5] * 3
    )


def test_equivariant_says_what_it_leaves_out():
    with pytest.warns(UserWarning, match="XX is left out"):
        circuit = ansatzes.equivariant(U1(9) * Translation(9), 1)
    assert set(circuit.count_ops()) == {"rzz", "rz"}
    for options, message in [
        ({"paulis": ["X"]}, "None of paulis"),
        ({"paulis": ["XYZ"]}, "one or two"),
        ({"edges": [(0, 0)]}, "different qubits"),
        ({"edges": [(0, 4)]}, "limit of 3"),
    ]:
        with pytest.raises(InputError, match=message):
            ansatzes.equivariant(U1(4), **options)
