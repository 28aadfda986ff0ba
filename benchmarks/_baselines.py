"""What users do today: reconstruct each density matrix, then apply the formulas of the index to it."""

import numpy as np

from qiskit_symorg.index.ideal.state_statistics import matrix_statistics
from qiskit_symorg.index.index import score
from qiskit_symorg.protocols.choice import EXTRA_SHARE


def linear_inversion(device, shots, rng):
    """(steps, 2ⁿ, 2ⁿ) with all `shots` on Pauli bases, and a readout calibration as long as ours."""
    n, bases = device.n, 3**device.n
    calibration = int(EXTRA_SHARE * shots * len(device.states)) // 4
    paulis = np.array([[[0, 1], [1, 0]], [[0, -1j], [1j, 0]], [[1, 0], [0, -1]]])
    duals = []
    for flip_up, flip_down in rng.binomial(calibration, device.readout, (n, 2)) / calibration:
        signs = np.array([1, -1]) @ np.linalg.inv([[1 - flip_up, flip_down], [flip_up, 1 - flip_down]])
        duals.append((np.eye(2) / 3 + signs[None, :, None, None] * paulis[:, None]) / 2)
    each = shots // bases + (np.arange(bases) < shots % bases)
    matrices = []
    taken = np.arange(each.max()) < each[:, None]
    for outcomes in device.draw(np.tile(np.arange(bases), (len(device.states), 1)), each.max(), rng):
        cells = (np.arange(bases)[:, None] * 2**n + outcomes).ravel()
        tensor = np.bincount(cells, (taken / each[:, None]).ravel(), bases * 2**n)
        tensor = tensor.reshape((3,) * n + (2,) * n).transpose(np.arange(2 * n).reshape(2, n).T.ravel())
        for dual in duals[::-1]:
            tensor = tensor.reshape(6, -1).T @ dual.reshape(6, 4)
        tensor = tensor.reshape((2,) * 2 * n)
        matrices.append(tensor.transpose(*range(0, 2 * n, 2), *range(1, 2 * n, 2)).reshape(2**n, 2**n))
    return np.array(matrices)


def nearest_states(matrices):
    """The nearest density matrices in Frobenius norm (Smolin, Gambetta and Smith)."""
    values, vectors = np.linalg.eigh(matrices)
    shifts = (values[:, ::-1].cumsum(axis=1) - 1) / np.arange(1, values.shape[1] + 1)
    kept = np.maximum(values - shifts.max(axis=1, keepdims=True), 0)
    return vectors * kept[:, None] @ vectors.conj().swapaxes(1, 2)


def plug_in_psi(matrices, symmetry):
    """Ψ_G of matrices taken at face value, with each component kept within [0, 1]."""
    return score(matrix_statistics(matrices, symmetry)).psi.value
