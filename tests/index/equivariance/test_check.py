"""check_equivariance and twirl, against dense matrices."""

import json

import numpy as np
import pytest
from qiskit import QuantumCircuit, transpile
from qiskit.circuit import Parameter, ParameterVector
from qiskit.circuit.library import (
    CRYGate,
    CXGate,
    HGate,
    RXGate,
    RYGate,
    RZXGate,
    UGate,
    XXPlusYYGate,
    real_amplitudes,
    zz_feature_map,
)
from qiskit.quantum_info import Operator
from qiskit.transpiler import CouplingMap
from scipy.linalg import expm

from qiskit_symorg import (
    SU2,
    U1,
    InputError,
    Model,
    Parity,
    Permutation,
    Reflection,
    SpinFlip,
    Symmetry,
    Trajectory,
    Translation,
    ansatzes,
    check_equivariance,
    twirl,
)
from qiskit_symorg.index.defect.defect import defect
from tests.differential import circuits as drawn
from tests.reference import groups as dense

W = Parameter("fault")
SQUARE = Symmetry.from_permutations([[1, 2, 3, 0], [3, 2, 1, 0]])
GROUPS = [
    *(group(4) for group in (U1, SU2, Parity, SpinFlip, Reflection, Translation, Permutation)),
    SQUARE,
    U1(4) * Reflection(4),
    Symmetry.from_generators([{"IIZZ": 1, "IZZI": 1, "ZZII": 1}]),
    Symmetry.from_generators([{"IIIY": 1, "IIYI": 1, "IYII": 1, "YIII": 1}]),
    Symmetry.from_unitaries(["XXXX", np.diag(1j ** np.bitwise_count(np.arange(16)))]),
]
FAULTS = [RXGate(W), RYGate(0.4), HGate(), CXGate(), CRYGate(W), RZXGate(W), UGate(W, 0.3, 2 * W)]


def dense_breaking(circuit, symmetry, seed=1):
    values = np.random.default_rng(seed).normal(size=circuit.num_parameters)
    return dense.breaking(Operator(circuit.assign_parameters(values)).data, symmetry)


def inserted(circuit, position, gate, qubits):
    result = circuit.copy_empty_like()
    for number, item in enumerate([*circuit.data, None]):
        if number == position:
            result.append(gate, qubits)
        if item is not None:
            result.append(item)
    return result


def positions(circuit, symmetry, **options):
    return [gate.position for gate in check_equivariance(circuit, symmetry, **options).breaking_gates]


@pytest.mark.parametrize("symmetry", GROUPS, ids=repr)
def test_a_planted_fault_is_named_and_twirled_away(symmetry):
    rng, clean, planted = np.random.default_rng(0), ansatzes.equivariant(symmetry, 1), 0
    assert dense_breaking(clean, symmetry) < 1e-12
    assert check_equivariance(clean, symmetry).equivariant
    for fault in FAULTS:
        position, qubits = rng.integers(len(clean) + 1), rng.permutation(4)[: fault.num_qubits].tolist()
        circuit = inserted(clean, position, fault, qubits)
        if dense_breaking(circuit, symmetry) < 1e-12:
            assert positions(circuit, symmetry) == []
            continue
        planted += 1
        named = positions(circuit, symmetry)
        assert position in named
        for other in set(named) - {position}:  # Where CX gates cancel, more than one can be the fault.
            repaired = circuit.copy()
            del repaired.data[other]
            assert dense_breaking(repaired, symmetry) < 1e-12
        twirled = twirl(circuit, symmetry)
        assert list(twirled.parameters) == list(circuit.parameters)
        assert dense_breaking(twirled, symmetry) < 1e-12
        weights = rng.normal(size=(1, twirled.num_parameters))
        assert defect(Trajectory(twirled, weights), symmetry).breaking.steps.tolist() == [0]
    assert planted >= 4


@pytest.mark.parametrize("seed", range(12))
def test_any_circuit_is_judged_as_its_matrix_is_and_can_be_twirled(seed):
    circuit = QuantumCircuit(3)
    circuit.rz(0.3, range(3))  # so that no X gate opens a wire
    circuit.compose(drawn.random_circuit(seed, 3), inplace=True)
    symmetry = [U1(3), SU2(3), Reflection(3), Translation(3)][seed % 4]
    unitary = drawn.unitary(circuit, drawn.random_values(circuit, seed))
    assert check_equivariance(circuit, symmetry).gates == (dense.breaking(unitary, symmetry) < 1e-12)
    twirled = twirl(circuit, symmetry)
    assert dense.breaking(drawn.unitary(twirled, drawn.random_values(twirled, seed)), symmetry) < 1e-12


