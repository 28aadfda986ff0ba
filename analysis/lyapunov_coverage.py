"""How often the Lyapunov interval from 2,000 shots a circuit covers the exact exponent along the same path.

The model is one qubit, RY(θ), with ⟨Z⟩ trained towards 0.3 from θ = 1. The simulated device has readout
error and no other, so that mitigation and the noise of its calibration are tested too.
"""

import argparse
from pathlib import Path

import numpy as np
from _tables import write_table

import qiskit_symorg as so

RATES = (0.2, 0.55, 1.0, 1.3, 1.6, 1.8, 2.0)


def training(rate, epochs, **options):
    model = so.Model(so.ansatzes.ry_encoder(1), "Z")
    return so.train(model, None, [0.3], optimizer=so.SGD(rate), epochs=epochs, initial=[1.0], **options)


def coverage_row(rate, backend, seeds, epochs, exact_epochs):
    covered, widths = 0, []
    for seed in seeds:
        run = training(rate, epochs, backend=backend, shots=2000, hessians=True, seed=seed)
        largest = run.lyapunov()[0]
        covered += largest.covers(run.lyapunov(simulated=True).value[0])
        widths.append(largest.high - largest.low)
    exact = training(rate, exact_epochs).lyapunov()[0]
    return [rate, exact, f"{covered} of {len(seeds)}", f"{np.median(widths):.3f}", np.isinf(widths).sum()]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("output/lyapunov_coverage"))
    parser.add_argument("--quick", action="store_true", help="one short run at each rate")
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)
    repeats, epochs, exact_epochs = (1, 3, 100) if options.quick else (60, 25, 20_000)
    backend = so.Noise(readout=(0.01, 0.03)).backend(1)
    rows = [
        coverage_row(rate, backend, range(i * repeats, (i + 1) * repeats), epochs, exact_epochs)
        for i, rate in enumerate(RATES)
    ]
    header = ["Rate", "Exponent of an exact run", "Covered", "Median width", "Upper bound only"]
    write_table(options.out / "coverage.csv", header, rows)


if __name__ == "__main__":
    main()
