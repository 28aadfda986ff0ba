import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector
from qiskit_aer import AerSimulator

import qiskit_symorg as so
from tests.estimation.coverage import fewest_covered
from tests.reference.learning import (
    derivative,
    one_qubit_exponent,
    one_qubit_model,
    one_qubit_training,
    small_task,
)


@pytest.mark.parametrize(("rate", "exponent"), [(0.2, -0.4526), (1.0, -0.1985), (1.3, -0.4398)])
def test_stable_exponents_of_one_qubit(rate, exponent):
    spectrum = one_qubit_training(rate, 400).lyapunov()
    assert spectrum.value == pytest.approx([exponent], abs=0.002)
    assert spectrum.verdict == "stable"


@pytest.mark.parametrize(("rate", "exponent"), [(1.6, 0.43), (1.8, 0.69), (2.0, 0.74)])
def test_chaotic_exponents_of_one_qubit(rate, exponent):
    training = one_qubit_training(rate, 6000)
    spectrum = training.lyapunov()
    assert spectrum.value == pytest.approx([exponent], abs=0.03)
    assert spectrum.value == pytest.approx([one_qubit_exponent(rate, training.weights[1200:-1])])
    assert 0 < spectrum.stderr[0] < 0.03
    assert spectrum.verdict == "chaotic"


def test_several_weights_against_the_closed_form():
    # f = cos(a + b x) for x = 0, 1, 2. At a perfect fit the Hessian is 2/N Σ sin²(a + b x) (1, x)ᵀ(1, x).
    a, b = ParameterVector("w", 2)
    features, optimum = np.array([[1, 0], [1, 1], [1, 2]]), np.array([0.9, 0.4])
    ansatz = QuantumCircuit(3)
    ansatz.ry(a, 0)
    ansatz.cry(b, 1, 0)
    ansatz.cry(2 * b, 2, 0)
    model, inputs = so.Model(ansatz, "IIZ"), np.eye(8)[[0, 2, 4]]
    slopes = np.sin(features @ optimum)[:, None] * features
    expected = np.log(np.abs(1 - 0.3 * np.linalg.eigvalsh(2 / 3 * slopes.T @ slopes)))
    targets = np.cos(features @ optimum)
    training = so.train(model, inputs, targets, optimizer=so.SGD(0.3), epochs=400, initial=[1, 0.2])
    assert training.lyapunov(burn_in=300).value == pytest.approx(np.sort(expected)[::-1], abs=1e-8)


@pytest.mark.parametrize("gradient", ["auto", so.SPSA(0.2)])
@pytest.mark.parametrize("optimizer", [so.SGD(0.7, batch=4), so.Adam(0.3, batch=4)])
def test_the_jacobians_multiply_to_the_derivative_of_the_whole_run(optimizer, gradient):
    # Every weight must reach the output: Adam would magnify the rounding error of one that does not.
    model, inputs, targets = small_task(observable={"IZ": 1, "YX": 0.5, "ZI": 0.3}, bias=True)
    options = {"optimizer": optimizer, "gradient": gradient, "epochs": 3, "seed": 5}
    start = np.linspace(0.3, 1.2, 6)
    training = so.train(model, inputs, targets, initial=start, **options)
    product = np.linalg.multi_dot([stack[0] for stack in training._jacobians(False)][::-1])
    expected = derivative(
        lambda w: so.train(model, inputs, targets, initial=w, **options).weights[-1], start, step=1e-5
    )
    assert product[:6, :6] == pytest.approx(expected, abs=1e-5)


def test_adams_exponents_add_up_to_its_contraction_of_volume():
    training = so.train(one_qubit_model(), None, [0.3], optimizer=so.Adam(0.1), epochs=60, initial=[1])
    spectrum = training.lyapunov()
    assert len(spectrum) == 3
    assert spectrum.value.sum() == pytest.approx(np.log(0.9 * 0.999))


def test_other_verdicts():
    assert one_qubit_training(1.8, 10).lyapunov().verdict == "too short to tell"
    # Only the sum of the two weights reaches the output.
    ansatz = QuantumCircuit(1)
    ansatz.ry(sum(ParameterVector("w", 2)), 0)
    flat = so.train(
        so.Model(ansatz, "Z"), None, [0.3], optimizer=so.SGD(0.1), epochs=80, initial=[1, 0]
    ).lyapunov()
    assert flat.value == pytest.approx([0, -0.4526], abs=1e-3)
    assert flat.verdict == "marginal"


def test_sliding_off_a_maximum_is_not_called_chaos():
    training = so.train(one_qubit_model(), None, [0.3], optimizer=so.SGD(0.1), epochs=50, initial=[1e-6])
    spectrum = training.lyapunov()
    assert spectrum.low[0] > 0.1
    assert spectrum.verdict == "too short to tell"


def test_a_burn_in_must_leave_some_updates():
    with pytest.raises(so.InputError, match="burn_in is 5 and the run has 5 updates"):
        one_qubit_training(0.2, 5).lyapunov(burn_in=5)


def test_intervals_from_shots_cover_the_exponent_along_the_path():
    covered, backend = [], AerSimulator()
    for seed, rate in enumerate([0.2, 1.0, 1.3, 1.8] * 15):
        training = one_qubit_training(rate, 10, backend=backend, shots=2000, hessians=True, seed=seed)
        spectrum = training.lyapunov()
        exact = one_qubit_exponent(rate, training.weights[2:-1])
        assert training.lyapunov(simulated=True).value == pytest.approx([exact])
        covered.append(spectrum[0].covers(exact))
        assert rate > 1 or spectrum.high[0] - spectrum.low[0] < 0.15
    assert sum(covered) >= fewest_covered(len(covered))


def test_a_stretch_lost_in_noise_gives_only_an_upper_bound():
    # 1 − ηH is 0 at the minimum for η = 1/1.82.
    training = one_qubit_training(1 / 1.82, 25, backend=AerSimulator(), hessians=True, seed=1)
    spectrum = training.lyapunov()
    assert spectrum.low[0] == -np.inf
    assert one_qubit_exponent(1 / 1.82, training.weights[5:-1]) < spectrum.high[0] < -2
    assert spectrum.verdict == "stable"
