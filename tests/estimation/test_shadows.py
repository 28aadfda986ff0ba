"""The fast route from shots to block norms, against one dense snapshot for each shot."""

from functools import reduce

import numpy as np
import pytest
from threadpoolctl import threadpool_limits

import qiskit_symorg as so
from qiskit_symorg.core.plan import pack_bits
from qiskit_symorg.core.readings import Readings
from qiskit_symorg.estimation import bootstrap
from qiskit_symorg.estimation.block_norms import ShadowStatistics
from qiskit_symorg.estimation.bootstrap import Resampler
from qiskit_symorg.estimation.paulis import hermitian
from qiskit_symorg.estimation.readout import RAW_Z, Readout
from qiskit_symorg.estimation.shadows import _cells, _sum_products, pauli_means

PAULIS = np.array([[[0, 1], [1, 0]], [[0, -1j], [1j, 0]], [[1, 0], [0, -1]]])
BATCHES, BASES, SHOTS = 4, 12, 5


def biased_shots(n, pauli, rng):
    """Bits that lean towards a product state, so that the fitted duals are not the plain ones."""
    axes = rng.normal(size=(BATCHES * BASES, n, 3))
    if pauli:
        axes *= np.abs(axes) == np.abs(axes).max(axis=-1, keepdims=True)
    axes /= np.linalg.norm(axes, axis=-1, keepdims=True)
    along = axes.repeat(SHOTS, axis=0)
    bits = rng.random(along.shape[:2]) > (1 + along @ [0.6, -0.5, 0.5]) / 2
    return Readings(axes, np.full(len(axes), SHOTS), pack_bits(bits), random=True)


def dense_shadows(readings):
    n = readings.axes.shape[1]
    along = readings.axes.repeat(SHOTS, axis=0).reshape(BATCHES, -1, n, 3)
    signs = 1 - 2.0 * readings.bits.reshape(BATCHES, -1, n, 1)
    totals, counts = (along * signs).sum(axis=1), (along**2).sum(axis=1)
    clear = np.abs(totals.sum(axis=0)) > 2 * np.sqrt(counts.sum(axis=0))
    centres = clear * (totals.sum(axis=0) - totals) / (counts.sum(axis=0) - counts)
    centres = (centres / np.maximum(np.linalg.norm(centres, axis=-1, keepdims=True), 1))[:, None]
    assert centres.any()
    vectors = centres + 3 * along * (signs - np.sum(along * centres, axis=-1, keepdims=True))
    factors = (np.eye(2) + np.tensordot(vectors, PAULIS, axes=1)) / 2
    return np.array([sum(reduce(np.kron, shot[::-1]) for shot in own) / len(own) for own in factors])


@pytest.mark.parametrize("pauli", [True, False])
@pytest.mark.parametrize(
    "symmetry",
    [so.U1(1), so.U1(3), so.SU2(4), so.Symmetry.from_permutations([[1, 2, 3, 4, 0]]), so.U1(6), so.SU2(6)],
    ids=repr,
)
def test_shadows_blocks_and_fidelity_equal_the_dense_ones(symmetry, pauli, monkeypatch):
    # Small enough to split both the batches and the cells of one batch.
    monkeypatch.setattr(bootstrap, "_ENTRIES_AT_ONCE", 2**9)
    n, rng = symmetry.num_qubits, np.random.default_rng(0)
    readings, ideal = biased_shots(n, pauli, rng), rng.normal(size=(2**n, 2)) @ [1, 1j] / 2 ** (n / 2)
    found, dense = ShadowStatistics(symmetry, Resampler(BATCHES), None, True), dense_shadows(readings)
    found.add(biased_shots(n, pauli, rng), ideal)  # Its memory is used again, and must leave no trace.
    found.add(readings, ideal)
    basis = symmetry.to_sector_basis(np.eye(2**n))
    turned, sectors = basis @ dense @ basis.conj().T, [rows for rows, _, _ in symmetry.sector_rows()]

    def norm(block):
        return (np.sum(abs(block.sum(axis=0)) ** 2) - np.sum(abs(block) ** 2)) / (BATCHES * (BATCHES - 1))

    for ours, theirs in (
        (found.shadows(readings)[0], dense),
        (found.blocks().value[1], [[norm(turned[:, a, b]) for b in sectors] for a in sectors]),
        (found.fidelity().value[1], (ideal.conj() @ dense.mean(axis=0) @ ideal).real),
        (found.populations()[:, 1].T, [np.einsum("bii->b", turned[:, a, a]).real for a in sectors]),
    ):
        np.testing.assert_allclose(ours, theirs, atol=1e-5 if n > 5 else 1e-12)


