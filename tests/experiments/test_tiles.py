"""Runs on tiles, against the dense mean of the tiles' states."""

from dataclasses import replace

import numpy as np
import pytest
from qiskit import QuantumCircuit

import qiskit_symorg as so
from qiskit_symorg.estimation.bootstrap import Resampler
from qiskit_symorg.index.index import TERMS
from qiskit_symorg.simulation.states import state_vectors
from tests.estimation.coverage import fewest_covered
from tests.experiments.trajectories import random_trajectory
from tests.jobs.ibm import server_device
from tests.reference.hardware import Hardware
from tests.reference.learning import one_qubit_model
from tests.reference.tiled_hardware import mean_states, tiled_device

TRAJECTORY = random_trajectory(so.ansatzes.xy(2, 1), 2)
# The tile with the worst gates reads out worst too, so one calibration for all would hide much of its error.
UNEQUAL = [Hardware((0.005, 0.01), flips=flips) for flips in (0.04, 0, 0.02)] + [
    Hardware((0.15, 0.25), flips=0.3)
]


def truth(tiles, trajectory=TRAJECTORY):
    states = mean_states(list(state_vectors(trajectory.segments)), tiles)
    return so.index_of_states(states, so.U1(trajectory.num_qubits))


def indices(tiles, seeds, **options):
    experiment = so.Experiment(TRAJECTORY, so.U1(2), **{"probes": False, "shots": 16_000} | options)
    return [own.run(tiled_device(tiles)).index() for own in experiment._with_seeds(range(seeds))]


def assert_unbiased(values, exact):
    assert np.all(
        abs(np.mean(values, axis=0) - exact) < 4 * np.std(values, axis=0) / np.sqrt(len(values)) + 1e-9
    )


@pytest.mark.parametrize("protocol", ["pauli", "shadows"])
def test_unequal_tiles_give_their_mean_state(protocol):
    found, exact = indices(UNEQUAL, 20, protocol=protocol), truth(UNEQUAL)
    for name in ("populations", "blocks", "purities"):
        values = [getattr(index.statistics, name).value for index in found]
        assert_unbiased(values, getattr(exact.statistics, name).value)
    for name in ("psi", *TERMS):
        assert sum(
            getattr(index, name).covers(getattr(exact, name).value) for index in found
        ) >= fewest_covered(20)


def test_products_of_batches_are_unbiased_however_the_tiles_differ():
    rng = np.random.default_rng(0)
    means = rng.normal(size=(6, 5))
    batches = means.repeat(2, axis=0) + 0.3 * rng.normal(size=(4000, 12, 5))
    found = Resampler(12, tiles=6).product(batches @ batches.mT)
    assert_unbiased(found.value, np.sum(means.mean(axis=0) ** 2))
    assert np.mean(abs(found.value - found.value.mean()) < 1.96 * found.stderr) > 0.94


def test_equal_tiles_have_the_error_of_an_untiled_run():
    def error(tiles):
        found = indices([Hardware((0.01, 0.02), flips=0.02)] * tiles, 6, protocol="pauli")
        return np.sqrt(
            np.mean([own.statistics.populations.variance / own.statistics.widening**2 for own in found])
        )

    assert error(8) == pytest.approx(error(1), rel=0.12)


def test_probes_are_corrected_tile_by_tile_and_rank_the_tiles(tmp_path, undrawn):
    run = so.Experiment(TRAJECTORY, so.U1(2), shots=400_000, seed=1).run(tiled_device(UNEQUAL))
    flips = np.array([tile.flips for tile in UNEQUAL])
    # A flip moves the charge of a uniformly random bit by ±1, against 2 Var Q = 1/2 for each qubit.
    assert run.index().breaking.covers(2 * flips.mean())
    assert run.index().probed_transitions[0, 0].covers(np.mean((1 - flips) ** 2))

    tiles = run.tiles()
    assert [tile.qubits for tile in tiles] == [(100, 101), (200, 201), (0, 1), (300, 301)]
    assert all(isinstance(tile, so.Comparison) for tile in tiles)
    assert tiles[-1].device.psi.covers(truth(UNEQUAL[-1:]).psi.value)
    assert run.to_dict()["tiles"]["ranking"][0]["qubits"] == [100, 101]
    assert "the best tile is on qubits 100, 101" in run.report(tmp_path / "report.html").read_text()
    tiles.sections()[0].content.savefig(tmp_path / "ranking.pdf")  # Other tests draw the other figures.


def test_without_probes_or_tomography_the_populations_rank_the_tiles():
    experiment = so.Experiment(
        TRAJECTORY, so.U1(2), protocol="populations", probes=False, shots=40_000, seed=0
    )
    tiles = experiment.run(tiled_device(UNEQUAL[::-1][::2])).tiles()
    assert [tile.qubits for tile in tiles] == [(100, 101), (0, 1)]
    assert "Distance from the ideal" in repr(tiles)


def test_two_copies_on_tiles_that_read_out_unequally():
    tiles = [Hardware((0.005, 0.01)), Hardware((0.05, 0.1)), Hardware((0.02, 0.02))]
    found, exact = indices(tiles, 10, protocol="two-copy"), truth(tiles)
    for name in ("populations", "blocks"):
        values = [getattr(index.statistics, name).value for index in found]
        assert_unbiased(values, getattr(exact.statistics, name).value)


