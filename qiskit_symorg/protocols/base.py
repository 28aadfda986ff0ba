"""What every protocol provides."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from qiskit_symorg.circuits.trajectory import Trajectory
from qiskit_symorg.core.errors import InputError
from qiskit_symorg.core.plan import Plan, Shots, Task
from qiskit_symorg.core.readings import Readings
from qiskit_symorg.core.shot_data import ShotData
from qiskit_symorg.estimation.bootstrap import FEWEST_BATCHES, capacity, fewest_batches
from qiskit_symorg.estimation.estimate import sector_statistics
from qiskit_symorg.estimation.readout import Readout, calibration_bits
from qiskit_symorg.index.statistics import SectorStatistics
from qiskit_symorg.protocols.error_model import ErrorModel
from qiskit_symorg.protocols.schemes import Scheme
from qiskit_symorg.symmetries.base import Symmetry

FEWEST_DIRECT_SHOTS = 4 * FEWEST_BATCHES
"""Four shots a batch, since a batch of one or two shots is far from normally distributed."""


@dataclass(frozen=True, eq=False)
class Goal:
    """What is to be measured, and with how many shots a step.

    `probed` is the trajectory whose ansatz the probes run, where that is not the measured one. `equivariant`
    is set if that ansatz is already known to commute with the group at every step.
    """

    trajectory: Trajectory
    symmetry: Symmetry
    shots: int
    settings: int | None = None
    probed: Trajectory | None = None
    equivariant: bool = False

    @property
    def num_qubits(self) -> int:
        return self.symmetry.num_qubits

    @property
    def num_steps(self) -> int:
        return self.trajectory.num_steps


@dataclass(frozen=True)
class Design:
    """How the shots are spent. It is stored with the plan, and is all that analysis needs beside it.

    Attributes:
        protocol: Its name.
        schemes: By role, such as "tomography", "direct" and "probes".
        expected_error: The half-width of Ψ_G's interval by `ErrorModel`, good for ranking designs.
        reason: Why this protocol was taken.
        rows: By role, what the rows of each of its tasks stand for.
    """

    protocol: str
    schemes: dict[str, Scheme]
    expected_error: float
    reason: str = ""
    rows: dict[str, list] = field(default_factory=dict)

    @property
    def unit(self) -> int:
        """The shot count that other tasks are made a multiple of."""
        return next(iter(self.schemes.values())).unit

    def to_dict(self) -> dict[str, Any]:
        return asdict(replace(self, rows={})) | {"rows": self.rows}  # copying them takes a millisecond

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> Design:
        schemes = {role: Scheme(**scheme) for role, scheme in stored["schemes"].items()}
        return replace(cls(**stored), schemes=schemes)


@dataclass(frozen=True, eq=False)
class Outcome:
    """A design with its plan and the shots that have come back. `copies` is as in `ShotData`."""

    design: Design
    plan: Plan
    results: Mapping[str, Shots]
    num_qubits: int
    copies: int = 1

    @property
    def tiles(self) -> int:
        return max(shots.tiles for shots in self.results.values())

    @cached_property
    def by_tile(self) -> list[Outcome]:
        """What each tile gave."""
        if self.tiles == 1:
            return [self]
        split = zip(*(shots.by_tile() for shots in self.results.values()), strict=True)
        return [replace(self, results=dict(zip(self.results, own, strict=True))) for own in split]

    @cached_property
    def readout(self) -> Readout | None:
        """`None` if the run has no calibration, or still waits for it."""
        return Readout.from_results(self.results)

    def readings(self, role: str) -> tuple[Readings, ...]:
        if role not in self.design.schemes:
            return ()
        return self.design.schemes[role].readings(role, self.design.rows[role], self.plan, self.results)

    def shot_data(
        self, tomography: tuple[Readings, ...], direct: tuple[Readings, ...], role: str
    ) -> ShotData:
        """Readings with the run's calibration; `role` is the scheme behind the direct ones."""
        axis = self.design.schemes[role].axis if direct else None
        calibration = calibration_bits(self.results)
        return ShotData(self.num_qubits, tomography, direct, axis, calibration, tiles=self.tiles)

    @cached_property
    def data(self) -> ShotData:
        """The shots of the trajectory's states, without steps that are still waiting for theirs."""
        tomography, direct = self.readings("tomography"), self.readings("direct")
        ready = [capacity(step) >= fewest_batches(self.tiles) for step in direct or tomography]
        if not any(ready):
            raise InputError("Too few shots have come back to analyse. Collect the run, or resume it.")
        tomography, direct = (
            tuple(step for step, ok in zip(part, ready, strict=False) if ok) for part in (tomography, direct)
        )
        return replace(self.shot_data(tomography, direct, "direct"), timed=True, copies=self.copies)


class Protocol(ABC):
    """A way to measure sector statistics. To add one, subclass this and list it in `choice.PROTOCOLS`."""

    name: str
    summary: str
    copies = 1
    """How many times the circuit's qubits it takes."""

    @abstractmethod
    def design(self, goal: Goal) -> Design:
        """The split of shots with the least expected error. Raises `InputError` if there is none."""

    def tasks(
        self, goal: Goal, design: Design, extras: list[Task], seed: int
    ) -> tuple[list[Task], dict[str, list]]:
        """All the tasks, given those of the probes and the calibration; and what their rows stand for."""
        segments = goal.trajectory.segments
        roles = [role for role in ("tomography", "direct") if role in design.schemes]
        tasks = [task for role in roles for task in design.schemes[role].tasks(role, segments, seed)]
        return [*tasks, *extras], {role: [segment.steps.tolist() for segment in segments] for role in roles}

    def outcome(self, design: Design, plan: Plan, results: Mapping[str, Shots]) -> Outcome:
        return Outcome(design, plan, results, plan.num_bits)

    def statistics(
        self, outcome: Outcome, symmetry: Symmetry, mitigate: bool, states: Iterable[np.ndarray] | None = None
    ) -> SectorStatistics:
        """`states` gives each step's ideal state vector, for the fidelity."""
        return sector_statistics(outcome.data, symmetry, mitigate, states=states)

    def design_of(self, goal: Goal, schemes: dict[str, Scheme]) -> Design:
        model, case = ErrorModel(), (goal.symmetry, goal.num_steps, schemes)
        return Design(
            self.name, schemes, math.hypot(model.population_error(*case), model.coherence_error(*case))
        )

    def require_shots(self, goal: Goal, fewest: int, advice: str = "") -> None:
        if goal.shots < fewest:
            raise InputError(
                f'shots is {goal.shots:,}, but "{self.name}" needs at least {fewest:,} a step on '
                f"{goal.num_qubits} qubits. Give more shots{advice}."
            )
