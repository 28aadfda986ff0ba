"""How often the intervals hold the truth for the groups other than U(1) and SU(2), on four qubits."""

from _harness import (
    argument_parser,
    header,
    publish,
    rms,
    row,
)
from accuracy import READOUT, measure

import qiskit_symorg as so

KINDS = ("frozen", "one sector", "spread out", "noisy")
GROUPS = {
    "Parity": so.Parity,
    "SpinFlip": so.SpinFlip,
    "Reflection": so.Reflection,
    "Translation": so.Translation,
    "Permutation": so.Permutation,
    "U1 * Reflection": lambda n: so.U1(n) * so.Reflection(n),
    "U1 on qubits 0 and 2": lambda n: so.U1(n, qubits=[0, 2]),
    "Generators N and XXXX": lambda n: so.Symmetry.from_generators([*so.U1(n).generators, "X" * n]),
}
COLUMNS = (
    "trajectory",
    "readout error",
    "truth",
    "error",
    "half-width",
    "coverage",
    "least component coverage",
)


def tables(groups, options):
    yield header("group", *COLUMNS)
    results = {name: [] for name in groups}
    for position, (name, group) in enumerate(groups.items()):
        for column, kind in enumerate(KINDS):
            case = measure(group, 4, kind, "auto", READOUT if (position + column) % 2 else (0, 0), options)
            results[name].append(case)
            yield row(name, *(case[key] for key in COLUMNS), style=".4f")
    yield "\n" + header("group", "least coverage of Ψ_G", "of a component", "pooled half-width over error")
    for name, cases in results.items():
        least = [f"{min(case[key] for case in cases):.1%}" for key in COLUMNS[-2:]]
        width, error = (rms([case[key] for case in cases]) for key in ("half-width", "error"))
        yield row(name, *least, f"{width / error:.1f}", style=".4f")


def main():
    parser = argument_parser(__file__, __doc__)
    parser.add_argument("--steps", type=int, default=4)
    parser.add_argument("--seeds", type=int, default=200)
    parser.add_argument("--states-seed", type=int, default=2027, help="draws other trajectories")
    parser.set_defaults(baseline_seeds=1)
    options = parser.parse_args()
    if options.quick:
        options.steps, options.seeds = 3, 2
    groups = dict(list(GROUPS.items())[-2:]) if options.quick else GROUPS
    publish(tables(groups, options), options.out)


if __name__ == "__main__":
    main()
