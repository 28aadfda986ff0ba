"""Out-of-time-order correlators from echoes: what to measure, and the estimate from its shots."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector
from scipy.special import stdtrit

from qiskit_symorg.circuits.segment import Segment
from qiskit_symorg.core.estimate import Estimate
from qiskit_symorg.core.plan import Plan, Shots, Task, unpack_bits
from qiskit_symorg.core.seeds import stream
from qiskit_symorg.echo.circuit import echo_circuit
from qiskit_symorg.estimation.bootstrap import batch_means
from qiskit_symorg.estimation.readout import RAW_Z, Readout, calibration_task

LEAST_REFERENCE = 0.1
"""A reference echo below this, or within four standard errors of 0, leaves F undetermined."""

_CALIBRATION_SHOTS = 200, 8000
_BATCHES = 64
_FEWEST_STATES = 4
_CALIBRATION_BATCHES = 16

# Shares of the allowance for decoherence: the division's usual error, and what extrapolating leaves.
_USUAL_BIAS = 0.35
_REMAINING_BIAS = 0.25


@dataclass(frozen=True)
class EchoDesign:
    """Each step runs `states` basis states, with and without the butterfly, in `shots` shots altogether.

    With `extrapolate`, a quarter of them go to the same echoes folded to three times their length.
    """

    butterfly: str
    shots: int
    states: int
    initial: str | None
    extrapolate: bool = False

    @property
    def row_shots(self) -> dict[bool, int]:
        """The shots of each circuit, by whether it is folded."""
        whole = self.shots // (2 * self.states)
        return {False: whole - whole // 4, True: whole // 4} if self.extrapolate else {False: whole}

    @property
    def sampled_share(self) -> float:
        """The part of the ensemble that one step visits."""
        return 1.0 if self.initial else self.states / 2 ** len(self.butterfly)


class EchoEstimates(NamedTuple):
    """NaN marks what was not determined.

    Attributes:
        otoc: (steps, qubits): F.
        reference: (steps, qubits): the echo without the butterfly, which is 1 on a perfect device.
        spread: (steps,): 1 − F, averaged over the qubits that the butterfly does not act on.
    """

    otoc: Estimate
    reference: Estimate
    spread: Estimate


class _Ratio(NamedTuple):
    """One step's F, with the qubits along the last axis.

    Attributes:
        samples: (states, batches, qubits): each batch's departure from `value`, to first order.
        calibrations: (parts, qubits): the same for each part of the readout calibration.
        quantile: How many standard errors the interval reaches.
        unseen: Room for outcomes too rare to be seen: four such shots, each of which moves Z by 2.
        bias: Room for the error of the division.
    """

    value: np.ndarray
    samples: np.ndarray
    calibrations: np.ndarray
    quantile: np.ndarray
    unseen: np.ndarray
    bias: np.ndarray

    def estimate(self, share: float) -> Estimate:
        stderr = _stderr(self.samples, self.calibrations, share)
        reach = np.hypot(self.quantile * stderr, self.unseen) + self.bias
        return Estimate(self.value, stderr, self.value - reach, self.value + reach)


def echo_plan(segments: Sequence[Segment], design: EchoDesign, seed: int) -> Plan:
    """A task for each ansatz and fold, whose rows go by step, by state, then with and without W."""
    num_qubits = len(design.butterfly)
    preparations: dict[int, QuantumCircuit] = {}
    tasks = []
    # The first task decides the layout, so the longest ansatz leads.
    for segment in sorted(segments, key=lambda segment: -len(segment.ansatz)):
        width = segment.ansatz.num_qubits
        bits = np.concatenate([_basis_states(design, stream(seed, "echo", step)) for step in segment.steps])
        kicks = np.tile([np.pi, 0], len(bits))
        circuit = echo_circuit(segment, design.butterfly)
        tasks += [
            segment.task(
                _task_name(segment, folded),
                shots,
                circuit=circuit,
                values=np.column_stack([np.repeat(segment.weights, 2 * design.states, axis=0), kicks]),
                preparation=preparations.setdefault(width, _preparation(num_qubits, width)),
                preparation_values=np.pi * np.repeat(bits, 2, axis=0),
                measured=tuple(range(num_qubits)),
                twirl=True,
                twirl_readout=True,
                marginals=True,
                folded=folded,
            )
            for folded, shots in design.row_shots.items()
        ]
    return Plan((*tasks, calibration_task(num_qubits, _calibration_shots(tasks))))


def estimate_echo(
    segments: Sequence[Segment], design: EchoDesign, plan: Plan, results: Mapping[str, Shots], mitigate: bool
) -> EchoEstimates:
    """The estimates from the shots that are there. `mitigate` corrects the readout and extrapolates."""
    num_qubits, steps = len(design.butterfly), sum(len(segment.steps) for segment in segments)
    readout = Readout.from_results(results) if mitigate else None
    tasks = {task.name: task for task in plan.tasks}
    fields = [np.full((4, steps, *shape), np.nan) for shape in ((num_qubits,), (num_qubits,), ())]
    for segment in segments:
        flips = np.asarray(tasks[_task_name(segment, folded=False)].preparation_values)
        signs = np.cos(flips[::2]).reshape(-1, design.states, num_qubits)
        folds = [results[_task_name(segment, fold)] for fold in design.row_shots if mitigate or not fold]
        for position, step in enumerate(segment.steps):
            rows = 2 * design.states * position + np.arange(2 * design.states).reshape(-1, 2).T
            # The states come in random order, so those of the jobs that finished are a fair sample.
            present = folds[0].counts[rows, 0].min(axis=0) >= 2
            if present.sum() < min(design.states, _FEWEST_STATES):
                continue
            achieved = replace(design, states=int(present.sum()))
            found = _estimate_step(folds, rows[:, present], signs[position, present], achieved, readout)
            for field, estimate in zip(fields, found, strict=True):
                field[:, step] = list(vars(estimate).values())
    return EchoEstimates(*(Estimate(*field) for field in fields))


def _calibration_shots(tasks: Sequence[Task]) -> int:
    """A multiple of the echoes' shots, to share their jobs, if that is cheap."""
    fewest, most = _CALIBRATION_SHOTS
    affordable, row_shots = max(fewest, sum(task.executions for task in tasks) // 4), tasks[0].shots
    return min(affordable, row_shots * max(1, min(most, affordable) // row_shots))


def _task_name(segment: Segment, folded: bool) -> str:
    return f"{'folded' if folded else 'echo'}-{segment.steps[0]}"


def _preparation(num_qubits: int, width: int) -> QuantumCircuit:
    circuit = QuantumCircuit(width, name="basis_state")
    for qubit, angle in enumerate(ParameterVector("flip", num_qubits)):
        circuit.rx(angle, qubit)
    return circuit


def _basis_states(design: EchoDesign, rng: np.random.Generator) -> np.ndarray:
    """(states, qubits) bits: the one that was asked for, or distinct random ones."""
    num_qubits = len(design.butterfly)
    if design.initial:
        return np.array([list(design.initial[::-1])], int)
    if num_qubits > 62:
        return rng.integers(2, size=(design.states, num_qubits))
    return rng.choice(2**num_qubits, design.states, replace=False)[:, None] >> np.arange(num_qubits) & 1


def _estimate_step(
    folds: Sequence[Shots], rows: np.ndarray, signs: np.ndarray, design: EchoDesign, readout: Readout | None
) -> EchoEstimates:
    """From the rows (with and without W, states) of the plain and the folded task, and Z of each state."""
    share = design.sampled_share
    folds = [shots for shots in folds if shots.counts[rows, 0].min() >= 2]
    batches = min(_BATCHES // design.states + 2, *(shots.counts[rows, 0].min() for shots in folds))
    batches = -(-batches // folds[0].tiles) * folds[0].tiles
    (ratio, reference), *folded = (_divided(shots, rows, batches, signs, share, readout) for shots in folds)
    if folded:
        ratio = _extrapolated(ratio, folded[0][0], share)
    outside = np.array(list(design.butterfly[::-1])) == "I"
    spread = Estimate.exact(np.nan)
    if outside.any():
        mean = _Ratio(*(part[..., outside].mean(axis=-1) for part in ratio))
        spread = mean._replace(value=1 - mean.value).estimate(share)
    return EchoEstimates(ratio.estimate(share).clip(-1, 1), reference, spread)


def _stderr(samples: np.ndarray, calibrations: np.ndarray, share: float) -> np.ndarray:
    """Two-stage sampling: the scatter between states counts only as far as some were left out."""
    states, batches = samples.shape[:2]
    variance = share * samples.var(axis=1, ddof=1).mean(axis=0) / (states * batches)
    if share < 1:
        variance += (1 - share) * samples.mean(axis=1).var(axis=0, ddof=1) / states
    return np.sqrt(variance + calibrations.var(axis=0, ddof=1) / len(calibrations))


def _divided(
    shots: Shots, rows: np.ndarray, batches: int, signs: np.ndarray, share: float, readout: Readout | None
) -> tuple[_Ratio, Estimate]:
    """The echo over its reference, and that reference."""
    # Neighbouring shots share a twirl. Kept in one batch, they show the scatter between twirls too.
    bits = (unpack_bits(shots.row(row), shots.num_bits) for row in rows.ravel())
    ones = np.reshape([batch_means(own, batches) for own in bits], (*rows.shape, batches, -1))

    def echoes(z_values: np.ndarray) -> np.ndarray:
        return signs[:, None] * (z_values[..., 0] * (1 - ones) + z_values[..., 1] * ones)

    def by_batch(z_values: list[np.ndarray]) -> np.ndarray:
        """From (…, qubits, 2) for each tile to (…, batches, qubits, 2)."""
        return np.stack(z_values, axis=-3).repeat(batches // len(z_values), axis=-3)

    kicked, plain = echoes(
        RAW_Z if readout is None else by_batch([own.z_values() for own in readout.by_tile])
    )
    recalibrated = np.zeros((2, 2, shots.num_bits))
    if readout is not None:
        count = min(_CALIBRATION_BATCHES, readout.most_batches // shots.tiles)
        parts = by_batch([own.batch_z_values(count) for own in readout.by_tile])
        recalibrated = np.stack([echoes(part).mean(axis=(1, 2)) for part in parts], axis=1)
    quantile = stdtrit(len(signs) * (batches - 1) if share == 1 else len(signs) - 1, 0.975)
    reference = Estimate.normal(plain.mean(axis=(0, 1)), _stderr(plain, recalibrated[1], share), quantile)
    usable = reference.value > np.maximum(LEAST_REFERENCE, max(4, 1.5 * quantile) * reference.stderr)
    if readout is not None:
        usable &= ~readout.blind
    divisor = np.where(usable, reference.value, np.nan)
    otoc = kicked.mean(axis=(0, 1)) / divisor
    ratio = _Ratio(
        value=otoc,
        samples=(kicked - otoc * plain) / divisor,
        calibrations=(recalibrated[0] - otoc * recalibrated[1]) / divisor,
        # Fieller's factor allows for noise in the divisor.
        quantile=quantile / (1 - (quantile * reference.stderr / divisor) ** 2),
        unseen=8 / shots.counts[rows[0], 0].sum() / divisor,
        bias=_decoherence_allowance(otoc, divisor),
    )
    return ratio, reference


def _extrapolated(once: _Ratio, thrice: _Ratio, share: float) -> _Ratio:
    """Follow the line through F at three times the noise and at one, towards no noise.

    The step brings shot noise of its own, so it is taken only as far as the expected bias outweighs that.
    """
    value, samples, calibrations = ((near - far) / 2 for near, far in zip(once[:3], thrice[:3], strict=True))
    noise = np.hypot(_stderr(samples, calibrations, share), thrice.unseen / 2)
    expected = _USUAL_BIAS * once.bias
    taken = expected**2 / (expected**2 + noise**2)
    moved = _Ratio(
        value=once.value + taken * value,
        samples=once.samples + taken * samples,
        calibrations=once.calibrations + taken * calibrations,
        quantile=once.quantile + taken * (thrice.quantile - once.quantile),
        unseen=once.unseen + taken * (once.unseen + thrice.unseen) / 2,
        bias=once.bias * (1 - taken * (1 - _REMAINING_BIAS)),
    )
    return _Ratio(*(np.where(np.isnan(taken), *pair) for pair in zip(once, moved, strict=True)))


def _decoherence_allowance(otoc: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """Room for the error of the division, since W changes how the echo decays, least where F is ±1.

    The factors are empirical; benchmarks/echo.py measures the coverage that they give.
    """
    return -np.log(np.minimum(reference, 1)) * (0.05 + 0.3 * np.sqrt(1 - np.minimum(otoc**2, 1)))
