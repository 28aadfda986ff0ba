"""Counts from JSON files, as one `{Pauli label: counts}` for each step, in Qiskit's order."""

import re
from pathlib import Path
from typing import Any

from qiskit_symorg.core.errors import InputError, suggest, whole_number
from qiskit_symorg.core.text import listed
from qiskit_symorg.readers.circuits import MAX_QUBITS
from qiskit_symorg.readers.tables import read_json

LABEL_ORDERS = ("qiskit", "reversed")


def read_counts(
    path: str | Path, key: str | None = None, label_order: str | None = None, num_qubits: int | None = None
) -> list[dict[str, Any]]:
    """Read one step, or a list of steps. Counts with no Pauli label are in the Z basis.

    This finds the layout; `ShotData.from_counts` checks the outcomes and their counts.

    Args:
        path: The JSON file.
        key: The way to the counts within a larger document, such as "counts.run1". A `*` takes every
            entry at its level, as steps.
        label_order: "qiskit" if a label's first letter belongs to the leftmost bit, "reversed" if to
            the rightmost. Needed with `key`, since a layout of one's own need not follow Qiskit.
        num_qubits: The width of counts that have no label.
    """
    if label_order not in (None, *LABEL_ORDERS):
        raise InputError(f"label_order is {label_order!r}. {suggest(str(label_order), LABEL_ORDERS)}")
    if num_qubits is not None:
        whole_number("num_qubits", num_qubits, maximum=MAX_QUBITS)
    nodes = _follow(read_json(path), key.split(".") if key else [], path)
    found = [step for node in nodes for step in _steps(node, path)]
    if not found:
        raise InputError(f"{path} holds no counts.")
    bare = [counts for counts in found if _is_counts(counts)]
    if bare and num_qubits is None:
        num_qubits = _width([outcome for counts in bare for outcome in counts], path)
    labelled = [{"Z" * (num_qubits or 0): step} if _is_counts(step) else step for step in found]
    steps = [_step(step, label_order, path) for step in labelled]
    if key and label_order is None and any(label != label[::-1] for step in steps for label in step):
        raise InputError(
            f"{path} has a layout of its own, so say how its labels are written: --label-order qiskit if "
            "the first letter belongs to the leftmost bit, --label-order reversed if to the rightmost."
        )
    return steps


def read_calibration(path: str | Path) -> Any:
    """Read `{prepared bit string: counts}`, for `ShotData.with_calibration`, which checks it."""
    document = None if Path(path).suffix.lower() == ".csv" else read_json(path)
    if not (entries := _entries(document)) or not all(map(_is_counts, entries.values())):
        raise InputError(
            f"{path} holds no counts of prepared states. Write those of all zeros and of all ones as "
            '{"00": {"00": 985, "01": 15}, "11": {…}}. A device\'s table of error rates cannot stand in.'
        )
    if isinstance(document, list):
        return list(map(_tidy, document))
    return {prepared: _tidy(counts) for prepared, counts in entries.items()}


def _entries(node: Any) -> dict[str, Any]:
    if isinstance(node, list):
        return {str(index): item for index, item in enumerate(node)}
    if not isinstance(node, dict):
        return {}
    numbered = all(name.isdecimal() for name in node)
    return dict(sorted(node.items(), key=lambda entry: float(entry[0]))) if numbered else node


def _follow(node: Any, keys: list[str], path: str | Path) -> list[Any]:
    if not keys:
        return [node]
    entries = _entries(node)
    # A name may itself hold dots, as in "t=0.5".
    length = next((n for n in range(len(keys), 0, -1) if ".".join(keys[:n]) in entries), 1)
    wanted = ".".join(keys[:length])
    if wanted != "*" and wanted not in entries:
        advice = suggest(wanted, list(entries)[:50]) if entries else "Shorten the key."
        raise InputError(f"{path} has no {wanted!r} where --key leads. {advice}")
    chosen = entries.values() if wanted == "*" else [entries[wanted]]
    return [found for entry in chosen for found in _follow(entry, keys[length:], path)]


def _is_counts(node: Any) -> bool:
    return (
        isinstance(node, dict)
        and any(re.fullmatch(r"[01][01 ]*|0x[0-9a-fA-F]+|0b[01]+", outcome) for outcome in node)
        and not any(isinstance(count, dict | list) for count in node.values())
    )


def _is_step(node: Any) -> bool:
    names = [name for name, item in _entries(node).items() if isinstance(item, dict)]
    return _is_counts(node) or any(re.fullmatch(r"\s*[IXYZ][IXYZ, ]*", name.upper()) for name in names)


def _steps(node: Any, path: str | Path) -> list[Any]:
    if _is_step(node):
        return [node]
    entries = _entries(node)
    if all(name.isdecimal() for name in entries) and any(map(_is_step, entries.values())):
        for name, step in entries.items():
            if not _is_step(step):
                raise InputError(f"{path}, step {name}: {step!r:.60} is not counts. Fill or remove the step.")
        return list(entries.values())
    deeper = f" If they lie under one of {listed(list(entries))}, add that name to --key." if entries else ""
    raise InputError(
        f"{path} holds no counts. Write one step as "
        '{"ZZ": {"00": 480, "11": 520}, "XX": {…}}, and several as a list of these.' + deeper
    )


def _width(outcomes: list[str], path: str | Path) -> int:
    """The number of qubits behind counts that have no label."""
    if any(outcome.startswith(("0x", "0b")) for outcome in outcomes):
        raise InputError(f"{path} has keys such as 0x3, which do not show their width. Give --num-qubits.")
    registers = list(zip(*(outcome.split() for outcome in outcomes), strict=False))
    width = len(outcomes[0].replace(" ", ""))
    if len(registers) > 1 and any("1" not in "".join(register) for register in registers):
        raise InputError(
            f"{path} has several registers, as in {outcomes[0]!r}, and one always reads 0, as an unused "
            f"one does. Give --num-qubits {width} to read them all, with --qubits to keep only some bits."
        )
    return width


def _tidy(counts: Any) -> Any:
    """Sorted, and with the integers that json.dump(default=str) writes as text turned back."""
    if not isinstance(counts, dict):
        return counts
    return {
        outcome: int(count) if isinstance(count, str) and re.fullmatch("[0-9]{1,18}", count) else count
        for outcome, count in sorted(counts.items())
    }


def _step(step: dict[str, Any], label_order: str | None, path: str | Path) -> dict[str, Any]:
    """Labels in Qiskit's order. Sorting keeps the result independent of the order in the file."""
    result = {}
    for written, counts in sorted(step.items()):
        label = re.sub(r"[\s,]", "", written)[:: -1 if label_order == "reversed" else 1]
        if label in result:
            raise InputError(f"{path} gives the basis {label} twice in one step. Add up its counts.")
        result[label] = _tidy(counts)
    return result
