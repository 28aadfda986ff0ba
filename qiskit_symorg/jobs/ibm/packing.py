"""Split a plan into jobs that fit IBM's limits, interleaved so that drift reaches every step alike."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from qiskit_symorg.compiling.execution import Execution
from qiskit_symorg.compiling.sampler_options import circuits_per_row, returned_shots, sets_randomizations
from qiskit_symorg.core.plan import Plan, Task
from qiskit_symorg.core.record import Record
from qiskit_symorg.core.seeds import stream
from qiskit_symorg.jobs.caps import OVERHEAD_SECONDS
from qiskit_symorg.jobs.ibm.footprint import Footprint

MAX_EXECUTIONS = 10_000_000
MAX_INSTRUCTIONS = 26_800_000
"""For one qubit. IBM's guide does not say whether rows and randomizations count, so here they do."""
MAX_PAYLOAD_BYTES = 45_000_000
"""IBM's guides have given 50 MB and 300 MB; this stays under both."""
MAX_JOB_SECONDS = 2 * 3600
"""IBM stops a job after three hours, and our figure is an estimate."""

_PASSES = 4
"""How often a job returns to each task."""
_SWEEPS = 16
"""How often a job returns to each row of a task, if that has enough settings or shots."""
_CHEAP_ROWS = 10_000
_FEWEST_SHOTS = 16
"""Rows are not cut finer than this just to interleave them."""


@dataclass(frozen=True, eq=False)
class PackedJob:
    """One Sampler job.

    Attributes:
        shots: For every row of every pub.
        pubs: The position of a task in the plan, and the cells (row × settings + setting) to run, in order.
    """

    shots: int
    twirl: bool
    pubs: tuple[tuple[int, np.ndarray], ...]

    def executions(self, execution: Execution) -> int:
        rows = sum(len(cells) for _, cells in self.pubs)
        return rows * returned_shots(self.shots, self.twirl, execution)

    def seconds(self, footprints: Sequence[Footprint], execution: Execution) -> float:
        once = sum(len(cells) * footprints[task].seconds for task, cells in self.pubs)
        return OVERHEAD_SECONDS + once * returned_shots(self.shots, self.twirl, execution)


@dataclass(frozen=True)
class _Group:
    """Tasks that can share jobs: each runs its cells `repeats[task]` times with `shots` shots."""

    shots: int
    twirl: bool
    repeats: dict[int, int]


