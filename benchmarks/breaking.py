"""The device's `breaking` on 100 qubits under correlated readout error: ten steps at the default shots.

Each qubit is misread 2.5% of the time, in two fifths of those cases together with a neighbour. The ansatz is
symmetric, and is followed by an X on each qubit with chance p. That gives 2p for U(1), and 4p/3 for SU(2).
The device is that of the tests, which plays every shot and shares no code with the package's simulation.
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
from _harness import argument_parser, header, publish, row
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter
from threadpoolctl import threadpool_limits

import qiskit_symorg as so
from qiskit_symorg.protocols.base import Outcome
from qiskit_symorg.protocols.probe_results import measured_breaking

sys.path.insert(0, str(Path(__file__).parent.parent))
from tests.reference.hardware import Hardware

STEPS = 10
GROUPS = {"U(1)": (so.U1, 2), "SU(2)": (so.SU2, 4 / 3)}


def exchanges(n):
    """Heisenberg exchange within each two neighbours."""
    ansatz, angle = QuantumCircuit(n), Parameter("angle")
    for qubit in range(0, n - 1, 2):
        for gate in (ansatz.rxx, ansatz.ryy, ansatz.rzz):
            gate(angle, qubit, qubit + 1)
    return so.Trajectory(ansatz, np.linspace(0.2, 1.5, STEPS)[:, None])


def measure(experiment, hardware, seed):
    """Only the probes and the calibration of the default plan are played, since `breaking` reads no more."""
    plan, design = experiment._plan(hardware.device(), seed)
    plan = replace(plan, tasks=tuple(t for t in plan.tasks if t.name.startswith(("breaking", "readout"))))
    outcome = Outcome(design, plan, hardware.answer(plan, seed), plan.num_bits)
    return measured_breaking(outcome, experiment.symmetry, mitigate=True)[0]


def table(n, seeds):
    yield f"{n} qubits, {seeds} seeds.\n"
    yield header("Group", "Truth", "Mean error", "Scatter", "Standard error", "Covered", "Steps covered")
    for name, (group, slope) in GROUPS.items():
        experiment = so.Experiment(exchanges(n), group(n), protocol="populations")
        for flips in (0, 0.05):
            hardware, truth = Hardware(readout=(0.01, 0.02), pairs=0.005, flips=flips), slope * flips
            found = [measure(experiment, hardware, seed) for seed in range(seeds)]
            means = so.Estimate.stack(own.mean for own in found)
            scatter = means.value.std(ddof=1)
            yield row(
                name,
                f"{truth:.4f}",
                f"{means.value.mean() - truth:+.4f} ± {scatter / np.sqrt(seeds):.4f}",
                f"{scatter:.4f}",
                f"{means.stderr.mean():.4f}, at most {means.stderr.max():.4f}",
                f"{means.covers(truth).mean():.0%}",
                f"{np.mean([own.steps.covers(truth) for own in found]):.0%}",
            )


def main():
    options = argument_parser(__file__, __doc__).parse_args()
    with threadpool_limits(1):
        publish(table(*((8, 2) if options.quick else (100, 40))), options.out)


if __name__ == "__main__":
    main()
