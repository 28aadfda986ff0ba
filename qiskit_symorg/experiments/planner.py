"""What an experiment will cost, and the shots that a wanted error takes."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from qiskit_symorg.compiling.execution import Execution
from qiskit_symorg.core.errors import InputError, finite_array
from qiskit_symorg.core.outside_data import MAX_SHOTS_PER_STEP
from qiskit_symorg.core.progress import progress
from qiskit_symorg.core.seeds import child_seed
from qiskit_symorg.experiments.run import Run
from qiskit_symorg.experiments.setup import ExperimentSetup
from qiskit_symorg.jobs.cost import Cost
from qiskit_symorg.jobs.device import Device
from qiskit_symorg.protocols.folds import SHARES

_ROUGH_PILOTS, _FINAL_PILOTS = range(6), range(6, 54)
_ROUGH_ROUNDS = 5
_FEWEST_SHOTS = 500
_MOST_PILOT_SHOTS = 2_000_000
"""Over all steps. Beyond this, the error is taken to fall as 1/√shots."""


@dataclass(frozen=True, repr=False, kw_only=True)
class ExperimentPlan(Cost):
    """The cost of an experiment.

    Attributes:
        protocol: The one that will be used.
        reason: Why.
        shots: For one step.
        expected_stderr: Of Ψ_G, if a standard error was asked for.
    """

    protocol: str
    reason: str
    shots: int
    expected_stderr: float | None

    def to_dict(self) -> dict[str, Any]:
        own = ("protocol", "reason", "shots", "expected_stderr")
        return {name: getattr(self, name) for name in own} | super().to_dict()

    def _rows(self) -> dict[str, str]:
        rows = {"protocol": self.protocol, "shots a step": f"{self.shots:,}"}
        if self.expected_stderr is not None:
            rows["stderr of Ψ_G"] = f"about {self.expected_stderr:.2g}"
        return rows | super()._rows()

    def _advice(self) -> Iterator[str]:
        yield self.reason
        yield from super()._advice()


def shots_for(
    experiment: ExperimentSetup, stderr: float, device: Device, execution: Execution | None
) -> tuple[ExperimentSetup, float]:
    """The experiment with the shots that give Ψ_G the wanted standard error, and the error expected of it."""
    wanted = finite_array("stderr", stderr)
    if wanted.ndim or wanted <= 0:
        raise InputError(f"stderr must be one number above 0, but is {stderr!r}.")
    most = max(_MOST_PILOT_SHOTS // experiment.trajectory.num_steps, experiment.shots)

    # One window takes the same shots as all, so the middle one stands for them.
    parts = experiment._parts
    piloted = (
        replace(experiment, subsystem=parts[len(parts) // 2], windows=None)
        if experiment.windows
        else experiment
    )

    def trial(shots: int, pilots: range) -> float | None:
        return _scatter(replace(piloted, shots=shots), device.stand_in, execution, pilots)

    def enough(shots: int, error: float) -> int:
        return max(_fewest_shots(experiment), int(np.ceil(shots * (error / wanted) ** 2)))

    shots = experiment.shots
    for _ in range(_ROUGH_ROUNDS):
        error, tried = trial(shots, _ROUGH_PILOTS), shots
        if error is None and experiment.protocol != "auto":
            break
        # "auto" gives up on D when shots are scarce, so more may bring it back. And the error can fall
        # faster than 1/√shots, so large steps are taken in parts.
        shots = min(
            int(np.clip(np.inf if error is None else enough(tried, error), tried / 8, tried * 8)), most
        )
        if 0.5 < shots / tried < 2:
            break
    # Fresh pilots decide, since the rough ones stop as soon as they happen to agree.
    if (error := trial(shots, _FINAL_PILOTS)) is None:
        raise InputError(
            "This experiment does not measure Ψ_G, so stderr cannot be planned. See plan().reason."
        )
    needed = enough(shots, error)
    if needed > MAX_SHOTS_PER_STEP:
        raise InputError(
            f"stderr={stderr} would take about {needed:.1e} shots a step, above the limit of "
            f"{MAX_SHOTS_PER_STEP:,}. Ask for a larger one."
        )
    return replace(experiment, shots=needed), error * float(np.sqrt(shots / needed))


def _fewest_shots(experiment: ExperimentSetup) -> int:
    bases = 3 ** len(experiment._parts[0]) if experiment.protocol == "pauli" else 0
    shares = SHARES if experiment.extrapolate else 1
    return shares * max(_FEWEST_SHOTS, 5 * bases, 2 * (experiment.settings or 0))


def _scatter(
    experiment: ExperimentSetup, device: Device, execution: Execution | None, pilots: range
) -> float | None:
    """The standard deviation of Ψ_G over simulated runs; `None` if they do not measure it."""
    experiment, values = replace(experiment, probes=False), []
    # With several circuits, the seed decides which of them two copies pair, so each pilot compiles its own.
    if len(experiment.trajectory.segments) == 1:
        device = replace(device, circuits=device.compile(experiment._plan(device, 0)[0], execution))
    seeds = [child_seed(experiment.seed or 0, "pilot", pilot) for pilot in pilots]
    for seeded in experiment._with_seeds(progress(seeds, "Simulating pilot runs")):
        run = Run.begin(seeded, device, None, execution).resume()
        psi = (run.extrapolated() if experiment.extrapolate else run.index()).psi
        if psi is None:
            return None
        values.append(psi.value)
    return float(np.std(values, ddof=1))
