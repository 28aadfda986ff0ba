import numpy as np
import pytest
from qiskit import QuantumCircuit, qasm2, qasm3, qpy, transpile
from qiskit.circuit import Parameter, ParameterVector
from qiskit.circuit.library import PauliEvolutionGate, XXPlusYYGate, efficient_su2
from qiskit.quantum_info import Operator, SparsePauliOp, Statevector
from qiskit.transpiler import CouplingMap

from qiskit_symorg import Trajectory
from qiskit_symorg.core.errors import InputError
from qiskit_symorg.core.fingerprint import request_parts
from qiskit_symorg.readers import qasm3 as qasm3_parsing
from qiskit_symorg.readers.circuits import read_circuit
from qiskit_symorg.readers.values import read_values
from qiskit_symorg.simulation.states import state_vectors

QASM2 = 'OPENQASM 2.0;\ninclude "qelib1.inc";\n'
QASM3 = 'OPENQASM 3.0;\ninclude "stdgates.inc";\n'


def loaded(folder, text):
    (folder / "c.qasm").write_text(text, encoding="utf-8")
    return read_circuit(folder / "c.qasm")


def rotations(parameters):
    circuit = QuantumCircuit(len(parameters))
    for qubit, parameter in enumerate(parameters):
        circuit.ry(parameter, qubit)
    return circuit


def table(folder, header, *rows):
    path = folder / "values.csv"
    path.write_text("\n".join(",".join(map(str, row)) for row in (header, *rows)), encoding="utf-8")
    return path


def test_pitfall_parameters_sorted_by_name(tmp_path):
    names = [f"theta[{k}]" for k in range(12)]
    original = rotations([Parameter(name) for name in names])
    circuit = loaded(tmp_path, qasm3.dumps(original))
    values = read_values(table(tmp_path, names, 0.1 * np.arange(12)), circuit)
    state = Statevector(circuit.assign_parameters(values[0]))
    z = [state.probabilities([qubit]) @ [1, -1] for qubit in (2, 10)]
    assert z == pytest.approx([0.980067, 0.540302], abs=1e-6)
    # An array saved for the original, where theta[10] comes second, must still fit.
    assert [p.name for p in circuit.parameters] == [p.name for p in original.parameters]


@pytest.mark.parametrize("spelling", ["w[{}]", "_w_{}_", "W[{}]", None])
def test_pitfall_parameters_renamed_by_export(tmp_path, spelling):
    original = QuantumCircuit(3)
    for k, weight in enumerate(ParameterVector("w", 14)):
        original.append(XXPlusYYGate(2 * weight), [k % 3, (k + 1) % 3])
    weights = np.random.default_rng(0).normal(size=(1, 14))
    if spelling:
        path = table(tmp_path, ["step", *map(spelling.format, range(13, -1, -1))], [0, *weights[0, ::-1]])
    else:
        np.save(path := tmp_path / "w.npy", weights)
    circuit = loaded(tmp_path, qasm3.dumps(original))
    assert dict(circuit.count_ops()) == {"xx_plus_yy": 14}
    bound = circuit.assign_parameters(read_values(path, circuit)[0])
    assert Operator(bound).equiv(Operator(original.assign_parameters(weights[0])))


def test_names_that_the_export_changes_find_their_columns(tmp_path):
    names = ["t", "a b", "θ[0]", "A", "a"]
    circuit = loaded(tmp_path, qasm3.dumps(rotations([Parameter(name) for name in names])))
    bound = circuit.assign_parameters(read_values(table(tmp_path, names, range(5)), circuit)[0])
    assert [gate.params[0] for gate in bound.data] == [0, 1, 2, 3, 4]


def test_an_array_is_refused_where_the_order_is_in_doubt(tmp_path):
    circuit = loaded(tmp_path, QASM3 + "input float g; input float b; qubit q; rx(g) q; rz(b) q;")
    np.save(tmp_path / "w.npy", [[1.0, 2.0]])
    with pytest.raises(InputError, match="declares g, b, but Qiskit sorts them as b, g"):
        read_values(tmp_path / "w.npy", circuit)
    assert read_values(table(tmp_path, "gb", [1, 2]), circuit).tolist() == [[2, 1]]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([["w[0]", "loss"], [1, 2]], r"no column for w\[1\]"),
        ([["w[0]", "w[1]", "_w_1_"], [1, 2, 3]], r"2 columns for w\[1\]"),
        ([["w[0]", "w[1]", "w[2]"], [1, 2, 3]], r"w\[2\], which the circuit does not have"),
        ([["w[0]", "w[1]"]], "no rows"),
        ([[1, 2], [3, 4]], r"Name the columns w\[0\], w\[1\]"),
    ],
)
def test_a_table_for_another_circuit_is_refused(tmp_path, rows, message):
    with pytest.raises(InputError, match=message):
        read_values(table(tmp_path, *rows), rotations(ParameterVector("w", 2)))


