"""Simulate tiles one at a time. They share no gate, so the work grows with their number and no faster."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np
from qiskit.providers import BackendV2

from qiskit_symorg.backends.load import aer_noise
from qiskit_symorg.compiling.compiled import CompiledPlan
from qiskit_symorg.core.plan import Plan, Shots, pack_bits, unpack_bits
from qiskit_symorg.core.tiling import one_tile


def apart(plan: Plan, compiled: CompiledPlan, backend: BackendV2) -> Iterator[tuple[Plan, CompiledPlan]]:
    """Each tile's own plan and circuits. A backend that is not known to run on Aer gets them whole."""
    if not compiled.tiles or aer_noise(backend) is None:
        yield plan, compiled
        return
    for number, tile in enumerate(compiled.tiles):
        yield Plan(tuple(one_tile(task, number, len(compiled.tiles)) for task in plan.tasks)), tile


def together(results: Sequence[dict[str, Shots]]) -> dict[str, Shots]:
    """The shots of the whole plan, from those of each part that `apart` gave."""

    def joined(tiles: list[Shots]) -> Shots:
        bits = np.hstack([unpack_bits(tile.packed, tile.num_bits) for tile in tiles])
        return Shots(tiles[0].counts, pack_bits(bits), bits.shape[1])

    first, *others = results
    return {name: joined([own[name] for own in results]) for name in first} if others else first
