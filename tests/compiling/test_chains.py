"""Chains that take most of a chip."""

from itertools import pairwise

import numpy as np
import pytest
import rustworkx as rx
from qiskit import QuantumCircuit

import qiskit_symorg as so
from qiskit_symorg.compiling.chains import best_chain


@pytest.mark.parametrize("seed", range(6))
def test_the_chain_is_within_a_tenth_of_the_best_of_all_paths(seed):
    rng, grid = np.random.default_rng(seed), rx.generators.grid_graph(3, 4)
    grid.remove_edge_from_index(seed)
    qubits = dict(enumerate(rng.exponential(size=12)))
    couplers = {(min(pair), max(pair)): rng.exponential() for pair in grid.edge_list()}
    size = int(rng.integers(5, 12))

    def cost(path):
        return sum(map(qubits.get, path)) + sum(couplers[min(pair), max(pair)] for pair in pairwise(path))

    between = rx.all_pairs_all_simple_paths(grid, min_depth=size, cutoff=size)
    least = min(cost(path) for ends in between.values() for paths in ends.values() for path in paths)
    chain = best_chain(size, qubits, couplers)
    assert len(set(chain)) == size
    assert least - 1e-9 <= cost(chain) <= least / 0.9


def test_a_loop_beside_a_short_path_is_no_chain():
    couplers = dict.fromkeys([(0, 1), (1, 2), (0, 2), (3, 4)], 1.0)
    assert best_chain(5, dict.fromkeys(range(5), 1.0), couplers) is None


@pytest.mark.parametrize(("name", "size"), [("fake_torino", 88), ("fake_marrakesh", 100), ("fake_fez", 116)])
def test_a_long_chain_needs_no_swap_however_its_wires_are_numbered(name, size):
    pairs = list(pairwise(np.random.default_rng(size).permutation(size).tolist()))
    circuit = QuantumCircuit(size)
    for pair in pairs[::2] + pairs[1::2]:
        circuit.cz(*pair)
    experiment = so.Experiment(so.Trajectory.from_circuits([circuit]), so.U1(size), probes=False, seed=1)
    assert experiment.plan(so.load_backend(name)).two_qubit_gates == size - 1
