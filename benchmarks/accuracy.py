"""The error of Ψ_G against linear inversion and its projection at equal shots, and its coverage."""

import numpy as np
from _baselines import linear_inversion, nearest_states, plug_in_psi
from _harness import argument_parser, header, publish, rms, row
from _states import KINDS, DenseDevice, trajectory_states

import qiskit_symorg as so

SHOTS = {3: 2000, 4: 4000, 5: 8000, 6: 12000, 7: 16000, 8: 24000}
COMPONENTS = ("sector_entropy", "inter_sector", "multiplicity", "metastability")
READOUT = (0.01, 0.05)
"""P(1|0) and P(0|1), on every qubit of every other case."""


def cases(quick):
    """(group, qubits, kind, protocol, readout errors)."""
    sizes = [(so.U1, 3, "auto"), (so.U1, 4, "auto"), (so.SU2, 4, "auto")]
    if not quick:
        sizes += [
            (so.U1, 5, "shadows"),
            (so.U1, 6, "auto"),
            (so.SU2, 6, "auto"),
            (so.U1, 8, "auto"),
            (so.SU2, 8, "auto"),
        ]
    for size, (group, qubits, protocol) in enumerate(sizes):
        for column, kind in enumerate(KINDS):
            yield group, qubits, kind, protocol, READOUT if (size + column) % 2 else (0, 0)


def measure(group, qubits, kind, protocol, readout, options):
    symmetry, shots = group(qubits), SHOTS[qubits]
    states = trajectory_states(
        kind, symmetry, options.steps, [options.states_seed, qubits, KINDS.index(kind)]
    )
    device = DenseDevice(states, symmetry, readout)
    truth = device.truth.psi.value
    psis, covered = [], []
    for seed in range(options.seeds):
        index = device.index(shots, seed, protocol)
        psis.append(index.psi)
        covered.append(
            [getattr(index, name).covers(getattr(device.truth, name).value) for name in COMPONENTS]
        )
    rng, plain = np.random.default_rng(0), []
    for _ in range(max(options.baseline_seeds // 3 ** max(qubits - 5, 0), 2)):
        matrices = linear_inversion(device, shots, rng)
        plain.append([plug_in_psi(part, symmetry) for part in (matrices, nearest_states(matrices))])
    inversion, projection = rms(np.subtract(plain, truth), axis=0)
    return {
        "group": group.__name__,
        "qubits": qubits,
        "trajectory": kind,
        "readout error": "yes" if any(readout) else "no",
        "truth": truth,
        "error": rms([psi.value - truth for psi in psis]),
        "inversion": inversion,
        "projection": projection,
        "half-width": rms([(psi.high - psi.low) / 2 for psi in psis]),
        "coverage": np.mean([psi.covers(truth) for psi in psis]),
        "least component coverage": np.mean(covered, axis=0).min(),
    }


def summarise(name, rows):
    """Pooled as root mean squares, against the better baseline of each case."""
    errors, best = (
        [case["error"] for case in rows],
        [min(case["inversion"], case["projection"]) for case in rows],
    )
    return (
        f"{name}: error {rms(errors):.4f}, baseline {rms(best):.4f}, ratio {rms(best) / rms(errors):.1f}; "
        f"worst case ratio {np.min(np.divide(best, errors)):.2f}; "
        f"half-width over error {rms([case['half-width'] for case in rows]) / rms(errors):.1f}; "
        f"least coverage {min(case['coverage'] for case in rows):.1%}, "
        f"of a component {min(case['least component coverage'] for case in rows):.1%}"
    )


def table(options):
    rows = []
    for case in cases(options.quick):
        rows.append(measure(*case, options))
        if len(rows) == 1:
            yield header(*rows[0])
        yield row(*rows[-1].values(), style=".4f")
    yield "\n" + summarise("U(1)", [case for case in rows if case["group"] == "U1"])
    if large := [case for case in rows if case["group"] == "SU2" and case["qubits"] >= 6]:
        yield summarise("SU(2) from 6 qubits", large)
    yield summarise("All", rows)


def main():
    parser = argument_parser(__file__, __doc__)
    parser.add_argument("--steps", type=int, default=12)
    parser.add_argument("--seeds", type=int, default=200)
    parser.add_argument("--baseline-seeds", type=int, default=200, help="Divided by 3 a qubit above 5.")
    parser.add_argument("--states-seed", type=int, default=2028, help="Draws other trajectories.")
    options = parser.parse_args()
    if options.quick:
        options.steps, options.seeds, options.baseline_seeds = 3, 2, 2

    publish(table(options), options.out)


if __name__ == "__main__":
    main()
