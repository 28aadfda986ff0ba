"""Parts too wide for a state vector or a density matrix, which go to Aer."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from qiskit.circuit import Instruction
from qiskit_aer import AerSimulator

from qiskit_symorg.backends import transfer
from qiskit_symorg.circuits.blocks import Block
from qiskit_symorg.core.line_order import line_order
from qiskit_symorg.core.plan import unpack_bits
from qiskit_symorg.simulation.aer import aer_circuit, aer_gate, aer_shots
from qiskit_symorg.simulation.mps import largest_bond, mps_tensors
from qiskit_symorg.simulation.shots.program import Part
from qiskit_symorg.simulation.shots.sampling import Bits, Settings, Turn, collapse, sample_in_turn


def chain_order(part: Part) -> tuple[list[int], float]:
    """The qubits along a line that keeps gates short, and an upper bound on the bond dimension there."""
    number = {qubit: index for index, qubit in enumerate(part.qubits)}
    pairs = np.array([[number[qubits[0]], number[qubits[-1]]] for qubits, _ in part.groups])
    line = [part.qubits[index] for index in line_order(len(part.qubits), pairs)]
    return line, largest_bond([qubits for qubits, _ in part.groups], line)


def _channel(matrix: np.ndarray) -> Instruction:
    first, *others = operators = list(transfer.kraus_operators(matrix))
    return Instruction("kraus", len(first).bit_length() - 1, 0, operators) if others else aer_gate(first)


def sample_chain(blocks: list[Block], order: list[int], settings: Settings, rng: np.random.Generator) -> Bits:
    """Perfect outcomes of one pure state. Aer finds its matrix-product form once, for all bases.

    Each qubit is drawn given those before it (Ferris and Vidal, Phys. Rev. B 85, 165146).
    """
    sites = mps_tensors(aer_circuit(blocks, order))
    tensors = [np.concatenate(site, axis=1).T.astype(np.complex64) for site in sites]

    def measure(states: np.ndarray, turn: Turn) -> Iterator[tuple[int, np.ndarray]]:
        shots = len(states)
        left = np.ones((1, shots), dtype=np.complex64)
        for qubit, tensor in zip(order, tensors, strict=True):
            chosen, left = collapse((tensor @ left).reshape(2, -1, shots), turn(qubit), rng)
            yield qubit, chosen

    return sample_in_turn(measure, max(map(len, tensors)), settings)


def sample_trajectories(
    blocks: list[Block], order: list[int], settings: Settings, method: str, rng: np.random.Generator
) -> Bits:
    """Perfect outcomes of one noisy state, which Aer simulates anew for each shot."""
    body, simulator = aer_circuit(blocks, order, _channel), AerSimulator(method=method)
    turns = {qubit: settings.detectors[qubit].unitaries for qubit in settings.axes}
    bits = np.empty((len(order), len(settings.states), settings.shots), dtype=bool)
    for setting in range(len(settings.states)):
        circuit = body.copy()
        for qubit, axes in settings.axes.items():
            if not settings.detectors[qubit].along_z:
                circuit.append(aer_gate(turns[qubit][axes[setting]]), [order.index(qubit)])
        circuit.measure_all()
        # Aer seeds shot k with seed + k, so seeds must lie much further apart than there are shots.
        (packed,) = aer_shots(simulator, [circuit], settings.shots, int(rng.integers(2**62)))
        bits[:, setting] = unpack_bits(packed, len(order)).T
    return dict(zip(order, bits, strict=True))
