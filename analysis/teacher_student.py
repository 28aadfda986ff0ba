"""The trained task of Ugail and Howard (Symmetry 18, 912, section 7), on freshly generated data.

Each seed draws its own data set, which the three students share. The script writes the paper's Figures 5 to
8 and Table 3, says how the students rank, and measures the first seed's trajectories on a device snapshot.
"""

import re
import sys
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from _cases import PAIRS, PUBLISHED
from _output import new_figure, parse_options, show_table
from matplotlib.axes import Axes
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector
from qiskit.circuit.library import XXPlusYYGate
from qiskit.quantum_info import SparsePauliOp
from scipy import stats

import qiskit_symorg as so

RING = [(0, 1), (1, 2), (2, 3), (3, 0)]
STUDENTS = {"equivariant": ("zzzz", 0.65), "hybrid": ("zxzx", 0.65), "non-equivariant": ("xxxx", 1.15)}
TEACHER = (0.95, -0.70, 0.55, -0.45, 0.80, -0.60, 0.42, -0.35)
COLOURS = dict(zip(STUDENTS, ("#0072B2", "#E69F00", "#CC79A7"), strict=True))
SYMMETRY = so.U1(4)
GAMMAS = (0, 1, 2, 3, 5)
PROBED_INPUTS, CHECKPOINT_SPACING = 12, 5

Results = dict[str, list[dict[str, Any]]]
"""For each student, what `trained` gives at each seed."""


def student(name: str) -> QuantumCircuit:
    """Four exchange gates on the ring, then one field on each qubit."""
    axes, strength = STUDENTS[name]
    circuit, weights = QuantumCircuit(4), ParameterVector("w", 8)
    for weight, edge in zip(weights[:4], RING, strict=True):
        circuit.append(XXPlusYYGate(2 * weight), edge)
    for qubit, axis in enumerate(axes):
        getattr(circuit, f"r{axis}")(2 * strength * weights[4 + qubit], qubit)
    return circuit


def readout() -> SparsePauliOp:
    """The weighted exchange energy, with Frobenius norm 4."""
    couplings = np.array([1, -0.75, 0.55, -0.35])
    couplings /= np.sqrt(2) * np.linalg.norm(couplings)
    terms = [(pair, edge, w) for edge, w in zip(RING, couplings, strict=True) for pair in ("XX", "YY")]
    return SparsePauliOp.from_sparse_list(terms, 4)


def random_inputs(count: int, rng: np.random.Generator) -> np.ndarray:
    """Superpositions over the charges, each part a Dicke state mixed with a random vector."""
    charges = np.bitwise_count(np.arange(16))
    amplitudes = np.sqrt(rng.dirichlet([1.4] * 5, count)) * np.exp(2j * np.pi * rng.random((count, 5)))
    states = np.empty((count, 16), complex)
    for charge in range(5):
        size = np.count_nonzero(charges == charge)
        noise = rng.normal(size=(count, size, 2)) @ [1, 1j]
        part = 0.35 / np.sqrt(size) + np.sqrt(1 - 0.35**2) * noise / np.linalg.norm(noise, axis=1)[:, None]
        states[:, charges == charge] = (amplitudes[:, charge] / np.linalg.norm(part, axis=1))[:, None] * part
    return states


def data_set(seed: int) -> list[tuple[np.ndarray, np.ndarray]]:
    """60 training and 40 test samples, balanced and clear of the teacher's threshold."""
    rng = np.random.default_rng(seed)
    states = random_inputs(1200, rng)
    scores = so.Model(student("equivariant"), readout()).predict(TEACHER, states)
    scores -= np.median(scores)
    margin = max(0.04, 0.2 * scores.std())
    chosen = np.array([rng.choice(np.flatnonzero(sign * scores > margin), 50, False) for sign in (-1, 1)])
    parts = (rng.permutation(part.ravel()) for part in np.split(chosen, [30], axis=1))
    return [(states[part], scores[part] > 0) for part in parts]


