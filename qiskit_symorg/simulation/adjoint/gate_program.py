"""A lowered circuit as moves on one or two basis states, the only operation that the kernels know."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from qiskit_symorg.circuits.lowering import Fixed, Lowered, Rotation

PHASE, REAL, IMAGINARY, COMPLEX = range(4)
"""Kinds of move: on one amplitude; with a real M; with real a, d and imaginary b, c; and any other."""

MOVE = np.dtype(
    [(name, np.int64) for name in ("mask", "first", "second", "kind", "angle")]
    + [("rate", np.float64)]
    + [(name, np.complex128) for name in "abcd"],
    align=True,
)
"""Acts on each two amplitudes whose bits within `mask` are `first` and `second`; on one, if those are equal.

With M = [[a, b], [c, d]], it applies M if `angle` is −1, else cos t + M sin t at t = `rate` × that angle.
The matrix is unitary, and a rotation of one amplitude has a = −i.
"""

_ZERO = 1e-14
_Move = tuple[Any, ...]


def gate_program(lowered: Lowered) -> np.ndarray:
    """The moves that equal the circuit, up to its global phase."""
    moves = []
    local: dict[Any, list[_Move]] = {}
    for gate in lowered.gates:
        key = gate.matrix.tobytes() if isinstance(gate, Fixed) else id(gate.generator)
        if key not in local:
            own = _fixed(gate.matrix) if isinstance(gate, Fixed) else _rotation(gate)
            local[key] = [(_kind(move), *move) for move in own]
        angle = -1 if isinstance(gate, Fixed) else gate.angle
        for kind, first, second, *rest in local[key]:
            patterns = (_placed(bits, gate.qubits) for bits in (-1, first, second))
            moves.append((*patterns, kind, angle, *rest))
    return np.array(moves, MOVE)


def _kind(move: _Move) -> int:
    first, second, _, a, b, c, d = move
    if first == second:
        return PHASE
    if max(abs(a.imag), abs(d.imag)) > _ZERO:
        return COMPLEX
    if max(abs(b.imag), abs(c.imag)) <= _ZERO:
        return REAL
    return IMAGINARY if max(abs(b.real), abs(c.real)) <= _ZERO else COMPLEX


def _placed(bits: int, qubits: tuple[int, ...]) -> int:
    return sum((bits >> position & 1) << qubit for position, qubit in enumerate(qubits))


def _rotation(gate: Rotation) -> Iterator[_Move]:
    """Each generator that lowering gives is either diagonal or couples basis states in disjoint pairs."""
    generator = gate.generator.to_matrix()
    # The first state's phase is taken as the global one, so an RZ touches only half of the amplitudes.
    for state, energy in enumerate((generator.diagonal() - generator[0, 0]).real):
        if abs(energy) > _ZERO:
            yield state, state, energy, -1j, 0, 0, 0
    for first, second in np.argwhere(np.abs(np.triu(generator, 1)) > _ZERO).tolist():
        coupling = generator[first, second]
        direction = coupling / abs(coupling)
        yield first, second, abs(coupling), 0, -1j * direction, -1j * direction.conjugate(), 0


def _fixed(matrix: np.ndarray) -> Iterator[_Move]:
    """Givens rotations that take the inverse to the identity, and so make up the matrix itself."""
    rest = np.array(matrix.conj().T, complex)
    for column in range(len(rest)):
        for row in column + 1 + np.flatnonzero(np.abs(rest[column + 1 :, column]) > _ZERO):
            pair = [column, int(row)]
            x, y = rest[pair, column] / np.linalg.norm(rest[pair, column])
            block = np.array([[x.conjugate(), y.conjugate()], [-y, x]])
            # Fixing the second row's phase as well makes a one-qubit gate or a CX a single move.
            block[1] *= np.exp(-1j * np.angle(block[1] @ rest[pair, row]))
            rest[pair] = block @ rest[pair]
            yield *pair, 0.0, *block.flat
        if abs(rest[column, column] - 1) > _ZERO:
            yield column, column, 0.0, rest[column, column].conjugate(), 0, 0, 0
