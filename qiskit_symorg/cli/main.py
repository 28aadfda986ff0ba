"""The entry point of `symorg`."""

import gc
import signal
import sys
import warnings
from collections.abc import Sequence
from typing import Any

from typer.main import get_command

from qiskit_symorg.cli.commands import app

_COMMAND = get_command(app)


def main(argv: Sequence[Any], service: Any = None) -> int:
    """Run one command and return its exit code: 0, 2 for bad input, or 1 for another failure.

    `service` is a `QiskitRuntimeService` to use in place of the saved account.
    """
    try:
        _COMMAND([str(argument) for argument in argv], prog_name="symorg", obj=service)
    except SystemExit as stop:
        return int(stop.code or 0)
    except Exception as error:
        # These load NumPy, which the help does without.
        from qiskit_symorg.cli.console import tell
        from qiskit_symorg.core.errors import InputError, RunError

        if not isinstance(error, InputError | RunError | OSError | MemoryError):
            raise
        tell(f"Error: {str(error) or 'This machine ran out of memory. Use fewer steps, shots or qubits.'}")
        return 2 if isinstance(error, InputError) else 1
    return 0


def run_command_line() -> None:
    warnings.formatwarning = lambda message, *_, **__: f"Warning: {message}\n"  # no line of our source
    # The libraries load some 300,000 objects that live to the end. Searching them for garbage again
    # and again, and once more on exit, would take a fifth of a short run.
    gc.set_threshold(50_000)
    # Unwind, as Ctrl-C does, so that a session is closed and not left to run up a bill.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    code = main(sys.argv[1:])
    gc.freeze()
    sys.exit(code)
