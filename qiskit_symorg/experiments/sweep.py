"""One experiment at several noise strengths, depths, shot counts or seeds."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import Any

from qiskit.providers import BackendV2
from qiskit.transpiler import StagedPassManager

from qiskit_symorg.backends.channels import checked_factor
from qiskit_symorg.backends.kinds import checked_backend, is_simulated
from qiskit_symorg.backends.load import adjustable
from qiskit_symorg.backends.noise import Noise
from qiskit_symorg.compiling.compiled import CompiledTask
from qiskit_symorg.compiling.compiler import Precompiled, compile_plan
from qiskit_symorg.compiling.execution import Execution, checked_execution
from qiskit_symorg.core.errors import InputError, checked_path, whole_number
from qiskit_symorg.core.seeds import draw_seed
from qiskit_symorg.core.workers import spread
from qiskit_symorg.experiments.experiment import Experiment
from qiskit_symorg.experiments.run import Run
from qiskit_symorg.experiments.sweep_result import Sweep
from qiskit_symorg.index.comparison import Comparison
from qiskit_symorg.jobs.acquisition import Acquisition
from qiskit_symorg.jobs.budget import refuse_above, total_cost
from qiskit_symorg.jobs.cost import Cost

MAX_POINTS = 10_000
MAX_DEPTH = 10_000


@dataclass(frozen=True, eq=False)
class _Point:
    experiment: Experiment
    backend: BackendV2
    execution: Execution
    directory: Path | None = None

    def submit(self) -> Run:
        return self.experiment.submit(self.backend, self.directory, self.execution)


def sweep(
    experiment: Experiment,
    backend: BackendV2 | Noise,
    *,
    noise: Iterable[float] | None = None,
    depth: Iterable[int] | None = None,
    shots: Iterable[int] | None = None,
    seed: Iterable[int] | None = None,
    execution: Execution | None = None,
    directory: str | Path | None = None,
) -> Sweep:
    """Run `experiment` at each value of one of `noise`, `depth`, `shots` and `seed`.

    Args:
        noise: Factors on the noise of a profile, a snapshot or a twin.
        depth: How often the ansatz is repeated. All depths start on the same qubits.
        shots: For one step.
        seed: Repetitions, which show the scatter.
        execution: Its `pool` spreads the points, and its `max_seconds` is for the whole sweep.
        directory: Holds one run folder for each point; running again resumes them. A device gets a
            new one under `runs/` by default.
    """
    execution = checked_execution(execution)
    axis, values, points = _points(
        experiment, backend, execution, noise=noise, depth=depth, shots=shots, seed=seed
    )
    simulated = is_simulated(points[0].backend)
    if directory is None and not simulated:
        directory = Path("runs", f"{datetime.now():%Y%m%d-%H%M%S}-sweep-{draw_seed(None):08x}")
    if directory is not None:
        directory = checked_path("directory", directory)
        # Workers need not share this process's working directory.
        folders = [directory.absolute() / f"{axis}-{value}" for value in values]
        points = [replace(point, directory=folder) for point, folder in zip(points, folders, strict=True)]
    if axis == "noise":
        points = _sharing_circuits(points, adjustable(backend, "A noise sweep"))
    if simulated:
        results = list(spread(_measure, points, execution.pool, "Sweeping"))
    else:
        runs = [point.submit() for point in _within_budget(points, execution.max_seconds)]
        results = [_analyse(run.collect()) for run in runs]
    comparisons, provenances = zip(*results, strict=True)
    return Sweep(axis, tuple(values), comparisons, provenances, experiment.title, directory)


def plan_sweep(
    experiment: Experiment,
    backend: BackendV2 | Noise,
    *,
    execution: Execution | None = None,
    directory: str | Path | None = None,
    **axis: Any,
) -> Cost:
    """What `sweep` with these arguments would cost in all. Nothing is sent, and `directory` is not read."""
    execution = checked_execution(execution)
    costs = _costs(_points(experiment, backend, execution, **axis)[2])
    total = total_cost([(cost, 1) for cost in costs], execution)
    notes = [f"These are the totals of {len(costs)} runs.", *(note for cost in costs for note in cost.notes)]
    return replace(total, notes=tuple(dict.fromkeys([*notes, *total.notes])))


def _points(
    experiment: Experiment, backend: BackendV2 | Noise, execution: Execution, **axes: Any
) -> tuple[str, list[Any], list[_Point]]:
    check_experiment(experiment)
    axis, values = _axis(axes)
    execution = replace(execution, pool=None, max_seconds=None)
    backend = backend.backend() if isinstance(backend, Noise) else checked_backend(backend)
    if axis == "noise":
        if not is_simulated(backend):
            raise InputError(
                f"The noise of {backend.name} cannot be scaled. Sweep its twin, from "
                "load_backend(a run folder or a calibration file), or sweep the depth."
            )
        simulator = adjustable(backend, "A noise sweep")
        experiment = with_fixed_protocol(experiment, simulator)
        return axis, values, [_Point(experiment, simulator.scaled(value), execution) for value in values]
    if axis != "depth":
        return (
            axis,
            values,
            [_Point(replace(experiment, **{axis: value}), backend, execution) for value in values],
        )
    experiments = [replace(experiment, trajectory=experiment.trajectory.repeated(value)) for value in values]
    deepest = experiments[values.index(max(values))]
    if chooses_layout(deepest, execution) and execution.initial_layout is None:
        execution = replace(execution, initial_layout=first_circuit(deepest, backend, execution).start)
    return axis, values, [_Point(own, backend, execution) for own in experiments]


def _axis(axes: dict[str, Any]) -> tuple[str, list[Any]]:
    checks = {
        "noise": checked_factor,
        "depth": lambda value: whole_number("Each depth", value, maximum=MAX_DEPTH),
        "shots": lambda value: whole_number("Each number of shots", value),
        "seed": lambda value: whole_number("Each seed", value, minimum=0),
    }
    given = [name for name, values in axes.items() if values is not None]
    if len(given) != 1 or given[0] not in checks:
        raise InputError(
            f"The sweep was given {' and '.join(given) or 'no values'}. Give a list for exactly one of "
            "noise, depth, shots and seed."
        )
    (axis,) = given
    if isinstance(axes[axis], str) or not isinstance(axes[axis], Iterable):
        raise InputError(f"{axis} is {axes[axis]!r}. Give a list of values, such as [1, 2, 4].")
    values = [checks[axis](value) for value, _ in zip(axes[axis], range(MAX_POINTS + 1), strict=False)]
    if not 1 <= len(values) <= MAX_POINTS:
        raise InputError(f"{axis} must hold from 1 to {MAX_POINTS:,} values.")
    if len(set(values)) < len(values):
        raise InputError(f"{axis} repeats a value. List each once; to repeat a run, sweep the seed.")
    return axis, values


def check_experiment(experiment: Any) -> None:
    if not isinstance(experiment, Experiment):
        raise InputError(
            f"experiment is a {type(experiment).__name__}. Give Experiment(trajectory, symmetry)."
        )


def with_fixed_protocol(experiment: Experiment, backend: BackendV2) -> Experiment:
    """Keep "auto" from choosing another protocol where less noise makes wider circuits affordable."""
    return replace(experiment, protocol=experiment._plan(backend, 0)[1].protocol)


def chooses_layout(experiment: Experiment, execution: Execution) -> bool:
    """Say whether routing is left to us, and not to a transpiled circuit or the user's pass manager."""
    routed = any(segment.physical is not None for segment in experiment.trajectory.segments)
    return not routed and not isinstance(execution.pass_manager, StagedPassManager)


