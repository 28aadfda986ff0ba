"""Simulate a round in pieces, so that an interrupted run keeps what it has finished."""

from dataclasses import replace

import numpy as np
from qiskit.providers import BackendV2

from qiskit_symorg.backends.load import aer_noise
from qiskit_symorg.compiling.compiled import CompiledPlan
from qiskit_symorg.compiling.execution import Execution
from qiskit_symorg.core.plan import PASSES, Plan, Shots, Task
from qiskit_symorg.core.progress import progress
from qiskit_symorg.core.seeds import child_seed
from qiskit_symorg.jobs.store.ledger import Job, Ledger
from qiskit_symorg.jobs.store.manifest import begun_in_version_1
from qiskit_symorg.jobs.store.memory import Store
from qiskit_symorg.jobs.store.records import store_shots
from qiskit_symorg.simulation.shots.options import as_in_version_1
from qiskit_symorg.simulation.shots.simulate import checked_work, choose_route, simulate
from qiskit_symorg.simulation.shots.tiles import apart, together

_WORK_PER_JOB = 4e10
"""In the units of `checked_work`: somewhat under a minute."""
_FEWEST_ROWS = 4


def local_jobs(plan: Plan, compiled: CompiledPlan, backend: BackendV2, execution: Execution) -> list[Job]:
    """The pieces depend on the plan alone, and not on the machine or its workers."""
    work = sum(checked_work(*tile, backend, execution) for tile in apart(plan, compiled, backend))
    count = max(1, min(int(work / _WORK_PER_JOB), max(task.rows for task in plan.tasks) // _FEWEST_ROWS))
    if _by_passes(plan, backend):
        count = min(count, PASSES)
        return [Job(int(size)) for size in np.diff(np.arange(count + 1) * plan.executions // count)]
    return [Job(sum(_part(task, number, count).executions for task in plan.tasks)) for number in range(count)]


def _by_passes(plan: Plan, backend: BackendV2) -> bool:
    """A backend that may drift is run some passes at a time. Format version 1, untwirled, went by rows."""
    twirled = any(task.twirl_readout for task in plan.tasks)
    return twirled and aer_noise(backend) is None


def _rows(task: Task, number: int, count: int) -> slice:
    return slice(number * task.rows // count, (number + 1) * task.rows // count)


def _part(task: Task, number: int, count: int) -> Task:
    by_row = {name: getattr(task, name) for name in ("values", "preparation_values", "bases")}
    rows = _rows(task, number, count)
    return replace(task, **{name: array[rows] for name, array in by_row.items() if array is not None})


def simulate_missing(
    store: Store, ledger: Ledger, plan: Plan, compiled: CompiledPlan, backend: BackendV2, execution: Execution
) -> None:
    """Simulate and store each job of the round that is not done, and note which simulator ran."""
    if store.manifest["simulated"]:
        if begun_in_version_1(store.manifest):
            backend, execution = as_in_version_1(backend, execution)
        route = choose_route(compiled, backend, execution, plan.tasks)
        for key, found in (("simulators", [route.simulator]), ("simulation_notes", route.notes)):
            known = store.manifest.get(key, [])
            if new := [item for item in found if item not in known]:
                store.amend({key: known + new})
    count, seed = len(ledger.jobs), store.manifest["seed"]

    def some_passes(number: int) -> dict[str, Shots]:
        passes = slice(number * PASSES // count, (number + 1) * PASSES // count)
        return simulate(plan, compiled, backend, execution, child_seed(seed, "passes", ledger.number), passes)

    def some_rows(number: int) -> dict[str, Shots]:
        parts = Plan(tuple(part for task in plan.tasks if (part := _part(task, number, count)).rows))
        own_seed = child_seed(seed, "simulation", ledger.number, number)
        results = together(
            [
                simulate(
                    *tile, backend, execution, child_seed(own_seed, "tile", place) if place else own_seed
                )
                for place, tile in enumerate(apart(parts, compiled, backend))
            ]
        )
        for task in plan.tasks:
            if task.name in results:
                counts = np.zeros((task.rows, task.settings), dtype=np.int64)
                counts[_rows(task, number, count)] = results[task.name].counts
                results[task.name] = replace(results[task.name], counts=counts)
        return results

    run = some_passes if _by_passes(plan, backend) else some_rows
    missing = [number for number, job in enumerate(ledger.jobs) if job.state != "done"]
    for number in progress(missing, "Simulating"):
        results = run(number)
        shots = {index: results[task.name] for index, task in enumerate(plan.tasks) if task.name in results}
        store_shots(store, ledger, number, shots)
