"""The out-of-time-order correlator with no noise, each qubit's from its own light cone."""

from collections.abc import Sequence

import numpy as np
from qiskit.quantum_info import Pauli, SparsePauliOp

from qiskit_symorg.circuits.blocks import Block, fuse, gate_blocks
from qiskit_symorg.circuits.cones import backward_cone, forward_cone
from qiskit_symorg.circuits.segment import Segment
from qiskit_symorg.core.estimate import Estimate
from qiskit_symorg.core.progress import progress
from qiskit_symorg.core.seeds import stream
from qiskit_symorg.simulation.evolve import evolve
from qiskit_symorg.simulation.pauli_propagation import MAX_TERMS, PauliSums, TooManyTermsError

WIDEST_CONE = 22
"""A state vector is then 64 MB, and an echo of it takes seconds."""
_WIDEST_TRACE = 10
"""Up to here every basis state is run: 2¹⁹ amplitudes in all."""
_RANDOM_AMPLITUDES = 2**16
"""Over all random vectors, at the least. The standard error is then below 0.004, as for 65,000 shots."""


def exact_otoc(segments: Sequence[Segment], butterfly: str, initial: str | None) -> Estimate | None:
    """F_q = ⟨W(t) Z_q W(t) Z_q⟩ with W(t) = U†WU, as (steps, qubits), in the basis state `initial` or all.

    Gates outside the light cone of W cancel in W(t), and F_q = 1 there. Entries whose cone is too wide are
    NaN, and the result is `None` if all are. Only entries from random vectors have an error.
    """
    kicks = [
        Block(Pauli(letter).to_matrix()[None], (qubit,))
        for qubit, letter in enumerate(reversed(butterfly))
        if letter != "I"
    ]
    steps = [(segment, row) for segment in segments for row in range(len(segment.steps))]
    lowered = {id(own): own.lowered_ansatz() for own in segments}
    found = np.zeros((2, len(steps), len(butterfly)))
    for segment, row in progress(steps, "The exact echo"):
        circuit, step = lowered[id(segment)], segment.steps[row]
        blocks = fuse(gate_blocks(circuit, circuit.angles(segment.weights[[row]])))
        blocks, cone = backward_cone(blocks, (kick.qubits[0] for kick in kicks))
        if initial is not None:
            found[0, step] = _from_one_state(blocks, kicks, sorted(cone), initial)
        elif len(cone) > _WIDEST_TRACE and (own := _from_pauli_weights(blocks, butterfly, cone)) is not None:
            found[0, step] = own
        else:
            ancillas, rng = cone - set(range(len(butterfly))), stream(0, "exact echo", step)
            for qubit in range(len(butterfly)):
                found[:, step, qubit] = (
                    _trace(blocks, kicks, qubit, ancillas, rng) if qubit in cone else (1, 0)
                )
    return None if np.isnan(found[0]).all() else Estimate.normal(*found).clip(-1, 1)


def _echoed(blocks: list[Block], kicks: list[Block], wires: list[int], states: np.ndarray) -> np.ndarray:
    """|W(t) ψ|² for (2ᵏ, columns) states of the first k `wires`. The others start and end in |0⟩."""
    echo = [*blocks, *(kick for kick in kicks if kick.qubits[0] in wires), *map(Block.inverse, blocks[::-1])]
    placed = [Block(block.matrices, tuple(map(wires.index, block.qubits))) for block in echo]
    return abs(evolve(placed, states[None], len(wires))[0]) ** 2


def _from_one_state(blocks: list[Block], kicks: list[Block], wires: list[int], initial: str) -> np.ndarray:
    """F_q = ±⟨Z_q⟩ in W(t)|initial⟩, with the sign that Z_q has at the start."""
    otoc, qubits = np.ones(len(initial)), [wire for wire in wires if wire < len(initial)]
    if len(wires) > WIDEST_CONE:
        otoc[qubits] = np.nan
        return otoc
    bits = [int(initial[-1 - qubit]) for qubit in qubits]
    start = np.zeros((2 ** len(qubits), 1))
    start[sum(bit << place for place, bit in enumerate(bits))] = 1
    chances = _echoed(blocks, kicks, wires, start)
    for place, (qubit, bit) in enumerate(zip(qubits, bits, strict=True)):
        otoc[qubit] = 2 * chances.reshape(-1, 2, 2**place)[:, bit].sum() - 1
    return otoc


def _trace(
    blocks: list[Block], kicks: list[Block], qubit: int, ancillas: set[int], rng: np.random.Generator
) -> tuple[float, float]:
    """F_q and its standard error: the mean of ⟨Z_q⟩ in W(t)|ψ⟩ over the states ψ that have qubit q in |0⟩.

    Under the trace, the gates that qubit q cannot reach cancel too. A vector of D random phases gives the
    mean of an operator whose square is 1 with a variance of at most (1 − F²)/D.
    """
    blocks, cone = forward_cone(blocks, {qubit, *ancillas})
    if len(cone) > WIDEST_CONE:
        return np.nan, np.nan
    wires = [*sorted(cone - ancillas - {qubit}), qubit, *ancillas]
    size = 2 ** wires.index(qubit)
    if is_exact := len(cone) <= _WIDEST_TRACE:
        states = np.eye(size)
    else:
        states = np.exp(2j * np.pi * rng.random((size, max(1, _RANDOM_AMPLITUDES // size)))) / np.sqrt(size)
    stayed = _echoed(blocks, kicks, wires, np.concatenate([states, np.zeros_like(states)]))[:size]
    otoc = 2 * stayed.sum() / states.shape[1] - 1
    return otoc, 0.0 if is_exact else np.sqrt(max(1 - otoc**2, 0) / states.size)


def _from_pauli_weights(blocks: list[Block], butterfly: str, cone: set[int]) -> np.ndarray | None:
    """F_q = 1 − 2 Σ c_P², over the Pauli strings P of W(t) = Σ c_P P with X or Y on q, if they are few."""
    spread = PauliSums.of(SparsePauliOp(butterfly), max(len(butterfly), max(cone) + 1))
    try:
        for block in reversed(blocks):
            spread = spread.conjugated(block, MAX_TERMS)
    except TooManyTermsError:
        return None
    return 1 - 2 * spread.coefficients[:, 0] ** 2 @ (spread.letters[:, : len(butterfly)] & 1)
