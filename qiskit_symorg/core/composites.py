"""The trace that a gate leaves when it is taken apart, since a noise model may speak of it as a whole.

One of its parts gets a label that names it. Unlike a circuit's metadata, that survives composing and storing.
"""

import json
from typing import NamedTuple

_PREFIX = "part of "


class Composite(NamedTuple):
    """`name` is None for a subcircuit, which Aer cannot run as one gate."""

    name: str | None
    label: str | None


def part_label(wholes: list[Composite]) -> str:
    """The label of a gate that is a part of each of these."""
    return _PREFIX + json.dumps(wholes)


def wholes_of(label: str | None) -> list[Composite]:
    """Undo `part_label`. Any other label gives none."""
    if label is None or not label.startswith(_PREFIX + "[["):
        return []
    return [Composite(*whole) for whole in json.loads(label.removeprefix(_PREFIX))]
