"""Shots, ideals, gradients and spectra keep every digit, however many threads BLAS may use."""

import numpy as np
import pytest
from threadpoolctl import threadpool_limits

import qiskit_symorg as so
from qiskit_symorg.core.workers import allowed_threads, fixed_rounding


def angles(*shape):
    return np.random.default_rng(1).uniform(0, 3, shape)


def trajectory(n, layers, steps):
    ansatz, encoder = so.ansatzes.xy(n, layers), so.ansatzes.ry_encoder(n)
    return so.Trajectory(ansatz, angles(steps, ansatz.num_parameters), encoder=encoder, inputs=angles(n))


def model():
    return so.Model(so.ansatzes.xy(4, 20, ring=True), "IIIZ", so.ansatzes.ry_encoder(4))


def simulated_shots():
    backend = so.Noise(depolarizing=0.005, readout=(0.01, 0.03)).backend(8)
    return so.Echo(trajectory(8, 2, 5), "X0", seed=1).run(backend).to_frame().to_csv()


def ideal():
    return so.ideal(trajectory(14, 3, 10), so.U1(14)).to_dict()


def ideal_breaking():
    return so.ideal(trajectory(12, 3, 10), so.SU2(12)).step_breaking.value.tolist()


def gradient_of_a_large_batch():
    return model().gradient(angles(160), angles(3001, 4), angles(3001)).tolist()


def spectrum():
    training = so.train(model(), angles(4, 4), angles(4) / 3, optimizer=so.Adam(0.1), epochs=3, seed=1)
    return training.lyapunov().to_frame().to_csv()


@pytest.mark.parametrize(
    "result", [simulated_shots, ideal, ideal_breaking, gradient_of_a_large_batch, spectrum]
)
def test_results_do_not_depend_on_the_threads(result):
    found = set()
    for threads in (1, 2, 3):
        with threadpool_limits(threads):
            found.add(repr(result()))
    assert len(found) == 1


def test_calls_that_overlap_hold_the_limit_until_the_last_ends():
    first, second = fixed_rounding(), fixed_rounding()
    with threadpool_limits(2):
        first.__enter__()
        with second:
            first.__exit__(None, None, None)
            assert allowed_threads() == 1
        assert allowed_threads() == 2
