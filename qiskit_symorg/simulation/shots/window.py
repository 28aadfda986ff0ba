"""Shots of a wide, shallow circuit, from a window of qubits that moves across it.

A qubit enters at its first gate and is measured after its last. With the gates in a good order, few are
present at once: 2d + 1 for d layers of a chain. Each shot is one quantum trajectory on those: a gate
takes ψ to K_i ψ with probability ‖K_i ψ‖² (Dalibard, Castin and Mølmer, Phys. Rev. Lett. 68, 580).

On few qubits and in a fixed basis, the window can hold the density matrix instead. A measured qubit then
keeps its two outcomes in place of four Pauli components.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np

from qiskit_symorg.backends import transfer
from qiskit_symorg.backends.chip import Qubits
from qiskit_symorg.circuits.blocks import Block
from qiskit_symorg.simulation.shots.program import Part
from qiskit_symorg.simulation.shots.sampling import (
    CACHE_ENTRIES,
    Bits,
    Settings,
    Turn,
    collapse,
    draw,
    sample_in_turn,
)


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

    @property
    def density_entries(self) -> np.ndarray:
        """For each gate, the most that a density matrix in the window holds, with the outcomes so far."""
        gone = np.cumsum([0, *map(len, self.finished[:-1])])
        return 4.0 ** np.array(self.widths) * 2.0**gone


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
        safe = np.linalg.norm(operators[:, 0], -2, axis=(1, 2)) ** 2 if mixed else np.ones(len(matrices))
        return cls(operators.astype(np.complex64), safe)

    def apply(self, states: np.ndarray, variants: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """One operator of its own variant for each of (entries, rest, shots) states, normalised or not."""
        size, _, shots = states.shape
        after = _multiplied(self.operators[:, 0], variants, states)
        # Only the few shots that draw above the safe chance need the chances of all operators.
        levels = rng.random((shots,))
        unsure = np.flatnonzero(levels > self.safe[variants])
        if len(unsure):
            stacked = self.operators.reshape(len(self.operators), -1, size)
            branches = _multiplied(stacked, variants[unsure], states[..., unsure]).reshape(
                self.operators.shape[1], -1, len(unsure)
            )
            chances = (branches.real**2 + branches.imag**2).sum(axis=1)
            total = chances.cumsum(axis=0, dtype=float)
            chosen, each = (total < levels[unsure] * total[-1]).sum(axis=0), np.arange(len(unsure))
            taken = branches[chosen, :, each].T / np.sqrt(chances[chosen, each])
            after[..., unsure] = taken.reshape(size, -1, len(unsure))
        return after


def _multiplied(matrices: np.ndarray, variants: np.ndarray, states: np.ndarray) -> np.ndarray:
    """(rows, rest, shots): each shot's (rows, entries) matrix times its (entries, rest) state."""
    if len(matrices) == 1:
        return (matrices[0] @ states.reshape(len(states), -1)).reshape(-1, *states.shape[1:])
    columns = matrices.T.take(variants, axis=-1)[:, :, None]
    product = columns[0] * states[0]
    for column, entry in zip(columns[1:], states[1:], strict=True):
        product += column * entry
    return product


def sample_window(
    variants: list[tuple[Block, np.ndarray]],
    part: Part,
    window: Window,
    settings: Settings,
    rng: np.random.Generator,
) -> Bits:
    """Perfect outcomes of the states that `Part.variants` describes. Their shots move together."""
    steps = [
        (_Channel.of(block.matrices, part.mixed), block.qubits, variant_of)
        for block, variant_of in map(variants.__getitem__, window.gates)
    ]
    detunings = np.take(part.detunings, window.gates)

    def measure(rows: np.ndarray, turn: Turn) -> Iterator[tuple[int, np.ndarray]]:
        shots = len(rows)
        states = np.ones((1, shots), np.complex64)
        present: list[int] = []
        fields: dict[int, np.ndarray] = {}
        for (channel, qubits, variant_of), finished, detuning in zip(
            steps, window.finished, detunings, strict=True
        ):
            for qubit in qubits:
                if qubit not in present:
                    states, present = np.concatenate([states, np.zeros_like(states)]), [qubit, *present]
            states, present = _to_front(states, present, qubits[::-1])
            if detuning:
                if qubits[0] not in fields:
                    fields[qubits[0]] = rng.normal(size=shots)
                states[1] *= np.exp(1j * detuning * fields[qubits[0]]).astype(np.complex64)
            states = channel.apply(states, variant_of[rows], rng).reshape(-1, shots)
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


def sample_density_window(
    variants: list[tuple[Block, np.ndarray]], window: Window, settings: Settings, rng: np.random.Generator
) -> Bits:
    """Outcomes as read, of noisy states whose settings all share one basis."""
    sizes: dict[int, int] = {}
    steps = []
    for gate, finished in zip(window.gates, window.finished, strict=True):
        block, variant_of = variants[gate]
        qubits = block.qubits[::-1]
        starts = [np.eye(4) if qubit in sizes else np.array([[1.0], [0], [0], [1]]) for qubit in qubits]
        ends = [_effects(settings, qubit) if qubit in finished else np.eye(4) for qubit in qubits]
        matrices = reduce(np.kron, ends) @ block.matrices @ reduce(np.kron, starts)
        taken, others = [q for q in qubits if q in sizes], [q for q in sizes if q not in qubits]
        order = [0, *(1 + list(sizes).index(qubit) for qubit in taken + others)]
        sizes = dict(zip(qubits, map(len, ends), strict=True)) | {qubit: sizes[qubit] for qubit in others}
        steps.append((matrices.astype(np.float32), variant_of, order, list(sizes.values())))

    measured = [qubit for qubit in sizes if qubit in settings.axes]
    bits = np.empty((len(measured), len(settings.states), settings.shots), dtype=bool)
    batch = max(1, int(2 * CACHE_ENTRIES // window.density_entries.max()))
    for start in range(0, len(settings.states), batch):
        rows = settings.states[start : start + batch]
        states: np.ndarray = np.ones(len(rows), np.float32)
        for matrices, variant_of, order, shape in steps:
            states = states.transpose(order).reshape(len(rows), matrices.shape[2], -1)
            states = (matrices[variant_of[rows]] @ states).reshape(len(rows), *shape)
        own = np.arange(len(rows))
        draw(
            np.maximum(states.reshape(len(rows), -1), 0).cumsum(axis=1, dtype=float),
            own,
            start + own,
            bits,
            rng,
        )
    return dict(zip(measured, bits, strict=True))


def _effects(settings: Settings, qubit: int) -> np.ndarray:
    """(outcomes, 4): those of a qubit's one axis, or the trace if it is not measured."""
    return (
        settings.detectors[qubit].outcomes()[settings.axes[qubit][0]]
        if qubit in settings.axes
        else np.eye(1, 4)
    )
