"""From shots to sector statistics, and on to the index."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from qiskit_symorg.core.errors import InputError, require_memory
from qiskit_symorg.core.plan import PASSES
from qiskit_symorg.core.progress import progress
from qiskit_symorg.core.readings import Readings
from qiskit_symorg.core.shot_data import ShotData
from qiskit_symorg.core.workers import fixed_rounding
from qiskit_symorg.estimation.batched_shots import BatchedShots
from qiskit_symorg.estimation.block_norms import ShadowStatistics
from qiskit_symorg.estimation.bootstrap import (
    FEWEST_BATCHES,
    RESAMPLES,
    Resampler,
    batch_count,
    capacity,
    fewest_batches,
)
from qiskit_symorg.estimation.checks import pair_p_values, readout_checks, state_checks, triple_p_value
from qiskit_symorg.estimation.deconvolution import charge_blur, deconvolve, shrink_towards_raw, uniform_blur
from qiskit_symorg.estimation.erasure import erasure, total_erasure
from qiskit_symorg.estimation.populations import WIDEST_FOR_ALL_STRINGS, apply_rule, count_distributions
from qiskit_symorg.estimation.readout import Readout
from qiskit_symorg.index.index import Index, score
from qiskit_symorg.index.statistics import SectorStatistics
from qiskit_symorg.symmetries.base import CountingRule, Symmetry, checked_symmetry
from qiskit_symorg.symmetries.restriction import checked_subsystem, restricted

MAX_TOMOGRAPHY_QUBITS = 12
"""Each batch holds 4ⁿ entries, so one step of 13 qubits would take about 10 GB."""
COUNTING_BATCHES = PASSES
"""One for each pass of a run. Student's t then widens an interval by only 4%."""
_IF_RANDOM = "If the bases were drawn at random, say so with random_bases=True or --random-bases."
PARTS_ADVICE = (
    "To measure a few qubits alone, keep the group on all of them and give subsystem=[…] or windows=k. "
    "A group's own qubits=[…] only chooses what it acts on, and all qubits are still measured."
)
_FIXED_AXES = {"z": (0, 0, 1), "x": (1, 0, 0)}
_HARMLESS_AMPLIFICATION = 3.0
"""Up to this growth in variance, the unbiased readout inverse is used as it is."""
_ERASURE_NOTE = (
    "Readout error blurs the finest detail of the populations. Their values are a best guess, and the "
    "intervals allow for any detail that fits the shots."
)
_NOTED_BELOW = 0.01
"""The p-value at which a note says that the readout is worse than mitigation can undo."""


def estimate(
    data: ShotData, symmetry: Symmetry, *, mitigate: bool = True, subsystem: Sequence[int] | None = None
) -> Index:
    """The index of measured states, with 95% intervals.

    Shots do not show the circuit that made them, so Δ = 0 and C = 1. `mitigate` matters only for data
    that holds a readout calibration. With `subsystem`, the index is that of those qubits alone.

    >>> import qiskit_symorg as so
    >>> bell = so.ShotData.from_counts([{"ZZ": {"00": 500, "11": 500}}])
    >>> index = so.estimate(bell, so.U1(2))
    >>> round(index.sector_entropy.value, 3)  # ln 2 / ln 3
    0.631
    >>> index.psi is None  # The Z basis alone does not show coherence.
    True
    """
    check_data(data, symmetry)
    if subsystem is not None:
        qubits = checked_subsystem(subsystem, symmetry)
        data, symmetry = data.marginal(qubits), restricted(symmetry, qubits)
    note = "No circuit came with these shots, so Δ is taken as 0 and C as 1."
    return score(sector_statistics(data, symmetry, mitigate), notes=[note])


def check_data(data: ShotData, symmetry: Symmetry) -> None:
    """Refuse shots and a symmetry that do not belong together."""
    if not isinstance(data, ShotData):
        raise InputError(
            f"data must be ShotData, such as ShotData.from_counts(…), but is {type(data).__name__}."
        )
    checked_symmetry(symmetry, data.num_qubits, "the data", ", with subsystem=[…] for some of them alone")


