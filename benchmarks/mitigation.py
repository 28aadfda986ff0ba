"""Readout mitigation against none, for diagonal charges on 100 qubits.

A state is a random bit string in which some qubits are left undecided, with other chances at each of four
steps. Its populations are known in closed form.
"""

import time

import numpy as np
from _charges import misread, with_closed_form
from _harness import argument_parser, header, publish, rms, row
from scipy.stats import entropy
from threadpoolctl import threadpool_limits

import qiskit_symorg as so

CASES = [
    ("U(1)", 0.06),
    ("U(1)", 0.16),
    ("domain walls", 0.06),
    ("two U(1) charges", 0.06),
    ("dipole moment", 0.06),
]


def trial(symmetry, closed_form, worst, undecided, seed):
    rng, n = np.random.default_rng([1, seed]), symmetry.num_qubits
    chances = np.tile(1.0 * rng.integers(2, size=n), (4, 1))
    chances[:, rng.choice(n, undecided, replace=False)] = rng.uniform(0.1, 0.9, (4, undecided))
    (data, amplification), truth = misread(chances, worst, rng), np.array(list(map(closed_form, chances)))
    true_h, true_m = entropy(truth.mean(axis=0)) / np.log(truth.shape[1]), 2 * (truth**2).sum(axis=1).std()
    raw, start = so.estimate(data, symmetry, mitigate=False), time.process_time()
    index = so.estimate(data, symmetry)
    return [
        *(np.abs(each.populations.value - truth).sum(axis=1).mean() / 2 for each in (raw, index)),
        *(each.sector_entropy.value - true_h for each in (raw, index)),
        (index.populations.covers(truth) * truth).sum(axis=1).mean(),
        index.sector_entropy.covers(true_h),
        index.metastability.covers(true_m),
        time.process_time() - start,
        np.log10(amplification),
    ]


def table(n, seeds):
    titles = ("Total variation, raw", "Mitigated", "Error of H, raw", "Mitigated", "Population covered")
    yield header("Charge", "Amplification", "Undecided qubits", *titles, "H", "M", "CPU s")
    for name, worst in CASES:
        symmetry, closed_form = with_closed_form(name, n)
        for undecided in (0, 6, n):
            trials = np.array([trial(symmetry, closed_form, worst, undecided, seed) for seed in range(seeds)])
            means = trials.mean(axis=0)
            errors = (f"{error:.3f}" for error in (*means[:2], *rms(trials[:, 2:4], axis=0)))
            covered = (f"{share:.0%}" for share in means[4:7])
            yield row(name, f"1e{means[8]:.0f}", undecided, *errors, *covered, f"{means[7]:.1f}")


def main():
    options = argument_parser(__file__, __doc__).parse_args()
    with threadpool_limits(1):
        publish(table(*((14, 1) if options.quick else (100, 30))), options.out)


if __name__ == "__main__":
    main()
