"""‖P_λρP_μ‖_F² ≈ the mean over batches a ≠ b of Tr P_λρ_aP_μρ_b, and likewise the purities.

These are U-statistics of the batches' classical shadows ρ_b, so they have no bias. See Rath et al., PRX
Quantum 4, 010318 (2023), on batch shadows.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from qiskit_symorg.core.readings import Readings
from qiskit_symorg.core.seeds import stream
from qiskit_symorg.estimation.bootstrap import Resampler, batch_groups, stack
from qiskit_symorg.estimation.paulis import by_support, density_matrices, hermitian
from qiskit_symorg.estimation.readout import RAW_Z, Readout
from qiskit_symorg.estimation.shadows import pauli_means
from qiskit_symorg.index.statistics import Sampled
from qiskit_symorg.symmetries.base import Symmetry

_UNTOUCHED = 1e-4
"""The largest entry that rounding can leave where unmeasured Paulis have no part."""


@dataclass
class ShadowStatistics:
    """Gathers the steps one at a time, so that only one step's matrices are in memory.

    Attributes:
        symmetry: The group whose sectors are wanted.
        resampler: Over the batches.
        readout: The errors to correct, if any.
        fit_duals: As in `pauli_means`.
        undetermined: Those of "populations", "blocks" and "purities" that depend on unmeasured Paulis.
    """

    symmetry: Symmetry
    resampler: Resampler
    readout: Readout | None
    fit_duals: bool
    undetermined: set[str] = field(default_factory=set)

    def __post_init__(self) -> None:
        batches, readout = self.resampler.batches, self.readout
        # Twirled readout shrinks each Pauli string by one factor. Any other is undone bit by bit.
        self._factors = readout.all_factors(batches) if readout and readout.twirled else None
        as_read = np.broadcast_to(RAW_Z, (batches, self.symmetry.num_qubits, 2))
        self._z_values = readout.batch_z_values(batches) if readout and not readout.twirled else as_read
        self._last_means: np.ndarray | None = None
        self._fidelities: list[np.ndarray] = []
        self._sectors = self.symmetry.sector_rows()
        self._basis = self.symmetry.basis.dense
        self._slices = [rows for rows, _, _ in self._sectors]
        self._pairs = np.triu_indices(len(self._sectors))
        self._populations: list[np.ndarray] = []
        self._blocks: list[Sampled] = []
        self._state_sums: list[np.ndarray] = []
        self._coherence = np.zeros((self.resampler.batches,) * 2)

    def _means(self, readings: Readings) -> tuple[np.ndarray, np.ndarray | None]:
        means, missing = pauli_means(readings, self._z_values, self.fit_duals, self._last_means)
        self._last_means = means
        if self._factors is not None:
            self._factors.undo(means, by_support)
        return means, missing

    def shadows(self, readings: Readings) -> tuple[np.ndarray, np.ndarray | None]:
        """(batches, 2ⁿ, 2ⁿ): a step's complex ρ_b, without readout error; and the mask of `pauli_means`."""
        means, missing = self._means(readings)
        return hermitian(density_matrices(means)), missing

    def add(self, readings: Readings, ideal: np.ndarray | None = None) -> None:
        """Add a step, with its ideal state vector if that is known."""
        means, missing = self._means(readings)
        columns = self._by_sector(means, ideal if missing is None else None)
        states = list(self._multiplicity_states(columns))
        populations = np.stack([np.einsum("bii->b", state) for state in states], axis=1).astype(float)
        self._populations.append(populations)
        if missing is not None:
            self._mark_undetermined(missing)
        for total, state in zip(self._state_sums, states, strict=False):
            total += state
        self._state_sums = self._state_sums or [state.copy() for state in states]

        first, second = self._pairs
        grams = np.array([[_gram(own[:, rows]) for own in columns] for rows in self._slices])
        # The real and the imaginary part of a block are spread over it and its mirror image.
        grams = (grams[first, second] + grams[second, first]) / 2
        self._blocks.append(self.resampler.product(grams))
        # Each pair of sectors counts by the coherence that it could hold, over its noise.
        apart = (grams * (1 - np.eye(self.resampler.batches)))[first < second]
        occupied = np.maximum(populations.mean(axis=0), 0)
        caps = (occupied[first] * occupied[second])[first < second]
        self._coherence += np.tensordot(caps / (np.sum(apart**2, axis=(1, 2)) + 1e-20), apart, axes=1)

    def _by_sector(self, means: np.ndarray, ideal: np.ndarray | None = None) -> list[np.ndarray]:
        """Each sector's (batches, 2ⁿ, d r) columns of Re ± Im of V ρ V†, written over the Pauli `means`.

        The fidelity with an `ideal` state is recorded on the way, while each ρ is in the cache.
        """
        size, fidelities = len(self._basis.order), []
        columns = [
            means[:, span.start * size : span.stop * size].reshape(len(means), size, -1)
            for span in self._slices
        ]
        groups = batch_groups(*means.shape)
        scratch = self._basis.scratch(means[groups[0]])
        for group in groups:
            matrices = density_matrices(means[group], self._basis.order, scratch[0])
            if ideal is not None:
                fidelities.append(_expectations(matrices, ideal[self._basis.order]))
            self._basis.rotate(matrices, self._slices, [own[group] for own in columns], scratch)
        if fidelities:
            self._fidelities.append(np.concatenate(fidelities))
        return columns

    def _multiplicity_states(self, columns: list[np.ndarray]) -> Iterator[np.ndarray]:
        for own, (rows, d, r) in zip(columns, self._sectors, strict=True):
            block = own[:, rows].reshape(-1, d, r, d, r)
            yield block[:, :, 0, :, 0] if r == 1 else np.einsum("birjr->bij", block)

    def _mark_undetermined(self, missing: np.ndarray) -> None:
        """A statistic is undetermined if it is not 0 for a random sum of the (4ⁿ,) `missing` Paulis."""
        unmeasured = missing * stream(0, "unmeasured").uniform(1, 2, (1, len(missing)))
        columns = self._by_sector(unmeasured * 2**self.symmetry.num_qubits)
        sizes = np.abs(np.concatenate(columns, axis=2)[0])
        either, states = sizes + sizes.T, list(self._multiplicity_states(columns))
        touched = {
            "populations": [np.trace(state[0]) for state in states],
            "purities": [np.abs(state).max() for state in states if state.shape[1] > 1],
            "blocks": [either[rows, rows.stop :].max(initial=0) for rows in self._slices],
        }
        self.undetermined |= {name for name, sizes in touched.items() if np.any(np.abs(sizes) > _UNTOUCHED)}

    def populations(self) -> np.ndarray:
        """(batches, steps, sectors)."""
        return np.stack(self._populations, axis=1)

    def fidelity(self) -> Sampled | None:
        """(steps,): ⟨ψ|ρ|ψ⟩, if every step had its ideal state and all its Paulis measured."""
        complete = len(self._fidelities) == len(self._populations)
        return self.resampler.mean(np.stack(self._fidelities, axis=1)) if complete else None

    def blocks(self) -> Sampled | None:
        """(steps, sectors, sectors)."""
        if "blocks" in self.undetermined:
            return None
        position = np.zeros((len(self._sectors),) * 2, int)
        position[self._pairs] = position.T[self._pairs] = np.arange(len(self._pairs[0]))
        return stack(self._blocks)[:, position]

    def purities(self, mean_populations: Sampled) -> Sampled | None:
        """(sectors,): ‖traceless part of p̄σ‖_F² + p̄²/d. Counting gives p̄ better than tomography does."""
        if "purities" in self.undetermined:
            return None
        grams = []
        for total in self._state_sums:
            state = total / len(self._populations)
            diagonal = np.einsum("bii->bi", state)
            diagonal -= diagonal.mean(axis=1, keepdims=True)
            grams.append(_gram(state))
        traceless, squares = (
            self.resampler.product(np.array(grams)),
            mean_populations.squared(self.resampler.widening),
        )
        sizes = np.array(self.symmetry.multiplicities)
        return Sampled(
            traceless.value + squares.value / sizes, traceless.resamples + squares.resamples / sizes
        )

    def coherence_p_value(self) -> float | None:
        return None if "blocks" in self.undetermined else self.resampler.chance_of_zero(self._coherence)


def _expectations(matrices: np.ndarray, state: np.ndarray) -> np.ndarray:
    """(batches,): ⟨ψ|ρ|ψ⟩ = aᵀX(a − b) + bᵀX(a + b), for X = Re ρ + Im ρ and ψ = a + ib."""
    real, imag = np.array([state.real, state.imag], matrices.dtype)
    return matrices @ (real - imag) @ real + matrices @ (real + imag) @ imag


def _gram(matrices: np.ndarray) -> np.ndarray:
    """(batches, batches): Tr AᵀB for each pair."""
    flat = matrices.reshape(len(matrices), -1)
    return (flat @ flat.T).astype(float)
