"""Partial traces by Qiskit, and the purities and asymmetry of U(1) by dense projectors."""

import numpy as np
from qiskit import QuantumCircuit
from qiskit.quantum_info import partial_trace

import qiskit_symorg as so


def quench(num_qubits, depths, tilt, zz=0.0):
    """Layers of RXX(0.8) RYY(0.8) RZZ(zz) in brickwork, on a ferromagnet that is tilted from Z."""
    encoder, circuits = QuantumCircuit(num_qubits), [QuantumCircuit(num_qubits) for _ in depths]
    encoder.ry(tilt, range(num_qubits))
    for circuit, depth in zip(circuits, depths, strict=True):
        for qubit in [*range(0, num_qubits - 1, 2), *range(1, num_qubits - 1, 2)] * depth:
            circuit.rxx(0.8, qubit, qubit + 1)
            circuit.ryy(0.8, qubit, qubit + 1)
            if zz:
                circuit.rzz(zz, qubit, qubit + 1)
    return so.Trajectory.from_circuits(circuits, encoder)


def reduced_matrix(state, qubits):
    """With `qubits[0]` as the lowest bit."""
    kept = partial_trace(state, [qubit for qubit in range(state.num_qubits) if qubit not in qubits])
    places = [sorted(qubits).index(qubit) for qubit in qubits]
    order = [sum((row >> bit & 1) << place for bit, place in enumerate(places)) for row in range(kept.dim)]
    return kept.data[np.ix_(order, order)]


def purities(matrix):
    """The purity, the sector purities and the entanglement asymmetry."""
    charges = np.bitwise_count(np.arange(len(matrix)))
    projectors = [np.diag(charges == charge).astype(float) for charge in range(charges.max() + 1)]
    parts = [projector @ matrix @ projector for projector in projectors]
    whole, symmetrised = (np.trace(own @ own).real for own in (matrix, sum(parts)))
    sectors = [
        np.trace(part @ part).real / weight**2 if (weight := np.trace(part).real) > 1e-9 else np.nan
        for part in parts
    ]
    return whole, np.array(sectors), np.log(whole / symmetrised)
