"""The errors that users see, and the argument checks that raise them."""

import difflib
import numbers
import os
import reprlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from qiskit_symorg.core.memory import memory_limit


class InputError(ValueError):
    """Bad input. The message names the argument, what was found and what to do."""


class RunError(RuntimeError):
    """A failure outside the user's input, such as a refused job or a full disk."""


def suggest(word: str, choices: Iterable[str]) -> str:
    """Return a sentence that offers the closest choice, or lists them all."""
    by_folded = {choice.casefold(): choice for choice in choices}
    close = difflib.get_close_matches(word.casefold(), by_folded, n=1)
    if close:
        return f"Did you mean {by_folded[close[0]]!r}?"
    return "Choose from " + ", ".join(by_folded.values()) + "."


def whole_number(name: str, value: Any, minimum: int = 1, maximum: int | None = None) -> int:
    """Return `value` as an int, if it is a whole number within the limits."""
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or int(value) < minimum:
        is_whole_float = isinstance(value, float) and value.is_integer() and minimum <= value < 1e15
        advice = f" Write the float as {int(value)}." if is_whole_float else ""
        raise InputError(f"{name} must be a whole number of at least {minimum}, but is {value!r}.{advice}")
    if maximum is not None and int(value) > maximum:
        raise InputError(f"{name} is {int(value):,}, above the limit of {maximum:,}.")
    return int(value)


def checked_path(name: str, value: Any) -> Path:
    """Return `value` as a path with any ~ expanded, if it is text or a path."""
    if not isinstance(value, str | os.PathLike):
        raise InputError(f"{name} is {value!r:.80}. Give a path, as a string or a pathlib.Path.")
    # Path.expanduser would fail on a name such as ~notes, which is no user's home.
    return Path(os.path.expanduser(value))  # noqa: PTH111


def finite_array(name: str, values: Any, dtype: type = float) -> np.ndarray:
    """Return a copy of `values` as an array, if it is rectangular and every entry is finite."""
    # The usual case is taken first, since these checks are a third of a small model's gradient.
    plain = type(values) is np.ndarray and values.dtype.type is np.float64 and dtype is float
    if plain and np.count_nonzero(np.isfinite(values)) == values.size:
        return values.astype(float)
    if np.ma.is_masked(values):
        raise InputError(f"{name} has masked entries. Fill them in, or leave them out.")
    try:
        real = dtype is float and isinstance(values, np.ndarray) and values.dtype.kind in "fiub"
        array = np.array(values, dtype=float if real else complex)
    except (TypeError, ValueError, OverflowError):
        found = reprlib.repr(values)
        raise InputError(f"{name} must be a rectangular array of numbers, but is {found}.") from None
    if not np.isfinite(array).all():
        position = tuple(int(i) for i in np.argwhere(~np.isfinite(array))[0])
        raise InputError(f"{name} holds NaN or infinity at position {position}. Give finite numbers.")
    if real or dtype is complex:
        return array
    if array.imag.any():
        raise InputError(f"{name} holds complex numbers. Give real ones.")
    return array.real.astype(dtype)


def fits_in_memory(size: float) -> bool:
    """Say whether `size` bytes leave half of the memory for libraries and for temporary copies."""
    return bool(size <= memory_limit() / 2)


def require_memory(size: float, what: str, advice: str) -> None:
    """Refuse work of `size` bytes that would not fit, before any of it is allocated."""
    if not fits_in_memory(size):
        raise InputError(
            f"{what} needs about {size / 10**9:.3g} GB, more than half of the "
            f"{memory_limit() / 10**9:.3g} GB of memory that this process may use. {advice}"
        )
