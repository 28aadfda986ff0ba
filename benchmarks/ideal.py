"""Time `ideal` against Aer's state vectors alone, and time the defect."""

from itertools import chain, product

import numpy as np
from _harness import argument_parser, cpu_seconds, header, peak_bytes, publish, row
from qiskit import transpile
from qiskit_aer import AerSimulator
from threadpoolctl import threadpool_limits

import qiskit_symorg as so
from qiskit_symorg.circuits import ansatzes
from qiskit_symorg.index.defect.defect import defect

CASES = {so.U1: ansatzes.xy, so.SU2: ansatzes.heisenberg}


def random_trajectory(ansatz, steps):
    rng, width = np.random.default_rng(1), ansatz.num_qubits
    weights, inputs = rng.normal(size=(steps, ansatz.num_parameters)), rng.normal(size=(steps, width))
    return so.Trajectory(ansatz, weights, encoder=ansatzes.ry_encoder(width), inputs=inputs)


def aer_seconds(trajectory, repeats):
    """The best of Aer's fusion settings, on one thread, with transpiling left out."""
    circuit = transpile(trajectory.encoder.compose(trajectory.ansatz), AerSimulator(), optimization_level=2)
    circuit.save_statevector()
    columns = dict(zip(trajectory.ansatz.parameters, trajectory.weights.T.tolist(), strict=True))
    columns |= dict(zip(trajectory.encoder.parameters, trajectory.inputs.T.tolist(), strict=True))
    simulators = [
        AerSimulator(method="statevector", max_parallel_threads=1, fusion_max_qubit=size)
        for size in (2, 3, 5)
    ]
    return min(
        cpu_seconds(lambda aer=aer: aer.run(circuit, parameter_binds=[columns], shots=1).result(), repeats)
        for aer in simulators
    )


def ideal_table(width, steps, repeats):
    trajectories = {group: random_trajectory(build(width, 4), steps) for group, build in CASES.items()}
    ours = {
        group: cpu_seconds(lambda g=group, t=trajectory: so.ideal(t, g(width)).psi, repeats)
        for group, trajectory in trajectories.items()
    }
    peak = peak_bytes()
    yield f"{width} qubits, {steps} steps, 4 layers. Peak memory before Aer ran: {peak / 1e9:.2f} GB.\n"
    yield header("group", "`ideal`, CPU s", "Aer's state vectors alone, CPU s", "ratio")
    for group, trajectory in trajectories.items():
        aer = aer_seconds(trajectory, repeats)
        yield row(group.__name__, ours[group], aer, ours[group] / aer, style=".2f")


def defect_table(widths, steps, repeats):
    yield f"\nThe U(1) defect of two XY layers over {steps} steps, in CPU ms.\n"
    yield header("qubits", "equivariant", "compiled", "breaking", "breaking, compiled")
    for width in widths:
        cells = []
        for breaking, compiled in product((False, True), repeat=2):
            ansatz = ansatzes.xy(width, breaking=breaking)
            if compiled:
                ansatz = transpile(ansatz, basis_gates=["cz", "rz", "sx", "x"], seed_transpiler=1)
            arguments = random_trajectory(ansatz, steps), so.U1(width)
            cells.append(f"{1000 * cpu_seconds(lambda a=arguments: defect(*a), repeats):.0f}")
        yield row(width, *cells)


def main():
    parser = argument_parser(__file__, __doc__)
    options = parser.parse_args()
    width, steps, widths, repeats = (10, 8, [4], 1) if options.quick else (16, 80, [4, 10, 16, 100], 2)
    with threadpool_limits(1):
        publish(chain(ideal_table(width, steps, repeats), defect_table(widths, steps, repeats)), options.out)


if __name__ == "__main__":
    main()
