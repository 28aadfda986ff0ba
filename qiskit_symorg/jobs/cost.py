"""What a plan will take, worked out without sending anything."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, fields, replace
from typing import Any

from qiskit_symorg.core.fingerprint import plain
from qiskit_symorg.core.result import Block, Result, Row, rows_of
from qiskit_symorg.core.text import Numbers, counted
from qiskit_symorg.core.tiling import layout_text

_WORTH_TILES = 0.75
"""Of the device time. A smaller saving is not worth leaving the chip's best qubits for."""


@dataclass(frozen=True, repr=False)
class Cost(Result):
    """The size of a run.

    Attributes:
        circuits: One for each row of parameter values and each measurement basis.
        depth: Of the deepest compiled circuit.
        two_qubit_gates: In the compiled circuit that has the most, on one tile.
        jobs: That an IBM device would be sent.
        executions: Circuits times shots. All tiles take a shot in one execution.
        device_seconds: An estimate: 2 s a job, and the device's delay and the circuit for each execution.
        layout: The device qubit that each bit is read from, tile after tile.
        least_budget: The lowest `max_seconds` that leaves each job a margin before IBM stops it.
        longest_job: Its device seconds.
        instance: The IBM instance that would pay, with its plan and what it has left.
        swaps: The most that routing adds to one circuit.
        tiles: The copies of the circuits that run side by side.
        seconds_with_tiles: Roughly, what `tiles="auto"` would take, where no tiles were asked for.
    """

    circuits: int
    depth: int
    two_qubit_gates: int
    jobs: int
    executions: int
    device_seconds: float
    layout: tuple[int, ...]
    notes: tuple[str, ...] = ()
    least_budget: int = 0
    longest_job: float = 0
    instance: str | None = None
    swaps: int = 0
    tiles: int = 1
    seconds_with_tiles: float | None = None

    @staticmethod
    def total(parts: list[tuple[Cost, int]], together: bool = False) -> Cost:
        """The cost of running each part that many times, with the layout, notes and instance of the first.

        Parts that wait in the queue `together` each need their margin. Others hand it on to the next.
        """
        first = parts[0][0]
        sums: dict[str, Any] = {
            name: sum(getattr(part, name) * times for part, times in parts)
            for name in ("circuits", "jobs", "executions", "device_seconds", "least_budget")
        }
        if not together:
            margin = max(part.least_budget - part.device_seconds for part, _ in parts)
            sums["least_budget"] = math.ceil(round(sums["device_seconds"] + margin, 6))
        peaks = {
            name: max(getattr(part, name) for part, _ in parts)
            for name in ("depth", "two_qubit_gates", "longest_job", "swaps")
        }
        if any(part.seconds_with_tiles for part, _ in parts):
            sums["seconds_with_tiles"] = sum(
                (part.seconds_with_tiles or part.device_seconds) * times for part, times in parts
            )
        shared = {name: getattr(first, name) for name in ("layout", "tiles", "notes", "instance")}
        return Cost(**sums, **peaks, **shared)

    def to_dict(self) -> dict[str, Any]:
        return plain({field.name: getattr(self, field.name) for field in fields(Cost)})

    def _frame_rows(self) -> Iterator[Row]:
        return rows_of({name: own for name, own in self.to_dict().items() if isinstance(own, int | float)})

    def _rows(self) -> dict[str, str]:
        return {
            "circuits": f"{self.circuits:,}",
            "depth": f"{self.depth:,}",
            "two-qubit gates": f"{self.two_qubit_gates:,}",
            "jobs": f"{self.jobs:,}",
            "executions": f"{self.executions:,}",
            "device seconds": f"about {self.device_seconds:,.0f}",
            "least max_seconds": f"{self.least_budget:,}",
            **({"tiles": str(self.tiles)} if self.tiles > 1 else {}),
            "layout": layout_text(self.layout, self.tiles),
        } | ({"instance": self.instance} if self.instance else {})

    def _blocks(self) -> Iterator[Block]:
        yield Numbers(("", ""), list(self._rows().items()))
        yield "\n".join([*self._advice(), *self.notes])

    def _advice(self) -> Iterator[str]:
        if self.swaps:
            yield (
                f"Routing adds {counted(self.swaps, 'swap')} to a circuit, of up to 3 two-qubit gates each, "
                "to join qubits that the chip does not couple."
            )
        if self.seconds_with_tiles and self.seconds_with_tiles <= _WORTH_TILES * self.device_seconds:
            yield (
                f'With tiles="auto", copies side by side would take about {self.seconds_with_tiles:,.0f} '
                "device seconds, on more of the chip's qubits."
            )

    def against(self, max_seconds: float | None) -> Cost:
        """With a note, if it is above that budget."""
        if max_seconds is None or self.least_budget <= max_seconds:
            return self
        note = f"With its margin, this is above max_seconds = {max_seconds:g}: a device run would be refused."
        return replace(self, notes=(*(own for own in self.notes if own != note), note))
