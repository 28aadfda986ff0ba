"""Compile an experiment as for a run, and compute what its tasks would give."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import stdtrit

from qiskit_symorg.backends.channels import Channels
from qiskit_symorg.backends.chip import active_qubits
from qiskit_symorg.backends.load import aer_noise
from qiskit_symorg.compiling.compiled import CompiledPlan
from qiskit_symorg.compiling.execution import Execution, checked_execution
from qiskit_symorg.core.errors import InputError, require_memory
from qiskit_symorg.core.estimate import Z_95, Estimate
from qiskit_symorg.core.progress import progress
from qiskit_symorg.core.seeds import stream
from qiskit_symorg.core.workers import fixed_rounding
from qiskit_symorg.experiments.prediction.index import PredictedIndex, displaced
from qiskit_symorg.experiments.prediction.result import Prediction
from qiskit_symorg.experiments.setup import ExperimentSetup
from qiskit_symorg.index.ideal.exact import ideal_populations
from qiskit_symorg.index.ideal.state_statistics import matrix_statistics
from qiskit_symorg.index.index import score
from qiskit_symorg.index.probes import MeasuredBreaking, ProbeStatistics
from qiskit_symorg.index.statistics import Sampled, SectorStatistics
from qiskit_symorg.jobs.device import Device
from qiskit_symorg.protocols.base import Goal, Outcome
from qiskit_symorg.protocols.choice import choose, make_plan
from qiskit_symorg.protocols.probe_results import role_tasks, stored_probes
from qiskit_symorg.protocols.probing import measurable_probes
from qiskit_symorg.simulation.prediction.characteristic import SMALL_ANGLE_ERROR, Effort, Truncated
from qiskit_symorg.simulation.prediction.noisy_task import NoisyTask
from qiskit_symorg.simulation.shots.methods import ALWAYS_DENSE
from qiskit_symorg.simulation.shots.program import distinct_rows
from qiskit_symorg.simulation.shots.simulate import choose_route
from qiskit_symorg.symmetries.base import Symmetry
from qiskit_symorg.symmetries.breaking_probes import ChargeProbe, SectorProbe

WIDEST_EXACT = 8
"""Up to here, the density matrices of all the probes take a few seconds."""

# Tolerances are on ⟨exp(iφK)⟩, which moves the populations by about as much in total variation, and on B. The
# seconds keep one step of 100 qubits under a minute.
_STATES, _PROBES, _BREAKING = Effort(1e-3, 18), Effort(3e-3, 8), Effort(1e-4, 8)
_RESAMPLES = 200
"""Five of them lie in each tail of a 95% interval."""
_SHOTS = 100_000
"""None is drawn, but a plan with this many has all of its probes."""

_EXACT = "The predicted states are exact for this noise: they are density matrices."
_TRUNCATED = "The intervals hold an estimate of the truncation error, from halving the bond; it is no bound."
_DRAWN = "The intervals of the leakage and the device defect allow for the draw of the probes."
_NOT_SYMMETRIC = (
    "The ansatz breaks the symmetry, so the truncation error can be large, and its estimate too low."
)
_OUT_OF_REACH = "The populations of this group and circuit would take too long to predict."


@fixed_rounding()
def predict(
    setup: ExperimentSetup, device: Device, execution: Execution | None, ran: CompiledPlan | None = None
) -> Prediction:
    """Under the noise of the device, or of its twin. `ran` holds the circuits of a run, to be used again."""
    if setup.subsystem is not None or setup.windows is not None:
        raise InputError(
            "A prediction is for the sectors of all the qubits. Leave out subsystem and windows."
        )
    found, execution = setup.defect, replace(checked_execution(execution), simulator="auto")
    if execution.tiles not in (None, 1):
        raise InputError(
            "A prediction is for one place on the chip, not for the mean of tiles. Use Experiment.predict "
            "without tiles, and choose the place with initial_layout."
        )
    goal = Goal(found.trajectory, setup.symmetry, _SHOTS, probed=found.judged)
    design = choose(goal, "populations" if setup.symmetry.counting_rule else "shadows", device.affords)
    plan, design = make_plan(goal, design, probes=True, calibration=False, seed=setup.seed or 0)
    role = "direct" if "direct" in design.rows else "tomography"
    if ran and len(ran.readout_qubits) != plan.num_bits:
        raise InputError("This run measured two copies, and a prediction is for one. Use Experiment.predict.")
    compiled = device.compile(plan, execution, ran and _reusable(ran, role, len(design.rows[role])))

    twin = device.stand_in
    route, noise = choose_route(compiled, twin.backend, execution), aer_noise(twin.backend)
    if noise is None or route.simulator != "fast":
        raise InputError(f"The noise of {device.name} cannot be predicted, only sampled: {route.doubt}.")
    tasks = _Tasks(
        setup.symmetry, Outcome(design, plan, {}, plan.num_bits), compiled, noise.channels, execution
    )

    statistics, error = tasks.states(role)
    known = not np.isnan(statistics.populations.value).any()
    probes, breaking = tasks.probes(found.symmetric) if known else None, tasks.breaking()
    if not known and breaking is None:
        raise InputError(
            f"{setup.symmetry!r} can be predicted on up to {ALWAYS_DENSE} qubits, routing included. Past "
            "that, counting ones must tell its sectors apart, or one basis make its generators diagonal."
        )
    remarks = {
        _EXACT: tasks.exact,
        _TRUNCATED: not tasks.exact,
        _DRAWN: probes is not None,
        _NOT_SYMMETRIC: not (tasks.exact or found.equivariant),
        _OUT_OF_REACH: not known,
    }
    notes = [
        *(remark for remark, applies in remarks.items() if applies),
        *found.notes,
        *twin.notes,
        *route.notes,
    ]
    ideal = setup.ideal if setup.ideal.populations is not None else None
    scored = score(statistics, found.value, found.relative, notes)
    index = PredictedIndex(
        statistics,
        scored.defect,
        scored.relative_defect,
        scored.remarks,
        scoring=setup.scoring,
        probes=probes,
        ideal=ideal,
        ansatz=found,
        measured_breaking=breaking,
        error=error,
    )
    provenance = {
        "symmetry": repr(setup.symmetry),
        "noise_of": device.name,
        "layout": list(compiled.readout_qubits),
    }
    return Prediction(ideal, index, provenance=provenance, title=setup.title)


def _reusable(ran: CompiledPlan, role: str, segments: int) -> CompiledPlan:
    """The compiled circuit of each segment, under the name that its task has here."""
    earlier = "direct" if "direct-0" in ran.tasks else "tomography"
    return replace(
        ran, tasks={f"{role}-{number}": ran.tasks[f"{earlier}-{number}"] for number in range(segments)}
    )


@dataclass(frozen=True, eq=False)
class _Tasks:
    """The tasks of a plan, by their roles, under one noise."""

    symmetry: Symmetry
    planned: Outcome
    compiled: CompiledPlan
    channels: Channels
    execution: Execution

    @property
    def rows(self) -> dict[str, list]:
        return self.planned.design.rows

    def _noisy(self, role: str) -> Iterator[tuple[NoisyTask, np.ndarray]]:
        for task, positions in role_tasks(self.planned, role):
            yield NoisyTask(task, self.compiled.tasks[task.name], self.channels, self.execution), positions

    @cached_property
    def exact(self) -> bool:
        """Whether density matrices are used, which a group that is not counted needs."""
        widest = WIDEST_EXACT if self.symmetry.counting_rule else ALWAYS_DENSE
        return all(
            len(active_qubits(own.body).union(own.start)) <= widest for own in self.compiled.tasks.values()
        )

    def states(self, role: str) -> tuple[SectorStatistics, np.ndarray]:
        """The statistics, and the (steps, sectors) error of the populations; NaN if they are unknown."""
        steps, rule = sum(map(len, self.rows[role])), self.symmetry.counting_rule
        value, error = (np.zeros((steps, len(self.symmetry.labels)), kind) for kind in (float, complex))
        if self.exact:
            size = 2**self.symmetry.num_qubits
            require_memory(16 * steps * size**2, f"The states of {steps:,} steps", "Use fewer steps.")
            matrices = np.empty((steps, size, size), complex)
            for task, positions in self._noisy(role):
                matrices[positions] = list(task.density_matrices())
            return matrix_statistics(matrices, self.symmetry), error
        rows = ((task, row, step) for task, own in self._noisy(role) for row, step in enumerate(own))
        for task, row, step in progress(rows, "Predicting the states", steps):
            if not (found := rule and task.state_populations(row, rule, _STATES)):
                return SectorStatistics.exact(self.symmetry, value * np.nan), error * np.nan
            value[[step]], error[[step]] = found
        return SectorStatistics.exact(self.symmetry, _distribution(value)), error

    def _probe_populations(self, role: str, group: Symmetry) -> Truncated | None:
        """(probes, sectors of `group`)."""
        shape, rule = (len(self.rows[f"{role} steps"]), len(group.labels)), group.counting_rule
        value, error = np.zeros(shape), np.zeros(shape, complex)
        for task, positions in progress(self._noisy(role), "Predicting the probes", len(self.rows[role])):
            if self.exact:
                each = (matrix_statistics(own[None], group) for own in task.density_matrices())
                value[positions] = [own.populations.value[0] for own in each]
                continue
            for rows in _sharing_weights(task):
                if not (found := rule and task.probe_populations(rows, rule, _PROBES)):
                    return None
                value[positions[rows]], error[positions[rows]] = found
        return Truncated(_distribution(value), error)

    def probes(self, symmetric: bool) -> ProbeStatistics | None:
        """The mean row of each probed sector. Its resamples hold the truncation and the probes' draw."""
        found = self._probe_populations("probes", self.symmetry) if "probes" in self.rows else None
        if found is None:
            return None
        sectors = np.unique(self.rows["probe sectors"])
        members = np.stack(
            [np.flatnonzero(self.rows["probe sectors"] == sector) for sector in sectors], axis=1
        )
        errors, rounds = displaced(found.error[members].mean(axis=0), _RESAMPLES), len(members)
        shares = stream(0, "prediction").multinomial(rounds, [1 / rounds] * rounds, _RESAMPLES) / rounds

        def by_sector(rows: np.ndarray, errors: np.ndarray | float) -> Sampled:
            return Sampled(rows[members].mean(axis=0), np.tensordot(shares, rows[members], axes=1) + errors)

        ideal: Sampled | None = Sampled.exact(np.equal.outer(sectors, np.arange(len(self.symmetry.labels))))
        if not symmetric:
            perfect = ideal_populations(stored_probes(self.planned), self.symmetry)
            ideal = None if perfect is None else by_sector(perfect, 0.0)
        statistics = SectorStatistics(self.symmetry, by_sector(found.value, errors))
        return ProbeStatistics(sectors, statistics, statistics, ideal)

    def breaking(self) -> MeasuredBreaking | None:
        probes = measurable_probes(self.symmetry)
        if "breaking-0" not in self.rows or not (
            self.exact or all(isinstance(own, ChargeProbe) for own in probes)
        ):
            return None
        steps, drifts = np.zeros((2, max(self.rows["breaking-0 steps"]) + 1)), {}
        for number, probe in enumerate(probes):
            role = f"breaking-{number}"
            if isinstance(probe, SectorProbe):
                steps += probe.share * self._finite_breaking(role, probe)
                continue
            own, change = self._charge_breaking(role, probe)
            steps += probe.share * own
            # The change in T is one in the number of excitations only if all qubits weigh the same.
            if probe.weights is not None and len(set(probe.weights) - {0}) == 1:
                drifts[np.cos(probe.axes[:, 0]).sum()] = (
                    change.mean(axis=1) * probe.variance / probe.weights.sum()
                )
        drift = _within(*drifts[max(drifts)]) if drifts else None
        return MeasuredBreaking(
            _within(*steps.mean(axis=1)).clip(0, None), _within(*steps).clip(0, None), drift
        )

    def _charge_breaking(self, role: str, probe: ChargeProbe) -> np.ndarray:
        """(2, 2, steps): B and the mean change over Var t, each as its value and the size of its error."""
        step_of = np.array(self.rows[f"{role} steps"])
        found = np.zeros((step_of.max() + 1, 2, 2))
        for task, positions in progress(self._noisy(role), "Predicting the breaking", len(self.rows[role])):
            for rows in _sharing_weights(task):
                value, error = task.breaking(rows[0], probe, _BREAKING)
                found[step_of[positions[rows]]] = value, abs(error) + SMALL_ANGLE_ERROR * abs(value)
        return found.T

    def _finite_breaking(self, role: str, probe: SectorProbe) -> np.ndarray:
        """(2, steps): B from the chance of leaving a sector, and the reach of the probes' draw."""
        found, sectors = self._probe_populations(role, probe.group), self.rows[f"{role} sectors"]
        assert found is not None
        by_round = found.value.reshape(len(sectors), -1, len(probe.group.labels))
        left = 1 - by_round[np.arange(len(sectors)), :, sectors]
        order = np.argsort(np.reshape(self.rows[f"{role} steps"], left.shape), axis=1)
        values = np.take_along_axis(left, order, axis=1) / probe.chance
        reach = stdtrit(len(values) - 1, 0.975) * values.std(axis=0, ddof=1) / np.sqrt(len(values))
        return np.stack([values.mean(axis=0), reach])


def _sharing_weights(noisy: NoisyTask) -> list[np.ndarray]:
    """The rows of a task, gathered by their weights."""
    firsts, kinds = distinct_rows(noisy.task.values)
    return [np.flatnonzero(kinds == kind) for kind in range(len(firsts))]


def _distribution(rows: np.ndarray) -> np.ndarray:
    """Truncation can leave an empty sector a little below 0."""
    return rows.clip(0) / rows.clip(0).sum(axis=-1, keepdims=True)


def _within(value: np.ndarray, reach: np.ndarray) -> Estimate:
    return Estimate.normal(value, reach / Z_95)
