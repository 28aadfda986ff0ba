"""Stacks of tensors with named legs, and their contraction."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

Leg = tuple[int, int]
"""A wire, and a place along it."""

# NumPy transposes short axes slowly. From this many tensors on, a table of the entries' places pays.
_FEWEST_LOOKED_UP = 4
_ALL = slice(None)


class Tensor(NamedTuple):
    """(stack, one axis for each of `legs`)."""

    array: np.ndarray
    legs: list[Leg]

    def matrices(self, rows: list[Leg], columns: list[Leg]) -> np.ndarray:
        """(stack, entries of `rows`, entries of `columns`). The first leg of each is its highest digit."""
        (count, *shape), order = self.array.shape, [self.legs.index(leg) for leg in rows + columns]
        height = math.prod([shape[axis] for axis in order[: len(rows)]])
        if count < _FEWEST_LOOKED_UP or order == sorted(order):
            return self.array.transpose(0, *(1 + axis for axis in order)).reshape(count, height, -1)
        index = np.arange(math.prod(shape)).reshape(shape).transpose(order).reshape(height, -1)
        return self.array.reshape(count, -1).take(index, axis=1, mode="wrap")

    def contract(
        self, other: Tensor, own: np.ndarray | slice = _ALL, others: np.ndarray | slice = _ALL
    ) -> Tensor:
        """Sum over the shared legs, for the tensors at `own` with those at `others` in their stacks."""
        shared = [leg for leg in other.legs if leg in self.legs]
        left, right = ([leg for leg in each.legs if leg not in shared] for each in (self, other))
        sizes = dict(zip(self.legs + other.legs, self.array.shape[1:] + other.array.shape[1:], strict=True))
        product = self.matrices(left, shared)[own] @ other.matrices(shared, right)[others]
        return Tensor(product.reshape(-1, *map(sizes.__getitem__, left + right)), left + right)
