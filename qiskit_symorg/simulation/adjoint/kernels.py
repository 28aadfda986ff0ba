"""Compiled state-vector sweeps: expectation values, and their gradients by the adjoint method.

Each lane holds a state of its own: in `sweep` that of one row of angles, and in `advance_parts` and
`retreat_parts` one part of a wide state (see `stages`). `moves` is an array of `gate_program.MOVE` records.
The kernels release the GIL, and start no threads. Importing this module loads Numba.
"""

from typing import Any

import numpy as np
from numba import njit
from numba.extending import register_jitable

from qiskit_symorg.simulation.adjoint.gate_program import COMPLEX, IMAGINARY, PHASE, REAL
from qiskit_symorg.simulation.adjoint.lanes import (
    WIDTH,
    conjugate,
    imaginary,
    load,
    multiply_add,
    real,
    spread,
    store,
)

_kernel = njit(cache=True, nogil=True)
# These compile more quickly than kernels, since they get no wrappers that let Python call them.
_inner, _inlined = register_jitable, register_jitable(forceinline=True)


@_inner
def _allocate(entries: int) -> np.ndarray:
    """Zeros that start on a cache line of 8 numbers, as a vector that straddles two costs two loads."""
    size = entries * 2 * WIDTH
    memory = np.zeros(size + 8)
    start = -(np.intp(memory.ctypes.data) // 8) % 8
    return memory[start : start + size].reshape(entries, 2, WIDTH)


@_inlined
def _following(index: int, mask: int) -> int:
    """The next index that has none of the bits of `mask`."""
    return ((index | mask) + 1) & ~mask


@_inner
def _gather(state: np.ndarray, size: int, amplitudes: np.ndarray, starts: np.ndarray, idle: int) -> None:
    """Fill each lane with `size` amplitudes from its start on, skipping indices with any bit of `idle`."""
    index = 0
    for entry in range(size):
        for lane in range(WIDTH):
            amplitude = amplitudes[np.uintp(starts[lane] + index)]
            state[entry, 0, lane], state[entry, 1, lane] = amplitude.real, amplitude.imag
        index = _following(index, idle)


@_inner
def _scatter(state: np.ndarray, amplitudes: np.ndarray, starts: np.ndarray, idle: int) -> None:
    """Undo `_gather`."""
    index = 0
    for entry in range(len(state)):
        for lane in range(WIDTH):
            amplitudes[np.uintp(starts[lane] + index)] = complex(state[entry, 0, lane], state[entry, 1, lane])
        index = _following(index, idle)


@_inner
def _turn(moves: np.ndarray, angles: np.ndarray, start: int, turns: np.ndarray) -> None:
    """Set `turns` to cos t + i sin t of each move, for the rows of angles from `start` on.

    A fixed move gets the t at which cos t + M sin t is its matrix, where a phase has M = −i.
    It is called for the rows in order. Most angles are those of the row before, so their sines are copied.
    """
    for position in range(len(moves)):
        move = moves[position]
        cosine, sine = turns[position, 0, WIDTH - 1], turns[position, 1, WIDTH - 1]
        for lane in range(WIDTH):
            row = start + lane
            if move.angle < 0:
                cosine, sine = (move.a.real, -move.a.imag) if move.kind == PHASE else (0.0, 1.0)
            elif row == 0 or (row < len(angles) and angles[row, move.angle] != angles[row - 1, move.angle]):
                turn = move.rate * angles[row, move.angle]
                cosine, sine = np.cos(turn), np.sin(turn)
            turns[position, 0, lane], turns[position, 1, lane] = cosine, sine


@_inlined
def _entries(move: Any, kind: int) -> tuple[Any, Any, Any, Any]:
    """M, row by row. Where `kind` is a constant, the compiler sees its zeros and drops their products."""
    a, b, c, d = spread(move.a), spread(move.b), spread(move.c), spread(move.d)
    if kind == PHASE:
        return spread(-1j), b, c, d
    if kind == REAL:
        return real(a), real(b), real(c), real(d)
    if kind == IMAGINARY:
        return real(a), spread(1j) * imaginary(b), spread(1j) * imaginary(c), real(d)
    return a, b, c, d


@_inlined
def _matrix(move: Any, kind: int, turn: Any) -> tuple[Any, Any, Any, Any]:
    """cos t + M sin t, row by row."""
    (a, b, c, d), cosine, sine = _entries(move, kind), real(turn), imaginary(turn)
    return cosine + sine * a, sine * b, sine * c, cosine + sine * d


@_inlined
def _apply(state: np.ndarray, size: int, move: Any, kind: int, turn: Any) -> None:
    a, b, c, d = _matrix(move, kind, turn)
    mask, first, second, index = move.mask, move.first, move.second, 0
    while index < size:
        x, y = load(state, index | first), load(state, index | second)
        if kind == PHASE:
            store(state, index | first, a * x)
        else:
            store(state, index | first, multiply_add(a, x, b * y))
            store(state, index | second, multiply_add(c, x, d * y))
        index = _following(index, mask)


@_inlined
def _undo(state: np.ndarray, image: np.ndarray, move: Any, kind: int, turn: Any) -> Any:
    """Undo a move on |ψ⟩ and |Oψ⟩, and return Re⟨Oψ|M|ψ⟩ if it is a rotation."""
    a, c, b, d = _matrix(move, kind, turn)
    a, b, c, d = conjugate(a), conjugate(b), conjugate(c), conjugate(d)
    mask, first, second, index, size = move.mask, move.first, move.second, 0, len(state)
    upper = lower = spread(0j)
    while index < size:
        x, y = load(state, index | first), load(state, index | second)
        u, v = load(image, index | first), load(image, index | second)
        if kind == PHASE:
            upper = upper + conjugate(u) * x
            store(state, index | first, a * x)
            store(image, index | first, a * u)
        else:
            upper, lower = multiply_add(conjugate(u), y, upper), multiply_add(conjugate(v), x, lower)
            store(state, index | first, multiply_add(a, x, b * y))
            store(state, index | second, multiply_add(c, x, d * y))
            store(image, index | first, multiply_add(a, u, b * v))
            store(image, index | second, multiply_add(c, u, d * v))
        index = _following(index, mask)
    a, b, c, d = _entries(move, kind)
    return real(a * upper if kind == PHASE else b * upper + c * lower)


@_inner
def _advance(state: np.ndarray, size: int, moves: np.ndarray, turns: np.ndarray) -> None:
    """Apply the moves to a state whose amplitudes from `size` on are 0.

    The branches pass the kind as a constant, so that each is compiled to a loop for that kind alone.
    """
    for position in range(len(moves)):
        move, turn = moves[position], load(turns, position)
        # Qubits above those touched so far are still in |0⟩, so a product state costs two passes in all.
        while size <= move.mask:
            size *= 2
        if move.kind == PHASE:
            _apply(state, size, move, PHASE, turn)
        elif move.kind == REAL:
            _apply(state, size, move, REAL, turn)
        elif move.kind == IMAGINARY:
            _apply(state, size, move, IMAGINARY, turn)
        else:
            _apply(state, size, move, COMPLEX, turn)


@_inner
def _retreat(
    state: np.ndarray, image: np.ndarray, moves: np.ndarray, kept: int, turns: np.ndarray, slopes: np.ndarray
) -> None:
    """Undo all but the first `kept` moves, adding 2 Re⟨Oψ|−ih|ψ⟩ of each to its angle's entry in `slopes`."""
    for position in range(len(moves) - 1, kept - 1, -1):
        move, turn = moves[position], load(turns, position)
        if move.kind == PHASE:
            overlap = _undo(state, image, move, PHASE, turn)
        elif move.kind == REAL:
            overlap = _undo(state, image, move, REAL, turn)
        elif move.kind == IMAGINARY:
            overlap = _undo(state, image, move, IMAGINARY, turn)
        else:
            overlap = _undo(state, image, move, COMPLEX, turn)
        if move.angle >= 0:
            store(slopes, move.angle, load(slopes, move.angle) + spread(2 * move.rate) * overlap)


@_inner
def _clear(array: np.ndarray) -> None:
    for entry in range(len(array)):
        store(array, entry, spread(0j))


@_inner
def _observe(state: np.ndarray, observables: Any, output: int, factor: Any, image: np.ndarray) -> Any:
    """Return ⟨ψ|O|ψ⟩ for one output, and add factor × O|ψ⟩ to `image`, unless that is empty."""
    entries, columns, starts = observables
    size, total = len(state), spread(0j)
    for row in range(size):
        amplitude = spread(0j)
        for entry in range(starts[output * size + row], starts[output * size + row + 1]):
            amplitude = multiply_add(spread(entries[entry]), load(state, np.intp(columns[entry])), amplitude)
        total = multiply_add(conjugate(load(state, row)), amplitude, total)
        if len(image):
            store(image, row, multiply_add(factor, amplitude, load(image, row)))
    return total


@_kernel
def sweep(
    size: int,
    moves: np.ndarray,
    kept: int,
    observables: Any,
    wanted: np.ndarray,
    vectors: np.ndarray,
    angles: np.ndarray,
    mixtures: np.ndarray,
    values: np.ndarray,
    gradients: np.ndarray,
    first: int,
    stop: int,
) -> None:
    """Each row r from `first` to `stop` runs the moves at `angles[r]`. Vectors and mixtures repeat.

    Sets `values[r, k]` to ⟨O_k⟩, and `gradients[r, m]` to the derivatives of Σ_k mixtures[r, m, k] ⟨O_k⟩ by
    the `wanted` angles. Each mixture costs one sweep backwards. The `observables` are stacked into one
    matrix, given as the entries, columns and row starts of its compressed sparse rows.
    """
    samples, count, outputs = mixtures.shape
    state, image = _allocate(size), _allocate(size if count else 0)
    copy, turns = _allocate(size if count > 1 else 0), _allocate(len(moves))
    slopes, scratch, starts = _allocate(angles.shape[1]), _allocate(2), np.empty(WIDTH, np.intp)
    for start in range(first, stop, WIDTH):
        lanes = min(WIDTH, stop - start)
        for lane in range(WIDTH):
            starts[lane] = (start + lane) % len(vectors) * vectors.shape[1]
        _clear(state)
        _gather(state, vectors.shape[1], vectors.reshape(vectors.size), starts, 0)
        _turn(moves, angles[first:stop], start - first, turns)
        _advance(state, vectors.shape[1], moves, turns)
        # The first pass finds every ⟨O_k⟩, even with no mixture. Later ones skip factors of 0.
        for mixture in range(max(count, 1)):
            _clear(image)
            for output in range(outputs):
                needed = mixture == 0
                for lane in range(lanes if count else 0):
                    scratch[0, 0, lane] = mixtures[(start + lane) % samples, mixture, output]
                    needed |= scratch[0, 0, lane] != 0
                if needed:
                    store(scratch, 1, _observe(state, observables, output, load(scratch, 0), image))
                    for lane in range(lanes):
                        values[start + lane, output] = scratch[1, 0, lane]
            if count:
                undone = state
                if mixture < count - 1:
                    undone = copy
                    for index in range(size):
                        store(copy, index, load(state, index))
                _clear(slopes)
                _retreat(undone, image, moves, kept, turns, slopes)
                for lane in range(lanes):
                    for place in range(len(wanted)):
                        gradients[start + lane, mixture, place] = slopes[wanted[place], 0, lane]


@_kernel
def advance_parts(
    state: np.ndarray, size: int, idle: int, moves: np.ndarray, angles: np.ndarray, starts: np.ndarray
) -> None:
    """Apply moves, at one row of angles, to the parts of a wide state that begin at `starts` (…, WIDTH)."""
    parts, turns = _allocate(size), _allocate(len(moves))
    _turn(moves, angles, 0, turns)
    for group in range(len(starts)):
        _gather(parts, size, state, starts[group], idle)
        _advance(parts, size, moves, turns)
        _scatter(parts, state, starts[group], idle)


@_kernel
def retreat_parts(
    state: np.ndarray,
    image: np.ndarray,
    size: int,
    idle: int,
    moves: np.ndarray,
    angles: np.ndarray,
    starts: np.ndarray,
) -> np.ndarray:
    """Undo `advance_parts` on |ψ⟩ and O|ψ⟩. Returns what each lane adds to ∂⟨O⟩/∂a, (angles, WIDTH)."""
    parts, images = _allocate(size), _allocate(size)
    turns, slopes = _allocate(len(moves)), _allocate(angles.shape[1])
    _turn(moves, angles, 0, turns)
    for group in range(len(starts)):
        _gather(parts, size, state, starts[group], idle)
        _gather(images, size, image, starts[group], idle)
        _retreat(parts, images, moves, 0, turns, slopes)
        _scatter(parts, state, starts[group], idle)
        _scatter(images, image, starts[group], idle)
    return slopes[:, 0]


@_kernel
def observe_rows(
    state: np.ndarray, observables: Any, factors: np.ndarray, image: np.ndarray, rows: int, first: int
) -> np.ndarray:
    """`_observe` for some rows of a wide state: their share of each ⟨O_k⟩, and of Σ_k factors[k] O_k|ψ⟩."""
    entries, columns, starts = observables
    values = np.zeros(len(factors))
    for output in range(len(factors)):
        total, offset = 0.0, output * len(state)
        for row in range(first, first + rows):
            amplitude = 0j
            for entry in range(starts[offset + row], starts[offset + row + 1]):
                amplitude += entries[entry] * state[columns[entry]]
            total += (state[row].conjugate() * amplitude).real
            if len(image):
                image[row] += factors[output] * amplitude
        values[output] = total
    return values
