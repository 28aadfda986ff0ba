"""Split a plan into jobs that fit IBM's limits, interleaved so that drift reaches every step alike."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from qiskit_symorg.compiling.execution import Execution
from qiskit_symorg.compiling.sampler_options import (
    asks_for_twirling,
    circuits_per_row,
    returned_shots,
    sets_randomizations,
)
from qiskit_symorg.core.draws import Cut, Draws, cut_shots, draw_passes
from qiskit_symorg.core.plan import PASSES, Plan, Task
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

_FEWEST_PASSES = 8
"""Every pass sends each circuit again. However large they are, drift is followed this finely."""
_CHEAP_DRAWS = 10_000
_CHEAP_BYTES = 0.45 * MAX_PAYLOAD_BYTES
"""For the circuits of all passes, and as much for the draws: interleaving then adds no job of its own."""


@dataclass(frozen=True, eq=False)
class PackedJob:
    """One Sampler job.

    Attributes:
        shots: For every draw.
        twirl: Whether its tasks ask for twirled gates.
        pubs: In order of time, with a row of parameter values for each draw.
        randomizations: A draw's share of those that the user asked for in each cell, if any.
    """

    shots: int
    twirl: bool
    pubs: tuple[Draws, ...]
    randomizations: int | None = None

    def adjusted(self, execution: Execution) -> Execution:
        """`execution`, with the Sampler's twirling counted for a draw and not for a cell."""
        if (count := self.randomizations) is None:
            return execution
        options = dict(execution.sampler_options or {})
        split = {"num_randomizations": count, "shots_per_randomization": self.shots // count}
        return replace(execution, sampler_options=options | {"twirling": {**options["twirling"], **split}})

    def executions(self, execution: Execution) -> int:
        return sum(map(len, self.pubs)) * returned_shots(self.shots, self.twirl, self.adjusted(execution))

    def seconds(self, footprints: Sequence[Footprint], execution: Execution) -> float:
        once = sum(len(draws) * footprints[draws.task].seconds for draws in self.pubs)
        return OVERHEAD_SECONDS + once * returned_shots(self.shots, self.twirl, self.adjusted(execution))


def pack(plan: Plan, footprints: Sequence[Footprint], execution: Execution, seed: int = 0) -> list[PackedJob]:
    """Jobs that together give every cell its shots. `seed` decides the draws, and not the size of any job."""
    slowest = max(footprint.seconds for footprint in footprints)
    limit = min(
        execution.max_job_executions or MAX_EXECUTIONS, MAX_EXECUTIONS, int(MAX_JOB_SECONDS / slowest)
    )
    rng, placed = stream(seed, "draws"), []
    for rank, cut, blank in _cuts(plan, footprints, execution, limit):
        own = [footprints[index] for index in cut.repeats]
        row = blank.shots, blank.twirl, blank.adjusted(execution)
        instructions = circuits_per_row(*row) * max(footprint.instructions for footprint in own)
        most_rows = max(1, min(limit // returned_shots(*row), MAX_INSTRUCTIONS // instructions))
        # A remainder is too small to be worth more than one pass.
        count = 1 if rank else _affordable_passes(own)
        passes = [visit for visit in draw_passes(plan.tasks, cut, count, rng) if visit]
        jobs = _split_passes(passes, _compressed(plan, footprints, cut, count), most_rows)
        placed += [
            (rank + (place + 0.5) / len(jobs), replace(blank, pubs=pubs)) for place, pubs in enumerate(jobs)
        ]
    return [job for _, job in sorted(placed, key=lambda item: item[0])]


def _cuts(
    plan: Plan, footprints: Sequence[Footprint], execution: Execution, limit: int
) -> Iterator[tuple[int, Cut, PackedJob]]:
    """A job has one shot count and one twirling switch.

    Yields the rank of each cut (above 0 for remainders), the cut, and its job without pubs.
    """
    any_twirled = any(task.twirl for task in plan.tasks)
    groups: dict[bool, dict[int, Task]] = {}
    for index, (task, footprint) in enumerate(zip(plan.tasks, footprints, strict=True)):
        # Twirling leaves a circuit without two-qubit gates alone, so calibrations can join any job.
        groups.setdefault(task.twirl or (any_twirled and not footprint.two_qubit_gates), {})[index] = task
    for twirl, tasks in groups.items():
        frame_shots = None
        if sets_randomizations(execution) and (twirl or asks_for_twirling(execution)):
            cells = {index: (task.shots, twirl, execution) for index, task in tasks.items()}
            frame_shots = min(returned_shots(*cell) // circuits_per_row(*cell) for cell in cells.values())
            tasks = {
                index: replace(tasks[index], shots=returned_shots(*cell)) for index, cell in cells.items()
            }
        executions = [task.executions for task in tasks.values()]
        row_bytes = np.average([footprints[index].row_bytes for index in tasks], weights=executions)
        affordable = min(_CHEAP_DRAWS, math.ceil(_CHEAP_BYTES / row_bytes))
        for rank, cut in enumerate(cut_shots(tasks, affordable, limit)):
            count = frame_shots and _fewest_frames(cut.shots, frame_shots)
            yield rank, cut, PackedJob(cut.shots, twirl, (), count)


def _fewest_frames(shots: int, frame_shots: int) -> int:
    """The fewest equal parts of `shots` with at most `frame_shots` in each."""
    return next(count for count in range(math.ceil(shots / frame_shots), shots + 1) if shots % count == 0)


def _affordable_passes(footprints: Sequence[Footprint]) -> int:
    passes, once = PASSES, sum(footprint.circuit_bytes for footprint in footprints)
    # A lone task's passes join into one pub.
    while len(footprints) > 1 and passes > _FEWEST_PASSES and passes * once > _CHEAP_BYTES:
        passes //= 2
    return passes


def _compressed(plan: Plan, footprints: Sequence[Footprint], cut: Cut, passes: int) -> list[Footprint]:
    """With the mean bytes of a draw: a row's values are sent in full only once in each pass."""
    means = list(footprints)
    for index, repeats in cut.repeats.items():
        if repeated := (own := footprints[index]).repeat_bytes:
            new = min(1, passes / (plan.tasks[index].settings * repeats))
            means[index] = replace(own, row_bytes=math.ceil(new * own.row_bytes + (1 - new) * repeated))
    return means


def _split_passes(
    passes: list[list[Draws]], footprints: Sequence[Footprint], most_rows: int
) -> list[tuple[Draws, ...]]:
    """The pubs of each job. Jobs are runs of whole passes, unless that would take more of them."""

    def fill(run: list[list[Draws]], rows: int) -> list[tuple[Draws, ...]]:
        return list(_fill_jobs([draws for visit in run for draws in visit], footprints, rows))

    count = len(fullest := fill(passes, most_rows))
    ends = np.arange(count + 1) * len(passes) // count
    whole = [job for start, stop in pairwise(ends) for job in fill(passes[start:stop], most_rows)]
    even = fill(passes, math.ceil(sum(len(draws) for visit in passes for draws in visit) / count))
    return min(whole, even, fullest, key=len)


def _fill_jobs(
    sequence: list[Draws], footprints: Sequence[Footprint], most_rows: int
) -> Iterator[tuple[Draws, ...]]:
    pubs: list[list[Draws]] = []
    free_rows, free_bytes = most_rows, MAX_PAYLOAD_BYTES
    for draws in sequence:
        footprint = footprints[draws.task]
        while len(draws):
            continues = bool(pubs) and pubs[-1][0].task == draws.task
            circuit_bytes = 0 if continues else footprint.circuit_bytes
            fitting = min(free_rows, (free_bytes - circuit_bytes) // footprint.row_bytes)
            if fitting <= 0 and pubs:
                yield tuple(map(Draws.joined, pubs))
                pubs, free_rows, free_bytes = [], most_rows, MAX_PAYLOAD_BYTES
                continue
            taken, draws = draws[: max(fitting, 1)], draws[max(fitting, 1) :]
            free_rows -= len(taken)
            free_bytes -= circuit_bytes + len(taken) * footprint.row_bytes
            if not continues:
                pubs.append([])
            pubs[-1].append(taken)
    if pubs:
        yield tuple(map(Draws.joined, pubs))


def packing_record(jobs: Sequence[PackedJob]) -> Record:
    """The stored form, so that neither resuming nor undoing the flips depends on how this module packs."""
    arrays = {}
    for number, job in enumerate(jobs):
        arrays[f"{number}.pubs"] = np.array([(draws.task, len(draws)) for draws in job.pubs], dtype=np.uint32)
        arrays[f"{number}.cells"] = np.concatenate([draws.cells for draws in job.pubs]).astype(np.uint32)
        if twirled := [draws.variants for draws in job.pubs if draws.variants is not None]:
            arrays[f"{number}.twirled"] = np.array([draws.variants is not None for draws in job.pubs])
            arrays[f"{number}.variants"] = np.concatenate(twirled)
    fields = [{"shots": job.shots, "twirl": job.twirl, "randomizations": job.randomizations} for job in jobs]
    return Record("packing", {"jobs": fields}, arrays=arrays)


def packing_from_record(record: Record) -> list[PackedJob]:
    jobs = []
    for number, fields in enumerate(record.settings["jobs"]):
        tasks, sizes = record.arrays[f"{number}.pubs"].T
        cells = np.split(record.arrays[f"{number}.cells"].astype(np.intp), sizes.cumsum()[:-1])
        pubs = [Draws(task, own) for task, own in zip(tasks.tolist(), cells, strict=True)]
        if (twirled := record.arrays.get(f"{number}.twirled")) is not None:
            variants = np.split(record.arrays[f"{number}.variants"], sizes[twirled].cumsum()[:-1])
            for place, own in zip(np.flatnonzero(twirled), variants, strict=True):
                pubs[place] = replace(pubs[place], variants=own)
        jobs.append(PackedJob(pubs=tuple(pubs), **fields))
    return jobs
