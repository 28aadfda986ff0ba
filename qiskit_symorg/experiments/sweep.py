"""One experiment at several noise strengths, depths, shot counts or seeds, or under several settings."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

from qiskit.providers import BackendV2
from qiskit.transpiler import StagedPassManager

from qiskit_symorg.backends.channels import checked_factor
from qiskit_symorg.backends.load import adjustable
from qiskit_symorg.backends.noise import Noise
from qiskit_symorg.compiling.compiled import CompiledTask
from qiskit_symorg.compiling.execution import Execution
from qiskit_symorg.core.errors import InputError, whole_number
from qiskit_symorg.core.fingerprint import request_parts
from qiskit_symorg.core.record import Record
from qiskit_symorg.core.workers import spread
from qiskit_symorg.experiments.experiment import Experiment
from qiskit_symorg.experiments.run import Run
from qiskit_symorg.experiments.sweep_result import Point, Sweep, analysed
from qiskit_symorg.experiments.sweep_settings import MAX_POINTS, Setting, settings
from qiskit_symorg.jobs.acquisition import Acquisition, folder_for
from qiskit_symorg.jobs.budget import Budget
from qiskit_symorg.jobs.cost import Cost
from qiskit_symorg.jobs.device import Device, device_of
from qiskit_symorg.jobs.stored_run import require_complete

MAX_DEPTH = 10_000

_T = TypeVar("_T")
OneOrSeveral: TypeAlias = Sequence[_T] | Mapping[str, _T] | _T


@dataclass(frozen=True, eq=False)
class _PointSetup:
    experiment: Experiment
    device: Device
    execution: Execution
    name: str
    directory: Path | None = None

    def begin(self, budget: Budget | None = None) -> Run:
        return Run.begin(self.experiment, self.device, self.directory, self.execution, budget)


def sweep(
    experiment: Experiment,
    backend: OneOrSeveral[BackendV2 | Noise],
    *,
    noise: Iterable[float] | None = None,
    depth: Iterable[int] | None = None,
    shots: Iterable[int] | None = None,
    seed: Iterable[int] | None = None,
    execution: OneOrSeveral[Execution | None] = None,
    directory: str | Path | None = None,
) -> Sweep:
    """Run `experiment` at each value of one of `noise`, `depth`, `shots` and `seed`; or under each setting.

    Args:
        backend: One; or a list, or a mapping from labels, to compare several.
        noise: Factors on the noise of a profile, a snapshot or a twin.
        depth: How often the ansatz is repeated. All depths start on the same qubits.
        shots: For one step.
        seed: Repetitions, which show the scatter.
        execution: One or several, likewise. Every backend meets every execution. The first `pool` spreads the
            points, and the least `max_seconds` is for the whole sweep.
        directory: Holds one run folder for each point; running again resumes them. A device gets a
            new one under `runs/` by default.

    Raises:
        RunError: If a job fails. It names the point, and the same call sends only that job again.

    >>> import qiskit_symorg as so
    >>> trajectory = so.Trajectory(so.ansatzes.xy(2, 1), [0.3, 0.2, 0.1])
    >>> experiment = so.Experiment(trajectory, so.U1(2), seed=1)
    >>> result = so.sweep(experiment, so.Noise(readout=0.05), noise=[0, 2])
    >>> clean, noisy = result.device("raw_leakage").value
    >>> print(f"{clean:.3f}", noisy > 0.1)
    0.000 True
    """
    given = settings(backend, execution)
    axis, points = _points(experiment, given, noise=noise, depth=depth, shots=shots, seed=seed)
    remote = [own for own in given if not own.device.simulated]
    device, limit = (remote or given)[0].device, _limit(given)
    folder = folder_for(device, directory)
    with Budget(limit, folder) as budget:
        for own in remote:
            own.device.check(replace(own.execution, max_seconds=limit))
        if remote:
            costs = _costs(points)
            total = Cost.total([(cost, 1) for cost in costs], together=True)
            budget.require(total, f"The {len(costs)} runs of the sweep", together=True)
        holder = Acquisition.without_backend(
            _request(experiment, device, axis), folder, device.service, parts=[]
        )
        placed = [replace(point, directory=folder and folder / point.name) for point in points.values()]
        if axis == "noise":
            placed = _sharing_circuits(placed, device_of(adjustable(device.backend, "A noise sweep")))
        # Every point is stored and listed first, so that the folder alone can resume or cancel them all.
        runs = {point.name: point.begin(budget) for point in placed if folder}
        holder.annotate(title=experiment.title)
        if axis == "setting":
            labels = {point.name: label for label, point in points.items()}
            holder.annotate(labels=holder.annotations.get("labels", {}) | labels)
        holder.hold([point.name for point in placed])
        sent = {point.name: runs[point.name] for point in placed if not point.device.simulated}
        for run in sent.values():
            run._send()
    # A session is closed by now, so that it ends with its last job.
    local = {point.name: point for point in placed if point.device.simulated}
    pool = next((own.execution.pool for own in given if own.execution.pool), None)
    results = dict(zip(local, spread(_simulate, list(local.values()), pool, "Sweeping"), strict=True))
    if sent:
        require_complete(sent, folder)
        results |= {name: analysed(run) for name, run in sent.items()}
    return Sweep(holder, {value: results[point.name] for value, point in points.items()})


def plan_sweep(
    experiment: Experiment,
    backend: OneOrSeveral[BackendV2 | Noise],
    *,
    execution: OneOrSeveral[Execution | None] = None,
    directory: str | Path | None = None,
    **axis: Any,
) -> Cost:
    """What `sweep` with these arguments would cost in all. Nothing is sent, and `directory` is not read."""
    given = settings(backend, execution)
    costs = _costs(_points(experiment, given, **axis)[1])
    total = Cost.total([(cost, 1) for cost in costs], together=True).against(_limit(given))
    notes = [f"These are the totals of {len(costs)} runs.", *(note for cost in costs for note in cost.notes)]
    payers = "; ".join(dict.fromkeys(cost.instance for cost in costs if cost.instance))
    return replace(total, notes=tuple(dict.fromkeys([*notes, *total.notes])), instance=payers or None)


def _limit(given: list[Setting]) -> float | None:
    limits = (own.execution.max_seconds for own in given)
    return min((limit for limit in limits if limit is not None), default=None)


def _request(experiment: Experiment, device: Device, axis: str) -> Record:
    """What the points share. The values are no part of it, so that a later call can add points."""
    parts = {name.split(".")[-1]: part for name, part in request_parts(experiment.to_request()).items()}
    shared = parts | {"backend": device.identity, "seed": experiment.seed, "axis": axis}
    varied = "backend" if axis == "setting" else axis
    return Record("sweep", {name: value for name, value in shared.items() if name != varied})


def _points(experiment: Experiment, given: list[Setting], **axes: Any) -> tuple[str, dict[Any, _PointSetup]]:
    check_experiment(experiment)
    executions = [replace(own.execution, pool=None, max_seconds=None) for own in given]
    axis, values = _axis(axes | {"setting": None if given[0].label is None else [own.label for own in given]})
    if axis == "setting":
        return axis, {
            own.label: _PointSetup(experiment, own.device, execution, own.folder)
            for own, execution in zip(given, executions, strict=True)
        }
    device, execution = given[0].device, executions[0]
    if axis == "noise":
        if not device.simulated:
            raise InputError(
                f"The noise of {device.name} cannot be scaled. Sweep its twin, from "
                "load_backend(a run folder or a calibration file), or sweep the depth."
            )
        simulator = adjustable(device.backend, "A noise sweep")
        fixed = with_fixed_protocol(experiment, simulator)
        return axis, {
            value: _PointSetup(fixed, device_of(simulator.scaled(value)), execution, f"noise-{value}")
            for value in values
        }
    if axis == "depth":
        varied = {
            value: replace(experiment, trajectory=experiment.trajectory.repeated(value)) for value in values
        }
        deepest = varied[max(values)]
        if chooses_layout(deepest, execution) and execution.initial_layout is None:
            execution = replace(execution, initial_layout=first_circuit(deepest, device, execution).start)
    else:
        varied = {value: replace(experiment, **{axis: value}) for value in values}
    return axis, {
        value: _PointSetup(own, device, execution, f"{axis}-{value}") for value, own in varied.items()
    }


def _axis(axes: dict[str, Any]) -> tuple[str, list[Any]]:
    checks: dict[str, Callable[[Any], Any]] = {
        "noise": checked_factor,
        "depth": lambda value: whole_number("Each depth", value, maximum=MAX_DEPTH),
        "shots": lambda value: whole_number("Each number of shots", value),
        "seed": lambda value: whole_number("Each seed", value, minimum=0),
        "setting": str,
    }
    given = [name for name, values in axes.items() if values is not None]
    if len(given) != 1 or given[0] not in checks:
        raise InputError(
            f"The sweep was given {' and '.join(given) or 'no values'}. Give a list for exactly one of "
            "noise, depth, shots and seed; or else several backends or executions as settings."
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
    if experiment.windows:
        raise InputError("experiment has windows, and so many indices. Give one of them as its subsystem.")


def with_fixed_protocol(experiment: Experiment, backend: BackendV2) -> Experiment:
    """Keep "auto" from choosing another protocol where less noise makes wider circuits affordable."""
    return replace(experiment, protocol=experiment._plan(backend, 0)[1].protocol)


def chooses_layout(experiment: Experiment, execution: Execution) -> bool:
    """Say whether routing is left to us, and not to a transpiled circuit or the user's pass manager."""
    routed = any(segment.physical is not None for segment in experiment.trajectory.segments)
    return not routed and not isinstance(execution.pass_manager, StagedPassManager)


