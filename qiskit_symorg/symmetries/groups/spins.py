"""Sectors of total spin, which rotations and permutations of the qubits share."""

import math
from collections.abc import Sequence

import numpy as np
from scipy import sparse

from qiskit_symorg.symmetries.base import CountingRule, Probes, Sector
from qiskit_symorg.symmetries.basis import Stage
from qiskit_symorg.symmetries.counting import Tally
from qiskit_symorg.symmetries.groups.named import NamedGroup
from qiskit_symorg.symmetries.probe_states import product_probes, random_bits, scattered_ones


class TotalSpinGroup(NamedGroup):
    """A group whose sectors are the total spins j, rising."""

    has_sparse_basis = False

    def _counting_rule(self) -> CountingRule:
        """p_j = (2j + 1)(q(j) − q(j + 1)), where q(m) is the chance of the spin projection m.

        Averaged over all axes, a state of spin j has each m from −j to j equally often. The frequencies of +m
        and −m are pooled.
        """
        size = len(self.qubits)
        matrix = np.zeros((size // 2 + 1, size + 1))
        for row, ones in enumerate(range(size // 2, -1, -1)):
            matrix[row, ones] = size - 2 * ones + 1
            if ones:
                matrix[row, ones - 1] = -matrix[row, ones]
        tally = Tally.of_ones(self.num_qubits, self.qubits)
        return CountingRule("sphere", tally, sparse.csr_array((matrix + matrix[:, ::-1]) / 2))

    def probes(self, sectors: Sequence[int], rng: np.random.Generator) -> list[Probes]:
        pairs = list(zip(self.qubits[::2], self.qubits[1::2], strict=False))
        singlets = scattered_ones([len(pairs) - sector for sector in sectors], len(pairs), rng)
        bits = random_bits(len(sectors), self.num_qubits, rng)
        bits[:, self.qubits] = 0
        used = singlets.any(axis=0)
        return product_probes(
            bits, pairs=[pairs[i] for i in np.flatnonzero(used)], singlets=singlets[:, used]
        )


def spin_sectors(num_qubits: int) -> list[Sector]:
    """Each spin j, with d_j = C(n, n/2 − j) (2j + 1)/(n/2 + j + 1) ways to couple to it, and r_j = 2j + 1."""
    sectors = []
    for singlets in range(num_qubits // 2, -1, -1):
        twice_spin = num_qubits - 2 * singlets
        ways = math.comb(num_qubits, singlets) * (twice_spin + 1) // (num_qubits - singlets + 1)
        sectors.append(Sector(twice_spin / 2 if twice_spin % 2 else twice_spin // 2, ways, twice_spin + 1))
    return sectors


def schur_stages(num_qubits: int) -> list[Stage]:
    """The Schur transform, one qubit at a time. Rows end in order of j, coupling path, and m falling."""
    return [np.arange(2), *(_clebsch_gordan(coupled) for coupled in range(1, num_qubits))]


def _clebsch_gordan(coupled: int) -> sparse.csr_array:
    """Add one qubit, as the highest bit, to `coupled` qubits that are sorted by spin."""
    blocks = []
    start = 0
    # Spin j feeds j − ½ and then j + ½, so the new spins come out in rising order.
    for _, paths, old_size in spin_sectors(coupled):
        path_starts = start + old_size * np.arange(paths)[:, None, None]
        for raised in (False, True):
            row = np.arange(old_size + 1 if raised else old_size - 1)
            if raised:
                sources = np.stack([row, row - 1], axis=1)
                weights = np.stack([np.sqrt(old_size - row), np.sqrt(row)], axis=1)
            else:
                sources = np.stack([row + 1, row], axis=1)
                weights = np.stack([-np.sqrt(row + 1), np.sqrt(old_size - 1 - row)], axis=1)
            # The two sources have the new qubit in |0⟩ and |1⟩. One that is out of range has weight 0.
            columns = path_starts + sources.clip(0, old_size - 1) + [0, 2**coupled]
            blocks.append((np.tile(weights.ravel() / math.sqrt(old_size), paths), columns.ravel()))
        start += paths * old_size
    data, indices = (np.concatenate(part) for part in zip(*blocks, strict=True))
    matrix = sparse.csr_array((data, indices, np.arange(0, len(data) + 1, 2)), shape=(2 * start, 2 * start))
    matrix.eliminate_zeros()
    return matrix
