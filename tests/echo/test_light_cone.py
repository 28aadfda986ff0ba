"""The exact correlator from light cones, and the front that is read from a measured one."""

import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit.library import XXPlusYYGate, efficient_su2
from qiskit.quantum_info import Operator, Pauli, Statevector

import qiskit_symorg as so
from qiskit_symorg.core.estimate import Estimate
from qiskit_symorg.echo import exact
from qiskit_symorg.echo.front import arrival_times, butterfly_velocity, distances


def dense_otoc(circuit, butterfly):
    unitary = Operator(circuit).data
    weights = abs(unitary.conj().T @ Pauli(butterfly).to_matrix() @ unitary) ** 2
    signs = 1 - 2 * (np.arange(len(unitary))[:, None] >> np.arange(circuit.num_qubits) & 1)
    return (signs * (weights @ signs)).mean(axis=0)


def scrambler(width, layers, seed=0):
    circuit = efficient_su2(width, reps=layers, entanglement="pairwise")
    return circuit.assign_parameters(np.random.default_rng(seed).uniform(-0.7, 0.7, circuit.num_parameters))


def otoc_of(circuit, butterfly, initial=None):
    return exact.exact_otoc(so.Trajectory.from_circuits([circuit]).segments, butterfly, initial)[0]


@pytest.mark.parametrize("butterfly", ["IIIIIIX", "IIIYIII", "ZIIIIXI"])
def test_each_qubits_own_cone_gives_the_whole_trace(butterfly):
    circuit = scrambler(7, 2)
    found = otoc_of(circuit, butterfly)
    np.testing.assert_allclose(found.value, dense_otoc(circuit, butterfly), atol=1e-10)
    assert not found.stderr.any()


def test_random_vectors_agree_with_the_trace_within_their_error(monkeypatch):
    monkeypatch.setattr(exact, "_WIDEST_TRACE", 3)
    monkeypatch.setattr(exact, "MAX_TERMS", 10)
    circuit, butterfly = scrambler(8, 6), "IIIIXIII"
    found = otoc_of(circuit, butterfly)
    errors = (found.value - dense_otoc(circuit, butterfly)) / found.stderr
    assert found.stderr.max() < 0.004 and 0.05 < abs(errors).max() < 3.5


def test_a_scrambling_chain_of_forty_qubits_has_its_exact_value():
    butterfly = "I" * 20 + "X" + "I" * 19
    circuit = scrambler(40, 6)
    found = otoc_of(circuit, butterfly)
    assert np.isfinite(found.value).all() and (found.value[:6] == 1).all() and found.value[19] < 0.9


def test_one_initial_state_needs_only_the_butterflys_cone():
    narrow, wide = scrambler(6, 2), QuantumCircuit(50)
    wide.compose(narrow, range(6), inplace=True)
    wide.cx(range(6, 49), range(7, 50))
    echoed = Statevector.from_label("101100").evolve(narrow).evolve(Pauli("IIIIIX")).evolve(narrow.inverse())
    expected = [2 * echoed.probabilities([qubit])[int(bit)] - 1 for qubit, bit in enumerate("001101")]
    found = otoc_of(wide, "I" * 49 + "X", "1" * 44 + "101100")
    np.testing.assert_allclose(found.value, expected + [1] * 44, atol=1e-10)


def front(times, arrivals):
    """F, with 1 − F rising through 0.25 at a slope of 1/2."""
    return 1 - np.clip(0.25 + (times[:, None] - arrivals) / 2, 0, 1)


def test_arrivals_are_interpolated_and_unknown_where_the_data_do_not_show_them():
    times = np.arange(0, 4, 0.2)
    otoc = front(times, np.array([-1, 1.1, 2.3, 3.79, 2.0]))
    otoc[5:8, 4] = np.nan
    found = arrival_times(times, Estimate(otoc, 0.01, otoc - 0.02, otoc + 0.02))
    np.testing.assert_allclose(found.value, [np.nan, 1.1, 2.3, np.nan, np.nan])
    np.testing.assert_allclose([found.low[1], found.high[1]], [1.06, 1.14])
    with pytest.raises(so.InputError, match="threshold is 2"):
        arrival_times(times, Estimate.exact(otoc), 2)


def test_the_velocitys_interval_holds_the_truth_under_shot_noise():
    times, distance, rng = np.arange(0, 6, 0.25), np.arange(8.0), np.random.default_rng(1)
    otoc = front(times, 0.3 + distance / 2)
    found = [
        butterfly_velocity(distance, arrival_times(times, Estimate.normal(rng.normal(otoc, 0.03), 0.03)))
        for _ in range(200)
    ]
    assert sum(own.covers(2.0) for own in found) >= 185
    assert np.mean([own.high - own.low for own in found]) < 0.4


def test_two_distances_or_a_front_that_does_not_move_give_no_velocity():
    assert butterfly_velocity(np.array([0, 1, 2, 1, np.inf]), Estimate.exact([0, 1, 2, 1, 3.0])) is None
    assert butterfly_velocity(np.arange(5.0), Estimate.normal(np.ones(5), 0.1)) is None


def test_distances_go_along_the_couplings_of_the_ansatz():
    circuit = QuantumCircuit(7).compose(so.ansatzes.xy(6, 1, ring=True), range(6))
    circuit.barrier()
    circuit.x(6)
    segments = so.Trajectory(circuit, np.ones(circuit.num_parameters)).segments
    assert distances(segments, "IIIIIIX").tolist() == [0, 1, 2, 3, 2, 1, np.inf]


def test_an_xy_chain_under_heron_noise_has_the_velocity_of_its_exact_front(tmp_path):
    """The exact front is from free fermions: X₀ is one, and 1 − F_q is twice its chance of being at q."""
    width, angle, layers = 6, 1.6, np.arange(8)
    circuits, hopping, chances = [], np.eye(width, dtype=complex), []
    circuit = QuantumCircuit(width)
    for layer in layers:
        circuits.append(circuit.copy())
        chances.append(abs(hopping[0]) ** 2)
        for qubit in range(layer % 2, width - 1, 2):
            circuit.compose(XXPlusYYGate(angle), [qubit, qubit + 1], front=True, inplace=True)
            hopping[:, qubit : qubit + 2] @= XXPlusYYGate(angle).to_matrix()[1:3, 1:3]
    run = so.Echo(so.Trajectory.from_circuits(circuits), "X0", seed=2).run(so.load_backend("fake_fez"))
    np.testing.assert_allclose(run.exact.value, 1 - 2 * np.array(chances), atol=1e-9)

    arrivals, velocity, stored = run.arrival_times(), run.butterfly_velocity(), run.to_dict()
    reached = np.flatnonzero(np.isfinite(arrivals.value))
    true = arrival_times(layers, Estimate.exact(1 - 2 * np.array(chances))).value[reached]
    assert len(reached) >= 3 and arrivals[reached].covers(true).all()
    assert velocity.covers(1 / np.polyfit(reached, true, 1)[0]) and velocity.high < 1.5 * velocity.low
    assert stored["butterfly_velocity"] == velocity.to_dict()
    assert velocity.covers(stored["exact_butterfly_velocity"])
    assert repr(velocity) in " ".join(repr(run).split())
    assert "Arrival times" in run.report(tmp_path / "echo.html").read_text(encoding="utf-8")
