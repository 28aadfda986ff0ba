"""`qiskit.qasm3.loads`, with the program rewritten between parsing and converting.

That admits what other exporters write, and avoids the cases that Qiskit's converter misreads.
"""

import contextlib
import io
import re
from typing import Any

import openqasm3
from openqasm3 import ast
from openqasm3.visitor import QASMTransformer
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter
from qiskit.circuit.library import get_standard_gate_name_mapping
from qiskit.qasm3 import STDGATES_INC_GATES
from qiskit_qasm3_import import convert

_STANDARD = get_standard_gate_name_mapping()
_INCLUDED = {gate.name for gate in STDGATES_INC_GATES} | {"CX", "phase", "cphase"}
_OWN = "_000"
"""Marks the file's own names, so that none is taken for a standard gate's."""
_FIRST_POWER = ast.QuantumGateModifier(ast.GateModifierName.pow, ast.IntegerLiteral(1))

# Amazon Braket's names for Qiskit's gates.
_SYNONYMS = {
    **{"i": "id", "si": "sdg", "ti": "tdg", "v": "sx", "vi": "sxdg", "phaseshift": "p", "prx": "r"},
    **{"cnot": "cx", "ccnot": "ccx", "cv": "csx", "cphaseshift": "cp", "xx": "rxx", "yy": "ryy", "zz": "rzz"},
}
# Gates that files call without a definition. The converter would turn the include's `id` into U(0, 0, 0).
_DEFINITIONS = {
    "id": "a { }",
    "sxdg": "a { inv @ sx a; }",
    "r": "(m, n) a { rz(-n) a; rx(m) a; rz(n) a; }",
    "cs": "a, b { ctrl @ s a, b; }",
    "csdg": "a, b { ctrl @ sdg a, b; }",
    "csx": "a, b { ctrl @ sx a, b; }",
    "iswap": "a, b { s a; s b; cz a, b; swap a, b; }",
    "ecr": "a, b { s a; sx b; cx a, b; x a; gphase(-pi/4); }",
    "rxx": "(m) a, b { cx a, b; rx(m) a; cx a, b; }",
    "ryy": "(m) a, b { cy a, b; ry(m) a; cy a, b; }",
    "rzz": "(m) a, b { cx a, b; rz(m) b; cx a, b; }",
    "xy": "(m) a, b { cx a, b; crx(-m) b, a; cx a, b; }",
}


def loads(code: str) -> QuantumCircuit:
    """The circuit of a program without comments. It raises the parsers' own exceptions."""
    # Qiskit writes a global phase as a gate on no qubits, which the grammar forbids.
    phase = r"\bglobal_phase(?:_\d+)?(?=\s*\()"
    code, phases = re.subn(rf"\bgate {phase}\(\w+\) \{{(\s*)\}}", r"\1", code)
    with contextlib.redirect_stderr(io.StringIO()):  # The parser prints each error before raising it.
        program = openqasm3.parse(_with_marked_calls(re.sub(phase, "gphase", code) if phases else code))
    _refuse_faulty_export(program)
    rewriter = _Rewriter()
    rewriter.visit(program)
    program.statements[:0] = [ast.Include("stdgates.inc"), *rewriter.supplied]
    circuit = convert(program)
    marked = [own for own in circuit.parameters if own.name.removesuffix(_OWN) in _INCLUDED]
    return circuit.assign_parameters({own: Parameter(own.name.removesuffix(_OWN)) for own in marked})


def _with_marked_calls(code: str) -> str:
    """`pow(1) @` before each call of a gate. It changes nothing, and the program parses five times as fast.

    The grammar leaves a statement that opens with a name ambiguous, which sends ANTLR into its slow
    full-context prediction. One that opens with a modifier can only be a gate call.
    """
    gates = {"U", *_INCLUDED, *_SYNONYMS, *_DEFINITIONS, *re.findall(r"\bgate\s+(\w+)", code)}
    call = re.compile(r"(?<=[;{}])(\s*)(\w+)\b(?=\s*[\w($])")
    return call.sub(lambda found: f"{found[1]}pow(1) @ {found[2]}" if found[2] in gates else found[0], code)


