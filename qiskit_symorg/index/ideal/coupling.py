"""Product states in the sectors of total spin, by coupling one qubit at a time."""

from collections import defaultdict
from typing import Any

import numpy as np


def spin_blocks(bras: np.ndarray, kets: np.ndarray) -> list[np.ndarray]:
    """|ket⟩⟨bra| in each spin j, rising, traced over the coupling paths: (pairs, 2j + 1, 2j + 1).

    Both arguments are (pairs, qubits, 2).
    """
    blocks: dict[int, Any] = {1: np.ones((len(bras), 1, 1), complex)}
    for bra, ket in zip(bras.swapaxes(0, 1), kets.swapaxes(0, 1), strict=True):
        grown: dict[int, Any] = defaultdict(complex)
        for size, block in blocks.items():
            for new_size in {size - 1, size + 1} - {0}:
                half = _couple(block, ket, new_size).swapaxes(1, 2)
                grown[new_size] += _couple(half, bra.conj(), new_size).swapaxes(1, 2)
        blocks = grown
    return [blocks[size] for size in sorted(blocks)]


def _couple(block: np.ndarray, spinor: np.ndarray, new_size: int) -> np.ndarray:
    """Join a spinor to the rows of `block`, which run from m = j down, with Clebsch–Gordan weights."""
    size = block.shape[1]
    up, down = spinor[:, 0, None, None], spinor[:, 1, None, None]
    rising = np.sqrt(np.arange(1, size + 1) / size)[:, None]
    if new_size < size:
        return down * rising[-2::-1] * block[:, :-1] - up * rising[:-1] * block[:, 1:]
    coupled = np.zeros((len(block), new_size, block.shape[2]), complex)
    coupled[:, :-1] = up * rising[::-1] * block
    coupled[:, 1:] += down * rising * block
    return coupled
