"""OpenQASM as other programs write it, and the files that Qiskit's own readers get wrong."""

import numpy as np
import pytest
from qiskit import QuantumCircuit, qasm2, qasm3, qpy
from qiskit.circuit import Parameter
from qiskit.circuit.library import (
    GlobalPhaseGate,
    PauliEvolutionGate,
    RXGate,
    XXPlusYYGate,
    get_standard_gate_name_mapping,
)
from qiskit.quantum_info import Operator, SparsePauliOp

import qiskit_symorg as so
from qiskit_symorg.readers.circuits import read_circuit
from tests.readers.test_circuit_files import QASM2, QASM3, loaded

STANDARD = get_standard_gate_name_mapping()
BRAKET = {"i": "id", "si": "sdg", "ti": "tdg", "v": "sx", "vi": "sxdg", "phaseshift": "p", "prx": "r"}
BRAKET |= {
    "cnot": "cx",
    "ccnot": "ccx",
    "cv": "csx",
    "cphaseshift": "cp",
    "xx": "rxx",
    "yy": "ryy",
    "zz": "rzz",
}


def call(name, gate, first=0):
    angles = f"({', '.join(map(str, gate.params))})" if gate.params else ""
    return f"{name}{angles} {', '.join(f'q[{first + k}]' for k in range(gate.num_qubits))};\n"


def standard_gate(name):
    return STANDARD[name].base_class(*[0.3, 0.8][: len(STANDARD[name].params)])


@pytest.mark.parametrize(
    "line",
    [
        "pow(0.5) @ swap q[0], q[1];",
        "pow(0.5) @ x q[0]; pow(0.25) @ cx q[1], q[2];",
        "ctrl @ pow(0.5) @ swap q[2], q[0], q[1];",
        "negctrl @ inv @ pow(-0.3) @ h q[0], q[2];",
        "gate g(a) b { pow(2) @ rx(a) b; s b; } pow(1.5) @ g(0.4) q[0]; ctrl @ inv @ g(0.2) q[2], q[0];",
    ],
)
def test_modifiers_give_what_qiskit_gives(tmp_path, line):
    text = f"{QASM3}qubit[3] q; {line}"
    assert Operator(so.Trajectory(loaded(tmp_path, text)).ansatz).equiv(qasm3.loads(text))


def test_a_control_on_a_gate_with_a_standard_name_controls_its_own_body(tmp_path):
    circuit = loaded(tmp_path, "OPENQASM 3; gate x a { U(0.4, 0, 0) a; } qubit[2] q; ctrl @ x q[0], q[1];")
    assert Operator(circuit).equiv(STANDARD["cry"].base_class(0.4))


@pytest.mark.parametrize("name", [*BRAKET, "xy", "cs", "csdg", "iswap", "ecr", "h"])
def test_gates_need_no_include_and_keep_their_phase_under_a_control(tmp_path, name):
    # Braket's XY(θ) has i sin(θ/2) off the diagonal.
    gate = XXPlusYYGate(-0.3) if name == "xy" else standard_gate(BRAKET.get(name, name))
    line = "xy(0.3) q[0], q[1];" if name == "xy" else call(name, gate)
    width = gate.num_qubits
    controlled = line.replace(" q[0]", f" q[{width}], q[0]")
    circuit = loaded(tmp_path, f"OPENQASM 3.0; qubit[{width + 1}] q; ctrl @ {controlled}")
    wanted = np.eye(2 ** (width + 1), dtype=complex)
    wanted[2**width :, 2**width :] = gate.to_matrix()
    assert Operator(circuit).equiv(wanted)


def test_a_braket_program_loads_unless_a_pragma_changes_the_state(tmp_path):
    text = "OPENQASM 3;\ninput float t; qubit[2] x; rx(t) x[0]; cnot x[0], x[1]; i x[1];\n#pragma braket {}\n"
    circuit = loaded(tmp_path, text.format("result probability x[0]"))
    assert [gate.name for gate in circuit.data] == ["rx", "cx", "id"]
    assert [parameter.name for parameter in circuit.parameters] == ["t"]
    for pragma in ("noise bit_flip(0.1) x[0]", "unitary([[0, 1], [1, 0]]) x[0]"):
        with pytest.raises(so.InputError, match="line 3: this pragma may change the state"):
            loaded(tmp_path, text.format(pragma))


