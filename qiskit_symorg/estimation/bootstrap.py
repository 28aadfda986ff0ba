"""The bootstrap over independent batches of shots.

Batch b holds the b-th stretch of the shots of every step and of the readout calibration. Devices run a plan
in passes and return shots in order of time, so the batches are blocks of time, each of which repeats the
whole experiment. A resample reweights whole batches, and drift between them widens the intervals.

With tiles, the batches go by tile and then by time, and every tile has equally many.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import pairwise

import numpy as np
from scipy.special import stdtrit

from qiskit_symorg.core.estimate import Z_95
from qiskit_symorg.core.readings import Readings
from qiskit_symorg.core.seeds import stream
from qiskit_symorg.index.statistics import Sampled

FEWEST_BATCHES = 4
"""An unbiased variance for a U-statistic of pairs needs two pairs."""
RESAMPLES = 400
"""The end of a 95% interval is then off by about 7% of its half-width."""
PERMUTATIONS = 1999
"""With the data itself that makes 2,000, so p-values come in steps of 0.0005."""
_NEARLY_EVEN = 16
"""With this many random bases in a batch, one more or less adds under a thousandth to the variance."""
_ENTRIES_AT_ONCE = 2**19
"""A few arrays of this size stay in the processor's last cache, and dwarf the cost of a call to NumPy."""


def capacity(readings: Readings) -> int:
    """The most batches that can be made: random bases go to one batch each, and fixed ones to all."""
    if not len(readings.counts):
        return 0
    return int(np.count_nonzero(readings.counts) if readings.random else readings.counts.min())


def fewest_batches(tiles: int) -> int:
    """Each tile needs two, since its batches are compared with its own alone."""
    return max(FEWEST_BATCHES, 2 * tiles)


