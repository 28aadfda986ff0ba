"""One small sample of every kind of result, each made when it is first asked for."""

from functools import cache

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter

import qiskit_symorg as so

TITLE = "=1+1 <script>alert('x')</script> & $a$ 測定"
NOISE = so.Noise(depolarizing=0.01, readout=0.02)


def trajectory(qubits=2):
    ansatz, inputs = so.ansatzes.xy(qubits), np.linspace(0.3, 2, 3 * qubits).reshape(3, qubits)
    weights = np.ones(ansatz.num_parameters)
    return so.Trajectory(ansatz, weights, encoder=so.ansatzes.ry_encoder(qubits), inputs=inputs)


def experiment(qubits=2, **options):
    return so.Experiment(trajectory(qubits), so.U1(qubits), **{"seed": 1, "title": TITLE} | options)


def _breaking_circuit():
    circuit = QuantumCircuit(2)
    circuit.rx(Parameter("θ"), 0)
    return circuit


def _training():
    model, inputs = so.Model(so.ansatzes.xy(2), "IZ", so.ansatzes.ry_encoder(2)), [[0.2, 2.0], [2.5, 0.4]]
    targets = model.predict([0.9] * model.num_weights, inputs)
    return so.train(
        model, inputs, targets, optimizer=so.SGD(0.5), epochs=40, seed=1, validation=(inputs, targets)
    )


def _echo():
    ansatz = so.ansatzes.xy(3)
    steps = so.Trajectory(ansatz, np.outer([0.2, 0.6, 1.0], np.ones(ansatz.num_parameters)))
    return so.Echo(steps, "IIX", shots=400, seed=1, title=TITLE).run(NOISE.backend(3))


_MAKERS = {
    "Run": lambda: experiment(extrapolate=True).run(NOISE.backend(2)),
    "RunSummary": lambda: sample("Run").summary(),
    "BesideExtrapolation": lambda: sample("RunSummary").extrapolated,
    "Comparison": lambda: sample("Run").compare(),
    "Index": lambda: sample("Run").index(),
    "ExtrapolatedIndex": lambda: sample("Run").extrapolated(),
    "Estimate": lambda: sample("Index").populations,
    "Status": lambda: sample("Run").status(),
    "Tiles": lambda: sample("Run").tiles(),
    "Tile": lambda: sample("Tiles")[0],
    "Windows": lambda: sample("Run").windows(1),
    "IdealWindows": lambda: so.ideal_windows(trajectory(), sample("Index").statistics.symmetry, 1),
    "Prediction": lambda: sample("Run").predict(),
    "PredictedIndex": lambda: sample("Prediction").device,
    "SideBySide": lambda: so.SideBySide({TITLE: sample("Comparison")}, {TITLE: sample("Run").provenance()}),
    "ExperimentPlan": lambda: experiment().plan(NOISE.backend(2)),
    "Cost": lambda: so.plan_check(NOISE.backend(2)),
    "Check": lambda: so.check(NOISE.backend(2)),
    "Sweep": lambda: so.sweep(experiment(shots=1000), NOISE.backend(2), seed=[4, 5]),
    "ErrorBudget": lambda: so.error_budget(experiment(), so.Noise(readout=0.02), shots=2000),
    "BreakingMap": lambda: so.locate_breaking(trajectory(), so.U1(2), NOISE.backend(2), shots=1000, seed=1),
    "EchoRun": _echo,
    "EchoSummary": lambda: sample("EchoRun")._summary(),
    "Growth": lambda: sample("EchoRun").growth(),
    "Equivariance": lambda: so.check_equivariance(_breaking_circuit(), so.U1(2)),
    "Symmetries": lambda: so.find_symmetries(so.ansatzes.xy(2)),
    "Training": _training,
    "Summary": lambda: sample("Training").summary(so.U1(2)),
    "Checkpoints": lambda: sample("Training").index_history(so.U1(2), checkpoints=2),
    "Checkpoint": lambda: sample("Checkpoints")[0],
    "Scores": lambda: sample("Training").validation,
    "Spectrum": lambda: sample("Training").lyapunov(),
    "Chaos": lambda: sample("Training").chaos(),
}
KINDS = list(_MAKERS)


@cache
def sample(kind):
    return _MAKERS[kind]()
