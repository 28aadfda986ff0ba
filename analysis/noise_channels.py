"""The paper's examples under each noise channel: where their ranking is lost, and what sees the noise."""

from collections.abc import Callable, Mapping
from itertools import pairwise
from pathlib import Path

import numpy as np
from _cases import CASES, PAIRS, PUBLISHED, Case
from _output import COLOURS, MARKERS, new_figure, parse_options, show_table, write_csv

import qiskit_symorg as so

SCORES = {"psi": "Ψ_G", "psi_device": "psi_device"}
RANKINGS = {"psi": "Ψ_G", "psi_size_free": "size-free"}
FIELDS = (*SCORES, "psi_size_free", "breaking", "device_defect", "mean_fidelity")
STEPS, SHOTS = 20, 16_000
LADDER = (1, 2, 5, 10, 20, 50, 100, 200, 500, 1000)
CZ_SECONDS = so.Noise().two_qubit_time

# For each channel, its lowest strength, which is that of one CZ gate, and its noise at any strength.
CHANNELS: dict[str, tuple[float, Callable[[float], so.Noise]]] = {
    "depolarising": (1e-4, lambda p: so.Noise(depolarizing=p)),
    "amplitude damping": (1e-4, lambda p: so.Noise(amplitude_damping=p)),
    "dephasing": (1e-4, lambda p: so.Noise(dephasing=p)),
    "relaxation (gate time / T1)": (1e-4, lambda p: so.Noise(t1=CZ_SECONDS / p, t2=CZ_SECONDS / p)),
    "over-rotation (rad)": (1e-3, lambda angle: so.Noise(over_rotation=angle)),
    "stray X field (rad)": (1e-3, lambda angle: so.Noise(stray_field=(angle, 0, 0))),
    "ZZ crosstalk (rad)": (1e-3, lambda angle: so.Noise(crosstalk=angle)),
    "readout P(0 given 1)": (3e-4, lambda p: so.Noise(readout=(p / 3, p))),
}

Scan = dict[float, dict[str, so.Index]]
"""For each strength, the device's index of each case by name."""


def measured(case: Case, steps: int, noise: so.Noise, seed: int) -> so.Index:
    experiment = so.Experiment(
        case.trajectory(steps), case.symmetry, shots=SHOTS, seed=seed, scoring=PUBLISHED
    )
    return experiment.run(noise.backend(case.symmetry.num_qubits)).index()


def clearly_above(a: so.Estimate | None, b: so.Estimate | None) -> bool:
    """Whether the 95% interval of a − b, from the facing halves of their own, lies above 0."""
    return a is not None and b is not None and a.value - b.value > np.hypot(a.value - a.low, b.high - b.value)


def ranking_lost(scan: Scan, pair: tuple[Case, Case], score: str) -> str:
    """The first strength at which organised is not clearly above breaking, and the first reversal."""
    lost = None
    for strength, indices in scan.items():
        organised, breaking = (getattr(indices[case.name], score) for case in pair)
        if clearly_above(breaking, organised):
            return f"{strength:g} (reversed)" if lost is None else f"{lost:g} (reversed at {strength:g})"
        if lost is None and not clearly_above(organised, breaking):
            lost = strength
    return f"holds to {strength:g}" if lost is None else f"{lost:g}"


def sensitivity_to_noise(scan: Scan, case: Case) -> list[object]:
    """The first strength at which each field differs from the ideal; psi_device's clear rises and its end."""
    indices = [row[case.name] for row in scan.values()]
    differences = {
        strength: so.Comparison(own.ideal, own).differences
        for strength, own in zip(scan, indices, strict=True)
    }
    firsts = [
        next(
            (
                f"{strength:g}"
                for strength, own in differences.items()
                if name in own and own[name].significant
            ),
            "–",
        )
        for name in ("psi", "psi_device", "breaking", "mean_fidelity")
    ]
    rises = sum(clearly_above(later.psi_device, earlier.psi_device) for earlier, later in pairwise(indices))
    kept, exact = indices[-1].psi_device, indices[-1].ideal.psi
    return [*firsts, rises, f"{kept.value / exact.value:.0%}" if kept else "–"]


def plot(scans: Mapping[str, Scan], ideals: Mapping[str, float], pair: tuple[Case, Case], path: Path) -> None:
    columns = min(len(scans), 4)
    figure = new_figure(11, 5.6)
    axes = figure.subplots(len(scans) // columns, columns, sharey=True, squeeze=False).flat
    for ax, (channel, scan) in zip(axes, scans.items(), strict=True):
        for case, colour, marker in zip(pair, COLOURS, MARKERS, strict=False):
            for (score, title), line, face in zip(
                SCORES.items(), ("--", "-"), ("white", colour), strict=True
            ):
                values, lows, highs = np.transpose([interval(row[case.name], score) for row in scan.values()])
                style = {"color": colour, "marker": marker, "markersize": 4, "markerfacecolor": face}
                ax.plot(list(scan), values, line, label=f"{case.title}: {title}", **style)
                ax.fill_between(list(scan), lows, highs, color=colour, alpha=0.2, linewidth=0)
            ax.axhline(ideals[case.name], color=colour, linestyle=":", label=f"{case.title}: ideal")
        ax.set(xscale="log", xlabel=channel)
    figure.legend(*ax.get_legend_handles_labels(), loc="outside upper center", ncols=2, frameon=False)
    figure.savefig(path)


def interval(index: so.Index, score: str) -> tuple[float, float, float]:
    estimate = getattr(index, score)
    return (np.nan,) * 3 if estimate is None else (estimate.value, estimate.low, estimate.high)


def main() -> None:
    options = parse_options(__file__, __doc__)
    channels, ladder, steps = (list(CHANNELS)[:1], [100], 3) if options.quick else (CHANNELS, LADDER, STEPS)
    ideals = {
        case.name: so.ideal(case.trajectory(steps), case.symmetry, PUBLISHED).psi.value for case in CASES
    }
    scans: dict[str, Scan] = {channel: {} for channel in channels}
    rows = []
    for channel, scan in scans.items():
        lowest, noise_at = CHANNELS[channel]
        for strength in (lowest * factor for factor in ladder):
            scan[strength] = {}
            for case in CASES:
                scan[strength][case.name] = index = measured(case, steps, noise_at(strength), seed=len(rows))
                numbers = [number for score in FIELDS for number in interval(index, score)]
                rows.append([channel, f"{strength:g}", case.name, ideals[case.name], *numbers])
    columns = [f"{score}{end}" for score in FIELDS for end in ("", "_low", "_high")]
    write_csv(options.out / "scores.csv", ["channel", "strength", "case", "ideal", *columns], rows)

    header = ["channel", *(f"{group}, {title}" for group in PAIRS for title in RANKINGS.values())]
    losses = [
        [channel, *(ranking_lost(scan, pair, score) for pair in PAIRS.values() for score in RANKINGS)]
        for channel, scan in scans.items()
    ]
    show_table(options.out / "ranking_lost.csv", header, losses)
    header = ["case", "channel", "Ψ_G", "psi_device", "breaking", "fidelity", "rises", "kept at the end"]
    seen = [
        [case.title, channel, *sensitivity_to_noise(scan, case)]
        for case in CASES
        for channel, scan in scans.items()
    ]
    show_table(options.out / "noise_seen.csv", header, seen)
    for pair in PAIRS.values():
        plot(scans, ideals, pair, options.out / f"noise_{type(pair[0].symmetry).__name__.lower()}.png")


if __name__ == "__main__":
    main()
