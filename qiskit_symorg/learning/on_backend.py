"""Training on a backend: each update is one round, a Plan of shifted circuits."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from qiskit.providers import BackendV2

from qiskit_symorg.circuits.segment import Segment
from qiskit_symorg.circuits.template import holds_features
from qiskit_symorg.compiling.execution import Execution
from qiskit_symorg.core.errors import require_memory
from qiskit_symorg.core.plan import PAULI_AXES, Plan, Shots, Task
from qiskit_symorg.core.seeds import stream
from qiskit_symorg.estimation.readout import Readout, calibration_task
from qiskit_symorg.jobs.cost import Cost
from qiskit_symorg.jobs.device import device_of
from qiskit_symorg.learning.chain_rule import ChainRule
from qiskit_symorg.learning.descent import History
from qiskit_symorg.learning.exact import CHUNK_ENTRIES
from qiskit_symorg.learning.losses import Derivatives
from qiskit_symorg.learning.measurement import Measurement
from qiskit_symorg.learning.setup import Setup
from qiskit_symorg.learning.tangents import MEASURED_STEP, Tangents, step_sizes

_MIN_CALIBRATION_SHOTS = 1000
_VALIDATION = "validation "


@dataclass(frozen=True, eq=False)
class Round:
    """An update's shots, with the `Rounds.details` that were stored beside its plan."""

    update: int
    weights: np.ndarray
    details: Mapping[str, Any]
    shots: dict[str, Shots]

    @property
    def frame(self) -> np.ndarray:
        return np.array(self.details["tangents"])


