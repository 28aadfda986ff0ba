"""Cache blocking for wide states: a gate program as stages, each of which acts on a few qubits only.

During a stage the state is many independent parts, one for each basis state of the idle qubits. Parts fill
the lanes, stay in the cache for all of the stage's moves, and can go to different threads. See Häner and
Steiger, arXiv:1704.01127.
"""

from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from qiskit_symorg.core.workers import Map
from qiskit_symorg.simulation.adjoint.kernels import advance_parts, observe_rows, retreat_parts
from qiskit_symorg.simulation.adjoint.lanes import WIDTH

PART_QUBITS = 11
"""Parts of |ψ⟩ and O|ψ⟩ in all lanes then take 256 kB, which a second-level cache holds."""
TASK_AMPLITUDES = 2**16
"""A thread takes this many at a time: about a millisecond's work, against 50 µs for handing it over."""
_LOOKAHEAD = 1000
"""Moves that a stage may choose from. With no limit, planning would grow as the square of the depth."""


class _Stage(NamedTuple):
    """Moves on the qubits that are not idle, which are numbered from 0 within a part.

    Attributes:
        idle: A bit for each idle qubit.
        starts: (tasks, groups, WIDTH): the index of each part's first amplitude.
        moves: In order.
        undone: Those of them that the sweep backwards must undo.
    """

    idle: int
    starts: np.ndarray
    moves: np.ndarray
    undone: np.ndarray


class StagedSweep:
    """What `kernels.sweep` does with the same arguments, for one row at a time.

    Attributes:
        tasks: How many threads can work on that row.
    """

    def __init__(self, size: int, moves: np.ndarray, kept: int, observables: Any, wanted: np.ndarray) -> None:
        self._size, self._observables, self._wanted = size, observables, wanted
        self.tasks = max(1, size // TASK_AMPLITUDES)
        self._stages = list(_stages(moves, kept, size.bit_length() - 1, self.tasks))

    def run(
        self, each: Map, vector: np.ndarray, angles: np.ndarray, mixtures: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The values (observables,) and gradients (mixtures, wanted). `each` maps a kernel over its tasks."""
        part, rows, (count, outputs) = 2**PART_QUBITS, self._size // self.tasks, mixtures.shape
        # Fresh pages are slow, above all if threads are the first to touch them. So this thread writes the
        # zeros, in one block, which the allocator keeps for the next call where it would give back two.
        block = np.empty((2 if count else 1, self._size), complex)
        state, image, gradients = block[0], block[-1], np.empty((count, len(self._wanted)))
        state[: len(vector)], state[len(vector) :] = vector, 0
        for idle, starts, moves, _ in self._stages:
            list(each(partial(advance_parts, state, part, idle, moves, angles[None]), starts))

        def observe(factors: np.ndarray, image: np.ndarray) -> np.ndarray:
            kernel = partial(observe_rows, state, self._observables, factors, image, rows)
            return sum(each(kernel, range(0, self._size, rows)), np.zeros(outputs))

        if not count:
            return observe(np.zeros(outputs), state[:0]), gradients
        for mixture, factors in enumerate(mixtures):
            image[:], slopes = 0, np.zeros((len(angles), WIDTH))
            values = observe(factors, image)
            undone = state if mixture == count - 1 else state.copy()
            for idle, starts, _, moves in reversed(self._stages):
                kernel = partial(retreat_parts, undone, image, part, idle, moves, angles[None])
                slopes = sum(each(kernel, starts), slopes)
            gradients[mixture] = slopes[self._wanted].sum(axis=1)
        return values, gradients


def _stages(moves: np.ndarray, kept: int, width: int, tasks: int) -> Iterator[_Stage]:
    """Each stage takes every move that fits and shares no qubit with an earlier one that must wait."""
    masks, waiting = moves["mask"].tolist(), list(range(len(moves)))
    while waiting:
        taken, left, used, blocked = [], [], 0, 0
        for position in waiting[:_LOOKAHEAD]:
            if masks[position] & blocked or (used | masks[position]).bit_count() > PART_QUBITS:
                blocked |= masks[position]
                left.append(position)
            else:
                used |= masks[position]
                taken.append(position)
        waiting[:_LOOKAHEAD] = left
        # Spare places go to the lowest qubits, whose amplitudes are neighbours in memory.
        ranked = np.argsort(~used >> np.arange(width) & 1, stable=True)
        active, idle, own = np.sort(ranked[:PART_QUBITS]), ranked[PART_QUBITS:], moves[taken]
        for field in ("mask", "first", "second"):
            own[field] = _moved_bits(own[field], active, np.arange(PART_QUBITS))
        starts = _moved_bits(np.arange(2 ** len(idle)), np.arange(len(idle)), idle)
        undone = own[np.searchsorted(taken, kept) :]
        yield _Stage(int(starts[-1]), starts.reshape(tasks, -1, WIDTH), own, undone)


def _moved_bits(numbers: np.ndarray, sources: np.ndarray, targets: np.ndarray) -> np.ndarray:
    return (numbers[:, None] >> sources & 1) @ (1 << targets)
