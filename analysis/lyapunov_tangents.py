"""The cost of one tangent vector, and how often its interval covers the exact exponent on the same path.

Four qubits with 16 or 48 weights learn four numbers from random first weights, with 1,000 shots a circuit and
readout errors of 1% and 3%.
"""

import numpy as np
from _output import parse_options, show_table
from qiskit.circuit.library import real_amplitudes

import qiskit_symorg as so

INPUTS, TARGETS = np.random.default_rng(0).uniform(0, np.pi, (4, 4)), [0.5, -0.5, 0.3, -0.2]
CASES = [
    (16, so.SGD(0.1, batch=1), 40),
    (16, so.SGD(1.5, batch=1), 40),
    (16, so.Adam(0.05, batch=1), 30),
    (16, so.Adam(0.8, batch=1), 30),
    (48, so.SGD(0.05, batch=1), 25),
    (48, so.SGD(1.0, batch=1), 25),
]


def case(weights: int, optimizer: so.SGD | so.Adam, seeds: range, epochs: int) -> list[object]:
    ansatz = real_amplitudes(4, reps=weights // 4 - 1, entanglement="circular")
    data = so.Model(ansatz, "ZZZZ", so.ansatzes.ry_encoder(4)), INPUTS, TARGETS
    options = {
        "optimizer": optimizer,
        "epochs": epochs,
        "shots": 1000,
        "backend": so.Noise(readout=(0.01, 0.03)).backend(4),
    }
    plain, more = (so.plan_training(*data, **options, tangents=k).executions for k in (None, 1))
    exact, measured = [], []
    for seed in seeds:
        initial = np.random.default_rng(seed).uniform(-np.pi, np.pi, weights)
        training = so.train(*data, **options, initial=initial, tangents=1, seed=seed)
        exact.append(training.lyapunov(simulated=True).value[0])
        measured.append(training.lyapunov()[0])
    found = so.Estimate.stack(measured)
    errors = found.value - exact
    return [
        weights,
        f"{type(optimizer).__name__}({optimizer.rate:g})",
        f"{more / plain:.2f}",
        float(np.mean(exact)),
        f"{errors.mean():+.3f} ± {errors.std():.3f}",
        f"−{np.median(found.value - found.low):.3f}, +{np.median(found.high - found.value):.3f}",
        f"{found.covers(np.array(exact)).sum()} of {len(seeds)}",
    ]


def main() -> None:
    options = parse_options(__file__, __doc__)
    rows = [
        case(
            weights,
            optimizer,
            range(100 * number, 100 * number + (1 if options.quick else seeds)),
            1 if options.quick else 10,
        )
        for number, (weights, optimizer, seeds) in enumerate(CASES[:1] if options.quick else CASES)
    ]
    header = ["Weights", "Optimiser", "Times the shots", "Exact λ₁", "Error", "Median interval", "Covered"]
    show_table(options.out / "coverage.csv", header, rows)


if __name__ == "__main__":
    main()
