"""Sectors pooled into as many bands as a figure can show. With more rows than pixels, most would vanish."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

_MOST_BANDS = 128
"""A heat map on the page is about 250 pixels high, and each band needs two."""


@dataclass(frozen=True, eq=False)
class Bands:
    """One block of bands; or, where a label has several parts, a block for each part, summed over the rest.

    Attributes:
        labels: By block, the first label in each band.
        members: (blocks, sectors): the band of each sector, counted through all blocks.
        explanation: For a caption; empty where each band is one sector.
    """

    labels: list[list[Any]]
    members: np.ndarray
    explanation: str = ""

    @classmethod
    def of(cls, labels: Sequence[Any]) -> "Bands":
        if len(labels) <= _MOST_BANDS:
            return cls([list(labels)], np.arange(len(labels))[None])
        parts = _parts(labels) or [(list(labels), np.arange(len(labels)))]
        firsts: list[list[Any]] = []
        members, widest = [], 1
        for values, positions in parts:
            width = -(-len(values) // max(_MOST_BANDS // len(parts), 2))
            members.append(sum(map(len, firsts)) + positions // width)
            firsts.append(values[::width])
            widest = max(widest, width)
        how = ["each part of their labels has a block, summed over the other parts"] * (len(parts) > 1)
        how += [f"each band adds up as many as {widest} neighbours"] * (widest > 1)
        return cls(firsts, np.array(members), f"To fit the {len(labels):,} sectors, {', and '.join(how)}.")

    def pooled(self, values: np.ndarray) -> np.ndarray:
        """(rows, sectors) summed to (rows, bands)."""
        bands = self.members.ravel()
        return np.array([np.bincount(bands, np.tile(row, len(self.members))) for row in values])


def _parts(labels: Sequence[Any]) -> list[tuple[list[Any], np.ndarray]]:
    """Each part's distinct values and each sector's place among them, if that makes fewer rows."""
    if not all(isinstance(label, tuple) and len(label) == len(labels[0]) for label in labels):
        return []
    parts = []
    for position, column in enumerate(zip(*labels, strict=True)):
        places = {value: place for place, value in enumerate(sorted(set(column)))}
        before, after = "·, " * position, ", ·" * (len(labels[0]) - position - 1)
        names = [f"({before}{value}{after})" for value in places]
        parts.append((names, np.array([places[value] for value in column])))
    return parts if sum(len(names) for names, _ in parts) < len(labels) else []
