"""Independent random streams from one seed."""

import secrets
import zlib

import numpy as np

from qiskit_symorg.core.errors import whole_number


def draw_seed(seed: int | None) -> int:
    """Return the user's seed, checked, or a fresh one."""
    return secrets.randbits(32) if seed is None else whole_number("seed", seed, minimum=0)


def stream(seed: int, *path: str | int) -> np.random.Generator:
    """The generator for one named use of `seed`. It does not depend on what else was drawn."""
    key = tuple(zlib.crc32(part.encode()) if isinstance(part, str) else int(part) for part in path)
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=key))


def child_seed(seed: int, *path: str | int) -> int:
    """A seed for a library that takes integers. It is hashed, since Aer's streams overlap for near seeds."""
    return int(stream(seed, *path).integers(2**31))
