"""The sector statistics of ψ, the dominant eigenvector of each step's measured state ρ.

A circuit without noise makes a pure state, and random errors mostly move weight to states orthogonal to it.
So ψ is far closer to it than ρ is (Koczor, New J. Phys. 23, 123047 (2021)). It also has 2ⁿ unknowns in place
of 4ⁿ, and so far less shot noise. The symmetry takes no part in finding it.
"""

from itertools import combinations

import numpy as np

from qiskit_symorg.core.shot_data import ShotData
from qiskit_symorg.estimation.block_norms import ShadowStatistics
from qiskit_symorg.estimation.bootstrap import Resampler, batch_count
from qiskit_symorg.estimation.readout import Readout
from qiskit_symorg.index.ideal.state_statistics import vector_statistics
from qiskit_symorg.index.statistics import Sampled, SectorStatistics
from qiskit_symorg.symmetries.base import Symmetry

TRIAL_GAIN = 0.1
"""The a of ρ₁ + a (ρ₁ − ρ₃) at which the slope in a is taken. At the full gain, noise would bias ψ more."""
_BATCHES = 8
"""Few, since the jackknife leaves out every pair of them. Student's t then widens an interval by a fifth."""
_LARGEST_RIVAL = 0.5
"""Any other eigenvalue's limit, as a share of ψ's. Shot noise this large takes a sixteenth of ψ's weight."""
_ITERATIONS = 30
"""Of the power method, each of which leaves about `_LARGEST_RIVAL` of the error, or less."""


def purified(
    once: ShotData, thrice: ShotData, symmetry: Symmetry
) -> tuple[SectorStatistics, SectorStatistics] | None:
    """The populations and purities of ψ for ρ₁, and at the `TRIAL_GAIN`, from one and three times the noise.

    `None` unless the shots determine the whole state, and ψ stands out at every step.
    """
    if not once.tomography:  # Two copies give block norms without a state.
        return None
    readout = Readout.of(once.calibration, once.tiles) if once.calibration else None
    batches = batch_count(thrice.tomography, _BATCHES, readout.most_batches if readout else None, once.tiles)
    resampler = Resampler(batches, tiles=once.tiles)
    tomography, steps = ShadowStatistics(symmetry, resampler, readout, fit_duals=True), []
    for both in zip(once.tomography, thrice.tomography, strict=True):
        (near, missing), (far, _) = map(tomography.shadows, both)
        vectors = [_dominant(near), _dominant(near + TRIAL_GAIN * (near - far))]
        if missing is not None or any(own is None for own in vectors):
            return None
        steps.append(vectors)
    resolution = 1 / min(len(step.packed) for step in thrice.tomography)

    def statistics(states: np.ndarray) -> SectorStatistics:
        exact = [vector_statistics(own, symmetry) for own in states]
        populations = _jackknife([own.populations for own in exact], resampler)
        purities = _jackknife([own.purities for own in exact if own.purities], resampler)
        return SectorStatistics(
            symmetry, populations, None, purities, resolution, widening=resampler.widening
        )

    plain, trial = map(statistics, np.moveaxis(np.array(steps), 0, 2))
    return plain, trial


def _dominant(shadows: np.ndarray) -> np.ndarray | None:
    """ψ of the mean of the (B, 2ⁿ, 2ⁿ) `shadows`; then without each of them, and without each pair."""
    total = shadows.sum(axis=0, dtype=complex)
    values, vectors = np.linalg.eigh(total)
    if np.abs(values[:-1]).max() > _LARGEST_RIVAL * values[-1]:
        return None
    found = []
    for left_out in ([np.zeros_like(total)], shadows, map(sum, combinations(shadows, 2))):
        others, own = total - np.array(list(left_out)), vectors[:, -1:]
        for _ in range(_ITERATIONS):
            own = others @ own
            own /= np.linalg.norm(own, axis=1, keepdims=True)
        found.append(own[..., 0])
    return np.vstack(found)


def _jackknife(estimates: list[Sampled], resampler: Resampler) -> Sampled:
    """θ = [B² θ₀ − 2 (B − 1)² θ₁ + (B − 2)² θ₂] / 2, where θ_k is the mean estimate without k of B batches.

    That removes the bias of orders 1/shots and 1/shots² (Schucany, Gray and Owen, J. Am. Stat. Assoc. 66, 524
    (1971)). The first fills empty sectors with the noise of ψ, and the second gives that noise a purity.
    """
    count = resampler.batches
    whole, singles, pairs = np.split(np.array([own.value for own in estimates]), [1, 1 + count])
    value = (
        count**2 * whole[0]
        - 2 * (count - 1) ** 2 * singles.mean(axis=0)
        + (count - 2) ** 2 * pairs.mean(axis=0)
    ) / 2
    return resampler.mean(value - (count - 1) * (singles - singles.mean(axis=0)))
