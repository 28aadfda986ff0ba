"""Blocks of gates handed to Aer, and its results."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import Instruction
from qiskit.circuit.library import UnitaryGate
from qiskit.exceptions import QiskitError
from qiskit.providers import BackendV2

from qiskit_symorg.circuits.blocks import Block
from qiskit_symorg.core.errors import RunError


def aer_gate(matrix: np.ndarray, label: str | None = None) -> Instruction:
    """Aer ignores an array's strides, and would silently read a view as another matrix."""
    return UnitaryGate(np.ascontiguousarray(matrix), label, check_input=False)


def aer_circuit(
    blocks: Iterable[Block], order: Sequence[int], operation: Callable[[np.ndarray], Instruction] = aer_gate
) -> QuantumCircuit:
    """Blocks of one row, with qubit `order[w]` on wire w."""
    circuit = QuantumCircuit(len(order))
    wire = dict(zip(order, circuit.qubits, strict=True))
    for (matrix,), qubits in blocks:
        circuit._append(operation(matrix), [wire[qubit] for qubit in qubits], ())
    return circuit


def run_aer(
    simulator: BackendV2, circuits: list[QuantumCircuit], shots: int = 1, seed: int = 0, **options: Any
) -> list[Any]:
    """The data of each circuit's result."""
    try:
        result = simulator.run(circuits, shots=shots, seed_simulator=seed, memory=True, **options).result()
    except (QiskitError, ValueError) as error:
        raise RunError(f"Aer could not simulate the circuit: {error}") from error
    if not result.success:
        raise RunError(f"Aer could not simulate the circuit: {result.status}")
    return [result.data(index) for index in range(len(circuits))]


def aer_shots(
    simulator: BackendV2, circuits: list[QuantumCircuit], shots: int, seed: int, **options: Any
) -> np.ndarray:
    """(circuits, shots, bytes): the outcomes, as `pack_bits` gives them."""
    size = (circuits[0].num_clbits + 7) // 8
    words = (word for data in run_aer(simulator, circuits, shots, seed, **options) for word in data["memory"])
    packed = b"".join(int(word, 16).to_bytes(size, "little") for word in words)
    return np.frombuffer(packed, np.uint8).reshape(len(circuits), shots, size)
