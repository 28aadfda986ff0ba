"""The time and the error of `predict`, beside quimb and pauli-prop; and the light cone of an echo."""

import json
import pickle
import tempfile
import time
from functools import reduce
from pathlib import Path

import numpy as np
from _harness import header, in_own_process, peer_options, publish, row
from qiskit import QuantumCircuit

STATES = {"Néel": [0, np.pi], "tilted": [1.0], "all zeros": [0.0]}
BOND, PHASES = 16, 3


def chain(width):
    return [[(qubit, qubit + 1) for qubit in range(first, width - 1, 2)] for first in (0, 1)]


def heavy_hex(backend, width):
    """The qubits nearest to the middle of the chip, as three layers of edges."""
    import rustworkx as rx

    from qiskit_symorg.backends.chip import Chip

    graph = Chip.from_target(backend.target).graph()
    patch = graph.subgraph([qubit for layer in rx.bfs_layers(graph, [67]) for qubit in sorted(layer)][:width])
    colours = rx.graph_bipartite_edge_color(patch)
    return [[patch.get_edge_endpoints_by_index(e) for e in colours if colours[e] == own] for own in range(3)]


def brickwork(width, layers, depth, error=None):
    circuit = QuantumCircuit(width)
    for edge in [edge for layer in layers for edge in layer] * depth:
        circuit.rxx(0.8, *edge)
        circuit.ryy(0.8, *edge)
        circuit.rzz(0.4, *edge)
        if error is not None:
            circuit.append(error, edge)
    return circuit


def xxz(width, layers, depth, state="tilted", **options):
    import qiskit_symorg as so

    circuit = brickwork(width, layers, depth)
    tilts = np.resize(STATES[state], (1, width))
    trajectory = so.Trajectory(circuit, np.empty((1, 0)), encoder=so.ansatzes.ry_encoder(width), inputs=tilts)
    return so.Experiment(trajectory, so.U1(width), protocol="populations", seed=1, **options)


def timed(work):
    start = time.process_time()
    return work(), time.process_time() - start


def noisy_state(experiment, backend):
    import qiskit_symorg as so
    from qiskit_symorg.backends.load import twin_of
    from qiskit_symorg.core.plan import Plan
    from qiskit_symorg.simulation.prediction.noisy_task import NoisyTask

    task = experiment.trajectory.segments[0].task("state", 1)
    compiled = so.device_of(backend).compile(Plan((task,)), None).tasks["state"]
    return NoisyTask(task, compiled, twin_of(backend).channels, so.Execution())


def against_dense(backend, width, depth):
    yield f"An XXZ chain of {width} qubits at depth {depth} on `fake_fez`, in total variation.\n"
    yield header("state", "from the density matrix", "estimated")
    for state in STATES:
        experiment = xxz(width, chain(width), depth, state)
        (matrix,) = noisy_state(experiment, backend).density_matrices()
        true = np.bincount(np.bitwise_count(np.arange(2**width)), matrix.diagonal().real)
        found = experiment.predict(backend)
        yield row(state, abs(found.device.populations.value - true).sum() / 2, found.truncation_error[0])


