"""Ten steps of a 100-qubit, two-layer XY chain on Aer's matrix-product simulator.

The ansatz keeps the charge, so the populations are those of the encoder: a sum of independent bits. The
readout errors are those of the first 100 qubits of IBM's Fez, from the snapshot in qiskit-ibm-runtime.
"""

from dataclasses import replace

import numpy as np
from _charges import weighted_sum
from _harness import argument_parser, cpu_seconds, header, peak_bytes, publish, rms, row
from qiskit_aer import AerSimulator
from qiskit_aer.noise import NoiseModel, ReadoutError
from threadpoolctl import threadpool_limits

import qiskit_symorg as so

STEPS = 10
AER = {"method": "matrix_product_state", "max_parallel_threads": 1}


def chain(n):
    """The trajectory, and its populations in closed form."""
    rng, ansatz = np.random.default_rng(n), so.ansatzes.xy(n, layers=2)
    inputs = rng.uniform(0.3, 1.3, n) * np.linspace(0.6, 1.8, STEPS)[:, None]
    weights = rng.normal(size=(STEPS, ansatz.num_parameters))
    populations = np.array([weighted_sum(chances, [1] * n) for chances in np.sin(inputs / 2) ** 2])
    return so.Trajectory(ansatz, weights, encoder=so.ansatzes.ry_encoder(n), inputs=inputs), populations


def misreading(device, n):
    model = NoiseModel()
    for qubit in range(n):
        properties = device.properties().qubit_property(qubit)
        up, down = (properties[name][0] for name in ("prob_meas1_prep0", "prob_meas0_prep1"))
        model.add_readout_error(ReadoutError([[1 - up, up], [down, 1 - down]]), [qubit])
    return AerSimulator(noise_model=model, **AER)


def accuracy_row(name, index, truth, exact):
    """Coverage is over the sectors that hold at least 0.1% of a step."""
    populations = index.populations
    distance = np.abs(populations.value - truth).sum(axis=1).mean() / 2
    covered = populations.covers(truth)[truth > 1e-3].mean()
    shift = rms((populations.value - truth) @ np.arange(truth.shape[1]))
    entropy = index.sector_entropy.value - exact.sector_entropy.value
    return row(name, f"{distance:.4f}", f"{shift:.3f}", f"{covered:.1%}", f"{entropy:+.4f}")


def tables(n, shots, totals):
    (trajectory, truth), symmetry, device = chain(n), so.U1(n), so.load_backend("fake_fez")
    experiment = so.Experiment(trajectory, symmetry, protocol="populations", shots=shots, seed=1)
    perfect, noisy = AerSimulator(**AER), misreading(device, n)
    run = experiment.run(perfect)
    analysing = cpu_seconds(lambda: run.compare().to_dict(), 1)
    misread, exact = experiment.run(noisy), experiment.ideal
    np.testing.assert_allclose(exact.populations.value, truth, atol=1e-9)

    yield f"{n} qubits, {STEPS} steps, {shots:,} shots a step, against the closed form.\n"
    yield header("Readout", "Total variation", "RMS error of the mean charge", "Coverage", "Error of H")
    yield accuracy_row("Perfect", run.index(), truth, exact)
    yield accuracy_row("Fez, raw", misread.index(mitigate=False), truth, exact)
    yield accuracy_row("Fez, mitigated", misread.index(), truth, exact)

    plan = so.Experiment(trajectory, symmetry, shots=shots).plan(device)
    yield f"\nPlanned for {device.name}, of {device.num_qubits} qubits:\n\n```\n{plan}\n```\n"
    yield f"Analysis with the ideal takes {analysing:.2f} CPU seconds; simulation.py times the run."
    yield f"Peak memory so far: {peak_bytes() / 1e6:.0f} MB.\n"

    yield header("Shots in all", "CPU seconds of mitigated analysis", "A million shots", "Peak MB so far")
    for total in totals:
        data = replace(experiment, shots=total // STEPS, probes=False).run(noisy).data
        seconds = cpu_seconds(lambda data=data: so.estimate(data, symmetry).to_dict(), 1)
        yield row(
            f"{data.num_shots:,}",
            f"{seconds:.2f}",
            f"{seconds * 1e6 / total:.1f}",
            f"{peak_bytes() / 1e6:.0f}",
        )


def main():
    options = argument_parser(__file__, __doc__).parse_args()
    sizes = (24, 200, [4000]) if options.quick else (100, 4000, [100_000, 300_000, 1_000_000])
    with threadpool_limits(1):
        publish(tables(*sizes), options.out)


if __name__ == "__main__":
    main()