@pytest.mark.parametrize("name", ["ryy", "csdg", "iswap", "r", "xx_plus_yy"])
def test_openqasm_2_knows_every_standard_gate(tmp_path, name):
    gate = standard_gate(name)
    text = f"{QASM2}qreg q[{gate.num_qubits}]; creg cs[1]; gphase(0.25) q[0];\n{call(name, gate)}"
    assert Operator(loaded(tmp_path, text)).equiv(gate)


def test_a_definition_in_an_included_file_wins_over_a_standard_name(tmp_path):
    (tmp_path / "mine.inc").write_text("gate rzz(a) c, d { rx(a) d; }")
    circuit = loaded(tmp_path, QASM2 + 'include "mine.inc"; qreg q[2]; rzz(0.5) q[0], q[1];')
    assert [gate.name for gate in circuit.data] == ["rx"]


def test_gates_defined_after_an_exported_delay_keep_their_meaning(tmp_path):
    original = QuantumCircuit(2)
    original.delay(16, 0)
    original.delay(32, 1)
    original.ecr(0, 1)
    original.iswap(0, 1)
    original.dcx(0, 1)
    assert [gate.operation for gate in loaded(tmp_path, qasm2.dumps(original))] == [
        gate.operation for gate in original
    ]


def test_an_exported_global_phase_loads_and_keeps_its_parameter(tmp_path):
    original = QuantumCircuit(1)
    original.append(GlobalPhaseGate(Parameter("a")), [])
    original.append(GlobalPhaseGate(0.25), [])
    original.ry(Parameter("b"), 0)
    circuit = loaded(tmp_path, qasm3.dumps(original))
    assert Operator(circuit.assign_parameters([1, 2])).equiv(original.assign_parameters([1, 2]))


def test_a_gate_that_is_its_namesake_only_at_equal_angles_keeps_its_body_at_others(tmp_path):
    text = "gate r(m, n) c { rz(-m) c; rx(m) c; rz(m) c; } qubit q; r(a, a) q; r(a, b) q;"
    circuit = loaded(tmp_path, f"{QASM3}input float a; input float b; {text}")
    assert [gate.name for gate in circuit.data] == ["r", "rz", "rx", "rz"]


def test_a_faulty_export_is_caught_when_its_parameter_is_named_as_qiskits_own(tmp_path):
    circuit = QuantumCircuit(1)
    circuit.append(PauliEvolutionGate(SparsePauliOp("X"), 2 * Parameter("p0")), [0])
    with pytest.raises(so.InputError, match="is not the circuit that was exported"):
        loaded(tmp_path, qasm3.dumps(circuit))


def test_qpy_keeps_the_parameters_of_annotated_gates(tmp_path):
    original = QuantumCircuit(2)
    original.append(RXGate(Parameter("a")).control(annotated=True), [0, 1])
    with (tmp_path / "c.qpy").open("wb") as file:
        qpy.dump(original, file)
    model = so.Model(read_circuit(tmp_path / "c.qpy"), "ZI")
    assert model.predict([0.7], [[0, 1, 0, 0]]) == pytest.approx([np.cos(0.7)])


def test_plain_gate_calls_avoid_the_parsers_slow_prediction(tmp_path, monkeypatch):
    from antlr4.error.ErrorListener import ProxyErrorListener

    circuit = so.ansatzes.heisenberg(3, 2, breaking=True)
    circuit.measure_all()
    (tmp_path / "a.qasm").write_text(qasm3.dumps(circuit))
    slow = []
    monkeypatch.setattr(ProxyErrorListener, "reportAttemptingFullContext", lambda *_: slow.append(1))
    assert read_circuit(tmp_path / "a.qasm").count_ops() == circuit.count_ops() and not slow
    qasm3.loads(qasm3.dumps(circuit))
    assert len(slow) > 20


def test_a_namesake_that_is_standard_only_at_equal_angles_is_not_taken_for_it_at_others(tmp_path):
    (tmp_path / "a.qasm").write_text(
        "OPENQASM 3.0; input float a; input float b; qubit q;"
        "gate r(m, n) x { rz(-m) x; rx(n) x; rz(m) x; } r(a, a) q; r(a, b) q;"
    )
    expected = QuantumCircuit(1)
    expected.r(0.4, 0.4, 0)
    expected.r(1.1, 0.4, 0)
    assert Operator(read_circuit(tmp_path / "a.qasm").assign_parameters([0.4, 1.1])).equiv(expected)
