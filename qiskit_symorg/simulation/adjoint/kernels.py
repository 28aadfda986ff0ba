"""Compiled state-vector sweeps: expectation values, and their gradients by the adjoint method.

Rows of angles go through the circuit eight at a time, so memory does not grow with the batch. `moves` is a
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
def _block(move: Any, angles: np.ndarray, turns: np.ndarray) -> tuple[Any, Any, Any, Any]:
    """The 2 × 2 matrix of a move, row by row, at each lane's row of `angles`. `turns` is scratch space."""
    a, b, c, d = spread(move.a), spread(move.b), spread(move.c), spread(move.d)
    if move.angle < 0:
        return a, b, c, d
    first, shared = angles[0, move.angle], True
    for lane in range(1, len(angles)):
        shared &= angles[lane, move.angle] == first
    if shared:
        cosine, sine = spread(np.cos(move.rate * first)), spread(np.sin(move.rate * first))
    else:
        for lane in range(len(angles)):
            turn = move.rate * angles[lane, move.angle]
            turns[0, 0, lane], turns[1, 0, lane] = np.cos(turn), np.sin(turn)
        cosine, sine = load(turns, 0), load(turns, 1)
    return multiply_add(sine, a, cosine), sine * b, sine * c, multiply_add(sine, d, cosine)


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
def _prepare(state: np.ndarray, vectors: np.ndarray, starts: np.ndarray) -> None:
    """Put `vectors[starts[lane]]` into each lane, with any further qubits in |0⟩."""
    state.fill(0.0)
    for index in range(vectors.shape[1]):
        for lane in range(len(starts)):
            state[index, 0, lane] = vectors[starts[lane], index].real
            state[index, 1, lane] = vectors[starts[lane], index].imag


@njit(cache=True)
def _advance(state: np.ndarray, size: int, moves: np.ndarray, angles: np.ndarray, turns: np.ndarray) -> None:
    """Apply the moves to a state whose amplitudes from `size` on are 0."""
    for move in moves:
        # Qubits above those touched so far are still in |0⟩, so a product state costs two passes in all.
        while size <= move.mask:
            size *= 2
        _apply(state, size, move, _block(move, angles, turns))


@njit(inline="always")
def _observed(state: np.ndarray, observables: Any, row: int) -> Any:
    """One entry of O|ψ⟩. The observables are stacked into one matrix, in compressed sparse rows."""
    entries, columns, starts = observables
    amplitude = spread(0j)
    for entry in range(starts[row], starts[row + 1]):
        amplitude = multiply_add(spread(entries[entry]), load(state, columns[entry]), amplitude)
    return amplitude


@njit(cache=True)
def _expect(state: np.ndarray, observables: Any, results: np.ndarray) -> None:
    """Set `results[k]` to ⟨ψ|O_k|ψ⟩."""
    size = len(state)
    for output in range(len(results)):
        total = spread(0j)
        for row in range(size):
            amplitude = _observed(state, observables, output * size + row)
            total = multiply_add(conjugate(load(state, row)), amplitude, total)
        store(results, output, total)


@njit(cache=True)
def _mix(
    state: np.ndarray, observables: Any, factors: np.ndarray, image: np.ndarray, scratch: np.ndarray
) -> None:
    """Set `image` to Σ_k factors[lane, k] O_k|ψ⟩."""
    size = len(state)
    image.fill(0.0)
    for output in range(factors.shape[1]):
        if factors[:, output].any():
            for lane in range(len(factors)):
                scratch[0, 0, lane] = factors[lane, output]
            factor = load(scratch, 0)
            for row in range(size):
                amplitude = _observed(state, observables, output * size + row)
                store(image, row, multiply_add(factor, amplitude, load(image, row)))


@njit(cache=True)
def _retreat(
    state: np.ndarray,
    image: np.ndarray,
    moves: np.ndarray,
    angles: np.ndarray,
    turns: np.ndarray,
    slopes: np.ndarray,
) -> None:
    """Undo the moves on |ψ⟩ and O|ψ⟩, adding 2⟨Oψ|−ih|ψ⟩ of each to its angle's entry in `slopes`."""
    size = len(state)
    for position in range(len(moves) - 1, -1, -1):
        move = moves[position]
        mask, first, second = move.mask, move.first, move.second
        a, c, b, d = _block(move, angles, turns)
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
    vectors: np.ndarray,
    starts: np.ndarray,
    moves: np.ndarray,
    angles: np.ndarray,
    observables: Any,
    mixtures: np.ndarray,
    wanted: np.ndarray,
    first_wanted_move: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Row r starts from `vectors[starts[r]]`, and runs the moves at `angles[r]`.

    Returns ⟨O_k⟩, (rows, observables), and the derivatives of Σ_k mixtures[r, m, k] ⟨O_k⟩ by the `wanted`
    angles, (rows, mixtures, wanted). Each mixture costs one sweep backwards.
    """
    rows, count, outputs = mixtures.shape
    values, gradients = np.empty((rows, outputs)), np.empty((rows, count, len(wanted)))
    state, image = _allocate(size), _allocate(size if count else 0)
    copy = _allocate(size if count > 1 else 0)
    slopes, results, scratch = _allocate(angles.shape[1]), _allocate(outputs), _allocate(2)
    for start in range(0, rows, WIDTH):
        stop = min(start + WIDTH, rows)
        _prepare(state, vectors, starts[start:stop])
        _advance(state, vectors.shape[1], moves, angles[start:stop], scratch)
        _expect(state, observables, results)
        for lane in range(stop - start):
            for output in range(outputs):
                values[start + lane, output] = results[output, 0, lane]
        for mixture in range(count):
            _mix(state, observables, mixtures[start:stop, mixture], image, scratch)
            undone = state
            if mixture < count - 1:
                undone = copy
                for index in range(size):
                    store(copy, index, load(state, index))
            slopes.fill(0.0)
            _retreat(undone, image, moves[first_wanted_move:], angles[start:stop], scratch, slopes)
            for lane in range(stop - start):
                for place in range(len(wanted)):
                    gradients[start + lane, mixture, place] = slopes[wanted[place], 0, lane]
    return values, gradients
