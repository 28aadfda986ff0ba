"""Training through IBM's real client, against a local server."""

import numpy as np
import pytest

import qiskit_symorg as so
from tests.reference.learning import one_qubit_model, one_qubit_training, small_task


def test_a_failed_round_is_the_only_one_sent_again(ibm, tmp_path):
    options = {"backend": ibm.backend, "shots": 1000, "hessians": True, "directory": tmp_path}
    ibm.failing.add(1)
    with pytest.raises(RuntimeError, match="Round 1"):
        one_qubit_training(0.5, 2, seed=1, **options)
    assert so.Training.open(tmp_path).updates == 1
    training = one_qubit_training(0.5, 2, seed=1, **options)
    assert len(ibm.jobs) == 4
    assert training.weights == pytest.approx(training.ideal.weights, abs=0.08)
    assert np.array_equal(so.Training.open(tmp_path).weights, training.weights)


def test_the_budget_covers_all_rounds_and_all_checkpoints(ibm, tmp_path):
    task = one_qubit_model(), None, [0.3]
    options = {"optimizer": so.SGD(0.2), "backend": ibm.backend}
    seconds = so.plan_training(*task, epochs=2, **options).device_seconds
    execution = so.Execution(max_seconds=2 * seconds)
    with pytest.raises(so.InputError, match=r"whole training.*Nothing was sent"):
        so.train(*task, epochs=20, directory=tmp_path, execution=execution, **options)

    model, inputs, targets = small_task()
    training = so.train(model, inputs, targets, optimizer=so.SGD(0.2), epochs=9)
    seconds = so.plan_index(model, inputs, so.U1(2), ibm.backend, checkpoints=2).device_seconds
    with pytest.raises(so.InputError, match=r"Measuring Ψ_G.*Nothing was sent"):
        training.measure_index(so.U1(2), ibm.backend, execution=so.Execution(max_seconds=seconds))
    assert not ibm.jobs
