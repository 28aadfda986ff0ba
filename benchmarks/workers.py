"""A noise sweep on two single-threaded worker processes against one, in wall seconds.

The machine must be otherwise idle. Each pool first runs a small sweep, so that its workers have started.
"""

import os
import time

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", RAYON_NUM_THREADS="1", TQDM_DISABLE="1")

import numpy as np
from _harness import argument_parser, header, publish, row

import qiskit_symorg as so


def timed_sweep(workers, n, points, device):
    """Seconds to start the workers, seconds for the sweep, and its values of Ψ_G."""
    ansatz, rng = so.ansatzes.xy(n), np.random.default_rng(0)
    weights, inputs = rng.normal(size=(20, ansatz.num_parameters)), rng.uniform(0, np.pi, (20, n))
    trajectory = so.Trajectory(ansatz, weights, encoder=so.ansatzes.ry_encoder(n), inputs=inputs)
    experiment = so.Experiment(trajectory, so.U1(n), protocol="shadows", shots=24_000, settings=500, seed=1)
    backend = so.load_backend(device)
    with so.worker_pool(workers) as pool:
        execution, times = so.Execution(pool=pool), [time.perf_counter()]
        for count in (2, points):
            result = so.sweep(experiment, backend, noise=np.linspace(0.2, 4, count), execution=execution)
            times.append(time.perf_counter())
    return *np.diff(times), result.device("psi").value


def main():
    parser = argument_parser(__file__, __doc__)
    arguments = parser.parse_args()
    n, points, device, pools = (
        (2, 2, "fake_manila", [1]) if arguments.quick else (6, 20, "fake_torino", [1, 2])
    )
    results = {workers: timed_sweep(workers, n, points, device) for workers in pools}
    _, alone, same = results[1]
    lines = [
        header("Workers", "Starting, s", f"{points} points of {n} qubits, s", "Speed-up", "Same numbers"),
        *(
            row(workers, start, taken, alone / taken, (psi == same).all())
            for workers, (start, taken, psi) in results.items()
        ),
    ]
    publish(lines, arguments.out)


if __name__ == "__main__":
    main()
