"""A task's shots as draws: when each runs, through which pulse variants, and how its flips are undone.

A cell is one row in one setting, numbered row × settings + setting. A draw is some shots of one cell,
run at one time with one pulse variant on each qubit.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import permutations
from typing import NamedTuple

import numpy as np

from qiskit_symorg.core.plan import PASSES, Shots, Task, pack_bits

VARIANTS = 4
"""Bit 0 of a variant reverses the axis, and so flips the outcome. Bit 1 chooses the pulse sequence."""
SHOTS_PER_DRAW = 16
"""A draw's own error then stays far below the shot noise, even at readout errors of 10%."""

_ORDERS = np.array(list(permutations(range(VARIANTS))), dtype=np.uint8)


@dataclass(frozen=True, eq=False)
class Draws:
    """Draws of one task, in order of time.

    Attributes:
        task: Its position in the plan.
        cells: (draws,).
        variants: (draws, measured qubits), or None if the readout is not twirled.
    """

    task: int
    cells: np.ndarray
    variants: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.cells)

    def __getitem__(self, chosen: slice | np.ndarray) -> Draws:
        return Draws(self.task, self.cells[chosen], None if self.variants is None else self.variants[chosen])

    @staticmethod
    def joined(parts: Sequence[Draws]) -> Draws:
        """Parts of one task, one after another."""
        cells = np.concatenate([part.cells for part in parts])
        variants = [part.variants for part in parts if part.variants is not None]
        return Draws(parts[0].task, cells, np.concatenate(variants) if variants else None)


class Cut(NamedTuple):
    """Each cell of task i gets `repeats[i]` draws of this many `shots`."""

    shots: int
    repeats: dict[int, int]


def cut_shots(tasks: dict[int, Task], affordable: int, most_shots: int) -> list[Cut]:
    """One size of draw for all `tasks`, by position, and then one for each remainder that it leaves.

    Draws have about `SHOTS_PER_DRAW` shots, or more if there would be over `affordable` of them. But a
    twirled cell that is spread over time always gets all four variants.
    """
    spread = [task for task in tasks.values() if task.interleave == "shots"]
    balanced = [task for task in spread if task.twirl_readout]
    largest = min(most_shots, *(task.shots for task in tasks.values()))
    largest = min([largest, *(max(1, task.shots // VARIANTS) for task in balanced)])
    smallest = min(largest, -(-sum(task.executions for task in tasks.values()) // affordable))
    wanted = min(largest, max(smallest, SHOTS_PER_DRAW)) if spread else largest

    # A remainder takes a job of its own, outside the passes. Avoiding one is worth four times the draws.
    sizes = np.arange(smallest // 4 + 1, min(largest, 4 * wanted) + 1)
    remainders = np.sum([shots % sizes != 0 for shots in {task.shots for task in tasks.values()}], axis=0)
    unbalanced = np.zeros(len(sizes), dtype=bool)
    for shots in {task.shots for task in balanced if task.shots % VARIANTS == 0}:
        # One incomplete four among many draws leaves next to no imbalance.
        unbalanced |= (shots // sizes % VARIANTS != 0) & (shots // sizes < PASSES)
    distance, outside = np.abs(np.log(sizes / wanted)), (sizes < smallest) | (sizes > wanted)
    size = int(sizes[np.lexsort([distance, outside, unbalanced, remainders])[0]])

    rests = {index: task.shots % size for index, task in tasks.items()}
    return [
        Cut(size, {index: task.shots // size for index, task in tasks.items()}),
        *(
            Cut(rest, {index: 1 for index in tasks if rests[index] == rest})
            for rest in sorted(set(rests.values()) - {0})
        ),
    ]


def draw_passes(tasks: Sequence[Task], cut: Cut, passes: int, rng: np.random.Generator) -> list[list[Draws]]:
    """For each pass, the share of each task that has one, in the plan's order."""
    shares = [_shares(index, tasks[index], repeats, passes, rng) for index, repeats in cut.repeats.items()]
    return [[draws for draws in visit if len(draws)] for visit in zip(*shares, strict=True)]


def _shares(index: int, task: Task, repeats: int, passes: int, rng: np.random.Generator) -> list[Draws]:
    """Within a pass, cells keep their order: equal rows of values then compress to a fraction."""
    row, setting, repeat = np.ogrid[: task.rows, : task.settings, :repeats]
    if task.interleave == "shots":
        # Evenly spaced over the run. Offsets fill the gaps, and drift must not follow the order of settings.
        offset = rng.permutation(task.settings)[setting] * task.rows + row
        place, places = repeat * task.rows * task.settings + offset, repeats * task.rows * task.settings
    else:
        place, places = (setting, task.settings) if task.interleave == "settings" else (row, task.rows)
    # With fewer places than passes, each takes the middle of its stretch.
    when = (place * passes + max(passes - places, 0) // 2) // places
    when = np.broadcast_to(when, (task.rows, task.settings, repeats)).ravel()
    order = np.argsort(when, kind="stable")
    variants = _balanced_variants(task, repeats, rng)[order] if task.twirl_readout else None
    draws = Draws(index, order // repeats, variants)
    ends = np.searchsorted(when[order], np.arange(passes + 1))
    return [draws[ends[number] : ends[number + 1]] for number in range(passes)]


def _balanced_variants(task: Task, repeats: int, rng: np.random.Generator) -> np.ndarray:
    """(cells × repeats, qubits). In each four draws, a qubit meets the variants in its own random order."""
    cells, qubits = task.rows * task.settings, len(task.wires)
    orders = rng.integers(len(_ORDERS), size=(cells, -(-repeats // VARIANTS), qubits), dtype=np.uint8)
    repeat = np.arange(repeats)
    return _ORDERS[orders[:, repeat // VARIANTS], repeat[:, None] % VARIANTS].reshape(-1, qubits)


def gather_shots(tasks: Sequence[Task], results: Iterable[tuple[Draws, np.ndarray]]) -> dict[int, Shots]:
    """Undo the flips, and sort the shots into cells, by the position of their task.

    `results` are in order of time, each with its (draws, shots, bytes) bits as the device read them.
    """
    by_task: dict[int, list[tuple[np.ndarray, np.ndarray]]] = {}
    for draws, read in results:
        bits = read if draws.variants is None else read ^ pack_bits(draws.variants & 1)[:, None]
        by_task.setdefault(draws.task, []).append(
            (np.repeat(draws.cells, bits.shape[1]), bits.reshape(-1, bits.shape[2]))
        )
    shots = {}
    for index, parts in by_task.items():
        task = tasks[index]
        cell_of_shot, packed = map(np.concatenate, zip(*parts, strict=True))
        counts = np.bincount(cell_of_shot, minlength=task.rows * task.settings).reshape(task.rows, -1)
        shots[index] = Shots(counts, packed[np.argsort(cell_of_shot, kind="stable")], len(task.wires))
    return shots