@pytest.mark.parametrize("symmetry", [U1(4), SU2(4), SQUARE, GROUPS[-1]], ids=repr)
def test_a_twirled_gate_is_the_exponential_of_the_mean_generator(symmetry):
    circuit = QuantumCircuit(4)
    circuit.rxx(W, 0, 1)
    generator = Operator.from_label("IIXX").data / 2
    # The commutant is the null space of all commutators.
    ads = np.vstack(
        [np.kron(t, np.eye(16)) - np.kron(np.eye(16), t.T) for t in dense.dense_generators(symmetry)]
    )
    mean = generator - np.linalg.lstsq(ads, ads @ generator.ravel(), rcond=1e-9)[0].reshape(16, 16)
    step = Operator(twirl(circuit, symmetry).assign_parameters([1e-4])).data
    assert Operator(step).equiv(expm(-1e-4j * mean), atol=1e-8, rtol=0)


def test_twirling_keeps_what_is_symmetric_only_together():
    circuit, (a, b) = QuantumCircuit(3), ParameterVector("w", 2)
    circuit.cx(0, 1)
    circuit.rz(a, 1)
    circuit.cx(0, 1)
    circuit.rxx(b, 1, 2)
    circuit.ryy(b, 1, 2)
    faulty = inserted(inserted(circuit, 3, RXGate(W), [1]), 2, HGate(), [2])
    assert positions(faulty, U1(3)) == [2, 4]
    expected = inserted(circuit, 0, UGate(0, 0, np.pi / np.sqrt(2)), [2]).assign_parameters([0.5, 0.7])
    # H is exp(iπ(1 − H)/2), and the mean of H under U(1) is Z/√2.
    found = Operator(twirl(faulty, U1(3)).assign_parameters([0.3, 0.5, 0.7]))
    assert found.equiv(expected) or found.equiv(
        inserted(circuit, 0, UGate(0, 0, -np.pi / np.sqrt(2)), [2]).assign_parameters([0.5, 0.7])
    )


def test_a_symmetric_gate_that_keeps_two_others_from_cancelling_is_at_fault():
    circuit = QuantumCircuit(2)
    circuit.rx(W, 0)
    circuit.rz(0.5, 0)
    circuit.rx(-W, 0)
    found = check_equivariance(circuit, U1(2))
    assert found.gates is False
    assert [gate.position for gate in found.breaking_gates] == [1]
    assert dense_breaking(twirl(circuit, U1(2)), U1(2)) < 1e-12


def test_the_worst_gate_comes_first():
    circuit = ansatzes.xy(3, 1)
    for angle, qubit in [(0.1, 0), (1.5, 1), (0.6, 2)]:
        circuit.ry(angle, qubit)
    found = check_equivariance(circuit, U1(3))
    assert [gate.qubits for gate in found.breaking_gates] == [(1,), (2,), (0,)]
    assert found.breaking_gates[0].commutator == pytest.approx(np.sqrt(2 * (1 - np.cos(1.5)) / 3))
    assert json.loads(json.dumps(found.to_dict())) == found.to_dict()
    assert "Not equivariant under U1(3)" in repr(found)


def test_positions_count_whole_instructions_barriers_and_measurements():
    circuit = QuantumCircuit(3, 1)
    circuit.append(ansatzes.xy(3, 1).to_gate(), range(3))
    circuit.barrier()
    circuit.append(real_amplitudes(2, reps=1).to_gate(), [2, 0])
    circuit.measure(0, 0)
    circuit.rzz(W, 1, 2)
    assert positions(circuit, U1(3)) == [2]


@pytest.mark.parametrize("routed", [False, True])
def test_a_fault_in_a_compiled_circuit(routed):
    line = {"coupling_map": CouplingMap.from_line(5), "initial_layout": [0, 1, 3, 4]} if routed else {}
    compiled = transpile(ansatzes.xy(4, 1), basis_gates=["cz", "rz", "sx", "x"], seed_transpiler=1, **line)
    assert check_equivariance(compiled, U1(4))
    assert positions(inserted(compiled, 20, RYGate(W), [1]), U1(4)) == [20]


@pytest.mark.parametrize("symmetry", [U1(40), SU2(40), Parity(40), Translation(40), Reflection(40)], ids=repr)
def test_faults_in_a_wide_circuit(symmetry):
    clean = ansatzes.equivariant(symmetry, 1, paulis=["ZZ", "Z"])
    circuit = inserted(inserted(clean, len(clean), RYGate(W), [5]), 0, RYGate(0.2), [30])
    assert positions(circuit, symmetry) == [len(circuit) - 1, 0]
    assert check_equivariance(twirl(circuit, symmetry), symmetry)


