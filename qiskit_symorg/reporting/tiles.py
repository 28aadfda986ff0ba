"""The tiles of one run, ranked."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from qiskit_symorg.core.result import Block, Result, Row, labelled
from qiskit_symorg.core.text import Numbers, cell_text, counted, listed
from qiskit_symorg.index.comparison import Comparison
from qiskit_symorg.index.index import FIELD_TITLES
from qiskit_symorg.reporting.page import Section
from qiskit_symorg.reporting.style import dot_chart, new_figure

_SHOWN = ("psi_device", "breaking", "mean_fidelity", "psi")
_RANKS = {"psi_device": -1, "breaking": 1, "mean_fidelity": -1}
"""The first field that most tiles have ranks them, with its sign. Noise can raise Ψ_G, so that does not."""


@dataclass(frozen=True, eq=False, repr=False)
class Tile(Comparison):
    """The `Comparison` of one tile alone. Bit q was read on the device qubit `qubits[q]`."""

    qubits: tuple[int, ...]

    def to_dict(self) -> dict[str, Any]:
        return {"qubits": list(self.qubits)} | super().to_dict()

    def _frame_rows(self) -> Iterator[Row]:
        return ({"tile": cell_text(self.qubits)} | row for row in super()._frame_rows())


class Tiles(Result, tuple[Tile, ...]):
    """Each tile of a run, best first."""

    def __new__(cls, tiles: Iterable[Tile]) -> Self:
        ranked = list(tiles)
        if (name := _ranking_field(ranked)) is not None:
            ranked.sort(key=lambda tile: _RANKS[name] * _value(tile, name, missing=_RANKS[name] * np.inf))
        else:
            ranked.sort(key=_distance)
        return super().__new__(cls, ranked)

    @property
    def verdict(self) -> str:
        """Which tile is best, and how surely."""
        if len(self) == 1:
            return 'The run has one tile. Execution(tiles="auto") gives more to compare.'
        if (name := _ranking_field(self)) is None:
            if self[0].population_distance is None:
                return "With no ideal to compare them to, the tiles keep the order of their calibration."
            return "The tiles are in order of how far their populations are from the ideal ones."
        # A tile that reads out too badly to have the field comes last.
        best, *others = [own for tile in self if (own := getattr(tile.device, name))]
        rivals = sum(other.low <= best.high and best.low <= other.high for other in others)
        standing = (
            f"overlaps with {counted(rivals, 'other tile')}" if rivals else "is clear of all the others"
        )
        return (
            f"Ranked by {FIELD_TITLES[name]}, the best tile is on qubits {cell_text(self[0].qubits)}. "
            f"Its 95% interval {standing}."
        )

    def _numbers(self) -> Numbers:
        columns: dict[str, list[Any]] = {"Qubits": [tile.qubits for tile in self]}
        columns |= {FIELD_TITLES[name]: [getattr(tile.device, name) for tile in self] for name in _SHOWN}
        if _ranking_field(self) is None and self[0].population_distance:
            columns["Distance from the ideal"] = list(map(_distance, self))
        return Numbers.of_columns(columns)

    def sections(self) -> list[Section]:
        """For the run's report."""
        caption = f"Each tile alone, with its own shots and readout calibration. {self.verdict}"
        table = Section("tiles", "The tiles", self._numbers(), caption)
        if (name := _ranking_field(self)) is None:
            return [table]
        figure, (ax,) = new_figure(1.1 + 0.24 * len(self))
        series = {FIELD_TITLES[name]: [getattr(tile.device, name) for tile in self]}
        dot_chart(ax, [listed(tile.qubits) for tile in self], series).set(ylabel="Qubits")
        return [Section("tile_ranking", "Regions of the chip, best first", figure), table]

    def to_dict(self) -> dict[str, Any]:
        """The leading numbers of each tile, ready for JSON. A tile's own `to_dict` has all of them."""

        def numbers(tile: Tile) -> dict[str, Any]:
            return {name: (own := getattr(tile.device, name)) and own.to_dict() for name in _SHOWN}

        ranking = [{"qubits": list(tile.qubits), **numbers(tile)} for tile in self]
        return {"ranked_by": _ranking_field(self), "ranking": ranking, "verdict": self.verdict}

    def _frame_rows(self) -> Iterator[Row]:
        for rank, tile in enumerate(self, 1):
            yield from labelled(tile, rank=rank)

    def _blocks(self) -> Iterator[Block]:
        yield from (self._numbers(), [self.verdict])


def _ranking_field(tiles: Sequence[Tile]) -> str | None:
    have = {name: sum(bool(getattr(tile.device, name)) for tile in tiles) for name in _RANKS}
    if tiles[0].device.ansatz_breaks:
        del have["breaking"]  # It is then mostly the ansatz's own.
    return next((name for name, count in have.items() if 2 * count >= len(tiles)), None)


def _distance(tile: Tile) -> float:
    """The total variation between its populations and the ideal ones, as a mean over the steps."""
    return float(np.mean(own.value)) if (own := tile.population_distance) else np.inf


def _value(tile: Tile, name: str, missing: float) -> float:
    return own.value if (own := getattr(tile.device, name)) else missing
