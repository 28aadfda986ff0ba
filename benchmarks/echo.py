"""An echo's error under noise, with and without extrapolation, and the coverage of its intervals."""

from itertools import product

import numpy as np
from _harness import argument_parser, header, publish, rms, row
from qiskit.circuit.library import efficient_su2

import qiskit_symorg as so

CIRCUITS = {
    "XY line, 4 layers": so.ansatzes.xy(4, 4),
    "XY ring, 3 layers": so.ansatzes.xy(4, 3, ring=True),
    "`efficient_su2`, 8 layers": efficient_su2(4, reps=8),
    "XY line, 8 layers": so.ansatzes.xy(4, 8),
}
NOISES = {
    "1% depolarising": so.Noise(depolarizing=0.01, one_qubit_share=0),
    "0.1 rad on each CZ": so.Noise(over_rotation=0.1, one_qubit_share=0),
}


def table(circuits, steps, shots):
    yield f"Four qubits, {steps} random rows of weights, W = X0 and Z1, {shots:,} shots a step.\n"
    yield header(
        "circuit", "CZ", "noise", "start", "extrapolated", "stderr", "RMS error", "largest error", "coverage"
    )
    cases = product(circuits, NOISES.items(), (None, "0101"), (False, True))
    for (name, ansatz), (kind, noise), initial, extrapolate in cases:
        weights = np.random.default_rng(1).uniform(-np.pi, np.pi, (steps, ansatz.num_parameters))
        trajectory, backend = so.Trajectory(ansatz, weights), noise.backend(4)
        options = {"shots": shots, "initial": initial, "extrapolate": extrapolate, "seed": 1}
        runs = [so.Echo(trajectory, butterfly, **options).run(backend) for butterfly in ("X0", "Z1")]
        results = [(run.otoc(), run.exact.value) for run in runs]
        errors = np.array([abs(otoc.value - exact) for otoc, exact in results])
        figures = rms([otoc.stderr for otoc, _ in results]), rms(errors), errors.max()
        coverage = np.mean([otoc.covers(exact) for otoc, exact in results])
        case = name, so.Echo(trajectory, "X0").plan(backend).two_qubit_gates, kind, initial or "all states"
        yield row(*case, "yes" if extrapolate else "no", *figures, f"{coverage:.0%}", style=".3f")


def main():
    parser = argument_parser(__file__, __doc__)
    options = parser.parse_args()
    small = [("XY line, 1 layer", so.ansatzes.xy(4, 1))], 1, 4000
    publish(table(*small) if options.quick else table(CIRCUITS.items(), 20, 200_000), options.out)


if __name__ == "__main__":
    main()
