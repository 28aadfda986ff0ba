"""`locate_breaking` against closed forms, the exact `breaking` of whole circuits, and planted faults."""

import json
from dataclasses import replace

import numpy as np
import pytest
from qiskit import QuantumCircuit, transpile
from qiskit.circuit.library import RXGate
from qiskit.transpiler import CouplingMap
from qiskit_aer import AerSimulator
from qiskit_aer.noise import NoiseModel, ReadoutError, coherent_unitary_error, depolarizing_error

import qiskit_symorg as so
from qiskit_symorg.backends.load import twin_of
from qiskit_symorg.backends.noisy import Twin


def steps(ansatz):
    return so.Trajectory(ansatz, np.random.default_rng(0).uniform(0, 3, (3, ansatz.num_parameters)))


def line(size=8, couplers=None, pulses=None, readout=None, coupled=True, error=0.004):
    """Depolarising couplers and asymmetric readout, with no calibration."""
    model = NoiseModel(["rz", "sx", "x", "cz"])
    coupling = CouplingMap.from_line(size) if coupled else CouplingMap.from_full(size)
    for pair in coupling:
        own = (couplers or {}).get(tuple(sorted(pair)), error)
        model.add_quantum_error(depolarizing_error(own, 2) if isinstance(own, float) else own, "cz", pair)
    for qubit in range(size):
        model.add_quantum_error(depolarizing_error((pulses or {}).get(qubit, 1e-5), 1), ["sx", "x"], [qubit])
        zero, one = (readout or {}).get(qubit, (0.02, 0.05))
        model.add_readout_error(ReadoutError([[1 - zero, zero], [one, 1 - one]]), [qubit])
    return AerSimulator(noise_model=model, coupling_map=coupling if coupled else None)


def on(*qubits):
    return so.Execution(initial_layout=qubits)


def total(found):
    return sum(share.value for share in [*found.couplers.values(), *found.qubits.values()])


CHAIN = steps(so.ansatzes.xy(4, 2))


@pytest.mark.parametrize(
    ("symmetry", "each"),
    [(so.U1(4), lambda p: 2 * p / 4), (so.Parity(4), lambda p: p)],
    ids=["U1", "Parity"],
)
def test_a_depolarising_coupler_adds_its_closed_form(symmetry, each):
    """A depolarised pair has Δt² = 1 of Var t = n/4, and changes its parity half of the time."""
    errors = {(3, 4): 0.004, (4, 5): 0.03, (5, 6): 0.008}
    found = so.locate_breaking(
        CHAIN, symmetry, line(couplers=errors), shots=20_000, seed=1, execution=on(6, 5, 4, 3)
    )
    assert found.predicted == {}
    for pair, error in errors.items():
        share = found.couplers[pair]
        assert abs(share.value - 4 * each(-np.log1p(-error))) < 3.5 * share.stderr < 0.6 * share.value
    assert found.marked[0] == next(iter(found.couplers)) == (4, 5)


@pytest.mark.parametrize(
    ("ansatz", "symmetry"),
    [
        (so.ansatzes.heisenberg(4, 2), so.SU2(4)),
        (so.ansatzes.xy(4, 7), so.U1(4)),
        (transpile(so.ansatzes.xy(4, 2), basis_gates=["cx", "rz", "sx"], optimization_level=1), so.U1(4)),
    ],
    ids=["SU2", "deep", "decomposed"],
)
def test_the_shares_add_up_to_the_breaking_of_the_whole_circuit(ansatz, symmetry):
    backend = so.Noise(depolarizing=0.002, t1=2e-4, t2=2e-4, readout=(0.01, 0.03)).backend(4)
    found = so.locate_breaking(steps(ansatz), symmetry, backend, shots=40_000, seed=2)
    exact = so.Experiment(steps(ansatz), symmetry).predict(backend).device.breaking.value
    assert total(found) == pytest.approx(exact, rel=0.15)
    assert not found.marked and found.layout is None


def test_a_perfect_device_adds_nothing_even_to_an_ansatz_that_breaks():
    ansatz = so.ansatzes.heisenberg(3, 1, breaking=True)
    ansatz.ccx(0, 1, 2)
    found = so.locate_breaking(steps(ansatz), so.SU2(3), so.load_backend("aer"), shots=400, seed=1)
    assert len(found.couplers) == 3
    assert total(found) == pytest.approx(0, abs=1e-12) and not found.marked


def test_a_coherent_error_is_not_amplified_quadratically():
    """RX(a) after one cz flips with chance sin²(a/2), which adds 2/n of that."""
    ansatz, angle = QuantumCircuit(2), 0.15
    ansatz.cz(0, 1)
    error = coherent_unitary_error(np.kron(np.eye(2), RXGate(angle).to_matrix()))
    found = so.locate_breaking(so.Trajectory(ansatz), so.U1(2), line(2, {(0, 1): error}), shots=10**5, seed=1)
    share, exact = found.couplers[0, 1], np.sin(angle / 2) ** 2
    assert abs(share.value - exact) < 3.5 * share.stderr < 0.5 * exact


@pytest.mark.parametrize("coupled", [True, False])
def test_the_offered_layout_lowers_the_measured_breaking(coupled):
    backend = line(couplers={(1, 2): 0.04}, coupled=coupled)
    found = so.locate_breaking(CHAIN, so.U1(4), backend, seed=3, execution=on(0, 1, 2, 3))
    assert found.marked == [(1, 2)]
    experiment = so.Experiment(CHAIN, so.U1(4), protocol="populations", shots=40_000, seed=1)
    before, after = (experiment.run(backend, None, on(*at)).index() for at in (range(4), found.layout))
    assert after.breaking.high < before.breaking.low


