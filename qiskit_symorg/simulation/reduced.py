"""ρ_A = Tr_rest |ψ⟩⟨ψ| for sets A of a few qubits, from the gates in their backward light cones."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from qiskit_symorg.circuits.blocks import Block, count_rows, each_row
from qiskit_symorg.circuits.cones import backward_cone
from qiskit_symorg.circuits.segment import Segment
from qiskit_symorg.core.errors import fits_in_memory
from qiskit_symorg.core.progress import progress
from qiskit_symorg.simulation.aer import aer_circuit
from qiskit_symorg.simulation.evolve import evolve
from qiskit_symorg.simulation.mps import MAX_BOND, MAX_INFIDELITY, capped_tensors
from qiskit_symorg.simulation.states import segment_blocks

_WIDEST_CONE = 22
"""One state vector is then 64 MB."""
_QUICK_AMPLITUDES = 2**23
"""Over the cones of one step: about a second. Past that, one matrix-product state for all is tried first."""

_Cone = tuple[list[Block], set[int]]


class ReducedStates(NamedTuple):
    """The states of some sets of qubits.

    Attributes:
        matrices: (sets, steps, 2ᵏ, 2ᵏ), with the first qubit of a set as the lowest bit.
        truncation: The most that a matrix changes, in the Frobenius norm, when the bonds of a matrix-product
            state are halved; `None` if all come from state vectors.
    """

    matrices: np.ndarray
    truncation: float | None


def reduced_states(segments: Sequence[Segment], sets: Sequence[Sequence[int]]) -> ReducedStates | None:
    """The states of equally large `sets` of logical qubits, or `None` where they are out of reach."""
    steps, size = sum(len(segment.steps) for segment in segments), 2 ** len(sets[0])
    if not fits_in_memory(16 * (len(sets) * steps + 4) * size**2):
        return None
    matrices, truncations = np.empty((len(sets), steps, size, size), complex), []
    for segment, places, blocks in progress(list(segment_blocks(segments)), "Ideal states"):
        cones = [backward_cone(blocks, qubits) for qubits in sets]
        widths = np.array([len(wires) for _, wires in cones], float)
        if segment.state is None and np.sum(2**widths) > _QUICK_AMPLITUDES:
            found = _from_matrix_products(backward_cone(blocks, set().union(*sets)), sets)
            if found is not None:
                matrices[:, places] = found.matrices
                truncations.append(found.truncation or 0.0)
                continue
            if widths.max() > _WIDEST_CONE:
                return None
        for own, qubits, (gates, wires) in zip(matrices, sets, cones, strict=True):
            own[places] = _from_vectors(gates, wires, qubits, segment.state)
    return ReducedStates(matrices, max(truncations, default=None))


def _from_vectors(
    blocks: list[Block], cone: set[int], qubits: Sequence[int], state: np.ndarray | None
) -> np.ndarray:
    """(rows, 2ᵏ, 2ᵏ), starting from a `state` of the first wires, or else from |0…0⟩."""
    given = 0 if state is None else len(state).bit_length() - 1
    wires = sorted(cone.union(range(given)))
    start = np.zeros((1, 2 ** len(wires), 1), complex)
    start[0, : 2**given, 0] = 1 if state is None else state
    placed = [Block(block.matrices, tuple(map(wires.index, block.qubits))) for block in blocks]
    axes = [-1 - wires.index(qubit) for qubit in reversed(qubits)]
    matrices, chunk = [], max(1, _QUICK_AMPLITUDES >> len(wires))
    for first in range(0, count_rows(placed), chunk):
        vectors = evolve([block.rows(slice(first, first + chunk)) for block in placed], start, len(wires))
        moved = np.moveaxis(vectors.reshape(-1, *[2] * len(wires)), axes, range(1, len(axes) + 1))
        halves = moved.reshape(len(vectors), 2 ** len(qubits), -1)
        matrices.append(halves @ halves.conj().swapaxes(1, 2))
    return np.concatenate(matrices)


def _from_matrix_products(cone: _Cone, sets: Sequence[Sequence[int]]) -> ReducedStates | None:
    """The truncation is judged on the sets themselves, where it is far smaller than on the whole state."""
    blocks, wires = cone[0], sorted(cone[1])
    places = [list(map(wires.index, qubits)) for qubits in sets]
    # A traced site between two kept ones takes a square of the open indices and the bond.
    gaps = any(max(own) - min(own) >= len(own) for own in places)
    if not fits_in_memory(64 * MAX_BOND**2 * (4 if gaps else 2) ** len(sets[0])):
        return None
    rows, truncation = [], 0.0
    for own in each_row(blocks):
        circuit = aer_circuit(own, wires)
        sites = capped_tensors(circuit, MAX_BOND // 2)
        rows.append(_traced(sites, places))
        if max(site.shape[-1] for site in sites) == MAX_BOND // 2:
            coarse, rows[-1] = rows[-1], _traced(capped_tensors(circuit, MAX_BOND), places)
            truncation = max(truncation, np.linalg.norm(rows[-1] - coarse, axis=(1, 2)).max())
        if truncation**2 > MAX_INFIDELITY:
            return None
    return ReducedStates(np.stack(rows, axis=1), truncation)


def _traced(sites: list[np.ndarray], sets: Sequence[Sequence[int]]) -> np.ndarray:
    """(sets, 2ᵏ, 2ᵏ) from (2, left bond, right bond) tensors.

    The chain so far is a tensor (traced, kept, bond). QR keeps its first axis short, and changes no trace.
    """

    def joined(chain: np.ndarray, site: np.ndarray, keep: bool = False) -> np.ndarray:
        both = chain @ site[:, None]
        if keep:
            return both.swapaxes(0, 1).reshape(len(chain), -1, site.shape[-1])
        return np.reshape(np.linalg.qr(both.reshape(2 * len(chain), -1), "r"), (-1, *both.shape[2:]))

    end = np.ones((1, 1, 1), complex)
    lefts = list(accumulate(sites, joined, initial=end))
    rights = list(accumulate((site.swapaxes(1, 2) for site in reversed(sites)), joined, initial=end))[::-1]
    matrices = []
    for kept in sets:
        chain = lefts[min(kept)]
        for place in range(min(kept), max(kept) + 1):
            chain = joined(chain, sites[place], place in kept)
        closed = (chain @ rights[max(kept) + 1][:, 0].T).reshape(len(chain), *[2] * len(kept), -1)
        axes = [len(kept) - sorted(kept).index(place) for place in reversed(kept)]
        half = closed.transpose(*axes, 0, -1).reshape(2 ** len(kept), -1)
        matrices.append(half @ half.conj().T / np.vdot(half, half))
    return np.array(matrices)