class Rounds:
    """What each update of a setup runs, and what its shots say. Rows go by input, point and then shift."""

    def __init__(self, setup: Setup) -> None:
        model, shots = setup.model, setup.shots
        assert shots is not None
        self._setup, self._shots = setup, shots
        self._circuit = model.lowered.circuit()
        self._measurement = Measurement(model.observables)
        self._calibration = calibration_task(model.num_qubits, 2 * max(shots, _MIN_CALIBRATION_SHOTS))
        order = setup.order(0, setup.hessians)
        shifts = (1 + sum(len(rule[0]) for rule in model.chain.rules)) ** order // max(order, 1)
        rows = setup.batch_size * shifts * (1 + 2 * setup.tangents)
        settings = 1 if self._measurement.bases is None else len(self._measurement.bases)
        require_memory(
            rows * (32 * len(model.lowered.angles) + 16 * settings * shots),
            f"One update of about {rows * settings:,} circuits",
            "Use a smaller batch, fewer shots, gradient=SPSA() or, with hessians=False, tangents=1.",
        )
        self._chains = {tuple(model.chain.wanted.tolist()): model.chain}
        self._tangents = Tangents(setup, History.start(setup))
        self._inputs = {"": setup.inputs} | ({_VALIDATION: setup.validation[0]} if setup.validation else {})
        first = setup.first_weights()[None]
        self._segments = {prefix: model.grid(first, inputs) for prefix, inputs in self._inputs.items()}

    def details(self, frame: np.ndarray | None) -> dict[str, Any]:
        """What the shots of a round cannot be read without: the angles that are shifted, and any tangents."""
        shifted = {"shifted_angles": self._setup.model.chain.wanted.tolist()}
        return shifted if frame is None else shifted | {"tangents": frame.tolist()}

    def first_frame(self) -> np.ndarray | None:
        return self._tangents.first(self._setup.tangents) if self._setup.tangents else None

    def plan(self, update: int, weights: np.ndarray, frame: np.ndarray | None) -> Plan:
        setup, batch, chain = self._setup, self._setup.batch(update), self._setup.model.chain
        order, (points, _) = setup.order(update, setup.hessians), self._points(update, weights, frame)
        angles = np.concatenate([chain.angles(point, setup.inputs[batch], order) for point in points])
        tasks = list(self._tasks("", batch, angles))
        if setup.validation and setup.ends_epoch(update):
            inputs = setup.validation[0]
            tasks += self._tasks(_VALIDATION, np.arange(len(inputs)), chain.angles(weights, inputs))
        return Plan((*tasks, self._calibration))

    def terms(self, round: Round, resamples: int = 0) -> Derivatives:
        """`Setup.combine` from a round's shots. Each term has a first axis: as measured, then resampled.

        With tangents v, the loss and its gradient are followed by Hv, and by the part of that which is a
        finite difference.
        """
        parts = (self._from_means(round, means) for means in self._means(round, "", resamples))
        return [np.concatenate(term) for term in zip(*parts, strict=True)]

    def outputs(self, round: Round, resamples: int, validation: bool) -> np.ndarray:
        """(1 + resamples, samples, outputs): f on the validation set or, in the last round, on all inputs."""
        prefix = _VALIDATION * validation
        means = np.concatenate(list(self._means(round, prefix, resamples)))
        return self._derivatives(self._setup.model.chain, round.weights, self._inputs[prefix], [means])[0]

    def cost(self, backend: BackendV2, execution: Execution) -> Cost:
        """Of all rounds. Those with batches of one size cost alike, unless they also validate."""
        setup, last = self._setup, self._setup.updates_per_epoch - 1
        repeats = Counter({0: setup.epochs, setup.updates: 1})
        for position in range(1, last + 1):
            repeats[1 if position < last else last] += setup.epochs
        plans = {update: self.plan(update, setup.first_weights(), self.first_frame()) for update in repeats}
        parts = [(device_of(backend).cost(plan, execution), repeats[at]) for at, plan in plans.items()]
        return Cost.total(parts).against(execution.max_seconds)

    def _points(
        self, update: int, weights: np.ndarray, frame: np.ndarray | None
    ) -> tuple[np.ndarray, np.ndarray]:
        """The weights at which circuits run: with tangents θ, each θ + εv, each θ − εv. Then each ε."""
        if frame is None or update == self._setup.updates:
            return self._setup.points(update, weights), np.zeros(0)
        directions = self._tangents.directions(frame)
        steps = step_sizes(self._setup, update, weights, directions, MEASURED_STEP)
        return np.vstack([weights, weights + (steps * directions).T, weights - (steps * directions).T]), steps

    def _parts(self, prefix: str, samples: np.ndarray) -> Iterator[tuple[str, Segment, slice]]:
        """Each task's name, its circuits, and its place among the samples."""
        segments = self._segments[prefix]
        if holds_features(self._inputs[prefix]) or len(segments) == 1:
            yield f"{prefix}model", segments[0], slice(None)
            return
        # A round reuses the compiled circuit of an earlier task of the same name, so names go by input.
        for place, sample in enumerate(samples):
            yield f"{prefix}input {sample}", segments[sample], slice(place, place + 1)

    def _tasks(self, prefix: str, samples: np.ndarray, angles: np.ndarray) -> Iterator[Task]:
        """`angles` is (rows of each sample, samples or 1, angles)."""
        angles = np.broadcast_to(angles, (len(angles), len(samples), angles.shape[2]))
        for name, segment, place in self._parts(prefix, samples):
            values = angles[:, place].swapaxes(0, 1).reshape(-1, angles.shape[-1])
            inputs = segment.inputs
            if inputs is not None:
                inputs = inputs[samples[place] % len(inputs)].repeat(len(angles), axis=0)
            task = segment.task(name, self._shots, circuit=self._circuit, values=values)
            task = replace(task, preparation_values=inputs, twirl_readout=True)
            if (bases := self._measurement.bases) is not None:
                task = replace(task, axes=PAULI_AXES, bases=np.tile(bases, (len(values), 1, 1)))
            yield task

    def _means(self, round: Round, prefix: str, resamples: int) -> Iterator[np.ndarray]:
        """⟨O⟩ as measured, (1, rows, outputs), and then its resamples, some at a time."""
        samples = np.arange(len(self._inputs[prefix])) if prefix else self._setup.batch(round.update)
        readout = Readout.from_results(round.shots)
        assert readout is not None
        readings = self._measurement.read(
            [round.shots[name] for name, *_ in self._parts(prefix, samples)], readout
        )
        yield readings.means[None]
        if resamples:
            rng = stream(self._setup.seed, f"{prefix}resamples", round.update)
            size = max(1, CHUNK_ENTRIES // readings.means.size)
            for start in range(0, resamples, size):
                yield readings.resampled(min(size, resamples - start), rng)

    def _chain(self, round: Round) -> ChainRule:
        """Format version 1 did not say which angles it shifted: it was all of them."""
        model = self._setup.model
        shifted = tuple(round.details.get("shifted_angles", range(len(model.lowered.angles))))
        if shifted not in self._chains:
            self._chains[shifted] = model.chain_through(np.array(shifted, np.intp))
        return self._chains[shifted]

    def _from_means(self, round: Round, means: np.ndarray) -> Derivatives:
        setup, chain, batch = self._setup, self._chain(round), self._setup.batch(round.update)
        inputs, targets = setup.inputs[batch], setup.targets[batch]
        stencil = chain.stencil(setup.order(round.update, setup.hessians))
        points, steps = self._points(round.update, round.weights, round.frame if setup.tangents else None)
        grid = means.reshape(len(means), len(batch), len(points), len(stencil), -1).transpose(2, 3, 0, 1, 4)
        outputs = [
            self._derivatives(chain, point, inputs, stencil.derivatives(values))
            for point, values in zip(points, grid, strict=True)
        ]
        if not len(steps):
            return setup.combine(round.update, [setup.loss.mean(output, targets) for output in outputs])
        # Hv = ⟨∇fᵀ L″ ∇f v + L′ ∇²f v⟩. Only the second term needs a finite step, and it fades as f fits.
        values, jacobians = outputs[0]
        _, slopes, curvatures = setup.loss.terms(values, targets, 2)
        moved = curvatures @ (jacobians @ self._tangents.directions(round.frame))
        pulls = np.stack([np.einsum("rsk,rskp->rp", slopes, side) for _, side in outputs[1:]], axis=-1)
        difference = (pulls[..., : len(steps)] - pulls[..., len(steps) :]) / (2 * steps * len(batch))
        gauss_newton = np.einsum("rskp,rskv->rpv", jacobians, moved) / len(batch)
        return [*setup.loss.mean(outputs[0], targets), gauss_newton + difference, difference]

    def _derivatives(
        self, chain: ChainRule, weights: np.ndarray, inputs: np.ndarray, by_angles: Derivatives
    ) -> Derivatives:
        values, *rest = chain.by_weights(weights, inputs, by_angles)
        # Mitigation can put a probability at or below 0, where the shots only show that it is small.
        return [values.clip(1 / self._shots) if self._setup.loss.takes_logarithm else values, *rest]
