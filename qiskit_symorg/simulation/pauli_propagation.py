"""Hermitian operators as sums of Pauli strings, carried backwards through a circuit of any width."""

from __future__ import annotations

from functools import cache, reduce
from itertools import product
from typing import NamedTuple

import numpy as np
from qiskit.quantum_info import SparsePauliOp
from scipy.sparse import csr_array

from qiskit_symorg.circuits.blocks import Block

MAX_TERMS = 70_000
"""Above 4⁸, so that every circuit of eight qubits fits."""

_WIDEST_BLOCK = 5
_ROUNDING = 1e-12

# The letters are I, X, Z, Y = 0, 1, 2, 3, so that a product's letter is the exclusive or.
_LETTERS = np.array([[[1, 0], [0, 1]], [[0, 1], [1, 0]], [[1, 0], [0, -1]], [[0, -1j], [1j, 0]]])
_POWER_OF_I = np.array([[0, 0, 0, 0], [0, 0, 3, 1], [0, 1, 0, 3], [0, 3, 1, 0]], np.uint8)


class TooManyTermsError(Exception):
    """An operator has outgrown its cap."""


class PauliSums(NamedTuple):
    """One operator for each row of values. Norms are those of the coefficients, ‖·‖_F / 2^(n/2).

    Attributes:
        letters: (terms, wires), with no string twice.
        coefficients: (terms, rows), real.
    """

    letters: np.ndarray
    coefficients: np.ndarray

    @classmethod
    def zero(cls, width: int, rows: int) -> PauliSums:
        return cls(np.zeros((0, width), np.uint8), np.zeros((0, rows)))

    @classmethod
    def of(cls, operator: SparsePauliOp, width: int, rows: int = 1) -> PauliSums:
        """`operator` on the first of `width` wires, in every row."""
        letters = np.zeros((len(operator), width), np.uint8)
        letters[:, : operator.num_qubits] = operator.paulis.x + 2 * operator.paulis.z
        return _collected(letters, np.tile(operator.coeffs.real[:, None], rows))

    def norms(self) -> np.ndarray:
        return np.linalg.norm(self.coefficients, axis=0)

    def distances(self, other: PauliSums) -> np.ndarray:
        letters = np.concatenate([self.letters, other.letters])
        return _collected(letters, np.concatenate([self.coefficients, -other.coefficients])).norms()

    def moved(self, targets: tuple[int, ...]) -> PauliSums:
        """With the letter of qubit q on qubit `targets[q]`."""
        letters = self.letters.copy()
        letters[:, targets] = self.letters[:, : len(targets)]
        return PauliSums(letters, self.coefficients)

    def commutator_norms(self, other: PauliSums) -> np.ndarray:
        """‖[self, other]‖ for each row, where `other` has one row."""
        own, theirs = self.letters, other.letters
        swapped = np.hstack([theirs >> 1, theirs & 1]).astype(np.float32)
        first, second = np.nonzero(np.hstack([own & 1, own >> 1]).astype(np.float32) @ swapped.T % 2)
        power = _POWER_OF_I[own[first], theirs[second]].sum(axis=1) % 4
        factors = 2 * (2.0 - power) * other.coefficients[second, 0]
        strings, string_of = _distinct(own[first] ^ theirs[second])
        collect = csr_array((factors, (string_of, first)), (len(strings), len(own)))
        return np.linalg.norm(collect @ self.coefficients, axis=0)

    def conjugated(self, block: Block, max_terms: int, plus: np.ndarray | None = None) -> PauliSums:
        """U† self U for the block's U, plus (rows, 2ᵏ, 2ᵏ) Hermitian matrices on its qubits."""
        qubits, rows = list(block.qubits), self.coefficients.shape[1]
        if len(qubits) > _WIDEST_BLOCK:
            raise TooManyTermsError
        size, places = 2 ** len(qubits), 2 * np.arange(len(qubits))
        inside = (self.letters[:, qubits].astype(int) << places).sum(axis=1)
        touched = inside > 0
        # Strings that agree outside the block form one small matrix. The first is that of the identity.
        outside = np.concatenate([np.zeros((1, self.letters.shape[1]), np.uint8), self.letters[touched]])
        outside[:, qubits] = 0
        outside, matrix_of = _distinct(outside)
        if len(outside) * size**2 > 8 * max_terms:
            raise TooManyTermsError
        local = np.zeros((rows, len(outside), size**2))
        local[:, matrix_of[1:], inside[touched]] = self.coefficients[touched].T

        basis = _basis(len(qubits))
        halfway = (local.reshape(-1, size**2) @ basis).view(complex).reshape(rows, -1, size) @ block.matrices
        halfway = halfway.reshape(rows, -1, size, size).conj().swapaxes(2, 3).reshape(rows, -1, size)
        matrices = (halfway @ block.matrices).reshape(rows, -1, size, size)
        if plus is not None:
            matrices[:, 0] += plus
        local = (matrices.reshape(-1, size**2).view(float) @ basis.T / size).reshape(rows, -1, size**2)

        matrix, inside = np.nonzero(abs(local).max(axis=0) > _ROUNDING)
        if len(matrix) + np.count_nonzero(~touched) > max_terms:
            raise TooManyTermsError
        letters = outside[matrix]
        letters[:, qubits] = inside[:, None] >> places & 3
        return PauliSums(
            np.concatenate([self.letters[~touched], letters]),
            np.concatenate([self.coefficients[~touched], local[:, matrix, inside].T]),
        )


@cache
def _basis(num_qubits: int) -> np.ndarray:
    """Each Pauli string's matrix as one row of real and imaginary parts; qubit 0 is the lowest digit."""
    matrices = [reduce(np.kron, letters) for letters in product(_LETTERS, repeat=num_qubits)]
    return np.array(matrices).reshape(4**num_qubits, -1).view(float)


def _distinct(letters: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct strings, rising, and the place of each given one among them."""
    width = letters.shape[1]
    strings, places = np.unique(np.ascontiguousarray(letters).view(f"V{width}").ravel(), return_inverse=True)
    return strings.view(np.uint8).reshape(-1, width), places


def _collected(letters: np.ndarray, coefficients: np.ndarray) -> PauliSums:
    strings, places = _distinct(letters)
    summed = np.zeros((len(strings), coefficients.shape[1]))
    np.add.at(summed, places, coefficients)
    return PauliSums(strings, summed)
