"""Out-of-time-order correlators from echoes: what to measure, and the estimate from its shots."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector
from scipy.special import stdtrit

from qiskit_symorg.circuits.echo import echo_circuit
from qiskit_symorg.circuits.segment import Segment
from qiskit_symorg.core.estimate import Estimate
from qiskit_symorg.core.plan import Plan, Shots, unpack_bits
from qiskit_symorg.core.seeds import stream
from qiskit_symorg.protocols.readout import RAW_Z, Readout, calibration_tasks

LEAST_REFERENCE = 0.1
"""A reference echo below this, or within four standard errors of 0, leaves F undetermined."""

_MOST_CALIBRATION_SHOTS = 4000
_BATCHES = 64
_FEWEST_STATES = 4
_CALIBRATION_BATCHES = 16


@dataclass(frozen=True)
class EchoDesign:
    """Each step runs `states` basis states, with and without the butterfly, in `shots` shots altogether."""

    butterfly: str
    shots: int
    states: int
    initial: str | None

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


def echo_plan(segments: Sequence[Segment], design: EchoDesign, seed: int) -> Plan:
    """One task for each ansatz, whose rows go by step, then by state, then with and without the butterfly."""
    num_qubits, row_shots = len(design.butterfly), design.shots // (2 * design.states)
    preparations: dict[int, QuantumCircuit] = {}
    tasks = []
    # The first task decides the layout, so the longest circuit leads.
    for segment in sorted(segments, key=lambda segment: -len(segment.ansatz)):
        width = segment.ansatz.num_qubits
        bits = np.concatenate([_basis_states(design, stream(seed, "echo", step)) for step in segment.steps])
        kicks = np.tile([np.pi, 0], len(bits))
        task = segment.task(
            _task_name(segment),
            row_shots,
            circuit=echo_circuit(segment, design.butterfly),
            values=np.column_stack([np.repeat(segment.weights, 2 * design.states, axis=0), kicks]),
            preparation=preparations.setdefault(width, _preparation(num_qubits, width)),
            preparation_values=np.pi * np.repeat(bits, 2, axis=0),
            measured=tuple(range(num_qubits)),
            twirl=True,
        )
        tasks.append(task)
    calibration = min(_MOST_CALIBRATION_SHOTS, sum(task.executions for task in tasks) // 8)
    return Plan((*tasks, *calibration_tasks(num_qubits, row_shots * max(1, calibration // row_shots))))


def estimate_echo(
    segments: Sequence[Segment], design: EchoDesign, plan: Plan, results: Mapping[str, Shots], mitigate: bool
) -> EchoEstimates:
    """The estimates from the shots that are there."""
    num_qubits, steps = len(design.butterfly), sum(len(segment.steps) for segment in segments)
    readout = Readout.from_results(results) if mitigate else None
    tasks = {task.name: task for task in plan.tasks}
    fields = [np.full((4, steps, *shape), np.nan) for shape in ((num_qubits,), (num_qubits,), ())]
    for segment in segments:
        task, shots = tasks[_task_name(segment)], results[_task_name(segment)]
        signs = np.cos(np.asarray(task.preparation_values)[::2]).reshape(-1, design.states, num_qubits)
        for position, step in enumerate(segment.steps):
            rows = 2 * design.states * position + np.arange(2 * design.states).reshape(-1, 2).T
            # The states come in random order, so those of the jobs that finished are a fair sample.
            present = shots.counts[rows, 0].min(axis=0) >= 2
            if present.sum() < min(design.states, _FEWEST_STATES):
                continue
            counts = shots.counts[rows[:, present], 0]
            batches = min(counts.min(), _BATCHES // design.states + 2)
            ones = np.array(
                [[_batch_means(shots, row, batches) for row in half] for half in rows[:, present]]
            )
            achieved = replace(design, states=int(present.sum()), shots=int(counts.sum()))
            found = _estimate_step(ones, signs[position, present], achieved, readout)
            for field, estimate in zip(fields, found, strict=True):
                field[:, step] = list(vars(estimate).values())
    return EchoEstimates(*(Estimate(*field) for field in fields))


def _task_name(segment: Segment) -> str:
    return f"echo-{segment.steps[0]}"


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


def _batch_means(shots: Shots, row: int, batches: int) -> np.ndarray:
    """Neighbouring shots share a twirl. Kept in one batch, they show the scatter between twirls too."""
    bits = unpack_bits(shots.row(row), shots.num_bits)
    starts = np.arange(batches + 1) * len(bits) // batches
    return np.add.reduceat(bits, starts[:-1], dtype=float) / np.diff(starts)[:, None]


def _estimate_step(
    ones: np.ndarray, signs: np.ndarray, design: EchoDesign, readout: Readout | None
) -> EchoEstimates:
    """From the frequencies of ones (with and without W, states, batches, qubits), and Z of each state."""

    def echoes(z_values: np.ndarray) -> np.ndarray:
        return signs[:, None] * (z_values[..., 0] * (1 - ones) + z_values[..., 1] * ones)

    kicked, plain = echoes(RAW_Z if readout is None else readout.z_values())
    recalibrated = np.zeros((2, 2, len(design.butterfly)))
    if readout is not None:
        parts = readout.batch_z_values(_CALIBRATION_BATCHES)
        recalibrated = np.stack([echoes(part).mean(axis=(1, 2)) for part in parts], axis=1)
    states, batches, _ = plain.shape
    share = design.sampled_share
    quantile = stdtrit(states * (batches - 1) if share == 1 else states - 1, 0.975)

    def stderr(samples: np.ndarray, calibrations: np.ndarray) -> np.ndarray:
        """Two-stage sampling: the scatter between states counts only as far as some were left out."""
        variance = share * samples.var(axis=1, ddof=1).mean(axis=0) / (states * batches)
        if share < 1:
            variance += (1 - share) * samples.mean(axis=1).var(axis=0, ddof=1) / states
        return np.sqrt(variance + calibrations.var(axis=0, ddof=1) / len(calibrations))

    reference = Estimate.normal(plain.mean(axis=(0, 1)), stderr(plain, recalibrated[1]), quantile)
    usable = reference.value > np.maximum(LEAST_REFERENCE, max(4, 1.5 * quantile) * reference.stderr)
    if readout is not None:
        usable &= ~readout.blind
    divisor = np.where(usable, reference.value, np.nan)
    otoc = kicked.mean(axis=(0, 1)) / divisor
    residuals = (kicked - otoc * plain) / divisor, (recalibrated[0] - otoc * recalibrated[1]) / divisor
    # Fieller's factor allows for noise in the divisor, and the last term for outcomes too rare to be seen.
    stretch = quantile / (1 - (quantile * reference.stderr / divisor) ** 2)
    unseen = 8 / (design.shots / 2) / divisor

    def interval(
        value: np.ndarray, error: np.ndarray, factor: np.ndarray, floor: np.ndarray, bias: np.ndarray
    ) -> Estimate:
        reach = np.hypot(factor * error, floor) + bias
        return Estimate(value, error, value - reach, value + reach)

    bias = _decoherence_allowance(otoc, divisor)
    outside = np.array(list(design.butterfly[::-1])) == "I"
    spread = Estimate.exact(np.nan)
    if outside.any():
        value, *averaged = (
            part[..., outside].mean(axis=-1) for part in (otoc, *residuals, stretch, unseen, bias)
        )
        spread = interval(1 - value, stderr(*averaged[:2]), *averaged[2:])
    return EchoEstimates(
        interval(otoc, stderr(*residuals), stretch, unseen, bias).clip(-1, 1), reference, spread
    )


def _decoherence_allowance(otoc: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """Room for the error of the division, since W changes how the echo decays, least where F is ±1.

    The factors are empirical; benchmarks/echo.py measures the coverage that they give.
    """
    return -np.log(np.minimum(reference, 1)) * (0.05 + 0.3 * np.sqrt(1 - np.minimum(otoc**2, 1)))
