"""The states of wide circuits, as matrix-product states (MPS): ψ(s₁…sₙ) = A₁[s₁] ⋯ Aₙ[sₙ].

Aer holds them as Γ and λ (Vidal, Phys. Rev. Lett. 91, 147902). Here A = Γ λ, the right-canonical form.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from qiskit import QuantumCircuit
from qiskit_aer import AerSimulator
from qiskit_aer.library import SaveMatrixProductState

from qiskit_symorg.circuits.segment import Segment
from qiskit_symorg.core.progress import progress
from qiskit_symorg.simulation.aer import aer_circuit, run_aer
from qiskit_symorg.simulation.states import segment_blocks

# Time grows as the cube of the bond; at this one a step of 100 qubits takes seconds.
MAX_BOND = 64
# Populations then err by at most its root, 0.01, and mostly by far less.
MAX_INFIDELITY = 1e-4


class MatrixProducts(NamedTuple):
    """One state for each step.

    Attributes:
        sites: For each qubit in the order asked for, and then each ancilla, an array
            (steps, 2, left bond, right bond).
        infidelity: The most that a state changes when the cap on its bonds is halved; `None` for
            product states, which are exact.
    """

    sites: list[np.ndarray]
    infidelity: float | None = None


def product_states(segments: Sequence[Segment], order: Sequence[int]) -> MatrixProducts | None:
    """The states, if no gate joins two qubits."""
    circuits = (
        part for segment in segments for part in (segment.ansatz, segment.encoder) if part is not None
    )
    if any(part.num_nonlocal_gates() for part in circuits) or any(
        part.state is not None for part in segments
    ):
        return None
    spinors = np.zeros((segments[0].num_qubits, sum(len(segment.steps) for segment in segments), 2), complex)
    spinors[..., 0] = 1
    for _, places, blocks in segment_blocks(segments):
        for matrices, (qubit,) in blocks:
            if qubit < len(spinors):
                spinors[qubit, places] = matrices[:, :, 0]
    return MatrixProducts(list(spinors[list(order), ..., None, None]))


def simulated_states(segments: Sequence[Segment], order: Sequence[int]) -> MatrixProducts | None:
    """The states from Aer, unless they are too entangled for it."""
    if any(segment.state is not None for segment in segments):
        return None
    width = max(segment.ansatz.num_qubits for segment in segments)
    steps = {
        place: [block.rows(slice(row, row + 1)) for block in blocks]
        for _, places, blocks in segment_blocks(segments)
        for row, place in enumerate(places)
    }
    states, worst, line = [], 0.0, [*order, *range(len(order), width)]
    for place in progress(sorted(steps), "Matrix-product states"):
        circuit = aer_circuit(steps[place], line)
        fine = capped_tensors(circuit, MAX_BOND)
        # The factor allows for the swaps with which Aer brings a gate's qubits together.
        if 4 * largest_bond([block.qubits for block in steps[place]], line) > MAX_BOND:
            # Aer reports what it discards only in a log that grows for the life of the process.
            worst = max(worst, 1 - abs(_overlap(capped_tensors(circuit, MAX_BOND // 2), fine)) ** 2)
        if worst > MAX_INFIDELITY:
            return None
        states.append(fine)
    return MatrixProducts([_padded(tensors) for tensors in zip(*states, strict=True)], worst)


def largest_bond(supports: Sequence[tuple[int, ...]], line: Sequence[int]) -> float:
    """A bound, after gates on these qubits. One on k qubits adds at most k bits to each cut it spans."""
    place, bits = {qubit: index for index, qubit in enumerate(line)}, np.zeros(len(line))
    for qubits in supports:
        places = [place[qubit] for qubit in qubits]
        bits[min(places) : max(places)] += len(qubits)
    left = np.arange(1, len(line) + 1)
    return 2.0 ** min(np.minimum(bits, np.minimum(left, len(line) - left)).max(), 100)


def mps_tensors(circuit: QuantumCircuit, **options: Any) -> list[np.ndarray]:
    """A (2, left bond, right bond) tensor for each wire. Those from any wire on contract to the identity."""
    saving = circuit.compose(SaveMatrixProductState(circuit.num_qubits), copy=False)
    # mps_lapack=True would be faster, but crashes the process on some circuits in Aer 0.18.
    simulator = AerSimulator(method="matrix_product_state", max_parallel_threads=1, **options)
    tensors, weights = run_aer(simulator, [saving])[0]["matrix_product_state"]
    return [np.array(tensor) * weight for tensor, weight in zip(tensors, [*weights, 1], strict=True)]


def capped_tensors(circuit: QuantumCircuit, bond: int) -> list[np.ndarray]:
    """`mps_tensors` of unit norm, with no bond above `bond`."""
    # Aer's own estimate of its memory ignores the cap on bonds.
    sites = mps_tensors(circuit, matrix_product_state_max_bond_dimension=bond, max_memory_mb=-1)
    sites[0] /= np.sqrt(abs(_overlap(sites, sites)))
    return sites


def _overlap(bra: list[np.ndarray], ket: list[np.ndarray]) -> complex:
    left = np.ones((1, 1))
    for above, below in zip(bra, ket, strict=True):
        left = (above.conj().swapaxes(1, 2) @ left @ below).sum(axis=0)
    return complex(left[0, 0])


def _padded(tensors: Sequence[np.ndarray]) -> np.ndarray:
    stack = np.zeros((len(tensors), *np.max([tensor.shape for tensor in tensors], axis=0)), complex)
    for step, tensor in enumerate(tensors):
        stack[step, :, : tensor.shape[1], : tensor.shape[2]] = tensor
    return stack