def test_arrays_are_never_unpickled(tmp_path):
    np.save(tmp_path / "w.npy", np.array([{"w": 1}]))
    with pytest.raises(InputError, match="not an array of numbers"):
        read_values(tmp_path / "w.npy", rotations([Parameter("w")]))


@pytest.mark.parametrize("dumps", [qasm2.dumps, qasm3.dumps])
def test_exported_gates_keep_their_meaning(tmp_path, dumps):
    original = QuantumCircuit(3)
    original.swap(0, 2)
    original.rzz(0.3, 0, 1)
    original.append(XXPlusYYGate(0.4, 0.2), [2, 1])
    original.append(PauliEvolutionGate(SparsePauliOp(["XX", "YY"]), 0.7), [0, 1])
    assert Operator(loaded(tmp_path, dumps(original))).equiv(Operator(original))


@pytest.mark.parametrize("start", [QASM2 + "qreg q[2];", QASM3 + "qubit[2] q;"])
def test_a_gate_that_only_has_a_standard_name_keeps_its_own_body(tmp_path, start):
    circuit = loaded(tmp_path, start + "gate rzz(a) c, d { rx(a) d; }\nrzz(0.5) q[1], q[0];")
    assert [(gate.name, circuit.find_bit(gate.qubits[0]).index) for gate in circuit.data] == [("rx", 0)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (QASM2 + "qreg q[2];\nh r[0];", "line 4: 'r' is not defined"),
        (QASM3 + "qubit[2] q;\nfoo q[0];", "line 4: .*foo"),
        (QASM3 + "qubit[2] q;\nh q[0]\nh q[1];", "line 5"),
        (QASM3 + "qubit[2] q;\nh q[0]; ?", "line 4"),
        (QASM2 + "qreg q[4000000000];", "line 3: more than the limit"),
        (QASM2, "0 qubits"),
        (
            QASM2
            + "qreg q[1]; gate g0 a { h a; }"
            + "".join(f"gate g{i + 1} a {{ g{i} a; g{i} a; }}" for i in range(40))
            + "g40 q[0];",
            "limit of 2,000,000 gates",
        ),
    ],
    ids=range(7),
)
def test_a_broken_program_names_the_cause(tmp_path, capsys, text, message):
    with pytest.raises(InputError, match=message):
        loaded(tmp_path, text)
    assert capsys.readouterr().err == ""


def test_a_routed_circuit_with_no_measurements_needs_qpy(tmp_path):
    bell = QuantumCircuit(2)
    bell.h(0)
    bell.cx(0, 1)
    routed = transpile(
        bell, coupling_map=CouplingMap.from_line(8), basis_gates=["rz", "sx", "cz"], initial_layout=[6, 5]
    )
    nearly_full = transpile(bell, coupling_map=CouplingMap.from_line(3), basis_gates=["rz", "sx", "cz"])
    for text in (qasm2.dumps(routed), qasm3.dumps(routed), qasm2.dumps(nearly_full)):
        with pytest.raises(InputError, match=r"qpy\.dump"):
            loaded(tmp_path, text)
    with (tmp_path / "c.QPY").open("wb") as file:
        qpy.dump(routed, file)
    assert read_circuit(tmp_path / "c.QPY").layout.final_index_layout() == [6, 5]


@pytest.mark.parametrize("dumps", [qasm2.dumps, qasm3.dumps])
@pytest.mark.parametrize("basis", [["rz", "sx", "cz"], ["u", "cx"], None])
@pytest.mark.parametrize(("width", "layout"), [(3, [2, 0, 1]), (9, [5, 7, 6])])
def test_final_measurements_give_the_order_of_a_routed_circuit(tmp_path, dumps, basis, width, layout):
    original = rotations([0.3, 1.1, 2.0])
    original.cx([0, 1, 2], [1, 2, 0])
    routed = transpile(
        original.measure_all(inplace=False),
        coupling_map=CouplingMap.from_line(width),
        basis_gates=basis,
        initial_layout=layout,
        optimization_level=1,
        seed_transpiler=0,
    )
    ends = routed.layout.final_index_layout()
    assert ends not in (layout, [0, 1, 2])
    (segment,) = Trajectory(loaded(tmp_path, dumps(routed))).segments
    assert list(segment.physical) == ends
    assert Statevector(state_vectors([segment])[0]).equiv(Statevector(original))


def test_a_circuit_that_was_routed_through_a_spare_qubit_is_refused(tmp_path):
    body = "qreg q[3]; creg c[2]; sx q[0]; cx q[0], q[1]; cx q[1], q[2]; measure q[2] -> c[0];"
    with pytest.raises(InputError, match="acts on 3 qubits, and its 2 measurements"):
        loaded(tmp_path, QASM2 + body + "measure q[0] -> c[1];")


