"""Exact derivatives from shifted angles, by the rule that fits each gate's spectrum."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations_with_replacement, product

import numpy as np
from scipy.sparse import coo_array, csr_array

Rule = tuple[np.ndarray, np.ndarray]
"""Shifts s and coefficients c, such that f′(a) = Σ c f(a + s)."""


def shift_rule(eigenvalues: np.ndarray) -> Rule:
    """f′(a) = Σ_μ c_μ [f(a + s_μ) − f(a − s_μ)] for a gate exp(−iah), with μ = 0, …, R − 1.

    h has R + 1 distinct `eigenvalues`, rising in steps of g. Then s_μ = (μ + ½)π/(Rg) and
    c_μ = (−1)^μ g / (4R sin²(g s_μ/2)), the general parameter-shift rule (Wierichs et al., Quantum 6, 677).
    No exact rule has a smaller Σ|c|, by Bernstein's inequality.
    """
    count = np.count_nonzero(np.diff(eigenvalues) > 1e-9)
    gap = round(float(eigenvalues[-1] - eigenvalues[0]) / count, 12)
    turns = np.pi * (np.arange(count) + 0.5) / count
    coefficients = gap * (-1.0) ** np.arange(count) / (4 * count * np.sin(turns / 2) ** 2)
    return np.r_[turns, -turns] / gap, np.r_[coefficients, -coefficients]


@dataclass(frozen=True, eq=False)
class Stencil:
    """Where to evaluate a function of the angles, and how to combine the results into derivatives.

    Attributes:
        offsets: (points, angles), to add to the angles. The first row is zero.
        matrices: For each order k from 0, (angles**k, points).
    """

    offsets: csr_array
    matrices: tuple[csr_array, ...]

    @classmethod
    def of(cls, rules: Sequence[Rule], order: int) -> Stencil:
        """Apply the rules up to `order` times over. Points that coincide are evaluated once."""
        count = len(rules)
        points: dict[tuple[tuple[int, float], ...], int] = {}
        terms: list[list[tuple[int, int, float]]] = [[] for _ in range(order + 1)]
        for degree, found in enumerate(terms):
            for angles in combinations_with_replacement(range(count), degree):
                rows = {sum(a * count**k for k, a in enumerate(way)) for way in (angles, angles[::-1])}
                for choice in product(*(zip(*rules[angle], strict=True) for angle in angles)):
                    moved: dict[int, float] = defaultdict(float)
                    coefficient = 1.0
                    for angle, (shift, factor) in zip(angles, choice, strict=True):
                        moved[angle] += shift
                        coefficient *= factor
                    key = tuple((angle, round(shift, 13)) for angle, shift in moved.items() if shift)
                    point = points.setdefault(key, len(points))
                    found.extend((row, point, coefficient) for row in rows)
        offsets = [(point, angle, shift) for key, point in points.items() for angle, shift in key]
        matrices = (_sparse(found, (count**degree, len(points))) for degree, found in enumerate(terms))
        return cls(_sparse(offsets, (len(points), count)), tuple(matrices))

    def __len__(self) -> int:
        return int(self.offsets.shape[0])

    def shifted(self, angles: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """(points, rows, angles): the rows of `angles`, with each point's offsets added in those columns."""
        moved = angles[None].repeat(len(self), axis=0)
        moved[..., columns] += self.offsets.toarray()[:, None]
        return moved

    def derivatives(self, values: np.ndarray) -> list[np.ndarray]:
        """From values (points, …): the value (…), the gradient (…, angles), the Hessian, and so on."""
        flat, count = values.reshape(len(self), -1), self.offsets.shape[1]
        return [
            (matrix @ flat).T.reshape(values.shape[1:] + (count,) * degree)
            for degree, matrix in enumerate(self.matrices)
        ]


def _sparse(entries: list[tuple[int, int, float]], shape: tuple[int, int]) -> csr_array:
    rows, columns, values = np.array(entries).reshape(-1, 3).T
    return coo_array((values, (rows.astype(int), columns.astype(int))), shape=shape).tocsr()
