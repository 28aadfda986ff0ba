"""What the shots of a run's probes say."""

from collections.abc import Sequence

import numpy as np

from qiskit_symorg.circuits.segment import Segment
from qiskit_symorg.core.estimate import Z_95, Estimate
from qiskit_symorg.core.plan import PASSES, Task, unpack_bits
from qiskit_symorg.core.readings import Readings
from qiskit_symorg.estimation.bootstrap import FEWEST_BATCHES, Resampler, assign, capacity, split
from qiskit_symorg.estimation.breaking import ProbeRounds, charge_rounds, sector_rounds
from qiskit_symorg.estimation.estimate import sector_statistics
from qiskit_symorg.index.defect.defect import Defect
from qiskit_symorg.index.ideal.exact import ideal_populations
from qiskit_symorg.index.intervals import RULE_OF_THREE
from qiskit_symorg.index.probes import MeasuredBreaking, ProbeStatistics
from qiskit_symorg.index.statistics import Sampled
from qiskit_symorg.protocols.base import Outcome
from qiskit_symorg.protocols.probing import WIDEST_FINITE_PROBE, blocks_of_rounds, measurable_probes
from qiskit_symorg.symmetries.base import Symmetry
from qiskit_symorg.symmetries.breaking_probes import ChargeProbe, SectorProbe

_OLD_PROBES = (
    "This run's probes are those of version 0.1.0. Each sector met only some of the steps, so rows of the "
    "transitions can differ by depth. Intervals leave out the draw of probes, and there is no breaking."
)
_NO_PROBES = (
    "The device's breaking cannot be measured for this group: it needs generators that one basis makes "
    f"diagonal, or an abelian finite group on at most {WIDEST_FINITE_PROBE} qubits."
)
_TOO_FEW = "The device's breaking is not measured: its probes have too few shots."
_ERASED = "The device's breaking is not measured: readout error erases the group's generators at this size."
_PARTLY_ERASED = (
    "Some qubits read out too badly to count in the device's breaking. Its interval allows for them."
)


def probe_statistics(outcome: Outcome, found: Defect, mitigate: bool) -> ProbeStatistics | None:
    """Pool the probes of each sector. `None` if there are none, or if their shots are still missing."""
    by_tile = [tile.readings("probes") for tile in outcome.by_tile]
    readings, symmetry = by_tile[0], found.symmetry
    in_rounds = "probes steps" in outcome.design.rows
    starts = np.array(outcome.design.rows.get("probe sectors", []))
    ready = np.array([capacity(probe) >= (1 if in_rounds else FEWEST_BATCHES) for probe in readings], bool)
    members = [np.flatnonzero(ready & (starts == sector)) for sector in np.unique(starts)]
    members = [own for own in members if len(own) >= (FEWEST_BATCHES if in_rounds else 1)]
    if not members:
        return None
    sectors = starts[[own[0] for own in members]]
    pooled = tuple(_pooled([tile[probe] for tile in by_tile for probe in own], in_rounds) for own in members)
    counted = symmetry.counting_rule is not None
    data = outcome.shot_data(() if counted else pooled, pooled if counted else (), "probes")
    batches = _batches_of_whole_rounds(min(map(len, members)), outcome) if in_rounds else None
    raw = sector_statistics(data, symmetry, mitigate=False, use="probes", batches=batches)
    measured = sector_statistics(data, symmetry, True, "probes", batches=batches) if mitigate else raw

    ideal: Sampled | None = Sampled.exact(np.equal.outer(sectors, np.arange(len(symmetry.labels))))
    if not found.symmetric:
        ideal, rows = None, ideal_populations(stored_probes(outcome), symmetry)
        if rows is not None:
            means = [
                _batch_means(rows[own], [readings[probe] for probe in own], in_rounds, batches or 1)
                for own in members
            ]
            ideal = Sampled.exact(np.stack(means)[:, 0])
            if batches:
                # Resampled along with the shots, the draw of the probes cancels in the difference.
                resampler = Resampler(batches, "probes", len(measured.populations.resamples))
                ideal = resampler.mean(np.stack(means, axis=1))
    return ProbeStatistics(sectors, measured, raw, ideal, () if in_rounds else (_OLD_PROBES,))


