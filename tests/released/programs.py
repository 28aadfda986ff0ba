"""The programs that made the stored folders, by folder name. Running one on its folder resumes it."""

import numpy as np

import qiskit_symorg as so

INPUTS = np.array([[0.4, 0.2], [2.0, 0.5], [2.6, 1.9]])
TARGETS = np.array([0.5, -0.2, 0.1])
COUNTS = [{"ZZ": {"00": 120, "01": 300, "11": 80}}, {"ZZ": {"00": 30, "10": 410, "11": 60}}]


def noisy(qubits=2):
    return so.Noise(depolarizing=0.01, readout=0.02).backend(qubits)


def trajectory(ansatz=None):
    ansatz = ansatz or so.ansatzes.xy(2, layers=1)
    weights = np.linspace(0.3, 1.5, 3)[:, None] * np.linspace(1, 0.4, ansatz.num_parameters)
    return so.Trajectory(ansatz, weights, encoder=so.ansatzes.ry_encoder(2), inputs=INPUTS)


def experiment(protocol="pauli", symmetry=None, ansatz=None, **options):
    return so.Experiment(
        trajectory(ansatz), symmetry or so.U1(2), protocol=protocol, shots=3000, seed=1, **options
    )


def breaking(folder):
    ansatz = so.ansatzes.xy(2, layers=1)
    ansatz.rx(ansatz.parameters[0], 0)
    return experiment(ansatz=ansatz, scoring=so.Scoring(gamma=2)).run(noisy(), folder)


def imported(folder):
    return so.Run.from_data(so.ShotData.from_counts(COUNTS), so.U1(2), folder, title="Imported")


def echo(folder, backend=None):
    steps = so.Trajectory(so.ansatzes.evolution(3, "xy", trotter_steps=1), [0.1, 0.5])
    return so.Echo(steps, "X0", shots=1000, seed=1).run(backend or noisy(3), folder)


def training(folder, backend=None):
    model = so.Model(so.ansatzes.xy(2, layers=1), {"IZ": 1, "IX": 0.5}, so.ansatzes.ry_encoder(2))
    options = {"backend": backend, "shots": 200, "hessians": True} if backend else {}
    return so.train(
        model, INPUTS, TARGETS, optimizer=so.SGD(0.5), epochs=2 if backend else 12, seed=1,
        directory=folder, **options,
    )  # fmt: skip


def with_checkpoints(trained, shots):
    for count in shots:
        trained.measure_index(so.U1(2), noisy(), checkpoints=2, shots=count)
    return trained


def in_three_jobs(folder, device):
    return experiment(title="In three jobs").submit(device, folder, so.Execution(max_job_executions=4000))


SIMULATED = {
    "pauli": lambda folder: experiment().run(so.load_backend("fake_manila"), folder),
    "shadows": lambda folder: experiment("shadows", so.SU2(2), settings=60).run(noisy(), folder),
    "populations": lambda folder: experiment("populations", so.Parity(2)).run(noisy(), folder),
    "two-copy": lambda folder: experiment("two-copy").run(noisy(4), folder),
    "no-counting-rule": lambda folder: experiment(symmetry=so.U1(2) * so.Reflection(2)).run(noisy(), folder),
    "breaking": breaking,
    "imported": imported,
    "echo": echo,
    "exact-training": lambda folder: with_checkpoints(training(folder), [1000, 600]),
    "measured-training": lambda folder: with_checkpoints(training(folder, noisy()), [1000]),
    "sweep": lambda folder: so.sweep(experiment(), noisy(), noise=[0.5, 2], directory=folder),
}

ON_IBM = {
    "ibm-finished": lambda folder, device: in_three_jobs(folder, device).collect(),
    "ibm-echo": echo,
    "ibm-training": training,
}
