"""Plans and shots as the plain records that a store keeps."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from qiskit_symorg.core.plan import Plan, Shots, Task
from qiskit_symorg.core.record import Record
from qiskit_symorg.core.tiling import gathered, on_tiles
from qiskit_symorg.jobs.store.ledger import Ledger
from qiskit_symorg.jobs.store.manifest import now
from qiskit_symorg.jobs.store.memory import Store

_CIRCUITS = ("circuit", "preparation")
_ARRAYS = ("values", "preparation_values", "axes", "bases")
_WIRES = ("measured", "physical")
_PLAIN = ("name", "shots", "twirl", "twirl_readout", "interleave", "marginals", "folded")


def plan_record(plan: Plan) -> Record:
    """The fields of task i are named "i.values" and so on. A tiled plan is kept as it was asked for."""
    tiling = {"tiles": plan.tiles, "tile_shots": [task.shots for task in plan.tasks]} if plan.untiled else {}
    plan = plan.untiled or plan

    def gather(fields: tuple[str, ...]) -> dict[str, Any]:
        return {
            f"{index}.{field}": value
            for index, task in enumerate(plan.tasks)
            for field in fields
            if (value := getattr(task, field)) is not None
        }

    tasks = [{field: getattr(task, field) for field in _PLAIN + _WIRES} for task in plan.tasks]
    settings = {"num_bits": plan.num_bits, "tasks": tasks, **tiling}
    return Record("plan", settings, gather(_CIRCUITS), gather(_ARRAYS))


def plan_from_record(record: Record) -> Plan:
    stored: dict[str, Any] = {**record.circuits, **record.arrays}
    tasks = []
    for index, fields in enumerate(record.settings["tasks"]):
        wires = {field: tuple(fields[field]) for field in _WIRES if fields[field] is not None}
        bulk = {field: stored.get(f"{index}.{field}") for field in _CIRCUITS + _ARRAYS}
        tasks.append(Task(**(fields | wires | bulk)))
    return on_tiles(Plan(tuple(tasks)), record.settings.get("tiles", 1), record.settings.get("tile_shots"))


def store_shots(store: Store, ledger: Ledger, number: int, parts: dict[int, Shots]) -> None:
    """Keep the shots of job `number`, given by the position of their task, and only then mark it done."""
    arrays = {}
    for index, shots in parts.items():
        arrays[f"{index}.counts"] = shots.counts
        arrays[f"{index}.bits"] = shots.packed
    job = ledger.jobs[number]
    job.shots = store.put(Record("shots", arrays=arrays), ledger.number, f"job-{number:04}")
    job.state, job.collected = "done", now()
    job.executions = sum(len(shots.packed) for shots in parts.values())
    store.save(ledger)


def merge_shots(plan: Plan, records: Iterable[Record]) -> dict[str, Shots]:
    """Join the jobs of a round, and its tiles. Within a cell, a tile's shots keep the order of the jobs."""
    jobs = [record.arrays for record in records]
    merged = {}
    for index, task in enumerate(plan.tasks):
        parts = [(job[f"{index}.counts"], job[f"{index}.bits"]) for job in jobs if f"{index}.bits" in job]
        merged[task.name] = Shots(*_merge_task(task, parts), len(task.wires))
    if plan.untiled is None:
        return merged
    return {task.name: gathered(task, merged[task.name], plan.tiles) for task in plan.untiled.tasks}


def _merge_task(task: Task, parts: list[tuple[np.ndarray, np.ndarray]]) -> tuple[np.ndarray, np.ndarray]:
    if len(parts) == 1:
        return parts[0]
    total = sum((counts for counts, _ in parts), np.zeros((task.rows, task.settings), dtype=np.int64))
    packed = np.empty((total.sum(), (len(task.wires) + 7) // 8), dtype=np.uint8)
    free = total.cumsum() - total.ravel()
    for counts, bits in parts:
        sizes = counts.ravel()
        packed[np.arange(len(bits)) + np.repeat(free - (sizes.cumsum() - sizes), sizes)] = bits
        free += sizes
    return total, packed
