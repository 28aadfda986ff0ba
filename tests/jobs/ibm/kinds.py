"""The smallest request of each kind of run: a call that takes a backend, a folder and an `Execution`."""

from dataclasses import replace

import qiskit_symorg as so
from tests.reference.learning import small_task

TRAJECTORY = so.Trajectory(so.ansatzes.xy(2, 1), [[0.3, 0.2, 0.1], [0.9, 0.5, 0.4]])
EXPERIMENT = so.Experiment(TRAJECTORY, so.U1(2), protocol="populations", shots=64, probes=False, seed=1)


def experiment(backend, folder, execution):
    return EXPERIMENT.run(backend, folder, replace(execution, max_job_executions=64))


def echo(backend, folder, execution):
    return so.Echo(TRAJECTORY, "X0", shots=64, seed=1).run(
        backend, folder, replace(execution, max_job_executions=400)
    )


def training(backend, folder, execution):
    """Two rounds and two checkpoints under one budget, as `symorg train` has them."""
    model, inputs, targets = small_task()
    with so.Budget(execution.max_seconds, folder) as budget:
        options = {"shots": 16, "execution": execution, "budget": budget}
        trained = so.train(
            model,
            inputs[:1],
            targets[:1],
            optimizer=so.SGD(0.2),
            epochs=1,
            backend=backend,
            seed=1,
            directory=folder,
            **options,
        )
        trained.measure_index(so.U1(2), backend, checkpoints=2, **options | {"shots": 200})
    return trained


def sweep(backend, folder, execution):
    return so.sweep(EXPERIMENT, backend, seed=[1, 2, 3], directory=folder, execution=execution)


KINDS = {kind.__name__: kind for kind in (experiment, echo, training, sweep)}
