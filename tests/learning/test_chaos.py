import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import qiskit_symorg as so
from qiskit_symorg.learning.chaos import encoder_eigenvalues, growth
from qiskit_symorg.learning.diffusion import along_path
from qiskit_symorg.learning.reduced_flow import reduced_flow
from tests.reference.learning import one_qubit_model, one_qubit_training


def test_a_training_worked_by_hand():
    # The inputs |0⟩ and |1⟩ give ±cos θ. With targets 0.7 and −0.3 the loss is (cos θ − 1/2)² + 0.04.
    options = {"optimizer": so.SGD(0.2), "epochs": 200, "initial": [0.5]}
    training = so.train(one_qubit_model(), np.eye(2), [0.7, -0.3], **options)
    chaos, angles, way = training.chaos(), training.weights[:, 0], np.pi / 3 - 0.5
    assert chaos.encoder_eigenvalues == pytest.approx([0.5, 0.5])
    assert chaos.regime == "positive"
    assert chaos.steady_state == pytest.approx([np.pi / 3])
    # There the samples' gradients are ±0.4 sin θ.
    assert chaos.diffusion == pytest.approx(np.array([[0.16 * 0.75]]))
    assert chaos.metric == pytest.approx(np.array([[1.5]]))
    assert chaos.flow[:, 0] == pytest.approx((np.cos(angles) - 0.5) * np.sin(angles))
    assert chaos.exponents == pytest.approx([1 / way])
    assert chaos.generalisation_bound == pytest.approx(4 * way**2)
    complexity = np.exp(angles / way)
    assert chaos.complexity == pytest.approx(complexity)
    assert chaos.implied_otoc == pytest.approx(np.exp(-complexity))
    # β = 2 × 2 / 0.2.
    assert chaos.entropy[:-1] == pytest.approx(20 * np.diff(angles) / way * complexity[:-1], abs=1e-9)
    saturation = np.argmax(angles > 0.5 + 0.95 * way)
    rate = (angles[saturation] - 0.5) / way / saturation
    assert chaos.growth_rate == pytest.approx(rate)
    assert chaos.scrambling_time == pytest.approx(np.log10(2) / rate)
    assert json.loads(json.dumps(chaos.to_dict(), allow_nan=False))["growth_rate"] == chaos.growth_rate


def test_the_action_of_two_steps_worked_by_hand():
    # The mean gradients are −4, −2 and 0, and the metric is 1.5. So V is −(2·2 + 2·1), then −2·1.
    weights = np.array([[0.0], [2.0], [3.0]])
    found = along_path(weights, [np.array([[mean - 1.0], [mean + 1.0]]) for mean in (-4, -2, 0)])
    lagrangian = np.array([2 * 1.5**0.5 + 6, 1.5**0.5 + 2])
    assert found["action"] == pytest.approx(lagrangian.sum())
    assert found["action_complexity"] == pytest.approx(lagrangian.sum() / np.pi)
    # Each step equals the flow, so Δθ / p is −1.
    assert found["flow_complexity"] == pytest.approx([0, *(-np.pi * lagrangian.cumsum())])


def test_the_bound_for_two_weights_worked_by_hand():
    # λ = (3, −4): 2/25 + 1/25 + 4/(5 × 7).
    weights = np.array([[0, 0], [1 / 3, -1 / 4], [1 / 3, -1 / 4], [1 / 3, -1 / 4]])
    fields, _ = growth(np.arange(4), weights, weights[-1], 1000, 1.0)
    assert fields["generalisation_bound"] == pytest.approx(3 / 25 + 4 / 35)
    assert (fields["growth_rate"], fields["scrambling_time"]) == pytest.approx((2, 1.5))


def test_steady_jitter_does_not_put_off_the_saturation():
    times = np.arange(3000)
    weights = (1 - np.exp(-times / 20) + 0.03 * np.random.default_rng(0).normal(size=3000) * (times > 0))[
        :, None
    ]
    rates = [
        growth(times[:end], weights[:end], np.ones(1), 10, 1.0)[0]["growth_rate"] for end in (1000, 3000)
    ]
    assert rates[1] == pytest.approx(rates[0], rel=0.2)


