"""A number with its uncertainty."""

from __future__ import annotations

import numbers
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np

from qiskit_symorg.core.result import Block, Result, Row
from qiskit_symorg.core.text import Numbers, cell_text, printable

Z_95 = 1.959963984540054
"""Standard errors in half of a two-sided 95% normal interval."""
_SHOWN = 20
"""Entries of an array that a notebook shows, which is about a screen."""


@dataclass(frozen=True, eq=False)
class Estimate(Result, np.lib.mixins.NDArrayOperatorsMixin):
    """A value, its standard error and its 95% interval: four floats, or four arrays of one shape.

    The interval also allows for bias that the data cannot rule out, so it can be lopsided and wider
    than two standard errors. In arrays, NaN marks an entry that was not determined.

    Wherever a number or an array is wanted, it stands for its value. Arithmetic gives plain numbers, since
    the interval of a result depends on correlations that an estimate does not hold.

    >>> leakage = Estimate.normal(0.25, stderr=0.01)
    >>> leakage
    0.2500 [0.2304, 0.2696]
    >>> leakage.covers(0.26), leakage.covers(0.3)
    (True, False)
    >>> f"{leakage:.1%}", float(1 - leakage)
    ('25.0%', 0.75)
    """

    value: Any
    stderr: Any
    low: Any
    high: Any

    def __post_init__(self) -> None:
        fields = vars(self)
        for name, array in zip(fields, np.broadcast_arrays(*fields.values()), strict=True):
            object.__setattr__(self, name, array.astype(float) if array.ndim else float(array))

    @classmethod
    def exact(cls, value: Any) -> Estimate:
        """A value with no uncertainty."""
        return cls(value, 0.0, value, value)

    @classmethod
    def normal(cls, value: Any, stderr: Any, quantile: float = Z_95) -> Estimate:
        """A value whose interval reaches `quantile` standard errors to each side."""
        return cls(value, stderr, value - quantile * stderr, value + quantile * stderr)

    @classmethod
    def stack(cls, estimates: Iterable[Estimate | None]) -> Estimate:
        """Scalar estimates as one array, with NaN for `None`."""
        return cls(*np.transpose([list(vars(own).values()) if own else [np.nan] * 4 for own in estimates]))

    def clip(self, low: Any, high: Any) -> Estimate:
        """Keep the value and its interval within the range that the quantity can take."""
        value, bottom, top = (np.clip(part, low, high) for part in (self.value, self.low, self.high))
        return Estimate(value, self.stderr, bottom, top)

    def covers(self, truth: Any) -> Any:
        """Say whether the interval holds `truth`, up to rounding."""
        return (self.low - 1e-9 <= truth) & (truth <= self.high + 1e-9)

    def __getitem__(self, key: Any) -> Estimate:
        return Estimate(*(part[key] for part in vars(self).values()))

    def __len__(self) -> int:
        return len(self.value)

    def __bool__(self) -> bool:
        """True even at 0, so that `if index.psi:` asks whether it was determined."""
        return True

    def __float__(self) -> float:
        return float(self.value)

    def __round__(self, digits: int | None = None) -> Any:
        return round(self.value, digits)

    def __format__(self, spec: str) -> str:
        return format(self.value, spec) if spec else repr(self)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self.value, dtype=dtype, copy=copy)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        # An estimate is frozen, so `total += other` makes a new number, as it does for a float.
        if any(isinstance(own, Estimate) for own in options.get("out", ())):
            del options["out"]
        values = (own.value if isinstance(own, Estimate) else own for own in inputs)
        return getattr(ufunc, method)(*values, **options)

    def __eq__(self, other: object) -> Any:
        """Its value equals a number. Two estimates are equal only if they are the same one."""
        return self.value == other if isinstance(other, numbers.Number | np.ndarray) else NotImplemented

    def __ne__(self, other: object) -> Any:
        return self.value != other if isinstance(other, numbers.Number | np.ndarray) else NotImplemented

    def __hash__(self) -> int:
        return id(self) if np.ndim(self.value) else hash(self.value)

    def to_dict(self) -> dict[str, Any]:
        """The four fields, ready for JSON, with `None` for what is not finite."""
        return {
            name: np.where(np.isfinite(part), part, np.array(None)).tolist()
            for name, part in vars(self).items()
        }

    def _frame_rows(self) -> Iterator[Row]:
        for at in np.ndindex(np.shape(self.value)):
            axes = {f"axis_{axis}": place for axis, place in enumerate(at)}
            yield axes | {"quantity": "estimate", "value": self[at] if at else self}

    def _blocks(self) -> Iterator[Block]:
        if not np.ndim(self.value):
            yield cell_text(self)
            return
        rows = [(at, self[at]) for at in islice(np.ndindex(self.value.shape), _SHOWN)]
        yield Numbers(("Entry", "Value [95% interval]"), rows)
        yield f"… of an array of shape {self.value.shape}" * (self.value.size > _SHOWN)

    def __repr__(self) -> str:
        if np.ndim(self.value):
            parts = (
                f"{name}={np.array2string(part, precision=4, prefix=' ' * (10 + len(name)))}"
                for name, part in vars(self).items()
            )
            return "Estimate(" + ",\n         ".join(parts) + ")"
        return printable(cell_text(self))
