"""Blocks of gates handed to Aer, and the matrix-product state that it finds for them."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import Instruction
from qiskit.circuit.library import UnitaryGate

from qiskit_symorg.circuits.blocks import Block
from qiskit_symorg.core.errors import RunError


def aer_gate(matrix: np.ndarray) -> Instruction:
    """Aer ignores an array's strides, and would silently read a view as another matrix."""
    return UnitaryGate(np.ascontiguousarray(matrix), check_input=False)


def aer_circuit(
    blocks: Iterable[Block], order: Sequence[int], operation: Callable[[np.ndarray], Instruction] = aer_gate
) -> QuantumCircuit:
    """Blocks of one row, with qubit `order[w]` on wire w."""
    circuit = QuantumCircuit(len(order))
    wire = dict(zip(order, circuit.qubits, strict=True))
    for (matrix,), qubits in blocks:
        circuit._append(operation(matrix), [wire[qubit] for qubit in qubits], ())
    return circuit


def run_aer(circuit: QuantumCircuit, options: Mapping[str, Any], shots: int = 1, seed: int = 0) -> Any:
    """The data of the circuit's result."""
    from qiskit_aer import AerSimulator

    simulator = AerSimulator(max_parallel_threads=0 if shots > 1 else 1, **options)
    result = simulator.run(circuit, shots=shots, seed_simulator=seed, memory=True).result()
    if not result.success:
        raise RunError(f"Aer could not simulate the circuit: {result.status}")
    return result.data()


def chain_tensors(circuit: QuantumCircuit, options: Mapping[str, Any]) -> list[np.ndarray]:
    """A (2, left bond, right bond) tensor for each wire. Those from any wire on contract to the identity."""
    from qiskit_aer.library import SaveMatrixProductState

    saving = circuit.compose(SaveMatrixProductState(circuit.num_qubits), copy=False)
    # mps_lapack=True would be faster, but crashes the process on some circuits in Aer 0.18.
    tensors, weights = run_aer(saving, {**options, "method": "matrix_product_state"})["matrix_product_state"]
    return [np.array(tensor) * weight for tensor, weight in zip(tensors, [*weights, 1], strict=True)]