def first_circuit(experiment: Experiment, device: Device, execution: Execution) -> CompiledTask:
    """The compiled circuit that decides the experiment's layout."""
    plan, _ = experiment._plan(device, experiment.seed or 0)
    return device.compile(plan, execution).each_tile[0].tasks[plan.tasks[0].name]


def _sharing_circuits(points: list[_PointSetup], device: Device) -> list[_PointSetup]:
    """Compile once for all strengths. That takes one seed; a first run's folder keeps a drawn one."""
    first = points[0]
    experiment = replace(first.experiment, seed=first.begin()._acquisition.seed)
    circuits = device.compile(experiment._plan(device, experiment.seed or 0)[0], first.execution)
    shared = [
        replace(point, experiment=experiment, device=replace(point.device, circuits=circuits))
        for point in points
    ]
    if first.directory is not None:
        shared[0] = replace(shared[0], experiment=first.experiment)
    return shared


def _costs(points: dict[Any, _PointSetup]) -> list[Cost]:
    """Those of the points on real devices, if there are any. All are planned, so that none fails later."""
    costs = {point: point.experiment.plan(point.device, point.execution) for point in points.values()}
    return [cost for point, cost in costs.items() if not point.device.simulated] or list(costs.values())


def _simulate(point: _PointSetup) -> Point:
    return analysed(point.begin().resume())
