"""The figures of Choudhury, Dutta and Ray (arXiv:2011.07145), and where a real optimiser turns chaotic.

The paper states no initial conditions, nor the matrices behind its Figures 5 to 9, so the curves here show
the same regimes and not the same digits.
"""

from pathlib import Path

import numpy as np
from _output import new_figure, parse_options, show_table
from matplotlib.colors import TwoSlopeNorm

import qiskit_symorg as so

PUBLISHED_RATES = {0.85: 1.296, 1.1: 1.632, 1.35: 1.950, 1.6: 2.286, 1.85: 2.738}
INITIAL, OPTIMUM = np.array([0.1, 0.2]), np.array([0.5, 0.5])
OTHER_REGIMES = {
    "5. One negative": [[1, 0], [0, -0.5]],
    "6. Damped": [[0.5, 2], [-2, 0.5]],
    "7. Weakly damped": [[0.1, 1], [-1, 0.1]],
    "8. Undamped": [[0, 1], [-1, 0]],
    "9. Both negative": [[-1, 0], [0, -0.5]],
}
MARKS = {"chaotic": "×", "marginal": "·", "too short to tell": "?", "stable": ""}


def exponential_regime(out: Path) -> None:
    figure = new_figure(11, 3.4)
    curves = {
        "log_complexity": "Figure 2. ln C",
        "implied_otoc": "Figure 3. exp(−C)",
        "entropy": "Figure 4. S / β",
    }
    axes, rows = figure.subplots(1, 3), []
    for eigenvalue, published in PUBLISHED_RATES.items():
        flow = so.reduced_flow(eigenvalue * np.eye(2), initial=INITIAL, optimum=OPTIMUM, duration=8)
        for ax, (field, title) in zip(axes, curves.items(), strict=True):
            ax.plot(flow.times, getattr(flow, field), label=f"{eigenvalue}")
            ax.set(title=title, xlabel="Time", xlim=(0, 5))
        found = flow.growth_rate, flow.scrambling_time, flow.growth_rate / eigenvalue, published / eigenvalue
        rows.append([eigenvalue, *np.round(found, 3)])
    axes[0].legend(title="Eigenvalue")
    figure.savefig(out / "figures_2_to_4.png", dpi=150)
    show_table(out / "table_1.csv", ["Eigenvalue", "λ", "t*", "λ / eigenvalue", "in the paper"], rows)


def other_regimes(out: Path) -> None:
    figure = new_figure(13, 3)
    for ax, (title, matrix) in zip(figure.subplots(1, 5), OTHER_REGIMES.items(), strict=True):
        flow = so.reduced_flow(matrix, initial=INITIAL, optimum=OPTIMUM, duration=20)
        # These paths have no exponents of their own, so the optimum stands in for θ_ss in (4.23).
        ax.plot(flow.times, flow.weights @ (1 / (OPTIMUM - INITIAL)))
        eigenvalues = ", ".join(f"{value + 0:.2g}" for value in flow.encoder_eigenvalues.round(9))
        ax.set(title=f"Figure {title}\neig A = {eigenvalues}", xlabel="Time")
    figure.axes[0].set_ylabel("ln C, taken formally")
    figure.savefig(out / "figures_5_to_9.png", dpi=150)


def regression_task() -> tuple[so.Model, np.ndarray, np.ndarray]:
    """Two qubits and three weights, with 16 noisy targets from a teacher of the same form."""
    rng = np.random.default_rng(0)
    model = so.Model(so.ansatzes.xy(2, 1), {"IZ": 1, "IY": 1, "XI": 1}, so.ansatzes.ry_encoder(2))
    inputs = rng.uniform(0, np.pi, (16, 2))
    return model, inputs, model.predict([0.9, 0.5, -1.2], inputs) + rng.normal(0, 0.1, 16)


def exponent_map(out: Path, rates: list[float], batches: list[int], updates: int) -> None:
    task, spectra = regression_task(), {}
    for batch in batches:
        for rate in rates:
            epochs = updates * batch // len(task[2])
            spectra[batch, rate] = so.train(
                *task, optimizer=so.SGD(rate, batch), epochs=epochs, seed=1
            ).lyapunov()
    largest = np.reshape([spectrum.value[0] for spectrum in spectra.values()], (len(batches), len(rates)))
    figure = new_figure(9, 3.6)
    ax = figure.add_subplot(xlabel="Learning rate", ylabel="Batch size")
    norm = TwoSlopeNorm(0, min(largest.min(), -0.01), max(largest.max(), 0.01))
    image = ax.imshow(largest, origin="lower", aspect="auto", cmap="RdBu_r", norm=norm)
    for (batch, rate), spectrum in spectra.items():
        shade = "white" if abs(norm(spectrum.value[0]) - 0.5) > 0.3 else "black"
        ax.text(
            rates.index(rate),
            batches.index(batch),
            MARKS[spectrum.verdict],
            ha="center",
            va="center",
            c=shade,
        )
    ax.set_xticks(range(len(rates)), map(str, rates))
    ax.set_yticks(range(len(batches)), map(str, batches))
    ax.set_title("× chaotic, · marginal, ? too short to tell; the rest are stable")
    figure.colorbar(image, label="Largest exponent per update").ax.set_yscale("linear")
    figure.savefig(out / "exponent_map.png", dpi=150)
    rows = [[batch, *row.round(3)] for batch, row in zip(batches, largest, strict=True)]
    show_table(out / "exponent_map.csv", ["Batch \\ rate", *rates], rows)


def growth_beside_exponent(out: Path, rates: list[float], epochs: int) -> None:
    """The paper's growth rate and the optimiser's exponent, on the same runs."""
    rows = []
    for rate in rates:
        training = so.train(*regression_task(), optimizer=so.SGD(rate), epochs=epochs, seed=1)
        growth, spectrum = training.chaos().growth_rate, training.lyapunov()
        rows.append(
            [rate, "does not apply" if growth is None else f"{growth:.4f}", spectrum[0], spectrum.verdict]
        )
    show_table(
        out / "two_rates.csv", ["Learning rate", "Growth rate (4.27)", "Largest exponent", "Verdict"], rows
    )


def main() -> None:
    options = parse_options(__file__, __doc__)
    exponential_regime(options.out)
    other_regimes(options.out)
    if options.quick:
        exponent_map(options.out, [0.2, 1.0, 3.0], [2, 16], 64)
    else:
        rates = [0.25 * step for step in range(1, 15)]
        exponent_map(options.out, rates, [1, 2, 4, 8, 16], 1200)
    growth_beside_exponent(options.out, [0.1, 0.4, 1.0, 3.5], 100 if options.quick else 1200)


if __name__ == "__main__":
    main()
