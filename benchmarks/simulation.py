"""A whole noisy experiment against Aer's own sampling at its best settings, in CPU seconds on one thread.

Ours is `Experiment(…).run(backend)`: planning, transpiling, probes and readout calibration. Aer gets only the
tomography rows, already transpiled, scheduled and cut to their active qubits, with its noise model built. It
is timed on a slice of them in each of its settings, and the best is scaled up to all rows.
"""

import os
import time
from functools import partial
from itertools import chain
from unittest import mock

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", RAYON_NUM_THREADS="1", TQDM_DISABLE="1")

import numpy as np
from _harness import (
    argument_parser,
    cpu_seconds,
    header,
    peak_bytes,
    publish,
    row,
)
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector
from qiskit.circuit.library import XXPlusYYGate
from qiskit.transpiler import PassManager, Target
from qiskit.transpiler.passes import ConsolidateBlocks
from qiskit_aer import AerSimulator
from qiskit_aer.noise import NoiseModel, ReadoutError, depolarizing_error
from qiskit_aer.noise.device import basic_device_gate_errors

import qiskit_symorg as so
from qiskit_symorg.backends.chip import active_qubits, placed_operations
from qiskit_symorg.backends.load import twin_of
from qiskit_symorg.backends.transfer import aer_error
from qiskit_symorg.compiling.compiler import compile_plan
from qiskit_symorg.simulation import mps as aer_calls

SHOTS = 48
AER_SETTINGS = [{}, {"fusion_threshold": 1, "fusion_max_qubit": 2}]


def ring_ansatz(n):
    """Two layers of XX + YY around a ring, edge after edge, and RZ on each qubit."""
    circuit, angles = QuantumCircuit(n), iter(ParameterVector("w", 4 * n))
    for _ in range(2):
        for qubit in range(n):
            circuit.append(XXPlusYYGate(next(angles)), [qubit, (qubit + 1) % n])
        for qubit in range(n):
            circuit.rz(next(angles), qubit)
    return circuit


def experiment(ansatz, steps, **options):
    n, rng = ansatz.num_qubits, np.random.default_rng(0)
    weights, inputs = rng.normal(size=(steps, ansatz.num_parameters)), rng.uniform(0, np.pi, (steps, n))
    trajectory = so.Trajectory(ansatz, weights, encoder=so.ansatzes.ry_encoder(n), inputs=inputs)
    return so.Experiment(trajectory, so.U1(n), seed=1, **options)


def depolarising():
    model = NoiseModel(["rz", "sx", "x", "cz"])
    model.add_all_qubit_quantum_error(depolarizing_error(3e-4, 1), ["sx", "x"])
    model.add_all_qubit_quantum_error(depolarizing_error(5e-3, 2), "cz")
    model.add_all_qubit_readout_error(ReadoutError([[0.99, 0.01], [0.01, 0.99]]))
    return AerSimulator(noise_model=model)


def cut_down(circuit, backend):
    """The scheduled circuit on its active qubits, and Aer's noise model for those alone."""
    if isinstance(backend, AerSimulator):
        return circuit, backend.options.noise_model
    twin = twin_of(backend).channels
    circuit = twin.timing.padded(circuit, active_qubits(circuit))
    number = {qubit: index for index, qubit in enumerate(sorted(active_qubits(circuit)))}
    small, used = QuantumCircuit(len(number), circuit.num_clbits), {}
    for item, (name, qubits) in zip(circuit.data, placed_operations(circuit), strict=True):
        inside = tuple(number[qubit] for qubit in qubits)
        if name == "delay":
            # Before its first gate a qubit is in |0⟩, which does not relax.
            if any(inside[0] in at for own in used.values() for at in own):
                small.append(aer_error(twin.idle(*qubits, item.operation)), inside)
            continue
        small.append(item.operation, inside, [circuit.find_bit(bit).index for bit in item.clbits])
        if name != "barrier":
            used.setdefault(name, {})[inside] = backend.target[name][qubits]
    target = Target(qubit_properties=[backend.target.qubit_properties[qubit] for qubit in number])
    for name, properties in used.items():
        target.add_instruction(backend.target.operation_from_name(name), properties)
    model = NoiseModel()
    for name, qubits, error in basic_device_gate_errors(target=target):
        model.add_quantum_error(error, name, qubits)
    for qubit, index in number.items():
        zero, one = twin.readout(qubit)
        model.add_readout_error(ReadoutError([[1 - zero, zero], [one, 1 - one]]), [index])
    return small, model


