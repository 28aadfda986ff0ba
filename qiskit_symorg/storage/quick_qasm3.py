"""The parser behind `qiskit.qasm3.loads`, in ANTLR's quick mode.

By default it weighs the whole context at each gate with an angle, which takes most of its time. The
quick mode, SLL, builds the same tree or fails; whoever calls this then turns to `qasm3.loads`.
"""

from typing import Any

from antlr4 import BailErrorStrategy, CommonTokenStream, InputStream, PredictionMode
from openqasm3 import parser as reference
from qiskit import QuantumCircuit
from qiskit_qasm3_import import convert


class _StrictLexer(reference.qasm3Lexer):
    def notifyListeners(self, error: Any) -> None:
        """A lexer would skip the character that it does not know."""
        raise error


def loads(text: str) -> QuantumCircuit:
    """The circuit, or an exception that is not meant for users."""
    if reference.parse_version(text) not in (None, (3,), (3, 0), (3, 1)):
        raise ValueError("The version is for Qiskit to judge.")
    parser = reference.qasm3Parser(CommonTokenStream(_StrictLexer(InputStream(text))))
    # ANTLR's Python runtime has no setters for these.
    parser._errHandler, parser._interp.predictionMode = BailErrorStrategy(), PredictionMode.SLL
    return convert(reference.QASMNodeVisitor().visitProgram(parser.program()))
