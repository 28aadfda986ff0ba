"""Each qubit drawn apart from the others, in its own light cone."""

from dataclasses import replace

import numpy as np
import pytest
from qiskit import QuantumCircuit

import qiskit_symorg as so
from qiskit_symorg.compiling.compiler import compile_plan
from qiskit_symorg.core.plan import Plan, Task, unpack_bits
from qiskit_symorg.simulation.shots import simulate as simulation
from qiskit_symorg.simulation.shots.simulate import simulate

SIDE, ANGLE, SHOTS = 20, 0.5, 400


def test_a_lattice_too_wide_for_joint_shots_has_its_marginals():
    """RX, then exp(−i a ZZ/2) on each edge, then RX back: ⟨Z⟩ = cos(a) to the number of neighbours."""
    grid, circuit = np.arange(SIDE**2).reshape(SIDE, SIDE), QuantumCircuit(SIDE**2)
    circuit.rx(np.pi / 2, circuit.qubits)
    for lines in (grid, grid.T):
        for first in (0, 1):
            circuit.rzz(ANGLE, lines[:, first:-1:2].ravel(), lines[:, first + 1 :: 2].ravel())
    circuit.rx(-np.pi / 2, circuit.qubits)
    backend, task = so.load_backend("aer"), Task("grid", circuit, np.empty((1, 0)), SHOTS)
    compiled = compile_plan(Plan((task,)), backend)
    with pytest.raises(so.InputError, match="symorg predict"):
        simulate(Plan((task,)), compiled, backend, None, 0)

    shots = simulate(Plan((replace(task, marginals=True),)), compiled, backend, None, 0)["grid"]
    means = 1 - 2 * unpack_bits(shots.packed, SIDE**2).mean(axis=0)
    inner = np.arange(SIDE) % (SIDE - 1) > 0
    expected = np.cos(ANGLE) ** (2 + np.add.outer(1 * inner, 1 * inner)).ravel()
    scores = (means - expected) / np.sqrt((1 - expected**2) / SHOTS)
    assert abs(scores.mean()) < 4 / SIDE and 0.85 < scores.std() < 1.15


def test_noisy_marginals_are_those_of_joint_shots(monkeypatch):
    circuit, backend = (
        so.ansatzes.xy(12, 2, breaking=True),
        so.Noise(depolarizing=0.03, readout=0.03).backend(12),
    )
    values = np.random.default_rng(0).uniform(-1, 1, (2, circuit.num_parameters))
    plan = Plan((Task("chain", circuit, values, 4000, marginals=True),))
    compiled = compile_plan(plan, backend)

    def ones(seed):
        shots = simulate(plan, compiled, backend, None, seed)["chain"]
        return unpack_bits(shots.packed, 12).reshape(2, -1, 12).mean(axis=1)

    def refuse(*_):
        raise so.InputError("Too wide.")

    joint = ones(0)
    monkeypatch.setattr(simulation, "split", refuse)
    assert abs((ones(1) - joint) / np.sqrt(2 * joint * (1 - joint) / 4000)).max() < 3.5
