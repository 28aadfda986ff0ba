"""From shots to the whole index with its intervals, against peers that reach just the density matrices.

All sides read the same shots, in random Pauli bases, of an RY encoder and two XY layers. Each runs in a
process of its own on one thread, and is timed in CPU seconds after its imports. The peers need an interpreter
with qiskit-experiments and pennylane, given by --peer-python.
"""

import json
import tempfile
import time
from itertools import chain
from pathlib import Path

import numpy as np
from _harness import (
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


def speed_table(path, widths, steps, peer_python):
    yield "CPU seconds for 500 bases × 48 shots a step.\n"
    yield header("Qubits", "Group", "Steps", "Whole index", *PEERS.values(), "Times as fast")
    for n in widths:
        in_own_process(__file__, "save_shots", path, n, steps, 500, 48)
        peers = [
            in_own_process(__file__, "peer", path, name, python=peer_python) for name in PEERS if peer_python
        ]
        if peers:
            np.testing.assert_allclose(*(side["row"] for side in peers), atol=1e-9)
        for group in ("U1", "SU2"):
            for count in (1, steps):
                own = in_own_process(__file__, "ours", path, group, count)["seconds"]
                times = [count * side["seconds"] for side in peers]
                cells = [f"{seconds:.3g}" for seconds in times] or ["not run"] * len(PEERS)
                yield row(n, group, count, f"{own:.3g}", *cells, f"{min(times) / own:.0f}" if times else "")
    if peer_python:
        slices = ", ".join(f"{PEER_BASES[n]} bases at {n} qubits" for n in widths)
        yield f"\nThe peers ran on one step's {slices}, and their times are scaled from that."


def memory_table(path):
    yield "\nU(1) with 500 bases a step. The peak is the whole process's.\n"
    yield header("Qubits", "Steps", "Shots a basis", "Bases", "CPU seconds", "Peak MB")
    for n, steps, shots, bases in MEMORY_CASES:
        in_own_process(__file__, "save_shots", path, n, steps, 500, shots, bases == "Haar")
        own = in_own_process(__file__, "ours", path, "U1", steps)
        yield row(n, steps, shots, bases, f"{own['seconds']:.3g}", f"{own['bytes'] / 1e6:.0f}")


def main():
    options = peer_options(__file__, __doc__)
    if options.child:
        name, *arguments = options.child
        print(json.dumps({"save_shots": save_shots, "ours": ours, "peer": peer}[name](*arguments)))
        return
    with tempfile.TemporaryDirectory() as folder:
        path = str(Path(folder) / "shots.npz")
        if options.quick:
            lines = speed_table(path, [4], 2, options.peer_python)
        else:
            lines = chain(speed_table(path, [6, 8], 20, options.peer_python), memory_table(path))
        publish(lines, options.out)


if __name__ == "__main__":
    main()
