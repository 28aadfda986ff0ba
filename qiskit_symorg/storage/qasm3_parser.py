"""Qiskit's OpenQASM 3 importer, behind a faster setting of the same grammar."""

import contextlib
import io
from typing import Any

from antlr4 import BailErrorStrategy, CommonTokenStream, InputStream, PredictionMode
from antlr4.error.ErrorListener import ErrorListener
from antlr4.error.Errors import ParseCancellationException
from openqasm3.parser import QASMNodeVisitor, qasm3Lexer, qasm3Parser
from qiskit import QuantumCircuit, qasm3
from qiskit_qasm3_import import convert


class _GiveUp(ErrorListener):
    def syntaxError(self, *_: Any) -> None:
        raise ParseCancellationException("unknown token")


def parse_qasm3(text: str) -> QuantumCircuit:
    """What `qasm3.loads` returns or raises.

    ANTLR's SLL prediction is many times faster on gate calls. It gives the same tree or else fails,
    and the full parser then decides.
    """
    lexer = qasm3Lexer(InputStream(text))
    lexer.addErrorListener(_GiveUp())
    parser = qasm3Parser(CommonTokenStream(lexer))
    # ANTLR's Python runtime has no setters for these two.
    parser._interp.predictionMode, parser._errHandler = PredictionMode.SLL, BailErrorStrategy()
    with contextlib.redirect_stderr(io.StringIO()):  # The parsers print each error before raising it.
        try:
            tree = parser.program()
        except ParseCancellationException:
            tree = None
        return qasm3.loads(text) if tree is None else convert(QASMNodeVisitor().visitProgram(tree))
