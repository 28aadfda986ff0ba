"""Fits the constants with which "auto" ranks designs, to the intervals that designs really give for U(1).

Tomography is measured on every kind of trajectory in `_states.py`. Two copies run the circuits of
`protocols.py` with 1% errors in gates and readout, since calibrating the pairing gates is much of their cost.
The fit is by least squares in the logarithm of each design's root mean square half-width.
"""

from dataclasses import asdict, replace
from itertools import product

import numpy as np
import protocols
from _harness import argument_parser, header, publish, rms, row
from _states import KINDS, DenseDevice, trajectory_states
from scipy.optimize import least_squares

import qiskit_symorg as so
from qiskit_symorg.index.index import TERMS, score
from qiskit_symorg.protocols.base import Goal
from qiskit_symorg.protocols.choice import PROTOCOLS
from qiskit_symorg.protocols.error_model import ErrorModel

IN_USE = ErrorModel()
FITTED = {name: value for name, value in asdict(IN_USE).items() if name != "pair_error"}


def half_widths(index):
    """Of the intervals of w_H H + w_M M, and of w_D D."""
    widths = so.Scoring().weights * [getattr(index, t).high - getattr(index, t).low for t in TERMS] / 2
    return np.hypot(widths[0], widths[3]), np.hypot(widths[1], widths[2])


def tomography_designs(sizes, seeds):
    """(symmetry, steps, schemes) and the two half-widths, for each design."""
    for qubits, steps in sizes:
        symmetry, found, schemes = so.U1(qubits), {}, {}
        for seed in range(seeds):
            states = trajectory_states(KINDS[seed % len(KINDS)], symmetry, steps, [qubits, steps, seed])
            device = DenseDevice(states, symmetry)
            for protocol, shots in product(("pauli", "shadows"), (1000, 4000, 16_000)):
                if protocol == "shadows" or shots >= 5 * 3**qubits:
                    outcome = device.outcome(shots, seed, protocol)
                    index = score(PROTOCOLS[protocol].statistics(outcome, symmetry, mitigate=False))
                    found.setdefault((protocol, shots), []).append(half_widths(index))
                    schemes[protocol, shots] = outcome.design.schemes
        yield from (((symmetry, steps, schemes[key]), rms(found[key], axis=0)) for key in found)


def two_copy_designs(widths, seeds):
    for qubits, shots in product(widths, (1000, 8000)):
        backend = so.Noise(depolarizing=0.01, readout=0.01).backend(2 * qubits)
        experiments = [protocols.experiment(qubits, "two-copy", shots, seed) for seed in range(seeds)]
        found = [half_widths(replace(each, calibration=True).run(backend).index()) for each in experiments]
        goal = Goal(experiments[0].trajectory, so.U1(qubits), shots)
        yield (goal.symmetry, goal.num_steps, PROTOCOLS["two-copy"].design(goal).schemes), rms(found, axis=0)


def table(measured):
    def residuals(logs):
        model = replace(IN_USE, **dict(zip(FITTED, np.exp(logs), strict=True)))
        return np.log(
            [
                [model.population_error(*design), model.coherence_error(*design)] / error
                for design, error in measured
            ]
        ).ravel()

    start = np.log(list(FITTED.values()))
    fit = least_squares(residuals, start)
    spread = rms(fit.fun) * np.sqrt(np.diag(np.linalg.pinv(fit.jac.T @ fit.jac)))
    yield header("Constant", "In use", "Fitted", "Relative standard error")
    yield from map(row, FITTED, FITTED.values(), np.exp(fit.x), spread)
    yield (
        f"\nOver {len(measured)} designs the model is typically off by a factor of "
        f"{np.exp(rms(residuals(start))):.2f} as in use, and {np.exp(rms(fit.fun)):.2f} as fitted."
    )


def main():
    options = argument_parser(__file__, __doc__).parse_args()
    sizes = [(3, 2), (3, 20), (4, 6), (5, 2), (5, 12), (6, 4), (7, 2), (8, 2)]
    sizes, widths, seeds = (sizes[:1], [2], 3) if options.quick else (sizes, [3, 4, 5], 10)
    publish(table([*tomography_designs(sizes, seeds), *two_copy_designs(widths, seeds // 2)]), options.out)


if __name__ == "__main__":
    main()
