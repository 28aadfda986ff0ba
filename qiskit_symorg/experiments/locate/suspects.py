"""What the calibration predicts, which places are worse than that, and a layout without them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np
from qiskit import QuantumCircuit
from qiskit.providers import BackendV2
from scipy.stats import t as student

from qiskit_symorg.backends.calibration.record import Calibration
from qiskit_symorg.backends.chip import Chip
from qiskit_symorg.backends.load import compilation_target, qubit_limit
from qiskit_symorg.backends.noisy import Twin
from qiskit_symorg.compiling.compiled import CompiledPlan
from qiskit_symorg.compiling.execution import Execution
from qiskit_symorg.compiling.layout import choose_layout
from qiskit_symorg.compiling.routing import interactions, route_from
from qiskit_symorg.core.errors import InputError
from qiskit_symorg.core.estimate import Estimate
from qiskit_symorg.core.plan import Plan
from qiskit_symorg.experiments.locate.layers import ROUNDS, Place
from qiskit_symorg.experiments.locate.shares import shares
from qiskit_symorg.experiments.locate.survey import Survey
from qiskit_symorg.simulation.shots.simulate import simulate
from qiskit_symorg.symmetries.breaking_probes import ChargeProbe

TOLERANCE = 1.5
"""A place is marked only beyond this multiple of what is expected, since no two are quite alike."""
_FALSE_ALARMS = 0.05
"""The chance that anything is marked where all places are right at the tolerance."""
_TWIN_SHOTS = 8
"""Times the run's own. The prediction then widens the test by a tenth or less."""
_READOUT_WEIGHT = 0.1
"""`breaking` is corrected for readout, so a better layout need only keep off qubits that read very badly."""
_NOMINAL_ERROR = 0.01
"""Of every coupler where no calibration tells them apart."""


def predicted_shares(
    survey: Survey,
    probes: Sequence[ChargeProbe],
    plan: Plan,
    compiled: CompiledPlan,
    backend: BackendV2,
    execution: Execution,
) -> Estimate | None:
    """The same measurement on the twin of the backend's calibration, if it has one."""
    chip = Chip.from_target(compilation_target(backend))
    if chip is None or not any(chip.couplers.values()):
        return None
    twin = Twin(Calibration.from_backend(backend)).without("readout")
    # Past the default shots, the prediction is already far finer than the tolerance.
    factor = _TWIN_SHOTS if plan.tasks[-1].shots < 20_000 else 1
    longer = Plan(tuple(replace(task, shots=factor * task.shots) for task in plan.tasks))
    return shares(
        survey, probes, longer, simulate(longer, compiled, twin, replace(execution, simulator="auto"), 0)
    )


def excesses(survey: Survey, measured: Estimate, predicted: Estimate | None) -> dict[Place, float]:
    """The places that are significantly worse than expected, worst first, and the breaking they add by that.

    Expected is the prediction, raised by as much as the median coupler, or qubit, exceeds its own. With no
    calibration, it is the median for as many gates. The one-sided t-tests share `_FALSE_ALARMS` (Bonferroni).
    """
    gates = [count for layer in survey.gates for count in layer]
    pulses = np.array(survey.loads["ansatz"])[:, 0]
    reference = predicted or Estimate.exact(np.r_[gates, np.maximum(pulses, np.median(pulses)).clip(1)])
    expected, doubt = reference.value.clip(0), reference.stderr.copy()
    is_coupler = np.arange(len(expected)) < len(gates)
    for kind in (is_coupler, ~is_coupler):
        if (kind := kind & np.isfinite(measured.value)).any() and (usual := _median(expected[kind])):
            scale = max(_median(measured.value[kind]) / usual, float(predicted is not None))
            # The standard error of a median is √(π/2n) of that of one value.
            unsure = _median(measured.stderr[kind]) * np.sqrt(np.pi / 2 / kind.sum()) / usual
            doubt[kind] = np.hypot(scale * doubt[kind], unsure * expected[kind])
            expected[kind] *= scale
    margin = student.isf(_FALSE_ALARMS / len(expected), ROUNDS - 1) * np.hypot(
        measured.stderr, TOLERANCE * doubt
    )
    excess, marked = measured.value - expected, measured.value > TOLERANCE * expected + margin + 1e-12
    return {survey.places[at]: float(excess[at]) for at in np.argsort(-excess) if marked[at]}


