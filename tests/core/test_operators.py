import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter
from qiskit.quantum_info import Operator, Pauli, SparseObservable, SparsePauliOp
from scipy import sparse

import qiskit_symorg as so
from qiskit_symorg.core.operators import pauli_label, pauli_sum

ZI = np.diag([1.0, 1, -1, -1])


@pytest.mark.parametrize(
    "form",
    [
        *("ZI", " zi", "Zi", {"zi": 1}, {Pauli("ZI"): 1.0}, ["zi"]),
        *(Pauli("ZI"), SparsePauliOp("ZI"), SparseObservable("ZI")),
        *(ZI, ZI.tolist(), Operator(ZI), sparse.csr_array(ZI)),
    ],
)
def test_observables_generators_and_butterflies_take_the_same_forms(form):
    ansatz = QuantumCircuit(2)
    ansatz.ry(Parameter("w"), 1)
    (observable,) = so.Model(ansatz, form).observables
    np.testing.assert_array_equal(observable.to_matrix(), ZI)
    np.testing.assert_array_equal(so.Symmetry.from_generators([form]).generators[0].to_matrix(), ZI)
    assert pauli_label(form, "butterfly", 2) == "ZI"


def test_letters_may_name_their_qubits_where_the_width_is_known():
    assert pauli_sum({"x0 Z_3": 2, "-Y1": 1}, "H", 4) == SparsePauliOp(["ZIIX", "IIYI"], [2, -1])
    assert pauli_sum({0: "X", 3: "Z"}, "H", 4) == SparsePauliOp("ZIIX")
    with pytest.raises(so.InputError, match="H is not an operator"):
        pauli_sum("X0", "H")


def test_a_small_i_before_capitals_is_qiskits_phase_unless_it_fills_the_width():
    assert pauli_sum("iZ", "H") == pauli_sum("iZ", "H", 1) == SparsePauliOp("Z", 1j)
    assert pauli_sum("iZ", "H", 2) == pauli_sum("iz", "H") == SparsePauliOp("IZ")
