"""How much closer to the ideal the extrapolated components are than the device's, and their coverage.

Both sides get 40,000 shots a step: the device's values come from a separate run that folds nothing. Errors
are root mean squares over H, D_inter, D_mult and M, pooled over the trajectories.
"""

from collections import defaultdict
from dataclasses import replace

import numpy as np
from _harness import argument_parser, header, publish, rms, row

import qiskit_symorg as so

COMPONENTS = ("sector_entropy", "inter_sector", "multiplicity", "metastability")
NOISES = {
    "depolarising 0.5%": lambda: so.Noise(depolarizing=0.005, readout=0.01).backend(6),
    "depolarising 1%": lambda: so.Noise(depolarizing=0.01, readout=0.01).backend(6),
    "fake_fez": lambda: so.load_backend("fake_fez"),
    "coherent, with damping": lambda: so.Noise(over_rotation=0.1, amplitude_damping=0.004).backend(6),
    "depolarising 2.5%": lambda: so.Noise(depolarizing=0.025, readout=0.01).backend(6),
}


def experiment(number, seed, steps, protocol):
    """Goes through 4, 5 and 6 qubits for each of four kinds of circuit, with new angles each time."""
    rng, n, kind = np.random.default_rng([seed, number]), 4 + number % 3, number // 3 % 4
    ansatz, symmetry = [
        (so.ansatzes.xy(n, 2), so.U1(n)),
        (so.ansatzes.heisenberg(n, 2), so.SU2(n)),
        (so.ansatzes.xy(n, 1, ring=True, breaking=True), so.U1(n)),
        (so.ansatzes.xy(n, 3), so.U1(n)),
    ][kind]
    weights = rng.normal(size=ansatz.num_parameters) + rng.normal(0, 0.3, (steps, ansatz.num_parameters))
    inputs = rng.uniform(0, rng.uniform(1, np.pi), (steps, n))
    trajectory = so.Trajectory(ansatz, weights, encoder=so.ansatzes.ry_encoder(n), inputs=inputs)
    subsystem = [1, 2, 3] if kind == 3 else None
    return so.Experiment(
        trajectory, symmetry, subsystem=subsystem, protocol=protocol, shots=40_000, seed=number + seed
    )


def measured(plain, backend):
    """For each field: the device's error, the extrapolation's, its coverage and its half-width."""
    device, ideal = plain.run(backend).index(), plain.ideal
    extrapolated = replace(plain, extrapolate=True).run(backend).extrapolated()
    for name in (*COMPONENTS, "psi", "breaking"):
        if own := getattr(device, name):
            truth, found = getattr(ideal, name).value, getattr(extrapolated, name)
            half = found and (found.high - found.low) / 2
            yield name, found and (own.value - truth, found.value - truth, found.covers(truth), half)


def lines(noises, numbers, *options):
    yield header(
        "Noise", "Fields", "Values", "None", "Device", "Extrapolated", "Closer", "Covered", "Half-width"
    )
    for noise in noises:
        backend, found = NOISES[noise](), defaultdict(list)
        for number in numbers:
            plain = experiment(number, *options)
            for name, errors in measured(plain, backend):
                pooled = ["components", f"components, {type(plain.symmetry).__name__}"] * (name in COMPONENTS)
                for group in (*pooled, name):
                    found[group].append(errors)
        for name, values in sorted(found.items()):
            if known := list(filter(None, values)):
                before, after, covered, half = np.transpose(known)
                errors = rms(before), rms(after)
                cells = *errors, errors[0] / errors[1], f"{covered.mean():.0%}", np.median(half)
                yield row(noise, name, len(known), len(values) - len(known), *cells)


if __name__ == "__main__":
    parser = argument_parser(__file__, __doc__)
    parser.add_argument("--seed", type=int, default=11, help="the method was developed on seeds 0 to 3")
    parser.add_argument("--trajectories", type=int, default=36)
    parser.add_argument("--steps", type=int, default=10)
    parser.add_argument("--protocol", default="auto")
    options = parser.parse_args()
    size = (list(NOISES)[:1], [0]) if options.quick else (NOISES, range(options.trajectories))
    publish(lines(*size, options.seed, options.steps, options.protocol), options.out)
