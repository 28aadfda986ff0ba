"""Results go to standard output; progress and questions go to standard error."""

from __future__ import annotations

import json
import re
import shlex
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import qiskit_symorg as so
from qiskit_symorg.core.errors import RunError
from qiskit_symorg.core.text import printable


def command(name: str, path: Path) -> str:
    """A command for the user to paste into a POSIX shell, PowerShell or cmd.exe.

    All three take forward slashes and double quotes. What the first two would expand even within those gets
    single quotes.
    """
    word = path.as_posix()
    if not re.fullmatch(r"[\w./:-]+", word):
        word = shlex.quote(word) if re.search(r'[$`!"\\]', word) else f'"{word}"'
    return printable(f"symorg {name} {word}")


def tell(text: str) -> None:
    print(printable(text), file=sys.stderr, flush=True)


def tell_unused(work: str, keys: Iterable[str]) -> None:
    """Name the settings that were given but do not apply, lest a result be read as if they did."""
    if names := ", ".join(keys):
        tell(f"Warning: not used in {work}: {names}.")


def show(as_json: bool, text: str, document: Callable[[], dict[str, Any]], **paths: Path | None) -> None:
    """Print a result, and where its files are."""
    places = {name: str(path) for name, path in paths.items() if path is not None}
    if as_json:
        print(json.dumps(document() | places))
    else:
        lines = [f"{name.capitalize()}: {place}" for name, place in places.items()]
        print(printable("\n\n".join(filter(None, [text, "\n".join(lines)]))))


def show_status(status: so.Status, folder: Path, as_json: bool) -> None:
    show(as_json, repr(status), status.to_dict, folder=folder)


def confirm_spending(plan: str, backend_name: str, yes: bool) -> None:
    """Show the plan, and stop unless the user agrees to it."""
    tell(plan)
    if yes:
        return
    print(f"Send this to {backend_name}? It uses device time. [y/N] ", end="", file=sys.stderr, flush=True)
    try:
        answer = sys.stdin.readline() if sys.stdin else ""
    except OSError:
        answer = ""
    if answer.strip().lower() not in ("y", "yes"):
        raise RunError("Nothing was sent. Answer y, or give --yes, to spend device time.")