def _median(values: np.ndarray) -> float:
    """The lower of two middle values, since a fault only ever raises one."""
    return float(np.quantile(values, 0.5, method="lower"))


def chip_record(backend: BackendV2) -> dict[str, Any]:
    """The wiring and the errors of the backend's chip, as JSON can hold them."""
    target = compilation_target(backend)
    record: dict[str, Any] = {"size": qubit_limit(backend), "wiring": None}
    if (chip := Chip.from_target(target)) is not None:
        record["wiring"] = sorted({tuple(sorted(at)) for at in target.qargs if at and len(at) == 2})
        record["qubits"] = [[qubit, error, chip.pulse[qubit]] for qubit, error in chip.readout.items()]
        record["couplers"] = [[*pair, error] for pair, error in chip.couplers.items()]
    return record


def better_layout(
    ansatz: QuantumCircuit,
    survey: Survey,
    record: Mapping[str, Any],
    excess: Mapping[Place, float],
    total: float,
) -> list[int] | None:
    """A start that avoids all the marked places, or else the worst one, if that promises less breaking.

    The calibrated errors of the two layouts' gates are taken to be in the ratio of their breaking, less the
    `excess`. `total` is the breaking measured on the present layout.
    """
    chip, wires = _chip(record, survey, excess), range(ansatz.num_qubits)
    present = _error(route_from(ansatz, survey.start, chip, chip.num_qubits).circuit, chip)
    for avoided in dict.fromkeys([tuple(excess), tuple(excess)[:1]]) if excess else ():
        qubits = [qubit for qubit in chip.readout if (qubit,) not in avoided]
        rest = replace(
            chip,
            readout={qubit: _READOUT_WEIGHT * chip.readout[qubit] for qubit in qubits},
            couplers={at: e for at, e in chip.couplers.items() if at not in avoided and {*at} <= {*qubits}},
        )
        with suppress(InputError):  # The rest of the chip may have no room.
            start = list(choose_layout(ansatz, wires, [], [], rest, confined=False).start)
            # A run is routed on the whole chip, and so can come back to a marked place.
            routed = route_from(ansatz, start, chip, chip.num_qubits).circuit
            used = {tuple(sorted(at)) for _, at in interactions(routed)}
            used |= {(qubit,) for at in (start, *used) for qubit in at}
            sound = max(total - sum(excess.values()), 0) * (_error(routed, chip) / present if present else 1)
            if used.isdisjoint(avoided) and sound + sum(excess.get(at, 0) for at in used) < total:
                return start
    return None


def _chip(record: Mapping[str, Any], survey: Survey, excess: Mapping[Place, float]) -> Chip:
    """Where all qubits are coupled, those in use and a spare for each marked place will do."""
    if record["wiring"] is None:
        size = int(min(max(survey.qubits) + 1 + len(excess), record["size"] or np.inf))
        flawless, measured = dict.fromkeys(range(size), 0.0), set(survey.places)
        # A coupler that was measured and found sound is a better bet than one that was not measured.
        errors = {
            pair: _NOMINAL_ERROR * (0.99 if pair in measured else 1) for pair in combinations(range(size), 2)
        }
        return Chip(flawless, flawless, errors, size)
    readout, pulse = ({own[0]: own[column] for own in record["qubits"]} for column in (1, 2))
    couplers = {(a, b): error for a, b, error in record["couplers"]}
    if not any(couplers.values()):
        couplers = dict.fromkeys(couplers, _NOMINAL_ERROR)
    return Chip(readout, pulse, couplers, max(readout) + 1)


def _error(circuit: QuantumCircuit, chip: Chip) -> float:
    """Roughly the errors in a routed circuit: a gate is two native ones, and a swap three, with pulses."""
    return sum(
        (3 if name == "swap" else 2)
        * (chip.couplers[min(at), max(at)] + 2 * sum(map(chip.pulse.__getitem__, at)))
        for name, at in interactions(circuit)
    )
