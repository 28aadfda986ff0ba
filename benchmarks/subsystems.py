"""How often a subsystem's intervals hold the truth, and what all windows of a long chain cost."""

import time
from dataclasses import replace

import numpy as np
from _harness import argument_parser, header, peak_bytes, publish, row
from qiskit import QuantumCircuit

import qiskit_symorg as so

FIELDS = {
    "psi": "Ψ_G",
    "populations": "populations",
    "purity": "purity",
    "sector_purities": "sector purities",
    "entanglement_asymmetry": "asymmetry",
}
READOUT = so.Noise(readout=(0.015, 0.035), readout_pairs=0.004, readout_crosstalk=0.003)


def quench(angles, depths, **options):
    """Layers of XX + YY in brickwork, after RY by the `angles`."""
    encoder, layer = QuantumCircuit(len(angles)), so.ansatzes.xy(len(angles), 1)
    for qubit, angle in enumerate(angles):
        encoder.ry(np.pi * angle, qubit)
    layer = layer.assign_parameters([1.6] * (len(angles) - 1) + [0] * len(angles))
    circuits = [layer.repeat(depth) for depth in depths]
    return so.Experiment(so.Trajectory.from_circuits(circuits, encoder), so.U1(len(angles)), **options)


def coverage(seeds):
    cases = {
        "Tilt π/2, 4 of 10 qubits": quench([0.5] * 10, [0, 1, 3], subsystem=[4, 5, 6, 7]),
        "Néel (asymmetry 0), 3 of 8, shadows": quench(
            [0, 1] * 4, [0, 1, 2], subsystem=[3, 4, 5], protocol="shadows"
        ),
        "Tilt π/20, 2 of 6, 1,000 shots": quench([0.05] * 6, [0, 1, 2], subsystem=[1, 4], shots=1000),
        "Tilt π/5, windows of 3 in 4": quench([0.2] * 4, [0, 2], windows=3),
    }
    yield "Coverage: the mean over steps, sectors and windows, and the least of any one of them.\n"
    yield header("case", *FIELDS.values())
    for name, experiment in cases.items():
        backend, covered = READOUT.backend(experiment.symmetry.num_qubits), {field: [] for field in FIELDS}
        for seed in range(seeds):
            run = replace(experiment, seed=seed).run(backend)
            results = run.windows().values() if experiment.windows else [run.compare()]
            for field, own in covered.items():
                pairs = [(getattr(both.device, field), getattr(both.ideal, field).value) for both in results]
                own.append([np.where(np.isnan(exact), np.nan, found.covers(exact)) for found, exact in pairs])
        shares = [np.mean(own, axis=0) for own in covered.values()]
        yield row(name, *(f"{np.nanmean(own):.1%}, {np.nanmin(own):.1%}" for own in shares))


def windows(qubits, steps):
    ansatz, encoder = so.ansatzes.evolution(qubits, trotter_steps=2), so.ansatzes.ry_encoder(qubits)
    trajectory = so.Trajectory(ansatz, np.linspace(0, 1, steps), encoder=encoder, inputs=[1.0] * qubits)
    experiment, backend = (
        so.Experiment(trajectory, so.U1(qubits), windows=4, seed=1),
        so.load_backend("fake_fez"),
    )
    start = time.process_time()
    run = experiment.run(backend)
    middle = time.process_time()
    count = len(run.to_dict()["windows"])
    seconds = middle - start, time.process_time() - middle
    shots = [own.plan(backend).executions for own in (experiment, replace(experiment, subsystem=range(4)))]
    yield "\n" + header("windows", "shots", "of one window", "simulation (s)", "analysis (s)", "peak GB")
    yield row(count, *shots, *seconds, peak_bytes() / 1e9)


def main():
    options = argument_parser(__file__, __doc__).parse_args()
    seeds, qubits, steps = (1, 6, 2) if options.quick else (200, 100, 10)
    publish((line for part in (coverage(seeds), windows(qubits, steps)) for line in part), options.out)


if __name__ == "__main__":
    main()
