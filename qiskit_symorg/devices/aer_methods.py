"""Parts too wide for a state vector or a density matrix, which go to Aer."""

from __future__ import annotations

from typing import Any

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import Instruction
from qiskit.circuit.library import UnitaryGate
from qiskit_aer import AerSimulator
from qiskit_aer.library import SaveMatrixProductState
from scipy.sparse import coo_array
from scipy.sparse.csgraph import reverse_cuthill_mckee

from qiskit_symorg.circuits.blocks import Block
from qiskit_symorg.core.errors import RunError
from qiskit_symorg.core.plan import unpack_bits
from qiskit_symorg.devices import transfer
from qiskit_symorg.devices.program import Part
from qiskit_symorg.devices.sampling import CACHE_ENTRIES, Bits, Settings, collapse


def chain_order(part: Part) -> tuple[list[int], float]:
    """The qubits along a line that keeps gates short, and an upper bound on the bond dimension there."""
    number = {qubit: index for index, qubit in enumerate(part.qubits)}
    pairs = np.array([[number[qubits[0]], number[qubits[-1]]] for qubits, _ in part.groups])
    width = len(part.qubits)
    graph = coo_array((np.ones(len(pairs)), tuple(pairs.T)), shape=(width, width)).tocsr()
    order = reverse_cuthill_mckee(graph + graph.T, symmetric_mode=True)
    ends = np.sort(np.argsort(order)[pairs], axis=1)
    crossing = np.cumsum(np.bincount(ends[:, 0], minlength=width) - np.bincount(ends[:, 1], minlength=width))
    left = np.arange(1, width + 1)
    bits = np.minimum(2 * crossing, np.minimum(left, width - left)).max()
    return [part.qubits[index] for index in order], 2.0 ** min(bits, 100)


def _gate(matrix: np.ndarray) -> UnitaryGate:
    """Aer ignores an array's strides, and would silently read a view as another matrix."""
    return UnitaryGate(np.ascontiguousarray(matrix), check_input=False)


def _circuit(blocks: list[Block], order: list[int], mixed: bool) -> QuantumCircuit:
    number = {qubit: index for index, qubit in enumerate(order)}
    circuit = QuantumCircuit(len(order))
    for (matrix,), qubits in blocks:
        operators = transfer.kraus_operators(matrix) if mixed else [matrix]
        if len(operators) == 1:
            operation = _gate(operators[0])
        else:
            operation = Instruction("kraus", len(qubits), 0, operators)
        circuit.append(operation, [number[qubit] for qubit in qubits], copy=False)
    return circuit


def _run(circuit: QuantumCircuit, options: dict[str, Any], shots: int, seed: int) -> Any:
    simulator = AerSimulator(max_parallel_threads=0 if shots > 1 else 1, **options)
    result = simulator.run(circuit, shots=shots, seed_simulator=seed, memory=True).result()
    if not result.success:
        raise RunError(f"Aer could not simulate the circuit: {result.status}")
    return result.data()


def sample_chain(
    blocks: list[Block],
    order: list[int],
    settings: Settings,
    options: dict[str, Any],
    rng: np.random.Generator,
) -> Bits:
    """Perfect outcomes of one pure state. Aer finds its matrix-product form once, for all bases."""
    circuit = _circuit(blocks, order, mixed=False)
    circuit.append(SaveMatrixProductState(len(order)), circuit.qubits)
    gammas, lambdas = _run(circuit, options, shots=1, seed=0)["matrix_product_state"]
    # With the Schmidt values to their right, the tensors further along the chain sum to the identity.
    tensors = [
        (np.concatenate(gamma, axis=1) * np.tile(values, 2)).T.astype(np.complex64)
        for gamma, values in zip(gammas, [*lambdas, np.ones(1)], strict=True)
    ]
    turns = {
        qubit: settings.detectors[qubit].unitaries().astype(np.complex64).transpose(1, 2, 0)
        for qubit in settings.axes
        if not settings.detectors[qubit].along_z
    }
    owners = np.repeat(np.arange(len(settings.states)), settings.shots)
    bits = np.empty((len(order), len(owners)), dtype=bool)
    batch = max(256, CACHE_ENTRIES // max(map(len, tensors)))
    for start in range(0, len(owners), batch):
        own = owners[start : start + batch]
        left = np.ones((1, len(own)), dtype=np.complex64)
        for position, (qubit, tensor) in enumerate(zip(order, tensors, strict=True)):
            turn = turns[qubit][:, :, settings.axes[qubit][own]] if qubit in turns else None
            chosen, left = collapse((tensor @ left).reshape(2, -1, len(own)), turn, rng)
            bits[position, start : start + batch] = chosen
    return dict(zip(order, bits.reshape(len(order), -1, settings.shots), strict=True))


def sample_trajectories(
    blocks: list[Block],
    order: list[int],
    settings: Settings,
    options: dict[str, Any],
    rng: np.random.Generator,
) -> Bits:
    """Perfect outcomes of one noisy state, which Aer simulates anew for each shot."""
    body = _circuit(blocks, order, mixed=True)
    turns = {qubit: settings.detectors[qubit].unitaries() for qubit in settings.axes}
    bits = np.empty((len(order), len(settings.states), settings.shots), dtype=bool)
    for setting in range(len(settings.states)):
        circuit = body.copy()
        for qubit, axes in settings.axes.items():
            if not settings.detectors[qubit].along_z:
                circuit.append(_gate(turns[qubit][axes[setting]]), [order.index(qubit)])
        circuit.measure_all()
        # Aer seeds shot k with seed + k, so seeds must lie much further apart than there are shots.
        memory = _run(circuit, options, settings.shots, int(rng.integers(2**62)))["memory"]
        size = (len(order) + 7) // 8
        packed = np.frombuffer(b"".join(int(word, 16).to_bytes(size, "little") for word in memory), np.uint8)
        bits[:, setting] = unpack_bits(packed.reshape(-1, size), len(order)).T
    return dict(zip(order, bits, strict=True))
