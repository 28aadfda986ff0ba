"""Shots of a wide, shallow circuit, from a window of qubits that moves across it.

A qubit enters at its first gate and is measured after its last. With the gates in a good order, few are
present at once: 2d + 1 for d layers of a chain. Each shot is one quantum trajectory on those: a gate
takes ψ to K_i ψ with probability ‖K_i ψ‖² (Dalibard, Castin and Mølmer, Phys. Rev. Lett. 68, 580).
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from qiskit_symorg.backends import transfer
from qiskit_symorg.backends.chip import Qubits
from qiskit_symorg.circuits.blocks import Block
from qiskit_symorg.simulation.shots.program import Part
from qiskit_symorg.simulation.shots.sampling import (
    Bits,
    Settings,
    Turn,
    collapse,
    sample_in_turn,
    squared_norms,
)

# From this many neighbouring shots with one matrix on, BLAS beats a product for each entry.
_SHORTEST_RUN = 64


class Window(NamedTuple):
    """An order of gates.

    Attributes:
        gates: Their positions in the circuit.
        finished: For each, the qubits whose last gate it is.
        widths: For each, the qubits that are present.
    """

    gates: list[int]
    finished: list[Qubits]
    widths: list[int]


def narrow_window(supports: Sequence[Qubits]) -> Window:
    """Always finish next the qubit whose gates, with all that must precede them, add the fewest qubits."""
    # Each qubit's past, as masks of gates and of qubits.
    pasts: dict[int, tuple[int, int]] = {}
    last = {}
    for position, support in enumerate(supports):
        gates, qubits = 1 << position, sum(1 << qubit for qubit in support)
        for earlier_gates, earlier_qubits in (pasts.get(qubit, (0, 0)) for qubit in support):
            gates, qubits = gates | earlier_gates, qubits | earlier_qubits
        pasts.update(dict.fromkeys(support, (gates, qubits)))
        last.update(dict.fromkeys(support, position))
    window, done, entered, left = Window([], [], []), 0, 0, 0
    while pasts:
        waiting = pasts.pop(min(pasts, key=lambda qubit: (pasts[qubit][1] | entered).bit_count()))[0] & ~done
        done |= waiting
        while waiting:
            position = (waiting & -waiting).bit_length() - 1
            waiting &= waiting - 1
            entered |= sum(1 << qubit for qubit in supports[position])
            window.gates.append(position)
            window.finished.append(tuple(qubit for qubit in supports[position] if last[qubit] == position))
            window.widths.append(entered.bit_count() - left)
            left += len(window.finished[-1])
    return window


class _Channel(NamedTuple):
    """The variants of one gate.

    Attributes:
        operators: (variants, operators, size, size): Kraus operators, the likeliest first.
        safe: (variants,): the least chance that the first has in any state.
    """

    operators: np.ndarray
    safe: np.ndarray

    @classmethod
    def of(cls, matrices: np.ndarray, mixed: bool) -> _Channel:
        operators = transfer.kraus_operators(matrices) if mixed else matrices[:, None]
        # Gershgorin's bound on the least eigenvalue of K†K.
        deficit = np.eye(operators.shape[-1]) - operators[:, 0].conj().swapaxes(1, 2) @ operators[:, 0]
        safe = 1 - abs(deficit).sum(axis=2).max(axis=1)
        return cls(operators.astype(np.complex64), safe)

    def only(self, variant: int) -> _Channel:
        return _Channel(self.operators[variant, None], self.safe[variant, None])

    def apply(self, states: np.ndarray, variants: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """One operator of its own variant for each of (entries, rest, shots) states, normalised or not."""
        size, _, shots = states.shape
        after = _multiplied(self.operators[:, 0], variants, states)
        if self.operators.shape[1] == 1:
            return after
        # Only the few shots that draw above the safe chance need the chances of all operators.
        levels = rng.random((shots,))
        unsure = np.flatnonzero(levels > (self.safe if len(self.safe) == 1 else self.safe[variants]))
        if len(unsure):
            stacked = self.operators.reshape(len(self.operators), -1, size)
            branches = _multiplied(stacked, variants[unsure], states[..., unsure]).reshape(
                self.operators.shape[1], -1, len(unsure)
            )
            chances = squared_norms(branches)
            total = chances.cumsum(axis=0, dtype=float)
            chosen, each = (total < levels[unsure] * total[-1]).sum(axis=0), np.arange(len(unsure))
            taken = branches[chosen, :, each].T / np.sqrt(chances[chosen, each])
            after[..., unsure] = taken.reshape(size, -1, len(unsure))
        return after


def _multiplied(matrices: np.ndarray, variants: np.ndarray, states: np.ndarray) -> np.ndarray:
    """(rows, rest, shots): each shot's (rows, entries) matrix times its (entries, rest) state."""
    if len(matrices) == 1:
        return (matrices[0] @ states.reshape(len(states), -1)).reshape(-1, *states.shape[1:])
    starts = np.flatnonzero(variants[1:] != variants[:-1]) + 1
    if len(starts) * _SHORTEST_RUN < len(variants):
        product = np.empty((matrices.shape[1], *states.shape[1:]), states.dtype)
        for run in map(slice, [0, *starts], [*starts, None]):
            np.matmul(
                matrices[variants[run.start]],
                states.swapaxes(0, 1)[..., run],
                out=product.swapaxes(0, 1)[..., run],
            )
        return product
    columns = matrices.T.take(variants, axis=-1)[:, :, None]
    product = columns[0] * states[0]
    for column, entry in zip(columns[1:], states[1:], strict=True):
        product += column * entry
    return product