def at_size(backend, width, depth):
    yield f"\n{width} qubits on `fake_fez`: the whole call, with compiling, the ideal and the probes.\n"
    yield header("lattice", "depth", "state", "seconds", "estimated error", "breaking", "leakage")
    cases = [("chain", chain(width), depth, state) for state in ("Néel", "tilted")]
    for name, layers, own, state in [*cases, ("heavy hex", heavy_hex(backend, width), depth // 2, "tilted")]:
        found, seconds = timed(lambda: xxz(width, layers, own, state).predict(backend))  # noqa: B023
        yield row(
            name, own, state, seconds, found.truncation_error[0], found.device.breaking, found.device.leakage
        )


def against_shots(backend, cases):
    yield "\n`breaking` on heavy hex, beside a sampled run with its readout corrected.\n"
    yield header("qubits", "depth", "predicted", "sampled", "ratio")
    for width, depth, shots in cases:
        found = xxz(width, heavy_hex(backend, width), depth, shots=shots).run(backend).predict()
        predicted, sampled = found.device.breaking, found.measured.breaking
        yield row(width, depth, predicted.value, sampled, predicted.value / sampled.value, style=".4f")


def against_peers(backend, width, depth, python):
    """The same noisy gates for each side. pauli-prop has no relaxation, so both get Pauli noise there."""
    import qiskit_symorg as so
    from qiskit_symorg.experiments.prediction.predict import _BREAKING
    from qiskit_symorg.simulation.prediction.characteristic import _exponential
    from qiskit_symorg.simulation.prediction.mpo import ZERO_STATE
    from qiskit_symorg.simulation.prediction.noisy_task import NoisyTask
    from qiskit_symorg.symmetries.breaking_probes import breaking_probes

    noisy = noisy_state(xxz(width, chain(width), depth), backend)
    circuit = noisy._heisenberg(noisy._whole, noisy.task, 0, [ZERO_STATE] * width)
    phases, terms = (
        2 * np.pi * np.arange(1, PHASES + 1) / (width + 1),
        so.U1(width).counting_rule.tally.as_sum(),
    )
    along_z = np.tile([0, 0, 1.0], (PHASES, width, 1))
    yield "\n" + header("work", "seconds here", "peer", "its seconds", "gap between the results")
    for bond in (2, BOND):
        operator = _exponential(terms, phases, along_z, noisy._read_sites, width, bond).transform(
            circuit._frames
        )
        factors = [tensor[:, 0, :, 0] for tensor in operator.tensors]
        _, seconds = timed(lambda: operator.evolve(circuit.gates[::-1], bond))  # noqa: B023
        # In the frame of a product state, the mean is the coefficient of the identity.
        own = reduce(np.matmul, [tensor[:, :, 0] for tensor in operator.tensors]).ravel()
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / "case.pickle"
            path.write_bytes(pickle.dumps((factors, [tuple(gate) for gate in circuit.gates[::-1]], bond)))
            real, imaginary, theirs = in_own_process(__file__, "quimb", str(path), python=python)
        gap = abs(own - real - 1j * np.array(imaginary)).max()
        yield row(f"{PHASES} phases at bond {bond}, chain", seconds, "quimb", theirs, gap)

    layers, noise = heavy_hex(backend, width), so.Noise(depolarizing=0.005, one_qubit_share=0).backend(width)
    plan, _ = xxz(width, layers, depth // 2, shots=100_000)._plan(noise, 0)
    task = next(task for task in plan.tasks if task.name.startswith("breaking"))
    noisy = NoisyTask(
        task, so.device_of(noise).compile(plan, None).tasks[task.name], noise.channels, so.Execution()
    )
    found, seconds = timed(lambda: noisy.breaking(0, breaking_probes(so.U1(width))[0], _BREAKING))
    for terms in (1000, 10_000):
        value, theirs = in_own_process(
            __file__, "pauli-prop", width, layers, depth // 2, 0.005, terms, python=python
        )
        yield row(
            "`breaking`, heavy hex",
            seconds,
            f"pauli-prop, {terms:,} terms",
            theirs,
            abs(found.value[0] - value),
        )


def with_quimb(path):
    import quimb.tensor as qtn

    factors, gates, bond = pickle.loads(Path(path).read_bytes())

    def mean(phase):
        operator, known = qtn.MPS_product_state([factor[phase] for factor in factors]), {}
        for site, (matrix,) in gates:
            operator.gate_with_auto_swap_(matrix, (site, site + 1), info=known, max_bond=bond, cutoff=1e-14)
        return operator.amplitude([0] * len(factors))

    mean(0)  # quimb compiles its kernels on first use
    values, seconds = timed(lambda: np.array([mean(phase) for phase in range(PHASES)]))
    return values.real.tolist(), values.imag.tolist(), seconds


def with_pauli_prop(width, layers, depth, depolarizing, terms):
    """B = 1 − Tr[T Λ†(T)] / Tr T² under Pauli noise. A block is followed by the error of three CZ."""
    from pauli_prop import circuit_to_rotation_gates, propagate_through_rotation_gates
    from qiskit.quantum_info import SparsePauliOp, pauli_basis
    from qiskit_aer.noise import PauliLindbladError

    error = PauliLindbladError(pauli_basis(2)[1:], [-3 * np.log(1 - depolarizing) / 16] * 15)
    charge = SparsePauliOp.from_sparse_list([("Z", [qubit], 1) for qubit in range(width)], width)
    gates = circuit_to_rotation_gates(brickwork(width, layers, depth, error))
    (moved, _), seconds = timed(lambda: propagate_through_rotation_gates(charge, gates, terms, 1e-12, "h"))
    kept = ~moved.paulis.x.any(axis=1) & (moved.paulis.z.sum(axis=1) == 1)
    return 1 - moved.coeffs[kept].real.sum() / width, seconds


def echoes(backend, width, seeds, widths):
    from qiskit.circuit.library import efficient_su2

    import qiskit_symorg as so
    from qiskit_symorg.echo.exact import exact_otoc

    times = np.linspace(0, width / 3.5, 9)
    trajectory = so.Trajectory(so.ansatzes.evolution(width, trotter_steps=4), times)
    yield f"\nThe butterfly velocity of an XY chain of {width} qubits on `fake_fez`, from X0.\n"
    yield header("seed", "measured", "exact", "covered")
    for seed in range(seeds):
        summary = so.Echo(trajectory, "X0", times=times, seed=seed).run(backend)._summary()
        exact = summary.exact_velocity
        yield row(seed, summary.velocity, exact, bool(exact and summary.velocity.covers(exact)), style=".4f")

    yield "\nThe exact F of every qubit after `efficient_su2` with half as many layers, from the middle.\n"
    yield header("qubits", "seconds", "largest standard error")
    for own in widths:
        ansatz = efficient_su2(own, reps=own // 2, entanglement="pairwise")
        weights = np.random.default_rng(0).uniform(-np.pi, np.pi, ansatz.num_parameters)
        segments, butterfly = so.Trajectory(ansatz, weights).segments, "X".center(own, "I")
        found, seconds = timed(lambda: exact_otoc(segments, butterfly, None))  # noqa: B023
        yield row(own, seconds, found.stderr.max())


def tables(quick, python):
    import qiskit_symorg as so

    backend = so.load_backend("fake_fez")
    width, depth = (12, 2) if quick else (100, 20)
    yield from against_dense(backend, *((4, 1) if quick else (10, 20)))
    yield from at_size(backend, width, depth)
    yield from against_shots(backend, [(4, 2, 4000)] if quick else [(8, 10, 1_000_000), (16, 1, 400_000)])
    if python:
        yield from against_peers(backend, width, depth, python)
    yield from echoes(backend, *((4, 1, [6]) if quick else (7, 3, [12, 16, 22])))


def main():
    options = peer_options(__file__, __doc__)
    if options.child:
        peer, *arguments = options.child
        print(json.dumps({"quimb": with_quimb, "pauli-prop": with_pauli_prop}[peer](*arguments)))
    else:
        publish(tables(options.quick, options.peer_python), options.out)


if __name__ == "__main__":
    main()
