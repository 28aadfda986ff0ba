import numpy as np
import pytest
from qiskit import QuantumCircuit, transpile
from qiskit.circuit.random import random_circuit
from qiskit.quantum_info import Statevector, random_statevector
from qiskit.transpiler import CouplingMap

import qiskit_symorg as so
from qiskit_symorg.simulation import reduced
from qiskit_symorg.simulation.reduced import reduced_states
from tests.reference.subsystems import quench, reduced_matrix


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("route", ["vectors", "matrix products"])
def test_both_routes_give_the_partial_trace(seed, route, monkeypatch):
    if route == "matrix products":
        monkeypatch.setattr(reduced, "_QUICK_AMPLITUDES", 1)
    rng = np.random.default_rng(seed)
    circuits = [random_circuit(8, depth, max_operands=3, seed=seed + depth) for depth in (1, 4)]
    sets = [rng.permutation(8)[:3].tolist() for _ in range(4)]
    found = reduced_states(so.Trajectory.from_circuits(circuits).segments, sets)
    expected = [[reduced_matrix(Statevector(circuit), qubits) for circuit in circuits] for qubits in sets]
    assert np.abs(found.matrices - expected).max() < 1e-9
    assert (found.truncation is None) == (route == "vectors")


def test_state_vector_inputs_and_a_routed_circuit_keep_their_logical_qubits():
    circuit, state = random_circuit(4, 5, max_operands=2, seed=3), random_statevector(16, seed=4)
    routed = transpile(
        circuit, coupling_map=CouplingMap.from_line(6), basis_gates=["u", "cx"], initial_layout=[5, 0, 2, 3]
    )
    for ansatz, inputs, start in [
        (circuit, [state.data], state),
        (routed, None, Statevector.from_int(0, 16)),
    ]:
        found = reduced_states(so.Trajectory(ansatz, inputs=inputs).segments, [[3, 0]])
        assert np.abs(found.matrices[0, 0] - reduced_matrix(start.evolve(circuit), [3, 0])).max() < 1e-9


def test_a_wide_chain_costs_only_its_light_cone():
    found = reduced_states(quench(400, [2], 0.7).segments, [[200, 201]])
    short = QuantumCircuit(14)
    short.ry(0.7, range(14))
    expected = reduced_matrix(Statevector(short.compose(quench(14, [2], 0.7).ansatz)), [6, 7])
    assert found.truncation is None
    assert np.abs(found.matrices[0, 0] - expected).max() < 1e-9


def test_truncation_is_reported_and_too_much_of_it_is_refused(monkeypatch):
    trajectory = quench(12, [3], 0.7)
    exact = reduced_states(trajectory.segments, [[5, 6]]).matrices
    for name, value in {"_QUICK_AMPLITUDES": 1, "_WIDEST_CONE": 4, "MAX_BOND": 16}.items():
        monkeypatch.setattr(reduced, name, value)
    found = reduced_states(trajectory.segments, [[5, 6]])
    assert 0 < np.linalg.norm(found.matrices - exact) <= found.truncation
    monkeypatch.setattr(reduced, "MAX_BOND", 2)
    assert reduced_states(trajectory.segments, [[5, 6]]) is None
