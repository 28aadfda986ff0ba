"""Where tiles go on a chip, what they save, and what routing adds."""

from itertools import combinations

import numpy as np
import pytest
from qiskit import QuantumCircuit

import qiskit_symorg as so
from qiskit_symorg.backends.chip import Chip, first_unsupported
from qiskit_symorg.compiling.compiled import CompiledPlan
from qiskit_symorg.compiling.compiler import compile_plan
from qiskit_symorg.compiling.tiles import used_qubits
from qiskit_symorg.core.plan import Plan, Task
from tests.experiments.trajectories import random_trajectory

AUTO = so.Execution(tiles="auto")


@pytest.fixture(scope="module")
def heron():
    return so.load_backend("fake_fez")


def star(width=5):
    """It needs swaps on any of IBM's chips."""
    circuit = QuantumCircuit(width)
    for other in range(1, width):
        circuit.cx(0, other)
    return Task("star", circuit, np.zeros((1, 0)), 4000)


def test_the_starter_takes_a_sixth_of_the_time(heron):
    experiment = so.Experiment(random_trajectory(so.ansatzes.xy(4, 2), 20), so.U1(4))
    alone, tiled = experiment.plan(heron), experiment.plan(heron, AUTO)
    assert tiled.device_seconds <= alone.device_seconds / 6
    assert tiled.executions * tiled.tiles >= alone.executions
    assert tiled.layout[:4] == alone.layout
    assert alone.seconds_with_tiles == pytest.approx(tiled.device_seconds, rel=0.05)
    assert 'With tiles="auto"' in repr(alone)
    assert 'With tiles="auto"' not in repr(so.plan_check(heron))
    assert 'With tiles="auto"' not in repr(tiled) + repr(experiment.plan(so.load_backend("aer")))


def test_a_training_takes_a_tenth(heron):
    rng = np.random.default_rng(0)
    model = so.Model(so.ansatzes.xy(4, 2), "IIIZ", encoder=so.ansatzes.ry_encoder(4))
    task = model, rng.random((70, 4)), rng.random(70)
    options = {"backend": heron, "epochs": 80, "shots": 1000, "optimizer": so.SGD(0.1)}
    alone, tiled = so.plan_training(*task, **options), so.plan_training(*task, **options, execution=AUTO)
    assert tiled.device_seconds <= alone.device_seconds / 10
    assert tiled.executions * tiled.tiles >= alone.executions
    assert alone.seconds_with_tiles == pytest.approx(tiled.device_seconds, rel=0.05)


@pytest.mark.parametrize("name", ["fake_torino", "fake_brisbane"], ids=["dead couplers", "one-way couplers"])
def test_tiles_keep_a_gap_and_the_chips_own_gates(name):
    backend = so.load_backend(name)
    compiled = CompiledPlan.from_request(compile_plan(Plan((star(),)), backend, AUTO).to_request())
    assert len(compiled.tiles) >= 6
    distance = backend.target.build_coupling_map().distance_matrix
    for first, second in combinations(map(used_qubits, compiled.tiles), 2):
        assert distance[np.ix_(first, second)].min() >= 2
    assert first_unsupported(compiled.tasks["star"].measured_circuit(), backend.target) is None
    assert len({tile.tasks["star"].two_qubit_gates for tile in compiled.tiles}) == 1


def test_auto_leaves_out_bad_regions_and_a_number_takes_them():
    backend, plan = so.load_backend("fake_torino"), Plan((star(2),))
    readout = Chip.from_target(backend.target).readout

    def worst(tiles):
        compiled = compile_plan(plan, backend, so.Execution(tiles=tiles))
        return max(readout[qubit] for qubit in compiled.readout_qubits)

    assert worst("auto") < worst(30) / 1.5


def test_the_first_tile_keeps_a_given_layout(heron):
    compiled = compile_plan(Plan((star(2),)), heron, so.Execution(tiles=3, initial_layout=[1, 0]))
    assert (len(compiled.tiles), compiled.readout_qubits[:2]) == (3, (1, 0))


@pytest.mark.parametrize("name", ["fake_lagos", None])
def test_too_many_tiles_are_refused(name):
    backend = so.load_backend(name) if name else so.Noise(readout=0.01).backend(7)
    with pytest.raises(so.InputError, match=r"tiles is 3, but room was found for only [12], of 3 qubits"):
        compile_plan(Plan((star(3),)), backend, so.Execution(tiles=3))


def test_every_tile_needs_some_of_the_random_bases(heron):
    experiment = so.Experiment(random_trajectory(so.ansatzes.xy(2, 1), 2), so.U1(2), settings=24)
    assert experiment.plan(heron, AUTO).tiles == 3
    with pytest.raises(so.InputError, match="tiles is 4, but a step has 24 random bases"):
        experiment.plan(heron, so.Execution(tiles=4))


@pytest.mark.parametrize("tiles", [0, -1, 2.5, True, "all", [2]])
def test_tiles_are_auto_or_a_number(tiles):
    with pytest.raises(so.InputError, match="tiles"):
        so.Execution(tiles=tiles)


def test_a_plan_says_how_many_swaps_routing_adds(heron):
    def plan(*pairs):
        circuit = QuantumCircuit(3)
        for pair in pairs:
            circuit.swap(*pair)
            circuit.barrier()
        return so.Experiment(so.Trajectory.from_circuits([circuit]), so.U1(3), probes=False).plan(heron)

    chain, triangle = plan((0, 1), (1, 2)), plan((0, 1), (1, 2), (0, 2))
    assert (chain.swaps, triangle.swaps) == (0, 1)
    assert "Routing adds 1 swap " in repr(triangle)
    assert "Routing" not in repr(chain)