@settings(derandomize=True, max_examples=20, deadline=None)
@given(st.integers(1, 9), st.integers(0, 999))
def test_encoder_eigenvalues_are_those_of_the_full_tensor(samples, seed):
    states = np.random.default_rng(seed).normal(size=(samples, 4, 2)) @ [1, 1j]
    tensor = np.einsum("nj,nk,np,nq->jkpq", states.conj(), states, states.conj(), states) / samples
    expected = np.linalg.eigvalsh(np.einsum("ijij->ij", tensor))[::-1]
    assert encoder_eigenvalues(states) == pytest.approx(expected, abs=1e-9)


def test_an_encoder_circuit_gives_the_eigenvalues_of_its_states():
    model = so.Model(so.ansatzes.xy(2, 1, breaking=True), "IZ", so.ansatzes.ry_encoder(2))
    inputs = np.array([[0, 0], [np.pi / 2, 0]])
    chaos = so.train(model, inputs, [0, 1], optimizer=so.SGD(0.1), epochs=1, seed=0).chaos()
    # The squared amplitudes are (1, 0) and (1/2, 1/2).
    assert chaos.encoder_eigenvalues == pytest.approx([(3 + 5**0.5) / 8, (3 - 5**0.5) / 8, 0, 0])


@pytest.mark.parametrize(("rate", "epochs"), [(0.001, 25), (0.001, 50), (1.3, 200), (1.8, 2000)])
def test_a_drift_a_cycle_and_chaos_have_no_steady_state(rate, epochs):
    chaos = one_qubit_training(rate, epochs).chaos()
    assert chaos.exponents is chaos.complexity is chaos.entropy is chaos.growth_rate is None
    assert "no steady state" in repr(chaos)


def test_a_still_weight_is_left_out_and_overflow_is_kept_as_a_logarithm():
    model, start = so.Model(so.ansatzes.ry_encoder(2), "IZ"), np.arccos(0.3) - 1e-3
    chaos = so.train(model, None, [0.3], optimizer=so.SGD(0.2), epochs=99, initial=[start, 1]).chaos()
    assert chaos.exponents == pytest.approx([1000, np.nan], nan_ok=True)
    assert "did not move" in chaos.notes[0]
    assert chaos.log_complexity[0] == pytest.approx(1000 * start)
    assert (chaos.complexity[0], chaos.implied_otoc[0]) == (np.inf, 0)
    assert not np.isnan(chaos.entropy).any()


def test_the_reduced_flow_is_logistic_with_a_rate_in_proportion_to_the_eigenvalue():
    flows = {value: reduced_flow(value * np.eye(2), duration=8) for value in (0.85, 1.35, 1.85)}
    for value, flow in flows.items():
        squares = 0.25 / (1 + (0.25 / np.array([0.01, 0.04]) - 1) * np.exp(-2 * value * flow.times[:, None]))
        assert flow.weights == pytest.approx(np.sqrt(squares), abs=1e-6)
        assert flow.growth_rate / value == pytest.approx(flows[0.85].growth_rate / 0.85, rel=0.01)
        assert flow.growth_rate * flow.scrambling_time == pytest.approx(3)


@pytest.mark.parametrize(
    ("matrix", "regime"),
    [([[1, 0], [0, -1]], "negative"), ([[0.1, 1], [-1, 0.1]], "complex"), (np.diag([1 + 2j, 1]), "complex")],
)
def test_other_regimes_of_the_reduced_flow(matrix, regime):
    flow = reduced_flow(matrix)
    assert (flow.regime, flow.growth_rate, flow.complexity) == (regime, None, None)
    turns = np.count_nonzero(np.diff(np.sign(np.diff(flow.weights[:800, 0]))))
    assert (turns > 1) == (regime == "complex")
    json.dumps(flow.to_dict(), allow_nan=False)


def test_a_flow_that_runs_away_ends_early():
    assert reduced_flow(-np.eye(2), initial=(1, 1)).times[-1] < 1


@pytest.mark.parametrize("matrix", [np.eye(3), np.zeros((2, 2)), [[np.nan, 0], [0, 1]], [1, 2]])
def test_bad_matrices(matrix):
    with pytest.raises(so.InputError, match="matrix"):
        reduced_flow(matrix)