def test_a_logical_circuit_may_measure_any_of_its_qubits(tmp_path):
    body = "qreg q[3]; creg c[2]; ry(1) q[0]; cx q[0], q[1]; measure q[2] -> c[0]; measure q[0] -> c[1];"
    assert loaded(tmp_path, QASM2 + body).layout is None


@pytest.mark.parametrize(
    ("count", "keep", "message"), [(2, None, "holds 2 circuits"), (1, 40, "not a readable")]
)
def test_a_bad_qpy_file_is_refused(tmp_path, count, keep, message):
    path = tmp_path / "c.qpy"
    with path.open("wb") as file:
        qpy.dump([rotations([0.5])] * count, file)
    path.write_bytes(path.read_bytes()[:keep])
    with pytest.raises(InputError, match=message):
        read_circuit(path)


@pytest.mark.parametrize(
    "body",
    [
        "input float[64] a; qubit[2] q; rz(-a/2 + 3*(pi - 1)*a) q[0]; u3(1e-3, -(-a), a - a*2) q[1];",
        "gate g(t) a, b { ctrl @ inv @ rx(t/2) a, b; gphase(t); } qubit[3] q; g(0.5) q[2], q[0]; h q;",
        "qubit[3] q; bit[3] c; let r = q[0:1]; pow(2) @ s r; delay[8ns] q[2]; barrier q; c = measure q;",
        "bit[1] c; rz(0.3) $4; /* cx $1, $2; */ cz $4, $2; // end\n c[0] = measure $2;",
    ],
)
def test_rewriting_keeps_what_qiskit_reads(body):
    ours, judge = (
        Trajectory(each, np.ones((1, each.num_parameters)))
        for each in (qasm3_parsing.loads(QASM3 + body), qasm3.loads(QASM3 + body))
    )
    assert ours.ansatz.size() > 1
    assert request_parts(ours.to_request()) == request_parts(judge.to_request())


def test_an_unknown_version_is_refused(tmp_path):
    with pytest.raises(InputError, match="unsupported version"):
        loaded(tmp_path, QASM3.replace("3.0", "4.0") + "qubit q;")


def test_an_ansatz_exported_as_one_gate_keeps_the_order_of_its_angles(tmp_path):
    ansatz, wrapped = efficient_su2(2, reps=2), QuantumCircuit(2)
    wrapped.append(ansatz.to_gate(), [0, 1])
    values = np.random.default_rng(0).normal(size=12)
    circuit = loaded(tmp_path, qasm3.dumps(wrapped))
    assert Operator(circuit.assign_parameters(values)).equiv(ansatz.assign_parameters(values))


def test_a_defined_gate_takes_its_angles_as_declared(tmp_path):
    text = """
        gate inner(theta, phi) a, b { rx(theta) a; ctrl @ gphase(phi) a; ry(2*phi) b; }
        gate outer(theta, phi) a, b { inner(phi, theta) a, b; }
        qubit[2] q;
        inner(0.1, 0.7) q[0], q[1];
        outer(0.3, 1.1) q[0], q[1];
    """
    expected = QuantumCircuit(2)
    for theta, phi in ((0.1, 0.7), (1.1, 0.3)):
        expected.rx(theta, 0)
        expected.p(phi, 0)
        expected.ry(2 * phi, 1)
    assert Operator(loaded(tmp_path, QASM3 + text)).equiv(expected)


@pytest.mark.parametrize("line", ["rx(sin(a)) q;", "rx(a**2) q;", "gate g(b) r { rz(1 + b) r; }"])
def test_expressions_that_qiskit_writes_but_cannot_read_point_to_qpy(tmp_path, line):
    with pytest.raises(InputError, match=r"line 4: Qiskit cannot read this expression.*qpy\.dump"):
        loaded(tmp_path, f"{QASM3}input float a; qubit q;\n{line}\n")


def test_an_export_that_would_apply_a_factor_twice_is_refused(tmp_path):
    circuit = QuantumCircuit(2)
    circuit.append(PauliEvolutionGate(SparsePauliOp("XX"), 2 * Parameter("w")), [0, 1])
    text = qasm3.dumps(circuit)
    with pytest.raises(InputError, match=r"PauliEvolution is not the circuit.*decompose"):
        loaded(tmp_path, text)
    circuit.rzx(3 * Parameter("p0"), 0, 1)
    advised = loaded(tmp_path, qasm3.dumps(circuit.decompose("PauliEvolution")))
    assert advised.assign_parameters([0.2, 0.3]).data[0].params == pytest.approx([1.2])
    # Written by hand, the same lines mean what they say.
    by_hand = loaded(tmp_path, text.replace("_gate_q_", "wire"))
    assert by_hand.assign_parameters([0.3]).data[0].params == pytest.approx([2.4])
