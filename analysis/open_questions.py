"""What Ugail and Howard leave open: Ψ_G against size, generalisation, gradients and effective dimension."""

from pathlib import Path

import numpy as np
from _family import FIELDS, Task, draw_ansatz, measure
from _output import COLOURS, MARKERS, new_figure, parse_options, show_table, write_csv
from scipy.stats import rankdata

import qiskit_symorg as so

GROUPS = {"U(1)": (so.U1, so.ansatzes.xy), "SU(2)": (so.SU2, so.ansatzes.heisenberg)}
SIZE_FIELDS = {"psi": "Ψ_G", "psi_size_free": "size-free Ψ_G", "compliance": "C", "breaking": "breaking"}
STEPS = 20
SHARES = (0, 0.25, 0.5, 0.75, 1)
OUTCOMES = ("generalisation gap", "test loss", "gradient variance", "effective dimension")
SCORES = ("Ψ_G", "size-free Ψ_G")
RESAMPLES = 2000


def scores_at_size(group: str, qubits: int, breaking: bool, draw: int) -> list[float]:
    """Two layers whose weights grow from a fifth of random values to all of them, on swinging inputs."""
    symmetry, family = GROUPS[group]
    ansatz = family(qubits, layers=2, breaking=breaking)
    rng = np.random.default_rng([qubits, draw])
    swing = 0.9 + 0.4 * np.sin(2 * np.pi * np.arange(STEPS) / STEPS)
    inputs = np.outer(swing, rng.uniform(0.6, 1.4, qubits))
    weights = np.outer(np.linspace(0.2, 1, STEPS), rng.uniform(-np.pi, np.pi, ansatz.num_parameters))
    trajectory = so.Trajectory(ansatz, weights, encoder=so.ansatzes.ry_encoder(qubits), inputs=inputs)
    index = so.ideal(trajectory, symmetry(qubits))
    return [getattr(index, field).value for field in SIZE_FIELDS]


def size_study(sizes: range, draws: int, out: Path) -> None:
    figure, rows = new_figure(11, 5.2), []
    for axes, group in zip(
        figure.subplots(2, len(SIZE_FIELDS), sharex=True, sharey="col"), GROUPS, strict=True
    ):
        # (symmetric or breaking, sizes, draws, fields)
        scores = np.array(
            [
                [[scores_at_size(group, n, b, draw) for draw in range(draws)] for n in sizes]
                for b in (False, True)
            ]
        )
        means, spreads = scores.mean(axis=2), scores.std(axis=2, ddof=1)
        for field, (ax, title) in enumerate(zip(axes, SIZE_FIELDS.values(), strict=True)):
            for kind, label in enumerate(("equivariant", "breaking")):
                style = {"color": COLOURS[kind], "marker": MARKERS[kind], "label": label}
                ax.errorbar(sizes, means[kind, :, field], spreads[kind, :, field], **style)
            ax.set(title=f"{group}: {title}", xticks=sizes)
        wins = (scores[0, ..., :2] > scores[1, ..., :2]).sum(axis=1)
        rows += [
            [group, n, means[0, i, 0], *means[1, i], *(f"{won} of {draws}" for won in wins[i])]
            for i, n in enumerate(sizes)
        ]
    figure.supxlabel("Qubits", fontsize="medium")
    figure.legend(*ax.get_legend_handles_labels(), loc="outside upper center", ncols=2, frameon=False)
    figure.savefig(out / "against_size.png")
    breaking = [f"{title}, breaking" for title in SIZE_FIELDS.values()]
    header = ["group", "qubits", "Ψ_G, equivariant", *breaking, "equivariant ranks higher", "and size-free"]
    show_table(out / "against_size.csv", header, rows)


def rank_correlation(x: np.ndarray, y: np.ndarray, strata: np.ndarray) -> np.ndarray:
    """Spearman's coefficient along the last axis, with each stratum's mean rank taken out."""
    ranks = rankdata([x, y], axis=-1)
    for stratum in np.unique(strata):
        ranks[..., strata == stratum] -= ranks[..., strata == stratum].mean(axis=-1, keepdims=True)
    # A resample in which one quantity does not vary counts as no correlation.
    return ranks.prod(axis=0).sum(axis=-1) / np.sqrt((ranks**2).sum(axis=-1).prod(axis=0)).clip(1e-12)


