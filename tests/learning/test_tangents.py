import shutil

import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter
from qiskit.circuit.library import real_amplitudes
from qiskit_aer import AerSimulator

import qiskit_symorg as so
from qiskit_symorg.learning.lyapunov import largest_exponents
from qiskit_symorg.learning.tangents import Tangents
from tests.estimation.coverage import fewest_covered
from tests.reference.learning import one_qubit_exponent, one_qubit_training, reuploading_model, small_task

OBSERVABLE = {"IZ": 1, "YX": 0.5, "ZI": 0.3}


@pytest.mark.parametrize("optimizer", [so.SGD(3, batch=1), so.Adam(1.5, batch=1)])
def test_exact_tangents_find_the_top_of_the_spectrum(optimizer):
    training = so.train(
        *small_task(observable=OBSERVABLE), optimizer=optimizer, epochs=50, seed=0, tangents=2
    )
    top, whole = training.lyapunov(), training.lyapunov(simulated=True)
    assert whole.value[0] > 0.05
    assert top.value == pytest.approx(whole.value[:2], abs=0.01)


@pytest.mark.parametrize("weights", [16, 48])
def test_one_tangent_triples_the_shots(weights):
    model = so.Model(real_amplitudes(4, reps=weights // 4 - 1), "ZZZZ", so.ansatzes.ry_encoder(4))
    options = {"optimizer": so.Adam(0.1), "epochs": 20, "backend": AerSimulator()}
    plain, more = (so.plan_training(model, np.eye(4), np.zeros(4), **options, tangents=k) for k in (None, 1))
    assert 2.8 < more.executions / plain.executions <= 3


def test_measured_products_agree_with_the_hessian():
    model = reuploading_model(["IZ", "XI", "ZZ"], bias=True)
    options = {
        "optimizer": so.Adam(0.2),
        "epochs": 3,
        "loss": "cross-entropy",
        "seed": 0,
        "initial": np.ones(6),
    }
    training = so.train(
        model, [[0.2, 0.9], [0.7, 0.4]], [0, 2], **options, backend=AerSimulator(), shots=20_000, tangents=2
    )
    tangents = Tangents(training.setup, training._history)
    for update in range(3):
        frame, bent = (
            training._round(update, training.weights[update]).frame,
            training._measured_terms(update)[2],
        )
        exact = training._exact_hessian(update) @ tangents.directions(frame)
        assert np.all(np.abs(bent[0] - exact) <= 4.5 * bent[1:].std(axis=0) + 0.03 * np.abs(exact).max())
        assert bent[1:].std(axis=0).max() < 0.1 * np.abs(exact).max()


def test_a_scaled_weight_takes_a_shorter_step():
    circuit = QuantumCircuit(1)
    circuit.ry(20 * Parameter("w"), 0)
    options = {
        "epochs": 12,
        "initial": [0.05],
        "backend": AerSimulator(),
        "shots": 20_000,
        "tangents": 1,
        "seed": 0,
    }
    training = so.train(so.Model(circuit, "Z"), None, [0.3], optimizer=so.SGD(1.8 / 400), **options)
    assert training.lyapunov().value[0] == pytest.approx(
        one_qubit_exponent(1.8, 20 * training.weights[2:-1]), abs=0.1
    )


def test_intervals_cover_the_largest_exponent_along_the_path():
    covered, backend, task = [], AerSimulator(), small_task(2, OBSERVABLE)
    for seed, optimizer in enumerate([so.SGD(0.3), so.SGD(3, batch=1), so.Adam(0.2)] * 4):
        training = so.train(
            *task,
            optimizer=optimizer,
            epochs=12 // ((optimizer.batch and 2) or 1),
            backend=backend,
            tangents=1,
            seed=seed,
        )
        covered.append(training.lyapunov()[0].covers(training.lyapunov(simulated=True).value[0]))
    assert sum(covered) >= fewest_covered(len(covered))


def test_the_interval_allows_for_a_direction_that_the_vector_has_yet_to_find():
    # One direction of 48 outgrows the rest, by about the gap that is hardest to notice.
    rng, stretches, covered, readings = np.random.default_rng(0), np.exp([0.09] + [0.0] * 47), 0, []
    for _ in range(200):
        vector, images = rng.normal(size=48), []
        for _ in range(40):
            vector = stretches * vector / np.linalg.norm(vector)
            images.append((np.tile(vector[:, None], (2, 1, 1)), np.zeros((48, 1))))
        found = largest_exponents(images, np.zeros((41, 48)), 8)[0]
        covered, readings = covered + found.covers(0.09), [*readings, found.value]
    assert np.median(readings) < 0.06
    # 90% are promised at the worst gap, and three standard errors of that count are 13.
    assert covered >= 167


def test_tangents_resume_from_the_folder(tmp_path):
    options = {
        "optimizer": so.Adam(0.3),
        "epochs": 5,
        "backend": AerSimulator(),
        "tangents": 2,
        "directory": tmp_path,
    }
    whole = so.train(*small_task(2), **options).lyapunov().to_dict()
    for round in (3, 4, 5):
        shutil.rmtree(tmp_path / "rounds" / f"{round:04}")
    assert so.open_run(tmp_path).resume().lyapunov().to_dict() == whole


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"tangents": 2}, "above the limit of 1"),
        ({"tangents": True}, "whole number"),
        ({"hessians": True}, "leave tangents out"),
        ({"gradient": so.SPSA()}, "Under SPSA"),
    ],
)
def test_bad_tangents(options, message):
    with pytest.raises(so.InputError, match=message):
        one_qubit_training(0.2, 2, **({"tangents": 1, "backend": AerSimulator()} | options))
