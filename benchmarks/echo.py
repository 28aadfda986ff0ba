"""An echo's error under noise, with and without extrapolation, and the coverage of its intervals."""

from itertools import product

import numpy as np
from _harness import argument_parser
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


def table(steps, shots):
    yield f"Four qubits, {steps} random rows of weights, W = X0 and Z1, {shots:,} shots a step.\n"
    yield "| circuit | CZ | noise | start | extrapolated | stderr | RMS error | largest error | coverage |"
    yield "|---" * 9 + "|"
    cases = product(CIRCUITS.items(), NOISES.items(), (None, "0101"), (False, True))
    for (name, ansatz), (kind, noise), initial, extrapolate in cases:
        weights = np.random.default_rng(1).uniform(-np.pi, np.pi, (steps, ansatz.num_parameters))
        trajectory, backend = so.Trajectory(ansatz, weights), noise.backend(4)
        options = {"shots": shots, "initial": initial, "extrapolate": extrapolate, "seed": 1}
        runs = [so.Echo(trajectory, butterfly, **options).run(backend) for butterfly in ("X0", "Z1")]
        results = [(run.otoc(), run.exact.value) for run in runs]
        errors = np.array([abs(otoc.value - exact) for otoc, exact in results])
        stderr = np.sqrt(np.mean([otoc.stderr**2 for otoc, _ in results]))
        coverage = np.mean([otoc.covers(exact) for otoc, exact in results])
        yield (
            f"| {name} | {so.Echo(trajectory, 'X0').plan(backend).two_qubit_gates} | {kind} "
            f"| {initial or 'all states'} | {'yes' if extrapolate else 'no'} | {stderr:.3f} "
            f"| {np.sqrt(np.mean(errors**2)):.3f} | {errors.max():.3f} | {coverage:.0%} |"
        )


def main():
    parser = argument_parser(__file__, __doc__)
    options = parser.parse_args()
    text = "\n".join(table(1, 4000) if options.quick else table(20, 200_000))
    options.out.mkdir(parents=True, exist_ok=True)
    (options.out / "echo.md").write_text(text + "\n", encoding="utf-8")
    print(text)


if __name__ == "__main__":
    main()
