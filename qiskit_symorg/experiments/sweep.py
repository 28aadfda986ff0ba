"""One experiment at several noise strengths, depths, shot counts or seeds."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from qiskit.providers import BackendV2
from qiskit.transpiler import StagedPassManager

from qiskit_symorg.backends.channels import checked_factor
from qiskit_symorg.backends.load import adjustable
from qiskit_symorg.backends.noise import Noise
from qiskit_symorg.compiling.compiled import CompiledTask
from qiskit_symorg.compiling.execution import Execution, checked_execution
from qiskit_symorg.core.errors import InputError, whole_number
from qiskit_symorg.core.fingerprint import request_parts
from qiskit_symorg.core.record import Record
from qiskit_symorg.core.workers import spread
from qiskit_symorg.experiments.experiment import Experiment
from qiskit_symorg.experiments.run import Run
from qiskit_symorg.experiments.sweep_result import Point, Sweep, analysed
from qiskit_symorg.jobs.acquisition import Acquisition, folder_for
from qiskit_symorg.jobs.budget import Budget
from qiskit_symorg.jobs.cost import Cost
from qiskit_symorg.jobs.device import Device, device_of
from qiskit_symorg.jobs.stored_run import require_complete

MAX_POINTS = 10_000
MAX_DEPTH = 10_000


@dataclass(frozen=True, eq=False)
class _PointSetup:
    experiment: Experiment
    device: Device
    execution: Execution
    directory: Path | None = None

    def begin(self, budget: Budget | None = None) -> Run:
        return Run.begin(self.experiment, self.device, self.directory, self.execution, budget)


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

    Raises:
        RunError: If a job fails. It names the point, and the same call sends only that job again.

    >>> import qiskit_symorg as so
    >>> trajectory = so.Trajectory(so.ansatzes.xy(2, 1), [0.3, 0.2, 0.1])
    >>> experiment = so.Experiment(trajectory, so.U1(2), seed=1)
    >>> result = so.sweep(experiment, so.Noise(readout=0.05), noise=[0, 2])
    >>> clean, noisy = result.device("raw_leakage").value
    >>> print(clean, noisy > 0.1)
    0.0 True
    """
    execution, device = checked_execution(execution), _device(backend)
    axis, points = _points(experiment, device, execution, noise=noise, depth=depth, shots=shots, seed=seed)
    folder = folder_for(device, directory)
    with Budget(execution.max_seconds, folder) as budget:
        if not device.simulated:
            device.check(execution)
            total = Cost.total([(cost, 1) for cost in _costs(points)], together=True)
            budget.require(total, f"The {len(points)} runs of the sweep", together=True)
        holder = Acquisition.without_backend(
            _request(experiment, device, axis), folder, device.service, parts=[]
        )
        names = [f"{axis}-{value}" for value in points]
        placed = [
            replace(point, directory=folder and folder / name)
            for name, point in zip(names, points.values(), strict=True)
        ]
        if axis == "noise":
            placed = _sharing_circuits(placed, device_of(adjustable(device.backend, "A noise sweep")))
        # Every point is stored and listed first, so that the folder alone can resume or cancel them all.
        runs = {name: point.begin(budget) for name, point in zip(names, placed, strict=True) if folder}
        holder.hold(names)
        holder.annotate(title=experiment.title)
        if not device.simulated:
            for run in runs.values():
                run._send()
    # A session is closed by now, so that it ends with its last job.
    if device.simulated:
        results = list(spread(_simulate, placed, execution.pool, "Sweeping"))
    else:
        require_complete(runs, folder)
        results = list(map(analysed, runs.values()))
    return Sweep(holder, dict(zip(points, results, strict=True)))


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
    costs = _costs(_points(experiment, _device(backend), execution, **axis)[1])
    total = Cost.total([(cost, 1) for cost in costs], together=True).against(execution.max_seconds)
    notes = [f"These are the totals of {len(costs)} runs.", *(note for cost in costs for note in cost.notes)]
    return replace(total, notes=tuple(dict.fromkeys([*notes, *total.notes])))


def _device(backend: BackendV2 | Noise) -> Device:
    return device_of(backend.backend() if isinstance(backend, Noise) else backend)


def _request(experiment: Experiment, device: Device, axis: str) -> Record:
    """What the points share. The values are no part of it, so that a later call can add points."""
    parts = {name.split(".")[-1]: part for name, part in request_parts(experiment.to_request()).items()}
    shared = parts | {"backend": device.identity, "seed": experiment.seed, "axis": axis}
    return Record("sweep", {name: value for name, value in shared.items() if name != axis})


def _points(
    experiment: Experiment, device: Device, execution: Execution, **axes: Any
) -> tuple[str, dict[Any, _PointSetup]]:
    check_experiment(experiment)
    axis, values = _axis(axes)
    execution = replace(execution, pool=None, max_seconds=None)
    if axis == "noise":
        if not device.simulated:
            raise InputError(
                f"The noise of {device.name} cannot be scaled. Sweep its twin, from "
                "load_backend(a run folder or a calibration file), or sweep the depth."
            )
        simulator = adjustable(device.backend, "A noise sweep")
        fixed = with_fixed_protocol(experiment, simulator)
        return axis, {
            value: _PointSetup(fixed, device_of(simulator.scaled(value)), execution) for value in values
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
    return axis, {value: _PointSetup(own, device, execution) for value, own in varied.items()}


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
    return device.compile(plan, execution).tasks[plan.tasks[0].name]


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
    return [point.experiment.plan(point.device, point.execution) for point in points.values()]


def _simulate(point: _PointSetup) -> Point:
    return analysed(point.begin().resume())
