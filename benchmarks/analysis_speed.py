"""From shots to the whole index with its intervals, against peers that reach just the density matrices.

The circuit is an RY encoder and two XY layers, measured in random Pauli bases. Aer simulates the matrices
under depolarising noise. The other peers reconstruct them from our shots, and need an interpreter with
qiskit-experiments and pennylane, given by --peer-python. Each side runs in a process of its own on one
thread, and is timed in CPU seconds after its imports.
"""

import json
import tempfile
import time
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np
from _harness import (
    cpu_seconds,
    header,
    in_own_process,
    peak_bytes,
    peer_options,
    publish,
    row,
)

PEERS = {"experiments": "qiskit-experiments", "pennylane": "PennyLane, in chunks"}
PEER_BASES = {4: 20, 6: 500, 8: 30}
"""The bases of one step that a peer is timed on. Its work is the same for each."""
MEMORY_CASES = [
    (10, 6, 150, "Pauli"),
    *((10, 1, shots, "Pauli") for shots in (15, 150, 1500)),
    (10, 1, 150, "Haar"),
]
PAULI_ROTATIONS = np.array([[[1, 1], [1, -1]], [[1, -1j], [1, 1j]], np.sqrt(2) * np.eye(2)]) / np.sqrt(2)


def random_shots(n, steps, bases, shots, haar=False):
    """The arrays of `ShotData.from_unitaries`, and `recipes`: 0, 1 and 2 where the bases are X, Y and Z."""
    from qiskit.quantum_info import Statevector
    from scipy.stats import unitary_group

    import qiskit_symorg as so

    rng = np.random.default_rng(n)
    circuit = so.ansatzes.ry_encoder(n).compose(so.ansatzes.xy(n))
    recipes = rng.integers(3, size=(steps, bases, n))
    unitaries = PAULI_ROTATIONS[recipes]
    if haar:
        unitaries = unitary_group.rvs(2, recipes.size, rng).reshape(unitaries.shape)
    bits = np.empty((steps, bases, shots, n), np.uint8)
    for step in range(steps):
        state = Statevector(circuit.assign_parameters(rng.normal(size=circuit.num_parameters))).data
        turned = np.tile(state, (bases, 1))
        for qubit in range(n):
            turned = unitaries[step, :, qubit, None] @ turned.reshape(bases, -1, 2, 2**qubit)
        for basis, amplitudes in enumerate(turned.reshape(bases, -1)):
            bits[step, basis] = rng.choice(2**n, (shots, 1), p=np.abs(amplitudes) ** 2) >> np.arange(n) & 1
    return {"unitaries": unitaries, "bits": bits, "recipes": recipes}


def save_shots(path, *sizes):
    np.savez(path, **random_shots(*sizes))


def ours(path, group, steps):
    """The first call of a process, so that nothing is cached."""
    import qiskit_symorg as so

    with np.load(path) as file:
        unitaries, bits = file["unitaries"][:steps], file["bits"][:steps]
    estimate, from_unitaries, symmetry = so.estimate, so.ShotData.from_unitaries, getattr(so, group)
    start = time.process_time()
    index = estimate(from_unitaries(unitaries, bits), symmetry(bits.shape[-1])).to_dict()
    seconds = time.process_time() - start
    assert index["psi"]["low"] < index["psi"]["high"]
    return {"seconds": seconds, "bytes": peak_bytes()}


def default_run(n, group, steps):
    """`Run.index()` with its twirled readout, mitigation, probes and fidelity, for the first time."""
    from simulation import depolarising, experiment

    import qiskit_symorg as so

    own = replace(
        experiment(so.ansatzes.xy(n), steps, protocol="shadows", settings=500), symmetry=getattr(so, group)(n)
    )
    backend = depolarising()
    # The protocol takes a share of the shots for the populations.
    sized = (replace(own, shots=shots) for shots in range(24_000, 64_000, 250))
    own = next(each for each in sized if each._plan(backend, 0)[1].schemes["tomography"].shots == 48)
    run = own.run(backend)
    assert {tuple(step.counts) for step in run.data.tomography} == {(48,) * 500}
    return {"seconds": cpu_seconds(lambda: run.index().to_dict(), 1), "bytes": peak_bytes()}


def aer_matrices(n, steps):
    """Its seconds for the noisy density matrices of the same circuits, with two-qubit blocks fused."""
    from qiskit import transpile
    from qiskit_aer import AerSimulator
    from simulation import AER_SETTINGS, depolarising

    import qiskit_symorg as so

    model, rng = depolarising().options.noise_model, np.random.default_rng(0)
    circuit = transpile(so.ansatzes.ry_encoder(n).compose(so.ansatzes.xy(n)), basis_gates=model.basis_gates)
    circuit.save_density_matrix()
    binds = [{parameter: rng.normal(size=steps).tolist() for parameter in circuit.parameters}]

    def simulate(options):
        simulator = AerSimulator(
            method="density_matrix", noise_model=model, max_parallel_threads=1, **options
        )
        assert simulator.run(circuit, binds, shots=1).result().success

    # Above 8 qubits, Aer's default settings are far behind, and would only cost time.
    return min(cpu_seconds(partial(simulate, options), 1) for options in AER_SETTINGS[n > 8 :])