def pack(plan: Plan, footprints: Sequence[Footprint], execution: Execution) -> list[PackedJob]:
    """Jobs that together give every row and setting of every task its shots."""
    slowest = max(footprint.seconds for footprint in footprints)
    limit = min(
        execution.max_job_executions or MAX_EXECUTIONS, MAX_EXECUTIONS, int(MAX_JOB_SECONDS / slowest)
    )
    placed = []
    for group in _groups(plan, footprints, execution, limit):
        row = group.shots, group.twirl, execution
        instructions = circuits_per_row(*row) * max(footprints[task].instructions for task in group.repeats)
        most_rows = max(1, min(limit // returned_shots(*row), MAX_INSTRUCTIONS // instructions))
        jobs = list(_fill_jobs(plan, group, footprints, most_rows))
        placed += [((index + 0.5) / len(jobs), job) for index, job in enumerate(jobs)]
    return [job for _, job in sorted(placed, key=lambda item: item[0])]


def _groups(
    plan: Plan, footprints: Sequence[Footprint], execution: Execution, limit: int
) -> Iterator[_Group]:
    """A job has one shot count and one twirling switch, so other shot counts are made by repeating rows."""
    any_twirled = any(task.twirl for task in plan.tasks)
    # Twirling leaves a circuit without two-qubit gates alone, so calibrations can join either kind of job.
    twirled = [
        task.twirl or (any_twirled and not footprint.two_qubit_gates)
        for task, footprint in zip(plan.tasks, footprints, strict=True)
    ]
    for twirl in (False, True):
        left = {index: task.shots for index, task in enumerate(plan.tasks) if twirled[index] == twirl}
        while left:
            fewest, common = min(left.values()), math.gcd(*left.values())
            executions = sum(plan.tasks[i].rows * plan.tasks[i].settings * rest for i, rest in left.items())
            # A common divisor lets all tasks interleave, unless it makes too many rows.
            affordable = common >= min(_FEWEST_SHOTS, fewest / 4) or executions / common <= _CHEAP_ROWS
            shots = common if affordable and not sets_randomizations(execution) else fewest
            members = [index for index in left if left[index] % shots == 0]
            if not sets_randomizations(execution):
                visits = min(plan.tasks[index].settings * left[index] // shots for index in members)
                shots //= _pieces(shots, wanted=math.ceil(2 * _PASSES / visits))
            shots = min(shots, limit)
            yield _Group(shots, twirl, {index: left[index] // shots for index in members})
            left |= {index: left[index] % shots for index in members}
            left = {index: rest for index, rest in left.items() if rest}


def _pieces(shots: int, wanted: int) -> int:
    """The divisor of `shots` that is nearest to `wanted` and leaves pieces of a useful size."""
    divisors = [d for d in range(2, 2 * wanted) if shots % d == 0 and shots // d >= _FEWEST_SHOTS]
    return min([1, *divisors], key=lambda divisor: abs(math.log(divisor / wanted)))


def _cell_order(task: Task, repeats: int, sweeps: int, rng: np.random.Generator) -> np.ndarray:
    """Sweep the rows there and back, so that a steady drift cancels between them.

    Each sweep takes a random block of settings. Equal rows of values then follow one another, which
    makes the payload several times smaller and quicker to compress.
    """
    settings = rng.permuted(np.tile(np.arange(task.settings), (repeats, 1)), axis=1).ravel()
    rows = np.arange(task.rows)[:, None] * task.settings
    blocks = np.array_split(settings, min(sweeps, len(settings)))
    return np.concatenate(
        [rows[:: -1 if sweep % 2 else 1] + block for sweep, block in enumerate(blocks)], None
    )


def _fill_jobs(
    plan: Plan, group: _Group, footprints: Sequence[Footprint], most_rows: int
) -> Iterator[PackedJob]:
    sizes = {
        index: plan.tasks[index].rows * plan.tasks[index].settings * repeats
        for index, repeats in group.repeats.items()
    }
    rows = sum(sizes.values())
    payload = sum(size * footprints[index].row_bytes for index, size in sizes.items())
    count = max(math.ceil(rows / most_rows), math.ceil(1.1 * payload / MAX_PAYLOAD_BYTES))
    rows_per_job = math.ceil(rows / count)
    orders = {
        index: _cell_order(plan.tasks[index], repeats, _SWEEPS * count, stream(0, "order", index))
        for index, repeats in group.repeats.items()
    }

    pubs: list[tuple[int, np.ndarray]] = []
    free_rows, free_bytes = rows_per_job, MAX_PAYLOAD_BYTES
    for index, cells in _interleave(orders, passes=_PASSES * count):
        footprint = footprints[index]
        while len(cells):
            fitting = min(
                len(cells), free_rows, (free_bytes - footprint.circuit_bytes) // footprint.row_bytes
            )
            if fitting <= 0 and pubs:
                yield PackedJob(group.shots, group.twirl, tuple(pubs))
                pubs, free_rows, free_bytes = [], rows_per_job, MAX_PAYLOAD_BYTES
                continue
            taken, cells = np.split(cells, [max(fitting, 1)])
            free_rows -= len(taken)
            free_bytes -= len(taken) * footprint.row_bytes
            if pubs and pubs[-1][0] == index:
                taken = np.concatenate([pubs.pop()[1], taken])
            else:
                free_bytes -= footprint.circuit_bytes
            pubs.append((index, taken))
    yield PackedJob(group.shots, group.twirl, tuple(pubs))


def _interleave(orders: dict[int, np.ndarray], passes: int) -> Iterator[tuple[int, np.ndarray]]:
    """Visit the tasks there and back, taking an even share of each on every pass."""
    for number in range(passes):
        for index in list(orders)[:: -1 if number % 2 else 1]:
            size = len(orders[index])
            yield index, orders[index][round(number * size / passes) : round((number + 1) * size / passes)]


def packing_record(jobs: Sequence[PackedJob]) -> Record:
    """The stored form, so that resuming does not depend on how this module packs."""
    arrays = {}
    for number, job in enumerate(jobs):
        arrays[f"{number}.pubs"] = np.array([(task, len(cells)) for task, cells in job.pubs], dtype=np.uint32)
        arrays[f"{number}.cells"] = np.concatenate([cells for _, cells in job.pubs]).astype(np.uint32)
    return Record(
        "packing", {"jobs": [{"shots": job.shots, "twirl": job.twirl} for job in jobs]}, arrays=arrays
    )


def packing_from_record(record: Record) -> list[PackedJob]:
    jobs = []
    for number, fields in enumerate(record.settings["jobs"]):
        tasks, sizes = record.arrays[f"{number}.pubs"].T
        cells = np.split(record.arrays[f"{number}.cells"].astype(np.intp), sizes.cumsum()[:-1])
        jobs.append(PackedJob(pubs=tuple(zip(tasks.tolist(), cells, strict=True)), **fields))
    return jobs