def test_no_layout_is_offered_where_the_chip_has_no_room():
    found = so.locate_breaking(CHAIN, so.U1(4), line(4, {(1, 2): 0.04}), seed=3)
    assert found.marked == [(1, 2)] and found.layout is None
    assert "No other layout" in found.verdict


def test_a_qubit_with_bad_pulses_is_named_and_not_its_couplers():
    found = so.locate_breaking(CHAIN, so.U1(4), line(pulses={2: 0.004}), seed=4, execution=on(0, 1, 2, 3))
    assert found.marked == [2] and next(iter(found.qubits)) == 2
    assert 2 not in found.layout


def test_what_the_calibration_shows_is_not_marked_but_a_fallen_t1_is():
    twin = twin_of(so.load_backend("fake_manila"))
    found = so.locate_breaking(CHAIN, so.U1(4), twin, seed=5, execution=on(0, 1, 2, 3))
    assert not found.marked
    for place, share in (found.couplers | found.qubits).items():
        assert abs(share.value - found.predicted[place]) < 4 * share.stderr
    qubits = list(twin.calibration.qubits)
    qubits[0] = qubits[0]._replace(t1=25e-6, t2=40e-6)
    changed = Twin(replace(twin.calibration, qubits=tuple(qubits)))
    changed.target = twin.target
    found = so.locate_breaking(CHAIN, so.U1(4), changed, seed=5, execution=on(0, 1, 2, 3))
    assert found.marked[0] == 0 and sorted(found.layout) == [1, 2, 3, 4]


def test_dead_parts_are_said_to_be_so():
    backend = line(couplers={(0, 1): 0.5}, readout={4: (0.5, 0.5)})
    found = so.locate_breaking(
        steps(so.ansatzes.xy(5, 1)), so.U1(5), backend, seed=1, execution=on(*range(5))
    )
    assert found.marked == [(0, 1)] and found.couplers[0, 1].high == np.inf
    assert np.isnan(found.qubits[4].value) and np.isnan(found.couplers[3, 4].value)
    assert "qubit 4" in found.notes[0] and "coupler 0–1" in found.notes[1]
    json.dumps(found.to_dict(), allow_nan=False)


def test_swaps_count_for_the_couplers_that_run_them():
    ring, backend = steps(so.ansatzes.xy(4, 1, ring=True)), line(4, error=0.002)
    found = so.locate_breaking(ring, so.U1(4), backend, shots=40_000, seed=1, execution=on(0, 1, 2, 3))
    exact = so.Experiment(ring, so.U1(4)).predict(backend, on(0, 1, 2, 3)).device.breaking.value
    assert sorted(found.couplers) == [(0, 1), (1, 2), (2, 3)]
    assert total(found) == pytest.approx(exact, rel=0.15)


def test_a_transpiled_circuit_stays_on_its_qubits():
    backend = so.load_backend("fake_manila")
    ansatz = transpile(so.ansatzes.xy(3, 1), backend, initial_layout=[4, 3, 2], seed_transpiler=1)
    found = so.locate_breaking(steps(ansatz), so.U1(3), backend, seed=1)
    assert sorted(found.couplers) == [(2, 3), (3, 4)] and not found.marked


def test_bad_requests_are_refused_before_a_folder_is_made(tmp_path):
    for symmetry, shots, cause in [(so.Reflection(4), 8000, "cannot be split"), (so.SU2(4), 100, "shots")]:
        with pytest.raises(so.InputError, match=cause):
            so.locate_breaking(CHAIN, symmetry, line(), shots=shots, directory=tmp_path / "run")
    assert not list(tmp_path.iterdir())


def test_on_ibm_it_is_budgeted_stored_and_resumed(ibm, tmp_path):
    backend, folder = ibm.service.backend(ibm.name), tmp_path / "run"
    subject = steps(so.ansatzes.xy(2, 1)), so.U1(2), backend
    cost = so.plan_locating(*subject, shots=256)
    assert (cost.jobs, cost.executions) == (1, 4 * 256)
    with pytest.raises((so.InputError, so.RunError), match="max_seconds"):
        so.locate_breaking(*subject, shots=256, directory=folder, execution=so.Execution(max_seconds=1))
    assert not ibm.jobs
    options = {"shots": 256, "directory": folder, "execution": so.Execution(max_seconds=60)}
    found = so.locate_breaking(*subject, **options)
    assert so.locate_breaking(*subject, **options).to_dict() == found.to_dict()
    assert so.open_run(folder).to_dict() == found.to_dict()
    assert len(ibm.jobs) == 1 and sorted(found.qubits) == list(cost.layout)
    assert abs(total(found)) < 0.1


def test_the_samplers_twirling_does_not_merge_the_layer_of_pulses(ibm, tmp_path):
    ibm.hold, twirling = True, {"enable_gates": True, "enable_measure": True}
    options = {"directory": tmp_path, "execution": so.Execution(sampler_options={"twirling": twirling})}
    so.locate_breaking(steps(so.ansatzes.xy(2, 1)), so.U1(2), ibm.backend, shots=64, wait=False, **options)
    gates = [item.circuit.count_ops() for job in ibm.jobs for item in job.program.items]
    assert max(own.get("sx", 0) for own in gates if "cx" not in own) >= 2 * 64