def experiments_matrix(recipes, bits):
    from qiskit_experiments.library.tomography.basis import PauliMeasurementBasis
    from qiskit_experiments.library.tomography.fitters import linear_inversion

    bases, shots, n = bits.shape
    counts = np.array([np.bincount(basis @ 2 ** np.arange(n), minlength=2**n) for basis in bits])
    matrix, _ = linear_inversion(
        counts[None],
        np.full(bases, shots),
        (recipes + 1) % 3,  # Its order is Z, X, Y.
        np.zeros((bases, 0), int),
        measurement_basis=PauliMeasurementBasis(),
        measurement_qubits=tuple(range(n)),
    )
    return matrix / np.trace(matrix)


def pennylane_matrix(recipes, bits):
    """In chunks of 4 MB, since all the snapshots of a step take 25 GB at 8 qubits."""
    from pennylane import ClassicalShadow

    _, shots, n = bits.shape
    bits, recipes = bits.reshape(-1, n)[:, ::-1].astype(int), recipes.repeat(shots, axis=0)[:, ::-1]
    size = 4**9 // 4**n
    chunks = (slice(start, start + size) for start in range(0, len(bits), size))
    total = sum(ClassicalShadow(bits[part], recipes[part]).global_snapshots().sum(axis=0) for part in chunks)
    return total / len(bits)


def peer(path, name):
    """Its seconds for one step, and the first row of its matrix."""
    with np.load(path) as file:
        recipes, bits = file["recipes"][0], file["bits"][0]
    reconstruct = {"experiments": experiments_matrix, "pennylane": pennylane_matrix}[name]
    reconstruct(recipes[:1], bits[:1])
    bases = PEER_BASES[bits.shape[-1]]
    start = time.process_time()
    matrix = reconstruct(recipes[:bases], bits[:bases])
    seconds = (time.process_time() - start) * len(bits) / bases
    return {"seconds": seconds, "row": np.ascontiguousarray(matrix[0]).view(float).tolist()}


def aer_table(call, widths, steps, repeats):
    yield f"CPU seconds for {steps} steps of a run with 500 bases × 48 shots, the best of {repeats}.\n"
    yield header("Qubits", "Group", "Whole index", "Aer's density matrices", "Times as fast", "Peak MB")
    for n in widths:
        aer = min(call("aer_matrices", n, steps) for _ in range(repeats))
        for group in ("U1", "SU2"):
            runs = [call("default_run", n, group, steps) for _ in range(repeats)]
            own = min(run["seconds"] for run in runs)
            yield row(n, group, own, aer, f"{aer / own:.1f}", f"{runs[0]['bytes'] / 1e6:.0f}")


def speed_table(call, path, widths, steps, peer_python):
    yield "\nCPU seconds for 500 bases × 48 shots a step.\n"
    yield header("Qubits", "Group", "Steps", "Whole index", *PEERS.values(), "Times as fast")
    for n in widths:
        call("save_shots", path, n, steps, 500, 48)
        peers = [
            in_own_process(__file__, "peer", path, name, python=peer_python) for name in PEERS if peer_python
        ]
        if peers:
            np.testing.assert_allclose(*(side["row"] for side in peers), atol=1e-9)
        for group in ("U1", "SU2"):
            for count in (1, steps):
                own = call("ours", path, group, count)["seconds"]
                times = [count * side["seconds"] for side in peers]
                cells = [f"{seconds:.3g}" for seconds in times] or ["not run"] * len(PEERS)
                yield row(n, group, count, f"{own:.3g}", *cells, f"{min(times) / own:.0f}" if times else "")
    if peer_python:
        slices = ", ".join(f"{PEER_BASES[n]} bases at {n} qubits" for n in widths)
        yield f"\nThe peers ran on one step's {slices}, and their times are scaled from that."


def memory_table(call, path):
    yield "\nU(1) with 500 bases a step. The peak is the whole process's.\n"
    yield header("Qubits", "Steps", "Shots a basis", "Bases", "CPU seconds", "Peak MB")
    for n, steps, shots, bases in MEMORY_CASES:
        call("save_shots", path, n, steps, 500, shots, bases == "Haar")
        own = call("ours", path, "U1", steps)
        yield row(n, steps, shots, bases, f"{own['seconds']:.3g}", f"{own['bytes'] / 1e6:.0f}")


def in_this_process(name, *arguments):
    jobs = (save_shots, ours, peer, default_run, aer_matrices)
    return {job.__name__: job for job in jobs}[name](*arguments)


def main():
    options = peer_options(__file__, __doc__)
    if options.child:
        print(json.dumps(in_this_process(*options.child)))
        return
    with tempfile.TemporaryDirectory() as folder:
        path, python = str(Path(folder) / "shots.npz"), options.peer_python
        if options.quick:
            call = in_this_process
            lines = chain(aer_table(call, [4], 2, 1), speed_table(call, path, [4], 2, python))
        else:
            call = partial(in_own_process, __file__)
            tables = aer_table(call, [8, 10], 10, 2), speed_table(call, path, [6, 8], 20, python)
            lines = chain(*tables, memory_table(call, path))
        publish(lines, options.out)


if __name__ == "__main__":
    main()