def test_an_echo_corrects_each_tile_by_its_own_calibration():
    run = so.Echo(TRAJECTORY, "X0", shots=60_000, seed=0).run(tiled_device(UNEQUAL))
    reference = run.reference()
    assert reference.value == pytest.approx(1 - 2 * np.mean([tile.flips for tile in UNEQUAL]), abs=0.02)
    assert np.all(abs(run.otoc().value - run.exact.value) < 4 * run.otoc().stderr)


def test_a_training_follows_the_mean_of_the_tiles():
    model, inputs, targets = one_qubit_model(), None, [-1.0]
    options = {"optimizer": so.SGD(0.2), "initial": [0.7], "epochs": 1, "seed": 0, "shots": 400_000}
    mean = Hardware(flips=np.mean([tile.flips for tile in UNEQUAL]))
    tiled, alone = (
        so.train(model, inputs, targets, backend=tiled_device(own), **options) for own in (UNEQUAL, [mean])
    )
    assert tiled.gradients == pytest.approx(alone.gradients, rel=0.015)
    errors = tiled.final_loss.stderr, alone.final_loss.stderr
    assert abs(tiled.final_loss.value - alone.final_loss.value) < 3 * np.hypot(*errors)


def test_a_simulation_keeps_the_tiles_apart_and_gives_each_its_own_noise():
    backend = so.load_backend("fake_torino")
    excited = QuantumCircuit(2)
    excited.x([0, 1])
    trajectory = so.Trajectory.from_circuits([excited])
    experiment = so.Experiment(trajectory, so.U1(2), protocol="populations", probes=False, seed=0)
    run = replace(experiment, shots=20 * 20_000).run(backend, execution=so.Execution(tiles=20))
    worst = run.tiles(mitigate=False)[-1]
    alone = replace(experiment, shots=20_000).run(
        backend, execution=so.Execution(initial_layout=worst.qubits)
    )
    assert worst.device.populations.value == pytest.approx(alone.index(False).populations.value, abs=0.007)
    assert abs(worst.device.populations.value - run.tiles(False)[0].device.populations.value).max() > 0.014


def test_bits_come_back_to_their_tile_and_a_failed_job_resumes(ibm, tmp_path, monkeypatch):
    ibm.use_device("fez")
    circuit = QuantumCircuit(3)
    circuit.x(0)
    circuit.swap(0, 1)
    experiment = so.Experiment(
        so.Trajectory.from_circuits([circuit]), so.U1(3), protocol="populations", shots=192, probes=False
    )
    execution = so.Execution(tiles=3, max_job_executions=200)
    layout = experiment.plan(ibm.backend, execution).layout
    sample = server_device.sample

    def with_inverted_qubits(item, *arguments):
        """The device misreads the excited qubit of the second tile, and an empty one of the third."""
        registers, circuit = sample(item, *arguments), item.circuit
        for gate in circuit.get_instructions("measure"):
            if circuit.find_bit(gate.qubits[0]).index in (layout[4], layout[8]):
                registers["meas"][..., circuit.find_bit(gate.clbits[0]).index] ^= True
        return registers

    monkeypatch.setattr(server_device, "sample", with_inverted_qubits)
    ibm.failing.add(0)
    assert not experiment.run(ibm.backend, tmp_path, execution).has_all_shots
    run = so.open_run(tmp_path, ibm.service).resume().collect()
    assert run.has_all_shots
    charges = {tile.qubits: tile.device.populations.value[0].tolist() for tile in run.tiles(mitigate=False)}
    assert charges == {layout[:3]: [0, 1, 0, 0], layout[3:6]: [1, 0, 0, 0], layout[6:]: [0, 0, 1, 0]}


def test_echoes_and_trainings_run_on_tiles_through_ibms_client(ibm, tmp_path):
    ibm.use_device("guadalupe")
    execution = so.Execution(tiles=2)
    trajectory = random_trajectory(so.ansatzes.xy(2, 1), 1)
    echo = so.Echo(trajectory, "X0", shots=64, initial="01", seed=0).run(
        ibm.backend, tmp_path / "echo", execution
    )
    assert np.all(echo.reference().value == 1)

    model = one_qubit_model()
    options = {
        "optimizer": so.SGD(0.2),
        "epochs": 2,
        "shots": 200,
        "seed": 0,
        "directory": tmp_path / "training",
    }
    ibm.failing.add(len(ibm.jobs) + 1)
    with pytest.raises(so.RunError, match="Round 1"):
        so.train(model, None, [0.3], backend=ibm.backend, execution=execution, **options)
    training = so.open_run(tmp_path / "training", ibm.service).resume()
    assert training.weights == pytest.approx(training.ideal.weights, abs=0.1)
    assert len(ibm.jobs[-1].program.items[0].circuit.clbits) == 2 * model.num_qubits


@pytest.mark.parametrize("finished", [1, 2, 3])
def test_a_partial_run_gives_what_its_few_shots_a_tile_allow(ibm, tmp_path, finished):
    ibm.use_device("guadalupe")
    trajectory = random_trajectory(so.ansatzes.xy(2, 1), 1)
    options = {"protocol": "pauli", "shots": 144, "probes": False, "calibration": False, "seed": 0}
    experiment = so.Experiment(trajectory, so.Reflection(2), **options)
    ibm.failing.update(range(finished, 4))
    run = experiment.run(ibm.backend, tmp_path, so.Execution(tiles=4, max_job_executions=9))
    assert len(ibm.jobs) == 4
    if finished == 1:
        with pytest.raises(so.InputError, match="Too few shots have come back"):
            run.summary()
    else:
        entropy = run.summary().comparison.device.sector_entropy
        assert entropy.covers(experiment.ideal.sector_entropy.value)