def _batches_of_whole_rounds(rounds: int, outcome: Outcome) -> int:
    """As many as the passes allow, and equally large if that costs at most half of them."""
    most = min(rounds, PASSES, outcome.readout.most_batches // outcome.tiles if outcome.readout else PASSES)
    even = (count for count in range(most, max(most // 2, FEWEST_BATCHES) - 1, -1) if rounds % count == 0)
    return next(even, most)


def _pooled(probes: list[Readings], in_rounds: bool) -> Readings:
    """The probes as settings of one state. Those of a round are a random draw, like random bases."""
    axes, counts, packed = (
        np.concatenate([getattr(probe, name) for probe in probes]) for name in ("axes", "counts", "packed")
    )
    weights = None if probes[0].weights is None else np.tile(probes[0].weights, len(probes))
    return Readings(axes, counts, packed, in_rounds or probes[0].random, weights)


def _batch_means(rows: np.ndarray, probes: list[Readings], in_rounds: bool, batches: int) -> np.ndarray:
    """(batches, sectors): the (probes, sectors) `rows`, each weighted as its probe's shots are."""
    batch, weight = assign(_pooled(probes, in_rounds), batches)
    shots = [len(probe.packed) for probe in probes]
    shares = np.zeros((batches, len(rows)))
    np.add.at(shares, (batch, np.repeat(np.arange(len(rows)), shots)), weight)
    return shares @ rows


def role_tasks(outcome: Outcome, role: str) -> list[tuple[Task, np.ndarray]]:
    """Each task of a role, with the positions of its probes."""
    tasks = {task.name: task for task in outcome.plan.tasks}
    return [
        (tasks[f"{role}-{number}"], np.array(own)) for number, own in enumerate(outcome.design.rows[role])
    ]


def stored_probes(outcome: Outcome) -> list[Segment]:
    """The probes as they were run, rather than as the seed would draw them again."""
    return [
        Segment(
            positions,
            task.circuit,
            task.values,
            task.preparation,
            task.preparation_values,
            task.measured,
            task.physical,
        )
        for task, positions in role_tasks(outcome, "probes")
    ]


def measured_breaking(
    outcome: Outcome, symmetry: Symmetry, mitigate: bool
) -> tuple[MeasuredBreaking | None, tuple[str, ...]]:
    """The device's `breaking`, from the rounds whose shots are all there; and notes on it."""
    rows, probes = outcome.design.rows, measurable_probes(symmetry)
    if "breaking-0" not in rows:
        return None, (_TOO_FEW if probes else _NO_PROBES,) if "probes steps" in rows else ()
    roles = [f"breaking-{number}" for number in range(len(probes))]
    places = [
        _places(np.array(rows[f"{role} steps"]), probe) for role, probe in zip(roles, probes, strict=True)
    ]
    whole = np.flatnonzero(
        np.all(
            [_is_back(outcome, role)[own].all(axis=(1, 2)) for role, own in zip(roles, places, strict=True)],
            0,
        )
    )
    readout = outcome.readout if mitigate else None
    blocks, each = blocks_of_rounds(len(whole))
    if blocks < FEWEST_BATCHES or (readout and len(readout.misreads[0]) < 2 * blocks * outcome.tiles):
        return None, (_TOO_FEW,)
    by_block = whole[: blocks * each].reshape(blocks, each)

    def rounds(
        tile: Outcome, role: str, probe: ChargeProbe | SectorProbe, own: np.ndarray
    ) -> ProbeRounds | None:
        misreads = split(tile.readout.misreads[0], blocks) if mitigate and tile.readout else None
        if isinstance(probe, ChargeProbe):
            return charge_rounds(probe, *_prepared_and_read(tile, role, probe, own[by_block]), misreads)
        readings, sectors = tile.readings(role), np.array(rows[f"{role} sectors"])
        return sector_rounds(probe, own[by_block][..., 0], sectors, readings, misreads)

    found = []
    for kind in zip(roles, probes, places, strict=True):
        by_tile = [own for tile in outcome.by_tile if (own := rounds(tile, *kind)) is not None]
        if len(by_tile) < outcome.tiles:
            return None, (_ERASED,)
        found.append(_mean_of_tiles(by_tile))
    return _combined(probes, found), (_PARTLY_ERASED,) * any(own.slack for own in found)


def _mean_of_tiles(tiles: Sequence[ProbeRounds]) -> ProbeRounds:
    """All tiles ran the same probes at the same time, so a round stays one sample."""
    breaking, one_shot, slack, drift = zip(*tiles, strict=True)
    return ProbeRounds(
        np.mean(breaking, axis=0),
        max(one_shot) / len(tiles),
        np.sqrt(np.mean(np.square(slack))),
        None if drift[0] is None else np.mean(drift, axis=0),
    )


def _places(steps: np.ndarray, probe: ChargeProbe | SectorProbe) -> np.ndarray:
    """(rounds, steps, probes of each): the positions, from the step at each position."""
    shape = (-1, steps.max() + 1, 2 if isinstance(probe, ChargeProbe) else 1)
    rounds = np.arange(len(steps)) // (shape[1] * shape[2])
    return np.lexsort([steps, rounds]).reshape(shape)


def _is_back(outcome: Outcome, role: str) -> np.ndarray:
    """By position, whether a probe has all its shots."""
    shots = np.zeros(len(outcome.design.rows[f"{role} steps"]), int)
    for task, positions in role_tasks(outcome, role):
        shots[positions] = outcome.results[task.name].counts.sum(axis=1)
    return shots == max(shots.max(), 1)


def _prepared_and_read(
    outcome: Outcome, role: str, probe: ChargeProbe, places: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The (…, qubits) bits of the probes at `places`, and the (…, shots, qubits) bits that they gave."""
    angles, packed = {}, {}
    for task, positions in role_tasks(outcome, role):
        assert task.preparation_values is not None
        for row, position in enumerate(positions):
            angles[position], packed[position] = (
                task.preparation_values[row],
                outcome.results[task.name].row(row),
            )
    prepared = np.rint((np.array([angles[place] for place in places.flat]) - probe.axes[:, 0]) / np.pi)
    read = unpack_bits(np.array([packed[place] for place in places.flat]), outcome.num_qubits)
    return prepared.reshape(*places.shape, -1), read.reshape(*places.shape, *read.shape[1:])


def _combined(probes: Sequence[ChargeProbe | SectorProbe], found: Sequence[ProbeRounds]) -> MeasuredBreaking:
    shares = np.array([probe.share for probe in probes])
    values = np.tensordot(shares, [own.breaking for own in found], axes=1)
    (blocks, rounds, steps), resampler = values.shape, Resampler(len(values), "breaking")
    unseen = RULE_OF_THREE * max(shares * [own.one_shot for own in found]) / (blocks * rounds)
    slack = np.sqrt(shares @ [own.slack**2 for own in found])

    # Relaxation acts along Z, so it shows in the generator that lies nearest to that axis.
    drifts = {
        np.cos(probe.axes[:, 0]).sum(): resampler.mean(own.drift.mean(axis=(1, 2)))
        for probe, own in zip(probes, found, strict=True)
        if isinstance(probe, ChargeProbe) and own.drift is not None
    }
    each, drift = resampler.mean(values.mean(axis=1)), drifts[max(drifts)] if drifts else None
    return MeasuredBreaking(
        _estimate(each.mean(), unseen / steps, slack),
        _estimate(each, unseen, slack),
        Estimate.normal(drift.value, drift.stderr) if drift else None,
    )


def _estimate(sampled: Sampled, unseen: float, slack: float) -> Estimate:
    """Student's interval, with its top raised for skew and for `unseen` errors, and √B widened by `slack`.

    B is a variance, so a draw that makes it too small also makes its scatter too small. As in Wilson's
    interval, the reach r then grows by r²/B, which fades out where B is lost in noise.
    """
    value, reach = sampled.value, Z_95 * sampled.stderr
    skew = reach**2 * np.maximum(value, 0) / (value**2 + reach**2 + 1e-30)
    high = np.maximum(value + np.hypot(reach + skew, unseen), 0)
    low = np.minimum(value - reach, np.maximum(np.sqrt(np.maximum(value - reach, 0)) - slack, 0) ** 2)
    return Estimate(value, sampled.stderr, low, (np.sqrt(high) + slack) ** 2)