def tomography_batches(num_qubits: int) -> int:
    """More batches give steadier intervals, but each holds a density matrix."""
    return 64 if num_qubits <= 4 else 32 if num_qubits <= 6 else 16


def _counting_resamples(rule: CountingRule) -> int:
    """Fewer for charges with thousands of outcomes, where the resamples are what fills the memory."""
    return RESAMPLES if rule.tally.size <= rule.tally.num_qubits + 1 or rule.tally.size < 1000 else 96


def counting_bytes(rule: CountingRule) -> int:
    """The memory that the analysis of one step's counts takes at its peak."""
    return 8 * rule.tally.size * (4 * COUNTING_BATCHES + 6 * _counting_resamples(rule))


def require_tomography_memory(num_qubits: int, advice: str) -> None:
    size = 4 * 8 * 4.0 ** min(num_qubits, 400) * tomography_batches(num_qubits)
    require_memory(size, f"Tomography of {num_qubits} qubits", advice)
    if num_qubits > MAX_TOMOGRAPHY_QUBITS:
        raise InputError(
            f"Tomography is limited to {MAX_TOMOGRAPHY_QUBITS} qubits, not {num_qubits}. {advice}"
        )


@fixed_rounding()
def sector_statistics(
    data: ShotData,
    symmetry: Symmetry,
    mitigate: bool,
    use: str = "state",
    states: Iterable[np.ndarray] | None = None,
    batches: int | None = None,
) -> SectorStatistics:
    """Everything that the shots determine.

    `use` names the stream of resamples. `states` gives each step's ideal state vector, for the fidelity,
    and is read only by tomography. `batches` fixes their number, in place of the one that suits the shots.
    Every tile then has that many, and its b-th holds the same random draws as the other tiles'.
    """
    rule = symmetry.counting_rule
    readout = Readout.of(data.calibration, data.tiles) if mitigate and data.calibration else None
    if readout is not None and not readout.errors.any():
        readout = None
    fewest = fewest_batches(data.tiles)
    tomography = [step if step.random else step.select(step.counts >= fewest) for step in data.tomography]
    direct = _direct_readings(data, rule)
    notes = [] if readout is None else list(_beyond_mitigation(readout))

    # A single fixed basis holds nothing that counting does not get, at any width.
    only_counts = direct and all(len(step.counts) <= 1 and not step.random for step in tomography)
    too_few = min(map(capacity, tomography), default=0) < fewest
    if rule and direct and (only_counts or too_few or data.num_qubits > MAX_TOMOGRAPHY_QUBITS):
        statistics = _from_counting(direct, data, symmetry, rule, readout, use, batches)
    elif too_few:
        raise InputError(_too_few_shots(tomography, symmetry))
    else:
        statistics = _from_tomography(tomography, direct, data, symmetry, readout, use, states or (), batches)

    used = rule.tally.qubits if rule and statistics.purities is None else slice(None)
    if readout is not None and readout.blind[used].any():
        statistics = replace(
            statistics, erasure=total_erasure(statistics.populations), blind=True, fidelity=None, notes=()
        )
    if tomography and None in (statistics.blocks, statistics.purities):
        notes.append(
            f"The bases with at least {FEWEST_BATCHES} shots do not determine D, so Ψ_G has only bounds."
        )
        if not data.direct and not only_counts:
            notes.append(_IF_RANDOM)
    return replace(statistics, notes=(*statistics.notes, *notes))