def trained(name: str, seed: int, epochs: int) -> dict[str, Any]:
    """One student's figures, and the trajectory that the paper scores."""
    train, test = data_set(seed)
    model = so.Model(student(name), readout(), scale=3.5, bias=True)
    options = {"optimizer": so.Adam(0.045), "gradient": so.SPSA(0.055), "loss": "cross-entropy"}
    training = so.train(model, *train, epochs=epochs, seed=seed, **options)
    trajectory = training.trajectory(test[0][:PROBED_INPUTS], every=CHECKPOINT_SPACING)
    index = so.ideal(trajectory, SYMMETRY)
    published = index.rescore(PUBLISHED)
    accuracies = [np.mean((model.predict(training.weights[-1], x) > 0) == y) for x, y in (train, test)]
    figures = dict(zip(("train accuracy", "test accuracy"), accuracies, strict=True)) | {
        "H": index.sector_entropy.value,
        "D_inter": index.inter_sector.value,
        "D_mult": index.multiplicity.value,
        "M": index.metastability.value,
        "C": index.compliance.value,
        "Ψ (s = 0)": published.psi.value,
        "Ψ (s = 0.5)": index.psi.value,
    }
    norms = np.linalg.norm(training.gradients, axis=1)
    return {"figures": figures, "index": published, "norms": norms, "trajectory": trajectory}


def across_seeds(runs: list[dict[str, Any]], figure: str) -> np.ndarray:
    return np.array([run["figures"][figure] for run in runs])


def ranking(results: Results, figure: str) -> str:
    """The students by their mean, with a paired 95% interval on each gap."""
    values = {name: across_seeds(runs, figure) for name, runs in results.items()}
    order = sorted(values, key=lambda name: -values[name].mean())
    lines = [f"{figure}: {order[0]}"]
    for upper, lower in pairwise(order):
        gaps = values[upper] - values[lower]
        reach = stats.t.ppf(0.975, len(gaps) - 1) * stats.sem(gaps)
        lines[0] += f" {'>' if gaps.mean() > reach else '≈'} {lower}"
        wins = f"ahead on {np.count_nonzero(gaps > 0)} of {len(gaps)} seeds"
        lines.append(f"  {upper} − {lower} = {gaps.mean():.3f} ± {reach:.3f}, {wins}")
    return "\n".join(lines)


def sensitivities(results: Results) -> dict[str, np.ndarray]:
    """Table 3, in percent. The trained row is the mean over seeds."""
    shares = {
        f"{group} example": so.sensitivity(*(case.exact_index().rescore(PUBLISHED) for case in pair), GAMMAS)
        for group, pair in PAIRS.items()
    }
    pairs = zip(results["equivariant"], results["non-equivariant"], strict=True)
    shares["Trained U(1) task"] = np.mean(
        [so.sensitivity(a["index"], b["index"], GAMMAS) for a, b in pairs], 0
    )
    return {name: 100 * share for name, share in shares.items()}


def new_axes(**labels: str) -> Axes:
    return new_figure(7.5, 3.6).add_subplot(**labels)


def grouped_bars(ax: Axes, groups: list[str], heights: dict[str, Any], errors: dict[str, Any]) -> Axes:
    for offset, name in zip((-0.27, 0, 0.27), STUDENTS, strict=True):
        positions = np.arange(len(groups)) + offset
        ax.bar(positions, heights[name], 0.25, yerr=errors[name], color=COLOURS[name], label=name)
    ax.set_xticks(range(len(groups)), groups)
    return ax


def seed_bars(results: Results, figures: list[str], title: str) -> Axes:
    values = {name: np.array([across_seeds(runs, f) for f in figures]) for name, runs in results.items()}
    heights = {name: value.mean(axis=1) for name, value in values.items()}
    errors = {name: value.std(axis=1, ddof=1) for name, value in values.items()}
    return grouped_bars(new_axes(title=title, ylabel="Mean and σ over seeds"), figures, heights, errors)


