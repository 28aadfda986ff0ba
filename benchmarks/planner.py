"""The standard error that `Experiment.plan` was asked for, against the scatter of Ψ_G that then occurs.

The scatter is the standard deviation over runs with seeds that the planner did not see.
"""

import time
from dataclasses import replace

import numpy as np
from _harness import (
    argument_parser,
    header,
    publish,
    row,
)

import qiskit_symorg as so

STEPS = 8
CASES = [
    # Group, qubits, trajectory, backend, wanted standard error.
    (so.U1, 4, "spread out", "aer", 0.002),
    (so.U1, 4, "spread out", "fake_torino", 0.005),
    (so.U1, 4, "frozen", "aer", 0.002),
    (so.U1, 4, "frozen", "noise", 0.005),
    (so.U1, 4, "one sector", "noise", 0.005),
    (so.U1, 5, "spread out", "noise", 0.004),
    (so.SU2, 4, "spread out", "aer", 0.005),
    (so.SU2, 4, "spread out", "noise", 0.01),
    (so.SU2, 4, "frozen", "aer", 0.01),
    (so.SU2, 4, "frozen", "fake_torino", 0.005),
]


def trajectory(group, n, kind):
    """A frozen one repeats its first step. Bit strings as inputs keep U(1) in one sector."""
    rng = np.random.default_rng(n)
    ansatz = (so.ansatzes.xy if group is so.U1 else so.ansatzes.heisenberg)(n)
    weights, inputs = rng.normal(size=(STEPS, ansatz.num_parameters)), rng.uniform(0, np.pi, (STEPS, n))
    if kind == "frozen":
        weights, inputs = weights[[0] * STEPS], inputs[0]
    if kind == "one sector":
        inputs = np.pi * (np.arange(n) % 2)
    return so.Trajectory(ansatz, weights, encoder=so.ansatzes.ry_encoder(n), inputs=inputs)


def table(cases, seeds, first_seed):
    titles = "Protocol", "Shots a step", "Wanted", "Promised", "Occurred", "Over promised", "CPU s to plan"
    yield header("Group", "Trajectory", "Backend", *titles)
    ratios = []
    for group, n, kind, device, wanted in cases:
        noise = so.Noise(depolarizing=0.01, readout=(0.01, 0.04))
        backend = noise.backend(n) if device == "noise" else so.load_backend(device)
        experiment = so.Experiment(trajectory(group, n, kind), group(n), seed=first_seed)
        start = time.process_time()
        plan = experiment.plan(backend, stderr=wanted)
        seconds = time.process_time() - start
        later = range(first_seed + 1, first_seed + 1 + seeds)
        runs = (replace(experiment, shots=plan.shots, seed=seed).run(backend) for seed in later)
        scatter = np.std([run.index().psi.value for run in runs], ddof=1)
        ratios.append(scatter / plan.expected_stderr)
        errors = (f"{error:.4f}" for error in (wanted, plan.expected_stderr, scatter))
        cells = plan.protocol, f"{plan.shots:,}", *errors, f"{ratios[-1]:.2f}", f"{seconds:.1f}"
        yield row(group(n), kind, device, *cells)
    yield (
        f"\nThe scatter is {min(ratios):.2f} to {max(ratios):.2f} times what was promised. "
        f"From {seeds} seeds, each is known to about {1 / np.sqrt(2 * seeds - 2):.0%}."
    )


def main():
    parser = argument_parser(__file__, __doc__)
    parser.add_argument("--seeds", type=int, default=60)
    parser.add_argument("--first-seed", type=int, default=1000, help="the planner's; the runs take the next")
    options = parser.parse_args()
    cases, seeds = ([(so.U1, 2, "spread out", "aer", 0.01)], 2) if options.quick else (CASES, options.seeds)
    publish(table(cases, seeds, options.first_seed), options.out)


if __name__ == "__main__":
    main()
