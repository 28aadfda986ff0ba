"""What each coupler and qubit adds to `breaking`, from the shots of the layers.

Rare errors add up: B = Σ_errors chance × Δt² / (2 Var t). A layer moves the bits x of a pair to y with chance
P[x, y], and ln P holds the rates of that, free of errors that undo one another. So the layer adds
Σ_xy (ln P)[x, y] Δt²[x, y] / (8 Var t). A qubit's two layers give what one pulse and one second add. A
coupler's share is the rest of its layer, after its qubits' pulses and seconds, scaled to the ansatz's gates.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np
from scipy.stats import t as student

from qiskit_symorg.core.estimate import Estimate
from qiskit_symorg.core.plan import Plan, Shots, Task, unpack_bits
from qiskit_symorg.estimation.readout import Readout
from qiskit_symorg.experiments.locate.layers import ROUNDS, Place, prepared_bits
from qiskit_symorg.experiments.locate.survey import Survey
from qiskit_symorg.symmetries.breaking_probes import ChargeProbe

_TERMS, _LEAST_LEFT = 16, 0.2
"""The series of ln P stays finite for a dead coupler. It errs by under 0.4% while a fifth is left."""


def shares(
    survey: Survey, probes: Sequence[ChargeProbe], plan: Plan, results: Mapping[str, Shots]
) -> Estimate:
    """For each of `survey.places`, with the errors of a jackknife over the rounds.

    It is NaN where a qubit cannot be read, and has no upper end where a layer left too little of the state.
    """
    readout, tasks = Readout.from_results(results), {task.name: task for task in plan.tasks}
    assert readout is not None
    loads = {name: np.array(load) for name, load in survey.loads.items()}
    wires = [(wire,) for wire in range(len(survey.qubits))]
    total, erased = np.zeros((1 + ROUNDS, len(survey.places))), set[Place]()

    def added(name: str, probe: ChargeProbe, places: Sequence[Place]) -> np.ndarray:
        chances = _transitions(tasks[name], results[name], readout.misreads[0], np.array(places))
        left = np.linalg.eigvals(chances[0]).real.min(axis=-1)
        erased.update(tuple(place) for place, own in zip(places, left, strict=True) if own < _LEAST_LEFT)
        sizes = [_squared_changes(probe, [survey.roles[wire] for wire in place]) for place in places]
        return (_logarithm(chances) * sizes).sum(axis=-1).mean(axis=-1) / (2 * probe.variance)

    for number, probe in enumerate(probes):
        alone = [name for kind in ("pulses", "waits") if (name := f"{kind}-{number}") in tasks]
        exposure = np.stack([loads[name][:, :2] for name in alone], axis=1)
        found = np.stack([added(name, probe, wires) for name in alone], axis=-1)
        rates = np.einsum("qkl,rql->rqk", np.linalg.pinv(exposure), found)
        parts = []
        for depth, (layer, gates) in enumerate(zip(survey.layers, survey.gates, strict=True)):
            load, ends = loads[name := f"couplers-{number}-{depth}"], np.array(layer)
            rest = added(name, probe, layer) - (rates * load[:, :2]).sum(axis=-1)[:, ends].sum(axis=-1)
            parts.append(rest * gates / np.maximum(load[ends[:, 0], 2], 1))
        total += probe.share * np.hstack([*parts, (rates * loads["ansatz"][:, :2]).sum(axis=-1)])

    places = [tuple(pair) for layer in survey.layers for pair in layer] + wires
    total[:, [readout.blind[list(place)].any() for place in places]] = np.nan
    stderr = np.sqrt((ROUNDS - 1) * total[1:].var(axis=0))
    own = Estimate.normal(total[0], stderr, student.ppf(0.975, ROUNDS - 1))
    return Estimate(own.value, stderr, own.low, np.where([at in erased for at in places], np.inf, own.high))


def _transitions(task: Task, shots: Shots, misreads: np.ndarray, places: np.ndarray) -> np.ndarray:
    """(1 + rounds, places, x, y): P with readout undone, from all rounds and then without each in turn.

    Twirled readout turns y into y ⊕ e with a chance r[e] that does not depend on y.
    """
    size = 2 ** places.shape[1]

    def state(bits: np.ndarray) -> np.ndarray:
        return sum(bits[:, wires] << bit for bit, wires in enumerate(places.T))  # type: ignore[return-value]

    def chances(cells: np.ndarray, rows: int) -> np.ndarray:
        offsets = np.arange(ROUNDS * len(places)).reshape(ROUNDS, 1, -1) * rows * size
        flat = (cells.reshape(ROUNDS, -1, len(places)) + offsets).ravel()
        counts = np.bincount(flat, minlength=offsets.size * rows * size).reshape(ROUNDS, -1, rows, size)
        kept = np.concatenate([counts.sum(axis=0)[None], counts.sum(axis=0) - counts])
        return kept / kept.sum(axis=-1, keepdims=True)

    before = state(prepared_bits(task)).repeat(task.shots, axis=0)
    read = chances(before * size + state(unpack_bits(shots.packed, shots.num_bits)), size)
    flips = chances(state(misreads), 1)[:, :, 0]
    return read @ np.linalg.pinv(flips[..., np.arange(size)[:, None] ^ np.arange(size)], hermitian=True)


def _logarithm(chances: np.ndarray) -> np.ndarray:
    """ln P = −Σ_k (1 − P)ᵏ / k."""
    power = change = np.eye(chances.shape[-1]) - chances
    total = -change
    for order in range(2, _TERMS + 1):
        power = power @ change
        total = total - power / order
    return total


def _squared_changes(probe: ChargeProbe, qubits: list[int]) -> np.ndarray:
    """(x, y): Δt² as these qubits go from x to y, averaged over the bits of all others."""
    if len(set(qubits)) < len(qubits):
        qubits = [qubits[0], (qubits[0] + 1) % len(probe.axes)]
    states, parts = np.arange(2 ** len(qubits)), defaultdict[frozenset[int], np.ndarray](lambda: np.zeros(1))
    for string, coefficient in probe.terms.items():
        if bits := [states >> bit & 1 for bit, qubit in enumerate(qubits) if qubit in string]:
            others = string.difference(qubits)
            parts[others] = parts[others] + coefficient * (-1.0) ** sum(bits)
    return sum(((part[:, None] - part) ** 2 for part in parts.values()), np.zeros((len(states),) * 2))
