"""Share a plan's shots among tiles, which are copies of its circuits side by side, and gather them again.

All tiles run the same row at the same time. They divide its random bases, if it has those, and otherwise
the shots of each basis. Either way, tile t gives the t-th stretch of what analysis cuts into batches.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from qiskit_symorg.core.draws import VARIANTS
from qiskit_symorg.core.errors import InputError
from qiskit_symorg.core.plan import Plan, Shots, Task, pack_bits, unpack_bits

_FEWEST_BASES = 8
"""Random ones, on a tile: two for each of the four batches that its own error bars need."""
_FEWEST_CALIBRATION_SHOTS = 256
"""On a tile. Dividing by a readout factor f from N shots errs by (1 − f²) / Nf²: 0.1% at f = 0.9."""


def on_tiles(plan: Plan, tiles: int, shots: Sequence[int] | None = None) -> Plan:
    """The plan as a device runs it on `tiles`. `shots` are each task's on one tile, if they are known."""
    if tiles == 1:
        return plan
    shares = _shots_of_a_tile(plan, tiles) if shots is None else shots
    tasks = (_side_by_side(task, tiles, own) for task, own in zip(plan.tasks, shares, strict=True))
    return Plan(tuple(tasks), plan)


def by_tile(layout: Sequence[int], tiles: int) -> list[tuple[int, ...]]:
    """The device qubits of each tile, from those of all bits."""
    return [tuple(own) for own in np.reshape(layout, (tiles, -1)).tolist()]


def layout_text(layout: Sequence[int], tiles: int) -> str:
    return " | ".join(", ".join(map(str, own)) for own in by_tile(layout, tiles))


def quickest_count(plan: Plan, room: int) -> int:
    """The fewest tiles, of at most `room`, with the fewest executions."""

    def executions(tiles: int) -> int:
        return tiled_executions(plan, tiles).sum()

    return min(range(1, min(room, most_tiles(plan)) + 1), key=executions)


def most_tiles(plan: Plan) -> int:
    """As many as leave each enough of the first task, which is the protocol's own, for error bars."""
    first = plan.tasks[0]
    by_shots = [] if _divides_bases(first) else [first.shots // VARIANTS]
    return max(1, min([*by_shots, *(bases // _FEWEST_BASES for bases in _random_bases(plan))]))


def require_bases(plan: Plan, tiles: int) -> None:
    """Shots can be rounded up, but random bases were drawn with the plan."""
    if tiles > 1 and (bases := min(_random_bases(plan), default=math.inf)) < _FEWEST_BASES * tiles:
        raise InputError(
            f"tiles is {tiles}, but a step has {bases} random bases, and each tile needs {_FEWEST_BASES}. "
            'Give more shots or settings, fewer tiles, or "auto".'
        )


def _random_bases(plan: Plan) -> list[int]:
    return [task.settings for task in plan.tasks if _divides_bases(task)]


def tiled_executions(plan: Plan, tiles: int) -> np.ndarray:
    """(tasks,): those of `on_tiles`, without building it."""
    shots = _shots_of_a_tile(plan, tiles) if tiles > 1 else [task.shots for task in plan.tasks]
    settings = [-(-task.settings // tiles) if _divides_bases(task) else task.settings for task in plan.tasks]
    return np.prod([[task.rows for task in plan.tasks], settings, shots], axis=0)


def _divides_bases(task: Task) -> bool:
    return task.interleave == "settings"


def _shots_of_a_tile(plan: Plan, tiles: int) -> list[int]:
    """Shares are rounded up, so no cell loses a shot."""

    def rounded_up(shots: int, unit: int) -> int:
        return -(-shots // unit) * unit

    shares: list[int] = []
    for task in plan.tasks:
        share = task.shots if _divides_bases(task) else -(-task.shots // tiles)
        if task.interleave == "shots":
            share = rounded_up(share, VARIANTS)
        if shares and task.preparation is None and not len(task.circuit):
            # The readout calibration. As a multiple of the first task's shots, it joins that task's jobs.
            share = max(share, _FEWEST_CALIBRATION_SHOTS)
            share = rounded_up(share, shares[0]) if shares[0] < share else share
        shares.append(share)
    return shares


def _dealt_settings(settings: int, tiles: int) -> tuple[np.ndarray, np.ndarray]:
    """For each random basis, its tile and its turn there."""
    tile = np.arange(settings) * tiles // settings
    return tile, np.arange(settings) - np.searchsorted(tile, tile)


def _side_by_side(task: Task, tiles: int, shots: int) -> Task:
    bases, width = task.bases, task.circuit.num_qubits
    if bases is not None and _divides_bases(task):
        # A tile that has no basis left for the last turn reads any, and those bits are dropped.
        tile, turn = _dealt_settings(task.settings, tiles)
        dealt = np.zeros((task.rows, turn.max() + 1, tiles, len(task.wires)), bases.dtype)
        dealt[:, turn, tile] = bases
        bases = dealt.reshape(*dealt.shape[:2], -1)
    elif bases is not None:
        bases = np.tile(bases, tiles)
    measured = tuple(tile * width + wire for tile in range(tiles) for wire in task.wires)
    return replace(task, shots=shots, bases=bases, measured=measured)


def one_tile(task: Task, tile: int, tiles: int) -> Task:
    """What one tile does in a task of `on_tiles`."""
    bases = None if task.bases is None else np.split(task.bases, tiles, axis=-1)[tile]
    return replace(task, bases=bases, measured=task.wires[: len(task.wires) // tiles])


def gathered(task: Task, read: Shots, tiles: int) -> Shots:
    """The shots of `task` as it was asked for, from those that were `read` on all tiles at once."""
    rows, turns = read.counts.shape
    setting = np.tile(np.arange(turns), (tiles, 1))
    if _divides_bases(task):
        setting[:] = -1
        setting[_dealt_settings(task.settings, tiles)] = np.arange(task.settings)
    cell = np.where(setting[:, None] < 0, -1, np.arange(rows)[:, None] * task.settings + setting[:, None])
    sizes = np.tile(read.counts.ravel(), tiles)
    cells = cell.astype(np.int32).ravel().repeat(sizes)
    order = np.argsort(cells, kind="stable")[np.count_nonzero(cells < 0) :]
    by_tile = np.split(unpack_bits(read.packed, read.num_bits), tiles, axis=1)
    counts = np.bincount(cells[order], minlength=rows * task.settings).reshape(rows, -1)
    tile_of_shot = np.arange(tiles, dtype=np.uint16).repeat(len(read.packed))[order]
    packed = np.concatenate([pack_bits(bits) for bits in by_tile])[order]
    return Shots(counts, packed, len(task.wires), tiles, tile_of_shot)
