"""The few numbers about a trajectory that the index depends on."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from qiskit_symorg.core.estimate import Z_95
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
        noise = self.noise
        return np.einsum("r...,r...->...", noise, noise) / len(noise)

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
class Erasure:
    """What is known of populations whose fine detail readout has erased, whatever that detail is.

    Attributes:
        unbiased: (steps, sectors): the populations with no bias, and with a great deal of noise.
        floors: (steps, sectors): unbiased estimates of numbers that are at most the populations.
        ceilings: The same of numbers that are at least as large.
        least_entropy: Resamples of a statistic whose mean is at most −Σ p̄ ln p̄.
        most_entropy: The same of one whose mean is at least that.
        blur: A stochastic map of (…, sectors) populations, about as strong as the readout's own.
    """

    unbiased: Sampled
    floors: Sampled
    ceilings: Sampled
    least_entropy: np.ndarray
    most_entropy: np.ndarray
    blur: Callable[[np.ndarray], np.ndarray]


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
        erasure: Where readout has erased detail, so that the populations are only a best guess.
        blind: Whether a qubit could not be read at all, so that the shots bound none of the terms.
        fidelity: (steps,): ⟨ψ|ρ|ψ⟩ with the ideal state, where tomography gives it.
        checks: The chance of such shots without "correlated readout", "readout drift", "drift" or
            "unequal copies", for those that could be tested.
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
    erasure: Erasure | None = None
    blind: bool = False
    fidelity: Sampled | None = None
    checks: Mapping[str, float] = field(default_factory=dict)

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
        return self.erasure is not None

    @property
    def unbiased(self) -> Sampled:
        """(steps, sectors): the populations with no bias, however noisy."""
        return self.erasure.unbiased if self.erasure else self.populations

    @property
    def floors(self) -> Sampled:
        """(steps, sectors): where the lower ends of the populations' intervals come from."""
        return self.erasure.floors if self.erasure else self.populations

    @property
    def ceilings(self) -> Sampled:
        """(steps, sectors): where their upper ends come from."""
        return self.erasure.ceilings if self.erasure else self.populations

    def population_limits(self) -> tuple[np.ndarray, np.ndarray]:
        """(steps, sectors): the ends of the 95% interval of each population."""
        # The second term keeps a count of 0 from claiming certainty, as in Wilson's interval.
        down, up = (
            Z_95 * np.hypot(own.stderr, Z_95 * self.resolution) for own in (self.floors, self.ceilings)
        )
        return (self.floors.value - down).clip(0, 1), (self.ceilings.value.clip(0) + up).clip(0, 1)

    def through_readout(self, ideal: np.ndarray) -> tuple[SectorStatistics, SectorStatistics]:
        """The measured and the `ideal` (steps, sectors) populations, both under the same known blur.

        On a perfect device the first is unbiased for the second, and no noisier than the raw counts, so
        comparing them needs no guess at what readout has erased. Where nothing is erased, there is no blur.
        """
        measured = replace(self, blocks=None, purities=None, erasure=None, blind=False)
        if self.erasure:
            measured = replace(measured, populations=self.unbiased.map(self.erasure.blur))
            ideal = self.erasure.blur(ideal).clip(0)
        return measured, SectorStatistics.exact(self.symmetry, ideal)