def aer_seconds(task, compiled, backend, rows):
    own, total = compiled.tasks[task.name], task.rows * task.settings
    circuit, model = cut_down(own.measured_circuit(), backend)
    values = own.parameter_values(task, *np.divmod(np.arange(rows) * (total // rows), task.settings))
    best = np.inf
    for options in AER_SETTINGS:
        simulator = AerSimulator(
            method="density_matrix", noise_model=model, max_parallel_threads=1,
            runtime_parameter_bind_enable=True, **options,
        )  # fmt: skip

        def run(count, simulator=simulator):
            binds = dict(zip(circuit.parameters, values[:count].T.tolist(), strict=True))
            assert simulator.run(circuit, [binds], shots=SHOTS).result().success

        few, many = (cpu_seconds(lambda count=count: run(count), 1) for count in (2, rows))
        best = min(best, few + (many - few) * (total - 2) / (rows - 2))
    return best


def tomography_rows(quick):
    # These leave 48 shots or more for each basis once the protocol has taken its share for populations.
    steps, bases, each = (1, 40, 120) if quick else (20, 500, 58)
    yield header(
        "Noise", "Qubits", "Two-qubit gates", "Shots a basis", "Ours, s", "Aer, s", "Ratio", "Peak MB"
    )
    for name, make in (
        ("depolarising", depolarising),
        ("fake_torino", lambda: so.load_backend("fake_torino")),
    ):
        for n in (4,) if quick else (6, 8):

            def fresh(n=n):
                return experiment(
                    ring_ansatz(n), steps, protocol="shadows", settings=bases, shots=bases * each
                )

            times = []
            # The first loads modules, and a new backend each time defeats any cache.
            for _ in range(2 if quick else 6):
                backend = make()
                backend.target  # noqa: B018 - Aer's side is not charged for building it either
                times.append(cpu_seconds(lambda backend=backend: fresh().run(backend), 1))
            ours, memory = min(times[1:]), peak_bytes() / 1e6
            plan, _ = fresh()._plan(backend, 1)
            task, compiled = plan.tasks[0], compile_plan(plan, backend)
            assert (task.rows, task.settings) == (steps, bases) and task.shots >= SHOTS
            aer = aer_seconds(task, compiled, backend, 4 if quick else {6: 200, 8: 40}[n])
            gates = compiled.tasks[task.name].two_qubit_gates
            yield row(name, n, gates, task.shots, ours, aer, round(aer / ours), round(memory))


def chain_seconds(own, backend):
    """Those of a run, of the calls to Aer within it, and of its analysis."""
    inside, run_aer = [], aer_calls.run_aer

    def timed(*arguments):
        start, result = time.process_time(), run_aer(*arguments)
        inside.append(time.process_time() - start)
        return result

    with mock.patch.object(aer_calls, "run_aer", timed):
        start, run = time.process_time(), own.run(backend)
    return time.process_time() - start, sum(inside), cpu_seconds(lambda: run.compare().to_dict(), 1)


def chain_rows(quick):
    """Populations of an XY chain. Aer alone samples the steps' circuits, with no probes or calibration."""
    n, steps, repeats = (18, 1, 1) if quick else (100, 10, 3)
    readout = [qubit.readout for qubit in twin_of(so.load_backend("fake_fez")).calibration.qubits[:n]]
    yield header("Chain", "Run, s", "Of which in Aer, s", "Analysis, s", "Aer alone, s", "Ratio", "Peak MB")
    for name, noise in (("no noise", so.Noise()), ("readout of fake_fez", so.Noise(readout=readout))):
        backend = AerSimulator(
            method="matrix_product_state", noise_model=noise.backend(n).options.noise_model
        )
        fresh = partial(experiment, so.ansatzes.xy(n), steps, protocol="populations")
        ours, memory = min(chain_seconds(fresh(), backend) for _ in range(repeats)), peak_bytes() / 1e6
        circuit, task = first_circuit(fresh(), backend)
        aer = steps * min(
            cpu_seconds(partial(sampled, backend, fused(circuit), task.shots, algorithm), repeats)
            for algorithm in ("mps_apply_measure", "mps_probabilities")
        )
        yield row(f"{n} qubits, {name}", *ours, aer, aer / ours[0], round(memory))


def first_circuit(own, backend):
    """The compiled circuit of the first step, and its task."""
    plan, _ = own._plan(backend, 1)
    task, compiled = plan.tasks[0], compile_plan(plan, backend).tasks[plan.tasks[0].name]
    first = np.zeros(1, dtype=int)
    (values,) = compiled.parameter_values(task, first, first)
    return compiled.measured_circuit().assign_parameters(values), task


def gate_noise_rows(quick):
    """The same chain with noise on its gates. Aer's trajectories are timed on a few shots of one step."""
    n, steps, shots = (13, 1, 4) if quick else (100, 10, 32)
    own, backend = experiment(so.ansatzes.xy(n), steps, protocol="populations"), depolarising()
    ours, memory = cpu_seconds(partial(own.run, backend), 1 if quick else 2), peak_bytes() / 1e6
    circuit, task = first_circuit(own, backend)
    chained = AerSimulator(method="matrix_product_state", noise_model=backend.options.noise_model)
    few, many = (
        cpu_seconds(partial(sampled, chained, circuit, count, "mps_apply_measure"), 1) for count in (2, shots)
    )
    aer = (many - few) / (shots - 2) * task.executions
    yield header("Chain", "Ours, s", "Aer, s", "Ratio", "Peak memory, MB")
    yield row(f"{n} qubits, depolarising", ours, round(aer), round(aer / ours), round(memory))
    if not quick:
        yield row(
            f"{n} qubits, fake_fez", cpu_seconds(partial(own.run, so.load_backend("fake_fez")), 1), "", "", ""
        )


def fused(circuit):
    """One matrix for each two-qubit block, which is what Aer's matrix-product method runs quickest."""
    return PassManager(ConsolidateBlocks(force_consolidate=True)).run(circuit)


def sampled(backend, circuit, shots, algorithm):
    assert backend.run(circuit, shots=shots, mps_sample_measure_algorithm=algorithm).result().success


def other_rows(quick):
    steps, points, repeats = (2, 2, 1) if quick else (20, 20, 2)
    torino, aer = so.load_backend("fake_torino"), so.load_backend("aer")
    starter, factors = experiment(so.ansatzes.xy(4), steps), np.linspace(0.2, 4, points)
    yield header("Job", "CPU s")
    runs = cpu_seconds(
        lambda: [experiment(so.ansatzes.xy(4), steps).run(torino).compare().differences for _ in factors],
        repeats,
    )
    swept = cpu_seconds(lambda: so.sweep(starter, torino, noise=factors), repeats)
    yield f"| {points} runs of 4 qubits on fake_torino, analysed | {runs:.2f} |"
    yield f"| A noise sweep of {points} such points | {swept:.2f} ({swept / runs:.2f} of the runs) |"
    n = 4 if quick else 10
    copies = experiment(so.ansatzes.xy(n), steps, protocol="two-copy", shots=30_000)
    yield row(
        f"Two copies of {n} qubits, {steps} steps of 30,000 shots", cpu_seconds(partial(copies.run, aer), 1)
    )
    deep = experiment(so.ansatzes.xy(n, 2 if quick else 21), 1, protocol="shadows")
    job = f"{n} qubits, {len(deep.trajectory.ansatz)} gates, one step and its probes on fake_torino"
    yield row(job, cpu_seconds(partial(deep.run, torino), 1))


def main():
    parser = argument_parser(__file__, __doc__)
    arguments = parser.parse_args()
    tables = (tomography_rows, chain_rows, gate_noise_rows, other_rows)
    publish((line for table in tables for line in chain(table(arguments.quick), [""])), arguments.out)


if __name__ == "__main__":
    main()
