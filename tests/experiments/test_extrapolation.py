import json
from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit.random import random_circuit
from qiskit.quantum_info import Operator
from qiskit_aer import AerSimulator
from qiskit_aer.noise import NoiseModel, depolarizing_error

import qiskit_symorg as so
from qiskit_symorg.compiling.folding import folded
from qiskit_symorg.estimation.bootstrap import Resampler
from qiskit_symorg.estimation.purification import _jackknife, purified
from qiskit_symorg.index.index import TERMS
from qiskit_symorg.index.statistics import Sampled

NOISE = so.Noise(depolarizing=0.015, readout=0.02)


def experiment(n=4, layers=2, steps=3, ring=False, **fields):
    ansatz, rng = so.ansatzes.xy(n, layers, ring=ring), np.random.default_rng(7)
    weights, inputs = rng.normal(size=ansatz.num_parameters), rng.uniform(0.2, 1.4, (steps, n))
    trajectory = so.Trajectory(ansatz, weights, encoder=so.ansatzes.ry_encoder(n), inputs=inputs)
    return so.Experiment(trajectory, so.U1(n), **{"shots": 40_000, "seed": 1, "extrapolate": True, **fields})


def assert_closer(run, names, factor=3):
    device, found = run.index(), run.extrapolated()
    truth = [getattr(device.ideal, name).value for name in names]
    before, after = (
        np.linalg.norm([getattr(index, name).value - own for name, own in zip(names, truth, strict=True)])
        for index in (device, found)
    )
    assert factor * after < before
    assert all(getattr(found, name).covers(own) for name, own in zip(names, truth, strict=True))


@pytest.mark.parametrize("seed", range(5))
def test_folding_keeps_the_unitary_and_triples_the_gates(seed):
    circuit = random_circuit(3, 5, max_operands=2, seed=seed)
    circuit.sx(0)
    assert Operator(folded(circuit)).equiv(Operator(circuit))
    assert folded(circuit).count_ops()["sx"] >= 3 * circuit.count_ops()["sx"]


def test_the_swaps_of_routing_are_folded_too_within_the_same_shots():
    backend, asked = so.load_backend("fake_manila"), experiment(ring=True)
    cost, plain = asked.plan(backend), replace(asked, extrapolate=False).plan(backend)
    assert (cost.two_qubit_gates, cost.layout) == (3 * plain.two_qubit_gates, plain.layout)
    assert (
        0.97 * 3 * 40_000
        < replace(asked, probes=False, calibration=False).plan(backend).executions
        <= 120_000
    )
    assert cost.executions <= 1.25 * 120_000


def test_components_and_breaking_come_closer_and_are_stored_and_reported(tmp_path, undrawn):
    run = experiment(seed=2).run(NOISE.backend(4), tmp_path)
    assert_closer(run, TERMS)
    assert_closer(run, ["breaking"])
    found = run.extrapolated()
    assert found.populations.covers(found.ideal.populations.value).mean() >= 0.9
    assert found.mean_fidelity.covers(1) and not run.index().mean_fidelity.covers(1)
    stored = json.loads(json.dumps(so.open_run(tmp_path).to_dict(), allow_nan=False))
    assert stored["extrapolated"]["psi"]["value"] == pytest.approx(found.psi.value)
    assert "Extrapolated" in repr(run.summary()) and repr(found.psi) in repr(found)
    assert "Device, extrapolated and ideal" in run.report(tmp_path / "report.html").read_text()
    # Other tests draw the other figures.
    run.summary().extrapolated.sections()[0].content.savefig(tmp_path / "extrapolation.pdf")


def spins(n, **fields):
    """Nearly aligned, so that D_mult rests on sectors with little population."""
    ansatz, rng = so.ansatzes.heisenberg(n, 2), np.random.default_rng(3)
    weights, inputs = rng.normal(size=ansatz.num_parameters), rng.uniform(0, 1.2, (4, n))
    trajectory = so.Trajectory(ansatz, weights, encoder=so.ansatzes.ry_encoder(n), inputs=inputs)
    return so.Experiment(
        trajectory, so.SU2(n), shots=40_000, seed=1, extrapolate=True, probes=False, **fields
    )


def test_a_pure_state_resolves_nearly_empty_sectors():
    run = spins(5).run(NOISE.scaled(0.5).backend(5))
    assert_closer(run, TERMS, factor=6)
    found = run.extrapolated()
    assert found.multiplicity.stderr < run.index().multiplicity.stderr
    assert found.inter_sector.value == pytest.approx(found.ideal.inter_sector.value, abs=0.01)
    assert found.purity.covers(1).all() and "by construction" in " ".join(found.notes)


def test_relaxation_turns_the_dominant_eigenvector_and_the_folds_turn_it_back():
    run = experiment(2, 3, 2, shots=400_000, probes=False).run(so.Noise(t1=3e-6).backend(2))
    found, (unfolded, _) = run.extrapolated(), purified(run.data, run.data, run.symmetry)
    before, after = (
        np.linalg.norm(own.populations.value - found.ideal.populations.value) for own in (unfolded, found)
    )
    assert 2 * after < before
    assert found.populations.covers(found.ideal.populations.value).all()