def draw_paper_figures(results: Results, shares: dict[str, np.ndarray], out: Path) -> None:
    accuracy = seed_bars(results, ["train accuracy", "test accuracy"], "Figure 5. Accuracy")
    accuracy.axhline(0.5, color="0.3", linestyle="--", linewidth=1)
    terms = ["H", "D_inter", "D_mult", "M", "C", "Ψ (s = 0)", "Ψ (s = 0.5)"]
    components = seed_bars(results, terms, "Figure 6. The index and its components")
    norms = new_axes(title="Figure 7. SPSA gradients", xlabel="Epoch", ylabel="Norm, with σ over seeds")
    for name, runs in results.items():
        series = np.array([run["norms"] for run in runs])
        epochs, mean, spread = np.arange(series.shape[1]) + 1, series.mean(axis=0), series.std(axis=0, ddof=1)
        norms.plot(epochs, mean, color=COLOURS[name], label=name)
        norms.fill_between(epochs, (mean - spread).clip(0), mean + spread, color=COLOURS[name], alpha=0.2)
    robust = new_axes(title="Figure 8. The symmetric case ranks higher", xlabel="γ", ylabel="Weightings (%)")
    for (name, share), marker in zip(shares.items(), "os^", strict=True):
        robust.plot(GAMMAS, share, marker=marker, label=name)
    for number, ax in enumerate((accuracy, components, norms, robust), start=5):
        save(ax, out / f"figure_{number}.png")


def save(ax: Axes, path: Path) -> None:
    ax.figure.legend(loc="outside lower center", ncols=3, frameon=False)
    ax.figure.savefig(path, dpi=150)


def measure_on_device(results: Results, backend_name: str, shots: int, out: Path) -> None:
    backend, sides = so.load_backend(backend_name), {}
    for name, runs in results.items():
        both = so.Experiment(runs[0]["trajectory"], SYMMETRY, shots=shots, seed=1).run(backend).compare()
        sides[name] = [both.ideal.psi, both.device.psi, both.device.psi_device]
    groups = ["ideal Ψ_G", "measured Ψ_G", "Ψ_device"]
    show_table(out / "device.csv", [backend_name, *groups], [[name, *row] for name, row in sides.items()])
    heights = {name: [e.value for e in row] for name, row in sides.items()}
    errors = {
        name: np.transpose([(e.value - e.low, e.high - e.value) for e in row]) for name, row in sides.items()
    }
    ax = new_axes(title=f"The first seed on {backend_name}", ylabel="Index at s = 0.5, with 95% interval")
    save(grouped_bars(ax, groups, heights, errors), out / "device.png")


def main() -> None:
    options = parse_options(
        __file__, __doc__, {"--backend": {"default": "fake_torino", "help": "a simulated backend"}}
    )
    if re.fullmatch(r"ibm[_-]\w+", options.backend.strip(), re.IGNORECASE):
        sys.exit(f"--backend {options.backend} would spend device time without asking. Give a simulated one.")
    seeds, epochs, shots = (2, 2, 1000) if options.quick else (20, 65, 4000)
    results = {name: [trained(name, seed, epochs) for seed in range(seeds)] for name in STUDENTS}

    figures = list(results["hybrid"][0]["figures"])
    rows = []
    for name, runs in results.items():
        columns = (across_seeds(runs, figure) for figure in figures)
        rows.append([name, *(f"{column.mean():.3f} ± {column.std(ddof=1):.3f}" for column in columns)])
    show_table(options.out / "students.csv", [f"mean ± σ over {seeds} seeds", *figures], rows)
    rankings = "\n".join(ranking(results, figure) for figure in ("test accuracy", "Ψ (s = 0)", "Ψ (s = 0.5)"))
    (options.out / "ranking.txt").write_text(rankings + "\n", encoding="utf-8")
    print(rankings + "\n")

    shares = sensitivities(results)
    rows = [[name, *(f"{each:.1f}" for each in share)] for name, share in shares.items()]
    show_table(options.out / "table_3.csv", ["Table 3 (%)", *(f"γ = {gamma}" for gamma in GAMMAS)], rows)
    draw_paper_figures(results, shares, options.out)
    measure_on_device(results, options.backend, shots, options.out)


if __name__ == "__main__":
    main()
