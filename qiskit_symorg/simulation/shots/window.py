"""Noisy shots of a wide, shallow circuit, from a window of qubits that moves across it.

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
from qiskit_symorg.simulation.shots.sampling import Bits, Settings, Turn, collapse, sample_in_turn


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
    """Kraus operators, the likeliest first, and the least chance that the first has in any state."""

    operators: np.ndarray
    safe: float

    @classmethod
    def of(cls, matrix: np.ndarray) -> _Channel:
        operators = np.array(transfer.kraus_operators(matrix))
        return cls(operators.astype(np.complex64), float(np.linalg.norm(operators[0], -2)) ** 2)

    def apply(self, states: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """One operator for each of (entries, rest, shots) states, which need not be normalised."""
        size, _, shots = states.shape
        after = (self.operators[0] @ states.reshape(size, -1)).reshape(states.shape)
        # Only the few shots that draw above the safe chance need the chances of all operators.
        levels = rng.random((shots,))
        unsure = np.flatnonzero(levels > self.safe)
        if len(unsure):
            branches = (self.operators.reshape(-1, size) @ states[..., unsure].reshape(size, -1)).reshape(
                len(self.operators), -1, len(unsure)
            )
            chances = (branches.real**2 + branches.imag**2).sum(axis=1)
            total = chances.cumsum(axis=0, dtype=float)
            chosen, each = (total < levels[unsure] * total[-1]).sum(axis=0), np.arange(len(unsure))
            taken = branches[chosen, :, each].T / np.sqrt(chances[chosen, each])
            after[..., unsure] = taken.reshape(size, -1, len(unsure))
        return after


def sample_window(blocks: list[Block], window: Window, settings: Settings, rng: np.random.Generator) -> Bits:
    """Perfect outcomes of one noisy state, whose blocks are transfer matrices."""
    steps = [(_Channel.of(blocks[gate].matrices[0]), blocks[gate].qubits) for gate in window.gates]

    def measure(shots: int, turn: Turn) -> Iterator[tuple[int, np.ndarray]]:
        states = np.ones((1, shots), np.complex64)
        present: list[int] = []
        for (channel, qubits), finished in zip(steps, window.finished, strict=True):
            for qubit in qubits:
                if qubit not in present:
                    states, present = np.concatenate([states, np.zeros_like(states)]), [qubit, *present]
            states, present = _to_front(states, present, qubits[::-1])
            states = channel.apply(states, rng).reshape(-1, shots)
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