def test_a_wide_circuit_fails_by_one_generator_of_a_large_group():
    assert check_equivariance(ansatzes.xy(30, 1), Translation(30)).gates is False


def test_opening_flips_prepare_a_state():
    circuit = QuantumCircuit(3)
    circuit.rx(W, 0)
    circuit.x(1)
    circuit.append(XXPlusYYGate(0.4), [1, 2])
    found = check_equivariance(circuit, U1(3))
    assert [gate.position for gate in found.breaking_gates] == [0]
    assert "X gates" in found.notes[0]
    assert list(twirl(circuit, U1(3)).count_ops()) == ["x", "xx_plus_yy"]


def encoded(gate, n, scale=lambda x: x):
    circuit = QuantumCircuit(n)
    for qubit, x in enumerate(ParameterVector("x", n)):
        getattr(circuit, gate)(scale(x), qubit)
    return circuit


def plus_then(circuit):
    start = QuantumCircuit(circuit.num_qubits)
    start.h(start.qubits)
    return start.compose(circuit)


def uneven():
    circuit = encoded("ry", 4)
    circuit.rx(0.5, 0)
    return circuit


@pytest.mark.parametrize(
    ("encoder", "symmetry", "verdict"),
    [
        (encoded("ry", 4), SQUARE, True),
        (encoded("ry", 4, lambda x: x.arccos()), Permutation(4), True),
        (zz_feature_map(4, entanglement="circular"), Translation(4), True),
        (zz_feature_map(4, entanglement="linear"), Translation(4), False),
        (uneven(), Reflection(4), False),
        (encoded("ry", 4), Parity(4), True),  # x → −x
        (encoded("ry", 4), SpinFlip(4), True),  # x → π − x
        (encoded("rz", 4), SpinFlip(4), False),  # |0…0⟩ is not invariant
        (plus_then(encoded("rz", 4)), U1(4), True),  # x → x + θ
        (encoded("ry", 4), U1(4), False),
    ],
)
def test_the_encoding(encoder, symmetry, verdict):
    ansatz = ansatzes.equivariant(symmetry, 1)
    assert check_equivariance(Model(ansatz, "ZZZZ", encoder), symmetry).encoding is verdict


def test_an_observable_that_breaks_the_symmetry():
    ansatz, encoder = ansatzes.equivariant(Reflection(3), 1), ansatzes.ry_encoder(3)
    assert check_equivariance(Model(ansatz, {"ZII": 1, "IIZ": 1}, encoder), Reflection(3))
    found = check_equivariance(Model(ansatz, "ZII", encoder), Reflection(3))
    assert (found.gates, found.encoding, found.observables, found.equivariant) == (True, True, False, False)
    assert found.breaking_observables == (0,)


def reuploading(order):
    circuit, x, w = QuantumCircuit(3), ParameterVector("x", 3), ParameterVector("w", 2)
    for weight, inputs in zip(w, ([0, 1, 2], order), strict=True):
        for qubit in range(3):
            circuit.rx(x[inputs[qubit]], qubit)
        circuit.ry(weight, range(3))
    return circuit, x


def test_uploads_must_transform_alike():
    for order, verdict in [([0, 1, 2], True), ([1, 0, 2], False)]:
        circuit, x = reuploading(order)
        found = check_equivariance(circuit, Reflection(3), input_params=x)
        assert (found.gates, found.encoding) == (True, verdict)
    assert check_equivariance(circuit, Reflection(3)).gates is False


def test_twirling_leaves_the_encoding_in_place():
    circuit, x = reuploading([0, 1, 2])
    twirled = twirl(inserted(circuit, 6, RYGate(W), [0]), Reflection(3), input_params=x)
    expected = inserted(inserted(circuit, 6, RYGate(W / 2), [0]), 6, RYGate(W / 2), [2])
    values = np.linspace(0.2, 1.7, 6)
    assert Operator(twirled.assign_parameters(values)).equiv(expected.assign_parameters(values))


def test_refusals():
    circuit = QuantumCircuit(12)
    circuit.rzx(W, 0, 1)
    with pytest.raises(InputError, match=r"rzx gate at position 0 .* do not commute, on 12 qubits"):
        twirl(circuit, Translation(12))
    with pytest.raises(InputError, match="is on 3 qubits"):
        check_equivariance(circuit, U1(3))
    with pytest.raises(InputError, match="Give a group"):
        twirl(circuit, "U1")
    with pytest.raises(InputError, match="'x', which is no parameter"):
        check_equivariance(circuit, U1(12), input_params=["x"])
    with pytest.raises(InputError, match="QuantumCircuit or a Model"):
        check_equivariance("ansatz.qasm", U1(12))