def test_a_state_that_shot_noise_hides_is_not_purified():
    found = (
        experiment(6, shots=2000, protocol="shadows", probes=False)
        .run(NOISE.scaled(0.2).backend(6))
        .extrapolated()
    )
    assert "by construction" not in " ".join(found.notes)
    assert found.psi.covers(found.ideal.psi.value)


@pytest.mark.parametrize("count", [4, 8])
def test_the_jackknife_of_a_cubed_mean_is_its_u_statistic(count):
    batches = np.random.default_rng(count).normal(size=count)
    left_out = (own for size in range(3) for own in combinations(range(count), size))
    cubes = [Sampled.exact(np.delete(batches, own).mean() ** 3) for own in map(list, left_out)]
    unbiased = np.prod(list(combinations(batches, 3)), axis=1).mean()
    assert _jackknife(cubes, Resampler(count)).value == pytest.approx(unbiased)


def test_a_coherent_error_is_not_overshot():
    assert_closer(
        experiment(protocol="populations").run(so.Noise(over_rotation=0.25).backend(4)), ["breaking"]
    )


def test_noise_on_one_qubit_gates_alone_is_scaled():
    model = NoiseModel(["cz", "rz", "sx"])
    model.add_all_qubit_quantum_error(depolarizing_error(0.004, 1), "sx")
    run = experiment(protocol="populations").run(AerSimulator(noise_model=model))
    assert_closer(run, ["sector_entropy", "breaking"])


def test_a_subsystem_of_a_long_chain():
    run = experiment(20, subsystem=[9, 10, 11]).run(NOISE.backend(20))
    assert_closer(run, [*TERMS, "mean_purity"])


def test_two_copies():
    assert_closer(experiment(3, protocol="two-copy", shots=200_000).run(NOISE.backend(6)), TERMS)


def test_tiles():
    asked = experiment(3, protocol="populations", shots=100_000)
    run = asked.run(NOISE.backend(12), execution=so.Execution(tiles=2))
    assert_closer(run, ["sector_entropy", "breaking"])


@pytest.mark.parametrize("depolarizing", [0.15, 1.0])
@pytest.mark.parametrize("fields", [{}, {"protocol": "populations", "probes": False}])
def test_strong_noise_gives_none_and_says_so(depolarizing, fields):
    run = experiment(3, 3, **fields).run(so.Noise(depolarizing=depolarizing).backend(3))
    found = run.extrapolated()
    assert [getattr(found, name) for name in (*TERMS, "psi", "breaking", "populations")] == [None] * 7
    assert "too strong" in found.notes[0] and "too strong" in repr(found)
    assert run.to_dict()["extrapolated"]["psi"] is None and "too strong" in repr(run.summary())


def test_populations_like_those_of_a_mixed_state_are_no_sign_of_strong_noise():
    circuit = QuantumCircuit(3)
    circuit.h(range(3))
    circuit.cz([0, 1] * 3, [1, 2] * 3)
    circuit.rx(0.05, range(3))
    asked = so.Experiment(
        so.Trajectory.from_circuits([circuit]), so.U1(3), shots=40_000, seed=1, extrapolate=True
    )
    assert asked.run(so.Noise(t1=5e-6).backend(3)).extrapolated().psi.covers(asked.ideal.psi.value)


@pytest.mark.parametrize("seed", range(3))
def test_few_shots_over_many_steps_are_no_sign_of_strong_noise(seed):
    asked = experiment(steps=20, shots=4000, seed=seed)
    assert asked.run(NOISE.scaled(0.4).backend(4)).extrapolated().psi.covers(asked.ideal.psi.value)


def test_a_perfect_device_stays_at_the_ideal():
    found = experiment(3).run(so.load_backend("aer")).extrapolated()
    assert found.psi.covers(found.ideal.psi.value) and found.psi.high - found.psi.low < 0.05
    assert found.breaking.value == pytest.approx(0, abs=1e-9)


def test_a_device_run_resumes_its_failed_job(ibm, tmp_path):
    ibm.failing = {0}
    run = experiment(2, 1, 1, shots=512, protocol="populations", probes=False).run(ibm.backend, tmp_path)
    with pytest.raises(so.InputError, match="Collect the run"):
        run.extrapolated()
    found = run.resume().collect().extrapolated()
    assert found.sector_entropy.covers(found.ideal.sector_entropy.value)


def test_a_sweep_shows_the_extrapolated_values():
    result = so.sweep(experiment(3), NOISE, noise=[1, 30])
    column = result.table().header.index("Extrapolated Ψ_G")
    mild, dead = (row[column] for row in result.table().rows)
    assert mild.covers(result.ideal("psi").value[0]) and dead is None


def test_what_cannot_be_extrapolated_is_refused():
    plain = experiment(2, extrapolate=False, shots=500)
    assert "extrapolate" not in plain.to_request().settings
    with pytest.raises(so.InputError, match="extrapolate=True"):
        plain.run(NOISE.backend(2)).extrapolated()
    with pytest.raises(so.InputError, match="windows"):
        experiment(windows=2)
    with pytest.raises(so.InputError, match="a quarter of the shots"):
        experiment(protocol="pauli", shots=1000)
