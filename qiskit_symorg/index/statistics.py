"""The few numbers about a trajectory that the index depends on."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from qiskit_symorg.symmetries.base import Symmetry


@dataclass(frozen=True, eq=False)
class Sampled:
    """An estimate θ̂ with its bootstrap resamples θ*, so that θ* − θ̂ is distributed as θ̂ − θ.

    Attributes:
        value: An array.
        resamples: (resamples, *value.shape). An exact quantity has one, equal to the value.
    """

    value: np.ndarray
    resamples: np.ndarray

    @classmethod
    def exact(cls, value: np.ndarray) -> Sampled:
        value = np.asarray(value, dtype=float)
        return cls(value, value[None])

    @property
    def noise(self) -> np.ndarray:
        return self.resamples - self.value

    @cached_property
    def variance(self) -> np.ndarray:
        return np.mean(self.noise**2, axis=0)

    @property
    def stderr(self) -> np.ndarray:
        return np.sqrt(self.variance)

    def __getitem__(self, key: tuple) -> Sampled:
        """Index the axes of the value."""
        return self.map(lambda values: values[(slice(None),) * (values.ndim - self.value.ndim) + key])

    def map(self, function: Callable[[np.ndarray], np.ndarray]) -> Sampled:
        """Apply a linear function of the last axes."""
        return Sampled(function(self.value), function(self.resamples))

    def squared(self, widening: float) -> Sampled:
        """θ̂² − Var θ̂, which is unbiased for θ². A resample holds the variance twice, so it loses both."""
        excess = self.variance / widening**2
        return Sampled(self.value**2 - excess, self.resamples**2 - excess - self.variance)

    def mean(self) -> Sampled:
        """The mean over the first axis, which counts steps."""
        return Sampled(self.value.mean(axis=0), self.resamples.mean(axis=1))


@dataclass(frozen=True, eq=False)
class SectorStatistics:
    """What exact states and every protocol produce, and `score` turns into an `Index`.

    Estimates are unbiased unless `biased` says otherwise, so they can fall outside the physical range.
    Resample r of each field comes from the same reweighting of the shots.

    Attributes:
        symmetry: The group whose sectors these are.
        populations: (steps, sectors): Tr P_λρ.
        blocks: (steps, sectors, sectors): ‖P_λρP_μ‖_F², or `None` if undetermined.
        purities: (sectors,): p̄_λ² Tr σ_λ², or `None` if undetermined.
        resolution: The population that one shot of one step stands for; 0 for exact states.
        coherence_p_value: The chance of such data if no two sectors were coherent.
        notes: What a reader of the numbers must know.
        widening: How much wider the resamples scatter than the estimates, to allow for few batches.
        frequencies: Whether the populations are plain shares of the shots, which noise cannot make up.
        pure: Whether the states are exact and pure. Their blocks are then p_λ p_μ, and are not stored.
        noise_resamples: For biased populations, whose own resamples allow for the bias too: resamples
            with the shot noise alone.
        upper_bounds: For biased populations: unbiased estimates of numbers that are at least as large.
        least_high: (steps, sectors): what the interval of each population must reach, or 0.
    """

    symmetry: Symmetry
    populations: Sampled
    blocks: Sampled | None = None
    purities: Sampled | None = None
    resolution: float = 0.0
    coherence_p_value: float | None = None
    notes: tuple[str, ...] = ()
    widening: float = 1.0
    frequencies: bool = False
    pure: bool = False
    noise_resamples: np.ndarray | None = None
    upper_bounds: Sampled | None = None
    least_high: np.ndarray | float = 0.0

    @classmethod
    def exact(
        cls,
        symmetry: Symmetry,
        populations: np.ndarray,
        blocks: np.ndarray | None = None,
        purities: np.ndarray | None = None,
    ) -> SectorStatistics:
        """Statistics with no shot noise."""
        optional = (None if part is None else Sampled.exact(part) for part in (blocks, purities))
        return cls(symmetry, Sampled.exact(populations), next(optional), next(optional))

    @property
    def biased(self) -> bool:
        """Whether readout mitigation has traded some of the populations' noise for bias."""
        return self.noise_resamples is not None

    @property
    def noise_only(self) -> Sampled:
        """The populations, with resamples that make no allowance for bias."""
        own = self.noise_resamples
        return self.populations if own is None else Sampled(self.populations.value, own)