@pytest.mark.parametrize(
    "symmetry",
    [so.SU2(8), so.Permutation(7), so.SU2(7) * so.Translation(7), so.SU2(7, qubits=[5, 0, 3]), so.U1(7)],
    ids=repr,
)
def test_dense_factors_rotate_as_the_sparse_basis_does(symmetry):
    given = np.random.default_rng(0).normal(size=(2, *[2**symmetry.num_qubits] * 2))
    basis, dense = symmetry.basis.matrix().toarray(), symmetry.basis.dense
    found, spans = np.empty_like(given), [rows for rows, _, _ in symmetry.sector_rows()]
    ordered = given[:, dense.order[:, None], dense.order]
    dense.rotate(ordered, spans, [found[..., span] for span in spans], dense.scratch(ordered))
    turned = basis @ hermitian(given) @ basis.conj().T
    assert any(np.allclose(found, turned.real + sign * turned.imag, rtol=0, atol=1e-12) for sign in (1, -1))


def test_tiny_centres_do_not_overflow_single_precision():
    readings = biased_shots(6, True, np.random.default_rng(3))
    cells, axes = _cells(readings, BATCHES, None), readings.axes.transpose(1, 2, 0).astype(np.float32)
    gaps, found = np.ones((6, 2, len(cells.batch)), np.float32), np.empty((2, BATCHES, 4**6), np.float32)
    for centre, out in zip((0, 1e-8), found, strict=True):
        _sum_products(cells, gaps, axes, np.full((6, 3, BATCHES), centre, np.float32), out)
    np.testing.assert_allclose(*found, atol=1e-6)


def test_mitigation_divides_each_string_by_the_factor_of_its_own_qubits():
    readings = biased_shots(3, True, np.random.default_rng(1))
    # Qubits 0 and 2 flip together in a tenth of every batch, and qubit 1 never does.
    flips = np.tile(np.uint8([[1, 0, 1]] + 9 * [[0, 0, 0]]), (BATCHES, 1))
    found, _ = ShadowStatistics(so.U1(3), Resampler(BATCHES), Readout((flips,)), True).shadows(readings)
    as_read, letters = dense_shadows(readings), [np.eye(2), *PAULIS]
    for string in np.ndindex(4, 4, 4):
        pauli = reduce(np.kron, [letters[letter] for letter in string])
        factor = 0.8 if bool(string[0]) != bool(string[2]) else 1
        ours, theirs = (np.einsum("bij,ji->b", own, pauli) for own in (found, as_read))
        np.testing.assert_allclose(factor * ours, theirs, atol=1e-12)


@pytest.mark.parametrize(("bases", "shots"), [(100_000, 1), (4, 100_000)])
def test_single_precision_does_not_build_up_over_many_shots(bases, shots):
    axes = np.eye(3)[np.random.default_rng(0).integers(3, size=(bases, 6))]
    readings = Readings(axes, np.full(bases, shots), np.zeros((bases * shots, 1), np.uint8), random=True)
    means, _ = pauli_means(readings, np.tile(RAW_Z, (BATCHES, 6, 1)), fit_duals=False)
    np.testing.assert_allclose(means[:, 0], 1, atol=1e-6)


@pytest.mark.parametrize(("bases", "batches"), [(500, 16), (100, 20)])
def test_only_scarce_bases_must_fill_the_batches_evenly(bases, batches):
    readings = Readings(np.zeros((bases, 1, 3)), np.ones(bases, int), np.zeros((bases, 1), np.uint8), True)
    assert bootstrap.batch_count([readings], 16) == batches


def test_the_number_of_threads_changes_no_digit():
    data, found = so.ShotData(8, (biased_shots(8, True, np.random.default_rng(2)),)), []
    for threads in (1, 2):
        with threadpool_limits(threads):
            found.append(so.estimate(data, so.SU2(8)).statistics.blocks.resamples)
    np.testing.assert_array_equal(*found)
