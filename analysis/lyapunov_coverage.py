"""How often the Lyapunov interval from 2,000 shots a circuit covers the exact exponent along the same path.

One model is a qubit, RY(θ), with ⟨Z⟩ trained towards 0.3 from θ = 1. The other has two qubits, three weights
and mini-batches. The simulated device has readout error and no other, so that mitigation and the noise of
its calibration are tested too.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from _output import parse_options, show_table

import qiskit_symorg as so

RATES = (0.2, 0.55, 1.0, 1.3, 1.6, 1.8, 2.0)


def one_qubit(rate: float, updates: int, **options: Any) -> so.Training:
    model = so.Model(so.ansatzes.ry_encoder(1), "Z")
    return so.train(model, None, [0.3], optimizer=so.SGD(rate), epochs=updates, initial=[1.0], **options)


def two_qubits(optimizer: so.SGD | so.Adam, updates: int, **options: Any) -> so.Training:
    model = so.Model(so.ansatzes.xy(2, 1), {"IZ": 1, "IY": 1, "XI": 1}, so.ansatzes.ry_encoder(2))
    inputs = np.random.default_rng(0).uniform(0, 3, (4, 2))
    targets = model.predict([0.9, 0.5, -1.2], inputs)
    return so.train(model, inputs, targets, optimizer=optimizer, epochs=updates // 2, **options)


def coverage(train: Callable[..., so.Training], seeds: range, updates: int) -> list[str]:
    """Over all exponents: the share covered, the median width and the share with an upper bound only."""
    backend, covered, widths = so.Noise(readout=(0.01, 0.03)).backend(2), [], []
    for seed in seeds:
        run = train(updates, backend=backend, shots=2000, hessians=True, seed=seed)
        spectrum = run.lyapunov()
        covered.append(spectrum.covers(run.lyapunov(simulated=True).value))
        widths.append(spectrum.high - spectrum.low)
    return [f"{np.mean(covered):.0%}", f"{np.median(widths):.3f}", f"{np.isinf(widths).mean():.0%}"]


def main() -> None:
    options = parse_options(__file__, __doc__)
    repeats, updates, exact_updates = (1, 2, 100) if options.quick else (60, 24, 20_000)
    cases = {f"One qubit, rate {rate}": partial(one_qubit, rate) for rate in RATES} | {
        "Two qubits, SGD": partial(two_qubits, so.SGD(0.5, batch=2)),
        "Two qubits, Adam": partial(two_qubits, so.Adam(0.1, batch=2)),
    }
    rows = []
    for number, (name, train) in enumerate(cases.items()):
        seeds = range(number * repeats, (number + 1) * repeats)
        rows.append([name, train(exact_updates, seed=0).lyapunov()[0], *coverage(train, seeds, updates)])
    header = ["Case", "Largest exponent of an exact run", "Covered", "Median width", "Upper bound only"]
    show_table(options.out / "coverage.csv", header, rows)


if __name__ == "__main__":
    main()
