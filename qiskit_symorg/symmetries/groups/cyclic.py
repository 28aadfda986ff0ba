"""The sector basis of a cyclic group that permutes the basis states."""

import numpy as np
from scipy import sparse


def fourier_over_orbits(image: np.ndarray, order: int) -> sparse.csr_array:
    """(2ⁿ, 2ⁿ): the bras Σ_t exp(2πikt/order) ⟨Tᵗx| / √period of T|x⟩ = |image[x]⟩, with k rising.

    Each orbit gives one for each k such that k × period is a multiple of `order`.
    """
    states = np.arange(len(image))
    lowest, moved = states.copy(), states
    for _ in range(order - 1):
        moved = image[moved]
        np.minimum(lowest, moved, out=lowest)
    powers = [np.flatnonzero(lowest == states)]
    for _ in range(order):
        powers.append(image[powers[-1]])
    orbits = np.stack(powers, axis=1)
    periods = (orbits[:, 1:] == orbits[:, :1]).argmax(axis=1) + 1
    blocks = []
    for k in range(order):
        allowed = k * periods % order == 0
        lengths = periods[allowed]
        within = np.arange(order + 1) < lengths[:, None]
        phases = np.real_if_close(np.exp(2j * np.pi * k * np.arange(order + 1) / order))
        data = (phases / np.sqrt(lengths[:, None]))[within]
        row_starts = np.concatenate([[0], np.cumsum(lengths)])
        shape = (len(lengths), len(image))
        blocks.append(sparse.csr_array((data, orbits[allowed][within], row_starts), shape=shape))
    return sparse.vstack(blocks, format="csr")
