"""The two halves of `qiskit.qasm3.loads`, with the parser sped up and two faults of Qiskit's caught."""

import contextlib
import io
from typing import Any

import openqasm3
from antlr4 import BailErrorStrategy, CommonTokenStream, InputStream, PredictionMode
from openqasm3 import ast
from openqasm3 import parser as reference
from openqasm3.visitor import QASMVisitor
from qiskit import QuantumCircuit
from qiskit_qasm3_import import convert


def loads(text: str) -> QuantumCircuit:
    """The circuit, with the parsers' own exceptions."""
    with contextlib.redirect_stderr(io.StringIO()):  # The parser prints each error before raising it.
        program = _parsed_quickly(text) or openqasm3.parse(text)
    _refuse_faulty_export(program)
    for statement in program.statements:
        if isinstance(statement, ast.QuantumGateDefinition):
            renamer = _SortableArguments(statement)
            for part in (*statement.arguments, *statement.body):
                renamer.visit(part)
    return convert(program)


def _parsed_quickly(text: str) -> ast.Program | None:
    """In ANTLR's SLL mode, which builds the same tree or fails.

    By default the parser weighs the whole context at each gate with an angle, which takes most of its time.
    """

    def refuse(error: Any) -> None:
        raise ValueError  # The lexer would skip the character, and the parser would print `error`.

    with contextlib.suppress(Exception):  # The default mode then reads the text, or says what is wrong.
        if reference.parse_version(text) in (None, (3,), (3, 0), (3, 1)):
            lexer = reference.qasm3Lexer(InputStream(text))
            lexer.notifyListeners = refuse
            parser = reference.qasm3Parser(CommonTokenStream(lexer))
            # ANTLR's Python runtime has no setters for these.
            parser._errHandler, parser._interp.predictionMode = BailErrorStrategy(), PredictionMode.SLL
            return reference.QASMNodeVisitor().visitProgram(parser.program())
    return None


def _refuse_faulty_export(program: ast.Program) -> None:
    """Qiskit writes a custom gate's body in terms of the inputs, and then calls it with the gate's angles.

    The file means the exported circuit only if those angles are the inputs themselves, in that order.
    """
    inputs = {own.identifier.name for own in program.statements if isinstance(own, ast.IODeclaration)}
    uncalled: dict[str, list[ast.Identifier]] = {}
    for statement in program.statements:
        calls: list[Any] = [statement]
        if isinstance(statement, ast.QuantumGateDefinition):
            calls, names = statement.body, [own.name for own in statement.arguments]
            # Standard gates are written correctly, with angles p0, p1, …
            if statement.qubits[0].name == "_gate_q_0" and names[:1] != ["p0"] and inputs >= set(names):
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


class _SortableArguments(QASMVisitor[None]):
    """Renames a defined gate's angles, since the converter binds them in the order of their names.

    Else g(theta, phi) would swap its two, and _w_10_ would take the place of _w_1_.
    """

    def __init__(self, gate: ast.QuantumGateDefinition) -> None:
        self._names = {own.name: f"{gate.name.name}_{place:06}" for place, own in enumerate(gate.arguments)}

    def visit_QuantumGate(self, node: ast.QuantumGate) -> None:
        for part in (*node.modifiers, *node.arguments):
            self.visit(part)

    def visit_Identifier(self, node: ast.Identifier) -> None:
        node.name = self._names.get(node.name, node.name)
