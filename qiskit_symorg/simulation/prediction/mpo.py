"""Operators O = Σ_P c_P P on a line of qubits, with c a matrix product over the Pauli letters I, X, Y, Z.

A channel acts on a state's Tr(Pρ) by its transfer matrix, and on an observable's c by the transpose. After
each gate, the bond between its two qubits is cut back to the largest singular values.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from qiskit_symorg.backends import transfer
from qiskit_symorg.backends.chip import Qubits
from qiskit_symorg.circuits.blocks import Block
from qiskit_symorg.core.line_order import line_order

PAULIS = np.array([[[1, 0], [0, 1]], [[0, 1], [1, 0]], [[0, -1j], [1j, 0]], [[1, 0], [0, -1]]])
ZERO_STATE, MIXED_STATE = np.array([1.0, 0, 0, 1]), np.array([1.0, 0, 0, 0])
"""Tr(Pρ) of one qubit."""

_NEGLIGIBLE = 1e-14
"""Squared singular values below this share of the largest are rounding error."""
_FLUCTUATION = 0.7
"""The weight of each letter of a string, when truncating. Random product states suggest 1/√3, and
scrambled ones 1. On XXZ chains from Néel, tilted and polarised states, values from 0.58 to 0.75 did best."""
_SWAP = np.eye(16).reshape(4, 4, 16).swapaxes(0, 1).reshape(1, 16, 16)


class Gate(NamedTuple):
    """(rows or 1, 4ᵏ, 4ᵏ) `matrices` on k = 1 or 2 neighbouring sites. The `first` is the higher digit."""

    first: int
    matrices: np.ndarray


def short_line(qubits: Iterable[int], supports: Iterable[Qubits]) -> dict[int, int]:
    """A site for each qubit, such that the qubits of each of the `supports` lie close together."""
    listed = sorted(qubits)
    number = {qubit: place for place, qubit in enumerate(listed)}
    pairs = np.array([[number[own[0]], number[own[-1]]] for own in supports], int).reshape(-1, 2)
    return {listed[place]: site for site, place in enumerate(line_order(len(listed), pairs))}


def on_line(blocks: Sequence[Block], sites: Mapping[int, int]) -> list[Gate]:
    """Transfer matrices as gates on neighbours. A distant qubit is swapped next to its partner, and back.

    Layers run to the right and to the left in turn, so that the centre of a matrix product moves little.
    """
    depths: dict[int, int] = {}
    order = []
    for position, (_, qubits) in enumerate(blocks):
        layer = 1 + max(depths.get(qubit, 0) for qubit in qubits)
        depths.update(dict.fromkeys(qubits, layer))
        order.append((layer, (-1) ** layer * min(sites[qubit] for qubit in qubits), position))
    gates = []
    for matrices, qubits in (blocks[position] for *_, position in sorted(order)):
        low, high = sites[qubits[0]], sites[qubits[-1]]
        swaps = [Gate(site, _SWAP) for site in range(min(low, high), max(low, high) - 1)]
        own = Gate(min(low, high) + len(swaps), _SWAP @ matrices @ _SWAP if low < high else matrices)
        gates += [*swaps, own, *swaps[::-1]]
    return gates


class MatrixProduct:
    """Several operators or states, one in each row, with the same bond dimensions.

    Attributes:
        tensors: For each site, (rows or 1, left bond, 4, right bond). They are orthonormal towards the
            centre, up to factors, so that a truncation there is the best in the 2-norm.
    """

    def __init__(self, factors: Iterable[np.ndarray]) -> None:
        """The product of one-qubit factors, each (4,) or (rows, 4)."""
        self.tensors = [factor.reshape(-1, 1, 4, 1) for factor in factors]
        self._centre = 0

    def evolve(self, gates: Iterable[Gate], bond: int) -> MatrixProduct:
        """Apply the gates in place, keeping at most `bond` singular values at each cut."""
        for site, matrices in gates:
            if matrices.shape[-1] == 4:
                self._move(site)
                self.tensors[site] = matrices[:, None] @ self.tensors[site]
            else:
                self._move(min(max(self._centre, site), site + 1))
                self._split(site, matrices[:, None] @ self._pair(site), bond)
        return self

    def transform(self, matrices: Iterable[np.ndarray]) -> MatrixProduct:
        """Apply a (4, 4) matrix to each site, in place."""
        self.tensors = [matrix @ tensor for matrix, tensor in zip(matrices, self.tensors, strict=True)]
        self._centre = len(self.tensors) - 1
        self._move(0)
        return self

    def add_multiple(self, share: np.ndarray, factors: Mapping[int, np.ndarray], bond: int) -> None:
        """c → share × c + (⊗ factors) c, for a (rows,) `share` and (rows, 4, 4) factors on several sites."""
        first, last = min(factors), max(factors)
        self._move(first)
        for site in range(first, last + 1):
            plain = self.tensors[site]
            changed = factors[site][:, None] @ plain if site in factors else plain
            if site == first:
                self.tensors[site] = np.concatenate([share[:, None, None, None] * plain, changed], axis=3)
            elif site == last:
                self.tensors[site] = np.concatenate([plain, changed], axis=1)
            else:
                halves = np.concatenate([plain, 0 * plain], 3), np.concatenate([0 * plain, changed], 3)
                self.tensors[site] = np.concatenate(halves, axis=1)
        self._centre = last
        self._move(first)
        for site in range(first, last):
            self._split(site, self._pair(site), bond)

    def dot(self, other: MatrixProduct) -> np.ndarray:
        """(rows, other's rows): Σ_P c_P d_P, which is Tr(Oρ) for an operator and a state."""
        carried = np.ones((1, 1, 1, 1))  # (rows, other's rows, other's bond, own bond)
        for own, theirs in zip(self.tensors, other.tensors, strict=True):
            half = carried.reshape(len(carried), -1, own.shape[1]) @ own.reshape(*own.shape[:2], -1)
            half = half.reshape(len(half), carried.shape[1], -1, own.shape[3])
            carried = theirs.reshape(len(theirs), -1, theirs.shape[3]).swapaxes(1, 2) @ half
        return carried[..., 0, 0]

    def _move(self, site: int) -> None:
        tensors = self.tensors
        for here in range(self._centre, site):
            own, after = tensors[here : here + 2]
            basis, rest = np.linalg.qr(own.reshape(len(own), -1, own.shape[3]))
            tensors[here] = basis.reshape(*own.shape[:3], -1)
            joined = rest @ after.reshape(*after.shape[:2], -1)
            tensors[here + 1] = joined.reshape(*joined.shape[:2], 4, -1)
        for here in range(self._centre, site, -1):
            own = tensors[here]
            basis, rest = np.linalg.qr(own.reshape(*own.shape[:2], -1).swapaxes(1, 2))
            tensors[here] = basis.swapaxes(1, 2).reshape(len(own), -1, *own.shape[2:])
            tensors[here - 1] = tensors[here - 1] @ rest.swapaxes(1, 2)[:, None]
        self._centre = site

    def _pair(self, site: int) -> np.ndarray:
        """(rows, left bond, 16, right bond) for this site and the next."""
        left, right = self.tensors[site : site + 2]
        pair = left.reshape(len(left), -1, left.shape[3]) @ right.reshape(*right.shape[:2], -1)
        return pair.reshape(len(pair), left.shape[1], 16, -1)

    def _split(self, site: int, pair: np.ndarray, bond: int) -> None:
        """Truncate, and pass the centre to the other site of the pair.

        The singular vectors come from the Gram matrix, in about half the time of a full decomposition.
        """
        rows, left, _, right = pair.shape
        rightwards, matrices = self._centre == site, pair.reshape(rows, 4 * left, 4 * right)
        matrices = matrices if rightwards else matrices.swapaxes(1, 2)
        squares, vectors = np.linalg.eigh(matrices @ matrices.conj().swapaxes(1, 2))
        kept = np.count_nonzero((squares[:, -bond:] > _NEGLIGIBLE * squares[:, -1:]).any(axis=0)) or 1
        basis = vectors[:, :, -kept:]
        rest = basis.conj().swapaxes(1, 2) @ matrices
        first, second = (basis, rest) if rightwards else (rest.swapaxes(1, 2), basis.swapaxes(1, 2))
        self.tensors[site : site + 2] = (
            first.reshape(rows, left, 4, kept),
            second.reshape(rows, kept, 4, right),
        )
        self._centre = site + rightwards


class Heisenberg:
    """The map O → Λ†(O) of a noisy circuit, truncated so as to keep what matters near one input state.

    The usual truncation keeps the Frobenius norm, which is right on average over all states, and can be far
    off for a polarised one. Here each letter P is instead expanded as ⟨P⟩ + (P − ⟨P⟩), around the mean field:
    the product state that the input becomes if correlations are dropped after each gate. Strings count less
    for each fluctuation P − ⟨P⟩ that they hold. That only changes the basis, so a large bond is still exact.
    """

    def __init__(self, gates: Sequence[Gate], input_state: Sequence[np.ndarray]) -> None:
        """`gates` have one row, and `input_state` is the (4,) Tr(Pρ) of each site."""
        frames = list(map(_frame, input_state))
        self._undo, self.gates = list(map(np.linalg.inv, frames)), []
        for first, (matrix,) in gates:
            own = slice(first, first + 1 + (len(matrix) == 16))
            # Row 0 of a frame is its state, so row 0 of this is the state after the gate.
            moved = transfer.on_each(frames[own][::-1]) @ matrix.T
            frames[own] = [_frame(moved[0, :: len(matrix) // 4]), _frame(moved[0, :4])][: own.stop - first]
            self.gates.append(Gate(first, (moved @ np.linalg.inv(transfer.on_each(frames[own][::-1])))[None]))
        self._frames = frames

    def __call__(self, operator: MatrixProduct, bond: int) -> MatrixProduct:
        return operator.transform(self._frames).evolve(self.gates[::-1], bond).transform(self._undo)


def _frame(state: np.ndarray) -> np.ndarray:
    """(4, 4): from an operator's Pauli coefficients to its mean in `state` and its weighted fluctuations."""
    frame = _FLUCTUATION * np.eye(4)
    frame[0] = state
    return frame
