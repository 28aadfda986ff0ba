"""Shots of separate pure states that meet only in a last layer of gates, as two copies do.

If those gates keep each pair's number of ones, the numbers can be drawn from the separate states. Only
the pairs with a single one interfere, so a shot needs 2^(such pairs) amplitudes and never the joint state.
"""

import numpy as np

from qiskit_symorg.circuits.blocks import Block
from qiskit_symorg.simulation.evolve import Cluster
from qiskit_symorg.simulation.shots.program import Part
from qiskit_symorg.simulation.shots.sampling import CACHE_ENTRIES, Bits, Settings, collapse, sample

# In |00⟩, |01⟩, |10⟩ and |11⟩.
_ONES = np.array([0, 1, 1, 2])


def last_layer(part: Part) -> list[int]:
    """The groups that end both of their qubits and keep their number of ones at any angle."""
    last = {qubit: index for index, (qubits, _) in enumerate(part.groups) for qubit in qubits}

    def conserving(terms: np.ndarray) -> bool:
        ones = _ONES[: terms.shape[1]]
        return bool(np.abs(terms[:, ones[:, None] != ones]).max() < 1e-12)

    return [
        index
        for index, (qubits, steps) in enumerate(part.groups)
        if len(qubits) == 2
        and last[qubits[0]] == last[qubits[1]] == index
        and all(conserving(step.terms) for step in steps)
    ]


def sample_paired(
    clusters: list[Cluster], layer: list[Block], settings: Settings, rng: np.random.Generator
) -> Bits:
    """Perfect outcomes in the Z basis, after `layer` acts on the product of `clusters`."""
    bits = {qubit: own for cluster in clusters for qubit, own in sample(cluster, settings, rng).items()}
    low, high = (np.array([bits[block.qubits[side]].ravel() for block in layer]) for side in (0, 1))
    single = low ^ high
    rows = np.repeat(settings.states, settings.shots)
    count = rows.max() + 1
    # Within a pair, 0 stands for a one on the low qubit and 1 for a one on the high qubit.
    mixers = np.array([np.broadcast_to(block.matrices[:, 1:3, 1:3], (count, 2, 2)) for block in layer])
    mixers = mixers.transpose(2, 3, 0, 1).astype(np.complex64)
    tables = [_lookup(cluster, bits, layer, single & high, rows) for cluster in clusters]

    numbers = single.sum(axis=0)
    for number in range(1, len(layer) + 1):
        matching, batch = np.flatnonzero(numbers == number), max(1, CACHE_ENTRIES >> number)
        for start in range(0, len(matching), batch):
            shots = matching[start : start + batch]
            pairs = np.nonzero(single[:, shots].T)[1].reshape(-1, number).T
            amplitudes = _amplitudes(tables, pairs, shots)
            for pair in pairs[::-1]:
                branches = amplitudes.reshape(2, -1, len(shots))
                chosen, amplitudes = collapse(branches, mixers[:, :, pair, rows[shots]], rng)
                low[pair, shots], high[pair, shots] = ~chosen, chosen
    for block, both in zip(layer, np.stack([low, high], axis=1), strict=True):
        bits.update({q: side.reshape(-1, settings.shots) for q, side in zip(block.qubits, both, strict=True)})
    return bits


_Lookup = tuple[np.ndarray, np.ndarray, np.ndarray]


def _lookup(cluster: Cluster, bits: Bits, layer: list[Block], moved: np.ndarray, rows: np.ndarray) -> _Lookup:
    """Amplitudes, each shot's index with its single ones on the low qubits, and each pair's mask."""
    place = {qubit: 1 << digit for digit, qubit in enumerate(reversed(cluster.qubits))}
    masks = np.array([sum(place.get(qubit, 0) for qubit in block.qubits) for block in layer])
    index = sum((value * bits[qubit].ravel() for qubit, value in place.items()), np.zeros_like(rows))
    index ^= masks @ moved
    if len(cluster.states) > 1:
        index += rows << len(cluster.qubits)
    return cluster.states.astype(np.complex64).ravel(), index, masks


def _amplitudes(tables: list[_Lookup], pairs: np.ndarray, shots: np.ndarray) -> np.ndarray:
    """(2^pairs, shots), with the last pair as the highest bit."""
    amplitudes = np.ones(1, np.complex64)
    index = np.empty((2 ** len(pairs), len(shots)), dtype=np.intp)
    for states, base, masks in tables:
        index[0] = base[shots]
        for digit, pair in enumerate(pairs):
            np.bitwise_xor(index[: 1 << digit], masks[pair], out=index[1 << digit : 2 << digit])
        amplitudes = amplitudes * states.take(index)
    return amplitudes
