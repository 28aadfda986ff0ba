"""The shots that each protocol needs to bring the error of Ψ_G for U(1) down to 0.01, against the qubits.

The circuit is an RY encoder and two XY layers with random values, simulated without noise, probes or
calibration. An error is the root mean square over seeds, each with a trajectory of its own.
"""

from bisect import bisect_left
from functools import cache
from itertools import chain, groupby

import numpy as np
from _harness import (
    argument_parser,
    header,
    publish,
    rms,
    row,
)
from matplotlib.figure import Figure

import qiskit_symorg as so

STEPS, WANTED = 6, 0.01
WIDTHS = {"pauli": range(2, 9), "shadows": range(2, 9), "two-copy": [*range(2, 9), 10]}
AER = so.load_backend("aer")


@cache
def case(n, seed):
    rng, ansatz = np.random.default_rng([n, seed]), so.ansatzes.xy(n)
    drift = np.linspace(0, 1, STEPS)[:, None]
    weights = rng.normal(size=ansatz.num_parameters) + drift * rng.normal(size=ansatz.num_parameters)
    inputs = rng.uniform(0.5, 1.6, n) * (1 + 0.4 * np.sin(6 * drift))
    trajectory = so.Trajectory(ansatz, weights, encoder=so.ansatzes.ry_encoder(n), inputs=inputs)
    return trajectory, so.ideal(trajectory, so.U1(n)).psi.value


def experiment(n, protocol, shots, seed=0):
    options = {"protocol": protocol, "shots": shots, "seed": seed, "probes": False, "calibration": False}
    return so.Experiment(case(n, seed)[0], so.U1(n), **options)


@cache
def errors(n, protocol, shots, seeds):
    runs = (experiment(n, protocol, shots, seed).run(AER) for seed in range(seeds))
    return np.array([run.index().psi.value - case(n, seed)[1] for seed, run in enumerate(runs)])


def accepts(n, protocol, shots):
    try:
        experiment(n, protocol, shots)
    except so.InputError:
        return False
    return True


def shots_needed(n, protocol, seeds):
    """The shots for the wanted error, or the fewest that the protocol accepts if those are enough.

    They are doubled or halved until two errors enclose the wanted one, and interpolated on log scales.
    """
    fewest = bisect_left(range(10**6), True, key=lambda shots: accepts(n, protocol, shots))

    def error(shots):
        return rms(errors(n, protocol, shots, seeds))

    low = high = max(1000, fewest)
    while error(high) > WANTED:
        low, high = high, 2 * high
    while error(low) <= WANTED:
        if low == fewest:
            return fewest
        low, high = max(low // 2, fewest), low
    return np.exp(np.interp(np.log(WANTED), np.log([error(high), error(low)]), np.log([high, low])))


def plot(needs, path):
    figure = Figure(figsize=(6.4, 4), layout="constrained")
    ax = figure.subplots()
    for (protocol, by_width), marker in zip(needs.items(), "os^", strict=True):
        ax.semilogy(list(by_width), list(by_width.values()), marker=marker, label=protocol)
    ax.set(
        xlabel="Qubits",
        ylabel="Shots a step",
        title=f"Shots for an error of {WANTED} in $\\Psi_G$, without noise",
    )
    ax.grid(alpha=0.3)
    ax.legend(frameon=False)
    figure.savefig(path, dpi=150)


def needs_table(widths, seeds, folder):
    needs = {name: {n: shots_needed(n, name, seeds) for n in WIDTHS[name] if n in widths} for name in WIDTHS}
    plot(needs, folder / "protocols.png")
    yield f"Shots a step for an error of {WANTED}: {STEPS} steps, {seeds} seeds.\n"
    yield header("Qubits", *needs)
    for n in widths:
        yield row(
            n, *(f"{round(found[n], -2):,.0f}" if n in found else "not run" for found in needs.values())
        )


def two_copy_table(widths, seeds):
    yield f"\nTwo copies with 30,000 shots a step, over {seeds} seeds.\n"
    yield header("Qubits", "Error", "Largest error")
    for n in widths:
        found = errors(n, "two-copy", 30_000, seeds)
        yield row(n, f"{rms(found):.4f}", f"{np.abs(found).max():.4f}")


def choice(n, shots):
    return experiment(n, "auto", shots).plan(AER).protocol


def choice_table(widths, shots, seeds):
    yield f'\nThe error with {shots:,} shots a step, and the choice of "auto".\n'
    yield header("Qubits", *WIDTHS, "auto", "Over the least")
    for n in widths:
        found = {name: rms(errors(n, name, shots, seeds)) for name in WIDTHS if accepts(n, name, shots)}
        cells = (f"{found[name]:.4f}" if name in found else "refused" for name in WIDTHS)
        chosen = choice(n, shots)
        yield row(n, *cells, chosen, f"{found[chosen] / min(found.values()):.1f}")


def switch_table(widths):
    yield "\n" + header("Shots a step", 'Where "auto" switches on a noiseless simulator')
    for shots in (1000, 4000, 30_000):
        spans = groupby(widths, key=lambda n, shots=shots: choice(n, shots))
        yield row(f"{shots:,}", ", ".join(f"{name} from {next(span)} qubits" for name, span in spans))


def main():
    parser = argument_parser(__file__, __doc__)
    parser.add_argument("--seeds", type=int, default=30)
    options = parser.parse_args()
    if options.quick:
        tables = needs_table([2], 2, options.out), two_copy_table([4], 2), choice_table([3], 4000, 2)
    else:
        tables = (
            two_copy_table([8, 10], 20),
            needs_table(WIDTHS["two-copy"], options.seeds, options.out),
            choice_table(range(3, 9), 4000, options.seeds),
            switch_table(range(2, 25)),
        )
    publish(chain(*tables), options.out)


if __name__ == "__main__":
    main()
