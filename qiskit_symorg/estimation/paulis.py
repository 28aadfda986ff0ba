"""Arrays with one entry for each of the 4ⁿ Pauli strings, and the density matrices that they stand for.

A string is i^|z∧x| XˣZᶻ, for two masks z and x of the qubits. The qubits are cut into an upper and a lower
half, and the strings go in order of (upper z, upper x, lower z, lower x). Work on either half then runs along
long rows, and from strings to matrix entries is a Walsh transform over z alone.
"""

from functools import cache, lru_cache

import numpy as np
from scipy.linalg import hadamard


def halves(num_qubits: int) -> tuple[int, int]:
    """The number of qubits in the lower half, and in the upper."""
    return num_qubits // 2, num_qubits - num_qubits // 2


@cache
def supports(width: int) -> np.ndarray:
    """(4^width,): the mask of the qubits that each string of one half acts on."""
    masks = np.arange(2**width)
    return (masks[:, None] | masks).ravel()


def by_support(values: np.ndarray) -> np.ndarray:
    """(…, 4ⁿ) from (…, 2ⁿ) values, one for each mask of the qubits that a string acts on."""
    low, high = halves(values.shape[-1].bit_length() - 1)
    rows = values.reshape(-1, 2**high, 2**low).take(supports(low), axis=2)
    return rows.take(supports(high), axis=1).reshape(*values.shape[:-1], -1)


def tensor_products(vectors: np.ndarray) -> np.ndarray:
    """(4^width, columns): ⊗_q (1, vectors[q]) over one half, from (width, 3, columns) Bloch vectors."""
    product = np.ones((1, 1, vectors.shape[-1]), vectors.dtype)
    x, y, z = vectors.swapaxes(0, 1)
    for factor in np.array([[np.ones_like(x), x], [z, y]]).transpose(2, 0, 1, 3):
        product = (factor[:, None, :, None] * product[:, None]).reshape(
            2 * len(product), 2 * len(product), -1
        )
    return product.reshape(-1, product.shape[-1])


def positions(axes: np.ndarray) -> np.ndarray:
    """(2^width, bases): where in one half the string lies that a basis measures on each mask of the qubits.

    `axes` is (width, 3, bases), each along X, Y or Z, or zero.
    """
    size = 2 ** len(axes)
    found = np.zeros((1, axes.shape[2]), np.int16)
    for qubit, (x, y, z) in enumerate(axes != 0):
        found = np.concatenate([found, found + ((y | z) * np.int16(size) + (x | y) << qubit)])
    return found


def shift(strings: np.ndarray, vectors: np.ndarray) -> None:
    """Turn the means of ⊗_q (1, w_q) into those of ⊗_q (1, w_q + vectors[q]) over one half, in place.

    `strings` is (…, 4^width, columns), and `vectors` (width, 3, …, columns or 1).
    """
    others = tuple(range(2, vectors.ndim))
    is_one = (vectors == 1).all(axis=others)
    for qubit, axis in np.argwhere(vectors.any(axis=others)).tolist():
        above, below = 2 ** (len(vectors) - qubit - 1), 2**qubit
        view = strings.reshape(*strings.shape[:-2], above, 2, below * above, 2, below, -1)
        z, x = ((0, 1), (1, 1), (1, 0))[axis]
        identity, factor = view[..., 0, :, 0, :, :], vectors[qubit, axis, ..., None, None, None, :]
        view[..., z, :, x, :, :] += identity if is_one[qubit, axis] else identity * factor


def density_matrices(
    means: np.ndarray, order: np.ndarray | None = None, memory: np.ndarray | None = None
) -> np.ndarray:
    """(batches, 2ⁿ, 2ⁿ): Re ρ + Im ρ for ρ = Σ ⟨P⟩ P / 2ⁿ, from (batches, 4ⁿ) `means`, which are lost.

    The two parts are the symmetric and the antisymmetric part of that real matrix, so it holds all of ρ in
    half the memory, and keeps traces and inner products. Rows and columns are taken in `order`, and written
    to `memory` if that is given.
    """
    qubits = means.shape[1].bit_length() // 2
    low, high = halves(qubits)
    lower, upper = _hadamard(low, means.dtype) / 2**qubits, _hadamard(high, means.dtype)
    entries = _entries(qubits, tuple(range(2**qubits) if order is None else order.tolist()))
    by_upper, by_lower = (-1, 2**high, 2 ** (qubits + low)), (-1, 2**low, 2**low)
    means *= _signs(qubits)
    result = np.ndarray(means.shape, means.dtype, memory)
    np.matmul(upper, means.reshape(by_upper), out=result.reshape(by_upper))
    np.matmul(lower, result.reshape(by_lower), out=means.reshape(by_lower))
    means.take(entries, axis=1, out=result, mode="wrap")  # The default mode would copy `out`.
    return result.reshape(len(means), 2**qubits, 2**qubits)


def hermitian(matrices: np.ndarray) -> np.ndarray:
    """ρ from the Re ρ + Im ρ of `density_matrices`."""
    return ((1 + 1j) * matrices + (1 - 1j) * matrices.swapaxes(-1, -2)) / 2


def walsh(values: np.ndarray) -> np.ndarray:
    """Σ_x (−1)^|x∧S| values[:, x] for each S: from the chances of bit strings to the means of Z strings."""
    lower, upper = (_hadamard(width, values.dtype) for width in halves(values.shape[1].bit_length() - 1))
    return (upper @ values.reshape(-1, len(upper), len(lower)) @ lower).reshape(values.shape)


@cache
def _hadamard(width: int, precision: np.dtype) -> np.ndarray:
    return hadamard(2**width, precision)


@lru_cache(maxsize=1)
def _signs(num_qubits: int) -> np.ndarray:
    """(4ⁿ,): Re + Im of (−i)^(the number of Y), since ⟨j|P|j ⊕ x⟩ = (−i)^|z∧x| (−1)^|z∧j|."""
    masks = (np.arange(2**width) for width in halves(num_qubits))
    lower, upper = (np.bitwise_count(own[:, None] & own).ravel() for own in masks)
    return (1 - ((upper[:, None] + lower + 1) & 2).astype(np.float32)).ravel()


@lru_cache(maxsize=1)
def _entries(num_qubits: int, order: tuple[int, ...]) -> np.ndarray:
    """(4ⁿ,): where the Walsh transform leaves the entry of row j and column k: at z = j and x = j ⊕ k."""
    low, high = halves(num_qubits)
    upper, lower = np.divmod(order, 2**low)
    as_x, as_z = upper << 2 * low | lower, upper << (2 * low + high) | lower << low
    return ((as_z | as_x)[:, None] ^ as_x).ravel()