def _refuse_faulty_export(program: ast.Program) -> None:
    """Qiskit writes a custom gate's body in terms of the inputs, and then calls it with the gate's angles.

    The file means the exported circuit only if those angles are the inputs themselves, in that order.
    """
    inputs = {own.identifier.name for own in program.statements if isinstance(own, ast.IODeclaration)}
    uncalled: dict[str, list[ast.Identifier]] = {}
    for statement in _unboxed(program.statements):
        calls: list[Any] = [statement]
        if isinstance(statement, ast.QuantumGateDefinition):
            calls, names = statement.body, [own.name for own in statement.arguments]
            # Standard gates are written correctly, with angles p0, p1, …
            standard = names[:1] == ["p0"] and re.sub(r"(_o?\d+)+$", "", statement.name.name) in _STANDARD
            if statement.qubits[0].name == "_gate_q_0" and not standard and inputs >= set(names):
                uncalled[statement.name.name] = statement.arguments
        for call in calls:
            if (
                isinstance(call, ast.QuantumGate)
                and uncalled.pop(call.name.name, call.arguments) != call.arguments
            ):
                raise ValueError(
                    f"Qiskit's export of the gate {call.name.name} is not the circuit that was exported: its "
                    "body holds its angles already, and the call applies them again. Save the circuit with "
                    "qpy.dump, or export it after decompose()."
                )


def _unboxed(statements: list[Any]) -> list[Any]:
    return [
        inner
        for statement in statements
        for inner in (_unboxed(statement.body) if isinstance(statement, ast.Box) else [statement])
    ]


class _Rewriter(QASMTransformer[None]):
    """Renames what the file defines, and gathers in `supplied` the definitions that it lacks."""

    def __init__(self) -> None:
        self.supplied: list[ast.Statement] = []
        self._gates: set[str] = set()
        self._angles: dict[str, str] = {}

    def visit_Include(self, node: ast.Include) -> ast.Include | None:
        return None if node.filename == "stdgates.inc" else node

    def visit_Pragma(self, node: ast.Pragma) -> None:
        if not re.match(r"\s*braket\s+(result|verbatim)\b", node.command):
            line = node.span.start_line if node.span else 1
            raise ValueError(f"{line},0: this pragma may change the state. Write it as gates, or remove it")

    def visit_QuantumPhase(self, node: ast.QuantumPhase) -> ast.QASMNode:
        if not node.modifiers:
            node.qubits = []
        return self.generic_visit(node)

    def visit_QuantumGateDefinition(self, node: ast.QuantumGateDefinition) -> ast.QuantumGateDefinition:
        # The converter binds angles in the order of their names, so g(theta, phi) would swap its two.
        name = node.name.name
        self._angles = {own.name: f"{name}_{place:06}" for place, own in enumerate(node.arguments)}
        self.generic_visit(node)
        self._angles = {}
        self._gates.add(name)
        node.name.name = name + _OWN
        return node

    def visit_QuantumGate(self, node: ast.QuantumGate) -> ast.QuantumGate:
        name = node.name.name
        node.modifiers = [own for own in node.modifiers if own != _FIRST_POWER]
        self.generic_visit(node)
        name = name if name in self._gates else _SYNONYMS.get(name, name)
        if name in _DEFINITIONS and name not in self._gates:
            (definition,) = openqasm3.parse(f"gate {name} {_DEFINITIONS[name]}").statements
            self.supplied.append(_Rewriter().visit(definition))
            self._gates.add(name)
        node.name.name = name + _OWN if name in self._gates else name
        return node

    def visit_Identifier(self, node: ast.Identifier) -> ast.Identifier:
        node.name = self._angles.get(node.name, node.name + _OWN if node.name in _INCLUDED else node.name)
        return node
