"""Sharing a plan among tiles and gathering it again loses no shot, and moves none."""

import numpy as np
import pytest
from qiskit import QuantumCircuit

from qiskit_symorg.core.plan import PAULI_AXES, Plan, Shots, Task, pack_bits, unpack_bits
from qiskit_symorg.core.tiling import gathered, on_tiles, quickest_count, tiled_executions
from qiskit_symorg.estimation.readout import calibration_task
from qiskit_symorg.jobs.store.records import plan_from_record, plan_record


def task_of(rng, interleave, width=3, rows=2, settings=None, shots=None):
    circuit = QuantumCircuit(width)
    circuit.h(0)
    settings, shots = settings or int(rng.integers(8, 40)), shots or int(rng.integers(1, 30))
    bases = rng.integers(3, size=(rows, settings, width), dtype=np.uint8)
    return Task(
        "main", circuit, np.zeros((rows, 0)), shots, axes=PAULI_AXES, bases=bases, interleave=interleave
    )


@pytest.mark.parametrize("interleave", ["shots", "settings", "rows"])
@pytest.mark.parametrize("seed", range(8))
def test_each_shot_returns_to_its_own_cell_and_tile(interleave, seed):
    rng = np.random.default_rng(seed)
    task, tiles = task_of(rng, interleave, width=int(rng.integers(1, 11))), int(rng.integers(2, 8))
    plan = plan_from_record(plan_record(on_tiles(Plan((task,)), tiles)))
    (wide,) = plan.tasks
    assert (plan.tiles, wide.executions) == (tiles, tiled_executions(plan.untiled, tiles).sum())

    # A device that reads 1 wherever it was asked for Z.
    bits = (wide.bases == 2).repeat(wide.shots, axis=1).reshape(wide.executions, -1)
    read = Shots(np.full((wide.rows, wide.settings), wide.shots), pack_bits(bits), plan.num_bits)
    shots = gathered(task, read, tiles)
    assert shots.counts.min() >= task.shots
    asked = (task.bases == 2).reshape(shots.counts.size, -1).repeat(shots.counts.ravel(), axis=0)
    assert np.array_equal(unpack_bits(shots.packed, shots.num_bits), asked)

    # One that reads 1 on the last tile alone.
    marks = np.zeros_like(bits)
    marks[:, -shots.num_bits :] = 1
    *others, last = gathered(task, Shots(read.counts, pack_bits(marks), plan.num_bits), tiles).by_tile()
    assert unpack_bits(last.packed, last.num_bits).all()
    assert not any(tile.packed.any() for tile in others)
    assert np.ptp([len(tile.packed) for tile in (*others, last)]) <= task.rows * task.shots


def test_auto_leaves_each_tile_its_least_shots_and_calibration():
    rng = np.random.default_rng(0)
    fixed = Plan((task_of(rng, "shots", rows=20, settings=81, shots=40), calibration_task(3, 1000)))
    assert [quickest_count(fixed, room) for room in (1, 7, 30)] == [1, 5, 10]
    assert [task.shots for task in on_tiles(fixed, 10).tasks] == [4, 256]
    assert quickest_count(Plan((task_of(rng, "settings", settings=40),)), 30) == 5