def batch_count(steps: Sequence[Readings], wanted: int, limit: int | None = None, tiles: int = 1) -> int:
    """A number near `wanted`, which splits the scarcest readings evenly if it can."""
    most = min(map(capacity, steps))
    if tiles > 1:
        # A tile's own mean takes up one of its batches.
        most, each = most // tiles, max(wanted // tiles + 1, 2)
        counts = range(2, max(min(most, (limit or most * tiles) // tiles, 2 * each), 2) + 1)
        return tiles * min(
            counts, key=lambda count: (most % count > 0 and most < 3 * count, abs(count - each))
        )
    top = min(most, limit or most, wanted * 3 // 2)
    if most >= _NEARLY_EVEN * wanted and all(step.random for step in steps):
        return min(top, wanted)
    even = [count for count in range(max(wanted // 2, FEWEST_BATCHES), top + 1) if most % count == 0]
    if even:
        return min(even, key=lambda count: abs(np.log(count / wanted)))
    # Batches of one shot beside batches of two would waste shots.
    return min(top, wanted) if most <= wanted else min(top, wanted, max(most // 3, wanted // 2))


def stretches(count: int, batches: int) -> np.ndarray:
    """The batch of each of `count` things that come in order of time."""
    return np.arange(count) * batches // count


def split(values: np.ndarray, batches: int) -> list[np.ndarray]:
    """The `stretches` of values in order of time."""
    edges = np.r_[0, np.bincount(stretches(len(values), batches)).cumsum()].tolist()
    return [values[start:stop] for start, stop in pairwise(edges)]


def batch_groups(batches: int, entries: int) -> list[slice]:
    """The batches a few at a time, where each holds `entries` numbers."""
    size = max(_ENTRIES_AT_ONCE // entries, 1)
    return [slice(start, min(start + size, batches)) for start in range(0, batches, size)]


def batch_means(values: np.ndarray, batches: int) -> np.ndarray:
    """(batches, columns) from (shots, columns) values in order of time."""
    sizes = np.bincount(stretches(len(values), batches))
    return np.add.reduceat(values, sizes.cumsum() - sizes, dtype=float) / sizes[:, None]


def assign(
    readings: Readings, batches: int, shares: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """The batch of each shot, and a weight with which each batch's shots add up to 1.

    Fixed settings count by `shares`, or else by their shots, equally in every batch.
    """
    counts = readings.counts
    setting = np.repeat(np.arange(len(counts)), counts)
    if readings.random:
        rank = np.cumsum(counts > 0) - 1
        batch = (rank * batches // (rank[-1] + 1))[setting]
        return batch, 1 / np.bincount(batch)[batch]
    batch = (np.arange(len(setting)) - (np.cumsum(counts) - counts)[setting]) * batches // counts[setting]
    shares = counts if shares is None else shares
    cell = setting * batches + batch
    return batch, (shares / shares.sum())[setting] / np.bincount(cell)[cell]


class Resampler:
    """θ* = θ̂ + Σ_b g_b (θ_b − θ̂) / √(B(B − 1)), with Gaussian g_b: the multiplier bootstrap over B batches.

    See Chernozhukov, Chetverikov and Kato, Ann. Stat. 41, 2786 (2013). The g_b are scaled by `widening`,
    so that the 95% quantiles are those of Student's t. `use` names their random stream.

    Tiles are strata (Cochran, Sampling Techniques, chapter 5): the mean is over these very tiles, so a batch
    is compared with those of its own tile alone. If the tiles are `alike`, the b-th batches of all hold the
    same random draw, such as a round of probes, and count as one.
    """

    def __init__(
        self,
        batches: int,
        use: str = "state",
        resamples: int = RESAMPLES,
        tiles: int = 1,
        alike: bool = False,
    ) -> None:
        self.batches, self._tiles, each = batches, tiles, batches // tiles
        batches, freedom = (each, each - 1) if alike else (batches, batches - tiles)
        # Orthogonal, mirrored multipliers reproduce the batches' mean and covariance exactly.
        half, self._signs = _draws(use, max(resamples // 2, batches), batches, self.batches)
        self.widening = stdtrit(freedom, 0.975) / Z_95
        scale = self.widening * np.sqrt(len(half) / (batches * freedom))
        self._multipliers = np.stack([half, -half], axis=1).reshape(-1, batches) * scale
        if alike:
            self._multipliers = np.tile(self._multipliers / tiles, tiles)
        elif tiles > 1:
            by_tile = self._multipliers.reshape(-1, tiles, each)
            by_tile -= by_tile.mean(axis=-1, keepdims=True)

    def mean(self, values: np.ndarray) -> Sampled:
        """The mean of (batches, …) values."""
        mean = values.mean(axis=0)
        resamples = np.tensordot(self._multipliers, values - mean, axes=1)
        resamples += mean
        return Sampled(mean, resamples)

    def product(self, gram: np.ndarray) -> Sampled:
        """Σ_{a≠b} ⟨x_a, x_b⟩ / B(B − 1): the U-statistic for ‖E x‖² (Hoeffding, 1948).

        `gram` is (terms, batches, batches), the inner products. The resamples have the jackknife's variance.
        """
        count = self.batches
        apart = 1 - np.eye(count)
        rows = (gram * apart).sum(axis=-1) / (count - 1)
        value = rows.mean(axis=-1)
        effects = (rows - value[:, None]) * (count - 1) / (count - 2)
        residual = (gram - value[:, None, None] - effects[:, :, None] - effects[:, None, :]) * apart
        # The jackknife counts the noise-times-noise part twice, and near 0 that part is all there is.
        quadratic = 2 * np.einsum("tab,tab->t", residual, residual) / (count**2 * (count - 1) * (count - 3))
        jackknife = 4 * np.sum(effects**2, axis=-1) / (count * (count - 1))
        if self._tiles > 1:
            # Unequal tiles would bias that value. In general it is ‖x̄‖² less the estimated variance of x̄.
            centred = self._multipliers - self._multipliers.mean(axis=1, keepdims=True)
            form = centred.T @ centred / (len(centred) * self.widening**2)
            value = np.sum(gram * (1 / count**2 - form), axis=(1, 2))
            jackknife = 4 * np.sum(effects @ form * effects, axis=-1)
        variance = np.maximum(jackknife - quadratic * count / (count - 2), quadratic)
        scale = 2 * np.sqrt(variance / np.maximum(jackknife, 1e-300))
        return Sampled(value, value + self._multipliers @ (effects * scale[:, None]).T)

    def chance_of_zero(self, gram: np.ndarray) -> float:
        """P(Σ s_a s_b gram_ab ≥ Σ gram_ab) over random signs s: the sign-flip test of a mean of zero."""
        flipped = np.einsum("pb,pb->p", self._signs @ gram, self._signs)
        as_large = np.count_nonzero(flipped >= gram.sum() - 1e-9 * np.abs(gram).sum())
        return (1 + as_large) / (1 + PERMUTATIONS)


@lru_cache(maxsize=16)
def _draws(use: str, rows: int, columns: int, batches: int) -> tuple[np.ndarray, np.ndarray]:
    """A random (rows, columns) matrix with orthonormal columns, and (`PERMUTATIONS`, batches) signs."""
    rng = stream(0, "resamples", use)
    orthonormal = np.linalg.qr(rng.standard_normal((rows, columns)))[0]
    return orthonormal, rng.choice([-1.0, 1.0], size=(PERMUTATIONS, batches))


def stack(steps: Iterable[Sampled]) -> Sampled:
    """Join the statistics of single steps along a new first axis."""
    values, resamples = zip(*((step.value, step.resamples) for step in steps), strict=True)
    return Sampled(np.stack(values), np.stack(resamples, axis=1))
