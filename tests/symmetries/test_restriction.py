import numpy as np
import pytest
from qiskit.quantum_info import DensityMatrix, partial_trace, random_statevector

import qiskit_symorg as so
from qiskit_symorg.symmetries.restriction import checked_subsystem, restricted, windows_along

STAGGERED = so.Symmetry.from_generators([{"IIIZ": 1, "IIZI": -1, "IZII": 1, "ZIII": -1}])


@pytest.mark.parametrize(
    ("whole", "qubits", "part"),
    [
        (so.U1(9), [7, 2], so.U1(2)),
        (so.SU2(9), [3, 4, 5], so.SU2(3)),
        (so.U1(9, qubits=[0, 4, 5]), [5, 3, 4], so.U1(3, qubits=[0, 2])),
        (so.Parity(6) * so.SpinFlip(6), [1, 2], so.Parity(2) * so.SpinFlip(2)),
        (so.U1(6, qubits=[0, 1, 2]) * so.U1(6, qubits=[3, 4, 5]), [4, 5], so.U1(2)),
        (so.Reflection(6, qubits=[2, 3]), [2, 3, 4], so.Reflection(3, qubits=[0, 1])),
        (STAGGERED, [1, 2], so.Symmetry.from_generators([{"IZ": -1, "ZI": 1}])),
        (so.Symmetry.from_generators(["XXXX"]), [0, 3], so.Symmetry.from_generators(["XX"])),
        (so.Symmetry.from_unitaries(["XXZZ"]), [1, 2], so.Symmetry.from_unitaries(["XZ"])),
    ],
)
def test_a_group_restricts_to_its_own_action(whole, qubits, part):
    assert restricted(whole, qubits) == part


def test_a_state_of_one_whole_sector_has_no_coherence_in_a_part():
    charges = STAGGERED.generators[0].to_matrix().diagonal().real
    state = random_statevector(16, seed=1).data * (charges == 0)
    part = partial_trace(DensityMatrix(state / np.linalg.norm(state)), [0, 3])
    assert so.index_of_states([part], restricted(STAGGERED, [1, 2])).inter_sector.value < 1e-7
    assert so.index_of_states([part], so.U1(2)).inter_sector.value > 0.01


@pytest.mark.parametrize(
    ("whole", "qubits", "cause"),
    [
        (so.Translation(6), [0, 1], "ties them"),
        (so.Reflection(6), [2, 3], "ties them"),
        (so.Permutation(4), [0, 1], "ties them"),
        (so.Symmetry.from_generators([{"IZZ": 1, "ZZI": 1}]), [0, 1], "ties them"),
        (so.Symmetry.from_unitaries([{"IX": 0.5**0.5, "ZI": 0.5**0.5 * 1j}]), [0], "ties them"),
        (so.U1(6, qubits=[0, 1]), [4, 5], "leaves them alone"),
        (so.Parity(6) * so.SpinFlip(6), [1, 2, 3], "do not commute"),
    ],
)
def test_a_group_that_is_no_product_across_the_cut_is_refused(whole, qubits, cause):
    with pytest.raises(so.InputError, match=cause):
        restricted(whole, qubits)


@pytest.mark.parametrize("subsystem", [[], [1, 1], [4], [-1], [0.5], "01", 2, [[0, 1]], [True, False]])
def test_a_bad_subsystem_is_refused_by_name(subsystem):
    with pytest.raises(so.InputError, match="subsystem"):
        checked_subsystem(subsystem, so.U1(4))


def test_windows_follow_the_order_of_the_chain():
    assert windows_along([5, 3, 0], 2) == [(5, 3), (3, 0)]
    with pytest.raises(so.InputError, match="windows is 4"):
        windows_along([5, 3, 0], 4)
