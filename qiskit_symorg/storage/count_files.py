"""Counts from JSON files, as one `{Pauli label: counts}` for each step, in Qiskit's order."""

import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from qiskit_symorg.core.errors import InputError, suggest
from qiskit_symorg.storage.tables import read_json

MAX_SHOTS = 10**9
LABEL_ORDERS = ("qiskit", "reversed")

Step = dict[str, dict[str, int]]


def read_counts(
    path: str | Path, key: str | None = None, label_order: str | None = None, num_qubits: int | None = None
) -> list[Step]:
    """Read one step, or a list of steps. Counts with no Pauli label are in the Z basis.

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
    document = read_json(path)
    nodes = _follow(document, re.split(r"[./]", key) if key else [], "", path)
    found = [step for place, node in nodes for step in _steps(node, place, path)]
    if not found:
        raise InputError(f"{path} holds no counts.")
    bare = [counts for _, counts in found if _is_counts(counts)]
    if bare and num_qubits is None:
        num_qubits = _width([outcome for counts in bare for outcome in counts], path)
    steps = []
    for number, (place, step) in enumerate(found):
        labelled = {"Z" * (num_qubits or 0): step} if _is_counts(step) else step
        steps.append(_step(labelled, f"{path}, step {number}" + (f" ({place})" if key else ""), label_order))
    if key and label_order is None and any(label != label[::-1] for step in steps for label in step):
        raise InputError(
            f"{path} has a layout of its own, so say how its labels are written: --label-order qiskit if "
            "the first letter belongs to the leftmost bit, --label-order reversed if to the rightmost."
        )
    total = sum(sum(counts.values()) for step in steps for counts in step.values())
    if total > MAX_SHOTS:
        raise InputError(f"{path} holds more than the limit of {MAX_SHOTS:,} shots. Check its counts.")
    return steps


def _entries(node: Any) -> dict[str, Any]:
    if isinstance(node, list):
        return {str(index): item for index, item in enumerate(node)}
    if not isinstance(node, dict):
        return {}
    numbered = all(name.isdecimal() for name in node)
    return dict(sorted(node.items(), key=lambda entry: float(entry[0]))) if numbered else node


def _joined(place: str, name: str) -> str:
    return f"{place}.{name}" if place else name


def _follow(node: Any, keys: list[str], place: str, path: str | Path) -> Iterator[tuple[str, Any]]:
    if not keys:
        yield place, node
        return
    entries = _entries(node)
    # A name may itself hold dots, as in "t=0.5".
    length = next((n for n in range(len(keys), 0, -1) if ".".join(keys[:n]) in entries), 1)
    wanted = ".".join(keys[:length])
    if wanted != "*" and wanted not in entries:
        advice = suggest(wanted, list(entries)[:50]) if entries else "Shorten the key."
        raise InputError(f"{path} has no {_joined(place, wanted)!r}. {advice}")
    for name in entries if wanted == "*" else [wanted]:
        yield from _follow(entries[name], keys[length:], _joined(place, name), path)


def _label(text: str) -> str | None:
    letters = re.sub(r"[\s,]", "", text).upper()
    return letters if re.fullmatch("[IXYZ]+", letters) else None


def _is_counts(node: Any) -> bool:
    return (
        isinstance(node, dict)
        and any(re.fullmatch(r"[01 _]+|0[xXbB][0-9a-fA-F]+", outcome) for outcome in node)
        and not any(isinstance(count, dict | list) for count in node.values())
    )


def _is_step(node: Any) -> bool:
    if not isinstance(node, dict):
        return False
    return _is_counts(node) or any(_label(name) and isinstance(item, dict) for name, item in node.items())


def _steps(node: Any, place: str, path: str | Path) -> list[tuple[str, Any]]:
    if _is_step(node):
        return [(place, node)]
    entries = _entries(node)
    if all(name.isdecimal() for name in entries) and any(map(_is_step, entries.values())):
        for name, step in entries.items():
            if not _is_step(step):
                raise InputError(f"{path}, step {name}: {step!r:.60} is not counts. Fill or remove the step.")
        return [(_joined(place, name), step) for name, step in entries.items()]
    if candidates := list(_search(node, place, depth=4))[:6]:
        raise InputError(
            f"{path} has counts under {', '.join(candidates)}. Choose with --key {candidates[0]}; "
            "a * in place of a name takes all at that level, as steps."
        )
    raise InputError(
        f"{path} holds no counts{f' at {place}' if place else ''}. Write one step as "
        '{"ZZ": {"00": 480, "11": 520}, "XX": {…}}, and several as a list of these.'
    )


def _search(node: Any, place: str, depth: int) -> Iterator[str]:
    if _is_step(node) or (isinstance(node, list) and any(map(_is_step, node))):
        yield place
    elif depth:
        for name, item in _entries(node).items():
            yield from _search(item, _joined(place, name), depth - 1)


def _width(outcomes: list[str], path: str | Path) -> int:
    """The number of qubits behind counts that have no label."""
    if any(outcome.lower().startswith(("0x", "0b")) for outcome in outcomes):
        raise InputError(f"{path} has keys such as 0x3, which do not show their width. Give --num-qubits.")
    registers = list(zip(*(outcome.split() for outcome in outcomes), strict=False))
    width = len(re.sub(r"[ _]", "", outcomes[0]))
    if len(registers) > 1 and any("1" not in "".join(register) for register in registers):
        raise InputError(
            f"{path} has several registers, as in {outcomes[0]!r}, and one always reads 0, as an unused "
            f"one does. Give --num-qubits {width} to read them all, with --qubits to keep only some bits."
        )
    return width


def _step(step: dict[str, Any], where: str, label_order: str | None) -> Step:
    result: dict[str, Counter[str]] = {}
    for written, counts in step.items():
        label, basis = _label(written), f"{where}, basis {written:.40}"
        if label is None or not isinstance(counts, dict):
            raise InputError(f"{basis}: expected a label of X, Y and Z with its counts. Fix or remove it.")
        merged = result.setdefault(label[::-1] if label_order == "reversed" else label, Counter())
        for outcome, count in counts.items():
            whole = type(count) is int or (type(count) is float and count.is_integer())
            if not whole or count < 0:
                raise InputError(
                    f"{basis}: the count of {outcome!r} is {count!r:.40}. "
                    "Give whole numbers of shots, not text or probabilities."
                )
            merged[_bits(outcome, len(label), basis)] += int(count)
    return {label: dict(sorted(counts.items())) for label, counts in sorted(result.items())}


def _bits(outcome: str, width: int, where: str) -> str:
    bits = outcome.replace(" ", "").replace("_", "").lower()
    if bits.startswith("0") and re.fullmatch("0x[0-9a-f]+|0b[01]+", bits):
        bits = f"{int(bits, 0):0{width}b}"
    if len(bits) != width or bits.strip("01"):
        raise InputError(
            f"{where}: {outcome!r:.60} is not an outcome of {width} qubits. "
            "Write one bit for each qubit, or a hex number such as 0x3."
        )
    return bits
