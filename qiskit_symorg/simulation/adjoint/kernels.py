"""Compiled state-vector sweeps: expectation values, and their gradients by the adjoint method.

Inputs go through the circuit eight at a time, so memory does not grow with the batch. `moves` is a
gate program, an array of `gate_program.MOVE` records. Importing this module loads Numba.
"""

from typing import Any

import numpy as np
from numba import njit

from qiskit_symorg.simulation.adjoint.lanes import WIDTH, conjugate, load, multiply_add, spread, store


@njit(cache=True)
def _allocate(entries: int) -> np.ndarray:
    """Zeros that start on a cache line, since a vector that straddles two costs two loads."""
    size = entries * 2 * WIDTH
    memory = np.zeros(size + WIDTH)
    start = (WIDTH - np.intp(memory.ctypes.data) // 8 % WIDTH) % WIDTH
    return memory[start : start + size].reshape(entries, 2, WIDTH)


@njit(inline="always")
def _following(index: int, mask: int) -> int:
    """The next index that has none of the bits of `mask`."""
    return ((index | mask) + 1) & ~mask


@njit(inline="always")
def _block(move: Any, cosine: Any, sine: Any) -> tuple[Any, Any, Any, Any]:
    """The 2 × 2 matrix of a move in each lane, row by row."""
    a, b, c, d = spread(move.a), spread(move.b), spread(move.c), spread(move.d)
    if move.angle < 0:
        return a, b, c, d
    return multiply_add(sine, a, cosine), sine * b, sine * c, multiply_add(sine, d, cosine)


@njit(inline="always")
def _shared_block(move: Any, angles: np.ndarray) -> tuple[Any, Any, Any, Any]:
    turn = move.rate * angles[move.angle] if move.angle >= 0 else 0.0
    return _block(move, spread(np.cos(turn)), spread(np.sin(turn)))


@njit(inline="always")
def _apply(state: np.ndarray, size: int, move: Any, block: tuple[Any, Any, Any, Any]) -> None:
    a, b, c, d = block
    mask, first, second = move.mask, move.first, move.second
    index = 0
    if first == second:
        while index < size:
            store(state, index | first, a * load(state, index | first))
            index = _following(index, mask)
    while index < size:
        x, y = load(state, index | first), load(state, index | second)
        store(state, index | first, multiply_add(a, x, b * y))
        store(state, index | second, multiply_add(c, x, d * y))
        index = _following(index, mask)


@njit(cache=True)
def _encode(state: np.ndarray, moves: np.ndarray, angles: np.ndarray, vectors: np.ndarray) -> None:
    """Start each lane from its row of `vectors`, and run the encoder at its row of `angles`."""
    lanes, size = vectors.shape
    zero = spread(0j)
    for index in range(len(state)):
        store(state, index, zero)
    for index in range(size):
        for lane in range(lanes):
            state[index, 0, lane] = vectors[lane, index].real
            state[index, 1, lane] = vectors[lane, index].imag
    turns = np.zeros((2, 2, WIDTH))
    for move in moves:
        # Qubits above those touched so far are still in |0⟩, so a product state costs two passes in all.
        while size <= move.mask:
            size *= 2
        if move.angle >= 0:
            for lane in range(lanes):
                turn = move.rate * angles[lane, move.angle]
                turns[0, 0, lane], turns[1, 0, lane] = np.cos(turn), np.sin(turn)
        _apply(state, size, move, _block(move, load(turns, 0), load(turns, 1)))


@njit(cache=True)
def _advance(state: np.ndarray, moves: np.ndarray, angles: np.ndarray) -> None:
    for move in moves:
        _apply(state, len(state), move, _shared_block(move, angles))


@njit(cache=True)
def _observe(state: np.ndarray, observable: Any, image: np.ndarray, result: np.ndarray) -> None:
    """Set `image` to O|ψ⟩ and `result[0]` to ⟨ψ|O|ψ⟩, for O in compressed sparse rows."""
    entries, columns, starts = observable
    total = spread(0j)
    for row in range(len(state)):
        amplitude = spread(0j)
        for entry in range(starts[row], starts[row + 1]):
            amplitude = multiply_add(spread(entries[entry]), load(state, columns[entry]), amplitude)
        store(image, row, amplitude)
        total = multiply_add(conjugate(load(state, row)), amplitude, total)
    store(result, 0, total)


@njit(cache=True)
def _retreat(
    state: np.ndarray, image: np.ndarray, moves: np.ndarray, angles: np.ndarray, slopes: np.ndarray
) -> None:
    """Undo the moves on |ψ⟩ and O|ψ⟩, adding 2⟨Oψ|−ih|ψ⟩ of each to its angle's entry in `slopes`."""
    size = len(state)
    for position in range(len(moves) - 1, -1, -1):
        move = moves[position]
        mask, first, second = move.mask, move.first, move.second
        a, c, b, d = _shared_block(move, angles)
        a, b, c, d = conjugate(a), conjugate(b), conjugate(c), conjugate(d)
        upper = lower = spread(0j)
        index = 0
        if first == second:
            while index < size:
                x, u = load(state, index | first), load(image, index | first)
                upper = multiply_add(conjugate(u), x, upper)
                store(state, index | first, a * x)
                store(image, index | first, a * u)
                index = _following(index, mask)
        while index < size:
            x, y = load(state, index | first), load(state, index | second)
            u, v = load(image, index | first), load(image, index | second)
            upper = multiply_add(conjugate(u), y, upper)
            lower = multiply_add(conjugate(v), x, lower)
            store(state, index | first, multiply_add(a, x, b * y))
            store(state, index | second, multiply_add(c, x, d * y))
            store(image, index | first, multiply_add(a, u, b * v))
            store(image, index | second, multiply_add(c, u, d * v))
            index = _following(index, mask)
        if move.angle >= 0:
            above = spread(2 * move.rate * (move.a if first == second else move.b))
            below = multiply_add(spread(2 * move.rate * move.c), lower, load(slopes, move.angle))
            store(slopes, move.angle, multiply_add(above, upper, below))


@njit(cache=True, nogil=True)
def sweep(
    size: int,
    encoder: np.ndarray,
    encoder_angles: np.ndarray,
    vectors: np.ndarray,
    ansatz: np.ndarray,
    angles: np.ndarray,
    observable: Any,
    differentiate: bool,
) -> tuple[np.ndarray, np.ndarray]:
    """⟨O⟩ (rows of `angles`, inputs), and its gradient by the angles along a third axis, if asked for."""
    rows, inputs = len(angles), len(vectors)
    count = angles.shape[1] if differentiate else 0
    values, gradients = np.empty((rows, inputs)), np.empty((rows, inputs, count))
    state, image, slopes, result = _allocate(size), _allocate(size), _allocate(count), _allocate(1)
    encoded = _allocate(size) if rows > 1 else state
    for start in range(0, inputs, WIDTH):
        stop = min(start + WIDTH, inputs)
        _encode(encoded, encoder, encoder_angles[start:stop], vectors[start:stop])
        for row in range(rows):
            if rows > 1:
                for index in range(size):
                    store(state, index, load(encoded, index))
            _advance(state, ansatz, angles[row])
            _observe(state, observable, image, result)
            if differentiate:
                slopes.fill(0.0)
                _retreat(state, image, ansatz, angles[row], slopes)
            for lane in range(stop - start):
                values[row, start + lane] = result[0, 0, lane]
                for angle in range(count):
                    gradients[row, start + lane, angle] = slopes[angle, 0, lane]
    return values, gradients