def correlation(results: np.ndarray, x: str, y: str, strata: np.ndarray) -> str:
    """Over ansatzes, of means over tasks. The 95% interval resamples tasks, and ansatzes within strata."""
    rng = np.random.default_rng(0)
    pair = results[..., [FIELDS.index(x), FIELDS.index(y)]].transpose(2, 0, 1)
    ansatzes = np.array([rng.choice(np.flatnonzero(strata == stratum), RESAMPLES) for stratum in strata]).T
    tasks = rng.integers(results.shape[1], size=(RESAMPLES, results.shape[1]))
    resampled = pair[:, ansatzes[:, :, None], tasks[:, None, :]].mean(axis=-1)
    low, high = np.percentile(rank_correlation(*resampled, strata), [2.5, 97.5])
    return f"{rank_correlation(*pair.mean(axis=-1), strata):+z.2f} [{low:+z.2f}, {high:+z.2f}]"


def family_study(sizes: list[int], depths: range, copies: int, tasks: int, epochs: int, out: Path) -> None:
    design = [(layers, share) for layers in depths for share in SHARES for _ in range(copies)]
    layers, shares = np.transpose(design)
    symmetric = shares == 0
    figure, rows, raw = new_figure(11, 5.6), [], []
    grid = figure.subplots(len(SCORES), len(sizes), squeeze=False, sharey="col")
    for axes, n in zip(grid.T, sizes, strict=True):
        rng = np.random.default_rng(n)
        problems = [Task.draw(n, rng) for _ in range(tasks)]
        # (ansatzes, tasks, fields)
        results = np.array([measure(draw_ansatz(n, *kind, rng), problems, epochs, rng) for kind in design])
        raw += [[n, a, *design[a], t, *results[a, t]] for a, t in np.ndindex(results.shape[:2])]
        for name, predictor, chosen, strata in [
            ("Ψ_G, all", "Ψ_G", results, np.zeros(len(design))),
            ("Ψ_G, at equal depth", "Ψ_G", results, layers),
            ("size-free Ψ_G, at equal depth", "size-free Ψ_G", results, layers),
            ("size-free Ψ_G, all", "size-free Ψ_G", results, np.zeros(len(design))),
            (
                "size-free Ψ_G, breaking only, at equal depth",
                "size-free Ψ_G",
                results[~symmetric],
                layers[~symmetric],
            ),
            ("breaking, at equal depth", "breaking", results, layers),
            ("Ψ_G, equivariant only", "Ψ_G", results[symmetric], np.zeros(symmetric.sum())),
        ]:
            rows.append([name, n, *(correlation(chosen, predictor, outcome, strata) for outcome in OUTCOMES)])
        means = dict(zip(FIELDS, results.mean(axis=1).T, strict=True))
        for ax, score in zip(axes, SCORES, strict=True):
            for share, colour, marker in zip(SHARES, COLOURS, MARKERS, strict=True):
                x, y, area = (
                    means[score][shares == share],
                    means[OUTCOMES[0]][shares == share],
                    layers[shares == share],
                )
                ax.scatter(x, y, 9 * area, colour, marker=marker, alpha=0.75, lw=0, label=f"{share:.0%}")
            ax.set(xlabel=f"{score} on {n} qubits", ylabel=OUTCOMES[0])
    title = "Share of RZ gates that are replaced by RX (larger marks are deeper)"
    figure.legend(
        *ax.get_legend_handles_labels(), title=title, loc="outside upper center", ncols=5, frameon=False
    )
    figure.savefig(out / "ansatz_family.png")
    write_csv(out / "ansatz_family.csv", ["qubits", "ansatz", "layers", "RX share", "task", *FIELDS], raw)
    show_table(out / "correlations.csv", ["predictor", "qubits", *OUTCOMES], sorted(rows, key=lambda r: r[0]))


def main() -> None:
    options = parse_options(__file__, __doc__)
    if options.quick:
        size_study(range(4, 7, 2), draws=2, out=options.out)
        family_study([4], range(1, 3), copies=1, tasks=2, epochs=10, out=options.out)
    else:
        size_study(range(4, 15, 2), draws=20, out=options.out)
        family_study([4, 6, 8, 10], range(1, 5), copies=2, tasks=4, epochs=200, out=options.out)


if __name__ == "__main__":
    main()