def _beyond_mitigation(readout: Readout) -> Iterator[str]:
    """Notes on what the calibration shows and the correction leaves out."""
    batches = min(readout.most_batches, COUNTING_BATCHES * len(readout.by_tile))
    if readout.blind.any():
        yield (
            f"Qubits {np.flatnonzero(readout.blind).tolist()} read out too badly to be corrected, so what "
            "depends on them has its whole range as its interval. Leave them out of the layout."
        )
    if not readout.twirled:
        if pair_p_values(readout, batches)[0] < _NOTED_BELOW:
            yield (
                "The calibration shows that qubits are misread together. Only twirled readout can be "
                "corrected for that, so the intervals leave it out."
            )
    elif len(readout.blind) > WIDEST_FOR_ALL_STRINGS and triple_p_value(readout, batches) < _NOTED_BELOW:
        yield (
            "The calibration shows that three or more qubits are misread together. At this size only "
            "pairs are corrected, and the intervals of the populations, H and M leave out the rest."
        )


def _too_few_shots(tomography: Sequence[Readings], symmetry: Symmetry) -> str:
    if not tomography:
        return f"These shots were not taken along an axis that gives the populations of {symmetry!r}."
    step = int(np.argmin(list(map(capacity, tomography))))
    if tomography[step].random:
        return f"Step {step} has {capacity(tomography[step])} random bases; error bars need {FEWEST_BATCHES}."
    return f"Step {step} has no basis with {FEWEST_BATCHES} shots, which error bars need. {_IF_RANDOM}"


def _direct_readings(data: ShotData, rule: CountingRule | None) -> Sequence[Readings]:
    """The shots that the counting rule can read, if every step has enough of them."""
    if rule is None:
        return ()
    steps = data.direct if data.direct_axis == rule.axis else ()
    if not steps and rule.axis in _FIXED_AXES and not any(step.random for step in data.tomography):
        counted = rule.tally.qubits
        along = (
            (step.axes[:, counted] == _FIXED_AXES[rule.axis]).all(axis=(1, 2)) for step in data.tomography
        )
        steps = tuple(
            step.select(keep & (step.counts >= FEWEST_BATCHES))
            for step, keep in zip(data.tomography, along, strict=True)
        )
    return steps if min(map(capacity, steps), default=0) >= FEWEST_BATCHES else ()


def _fewest_shots(steps: Sequence[Readings]) -> int:
    return min(len(step.packed) for step in steps)


def _checks(populations: np.ndarray, data: ShotData, readout: Readout | None) -> dict[str, float]:
    """From (batches, steps, sectors) populations."""
    of_readout = readout_checks(readout, len(populations), data.copies, data.timed) if readout else {}
    by_time = populations.reshape(data.tiles, -1, *populations.shape[1:]).mean(axis=0)
    return of_readout | state_checks(by_time, data.copies, data.timed)


def _from_counting(
    direct: Sequence[Readings],
    data: ShotData,
    symmetry: Symmetry,
    rule: CountingRule,
    readout: Readout | None,
    use: str,
    batches: int | None,
) -> SectorStatistics:
    sectors, counted = len(symmetry.labels), rule.tally.qubits
    work = f"Analysing {len(direct):,} steps over {sectors:,} sectors"
    require_memory(len(direct) * counting_bytes(rule), work, "Use fewer steps or charges.")
    most, alike = readout.most_batches if readout else None, batches is not None
    batches = batches * data.tiles if batches else batch_count(direct, COUNTING_BATCHES, most, data.tiles)
    batches -= batches % (data.copies * data.tiles)
    resampler = Resampler(batches, use, _counting_resamples(rule), data.tiles, alike)
    shots = BatchedShots.of(direct, batches)
    values = apply_rule(rule, count_distributions(shots, rule.tally, readout))
    unbiased, resolution = resampler.mean(values), 1 / _fewest_shots(direct)
    found = SectorStatistics(symmetry, unbiased, resolution=resolution, widening=resampler.widening)
    if readout is None or (amplification := readout.amplification(counted)) <= _HARMLESS_AMPLIFICATION:
        frequencies = readout is None and rule.axis != "sphere"
        return replace(found, frequencies=frequencies, checks=_checks(values, data, readout))

    raw = resampler.mean(apply_rule(rule, count_distributions(shots, rule.tally, None)))
    blur = charge_blur(rule, amplification)
    fitted = blur is not None and 2 * sectors > len(counted) > MAX_TOMOGRAPHY_QUBITS
    blur = blur or uniform_blur(sectors, amplification)
    best = deconvolve(unbiased, raw, blur) if fitted else shrink_towards_raw(unbiased, raw)
    return replace(
        found,
        populations=best,
        erasure=erasure(unbiased, best.value, blur, resolution),
        notes=(_ERASURE_NOTE,),
        checks=_checks(blur(values), data, readout),
    )