def window_channels(
    variants: list[tuple[Block, np.ndarray]], mixed: bool
) -> list[tuple[_Channel, np.ndarray]]:
    """The Kraus operators of `Part.variants`."""
    return [(_Channel.of(block.matrices, mixed), variant_of) for block, variant_of in variants]


def sample_window(
    channels: list[tuple[_Channel, np.ndarray]],
    part: Part,
    window: Window,
    settings: Settings,
    rng: np.random.Generator,
) -> Bits:
    """Perfect outcomes of the states that `window_channels` describes. Their shots move together."""
    steps = [(*channels[gate], part.groups[gate][0]) for gate in window.gates]
    detunings = np.take(part.detunings, window.gates)

    def measure(rows: np.ndarray, turn: Turn) -> Iterator[tuple[int, np.ndarray]]:
        shots = len(rows)
        states, same = np.ones((1, shots), np.complex64), np.zeros(shots, np.intp)
        zero = np.stack([states, 0 * states])
        present: list[int] = []
        fields: dict[int, np.ndarray] = {}
        for (channel, variant_of, qubits), finished, detuning in zip(
            steps, window.finished, detunings, strict=True
        ):
            variants = variant_of[rows] if len(channel.safe) > 1 else same
            if len(qubits) == 1 and qubits[0] not in present:
                entering = channel.apply(zero, variants, rng)
                states, present = (entering * states).reshape(-1, shots), [*qubits, *present]
            else:
                for qubit in qubits:
                    if qubit not in present:
                        states, present = np.concatenate([states, np.zeros_like(states)]), [qubit, *present]
                states, present = _to_front(states, present, qubits[::-1])
                if detuning:
                    if qubits[0] not in fields:
                        fields[qubits[0]] = rng.normal(size=shots)
                    states[1] *= np.exp(1j * detuning * fields[qubits[0]]).astype(np.complex64)
                states = channel.apply(states, variants, rng).reshape(-1, shots)
            for qubit in finished:
                states, (_, *present) = _to_front(states, present, [qubit])
                chosen, states = collapse(states, turn(qubit), rng)
                yield qubit, chosen

    return sample_in_turn(measure, 2 ** max(window.widths), settings)


def _to_front(states: np.ndarray, present: list[int], qubits: Sequence[int]) -> tuple[np.ndarray, list[int]]:
    """(amplitudes, shots) as (entries of `qubits`, rest, shots), and the new order from the highest bit."""
    wanted, shots = [*qubits, *(qubit for qubit in present if qubit not in qubits)], states.shape[-1]
    moved = states.reshape(*[2] * len(present), shots).transpose(*map(present.index, wanted), -1)
    return moved.reshape(2 ** len(qubits), -1, shots), wanted