def first_circuit(experiment: Experiment, backend: BackendV2, execution: Execution) -> CompiledTask:
    """The compiled circuit that decides the experiment's layout."""
    plan, _ = experiment._plan(backend, experiment.seed or 0)
    return compile_plan(plan, backend, execution).tasks[plan.tasks[0].name]


def _sharing_circuits(points: list[_Point], backend: BackendV2) -> list[_Point]:
    """Compile once for all strengths. That takes one seed; a first run's folder keeps a drawn one."""
    first = points[0]
    experiment = first.experiment
    if experiment.seed is None:
        request = experiment.to_request()
        seed = Acquisition.begin(request, first.backend, first.directory, first.execution).seed
        experiment = replace(experiment, seed=seed)
    plan, _ = experiment._plan(backend, experiment.seed or 0)
    execution = Precompiled(**vars(first.execution), compiled=compile_plan(plan, backend, first.execution))
    shared = [replace(point, experiment=experiment, execution=execution) for point in points]
    if first.experiment.seed is None and first.directory is not None:
        shared[0] = replace(first, execution=execution)
    return shared


def _costs(points: list[_Point]) -> list[Cost]:
    return [point.experiment.plan(point.backend, point.execution) for point in points]


def _within_budget(points: list[_Point], budget: float | None) -> list[_Point]:
    """Plan every point before any is sent, and give each its share of the budget."""
    seconds = [cost.device_seconds for cost in _costs(points)]
    if budget is None:
        return points
    refuse_above(budget, sum(seconds), f"The {len(points)} runs of the sweep")
    return [
        replace(point, execution=replace(point.execution, max_seconds=own * (budget / sum(seconds))))
        for point, own in zip(points, seconds, strict=True)
    ]


def _measure(point: _Point) -> tuple[Comparison, dict[str, Any]]:
    return _analyse(point.submit().collect())


def _analyse(run: Run) -> tuple[Comparison, dict[str, Any]]:
    comparison = run.compare()
    comparison.differences  # noqa: B018 - cached, so that the worker does the resampling
    return comparison, run.provenance()