def _from_tomography(
    steps: Sequence[Readings],
    direct: Sequence[Readings],
    data: ShotData,
    symmetry: Symmetry,
    readout: Readout | None,
    use: str,
    states: Iterable[np.ndarray],
    batches: int | None,
) -> SectorStatistics:
    require_tomography_memory(data.num_qubits, PARTS_ADVICE)
    limits = [*map(capacity, direct), *([readout.most_batches] if readout else [])]
    most, wanted, alike = min(limits, default=None), tomography_batches(data.num_qubits), batches is not None
    batches = batches * data.tiles if batches else batch_count(steps, wanted, most, data.tiles)
    resampler = Resampler(batches, use, tiles=data.tiles, alike=alike)

    # Outside shots in random bases get the plain shadow, so that they match what their authors published.
    fit_duals = bool(data.direct or data.calibration)
    tomography = ShadowStatistics(symmetry, resampler, readout, fit_duals)
    ideals = iter(states)
    for step in progress(steps, "Analysing steps"):
        tomography.add(step, next(ideals, None))

    values, rule = tomography.populations(), symmetry.counting_rule
    if rule and direct:
        counted = apply_rule(rule, count_distributions(BatchedShots.of(direct, batches), rule.tally, readout))
        values = counted if "populations" in tomography.undetermined else _best_mixture(counted, values)
    elif "populations" in tomography.undetermined:
        raise InputError(_missing_bases(steps, symmetry))
    populations = resampler.mean(values)
    return SectorStatistics(
        symmetry,
        populations,
        tomography.blocks(),
        tomography.purities(populations.mean()),
        1 / _fewest_shots(direct or steps),
        tomography.coherence_p_value(),
        widening=resampler.widening,
        fidelity=tomography.fidelity(),
        checks=_checks(values, data, readout),
    )


def _best_mixture(counted: np.ndarray, tomographic: np.ndarray) -> np.ndarray:
    """c + s (t − c), for two unbiased (batches, steps, sectors) estimates: t − c is a control variate.

    One s = −Cov(c, t − c) / Var(t − c) serves all sectors, each weighted by 1 / Var c.
    """
    noise, gap = counted - counted.mean(axis=0), tomographic - counted
    if np.abs(gap).max() < 1e-5:  # The same shots, up to single precision.
        return counted
    scale = 1 / (np.mean(noise**2, axis=(0, 1)) + 1e-12)
    share = -np.sum(scale * noise * gap) / (np.sum(scale * (gap - gap.mean(axis=0)) ** 2) + 1e-12)
    return counted + np.clip(share, 0, 1) * gap


def _missing_bases(steps: Sequence[Readings], symmetry: Symmetry) -> str:
    rule, width = symmetry.counting_rule, symmetry.num_qubits
    wanted = (
        f"the basis {rule.axis.upper() * width}"
        if rule and rule.axis in _FIXED_AXES
        else f"all {3**width} bases"
    )
    step = int(np.argmin([len(step.counts) for step in steps]))
    return (
        f"The bases do not determine the populations of {symmetry!r}; step {step} has "
        f"{len(steps[step].counts)}. Give every step {wanted}, with at least {FEWEST_BATCHES} shots. "
        f"{_IF_RANDOM}"
    )
