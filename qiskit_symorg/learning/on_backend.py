"""Training on a backend: each update is one round, a Plan of shifted circuits."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from qiskit.providers import BackendV2

from qiskit_symorg.compiling.execution import Execution
from qiskit_symorg.core.errors import require_memory
from qiskit_symorg.core.plan import PAULI_AXES, Plan, Shots
from qiskit_symorg.core.seeds import stream
from qiskit_symorg.estimation.readout import Readout, calibration_tasks
from qiskit_symorg.jobs.cost import Cost
from qiskit_symorg.jobs.device import device_of
from qiskit_symorg.learning.losses import Derivatives
from qiskit_symorg.learning.measurement import Measurement
from qiskit_symorg.learning.model import CHUNK_ENTRIES
from qiskit_symorg.learning.setup import Setup
from qiskit_symorg.learning.shift_rules import Stencil

_MIN_CALIBRATION_SHOTS = 1000


class Rounds:
    """What each update of a setup runs, and what its shots say. Rows go by input, point and then shift."""

    def __init__(self, setup: Setup) -> None:
        model, shots = setup.model, setup.shots
        assert shots is not None
        self._setup, self._shots = setup, shots
        self._circuit = model.lowered.circuit()
        self._measurement = Measurement(model.observable)
        self._calibration = calibration_tasks(model.num_qubits, max(shots, _MIN_CALIBRATION_SHOTS))
        order = setup.order(0, setup.hessians)
        shifts = (1 + sum(len(rule[0]) for rule in model.shift_rules)) ** order // max(order, 1)
        settings = 1 if self._measurement.bases is None else len(self._measurement.bases)
        require_memory(
            setup.batch_size * shifts * (32 * len(model.shift_rules) + 16 * settings * shots),
            f"One update of about {setup.batch_size * shifts * settings:,} circuits",
            "Use a smaller batch, fewer shots, gradient=SPSA() or hessians=False.",
        )
        self._stencils = {degree: Stencil.of(model.shift_rules, degree) for degree in {0, order}}
        # A round reuses the compiled circuit of an earlier task of the same name, so names go by input.
        self._segments = model.grid(setup.first_weights()[None], setup.inputs)

    def _stencil(self, update: int) -> Stencil:
        return self._stencils[self._setup.order(update, self._setup.hessians)]

    def _names(self, batch: np.ndarray) -> list[str]:
        return [f"input {sample}" for sample in batch] if len(self._segments) > 1 else ["model"]

    def plan(self, update: int, weights: np.ndarray) -> Plan:
        setup, batch = self._setup, self._setup.batch(update)
        angles = setup.model.angles(setup.points(update, weights))
        rows = (angles[:, None] + self._stencil(update).offsets.toarray()).reshape(-1, angles.shape[1])
        if len(self._segments) > 1:
            parts = [(self._segments[sample], np.zeros(1, int)) for sample in batch]
        else:
            parts = [(self._segments[0], batch)]
        tasks = []
        for name, (segment, samples) in zip(self._names(batch), parts, strict=True):
            values = np.tile(rows, (len(samples), 1))
            inputs = None if segment.inputs is None else segment.inputs[samples].repeat(len(rows), axis=0)
            task = segment.task(name, self._shots, circuit=self._circuit, values=values)
            task = replace(task, preparation_values=inputs)
            if (bases := self._measurement.bases) is not None:
                task = replace(task, axes=PAULI_AXES, bases=np.tile(bases, (len(values), 1, 1)))
            tasks.append(task)
        return Plan((*tasks, *self._calibration))

    def terms(
        self, update: int, weights: np.ndarray, shots: dict[str, Shots], resamples: int = 0
    ) -> Derivatives:
        """`Setup.combine` from a round's shots. Each term has a first axis: as measured, then resampled."""
        names = self._names(self._setup.batch(update))
        readout = Readout.from_results(shots)
        assert readout is not None
        readings = self._measurement.read([shots[name] for name in names], readout)
        parts = [self._from_means(update, weights, readings.means[None])]
        if resamples:
            rng = stream(self._setup.seed, "resamples", update)
            size = max(1, CHUNK_ENTRIES // len(readings.means))
            for start in range(0, resamples, size):
                means = readings.resampled(min(size, resamples - start), rng)
                parts.append(self._from_means(update, weights, means))
        return [np.concatenate(term) for term in zip(*parts, strict=True)]

    def _from_means(self, update: int, weights: np.ndarray, means: np.ndarray) -> Derivatives:
        setup, stencil = self._setup, self._stencil(update)
        points, targets = setup.points(update, weights), setup.targets[setup.batch(update)]
        grid = means.reshape(len(means), len(targets), len(points), len(stencil)).transpose(2, 3, 0, 1)
        outputs = (
            setup.model.by_weights(point, stencil.derivatives(values))
            for point, values in zip(points, grid, strict=True)
        )
        return setup.combine(update, [setup.loss.mean(output, targets) for output in outputs])

    def cost(self, backend: BackendV2, execution: Execution) -> Cost:
        """Of all rounds. Those with batches of one size cost alike."""
        setup = self._setup
        full, remainder = divmod(len(setup.targets), setup.batch_size)
        repeats = {0: full * setup.epochs, setup.updates: 1} | ({full: setup.epochs} if remainder else {})
        plans = {update: self.plan(update, setup.first_weights()) for update in repeats}
        parts = [(device_of(backend).cost(plan, execution), repeats[at]) for at, plan in plans.items()]
        return Cost.total(parts).against(execution.max_seconds)
